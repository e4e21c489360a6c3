"""How fast the logarithmic pool settles as chains are added (Eqs. 23 and 24)."""

from typing import NamedTuple

import numpy as np

from datafree.inference.paper_sampler import Stratum
from datafree.inference.pooling import log_density
from datafree.support.arrays import Floats, Ints

MOST_CHAINS = 32
BATCH = 32


class Pools(NamedTuple):
    """Posteriors of (β, ln σ). Given β, 1/σ² is gamma distributed, with rate `squares` / 2."""

    log_weights: Floats  # (pools, nodes), normalised
    weights: Floats
    squares: Floats
    log_squares: Floats

    @classmethod
    def from_sums(cls, stratum: Stratum, sums: Floats) -> "Pools":
        # A floor far below any weight that counts keeps 0 · ∞ out of the divergence.
        log_weights = log_density(stratum, sums) + stratum.log_volumes
        log_weights = np.maximum(log_weights - log_weights.max(axis=-1, keepdims=True), -300.0)
        weights = np.exp(log_weights)
        total = weights.sum(axis=-1, keepdims=True)
        squares = sums[..., 0, :]
        return cls(log_weights - np.log(total), weights / total, squares, np.log(squares))


def divergence(first: Pools, second: Pools, points: int) -> Floats:
    """KL(first ‖ second) in three dimensions: over the nodes in β, and in closed form in ln σ."""
    of_noise = first.log_squares - second.log_squares + second.squares / first.squares - 1
    of_beta = first.log_weights - second.log_weights
    return (first.weights * (of_beta + points / 2 * of_noise)).sum(axis=-1)


def pool_sizes(chains: int) -> Ints:
    return 2 ** np.arange(min(chains, MOST_CHAINS).bit_length())


def divergences(stratum: Stratum, sums: Floats, orders: Ints) -> Floats:
    """(2, sizes, permutations): D_k and D*_k, from `sums` (chains, halves, 2, nodes).

    Each row of `orders` permutes the chains. p_1/2 is the first half of the first chain.
    """
    sizes, whole = pool_sizes(len(sums)), sums.mean(axis=1)
    result = np.empty((2, len(sizes), len(orders)))
    for first in range(0, len(orders), BATCH):
        batch = slice(first, first + BATCH)
        half = Pools.from_sums(stratum, sums[orders[batch, 0], 0])
        total = np.zeros_like(whole[orders[batch, 0]])
        for row, k in enumerate(sizes):
            for chains in orders[batch, k // 2 : k].T:
                total += whole[chains]
            pools = Pools.from_sums(stratum, total / k)
            result[0, row, batch] = divergence(half, pools, stratum.points)
            result[1, row, batch] = divergence(pools, half, stratum.points)
            half = pools
    return result


def decay_rates(means: Floats) -> Floats:
    """γ of Eq. 24 along the last axis. NaN for the first two sizes, and where D does not fall."""
    steps, rates = np.diff(means), np.full(means.shape, np.nan)
    with np.errstate(all="ignore"):
        rates[..., 2:] = np.log2(steps[..., 1:] / steps[..., :-1])
    return rates


def fitted_slope(sizes: Ints, means: Floats) -> float:
    """Of ln D_k against ln k. D_1 is left out, since a chain's halves are not independent."""
    return (
        float(np.polyfit(np.log(sizes[1:]), np.log(means[1:]), 1)[0]) if len(sizes) > 2 else np.nan
    )
