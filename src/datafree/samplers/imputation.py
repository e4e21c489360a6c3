"""Bayesian multiple imputation (Rubin 1987): missing points from the survivors' predictive."""

from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.kernels.likelihood import Data
from datafree.posterior.inner import Inner
from datafree.samplers.data_sets import DataSets, SamplingError

# A draw from far out in a tail can make points that no fit follows, as beside a pole of the model.
# Up to this share of such data sets is replaced by others.
MOST_UNFIT = 0.05


@dataclass(frozen=True)
class ImputationSource:
    observed: Data
    observed_inner: Inner
    cell_inputs: Floats  # (cells, inputs)
    blocks: Ints  # (missing,): as in `designs.Sites`
    block_size: int
    share: float

    def sample(self, inner: Inner, steps: int, rng: np.random.Generator) -> DataSets:
        sets = self._completed(inner, steps + 5 + int(MOST_UNFIT * steps), rng)
        heights = [
            inner.peak(data).peak + inner.least_squares(data, self.share).peak
            for data in map(sets.one, range(len(sets.y)))
        ]
        kept = np.flatnonzero(np.isfinite(heights))[:steps]
        if len(kept) < steps:
            raise SamplingError(
                "The surviving points leave the model so loose that many completed data sets"
                " cannot be fitted. Give `bounds`, or a published summary."
            )
        return DataSets(sets.x[kept], sets.y[kept], sets.share[kept], sets.achieved[kept])

    def _completed(self, inner: Inner, steps: int, rng: np.random.Generator) -> DataSets:
        draws = self.observed_inner.suited_to([self.observed], rng).draw(self.observed, steps, rng)
        if draws is None:
            raise SamplingError("the surviving points cannot be fitted")
        x = self.cell_inputs[
            self.blocks + rng.integers(self.block_size, size=(steps, len(self.blocks)))
        ]
        y = np.empty(x.shape[:2])
        for step, (theta, noise) in enumerate(zip(draws.theta.T, draws.noise, strict=True)):
            f = inner.model.values(x[step], theta[: inner.unbound.parameters, None])[:, 0]
            y[step] = f + noise * inner.widths(f, theta) * rng.standard_normal(len(f))
        x = np.concatenate([np.tile(self.observed.x, (steps, 1, 1)), x], axis=1)
        y = np.hstack([np.tile(self.observed.y, (steps, 1)), y])
        return DataSets(x, y, np.full(steps, self.share), np.zeros((steps, 0)))
