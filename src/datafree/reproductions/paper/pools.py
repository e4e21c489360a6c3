"""What the outer chains did (§4): their paths, and their pools."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CloughTocher2DInterpolator

from datafree.fits.paper.sampler import PaperSampler, Stratum, log_density
from datafree.inference.chain import load_chain
from datafree.inference.pooling import pool, solved_parts
from datafree.inference.problem import Problem
from datafree.inference.sampler import geometric_mean_data
from datafree.inference.tempering import normalised
from datafree.kernels.likelihood import Data
from datafree.reproductions.paper.convergence import Pools
from datafree.reproductions.paper.reference import ReferencePosterior, Ridge
from datafree.support.arrays import Floats, Ints
from datafree.support.errors import InputError
from datafree.support.files import load
from datafree.support.moments import SampleMoments, describe, gaussian_divergence


def read_problem(problem_file: Path) -> Problem:
    """Load the inference problem that a study's chains share, as its `prepare` step saved it.

    Raises `InputError` if that step found that no data set gives the study's summaries.
    """
    problem, _ = load(problem_file)
    if problem.is_refused:
        raise InputError(
            f"summaries: the study {problem_file.parent.name!r} has no posterior: no"
            " data set of its size was found that gives them within this range of temperatures"
        )
    return problem


def read_stratum(problem_file: Path) -> Stratum:
    """Load what a study's chains share: their number of points, and their quadrature nodes.

    A study of the paper presumes one number of points, and so has one stratum.
    """
    sampler = read_problem(problem_file).sampler
    assert isinstance(sampler, PaperSampler)
    return sampler.strata[0]


def read_field(chain_file: Path, field: str) -> Floats:
    """Load one of the arrays that a chain of `PaperSampler` recorded, or raise its failure."""
    with np.load(chain_file) as stored:
        if "record.failure" in stored:
            raise RuntimeError(f"{chain_file}: {stored['record.failure']}")
        return stored[f"record.{field}"]


def read_sums(chain_files: list[Path]) -> Floats:
    """Eq. 22's mean sums over each half of each chain, of shape (chains, 2 halves, 2, nodes)."""
    return np.array([read_field(path, "sums") for path in chain_files])


# The paper's thinning, which is kept for a run of up to its size, and is sparser for a larger one.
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
    """Collect from the chains' files the data sets and traces that Figs. 7 to 11 plot.

    The first chain is kept whole. The rest are read one by one and thinned, to save memory.
    """
    first = {name: read_field(chain_files[0], f"path_{name}") for name in ("x", "y", "trace")}
    steps, burn_in = len(first["y"]), stratum.chain.burn_in or 0
    sparser = math.ceil(len(chain_files) * steps / (PAPER_CHAINS * PAPER_STEPS))
    of_weights = slice(0, None, WEIGHT_STRIDE * sparser)
    of_data = slice(burn_in, None, DATA_STRIDE * sparser)
    last = slice(max(steps - LAST_STEPS, 0), None, sparser)

    def of_all(field: str, steps: slice) -> Floats:
        """Read one recorded quantity at these `steps` of every chain, with a row for each chain."""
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
        published=stratum.chain.calculator.summaries.published,
    )


SEGMENTS = (1, 10, 100, 500, 1000)  # numbers of data sets, in Figs. 12 and 14
CHAIN_COUNTS = (2, 5, 10, 25)  # in Fig. 16
MOST_SINGLE_CHAINS = 50


def _first_sums(stratum: Stratum, chain_file: Path, length: int) -> Floats:
    """The two sums that fix the logarithmic pool of a chain's first `length` kept data sets.

    They are the squared residuals and the rest of the log posterior, at each quadrature node,
    averaged over those data sets (the paper's Eq. 22). Data sets of the burn-in are not kept.
    """
    x, y = (read_field(chain_file, f"path_{name}")[stratum.chain.burn_in :] for name in "xy")
    sets = list(map(Data, x[:length], y[:length]))
    return stratum.data_posterior.misfit(geometric_mean_data(sets), stratum.nodes)[:2]


def _on_grid(ridge: Ridge, nodes: Floats, densities: Floats) -> Floats:
    """Interpolate pools from their quadrature nodes to a grid, and give each cell's probability.

    They can then be drawn, and compared with the posterior given the data, whose grid is `ridge`.
    `densities` holds log densities (pools, nodes), which are smooth once the ridge is straightened.
    """
    floor = densities.max(axis=1, keepdims=True) - 60
    interpolate = CloughTocher2DInterpolator(
        ridge.straighten(nodes), (np.maximum(densities, floor) - floor).T, 0.0
    )
    return ridge.masses(interpolate(ridge.straighten(ridge.theta).reshape(-1, 2)).T)


class GriddedPool(NamedTuple):
    """A logarithmic pool of some data sets, on the reference posterior's grids."""

    moments: SampleMoments
    marginals: list[Floats]  # the densities of ln A and of ln E, each along its own grid
    masses: Floats | None  # on the grid along ln A; a single chain's are not kept
    from_reference: float  # KL(reference ‖ pool)


class GrowingPools(NamedTuple):
    """The pools of ever more data sets that Figs. 12 to 16 show."""

    segments: dict[int, GriddedPool]  # of the first chain's first data sets, by their number
    single_chains: dict[int, GriddedPool]  # of each chain alone, by its index
    chains: dict[int, GriddedPool]  # of the first chains, by their number
    single_sets: list[SampleMoments]  # the data posterior of each chain's first kept data set


def growing_pools(
    reference: ReferencePosterior, stratum: Stratum, chain_files: list[Path]
) -> GrowingPools:
    """Build logarithmic pools of growing numbers of data sets and chains, for Figs. 12 to 16.

    They show how soon the pool settles. Each is put on the grids of `reference`, the posterior
    given the data, and its KL divergence from that is measured.
    """
    chains = read_sums(chain_files).mean(axis=1)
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

    truth = reference.masses[0]
    inside = truth > 0
    pools: dict[str, dict[int, GriddedPool]] = {group: {} for group in groups}
    for row, (group, size) in enumerate(keys):
        pools[group][size] = GriddedPool(
            moments=describe(stratum.nodes, normalised(densities[row] + stratum.log_volumes), ()),
            marginals=[
                ridge.marginal(mass[row])
                for ridge, mass in zip(reference.ridges, masses, strict=True)
            ],
            masses=None if group == "single_chains" else masses[0][row],
            from_reference=truth[inside] @ np.log(truth[inside] / masses[0][row][inside]),
        )
    firsts = np.array([_first_sums(stratum, path, 1) for path in chain_files[:MOST_SINGLE_CHAINS]])
    weights = Pools.from_sums(stratum, firsts).weights
    return GrowingPools(
        **pools, single_sets=[describe(stratum.nodes, each, ()) for each in weights]
    )


def divergence_between(first: SampleMoments, second: SampleMoments) -> float:
    """The divergence KL(first ‖ second) between Gaussians with these moments."""
    shift = first["mean"] - second["mean"]
    return gaussian_divergence(first["covariance"], second["covariance"], shift)


COLDEST_FRACTION = 1 / 6


class Variant(NamedTuple):
    """The pool of one study: the paper's own, one with other points, or the default method's."""

    points: int
    chains: int
    moments: SampleMoments  # of ln A and ln E
    log_noise: SampleMoments  # of ln σ
    from_reference: float  # KL(reference ‖ pool), between Gaussians with their moments
    in_coldest_sixth: float  # the fraction of the data sets' points in that part of the range


def summarise_variant(
    reference: ReferencePosterior, rule: str, problem_file: Path, files: list[Path]
) -> Variant:
    """Pool one study's chains by `rule`, and compare the pool with the posterior given the data.

    The report uses this to compare variants of the paper's study, of other sample sizes or methods.
    """
    problem, truth = read_problem(problem_file), reference.summary
    chains = [load_chain(path) for path in files]
    pooled = pool(problem, chains, rule)
    moments = describe(pooled.theta, pooled.weights, (0.05, 0.5, 0.95))
    kelvin = np.concatenate([sets.x.ravel() for sets, _ in solved_parts(chains)])
    coldest, hottest = reference.data.kelvin[[0, -1]]
    return Variant(
        points=problem.size_prior.median,
        chains=len(files),
        moments=moments,
        log_noise=describe(np.log(pooled.noise)[None], pooled.weights, (0.05, 0.5, 0.95)),
        from_reference=divergence_between(truth, moments),
        in_coldest_sixth=float(np.mean(kelvin < coldest + COLDEST_FRACTION * (hottest - coldest))),
    )
