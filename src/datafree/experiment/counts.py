"""The prior on how many points were measured."""

from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.randomness import Choices

# A wider prior is cut into this many slices of equal weight, each taken at its middle.
MOST_COUNTS = 64
STRATA = 6
# What is presumed where a study leaves `points` out, as the paper suggests.
UNKNOWN_POINTS = (5, 50)


def presumed_points(least: int) -> dict[int, float]:
    low = max(UNKNOWN_POINTS[0], least)
    return dict.fromkeys(range(low, max(UNKNOWN_POINTS[1], 2 * low) + 1), 1.0)


class CountPrior(NamedTuple):
    counts: Ints  # rising
    probabilities: Floats

    @classmethod
    def of(cls, weights: dict[int, float]) -> "CountPrior":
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
        return int(self.counts[np.searchsorted(np.cumsum(self.probabilities), 0.5 - 1e-9)])

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Indices into `counts`, each in proportion to its probability."""
        return Choices(rng, size).pick(range(len(self.counts)), list(self.probabilities))

    def strata(self, offset: float) -> list[tuple[int, Ints, float]]:
        """A few slices, each with the count that stands for it, its counts and its weight.

        That count has the slice's mean of 1/(N − `offset`), which a posterior's variance follows.
        """
        middles = np.cumsum(self.probabilities) - self.probabilities / 2
        few = len(self.counts) <= STRATA
        labels = np.arange(len(self.counts)) if few else (middles * STRATA).astype(int)
        result = []
        for label in np.unique(labels):
            counts, masses = self.counts[labels == label], self.probabilities[labels == label]
            inverse = 1 / np.maximum(counts - offset, 0.5)
            distances = np.abs(inverse - np.average(inverse, weights=masses))
            result.append((int(counts[distances.argmin()]), counts, float(masses.sum())))
        return result
