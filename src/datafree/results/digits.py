"""Numbers with only the digits that mean something."""

import math


def _place(size: float) -> int:
    """The decimal place of the second digit of `size`."""
    return math.floor(math.log10(size)) - 1


def beside(value: float | None, uncertainty: float | None = None) -> str:
    """`value`, to the second digit of its uncertainty; or to two digits of its own."""
    if value is None or math.isnan(value):
        return "–"
    size = uncertainty if uncertainty and uncertainty > 0 else abs(value)
    if not size:
        return "0"
    place = _place(size)
    rounded = round(value, -place) + 0.0
    if -5 <= place <= 3:
        return f"{rounded:.{max(-place, 0)}f}"
    digits = max(_place(abs(rounded)) + 1 - place, 0) if rounded else 0
    return f"{rounded:.{min(digits, 15)}e}"


def correlation(value: float | None) -> str:
    """With two digits of its distance from 1, which is what sets a band."""
    if value is None or math.isnan(value):
        return "–"
    decimals = max(-_place(max(1 - abs(value), 1e-12)), 2) if abs(value) != 1 else 0
    return f"{round(value, decimals) + 0.0:.{decimals}f}"
