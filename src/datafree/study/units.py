"""Units as scientists type them, which is more loosely than pint reads them."""

import math
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from datafree.study.printed import MINUS_SIGNS, SUPERSCRIPTS

if TYPE_CHECKING:
    import pint

LONGEST_UNIT = 60
MOST_POWERS = 5

# CHEMKIN writes these in capitals. Other units keep their case, since mJ is not MJ.
_ANY_CASE = re.compile(r"(?i)(?<![a-z])(k?cal|k?mol[a-z]*|joules?|kelvins?|cm|sec|s)(?![a-z])")
# Shorthand that pint does not read, or reads otherwise.
_SPELLINGS = (
    (r"^\[(.*)\]$", r"\1"),
    (r"^/", "1/"),
    (r"^(?:[°º˚]\s*|deg\.?\s*)?([CF])$", r"deg\1"),  # not the coulomb or the farad
    (r"^(?:[°º˚]|deg\.?)\s*K$", "K"),
    (r"(?i)kj", "kJ"),
    (r"(J|cal)(?=mol)", r"\1 "),  # kJmol-1
    (r"(?<![a-zA-Z])([mµμun]?M)(?=s(?![a-z]))", r"\1 "),  # molar seconds, not megaseconds
    (r"(?<=[a-zA-Z\d])\.(?=[a-zA-Z])|(?<=[a-zA-Z])-(?=[a-zA-Z])|[·⋅]", " "),  # mol-s
    (r"(?<=\d)(?=[a-zA-Z])", " "),  # M-1s-1
    (r"(?<=[a-zA-Z)])(?=-?\d)", "^"),  # cm3 s-1
    (r"/([^/()]+)(?=/|$)", r"/(\1)"),  # cm3/molecule s
)
# pint computes what it is given, and 9^9^9 would take it hours.
# This matches the powers that are allowed, such as `^-1`, `^0.5` and `^(1/2)`.
_SMALL_POWER = re.compile(r"\^\s*(-?\d(\.\d+)?|\(-?\d([./]\d+)?\))(?!\s*[\d^])")


@cache
def units() -> "pint.UnitRegistry":
    """The registry of pint's units, with some more spellings. It is loaded on first use."""
    import pint

    registry: pint.UnitRegistry = pint.UnitRegistry()
    for alias in ("torr = Torr", "atm = Atm = ATM", "bar = Bar = BAR", "psi = psia"):
        registry.define(f"@alias {alias}")
    return registry


def parse_unit(text: str) -> Any:
    """Read a unit as scientists type it, like `cm3 mol-1 s-1`, as a pint quantity of size 1.

    None is returned if `text` is not a unit.
    """
    if not 0 < len(text) <= LONGEST_UNIT:
        return None
    text = " ".join(text.translate(MINUS_SIGNS).translate(SUPERSCRIPTS).split()).replace("**", "^")
    text = _ANY_CASE.sub(lambda word: word[0].lower(), text)
    for shorthand, spelling in _SPELLINGS:
        text = re.sub(shorthand, spelling, text)
    if not text.count("^") == len(_SMALL_POWER.findall(text)) <= MOST_POWERS:
        return None
    registry = units()
    try:
        return registry.Quantity(1.0, registry.parse_units(text))
    except Exception:  # pint's parser raises many kinds, and each means the same
        return None


def same_unit(first: str, second: str, of_differences: bool = False) -> bool | None:
    """Whether two texts name the same unit. None if they differ and either is not a known unit.

    A kelvin equals a degree Celsius only as a difference.
    """
    if first == second:
        return True
    one, other = parse_unit(first), parse_unit(second)
    if one is None or other is None:
        return None
    if not one.is_compatible_with(other):
        return False
    zero = units().Quantity(0.0, one.units).m_as(other.units)
    return math.isclose(one.m_as(other.units) - zero, 1.0) and (of_differences or zero == 0)
