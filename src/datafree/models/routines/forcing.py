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
    """How many rows of the workspace the search for pulses, switches and peaks needs."""
    return max(system.time_monitors, system.state_monitors, system.states) + 1


@inlined
def finite_or_zero(value: Any) -> Any:
    """The value in each lane, with zero in place of what is infinite or NaN."""
    return where_above(math.inf, absolute(value), value, 0.0)


@inlined
def _monitor_count(system: System, request: int) -> int:
    """How many monitors of pulses and switches there are of time, or else of the states."""
    return system.time_monitors if request == TIME_MONITORS else system.state_monitors


@inlined
def note_monitors(system: System, request: int, x: Floats, w: Floats, space: int) -> None:
    """Evaluate the monitors of pulses and switches, and keep them in the rows after `space`."""
    evaluate(system, request, x, w)
    for j in range(_monitor_count(system, request)):
        put(w, space + 1 + j, get(w, first_result(system) + j))


@inlined
def change_of_monitors(system: System, request: int, x: Floats, w: Floats, space: int) -> float:
    """The largest change of any monitor of pulses and switches since `note_monitors`.

    Each lane's largest goes to the row `space`, and is 0 if its solution has ended.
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
    """Find by bisection how far from time t the solver may step without missing a pulse or switch.

    Returns where that stretch ends, where the next begins, and whether a monitor limited it. The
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
    """Estimate what each state would gain over `duration`, at the rates that `request` gives.

    The plain gains go to the rows from `space`. A state that responds within `duration` gains less,
    which the Jacobian tells; that gain raises the rows from `peak`, if it is larger.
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
    """Estimate how large each state will get, to have a scale for its errors before it grows.

    It raises the rows from `peak` to what the states gain by the first point, or in a later pulse
    or switch. An error cannot be measured against a state that is still zero. Steady growth after
    the first point does not count, since it would cost the early points their digits.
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
    """Whether all rates are finite at the starting time, in every lane."""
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
    """The time from which to integrate: zero, unless a rate such as 1/√t is infinite then.

    In that case it is a time before which nothing happens. A lane that has no such time, as with
    1/t, gets NaN for its states.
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
