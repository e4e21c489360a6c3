"""The prior on the sample size: how many points, subjects or repeats the lost data set had."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.study.inputs import CountDistribution
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import StratifiedDraws


@dataclass(frozen=True)
class SampleSizeSettings:
    """The constants of the prior on the sample size."""

    # A prior on more sizes is cut into this many equally likely slices, each taken at its middle.
    most_sizes: int = 64
    strata: int = 6  # work that is repeated for each sample size is done for at most so many
    # The range presumed of a curve whose study leaves `points` out, as the paper suggests.
    unknown_points: tuple[int, int] = (5, 50)
    # A regression's is far wider, since it may be of a small trial or of a national registry.
    unknown_subjects: tuple[int, int] = (20, 10_000_000)


SIZES = SampleSizeSettings()


def presumed_points(least: int) -> dict[int, float]:
    """The prior weight of each sample size from `least` up, for a curve that states none: equal."""
    low = max(SIZES.unknown_points[0], least)
    return dict.fromkeys(range(low, max(SIZES.unknown_points[1], 2 * low) + 1), 1.0)


def presumed_subjects(least: int) -> dict[int, float]:
    """The prior weight of each sample size, for a regression that states none: log-uniform.

    The sizes start no lower than three times `least`.
    """
    low, high = max(SIZES.unknown_subjects[0], 3 * least), SIZES.unknown_subjects[1]
    return dict.fromkeys(map(round, np.geomspace(low, high, SIZES.most_sizes)), 1.0)


class SampleSizePrior(NamedTuple):
    """A discrete prior distribution of the sample size."""

    sizes: Ints  # rising
    probabilities: Floats

    @classmethod
    def of(cls, weights: dict[int, float]) -> "SampleSizePrior":
        """Build the prior from each sample size's weight, thinning the sizes if they are many."""
        sizes, masses = np.array(list(weights)), np.array(list(weights.values()))
        masses = masses / masses.sum()
        if len(sizes) > SIZES.most_sizes:
            levels = (np.arange(SIZES.most_sizes) + 0.5) / SIZES.most_sizes
            middles = np.searchsorted(np.cumsum(masses), levels)
            sizes, slices = np.unique(sizes[middles], return_counts=True)
            masses = slices / SIZES.most_sizes
        return cls(sizes, masses)

    @property
    def median(self) -> int:
        return int(self.sizes[np.searchsorted(np.cumsum(self.probabilities), 0.5 - 1e-9)])

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Draw `size` sample sizes from the prior, stratified, as indices into `sizes`."""
        return StratifiedDraws(rng, size).pick(range(len(self.sizes)), list(self.probabilities))

    def strata(self, offset: float) -> list[tuple[int, Ints, float]]:
        """Group the sample sizes into a few strata, each with one size that stands for it.

        That size is the one whose 1 / (N − `offset`) is nearest to the stratum's mean, since a
        posterior's variance follows that.

        Returns:
            For each stratum: that size, all of its sizes, and its probability.
        """
        middles = np.cumsum(self.probabilities) - self.probabilities / 2
        few = len(self.sizes) <= SIZES.strata
        labels = np.arange(len(self.sizes)) if few else (middles * SIZES.strata).astype(int)
        result = []
        for label in np.unique(labels):
            sizes, masses = self.sizes[labels == label], self.probabilities[labels == label]
            inverse = 1 / np.maximum(sizes - offset, 0.5)
            distances = np.abs(inverse - np.average(inverse, weights=masses))
            result.append((int(sizes[distances.argmin()]), sizes, float(masses.sum())))
        return result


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
    """The prior weight of each sample size that the study allows and that can give its numbers.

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
