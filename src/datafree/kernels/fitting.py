"""The best fit to a data set, by damped Gauss-Newton steps."""

import math
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.algebra import copy, dot, invert, multiply
from datafree.kernels.elementary import log
from datafree.kernels.jit import entry, lean
from datafree.kernels.likelihood import Data, Likelihood, call_model, logistic, root_weight

MOST_ITERATIONS = 200
FULL_STEPS = 50
# Squared lengths of a step, in standard errors, that end the search.
LEAST_SQUARES_STEP = 1e-8
PEAK_STEP = 2e-3


class Fit(NamedTuple):
    theta: Floats  # (coordinates,)
    covariance: Floats  # (coordinates, coordinates): s² (JᵀWJ)⁻¹, with s² = Σe² / (N − p)
    conditional: Floats  # (p,): each parameter's standard error with the others fixed
    noise: float  # s
    peak: float  # the log likelihood at `theta` and the best σ; NaN if the fit failed


@lean
def point_terms(
    likelihood: Likelihood, y: float, model: Floats, share: float, lean: Floats, row: Floats
) -> tuple[float, float]:
    """One point's residual e = (y − f)/w and width w, from `model`: f and then its gradient.

    Fills `lean` with ∇ ln w and `row` with −∇e.
    """
    slope = share / likelihood.level
    width = 1.0 - share + slope * abs(model[0])
    residual = (y - model[0]) / width
    for j in range(row.size):
        lean[j] = math.copysign(slope, model[0]) * model[1 + j] / width
        row[j] = model[1 + j] / width + residual * lean[j]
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
    covariance, conditional = np.zeros((size, size)), np.zeros(p)
    gram, inverse, model = np.zeros((p, p)), np.zeros((p, p)), np.zeros((points, 1 + p))
    row, lean, pull, leans = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p)
    copy(start, theta)
    highest = -np.inf

    for iteration in range(MOST_ITERATIONS):
        share = logistic(theta[p]) if free_share else likelihood.share if peaked else weights_share
        call_model(likelihood.gradient, data.x, points, theta, 1, model)
        squares = log_widths = tilts = tilt_squares = tilted_squares = 0.0
        for j in range(p):
            pull[j] = leans[j] = 0.0
            for k in range(p):
                gram[j, k] = 0.0
        for i in range(points):
            residual, width = point_terms(likelihood, data.y[i], model[i], share, lean, row)
            root = root_weight(data, i)
            for j in range(p):
                if not peaked:
                    row[j] -= residual * lean[j]
                    lean[j] = 0.0
                row[j] *= root
            residual *= root
            squares += residual * residual
            log_widths += log(width)
            for j in range(p):
                pull[j] += row[j] * residual
                leans[j] += lean[j]
                for k in range(p):
                    gram[j, k] += row[j] * row[k]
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
        if not (climbed and math.isfinite(height) and invert(gram, inverse)):
            if highest == -np.inf:
                break
            for j in range(size):
                theta[j] = 0.5 * (theta[j] + best[j])
            continue
        highest = height
        copy(theta, best)

        for j in range(p):
            pull[j] -= variance * leans[j]
            # A parameter that presses on its bound stays there, and the others move without it.
            if theta[j] <= likelihood.low[j] if pull[j] < 0.0 else theta[j] >= likelihood.high[j]:
                pull[j] = 0.0
        noise_squared = data.weight * squares / (total - p)
        for j in range(p):
            conditional[j] = math.sqrt(noise_squared / (data.weight * gram[j, j]))
            for k in range(p):
                covariance[j, k] = noise_squared * inverse[j, k] / data.weight
        _step_along_bounds(likelihood, theta, gram, inverse, pull, step)
        length = data.weight * dot(pull, step) / variance
        if free_share:
            score = data.weight * (tilted_squares / variance - tilts) + 1.0 - 2.0 * share
            information = 2.0 * data.weight * (tilt_squares - tilts * tilts / points)
            covariance[p, p] = 1.0 / (information + 2.0 * share * (1.0 - share))
            step[p] = min(max(score * covariance[p, p], -1.0), 1.0)
            length += score * step[p]
        # Steps that overshoot twofold still climb, but zigzag for ever.
        damping = 1.0 if iteration < FULL_STEPS else 0.5
        for j in range(size):
            step[j] *= damping
            theta[j] = min(max(theta[j] + step[j], likelihood.low[j]), likelihood.high[j])
        if length < (PEAK_STEP if peaked else LEAST_SQUARES_STEP):
            return Fit(
                theta, covariance, conditional, math.sqrt(noise_squared), height + length / 2
            )
    return Fit(best, covariance, conditional, np.nan, np.nan)


@lean
def _step_along_bounds(
    likelihood: Likelihood, theta: Floats, gram: Floats, inverse: Floats, pull: Floats, step: Floats
) -> None:
    """Solve gram · step = pull, but hold a parameter on its bound if `pull` is zero there."""
    held = False
    for j in range(pull.size):
        if pull[j] == 0.0 and not likelihood.low[j] < theta[j] < likelihood.high[j]:
            held = True
            for k in range(pull.size):
                if k != j:
                    gram[j, k] = gram[k, j] = 0.0
    if held:
        invert(gram, inverse)
    multiply(inverse, pull, step)
