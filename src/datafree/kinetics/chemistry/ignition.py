"""What is read from a reactor's history: an ignition delay, or the profile of a species."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from datafree.kinetics.chemistry.adjoint import responses
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import quiet_thermodynamics
from datafree.kinetics.chemistry.observable import InitialState, Observable, failing_as
from datafree.kinetics.chemistry.reactors import STENCIL, History, Reactor, Signal
from datafree.kinetics.keys import Ignition
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError

# Relative, of the integrator. Finite differences need it, and so do the slopes of a profile.
FINE_TOLERANCE = 1e-8
# The slopes of a delay need steps as short as these.
ADJOINT_TOLERANCE = 1e-6
STRIDE = 2

LONGEST_DELAY_S = 1e9
# A mixture has ignited once this fraction of its heat is out; a cool flame releases less.
BURNT = 0.6
# One that releases no heat has reacted once it has made this fraction of its entropy.
REACTED = 0.9
# A peak is the main one if it has this fraction of the greatest height, and is over below it.
MAIN = 0.5
# A change of less than this fraction of a signal's rise is lost in an instrument's noise.
VISIBLE = 1e-3
# A rise that needs steps below this fraction of the time is a runaway, and is steepest then.
RUNAWAY = 1e-9


@dataclass
class ReactorObservable(Observable):
    constant_pressure: bool
    pressure_rise: float  # in 1/s
    tolerance: float  # relative, of the integrator

    def _reactor(self, state: InitialState) -> Reactor:
        return Reactor(self.fill(state), self.constant_pressure, self.pressure_rise)


class _Event(NamedTuple):
    delay_s: float
    weights: Floats  # (steps,): in proportion to the delay's slope in each reading


def _crossing(history: History, level: float, before_s: float = math.inf) -> _Event:
    """When the signal last rises through the level. The weights are the slopes themselves."""
    is_below = np.array(history.readings) < level
    rises = is_below[:-1] & ~is_below[1:] & (np.array(history.times_s[:-1]) < before_s)
    step = int(np.flatnonzero(rises)[-1]) + 1
    time_s = history.solve(0, level, *history.times_s[step - 1 : step + 1])
    value, slope = history.derivatives(time_s)[:2]
    return _Event(time_s, -value / (slope @ history.readings))


def _main_peak(heights: Floats) -> int | None:
    """The highest point that has a rise before it and a visible fall after it, if it is high."""
    falls = heights - np.minimum.accumulate(heights[::-1])[::-1]
    is_peak = (heights >= MAIN * heights.max()) & (falls > VISIBLE * heights)
    top = int(np.argmax(np.where(is_peak, heights, 0)))
    return top if top and heights[top - 1] > 0 else None


def _peak(history: History) -> _Event | None:
    if not (top := _main_peak(np.array(history.readings) - history.readings[0])):
        return None
    time_s = history.solve(1, 0.0, history.times_s[top - 1], history.times_s[top + 1])
    return _Event(time_s, history.derivatives(time_s)[1])


def _steepest(history: History) -> _Event | None:
    times_s, rises = history.times_s, np.array(history.readings) - history.readings[0]
    slopes = np.diff(rises) / np.diff(times_s)
    if _is_sudden(times_s):
        return _Event(times_s[-1], np.eye(1, len(times_s), len(times_s) - 1)[0])
    if not (top := _main_peak(np.where(rises[1:] > VISIBLE * rises.max(), slopes, 0))):
        return None
    time_s = history.solve(2, 0.0, *np.convolve(times_s[top - 1 : top + 3], [0.5, 0.5])[[1, 3]])
    return _Event(time_s, history.derivatives(time_s)[2])


def _is_sudden(times_s: list[float]) -> bool:
    return times_s[-1] - times_s[-2] < RUNAWAY * times_s[-1]


def _onset(history: History) -> _Event | None:
    """Where the tangent is steepest, its foot does not move as it slides along the signal."""
    if not (steepest := _steepest(history)) or _is_sudden(history.times_s):
        return steepest
    value, slope = history.derivatives(steepest.delay_s)[:2]
    lead_s = (value @ history.readings - history.readings[0]) / (slope @ history.readings)
    if lead_s >= steepest.delay_s:
        return None
    return _Event(steepest.delay_s - lead_s, lead_s * slope - value)


def _half_peak(history: History, burnt: float) -> _Event | None:
    """When the signal is halfway up the rise to its peak; a cool flame may pass that level too.

    A signal that levels off is highest at `burnt`, its value in equilibrium.
    """
    top, of_top = burnt, np.zeros(len(history.times_s))
    if peak := _peak(history):
        of_top = history.derivatives(peak.delay_s)[0]
        top = of_top @ history.readings
    if not history.readings[0] < (level := (history.readings[0] + top) / 2) < max(history.readings):
        return None
    time_s, weights = _crossing(history, level, peak.delay_s if peak else math.inf)
    return _Event(time_s, weights - weights.sum() * of_top / 2)


@dataclass
class IgnitionDelay(ReactorObservable):
    criterion: Ignition

    def _reach(self, reactor: Reactor, history: History, kelvin: float, tolerance: float) -> _Event:
        if kelvin <= reactor.gas.T:
            raise SimulationError(
                f"the mixture starts at {reactor.gas.T:g} K, above the {kelvin:g} K that"
                " defines ignition"
            )
        for time_s in reactor.steps(history, tolerance):
            if history.readings[-1] >= kelvin:
                return _crossing(history, kelvin)
            if time_s > LONGEST_DELAY_S:
                break
        raise SimulationError(f"the mixture never ignites: it does not reach {kelvin:g} K")

    def _burnt_test(self, reactor: Reactor, signal: Signal) -> Callable[[float], bool]:
        """Whether the gas, at a time, has gone most of the way to equilibrium. It is left there."""
        gas, warmth = reactor.gas, reactor.chemical("temperature")
        unburnt_k, unburnt_entropy = gas.T, gas.entropy_mass
        with failing_as("the burnt state was not found"), quiet_thermodynamics():
            gas.equilibrate("HP" if self.constant_pressure else "UV")
        heating, gain = gas.T - unburnt_k, gas.entropy_mass - unburnt_entropy
        if heating >= 1.0:
            return lambda time_s: reactor.read(warmth, time_s) - unburnt_k >= BURNT * heating
        if signal.power:
            raise SimulationError("the mixture never ignites: it has no heat to release")
        # A hot, dilute mixture burns to fragments, which may even cool it.
        return lambda _: gas.entropy_mass - unburnt_entropy >= REACTED * gain

    def _feature(self, reactor: Reactor, history: History, kind: str, tolerance: float) -> _Event:
        """It is sought over the whole burn, since the signal's first rise may be a cool flame."""
        is_burnt, name = self._burnt_test(reactor, history.signal), history.signal.name
        burnt, of_slope = reactor.read(history.signal, 0.0), kind in ("steepest", "onset")
        times_s, readings = history.times_s, history.readings
        highest, since, end_s = 0.0, 0, math.inf
        for time_s in islice(reactor.steps(history, tolerance), 1, None):
            height = readings[-1] - readings[0]
            if of_slope:
                height = (readings[-1] - readings[-2]) / (time_s - times_s[-2])
            highest, since = (height, 0) if height > highest else (highest, since + 1)
            if end_s == math.inf and is_burnt(time_s):
                end_s = 3 * time_s
            is_over = end_s < math.inf and height < MAIN * highest and since > STENCIL // 2
            is_runaway = of_slope and not since and _is_sudden(times_s)
            if is_over or is_runaway or time_s > min(end_s, LONGEST_DELAY_S):
                break
        if end_s == math.inf and not is_runaway:
            raise SimulationError("the mixture never ignites")
        features = {"steepest": _steepest, "onset": _onset, "peak": _peak}
        if event := features[kind](history) if kind in features else _half_peak(history, burnt):
            return event
        if max(readings) <= readings[0]:
            raise SimulationError(f"{name} does not rise during ignition")
        if of_slope:
            raise SimulationError(f"{name} has no induction time: it rises fastest at the start")
        raise SimulationError(f"{name} has no peak during ignition")

    def _event(self, reactor: Reactor, tolerance: float) -> tuple[_Event, History]:
        kind, given = self.criterion.definition
        if kind == "temperature":
            history = History(Signal("temperature"))
            return self._reach(reactor, history, given, tolerance), history
        if kind == "temperature_rise":
            history = History(reactor.chemical("temperature"))
            return self._reach(reactor, history, reactor.gas.T + given, tolerance), history
        history = History(reactor.chemical(given))
        return self._feature(reactor, history, kind, tolerance), history

    def values(self, state: InitialState) -> Floats:
        return np.array([self._event(self._reactor(state), self.tolerance)[0].delay_s])

    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> tuple[Floats, Floats]:
        reactor = self._reactor(state)
        (delay_s, weights), history = self._event(reactor, min(self.tolerance, ADJOINT_TOLERANCE))
        slopes, common = responses(
            self.mechanism, reactor, history, weights[:, None], parts, STRIDE
        )
        # Doubling every rate and the pressure rise halves the delay exactly. That gives the slopes
        # their scale, and cancels so much of the pass's error that it can skip steps.
        return np.array([delay_s]), -slopes / common[:, None, None]


@dataclass
class SpeciesProfile(ReactorObservable):
    species: str
    times_s: Sequence[float]

    def _follow(self, reactor: Reactor, tolerance: float) -> tuple[History, Floats]:
        """With the (steps, times) weights that interpolate its readings."""
        history, last_s = History(Signal(self.species)), max(self.times_s)
        for _ in reactor.steps(history, tolerance):
            if len(history.times_s) >= STENCIL and history.times_s[-STENCIL // 2] >= last_s:
                break
        return history, np.transpose([history.derivatives(each)[0] for each in self.times_s])

    def values(self, state: InitialState) -> Floats:
        history, weights = self._follow(self._reactor(state), self.tolerance)
        return history.readings @ weights

    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> tuple[Floats, Floats]:
        reactor = self._reactor(state)
        history, weights = self._follow(reactor, FINE_TOLERANCE)
        slopes, _ = responses(self.mechanism, reactor, history, weights, parts)
        values = history.readings @ weights
        return values, slopes / np.where(values > 0, values, np.nan)[:, None, None]
