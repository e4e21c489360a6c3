"""The best fit to a data set, by damped Gauss-Newton steps."""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, dot, invert_lower, multiply, triangulate
from datafree.kernels.elementary import log, logistic, square
from datafree.kernels.jit import allocation_free, entry, short_loops
from datafree.kernels.likelihood import Data, Likelihood, call_model, sqrt_weight
from datafree.support.arrays import Floats

# A fit that has not converged after so many iterations has failed.
MOST_ITERATIONS = 200
# Later steps are halved: those that overshoot twofold still climb, but zigzag for ever.
FULL_STEPS = 50
# Squared lengths of a step, in standard errors, that end the search.
LEAST_SQUARES_STEP = 1e-8
PEAK_STEP = 2e-3


class Fit(NamedTuple):
    """The best parameters for one data set, with their variance-covariance matrix."""

    theta: Floats  # (coordinates,)
    covariance: Floats  # (coordinates, coordinates): s² (JᵀWJ)⁻¹, with s² = Σe² / (N − p)
    cholesky: Floats  # of the covariance; it keeps a ridge too narrow for the covariance's digits
    conditional_errors: Floats  # (p,): each parameter's standard error with the others fixed
    noise: float  # s
    log_likelihood: float  # the log likelihood at `theta` and the best σ; NaN if the fit failed


@allocation_free
def residual_and_slopes(
    likelihood: Likelihood,
    y: float,
    model: Floats,
    noise_fraction: float,
    width_slope: Floats,
    row: Floats,
) -> tuple[float, float]:
    """One point's scaled residual e = (y − f)/w, and the relative size w of its noise.

    `model` holds f and then its gradient in the parameters. For a Gauss-Newton step, `width_slope`
    is filled with the gradient of ln w, and `row` with that of −e.
    """
    short_loops()
    slope = noise_fraction / likelihood.level
    width = 1.0 - noise_fraction + slope * abs(model[0])
    residual = (y - model[0]) / width
    for j in range(row.size):
        width_slope[j] = math.copysign(slope, model[0]) * model[1 + j] / width
        row[j] = model[1 + j] / width + residual * width_slope[j]
    return residual, width


@entry
def best_fit(likelihood: Likelihood, data: Data, start: Floats, weights_fraction: float) -> Fit:
    """Fit the model to a data set, by weighted least squares or at the data posterior's peak.

    With the residuals e = (y − f)/w, for the noise's width w, and J = −∇e, each Gauss-Newton step
    (Bates and Watts, Nonlinear Regression Analysis, chapter 2) solves

        JᵀJ δ = Jᵀe − (Σe² / N) Σ ∇ ln w.

    Least squares holds w fixed within a step, so that ∇w counts as zero. The two fits differ where
    the noise follows the signal, since the peak also pays for wide noise. A step that does not
    climb is halved. At the peak, an unknown noise fraction is fitted too, by Fisher scoring.

    Args:
        likelihood: The model, its noise and the bounds on its parameters.
        data: The data set.
        start: The coordinates at which the search begins.
        weights_fraction: The noise fraction that sets the weights of least squares, or NaN to find
            the peak.
    """
    short_loops()
    p, size, points = likelihood.parameters, start.size, data.y.size
    total = points * data.weight
    seeks_peak = math.isnan(weights_fraction)
    fits_fraction = seeks_peak and size > p
    theta, best, step = np.zeros(size), np.zeros(size), np.zeros(size)
    covariance, cholesky, conditional = np.zeros((size, size)), np.zeros((size, size)), np.zeros(p)
    lower, inverse, work = np.zeros((p, p)), np.zeros((p, p)), np.zeros((p, 2 * p))
    model, columns = np.zeros((points, 1 + p)), np.zeros((p, points))
    row, width_slope, ascent, width_slopes = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p)
    for j in range(size):
        theta[j] = start[j]
    highest = -np.inf

    for iteration in range(MOST_ITERATIONS):
        if fits_fraction:
            noise_fraction = logistic(theta[p])
        elif seeks_peak:
            noise_fraction = likelihood.noise_fraction
        else:
            noise_fraction = weights_fraction
        call_model(likelihood.gradient, data.x, points, theta, 1, model)
        squares = log_widths = slopes = slope_squares = sloped_squares = 0.0
        for j in range(p):
            ascent[j] = width_slopes[j] = 0.0
        for i in range(points):
            residual, width = residual_and_slopes(
                likelihood, data.y[i], model[i], noise_fraction, width_slope, row
            )
            scale = sqrt_weight(data, i)
            for j in range(p):
                if not seeks_peak:
                    row[j] -= residual * width_slope[j]
                    width_slope[j] = 0.0
                columns[j, i] = row[j] * scale
            residual *= scale
            squares += residual * residual
            log_widths += log(width)
            for j in range(p):
                ascent[j] += columns[j, i] * residual
                width_slopes[j] += width_slope[j]
            logit_slope = (1.0 - noise_fraction) * (1.0 - 1.0 / width)  # ∂ ln w / ∂ logit φ
            slopes += logit_slope
            slope_squares += logit_slope * logit_slope
            sloped_squares += logit_slope * residual * residual

        variance = squares / points
        log_likelihood = -data.weight * log_widths - 0.5 * total * (log(variance) + 1.0)
        if fits_fraction:
            log_likelihood += log(noise_fraction * (1.0 - noise_fraction))
        # Reweighted least squares climbs no hill, so there a step need only be finite.
        climbed = log_likelihood >= highest - 1e-9 or (not seeks_peak and noise_fraction > 0.0)
        if not (climbed and math.isfinite(log_likelihood) and triangulate(columns, lower)):
            if highest == -np.inf:
                break
            for j in range(size):
                theta[j] = 0.5 * (theta[j] + best[j])
            continue
        highest = log_likelihood
        copy(theta, best)

        noise = math.sqrt(data.weight * squares / (total - p))
        invert_lower(lower, inverse)
        for j in range(p):
            ascent[j] -= variance * width_slopes[j]
            curvature = 0.0
            for k in range(p):
                cholesky[j, k] = noise * inverse[j, k] / math.sqrt(data.weight)
                curvature += square(lower[k, j])
            conditional[j] = noise / math.sqrt(data.weight * curvature)
        _hold_on_bounds(likelihood, theta, ascent, lower, inverse, work)
        for j in range(p):
            row[j] = 0.0
            for k in range(p):
                row[j] += inverse[k, j] * ascent[k]
        multiply(inverse, row, step)
        length = data.weight * dot(row, row) / variance
        if fits_fraction:
            score = data.weight * (sloped_squares / variance - slopes) + 1.0 - 2.0 * noise_fraction
            information = 2.0 * data.weight * (slope_squares - slopes * slopes / points)
            cholesky[p, p] = 1.0 / math.sqrt(
                information + 2.0 * noise_fraction * (1.0 - noise_fraction)
            )
            step[p] = min(max(score * square(cholesky[p, p]), -1.0), 1.0)
            length += score * step[p]
        damping = 1.0 if iteration < FULL_STEPS else 0.5
        for j in range(size):
            step[j] *= damping
            theta[j] = min(max(theta[j] + step[j], likelihood.low[j]), likelihood.high[j])
        if length < (PEAK_STEP if seeks_peak else LEAST_SQUARES_STEP):
            for j in range(size):
                multiply(cholesky, cholesky[j], covariance[j])
            return Fit(theta, covariance, cholesky, conditional, noise, log_likelihood + length / 2)
    return Fit(best, covariance, cholesky, conditional, np.nan, np.nan)


@allocation_free
def _hold_on_bounds(
    likelihood: Likelihood,
    theta: Floats,
    ascent: Floats,
    lower: Floats,
    inverse: Floats,
    work: Floats,
) -> None:
    """Alter a Gauss-Newton step so that parameters which press on their bounds stay there.

    Their entries of the gradient `ascent` become zero. The Jacobian's triangular factor `lower` and
    its `inverse` are recomputed without them. `work` is scratch space of shape (p, 2p).
    """
    short_loops()
    p = ascent.size
    any_held = False
    for j in range(p):
        held = theta[j] <= likelihood.low[j] if ascent[j] < 0.0 else theta[j] >= likelihood.high[j]
        any_held |= held
        ascent[j] = 0.0 if held else ascent[j]
        # A held parameter's column becomes one that is orthogonal to all others.
        for k in range(p):
            work[j, k] = 0.0 if held else lower[k, j]
            work[j, p + k] = 1.0 if held and k == j else 0.0
    if any_held:
        triangulate(work, lower)
        invert_lower(lower, inverse)
