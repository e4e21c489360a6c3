"""`method: paper`: the outer chain of Algorithm 1, on either inner solver."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.likelihood import Data
from datafree.kernels.screening import Target
from datafree.kernels.site_walk import Moves, Path, walk_sites
from datafree.kernels.statistics import Statistics, disagreement
from datafree.posterior.inner import Inner
from datafree.samplers.data_sets import DataSets, SamplingError
from datafree.samplers.nested import NestedChain

# From a data set, ln σ_d and the noise share.
Solver = Callable[[Data, float, float], Statistics]


@dataclass(frozen=True)
class PaperSource:
    target: Target
    moves: Moves
    start: Floats  # a state (see `Moves`) whose outputs lie on the nominal model, or survive
    start_noise: Floats  # (sites,): what scatters that state
    burn_in: int | None  # None for the paper's 30%
    nested: NestedChain | None  # None for quadrature

    def first_state(self, inner: Inner, rng: np.random.Generator) -> Floats:
        for _ in range(1000):
            state = self.start + self.start_noise * rng.standard_normal(len(self.start))
            # Wide multiplicative noise can turn an output negative, which the prior forbids.
            state = np.where(
                (self.moves.low < state) & (state < self.moves.high), state, self.start
            )
            if not np.isnan(inner.peak(_data(state, inner)).peak):
                return state
        raise SamplingError("no starting data set could be fitted")

    def sample(self, inner: Inner, steps: int, rng: np.random.Generator) -> DataSets:
        state = self.first_state(inner, rng)
        burn_in = 3 * steps // 10 if self.burn_in is None else self.burn_in
        rows, sites = len(inner.probes.kind), len(state)
        path = Path(
            np.zeros((steps, sites)), np.zeros(steps), np.zeros((steps, rows)), np.zeros(steps)
        )
        if self.nested:
            self.walk_literally(inner, self.nested.solver(inner, rng), state, rng, path)
        else:
            walk_sites(
                inner.likelihood,
                inner.rule,
                inner.probes,
                self.target,
                self.moves,
                state,
                burn_in,
                rng,
                path,
            )
        inner.model.check()
        points = path.states[:, :-2].reshape(steps, -1, inner.probes.integrands.x.shape[1] + 1)
        return DataSets(
            points[:, :, :-1].copy(),
            points[:, :, -1].copy(),
            path.states[:, -1],
            path.achieved,
            float(path.moved.mean() / np.count_nonzero(self.moves.widths)),
            burn_in,
            np.column_stack([path.states[:, -2], path.log_weight]),
        )

    def walk_literally(
        self, inner: Inner, solver: Solver, state: Floats, rng: np.random.Generator, path: Path
    ) -> None:
        """Algorithm 1 as printed: every proposed data set gets its own inner posterior."""
        target, moves = self.target, self.moves

        def log_weight(state: Floats, result: Statistics) -> float:
            """Eq. 14."""
            data, (log_noise, share) = _data(state, inner), state[-2:]
            f = inner.model.values(data.x, target.nominal[:, None])[:, 0]
            width = np.exp(log_noise) * (1 - share + share * np.abs(f) / inner.unbound.level)
            nominal = -np.sum(np.log(width) + 0.5 * ((data.y - f) / width) ** 2)
            log_bounds = -target.delta * disagreement(inner.probes, result.achieved, result.below)
            return float(
                np.nan_to_num(log_bounds + target.power * (nominal - result.peak), nan=-1e300)
            )

        result = solver(_data(state, inner), *state[-2:])
        current = log_weight(state, result)
        for step in range(len(path.log_weight)):
            for site in np.flatnonzero(moves.widths):
                new = state.copy()
                new[site] += moves.widths[site] * rng.standard_normal()
                if not moves.low[site] < new[site] < moves.high[site]:
                    continue
                same_data = site == len(state) - 2
                new_result = result if same_data else solver(_data(new, inner), *new[-2:])
                proposed = log_weight(new, new_result)
                if np.log(rng.random()) < proposed - current:
                    state, result, current = new, new_result, proposed
                    path.moved[step] += 1
            path.states[step], path.log_weight[step] = state, current
            path.achieved[step] = result.achieved


def _data(state: Floats, inner: Inner) -> Data:
    points = state[:-2].reshape(-1, inner.probes.integrands.x.shape[1] + 1)
    return Data(points[:, :-1].copy(), points[:, -1].copy(), 1.0)
