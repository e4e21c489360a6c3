"""One step of y′ = f(y), with its error and its dense output, by either of two methods.

DOP853 is explicit and of order 8; see Hairer, Nørsett and Wanner, Solving Ordinary Differential
Equations I, section II.10. RODAS is an L-stable Rosenbrock method of order 4; see volume II,
section VI.4. Each of its stages solves

    (I / (γ h) − J) kᵢ = f(y + Σ aᵢⱼ kⱼ) + Σ cᵢⱼ kⱼ / h.
"""

from typing import NamedTuple

import numpy as np
from scipy.integrate import DOP853

from datafree.kernels.jit import inlined
from datafree.models.routines.forcing import finite_or_zero
from datafree.models.routines.simd import get, lane_max, maximum, put
from datafree.models.routines.system import (
    JACOBIAN,
    RATES,
    SPEEDS,
    System,
    copy_rows,
    evaluate,
    first_result,
)
from datafree.support.arrays import Floats

# RODAS: γ, the aᵢⱼ and cᵢⱼ of the equation above, and the weights of its dense output.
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

# DOP853:
# Twelve stages make a step. The rate at its end and three more serve only the dense output.
END, ALL_STAGES = 12, 16
EXPLICIT = np.zeros((ALL_STAGES, ALL_STAGES))
EXPLICIT[: END + 1, :END], EXPLICIT[END + 1 :] = [*DOP853.A, DOP853.B], DOP853.A_EXTRA
# That of the embedded method of order 5, which lies above the error of the dense output.
ESTIMATE = DOP853.E5[:END].copy()
# y(t + s h) = y + h s (F₀ + (1 − s) (F₁ + s (F₂ + …))). Each row combines the stages to one F.
_WHOLE, _SLOPES = EXPLICIT[END], np.eye(ALL_STAGES)[[0, END]]
NESTED = np.array([_WHOLE, _SLOPES[0] - _WHOLE, 2 * _WHOLE - _SLOPES.sum(axis=0), *DOP853.D])
# A step times the fastest speed. Steps are stable up to 6, but their dense output only up to 4.
REACH = 2.5


class SolverRows(NamedTuple):
    """The rows of the workspace at which the nonlinear ODE solver's vectors start."""

    old: int  # the states at the step's start
    new: int  # and at its end
    peak: int  # each state's largest size, so far or foreseen
    error: int  # one row: the step's error over the tolerance
    stages: int
    matrix: int  # the implicit method's LU factors, or the explicit one's estimate of its error
    space: int  # for `forcing`
    distances: int  # for `thresholds`


@inlined
def _combine(
    n: int, w: Floats, stages: int, weights: Floats, h: float, base: int, target: int
) -> None:
    """Write a Runge-Kutta sum to `target`: the states at `base` plus h times weighted stages."""
    for i in range(n):
        total = weights[0] * get(w, stages + i)
        for j in range(1, len(weights)):
            total = total + weights[j] * get(w, stages + j * n + i)
        put(w, target + i, get(w, base + i) + h * total)


@inlined
def longest_explicit(system: System, x: Floats, w: Floats, rows: SolverRows) -> float:
    """The longest time step at which the explicit Runge-Kutta method is stable for these ODEs.

    It is set by the fastest mode at the states `rows.old`, among all the parameter vectors that are
    solved together. The row `rows.error` of w is overwritten.
    """
    copy_rows(system.states, w, rows.old, system.parameters)
    evaluate(system, SPEEDS, x, w)
    put(w, rows.error, 0.0)
    for i in range(system.states):
        put(
            w,
            rows.error,
            maximum(finite_or_zero(get(w, first_result(system) + i)), get(w, rows.error)),
        )
    return REACH / lane_max(w, rows.error)


@inlined
def explicit_stages(
    system: System, x: Floats, w: Floats, rows: SolverRows, h: float, first: int, end: int
) -> None:
    """Compute the stages from `first` up to `end` of one Runge-Kutta (DOP853) step of length h.

    Each is the ODEs' rates at a trial state, and is stored in w from `rows.stages`.
    """
    n, y = system.states, system.parameters
    for stage in range(first, end):
        if stage:
            _combine(n, w, rows.stages, EXPLICIT[stage, :stage], h, rows.old, y)
        else:
            copy_rows(n, w, rows.old, y)
        evaluate(system, RATES, x, w)
        copy_rows(n, w, first_result(system), rows.stages + stage * n)


@inlined
def explicit_step(system: System, x: Floats, w: Floats, rows: SolverRows, h: float) -> int:
    """Take one step of the explicit Runge-Kutta method DOP853, from `rows.old` to `rows.new`.

        kᵢ = f(y + h Σ aᵢⱼ kⱼ),   y(t + h) = y + h Σ bᵢ kᵢ.

    See Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, section II.10.
    Returns the first row of the error's estimate.

    Args:
        system: The system of ODEs.
        x: The inputs of one point, which the rates may read.
        w: The workspace, with a column for each lane.
        rows: Where the solver's vectors are in it.
        h: The length of the step.
    """
    n, estimate = system.states, rows.matrix
    explicit_stages(system, x, w, rows, h, 0, END)
    _combine(n, w, rows.stages, EXPLICIT[END, :END], h, rows.old, rows.new)
    for i in range(n):
        put(w, estimate + i, 0.0)
    _combine(n, w, rows.stages, ESTIMATE, h, estimate, estimate)
    return estimate


@inlined
def explicit_output(system: System, w: Floats, rows: SolverRows, h: float, part: float) -> None:
    """Interpolate an ODE's states at the fraction `part` of an explicit Runge-Kutta step.

    This is DOP853's dense output, which needs all the stages, the four extra ones too. The result
    goes to the rows of w from which the model's formulas read the states.
    """
    weights = w[rows.error]  # An accepted step is done with this row, and a stage takes a lane.
    for stage in range(ALL_STAGES):
        total = 0.0
        for k in range(len(NESTED) - 1, -1, -1):
            total = (total + NESTED[k, stage]) * (1.0 - part if k % 2 else part)
        weights[stage] = total
    _combine(system.states, w, rows.stages, weights[:ALL_STAGES], h, rows.old, system.parameters)


@inlined
def _factorise(system: System, x: Floats, w: Floats, rows: SolverRows, h: float) -> None:
    """Compute the LU factors of I / (γ h) − J, which an implicit step of stiff ODEs solves with.

    They go to `rows.matrix` of w, keep to the band of the Jacobian J, and have their pivots stored
    inverted. No rows are exchanged, since many parameter vectors are factored in step. A small
    pivot spoils a step, which is then taken shorter, and for short steps the diagonal dominates.
    """
    n, lu = system.states, rows.matrix
    copy_rows(n, w, rows.old, system.parameters)
    evaluate(system, JACOBIAN, x, w)
    for i in range(n):
        for j in range(max(i - system.below, 0), min(i + 1 + system.above, n)):
            # The slope of √t is infinite at the start.
            put(w, lu + i * n + j, 0.0 - finite_or_zero(get(w, first_result(system) + i * n + j)))
        put(w, lu + i * n + i, get(w, lu + i * n + i) + 1.0 / (GAMMA * h))
    for k in range(n):
        inverse = 1.0 / get(w, lu + k * n + k)
        put(w, lu + k * n + k, inverse)
        for i in range(k + 1, min(k + 1 + system.below, n)):
            factor = get(w, lu + i * n + k) * inverse
            put(w, lu + i * n + k, factor)
            for j in range(k + 1, min(k + 1 + system.above, n)):
                put(w, lu + i * n + j, get(w, lu + i * n + j) - factor * get(w, lu + k * n + j))


@inlined
def implicit_step(system: System, x: Floats, w: Floats, rows: SolverRows, h: float) -> int:
    """Take one step of the Rosenbrock method RODAS, for stiff ODEs, from `rows.old` to `rows.new`.

    With the Jacobian J at the step's start, each stage solves

        (I / (γ h) − J) kᵢ = f(y + Σ aᵢⱼ kⱼ) + Σ cᵢⱼ kⱼ / h.

    See Hairer and Wanner, Solving Ordinary Differential Equations II, section VI.4. Returns the
    first row of the last stage, which is the estimate of the error.

    Args:
        system: The system of ODEs.
        x: The inputs of one point, which the rates may read.
        w: The workspace, with a column for each lane.
        rows: Where the solver's vectors are in it.
        h: The length of the step.
    """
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
        evaluate(system, RATES, x, w)
        for i in range(n):
            total = get(w, first_result(system) + i)
            for j in range(stage):
                total = total + (C[stage, j] * rate) * get(w, rows.stages + j * n + i)
            for j in range(max(i - system.below, 0), i):
                total = total - get(w, lu + i * n + j) * get(w, k + j)
            put(w, k + i, total)
        for i in range(n - 1, -1, -1):
            total = get(w, k + i)
            for j in range(i + 1, min(i + 1 + system.above, n)):
                total = total - get(w, lu + i * n + j) * get(w, k + j)
            put(w, k + i, total * get(w, lu + i * n + i))
    for i in range(n):
        put(w, rows.new + i, get(w, y + i) + get(w, rows.stages + (STAGES - 1) * n + i))
    return rows.stages + (STAGES - 1) * n


@inlined
def implicit_output(system: System, w: Floats, rows: SolverRows, part: float) -> None:
    """Interpolate an ODE's states at the fraction `part` of an implicit (RODAS) step.

    The result goes to the rows of w from which the model's formulas read the states.
    """
    n = system.states
    for i in range(n):
        total = (1.0 - part) * get(w, rows.old + i) + part * get(w, rows.new + i)
        for j in range(STAGES - 1):
            weight = part * (1.0 - part) * (DENSE[0, j] + part * DENSE[1, j])
            total = total + weight * get(w, rows.stages + j * n + i)
        put(w, system.parameters + i, total)
