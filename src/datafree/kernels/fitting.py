"""The best fit to a data set, by damped Gauss-Newton steps."""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, dot, invert_lower, multiply, triangulate
from datafree.kernels.elementary import log
from datafree.kernels.jit import allocation_free, entry
from datafree.kernels.likelihood import Data, Likelihood, call_model, logistic, sqrt_weight
from datafree.support.arrays import Floats

MOST_ITERATIONS = 200
FULL_STEPS = 50
# Squared lengths of a step, in standard errors, that end the search.
LEAST_SQUARES_STEP = 1e-8
PEAK_STEP = 2e-3


class Fit(NamedTuple):
    theta: Floats  # (coordinates,)
    covariance: Floats  # (coordinates, coordinates): s² (JᵀWJ)⁻¹, with s² = Σe² / (N − p)
    cholesky: (
        Floats  # its Cholesky factor, which keeps a ridge too narrow for the covariance's digits
    )
    conditional_errors: Floats  # (p,): each parameter's standard error with the others fixed
    noise: float  # s
    log_likelihood: float  # the log likelihood at `theta` and the best σ; NaN if the fit failed


@allocation_free
def point_terms(
    likelihood: Likelihood, y: float, model: Floats, share: float, width_slope: Floats, row: Floats
) -> tuple[float, float]:
    """One point's residual e = (y − f)/w and width w, from `model`: f and then its gradient.

    Fills `width_slope` with ∇ ln w and `row` with −∇e.
    """
    slope = share / likelihood.level
    width = 1.0 - share + slope * abs(model[0])
    residual = (y - model[0]) / width
    for j in range(row.size):
        width_slope[j] = math.copysign(slope, model[0]) * model[1 + j] / width
        row[j] = model[1 + j] / width + residual * width_slope[j]
    return residual, width


@entry
def best_fit(likelihood: Likelihood, data: Data, start: Floats, weights_share: float) -> Fit:
    """Least squares with the widths of `weights_share`; or, if that is NaN, the posterior's peak.

    The two differ where the noise follows the signal, since the peak also pays for wide noise.
    """
    p, size, points = likelihood.parameters, start.size, data.y.size
    total, peaked = points * data.weight, math.isnan(weights_share)
    free_share = peaked and size > p
    theta, best, step = np.zeros(size), np.zeros(size), np.zeros(size)
    covariance, root, conditional = np.zeros((size, size)), np.zeros((size, size)), np.zeros(p)
    lower, inverse, work = np.zeros((p, p)), np.zeros((p, p)), np.zeros((p, 2 * p))
    model, columns = np.zeros((points, 1 + p)), np.zeros((p, points))
    row, width_slope, ascent, width_slopes = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p)
    copy(start, theta)
    highest = -np.inf

    for iteration in range(MOST_ITERATIONS):
        share = (
            logistic(theta[p])
            if free_share
            else likelihood.noise_fraction
            if peaked
            else weights_share
        )
        call_model(likelihood.gradient, data.x, points, theta, 1, model)
        squares = log_widths = tilts = tilt_squares = tilted_squares = 0.0
        for j in range(p):
            ascent[j] = width_slopes[j] = 0.0
        for i in range(points):
            residual, width = point_terms(likelihood, data.y[i], model[i], share, width_slope, row)
            weight_root = sqrt_weight(data, i)
            for j in range(p):
                if not peaked:
                    row[j] -= residual * width_slope[j]
                    width_slope[j] = 0.0
                columns[j, i] = row[j] * weight_root
            residual *= weight_root
            squares += residual * residual
            log_widths += log(width)
            for j in range(p):
                ascent[j] += columns[j, i] * residual
                width_slopes[j] += width_slope[j]
            tilt = (1.0 - share) * (1.0 - 1.0 / width)  # ∂ ln w / ∂ logit(share)
            tilts += tilt
            tilt_squares += tilt * tilt
            tilted_squares += tilt * residual * residual

        variance = squares / points
        height = -data.weight * log_widths - 0.5 * total * (log(variance) + 1.0)
        if free_share:
            height += log(share * (1.0 - share))
        # Reweighted least squares climbs no hill, so there a step need only be finite.
        climbed = height >= highest - 1e-9 or (not peaked and share > 0.0)
        if not (climbed and math.isfinite(height) and triangulate(columns, lower)):
            if highest == -np.inf:
                break
            for j in range(size):
                theta[j] = 0.5 * (theta[j] + best[j])
            continue
        highest = height
        copy(theta, best)

        noise = math.sqrt(data.weight * squares / (total - p))
        invert_lower(lower, inverse)
        for j in range(p):
            ascent[j] -= variance * width_slopes[j]
            curvature = 0.0
            for k in range(p):
                root[j, k] = noise * inverse[j, k] / math.sqrt(data.weight)
                curvature += lower[k, j] ** 2
            conditional[j] = noise / math.sqrt(data.weight * curvature)
        _hold_on_bounds(likelihood, theta, ascent, lower, inverse, work)
        for j in range(p):
            row[j] = 0.0
            for k in range(p):
                row[j] += inverse[k, j] * ascent[k]
        multiply(inverse, row, step)
        length = data.weight * dot(row, row) / variance
        if free_share:
            score = data.weight * (tilted_squares / variance - tilts) + 1.0 - 2.0 * share
            information = 2.0 * data.weight * (tilt_squares - tilts * tilts / points)
            root[p, p] = 1.0 / math.sqrt(information + 2.0 * share * (1.0 - share))
            step[p] = min(max(score * root[p, p] ** 2, -1.0), 1.0)
            length += score * step[p]
        # Steps that overshoot twofold still climb, but zigzag for ever.
        damping = 1.0 if iteration < FULL_STEPS else 0.5
        for j in range(size):
            step[j] *= damping
            theta[j] = min(max(theta[j] + step[j], likelihood.low[j]), likelihood.high[j])
        if length < (PEAK_STEP if peaked else LEAST_SQUARES_STEP):
            for j in range(size):
                multiply(root, root[j], covariance[j])
            return Fit(theta, covariance, root, conditional, noise, height + length / 2)
    return Fit(best, covariance, root, conditional, np.nan, np.nan)


@allocation_free
def _hold_on_bounds(
    likelihood: Likelihood,
    theta: Floats,
    ascent: Floats,
    lower: Floats,
    inverse: Floats,
    work: Floats,
) -> None:
    """A parameter that presses on its bound stays there, and the others move without it.

    Its `ascent` becomes zero, and `inverse` that of the others' factor. `work` is (p, 2p).
    """
    p, any_held = ascent.size, False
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
