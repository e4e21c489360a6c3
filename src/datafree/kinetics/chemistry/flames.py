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
from datafree.kinetics.chemistry.observable import InitialState, Linearised, Observable, failing_as
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError

# Sizes of (ln A, n, Ea/R) that change ln k by about 1 in a flame.
UNIT_STEPS = np.array([1.0, 0.1, 1000.0])


@dataclass(frozen=True)
class FlameSettings:
    """The constants with which a flame is solved, checked and differentiated."""

    # The domain's width at first. Cantera widens it if the flame needs that.
    width_m: float = 0.03
    # Cantera refines the grid until neighbouring cells are within this ratio of sizes, and until no
    # cell holds more than these fractions of the range of a variable and of its slope.
    refine_ratio: float = 3
    refine_slope: float = 0.06
    refine_curve: float = 0.12
    # The step of a central difference, in `UNIT_STEPS`: it changes k by about 3%.
    difference_step: float = 0.03
    # Unburnt gas must last this many times as long as it takes to reach the flame, and heat itself
    # by no more than this fraction of the flame's rise. Otherwise the speed depends on the domain.
    least_lifetime: float = 2.0
    most_self_heating: float = 0.01
    # The speed grows as the square root of all rates together, so its sensitivities add up to ½.
    # A sound adjoint keeps that sum to within this.
    most_imbalance: float = 0.05


FLAME = FlameSettings()

RateParameters = list[tuple[RatePart, int]]  # each rate with an index into (ln A, n, Ea/R)


class _FlameSolution(NamedTuple):
    """A copy of a solved flame, from which another solution can start.

    It holds plain arrays, since a `SolutionArray` reads through a gas that may since have moved on.
    """

    grid_and_velocity: dict[str, Floats]
    tpy: tuple[Floats, float, Floats]  # temperatures, pressure and mass fractions
    meta: Any  # Cantera's settings of the flame, which are only handed back to it

    @classmethod
    def of(cls, flame: ct.FreeFlame) -> "_FlameSolution":
        """Copy a solved flame's grid and profiles, so that a later solution can start from them."""
        columns = {"grid": flame.grid.copy(), "velocity": flame.velocity}
        return cls(columns, (flame.T, flame.P, flame.Y.T), dict(flame.to_array().meta))

    def guess(self, gas: ct.Solution) -> Any:
        """This solved flame as the `SolutionArray` from which Cantera starts to solve another."""
        columns: Any = self.grid_and_velocity
        states = ct.SolutionArray(gas, len(columns["grid"]), extra=columns)
        states.TPY = self.tpy
        states.meta = self.meta
        return states


class _FlameProfiles(NamedTuple):
    """What a collider's sensitivity needs of a flame. Each array's last axis is the grid."""

    temperatures_k: Floats
    concentrations: Floats  # of each species
    third_bodies: Floats  # each reaction's [M]
    progress: Floats  # each reaction's net rate of progress, times the width of the cell


def _step(parameter: int, size: float) -> Scaling:
    """The factor on a rate that moves one of its (ln A, n, Ea/R), to find a sensitivity to it.

    `parameter` is the index of that one. `size` is in multiples of its `UNIT_STEPS`, which changes
    ln k by about 1 in a flame.
    """
    return Scaling.of(size * np.diag(UNIT_STEPS)[parameter])


@contextmanager
def _switched_off(gas: ct.Solution, reactions: set[int]) -> Iterator[None]:
    """Switch off these reactions of the gas inside a `with` block, and restore them afterwards."""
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
    # Every flame starts from that of the nominal rates, so no result depends on the one before it.
    _nominal_flames: dict[InitialState, _FlameSolution | SimulationError] = field(
        default_factory=dict
    )

    def fill(self, state: InitialState) -> ct.Solution:
        """Set the gas to the unburnt mixture and to this flame's transport model, and return it.

        Flames with other transport models may share the gas.
        """
        if self.mechanism.gas.transport_model != self.transport:
            self.mechanism.gas.transport_model = self.transport
        return super().fill(state)

    def _solve(
        self, state: InitialState, start: _FlameSolution | None, refine: bool = True
    ) -> ct.FreeFlame:
        """Solve the flame at the current rates, from the solution `start` or else from scratch.

        Raises a `SimulationError` if the mixture does not burn, or ignites before the flame.
        """
        gas = self.fill(state)
        with failing_as("no flame was found"), quiet_thermodynamics():
            flame = ct.FreeFlame(gas, width=FLAME.width_m)
            flame.soret_enabled = gas.transport_model == "multicomponent"
            flame.set_refine_criteria(
                ratio=FLAME.refine_ratio, slope=FLAME.refine_slope, curve=FLAME.refine_curve
            )
            if start is not None:
                flame.set_initial_guess(data=start.guess(gas))
            flame.solve(loglevel=0, refine_grid=refine, auto=start is None)
        if not flame.velocity[0] > 0 or flame.T[-1] < state.temperature_k + 1:
            raise SimulationError("no flame was found: the mixture does not burn")
        self._check_inlet(state, flame)
        return flame

    def _check_inlet(self, state: InitialState, flame: ct.FreeFlame) -> None:
        """Raise a `SimulationError` if the unburnt gas would autoignite on its way to the flame.

        The speed would then be only the domain's width over the ignition delay.
        """
        upstream = flame.grid <= flame.fixed_temperature_location
        travel_s = np.trapezoid(1 / flame.velocity[upstream], flame.grid[upstream])
        gas = self.fill(state)
        with failing_as("the unburnt gas could not be followed"):
            reactor = ct.IdealGasConstPressureReactor(gas, clone=False)
            ct.ReactorNet([reactor]).advance(FLAME.least_lifetime * float(travel_s))
        if gas.T - state.temperature_k > FLAME.most_self_heating * (
            flame.T[-1] - state.temperature_k
        ):
            raise SimulationError("no flame was found: the inlet ignites by itself")

    def _nominal_flame(self, state: InitialState) -> _FlameSolution:
        """The flame with unperturbed rates, from which every perturbed one starts to be solved.

        It is solved once for each initial state. A failure is remembered too, and raised again.
        """
        if state not in self._nominal_flames:
            changes = self.mechanism.changes
            self.mechanism.set_rates({})
            try:
                self._nominal_flames[state] = _FlameSolution.of(self._solve(state, None))
            except SimulationError as failure:
                self._nominal_flames[state] = failure
            self.mechanism.set_rates(changes)
        if isinstance(start := self._nominal_flames[state], SimulationError):
            raise SimulationError(*start.args)
        return start

    def values(self, state: InitialState) -> Floats:
        """Solve the flame at the current rates, and return its speed in m/s as an array of one."""
        return self._solve(state, self._nominal_flame(state)).velocity[:1]

    def _idle_reactions(self) -> set[int]:
        """The indices of reactions that cannot run, as they need an element the mixture lacks."""
        gas = self.mechanism.gas
        atoms = np.array(
            [[gas.n_atoms(k, m) for m in gas.element_names] for k in gas.species_names]
        )
        present = [gas.species_index(name) for name in self.mixture]
        is_absent = atoms[:, ~atoms[present].any(axis=0)].any(axis=1)
        return set(np.flatnonzero(is_absent @ gas.reactant_stoich_coeffs).tolist())

    def _adjoint(self, flame: Any, wanted: RateParameters, idle: set[int]) -> tuple[Floats, float]:
        """The sensitivities of ln(flame speed) to the `wanted` rate parameters, by the adjoint.

        They are per `UNIT_STEPS` of (ln A, n, Ea/R). The `idle` reactions, which cannot run in this
        mixture, are switched off meanwhile. Also returns the sensitivity to one factor on all
        rates, as a check: it should be ½.
        """
        mechanism, gas = self.mechanism, self.mechanism.gas
        multipliers = {i: gas.multiplier(i) for i in range(gas.n_reactions) if i not in idle}

        def perturb(_: ct.Sim1D, index: int, size: float) -> None:
            """Perturb rate parameter number `index` by `size`, as Cantera's adjoint solver asks.

            The index after the last wanted parameter scales all rates together.
            """
            if index < len(wanted):
                part, parameter = wanted[index]
                mechanism.perturb(part, _step(parameter, size))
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

    def _difference(
        self, state: InitialState, start: _FlameSolution, part: RatePart, parameter: int
    ) -> float:
        """The sensitivity of ln(flame speed) to one rate parameter, by a central difference.

        It is per `UNIT_STEPS`. Both flames are solved on the grid of `start`.
        """
        speeds = []
        try:
            for size in (FLAME.difference_step, -FLAME.difference_step):
                self.mechanism.perturb(part, _step(parameter, size))
                speeds.append(self._solve(state, start, refine=False).velocity[0])
        finally:
            self.mechanism.perturb(part, Scaling())
        return np.log(speeds[0] / speeds[1]) / (2 * FLAME.difference_step)

    def _equivalent_rate(self, part: RatePart) -> tuple[RatePart, int]:
        """The rate whose scaling has the same effect as more third bodies, [M], in a reaction.

        The flame's sensitivity to the collision efficiency `part` is found through it. It is the
        low-pressure limit k0 in falloff, the high-pressure limit kinf under chemical activation,
        and otherwise the whole rate. Also returns the effect's sign, which is −1 for kinf.
        """
        channel = self.mechanism.channels[part.channel]
        if "chemically-activated" in channel.forms:
            return RatePart(part.channel, "kinf"), -1
        return RatePart(part.channel, "k0" if channel.has_limits else ""), 1

    def _collider_fraction(self, part: RatePart, profiles: _FlameProfiles) -> Floats:
        """Fit one species' share of a reaction's third bodies, [M], as a function of temperature.

        The fit is across the flame, weighted by where the reaction runs, and has the form of a
        change of (ln A, n, Ea/R) in `UNIT_STEPS`. It converts the flame's sensitivities to those
        three into its sensitivity to the species' collision efficiency.
        """
        mechanism = self.mechanism
        gas = mechanism.gas
        reaction = mechanism.channels.reactions(part)[0]
        weight = efficiency(mechanism.rate(reaction), part.collider)
        concentrations = profiles.concentrations[gas.species_index(part.collider)]
        fractions = weight * concentrations / profiles.third_bodies[reaction]
        sqrt_weights = np.sqrt(np.abs(profiles.progress[reaction]))
        basis = arrhenius_basis(profiles.temperatures_k) * UNIT_STEPS
        return np.linalg.lstsq(sqrt_weights[:, None] * basis, sqrt_weights * fractions)[0]

    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> Linearised:
        """The flame speed and its sensitivities to the rates, by the adjoint method if possible.

        The discretised flame is F(x, θ) = 0, and the speed S is one component of x. Cantera's
        `solve_adjoint` gives, for every rate parameter θ,

            ∂ ln S/∂θ = −λᵀ (∂F/∂θ) / S,   where (∂F/∂x)ᵀ λ = ∂S/∂x.

        The sensitivities to all ln A must add up to ½. If they do not, the adjoint has lost its
        digits, and central differences replace it. They also serve for a rate that Cantera cannot
        modify in place. A collision efficiency's sensitivity is that of the equivalent rate, times
        the collider's fraction of [M]. See docs/method/mechanisms.md.

        Args:
            state: The temperature and pressure of the unburnt gas.
            parts: The rates whose (ln A, n, Ea/R) are the θ.
        """
        mechanism = self.mechanism
        channels = mechanism.channels
        idle = self._idle_reactions()
        flame = self._solve(state, self._nominal_flame(state))
        speed = flame.velocity[:1]
        solved = _FlameSolution.of(flame)
        profiles = _FlameProfiles(
            temperatures_k=flame.T,
            concentrations=flame.concentrations,
            third_bodies=flame.third_body_concentrations,
            progress=flame.net_rates_of_progress * np.gradient(flame.grid),
        )
        rates = dict.fromkeys(
            self._equivalent_rate(part)[0] if part.collider else part for part in parts
        )
        wanted = [
            (part, parameter)
            for part in rates
            if not idle.issuperset(channels.reactions(part))
            for parameter in range(3 if channels[part.channel].is_arrhenius else 1)
        ]
        reached = [each for each in wanted if not mechanism.is_locked(each[0])]
        found, common = self._adjoint(flame, reached, idle)
        is_sound = abs(common - 0.5) < FLAME.most_imbalance
        slopes = dict(zip(reached, found, strict=True)) if is_sound else {}
        for each in wanted:
            if each not in slopes:
                slopes[each] = self._difference(state, solved, *each)

        def row(part: RatePart) -> list[float]:
            """The sensitivities of ln(flame speed) to one rate's (ln A, n, Ea/R).

            They are per `UNIT_STEPS`. A collision efficiency is a constant, and so has only the
            first.
            """
            if not part.collider:
                return [slopes.get((part, parameter), 0.0) for parameter in range(3)]
            equivalent, sign = self._equivalent_rate(part)
            fractions = self._collider_fraction(part, profiles)
            return [sign * float(fractions @ row(equivalent)), 0.0, 0.0]

        table = [row(part) for part in parts]
        return Linearised(speed, np.reshape(table, (1, -1, 3)) / UNIT_STEPS)
