"""Numbers with only the digits that mean something, and text in columns."""

import math
from collections.abc import Sequence


def aligned(cells: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table, with its cells padded so that the columns line up."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Join names as prose does, as in "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def second_digit_place(size: float) -> int:
    """The power of ten of a positive number's second significant digit: 1 for 340."""
    return math.floor(math.log10(size)) - 1


def beside(value: float | None, uncertainty: float | None = None) -> str:
    """Format a value, rounded at the second significant digit of its uncertainty.

    With no uncertainty it keeps two digits of its own. A missing value is a dash.
    """
    if value is None or math.isnan(value):
        return "–"
    size = uncertainty if uncertainty and uncertainty > 0 else abs(value)
    if not size:
        return "0"
    place = second_digit_place(size)
    rounded = round(value, -place) + 0.0
    if -5 <= place <= 3:
        return f"{rounded:.{max(-place, 0)}f}"
    digits = max(second_digit_place(abs(rounded)) + 1 - place, 0) if rounded else 0
    return f"{rounded:.{min(digits, 15)}e}"


def with_interval(
    value: float, low: float, high: float, as_ratio: bool, spread: float | None = None
) -> str:
    """Format an estimate and its interval as a paper does: "1.50 (1.20 to 1.88)".

    With `as_ratio`, the three numbers are logarithms, and their exponentials are printed. They are
    rounded at the second digit of `spread`, which is by default a quarter of the interval.
    """
    if as_ratio:
        value, low, high = (math.exp(min(each, 700)) for each in (value, low, high))
    spread = spread or (high - low) / 4
    numbers = [
        beside(each, min(spread, each) if as_ratio else spread) for each in (value, low, high)
    ]
    return "{} ({} to {})".format(*numbers)


def p_value_text(p_value: float) -> str:
    """Format a p value as a paper does: "p = 0.031", or "p < 0.0001"."""
    return "p < 0.0001" if p_value < 0.0001 else f"p = {beside(p_value)}"
