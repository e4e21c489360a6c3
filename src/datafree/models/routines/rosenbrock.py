"""y′ = f(y), stiff or not, by RODAS: an L-stable Rosenbrock method of order 4 with dense output.

See Hairer and Wanner, Solving Ordinary Differential Equations II, section VI.4. Each stage solves

    (I / (γ h) − J) kᵢ = f(y + Σ aᵢⱼ kⱼ) + Σ cᵢⱼ kⱼ / h.

The lanes share their steps, so a difference between two of them holds no noise from step control.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.kernels.jit import inlined
from datafree.models.routines.lanes import LANES, get, larger, put, size_of, where_above
from datafree.models.routines.system import (
    INITIAL,
    JACOBIAN,
    RATES,
    System,
    first_free,
    first_result,
    run,
    write_output,
)

TOLERANCE = 1e-7
# A state's error counts against its size, but no less than these shares of its own largest size so
# far and, since many start at zero, of any state's.
OWN_FLOOR, COMMON_FLOOR = 1e-6, 1e-14
MOST_STEPS = 20_000

GAMMA, STAGES = 0.25, 6
_LAST = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895]
A = np.array(
    [
        [0, 0, 0, 0, 0],
        [1.544, 0, 0, 0, 0],
        [0.9466785280815826, 0.2557011698983284, 0, 0, 0],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817, 0, 0],
        [*_LAST, 0],
        [*_LAST, 1],
    ]
)
C = np.array(
    [
        [0, 0, 0, 0, 0],
        [-5.6688, 0, 0, 0, 0],
        [-2.430093356833875, -0.2063599157091915, 0, 0, 0],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616, 0, 0],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616, 0],
        [
            8.083246795921522,
            -7.981132988064893,
            -31.52159432874371,
            16.31930543123136,
            -6.058818238834054,
        ],
    ]
)
DENSE = np.array(
    [
        [
            10.12623508344586,
            -7.487995877610167,
            -34.80091861555747,
            -7.992771707568823,
            1.025137723295662,
        ],
        [
            -0.6762803392801253,
            6.087714651680015,
            16.43084320892478,
            24.76722511418386,
            -6.594389125716872,
        ],
    ]
)


class Rows(NamedTuple):
    """Where the solver's vectors start in the workspace."""

    old: int
    new: int
    peak: int
    error: int
    stages: int
    matrix: int


@inlined
def rosenbrock_rows(states: int) -> int:
    return (3 + STAGES + states) * states + 1


@inlined
def _factorise(system: System, x: Floats, w: Floats, rows: Rows, h: float) -> None:
    """The LU factors of I / (γ h) − J, with the pivots inverted.

    Lanes cannot exchange rows apart. A small pivot spoils a step, which is then taken shorter, and
    for short steps the diagonal dominates.
    """
    n, lu = system.states, rows.matrix
    for i in range(n):
        put(w, system.parameters + i, get(w, rows.old + i))
    run(system, JACOBIAN, x, w)
    for entry in range(n * n):
        slope = get(w, first_result(system) + entry)
        # That of √y is infinite at the start from zero.
        put(w, lu + entry, where_above(math.inf, size_of(slope), 0.0 - slope, 0.0))
    for i in range(n):
        put(w, lu + i * n + i, get(w, lu + i * n + i) + 1.0 / (GAMMA * h))
    for k in range(n):
        inverse = 1.0 / get(w, lu + k * n + k)
        put(w, lu + k * n + k, inverse)
        for i in range(k + 1, n):
            factor = get(w, lu + i * n + k) * inverse
            put(w, lu + i * n + k, factor)
            for j in range(k + 1, n):
                put(w, lu + i * n + j, get(w, lu + i * n + j) - factor * get(w, lu + k * n + j))


@inlined
def _step(system: System, x: Floats, w: Floats, rows: Rows, h: float) -> None:
    """From `rows.old` to `rows.new`. The last stage is the estimate of the error."""
    n, y, lu = system.states, system.parameters, rows.matrix
    _factorise(system, x, w, rows, h)
    rate = 1.0 / h
    for stage in range(STAGES):
        k = rows.stages + stage * n
        for i in range(n):
            total = get(w, rows.old + i)
            for j in range(stage):
                total = total + A[stage, j] * get(w, rows.stages + j * n + i)
            put(w, y + i, total)
        run(system, RATES, x, w)
        for i in range(n):
            total = get(w, first_result(system) + i)
            for j in range(stage):
                total = total + (C[stage, j] * rate) * get(w, rows.stages + j * n + i)
            for j in range(i):
                total = total - get(w, lu + i * n + j) * get(w, k + j)
            put(w, k + i, total)
        for i in range(n - 1, -1, -1):
            total = get(w, k + i)
            for j in range(i + 1, n):
                total = total - get(w, lu + i * n + j) * get(w, k + j)
            put(w, k + i, total * get(w, lu + i * n + i))
    for i in range(n):
        put(w, rows.new + i, get(w, y + i) + get(w, rows.stages + (STAGES - 1) * n + i))


@inlined
def _largest_error(n: int, w: Floats, rows: Rows) -> float:
    """Over the tolerance, of the lanes that are alive. Each lane's goes to `rows.error`."""
    common = larger(size_of(get(w, rows.new)), 1e-280)
    for i in range(n):
        common = larger(larger(get(w, rows.peak + i), size_of(get(w, rows.new + i))), common)
    put(w, rows.error, 0.0)
    for i in range(n):
        size = larger(size_of(get(w, rows.new + i)), size_of(get(w, rows.old + i)))
        size = size + OWN_FLOOR * get(w, rows.peak + i) + COMMON_FLOOR * common
        error = size_of(get(w, rows.stages + (STAGES - 1) * n + i)) / (TOLERANCE * size)
        put(
            w, rows.error, larger(where_above(math.inf, error, error, math.inf), get(w, rows.error))
        )
    is_alive = size_of(get(w, rows.old))
    put(w, rows.error, where_above(math.inf, is_alive, get(w, rows.error), 0.0))
    largest = 0.0
    for lane in range(LANES):
        largest = max(largest, w[rows.error, lane])
    return largest


@inlined
def _give_up(n: int, w: Floats, rows: Rows, least_error: float) -> None:
    """On the lanes that hold the others back: their solutions end, as at a pole."""
    for i in range(n):
        old = get(w, rows.old + i)
        put(w, rows.old + i, where_above(least_error, get(w, rows.error), old, math.nan))


@inlined
def _interpolate(system: System, w: Floats, rows: Rows, part: float) -> None:
    n = system.states
    for i in range(n):
        total = (1.0 - part) * get(w, rows.old + i) + part * get(w, rows.new + i)
        for j in range(STAGES - 1):
            weight = part * (1.0 - part) * (DENSE[0, j] + part * DENSE[1, j])
            total = total + weight * get(w, rows.stages + j * n + i)
        put(w, system.parameters + i, total)


@inlined
def solve_nonlinear(system: System, x: Floats, points: Ints, w: Floats, out: Floats) -> None:
    """`points` are rows of x and `out`, by rising time. They share one solution."""
    n, free, inputs = system.states, first_free(system), x[points[0]]
    stages = free + 3 * n + 1
    rows = Rows(free, free + n, free + 2 * n, free + 3 * n, stages, stages + STAGES * n)
    run(system, INITIAL, inputs, w)
    for i in range(n):
        initial = get(w, first_result(system) + i)
        put(w, system.parameters + i, initial)
        put(w, rows.old + i, initial)
        put(w, rows.peak + i, size_of(initial))

    span = x[points[-1], system.time] - system.start
    t, h, done, steps = 0.0, 1e-3 * span, 0, 0
    while done < len(points) and x[points[done], system.time] == system.start:
        write_output(system, x[points[done]], w, out[points[done]])
        done += 1
    while done < len(points):
        end = min(t + h, span)
        h = end - t
        _step(system, inputs, w, rows, h)
        error = _largest_error(n, w, rows)
        steps += 1
        if error <= 1.0:
            while done < len(points) and x[points[done], system.time] - system.start <= end:
                point = points[done]
                _interpolate(system, w, rows, (x[point, system.time] - system.start - t) / h)
                write_output(system, x[point], w, out[point])
                done += 1
            for i in range(n):
                put(w, rows.old + i, get(w, rows.new + i))
                put(w, rows.peak + i, larger(size_of(get(w, rows.new + i)), get(w, rows.peak + i)))
            t = end
        # A longer step could pass over all that a rate which depends on time does.
        h = min(h * min(6.0, max(0.2, 0.9 / math.sqrt(math.sqrt(error)))), 0.05 * span)
        if steps > MOST_STEPS or h < 1e-13 * t + 1e-40 * span:
            _give_up(n, w, rows, 0.01 * error)
            h, steps = 1e-3 * span, 0
