"""The second stage: one chain of consistent data sets, and draws from their posteriors."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.statistics import r_squared
from datafree.inference.data_posterior import Draws, draw
from datafree.inference.problem import Problem
from datafree.inference.sampler import (
    DRAWS,
    SHOWN_SUPPORT_POINTS,
    ChainRecord,
    DataSet,
    DesignFits,
    PosteriorDraws,
    ReproducedSummaries,
    SamplingError,
)
from datafree.kernels.fitting import Fit
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints
from datafree.support.files import atomic
from datafree.support.parallel import check_stop, one_blas_thread
from datafree.support.randomness import stream

# So many data sets get a posterior. Where each draw needs a Jacobian, there is a quarter of them,
# and of the draws.
SETS = 64
SETS_THAT_DIFFER = 250
# Up to this share of the data sets may have a fit that does not converge, and is left out.
MOST_UNFIT = 0.06
UNDEFINED_KEPT = 20


class SolvedDataSets(NamedTuple):
    """The data sets that have a posterior. They count alike. Their points lie end to end."""

    x: Floats  # (all points, inputs)
    y: Floats
    sqrt_weights: Floats  # of the study's `weights`; empty if there are none
    points: Ints  # (sets,)
    sample_sizes: Ints  # what `points` means in the study
    noise_fractions: Floats  # of the noise, in the least-squares weights
    values: Floats  # (sets, p): the least-squares fit
    covariance_factors: Floats  # (sets, p, p): R, where R Rᵀ = s² (JᵀWJ)⁻¹
    residual_sds: Floats
    log_normalisers: Floats  # of `Inner.misfit`'s log posterior

    @property
    def covariances(self) -> Floats:
        return self.covariance_factors @ self.covariance_factors.mT

    def data(self, index: int) -> Data:
        own = slice(self.points[:index].sum(), self.points[: index + 1].sum())
        return Data(self.x[own], self.y[own], 1.0, self.sqrt_weights[own])


class Chain(NamedTuple):
    reproduced: ReproducedSummaries | None = None
    fits: DesignFits | None = None
    sets: SolvedDataSets | None = None
    posteriors: PosteriorDraws | None = None
    record: ChainRecord = ChainRecord()

    @property
    def solved(self) -> SolvedDataSets | DesignFits:
        """What the draws of `posteriors` came from."""
        assert self.fits is not None
        return self.sets or self.fits


_PARTS = {
    "reproduced": ReproducedSummaries,
    "fits": DesignFits,
    "sets": SolvedDataSets,
    "posteriors": PosteriorDraws,
    "record": ChainRecord,
}


def _fits_of(
    problem: Problem, found: list[DataSet], sets: SolvedDataSets, rng: np.random.Generator
) -> DesignFits:
    explained = []
    for one, theta, sd in zip(found, sets.values, sets.residual_sds, strict=True):
        x, y, _, roots = one.data
        f = problem.model.values(x, theta[:, None])[:, 0]
        weights = (
            (roots if len(roots) else 1.0) / problem.nominal.noise.widths(f, one.noise_fraction)
        ) ** 2
        explained.append(r_squared(y, weights, sd, len(theta)))
    means = np.array([one.data.x.mean(axis=0) for one in found])
    sds = np.array([one.data.x.std(axis=0, ddof=1) for one in found])
    own = np.array([rng.choice(one.data.x, SHOWN_SUPPORT_POINTS) for one in found])
    of_sets = sets.values, sets.covariance_factors, sets.residual_sds, sets.sample_sizes
    return DesignFits(*of_sets, np.array(explained), means, sds, own)


def _solved(
    problem: Problem, found: list[DataSet], each: int, rng: np.random.Generator
) -> list[tuple[DataSet, Fit, Draws]]:
    data_posterior, solved = problem.data_posterior, []
    for one in found:
        check_stop()
        fit, peak = (
            data_posterior.least_squares(one.data, one.noise_fraction, one.start),
            data_posterior.peak(one.data, one.start),
        )
        if np.isfinite(fit.log_likelihood + peak.log_likelihood) and (
            draws := draw(data_posterior, one.data, peak, each, rng)
        ):
            solved.append((one, fit, draws))
    return solved


def _gathered(
    solved: list[tuple[DataSet, Fit, Draws]], p: int
) -> tuple[SolvedDataSets, PosteriorDraws]:
    found, fits, draws = zip(*solved, strict=True)
    sets = SolvedDataSets(
        np.concatenate([one.data.x for one in found]),
        np.concatenate([one.data.y for one in found]),
        np.concatenate([one.data.sqrt_weights for one in found]),
        np.array([len(one.data.y) for one in found]),
        np.array([one.sample_size for one in found]),
        np.array([one.noise_fraction for one in found]),
        np.array([fit.theta[:p] for fit in fits]),
        np.array([fit.cholesky[:p, :p] for fit in fits]),
        np.array([fit.noise for fit in fits]),
        np.array([each.log_normaliser for each in draws]),
    )
    posteriors = PosteriorDraws(
        np.hstack([each.theta for each in draws]),
        np.concatenate([each.noise for each in draws]),
        np.array([each.effective_fraction for each in draws]),
        np.array([each.stages for each in draws]),
        np.hstack([each.undefined[:, :UNDEFINED_KEPT] for each in draws]),
        np.array([each.undefined_fraction for each in draws]),
    )
    return sets, posteriors


@one_blas_thread
def run_chain(problem: Problem, seed: int, index: int, steps: int, effort: int = 1) -> Chain:
    """The result depends on the seed and the chain's index, and not on the other chains."""
    if problem.is_refused:
        return Chain()
    rng, sampler, numbers = stream(seed, f"chain at effort {effort}", index), problem.sampler, None
    share = math.isqrt(effort) / (4 if problem.data_posterior.is_costly else 1)
    wanted = SETS_THAT_DIFFER * math.isqrt(effort) if sampler.posteriors_differ else share * SETS
    try:
        sample = sampler.sample(steps, min(int(wanted), steps * effort), effort, rng)
        if sample.posteriors:
            return Chain(sample.reproduced, sample.fits, None, sample.posteriors, sample.record)
        numbers = ReproducedSummaries.of(sample.sets)
        each = math.ceil(share * DRAWS / len(sample.sets))
        solved = _solved(problem, sample.sets, each, rng)
        known = sampler.pooled_draws(each * len(solved), rng) if solved else None
        if not known and len(solved) < max((1 - MOST_UNFIT) * len(sample.sets) - 1, 1):
            raise SamplingError(
                "What is known leaves the model so loose that many data sets cannot be fitted. Give"
                " `bounds`, or write the model in the logarithm of a parameter that is positive."
            )
    except SamplingError as error:
        return Chain(numbers, record=ChainRecord(failure=str(error), verdict=error.verdict))
    sets, posteriors = _gathered(solved, problem.data_posterior.p)
    if known:
        posteriors = posteriors._replace(theta=known.theta, noise=known.noise)
    fits = sample.fits or _fits_of(problem, [one for one, _, _ in solved], sets, rng)
    record = sample.record._replace(unfit_fraction=1 - len(solved) / len(sample.sets))
    return Chain(numbers, fits, sets, posteriors, record)


def save_chain(path: Path, chain: Chain) -> None:
    parts = {name: part._asdict() for name in _PARTS if (part := getattr(chain, name))}
    arrays = {
        f"{name}.{field}": array
        for name, part in parts.items()
        for field, array in part.items()
        if array is not None
    }
    with atomic(path) as scratch:
        np.savez(scratch, **arrays)


def load_chain(path: Path) -> Chain:
    """The path of the paper's chain is large, and is left on disk."""
    parts: dict[str, dict[str, Any]] = {}
    with np.load(path) as stored:
        for key in stored.files:
            name, field = key.split(".")
            if not field.startswith("path_"):
                parts.setdefault(name, {})[field] = stored[key][()]
    return Chain(**{name: _PARTS[name](**part) for name, part in parts.items()})
