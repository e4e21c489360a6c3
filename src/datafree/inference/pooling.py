"""The pooling rules, which turn an experiment's data posteriors into one weighted sample."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from datafree.inference.chain import Chain, SolvedDataSets
from datafree.inference.data_posterior import draw
from datafree.inference.problem import Problem
from datafree.inference.sampler import ChainDraws, DesignFits, WeightedDraws, geometric_mean_data
from datafree.inference.tempering import thinned
from datafree.support.randomness import stream

MOST_DRAWS = 200_000  # in the linear pool, which bounds the memory when there are many chains
# Each draw from the logarithmic pool evaluates the model at every point of its data sets. A pool of
# 20,000 draws takes the data sets that this many points allow, or a hundredth for a costly model.
POOLED_POINTS = 4000
LEAST_POOLED_SETS = 8  # whatever they cost, so that no one data set decides the pool


def solved_parts(
    chains: Sequence[Chain],
) -> list[tuple[SolvedDataSets | DesignFits, ChainDraws]]:
    """Pair each successful chain's data sets, or designs, with its draws from their posteriors."""
    return [(chain.solved, chain.posteriors) for chain in chains if chain.posteriors]


def data_sets(chains: Sequence[Chain]) -> list[SolvedDataSets]:
    """The fitted data sets of each chain. A sampler that makes only designs leaves none."""
    return [chain.sets for chain in chains if chain.sets]


def linear_pool(problem: Problem, chains: Sequence[Chain], size: int) -> WeightedDraws:
    """Pool the data posteriors by their mean, which is all chains' draws taken together.

        p(θ) = (1/M) Σₘ p(θ | zₘ),    over the M data sets zₘ

    Each chain has the same weight. See docs/method/index.md.

    Args:
        problem: Unused; all `RULES` take the same arguments.
        chains: The experiment's chains.
        size: Unused, since the draws exist already. Up to `MOST_DRAWS` of them are kept.
    """
    parts = []
    for sets, posteriors in solved_parts(chains):
        draws = len(posteriors.noise)
        kept = thinned(draws, MOST_DRAWS // len(chains))
        sizes = np.repeat(sets.sample_sizes, draws // len(sets.sample_sizes))[kept]
        weights = np.full(len(kept), 1 / len(kept))
        part = WeightedDraws(posteriors.theta[:, kept], posteriors.noise[kept], sizes, weights)
        parts.append((1.0, part))
    return WeightedDraws.joined(parts)


def log_pool(problem: Problem, chains: Sequence[Chain], size: int) -> WeightedDraws:
    """Pool the data posteriors by their geometric mean, the paper's Eq. 22.

        p(θ) ∝ Πₘ p(θ | zₘ)^(1/M),    over the M data sets zₘ

    Strata of the sample size N are pooled apart and then mixed, since one geometric mean would
    force one σ on data sets whose noise grows with √N. For the same reason, only the half of a
    stratum that is nearest to its typical N is used. A stratum whose pool cannot be sampled is left
    out, so the result may be empty.

    Args:
        problem: The prepared experiment. Its sampler may give the pool directly.
        chains: The experiment's chains.
        size: About how many draws to make.
    """
    if own := problem.sampler.logarithmic_pool([chain.record for chain in chains]):
        return own
    data_posterior, rng, parts = problem.data_posterior, stream(0, "logarithmic pool"), []
    all_sets = [(sets, k) for sets in data_sets(chains) for k in range(len(sets.sample_sizes))]
    for typical, sizes, _ in problem.size_prior.strata(0.0):
        members = [
            (sets, k) for sets, k in all_sets if sizes[0] <= sets.sample_sizes[k] <= sizes[-1]
        ]
        if not members:
            continue
        weight = len(members) / len(all_sets)
        distances = [abs(sets.sample_sizes[k] - typical) for sets, k in members]
        members = list(compress(members, distances <= np.median(distances)))
        points = members[0][0].points[members[0][1]]
        cost = 100 if data_posterior.model.is_costly else 1
        affordable = POOLED_POINTS * size / 20_000 / points / cost
        chosen = thinned(len(members), max(LEAST_POOLED_SETS, int(affordable)))
        data = geometric_mean_data([members[index][0].data(members[index][1]) for index in chosen])
        peak, wanted = data_posterior.peak(data), max(round(weight * size), 1)
        if np.isfinite(peak.log_likelihood) and (
            draws := draw(data_posterior, data, peak, wanted, rng)
        ):
            weights = np.full(wanted, 1 / wanted)
            part = WeightedDraws(draws.theta, draws.noise, np.full(wanted, typical), weights)
            parts.append((weight, part))
    nothing = WeightedDraws(
        np.zeros((len(data_posterior.start), 0)), np.zeros(0), np.zeros(0, int), np.zeros(0)
    )
    return WeightedDraws.joined(parts) if parts else nothing


RULES: dict[str, Callable[[Problem, Sequence[Chain], int], WeightedDraws]] = {
    "linear": linear_pool,
    "logarithmic": log_pool,
}


def pool(problem: Problem, chains: Sequence[Chain], rule: str, size: int = 20_000) -> WeightedDraws:
    """Pool the chains' data posteriors by the named rule: `linear` or `logarithmic`."""
    return RULES[rule](problem, chains, size)
