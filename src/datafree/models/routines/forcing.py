"""What a solver learns of the rates before it steps: how far it may go, and how large states get.

Times here are since the start. The states are held at the values that the workspace `w` has.
`models.monitors` explains the monitors, and `space` is the first of the rows to work in.
"""

import math
from typing import Any

from datafree.kernels.jit import inlined
from datafree.models.routines.simd import LANES, absolute, get, lane_max, maximum, put, where_above
from datafree.models.routines.system import (
    JACOBIAN,
    LEVELS,
    RATES,
    TIME_MONITORS,
    System,
    evaluate,
    first_result,
    set_clock,
)
from datafree.support.arrays import Floats

LONGEST_STRETCH = 0.05  # of the whole time; no step is longer either
# A switch is located to this part of its time. Steps keep as far from it, where |u|/u is 0/0.
SWITCH_WIDTH = 1e-14
MOST_STRETCHES = 200_000  # that are looked through for later peaks
# A singular start is left out up to a time by which the states gain this fraction of their size.
NEGLIGIBLE_GAIN = 1e-8
LATEST_START, EARLIEST_START = 1e-12, 1e-150  # of the first point's time


@inlined
def forcing_rows(system: System) -> int:
    """How many rows of its work array the ODE solver needs to foresee pulses and switches."""
    return max(system.time_monitors, system.state_monitors, system.states) + 1


@inlined
def finite_or_zero(value: Any) -> Any:
    """Replace by zero each entry of a SIMD vector that is infinite or NaN."""
    return where_above(math.inf, absolute(value), value, 0.0)


@inlined
def _monitor_count(system: System, request: int) -> int:
    """How many formulas the ODE solver watches for pulses and switches in the rates.

    `request` chooses between the formulas of time and those of the states.
    """
    return system.time_monitors if request == TIME_MONITORS else system.state_monitors


@inlined
def note_monitors(system: System, request: int, x: Floats, w: Floats, space: int) -> None:
    """Record the current values of the formulas that warn the ODE solver of pulses and switches.

    They go to the rows of w after `space`, for `change_of_monitors` to compare with later.
    `request` chooses between the formulas of time and those of the states.
    """
    evaluate(system, request, x, w)
    for j in range(_monitor_count(system, request)):
        put(w, space + 1 + j, get(w, first_result(system) + j))


@inlined
def change_of_monitors(system: System, request: int, x: Floats, w: Floats, space: int) -> float:
    """The largest change in the formulas that warn the ODE solver of pulses and switches.

    It is measured since `note_monitors`, and more than 1 means that a step is too long. Row `space`
    of w gets the largest for each parameter vector, or 0 if its solution has failed.
    """
    evaluate(system, request, x, w)
    put(w, space, 0.0)
    for j in range(_monitor_count(system, request)):
        moved = absolute(get(w, first_result(system) + j) - get(w, space + 1 + j))
        put(
            w,
            space,
            maximum(finite_or_zero(moved + 0.0 * get(w, system.parameters)), get(w, space)),
        )
    return lane_max(w, space)


@inlined
def next_stretch(
    system: System, x: Floats, w: Floats, space: int, t: float, span: float
) -> tuple[float, float, bool]:
    """Find how far from time t the ODE solver may step without missing a pulse or switch.

    It bisects until no monitor, a formula that warns of those, changes by more than 1. Returns
    where that stretch of time ends, where the next begins, and whether a monitor limited it. The
    two times differ only across a switch.
    """
    if not system.time_monitors:
        return span, span, False
    low, high = t, min(t + LONGEST_STRETCH * span, span)
    set_clock(system, w, t)
    note_monitors(system, TIME_MONITORS, x, w, space)
    trial, is_limited = high, False
    while True:
        gap = SWITCH_WIDTH * (abs(system.start) + high + SWITCH_WIDTH * span)
        if is_limited and high - low < gap:
            return max(t, low - gap), high + 2 * gap, True
        set_clock(system, w, trial + gap)
        change = change_of_monitors(system, TIME_MONITORS, x, w, space)
        if change <= 1.0 and (change > 0.5 or not is_limited):
            return trial, trial, is_limited
        low, high = (trial, high) if change <= 1.0 else (low, trial)
        trial, is_limited = 0.5 * (low + high), True


@inlined
def _note_gains(
    system: System, request: int, x: Floats, w: Floats, space: int, peak: int, duration: float
) -> None:
    """Estimate how much each state of an ODE changes in `duration`, as a scale for its errors.

    The rows of w from `space` get `duration` times the size of each rate, which `request` gives. A
    state that relaxes quickly changes less, so this is damped by the Jacobian. The rows from `peak`
    keep the largest damped change so far.
    """
    n = system.states
    results = first_result(system)
    damping = space + system.states
    evaluate(system, request, x, w)
    for i in range(n):
        put(w, space + i, duration * absolute(get(w, results + i)))
    evaluate(system, JACOBIAN, x, w)
    for i in range(n - system.clocks):
        put(w, damping, 1.0)
        for j in range(n - system.clocks):
            slope = finite_or_zero(absolute(get(w, results + i * n + j)))
            put(w, damping, get(w, damping) + duration * slope)
        gain = finite_or_zero(get(w, space + i) / get(w, damping))
        put(w, peak + i, maximum(gain, get(w, peak + i)))


@inlined
def foresee_peaks(
    system: System, x: Floats, w: Floats, space: int, peak: int, first: float, span: float
) -> None:
    """Estimate how large each state of an ODE will get, as a scale for the solver's errors.

    An error cannot be measured against a state that is still zero. So the rows of w from `peak` are
    increased to what the states gain by the time of the `first` point, or in a later pulse or
    switch. Steady growth after that point is left out, since it would cost the early points
    accuracy.
    """
    t, was_limited = 0.0, False
    for _ in range(MOST_STRETCHES):
        end, resume, is_limited = next_stretch(system, x, w, space, t, span)
        if not (is_limited or was_limited):
            end = min(end, first)
        if end > t:
            set_clock(system, w, 0.5 * (t + end))
            _note_gains(
                system, LEVELS if system.time_monitors else RATES, x, w, space, peak, end - t
            )
        t, was_limited = resume, is_limited
        if t >= span:
            break


@inlined
def _is_regular(system: System, x: Floats, w: Floats) -> bool:
    """Set an ODE's clock to the starting time, and say whether all its rates are finite there."""
    set_clock(system, w, 0.0)
    evaluate(system, RATES, x, w)
    total = 0.0
    for i in range(system.states):
        for lane in range(LANES):
            total += w[first_result(system) + i, lane]
    return math.isfinite(total)


@inlined
def regular_start(
    system: System, x: Floats, w: Floats, space: int, peak: int, first: float
) -> float:
    """The time from which to integrate an ODE: zero, unless a rate such as 1/√t is infinite then.

    In that case it is a time so early that the states have changed negligibly. A parameter vector
    that has no such time, as with 1/t, gets NaN for its states in w.
    """
    if not system.clocks or _is_regular(system, x, w):
        return 0.0
    t = first
    is_unsettled = space + system.states
    while t > EARLIEST_START * first:
        t *= 0.01
        set_clock(system, w, t)
        _note_gains(system, RATES, x, w, space, peak, t)
        put(w, is_unsettled, 0.0)
        for i in range(system.states - 1):
            allowed = NEGLIGIBLE_GAIN * get(w, peak + i) + 1e-300
            put(w, is_unsettled, where_above(allowed, get(w, space + i), get(w, is_unsettled), 1.0))
        if t < LATEST_START * first and not lane_max(w, is_unsettled):
            break
    for row in range(system.parameters, system.parameters + system.states):
        put(w, row, where_above(get(w, is_unsettled), 0.0, math.nan, get(w, row)))
    return t
