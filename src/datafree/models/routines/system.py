"""What a solver knows of a system of ODEs, how it calls the generated code, and why it may end.

That code is one C function, `system(x, task, workspace, LANES, workspace)`. The workspace's first
rows hold the parameters, the states and the states' widths (see `models.ode`). It writes its
results to the rows after those.
"""

from typing import NamedTuple

from datafree.kernels.jit import inlined
from datafree.kernels.likelihood import call_model
from datafree.models.routines.simd import LANES, get, put
from datafree.support.arrays import Floats

# The tasks. A Jacobian is stored by rows; a step is for central differences in a parameter.
# A level is the size of a rate, or of its rounding error where its terms cancel.
# A speed is how fast a state relaxes or swings. The largest is near the spectral radius.
# The distances are those to each threshold, and are followed by the width of each.
INITIAL, RATES, JACOBIAN, OUTPUT, STEPS, LEVELS, SPEEDS = range(7)
TIME_MARKS, STATE_MARKS, DISTANCES, DOSES = range(7, 11)


class System(NamedTuple):
    address: int
    parameters: int
    states: int
    time: int  # its place among the inputs
    start: float  # the time at which the initial values hold
    grouping: int  # a bit for each input in which points must agree to share one solution
    clocks: int  # 1 if the last state is the time since the start, or else 0
    time_marks: int  # how many; see `models.marks`
    state_marks: int
    thresholds: int
    has_roots: int
    dose_rows: int  # how many results DOSES has
    below: int  # how many of the Jacobian's diagonals below the main one are not zero
    above: int
    may_march: int  # 1 if a linear system has RATES, and a group's points share their start


@inlined
def first_result(system: System) -> int:
    return system.parameters + 2 * system.states


@inlined
def first_free(system: System) -> int:
    """The first row that is the solver's own."""
    marks = max(system.time_marks, system.state_marks, 2 * system.thresholds)
    return first_result(system) + max(system.states**2, system.parameters, marks, system.dose_rows)


@inlined
def set_clock(system: System, w: Floats, t: float) -> None:
    if system.clocks:
        put(w, system.parameters + system.states - 1, t)


@inlined
def copy_rows(n: int, w: Floats, source: int, target: int) -> None:
    for i in range(n):
        put(w, target + i, get(w, source + i))


@inlined
def run(system: System, task: int, x: Floats, w: Floats) -> None:
    call_model(system.address, x, task, w, LANES, w)


@inlined
def write_output(system: System, x: Floats, w: Floats, out: Floats) -> None:
    """From the states in the workspace. `out` has a place for each lane that is in use."""
    run(system, OUTPUT, x, w)
    for lane in range(len(out)):
        out[lane] = w[first_result(system), lane]


MOST_STEPS = 20_000
MOST_FORCED_STEPS = 500_000  # each of a thousand pulses takes some hundreds

NO_END, SINGULAR, UNDEFINED, ABRUPT, TOO_LONG, BAD_DOSE = range(6)
CAUSES = {
    SINGULAR: "a rate has no value, or falls from infinity too steeply to integrate, as 1/t does",
    UNDEFINED: "a rate stops being a finite number, as the root of a negative number does",
    ABRUPT: "a state changes too fast for any step, as it does at a pole",
    TOO_LONG: f"the solver has used up its {MOST_STEPS:,} steps, or {MOST_FORCED_STEPS:,} under"
    " a forcing, as it does on very many oscillations, or where a switch holds a state at its"
    " threshold",
    BAD_DOSE: "a dose comes before the start, has a negative duration, or has no finite amount",
}
