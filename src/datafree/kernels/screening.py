"""A cheap stand-in for Eq. 14: the posterior of the model linearised at the nominal fit.

That posterior is Student's t, and follows from sums over the points. So moving one point costs the
same whatever their number.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.algebra import invert
from datafree.kernels.elementary import exp, log
from datafree.kernels.fitting import point_terms
from datafree.kernels.jit import inlined, lean
from datafree.kernels.likelihood import Likelihood
from datafree.kernels.statistics import Probes, has_threshold, is_bar, mismatch
from datafree.kernels.student import t_below


class Target(NamedTuple):
    delta: float  # δ of Eq. 19
    power: float  # on the nominal term of Eq. 14
    nominal: Floats  # (p,): β0
    tangents: Floats  # (quantities, 1 + p): each quantity at β0, and its gradient


class Workspace(NamedTuple):
    gram: Floats  # (p, p)
    inverse: Floats
    work: Floats  # (2, p)
    achieved: Floats  # (rows,): as last screened
    below: Floats  # (thresholds,)
    errors: Floats  # (rows,): the standard errors behind `achieved`
    offsets: Floats  # (rows,): by how many of those the exact statistics usually differ


# A point's terms: e², ln w, then p of row · e, p of ∇ ln w and p² of row · rowᵀ.
SQUARES, LOG_WIDTHS, VECTORS = 0, 1, 2


@inlined
def point_sums(
    likelihood: Likelihood, y: float, model: Floats, share: float, work: Floats, terms: Floats
) -> None:
    p = likelihood.parameters
    residual, width = point_terms(likelihood, y, model, share, work[0], work[1])
    terms[SQUARES], terms[LOG_WIDTHS] = residual * residual, log(width)
    for j in range(p):
        terms[VECTORS + j], terms[VECTORS + p + j] = work[1, j] * residual, work[0, j]
        for k in range(p):
            terms[VECTORS + (2 + j) * p + k] = work[1, j] * work[1, k]


@inlined
def nominal_term(sums: Floats, points: int, log_noise: float) -> float:
    """ln p(z | β0, ln σ_d), by Eq. 13."""
    return -sums[LOG_WIDTHS] - points * log_noise - 0.5 * sums[SQUARES] * exp(-2.0 * log_noise)


@inlined
def screen(
    sums: Floats,
    points: int,
    target: Target,
    probes: Probes,
    t_table: Floats,
    space: Workspace,
) -> float:
    """The linearised ln F_δ, less the power times the peak log likelihood."""
    gram, inverse, work, achieved, below, errors, offsets = space
    p = gram.shape[0]
    for j in range(p):
        for k in range(p):
            gram[j, k] = sums[VECTORS + (2 + j) * p + k]
    if not invert(gram, inverse):
        return -np.inf
    # work[0] is the least-squares step from β0, and work[1] the step to the peak.
    squares, leaning = sums[SQUARES], 0.0
    for j in range(p):
        work[0, j] = work[1, j] = 0.0
        for k in range(p):
            work[0, j] += inverse[j, k] * sums[VECTORS + k]
            work[1, j] += inverse[j, k] * sums[VECTORS + p + k]
        squares -= work[0, j] * sums[VECTORS + j]
    if not squares > 0.0:
        return -np.inf
    variance = squares / points
    for j in range(p):
        leaning += sums[VECTORS + p + j] * (work[0, j] - 0.5 * variance * work[1, j])
        work[1, j] = work[0, j] - variance * work[1, j]
    peak = -sums[LOG_WIDTHS] - leaning - 0.5 * points * (log(variance) + 1.0)

    threshold, last = 0, -1
    centre = marginal = 0.0
    noise_squared = squares / (points - p)
    for row in range(achieved.size):
        q, kind = probes.quantity[row], probes.kind[row]
        if q != last:
            last, centre, form = q, target.tangents[q, 0], 0.0
            for j in range(p):
                centre += target.tangents[q, 1 + j] * work[1, j]
                for k in range(p):
                    form += target.tangents[q, 1 + j] * inverse[j, k] * target.tangents[q, 1 + k]
            marginal = math.sqrt(noise_squared * form)
        error = math.sqrt(noise_squared / gram[q, q]) if probes.conditional[row] else marginal
        errors[row], middle = error, (0.0 if is_bar(kind) else centre) + offsets[row] * error
        achieved[row] = middle + probes.multiplier[row] * error
        if has_threshold(kind, probes.conditional[row]):
            below[threshold] = t_below(t_table, (probes.published[row] - middle) / error)
            threshold += 1
    return -target.delta * mismatch(probes, achieved, below) - target.power * peak


@lean
def rebuild(
    likelihood: Likelihood,
    state: Floats,
    share: float,
    models: Floats,
    work: Floats,
    terms: Floats,
    sums: Floats,
) -> None:
    """Every point's terms and their sums, afresh."""
    stride = (state.size - 2) // models.shape[0]
    for j in range(sums.size):
        sums[j] = 0.0
    for i in range(models.shape[0]):
        point_sums(likelihood, state[(i + 1) * stride - 1], models[i], share, work, terms[i])
        for j in range(sums.size):
            sums[j] += terms[i, j]
