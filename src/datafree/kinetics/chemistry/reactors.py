"""A closed, adiabatic reactor: its adjoint, its ignition delay and its species' profiles.

The state is n, the moles of each species in unit mass; energy is conserved, so T follows from n.
With ṅ = ν q / ρ, the change s = ∂n/∂ln k of one reaction obeys ṡ = J s + ν q / ρ. That is
discretised by backward differences on the steps, Σⱼ aᵢⱼ sᵢ₋ⱼ = Jᵢ sᵢ + bᵢ, and an output
Σᵢ wᵢ·sᵢ is then Σᵢ μᵢ·bᵢ for every reaction at once, where

    (aᵢ₀ − Jᵢᵀ) μᵢ = wᵢ − Σⱼ aᵢ₊ⱼ,ⱼ μᵢ₊ⱼ.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cantera as ct
import numpy as np
from scipy.linalg import lu_factor, lu_solve

from datafree.kinetics.chemistry.channels import Part
from datafree.kinetics.chemistry.mechanism import basis
from datafree.kinetics.chemistry.observable import Observable, State, failing_as
from datafree.kinetics.keys import Ignition
from datafree.support.arrays import Floats, Ints
from datafree.support.errors import SimulationError

MOST_STEPS = 200_000
# Relative, of the integrator. Finite differences need it, and so do the steps of an adjoint.
FINE_TOLERANCE = 1e-8
# From about here on, sparse preconditioned iterations are faster than a dense factorisation.
MANY_SPECIES = 80


@dataclass
class History:
    """The integrator's steps, from time 0."""

    times_s: list[float] = field(default_factory=list)
    states: list[Floats] = field(default_factory=list)  # as `Solution.state`


@dataclass
class ReactorObservable(Observable):
    constant_pressure: bool
    tolerance: float  # relative, of the integrator

    def _network(self, gas: ct.Solution, tolerance: float) -> ct.ReactorNet:
        kinds = (ct.IdealGasReactor, ct.IdealGasConstPressureReactor)
        sparse_kinds = (ct.IdealGasMoleReactor, ct.IdealGasConstPressureMoleReactor)
        is_large = gas.n_species > MANY_SPECIES
        kind = (sparse_kinds if is_large else kinds)[self.constant_pressure]
        network = ct.ReactorNet([kind(gas, clone=False)])
        network.rtol = tolerance
        if is_large:
            network.preconditioner = ct.AdaptivePreconditioner()
            network.derivative_settings = {"skip-third-bodies": True, "skip-falloff": True}
        return network

    def steps(self, state: State, history: History | None = None) -> Iterator[float]:
        """Yield each step's time, from 0, with the gas in that step's state."""
        gas, time_s = self.fill(state), 0.0
        with failing_as("the integration failed"):
            network = self._network(gas, self.tolerance if history is None else FINE_TOLERANCE)
            latest_s = -1.0
            for _ in range(MOST_STEPS):
                # Where a rate is singular, a step may be too short to change the time.
                if time_s > latest_s:
                    if history is not None:
                        history.times_s.append(time_s)
                        history.states.append(gas.state)
                    yield time_s
                latest_s, time_s = time_s, network.step()
        raise SimulationError(f"the integration failed: it takes over {MOST_STEPS:,} steps")


ORDER = 3
# This many steps before each one that an output reads are never skipped.
MARGIN = 4


def _backward_differences(times_s: Floats) -> Floats:
    """a with Σⱼ aⱼ y(tⱼ) the slope at t₀ of the polynomial through all the points."""
    lags = (times_s[0] - times_s[1:]).tolist()
    weights = [-1 / lag for lag in lags]
    for j, lag in enumerate(lags):
        for other in lags[:j] + lags[j + 1 :]:
            weights[j] *= other / (other - lag)
    return np.array([-sum(weights), *weights])


def _temperature_gradient(gas: ct.Solution, constant_pressure: bool) -> Floats:
    """∂T/∂n at constant enthalpy, or constant internal energy."""
    if constant_pressure:
        return -gas.partial_molar_enthalpies / gas.cp_mass
    return -gas.partial_molar_int_energies / gas.cv_mass


def _jacobian(gas: ct.Solution, constant_pressure: bool) -> Floats:
    """∂ṅ/∂n, from Cantera's partial derivatives in the concentrations, T and p."""
    by_concentration, heating = gas.net_production_rates_ddCi, gas.net_production_rates_ddT
    warming = _temperature_gradient(gas, constant_pressure)
    expansion = warming / gas.T + gas.mean_molecular_weight  # ∂ ln(p/ρ)/∂n
    if constant_pressure:
        expanding = gas.net_production_rates - by_concentration @ gas.concentrations
    else:
        expanding = gas.net_production_rates_ddP * gas.P
    indirect = np.column_stack([heating, expanding]) / gas.density @ [warming, expansion]
    return by_concentration + indirect


def _signal_gradient(gas: ct.Solution, constant_pressure: bool, species: int | None) -> Floats:
    if species is None:
        return _temperature_gradient(gas, constant_pressure)
    return (np.eye(1, gas.n_species, species)[0] - gas.X[species]) * gas.mean_molecular_weight


def _low_pressure_fractions(gas: ct.Solution, activated: Floats) -> Floats:
    """∂ ln k/∂ ln k₀. It acts through the reduced pressure, as the concentration does."""
    constants = gas.forward_rate_constants
    slopes = gas.forward_rate_constants_ddC * gas.density_mole
    return activated + np.divide(slopes, constants, out=np.zeros_like(slopes), where=constants != 0)


def _needed_steps(weights: Floats, stride: int) -> Ints:
    """From 0 to the last step that has a weight."""
    read = np.flatnonzero(weights.any(axis=1))
    near = (read[:, None] - np.arange(MARGIN + 1)).ravel().clip(0)
    return np.union1d(np.arange(0, read[-1], stride), near)


def responses(
    reactor: ReactorObservable,
    history: History,
    weights: Floats,
    species: int | None,
    parts: Sequence[Part],
    stride: int = 1,
) -> tuple[Floats, Floats]:
    """The slopes of Σᵢ weights[i] · signal(tᵢ), where the signal is a mole fraction, or else T.

    `weights` is (steps, outputs). Returns (outputs, parts, 3) for each part's (ln A, n, Ea/R),
    and (outputs,) for one ln A that is common to all reactions. The pass takes every `stride`-th
    step.
    """
    gas, constant_pressure = reactor.mechanism.gas, reactor.constant_pressure
    gas.derivative_settings = {"skip-third-bodies": False, "skip-falloff": False}
    needed = _needed_steps(weights, stride)
    times_s, weights, outputs = np.array(history.times_s)[needed], weights[needed], weights.shape[1]
    stoichiometry = gas.product_stoich_coeffs - gas.reactant_stoich_coeffs
    has_limits = any(part.limit for part in parts)
    activated = np.array([each.rate.type == "chemically-activated" for each in gas.reactions()])

    whole, low = np.zeros((2, outputs, gas.n_reactions, 3))
    owed = np.zeros((ORDER + 1, gas.n_species, outputs))  # by later steps, to this and earlier ones
    for step in range(len(needed) - 1, 0, -1):
        gas.state = history.states[needed[step]]
        differences = _backward_differences(times_s[max(step - ORDER, 0) : step + 1][::-1])
        if weights[step].any():
            owed[0] += np.outer(_signal_gradient(gas, constant_pressure, species), weights[step])
        matrix = -_jacobian(gas, constant_pressure)
        matrix[np.diag_indices_from(matrix)] += differences[0]
        factors = lu_factor(matrix.T, overwrite_a=True, check_finite=False)
        adjoint = lu_solve(factors, owed[0], check_finite=False)
        owed[:-1], owed[-1] = owed[1:], 0.0
        owed[: len(differences) - 1] -= differences[1:, None, None] * adjoint

        effects = adjoint.T @ stoichiometry * (gas.net_rates_of_progress / gas.density)
        shaped = effects[..., None] * basis(np.array(gas.T))
        whole += shaped
        if has_limits:
            low += shaped * _low_pressure_fractions(gas, activated)[:, None]

    by_limit, channels = {"": whole, "k0": low, "kinf": whole - low}, reactor.mechanism.channels
    slopes = np.zeros((outputs, len(parts), 3))
    for position, part in enumerate(parts):
        slopes[:, position] = by_limit[part.limit][:, channels.reactions(part)].sum(axis=1)
    return slopes, whole[..., 0].sum(axis=1)


LONGEST_DELAY_S = 1e9
# A mixture has ignited once this fraction of its heat is out; a cool flame releases less.
BURNT = 0.6
# One that releases no heat has reacted once it has made this fraction of its entropy.
REACTED = 0.9
# A signal that falls by less than this fraction has reached a plateau, and its top is only noise.
LEAST_FALL = 1e-3
# Heating that needs steps below this fraction of the time is a runaway, and peaks at that time.
RUNAWAY = 1e-9


class _Event(NamedTuple):
    """The delay is where Σ weights[step] · signal(step) takes a set value, as the steps slide."""

    delay_s: float
    weights: dict[int, float]


@dataclass
class IgnitionDelay(ReactorObservable):
    criterion: Ignition

    @property
    def _species(self) -> int | None:
        return (
            self.mechanism.gas.species_index(self.criterion.peak) if self.criterion.peak else None
        )

    def _crossing(self, state: State, kelvin: float, history: History | None) -> _Event:
        if kelvin <= state.temperature_k:
            raise SimulationError(
                f"the mixture starts at {state.temperature_k:g} K, above the {kelvin:g} K that"
                " defines ignition"
            )
        gas, earlier_s, cooler = self.mechanism.gas, 0.0, state.temperature_k
        for step, time_s in enumerate(self.steps(state, history)):
            if kelvin <= gas.T:
                fraction = (kelvin - cooler) / (gas.T - cooler)
                delay_s = earlier_s + fraction * (time_s - earlier_s)
                return _Event(delay_s, {step - 1: 1 - fraction, step: fraction})
            if time_s > LONGEST_DELAY_S:
                break
            earlier_s, cooler = time_s, gas.T
        raise SimulationError(f"the mixture never ignites: it does not reach {kelvin:g} K")

    def _heating_rate(self, gas: ct.Solution) -> float:
        if self.constant_pressure:
            return gas.heat_release_rate / (gas.density * gas.cp_mass)
        release = -float(gas.partial_molar_int_energies @ gas.net_production_rates)
        return release / (gas.density * gas.cv_mass)

    def _burnt_test(self, state: State) -> Callable[[], bool]:
        """Whether the gas, as it then is, has gone most of the way to equilibrium."""
        gas = self.fill(state)
        unburnt_entropy = gas.entropy_mass
        with failing_as("the burnt state was not found"):
            gas.equilibrate("HP" if self.constant_pressure else "UV")
        heating, gain = gas.T - state.temperature_k, gas.entropy_mass - unburnt_entropy
        if heating >= 1.0:
            return lambda: gas.T - state.temperature_k >= BURNT * heating
        if not self.criterion.peak:
            raise SimulationError("the mixture never ignites: it has no heat to release")
        # A hot, dilute mixture burns to fragments, which may even cool it.
        return lambda: gas.entropy_mass - unburnt_entropy >= REACTED * gain

    def _peak(self, state: State, history: History | None) -> _Event:
        """The highest over the whole burn, since the signal's first peak may be a cool flame."""
        gas, species, is_burnt = self.mechanism.gas, self._species, self._burnt_test(state)
        times: list[float] = []
        signals, end_s = [], math.inf
        for step, time_s in enumerate(self.steps(state, history)):
            signals.append(self._heating_rate(gas) if species is None else gas.X[species])
            is_sudden = step and time_s - times[-1] < RUNAWAY * time_s
            if species is None and is_sudden and signals[-1] == max(signals):
                return _Event(time_s, {step: 1.0})
            times.append(time_s)
            if end_s == math.inf and is_burnt():
                end_s = 3 * time_s
            if time_s > min(end_s, LONGEST_DELAY_S):
                break
        if end_s == math.inf:
            raise SimulationError("the mixture never ignites")
        top = int(np.argmax(signals))
        if top == 0 or signals[top] - signals[-1] <= LEAST_FALL * abs(signals[top]):
            name = self.criterion.peak or "the heating rate"
            raise SimulationError(f"{name} has no peak during ignition")

        # The vertex of a parabola through the top three steps makes the delay smooth in the rates.
        before, after = times[top] - times[top - 1], times[top + 1] - times[top]
        rise, fall = signals[top] - signals[top - 1], signals[top] - signals[top + 1]
        shift = 0.5 * (rise * after**2 - fall * before**2) / (rise * after + fall * before)
        # At the peak, the species' first derivative is zero, or the temperature's second.
        near = np.arange(max(top - 2, 0), min(top + 3, len(times)))
        offsets = (np.array(times)[near] - times[top] - shift) / (before + after)
        weights = np.linalg.inv(np.vander(offsets, increasing=True))[2 if species is None else 1]
        return _Event(times[top] + shift, dict(zip(near.tolist(), weights, strict=True)))

    def _event(self, state: State, history: History | None = None) -> _Event:
        if self.criterion.temperature:
            return self._crossing(state, self.criterion.temperature, history)
        if rise := self.criterion.temperature_rise:
            return self._crossing(state, state.temperature_k + rise, history)
        return self._peak(state, history)

    def values(self, state: State) -> Floats:
        return np.array([self._event(state).delay_s])

    def sensitivities(self, state: State, parts: Sequence[Part]) -> Floats:
        history = History()
        event = self._event(state, history)
        weights = np.zeros((len(history.times_s), 1))
        weights[list(event.weights), 0] = list(event.weights.values())
        slopes, common = responses(self, history, weights, self._species, parts, stride=2)
        # Doubling every rate halves the delay exactly. That turns a change of the signal into one
        # of ln τ, and cancels so much of the pass's error that it can skip every other step.
        return -slopes / common[:, None, None]


# Steps around each time, for a cubic. Each is short enough for the integrator's own polynomial.
STENCIL = 4


@dataclass
class SpeciesProfile(ReactorObservable):
    species: int
    times_s: Sequence[float]

    def _follow(self, state: State, history: History | None = None) -> tuple[Floats, Floats]:
        """The mole fraction at each step, and (steps, times) weights that interpolate it."""
        gas, last_s = self.mechanism.gas, max(self.times_s)
        steps_s, fractions = [], []
        for time_s in self.steps(state, history):
            steps_s.append(time_s)
            fractions.append(gas.X[self.species])
            if len(steps_s) >= STENCIL and steps_s[-STENCIL // 2] >= last_s:
                break
        weights = np.zeros((len(steps_s), len(self.times_s)))
        for column, time_s in enumerate(self.times_s):
            first = max(int(np.searchsorted(steps_s, time_s)) - STENCIL // 2, 0)
            offsets = np.array(steps_s[first : first + STENCIL]) - time_s
            powers = np.vander(offsets / np.ptp(offsets), increasing=True)
            weights[first : first + STENCIL, column] = np.linalg.inv(powers)[0]
        return np.array(fractions), weights

    def values(self, state: State) -> Floats:
        fractions, weights = self._follow(state)
        return fractions @ weights

    def sensitivities(self, state: State, parts: Sequence[Part]) -> Floats:
        history = History()
        fractions, weights = self._follow(state, history)
        slopes, _ = responses(self, history, weights, self.species, parts)
        values = fractions @ weights
        return slopes / np.where(values > 0, values, np.nan)[:, None, None]
