"""What every source of hypothetical data returns."""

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

    def thinned(self, most: int) -> Ints:
        """Evenly spaced steps after burn-in."""
        kept = len(self.y) - self.burn_in
        return self.burn_in + (np.arange(min(most, kept)) * kept) // min(most, kept)
