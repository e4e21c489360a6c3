"""Ignition delays, with no fixed end time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.adjoint import responses
from datafree.kinetics.chemistry.channels import Part
from datafree.kinetics.chemistry.observable import State, failing_as
from datafree.kinetics.chemistry.reactor import History, ReactorObservable
from datafree.kinetics.keys import Ignition
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError

LONGEST_DELAY_S = 1e9
# A mixture has ignited once it has released this share of its heat; a cool flame releases less.
BURNT = 0.6
# One that releases no heat has reacted once it has made this share of its entropy.
REACTED = 0.9
# A signal that falls by less than this share has reached a plateau, and its top is only noise.
LEAST_FALL = 1e-3
# Heating that needs steps below this share of the time is a runaway, whose peak is at that time.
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
                share = (kelvin - cooler) / (gas.T - cooler)
                delay_s = earlier_s + share * (time_s - earlier_s)
                return _Event(delay_s, {step - 1: 1 - share, step: share})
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
