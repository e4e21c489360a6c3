"""An ignition delay as a function of uncertain rate parameters."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cantera as ct
import numpy as np
import sympy

from datafree.arrays import Floats
from datafree.errors import InputError
from datafree.models.callback import CallbackModel
from datafree.models.expression import parse
from datafree.models.ignition import IgnitionError, cantera_message
from datafree.models.reactor import Reactor
from datafree.study.combustion import CanteraModel, UncertainReaction, convert

M3_PER_KMOL_IN_CM3_PER_MOL = 1e-3


def _sides(equation: str) -> list[dict[str, float]]:
    """Each side's species, whatever their order, the arrow, or how a coefficient is written."""
    sides = []
    for side in re.split(r"<?=>?", re.sub(r"\(\s*\+\s*(\S+?)\s*\)", r" + (\1)", equation.upper())):
        species: dict[str, float] = {}
        for term in re.split(r"\s\+\s", side):
            count, _, name = term.strip().rpartition(" ")
            species[name] = species.get(name, 0.0) + float(count or 1)
        sides.append(species)
    return sides


class _Change:
    """Sets one reaction's rate. Cantera's Python interface converts no units, so this does."""

    def __init__(self, gas: ct.Solution, given: UncertainReaction, energy_unit: str) -> None:
        try:
            wanted = _sides(given.equation)
        except ValueError:
            wanted = []
        equations = gas.reaction_equations()
        self.indices = [index for index, text in enumerate(equations) if _sides(text) == wanted]
        if not self.indices:
            close = difflib.get_close_matches(given.equation, equations, n=1, cutoff=0.0)
            raise ValueError(f"the mechanism has no {given.equation!r}; the nearest is {close}")
        self.gas, self.reaction = gas, gas.reaction(self.indices[0])
        self.original = self.reaction.rate
        self.sets_rate = bool(given.A or given.b or given.Ea)
        if self.sets_rate and (
            len(self.indices) > 1 or type(self.original) is not ct.ArrheniusRate
        ):
            raise ValueError(
                f"{given.equation!r} is a duplicate or depends on pressure, so it has no single A,"
                " b and Ea; give it a multiplier"
            )
        order = sum((self.reaction.reactants | self.reaction.orders).values())
        self.a_unit = M3_PER_KMOL_IN_CM3_PER_MOL ** (order + bool(self.reaction.third_body) - 1)
        kelvin = energy_unit == "K"
        self.ea_unit = ct.gas_constant if kelvin else convert(f"1 {energy_unit}", "J/kmol")

    def apply(self, numbers: dict[str, float]) -> None:
        if self.sets_rate:
            old: Any = self.original
            self.reaction.rate = ct.ArrheniusRate(
                numbers["A"] * self.a_unit if "A" in numbers else old.pre_exponential_factor,
                numbers.get("b", old.temperature_exponent),
                numbers["Ea"] * self.ea_unit if "Ea" in numbers else old.activation_energy,
            )
            self.gas.modify_reaction(self.indices[0], self.reaction)
        for index in self.indices:
            self.gas.set_multiplier(numbers.get("multiplier", 1.0), index)


@dataclass
class IgnitionModel(CallbackModel):
    """The inputs are the initial temperature T in kelvin and, if it varies, the pressure P."""

    spec: CanteraModel
    folder: Path
    cost_s = 1e-2

    def load(self) -> Any:
        """Raises an `InputError` that starts with the key at fault."""
        if "reactor" not in self.live:
            reactor = Reactor(self.spec, self.folder)
            free = {name: sympy.Dummy() for name in self.arguments.fitted}
            symbols = free | {name: sympy.Float(v) for name, v in self.arguments.fixed.items()}
            changes = []
            for number, given in enumerate(self.spec.reactions):
                texts = given.model_dump(exclude={"equation"}, exclude_none=True)
                try:
                    formulas = {key: parse(text, symbols) for key, text in texts.items()}
                    change = _Change(reactor.gas, given, self.spec.energy_unit)
                except ValueError as error:
                    raise InputError(f"reactions.{number}: {error}") from None
                numbers = sympy.lambdify(list(free.values()), list(formulas.values()), "math")
                changes.append((change, list(formulas), numbers))
            self.live["reactor"] = reactor, changes
        return self.live["reactor"]

    def evaluate(self, named: dict[str, Floats]) -> Floats:
        reactor, changes = self.load()
        temperatures, spec = named["T"], self.spec
        if spec.pressure:
            pressures = np.full(len(temperatures), spec.pressure)
        else:
            pressures = named["P"] * convert(f"1 {spec.pressure_unit}", "Pa")
        delays = np.empty(len(temperatures))
        for index, (temperature, pressure) in enumerate(zip(temperatures, pressures, strict=True)):
            values = {name: float(named[name][index]) for name in self.arguments.fitted}
            try:
                for change, keys, numbers in changes:
                    change.apply(dict(zip(keys, numbers(*values.values()), strict=True)))
                delays[index] = reactor.delay_s(temperature, pressure)
            except (IgnitionError, ct.CanteraError, ArithmeticError, ValueError) as error:
                where = ", ".join(f"{name} = {value:.5g}" for name, value in values.items())
                cause = cantera_message(error)
                raise IgnitionError(f"{cause} (from {temperature:.0f} K, with {where})") from None
        return delays / convert(f"1 {spec.time_unit}", "s")
