"""How well a design gives the published numbers.

For a design with Gram matrix G = JᵀWJ and residual sd s, a bar is s √(aᵀG⁻¹a) for some direction
a. Each published number confines such a statistic to its rounding interval, and the penalty is
½ Σ (distance outside / softness)². Moving one site changes G by rank two, so it costs O(p²)
whatever the number of points.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, dot, invert, multiply, quadratic_form
from datafree.kernels.design_prior import DesignDraws, repeats
from datafree.kernels.elementary import log
from datafree.kernels.jit import allocation_free, entry, inlined
from datafree.support.arrays import Flags, Floats

# The statistics. Those up to NOISE are ln s plus a function of the design.
BAR, CONDITIONAL_BAR, UNEXPLAINED, NOISE, CORRELATION, AVERAGE, SPREAD = range(7)
# A design whose variances are this many times an even design's determines nothing. Leaving such
# designs out keeps G⁻¹ accurate under updates.
WORST_VARIANCE = 1e8
# Where `DesignSums.totals` holds Σw, Σwf and Σwf²; then Σv and Σv² of each summand v follow.
WEIGHT, OUTPUT, OUTPUT_SQUARED, SUMMANDS = range(4)

CONDITION = np.dtype(
    [
        ("statistic", np.int64),
        ("index", np.int64),  # of its first quadratic form, or of its summand
        ("low", float),  # the rounding interval, about the published number
        ("high", float),
        ("softness", float),
        ("size_weight", float),  # its weight in the overall size of the bars; these sum to 1
    ]
)
DESIGN = np.dtype(
    [
        ("points", np.int64),  # N, with the surviving points
        ("count_index", np.int64),  # which row of `MatchingProblem.published` holds for that N
        ("noise_fraction", float),  # of the noise that follows the signal
        (
            "bar_size",
            float,
        ),  # Σ size_weight · miss. It stands for ln s, which then follows every move.
        ("log_noise", float),
        ("penalty", float),  # infinite for a design that determines nothing
        ("log_weight", float),  # what the surviving points say of this design
    ]
)


class MatchingProblem(NamedTuple):
    """A site's terms are f, its whitened gradient, its summands, and the root of its weight."""

    conditions: Any  # (conditions,) of `CONDITION`
    published: Floats  # (counts, conditions)
    left: Floats  # (forms, p): a form is leftᵀG⁻¹right
    right: Floats
    conditional: Flags  # (forms,): or leftᵀG left
    largest_bar_size: float
    origin: float  # a typical f, from which its sums are taken
    level: float
    infers_noise_fraction: bool
    surviving_terms: Floats  # (survivors, terms)
    surviving_residuals: Floats  # (survivors,): y − f


class DesignSums(NamedTuple):
    inverse: Floats  # (p, p): G⁻¹
    forms: Floats
    totals: Floats
    lost_gram: Floats  # (p, p): the lost points' part of G; updated only beside survivors


class PenaltyWorkspace(NamedTuple):
    gram: Floats  # (p, p)
    other: Floats  # (p, p)
    row: Floats  # (p,)
    product: Floats  # (p,)
    surviving_gram: Floats  # (p, p): the survivors' part of G
    surviving_score: Floats  # (p,): Jᵀe over the survivors
    surviving_totals: Floats  # Σe² and Σ ln w over them
    misses: Floats  # (conditions,)


def penalty_workspace(target: MatchingProblem) -> tuple[DesignSums, DesignSums, PenaltyWorkspace]:
    forms, p = target.left.shape
    totals = SUMMANDS + 2 * (target.surviving_terms.shape[1] - p - 2)
    sums, trial = (DesignSums(*map(np.zeros, ((p, p), forms, totals, (p, p)))) for _ in range(2))
    shapes = ((p, p), (p, p), p, p, (p, p), p, 2, len(target.conditions))
    return sums, trial, PenaltyWorkspace(*map(np.zeros, shapes))


@inlined
def _tally(
    target: MatchingProblem,
    terms: Floats,
    share: float,
    count: float,
    row: Floats,
    sums: DesignSums,
) -> float:
    """Add `count` points to the totals and fill their weighted gradient. Returns 1 / width."""
    root = terms[-1] / (1.0 - share + share * abs(terms[0]) / target.level)
    for j in range(row.size):
        row[j] = root * terms[1 + j]
    weight, f = count * root * root, terms[0] - target.origin
    sums.totals[WEIGHT] += weight
    sums.totals[OUTPUT] += weight * f
    sums.totals[OUTPUT_SQUARED] += weight * f * f
    for j in range(terms.size - row.size - 2):
        summand = terms[1 + row.size + j]
        sums.totals[SUMMANDS + 2 * j] += count * summand
        sums.totals[SUMMANDS + 2 * j + 1] += count * summand * summand
    return root


@inlined
def _add_outer(matrix: Floats, vector: Floats, factor: float) -> None:
    for j in range(vector.size):
        scaled = factor * vector[j]
        for k in range(vector.size):
            matrix[j, k] += scaled * vector[k]


@inlined
def _clear(array: Floats) -> None:
    for i in range(array.size):
        array.flat[i] = 0.0


@allocation_free
def sum_afresh(
    target: MatchingProblem,
    points: int,
    share: float,
    terms: Floats,
    sums: DesignSums,
    work: PenaltyWorkspace,
) -> bool:
    """Of the sites with these `terms`, and the survivors. False if G is singular."""
    row, p, survivors = work.row, work.row.size, target.surviving_residuals.size
    _clear(sums.totals)
    _clear(sums.lost_gram)
    _clear(work.surviving_gram)
    _clear(work.surviving_score)
    _clear(work.surviving_totals)
    for i in range(survivors):
        root = _tally(target, target.surviving_terms[i], share, 1.0, row, sums)
        residual = root * target.surviving_residuals[i]
        _add_outer(work.surviving_gram, row, 1.0)
        for j in range(p):
            work.surviving_score[j] += row[j] * residual
        work.surviving_totals[0] += residual * residual
        work.surviving_totals[1] -= log(root)
    for i in range(terms.shape[0]):
        count = float(repeats(points - survivors, terms.shape[0], i))
        _tally(target, terms[i], share, count, row, sums)
        _add_outer(sums.lost_gram, row, count)
    for j in range(p):
        for k in range(p):
            work.gram[j, k] = sums.lost_gram[j, k] + work.surviving_gram[j, k]
    if not invert(work.gram, sums.inverse):
        return False
    for k in range(sums.forms.size):
        multiply(work.gram if target.conditional[k] else sums.inverse, target.right[k], row)
        sums.forms[k] = dot(target.left[k], row)
    return True


@inlined
def update_sums(
    target: MatchingProblem,
    terms: Floats,
    share: float,
    count: float,
    sums: DesignSums,
    work: PenaltyWorkspace,
) -> bool:
    """Add `count` points at a site, or remove them, by Sherman and Morrison's formula."""
    row, product = work.row, work.product
    _tally(target, terms, share, count, row, sums)
    for j in range(row.size):
        product[j] = dot(sums.inverse[j], row)
    ratio = 1.0 + count * dot(row, product)
    factor = -count / ratio
    _add_outer(sums.inverse, product, factor)
    for k in range(sums.forms.size):
        if target.conditional[k]:
            sums.forms[k] += count * dot(target.left[k], row) ** 2
        else:
            sums.forms[k] += factor * dot(target.left[k], product) * dot(target.right[k], product)
    if target.surviving_residuals.size:
        _add_outer(sums.lost_gram, row, count)
    return ratio > 1e-6


@inlined
def _statistic(condition: Any, sums: DesignSums, points: int, log_noise: float) -> float:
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
        explained = totals[OUTPUT_SQUARED] - totals[OUTPUT] ** 2 / totals[WEIGHT]
        return log_noise + 0.5 * log((points - sums.inverse.shape[0]) / explained)
    mean = totals[SUMMANDS + 2 * k] / points
    if condition.statistic == AVERAGE:
        return mean
    return 0.5 * log((totals[SUMMANDS + 2 * k + 1] - points * mean * mean) / (points - 1))


@allocation_free
def _log_determinant(matrix: Floats) -> float:
    """Of a positive definite matrix, which is overwritten."""
    total = 0.0
    for k in range(matrix.shape[0]):
        total += log(matrix[k, k])
        for i in range(k + 1, matrix.shape[0]):
            for j in range(k + 1, matrix.shape[0]):
                matrix[i, j] -= matrix[i, k] * matrix[k, j] / matrix[k, k]
    return total


@allocation_free
def _survivors_weight(
    lost: int, points: int, log_noise: float, sums: DesignSums, work: PenaltyWorkspace
) -> float:
    """ln p(survivors | design, s, fit). The lost points must cancel their pull on the fit.

    What is left of the sum of squares is then spread over a sphere of lost − p dimensions.
    """
    p = work.row.size
    if not invert(sums.lost_gram, work.other):
        return -np.inf
    spare = (points - p) * math.exp(2.0 * log_noise) - work.surviving_totals[0]
    spare -= quadratic_form(work.other, work.surviving_score)
    if not spare > 0.0:
        return -np.inf
    copy(sums.inverse, work.gram)
    volumes = _log_determinant(work.other) - _log_determinant(work.gram)
    sphere = 0.5 * (lost - p - 2) * log(spare) - (points - p - 2) * log_noise
    counts = math.lgamma(0.5 * (points - p)) - math.lgamma(0.5 * (lost - p))
    counts -= 0.5 * (points - p - 2) * log(float(points - p))
    return sphere + 0.5 * volumes - work.surviving_totals[1] + counts


@allocation_free
def score_of(
    target: MatchingProblem, design: Any, size: float, sums: DesignSums, work: PenaltyWorkspace
) -> tuple[float, float, float]:
    """The penalty, the survivors' log weight and ln s. Fills `work.misses`."""
    conditions, published, misses = (
        target.conditions,
        target.published[design.count_index],
        work.misses,
    )
    log_noise, variance = size, 0.0
    for k in range(conditions.size):
        if conditions[k].statistic <= NOISE:
            misses[k] = _statistic(conditions[k], sums, design.points, 0.0) - published[k]
            log_noise -= conditions[k].size_weight * misses[k]
    penalty = 0.0
    for k in range(conditions.size):
        condition = conditions[k]
        if condition.statistic <= NOISE:
            misses[k] += log_noise
        else:
            misses[k] = _statistic(condition, sums, design.points, log_noise) - published[k]
        outside = misses[k] - min(max(misses[k], condition.low), condition.high)
        penalty += 0.5 * (outside / condition.softness) ** 2
    for j in range(work.row.size):
        variance += sums.inverse[j, j]
    if not (penalty < np.inf and 0.0 < variance * design.points < WORST_VARIANCE):
        return np.inf, 0.0, log_noise
    survivors, log_weight = target.surviving_residuals.size, 0.0
    if survivors:
        lost = design.points - survivors
        log_weight = _survivors_weight(lost, design.points, log_noise, sums, work)
    return penalty, log_weight, log_noise


@entry
def score_designs(
    target: MatchingProblem,
    designs: Any,
    layouts: DesignDraws,
    terms: Floats,
    space: tuple[DesignSums, DesignSums, PenaltyWorkspace],
    inverses: Floats,
    misses: Floats,
    totals: Floats,
) -> None:
    """Score each design, and fill its G⁻¹, its misses and its totals."""
    sums, _, work = space
    for n in range(designs.size):
        design, own = designs[n], terms[n, : layouts.support_size[n]]
        design.penalty = np.inf
        if sum_afresh(target, design.points, design.noise_fraction, own, sums, work):
            score = score_of(target, design, design.bar_size, sums, work)
            design.penalty, design.log_weight, design.log_noise = score
            copy(sums.inverse, inverses[n])
            copy(work.misses, misses[n])
            copy(sums.totals, totals[n])
