"""Doses, as jumps of the states in order of time. An infusion's rate is a state that jumps twice.

The task DOSES gives the number of series; then each one's state, amount, delay, and the first and
end rows of its times; and then those times. Lanes may differ in times, and all stop at each one.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.jit import inlined, kernel
from datafree.models.routines.simd import LANES, get, put
from datafree.models.routines.system import DOSES, System, first_result, run
from datafree.support.arrays import Floats, Ints

SERIES_ROWS = 5
MOST_SERIES = 3  # that share their times: an infusion's start and end, and a dose at once


class Jumps(NamedTuple):
    times: Floats  # since the start, rising, and ended by infinity
    order: Ints  # for each time, its place in the next two
    states: Ints
    amounts: Floats  # (jumps, LANES)


@kernel
def empty_jumps(system: System) -> Jumps:
    most = MOST_SERIES * LANES * system.dose_rows + 1
    times, amounts = np.empty(most), np.empty((most, LANES))
    times[0] = math.inf
    return Jumps(times, np.empty(most, np.int64), np.empty(most, np.int64), amounts)


@inlined
def _insert(jumps: Jumps, count: int, time: float) -> None:
    place = count
    while place and jumps.times[place - 1] > time:
        jumps.times[place], jumps.order[place] = jumps.times[place - 1], jumps.order[place - 1]
        place -= 1
    jumps.times[place], jumps.order[place] = time, count


@inlined
def schedule(system: System, x: Floats, w: Floats, jumps: Jumps) -> bool:
    """Fill `jumps`, and say if all are sound. A lane with one that is not gets NaN at the start."""
    run(system, DOSES, x, w)
    results, count, all_sound = first_result(system), 0, True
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
def give(system: System, jumps: Jumps, given: int, t: float, w: Floats, y: int) -> int:
    """To the states at row y, the jumps up to time t that are not yet `given`. Counts them all."""
    while jumps.times[given] <= t:
        jump = jumps.order[given]
        for i in range(system.states):
            share = 1.0 if i == jumps.states[jump] else 0.0  # NaN reaches every state
            put(w, y + i, get(w, y + i) + share * get(jumps.amounts, jump))
        given += 1
    return given
