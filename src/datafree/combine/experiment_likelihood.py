"""Turn an experiment's consistent data sets, or its designs' fits, into its likelihood.

The result is a `ReconstructedExperiment`. A slow model also needs new surrogates here: the
experiment's own was trained near its own fit, with its borrowed parameters fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.combine.curve_coordinates import CurveFunction, DesignFit
from datafree.combine.original_fits import as_fitted
from datafree.combine.reconstructed_experiment import MOST_FITS, ReconstructedExperiment
from datafree.inference.chain import SolvedDataSets
from datafree.inference.conclude import StudyResult
from datafree.inference.problem import Problem
from datafree.inference.sampler import DesignFits
from datafree.inference.tempering import pivot_rows, thinned
from datafree.kernels.likelihood import Data
from datafree.models.build import build_model, starting_point
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.models.surrogate import Runs, regress
from datafree.preparation.surrogate import AIMED_ERROR, run_model
from datafree.study.bare_estimates import NO_INPUT
from datafree.study.experiments import Study
from datafree.study.priors import Gaussian
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream


@dataclass(frozen=True)
class SurrogateSettings:
    """The constants for training and checking the surrogates that a combination needs."""

    runs_per_parameter: int = 300  # of the slow model, for one surrogate
    # The fitted parameters are tried up to this many times as far out as the fit's own errors.
    widening: float = 4.0
    held_widening: float = 2.0  # and the held ones over this many times their stated sds
    least_running: float = 0.3  # a model that runs at a smaller fraction of them mostly fails
    # A check runs the slow model at each of these draws and points, so they are few.
    checked_draws: int = 16
    checked_points: int = 6
    # A surrogate may err by this fraction of the curve's spread, or of the experiment's precision.
    error_fraction: float = 0.15


SURROGATE = SurrogateSettings()


def _spread_points(fit: DesignFit, count: int) -> Ints:
    """The indices of at most `count` of a design's points, evenly spaced in sorted order."""
    return np.lexsort(fit.x.T)[thinned(len(fit.x), count)]


def _training_along_held(
    model: CallbackModel, fit: DesignFit, start: Floats, held: Floats, rng: np.random.Generator
) -> Floats:
    """Choose the parameters (runs, q) at which to run a slow model to train a new surrogate.

    This surrogate must also cover the parameters that the experiment's authors held fixed, at
    `start`. Each row of trial values for those, in `held` (runs, q − p), is joined by fitted
    parameters that scatter about where the `fit` would then move to, to first order.
    """
    p, count = len(fit.theta), len(held)
    centre = np.append(fit.theta, start)
    chosen = _spread_points(fit, 4 * p)
    rows = model.gradient(fit.x[chosen], centre)[:, 1:] * np.sqrt(fit.weights[chosen, None])
    cholesky = np.linalg.cholesky(fit.covariance)
    moves = cholesky @ np.linalg.lstsq(rows[:, :p] @ cholesky, rows[:, p:])[0]
    scatter = (
        SURROGATE.widening * rng.random((count, 1)) * rng.standard_normal((count, p)) @ cholesky.T
    )
    return np.hstack([fit.theta - (held - start) @ moves.T + scatter, held])


def _training_towards_combined(
    own: Floats, combined: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Choose the parameters (count, q) at which to run a slow model to retrain its surrogate.

    This is needed when the combined posterior lies outside the region where the surrogate holds.
    They lie at the experiment's `own` draws, around the `combined` ones, and on the way between.
    """
    middle = np.median(combined, axis=0)
    near, far = rng.choice(own, count), rng.choice(combined, count)
    far = middle + (far - middle) * rng.uniform(1, SURROGATE.widening / 2, (count, 1))
    return near + rng.uniform(-0.5, 1.5, (count, 1)).clip(0, 1) * (far - near)


def _train_surrogate(
    model: CallbackModel,
    fits: list[DesignFit],
    centre: Floats,
    theta: Floats,
    rng: np.random.Generator,
) -> Model:
    """Fit a polynomial surrogate to one run of the model at each row of `theta` (runs, q).

    Each run is at a random point of the `fits`' designs, and `centre` is a typical row of `theta`.
    Raises an ArithmeticError if the model mostly fails.
    """
    x = np.vstack([each.x for each in fits])
    precisions = np.concatenate([np.sqrt(each.weights) / each.scale for each in fits])
    where = rng.integers(len(x), size=len(theta))
    points = np.hstack([x[where], theta])

    outputs, cause = run_model(model, points, x.shape[1])
    ran = np.isfinite(outputs)
    if ran.mean() < SURROGATE.least_running:
        raise ArithmeticError(cause or "the model is NaN")
    runs = Runs(points[ran], outputs[ran], precisions[where][ran])
    one_sign = abs(np.sign(runs.outputs).sum()) == ran.sum()
    signs = (float(np.sign(runs.outputs[0])), 0.0) if one_sign else (0.0,)
    enough = AIMED_ERROR / np.sqrt(len(fits[0].x)) / 10
    polynomial, sign = regress(runs, points.min(axis=0), points.max(axis=0), centre, signs, enough)
    return polynomial.compiled(x.shape[1], bool(sign), sign)


def surrogate_is_accurate(experiment: ReconstructedExperiment, theta: Floats) -> bool:
    """Whether an experiment's surrogate matches its model at the first few draws `theta` (n, q).

    They may lie outside the box that it was trained in. With no surrogate, the answer is yes.
    """
    if experiment.true_curve is None:
        return True
    fit = experiment.fits[0]
    chosen = _spread_points(fit, SURROGATE.checked_points)
    x, theta = fit.x[chosen], theta[: SURROGATE.checked_draws]
    guess = experiment.curve(x, theta)
    error = np.sqrt(np.mean((guess - experiment.true_curve(x, theta)) ** 2, axis=0))
    precision = fit.scale / np.sqrt(len(fit.x) * fit.weights[chosen])
    return bool(
        np.all(error <= SURROGATE.error_fraction * np.maximum(guess.std(axis=0), precision))
    )


class FittedDataSet(NamedTuple):
    """One consistent data set, with its least-squares fit."""

    data: Data
    fit: DesignFit
    log_normaliser: float  # of its data posterior


def _weights(problem: Problem, data: Data, theta: Floats, noise_fraction: float) -> Floats:
    """Each point's least-squares weight: its inverse noise variance at `theta`, up to a factor."""
    f = problem.model.values(data.x, theta[:, None])[:, 0]
    sqrt_weights = data.sqrt_weights if len(data.sqrt_weights) else 1.0
    return (sqrt_weights / problem.nominal.noise.widths(f, noise_fraction)) ** 2


def _fitted_data_set(
    problem: Problem, sets: SolvedDataSets, index: int, probability: float
) -> FittedDataSet:
    """One consistent data set from a chain, with its least-squares fit.

    It becomes one component, of weight `probability`, of the mixture that is the experiment's
    likelihood in a combination.
    """
    data, theta = sets.data(index), sets.values[index]
    weights = _weights(problem, data, theta, sets.noise_fractions[index])
    factor = sets.covariance_factors[index]
    fit = DesignFit(
        x=data.x,
        weights=weights,
        theta=theta,
        covariance=factor @ factor.T,
        scale=sets.residual_sds[index],
        dof=len(data.y) - len(theta),
        probability=probability,
    )
    return FittedDataSet(data, fit, sets.log_normalisers[index])


def _surviving_data_set(problem: Problem, data: Data, noise_fraction: float) -> FittedDataSet:
    """The points that survive of a partly lost data set, and their least-squares fit.

    Imputed points add nothing, so the pool is the posterior of the surviving ones.
    """
    p = problem.data_posterior.p
    found = problem.data_posterior.least_squares(data, noise_fraction)
    theta, covariance = found.theta[:p], found.covariance[:p, :p]
    weights = _weights(problem, data, theta, noise_fraction)
    fit = DesignFit(
        x=data.x,
        weights=weights,
        theta=theta,
        covariance=covariance,
        scale=found.noise,
        dof=len(data.y) - p,
        probability=1,
    )
    return FittedDataSet(data, fit, log_normaliser=0)


def _data_sets(problem: Problem, chains: Sequence[SolvedDataSets]) -> list[FittedDataSet]:
    """Choose and weigh the consistent data sets whose posteriors make up a curve fit's likelihood.

    They are an even sample of the chains' data sets. Where data sets of one sample size all have
    the same posterior, one stands for each size. Where some points survive, those are the only data
    set.
    """
    sampler = problem.sampler
    if surviving := sampler.only_informative_data:
        return [_surviving_data_set(problem, *surviving)]
    everyone = [(sets, index) for sets in chains for index in range(len(sets.sample_sizes))]
    if sampler.is_alike_at_each_size:
        counts = np.concatenate([sets.sample_sizes for sets in chains])
        _, chosen, sizes = np.unique(counts, return_index=True, return_counts=True)
    else:
        chosen = thinned(len(everyone), MOST_FITS)
        sizes = np.ones(len(chosen), int)
    probabilities = sizes / sizes.sum()
    pairs = zip((everyone[k] for k in chosen), probabilities, strict=True)
    return [_fitted_data_set(problem, sets, index, each) for (sets, index), each in pairs]


# So many of a regression's designs, and so many of their subjects, stand for them all.
SAMPLED_FITS, SAMPLED_SUBJECTS = 128, 256


def _design_fits(problem: Problem, fits: DesignFits, unprinted: int) -> list[DesignFit]:
    """The mixture components of a regression's likelihood, from a sample of its designs' `fits`.

    They are the normal densities that its intervals presume, or Student's if σ was fitted.
    `unprinted` counts the coefficients that were fitted and not published, which use up degrees of
    freedom.
    """
    nominal, subjects = problem.nominal, np.concatenate(fits.x)
    x = np.vstack([subjects, nominal.trial_inputs])
    x = x[
        np.union1d(
            thinned(len(subjects), SAMPLED_SUBJECTS), pivot_rows(nominal.weighted_jacobian(x))
        )
    ]
    rows = nominal.weighted_jacobian(x)
    sqrt_weights = 1 / nominal.widths(x, nominal.gradient(x)[:, 0])
    # The points weigh as the study says, and together hold the fit's information on the level.
    level = np.linalg.lstsq(rows, sqrt_weights)[0]
    level = level if level.any() else np.ones(len(level))
    chosen, components = thinned(len(fits.values), SAMPLED_FITS), []
    for index in chosen:
        covariance_factor, scale, dof = fits.covariance_factors[index], 1.0, np.inf
        if problem.family.fits_noise:
            scale = fits.residual_sds[index]
            dof = max(fits.sample_sizes[index] - nominal.p - unprinted, 1)
        information = np.sum(np.linalg.solve(covariance_factor, level) ** 2) / np.sum(
            (rows @ level) ** 2
        )
        weights = information * (scale * sqrt_weights) ** 2
        components.append(
            DesignFit(
                x=x,
                weights=weights,
                theta=fits.values[index],
                covariance=covariance_factor @ covariance_factor.T,
                scale=scale,
                dof=dof,
                probability=1 / len(chosen),
            )
        )
    return components


def _spans(problem: Problem) -> dict[str, float]:
    """The range of each of a regression's covariates over its inputs, by its coefficient's name.

    It is how far the linear predictor varies for a coefficient of 1, which puts different
    coefficients on one scale.
    """
    slopes = problem.nominal.gradient(problem.nominal.trial_inputs)[:, 1:]
    return dict(zip(problem.parameters, np.ptp(slopes, axis=0), strict=True))


def _held_trial_values(
    study: Study, name: str, value: float, count: int, rng: np.random.Generator
) -> Floats:
    """Draw `count` trial values of a parameter that an experiment's authors held fixed.

    A slow model is run at them to train its surrogate. They range from the `value` at which the
    parameter was held to wherever the study's prior and published estimates put it.
    """
    entries = [spec.parameters.get(name) for spec in study.experiments.values()]
    gaussians = [study.shared[name].prior, *(entry.gaussian for entry in entries if entry)]
    draws = []
    for mean, sd, logarithmic in [*filter(None, gaussians)] or [Gaussian(value, abs(value) / 10)]:
        normal = rng.normal(mean, SURROGATE.held_widening * sd, count)
        draws.append(np.exp(normal) if logarithmic else normal)
    fractions = np.minimum(2 * rng.random(count), 1)
    tried = value + fractions * (rng.choice(np.ravel(draws), count) - value)
    return np.clip(tried, *study.shared[name].bounds)


def reconstruct(
    study: Study, name: str, problem: Problem, outcome: StudyResult
) -> ReconstructedExperiment:
    """Gather one experiment's likelihood and model for the combination, from its chains' results.

    The model is rebuilt so that the parameters which its authors held can vary. Raises an
    `InputError` if a regression held one, and an ArithmeticError if a slow model mostly fails.
    """
    spec, inner, noise = study.experiments[name], problem.data_posterior, problem.nominal.noise
    fixed = as_fitted(study, name).parameters
    held = {
        key: fixed[key].start if key in spec.fitted else entry.start
        for key, entry in spec.parameters.items()
        if key in study.shared and key not in problem.parameters
    }
    if outcome.posterior.is_from_designs:
        assert outcome.fits is not None
        if held:
            cause = (
                "is held here and uncertain elsewhere, and a regression cannot borrow a parameter."
                " Give it `fixed: true` and a name that no other experiment fits"
            )
            raise spec.error(f"parameters.{next(iter(held))}", cause)
        unprinted = spec.unprinted_covariates + int(problem.has_baseline)
        data_sets, fits = [], _design_fits(problem, outcome.fits, unprinted)
    else:
        data_sets = _data_sets(problem, outcome.sets)
        fits = [each.fit for each in data_sets]
    whole = spec.with_positive(problem.logarithmic_parameters).released(
        [*problem.parameters, *held], held
    )
    transform = whole.transform

    start = starting_point(whole)[inner.p :]
    centre = np.append(fits[0].theta, start)
    rng = stream(spec.seed, "stand-in")
    count = SURROGATE.runs_per_parameter * len(whole.fitted)
    model = true_model = problem.model
    if held or problem.surrogate:
        true_model = build_model(whole, problem.input_space.names, fits[0].x, noise.in_logarithm)
    if held and problem.surrogate:
        assert isinstance(true_model, CallbackModel)
        tried = np.column_stack(
            [_held_trial_values(study, *pair, count, rng) for pair in held.items()]
        )
        tried = transform[inner.p :].coordinates(tried)
        tried = _training_along_held(
            true_model, fits[0], start, tried[np.isfinite(tried).all(axis=1)], rng
        )
        model = _train_surrogate(true_model, fits, centre, tried, rng)
    elif held:
        model = true_model

    def curve_of(model: Model) -> CurveFunction:
        """Wrap a model as a function of points and of parameters in natural units."""

        def curve(x: Floats, theta: Floats) -> Floats:
            with np.errstate(all="ignore"):
                values = model.values(x, transform.coordinates(theta).T)
            model.check()
            return values.T

        return curve

    def retrain(combined: Floats) -> CurveFunction:
        """Train a surrogate that holds at the `combined` draws (n, q) and the experiment's own."""
        assert isinstance(true_model, CallbackModel) and outcome.samples is not None
        own = problem.transform.coordinates(outcome.samples)
        own = np.column_stack([own, np.tile(start, (len(own), 1))])
        tried = _training_towards_combined(own, transform.coordinates(combined), count, rng)
        return curve_of(_train_surrogate(true_model, fits, centre, tried, rng))

    def log_likelihood(theta: Floats, chosen: Ints) -> Floats:
        """The experiment's exact log likelihood (n,) at `theta` (n, p).

        It is the log density of the mixture of the `chosen` data sets' posteriors.
        """
        terms = [
            inner.misfit(data, np.ascontiguousarray(theta.T))[2]
            - normaliser
            + np.log(fit.probability)
            for data, fit, normaliser in (data_sets[index] for index in chosen)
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
        curve_is_logarithm=noise.in_logarithm or problem.family.has_link,
        curve_name=study.curve_of(name),
        fits=fits,
        # Mixed noise has one more coordinate. Student's t stands in, at each fit's noise fraction.
        log_likelihood=log_likelihood if data_sets and not noise.infers_fraction else None,
        flat_in_predictions=inner.flat_in_predictions,
        box=problem.box[:2] if data_sets else None,
        draws=outcome.samples,
        systematic=study.systematic[name],
        posterior=outcome.posterior,
        family=problem.family,
        spans={} if data_sets else _spans(problem),
        is_bare=list(spec.inputs) == [NO_INPUT] or problem.reporting.has_outcomes,
    )
