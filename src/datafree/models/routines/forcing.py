"""What a solver learns of the rates before it steps: how far it may go, and how large states get.

Times here are since the start. The states are held at the values that the workspace has.
"""

import math
from typing import Any

from datafree.kernels.jit import inlined
from datafree.models.routines.simd import LANES, get, larger, largest, put, size_of, where_above
from datafree.models.routines.system import (
    JACOBIAN,
    LEVELS,
    RATES,
    TIME_MARKS,
    System,
    first_result,
    run,
    set_clock,
)
from datafree.support.arrays import Floats

LONGEST_STRETCH = 0.05  # of the whole time
# A switch is placed to this share of its time. Steps keep as far from it, where |u|/u is 0/0.
SWITCH_WIDTH = 1e-14
MOST_STRETCHES = 200_000
# A singular start is left out up to a time by which the states gain this share of their size.
NEGLIGIBLE_GAIN = 1e-8
LATEST_START, EARLIEST_START = 1e-12, 1e-150  # of the first point's time


@inlined
def forcing_rows(system: System) -> int:
    """Of the space that the functions here work in."""
    return max(system.time_marks, system.state_marks, system.states) + 1


@inlined
def finite(value: Any) -> Any:
    """Lanes, with zero in place of what is infinite or NaN."""
    return where_above(math.inf, size_of(value), value, 0.0)


@inlined
def _count(system: System, task: int) -> int:
    return system.time_marks if task == TIME_MARKS else system.state_marks


@inlined
def note_marks(system: System, task: int, x: Floats, w: Floats, space: int) -> None:
    run(system, task, x, w)
    for j in range(_count(system, task)):
        put(w, space + 1 + j, get(w, first_result(system) + j))


@inlined
def change_of_marks(system: System, task: int, x: Floats, w: Floats, space: int) -> float:
    """The largest since `note_marks`. Each lane's goes to `space`, and is 0 if it has ended."""
    run(system, task, x, w)
    put(w, space, 0.0)
    for j in range(_count(system, task)):
        moved = size_of(get(w, first_result(system) + j) - get(w, space + 1 + j))
        put(w, space, larger(finite(moved + 0.0 * get(w, system.parameters)), get(w, space)))
    return largest(w, space)


@inlined
def next_stretch(
    system: System, x: Floats, w: Floats, space: int, t: float, span: float
) -> tuple[float, float, bool]:
    """How far from t the marks let steps go, where the next begins, and if the marks decided."""
    if not system.time_marks:
        return span, span, False
    low, high = t, min(t + LONGEST_STRETCH * span, span)
    set_clock(system, w, t)
    note_marks(system, TIME_MARKS, x, w, space)
    trial, is_marked = high, False
    while True:
        gap = SWITCH_WIDTH * (abs(system.start) + high + SWITCH_WIDTH * span)
        if is_marked and high - low < gap:
            return max(t, low - gap), high + 2 * gap, True
        set_clock(system, w, trial + gap)
        change = change_of_marks(system, TIME_MARKS, x, w, space)
        if change <= 1.0 and (change > 0.5 or not is_marked):
            return trial, trial, is_marked
        low, high = (trial, high) if change <= 1.0 else (low, trial)
        trial, is_marked = 0.5 * (low + high), True


@inlined
def _note_gains(
    system: System, task: int, x: Floats, w: Floats, space: int, peak: int, duration: float
) -> None:
    """What each state would gain at the rates of `task`, to `space` and, if larger, to `peak`.

    A state that responds within `duration` gains less, which the Jacobian tells.
    """
    n, results, damping = system.states, first_result(system), space + system.states
    run(system, task, x, w)
    for i in range(n):
        put(w, space + i, duration * size_of(get(w, results + i)))
    run(system, JACOBIAN, x, w)
    for i in range(n - system.clocks):
        put(w, damping, 1.0)
        for j in range(n - system.clocks):
            slope = finite(size_of(get(w, results + i * n + j)))
            put(w, damping, get(w, damping) + duration * slope)
        gain = finite(get(w, space + i) / get(w, damping))
        put(w, peak + i, larger(gain, get(w, peak + i)))


@inlined
def foresee_peaks(
    system: System, x: Floats, w: Floats, space: int, peak: int, first: float, span: float
) -> None:
    """Raise `peak` to what the states gain by the first point, or in a later pulse or switch.

    An error cannot be measured against a state that is still zero. Steady growth after the first
    point does not count, since it would cost the early points their digits.
    """
    t, was_marked = 0.0, False
    for _ in range(MOST_STRETCHES):
        end, resume, is_marked = next_stretch(system, x, w, space, t, span)
        if not (is_marked or was_marked):
            end = min(end, first)
        if end > t:
            set_clock(system, w, 0.5 * (t + end))
            _note_gains(system, LEVELS if system.time_marks else RATES, x, w, space, peak, end - t)
        t, was_marked = resume, is_marked
        if t >= span:
            break


@inlined
def _is_regular(system: System, x: Floats, w: Floats) -> bool:
    set_clock(system, w, 0.0)
    run(system, RATES, x, w)
    total = 0.0
    for i in range(system.states):
        for lane in range(LANES):
            total += w[first_result(system) + i, lane]
    return math.isfinite(total)


@inlined
def regular_start(
    system: System, x: Floats, w: Floats, space: int, peak: int, first: float
) -> float:
    """Zero or, where a rate such as 1/√t is infinite then, a time before which nothing happens.

    A lane that has no such time, as with 1/t, gets NaN for its states.
    """
    if not system.clocks or _is_regular(system, x, w):
        return 0.0
    t, is_unsettled = first, space + system.states
    while t > EARLIEST_START * first:
        t *= 0.01
        set_clock(system, w, t)
        _note_gains(system, RATES, x, w, space, peak, t)
        put(w, is_unsettled, 0.0)
        for i in range(system.states - 1):
            allowed = NEGLIGIBLE_GAIN * get(w, peak + i) + 1e-300
            put(w, is_unsettled, where_above(allowed, get(w, space + i), get(w, is_unsettled), 1.0))
        if t < LATEST_START * first and not largest(w, is_unsettled):
            break
    for row in range(system.parameters, system.parameters + system.states):
        put(w, row, where_above(get(w, is_unsettled), 0.0, math.nan, get(w, row)))
    return t
