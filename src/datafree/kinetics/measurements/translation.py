"""From a paper's words and units to a mechanism's species, its criteria and SI."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from datafree.kinetics.chemistry.channels import EquationParser
from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.keys import Ignition
from datafree.study.units import parse_unit, units

TEMPERATURES_K = 100, 10_000
OF_A_SIGNAL = ("steepest", "onset", "half_peak", "peak")
COMPRESSED = (
    "a rapid compression or a volume history is not simulated; if a steady pressure rise"
    " describes the experiment, give it in a table, with the compressed state"
)


class NotSimulatedError(Exception):
    """A sound measurement that cannot be simulated. The message says what would mend that."""


@cache
def _scale_and_zero(unit: str, si: str) -> tuple[float, float]:
    one = parse_unit(unit)
    if one is None or not one.is_compatible_with(si):
        raise ValueError(f"{unit!r} is not a unit like {si}")
    zero = units().Quantity(0.0, one.units).m_as(si)
    return one.m_as(si) - zero, zero


def to_si(number: Any, unit: str, si: str) -> Any:
    """Of a number or an array. Raises a ValueError unless `unit` is of the kind of `si`."""
    scale, zero = _scale_and_zero(unit, si)
    return number * scale + zero


def check_temperature(kelvin: float) -> float:
    low, high = TEMPERATURES_K
    if not low <= kelvin <= high:
        raise ValueError(f"{kelvin:g} K is not between {low} and {high} K")
    return kelvin


class Translator:
    """Its methods raise a `NotSimulatedError` for what the mechanism cannot simulate."""

    def __init__(self, mechanism: Mechanism, renamed: Mapping[str, str]) -> None:
        gas = mechanism.gas
        self.masses = dict(zip(gas.species_names, gas.molecular_weights, strict=True))
        self.atoms = {species.name: species.composition for species in gas.species()}
        self.parser, self.renamed = EquationParser(self.masses), renamed

    def species(self, given: str, role: str = "is in the mixture") -> str:
        name = self.parser.name(given, self.renamed)
        if name not in self.masses:
            raise NotSimulatedError(
                f"{given} {role}, and the mechanism lacks it; use a mechanism that has it,"
                " or give the mechanism's name for it under `species`"
            )
        return name

    def mixture(self, amounts: Mapping[str, float], by_mass: bool = False) -> dict[str, float]:
        """Mole fractions. A species of which there is none need not be in the mechanism."""
        moles: dict[str, float] = {}
        for given, amount in amounts.items():
            if amount:
                name = self.species(given)
                moles[name] = moles.get(name, 0.0) + amount / (self.masses[name] if by_mass else 1)
        return {name: amount / sum(moles.values()) for name, amount in moles.items()}

    def ignition(self, criterion: str, of: Any) -> dict[str, Any]:
        if criterion not in Ignition.model_fields:
            known = ", ".join(Ignition.model_fields)
            raise NotSimulatedError(
                f"the criterion {criterion!r} is not simulated; these are: {known}"
            )
        if criterion not in OF_A_SIGNAL:
            return {criterion: of}
        if of.lower() in ("pressure", "temperature"):
            return {criterion: of.lower()}
        return {criterion: self.species(of, "marks the ignition")}
