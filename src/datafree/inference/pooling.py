"""The pooling rules. Each turns an experiment's chains into weighted points."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from datafree.inference.chain import Chain, Sets
from datafree.inference.data_sets import Fits, Posteriors, together
from datafree.inference.inner import draw
from datafree.inference.paper_sampler import PaperSampler, Stratum
from datafree.inference.problem import Problem
from datafree.inference.tempering import effective_size, normalised, thinned
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream

LEAST_EFFECTIVE_POINTS = 200
MOST_DRAWS = 200_000
# The logarithmic pool takes as many data sets as this many evaluations of the model allow for each
# of its draws, and at least so many.
POOLED_POINTS, LEAST_POOLED_SETS = 4000, 8


class Weighted(NamedTuple):
    theta: Floats  # (coordinates, points)
    noise: Floats  # (points,): σ
    counts: Ints  # (points,): what `points` was
    weights: Floats  # (points,), summing to 1

    @property
    def is_resolved(self) -> bool:
        """Whether the weight is spread over enough points to describe a density."""
        return len(self.weights) > 0 and effective_size(self.weights) >= LEAST_EFFECTIVE_POINTS

    @classmethod
    def joined(cls, parts: Sequence[tuple[float, "Weighted"]]) -> "Weighted":
        """The mixture of `parts`, each with its weight."""
        theta, noise, counts, _ = (
            np.hstack(field) for field in zip(*(p for _, p in parts), strict=True)
        )
        weights = np.concatenate([weight * part.weights for weight, part in parts])
        return cls(theta, noise, counts, weights / weights.sum())


def solved_parts(chains: Sequence[Chain]) -> list[tuple[Sets | Fits, Posteriors]]:
    return [(chain.solved, chain.posteriors) for chain in chains if chain.posteriors]


def data_sets(chains: Sequence[Chain]) -> list[Sets]:
    """None, for a fit whose posterior comes from its designs alone."""
    return [chain.sets for chain in chains if chain.sets]


def linear_pool(problem: Problem, chains: Sequence[Chain], size: int) -> Weighted:
    """The mean of the posteriors: their draws together, chain after chain."""
    parts = []
    for sets, posteriors in solved_parts(chains):
        draws = len(posteriors.noise)
        kept = thinned(draws, MOST_DRAWS // len(chains))
        counts = np.repeat(sets.counts, draws // len(sets.counts))[kept]
        weights = np.full(len(kept), 1 / len(kept))
        parts.append(
            (1.0, Weighted(posteriors.theta[:, kept], posteriors.noise[kept], counts, weights))
        )
    return Weighted.joined(parts)


def log_density(stratum: Stratum, sums: Floats) -> Floats:
    """The log posterior at the shared nodes, up to a constant, from mean sums (…, 2, nodes)."""
    from scipy.special import gammaincc, gammaincinv

    squares, rest, half = sums[..., 0, :], sums[..., 1, :], stratum.points / 2
    scaled = squares / (2 * stratum.inner.largest_noise**2)
    # The prior's bound on σ is felt at few nodes, and is slow to evaluate.
    felt = scaled > gammaincinv(half, 1e-9)
    with np.errstate(all="ignore"):
        density = rest - half * np.log(squares)
        density[felt] += np.log(gammaincc(half, scaled[felt]))
    return np.where(np.isfinite(density), density, -np.inf)


def _on_shared_nodes(sampler: PaperSampler, chains: Sequence[Chain]) -> Weighted:
    """The paper's chains keep their mean sums over all their steps."""
    sums = np.mean([chain.record["sums"].mean(axis=0) for chain in chains], axis=0)
    edges, parts = np.cumsum([len(stratum.log_volumes) for stratum in sampler.strata])[:-1], []
    for stratum, own in zip(sampler.strata, np.split(sums, edges, axis=-1), strict=True):
        weights = normalised(log_density(stratum, own) + stratum.log_volumes)
        used = weights > 0
        noise = stratum.inner.draw_noise(own[0, used], stratum.points, stream(0, "noise"))
        counts = np.full(len(noise), stratum.points)
        parts.append(
            (stratum.weight, Weighted(stratum.nodes[:, used], noise, counts, weights[used]))
        )
    return Weighted.joined(parts)


def log_pool(problem: Problem, chains: Sequence[Chain], size: int) -> Weighted:
    """The geometric mean of the posteriors (Eq. 22), as about `size` points.

    Slices of the count are pooled apart and then mixed, since one geometric mean would force one σ
    on data sets whose noise grows with √N. For the same reason, the half of a slice that is nearest
    to its own count stands for it.
    """
    if isinstance(problem.sampler, PaperSampler):
        return _on_shared_nodes(problem.sampler, chains)
    inner, rng, parts = problem.inner, stream(0, "logarithmic pool"), []
    everyone = [(sets, k) for sets in data_sets(chains) for k in range(len(sets.counts))]
    for count, counts, _ in problem.counts.strata(0.0):
        members = [(sets, k) for sets, k in everyone if counts[0] <= sets.counts[k] <= counts[-1]]
        if not members:
            continue
        share, distances = (
            len(members) / len(everyone),
            [abs(s.counts[k] - count) for s, k in members],
        )
        members = list(compress(members, distances <= np.median(distances)))
        points = members[0][0].points[members[0][1]]
        affordable = POOLED_POINTS * size / 20_000 / points / (100 if inner.model.is_costly else 1)
        chosen = thinned(len(members), max(LEAST_POOLED_SETS, int(affordable)))
        data = together([members[index][0].data(members[index][1]) for index in chosen])
        peak, wanted = inner.peak(data), max(round(share * size), 1)
        if np.isfinite(peak.log_likelihood) and (draws := draw(inner, data, peak, wanted, rng)):
            weights = np.full(wanted, 1 / wanted)
            parts.append(
                (share, Weighted(draws.theta, draws.noise, np.full(wanted, count), weights))
            )
    nothing = Weighted(np.zeros((len(inner.start), 0)), np.zeros(0), np.zeros(0, int), np.zeros(0))
    return Weighted.joined(parts) if parts else nothing


RULES: dict[str, Callable[[Problem, Sequence[Chain], int], Weighted]] = {
    "linear": linear_pool,
    "logarithmic": log_pool,
}


def pool(problem: Problem, chains: Sequence[Chain], rule: str, size: int = 20_000) -> Weighted:
    return RULES[rule](problem, chains, size)
