"""A gas whose rates can be changed. Studies and `propagate` change them here and nowhere else."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import cantera as ct
import numpy as np

from datafree.arrays import Floats
from datafree.chemistry.channels import Channels, Located, Part
from datafree.chemistry.scaling import (
    LIMIT_KEYS,
    Limit,
    RateData,
    Scaling,
    arrhenius_parameters,
    basis,
    scaled,
)

Changes = Mapping[Part, Scaling]


class Mechanism:
    def __init__(self, gas: ct.Solution) -> None:
        self.gas, self.channels = gas, Channels(gas)
        self.changes: Changes = {}  # in force now, relative to the own rates
        self._own: dict[int, RateData] = {}
        self._rewritten: set[int] = set()

    def own_rate(self, reaction: int) -> RateData:
        if reaction not in self._own:
            self._own[reaction] = dict(self.gas.reaction(reaction).input_data)
        return self._own[reaction]

    def _write(self, reaction: int, rate: Any) -> None:
        self.gas.modify_reaction(reaction, ct.Reaction.from_dict(rate, self.gas))

    def _rates_with(self, changes: Changes) -> dict[int, RateData]:
        rates: dict[int, RateData] = {}
        for part, scaling in changes.items():
            for index in self.channels[part.channel].reactions:
                rates[index] = scaled(rates.get(index) or self.own_rate(index), scaling, part.limit)
        return rates

    def set_rates(self, changes: Changes, in_expressions: bool = False) -> None:
        """Scale these parts of the own rates, and undo every earlier change.

        Cantera's multipliers are faster than new expressions, but a written file leaves them out.
        """
        multipliers: dict[int, float] = defaultdict(lambda: 1.0)
        reshaped = {}
        for part, scaling in changes.items():
            if not (part.limit or in_expressions):
                multipliers[part.channel] = scaling.factor
                scaling = scaling._replace(factor=1.0)
            if scaling != Scaling():
                reshaped[part] = scaling
        rates = self._rates_with(reshaped)
        stale, self._rewritten = self._rewritten - rates.keys(), self._rewritten | rates.keys()
        for index, rate in (rates | {index: self.own_rate(index) for index in stale}).items():
            self._write(index, rate)
        self._rewritten = set(rates)
        for channel in {part.channel for part in (*self.changes, *changes)}:
            for index in self.channels[channel].reactions:
                self.gas.set_multiplier(multipliers[channel], index)
        self.changes = changes

    def adopt(self, changes: Changes) -> None:
        """Make the scaled rates the own ones."""
        self.set_rates({})
        for index, rate in self._rates_with(changes).items():
            self._own[index] = rate
            self._write(index, rate)

    def set_own_a(self, reaction: int, a: float) -> None:
        """Give one Arrhenius expression another A, in m³, kmol and s. 0 switches it off."""
        rate = self.own_rate(reaction)
        constants = {**rate["rate-constant"], "A": a}
        self._own[reaction] = {**rate, "rate-constant": constants}
        self._write(reaction, self._own[reaction])

    def order(self, located: Located, limit: Limit = "") -> float:
        """The order of the rate constant in the direction that was written."""
        reaction = self.gas.reaction((located.along or located.against)[0])
        powers = reaction.reactants | reaction.orders if located.along else reaction.products
        has_collider = bool(reaction.third_body and reaction.third_body.mass_action)
        # A chemically activated rate has the reaction's own order at low pressure.
        activated = reaction.rate.type == "chemically-activated"
        shift = {"": 0, "k0": int(not activated), "kinf": -int(activated)}[limit]
        return sum(powers.values()) + has_collider + shift

    def rate_constants(
        self,
        located: Located,
        limit: Limit,
        temperatures_k: Floats,
        pressure_pa: float,
        bath: Floats,
    ) -> Floats:
        """The channel's total k in the direction that was written, in m³, kmol and s.

        `bath` holds mole fractions; a collider that was named takes its place. k is 0 if the
        mechanism runs only the other way.
        """
        gas, indices = self.gas, [*located.along, *located.against]
        is_along = np.arange(len(indices)) < len(located.along)
        forward, reverse = np.empty((2, len(temperatures_k), len(indices)))
        for row, kelvin in enumerate(temperatures_k):
            gas.TPX = kelvin, pressure_pa, {located.collider: 1} if located.collider else bath
            forward[row] = gas.forward_rate_constants[indices]
            reverse[row] = gas.reverse_rate_constants[indices]
        constants = np.where(is_along, forward, reverse)
        for column, index in enumerate(indices):
            if limit:
                a, *shape = arrhenius_parameters(self.own_rate(index)[LIMIT_KEYS[limit]])
                at_limit = a * np.exp(basis(temperatures_k)[:, 1:] @ shape)
                constants[:, column] *= at_limit / forward[:, column]
            third_body = gas.reaction(index).third_body
            if located.collider and third_body and (third_body.mass_action or limit == "k0"):
                constants[:, column] *= third_body.efficiency(located.collider)
        return constants.sum(axis=1)
