"""A system of ODEs as a model's `values` and `gradient`: one solution serves all its times."""

import math
from typing import Any

import numpy as np
from numba import carray, types

from datafree.kernels.jit import inlined, kernel
from datafree.models.routines.doses import empty_jumps, schedule
from datafree.models.routines.linear import linear_rows, solve_linear
from datafree.models.routines.linking import ARRAY, COUNT, routine
from datafree.models.routines.nonlinear import nonlinear_rows, solve_nonlinear
from datafree.models.routines.simd import LANES, put
from datafree.models.routines.system import (
    BAD_DOSE,
    NO_END,
    STEPS,
    System,
    first_free,
    first_result,
    run,
)
from datafree.support.arrays import Floats, Ints

# What `solve` is asked for. An ending is its cause and time, for one point and one node.
VALUES, GRADIENT, ENDING = range(3)


@inlined
def _group_order(system: System, x: Floats, one: int, other: int) -> float:
    """Negative, zero or positive, as the first point's group comes before, with or after."""
    for j in range(x.shape[1]):
        if system.grouping >> j & 1 and x[one, j] != x[other, j]:
            return x[one, j] - x[other, j]
    return 0.0


@kernel
def _sorted_points(system: System, x: Floats, by_time: bool) -> Ints:
    """By group, with Shell's sort, which needs no keys. Those before the start are left out."""
    points, count = np.empty(len(x), np.int64), 0
    for point in range(len(x)):
        if system.start <= x[point, system.time] < math.inf:
            points[count] = point
            count += 1
    gap = count if by_time or system.grouping else 0
    while gap > 1:
        gap = gap // 3 | 1
        for place in range(gap, count):
            point = points[place]
            while place >= gap:
                before = points[place - gap]
                order = _group_order(system, x, before, point)
                if order == 0 and by_time:
                    order = x[before, system.time] - x[point, system.time]
                if order <= 0:
                    break
                points[place] = before
                place -= gap
            points[place] = point
    return points[:count]


@kernel
def _workspace(rows: int) -> Floats:
    """(rows, LANES), starting on a line of the processor's cache, so that no load spans two."""
    spare = np.empty((rows + 1) * LANES)
    first = -(np.int64(spare.ctypes.data) // spare.itemsize) % LANES
    return spare[first : first + rows * LANES].reshape(rows, LANES)


@kernel
def _solve(
    system: System, is_linear: int, x: Floats, theta: Floats, out: Floats
) -> tuple[int, float]:
    """Fill `out` (points, nodes) from theta (p, nodes). Returns the last solution's ending."""
    own = linear_rows(system.states) if is_linear else nonlinear_rows(system)
    w = _workspace(first_free(system) + own)
    by_time = not is_linear or system.dose_rows > 0 or system.may_march > 0
    points, nodes = _sorted_points(system, x, by_time), theta.shape[1]
    jumps, ending = empty_jumps(system), (NO_END, 0.0)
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
                is_sound = not system.dose_rows or schedule(system, x[group[0]], w, jumps)
                if is_linear:
                    solve_linear(system, x, group, jumps, w, columns)
                else:
                    ending = solve_nonlinear(system, x, group, jumps, w, columns)
                first, ending = end, ending if is_sound else (BAD_DOSE, system.start)
    return ending


@kernel
def _stepped(system: System, x: Floats, theta: Floats) -> Floats:
    """(p, 2p + 1): each parameter moved up and down, in lanes that share steps, and then none."""
    p = system.parameters
    w, nodes = np.empty((first_free(system), LANES)), np.empty((p, 2 * p + 1))
    for j in range(p):
        put(w, j, theta[j, 0])
    run(system, STEPS, x[0], w)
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
    time_marks: int,
    state_marks: int,
    thresholds: int,
    has_roots: int,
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
    """The first arguments are a `System`, and the last five those of `models.compiled`."""
    if not points:
        return
    system = System(
        address,
        p,
        states,
        time,
        start,
        grouping,
        clocks,
        time_marks,
        state_marks,
        thresholds,
        has_roots,
        dose_rows,
        below,
        above,
        may_march,
    )
    is_gradient = wanted == GRADIENT
    x, theta = carray(x_data, (points, inputs)), carray(theta_data, (p, nodes))
    out = f = carray(out_data, (points, 1 + p if is_gradient else nodes))
    if is_gradient:
        theta, f = _stepped(system, x, theta), np.empty((points, 2 * p + 1))
    cause, ended_at = _solve(system, is_linear, x, theta, f)
    if wanted == ENDING:
        out_data[0], out_data[1] = cause, ended_at
    for i in range(points if is_gradient else 0):
        out[i, 0] = f[i, 2 * p]
        for j in range(p):
            out[i, 1 + j] = (f[i, 2 * j] - f[i, 2 * j + 1]) / (
                theta[j, 2 * j] - theta[j, 2 * j + 1]
            )
