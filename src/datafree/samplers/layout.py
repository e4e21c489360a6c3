"""Where the lost points may have been measured."""

from dataclasses import dataclass

import numpy as np

from datafree.arrays import Flags, Floats, Ints

MOST_CELLS = 32_768
FINEST_SIDE = 4096
# Models are often singular at an end of their range, such as ln x at 0.
INSET = 1e-4


@dataclass(frozen=True)
class Layout:
    names: list[str]
    low: Floats  # (inputs,)
    high: Floats
    log_spaced: Flags
    free: Flags  # only its range is known
    settings: Floats  # (settings, inputs): the published values, with NaN for a free input

    def _along(self, shares: Floats) -> Floats:
        """The inputs at `shares` (…, inputs) of their ranges."""
        shares = INSET + (1 - 2 * INSET) * shares
        ratio = np.divide(self.high, self.low, out=np.ones(len(self.low)), where=self.log_spaced)
        linear = self.low + shares * (self.high - self.low)
        return np.where(self.log_spaced, self.low * ratio**shares, linear)

    def known(self, points: int) -> Floats:
        """(points, inputs): the settings, repeated in turn."""
        return self.settings[np.arange(points) % len(self.settings)]

    def even(self, points: int, interior: bool = False) -> Floats:
        """(points, inputs), evenly spread. An `interior` design keeps one space from each end."""
        index = np.arange(points)[:, None]
        first = (index + 1) / (points + 1) if interior else index / max(points - 1, 1)
        # Further free inputs follow irrational rotations, which fill their box evenly.
        axis = np.cumsum(self.free) - 1
        shares = np.where(axis == 0, first, (index + 0.5) * np.sqrt([1, 2, 3, 5, 7, 11])[axis] % 1)
        return np.where(self.free, self._along(shares), self.known(points))

    def line(self, axis: int, points: int) -> Floats:
        """(points, inputs): across one input's range, with the others at their middles."""
        shares = np.full((points, len(self.names)), 0.5)
        shares[:, axis] = np.linspace(0, 1, points)
        return self._along(shares)

    def cells(self, known: Floats) -> tuple[Floats, Ints, int]:
        """A grid over the free inputs for each distinct row of `known`.

        Returns the cells (cells, inputs), each row's first cell, and the cells along an axis.
        """
        distinct, which = np.unique(np.nan_to_num(known), axis=0, return_inverse=True)
        axes = int(self.free.sum())
        side = int(np.clip((MOST_CELLS / len(distinct)) ** (1 / max(axes, 1)), 5, FINEST_SIDE))
        shares = np.zeros((side**axes, len(self.names)))
        shares[:, self.free] = np.indices((side,) * axes).reshape(axes, side**axes).T / (side - 1)
        grid = np.where(self.free, self._along(shares), distinct[:, None, :])
        return grid.reshape(-1, len(self.names)), which.ravel() * side**axes, side
