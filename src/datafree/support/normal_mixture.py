"""Mixtures of normal densities, with their moments and quantiles."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from datafree.support.arrays import Floats

BISECTIONS = 22  # which find a quantile to about a millionth of an sd


class NormalMixture(NamedTuple):
    """The densities of some quantities, each a mixture of N normal ones: arrays of (…, N)."""

    weights: Floats
    means: Floats
    variances: Floats

    @property
    def mean(self) -> Floats:
        return np.vecdot(self.weights, self.means)

    @property
    def sd(self) -> Floats:
        spread = self.variances + (self.means - self.mean[..., None]) ** 2
        return np.sqrt(np.vecdot(self.weights, spread))

    def below(self, values: Floats | float) -> Floats:
        """The probability that each quantity is below its value."""
        z = (np.asarray(values)[..., None] - self.means) / np.sqrt(self.variances + 1e-300)
        return np.vecdot(self.weights, ndtr(z))

    def quantile(self, level: float) -> Floats:
        """Each quantity's quantile, by bisection within the limits of Chebyshev's inequality."""
        found, step = self.mean, self.sd / np.sqrt(min(level, 1 - level))
        for _ in range(BISECTIONS):
            step = step / 2
            found = found + np.where(self.below(found) < level, step, -step)
        return found
