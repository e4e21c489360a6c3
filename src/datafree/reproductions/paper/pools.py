"""What the outer chains did (§4): their paths, their pools, and how fast those settle."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CloughTocher2DInterpolator

from datafree.inference.chain import load_chain
from datafree.inference.data_sets import together
from datafree.inference.paper_sampler import PaperSampler, Stratum
from datafree.inference.pooling import log_density, pool, solved_parts
from datafree.inference.problem import Problem
from datafree.inference.tempering import normalised, resample
from datafree.kernels.likelihood import Data
from datafree.reproductions import Results
from datafree.reproductions.paper.reference import ReferencePosterior, Ridge
from datafree.support.arrays import Floats, Ints
from datafree.support.errors import InputError
from datafree.support.files import load
from datafree.support.moments import describe, gaussian_divergence
from datafree.support.randomness import stream


def read_problem(problem_file: Path) -> Problem:
    problem, _ = load(problem_file)
    if problem.is_refused:
        raise InputError(
            f"summaries: the study {problem_file.parent.name!r} has no posterior: no"
            " data set of its size was found that gives them within this range of temperatures"
        )
    return problem


def read_stratum(problem_file: Path) -> Stratum:
    sampler = read_problem(problem_file).sampler
    assert isinstance(sampler, PaperSampler)
    return sampler.strata[0]


def read_field(chain_file: Path, field: str) -> Floats:
    """One of the arrays that `PaperSampler` records."""
    with np.load(chain_file) as stored:
        if "record.failure" in stored:
            raise RuntimeError(f"{chain_file}: {stored['record.failure']}")
        return stored[f"record.{field}"]


# The paper's thinning, kept up to its size.
WEIGHT_STRIDE, DATA_STRIDE, LAST_STEPS = 5, 25, 500
PAPER_CHAINS, PAPER_STEPS = 50, 5000


class ThinnedPaths(NamedTuple):
    """The outer chains, as Figs. 7 to 11 show them."""

    first: dict[str, Floats]  # the first chain's whole `x`, `y` and `trace`
    burn_in: int
    log_noise_range: tuple[float, float]
    weight_steps: Ints
    log_weights: Floats  # (chains, weight_steps)
    kelvin: Floats  # (chains, kept steps, points)
    delays_s: Floats
    last_steps: Ints
    summaries: Floats  # (chains, last_steps, published)
    published: Floats


def thinned_paths(stratum: Stratum, chain_files: list[Path]) -> ThinnedPaths:
    first = {name: read_field(chain_files[0], f"path_{name}") for name in ("x", "y", "trace")}
    steps, burn_in = len(first["y"]), stratum.chain.burn_in or 0
    sparser = -(-len(chain_files) * steps // (PAPER_CHAINS * PAPER_STEPS))
    of_weights, of_data = (
        slice(0, None, WEIGHT_STRIDE * sparser),
        slice(burn_in, None, DATA_STRIDE * sparser),
    )
    last = slice(max(steps - LAST_STEPS, 0), None, sparser)

    def of_all(field: str, steps: slice) -> Floats:
        # A copy lets go of the rest of a chain before the next is read.
        return np.array([read_field(path, f"path_{field}")[steps].copy() for path in chain_files])

    log_noises = (read_field(path, "path_trace")[:, 0] for path in chain_files)
    extremes = np.array([(each.min(), each.max()) for each in log_noises])
    numbers = np.arange(1, steps + 1)
    return ThinnedPaths(
        first=first,
        burn_in=burn_in,
        log_noise_range=(extremes.min(), extremes.max()),
        weight_steps=numbers[of_weights],
        log_weights=of_all("trace", of_weights)[..., 1],
        kelvin=of_all("x", of_data)[..., 0],
        delays_s=of_all("y", of_data),
        last_steps=numbers[last],
        summaries=of_all("achieved", last),
        published=stratum.chain.measures.criteria.published,
    )


SEGMENTS = (1, 10, 100, 500, 1000)
CHAIN_COUNTS = (2, 5, 10, 25)
MOST_SINGLE_CHAINS = 50


def _first_sums(stratum: Stratum, chain_file: Path, length: int) -> Floats:
    """The mean sums of a chain's first so many kept steps."""
    x, y = (read_field(chain_file, f"path_{name}")[stratum.chain.burn_in :] for name in "xy")
    sets = list(map(Data, x[:length], y[:length]))
    return stratum.inner.misfit(together(sets), stratum.nodes)[:2]


def _on_grid(ridge: Ridge, nodes: Floats, densities: Floats) -> Floats:
    """Log densities (pools, nodes) as masses on the grid. They are smooth along the ridge."""
    floor = densities.max(axis=1, keepdims=True) - 60
    interpolate = CloughTocher2DInterpolator(
        ridge.straighten(nodes), (np.maximum(densities, floor) - floor).T, 0.0
    )
    return ridge.masses(interpolate(ridge.straighten(ridge.theta).reshape(-1, 2)).T)


def growing_pools(
    reference: ReferencePosterior, stratum: Stratum, chain_files: list[Path]
) -> Results:
    """Logarithmic pools of few and many data sets (Figs. 12 to 16), on the reference's grids."""
    chains = np.array([read_field(path, "sums").mean(axis=0) for path in chain_files])
    counts = [*(count for count in CHAIN_COUNTS if count < len(chains)), len(chains)]
    kept = len(read_field(chain_files[0], "path_y")[stratum.chain.burn_in :])
    segments = {n: _first_sums(stratum, chain_files[0], n) for n in SEGMENTS if n < kept}
    groups = {
        "segments": segments | {kept: chains[0]},
        "single_chains": dict(enumerate(chains[:MOST_SINGLE_CHAINS])),
        "chains": {count: chains[:count].mean(axis=0) for count in counts},
    }
    keys = [(group, size) for group, members in groups.items() for size in members]
    densities = log_density(stratum, np.array([groups[group][size] for group, size in keys]))
    masses = [_on_grid(ridge, stratum.nodes, densities) for ridge in reference.ridges]

    truth, result = reference.masses[0], Results()
    inside = truth > 0
    for row, (group, size) in enumerate(keys):
        result.setdefault(group, {})[size] = {
            **describe(stratum.nodes, normalised(densities[row] + stratum.log_volumes), ()),
            "marginals": [
                ridge.marginal(mass[row])
                for ridge, mass in zip(reference.ridges, masses, strict=True)
            ],
            "masses": None if group == "single_chains" else masses[0][row],
            "from_reference": truth[inside] @ np.log(truth[inside] / masses[0][row][inside]),
        }
    firsts = np.array([_first_sums(stratum, path, 1) for path in chain_files[:MOST_SINGLE_CHAINS]])
    weights = Pools.from_sums(stratum, firsts).weights
    return result | {"single_sets": [describe(stratum.nodes, each, ()) for each in weights]}


MOST_CHAINS = 32
BATCH_NODES = 32_768  # over all the pools that are compared at once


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
    """KL(first ‖ second) of Eq. 23: over the nodes in β, and in closed form in ln σ."""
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
    count = max(BATCH_NODES // sums.shape[-1], 1)
    for first in range(0, len(orders), count):
        batch = slice(first, first + count)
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


class DivergenceTable(NamedTuple):
    """Table 1. The first axis of all but `sizes` holds D, then D*."""

    sizes: Ints
    samples: Floats  # (2, sizes, permutations)
    means: Floats
    rates: Floats
    errors: Floats  # of the rates; NaN where Eq. 24 has no solution in some resample
    slopes: list[float]


def _orders(chains: int, count: int, rng: np.random.Generator) -> Ints:
    return rng.permuted(np.tile(np.arange(chains), (count, 1)), axis=1)


RESAMPLES, RESAMPLED_NODES = 64, 64


def bootstrap(stratum: Stratum, sums: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(resamples, 2, sizes, count): `divergences` of chains drawn with replacement.

    Each resample has `count` permutations of its own, so that their error is counted too. A few
    nodes, drawn from the pool of all, are enough for a standard error.
    """
    whole = Pools.from_sums(stratum, sums.mean(axis=(0, 1)))
    kept = resample(whole.weights, RESAMPLED_NODES, rng)
    coarse = stratum._replace(log_volumes=(stratum.log_volumes - whole.log_weights)[kept])
    drawn = rng.choice(sums[..., kept], (RESAMPLES, len(sums)))
    return np.array([divergences(coarse, each, _orders(len(each), count, rng)) for each in drawn])


def convergence(
    stratum: Stratum, chain_files: list[Path], count: int, seed: int
) -> DivergenceTable:
    """Over `count` permutations of the chains."""
    sums = np.array([read_field(path, "sums") for path in chain_files])
    sizes = pool_sizes(len(sums))
    samples = divergences(stratum, sums, _orders(len(sums), count, stream(seed, "permutations")))
    means = samples.mean(axis=2)
    again = bootstrap(stratum, sums, count, stream(seed, "resamples"))
    return DivergenceTable(
        sizes=sizes,
        samples=samples,
        means=means,
        rates=decay_rates(means),
        errors=decay_rates(again.mean(axis=-1)).std(axis=0, ddof=1),
        slopes=[fitted_slope(sizes, row) for row in means],
    )


COLDEST_SHARE = 1 / 6


def in_brief(
    reference: ReferencePosterior, rule: str, problem_file: Path, files: list[Path]
) -> Results:
    """One of the studies: the paper's own, one with other points, or the default method."""
    problem, truth = read_problem(problem_file), reference.summary
    chains = [load_chain(path) for path in files]
    pooled = pool(problem, chains, rule)
    result = describe(pooled.theta, pooled.weights, (0.05, 0.5, 0.95))
    shift = result["mean"] - truth["mean"]
    kelvin = np.concatenate([sets.x.ravel() for sets, _ in solved_parts(chains)])
    coldest, hottest = reference.data.kelvin[[0, -1]]
    return result | {
        "points": problem.counts.median,
        "chains": len(files),
        "log_noise": describe(np.log(pooled.noise)[None], pooled.weights, (0.05, 0.5, 0.95)),
        "from_reference": gaussian_divergence(truth["covariance"], result["covariance"], shift),
        "in_coldest_sixth": np.mean(kelvin < coldest + COLDEST_SHARE * (hottest - coldest)),
    }
