"""The pooling rules. Each turns one stratum of the chains' results into weighted points."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc, gammaincinv

from datafree.arrays import Floats
from datafree.pipeline.chain import ChainResult
from datafree.posterior.inner import effective_size, normalised
from datafree.randomness import stream
from datafree.samplers.problem import Stratum

LEAST_EFFECTIVE_POINTS = 200
MOST_DRAWS = 200_000


class Weighted(NamedTuple):
    theta: Floats  # (coordinates, points)
    noise: Floats  # (points,): σ
    weights: Floats  # (points,), summing to 1

    @property
    def is_resolved(self) -> bool:
        """Whether the weight is spread over enough points to describe a density."""
        return effective_size(self.weights) >= LEAST_EFFECTIVE_POINTS


def linear_pool(stratum: Stratum, number: int, chains: Sequence[ChainResult]) -> Weighted:
    """The mean of the posteriors: their draws together."""
    stride = 1 + len(chains) * len(chains[0][f"{number}.noise"]) // MOST_DRAWS
    theta = np.hstack([chain[f"{number}.theta"][:, ::stride] for chain in chains])
    noise = np.concatenate([chain[f"{number}.noise"][::stride] for chain in chains])
    return Weighted(theta, noise, np.full(len(noise), 1 / len(noise)))


def log_density(stratum: Stratum, sums: Floats) -> Floats:
    """The log posterior at the shared nodes, up to a constant, from mean sums (…, 2, nodes)."""
    squares, rest, half = sums[..., 0, :], sums[..., 1, :], stratum.points / 2
    scaled = squares / (2 * stratum.inner.unbound.largest_noise**2)
    # The prior's bound on σ is felt at few nodes, and is slow to evaluate.
    felt = scaled > gammaincinv(half, 1e-9)
    with np.errstate(all="ignore"):
        density = rest - half * np.log(squares)
        density[felt] += np.log(gammaincc(half, scaled[felt]))
    return np.where(np.isfinite(density), density, -np.inf)


def log_pool(stratum: Stratum, number: int, chains: Sequence[ChainResult]) -> Weighted:
    """The geometric mean of the posteriors (Eq. 22), on the shared nodes."""
    sums = np.mean([chain[f"{number}.sums"].mean(axis=0) for chain in chains], axis=0)
    weights = normalised(log_density(stratum, sums) + stratum.log_volumes)
    used = weights > 0
    noise = stratum.inner.draw_noise(sums[0, used], stratum.points, stream(0, "noise"))
    return Weighted(stratum.nodes[:, used], noise, weights[used])


RULES: dict[str, Callable[[Stratum, int, Sequence[ChainResult]], Weighted]] = {
    "linear": linear_pool,
    "logarithmic": log_pool,
}


def pool(strata: Sequence[Stratum], chains: Sequence[ChainResult], rule: str) -> Weighted:
    """Pool at each count by `rule`, then marginalise over the count.

    A geometric mean across counts would force one σ on data sets whose noise grows with √N.
    """
    parts = [
        (stratum.weight, RULES[rule](stratum, number, chains))
        for number, stratum in enumerate(strata)
        if stratum.weight
    ]
    return Weighted(
        np.hstack([part.theta for _, part in parts]),
        np.concatenate([part.noise for _, part in parts]),
        np.concatenate([weight * part.weights for weight, part in parts]),
    )
