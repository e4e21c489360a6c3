"""What a solver knows of a system of ODEs, how it calls the generated code, and why it may end.

That code is one C function, `system(x, request, workspace, LANES, workspace)`. The workspace, `w`,
has a column for each lane, which is one parameter vector (see `simd`). Its first rows hold the
parameters, the states and the states' widths (see `models.ode`). The function writes its results to
the rows after those.
"""

from typing import NamedTuple

from datafree.kernels.jit import inlined
from datafree.kernels.likelihood import call_model
from datafree.models.routines.simd import LANES, get, put
from datafree.support.arrays import Floats

# The requests. A Jacobian is stored by rows; a step is for central differences in a parameter.
# A level is the size of a rate, or of its rounding error where its terms cancel.
# A speed is how fast a state relaxes or swings. The largest is near the spectral radius.
# The distances are those to each threshold, and are followed by the width of each.
INITIAL, RATES, JACOBIAN, OUTPUT, STEPS, LEVELS, SPEEDS = range(7)
TIME_MONITORS, STATE_MONITORS, DISTANCES, DOSES = range(7, 11)


class System(NamedTuple):
    """A system of ODEs as its solver sees it: the address of its code, its sizes and its form."""

    address: int
    parameters: int
    states: int
    time: int  # its index among the inputs
    start: float  # the time at which the initial values hold
    grouping: int  # a bit for each input in which points must agree to share one solution
    clocks: int  # 1 if the last state is the time since the start, or else 0
    time_monitors: int  # how many; see `models.monitors`
    state_monitors: int
    thresholds: int
    has_safe_powers: int  # 1 if a state can run out under a fractional power; see `models.ode`
    dose_rows: int  # how many results DOSES has
    below: int  # how many of the Jacobian's diagonals below the main one are not zero
    above: int
    may_march: int  # 1 if a linear system has RATES, and a group's points share their start


@inlined
def first_result(system: System) -> int:
    """The row of the ODE solver's work array from which the model's code writes its results.

    The rows before hold the parameters, the states, and the smallest change resolved in each state.
    """
    return system.parameters + 2 * system.states


@inlined
def first_free_row(system: System) -> int:
    """The first row of the ODE solver's work array that the model's generated code never uses."""
    monitors = max(system.time_monitors, system.state_monitors, 2 * system.thresholds)
    return first_result(system) + max(
        system.states**2, system.parameters, monitors, system.dose_rows
    )


@inlined
def set_clock(system: System, w: Floats, t: float) -> None:
    """Set the time since the start, if the ODEs depend on it and so carry it as a last state."""
    if system.clocks:
        put(w, system.parameters + system.states - 1, t)


@inlined
def copy_rows(n: int, w: Floats, source: int, target: int) -> None:
    """Copy n rows of the ODE solver's work array w, from row `source` on to row `target` on."""
    for i in range(n):
        put(w, target + i, get(w, source + i))


@inlined
def evaluate(system: System, request: int, x: Floats, w: Floats) -> None:
    """Compute one thing that the ODE solver needs of the model, such as its RATES or JACOBIAN.

    The model's generated code reads the inputs `x`, and the parameters and states in the work array
    w. It writes its results to w from the row `first_result`.
    """
    call_model(system.address, x, request, w, LANES, w)


@inlined
def write_output(system: System, x: Floats, w: Floats, out: Floats) -> None:
    """Compute an ODE model's output from the current states in the work array w, into `out`.

    `out` has an entry for each of the parameter vectors that are being solved together.
    """
    evaluate(system, OUTPUT, x, w)
    for lane in range(len(out)):
        out[lane] = w[first_result(system), lane]


# A solution that needs more steps than these is given up.
MOST_STEPS = 20_000
MOST_FORCED_STEPS = 500_000  # each of a thousand pulses takes some hundreds

# Why a solution may end early.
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
