"""The prior on where the lost points lay, and the moves that keep it.

Each input of each site has a normal latent value

    v = μ + κ · (√(1 − λ²) g + λ z),

where g spaces the sites evenly and z is a standard normal that may share factors with the other
inputs. So λ runs from regular to scattered, μ crowds the sites to one side, and κ to the middle or
to both ends. The logistic function turns v into a share of the range, on a linear or logarithmic
scale. Cutting a normal gives λ = 0, μ = 0 and the like a chance of their own, and yet lets a design
move from one habit to another. All comes from standard normals, which the preconditioned
Crank-Nicolson move (Cotter et al. 2013) turns without changing their distribution.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.kernels.algebra import copy
from datafree.kernels.elementary import exp, log
from datafree.kernels.jit import entry, inlined, lean
from datafree.kernels.moments import extremes, match_moments, repeats

# How a column's latent values become inputs: stretched to reach the range's ends; anywhere in the
# range; at levels; at levels with known counts; or pinned, and then bent to a known mean and sd.
# From COUNTED on, one site cannot move without the others.
PINNED, UNIFORM, LEVELS, COUNTED, MATCHED = range(5)
# A column's standard normals. Those from SCALE to HIGH_END map latent values to the input; the
# loadings on the factors come last.
SCALE, TAILS, MEAN, SD, LOW_END, HIGH_END = range(6)
JITTER, TILT, SHIFT, SPREAD, STRENGTH, LOADINGS = range(6, 12)
# A frame holds a column's least and greatest latent values; then, for its low and its high end, the
# logistic function of those, the end itself and the gap inside it; and then its scale and tails.
LEAST, MOST, FIRST, FROM, GAP, BEND, STRETCH, PINCH, FRAME_SIZE = 0, 1, 2, 4, 6, 8, 9, 10, 11
# The logistic function of this multiple of a standard normal is uniform within 1%.
LOGISTIC_SCALE = 1.7
# The sd of the logarithm of an input's loadings, which takes correlations from 0.01 to 0.99.
STRENGTH_SD = 1.2

# What one design drew for one input, and keeps. A pair is the mean and sd of a normal.
COLUMN = np.dtype(
    [
        ("input", np.int64),
        ("kind", np.int64),
        ("points", np.int64),  # that the sites stand for
        ("steps", np.int64),  # how many settings the input has; zero for any number
        ("rotation", float),  # site i's even share is the fraction of (i + ½) times this
        ("jitter", float, 2),  # λ, once cut to between 0 and 1
        ("tilt", float, 2),  # the sd of μ, and twice that of ln κ, once cut at 0
        ("spread", float),  # the median of κ
        ("tails", float, 2),  # ln of how much closer the middle sites draw together, once cut at 0
        ("coupling", float),  # the median size of the first loading, beside an own part of 1
        ("scale", float, 2),  # from linear to logarithmic, once cut to between 0 and 1
        ("log_ratio", float),  # of the widest spacing to the narrowest, on a logarithmic scale
        ("ends", float, 2),  # the range
        ("rooms", float, (2, 2)),  # at each end, how far inside and outside it a point may lie
        ("exact", float),  # a point lies at an end while that end's normal is within ± this
        ("gap", float),  # or, one time in ten, up to this share of the range inside it
        ("moments", float, (2, 2)),  # the published mean and sd, each with its rounding
    ]
)
# A standard normal exceeds this one time in ten.
TENTH = 1.28


class Layouts(NamedTuple):
    """A population of designs. Each uses only the first so many of the arrays' sites."""

    sites: Ints  # (designs,)
    columns: Any  # (designs, columns) of `COLUMN`: one for each input that is not known
    shapes: Floats  # (designs, columns, LOADINGS + factors)
    factors: Floats  # (designs, factors, sites)
    latent: Floats  # (designs, columns, sites)
    x: Floats  # (designs, sites, inputs)


class Moves(NamedTuple):
    """A proposal for each site of each design, to be taken all together or one at a time."""

    layouts: Layouts
    partner: Ints  # (designs, sites): the site that moves with this one; −1 where none moves
    log_ratio: Floats  # (designs, sites): of the prior, where the proposal does not cancel it


@inlined
def _uniform(normal: float) -> float:
    return 1.0 / (1.0 + exp(-LOGISTIC_SCALE * normal))


@lean
def step_length(finest: float, rng: np.random.Generator) -> float:
    """Between `finest` and 1, evenly in its logarithm, since sensitivities differ by decades."""
    return exp(log(finest) * rng.random())


@lean
def _turned(normal: float, step: float, rng: np.random.Generator) -> float:
    return math.sqrt(1.0 - step * step) * normal + step * rng.standard_normal()


@lean
def _cut(mean_and_sd: Floats, normal: float) -> float:
    return max(mean_and_sd[0] + mean_and_sd[1] * normal, 0.0)


@lean
def _unrounded(value_and_rounding: Floats, normal: float) -> float:
    return value_and_rounding[0] + value_and_rounding[1] * (2.0 * _uniform(normal) - 1.0)


@lean
def _loading(column: Any, shape: Floats, factor: int) -> float:
    """The first factor weighs about as much as the others together."""
    size = column.coupling / math.sqrt(shape.size - LOADINGS if factor else 1)
    return size * exp(STRENGTH_SD * shape[STRENGTH]) * shape[LOADINGS + factor]


@lean
def _law(column: Any, shape: Floats, factors: Floats, means: Floats) -> float:
    """Fill the latent values' means, given the factors, and return their standard deviation."""
    jitter, tilt = min(_cut(column.jitter, shape[JITTER]), 1.0), _cut(column.tilt, shape[TILT])
    spread = column.spread * exp(0.5 * tilt * shape[SPREAD])
    squares = 1.0
    for k in range(factors.shape[0]):
        squares += _loading(column, shape, k) ** 2
    sd = spread * jitter / math.sqrt(squares)
    regular = spread * math.sqrt(1.0 - jitter**2) / LOGISTIC_SCALE
    for i in range(means.size):
        means[i] = tilt * shape[SHIFT]
    for i in range(means.size if regular else 0):
        even = (i + 0.5) * column.rotation
        even -= np.floor(even)
        means[i] += regular * log(even / (1.0 - even))
    for k in range(factors.shape[0]):
        loading = sd * _loading(column, shape, k)
        for i in range(means.size):
            means[i] += loading * factors[k, i]
    return sd


@lean
def _frame(column: Any, shape: Floats, latent: Floats, frame: Floats) -> None:
    """Fill in what `_position` needs, which is the same for all sites."""
    frame[LEAST], frame[MOST] = extremes(latent)
    for side in range(2):
        inward = shape[LOW_END + side]
        beyond = 2.0 * _uniform(max(abs(inward) - column.exact, 0.0) * 2.0) - 1.0
        room = column.rooms[side, 0] if inward > 0.0 else -column.rooms[side, 1]
        frame[FROM + side] = column.ends[side] + (1 - 2 * side) * beyond * room
        frame[GAP + side] = column.gap * (2.0 * _uniform(max(inward - TENTH, 0.0) * 2.0) - 1.0)
        frame[FIRST + side] = _uniform(frame[LEAST + side])
    frame[BEND] = column.log_ratio * min(_cut(column.scale, shape[SCALE]), 1.0)
    frame[STRETCH] = 1.0 / math.expm1(frame[BEND])
    frame[PINCH] = 1.0 - exp(-_cut(column.tails, shape[TAILS]))


@inlined
def _position(column: Any, frame: Floats, levels: Floats, value: float) -> float:
    """The input at a latent value."""
    if column.kind == LEVELS:
        return levels[0, min(int(_uniform(value) * column.steps), column.steps - 1)]
    if column.kind == UNIFORM:
        share = 0.5 * math.erfc(-value / math.sqrt(2.0))
    else:
        share = (_uniform(value) - frame[FIRST]) / (frame[FIRST + 1] - frame[FIRST])
        share = min(max(share, 0.0), 1.0)  # The model sees even the moves that are not allowed.
        share -= frame[PINCH] * 2.0 * share * (1.0 - share) * (2.0 * share - 1.0)
    if column.steps:
        share = min(int(share * column.steps), column.steps - 1) / (column.steps - 1)
    share = frame[GAP] + share * (1.0 - frame[GAP] - frame[GAP + 1])
    if frame[BEND] > 1e-6:
        share = (exp(frame[BEND] * share) - 1.0) * frame[STRETCH]
    return frame[FROM] + share * (frame[FROM + 1] - frame[FROM])


@lean
def _dividing(latent: Floats, wanted: int, low: float, high: float) -> float:
    """A value between `low` and `high` that so many of the latent ones do not exceed."""
    for _ in range(60):
        middle, count = 0.5 * (low + high), 0
        for i in range(latent.size):
            count += latent[i] <= middle
        if count == wanted:
            break
        low, high = (middle, high) if count < wanted else (low, middle)
    return middle


@lean
def _place(
    column: Any, shape: Floats, levels: Floats, latent: Floats, frame: Floats, x: Floats
) -> None:
    """Set one input of every site. `levels` holds the levels, and their cumulative shares."""
    _frame(column, shape, latent, frame)
    if column.kind == COUNTED:
        threshold = frame[LEAST] - 1.0
        for level in range(column.steps):
            for i in range(latent.size):
                x[i, column.input] = (
                    levels[0, level] if latent[i] > threshold else x[i, column.input]
                )
            if level < column.steps - 1:
                below = int(levels[1, level] * latent.size + 0.5)
                threshold = _dividing(latent, below, threshold, frame[MOST])
        return
    for i in range(latent.size):
        x[i, column.input] = _position(column, frame, levels, latent[i])
    if column.kind == MATCHED:
        mean = _unrounded(column.moments[0], shape[MEAN])
        sd = _unrounded(column.moments[1], shape[SD])
        match_moments(x[: latent.size, column.input], column.points, mean, sd)


@entry
def lay_out(layouts: Layouts, levels: Floats) -> None:
    """Turn `latent` from standard normals into latent values, and set `x`."""
    work, frame = np.zeros(layouts.x.shape[1]), np.zeros(FRAME_SIZE)
    for n in range(layouts.sites.size):
        means = work[: layouts.sites[n]]
        for j in range(layouts.columns.shape[1]):
            column, shape = layouts.columns[n, j], layouts.shapes[n, j]
            latent = layouts.latent[n, j, : means.size]
            sd = _law(column, shape, layouts.factors[n], means)
            for i in range(means.size):
                latent[i] = means[i] + sd * latent[i]
            _place(column, shape, levels[j], latent, frame, layouts.x[n])


@lean
def _log_density(latent: Floats, means: Floats, sd: float) -> float:
    squares = 0.0
    for i in range(means.size):
        squares += (latent[i] - means[i]) ** 2
    return -0.5 * squares / sd**2 - means.size * log(sd)


@lean
def _turn_shape(
    shape: Floats, first: int, last: int, step: float, rng: np.random.Generator, turned: Floats
) -> None:
    """Turn about half of the normals from `first` up to `last`."""
    for k in range(shape.size):
        chosen = first <= k < last and rng.random() < 0.5
        turned[k] = _turned(shape[k], step, rng) if chosen else shape[k]


@lean
def copy_design(source: Layouts, target: Layouts, n: int) -> None:
    copy(source.shapes[n], target.shapes[n])
    copy(source.factors[n], target.factors[n])
    copy(source.latent[n], target.latent[n])
    copy(source.x[n], target.x[n])


@lean
def _reshape_under(
    layouts: Layouts, n: int, j: int, work: Floats, turned: Floats, rng: np.random.Generator
) -> None:
    """Move one column's shape while its sites stay, which changes no statistic."""
    sites, column, shape = layouts.sites[n], layouts.columns[n, j], layouts.shapes[n, j]
    _turn_shape(shape, JITTER, shape.size, step_length(0.5 / math.sqrt(sites), rng), rng, turned)
    gain = 0.0
    for is_new in (False, True):
        sd = _law(column, turned if is_new else shape, layouts.factors[n], work[:sites])
        gain = _log_density(layouts.latent[n, j], work[:sites], sd) - gain
    if log(rng.random()) < gain:
        copy(turned, shape)


@entry
def propose_columns(
    layouts: Layouts, levels: Floats, finest: float, rng: np.random.Generator, moves: Moves
) -> None:
    """Move all sites of each design: one input's shape, ends or scatter, or one shared factor."""
    new, (count, size) = moves.layouts, layouts.shapes.shape[1:]
    work, turned = np.zeros((2, layouts.x.shape[1])), np.zeros(size)
    frame = np.zeros(FRAME_SIZE)
    for n in range(layouts.sites.size):
        sites, j = layouts.sites[n], int(rng.random() * count)
        chosen = layouts.columns[n, j]
        scatters = _cut(chosen.jitter, layouts.shapes[n, j, JITTER]) > 0.0
        couples = scatters and chosen.coupling > 0.0
        if scatters and chosen.kind != UNIFORM:
            _reshape_under(layouts, n, j, work[0], turned, rng)
        copy_design(layouts, new, n)
        shape, new_shape = layouts.shapes[n, j], new.shapes[n, j]
        step, choice = step_length(finest, rng), rng.random()
        site_step = min(step * math.sqrt(sites), 1.0)
        first, last, own_step, own_sign = j, j + 1, 0.0, 1.0
        if scatters and (choice < 0.2 or chosen.kind == UNIFORM):
            own_step = site_step
        elif scatters and count > 1 and choice < 0.3:
            # The mirror image: bars often cannot tell a correlation's sign, or a share from 1 − it.
            own_sign = -1.0
            for k in range(LOADINGS, size):
                new_shape[k] = -shape[k]
            new_shape[SHIFT] *= -1.0 if choice < 0.25 else 1.0
        elif couples and choice < 0.3 + 0.4 / count:
            first, last, k = 0, count, int(rng.random() * (size - LOADINGS))
            for i in range(sites):
                new.factors[n, k, i] = _turned(layouts.factors[n, k, i], site_step, rng)
        else:
            loadings = couples and choice > 0.7
            part = (STRENGTH, size) if loadings else (SCALE, STRENGTH)
            _turn_shape(shape, part[0], part[1], step, rng, new_shape)

        means, new_means = work[0, :sites], work[1, :sites]
        for j in range(first, last):
            column, latent = layouts.columns[n, j], new.latent[n, j, :sites]
            sd = _law(column, layouts.shapes[n, j], layouts.factors[n], means)
            new_sd = _law(column, new.shapes[n, j], new.factors[n], new_means)
            for i in range(sites):
                own = own_sign * (latent[i] - means[i]) / sd if sd > 0.0 else rng.standard_normal()
                latent[i] = new_means[i] + new_sd * (
                    _turned(own, own_step, rng) if own_step else own
                )
            _place(column, new.shapes[n, j], levels[j], latent, frame, new.x[n])


@lean
def _redraw_factor(
    layouts: Layouts,
    n: int,
    k: int,
    means: Floats,
    sds: Floats,
    loadings: Floats,
    rng: np.random.Generator,
) -> None:
    """Draw one factor anew at every site, given the latent values. `means` follows."""
    precision = 1.0
    for j in range(sds.size):
        loading = _loading(layouts.columns[n, j], layouts.shapes[n, j], k)
        loadings[j] = loading if sds[j] > 0.0 else 0.0
        precision += loadings[j] ** 2
    for i in range(layouts.sites[n]):
        pull = -layouts.factors[n, k, i]
        for j in range(sds.size):
            if sds[j] > 0.0:
                pull += loadings[j] * (layouts.latent[n, j, i] - means[j, i]) / sds[j]
        change = pull / precision + rng.standard_normal() / math.sqrt(precision)
        layouts.factors[n, k, i] += change
        for j in range(sds.size):
            means[j, i] += sds[j] * loadings[j] * change


@entry
def propose_sites(
    layouts: Layouts, levels: Floats, finest: float, rng: np.random.Generator, moves: Moves
) -> None:
    """Move each site along one input or one factor, or exchange one input between two sites.

    An exchange keeps that input's mean, sd, counts and ends, and changes only its correlations.
    """
    new, count, factors = moves.layouts, layouts.columns.shape[1], layouts.factors.shape[1]
    means, frames = np.zeros((count, layouts.x.shape[1])), np.zeros((count, FRAME_SIZE))
    sds, loadings = np.zeros(count), np.zeros(count)
    for n in range(layouts.sites.size):
        sites, k = layouts.sites[n], int(rng.random() * factors)
        for j in range(count):
            column, shape = layouts.columns[n, j], layouts.shapes[n, j]
            sds[j] = _law(column, shape, layouts.factors[n], means[j, :sites])
            _frame(column, shape, layouts.latent[n, j, :sites], frames[j])
        couples = factors > 0 and layouts.columns[n, 0].coupling > 0.0
        if couples:
            _redraw_factor(layouts, n, k, means, sds, loadings, rng)
        copy_design(layouts, new, n)
        exchanging, mirror = (
            layouts.x.shape[2] > 1 and rng.random() < 0.5,
            int(rng.random() * sites),
        )
        for i in range(sites):
            j, other = int(rng.random() * count), (mirror + sites - i) % sites if exchanging else i
            moves.partner[n, i], moves.log_ratio[n, i] = -1, 0.0
            if sds[j] == 0.0 or other < i:
                continue
            if other > i:
                points = layouts.columns[n, j].points
                if repeats(points, sites, i) != repeats(points, sites, other):
                    continue
                axis, latent = layouts.columns[n, j].input, layouts.latent[n, j]
                new.x[n, i, axis], new.x[n, other, axis] = (
                    layouts.x[n, other, axis],
                    layouts.x[n, i, axis],
                )
                new.latent[n, j, i], new.latent[n, j, other] = latent[other], latent[i]
                apart = (latent[other] - latent[i]) * (means[j, i] - means[j, other])
                moves.partner[n, i], moves.log_ratio[n, i] = other, apart / sds[j] ** 2
                continue

            along_factor = couples and rng.random() < 0.3
            normal = (layouts.latent[n, j, i] - means[j, i]) / sds[j]
            normal = layouts.factors[n, k, i] if along_factor else normal
            change, allowed = _turned(normal, step_length(finest, rng), rng) - normal, True
            if along_factor:
                new.factors[n, k, i] += change
            for m in range(0 if along_factor else j, count if along_factor else j + 1):
                column, old = layouts.columns[n, m], layouts.latent[n, m, i]
                value = old + sds[m] * change * (loadings[m] if along_factor else 1.0)
                # A new extreme, or a new rank among counted levels, would move the other sites.
                inside = frames[m, LEAST] < min(old, value) and max(old, value) < frames[m, MOST]
                allowed &= column.kind < COUNTED and (column.kind != PINNED or inside)
                new.latent[n, m, i] = value
                new.x[n, i, column.input] = _position(column, frames[m], levels[m], value)
            if allowed:
                moves.partner[n, i] = i
