"""The map between parameters as users name them and the coordinates in which they are sampled."""

from dataclasses import dataclass

import numpy as np

from datafree.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Transform:
    """A coordinate is its parameter, or the logarithm of it. Parameters lie along the last axis."""

    logarithmic: Flags  # (p,)

    def __getitem__(self, indices: Ints | slice) -> "Transform":
        return Transform(self.logarithmic[indices])

    def natural(self, theta: Floats) -> Floats:
        return np.exp(theta, out=np.array(theta, dtype=float), where=self.logarithmic)

    def coordinates(self, values: Floats) -> Floats:
        """The inverse of `natural`. The logarithm of a value at or below zero is −∞."""
        theta = np.array(values, dtype=float)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0), out=theta, where=self.logarithmic)

    def slopes(self, values: Floats) -> Floats:
        """The derivative of each parameter by its coordinate, at these natural values."""
        return np.where(self.logarithmic, values, 1)
