"""Densities of (ln A, ln E) on grids that follow the posterior's narrow ridge."""

from typing import NamedTuple

import numpy as np

from datafree.support.arrays import Floats

# In standard deviations along the ridge and across it, and the grid's points each way.
REACH = (8.0, 10.0)
SHAPE = (161, 101)


class Ridge(NamedTuple):
    """One parameter runs along the grid's rows; the other is measured from the ridge's crest."""

    axis: int
    along: Floats  # (rows,)
    crest: Floats  # (rows,)
    across: Floats  # (columns,)

    @classmethod
    def through(cls, samples: Floats, axis: int) -> "Ridge":
        """`samples` is (2, samples)."""
        own, other = samples[axis], samples[1 - axis]
        crest = np.polynomial.Polynomial.fit(own, other, 2)
        along = own.mean() + own.std() * np.linspace(-REACH[0], REACH[0], SHAPE[0])
        across = (other - crest(own)).std() * np.linspace(-REACH[1], REACH[1], SHAPE[1])
        return cls(axis, along, crest(along), across)

    @property
    def theta(self) -> Floats:
        """(2, rows, columns)."""
        pair = np.broadcast_arrays(self.along[:, None], self.crest[:, None] + self.across)
        return np.array(pair[::-1] if self.axis else pair)

    def straighten(self, theta: Floats) -> Floats:
        """(…, 2): where `theta` (2, …) lies, in standard deviations along and across."""
        own = theta[self.axis]
        offset = theta[1 - self.axis] - np.interp(own, self.along, self.crest)
        return np.stack(
            [own * 2 * REACH[0] / np.ptp(self.along), offset * REACH[1] / self.across[-1]], -1
        )

    def masses(self, log_density: Floats) -> Floats:
        """(…, rows, columns), summing to 1. All cells have the same area."""
        log_density = log_density.reshape(*log_density.shape[:-1], *SHAPE)
        masses = np.exp(log_density - log_density.max(axis=(-2, -1), keepdims=True))
        return masses / masses.sum(axis=(-2, -1), keepdims=True)

    def marginal(self, masses: Floats) -> Floats:
        """(…, rows): the density of this grid's own parameter."""
        return masses.sum(axis=-1) / (self.along[1] - self.along[0])
