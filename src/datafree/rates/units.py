"""The units of A and Ea, as kineticists write them."""

import math
import re
from functools import cache
from typing import Any

from datafree.study.combustion import units

_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−–", "0123456789---")
# CHEMKIN writes these in capitals. Other units keep their case, since mJ is not MJ.
_ANY_CASE = re.compile(r"(?i)(?<![a-z])(k?cal|k?mol[a-z]*|joules?|kelvins?|cm|sec|s)(?![a-z])")
# Shorthand that pint does not read, or reads otherwise.
_SPELLINGS = (
    (r"^\[(.*)\]$", r"\1"),
    (r"^/", "1/"),
    (r"(?i)kj", "kJ"),
    (r"(J|cal)(?=mol)", r"\1 "),  # kJmol-1
    (r"(?<=[a-zA-Z])[-.](?=[a-zA-Z])|[·⋅]", " "),  # mol-s
    (r"(?<=[a-zA-Z)])(?=-?\d)", "^"),  # cm3 s-1
    (r"/([^/()]+)(?=/|$)", r"/(\1)"),  # cm3/molecule s
)


def _quantity(text: str) -> Any:
    """One of the unit, or None if it is none."""
    text = _ANY_CASE.sub(lambda word: word[0].lower(), text.translate(_RAISED).replace("**", "^"))
    for shorthand, spelling in _SPELLINGS:
        text = re.sub(shorthand, spelling, text)
    try:
        return units().Quantity(1.0, units().parse_units(text))
    except Exception:  # pint's parser raises many kinds
        return None


@cache
def rate_constant_units(text: str) -> tuple[float, float]:
    """The reaction's order, and the factor that takes A to m³, kmol and s."""
    given = _quantity(text)
    if given is not None:
        volumes = given.dimensionality["[length]"] / 3
        if volumes and "[substance]" not in given.dimensionality:
            given = given / units()("molecule") ** volumes  # IUPAC's cm³/s leaves it unsaid.
        si = units()("m^3/kmol") ** volumes / units()("s")
        if given.is_compatible_with(si) and 0 < (factor := given.m_as(si.units)) < math.inf:
            return 1 + volumes, float(factor)
    raise ValueError(
        f"{text!r} is not a unit of a rate constant, like 1/s, cm3/(mol s) or cm6/(molecule2 s)"
    )


@cache
def kelvin_per(text: str) -> float:
    """Ea/R in K for an activation energy of one such unit."""
    given = _quantity(text)
    if given is not None:
        if given.units == units().kelvin:
            return 1.0
        if given.units == units().eV:
            given = given / units()("molecule")
        if given.is_compatible_with("J/mol"):
            return float((given / units()("molar_gas_constant")).m_as("K"))
    raise ValueError(f"{text!r} is not a unit of activation energy, like kJ/mol, cal/mol or K")
