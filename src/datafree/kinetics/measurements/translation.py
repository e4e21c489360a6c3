"""Translating a paper's species, mixtures and ignition criteria into a mechanism's names."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import cantera as ct

from datafree.kinetics.chemistry.channels import EquationParser
from datafree.kinetics.chemistry.mechanism import Mechanism
from datafree.kinetics.chemistry.setups import mole_fractions
from datafree.kinetics.keys import Ignition, Mixture
from datafree.support.arrays import Floats

TEMPERATURES_K = 100, 10_000
AIR = {"O2": 1.0, "N2": 3.76}
OF_A_SIGNAL = ("steepest", "onset", "half_peak", "peak")


class NotSimulatedError(Exception):
    """A sound measurement that cannot be simulated. The message says what would mend that."""


def check_temperature(kelvin: float) -> None:
    """Raise a ValueError if no experiment could plausibly have this temperature."""
    low, high = TEMPERATURES_K
    if not low <= kelvin <= high:
        raise ValueError(f"{kelvin:g} K is not between {low} and {high} K")


def at_equivalence_ratio(
    gas: ct.Solution, fuel: Mixture, oxidiser: Mixture, ratio: float
) -> dict[str, float]:
    """The mole fractions of a fuel and an oxidiser, mixed at the equivalence ratio `ratio`.

    Each is a mixture in the mechanism's names, one species, or `air`. Raises a ValueError.
    """

    def fractions(given: Mixture) -> Floats:
        if isinstance(given, str) and ":" not in given:
            given = AIR if given.strip().lower() == "air" else f"{given}: 1"
        return mole_fractions(gas, given)

    streams = fractions(fuel), fractions(oxidiser)
    with suppress(ct.CanteraError):
        if 0 < gas.stoich_air_fuel_ratio(*streams) < math.inf:
            gas.set_equivalence_ratio(ratio, *streams)
            return gas.mole_fraction_dict()
    raise ValueError("the fuel must need oxygen, and the oxidiser give it")


class Translator:
    """A translator of a paper's species, mixtures and ignition criteria into a mechanism's names.

    Its methods raise a `NotSimulatedError` for what the mechanism cannot simulate.
    """

    def __init__(self, mechanism: Mechanism, renamed: Mapping[str, str]) -> None:
        self.gas = gas = mechanism.gas
        self.masses = dict(zip(gas.species_names, gas.molecular_weights, strict=True))
        self.atoms = {species.name: species.composition for species in gas.species()}
        self.parser = EquationParser(self.masses)
        self.renamed = renamed

    def knows(self, given: str) -> bool:
        """Whether the mechanism has the species that a paper names."""
        return self.parser.name(given, self.renamed) in self.masses

    def species(self, given: str, role: str = "is in the mixture") -> str:
        """The mechanism's name for a species that a paper names.

        If it lacks the species, this raises a `NotSimulatedError`, whose message says with `role`
        what the species is needed for.
        """
        if not self.knows(given):
            raise NotSimulatedError(
                f"{given} {role}, and the mechanism lacks it; use a mechanism that has it,"
                " or give the mechanism's name for it under `species`"
            )
        return self.parser.name(given, self.renamed)

    def mixture(self, amounts: Mapping[str, float], by_mass: bool = False) -> dict[str, float]:
        """Normalise a paper's amounts to mole fractions, under the mechanism's names.

        A species of which there is none need not be in the mechanism.
        """
        moles: dict[str, float] = {}
        for given, amount in amounts.items():
            if amount:
                name = self.species(given)
                moles[name] = moles.get(name, 0.0) + amount / (self.masses[name] if by_mass else 1)
        return {name: amount / sum(moles.values()) for name, amount in moles.items()}

    def ignition(self, criterion: str, of: Any) -> dict[str, str | float]:
        """A paper's ignition criterion as the key of an `Ignition`, such as {"peak": "OH"}.

        `of` is a temperature, or the signal that is followed. A species gets the mechanism's name.
        """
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
