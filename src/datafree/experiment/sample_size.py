"""The prior on the sample size: how many points, subjects or repeats the lost data set had."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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
    """The uniform prior on the sample size of a curve whose study states none, as weights.

    No size is below `least`.
    """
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
        """Group the possible sample sizes into a few strata, so that work is done once for each.

        A stratum is represented by the size whose 1 / (N − `offset`) is nearest to the stratum's
        mean, since a posterior's variance follows that.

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
