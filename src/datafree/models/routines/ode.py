"""A system of ODEs as a model's `values` and `gradient`: one solution serves all its times."""

import math
from typing import Any

import numpy as np
from numba import carray, types

from datafree.kernels.jit import inlined, kernel
from datafree.models.routines.doses import empty_jumps, schedule_doses
from datafree.models.routines.linear import linear_rows, solve_linear
from datafree.models.routines.linking import ARRAY, COUNT, routine
from datafree.models.routines.nonlinear import nonlinear_rows, solve_nonlinear
from datafree.models.routines.simd import LANES, put
from datafree.models.routines.system import (
    BAD_DOSE,
    NO_END,
    STEPS,
    System,
    evaluate,
    first_free_row,
    first_result,
)
from datafree.support.arrays import Floats, Ints

# What `solve` is asked for. An ending is its cause and time, for one point and one node.
VALUES, GRADIENT, ENDING = range(3)


@inlined
def _group_order(system: System, x: Floats, one: int, other: int) -> float:
    """Compare two points by the inputs in which they must agree to share one ODE solution.

    The result is negative, zero or positive, as the first point's group comes before, with or after
    the other's.
    """
    for j in range(x.shape[1]):
        if system.grouping >> j & 1 and x[one, j] != x[other, j]:
            return x[one, j] - x[other, j]
    return 0.0


@kernel
def _sorted_points(system: System, x: Floats, by_time: bool) -> Ints:
    """The indices of the points, ordered so that those which share one ODE solution are together.

    With `by_time`, times rise within each group. Points before the starting time are left out. It
    uses Shell's sort, which needs only comparisons.
    """
    points, count = np.empty(len(x), np.int64), 0
    for point in range(len(x)):
        if system.start <= x[point, system.time] < math.inf:
            points[count] = point
            count += 1
    gap = count if by_time or system.grouping else 0
    while gap > 1:
        gap = gap // 3 | 1
        for index in range(gap, count):
            point = points[index]
            while index >= gap:
                before = points[index - gap]
                order = _group_order(system, x, before, point)
                if order == 0 and by_time:
                    order = x[before, system.time] - x[point, system.time]
                if order <= 0:
                    break
                points[index] = before
                index -= gap
            points[index] = point
    return points[:count]


@kernel
def _workspace(rows: int) -> Floats:
    """Allocate the ODE solver's work array, with a column for each parameter vector solved at once.

    It starts on a line of the processor's cache, so that no load spans two lines.
    """
    spare = np.empty((rows + 1) * LANES)
    first = -(np.int64(spare.ctypes.data) // spare.itemsize) % LANES
    return spare[first : first + rows * LANES].reshape(rows, LANES)


@kernel
def _solve_all(
    system: System, is_linear: int, x: Floats, theta: Floats, out: Floats
) -> tuple[int, float]:
    """Fill `out` (points, nodes) with an ODE model's outputs for each column of theta (p, nodes).

    The parameter vectors are solved LANES at a time, once for each group of points. Returns why and
    when the last solution ended early, if it did.
    """
    own = linear_rows(system.states) if is_linear else nonlinear_rows(system)
    w = _workspace(first_free_row(system) + own)
    by_time = not is_linear or system.dose_rows > 0 or system.may_march > 0
    points = _sorted_points(system, x, by_time)
    nodes = theta.shape[1]
    jumps = empty_jumps(system)
    ending = (NO_END, 0.0)
    if len(points) < len(x):
        out[:] = math.nan
    for node in range(0, nodes, LANES):
        for j in range(system.parameters):
            for lane in range(LANES):
                w[j, lane] = theta[j, min(node + lane, nodes - 1)]
        first = 0
        for end in range(1, len(points) + 1):
            if end == len(points) or _group_order(system, x, points[first], points[end]):
                group, columns = points[first:end], out[:, node : node + LANES]
                is_sound = not system.dose_rows or schedule_doses(system, x[group[0]], w, jumps)
                if is_linear:
                    solve_linear(system, x, group, jumps, w, columns)
                else:
                    ending = solve_nonlinear(system, x, group, jumps, w, columns)
                if not is_sound:
                    ending = BAD_DOSE, system.start
                first = end
    return ending


@kernel
def _difference_nodes(system: System, x: Floats, theta: Floats) -> Floats:
    """The parameter vectors (p, 2p + 1) at which central differences evaluate an ODE model.

    Each parameter is moved up and down in neighbouring columns, which are solved with the same time
    steps. The last column is theta itself.
    """
    p = system.parameters
    w, nodes = np.empty((first_free_row(system), LANES)), np.empty((p, 2 * p + 1))
    for j in range(p):
        put(w, j, theta[j, 0])
    evaluate(system, STEPS, x[0], w)
    for j in range(p):
        nodes[j, :] = theta[j, 0]
        nodes[j, 2 * j] += w[first_result(system) + j, 0]
        nodes[j, 2 * j + 1] -= w[first_result(system) + j, 0]
    return nodes


@routine(*[COUNT] * 4, types.float64, *[COUNT] * 13, ARRAY, COUNT, ARRAY, COUNT, ARRAY)
def solve(
    address: int,
    p: int,
    states: int,
    time: int,
    start: float,
    grouping: int,
    clocks: int,
    time_monitors: int,
    state_monitors: int,
    thresholds: int,
    has_safe_powers: int,
    dose_rows: int,
    below: int,
    above: int,
    may_march: int,
    is_linear: int,
    inputs: int,
    wanted: int,
    x_data: Any,
    points: int,
    theta_data: Any,
    nodes: int,
    out_data: Any,
) -> None:
    """Compute an ODE model's values, its gradient or why it ends early, as `wanted` says.

    This is the C function that generated models call. Its first arguments are a `System`, and its
    last five those of `models.compiled`.
    """
    if not points:
        return
    system = System(
        address=address,
        parameters=p,
        states=states,
        time=time,
        start=start,
        grouping=grouping,
        clocks=clocks,
        time_monitors=time_monitors,
        state_monitors=state_monitors,
        thresholds=thresholds,
        has_safe_powers=has_safe_powers,
        dose_rows=dose_rows,
        below=below,
        above=above,
        may_march=may_march,
    )
    is_gradient = wanted == GRADIENT
    x, theta = carray(x_data, (points, inputs)), carray(theta_data, (p, nodes))
    out = f = carray(out_data, (points, 1 + p if is_gradient else nodes))
    if is_gradient:
        theta, f = _difference_nodes(system, x, theta), np.empty((points, 2 * p + 1))
    cause, ended_at = _solve_all(system, is_linear, x, theta, f)
    if wanted == ENDING:
        out_data[0], out_data[1] = cause, ended_at
    if not is_gradient:
        return
    for i in range(points):
        out[i, 0] = f[i, 2 * p]
        for j in range(p):
            out[i, 1 + j] = (f[i, 2 * j] - f[i, 2 * j + 1]) / (
                theta[j, 2 * j] - theta[j, 2 * j + 1]
            )
