"""The second stage: one chain of consistent data sets, and draws from their posteriors."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.statistics import r_squared
from datafree.inference.data_posterior import Draws, draw_from_each
from datafree.inference.problem import Problem
from datafree.inference.sampler import (
    DRAWS,
    SHOWN_SUPPORT_POINTS,
    ChainDraws,
    ChainRecord,
    DataSet,
    DesignFits,
    ReproducedSummaries,
    SamplingError,
)
from datafree.kernels.fitting import Fit
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints
from datafree.support.files import atomic
from datafree.support.parallel import check_stop, one_blas_thread
from datafree.support.randomness import stream


@dataclass(frozen=True)
class ChainBudget:
    """How many data sets a chain draws posteriors from, and how many it may lose."""

    sets: int = 64  # Data posteriors that overlap are averaged well by so few.
    sets_that_differ: int = 250  # Posteriors that lie far apart count as only one draw each.
    # Where each draw needs a costly Jacobian, `sets` and the draws are divided by this.
    costly_divisor: int = 4
    # Leaving out more than this fraction of the data sets, for a failed fit, would bias the pool.
    most_unfit: float = 0.06
    undefined_kept: int = 20  # draws of each data set where the model is NaN: enough to say where


BUDGET = ChainBudget()


class SolvedDataSets(NamedTuple):
    """A chain's data sets that could be fitted, with their fits. All have the same weight.

    Their points lie end to end in `x`, `y` and `sqrt_weights`.
    """

    x: Floats  # (all points, inputs)
    y: Floats
    sqrt_weights: Floats  # of the study's `weights`; empty if there are none
    points: Ints  # (sets,): the number of rows in each data set
    sample_sizes: Ints  # what `points` means in the study
    noise_fractions: Floats  # that the least-squares weights presume
    values: Floats  # (sets, p): the least-squares fit
    covariance_factors: Floats  # (sets, p, p): R, where R Rᵀ = s² (JᵀWJ)⁻¹
    residual_sds: Floats
    log_normalisers: Floats  # of `DataPosterior.misfit`'s log posterior

    def data(self, index: int) -> Data:
        """The points of the data set with this index."""
        own = slice(self.points[:index].sum(), self.points[: index + 1].sum())
        return Data(self.x[own], self.y[own], 1.0, self.sqrt_weights[own])


class Chain(NamedTuple):
    """The output of one independent run of a sampler.

    A chain that failed has no `posteriors`, and its `record` says why. One whose sampler makes only
    designs has no `sets`.
    """

    reproduced: ReproducedSummaries | None = None
    fits: DesignFits | None = None
    sets: SolvedDataSets | None = None
    posteriors: ChainDraws | None = None
    record: ChainRecord = ChainRecord()

    @property
    def solved(self) -> SolvedDataSets | DesignFits:
        """The data sets behind the draws of `posteriors`, or the designs if there are none."""
        assert self.fits is not None
        return self.sets or self.fits


_PARTS = {
    "reproduced": ReproducedSummaries,
    "fits": DesignFits,
    "sets": SolvedDataSets,
    "posteriors": ChainDraws,
    "record": ChainRecord,
}


def _design_fits(
    problem: Problem, found: list[DataSet], sets: SolvedDataSets, rng: np.random.Generator
) -> DesignFits:
    """Collect each data set's least-squares fit, R², and inputs' means and sds.

    This is the form in which a solver reports designs, so the result can treat both alike.
    """
    explained = []
    for one, theta, sd in zip(found, sets.values, sets.residual_sds, strict=True):
        x, y, _, sqrt_weights = one.data
        f = problem.model.values(x, theta[:, None])[:, 0]
        widths = problem.nominal.noise.widths(f, one.noise_fraction)
        weights = ((sqrt_weights if len(sqrt_weights) else 1.0) / widths) ** 2
        explained.append(r_squared(y, weights, sd, len(theta)))
    return DesignFits(
        values=sets.values,
        covariance_factors=sets.covariance_factors,
        residual_sds=sets.residual_sds,
        sample_sizes=sets.sample_sizes,
        r_squared=np.array(explained),
        input_means=np.array([one.data.x.mean(axis=0) for one in found]),
        input_sds=np.array([one.data.x.std(axis=0, ddof=1) for one in found]),
        x=np.array([rng.choice(one.data.x, SHOWN_SUPPORT_POINTS) for one in found]),
    )


def _fit_and_draw(
    problem: Problem, found: list[DataSet], draws_per_set: int, rng: np.random.Generator
) -> list[tuple[DataSet, Fit, Draws]]:
    """Fit each data set by least squares, and draw from its data posterior.

    A data set is left out if its fit, the search for its posterior's mode, or the drawing fails.
    """
    data_posterior, fitted = problem.data_posterior, []
    for one in found:
        check_stop()
        fit = data_posterior.least_squares(one.data, one.noise_fraction, one.start)
        peak = data_posterior.peak(one.data, one.start)
        if math.isfinite(fit.log_likelihood + peak.log_likelihood):
            fitted.append((one, fit, peak))
    if not fitted:
        return []
    sets, fits, peaks = zip(*fitted, strict=True)
    drawn = draw_from_each(data_posterior, [one.data for one in sets], peaks, draws_per_set, rng)
    return [(one, fit, draws) for one, fit, draws in zip(sets, fits, drawn, strict=True) if draws]


def _as_arrays(
    solved: list[tuple[DataSet, Fit, Draws]], p: int
) -> tuple[SolvedDataSets, ChainDraws]:
    """Gather the data sets, their fits of `p` parameters and their draws into a chain's arrays."""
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
    posteriors = ChainDraws(
        np.hstack([each.theta for each in draws]),
        np.concatenate([each.noise for each in draws]),
        np.array([each.effective_fraction for each in draws]),
        np.array([each.stages for each in draws]),
        np.hstack([each.undefined[:, : BUDGET.undefined_kept] for each in draws]),
        np.array([each.undefined_fraction for each in draws]),
    )
    return sets, posteriors


@one_blas_thread
def run_chain(problem: Problem, seed: int, index: int, steps: int, effort: int = 1) -> Chain:
    """Run one chain: sample consistent data sets, and draw from the posterior of each.

    A `SamplingError` is not raised, but kept in the chain's record for the verdict.

    Args:
        problem: The prepared experiment.
        seed: The study's seed.
        index: The chain's number. The random stream depends on it, the seed and the effort, and
            not on the other chains.
        steps: The length of the sampler's run.
        effort: The factor on the sampler's work. The data sets and draws grow as its square root.
    """
    if problem.is_refused:
        return Chain()
    rng = stream(seed, f"chain at effort {effort}", index)
    sampler, growth, reproduced = problem.sampler, math.isqrt(effort), None
    scale = growth / (BUDGET.costly_divisor if problem.data_posterior.is_costly else 1)
    wanted = growth * BUDGET.sets_that_differ if sampler.posteriors_differ else scale * BUDGET.sets
    try:
        sample = sampler.sample(steps, min(int(wanted), steps * effort), effort, rng)
        if sample.posteriors:
            return Chain(sample.reproduced, sample.fits, None, sample.posteriors, sample.record)
        reproduced = ReproducedSummaries.of(sample.sets)
        draws_per_set = math.ceil(scale * DRAWS / len(sample.sets))
        solved = _fit_and_draw(problem, sample.sets, draws_per_set, rng)
        pooled = sampler.pooled_draws(draws_per_set * len(solved), rng) if solved else None
        if not pooled and len(solved) < max((1 - BUDGET.most_unfit) * len(sample.sets) - 1, 1):
            raise SamplingError(
                "What is known leaves the model so loose that many data sets cannot be fitted. Give"
                " `bounds`, or write the model in the logarithm of a parameter that is positive."
            )
    except SamplingError as error:
        return Chain(reproduced, record=ChainRecord(failure=str(error), verdict=error.verdict))
    sets, posteriors = _as_arrays(solved, problem.data_posterior.p)
    if pooled:
        posteriors = posteriors._replace(theta=pooled.theta, noise=pooled.noise)
    fits = sample.fits or _design_fits(problem, [one for one, _, _ in solved], sets, rng)
    record = sample.record._replace(unfit_fraction=1 - len(solved) / len(sample.sets))
    return Chain(reproduced, fits, sets, posteriors, record)


def save_chain(path: Path, chain: Chain) -> None:
    """Write a chain to an `.npz` file, with keys such as `sets.x`. What is None is left out."""
    parts = {name: part._asdict() for name, part in chain._asdict().items() if part}
    arrays = {
        f"{name}.{field}": array
        for name, part in parts.items()
        for field, array in part.items()
        if array is not None
    }
    with atomic(path) as scratch:
        np.savez(scratch, **arrays)


def load_chain(path: Path) -> Chain:
    """Read a chain that `save_chain` wrote, without its record's large `path_*` arrays."""
    parts: dict[str, dict[str, Any]] = {}
    with np.load(path) as stored:
        for key in stored.files:
            name, field = key.split(".")
            if not field.startswith("path_"):
                parts.setdefault(name, {})[field] = stored[key][()]
    return Chain(**{name: _PARTS[name](**part) for name, part in parts.items()})
