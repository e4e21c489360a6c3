"""The second stage: one chain of consistent data sets, and draws from their posteriors."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.statistics import r_squared
from datafree.inference.data_sets import (
    DRAWS,
    SHOWN_SITES,
    DataSet,
    Fits,
    Numbers,
    Posteriors,
    SamplingError,
)
from datafree.inference.inner import Draws, draw
from datafree.inference.problem import Problem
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


class Sets(NamedTuple):
    """The data sets that have a posterior. They count alike. Their points lie end to end."""

    x: Floats  # (all points, inputs)
    y: Floats
    root_weights: Floats  # of the study's `weights`; empty if there are none
    points: Ints  # (sets,)
    counts: Ints  # what `points` means in the study
    shares: Floats  # of the noise, in the least-squares weights
    values: Floats  # (sets, p): the least-squares fit
    roots: Floats  # (sets, p, p): R, where R Rᵀ = s² (JᵀWJ)⁻¹
    residual_sds: Floats
    log_normalisers: Floats  # of `Inner.misfit`'s log posterior

    @property
    def covariances(self) -> Floats:
        return self.roots @ self.roots.mT

    def data(self, index: int) -> Data:
        own = slice(self.points[:index].sum(), self.points[: index + 1].sum())
        return Data(self.x[own], self.y[own], 1.0, self.root_weights[own])


class Chain(NamedTuple):
    numbers: Numbers | None = None
    fits: Fits | None = None
    sets: Sets | None = None
    posteriors: Posteriors | None = None
    record: Mapping[str, Any] = {}  # what the sampler did; or the `failure` and its `verdict`

    @property
    def solved(self) -> Sets | Fits:
        """What the draws of `posteriors` came from."""
        assert self.fits is not None
        return self.sets or self.fits


_PARTS = {"numbers": Numbers, "fits": Fits, "sets": Sets, "posteriors": Posteriors}


def _fits_of(problem: Problem, found: list[DataSet], sets: Sets, rng: np.random.Generator) -> Fits:
    explained = []
    for one, theta, sd in zip(found, sets.values, sets.residual_sds, strict=True):
        x, y, _, roots = one.data
        f = problem.model.values(x, theta[:, None])[:, 0]
        weights = ((roots if len(roots) else 1.0) / problem.nominal.noise.widths(f, one.share)) ** 2
        explained.append(r_squared(y, weights, sd, len(theta)))
    means = np.array([one.data.x.mean(axis=0) for one in found])
    sds = np.array([one.data.x.std(axis=0, ddof=1) for one in found])
    own = np.array([rng.choice(one.data.x, SHOWN_SITES) for one in found])
    of_sets = sets.values, sets.roots, sets.residual_sds, sets.counts
    return Fits(*of_sets, np.array(explained), means, sds, own)


def _solved(
    problem: Problem, found: list[DataSet], each: int, rng: np.random.Generator
) -> list[tuple[DataSet, Fit, Draws]]:
    inner, solved = problem.inner, []
    for one in found:
        check_stop()
        fit, peak = (
            inner.least_squares(one.data, one.share, one.start),
            inner.peak(one.data, one.start),
        )
        if np.isfinite(fit.log_likelihood + peak.log_likelihood) and (
            draws := draw(inner, one.data, peak, each, rng)
        ):
            solved.append((one, fit, draws))
    return solved


def _gathered(solved: list[tuple[DataSet, Fit, Draws]], p: int) -> tuple[Sets, Posteriors]:
    found, fits, draws = zip(*solved, strict=True)
    sets = Sets(
        np.concatenate([one.data.x for one in found]),
        np.concatenate([one.data.y for one in found]),
        np.concatenate([one.data.sqrt_weights for one in found]),
        np.array([len(one.data.y) for one in found]),
        np.array([one.count for one in found]),
        np.array([one.share for one in found]),
        np.array([fit.theta[:p] for fit in fits]),
        np.array([fit.cholesky[:p, :p] for fit in fits]),
        np.array([fit.noise for fit in fits]),
        np.array([each.log_normaliser for each in draws]),
    )
    posteriors = Posteriors(
        np.hstack([each.theta for each in draws]),
        np.concatenate([each.noise for each in draws]),
        np.array([each.effective_share for each in draws]),
        np.array([each.stages for each in draws]),
        np.hstack([each.undefined[:, :UNDEFINED_KEPT] for each in draws]),
        np.array([each.undefined_share for each in draws]),
    )
    return sets, posteriors


@one_blas_thread
def run_chain(problem: Problem, seed: int, index: int, steps: int, effort: int = 1) -> Chain:
    """The result depends on the seed and the chain's index, and not on the other chains."""
    if problem.is_refused:
        return Chain()
    rng, sampler, numbers = stream(seed, f"chain at effort {effort}", index), problem.sampler, None
    share = math.isqrt(effort) / (4 if problem.inner.is_costly else 1)
    wanted = SETS_THAT_DIFFER * math.isqrt(effort) if sampler.posteriors_differ else share * SETS
    try:
        sample = sampler.sample(steps, min(int(wanted), steps * effort), effort, rng)
        if sample.posteriors:
            return Chain(sample.numbers, sample.fits, None, sample.posteriors, sample.record)
        numbers = Numbers.of(sample.sets)
        each = math.ceil(share * DRAWS / len(sample.sets))
        solved = _solved(problem, sample.sets, each, rng)
        known = sampler.pooled_draws(each * len(solved), rng) if solved else None
        if not known and len(solved) < max((1 - MOST_UNFIT) * len(sample.sets) - 1, 1):
            raise SamplingError(
                "What is known leaves the model so loose that many data sets cannot be fitted. Give"
                " `bounds`, or write the model in the logarithm of a parameter that is positive."
            )
    except SamplingError as error:
        return Chain(numbers, record={"failure": str(error), "verdict": error.verdict})
    sets, posteriors = _gathered(solved, problem.inner.p)
    if known:
        posteriors = posteriors._replace(theta=known.theta, noise=known.noise)
    fits = sample.fits or _fits_of(problem, [one for one, _, _ in solved], sets, rng)
    record = {"unfit_share": 1 - len(solved) / len(sample.sets), **sample.record}
    return Chain(numbers, fits, sets, posteriors, record)


def save_chain(path: Path, chain: Chain) -> None:
    parts = {name: part._asdict() for name in _PARTS if (part := getattr(chain, name))}
    arrays = {
        f"{name}.{field}": array
        for name, part in (parts | {"record": chain.record}).items()
        for field, array in part.items()
    }
    with atomic(path) as scratch:
        np.savez(scratch, **arrays)


def load_chain(path: Path) -> Chain:
    """The path of the paper's chain is large, and is left on disk."""
    parts: dict[str, dict[str, Any]] = {"record": {}}
    with np.load(path) as stored:
        for key in stored.files:
            name, field = key.split(".")
            if not field.startswith("path_"):
                parts.setdefault(name, {})[field] = stored[key][()]
    record = parts.pop("record")
    return Chain(**{name: _PARTS[name](**part) for name, part in parts.items()}, record=record)
