"""The prior on the sample size: how many points, subjects or repeats the lost data set had."""

from typing import NamedTuple

import numpy as np

from datafree.study.inputs import CountDistribution
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import StratifiedDraws

# A wider prior is cut into this many slices of equal weight, each taken at its middle.
MOST_COUNTS = 64
STRATA = 6
# What is presumed where a study leaves `points` out, as the paper suggests.
UNKNOWN_POINTS = (5, 50)
UNKNOWN_SUBJECTS = (20, 10_000_000)


def presumed_points(least: int) -> dict[int, float]:
    low = max(UNKNOWN_POINTS[0], least)
    return dict.fromkeys(range(low, max(UNKNOWN_POINTS[1], 2 * low) + 1), 1.0)


def presumed_subjects(least: int) -> dict[int, float]:
    """Evenly in their logarithm."""
    low = max(UNKNOWN_SUBJECTS[0], 3 * least)
    return dict.fromkeys(map(round, np.geomspace(low, UNKNOWN_SUBJECTS[1], MOST_COUNTS)), 1.0)


class SampleSizePrior(NamedTuple):
    sizes: Ints  # rising
    probabilities: Floats

    @classmethod
    def of(cls, weights: dict[int, float]) -> "SampleSizePrior":
        counts, masses = np.array(list(weights)), np.array(list(weights.values()))
        masses = masses / masses.sum()
        if len(counts) > MOST_COUNTS:
            middles = np.searchsorted(
                np.cumsum(masses), (np.arange(MOST_COUNTS) + 0.5) / MOST_COUNTS
            )
            counts, slices = np.unique(counts[middles], return_counts=True)
            masses = slices / MOST_COUNTS
        return cls(counts, masses)

    @property
    def median(self) -> int:
        return int(self.sizes[np.searchsorted(np.cumsum(self.probabilities), 0.5 - 1e-9)])

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Indices into `counts`, each in proportion to its probability."""
        return StratifiedDraws(rng, size).pick(range(len(self.sizes)), list(self.probabilities))

    def strata(self, offset: float) -> list[tuple[int, Ints, float]]:
        """A few slices, each with the count that stands for it, its counts and its weight.

        That count has the slice's mean of 1/(N − `offset`), which a posterior's variance follows.
        """
        middles = np.cumsum(self.probabilities) - self.probabilities / 2
        few = len(self.sizes) <= STRATA
        labels = np.arange(len(self.sizes)) if few else (middles * STRATA).astype(int)
        result = []
        for label in np.unique(labels):
            counts, masses = self.sizes[labels == label], self.probabilities[labels == label]
            inverse = 1 / np.maximum(counts - offset, 0.5)
            distances = np.abs(inverse - np.average(inverse, weights=masses))
            result.append((int(counts[distances.argmin()]), counts, float(masses.sum())))
        return result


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


def possible_sizes(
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
