"""The pooling rules. Each turns an experiment's chains into weighted points."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from datafree.inference.chain import Chain, SolvedDataSets
from datafree.inference.data_posterior import draw
from datafree.inference.problem import Problem
from datafree.inference.sampler import DesignFits, PosteriorDraws, WeightedDraws, together
from datafree.inference.tempering import thinned
from datafree.support.randomness import stream

MOST_DRAWS = 200_000
# The logarithmic pool takes as many data sets as this many evaluations of the model allow for each
# of its draws, and at least so many.
POOLED_POINTS, LEAST_POOLED_SETS = 4000, 8


def solved_parts(
    chains: Sequence[Chain],
) -> list[tuple[SolvedDataSets | DesignFits, PosteriorDraws]]:
    return [(chain.solved, chain.posteriors) for chain in chains if chain.posteriors]


def data_sets(chains: Sequence[Chain]) -> list[SolvedDataSets]:
    """None, for a fit whose posterior comes from its designs alone."""
    return [chain.sets for chain in chains if chain.sets]


def linear_pool(problem: Problem, chains: Sequence[Chain], size: int) -> WeightedDraws:
    """The mean of the posteriors: their draws together, chain after chain."""
    parts = []
    for sets, posteriors in solved_parts(chains):
        draws = len(posteriors.noise)
        kept = thinned(draws, MOST_DRAWS // len(chains))
        counts = np.repeat(sets.sample_sizes, draws // len(sets.sample_sizes))[kept]
        weights = np.full(len(kept), 1 / len(kept))
        parts.append(
            (1.0, WeightedDraws(posteriors.theta[:, kept], posteriors.noise[kept], counts, weights))
        )
    return WeightedDraws.joined(parts)


def log_pool(problem: Problem, chains: Sequence[Chain], size: int) -> WeightedDraws:
    """The geometric mean of the posteriors (Eq. 22), as about `size` points.

    Slices of the count are pooled apart and then mixed, since one geometric mean would force one σ
    on data sets whose noise grows with √N. For the same reason, the half of a slice that is nearest
    to its own count stands for it.
    """
    if own := problem.sampler.logarithmic_pool([chain.record for chain in chains]):
        return own
    data_posterior, rng, parts = problem.data_posterior, stream(0, "logarithmic pool"), []
    everyone = [(sets, k) for sets in data_sets(chains) for k in range(len(sets.sample_sizes))]
    for count, counts, _ in problem.size_prior.strata(0.0):
        members = [
            (sets, k) for sets, k in everyone if counts[0] <= sets.sample_sizes[k] <= counts[-1]
        ]
        if not members:
            continue
        share, distances = (
            len(members) / len(everyone),
            [abs(s.sample_sizes[k] - count) for s, k in members],
        )
        members = list(compress(members, distances <= np.median(distances)))
        points = members[0][0].points[members[0][1]]
        affordable = (
            POOLED_POINTS * size / 20_000 / points / (100 if data_posterior.model.is_costly else 1)
        )
        chosen = thinned(len(members), max(LEAST_POOLED_SETS, int(affordable)))
        data = together([members[index][0].data(members[index][1]) for index in chosen])
        peak, wanted = data_posterior.peak(data), max(round(share * size), 1)
        if np.isfinite(peak.log_likelihood) and (
            draws := draw(data_posterior, data, peak, wanted, rng)
        ):
            weights = np.full(wanted, 1 / wanted)
            parts.append(
                (share, WeightedDraws(draws.theta, draws.noise, np.full(wanted, count), weights))
            )
    nothing = WeightedDraws(
        np.zeros((len(data_posterior.start), 0)), np.zeros(0), np.zeros(0, int), np.zeros(0)
    )
    return WeightedDraws.joined(parts) if parts else nothing


RULES: dict[str, Callable[[Problem, Sequence[Chain], int], WeightedDraws]] = {
    "linear": linear_pool,
    "logarithmic": log_pool,
}


def pool(problem: Problem, chains: Sequence[Chain], rule: str, size: int = 20_000) -> WeightedDraws:
    return RULES[rule](problem, chains, size)
