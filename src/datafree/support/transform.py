"""The map between parameters as users name them and the coordinates in which they are sampled."""

from dataclasses import dataclass

import numpy as np

from datafree.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Transform:
    """The map from parameters to their coordinates, each the parameter or its logarithm.

    Parameters lie along the last axis.
    """

    logarithmic: Flags  # (p,)

    def __getitem__(self, indices: Ints | slice) -> "Transform":
        """The map between parameters and their coordinates, for only those at `indices`."""
        return Transform(self.logarithmic[indices])

    def natural(self, theta: Floats) -> Floats:
        """The parameters as users name them, from their coordinates `theta`."""
        return np.exp(theta, out=np.array(theta, dtype=float), where=self.logarithmic)

    def coordinates(self, values: Floats) -> Floats:
        """The coordinates of these parameter values. The logarithm of one at or below 0 is −∞."""
        theta = np.array(values, dtype=float)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(values, 0), out=theta, where=self.logarithmic)

    def slopes(self, values: Floats) -> Floats:
        """The derivative of each parameter with respect to its coordinate, at these `values`.

        It is the value itself where the coordinate is a logarithm, and otherwise 1. The delta
        method needs it to carry a covariance between the two.
        """
        return np.where(self.logarithmic, values, 1)
