"""Doses, as jumps of the states in order of time. An infusion's rate is a state that jumps twice.

The request DOSES gives the number of series; then each one's state, amount, delay, and the first
and end rows of its times; and then those times. Lanes may differ in times, and all stop at each
one.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.jit import inlined, kernel
from datafree.models.routines.simd import LANES, get, put
from datafree.models.routines.system import DOSES, System, evaluate, first_result
from datafree.support.arrays import Floats, Ints

SERIES_ROWS = 5
MOST_SERIES = 3  # that share their times: an infusion's start and end, and a dose at once


class Jumps(NamedTuple):
    """The sudden changes that doses make in the states of a system of ODEs."""

    times: Floats  # since the start, rising, and ended by infinity
    order: Ints  # for each time, its index in the next two
    states: Ints
    amounts: Floats  # (jumps, LANES)


@kernel
def empty_jumps(system: System) -> Jumps:
    """Allocate an empty schedule of the jumps that doses make in the states of a system of ODEs."""
    most = MOST_SERIES * LANES * system.dose_rows + 1
    times, amounts = np.empty(most), np.empty((most, LANES))
    times[0] = math.inf
    return Jumps(times, np.empty(most, np.int64), np.empty(most, np.int64), amounts)


@inlined
def _insert(jumps: Jumps, count: int, time: float) -> None:
    """Enter the time of one more dose into an ODE's schedule of doses, which is sorted by time.

    `count` doses are in it already, so that is also the new one's index.
    """
    index = count
    while index and jumps.times[index - 1] > time:
        jumps.times[index], jumps.order[index] = jumps.times[index - 1], jumps.order[index - 1]
        index -= 1
    jumps.times[index], jumps.order[index] = time, count


@inlined
def schedule_doses(system: System, x: Floats, w: Floats, jumps: Jumps) -> bool:
    """Fill `jumps` with the time and amount of each dose of an ODE model; False if any is invalid.

    A dose is invalid if it comes before the start or has no finite amount. That parameter vector
    (lane) then gets a dose of NaN at the start, so that its solution is NaN.
    """
    evaluate(system, DOSES, x, w)
    results = first_result(system)
    count = 0
    all_sound = True
    for series in range(int(w[results, 0])):
        head = results + 1 + SERIES_ROWS * series
        for row in range(results + int(w[head + 3, 0]), results + int(w[head + 4, 0])):
            previous = math.nan
            for lane in range(LANES):
                time, amount = w[row, lane] + w[head + 2, lane] - system.start, w[head + 1, lane]
                if not (time >= 0.0 and abs(amount) < math.inf):
                    time, amount, all_sound = 0.0, math.nan, False
                if time != previous:
                    _insert(jumps, count, time)
                    jumps.states[count] = int(w[head, 0])
                    put(jumps.amounts, count, 0.0)
                    count, previous = count + 1, time
                jumps.amounts[count - 1, lane] = amount
    jumps.times[count] = math.inf
    return all_sound


@inlined
def apply_doses(system: System, jumps: Jumps, given: int, t: float, w: Floats, y: int) -> int:
    """Add to an ODE's states the doses that are due by time t and have not yet been given.

    The states start at row y of the solver's array w. `given` counts the `jumps` that were added
    before, and the new count is returned.
    """
    while jumps.times[given] <= t:
        jump = jumps.order[given]
        for i in range(system.states):
            receives = 1.0 if i == jumps.states[jump] else 0.0  # NaN reaches every state
            put(w, y + i, get(w, y + i) + receives * get(jumps.amounts, jump))
        given += 1
    return given
