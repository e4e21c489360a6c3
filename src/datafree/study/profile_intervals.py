"""Profile-likelihood intervals, which are skewed about their estimate.

Each number is given as the least and the most that it can be, on the scale of the linear predictor.
"""

from datafree.study.printed import Printed

# The halves of such an interval seldom differ by more than the first fraction of its width. For a
# 0/1 term the fraction grows with the width, up to the second, which a single event gives.
USUAL_SKEW, MOST_SKEW = 0.15, 0.35

Ends = tuple[float, float]


def skew_of(estimate: Ends, low: Ends, high: Ends) -> float:
    """How asymmetric a printed confidence interval is about its estimate.

    It is the difference between its two halves that rounding cannot explain, divided by its width.
    Each argument is the least and the most that a printed number can be.
    """
    gap = max(low[0] + high[0] - 2 * estimate[1], 2 * estimate[0] - low[1] - high[1], 0)
    return gap / (high[1] - low[1] or 1)


def is_lopsided(estimate: Ends, low: Ends, high: Ends, is_level: bool = False) -> bool:
    """Whether a printed interval is too asymmetric to be a profile likelihood's, as by a misprint.

    Each number is given as the least and the most that it can be. A narrow interval is allowed less
    asymmetry if it is that of a term's level (`is_level`).
    """
    by_width = min((high[0] - low[1]) / 10, MOST_SKEW)
    return skew_of(estimate, low, high) > max(by_width, USUAL_SKEW / 3 if is_level else USUAL_SKEW)


def wald_half_width(estimate: Ends, low: Ends, high: Ends) -> Printed:
    """Half of the Wald interval that goes with a profile-likelihood interval.

    If the Wald half-width is w, the profile's halves are w (1 ± a w + b w²) to second order. For a
    Poisson count a = 1/6 and b = a², so their harmonic mean is w. For an even binomial count a = 0
    and b = 1/48. Other fits lie between the two. An end that is rounded to zero is limited by the
    skew of a single event, whose halves differ by a factor of two.

    Args:
        estimate: The least and the most that the coefficient can be, given its rounding.
        low: The same for the interval's lower end.
        high: The same for its upper end.
    """
    shortest = [max(estimate[0] - low[1], 1e-12), max(high[0] - estimate[1], 1e-12)]
    longest = [estimate[1] - low[0], high[1] - estimate[0]]
    longest = [min(longest), min(max(longest), max(2 * min(longest), *shortest))]
    least, most = (2 / (1 / first + 1 / second) for first, second in (shortest, longest))
    return Printed.between(least / (1 + min(least, 2) ** 2 / 48), most)
