"""Quantities as users write them, such as `10 atm`, and their conversion to SI units."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from datafree.study.printed import Printed
from datafree.study.units import parse_unit, units

_NUMBER = r"[-+]?(?>\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+|\s*[×x·*]\s*10\S+)?+"
_UNIT = r"(?:1\s*/|[^\d\s]).*|"  # which may be empty, and starts with no digit but that of 1/s


def number_and_unit(text: object) -> tuple[float, str]:
    """Split `940K` or `0.02 1/ms` into its number and whatever follows. Raises a ValueError."""
    if not (match := re.fullmatch(rf"({_NUMBER})\s*({_UNIT})", str(text).strip())):
        raise ValueError(f"{text!r} is not one number, with or without a unit")
    return Printed.parse(match[1]).value, match[2]


@cache
def _scale_and_zero(unit: str, si: str) -> tuple[float, float]:
    """The factor and the offset that convert a number of `unit` to the unit `si`."""
    if unit == si:
        return 1.0, 0.0  # pint takes half a second to load its units.
    one = parse_unit(unit)
    if one is None or not one.is_compatible_with(si):
        raise ValueError(f"{unit!r} is not a unit like {si}")
    zero = units().Quantity(0.0, one.units).m_as(si)
    return one.m_as(si) - zero, zero


def to_si(number: Any, unit: str, si: str) -> Any:
    """Convert a number or an array from `unit` to `si`. Raises a ValueError if they are unlike."""
    scale, zero = _scale_and_zero(unit, si)
    return number * scale + zero


def convert(text: object, si: str, example: str = "") -> float:
    """Convert a quantity such as '10 atm' to a number of the unit `si`.

    Raises a ValueError, whose message shows the `example` or else that unit.
    """
    with suppress(ValueError):
        return to_si(*number_and_unit(text), si)
    raise ValueError(f"{text!r} is not a number and a unit like {example or si}")
