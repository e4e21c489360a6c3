"""A Markov chain on designs: where the lost points lay, given the published bars.

For a design with Gram matrix G = JᵀJ and noise s, a bar is s √(aᵀG⁻¹a) for some direction a, or
s / √(aᵀGa) if it is conditional. The fit's value and the overall size of its bars are matched
exactly, by the residuals and by s. What is left of the predictive weight is
exp(−½ Σ (miss / tolerance)²), where a miss is ln(bar / published bar). Moving one point changes G
by rank two, so a move costs O(p²) whatever the number of points, and calls no model.
"""

from typing import NamedTuple

import numpy as np

from datafree.arrays import Flags, Floats, Ints
from datafree.kernels.algebra import copy, dot, invert, multiply, quadratic_form
from datafree.kernels.elementary import exp, log
from datafree.kernels.jit import entry, kernel, lean

# The share of moves that redraw a point anywhere in the range.
JUMPS = 0.2
# A design whose variances are this many times an even design's determines nothing. Leaving such
# designs out keeps G⁻¹ accurate under updates.
WORST_VARIANCE = 1e8


class Cells(NamedTuple):
    """The places where a point may lie: blocks of a regular grid over the unknown inputs."""

    rows: Floats  # (cells, p): the model's gradient
    levels: Floats  # (cells,): |f| over its typical size, which the noise may follow
    axes: int  # how many inputs are unknown
    side: int  # cells along each of them
    mixed: bool  # whether the noise's proportional share is unknown too


class Bars(NamedTuple):
    directions: Floats  # (bars, p)
    conditional: Flags  # (bars,)
    log_sizes: Floats  # (bars,): what to aim for
    tolerances: Floats  # (bars,)


class Design(NamedTuple):
    """The chain's state, changed in place."""

    cells: Ints  # (points,)
    share: Floats  # (1,): the noise at a point is s · (1 − share + share · level)
    fixed: int  # the first so many points do not move


class Trace(NamedTuple):
    inverse_gram: Floats  # (records, p, p)
    log_noise: Floats  # (records,): ln s
    misses: Floats  # (records, bars)


@lean
def _weighted_row(cells: Cells, cell: int, share: float, row: Floats) -> None:
    weight = 1.0 / (1.0 - share + share * cells.levels[cell])
    for j in range(row.size):
        row[j] = cells.rows[cell, j] * weight


@lean
def _trace(matrix: Floats) -> float:
    total = 0.0
    for j in range(matrix.shape[0]):
        total += matrix[j, j]
    return total


@kernel
def _factor(
    cells: Cells, bars: Bars, design: Design, share: float, inverse: Floats, forms: Floats
) -> bool:
    """Fill G⁻¹ and each bar's quadratic form afresh. False if G is singular."""
    p = inverse.shape[0]
    gram, row = np.zeros((p, p)), np.zeros(p)
    for cell in design.cells:
        _weighted_row(cells, cell, share, row)
        for j in range(p):
            for k in range(p):
                gram[j, k] += row[j] * row[k]
    if not invert(gram, inverse) or _trace(inverse) * design.cells.size > 2 * WORST_VARIANCE:
        return False
    for b in range(forms.size):
        forms[b] = quadratic_form(gram if bars.conditional[b] else inverse, bars.directions[b])
    return True


@lean
def _score(bars: Bars, forms: Floats, misses: Floats) -> tuple[float, float]:
    """The log weight, and the ln s that fits the bars best."""
    log_noise = weights = 0.0
    for b in range(forms.size):
        misses[b] = (-0.5 if bars.conditional[b] else 0.5) * log(forms[b]) - bars.log_sizes[b]
        weight = 1.0 / (bars.tolerances[b] * bars.tolerances[b])
        log_noise -= weight * misses[b]
        weights += weight
    log_noise /= weights
    score = 0.0
    for b in range(forms.size):
        misses[b] += log_noise
        score -= 0.5 * (misses[b] / bars.tolerances[b]) ** 2
    return score, log_noise


@lean
def _propose_cell(cells: Cells, cell: int, reach: float, rng: np.random.Generator) -> int:
    """A symmetric move along one input: a jump, or a step reflected at the range's ends."""
    stride = cells.side ** int(rng.random() * cells.axes)
    old = cell // stride % cells.side
    if rng.random() < JUMPS:
        new = int(rng.random() * cells.side)
    else:
        # Lengths spread over two decades, since some places are far more sensitive than others.
        length = 1 + int(reach * cells.side * exp(-4.6 * rng.random()))
        new = (old + length if rng.random() < 0.5 else old - length) % (2 * cells.side)
        if new >= cells.side:
            new = 2 * cells.side - 1 - new
    return cell + (new - old) * stride


@entry
def walk(
    cells: Cells,
    bars: Bars,
    design: Design,
    reach: float,
    sweeps: int,
    rng: np.random.Generator,
    trace: Trace,
) -> float:
    """Fill `trace`, making `sweeps` sweeps before each record. Returns the acceptance rate.

    `reach` is the longest local step, as a share of the range. Moves come in random order, so the
    chain is reversible. A singular starting design returns NaN.
    """
    p, count = cells.rows.shape[1], bars.log_sizes.size
    inverse, forms = np.zeros((p, p)), np.zeros(count)
    new_inverse, new_forms, misses = np.zeros((p, p)), np.zeros(count), np.zeros(count)
    added, removed, u, w = np.zeros(p), np.zeros(p), np.zeros(p), np.zeros(p)
    movable = design.cells.size - design.fixed if cells.axes else 0
    sites = movable + cells.mixed
    accepted = 0

    for record in range(trace.log_noise.size):
        for sweep in range(sweeps + 1):
            # Starting each sweep afresh keeps rounding errors from piling up.
            if not _factor(cells, bars, design, design.share[0], inverse, forms):
                return np.nan
            score, trace.log_noise[record] = _score(bars, forms, trace.misses[record])
            for _ in range(sites if sweep < sweeps else 0):
                site = int(rng.random() * sites)
                if site == movable:
                    share = design.share[0] + (rng.random() - 0.5) * 2 * exp(-6.0 * rng.random())
                    if not 0.0 < share < 1.0:
                        continue
                    if not _factor(cells, bars, design, share, new_inverse, new_forms):
                        continue
                    new_score = _score(bars, new_forms, misses)[0]
                    if not log(rng.random()) < new_score - score:
                        continue
                    design.share[0] = share
                    copy(new_inverse, inverse)
                else:
                    site += design.fixed
                    cell = _propose_cell(cells, design.cells[site], reach, rng)
                    _weighted_row(cells, cell, design.share[0], added)
                    _weighted_row(cells, design.cells[site], design.share[0], removed)
                    multiply(inverse, added, u)
                    multiply(inverse, removed, w)
                    # Woodbury: G⁻¹ falls by uu·uuᵀ + uw·(uwᵀ + wuᵀ) + ww·wwᵀ.
                    enter, leave = 1.0 + dot(added, u), 1.0 - dot(removed, w)
                    cross = dot(added, w)
                    ratio = enter * leave + cross * cross
                    if not ratio > 1e-6:
                        continue
                    uu, uw, ww = leave / ratio, cross / ratio, -enter / ratio
                    for b in range(count):
                        direction = bars.directions[b]
                        if bars.conditional[b]:
                            change = dot(direction, added) ** 2 - dot(direction, removed) ** 2
                        else:
                            du, dw = dot(direction, u), dot(direction, w)
                            change = -(uu * du * du + 2.0 * uw * du * dw + ww * dw * dw)
                        new_forms[b] = forms[b] + change
                    new_score = _score(bars, new_forms, misses)[0]
                    if not log(rng.random()) < new_score - score:
                        continue
                    fall = uu * dot(u, u) + 2.0 * uw * dot(u, w) + ww * dot(w, w)
                    if (_trace(inverse) - fall) * design.cells.size > WORST_VARIANCE:
                        continue
                    design.cells[site] = cell
                    for j in range(p):
                        along_u, along_w = uu * u[j] + uw * w[j], uw * u[j] + ww * w[j]
                        for k in range(p):
                            inverse[j, k] -= along_u * u[k] + along_w * w[k]
                score = new_score
                copy(new_forms, forms)
                accepted += 1
        copy(inverse, trace.inverse_gram[record])
    return accepted / max(1, trace.log_noise.size * sweeps * sites)
