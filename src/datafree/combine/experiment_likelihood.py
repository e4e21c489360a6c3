"""Hand an experiment's model, and its data sets or its designs' fits, to the combination."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.combine.curve_coordinates import CurveFunction, DesignFit
from datafree.combine.original_fits import as_fitted
from datafree.combine.reconstructed_experiment import MOST_FITS, ReconstructedExperiment
from datafree.inference.chain import Sets
from datafree.inference.conclude import Outcome
from datafree.inference.data_sets import Fits
from datafree.inference.imputation import ImputationSampler
from datafree.inference.problem import Problem
from datafree.inference.repeats import RepeatsSampler
from datafree.inference.surrogate import AIMED_ERROR, run_model
from datafree.inference.tempering import decisive, thinned
from datafree.kernels.likelihood import Data
from datafree.models.build import build_model, starting_point
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.models.surrogate import Runs, regress
from datafree.study.experiments import Study
from datafree.study.priors import Gaussian
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream

# The fitted parameters are tried up to this many times as far out as the fit's own errors.
WIDENING = 4.0
LEAST_RUNNING = 0.3
CHECKED_DRAWS, CHECKED_POINTS = 16, 6
# A surrogate may err by this fraction of the curve's spread, or of the experiment's precision.
ERROR_FRACTION = 0.15


def _spread_points(fit: DesignFit, count: int) -> Ints:
    return np.lexsort(fit.x.T)[thinned(len(fit.x), count)]


def following_held(
    model: CallbackModel, fit: DesignFit, start: Floats, held: Floats, rng: np.random.Generator
) -> Floats:
    """(runs, q): each row of `held` (runs, q − p), with fitted parameters near where they move to.

    An experiment's own surrogate has its borrowed parameters fixed, at `start` (q − p,).
    """
    p, count, centre = len(fit.theta), len(held), np.append(fit.theta, start)
    chosen = _spread_points(fit, 4 * p)
    rows = model.gradient(fit.x[chosen], centre)[:, 1:] * np.sqrt(fit.weights[chosen, None])
    root = np.linalg.cholesky(fit.covariance)
    moves = root @ np.linalg.lstsq(rows[:, :p] @ root, rows[:, p:])[0]
    scatter = WIDENING * rng.random((count, 1)) * rng.standard_normal((count, p)) @ root.T
    return np.hstack([fit.theta - (held - start) @ moves.T + scatter, held])


def bridging(own: Floats, combined: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, q): at an experiment's own draws, around the combined ones, and on the way."""
    middle = np.median(combined, axis=0)
    near, far = rng.choice(own, count), rng.choice(combined, count)
    far = middle + (far - middle) * rng.uniform(1, WIDENING / 2, (count, 1))
    return near + rng.uniform(-0.5, 1.5, (count, 1)).clip(0, 1) * (far - near)


def stand_in(
    model: CallbackModel,
    fits: list[DesignFit],
    centre: Floats,
    theta: Floats,
    rng: np.random.Generator,
) -> Model:
    """A polynomial from one run at each row of `theta` (runs, q), whose typical row is `centre`.

    Raises an ArithmeticError if the model mostly fails.
    """
    x = np.vstack([each.x for each in fits])
    precisions = np.concatenate([np.sqrt(each.weights) / each.scale for each in fits])
    where = rng.integers(len(x), size=len(theta))
    points = np.hstack([x[where], theta])

    outputs, cause = run_model(model, points, x.shape[1])
    ran = np.isfinite(outputs)
    if ran.mean() < LEAST_RUNNING:
        raise ArithmeticError(cause or "the model is NaN")
    runs = Runs(points[ran], outputs[ran], precisions[where][ran])
    one_sign = abs(np.sign(runs.outputs).sum()) == ran.sum()
    signs = (float(np.sign(runs.outputs[0])), 0.0) if one_sign else (0.0,)
    enough = AIMED_ERROR / np.sqrt(len(fits[0].x)) / 10
    polynomial, sign = regress(runs, points.min(axis=0), points.max(axis=0), centre, signs, enough)
    return polynomial.compiled(x.shape[1], bool(sign), sign)


def surrogate_serves(experiment: ReconstructedExperiment, theta: Floats) -> bool:
    """Whether it matches the model at some draws (n, q), which may lie outside its box."""
    if experiment.true_curve is None:
        return True
    fit = experiment.fits[0]
    chosen = _spread_points(fit, CHECKED_POINTS)
    x, theta = fit.x[chosen], theta[:CHECKED_DRAWS]
    guess = experiment.curve(x, theta)
    error = np.sqrt(np.mean((guess - experiment.true_curve(x, theta)) ** 2, axis=0))
    precision = fit.scale / np.sqrt(len(fit.x) * fit.weights[chosen])
    return bool(np.all(error <= ERROR_FRACTION * np.maximum(guess.std(axis=0), precision)))


# A slow model is run this often for each parameter, with the held ones this much wider than known.
RUNS_PER_PARAMETER = 300
HELD_WIDENING = 2.0


class FittedDataSet(NamedTuple):
    data: Data
    fit: DesignFit
    log_normaliser: float


def _weights(problem: Problem, data: Data, theta: Floats, share: float) -> Floats:
    f = problem.model.values(data.x, theta[:, None])[:, 0]
    roots = data.sqrt_weights if len(data.sqrt_weights) else 1.0
    return (roots / problem.nominal.noise.widths(f, share)) ** 2


def _solved(problem: Problem, sets: Sets, index: int, probability: float) -> FittedDataSet:
    data, theta = sets.data(index), sets.values[index]
    weights = _weights(problem, data, theta, sets.shares[index])
    sd, dof = sets.residual_sds[index], len(data.y) - len(theta)
    fit = DesignFit(data.x, weights, theta, sets.covariances[index], sd, dof, probability)
    return FittedDataSet(data, fit, sets.log_normalisers[index])


def _surviving(problem: Problem, sampler: ImputationSampler) -> FittedDataSet:
    """Imputed points add nothing, so the pool is the posterior of the surviving ones."""
    data, p = sampler.observed, problem.inner.p
    found = problem.inner.least_squares(data, sampler.share)
    theta, covariance = found.theta[:p], found.covariance[:p, :p]
    weights = _weights(problem, data, theta, sampler.share)
    return FittedDataSet(
        data, DesignFit(data.x, weights, theta, covariance, found.noise, len(data.y) - p, 1), 0
    )


def _data_sets(problem: Problem, chains: Sequence[Sets]) -> list[FittedDataSet]:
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
    probabilities = sizes / sizes.sum()
    pairs = zip((everyone[k] for k in chosen), probabilities, strict=True)
    return [_solved(problem, sets, index, each) for (sets, index), each in pairs]


# So many of a regression's designs, and so many of their subjects, stand for them all.
SAMPLED_FITS, SAMPLED_SUBJECTS = 128, 256


def _design_fits(problem: Problem, fits: Fits, unprinted: int) -> list[DesignFit]:
    """The normal densities that a regression's intervals presume, or Student's if σ was fitted."""
    nominal, subjects = problem.nominal, np.concatenate(fits.x)
    x = np.vstack([subjects, nominal.trial_inputs])
    x = x[np.union1d(thinned(len(subjects), SAMPLED_SUBJECTS), decisive(nominal.rows(x)))]
    rows, roots = nominal.rows(x), 1 / nominal.widths(x, nominal.gradient(x)[:, 0])
    # The points weigh as the study says, and together hold the fit's information on the level.
    level = np.linalg.lstsq(rows, roots)[0]
    level = level if level.any() else np.ones(len(level))
    chosen, components = thinned(len(fits.values), SAMPLED_FITS), []
    for index in chosen:
        root, scale, dof = fits.roots[index], 1.0, np.inf
        if problem.family.is_gaussian:
            scale = fits.residual_sds[index]
            dof = max(fits.counts[index] - nominal.p - unprinted, 1)
        information = np.sum(np.linalg.solve(root, level) ** 2) / np.sum((rows @ level) ** 2)
        weights = information * (scale * roots) ** 2
        components.append(
            DesignFit(x, weights, fits.values[index], root @ root.T, scale, dof, 1 / len(chosen))
        )
    return components


def _spans(problem: Problem) -> dict[str, float]:
    slopes = problem.nominal.gradient(problem.nominal.trial_inputs)[:, 1:]
    return dict(zip(problem.parameters, np.ptp(slopes, axis=0), strict=True))


def _likely(study: Study, name: str, value: float, count: int, rng: np.random.Generator) -> Floats:
    """Values to try for a held parameter: from where it was held, towards all said of it."""
    entries = [spec.parameters.get(name) for spec in study.experiments.values()]
    beliefs = [study.shared[name].prior, *(entry.gaussian for entry in entries if entry)]
    draws = []
    for mean, sd, logarithmic in [*filter(None, beliefs)] or [Gaussian(value, abs(value) / 10)]:
        normal = rng.normal(mean, HELD_WIDENING * sd, count)
        draws.append(np.exp(normal) if logarithmic else normal)
    fractions = np.minimum(2 * rng.random(count), 1)
    tried = value + fractions * (rng.choice(np.ravel(draws), count) - value)
    return np.clip(tried, *study.shared[name].bounds)


def reconstruct(
    study: Study, name: str, problem: Problem, outcome: Outcome
) -> ReconstructedExperiment:
    spec, inner, noise = study.experiments[name], problem.inner, problem.nominal.noise
    fixed = as_fitted(study, name).parameters
    held = {
        key: fixed[key].start if key in spec.fitted else entry.start
        for key, entry in spec.parameters.items()
        if key in study.shared and key not in problem.parameters
    }
    if outcome.posterior.is_regression:
        assert outcome.fits is not None
        for key in held:
            cause = (
                "is held here and uncertain elsewhere, and a regression cannot borrow a parameter."
                " Give it `fixed: true` and a name that no other experiment fits"
            )
            raise spec.error(f"parameters.{key}", cause)
        unprinted = spec.unprinted_covariates + problem.has_baseline
        solved, fits = [], _design_fits(problem, outcome.fits, unprinted)
    else:
        solved = _data_sets(problem, outcome.sets)
        fits = [each.fit for each in solved]
    whole = spec.with_positive(problem.logarithmic_parameters).released(
        [*problem.parameters, *held], held
    )
    transform = whole.transform

    start = starting_point(whole)[inner.p :]
    centre = np.append(fits[0].theta, start)
    rng, count = stream(spec.seed, "stand-in"), RUNS_PER_PARAMETER * len(whole.fitted)
    model = true_model = problem.model
    if held or problem.surrogate:
        true_model = build_model(whole, problem.layout.names, fits[0].x, noise.in_logarithm)
    if held and problem.surrogate:
        assert isinstance(true_model, CallbackModel)
        tried = np.column_stack([_likely(study, *pair, count, rng) for pair in held.items()])
        tried = transform[inner.p :].coordinates(tried)
        tried = following_held(
            true_model, fits[0], start, tried[np.isfinite(tried).all(axis=1)], rng
        )
        model = stand_in(true_model, fits, centre, tried, rng)
    elif held:
        model = true_model

    def curve_of(model: Model) -> CurveFunction:
        def curve(x: Floats, theta: Floats) -> Floats:
            with np.errstate(all="ignore"):
                values = model.values(x, transform.coordinates(theta).T)
            model.check()
            return values.T

        return curve

    def retrain(combined: Floats) -> CurveFunction:
        assert isinstance(true_model, CallbackModel) and outcome.samples is not None
        own = problem.transform.coordinates(outcome.samples)
        own = np.column_stack([own, np.tile(start, (len(own), 1))])
        tried = bridging(own, transform.coordinates(combined), count, rng)
        return curve_of(stand_in(true_model, fits, centre, tried, rng))

    def log_likelihood(theta: Floats, chosen: Ints) -> Floats:
        terms = [
            inner.misfit(data, np.ascontiguousarray(theta.T))[2]
            - normaliser
            + np.log(fit.probability)
            for data, fit, normaliser in (solved[index] for index in chosen)
        ]
        return np.logaddexp.reduce(terms, axis=0)

    assert outcome.samples is not None
    return ReconstructedExperiment(
        name=name,
        fitted=problem.parameters,
        transform=problem.transform,
        held=held,
        curve=curve_of(model),
        true_curve=curve_of(true_model) if problem.surrogate else None,
        retrain=retrain if problem.surrogate else None,
        curve_is_logarithm=noise.in_logarithm or not problem.family.is_gaussian,
        curve_name=study.curve_of(name),
        fits=fits,
        # Mixed noise has one more coordinate. Student's t, at each fit's own share, stands in.
        log_likelihood=log_likelihood if solved and not noise.infers_share else None,
        flat_in_predictions=inner.flat_in_predictions,
        box=problem.box[:2] if solved else None,
        draws=outcome.samples,
        systematic=study.systematic[name],
        posterior=outcome.posterior,
        family=problem.family,
        spans={} if solved else _spans(problem),
    )
