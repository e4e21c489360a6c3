"""Give a design's input its published mean and sd, keeping its ends and its order.

With u the share of the way from the least value to the greatest, the map is
logit u → a + b logit u. Newton's method finds a and ln b.
"""

from datafree.arrays import Floats
from datafree.kernels.elementary import exp, log, logistic
from datafree.kernels.jit import inlined, lean

AT_AN_END = 1e6  # stands for the logit of 1
MOST_STEPS = 20
SOLVED = 1e-4  # in the logit of the mean, and the logarithm of the variance


@inlined
def repeats(points: int, sites: int, site: int) -> int:
    """How many of the points lie at a site, when they are dealt out evenly."""
    return 1 if points == sites else (site + 1) * points // sites - site * points // sites


@inlined
def _logit(share: float) -> float:
    return min(max(log(share / (1.0 - share)), -AT_AN_END), AT_AN_END)


@lean
def extremes(values: Floats) -> tuple[float, float]:
    least = most = values[0]
    for value in values:
        least, most = min(least, value), max(most, value)
    return least, most


@lean
def match_moments(values: Floats, points: int, mean: float, sd: float) -> None:
    """Move `values` (sites,), which stand for so many points. If no map fits, they miss."""
    least, most = extremes(values)
    span = most - least
    if not least < mean < most:
        return
    for i in range(values.size):
        values[i] = _logit(min((values[i] - least) / span, 1.0))
    aimed_mean = _logit((mean - least) / span)
    aimed_variance = log((sd / span) ** 2 * (points - 1) / points)
    a, b = 0.0, 1.0
    for _ in range(MOST_STEPS):
        # The means of u and u², and their slopes in a and ln b.
        first = first_a = first_b = second = second_a = second_b = 0.0
        for i in range(values.size):
            u, weight = logistic(a + b * values[i]), repeats(points, values.size, i) / points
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
