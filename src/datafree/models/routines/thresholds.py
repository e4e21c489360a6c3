"""Whether a state reached a threshold and came back within one step.

Such a step has the same monitors at both ends, and its stages may all miss the switch, so its error
looks small. The distance to each threshold is therefore read from the dense output, at evenly
spaced times. Between distances a and b, the parabola (1 − u) a + u b − K u (1 − u) has a zero if

    K > (√a + √b)².

The parabola through three neighbours has half their second difference as its K. The test takes the
whole of it, as a margin. A step that fails is taken shorter, until one ends beyond the threshold or
the state is seen to stay clear of it.
"""

from typing import Any

from datafree.kernels.jit import inlined
from datafree.models.routines.methods import (
    ALL_STAGES,
    END,
    SolverRows,
    explicit_output,
    explicit_stages,
    implicit_output,
)
from datafree.models.routines.simd import absolute, get, maximum, put, where_above
from datafree.models.routines.system import DISTANCES, System, copy_rows, evaluate, first_result
from datafree.support.arrays import Floats

INTERVALS = 4  # into which a step is divided
# The error over the tolerance that a failing step is given. It about halves the step.
FAILED = 16.0


@inlined
def threshold_rows(system: System) -> int:
    """How many rows of its work array the ODE solver needs for `check_thresholds`.

    They hold the states' distances, at several times in a step, from each threshold at which a rate
    switches; then those thresholds' tolerances, and the step's errors.
    """
    return (INTERVALS + 2) * system.thresholds + 1


@inlined
def _may_return(w: Floats, row: int, stride: int, width: Any) -> Any:
    """Whether an ODE's state may have crossed a threshold and come back unseen within one step.

    The result is 1 or 0 for each parameter vector, by parabolas through the signed distances from
    the threshold at evenly spaced times. Those start at `row` of w, and are `stride` rows apart. A
    state counts as having crossed only if it is more than `width` beyond.
    """
    start = get(w, row)
    side = where_above(start, 0.0, 1.0, where_above(0.0, start, -1.0, 0.0))
    found = where_above(start, 0.0, 0.0, 0.0)
    for k in range(1, INTERVALS):
        before = side * get(w, row + (k - 1) * stride) + width
        middle = side * get(w, row + k * stride) + width
        after = side * get(w, row + (k + 1) * stride) + width
        nearer = where_above(before, after, after, before)
        excess = (before - 2.0 * middle + after) - middle - nearer  # K − a − b
        found = where_above(excess * absolute(excess), 4.0 * middle * nearer, 1.0, found)
        found = where_above(0.0, middle, 1.0, found)
    return where_above(side * get(w, row + INTERVALS * stride), 0.0, found, 0.0)


@inlined
def check_thresholds(
    system: System, x: Floats, w: Floats, rows: SolverRows, h: float, is_explicit: bool
) -> None:
    """Reject an ODE step in which a state may have crossed a rate's threshold and come back.

    The step's ends would not show such a switch, so the states are interpolated within it. Where
    one is suspected, `rows.error` is increased, and the solver tries a shorter step than h.
    """
    count, first = system.thresholds, rows.distances
    widths = first + (INTERVALS + 1) * count
    copy_rows(1, w, rows.error, widths + count)  # The dense output works in that row.
    if is_explicit:
        explicit_stages(system, x, w, rows, h, END, ALL_STAGES)
    for k in range(INTERVALS + 1):
        if k == 0 or k == INTERVALS:
            copy_rows(system.states, w, rows.new if k else rows.old, system.parameters)
        elif is_explicit:
            explicit_output(system, w, rows, h, k / INTERVALS)
        else:
            implicit_output(system, w, rows, k / INTERVALS)
        evaluate(system, DISTANCES, x, w)
        copy_rows(count, w, first_result(system), first + k * count)
    copy_rows(count, w, first_result(system) + count, widths)
    copy_rows(1, w, widths + count, rows.error)
    for j in range(count):
        may_return = _may_return(w, first + j, count, get(w, widths + j))
        put(w, rows.error, maximum(FAILED * may_return, get(w, rows.error)))
