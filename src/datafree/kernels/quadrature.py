"""Integrals over a data posterior by quasi-Monte Carlo importance sampling, with no chain.

Fixed quasi-random nodes of a heavy-tailed t distribution are centred and whitened at the data set's
own fit, bent to follow a curved ridge, and weighted by the posterior. A linear model's posterior is
Student's t, whose tails are known, so the nodes need only measure the difference from it. They are
added in doublings until that difference is resolved.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import multiply
from datafree.kernels.elementary import exp, log, square
from datafree.kernels.fitting import Fit
from datafree.kernels.jit import allocation_free, inlined, kernel
from datafree.kernels.likelihood import (
    BLOCK,
    Data,
    Likelihood,
    add_misfit,
    call_model,
    integrate_noise,
    scratch_rows,
)
from datafree.support.arrays import Floats, Ints

# An indicator is smoothed over this many standard errors, which nodes integrate far better.
# The known tail of the t distribution cancels the bias.
RAMP = 0.4
# The least value that 1 + bend · (θ − origin) is given, since the bend has a pole at zero.
NEAR_POLE = 0.02
# The links, which turn the model's output into a prediction.
AS_IS, EXPONENTIAL, LOGARITHM = 0, 1, 2


@inlined
def t_below(table: Floats, t: float) -> float:
    """The probability that Student's t is below `t`, interpolated in a table.

    The table holds the distribution function on an even grid in u = t / (1 + |t|), from −1 to 1.
    """
    position = 0.5 * (1.0 + t / (1.0 + abs(t))) * (table.size - 1)
    if not 0.0 <= position < table.size - 1:
        return 1.0 if t > 0.0 else 0.0
    cell = int(position)
    return table[cell] + (position - cell) * (table[cell + 1] - table[cell])


@allocation_free
def t_quantile(table: Floats, probability: float) -> float:
    """The quantile of Student's t at a probability, by inverting the table of `t_below`."""
    probability = min(max(probability, 1e-9), 1.0 - 1e-9)
    low, high = 0, table.size - 1
    while high - low > 1:
        middle = (low + high) // 2
        if table[middle] <= probability:
            low = middle
        else:
            high = middle
    position = low + (probability - table[low]) / (table[high] - table[low])
    u = 2.0 * position / (table.size - 1) - 1.0
    return u / (1.0 - abs(u))


class QuadratureRule(NamedTuple):
    """The standard nodes that serve all data sets of one size, their bend, and when to stop."""

    nodes: Floats  # (blocks, coordinates, BLOCK), standardised
    log_volumes: Floats  # (blocks, BLOCK): −ln of the nodes' density
    student: Floats  # (blocks, BLOCK): the weights that a linear model would give
    t_table: Floats  # for N − p degrees of freedom; see `t_below`
    start: Floats  # (coordinates,): where fits begin
    # θ = centre + (exp(κu) − 1)/κ, which is straight in ln(1 + bend · (θ − origin)).
    bend: Floats  # (coordinates,): κ, for a centre at `origin`
    origin: Floats
    least_blocks: int  # that are always used
    accuracy: float  # see `_has_converged`


class Integrands(NamedTuple):
    """The quantities whose posterior moments are wanted, and the thresholds for their tails.

    The quantities are the parameters, functions of them, and the model at `x`, in that order.
    """

    derived: Ints  # (functions, 2): the addresses of their `values` and `gradient`
    x: Floats  # (predictions, inputs)
    link: int  # what turns the model's output into a prediction
    quantity: Ints  # (thresholds,)
    threshold: Floats  # (thresholds,)


class Integrals(NamedTuple):
    """Each quantity's posterior mean and sd, the tails' probabilities, and the nodes they took."""

    mean: Floats  # (quantities,)
    sd: Floats  # (quantities,)
    below: Floats  # (thresholds,): the posterior probability below each (Eqs. 17, 18)
    nodes: int
    effective_nodes: float


@inlined
def linked(link: int, output: float) -> float:
    """The prediction for one output of the model: itself, its exponential or its logarithm."""
    return output if link == AS_IS else exp(output) if link == EXPONENTIAL else log(output)


@allocation_free
def _transform_nodes(
    likelihood: Likelihood,
    rule: QuadratureRule,
    block: int,
    centre: Floats,
    bends: Floats,
    shift: Floats,
    cholesky: Floats,
    straight: Floats,
    theta: Floats,
    log_volume: Floats,
) -> None:
    """Turn a block of standard quasi-random nodes into parameter values for importance sampling.

    They are placed around one data set's fit, to integrate over its data posterior. `straight` gets
    the nodes times the fit's Cholesky factor, `theta` gets those bent along the ridge, and
    `log_volume` the logarithm of the volume that each stands for. A node outside the prior's bounds
    moves to the centre and has no volume.
    """
    for m in range(BLOCK):
        log_volume[m] = rule.log_volumes[block, m]
    for j in range(centre.size):
        u, out = straight[j], theta[j]
        for m in range(BLOCK):
            u[m] = 0.0
        for k in range(j + 1):
            factor, standard = cholesky[j, k], rule.nodes[block, k]
            for m in range(BLOCK):
                u[m] += factor * standard[m]
        bend, middle, offset = bends[j], centre[j], shift[j]
        if bend == 0.0:
            for m in range(BLOCK):
                out[m] = middle + offset + u[m]
        else:
            for m in range(BLOCK):
                out[m] = middle + (exp(bend * (offset + u[m])) - 1.0) / bend
                log_volume[m] += bend * (offset + u[m])
        low, high = likelihood.low[j], likelihood.high[j]
        for m in range(BLOCK):
            inside = (low <= out[m]) & (out[m] <= high)
            log_volume[m] = log_volume[m] if inside else -np.inf
            out[m] = out[m] if inside else middle


@inlined
def _has_converged(rule: QuadratureRule, blocks: int, distance_squared: float) -> bool:
    """Whether importance sampling of a data posterior has used enough blocks of nodes to stop.

    It may stop only at a power of two. Student's t is its control variate, so the error of its tail
    probabilities grows with `distance_squared`, between the nodes' weights under the two.
    """
    doubled = blocks >= rule.least_blocks and blocks & (blocks - 1) == 0
    return doubled and distance_squared < square(rule.accuracy) * math.sqrt(blocks)


@kernel
def integrate(
    likelihood: Likelihood,
    data: Data,
    rule: QuadratureRule,
    fit: Fit,
    integrands: Integrands,
    values: Floats,
) -> Integrals:
    """Compute the means, sds and tail probabilities of quantities under one data posterior.

    This is importance sampling (Geweke 1989) on quasi-random nodes θₘ of density q:

        E g = Σ wₘ g(θₘ) / Σ wₘ,   wₘ = p(θₘ | data) / q(θₘ).

    A parameter's tail (Eqs. 17, 18) has a control variate. It gains the exact tail of Student's t,
    less what the same nodes give for that tail.

    Args:
        likelihood: The model, its noise and the prior's bounds.
        data: The data set.
        rule: The standard nodes for this number of points.
        fit: The posterior's peak.
        integrands: The quantities, and the thresholds below which a probability is wanted.
        values: Each quantity at the peak.
    """
    p, size, count = likelihood.parameters, fit.theta.size, integrands.threshold.size
    quantities, points = values.size, data.y.size * data.weight
    cholesky = fit.cholesky
    shift = np.zeros(size)
    bends = np.zeros(size)
    mean, sd, below = np.zeros(quantities), np.zeros(quantities), np.zeros(count)
    for j in range(size):
        bends[j] = rule.bend[j] / max(
            1.0 + rule.bend[j] * (fit.theta[j] - rule.origin[j]), NEAR_POLE
        )
    multiply(fit.covariance, bends, shift)  # Bending tilts the density by exp(κ·u).

    # A threshold on a parameter is a threshold on its straight coordinate, in standard errors.
    edges, student_below = np.zeros(count), np.zeros(count)
    for k in range(count):
        j = integrands.quantity[k]
        if j < p:
            edge, bend = integrands.threshold[k] - fit.theta[j], bends[j]
            edge = edge if bend == 0.0 else log(max(1.0 + bend * edge, 1e-300)) / bend
            edges[k] = (edge - shift[j]) / math.sqrt(fit.covariance[j, j])

    own = 4 + scratch_rows(likelihood, data)
    work = np.empty((2 * size + own + quantities - p, BLOCK))
    straight, theta, rest = work[:size], work[size : 2 * size], work[2 * size :]
    sums, weight, log_volume = rest[:2], rest[2], rest[3]
    scratch, predictions = rest[4:own], rest[own:]
    total = squared = student_total = student_squared = overlap = top = 0.0
    blocks = below.size - count  # Zero. A literal would compile `_transform_nodes` a second time.
    while blocks < rule.nodes.shape[0]:
        student = rule.student[blocks]
        _transform_nodes(
            likelihood, rule, blocks, fit.theta, bends, shift, cholesky, straight, theta, log_volume
        )
        add_misfit(likelihood, data, theta, sums, scratch)
        integrate_noise(likelihood, points, sums, weight)
        if blocks == 0:
            top = -np.inf
            for m in range(BLOCK):
                top = weight[m] if weight[m] > top else top
        for m in range(BLOCK):
            weight[m] = exp(weight[m] - top + log_volume[m])
        for m in range(BLOCK):
            total += weight[m]
            squared += weight[m] * weight[m]
            student_total += student[m]
            student_squared += student[m] * student[m]
            overlap += weight[m] * student[m]

        if quantities > p:
            derived, x = integrands.derived.shape[0], integrands.x
            for k in range(derived):
                call_model(integrands.derived[k, 0], x, 1, theta, BLOCK, predictions[k])
            if x.shape[0]:
                call_model(likelihood.values, x, x.shape[0], theta, BLOCK, predictions[derived])
            for q in range(p, quantities):
                out = predictions[q - p]
                link = AS_IS if q < p + derived else integrands.link
                for m in range(BLOCK):
                    value = linked(link, out[m])
                    out[m] = value if abs(value) < np.inf else values[q]
        for q in range(quantities):
            out = theta[q] if q < p else predictions[q - p]
            middle = values[q]
            first = second = 0.0
            for m in range(BLOCK):
                first += weight[m] * (out[m] - middle)
                second += weight[m] * square(out[m] - middle)
            mean[q] += first
            sd[q] += second
        for k in range(count):
            q, posterior_mass, student_mass = integrands.quantity[k], 0.0, 0.0
            if q < p:
                u = straight[q]
                steepness = 1.0 / (RAMP * math.sqrt(fit.covariance[q, q]))
                level = 0.5 + edges[k] / RAMP
                for m in range(BLOCK):
                    step = level - steepness * u[m]
                    step = 0.0 if step < 0.0 else step
                    step = 1.0 if step > 1.0 else step
                    posterior_mass += weight[m] * step
                    student_mass += student[m] * step
            else:
                out, threshold = predictions[q - p], integrands.threshold[k]
                for m in range(BLOCK):
                    posterior_mass += weight[m] if out[m] < threshold else 0.0
            below[k] += posterior_mass
            student_below[k] += student_mass

        blocks += 1
        distance_squared = squared / square(total) + student_squared / square(student_total)
        if _has_converged(rule, blocks, distance_squared - 2.0 * overlap / (total * student_total)):
            break

    for q in range(quantities):
        offset = mean[q] / total
        mean[q], sd[q] = values[q] + offset, math.sqrt(sd[q] / total - offset * offset)
    for k in range(count):
        below[k] /= total
        if integrands.quantity[k] < p:
            below[k] += t_below(rule.t_table, edges[k]) - student_below[k] / student_total
    return Integrals(mean, sd, below, blocks * BLOCK, total * total / squared)
