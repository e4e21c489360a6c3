"""Hand one experiment's data sets and model to the combination."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.combine.curves import CurveFunction, DataSetFit
from datafree.combine.reconstruction import Reconstruction, coordinates
from datafree.combine.separate import as_fitted
from datafree.combine.stand_in import bridging, following_held, stand_in
from datafree.inference.chain import Sets
from datafree.inference.conclude import Outcome
from datafree.inference.imputation import ImputationSampler
from datafree.inference.problem import Problem
from datafree.inference.repeats import RepeatsSampler
from datafree.inference.tempering import thinned
from datafree.kernels.likelihood import Data
from datafree.models.build import build_model, starting_point
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.study.experiments import Study
from datafree.study.priors import Gaussian
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream

MOST_FITS = 256
# A slow model is run this often for each parameter, with the held ones this much wider than known.
RUNS_PER_PARAMETER = 300
HELD_WIDENING = 2.0


class Solved(NamedTuple):
    data: Data
    fit: DataSetFit
    log_normaliser: float


def _weights(problem: Problem, data: Data, theta: Floats, share: float) -> Floats:
    f = problem.model.values(data.x, theta[:, None])[:, 0]
    roots = data.root_weights if len(data.root_weights) else 1.0
    return (roots / problem.nominal.noise.widths(f, share)) ** 2


def _solved(problem: Problem, sets: Sets, index: int, share: float) -> Solved:
    data, theta = sets.data(index), sets.values[index]
    weights = _weights(problem, data, theta, sets.shares[index])
    sd, dof = sets.residual_sds[index], len(data.y) - len(theta)
    fit = DataSetFit(data.x, weights, theta, sets.covariances[index], sd, dof, share)
    return Solved(data, fit, sets.log_normalisers[index])


def _surviving(problem: Problem, sampler: ImputationSampler) -> Solved:
    """Imputed points add nothing, so the pool is the posterior of the surviving ones."""
    data, p = sampler.observed, problem.inner.p
    found = problem.inner.least_squares(data, sampler.share)
    theta, covariance = found.theta[:p], found.covariance[:p, :p]
    weights = _weights(problem, data, theta, sampler.share)
    return Solved(
        data, DataSetFit(data.x, weights, theta, covariance, found.noise, len(data.y) - p, 1), 0
    )


def _data_sets(problem: Problem, chains: Sequence[Sets]) -> list[Solved]:
    sampler = problem.sampler
    if isinstance(sampler, ImputationSampler):
        return [_surviving(problem, sampler)]
    everyone = [(sets, index) for sets in chains for index in range(len(sets.counts))]
    if isinstance(sampler, RepeatsSampler) and not sampler.posteriors_differ:
        counts = np.concatenate([sets.counts for sets in chains])
        _, chosen, sizes = np.unique(counts, return_index=True, return_counts=True)
    else:
        chosen = thinned(len(everyone), MOST_FITS)
        sizes = np.ones(len(chosen), int)
    shares = sizes / sizes.sum()
    pairs = zip((everyone[k] for k in chosen), shares, strict=True)
    return [_solved(problem, sets, index, share) for (sets, index), share in pairs]


def _likely(study: Study, name: str, value: float, count: int, rng: np.random.Generator) -> Floats:
    """Values to try for a held parameter: from where it was held, towards all said of it."""
    entries = [spec.parameters.get(name) for spec in study.experiments.values()]
    beliefs = [study.shared[name].prior, *(entry.belief for entry in entries if entry)]
    draws = []
    for mean, sd, logarithmic in [*filter(None, beliefs)] or [Gaussian(value, abs(value) / 10)]:
        normal = rng.normal(mean, HELD_WIDENING * sd, count)
        draws.append(np.exp(normal) if logarithmic else normal)
    shares = np.minimum(2 * rng.random(count), 1)
    tried = value + shares * (rng.choice(np.ravel(draws), count) - value)
    return np.clip(tried, *study.shared[name].bounds)


def reconstruct(study: Study, name: str, problem: Problem, outcome: Outcome) -> Reconstruction:
    spec, inner, noise = study.experiments[name], problem.inner, problem.nominal.noise
    fixed = as_fitted(study, name).parameters
    held = {
        key: fixed[key].start if key in spec.fitted else entry.start
        for key, entry in spec.parameters.items()
        if key in study.shared and key not in problem.parameters
    }
    solved = _data_sets(problem, outcome.sets)
    whole = spec.released([*problem.parameters, *held], held)
    by_factor = np.array([bool(entry.factor) for entry in whole.fitted.values()])

    fits, start = [each.fit for each in solved], starting_point(whole)[inner.p :]
    centre = np.append(fits[0].theta, start)
    rng, count = stream(spec.seed, "stand-in"), RUNS_PER_PARAMETER * len(by_factor)
    model = true_model = problem.model
    if held or problem.surrogate:
        true_model = build_model(whole, problem.layout.names, solved[0].data.x, noise.in_logarithm)
    if held and problem.surrogate:
        assert isinstance(true_model, CallbackModel)
        tried = np.column_stack([_likely(study, *pair, count, rng) for pair in held.items()])
        tried = coordinates(tried, by_factor[inner.p :])
        tried = following_held(
            true_model, fits[0], start, tried[np.isfinite(tried).all(axis=1)], rng
        )
        model = stand_in(true_model, fits, centre, tried, rng)
    elif held:
        model = true_model

    def curve_of(model: Model) -> CurveFunction:
        def curve(x: Floats, theta: Floats) -> Floats:
            with np.errstate(all="ignore"):
                values = model.values(x, np.where(by_factor, np.log(theta), theta).T)
            model.check()
            return values.T

        return curve

    def retrain(combined: Floats) -> CurveFunction:
        assert isinstance(true_model, CallbackModel) and outcome.samples is not None
        own = coordinates(outcome.samples, by_factor[: inner.p])
        own = np.column_stack([own, np.tile(start, (len(own), 1))])
        tried = bridging(own, coordinates(combined, by_factor), count, rng)
        return curve_of(stand_in(true_model, fits, centre, tried, rng))

    def log_likelihood(theta: Floats, chosen: Ints) -> Floats:
        terms = [
            inner.misfit(data, np.ascontiguousarray(theta.T))[2] - normaliser + np.log(fit.share)
            for data, fit, normaliser in (solved[index] for index in chosen)
        ]
        return np.logaddexp.reduce(terms, axis=0)

    assert outcome.samples is not None
    return Reconstruction(
        name=name,
        fitted=problem.parameters,
        logarithmic=problem.transform.logarithmic,
        held=held,
        curve=curve_of(model),
        true_curve=curve_of(true_model) if problem.surrogate else None,
        retrain=retrain,
        curve_is_logarithm=noise.in_logarithm,
        family=study.curve_of(name),
        fits=fits,
        # Mixed noise has one more coordinate. Student's t, at each fit's own share, stands in.
        log_likelihood=None if noise.infers_share else log_likelihood,
        flat_in_predictions=inner.flat_in_predictions,
        box=problem.box[:2],
        draws=outcome.samples,
        systematic=study.systematic[name],
        pooling=spec.pooling_rule,
        posterior=outcome.posterior,
    )
