"""What every source of hypothetical data returns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.kernels.likelihood import Data


class SamplingError(RuntimeError):
    """No data set could be found. The verdict says so."""


class DataSets(NamedTuple):
    x: Floats  # (steps, points, inputs)
    y: Floats  # (steps, points)
    share: Floats  # (steps,): of the noise that was proportional to the signal
    achieved: Floats  # (steps, summaries): what would have been published from each
    acceptance: float = 1.0
    burn_in: int = 0  # leading steps that are there to be looked at, and are not pooled
    trace: Floats | None = None  # (steps, 2): ln σ_d and ln w_δ, for the paper's chain

    def one(self, step: int) -> Data:
        return Data(self.x[step], self.y[step], 1.0)

    def together(self, steps: Ints) -> Data:
        """These data sets as one whose likelihood is their geometric mean (Eq. 22)."""
        return Data(
            self.x[steps].reshape(-1, self.x.shape[2]), self.y[steps].ravel(), 1 / len(steps)
        )

    def by_multiplicity(self, steps: Ints) -> Iterator[Data]:
        """The points of `together` in groups, with one that a chain left in place counted once."""
        x, y = self.x[steps].transpose(1, 0, 2), self.y[steps].T
        moved = np.ones(y.shape, bool)
        moved[:, 1:] = (y[:, 1:] != y[:, :-1]) | (x[:, 1:] != x[:, :-1]).any(axis=2)
        counts, x, y = np.diff(np.flatnonzero(moved), append=y.size), x[moved], y[moved]
        for count in np.unique(counts):
            yield Data(x[counts == count], y[counts == count], int(count) / len(steps))

    def thinned(self, most: int) -> Ints:
        """Evenly spaced steps after burn-in."""
        kept = len(self.y) - self.burn_in
        return self.burn_in + (np.arange(min(most, kept)) * kept) // min(most, kept)
