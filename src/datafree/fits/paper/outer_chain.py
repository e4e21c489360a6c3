"""`method: paper`: the outer chain of Algorithm 1, on either inner solver."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import Mean
from datafree.inference.sampler import SamplingError
from datafree.inference.summary_statistics import SummaryCalculator
from datafree.inference.tempering import thinned
from datafree.kernels.adaptive_metropolis import Adaptation, adaptive_metropolis
from datafree.kernels.likelihood import Data
from datafree.kernels.single_site_chain import (
    ChainPath,
    ChainTarget,
    ComponentProposals,
    run_single_site_chain,
)
from datafree.kernels.summary_statistics import AchievedSummaries, summary_mismatch
from datafree.support.arrays import Floats, Ints
from datafree.support.parallel import check_stop

# From a data set, ln σ_d and the noise share.
Solver = Callable[[Data, float, float], AchievedSummaries]


class Walk(NamedTuple):
    x: Floats  # (steps, points, inputs)
    y: Floats  # (steps, points)
    noise_fraction: Floats  # (steps,): of the noise that was proportional to the signal
    achieved: Floats  # (steps, summaries): what would have been published from each
    trace: Floats  # (steps, 2): ln σ_d and ln w_δ
    acceptance: float
    burn_in: int  # leading steps that are there to be looked at, and are not pooled

    def one(self, step: int) -> Data:
        return Data(self.x[step], self.y[step])

    def thinned(self, most: int) -> Ints:
        """Evenly spaced steps after burn-in."""
        return self.burn_in + thinned(len(self.y) - self.burn_in, most)

    def by_multiplicity(self, steps: Ints) -> Iterator[Data]:
        """These steps' points for Eq. 22, in groups. One that stayed in place is counted once."""
        x, y = self.x[steps].transpose(1, 0, 2), self.y[steps].T
        moved = np.ones(y.shape, bool)
        moved[:, 1:] = (y[:, 1:] != y[:, :-1]) | (x[:, 1:] != x[:, :-1]).any(axis=2)
        counts, x, y = np.diff(np.flatnonzero(moved), append=y.size), x[moved], y[moved]
        for count in np.unique(counts):
            yield Data(x[counts == count], y[counts == count], int(count) / len(steps))


@dataclass(frozen=True)
class PaperChain:
    """Algorithm 1 at one number of points."""

    calculator: SummaryCalculator
    points: int
    target: ChainTarget
    moves: ComponentProposals
    # A state (see `ComponentProposals`) whose outputs lie on the nominal model, or survive.
    start: Floats
    start_noise: Floats  # (sites,): what scatters that state
    burn_in: int | None  # None for the paper's 30%
    nested: "NestedChain | None"  # None for quadrature

    def first_state(self, rng: np.random.Generator) -> Floats:
        for _ in range(1000):
            state = self.start + self.start_noise * rng.standard_normal(len(self.start))
            # Wide multiplicative noise can turn an output negative, which the prior forbids.
            state = np.where(
                (self.moves.low < state) & (state < self.moves.high), state, self.start
            )
            if not np.isnan(self.calculator.data_posterior.peak(self._data(state)).log_likelihood):
                return state
        raise SamplingError("no starting data set could be fitted")

    def _data(self, state: Floats) -> Data:
        points = state[:-2].reshape(self.points, -1)
        return Data(points[:, :-1].copy(), points[:, -1].copy())

    def walk(self, steps: int, rng: np.random.Generator) -> Walk:
        state, summaries = self.first_state(rng), self.calculator.summary_table(self.points)
        burn_in = 3 * steps // 10 if self.burn_in is None else self.burn_in
        rows, sites = len(summaries.kind), len(state)
        path = ChainPath(
            np.zeros((steps, sites)), np.zeros(steps), np.zeros((steps, rows)), np.zeros(steps)
        )
        if self.nested:
            self.walk_literally(self.nested.solver(self.calculator, rng), state, rng, path)
        else:
            run_single_site_chain(
                self.calculator.data_posterior.likelihood,
                self.calculator.rule(self.points),
                summaries,
                self.target,
                self.moves,
                state,
                burn_in,
                rng,
                path,
            )
            self.calculator.data_posterior.model.check()
        points = path.states[:, :-2].reshape(steps, self.points, -1)
        return Walk(
            points[:, :, :-1].copy(),
            points[:, :, -1].copy(),
            path.states[:, -1],
            path.achieved,
            np.column_stack([path.states[:, -2], path.log_weight]),
            float(path.moved.mean() / np.count_nonzero(self.moves.widths)),
            burn_in,
        )

    def walk_literally(
        self, solver: Solver, state: Floats, rng: np.random.Generator, path: ChainPath
    ) -> None:
        """Algorithm 1 as printed: every proposed data set gets its own inner posterior."""
        target, moves, data_posterior = self.target, self.moves, self.calculator.data_posterior
        summaries = self.calculator.summary_table(self.points)

        def log_weight(state: Floats, result: AchievedSummaries) -> float:
            """Eq. 14."""
            data, (log_noise, noise_fraction) = self._data(state), state[-2:]
            f = data_posterior.model.values(data.x, target.nominal[:, None])[:, 0]
            width = np.exp(log_noise) * data_posterior.noise.widths(f, noise_fraction)
            nominal = -np.sum(np.log(width) + 0.5 * ((data.y - f) / width) ** 2)
            log_bounds = -target.delta * summary_mismatch(summaries, result.achieved, result.below)
            return float(
                np.nan_to_num(
                    log_bounds + target.power * (nominal - result.log_likelihood), nan=-1e300
                )
            )

        result = solver(self._data(state), *state[-2:])
        current = log_weight(state, result)
        for step in range(len(path.log_weight)):
            check_stop()
            for site in np.flatnonzero(moves.widths):
                new = state.copy()
                new[site] += moves.widths[site] * rng.standard_normal()
                if not moves.low[site] < new[site] < moves.high[site]:
                    continue
                same_data = site == len(state) - 2
                new_result = result if same_data else solver(self._data(new), *new[-2:])
                proposed = log_weight(new, new_result)
                if np.log(rng.random()) < proposed - current:
                    state, result, current = new, new_result, proposed
                    path.moved[step] += 1
            path.states[step], path.log_weight[step] = state, current
            path.achieved[step] = result.achieved


def statistics_of_samples(
    calculator: SummaryCalculator, data: Data, noise_fraction: float, samples: Floats
) -> AchievedSummaries:
    """`samples` is (steps, coordinates + 2), with ln σ and the log posterior last."""
    data_posterior, rows, summaries = (
        calculator.data_posterior,
        calculator.summaries.estimates,
        calculator.summary_table(len(data.y)),
    )
    p = data_posterior.p
    values = calculator.quantities.values(samples[:, :p].T)
    sampled = {
        k: row for k, row in enumerate(rows) if isinstance(row, Mean) and not row.conditional
    }
    # A least-squares or conditional bar is not a statistic of these samples.
    complete = len(sampled) == len(rows)
    achieved = (
        np.zeros(len(rows)) if complete else calculator.estimates(data, noise_fraction).achieved
    )
    for k, row in sampled.items():
        achieved[k] = row.of_samples(values[row.quantity])
    below = (values[summaries.integrands.quantity] < summaries.integrands.threshold[:, None]).mean(
        axis=1
    )

    best = samples[samples[:, -1].argmax()]
    f = data_posterior.model.values(data.x, best[:p, None])[:, 0]
    width = np.exp(best[-2]) * data_posterior.noise.widths(f, data_posterior.noise_fractions(best))
    peak = -np.sum(np.log(width) + 0.5 * ((data.y - f) / width) ** 2)
    return AchievedSummaries(achieved, below, float(peak), len(samples), np.nan)


@dataclass(frozen=True)
class NestedChain:
    settings: Adaptation
    least_noise: float

    def solver(
        self, calculator: SummaryCalculator, rng: np.random.Generator
    ) -> Callable[[Data, float, float], AchievedSummaries]:
        data_posterior = calculator.data_posterior

        def solve(data: Data, log_noise: float, noise_fraction: float) -> AchievedSummaries:
            start = np.append(data_posterior.start, log_noise)
            chain = adaptive_metropolis(
                data_posterior.likelihood, data, self.least_noise, start, self.settings, rng
            )
            # The chain barely moves along the ridge until it adapts, and needs as long again to
            # learn the ridge's length. Keeping those steps would thin its tails by 4%.
            return statistics_of_samples(
                calculator, data, noise_fraction, chain[2 * self.settings.start :]
            )

        return solve
