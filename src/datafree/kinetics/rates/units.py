"""The units of A and Ea, as kineticists write them."""

import math
from functools import cache
from typing import Any

from datafree.kinetics.keys import units
from datafree.study.units import one_of


def _has_pure_number(quantity: Any) -> bool:
    """Such as ppm, which pint would cancel, and which needs a pressure to be a concentration."""
    return any(units().Unit(name).dimensionless for name, _ in quantity.unit_items())


@cache
def rate_constant_units(text: str) -> tuple[float, float]:
    """The reaction's order, and the factor that takes A to m³, kmol and s."""
    given = one_of(text)
    if given is not None and _has_pure_number(given) and not given.dimensionless:
        raise ValueError(
            f"{text!r} depends on the pressure; give A per concentration, like cm3/(molecule s)"
        )
    if given is not None:
        volumes = given.dimensionality["[length]"] / 3
        if volumes in (0.5, 1, 1.5, 2, 3) and "[substance]" not in given.dimensionality:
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
    given = one_of(text)
    if given is not None and not _has_pure_number(given):
        if given.units == units().kelvin:
            return 1.0
        if given.units == units().eV:
            given = given / units()("molecule")
        if given.is_compatible_with("J/mol"):
            return float((given / units()("molar_gas_constant")).m_as("K"))
    raise ValueError(f"{text!r} is not a unit of activation energy, like kJ/mol, cal/mol or K")
