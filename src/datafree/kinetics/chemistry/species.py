"""Mole fractions of species: against time in a closed reactor, or steady in a stirred one."""

from collections.abc import Sequence
from dataclasses import dataclass

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.adjoint import adjoint_sensitivities
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.jacobian import (
    RateEffects,
    mole_fraction_gradient,
    sparse_matrices,
)
from datafree.kinetics.chemistry.observable import (
    InitialState,
    Linearised,
    Observable,
    equilibrium,
    failing_as,
)
from datafree.kinetics.chemistry.reactors import (
    FINE_TOLERANCE,
    INTEGRATOR,
    History,
    Reactor,
    ReactorObservable,
    Signal,
    cantera_reactor,
    network_of,
    reservoir,
)
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError


def _relative(derivatives: Floats, values: Floats) -> Floats:
    """Divide each output's derivatives by its mole fraction. Those of an absent species are NaN."""
    return (derivatives.T / np.where(values > INTEGRATOR.species_tolerance, values, np.nan)).T


@dataclass
class SpeciesProfile(ReactorObservable):
    """Mole fractions in a closed reactor, each of some species at some time."""

    readings: Sequence[tuple[str, float]]  # each output's species and its time in seconds

    @property
    def named_species(self) -> set[str]:
        return {*self.mixture, *(name for name, _ in self.readings)}

    def _integrate(self, reactor: Reactor, tolerance: float) -> tuple[Floats, History, Floats]:
        """Integrate the reactor past the last time that is read, and return the mole fractions.

        Also returns the integrator's steps, and the (steps, outputs) weights that interpolate them.
        """
        names, times_s = zip(*self.readings, strict=True)
        gas, history = reactor.gas, History(Signal(names[0]))
        stencil, last_s = INTEGRATOR.stencil, max(times_s)
        indices = [gas.species_index(name) for name in names]
        fractions = []
        for _ in reactor.steps(history, tolerance):
            fractions.append(gas.X[indices])
            if len(fractions) >= stencil and history.times_s[-stencil // 2] >= last_s:
                break
        weights = np.transpose([history.derivative_weights(each)[0] for each in times_s])
        return (weights * fractions).sum(axis=0), history, weights

    def values(self, state: InitialState) -> Floats:
        """Simulate each mole fraction at its time, with the current rates."""
        return self._integrate(self._reactor(state), self._tolerance)[0]

    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> Linearised:
        """The mole fractions and their sensitivities, from one integration and one adjoint pass."""
        reactor = self._reactor(state)
        values, history, weights = self._integrate(reactor, FINE_TOLERANCE)
        signals = [Signal(name) for name, _ in self.readings]
        found = adjoint_sensitivities(self.mechanism, reactor, history, signals, weights, parts)
        stakes = np.nan_to_num(_relative(found.stakes, values)).max(axis=0)
        return Linearised(values, _relative(found.slopes, values), stakes)


@dataclass(frozen=True)
class SteadySettings:
    """The constants with which a stirred reactor's steady state is found and checked."""

    # It is steady once its contents are alike at two of these times in a row, in residence times.
    # By the first, under 1e-5 of what it held at the start is left.
    checked_times: tuple[float, ...] = (12, 24, 48, 96, 192)
    # Two contents are alike if no mole fraction differs by more than these two together.
    relative_difference: float = 2e-3
    absolute_difference: float = 1e-9


STEADY = SteadySettings()


def _are_alike(first: Floats, second: Floats) -> bool:
    """Whether two sets of a stirred reactor's mole fractions are the same state."""
    return np.allclose(first, second, STEADY.relative_difference, STEADY.absolute_difference)


@dataclass
class StirredReactor(Observable):
    """Steady mole fractions in a perfectly stirred reactor, at a fixed temperature and pressure.

    The mixture flows through it, and its residence time τ is its mass over the flow of mass. So

        ṅ = (n at the inlet − n) / τ + ω / ρ.
    """

    species: Sequence[str]
    residence_time_s: float
    tolerance: float  # relative, of the integrator

    def _settle(self, state: InitialState, contents: dict[str, float]) -> Floats:
        """Run the reactor from these contents until it is steady, and return its mole fractions.

        The gas is left in that state.
        """
        gas = self.fill(state)
        with failing_as("the integration failed"):
            supply = reservoir(gas)
            gas.TPX = *state, contents
            reactor = cantera_reactor(gas, "TP")
            flow = reactor.mass / self.residence_time_s
            ct.MassFlowController(supply, reactor, mdot=flow)
            ct.MassFlowController(reactor, supply, mdot=flow)
            network = network_of(reactor, self.tolerance, reads_species=True)
            network.max_steps = INTEGRATOR.most_steps
            before = None
            for multiple in STEADY.checked_times:
                network.advance(multiple * self.residence_time_s)
                if before is not None and _are_alike(gas.X, before):
                    return gas.X
                before = gas.X
        raise SimulationError("the stirred reactor has no steady state: it oscillates, or drifts")

    def values(self, state: InitialState) -> Floats:
        """The steady mole fractions, which must be the same from a burnt and an unburnt start."""
        burnt = self._settle(state, equilibrium(self, state, "TP").mole_fraction_dict())
        fractions = self._settle(state, self.mixture)
        if not _are_alike(fractions, burnt):
            raise SimulationError(
                "the stirred reactor has several steady states: one from a burnt start, and"
                " another from an unburnt one"
            )
        return fractions[[self.mechanism.gas.species_index(name) for name in self.species]]

    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> Linearised:
        """The steady mole fractions and their sensitivities, from one linear solve.

        With J the Jacobian of the chemistry, the adjoint of a mole fraction x solves
        (1/τ − Jᵀ) μ = ∂x/∂z, and ∂x/∂ln k = μ · ν q / ρ for each reaction.
        """
        values, gas = self.values(state), self.mechanism.gas
        sources = np.array([mole_fraction_gradient(gas, name) for name in self.species])
        with sparse_matrices(gas):
            effects = RateEffects(self.mechanism, parts, len(sources))
            jacobian = effects.chemistry.jacobian("TP")
            effects.add(jacobian, jacobian.solve_adjoint(1 / self.residence_time_s, sources))
        return Linearised(values, _relative(effects.slopes, values))
