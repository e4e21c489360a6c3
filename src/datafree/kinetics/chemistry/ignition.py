"""The ignition delay of a mixture in a closed reactor, by any of the usual criteria.

The signal y(t) is interpolated by a local polynomial through the integrator's steps, so that the
delay τ is a smooth function of the rates and does not jump from step to step. The criteria are:

    temperature, temperature_rise   y(τ) = a stated level
    peak                            y′(τ) = 0
    steepest                        y″(τ) = 0
    onset                           τ = t − (y(t) − y(0)) / y′(t), where t is the steepest time
    half_peak                       y(τ) = (y(0) + y at its peak) / 2

Differentiating a criterion gives δτ ∝ Σᵢ wᵢ δyᵢ, a weighted sum of the readings at the steps. The
adjoint finds the sensitivities of that sum.
"""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cantera as ct
import numpy as np

from datafree.kinetics.chemistry.adjoint import adjoint_sensitivities
from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.observable import InitialState, Linearised, equilibrium
from datafree.kinetics.chemistry.reactors import (
    INTEGRATOR,
    History,
    Reactor,
    ReactorObservable,
    Signal,
    reading_of,
)
from datafree.kinetics.keys import Ignition
from datafree.support.arrays import Floats
from datafree.support.errors import SimulationError

IGNITED_EARLY = "the mixture ignites before the end of compression"


@dataclass(frozen=True)
class DelaySettings:
    """The constants with which a delay and its sensitivities are read from a history."""

    # A mixture that has not ignited by this time is taken never to ignite.
    longest_delay_s: float = 1e9
    # A mixture has ignited once this fraction of its heat is out; a cool flame releases less.
    burnt_fraction: float = 0.6
    # One that releases no heat has reacted once it has made this fraction of its entropy.
    reacted_fraction: float = 0.9
    # A peak is the main one if it has this fraction of the greatest height, and is over below it.
    main_peak_fraction: float = 0.5
    # A change of less than this fraction of a signal's rise is lost in an instrument's noise.
    visible_fraction: float = 1e-3
    # A rise that needs steps below this fraction of the time is a runaway, and is steepest then.
    runaway_fraction: float = 1e-9
    # It must also be so steep that it would double within this fraction of the time.
    runaway_doubling: float = 1e-3
    # The sensitivities of a delay need steps as short as this relative tolerance gives.
    adjoint_tolerance: float = 1e-6
    # The adjoint takes every second step, since most of its error cancels in `linearised`.
    adjoint_stride: int = 2
    # The stake in a skeleton of the reaction that converts most once the delay has ended.
    later_stake: float = 0.1


DELAY = DelaySettings()


class _IgnitionEvent(NamedTuple):
    """An ignition delay, and how it depends on the signal's readings at the integrator's steps."""

    delay_s: float
    weights: Floats  # (steps,): proportional to the derivative of the delay in each reading


def _crossing(history: History, level: float, before_s: float = math.inf) -> _IgnitionEvent:
    """Find an ignition as the last time that a reactor's recorded signal rises through `level`.

    Only the integrator's steps that begin before `before_s` count. Returns that time, and its exact
    derivative with respect to the signal's value at each step.
    """
    is_below = np.array(history.readings) < level
    rises = is_below[:-1] & ~is_below[1:] & (np.array(history.times_s[:-1]) < before_s)
    step = int(np.flatnonzero(rises)[-1]) + 1
    time_s = history.time_of_level(0, level, *history.times_s[step - 1 : step + 1])
    value, slope = history.derivative_weights(time_s)[:2]
    return _IgnitionEvent(time_s, -value / (slope @ history.readings))


def _main_peak(heights: Floats) -> int | None:
    """The index of the peak of a reactor's signal that marks ignition, or None if there is none.

    `heights` is the signal above its baseline, or its slope, at each step in time. The peak is the
    highest point with a rise before it and a visible fall after it. It must reach
    `main_peak_fraction` of the greatest height.
    """
    falls = heights - np.minimum.accumulate(heights[::-1])[::-1]
    is_peak = (heights >= DELAY.main_peak_fraction * heights.max()) & (
        falls > DELAY.visible_fraction * heights
    )
    top = int(np.argmax(np.where(is_peak, heights, 0)))
    return top if top and heights[top - 1] > 0 else None


def _peak(history: History) -> _IgnitionEvent | None:
    """Find an ignition as the time of the main peak of a reactor's signal, such as its OH.

    Returns that time with weights proportional to its derivatives in the recorded values, or None
    if there is no peak.
    """
    if not (top := _main_peak(np.array(history.readings) - history.readings[0])):
        return None
    time_s = history.time_of_level(1, 0.0, history.times_s[top - 1], history.times_s[top + 1])
    return _IgnitionEvent(time_s, history.derivative_weights(time_s)[1])


def _steepest(history: History) -> _IgnitionEvent | None:
    """Find an ignition as the time at which a reactor's signal, such as its OH, rises fastest.

    Returns that time with weights proportional to its derivatives in the recorded values, or None
    if the slope has no main peak. In a thermal runaway it is the time of the last step.
    """
    times_s = history.times_s
    rises = np.array(history.readings) - history.readings[0]
    slopes = np.diff(rises) / np.diff(times_s)
    if _is_runaway(history):
        last_only = np.zeros(len(times_s))
        last_only[-1] = 1
        return _IgnitionEvent(times_s[-1], last_only)
    is_visible = rises[1:] > DELAY.visible_fraction * rises.max()
    if not (top := _main_peak(np.where(is_visible, slopes, 0))):
        return None
    # The middles of the steps before and after the steepest one bracket the inflection.
    early_s, late_s = np.convolve(times_s[top - 1 : top + 3], [0.5, 0.5])[[1, 3]]
    time_s = history.time_of_level(2, 0.0, early_s, late_s)
    return _IgnitionEvent(time_s, history.derivative_weights(time_s)[2])


def _is_runaway(history: History) -> bool:
    """Whether an igniting gas is in thermal runaway at the last of the integrator's steps.

    It is if that step is a negligible fraction of the time that has passed, and the signal is as
    steep as that suggests. A corner in the thermodynamic data or the volume shortens a step too.
    """
    times_s, readings = history.times_s, history.readings
    step = (times_s[-1] - times_s[-2]) / times_s[-1]
    rise = readings[-1] - readings[0]
    is_steep = step * rise < DELAY.runaway_doubling * (readings[-1] - readings[-2])
    return step < DELAY.runaway_fraction and rise > 0 and is_steep


def _onset(history: History) -> _IgnitionEvent | None:
    """Find an ignition as the time at which a signal's steepest tangent meets its baseline.

    The signal is what was recorded of a reactor, such as its OH. Returns that time with weights
    proportional to its derivatives in the recorded values, or None if there is no such time. A
    small shift of the point of tangency does not move it, so the weights need no term for that.
    """
    if not (steepest := _steepest(history)) or _is_runaway(history):
        return steepest
    value, slope = history.derivative_weights(steepest.delay_s)[:2]
    lead_s = (value @ history.readings - history.readings[0]) / (slope @ history.readings)
    if lead_s >= steepest.delay_s:
        return None
    return _IgnitionEvent(steepest.delay_s - lead_s, lead_s * slope - value)


def _half_peak(history: History, burnt: float) -> _IgnitionEvent | None:
    """Find an ignition as the time at which a reactor's signal is halfway up to its main peak.

    A cool flame may pass that level too, so the last crossing before the peak counts. A signal that
    levels off is highest at `burnt`, its value in equilibrium. Returns the time with its
    derivatives in the recorded values, or None if the level is never crossed.
    """
    top = burnt
    top_weights = np.zeros(len(history.times_s))
    if peak := _peak(history):
        top_weights = history.derivative_weights(peak.delay_s)[0]
        top = top_weights @ history.readings
    level = (history.readings[0] + top) / 2
    if not history.readings[0] < level < max(history.readings):
        return None
    time_s, weights = _crossing(history, level, peak.delay_s if peak else math.inf)
    return _IgnitionEvent(time_s, weights - weights.sum() * top_weights / 2)


def _later_flows(reactor: Reactor, history: History, delay_s: float) -> Floats:
    """How much each reaction converts after the ignition, relative to the one that converts most.

    The delay does not depend on these, but a skeleton needs them to go on and burn.
    """
    gas, times_s = reactor.gas, history.times_s
    flows = np.zeros(gas.n_reactions)
    for step in range(bisect(times_s, delay_s) + INTEGRATOR.stencil // 2, len(times_s)):
        gas.state = history.states[step]
        flows += abs(gas.net_rates_of_progress) * (times_s[step] - times_s[step - 1])
    return DELAY.later_stake * flows / (flows.max() or 1.0)


@dataclass
class IgnitionDelay(ReactorObservable):
    """The time that a mixture takes to ignite in a reactor, by the definition `criterion`."""

    criterion: Ignition
    # The equilibrium that each unburnt state burns to, which no rate changes.
    _burnt: dict[tuple[float, float], ct.Solution] = field(default_factory=dict)

    @property
    def named_species(self) -> set[str]:
        return {*self.mixture, str(self.criterion.definition[1])}

    def _delay_to_temperature(
        self, reactor: Reactor, history: History, kelvin: float, tolerance: float
    ) -> _IgnitionEvent:
        """Integrate the reactor until its temperature reaches `kelvin`, which defines ignition.

        Returns that time with its derivatives in the recorded temperatures, and fills `history`.
        """
        if kelvin <= reactor.gas.T:
            raise SimulationError(
                f"the unburnt mixture is at {reactor.gas.T:g} K, above the {kelvin:g} K that"
                " defines ignition"
            )
        for time_s in reactor.steps(history, tolerance):
            if history.readings[0] >= kelvin:
                raise SimulationError(IGNITED_EARLY)
            if history.readings[-1] >= kelvin:
                return _crossing(history, kelvin)
            if time_s > DELAY.longest_delay_s:
                break
        raise SimulationError(f"the mixture never ignites: it does not reach {kelvin:g} K")

    def _burnt_gas(self, reactor: Reactor) -> ct.Solution:
        """The equilibrium that the reactor's gas, which is still unburnt, would burn to."""
        if (unburnt := reactor.gas.TP) not in self._burnt:
            state = InitialState(*unburnt)
            self._burnt[unburnt] = equilibrium(self, state, "UV" if self.held == "V" else "HP")
        return self._burnt[unburnt]

    def _burnt_test(
        self, reactor: Reactor, burnt: ct.Solution, signal: Signal
    ) -> Callable[[float], bool]:
        """Build a function of the time that tells whether the reactor's gas is mostly burnt yet.

        It tells a true ignition from a cool flame. The gas must still be unburnt, and `burnt` is
        its equilibrium.
        """
        gas = reactor.gas
        temperature = reactor.without_compression("temperature")
        unburnt_k, unburnt_entropy = gas.T, gas.entropy_mass
        heating = burnt.T - unburnt_k
        entropy_gain = burnt.entropy_mass - unburnt_entropy
        if heating >= 1.0:
            return lambda time_s: (
                reactor.read(temperature, time_s) - unburnt_k >= DELAY.burnt_fraction * heating
            )
        if signal.power:
            raise SimulationError("the mixture never ignites: it has no heat to release")
        # A hot, dilute mixture burns to fragments, which may even cool it.
        return lambda _: gas.entropy_mass - unburnt_entropy >= DELAY.reacted_fraction * entropy_gain

    def _delay_to_feature(
        self, reactor: Reactor, history: History, kind: str, tolerance: float
    ) -> _IgnitionEvent:
        """Integrate the reactor, and find the ignition delay from the shape of a recorded signal.

        The feature is sought over the whole burn, since the signal's first rise may be a cool
        flame. The integration ends once the gas has burnt and the signal (or its slope) has fallen
        well below its peak, in a runaway, or at three times the time that the gas took to burn.

        Args:
            reactor: The reactor, at its initial state.
            history: An empty history of the signal, which is filled.
            kind: The feature: `steepest`, `onset`, `peak` or `half_peak`.
            tolerance: The integrator's relative tolerance.
        """
        name = history.signal.name
        burnt_gas = self._burnt_gas(reactor)
        is_burnt = self._burnt_test(reactor, burnt_gas, history.signal)
        follows_slope = kind in ("steepest", "onset")
        times_s, readings = history.times_s, history.readings
        highest = 0.0
        steps_since_highest = 0
        end_s = math.inf  # until the gas has burnt
        steps = reactor.steps(history, tolerance)
        if is_burnt(next(steps)):
            raise SimulationError(IGNITED_EARLY)
        for time_s in steps:
            height = readings[-1] - readings[0]
            if follows_slope:
                height = (readings[-1] - readings[-2]) / (time_s - times_s[-2])
            steps_since_highest += 1
            if height > highest:
                highest = height
                steps_since_highest = 0
            if end_s == math.inf and is_burnt(time_s):
                end_s = 3 * time_s
            is_over = (
                end_s < math.inf
                and height < DELAY.main_peak_fraction * highest
                and steps_since_highest > INTEGRATOR.stencil // 2
            )
            is_runaway = follows_slope and not steps_since_highest and _is_runaway(history)
            if is_over or is_runaway or time_s > min(end_s, DELAY.longest_delay_s):
                break
        if end_s == math.inf and not is_runaway:
            raise SimulationError("the mixture never ignites")
        burnt = reading_of(burnt_gas, name)
        features = {"steepest": _steepest, "onset": _onset, "peak": _peak}
        if event := features[kind](history) if kind in features else _half_peak(history, burnt):
            return event
        if max(readings) <= readings[0]:
            raise SimulationError(f"{name} does not rise during ignition")
        if follows_slope:
            raise SimulationError(f"{name} has no induction time: it rises fastest at the start")
        raise SimulationError(f"{name} has no peak during ignition")

    def _ignite(self, reactor: Reactor, tolerance: float) -> tuple[_IgnitionEvent, History]:
        """Integrate the reactor until it ignites, and return the ignition delay and the history.

        The delay comes with the weights that its sensitivities need. The history holds the
        reactor's state at each of the integrator's steps.
        """
        kind, given = self.criterion.definition
        if kind == "temperature":
            history = History(Signal("temperature"))
            return self._delay_to_temperature(reactor, history, given, tolerance), history
        if kind == "temperature_rise":
            history = History(reactor.without_compression("temperature"))
            return self._delay_to_temperature(
                reactor, history, reactor.gas.T + given, tolerance
            ), history
        history = History(reactor.without_compression(given))
        return self._delay_to_feature(reactor, history, kind, tolerance), history

    def values(self, state: InitialState) -> Floats:
        """Simulate the ignition delay at the current rates, in seconds, as an array of one."""
        return np.array([self._ignite(self._reactor(state), self._tolerance)[0].delay_s])

    def linearised(self, state: InitialState, parts: Sequence[RatePart]) -> Linearised:
        """The ignition delay and its sensitivities, from one integration and one adjoint pass.

        The adjoint differentiates G = Σᵢ wᵢ yᵢ, whose changes are only proportional to the delay's.
        But a history that ran α times as fast would divide the delay τ by α exactly, so

            ∂ ln τ/∂θ = −(∂G/∂θ) / (∂G/∂ ln α).

        That gives the sensitivities their scale, and cancels so much of the pass's error that it
        can skip steps.

        Args:
            state: The initial temperature and pressure.
            parts: The rates whose (ln A, n, Ea/R) are the θ.
        """
        reactor = self._reactor(state)
        tolerance = min(self.tolerance, DELAY.adjoint_tolerance)
        (delay_s, weights), history = self._ignite(reactor, tolerance)
        slopes, (stakes,), (stretch,) = adjoint_sensitivities(
            self.mechanism,
            reactor,
            history,
            [history.signal],
            weights[:, None],
            parts,
            DELAY.adjoint_stride,
        )
        stakes = stakes / abs(stretch) + _later_flows(reactor, history, delay_s)
        return Linearised(np.array([delay_s]), -slopes / stretch, stakes)
