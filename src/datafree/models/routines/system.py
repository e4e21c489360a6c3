"""What a solver knows of a system of ODEs, and how it calls the generated code.

That code is one C function, `system(x, task, workspace, LANES, workspace)`. The workspace's first
rows hold the parameters and then the states. It writes its results to the rows after those.
"""

from typing import NamedTuple

from datafree.arrays import Floats
from datafree.kernels.jit import inlined
from datafree.kernels.likelihood import call_model
from datafree.models.routines.lanes import LANES

# The tasks. A Jacobian is stored by rows; a step is for central differences in a parameter.
INITIAL, RATES, JACOBIAN, OUTPUT, STEPS = range(5)


class System(NamedTuple):
    address: int
    parameters: int
    states: int
    time: int  # its place among the inputs
    start: float  # the time at which the initial values hold
    grouping: int  # a bit for each input in which points must agree to share one solution


@inlined
def first_result(system: System) -> int:
    return system.parameters + system.states


@inlined
def first_free(system: System) -> int:
    """The first row that is the solver's own."""
    return first_result(system) + max(system.states**2, system.parameters)


@inlined
def run(system: System, task: int, x: Floats, w: Floats) -> None:
    call_model(system.address, x, task, w, LANES, w)


@inlined
def write_output(system: System, x: Floats, w: Floats, out: Floats) -> None:
    """From the states in the workspace. `out` has a place for each lane that is in use."""
    run(system, OUTPUT, x, w)
    for lane in range(len(out)):
        out[lane] = w[first_result(system), lane]
