"""A band from few simulations, with the linear model as a control variate.

Each sample has a simulated y = ln(value), and ℓ, the linear model's prediction of it. The whole
distribution of ℓ is known without simulating. With m(ℓ) a polynomial that is fitted to the
samples' y, a quantile of y is estimated as

    Q(y) + [Q(m of the population) − Q(m of the samples)],

and its variance likewise. The bracket takes out the luck of the draw. It tends to 0 with more
samples, however poor the linear model is, so that model's errors cost only precision.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from datafree.support.arrays import Floats

TAIL = 0.05  # The band runs from this quantile to its mirror.
LEVELS = np.array([TAIL, 0.5, 1 - TAIL])
RESAMPLES = 200
# A cubic can follow a delay across an explosion limit. Each degree wants this many samples.
HIGHEST_DEGREE, SAMPLES_A_DEGREE = 3, 20
POPULATION_BATCHES = 10


class Estimate(NamedTuple):
    """Of y: the three quantiles and the sd, and the Monte Carlo standard error of each."""

    values: Floats
    errors: Floats
    failed: int


def _quantile_weights(count: int) -> Floats:
    """(count, 3): Harrell and Davis's weights on the order statistics, which make a smooth Q."""
    edges = np.linspace(0, 1, count + 1)[:, None]
    return np.diff(betainc((count + 1) * LEVELS, (count + 1) * (1 - LEVELS), edges), axis=0)


def _powers(linear: Floats, samples: Floats) -> Floats:
    """(len(linear), terms). Beyond the samples' range the polynomial goes on as a straight line."""
    degree = np.clip(len(samples) // SAMPLES_A_DEGREE, 1, HIGHEST_DEGREE)
    centre, width = samples.mean(), samples.std() or 1.0
    inside = (linear.clip(samples.min(), samples.max()) - centre) / width
    powers = np.vander(inside, degree + 1, increasing=True)
    powers[:, 1] = (linear - centre) / width
    return powers


def _corrected(y: Floats, own: Floats, population: Floats, weights: Floats) -> Floats:
    """The three quantiles and the sd. `own` and `population` hold the powers of ℓ."""
    coefficients = np.linalg.lstsq(own, y)[0]
    fitted, known = own @ coefficients, population @ coefficients
    quantiles = (np.sort(y) - np.sort(fitted)) @ weights + np.quantile(known, LEVELS)
    residual = np.sum((y - fitted) ** 2) / (len(y) - len(coefficients))
    return np.r_[quantiles, np.sqrt(known.var() + residual)]


def estimate(y: Floats, linear: Floats, population: Floats, rng: np.random.Generator) -> Estimate:
    """`y` is NaN where a sample failed.

    Failures are seldom random: the slowest samples never ignite. The population keeps their share
    of the tail, but once they could fill it the rest do not locate the band, and none is given.
    """
    succeeded = np.isfinite(y)
    failed = int((~succeeded).sum())
    if failed >= TAIL * len(y):
        return Estimate(np.full(4, np.nan), np.full(4, np.nan), failed)
    if not np.isfinite(population).all():
        linear, population = np.zeros_like(linear), np.zeros_like(population)
    y, linear = y[succeeded], linear[succeeded]
    own, everyone = _powers(linear, linear), _powers(population, linear)
    weights = _quantile_weights(len(y))

    # A bootstrap over the samples, and batch means over the population.
    parts = np.array_split(everyone, POPULATION_BATCHES)
    by_part = [_corrected(y, own, part, weights) for part in parts]
    resamples = (rng.integers(len(y), size=len(y)) for _ in range(RESAMPLES))
    by_resample = [_corrected(y[each], own[each], parts[0], weights) for each in resamples]
    variances = np.var(by_resample, axis=0) + np.var(by_part, axis=0, ddof=1) / len(parts)
    return Estimate(_corrected(y, own, everyone, weights), np.sqrt(variances), failed)
