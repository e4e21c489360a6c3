"""How fast the pool settles as chains are added: the paper's Eqs. 23 and 24, Fig. 17 and Table 1.

p_k is the logarithmic pool of k chains. D_k is the mean of KL(p_k/2 ‖ p_k) over the choice of the
chains, where the smaller pool holds half of the larger one's. D*_k takes it in the other direction.
A chain enters through its *sums*: Eq. 22's two mean sums over its data sets, at each of the
quadrature nodes that all chains share. A pool's sums are the mean of its chains' sums.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from datafree.fits.paper.sampler import Stratum, log_density
from datafree.inference.tempering import resample
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream

MOST_CHAINS = 32  # in one pool, as in the paper's Table 1
BATCH_NODES = 32_768  # over all the pools that are compared at once, so that they stay in the cache
RESAMPLES = 64  # of a bootstrap, which gives a standard error to about 9%
RESAMPLED_NODES = 64  # are enough for a standard error, and cost a 64th of all the nodes


class Pools(NamedTuple):
    """Pooled posteriors of the parameters β and ln σ, on the nodes in β that all chains share.

    Given β, 1/σ² is gamma distributed, with rate `squares` / 2.
    """

    log_weights: Floats  # (pools, nodes), normalised
    weights: Floats
    squares: Floats  # the mean sum of squared residuals
    log_squares: Floats

    @classmethod
    def from_sums(cls, stratum: Stratum, sums: Floats) -> "Pools":
        """Build logarithmic pools of data posteriors, as probabilities on the quadrature nodes.

        A pool is fixed by two sums at each node, averaged over its data sets (the paper's Eq. 22):
        the squared residuals, and the rest of the log posterior. `sums` is (pools, 2, nodes).
        """
        # A floor far below any weight that counts keeps 0 · ∞ out of the divergence.
        log_weights = log_density(stratum, sums) + stratum.log_volumes
        log_weights = np.maximum(log_weights - log_weights.max(axis=-1, keepdims=True), -300.0)
        weights = np.exp(log_weights)
        total = weights.sum(axis=-1, keepdims=True)
        squares = sums[..., 0, :]
        return cls(log_weights - np.log(total), weights / total, squares, np.log(squares))


def divergence(first: Pools, second: Pools, points: int) -> Floats:
    """The Kullback-Leibler divergence KL(first ‖ second) for each pair of pooled posteriors.

    This is the paper's Eq. 23. It is summed over the quadrature nodes of the model's parameters,
    and is in closed form in ln σ. With a node's weight w and sum of squares S, and N `points` in a
    data set:

        KL = Σ w₁ [ln(w₁ / w₂) + N/2 · (ln(S₁ / S₂) + S₂ / S₁ − 1)]
    """
    of_noise = first.log_squares - second.log_squares + second.squares / first.squares - 1
    of_beta = first.log_weights - second.log_weights
    return (first.weights * (of_beta + points / 2 * of_noise)).sum(axis=-1)


def _both_ways(smaller: Pools, larger: Pools, points: int) -> Floats:
    """KL(smaller ‖ larger) and KL(larger ‖ smaller), for pairs of pools of fewer and more chains.

    The paper calls their means D and D*.
    """
    return np.array([divergence(smaller, larger, points), divergence(larger, smaller, points)])


def pool_sizes(chains: int) -> Ints:
    """The numbers of chains whose pools are compared: 1, 2, 4, …, up to `chains` or at most 32."""
    return 2 ** np.arange(min(chains, MOST_CHAINS).bit_length())


def _permutations(chains: int, count: int, rng: np.random.Generator) -> Ints:
    """Random orders of the chains, one in each of `count` rows."""
    return rng.permuted(np.tile(np.arange(chains), (count, 1)), axis=1)


def _batches(count: int, nodes: int) -> Iterator[slice]:
    """Slices that split `count` pools into batches small enough to stay in the processor's cache.

    Each pool has a value at each of `nodes` quadrature nodes.
    """
    size = max(BATCH_NODES // nodes, 1)
    return (slice(first, first + size) for first in range(0, count, size))


def divergences(stratum: Stratum, sums: Floats, orders: Ints) -> Floats:
    """Measure how much the pool changes when the number of chains doubles from k/2 to k.

    For each order of the chains, this is the KL divergence both ways between the pools of its first
    k/2 and its first k. Their means are the paper's D_k and D*_k (§4, footnote 2). At k = 1 the
    smaller pool is half of one chain. The result has the shape (2 directions, sizes, orders).

    Args:
        stratum: The nodes and the number of points that the chains share.
        sums: The sums of each half of each chain, of shape (chains, 2 halves, 2, nodes).
        orders: A permutation of the chains in each row.
    """
    sizes, whole = pool_sizes(len(sums)), sums.mean(axis=1)
    result = np.empty((2, len(sizes), len(orders)))
    for batch in _batches(len(orders), sums.shape[-1]):
        half = Pools.from_sums(stratum, sums[orders[batch, 0], 0])
        total = np.zeros_like(whole[orders[batch, 0]])
        for row, k in enumerate(sizes):
            for chains in orders[batch, k // 2 : k].T:
                total += whole[chains]
            pools = Pools.from_sums(stratum, total / k)
            result[:, row, batch] = _both_ways(half, pools, stratum.points)
            half = pools
    return result


def decay_rates(means: Floats) -> Floats:
    """Estimate the power γ in D_k ∝ k^γ, which says how fast the pool settles with more chains.

    D_k is the mean KL divergence between pools of k/2 and k chains. `means` holds it at k = 1, 2,
    4, … along the last axis. The estimate is the paper's Eq. 24:

        2^γ = (D_k − D_k/2) / (D_k/2 − D_k/4)

    It is NaN for the first two sizes, and where the two differences have opposite signs.
    """
    steps, rates = np.diff(means), np.full(means.shape, np.nan)
    with np.errstate(all="ignore"):
        rates[..., 2:] = np.log2(steps[..., 1:] / steps[..., :-1])
    return rates


def quartered_divergences(stratum: Stratum, quarters: Floats) -> Floats:
    """Estimate D_k and D_k/2 from the same groups of k chains, so that their ratio is precise.

    D_k is the mean KL divergence between the pool of k chains and that of half of them. Each group
    is cut into four quarters, and two quarters make a half in six ways. D_k compares each half with
    the whole group, and D_k/2 compares each half with its two quarters. Each such pair has the same
    mean as one of the paper's. But a group of unlike chains raises both estimates together, so that
    its luck cancels in their ratio.

    `quarters` holds the quarters' sums, with the shape (4, groups, 2, nodes). The result holds D_k
    and then D_k/2, with the shape (2, 2 directions, groups).
    """
    whole = Pools.from_sums(stratum, quarters.mean(axis=0))
    quarter = [Pools.from_sums(stratum, sums) for sums in quarters]
    at_k, at_half_k = [], []
    for first, second in combinations(range(4), 2):
        half = Pools.from_sums(stratum, (quarters[first] + quarters[second]) / 2)
        at_k.append(_both_ways(half, whole, stratum.points))
        at_half_k += [_both_ways(quarter[index], half, stratum.points) for index in (first, second)]
    return np.array([np.mean(at_k, axis=0), np.mean(at_half_k, axis=0)])


def slopes(stratum: Stratum, sums: Floats, orders: Ints) -> Floats:
    """Estimate how fast the pool settles with more chains, as log₂(D_k / D_k/2) at k = 4, 8, ….

    D_k is the mean KL divergence between pools of k/2 and k chains, so this log-log slope is −1
    where it falls as 1/k.

    The result has the shape (2 directions, sizes from 4). There is no slope at k = 2, since D_1
    compares the halves of one chain, which are not independent.

    Args:
        stratum: The nodes and the number of points that the chains share.
        sums: The sums of each half of each chain, of shape (chains, 2 halves, 2, nodes).
        orders: A permutation of the chains in each row. Its first k chains are one group of
            `quartered_divergences`.
    """
    sizes, whole = pool_sizes(len(sums))[2:], sums.mean(axis=1)
    result = np.empty((2, len(sizes)))
    for row, k in enumerate(sizes):
        members = orders[:, :k].T.reshape(k // 4, 4, len(orders))
        found = [
            quartered_divergences(stratum, whole[members[..., batch]].mean(axis=0))
            for batch in _batches(len(orders), 4 * sums.shape[-1])
        ]
        at_k, at_half_k = np.concatenate(found, axis=-1).mean(axis=-1)
        with np.errstate(all="ignore"):
            result[:, row] = np.log2(at_k / at_half_k)
    return result


def bootstrap(
    stratum: Stratum, sums: Floats, log_proposal: Floats, count: int, rng: np.random.Generator
) -> Iterator[tuple[Stratum, Floats, Ints]]:
    """Yield bootstrap resamples of the chains, for the standard error of the pool's convergence.

    Each holds the arguments of `divergences` or `slopes`: quadrature nodes, the resampled chains'
    sums, and `count` random orders of those chains. A statistic's scatter over the resamples thus
    covers both which chains were run and which were pooled. For speed only a few nodes are kept,
    which are drawn with the log probabilities `log_proposal` and reweighted.
    """
    kept = resample(np.exp(log_proposal), RESAMPLED_NODES, rng)
    coarse = stratum._replace(log_volumes=(stratum.log_volumes - log_proposal)[kept])
    for drawn in rng.choice(sums[..., kept], (RESAMPLES, len(sums))):
        yield coarse, drawn, _permutations(len(sums), count, rng)


class Slopes(NamedTuple):
    """The slopes log₂(D_k / D_k/2) from k = 4, with a row for D and one for D*."""

    values: Floats  # (2, sizes from 4)
    resampled: Floats  # (resamples, 2, sizes from 4)

    @property
    def errors(self) -> Floats:
        """The slopes' standard errors: their scatter over the bootstrap's resamples."""
        return self.resampled.std(axis=0, ddof=1)

    def overall(self) -> "Slopes":
        """Average the log-log slopes of the pools' divergence over all the numbers of chains k.

        The mean is the one slope from k = 2 to the largest k.
        """
        return Slopes(self.values.mean(axis=-1), self.resampled.mean(axis=-1))


def measure_slopes(stratum: Stratum, sums: Floats, groups: int, seed: int) -> Slopes:
    """Estimate how fast the KL divergence between pools falls as the number of chains doubles.

    The log-log slopes are averaged over `groups` random groups of chains. They are returned with
    their values in bootstrap resamples, which give their standard errors.
    """
    found = slopes(stratum, sums, _permutations(len(sums), groups, stream(seed, "groups")))
    # Nodes from the pool of all would miss the tails of a wide chain, and make the error too small.
    envelope = Pools.from_sums(stratum, sums.mean(axis=1)).log_weights.max(axis=0)
    envelope -= np.log(np.exp(envelope).sum())
    resamples = bootstrap(stratum, sums, envelope, groups, stream(seed, "resampled groups"))
    again = np.array([slopes(*each) for each in resamples])
    # A resample of very few chains may hold only copies of one, and then has no slope.
    return Slopes(found, again[np.isfinite(again).all(axis=(1, 2))])


class DivergenceTable(NamedTuple):
    """The paper's Table 1, with our slopes. Arrays have a row for D and one for D*, by size."""

    sizes: Ints  # the numbers of chains k
    samples: Floats  # (2, sizes, permutations): the divergences that Fig. 17 scatters
    means: Floats
    rates: Floats  # γ of Eq. 24
    resampled_rates: Floats  # (resamples, 2, sizes); NaN where Eq. 24 has no solution
    slopes: Slopes

    @property
    def rate_errors(self) -> Floats:
        """The bootstrap standard errors of γ, the power by which the pools' divergence falls.

        One is NaN if the paper's Eq. 24 gives no γ in some resample.
        """
        return self.resampled_rates.std(axis=0, ddof=1)

    def columns(self) -> dict[str, Floats | Ints]:
        """The columns of `table1.csv`, by name. What does not exist at a size is NaN."""
        slope, error = np.full((2, *self.means.shape), np.nan)
        slope[:, 2:], error[:, 2:] = self.slopes.values, self.slopes.errors
        return {
            "k": self.sizes,
            "D": self.means[0],
            "D_star": self.means[1],
            "gamma": self.rates[0],
            "gamma_star": self.rates[1],
            "gamma_error": self.rate_errors[0],
            "gamma_star_error": self.rate_errors[1],
            "slope": slope[0],
            "slope_error": error[0],
            "slope_star": slope[1],
            "slope_star_error": error[1],
        }


def divergence_table(
    stratum: Stratum, sums: Floats, permutations: int, groups: int, seed: int
) -> DivergenceTable:
    """Compute the paper's Table 1, of how fast the pool settles as chains are added.

    It holds D, the mean KL divergence between pools of k/2 and k chains. The power of k by which D
    falls is estimated twice: by the paper's γ (Eq. 24), and by the slope of log D against log k.

    Args:
        stratum: The nodes and the number of points that the chains share.
        sums: The sums of each half of each chain, of shape (chains, 2 halves, 2, nodes).
        permutations: How many orders of the chains D and γ are averaged over.
        groups: How many random groups of k chains each slope is averaged over.
        seed: The run's seed.
    """
    orders = _permutations(len(sums), permutations, stream(seed, "permutations"))
    samples = divergences(stratum, sums, orders)
    means = samples.mean(axis=2)
    of_all = Pools.from_sums(stratum, sums.mean(axis=(0, 1))).log_weights
    resamples = bootstrap(stratum, sums, of_all, permutations, stream(seed, "resamples"))
    again = np.array([divergences(*each) for each in resamples])
    return DivergenceTable(
        sizes=pool_sizes(len(sums)),
        samples=samples,
        means=means,
        rates=decay_rates(means),
        resampled_rates=decay_rates(again.mean(axis=-1)),
        slopes=measure_slopes(stratum, sums, groups, seed),
    )
