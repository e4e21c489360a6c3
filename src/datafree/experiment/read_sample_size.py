"""Read which sample sizes a study allows, and check them against what it published."""

from datafree.study.inputs import CountDistribution
from datafree.study.schema import ExperimentSpec


def _stated_sample_size(study: ExperimentSpec, settings: int) -> CountDistribution | None:
    """The distribution of the sample size that the study states or implies, or None.

    Counts at an input's levels fix it, and must agree with `points`. Failing both, it is the number
    of `settings`, the inputs' listed values, if there are several.
    """
    totals = {name: entry.total for name, entry in study.inputs.items() if entry.total}
    stated = study.points
    if totals and not stated:
        stated = CountDistribution.model_validate(max(totals.values()))
    for name, total in totals.items():
        assert stated is not None
        low, high = stated.range or (1, 0)
        if not (low <= total <= high or total in stated.probabilities()):
            field = f"inputs.{name}.{'counts' if study.inputs[name].counts else 'categories'}"
            raise study.error(field, f"they add up to {total}, not to `points`")
        stated = CountDistribution.model_validate(total)
    return stated or (CountDistribution.model_validate(settings) if settings > 1 else None)


def possible_sizes(
    study: ExperimentSpec, settings: int, least: int, usual: dict[int, float], presumed: list[str]
) -> dict[int, float]:
    """The prior weight of each sample size that the study allows.

    Sizes that are too small to have given the published summaries are left out.

    Args:
        study: The experiment's part of the study.
        settings: How many rows of input values it lists. A stated size must be a multiple of that.
        least: The smallest sample size that leaves enough points lost.
        usual: The weights to return if the study implies no sample size.
        presumed: Lines for the result, to which any presumption is added.

    Raises:
        InputError: if no stated sample size is possible.
    """
    p = len(study.fitted)
    field = "points" if study.points else "inputs"
    entries = [*study.fitted.values(), *study.derived.values()]
    in_sigmas = bool(study.error_bars and study.error_bars.coverage.sigmas)
    least_for_sd = p + 3 if in_sigmas or any(entry.sd for entry in entries) else p + 1
    stated = _stated_sample_size(study, settings)
    if stated is None:
        presumed.append(f"{min(usual)} to {max(usual)} points")
        return usual
    if stated.least is not None and stated.least <= p:
        cause = f"{stated.least} points are no more than the {p} parameters, so a fit has no error"
        raise study.error(field, cause)
    multiples = {n: mass for n, mass in stated.probabilities().items() if n % settings == 0}
    if not multiples:
        raise study.error(field, f"is not a multiple of the {settings} values under `inputs`")
    if max(multiples) < least_for_sd:
        cause = f"a posterior has no sd with fewer than {least_for_sd} points; give its quantiles"
        raise study.error(field, cause)
    if max(multiples) < least:
        cause = f"counts the surviving points too, so it must exceed {least - 1}"
        if study.has_outer_chain:
            cause += f": with summaries, more than {p} must be lost. With fewer, leave them out"
        raise study.error(field, cause)
    possible = {n: mass for n, mass in multiples.items() if n >= max(least, least_for_sd)}
    if sum(possible.values()) < 0.99 * sum(multiples.values()):
        presumed.append(f"at least {min(possible)} points, since fewer cannot give these numbers")
    return possible
