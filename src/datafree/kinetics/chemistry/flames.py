"""The speed of a freely propagating laminar flame."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import (
    Scaling,
    arrhenius_basis,
    efficiency,
    quiet_thermodynamics,
)
from datafree.kinetics.chemistry.observable import InitialState, Observable, failing_as
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError

WIDTH_M = 0.03  # at first: Cantera widens the domain if the flame needs it
REFINEMENT = {"ratio": 3, "slope": 0.06, "curve": 0.12}
# Sizes of (ln A, n, Ea/R) that change ln k by about 1 in a flame.
UNIT_STEPS = np.array([1.0, 0.1, 1000.0])
DIFFERENCE_STEP = 0.03  # in those units
# Unburnt gas must last this many times its way to the flame, within this fraction of the heating.
LEAST_LIFETIME, MOST_SELF_HEATING = 2.0, 0.01
# The speed grows as the square root of all rates together. A grid keeps that within this slope.
MOST_IMBALANCE = 0.05

Wanted = list[tuple[RatePart, int]]  # each with one of (ln A, n, Ea/R)


class _Solved(NamedTuple):
    """Plain arrays, since a `SolutionArray` reads through a gas that may since have moved on."""

    positions: dict[str, Any]
    state: tuple[Floats, float, Floats]
    settings: dict[str, Any]

    @classmethod
    def of(cls, flame: ct.FreeFlame) -> "_Solved":
        positions = {"grid": flame.grid.copy(), "velocity": flame.velocity}
        return cls(positions, (flame.T, flame.P, flame.Y.T), dict(flame.to_array().meta))

    def guess(self, gas: ct.Solution) -> Any:
        states = ct.SolutionArray(gas, len(self.positions["grid"]), extra=self.positions)
        states.TPY, states.meta = self.state, self.settings
        return states


def _step(parameter: int, size: float) -> Scaling:
    return Scaling.of(size * np.diag(UNIT_STEPS)[parameter])


@contextmanager
def _switched_off(gas: ct.Solution, reactions: set[int]) -> Iterator[None]:
    multipliers = {index: gas.multiplier(index) for index in reactions}
    for index in reactions:
        gas.set_multiplier(0.0, index)
    try:
        yield
    finally:
        for index, multiplier in multipliers.items():
            gas.set_multiplier(multiplier, index)


@dataclass
class FlameSpeed(Observable):
    """The speed of a freely propagating flame. Multicomponent transport has the Soret effect."""

    transport: str  # Cantera's name of the model
    # Every flame starts from that of the own rates, so no result depends on the one before it.
    _starts: dict[InitialState, _Solved | SimulationError] = field(default_factory=dict)

    def fill(self, state: InitialState) -> ct.Solution:
        """Flames with other transport models may share the gas."""
        if self.mechanism.gas.transport_model != self.transport:
            self.mechanism.gas.transport_model = self.transport
        return super().fill(state)

    def _solve(
        self, state: InitialState, start: _Solved | None, refine: bool = True
    ) -> ct.FreeFlame:
        gas = self.fill(state)
        with failing_as("no flame was found"), quiet_thermodynamics():
            flame = ct.FreeFlame(gas, width=WIDTH_M)
            flame.soret_enabled = gas.transport_model == "multicomponent"
            flame.set_refine_criteria(**REFINEMENT)
            if start is not None:
                flame.set_initial_guess(data=start.guess(gas))
            flame.solve(loglevel=0, refine_grid=refine, auto=start is None)
        if not flame.velocity[0] > 0 or flame.T[-1] < state.temperature_k + 1:
            raise SimulationError("no flame was found: the mixture does not burn")
        self._check_inlet(state, flame)
        return flame

    def _check_inlet(self, state: InitialState, flame: ct.FreeFlame) -> None:
        """If the gas ignites on its way, its speed is only the domain's width over the delay."""
        upstream = flame.grid <= flame.fixed_temperature_location
        travel_s = np.trapezoid(1 / flame.velocity[upstream], flame.grid[upstream])
        gas = self.fill(state)
        with failing_as("the unburnt gas could not be followed"):
            reactor = ct.IdealGasConstPressureReactor(gas, clone=False)
            ct.ReactorNet([reactor]).advance(LEAST_LIFETIME * float(travel_s))
        if gas.T - state.temperature_k > MOST_SELF_HEATING * (flame.T[-1] - state.temperature_k):
            raise SimulationError("no flame was found: the inlet ignites by itself")

    def _start(self, state: InitialState) -> _Solved:
        if state not in self._starts:
            changes = self.mechanism.changes
            self.mechanism.set_rates({})
            try:
                self._starts[state] = _Solved.of(self._solve(state, None))
            except SimulationError as failure:
                self._starts[state] = failure
            self.mechanism.set_rates(changes)
        if isinstance(start := self._starts[state], SimulationError):
            raise SimulationError(*start.args)
        return start

    def values(self, state: InitialState) -> Floats:
        return self._solve(state, self._start(state)).velocity[:1]

    def _idle_reactions(self) -> set[int]:
        """Those that need an element that the mixture lacks."""
        gas = self.mechanism.gas
        atoms = np.array(
            [[gas.n_atoms(k, m) for m in gas.element_names] for k in gas.species_names]
        )
        is_absent = atoms[:, self.mixture @ atoms == 0].any(axis=1)
        return set(np.flatnonzero(is_absent @ gas.reactant_stoich_coeffs).tolist())

    def _adjoint(self, flame: Any, wanted: Wanted, idle: set[int]) -> tuple[Floats, float]:
        """The slopes in `UNIT_STEPS`, and the slope in one ln A that is common to all reactions."""
        mechanism, gas = self.mechanism, self.mechanism.gas
        multipliers = {i: gas.multiplier(i) for i in range(gas.n_reactions) if i not in idle}

        def perturb(_: ct.Sim1D, index: int, size: float) -> None:
            if index < len(wanted):
                part, parameter = wanted[index]
                mechanism.nudge(part, _step(parameter, size))
            else:
                for reaction, multiplier in multipliers.items():
                    gas.set_multiplier(multiplier * (1 + size), reaction)

        # The speed is the velocity at the first point, which follows the inlet's own unknowns.
        gradient = np.zeros(sum(each.n_components * each.n_points for each in flame.domains))
        gradient[flame.inlet.n_components + flame.flame.component_index("velocity")] = 1
        # An absent species is rounding noise, and a fast reaction of it swamps the Jacobian.
        with failing_as("the flame's adjoint failed"), _switched_off(gas, idle):
            slopes = flame.solve_adjoint(perturb, len(wanted) + 1, gradient) / flame.velocity[0]
        return slopes[:-1], slopes[-1]

    def _difference(self, state: InitialState, start: _Solved, part: RatePart, which: int) -> float:
        """One slope in `UNIT_STEPS`, from two flames on the grid of `start`."""
        speeds = []
        try:
            for size in (DIFFERENCE_STEP, -DIFFERENCE_STEP):
                self.mechanism.nudge(part, _step(which, size))
                speeds.append(self._solve(state, start, refine=False).velocity[0])
        finally:
            self.mechanism.nudge(part, Scaling())
        return np.log(speeds[0] / speeds[1]) / (2 * DIFFERENCE_STEP)

    def _carrier(self, part: RatePart) -> tuple[RatePart, int]:
        """The part that acts as a collider's concentration does, and the sign of that."""
        channel = self.mechanism.channels[part.channel]
        if "chemically-activated" in channel.forms:
            return RatePart(part.channel, "kinf"), -1
        return RatePart(part.channel, "k0" if channel.has_limits else ""), 1

    def _share(self, part: RatePart, profiles: dict[str, Floats]) -> Floats:
        """A collider's share of [M] as a change of (ln A, n, Ea/R), where its reaction runs."""
        mechanism = self.mechanism
        reaction, gas = mechanism.channels.reactions(part)[0], mechanism.gas
        own = efficiency(mechanism.rate(reaction), part.collider)
        shares = own * profiles["C"][gas.species_index(part.collider)] / profiles["M"][reaction]
        weights = np.sqrt(np.abs(profiles["q"][reaction]))
        shapes = arrhenius_basis(profiles["T"]) * UNIT_STEPS
        return np.linalg.lstsq(weights[:, None] * shapes, weights * shares)[0]

    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> tuple[Floats, Floats]:
        """By the adjoint; by differences where it cannot reach a rate, or has lost its digits."""
        mechanism, channels, idle = self.mechanism, self.mechanism.channels, self._idle_reactions()
        flame = self._solve(state, self._start(state))
        speed, solved = flame.velocity[:1], _Solved.of(flame)
        profiles = {"T": flame.T, "C": flame.concentrations, "M": flame.third_body_concentrations}
        profiles["q"] = flame.net_rates_of_progress * np.gradient(flame.grid)
        rates = dict.fromkeys(self._carrier(part)[0] if part.collider else part for part in parts)
        wanted = [
            (part, parameter)
            for part in rates
            if not idle.issuperset(channels.reactions(part))
            for parameter in range(3 if channels[part.channel].is_arrhenius else 1)
        ]
        reached = [each for each in wanted if not mechanism.is_locked(each[0])]
        found, common = self._adjoint(flame, reached, idle)
        is_sound = abs(common - 0.5) < MOST_IMBALANCE
        slopes = dict(zip(reached, found, strict=True)) if is_sound else {}
        for each in wanted:
            if each not in slopes:
                slopes[each] = self._difference(state, solved, *each)

        def row(part: RatePart) -> list[float]:
            if not part.collider:
                return [slopes.get((part, parameter), 0.0) for parameter in range(3)]
            carrier, sign = self._carrier(part)
            return [sign * float(self._share(part, profiles) @ row(carrier)), 0.0, 0.0]

        table = [row(part) for part in parts]
        return speed, np.reshape(table, (1, -1, 3)) / UNIT_STEPS
