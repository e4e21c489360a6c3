"""The DFI paper's outer chain (Algorithm 1), which is a Metropolis chain over data sets.

Each data set's posterior is found by quadrature, or by a nested chain as in the paper. Numbered
equations and algorithms are the paper's; docs/method/index.md gives them under "The paper's
method".
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import Mean
from datafree.inference.data_posterior import DataPosterior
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

# Random first states that are tried, before it is concluded that none can be fitted.
MOST_STARTS = 1000

# A function that gives the summaries of a data posterior, from its data set, ln σ_d and the noise
# fraction.
Summariser = Callable[[Data, float, float], AchievedSummaries]


class Walk(NamedTuple):
    """The data sets that one run of the paper's chain visited, a step for each sweep."""

    x: Floats  # (steps, points, inputs)
    y: Floats  # (steps, points)
    noise_fraction: Floats  # (steps,)
    achieved: Floats  # (steps, summaries): what would have been published from each
    trace: Floats  # (steps, 2): ln σ_d and ln w_δ
    acceptance: float  # the fraction of proposals for one component that were accepted
    burn_in: int  # leading steps that are there to be looked at, and are not pooled

    def one(self, step: int) -> Data:
        """The data set that the chain held at one step."""
        return Data(self.x[step], self.y[step])

    def thinned(self, most: int) -> Ints:
        """The indices of at `most` so many evenly spaced steps after burn-in."""
        return self.burn_in + thinned(len(self.y) - self.burn_in, most)

    def by_multiplicity(self, steps: Ints) -> Iterator[Data]:
        """Yield the points of the chain's data sets at `steps`, merged for a cheaper likelihood.

        A point often stays unchanged for several steps. It is given once for that stretch, in a
        group with the others that lasted equally long.

        A group's weight is the fraction of the steps that each of its points lasted. So the groups'
        log likelihoods add up to the mean over the steps (Eq. 22), with no point evaluated twice.
        """
        x, y = self.x[steps].transpose(1, 0, 2), self.y[steps].T
        moved = np.ones(y.shape, bool)
        moved[:, 1:] = (y[:, 1:] != y[:, :-1]) | (x[:, 1:] != x[:, :-1]).any(axis=2)
        counts, x, y = np.diff(np.flatnonzero(moved), append=y.size), x[moved], y[moved]
        for count in np.unique(counts):
            yield Data(x[counts == count], y[counts == count], int(count) / len(steps))


@dataclass(frozen=True)
class PaperChain:
    """The DFI paper's Metropolis chain over data sets (Algorithm 1), at one sample size."""

    calculator: SummaryCalculator
    points: int
    target: ChainTarget
    moves: ComponentProposals
    # A state (see `ComponentProposals`) whose outputs lie on the nominal model, or survive.
    start: Floats
    start_scatter: Floats  # (components,): the sd of a first state about it
    burn_in: int | None  # None for the paper's 30%
    nested: "NestedChain | None"  # None if quadrature gives the data posteriors

    def first_state(self, rng: np.random.Generator) -> Floats:
        """Draw a starting data set for the DFI paper's chain, by adding noise to the nominal curve.

        It is drawn again until the model can be fitted to it, and is returned as a state vector.
        """
        for _ in range(MOST_STARTS):
            state = self.start + self.start_scatter * rng.standard_normal(len(self.start))
            # Wide multiplicative noise can turn an output negative, which the prior forbids.
            is_allowed = (self.moves.low < state) & (state < self.moves.high)
            state = np.where(is_allowed, state, self.start)
            if not np.isnan(
                self.calculator.data_posterior.peak(self._data_in(state)).log_likelihood
            ):
                return state
        raise SamplingError("no starting data set could be fitted")

    def _data_in(self, state: Floats) -> Data:
        """Unpack the data set from the chain's state vector, leaving out the noise parameters."""
        points = state[:-2].reshape(self.points, -1)
        return Data(points[:, :-1].copy(), points[:, -1].copy())

    def walk(self, steps: int, rng: np.random.Generator) -> Walk:
        """Run the DFI paper's Metropolis chain over data sets, and return those that it visits.

        It starts at random, and makes `steps` sweeps through all components of the data set.

        With quadrature it runs compiled, with delayed acceptance. With a nested chain it runs as
        `walk_literally`. Both have the same target.
        """
        state, summaries = self.first_state(rng), self.calculator.summary_table(self.points)
        burn_in = 3 * steps // 10 if self.burn_in is None else self.burn_in
        rows, components = len(summaries.kind), len(state)
        path = ChainPath(
            np.zeros((steps, components)), np.zeros(steps), np.zeros((steps, rows)), np.zeros(steps)
        )
        if self.nested:
            self.walk_literally(self.nested.summariser(self.calculator, rng), state, rng, path)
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
            x=points[:, :, :-1].copy(),
            y=points[:, :, -1].copy(),
            noise_fraction=path.states[:, -1],
            achieved=path.achieved,
            trace=np.column_stack([path.states[:, -2], path.log_weight]),
            acceptance=float(path.moved.mean() / np.count_nonzero(self.moves.widths)),
            burn_in=burn_in,
        )

    def walk_literally(
        self, summariser: Summariser, state: Floats, rng: np.random.Generator, path: ChainPath
    ) -> None:
        """Run the paper's Algorithm 1 as printed, with a data posterior for every proposal.

        Each sweep proposes a normal step in each component of the state in turn. The target
        (Eq. 14) weights a data set z, with its noise level σ_d, by

            w_δ = F_δ(z) · (p(z | β0, σ_d) / max p(z | β, σ))^power,

        where β0 is the nominal fit, and F_δ (Eq. 19) says how well z gives the summaries.

        Args:
            summariser: The function that gives the summaries of a data set's posterior.
            state: The first state: each point's inputs and output, ln σ_d and the noise fraction.
            rng: The random stream.
            path: The arrays to fill, whose length is the number of sweeps.
        """
        target, moves, data_posterior = self.target, self.moves, self.calculator.data_posterior
        summaries = self.calculator.summary_table(self.points)

        def log_weight(state: Floats, result: AchievedSummaries) -> float:
            """The log target of the chain over data sets (the DFI paper's Eq. 14) at `state`.

            `result` holds the summaries that the posterior of the state's data set gives.
            """
            data = self._data_in(state)
            nominal = _log_likelihood(data_posterior, data, target.nominal, *state[-2:])
            log_match = -target.delta * summary_mismatch(summaries, result.achieved, result.below)
            value = log_match + target.power * (nominal - result.log_likelihood)
            return float(np.nan_to_num(value, nan=-1e300))

        result = summariser(self._data_in(state), *state[-2:])
        current = log_weight(state, result)
        for step in range(len(path.log_weight)):
            check_stop()
            for component in np.flatnonzero(moves.widths):
                new = state.copy()
                new[component] += moves.widths[component] * rng.standard_normal()
                if not moves.low[component] < new[component] < moves.high[component]:
                    continue
                same_data = component == len(state) - 2  # Only ln σ_d has moved.
                new_result = result if same_data else summariser(self._data_in(new), *new[-2:])
                proposed = log_weight(new, new_result)
                if np.log(rng.random()) < proposed - current:
                    state, result, current = new, new_result, proposed
                    path.moved[step] += 1
            path.states[step], path.log_weight[step] = state, current
            path.achieved[step] = result.achieved


def _log_likelihood(
    posterior: DataPosterior, data: Data, theta: Floats, log_noise: float, noise_fraction: float
) -> float:
    """The normal log likelihood of unweighted data at given θ and ln σ, less a constant."""
    f = posterior.model.values(data.x, theta[:, None])[:, 0]
    width = np.exp(log_noise) * posterior.noise.widths(f, noise_fraction)
    return float(-np.sum(np.log(width) + 0.5 * ((data.y - f) / width) ** 2))


def statistics_of_samples(
    calculator: SummaryCalculator, data: Data, noise_fraction: float, samples: Floats
) -> AchievedSummaries:
    """The estimates that would have been published from MCMC samples of one data posterior.

    `samples` is (steps, coordinates + 2), with ln σ and the log posterior last. The best of them
    stands for the peak of the likelihood.
    """
    data_posterior, rows = calculator.data_posterior, calculator.summaries.estimates
    p, integrands = data_posterior.p, calculator.summary_table(len(data.y)).integrands
    values = calculator.quantities.values(samples[:, :p].T)
    sampled = {
        k: row for k, row in enumerate(rows) if isinstance(row, Mean) and not row.conditional
    }
    achieved = np.zeros(len(rows))
    if len(sampled) < len(rows):  # A least-squares or conditional bar is no statistic of samples.
        achieved = calculator.estimates(data, noise_fraction).achieved
    for k, row in sampled.items():
        achieved[k] = row.of_samples(values[row.quantity])
    below = (values[integrands.quantity] < integrands.threshold[:, None]).mean(axis=1)

    best = samples[samples[:, -1].argmax()]
    best_fraction = data_posterior.noise_fractions(best)
    peak = _log_likelihood(data_posterior, data, best[:p], best[-2], best_fraction)
    return AchievedSummaries(achieved, below, peak, len(samples), np.nan)


@dataclass(frozen=True)
class NestedChain:
    """The adaptive Metropolis chain that the paper runs on each data set (Algorithms 2 and 3)."""

    settings: Adaptation
    least_noise: float  # the prior's lower bound on σ

    def summariser(self, calculator: SummaryCalculator, rng: np.random.Generator) -> Summariser:
        """Make a function that gives a data set's summaries, by adaptive MCMC on its posterior."""
        data_posterior = calculator.data_posterior

        def summarise(data: Data, log_noise: float, noise_fraction: float) -> AchievedSummaries:
            """Sample one data set's posterior, and return the estimates that it gives."""
            start = np.append(data_posterior.start, log_noise)
            chain = adaptive_metropolis(
                data_posterior.likelihood, data, self.least_noise, start, self.settings, rng
            )
            # The chain barely moves along the ridge until it adapts, and needs as long again to
            # learn the ridge's length. Keeping those steps would thin its tails by 4%.
            samples = chain[2 * self.settings.start :]
            return statistics_of_samples(calculator, data, noise_fraction, samples)

        return summarise
