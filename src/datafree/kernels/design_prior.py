"""The design prior of a curve: where its lost points may have lain.

Each input of each support point has a normal latent value

    v = μ + κ · (√(1 − λ²) g + λ z),

where g spaces the support points evenly and z is a standard normal that may share factors with the
other inputs. So λ runs from regular to scattered, μ crowds the points to one side, and κ to the
middle or to both ends. The logistic function turns v into a fraction of the range, on a linear or
logarithmic scale. Cutting a normal off at a bound gives λ = 0, μ = 0 and the like a chance of their
own, and yet lets a design move from one sampling scheme to another.

All comes from standard normals. A column is one unknown input of one design, and its shape is the
vector of normals behind its λ, μ, κ, scale, ends and loadings.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from datafree.kernels.elementary import exp, log, logistic, square
from datafree.kernels.jit import allocation_free, entry, inlined, short_loops
from datafree.support.arrays import Floats, Ints

# For `_match_moments`:
AT_AN_END = 1e6  # stands for the logit of 1
MOST_NEWTON_STEPS = 20  # a design that needs more misses its moments, and is penalised
SOLVED = 1e-4  # in the logit of the mean, and the logarithm of the variance

# How a column's latent values become inputs: stretched to reach the range's ends; anywhere in the
# range; at levels; at levels with known counts; or pinned, and then bent to a known mean and sd.
# From COUNTED on, one support point cannot move without the others.
PINNED, UNIFORM, LEVELS, COUNTED, MATCHED = range(5)
# A column's shape, which is its standard normals.
# Those from SCALE to HIGH_END map latent values to the input. The factors' loadings come last.
SCALE, TAILS, MEAN, SD, LOW_END, HIGH_END = range(6)
JITTER, CROWDING, SHIFT, SPREAD, STRENGTH, LOADINGS = range(6, 12)
# A mapping holds a column's least and greatest latent values; then, for its low and its high end,
# the logistic function of those, the end itself and the gap inside it; then its scale and tails.
LEAST, MOST, FIRST, FROM, GAP, LOG_RATIO, STRETCH, PINCH, MAPPING_SIZE = 0, 1, 2, 4, 6, 8, 9, 10, 11
# The logistic function of this multiple of a standard normal is uniform within 1%.
LOGISTIC_SCALE = 1.7
# The sd of the logarithm of an input's loadings, which takes correlations from 0.01 to 0.99.
STRENGTH_SD = 1.2

# What one design drew for one input, and keeps. A pair is the mean and sd of a normal.
COLUMN = np.dtype(
    [
        ("input", np.int64),
        ("kind", np.int64),
        ("points", np.int64),  # that the support points stand for
        ("steps", np.int64),  # how many settings the input has; zero for any number
        ("rotation", float),  # support point i's even position is (i + ½) times this, modulo 1
        ("jitter", float, 2),  # λ, once cut to between 0 and 1
        ("crowding", float, 2),  # the sd of μ, and twice that of ln κ, once cut at 0
        ("spread", float),  # the median of κ
        ("tails", float, 2),  # ln of how much closer the middle points draw, once cut at 0
        ("coupling", float),  # the median size of the first loading, beside an own part of 1
        ("scale", float, 2),  # from linear to logarithmic, once cut to between 0 and 1
        ("log_ratio", float),  # of the widest spacing to the narrowest, on a logarithmic scale
        ("ends", float, 2),  # the range
        ("rooms", float, (2, 2)),  # at each end, how far inside and outside it a point may lie
        ("exact", float),  # a point lies at an end while that end's normal is within ± this
        ("gap", float),  # or, one time in ten, up to this fraction of the range inside it
        ("moments", float, (2, 2)),  # the published mean and sd, each with its rounding
    ]
)
# A standard normal exceeds this one time in ten.
TENTH = 1.28


class DesignDraws(NamedTuple):
    """A population of designs from the design prior, with the random numbers behind each.

    A design uses only the first `support_size` of the arrays' support points.
    """

    support_size: Ints  # (designs,): how many support points each has
    columns: Any  # (designs, columns) of `COLUMN`: one for each input that is not known
    shapes: Floats  # (designs, columns, LOADINGS + factors)
    factors: Floats  # (designs, factors, support points)
    latent: Floats  # (designs, columns, support points)
    x: Floats  # (designs, support points, inputs)


@inlined
def points_at(points: int, support_size: int, support_point: int) -> float:
    """How many points one support point stands for, when they are dealt out evenly.

    Floats vectorise where a division of whole numbers does not. The ½ makes rounding harmless.
    """
    each, start = points / support_size, 0.5 / support_size
    count: float = np.floor(start + (support_point + 1) * each) - np.floor(
        start + support_point * each
    )
    return count


@inlined
def _logit(fraction: float) -> float:
    """The logit of a fraction, kept finite at 0 and 1."""
    return min(max(log(fraction / (1.0 - fraction)), -AT_AN_END), AT_AN_END)


@allocation_free
def _extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest of the values."""
    short_loops()
    least = most = values[0]
    for value in values:
        least, most = min(least, value), max(most, value)
    return least, most


@allocation_free
def _match_moments(values: Floats, points: int, mean: float, sd: float) -> None:
    """Move one input's values at the support points until they have a given mean and sd.

    The least and the greatest stay. With u the fraction of the way between those, the map is logit
    u → a + b logit u, and Newton's method finds a and ln b. The `values` stand for so many
    `points`. If no such map fits, they miss.
    """
    least, most = _extremes(values)
    span = most - least
    if not least < mean < most:
        return
    for i in range(values.size):
        values[i] = _logit(min((values[i] - least) / span, 1.0))
    aimed_mean = _logit((mean - least) / span)
    aimed_variance = log(square(sd / span) * (points - 1) / points)
    a, b = 0.0, 1.0
    for _ in range(MOST_NEWTON_STEPS):
        # The means of u and u², and their slopes in a and ln b.
        first = first_a = first_b = second = second_a = second_b = 0.0
        for i in range(values.size):
            u = logistic(a + b * values[i])
            weight = points_at(points, values.size, i) / points
            # The ends stay where they are, so their slope is zero.
            slope = weight * u * (1.0 - u) * (abs(values[i]) < AT_AN_END)
            first += weight * u
            first_a += slope
            first_b += slope * b * values[i]
            second += weight * u * u
            second_a += 2.0 * u * slope
            second_b += 2.0 * u * slope * b * values[i]
        variance = second - first * first
        mean_miss, variance_miss = aimed_mean - _logit(first), aimed_variance - log(variance)
        if abs(mean_miss) + abs(variance_miss) < SOLVED:
            break
        mean_miss *= first * (1.0 - first)
        variance_miss *= variance
        variance_a, variance_b = second_a - 2 * first * first_a, second_b - 2 * first * first_b
        determinant = first_a * variance_b - first_b * variance_a
        step_a = (mean_miss * variance_b - variance_miss * first_b) / determinant
        step_b = (variance_miss * first_a - mean_miss * variance_a) / determinant
        length = abs(step_a) / (1.0 + b) + abs(step_b)
        if not length < 1e100:
            break
        a += step_a / max(length, 1.0)
        b *= exp(step_b / max(length, 1.0))
    for i in range(values.size):
        inner = abs(values[i]) < AT_AN_END
        values[i] = least + span * logistic(a + b * values[i] if inner else values[i])


@inlined
def _uniform(normal: float) -> float:
    """Turn a standard normal into a number that is nearly uniform between 0 and 1."""
    return logistic(LOGISTIC_SCALE * normal)


@allocation_free
def censored_normal(mean_and_sd: Floats, normal: float) -> float:
    """A normal value of the given mean and sd, from a standard one, or zero if it is negative."""
    return max(mean_and_sd[0] + mean_and_sd[1] * normal, 0.0)


@allocation_free
def _unrounded(value_and_rounding: Floats, normal: float) -> float:
    """A value within a printed number's rounding, nearly uniform if `normal` is standard normal."""
    return value_and_rounding[0] + value_and_rounding[1] * (2.0 * _uniform(normal) - 1.0)


@allocation_free
def loading_on(column: Any, shape: Floats, factor: int) -> float:
    """One input's loading on a common factor, by which the design prior correlates the inputs.

    `column` has the input's prior settings, and `shape` the standard normals drawn for it. Each
    factor is half as strong as the one before, as in a scree plot.
    """
    size = column.coupling / (1 << factor)
    return size * exp(STRENGTH_SD * shape[STRENGTH]) * shape[LOADINGS + factor]


@allocation_free
def latent_distribution(column: Any, shape: Floats, factors: Floats, means: Floats) -> float:
    """The design prior's normal distribution of the latent values that place one input's points.

    Each support point has one such value, which is later mapped into the input's range. This fills
    `means` and returns their common sd. Given the factors Fₖ that the inputs share, with the
    loadings ℓₖ, support point i has

        vᵢ = μ + κ · (√(1 − λ²) gᵢ + λ (εᵢ + Σ ℓₖ Fₖᵢ) / √(1 + Σ ℓₖ²)),

    where gᵢ is an evenly spaced quantile and εᵢ its own standard normal scatter.

    Args:
        column: The input's record, of dtype `COLUMN`.
        shape: The standard normals that set λ, μ, κ and the loadings.
        factors: The design's factors (factors, support points).
        means: The array to fill, with an entry for each support point.
    """
    jitter = min(censored_normal(column.jitter, shape[JITTER]), 1.0)
    crowding = censored_normal(column.crowding, shape[CROWDING])
    spread = column.spread * exp(0.5 * crowding * shape[SPREAD])
    squares = 1.0
    for k in range(factors.shape[0]):
        squares += square(loading_on(column, shape, k))
    sd = spread * jitter / math.sqrt(squares)
    regular = spread * math.sqrt(1.0 - square(jitter)) / LOGISTIC_SCALE
    for i in range(means.size):
        means[i] = crowding * shape[SHIFT]
    if regular:
        for i in range(means.size):
            even = (i + 0.5) * column.rotation
            even -= np.floor(even)
            means[i] += regular * log(even / (1.0 - even))
    for k in range(factors.shape[0]):
        loading = sd * loading_on(column, shape, k)
        for i in range(means.size):
            means[i] += loading * factors[k, i]
    return sd


@allocation_free
def fill_mapping(column: Any, shape: Floats, latent: Floats, mapping: Floats) -> None:
    """Work out how one design turns an input's latent normal values into positions in its range.

    `mapping` gets the ends that the points reach, how logarithmic their spacing is, and how they
    crowd to the middle. These follow from the input's prior settings in `column` and its random
    normals in `shape`. `input_at` then applies them to each support point.
    """
    short_loops()
    mapping[LEAST], mapping[MOST] = _extremes(latent)
    for side in range(2):
        inward = shape[LOW_END + side]
        beyond = 2.0 * _uniform(max(abs(inward) - column.exact, 0.0) * 2.0) - 1.0
        room = column.rooms[side, 0] if inward > 0.0 else -column.rooms[side, 1]
        mapping[FROM + side] = column.ends[side] + (1 - 2 * side) * beyond * room
        mapping[GAP + side] = column.gap * (2.0 * _uniform(max(inward - TENTH, 0.0) * 2.0) - 1.0)
        mapping[FIRST + side] = _uniform(mapping[LEAST + side])
    mapping[LOG_RATIO] = column.log_ratio * min(censored_normal(column.scale, shape[SCALE]), 1.0)
    mapping[STRETCH] = 1.0 / math.expm1(mapping[LOG_RATIO])
    mapping[PINCH] = 1.0 - exp(-censored_normal(column.tails, shape[TAILS]))


@inlined
def input_at(column: Any, mapping: Floats, levels: Floats, value: float) -> float:
    """Turn a support point's latent normal value, from the design prior, into one input's value.

    The result is one of the input's `levels`, or else a position in its range, with the ends and
    the spacing that `fill_mapping` put in `mapping`.
    """
    if column.kind == LEVELS:
        return levels[0, min(math.floor(_uniform(value) * column.steps), column.steps - 1)]
    if column.kind == UNIFORM:
        fraction = 0.5 * math.erfc(-value / math.sqrt(2.0))
    else:
        fraction = (_uniform(value) - mapping[FIRST]) / (mapping[FIRST + 1] - mapping[FIRST])
        # The model sees even the moves that are not allowed.
        fraction = min(max(fraction, 0.0), 1.0)
        fraction -= mapping[PINCH] * 2.0 * fraction * (1.0 - fraction) * (2.0 * fraction - 1.0)
    if column.steps:
        fraction = min(math.floor(fraction * column.steps), column.steps - 1) / (column.steps - 1)
    fraction = mapping[GAP] + fraction * (1.0 - mapping[GAP] - mapping[GAP + 1])
    if mapping[LOG_RATIO] > 1e-6:
        fraction = (exp(mapping[LOG_RATIO] * fraction) - 1.0) * mapping[STRETCH]
    return mapping[FROM] + fraction * (mapping[FROM + 1] - mapping[FROM])


@allocation_free
def _deal_out_levels(steps: int, levels: Floats, latent: Floats, values: Floats) -> None:
    """Give an input's levels to the support points in their published counts, by latent rank.

    `levels` holds the levels and their cumulative fractions of the points. Each cut between levels
    is found by bisection.
    """
    short_loops()
    least, most = _extremes(latent)
    cut = least - 1.0
    for level in range(steps):
        for i in range(latent.size):
            values[i] = levels[0, level] if latent[i] > cut else values[i]
        wanted, low, high = math.floor(levels[1, level] * latent.size + 0.5), cut, most
        for _ in range(60 if level < steps - 1 else 0):
            cut, count = 0.5 * (low + high), 0
            for i in range(latent.size):
                count += latent[i] <= cut
            if count == wanted:
                break
            low, high = (cut, high) if count < wanted else (low, cut)


@entry
def _fill_inputs(draws: DesignDraws, levels: Floats, spans: Ints) -> bool:
    """Turn the normals of the columns within `spans` into latent values, and those into inputs.

    Returns whether any of these columns is still to be bent to a published mean and sd.
    """
    short_loops()
    work, mapping = np.zeros(draws.x.shape[1]), np.zeros(MAPPING_SIZE)
    has_moments = False
    for n in range(draws.support_size.size):
        means = work[: draws.support_size[n]]
        for j in range(spans[n, 0], spans[n, 1]):
            column, shape = draws.columns[n, j], draws.shapes[n, j]
            latent, values = draws.latent[n, j, : means.size], draws.x[n, :, column.input]
            sd = latent_distribution(column, shape, draws.factors[n], means)
            for i in range(means.size):
                latent[i] = means[i] + sd * latent[i]
            has_moments |= column.kind == MATCHED
            if column.kind == COUNTED:
                _deal_out_levels(column.steps, levels[j], latent, values)
                continue
            fill_mapping(column, shape, latent, mapping)
            own_levels = levels[j]
            for i in range(means.size):
                values[i] = input_at(column, mapping, own_levels, latent[i])
    return has_moments


@entry
def _match_inputs(draws: DesignDraws, spans: Ints) -> None:
    """Bend the inputs of the columns within `spans` to any published means and sds."""
    short_loops()
    work = np.zeros(draws.x.shape[1])
    for n in range(draws.support_size.size):
        values = work[: draws.support_size[n]]
        for j in range(spans[n, 0], spans[n, 1]):
            column, shape = draws.columns[n, j], draws.shapes[n, j]
            if column.kind != MATCHED:
                continue
            for i in range(values.size):
                values[i] = draws.x[n, i, column.input]
            mean = _unrounded(column.moments[0], shape[MEAN])
            _match_moments(values, column.points, mean, _unrounded(column.moments[1], shape[SD]))
            for i in range(values.size):
                draws.x[n, i, column.input] = values[i]


def designs_from_normals(draws: DesignDraws, levels: Floats, spans: Ints | None = None) -> None:
    """Finish drawing designs from the design prior, by turning their normals into inputs.

    Few studies publish an input's mean and sd, so the kernel that matches those is compiled apart.

    Args:
        draws: The designs. The standard normals in `latent` become latent values, which set `x`.
        levels: Each column's levels and their cumulative fractions of the points.
        spans: Each design's first column to do and one past its last, (designs, 2); or all.
    """
    if spans is None:
        spans = np.tile([0, draws.columns.shape[1]], (len(draws.columns), 1))
    if _fill_inputs(draws, levels, spans):
        _match_inputs(draws, spans)
