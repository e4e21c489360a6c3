"""The penalty that says how far a design is from meeting the matching conditions.

For a design with Gram matrix G = JᵀWJ and residual sd s, the Fisher information is G / s², and a
bar is s √(aᵀG⁻¹a) for some direction a. Each published number confines such a statistic to its
rounding interval, and the penalty is ½ Σ (distance outside / softness)². Moving one support point
changes G by rank two, so it costs O(p²) whatever the number of points.

A support point's terms are f, its whitened gradient, its summands, and the square root of its
weight in the fit. A summand is a function of the inputs whose mean or sd was published.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, dot, invert, multiply, quadratic_form
from datafree.kernels.design_prior import DesignDraws, points_at
from datafree.kernels.elementary import log, square
from datafree.kernels.jit import allocation_free, entry, inlined, short_loops
from datafree.support.arrays import Flags, Floats

# The kinds of matching condition. Those up to NOISE are ln s plus a function of the design.
BAR, CONDITIONAL_BAR, UNEXPLAINED, NOISE, CORRELATION, AVERAGE, SPREAD = range(7)
# A design whose variances are this many times an even design's determines nothing. Leaving such
# designs out keeps G⁻¹ accurate under updates.
WORST_VARIANCE = 1e8
# Where `DesignSums.totals` holds Σw, Σwf and Σwf²; then Σv and Σv² of each summand v follow.
WEIGHT, OUTPUT, OUTPUT_SQUARED, SUMMANDS = range(4)

# One matching condition.
CONDITION = np.dtype(
    [
        ("statistic", np.int64),
        ("index", np.int64),  # of its first quadratic form, or of its summand
        ("low", float),  # the rounding interval, about the published number
        ("high", float),
        ("softness", float),  # the sd of the penalty outside that interval
        ("size_weight", float),  # its weight in the overall size of the bars; these sum to 1
    ]
)
# One design's size and noise, and its score. Its support points are in a `DesignDraws`.
DESIGN = np.dtype(
    [
        ("points", np.int64),  # N, with the surviving points
        ("count_index", np.int64),  # which row of `MatchingProblem.published` holds for that N
        ("noise_fraction", float),
        ("bar_size", float),  # Σ size_weight · miss. It stands for ln s, which then follows moves.
        ("log_noise", float),
        ("penalty", float),  # infinite for a design that determines nothing
        ("log_weight", float),  # what the surviving points say of this design
    ]
)


class MatchingProblem(NamedTuple):
    """The matching conditions that designs must meet, and the points that survive of the data."""

    conditions: Any  # (conditions,) of `CONDITION`
    published: Floats  # (counts, conditions)
    left: Floats  # (forms, p): a form is leftᵀG⁻¹right
    right: Floats
    conditional: Flags  # (forms,): or leftᵀG left
    largest_bar_size: float  # the bound of the flat prior on a design's `bar_size`
    origin: float  # a typical f, from which its sums are taken
    level: float  # as in `Likelihood`
    infers_noise_fraction: bool
    surviving_terms: Floats  # (survivors, terms)
    surviving_residuals: Floats  # (survivors,): y − f


class DesignSums(NamedTuple):
    """The sums over one design's points, from which all its matching conditions follow."""

    inverse: Floats  # (p, p): G⁻¹
    forms: Floats
    totals: Floats
    lost_gram: Floats  # (p, p), lower: the lost points' part of G; updated only beside survivors


class PenaltyWorkspace(NamedTuple):
    """The arrays that scoring a design works in, with the surviving points' sums."""

    gram: Floats  # (p, p)
    lost_inverse: Floats  # (p, p)
    row: Floats  # (p,)
    product: Floats  # (p,)
    surviving_gram: Floats  # (p, p), lower: the survivors' part of G
    surviving_score: Floats  # (p,): Jᵀe over the survivors
    surviving_totals: Floats  # Σe² and Σ ln w over them
    misses: Floats  # (conditions,)


def penalty_workspace(problem: MatchingProblem) -> tuple[DesignSums, DesignSums, PenaltyWorkspace]:
    """Allocate the arrays for scoring how well designs meet the matching conditions.

    They are the sums over a design's points, the same for a proposed design, and scratch space.
    """
    forms, p = problem.left.shape
    totals = SUMMANDS + 2 * (problem.surviving_terms.shape[1] - p - 2)
    sums, trial = (
        DesignSums(
            inverse=np.zeros((p, p)),
            forms=np.zeros(forms),
            totals=np.zeros(totals),
            lost_gram=np.zeros((p, p)),
        )
        for _ in range(2)
    )
    work = PenaltyWorkspace(
        gram=np.zeros((p, p)),
        lost_inverse=np.zeros((p, p)),
        row=np.zeros(p),
        product=np.zeros(p),
        surviving_gram=np.zeros((p, p)),
        surviving_score=np.zeros(p),
        surviving_totals=np.zeros(2),
        misses=np.zeros(len(problem.conditions)),
    )
    return sums, trial, work


@inlined
def _add_to_totals(
    problem: MatchingProblem,
    terms: Floats,
    noise_fraction: float,
    count: float,
    row: Floats,
    sums: DesignSums,
) -> float:
    """Add `count` points at one support point to the sums behind a design's R², means and sds.

    `terms` holds the model's output f there, its gradient in the parameters, the functions of the
    inputs whose means or sds were published, and the square root of the point's weight in the fit.
    Returns that root divided by the noise's relative size, and fills `row` with the gradient times
    it.
    """
    short_loops()
    inverse_width = terms[-1] / (
        1.0 - noise_fraction + noise_fraction * abs(terms[0]) / problem.level
    )
    for j in range(row.size):
        row[j] = inverse_width * terms[1 + j]
    weight, f = count * inverse_width * inverse_width, terms[0] - problem.origin
    sums.totals[WEIGHT] += weight
    sums.totals[OUTPUT] += weight * f
    sums.totals[OUTPUT_SQUARED] += weight * f * f
    for j in range(terms.size - row.size - 2):
        summand = terms[1 + row.size + j]
        sums.totals[SUMMANDS + 2 * j] += count * summand
        sums.totals[SUMMANDS + 2 * j + 1] += count * summand * summand
    return inverse_width


@inlined
def _add_outer(matrix: Floats, vector: Floats, factor: float) -> None:
    """Add `factor` times the outer product of `vector` with itself to a lower triangle."""
    short_loops()
    for j in range(vector.size):
        scaled = factor * vector[j]
        for k in range(j + 1):
            matrix[j, k] += scaled * vector[k]


@inlined
def _clear(array: Floats) -> None:
    for i in range(array.size):
        array.flat[i] = 0.0


@allocation_free
def compute_sums(
    problem: MatchingProblem,
    points: int,
    noise_fraction: float,
    terms: Floats,
    sums: DesignSums,
    work: PenaltyWorkspace,
) -> bool:
    """Compute from scratch the sums over a design's points that give its bars and statistics.

    They are the inverse of G = JᵀWJ, the quadratic forms in it that give the bars, and the totals
    for R², means and sds. `terms` has the model's output and gradient at each support point, and
    the surviving points are added to those. Returns False if G is singular.
    """
    short_loops()
    row, p, survivors = work.row, work.row.size, problem.surviving_residuals.size
    _clear(sums.totals)
    _clear(sums.lost_gram)
    _clear(work.surviving_gram)
    _clear(work.surviving_score)
    _clear(work.surviving_totals)
    for i in range(survivors):
        inverse_width = _add_to_totals(
            problem, problem.surviving_terms[i], noise_fraction, 1.0, row, sums
        )
        residual = inverse_width * problem.surviving_residuals[i]
        _add_outer(work.surviving_gram, row, 1.0)
        for j in range(p):
            work.surviving_score[j] += row[j] * residual
        work.surviving_totals[0] += residual * residual
        work.surviving_totals[1] -= log(inverse_width)
    for i in range(terms.shape[0]):
        count = points_at(points - survivors, terms.shape[0], i)
        _add_to_totals(problem, terms[i], noise_fraction, count, row, sums)
        _add_outer(sums.lost_gram, row, count)
    for j in range(p):
        for k in range(j + 1):
            work.gram[j, k] = work.gram[k, j] = sums.lost_gram[j, k] + work.surviving_gram[j, k]
    if not invert(work.gram, sums.inverse):
        return False
    for k in range(sums.forms.size):
        multiply(work.gram if problem.conditional[k] else sums.inverse, problem.right[k], row)
        sums.forms[k] = dot(problem.left[k], row)
    return True


@inlined
def update_sums(
    problem: MatchingProblem,
    terms: Floats,
    noise_fraction: float,
    count: float,
    sums: DesignSums,
    work: PenaltyWorkspace,
) -> bool:
    """Update the sums that give a design's bars, as `count` points join one support point.

    A negative `count` removes points. The inverse of G = JᵀWJ follows by Sherman and Morrison's
    formula, which is cheaper than starting again. Returns False if G becomes nearly singular.
    """
    short_loops()
    row, product = work.row, work.product
    _add_to_totals(problem, terms, noise_fraction, count, row, sums)
    for j in range(row.size):
        product[j] = dot(sums.inverse[j], row)
    ratio = 1.0 + count * dot(row, product)
    factor = -count / ratio
    for j in range(row.size):
        scaled = factor * product[j]
        for k in range(j + 1):
            sums.inverse[j, k] = sums.inverse[k, j] = sums.inverse[j, k] + scaled * product[k]
    for k in range(sums.forms.size):
        vector, scale = (row, count) if problem.conditional[k] else (product, factor)
        left = right = 0.0
        for j in range(row.size):
            left += problem.left[k, j] * vector[j]
            right += problem.right[k, j] * vector[j]
        sums.forms[k] += scale * left * right
    if problem.surviving_residuals.size:
        _add_outer(sums.lost_gram, row, count)
    return ratio > 1e-6


@inlined
def _condition_value(condition: Any, sums: DesignSums, points: int, log_noise: float) -> float:
    """The number that a design gives for one matching condition, on the scale of its penalty.

    Bars, the residual sd and an input's sd are in their logarithm, and a correlation is Fisher's z.
    R² is ½ ln(unexplained / explained sum of squares), and a mean is itself.
    """
    k, totals = condition.index, sums.totals
    if condition.statistic == BAR:
        return log_noise + 0.5 * log(sums.forms[k])
    if condition.statistic == CONDITIONAL_BAR:
        return log_noise - 0.5 * log(sums.forms[k])
    if condition.statistic == NOISE:
        return log_noise
    if condition.statistic == CORRELATION:
        largest = math.sqrt(sums.forms[k + 1] * sums.forms[k + 2])
        return 0.5 * log((largest + sums.forms[k]) / (largest - sums.forms[k]))
    if condition.statistic == UNEXPLAINED:
        explained = totals[OUTPUT_SQUARED] - square(totals[OUTPUT]) / totals[WEIGHT]
        return log_noise + 0.5 * log((points - sums.inverse.shape[0]) / explained)
    mean = totals[SUMMANDS + 2 * k] / points
    if condition.statistic == AVERAGE:
        return mean
    return 0.5 * log((totals[SUMMANDS + 2 * k + 1] - points * mean * mean) / (points - 1))


@allocation_free
def _log_determinant(matrix: Floats) -> float:
    """The log determinant of a positive definite matrix, which is overwritten."""
    short_loops()
    total = 0.0
    for k in range(matrix.shape[0]):
        total += log(matrix[k, k])
        for i in range(k + 1, matrix.shape[0]):
            for j in range(k + 1, matrix.shape[0]):
                matrix[i, j] -= matrix[i, k] * matrix[k, j] / matrix[k, k]
    return total


@allocation_free
def _survivors_log_weight(
    lost: int, points: int, log_noise: float, sums: DesignSums, work: PenaltyWorkspace
) -> float:
    """The log likelihood of the surviving points, given a design, its residual sd and the fit.

    The lost points must cancel the survivors' pull on the fit. What is left of the sum of squares
    is then spread over a sphere of lost − p dimensions. If nothing is left, the result is −∞.
    """
    short_loops()
    p = work.row.size
    if not invert(sums.lost_gram, work.lost_inverse):
        return -np.inf
    remaining_squares = (points - p) * math.exp(2.0 * log_noise) - work.surviving_totals[0]
    remaining_squares -= quadratic_form(work.lost_inverse, work.surviving_score)
    if not remaining_squares > 0.0:
        return -np.inf
    copy(sums.inverse, work.gram)
    volumes = _log_determinant(work.lost_inverse) - _log_determinant(work.gram)
    sphere = 0.5 * (lost - p - 2) * log(remaining_squares) - (points - p - 2) * log_noise
    counts = math.lgamma(0.5 * (points - p)) - math.lgamma(0.5 * (lost - p))
    counts -= 0.5 * (points - p - 2) * log(float(points - p))
    return sphere + 0.5 * volumes - work.surviving_totals[1] + counts


@allocation_free
def design_score(
    problem: MatchingProblem, design: Any, bar_size: float, sums: DesignSums, work: PenaltyWorkspace
) -> tuple[float, float, float]:
    """Score how well a design meets the matching conditions and suits the surviving points.

    Returns its penalty, the surviving points' log likelihood, and its log residual sd. The penalty
    is a Gaussian tolerance around each rounding interval, as in approximate Bayesian computation:

        penalty = ½ Σₖ (distance of missₖ from [lowₖ, highₖ] / softnessₖ)².

    It is infinite for a design that determines nothing.

    Args:
        problem: The matching conditions and the surviving points.
        design: The design's record, of dtype `DESIGN`.
        bar_size: The weighted mean miss of the conditions that scale with the residual sd, which is
            set so as to give this.
        sums: The design's sums, from `compute_sums` or `update_sums`.
        work: The work arrays. Its `misses` get each condition's miss.
    """
    short_loops()
    conditions = problem.conditions
    published = problem.published[design.count_index]
    misses = work.misses
    log_noise = bar_size
    variance = 0.0
    for k in range(conditions.size):
        if conditions[k].statistic <= NOISE:
            misses[k] = _condition_value(conditions[k], sums, design.points, 0.0) - published[k]
            log_noise -= conditions[k].size_weight * misses[k]
    penalty = 0.0
    for k in range(conditions.size):
        condition = conditions[k]
        if condition.statistic <= NOISE:
            misses[k] += log_noise
        else:
            misses[k] = _condition_value(condition, sums, design.points, log_noise) - published[k]
        outside = misses[k] - min(max(misses[k], condition.low), condition.high)
        penalty += 0.5 * square(outside / condition.softness)
    for j in range(work.row.size):
        variance += sums.inverse[j, j]
    if not (penalty < np.inf and 0.0 < variance * design.points < WORST_VARIANCE):
        return np.inf, 0.0, log_noise
    survivors = problem.surviving_residuals.size
    log_weight = 0.0
    if survivors:
        lost = design.points - survivors
        log_weight = _survivors_log_weight(lost, design.points, log_noise, sums, work)
    return penalty, log_weight, log_noise


@entry
def score_designs(
    problem: MatchingProblem,
    designs: Any,
    draws: DesignDraws,
    terms: Floats,
    space: tuple[DesignSums, DesignSums, PenaltyWorkspace],
    inverses: Floats,
    misses: Floats,
    totals: Floats,
) -> None:
    """Score how well each design meets the matching conditions, and record it in `designs`.

    A record gets the penalty for missing them, the surviving points' log likelihood and the log
    residual sd. The design's rows of `inverses`, `misses` and `totals` get (JᵀWJ)⁻¹, its misses and
    its sums over points. If JᵀWJ is singular, the penalty is infinite and those rows are left
    alone.
    """
    short_loops()
    sums, _, work = space
    for n in range(designs.size):
        design, own_terms = designs[n], terms[n, : draws.support_size[n]]
        design.penalty = np.inf
        if compute_sums(problem, design.points, design.noise_fraction, own_terms, sums, work):
            score = design_score(problem, design, design.bar_size, sums, work)
            design.penalty, design.log_weight, design.log_noise = score
            copy(sums.inverse, inverses[n])
            copy(work.misses, misses[n])
            copy(sums.totals, totals[n])
