"""From a study's keys and tables to an `Experiment`, with every check that needs no model."""

from collections.abc import Iterator

import numpy as np

from datafree.experiment import published
from datafree.experiment import regression_checks as regressions
from datafree.experiment.criteria import Criteria
from datafree.experiment.families import Family, Survival
from datafree.experiment.inputs import Listed, Setting
from datafree.experiment.layout import (
    CountPrior,
    Layout,
    presumed_points,
    presumed_subjects,
    read_input,
)
from datafree.experiment.noise import FORMS, Noise
from datafree.experiment.records import (
    BarsOnData,
    Experiment,
    PublishedFit,
    Regression,
    SurvivalFit,
    SurvivingPoints,
)
from datafree.study.inputs import MOST_POINTS, CountDistribution, InputSpec
from datafree.study.measurements import Bar, Points, input_names, read_bars, read_points
from datafree.study.schema import MOST_INPUTS, ExperimentSpec

# Where a study leaves them out. Few are more common than many, so each number weighs as 1/n.
UNKNOWN_REPEATS = (2, 10)


def _keys_of_a_fit(study: ExperimentSpec) -> list[str]:
    return [key for key in ("fit", "derived", "correlations") if key in study.model_fields_set]


def _record(study: ExperimentSpec, family: Family, is_regression: bool) -> type[Experiment]:
    located = [name for name, entry in study.fitted.items() if entry.is_located]
    if study.error_bars and study.error_bars.describe == "data":
        for key in (*(f"parameters.{name}" for name in located), *_keys_of_a_fit(study)):
            raise study.error(key, "bars on the data determine the fit; give only each `guess`")
        if study.data:
            raise study.error("data", "put surviving points in the bars' table, with repeats of 1")
        return BarsOnData
    if study.error_bars:
        return PublishedFit
    if study.data and not (located or _keys_of_a_fit(study)):
        return SurvivingPoints
    if not located:
        raise study.error("parameters", "none has a bar, so nothing says how noisy the data were")
    for name in study.fitted:
        if name not in located:
            cause = "has only a guess, and nothing else in the study locates it; give its value"
            raise study.error(f"parameters.{name}", cause)
    if isinstance(family, Survival):
        return SurvivalFit
    return Regression if is_regression else PublishedFit


def _layout(
    study: ExperimentSpec, names: list[str], record: type[Experiment], bars: list[Bar]
) -> Layout:
    if len(names) > MOST_INPUTS:
        raise study.error("inputs", f"there are {len(names)}; at most {MOST_INPUTS} are supported")
    for name, entry in () if study.error_bars else study.inputs.items():
        may_be_bare = record is Regression and not entry.model_fields_set - {"label"}
        if not (entry.is_located or may_be_bare):
            cause = "needs a range, values, levels, categories, quartiles, or a mean and an sd"
            raise study.error(f"inputs.{name}", cause)
    columns = np.array([bar.x for bar in bars]).reshape(-1, len(names)).T
    inputs = [
        Listed.of(name, column)
        if record is BarsOnData
        else read_input(Setting(name, study.inputs.get(name, InputSpec()), column))
        for name, column in zip(names, columns, strict=True)
    ]
    lengths = {len(each.values) for each in inputs if isinstance(each, Listed)} - {1}
    if len(lengths) > 1:
        raise study.error("inputs", f"the lists of values differ in length: {sorted(lengths)}")
    is_uniform = study.layout == "uniform" or study.method == "paper"
    return Layout(inputs, is_uniform, len(inputs) * study.has_lost_weights)


def _repeats(study: ExperimentSpec, bars: list[Bar], presumed: list[str]) -> dict[int, float]:
    p = len(study.fitted)
    if bars[0].repeats:
        if study.points:
            raise study.error("points", "the table has a `repeats` column; give one or the other")
        total, weights = sum(bar.repeats or 0 for bar in bars), {0: 1.0}
    else:
        if not study.points:
            presumed.append("{} to {} repeats at each input".format(*UNKNOWN_REPEATS))
            weights = {n: 1 / n for n in range(UNKNOWN_REPEATS[0], UNKNOWN_REPEATS[1] + 1)}
        elif study.points.least == 1:
            raise study.error("points", "a bar on data needs at least 2 repeats at its input")
        else:
            weights = {n: mass for n, mass in study.points.probabilities().items() if n > 1}
        total = min(weights) * len(bars)
        if max(weights) * len(bars) > MOST_POINTS:
            raise study.error("points", f"the table would stand for over {MOST_POINTS} points")
    if total <= p:
        raise study.error("points", f"{total} points are no more than the {p} parameters")
    return weights


def _stated_points(study: ExperimentSpec, settings: int) -> CountDistribution | None:
    """As given; or as the counts at an input's levels, or its listed values, imply."""
    totals = {name: entry.total for name, entry in study.inputs.items() if entry.total}
    stated = study.points or (
        CountDistribution.model_validate(max(totals.values())) if totals else None
    )
    for name, total in totals.items():
        assert stated is not None
        low, high = stated.range or (1, 0)
        if not (low <= total <= high or total in stated.probabilities()):
            field = f"inputs.{name}.{'counts' if study.inputs[name].counts else 'categories'}"
            raise study.error(field, f"they add up to {total}, not to `points`")
        stated = CountDistribution.model_validate(total)
    return stated or (CountDistribution.model_validate(settings) if settings > 1 else None)


def _points(
    study: ExperimentSpec, settings: int, least: int, usual: dict[int, float], presumed: list[str]
) -> dict[int, float]:
    """`least` is the smallest count that leaves enough points lost, and `usual` the default."""
    p, field = len(study.fitted), "points" if study.points else "inputs"
    entries = [*study.fitted.values(), *study.derived.values()]
    in_sigmas = bool(study.error_bars and study.error_bars.coverage.sigmas)
    for_sd = p + 3 if in_sigmas or any(entry.sd for entry in entries) else p + 1
    counts = _stated_points(study, settings)
    if counts is None:
        presumed.append(f"{min(usual)} to {max(usual)} points")
        return usual
    if counts.least is not None and counts.least <= p:
        cause = f"{counts.least} points are no more than the {p} parameters, so a fit has no error"
        raise study.error(field, cause)
    multiples = {n: mass for n, mass in counts.probabilities().items() if n % settings == 0}
    if not multiples:
        raise study.error(field, f"is not a multiple of the {settings} values under `inputs`")
    if max(multiples) < for_sd:
        cause = f"a posterior has no sd with fewer than {for_sd} points; give its quantiles"
        raise study.error(field, cause)
    if max(multiples) < least:
        cause = f"counts the surviving points too, so it must exceed {least - 1}"
        if study.has_outer_chain:
            cause += f": with summaries, more than {p} must be lost. With fewer, leave them out"
        raise study.error(field, cause)
    possible = {n: mass for n, mass in multiples.items() if n >= max(least, for_sd)}
    if sum(possible.values()) < 0.99 * sum(multiples.values()):
        presumed.append(f"at least {min(possible)} points, since fewer cannot give these numbers")
    return possible


def _check_points(
    study: ExperimentSpec, layout: Layout, surviving: Points, bars: list[Bar]
) -> None:
    low, high = np.array([each.reach for each in layout.inputs]).T
    outside = ((surviving.x < low) | (surviving.x > high))[:, layout.free].any(axis=1)
    for x in surviving.x[outside]:
        raise study.error("data", f"the point at {x} lies outside the inputs' range")
    unlocated = sum(not entry.is_located for entry in study.fitted.values())
    if bars and (distinct := len({bar.x for bar in bars})) < unlocated:
        cause = f"rows at {distinct} of the inputs cannot determine {unlocated} parameters"
        raise study.error("error_bars", cause)
    if not bars and 0 < len(surviving.y) <= unlocated:
        cause = f"{len(surviving.y)} points are no more than the {unlocated} parameters"
        raise study.error("data", cause)


def _check_weights(
    study: ExperimentSpec, noise: Noise, layout: Layout, record: type[Experiment]
) -> None:
    if noise.weighs_by_bars and (record is not BarsOnData or study.weights):
        raise study.error("noise", "`bars` needs a table with `describe: data`, and no `weights`")
    if study.has_lost_weights and (study.data or record is BarsOnData):
        cause = "can be unknown, as a χ² implies, only where no measurement survives"
        raise study.error("weights", cause)
    if isinstance(study.weights, list):
        if len(study.weights) != len(layout.settings) or layout.free.all():
            raise study.error("weights", "a list needs one weight for each of the inputs' `values`")
        if study.data:
            raise study.error("weights", "beside surviving points, give them as a formula")


def _presumed_of_weights(study: ExperimentSpec, noise: Noise, freedom: int) -> Iterator[str]:
    fit = study.fit
    if study.has_lost_weights:
        yield "any errors of the points: equal, trending, in proportion to the curve, or scattered"
        if fit.residual_sd or fit.r_squared or fit.adjusted_r_squared:
            yield "nothing from the residual sd or R², whose meaning depends on the lost weights"
    elif not ("noise" in study.model_fields_set or study.weights or noise.weighs_by_bars):
        yield "an unweighted fit; else set `noise` or `weights`"
    if number := fit.reduced_chi_squared or fit.chi_squared:
        factor = np.sqrt(number.value / (1 if fit.reduced_chi_squared else freedom))
        yield (
            "bars that were rescaled by the root of the reduced χ²; if they were not, the points'"
            f" scatter implies a band {factor:.2g} times as wide"
        )


def _check_paper_method(study: ExperimentSpec, criteria: Criteria, layout: Layout) -> None:
    if study.paper.burn_in is not None and study.paper.burn_in > study.length - 4:
        raise study.error("paper.burn_in", "leaves no steps to keep")
    unused = [f"the {row.name} of {row.subject}" for row in criteria.statistics]
    unused += [f"the levels of {each.name}" for each in layout.inputs if each.levels.size]
    unused += ["weights"] if study.weights or study.has_lost_weights else []
    if unused:
        raise study.error("method", f"the paper's chain cannot use {unused[0]}; leave `method` out")


def gather(study: ExperimentSpec) -> Experiment:
    if study.noise not in FORMS:
        raise study.error("noise", f"should be one of {', '.join(FORMS)}, not {study.noise!r}")
    family, p = regressions.family_of(study), len(study.fitted)
    is_regression = regressions.is_regression(study, family)
    names, record = input_names(study), _record(study, family, is_regression)
    bars = read_bars(study, names) if study.error_bars else []
    noise = FORMS[study.noise_form].for_bars(bool(bars) and bars[0].form == "factor")
    layout = _layout(study, names, record, bars)
    surviving = read_points(study, layout.names)
    if not is_regression:
        _check_points(study, layout, surviving, bars)
    _check_weights(study, noise, layout, record)

    presumed = regressions.presumed(study, family, layout, is_regression)
    if record is BarsOnData:
        counts = CountPrior.of(_repeats(study, bars, presumed))
        if study.error_bars and not study.error_bars.bars and not noise.weighs_by_bars:
            presumed.append("bars that are the scatter of the repeats; else set `bars: mean`")
    else:
        least = len(surviving.y) + (p + 1 if study.has_outer_chain else 1)
        usual = (presumed_subjects if is_regression else presumed_points)(max(p + 3, least))
        counts = CountPrior.of(_points(study, len(layout.settings), least, usual, presumed))
    regressions.check_events(study, family, counts)
    if family.is_gaussian:
        presumed += _presumed_of_weights(study, noise, max(counts.median - p, 1))

    typical = sum(bar.repeats or counts.median for bar in bars) if record is BarsOnData else None
    typical = typical or counts.median
    estimates = published.estimates(
        study, bars, names, typical - p if family.is_gaussian else np.inf
    )
    if hidden := [row.subject for row in estimates if row.has_presumed_zeros]:
        presumed.append(
            f"zeros at the end of {', '.join(hidden)}, down to the bar's last place, since a float"
            " cannot show them; give a value as text to say how it was printed"
        )
    statistics = list(published.statistics(study, layout, counts.median, is_regression))
    statistics += published.scores(study) if record is SurvivalFit else []
    criteria = Criteria(
        estimates, statistics, p, p + len(study.derived), typical, family.is_gaussian
    )
    if study.method == "paper" and record is PublishedFit:
        _check_paper_method(study, criteria, layout)
    return record(study, family, noise, layout, bars, surviving, criteria, counts, presumed, [])
