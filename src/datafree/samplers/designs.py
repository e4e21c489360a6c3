"""The chain on designs, as Python drives it: starting, annealing and recording."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.arrays import Flags, Floats, Ints
from datafree.kernels.design_walk import Bars, Cells, Design, Trace, walk

TARGET_ACCEPTANCE = 0.3
LOOSEST_TOLERANCE = 1.0


@dataclass(frozen=True)
class DesignSpace:
    """A model linearised at the published fit, in coordinates where an even design has G ∝ I."""

    cells: Cells
    basis: Floats  # (p, p): a change of parameters is `basis` @ a change of coordinates
    directions: Floats  # (bars, p), in these coordinates
    conditional: Flags
    share: float  # of the noise that is proportional to the signal; a start, if it is unknown

    @classmethod
    def whitened(
        cls, cells: Cells, directions: Floats, conditional: Flags, share: float = 0.0
    ) -> "DesignSpace":
        """From gradients and bars' directions in the model's own parameters."""
        weighted = cells.rows / (1 - share + share * cells.levels)[:, None]
        upper = np.linalg.qr(weighted / np.sqrt(len(weighted)), mode="r")
        upper *= np.sign(np.diag(upper))[:, None]
        basis = np.linalg.inv(upper)
        turned = np.where(conditional[:, None], directions @ upper.T, directions @ basis)
        return cls(cells._replace(rows=cells.rows @ basis), basis, turned, conditional, share)

    def covariances(self, trace: Trace) -> Floats:
        """(records, p, p): s²(JᵀJ)⁻¹, as a least-squares program would print it."""
        scaled = np.exp(2 * trace.log_noise)[:, None, None] * trace.inverse_gram
        return self.basis @ scaled @ self.basis.T


class Sites(NamedTuple):
    """The points of a design."""

    blocks: Ints  # (points,): the first cell of each point's block, which fixes its known inputs
    fixed: int = 0  # the first so many points lie exactly at that cell


class DesignChain:
    """One chain, from a random design."""

    def __init__(
        self, space: DesignSpace, sites: Sites, log_sizes: Floats, rng: np.random.Generator
    ) -> None:
        self.space, self.rng, self.reach = space, rng, 1.0
        loose = np.full(len(log_sizes), LOOSEST_TOLERANCE)
        self.bars = Bars(space.directions, space.conditional, log_sizes, loose)
        self.design = Design(sites.blocks.copy(), np.array([space.share]), sites.fixed)
        block, free = space.cells.side**space.cells.axes, slice(sites.fixed, None)
        for _ in range(1000):
            offsets = rng.integers(block, size=len(sites.blocks) - sites.fixed)
            self.design.cells[free] = sites.blocks[free] + offsets
            if np.isfinite(self.run(1, 0).log_noise[0]):
                return
        raise np.linalg.LinAlgError("no design determines every parameter")

    @property
    def can_move(self) -> bool:
        return bool(self.space.cells.axes or self.space.cells.mixed)

    def aim(self, log_sizes: Floats) -> None:
        self.bars = self.bars._replace(log_sizes=log_sizes)

    def run(self, records: int, sweeps: int) -> Trace:
        count, p = self.space.directions.shape
        trace = Trace(
            np.zeros((records, p, p)), np.full(records, np.nan), np.zeros((records, count))
        )
        self.acceptance = walk(
            self.space.cells, self.bars, self.design, self.reach, sweeps, self.rng, trace
        )
        return trace

    def anneal(self, tolerance: float | Floats, sweeps: int) -> None:
        """Burn in: move the tolerance to its goal by small factors, tuning the steps on the way."""
        goal = np.broadcast_to(tolerance, self.bars.tolerances.shape)
        stages = 2 + int(4 * np.abs(np.log(self.bars.tolerances / goal)).max())
        for tolerances in np.geomspace(self.bars.tolerances, goal, stages):
            self.bars = self.bars._replace(tolerances=tolerances.copy())
            self.run(1, sweeps)
            change = np.exp(2 * (np.nan_to_num(self.acceptance) - TARGET_ACCEPTANCE))
            self.reach = float(np.clip(self.reach * change, 1e-3, 1.0))
