"""The Monte Carlo estimate of one output's band, with the linear model as a control variate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from datafree.support.arrays import Floats

TAIL = 0.05  # The band runs from this quantile to its mirror.
LEVELS = np.array([TAIL, 0.5, 1 - TAIL])


@dataclass(frozen=True)
class EstimatorSettings:
    """The constants of the bands' estimator."""

    highest_degree: int = 3  # A cubic can follow a delay across an explosion limit.
    samples_a_degree: int = 20  # Each degree of the polynomial wants this many samples.
    resamples: int = 200  # of the bootstrap, which gives the samples' part of the error
    population_batches: int = 10  # whose scatter gives the population's part of the error


ESTIMATOR = EstimatorSettings()


class BandEstimate(NamedTuple):
    """The three quantiles and the sd of ln(output), with their Monte Carlo standard errors."""

    values: Floats  # (4,): the quantiles at `LEVELS`, and the sd
    errors: Floats  # (4,)
    failed: int  # simulations
    added_variance: float = 0.0  # by the discrepancy, to the first-order one; it may be negative


def _quantile_weights(count: int) -> Floats:
    """Harrell and Davis's weights on `count` order statistics, which give smooth quantiles.

    The result is (count, 3), with a column for each of `LEVELS`.
    """
    edges = np.linspace(0, 1, count + 1)[:, None]
    return np.diff(betainc((count + 1) * LEVELS, (count + 1) * (1 - LEVELS), edges), axis=0)


def _powers(linear: Floats, samples: Floats) -> Floats:
    """The regressors of the polynomial that predicts a simulated value from a linear model's.

    That polynomial is the control variate of a band. The result holds powers of the linear model's
    predictions `linear`, as (len(linear), terms). `samples` are its predictions for the draws that
    were simulated. They set the degree and the scaling, and beyond their range the polynomial goes
    on as a straight line.
    """
    degree = np.clip(len(samples) // ESTIMATOR.samples_a_degree, 1, ESTIMATOR.highest_degree)
    centre, width = samples.mean(), samples.std() or 1.0
    inside = (linear.clip(samples.min(), samples.max()) - centre) / width
    powers = np.vander(inside, degree + 1, increasing=True)
    powers[:, 1] = (linear - centre) / width
    return powers


def _corrected(y: Floats, of_samples: Floats, population: Floats, weights: Floats) -> Floats:
    """Estimate a band's three quantiles and sd from simulated values `y`, by a control variate.

    The control variate is a polynomial in a linear model's prediction of y, and lessens the Monte
    Carlo error. `of_samples` has a row for each simulated draw of the rates, and `population` one
    for each of many draws that were not simulated. A row holds the powers of the prediction, and
    then the discrepancy. `weights` are the `_quantile_weights`.
    """
    coefficients = np.linalg.lstsq(of_samples[:, :-1], y)[0]
    y, fitted = y + of_samples[:, -1], of_samples @ np.r_[coefficients, 1.0]
    known = population @ np.r_[coefficients, 1.0]
    quantiles = (np.sort(y) - np.sort(fitted)) @ weights + np.quantile(known, LEVELS)
    residual = np.sum((y - fitted) ** 2) / (len(y) - len(coefficients))
    return np.r_[quantiles, np.sqrt(known.var() + residual)]


def with_curvature(y: Floats, linear: Floats, draws: Floats, rng: np.random.Generator) -> Floats:
    """Turn `draws` of the linear model's prediction into draws of what a simulation would give.

    They go through the polynomial that is fitted to the samples' `y` and `linear`. Each then gets
    the residual of a sample nearby, since residuals are large only near an explosion limit or the
    like. Samples that failed are passed over.
    """
    order = np.argsort(linear)
    y, linear = (each[order][np.isfinite(y[order])] for each in (y, linear))
    powers = _powers(linear, linear)
    coefficients = np.linalg.lstsq(powers, y)[0]
    reach = int(np.sqrt(len(y)))
    nearby = np.searchsorted(linear, draws) + rng.integers(-reach, reach, len(draws))
    return _powers(draws, linear) @ coefficients + (y - powers @ coefficients).take(
        nearby, mode="clip"
    )


def estimate(
    y: Floats,
    linear: Floats,
    population: Floats,
    rng: np.random.Generator,
    discrepancies: Floats | None = None,
) -> BandEstimate:
    """Estimate a prediction's band from simulations at sampled rates, with a control variate.

    Each sample has a simulated y = ln(output), and ℓ, the linear model's prediction of it. The
    whole distribution of ℓ, its *population*, is known without simulating. With m(ℓ) a polynomial
    that is fitted to the samples' y, a quantile Q of y is estimated as

        Q(y) + [Q(m of the population) − Q(m of the samples)],

    where the samples' quantiles are Harrell and Davis's. The variance is that of m over the
    population, plus the fit's residual variance. The bracket takes out the luck of the draw. It
    tends to 0 with more samples, however poor the linear model is, so that model's errors cost only
    precision. Constrained rates have a discrepancy δ too. Its draws are added to y and to m, once m
    has been fitted.

    Failures are seldom random: the slowest samples never ignite. The population keeps their part of
    the tail, but once they could fill it the rest do not locate the band, and none is given.

    Args:
        y: Each sample's simulated ln(output), or NaN where the simulation failed.
        linear: Each sample's ℓ.
        population: Many more draws of ℓ.
        rng: The bootstrap's random stream.
        discrepancies: A δ for each of the population. Sample n, counted from 1, takes the one at
            index n.
    """
    succeeded = np.isfinite(y)
    failed = int((~succeeded).sum())
    if failed >= TAIL * len(y):
        return BandEstimate(np.full(4, np.nan), np.full(4, np.nan), failed)
    if not np.isfinite(population).all():
        linear, population = np.zeros_like(linear), np.zeros_like(population)
    added = np.zeros_like(population) if discrepancies is None else discrepancies
    y, linear = y[succeeded], linear[succeeded]
    of_samples = np.column_stack([_powers(linear, linear), added[1 + np.flatnonzero(succeeded)]])
    of_population = np.column_stack([_powers(population, linear), added])
    weights = _quantile_weights(len(y))

    # A bootstrap over the samples, and batch means over the population.
    batches = np.array_split(of_population, ESTIMATOR.population_batches)
    by_batch = [_corrected(y, of_samples, batch, weights) for batch in batches]
    resamples = (rng.integers(len(y), size=len(y)) for _ in range(ESTIMATOR.resamples))
    by_resample = [_corrected(y[each], of_samples[each], batches[0], weights) for each in resamples]
    variances = np.var(by_resample, axis=0) + np.var(by_batch, axis=0, ddof=1) / len(batches)
    values = _corrected(y, of_samples, of_population, weights)
    added_variance = float(np.var(population + added) - np.var(population))
    return BandEstimate(values, np.sqrt(variances), failed, added_variance)
