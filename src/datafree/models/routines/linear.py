"""The exact solution of y′ = A y, which is y(t) = exp(A t) y(0), for any A and any stiffness.

With t = m h + r, it is the product of exp(A r), by Taylor's series, and of exp(A h 2ᵏ) for each
binary digit k of m. Those come from repeated squaring, once for all the times. Equal or complex
eigenvalues need no special care.

A square costs n³. A large system that is not stiff needs fewer operations to march: to sum the
series of exp(A h) y, step after step. Its rates give each term, and skip the zeros of A.
"""

import math

from datafree.kernels.jit import inlined
from datafree.models.routines.doses import Jumps, apply_doses
from datafree.models.routines.simd import LANES, absolute, get, lane_max, maximum, put, where_above
from datafree.models.routines.system import (
    INITIAL,
    JACOBIAN,
    RATES,
    System,
    copy_rows,
    evaluate,
    first_free_row,
    first_result,
    write_output,
)
from datafree.support.arrays import Floats, Ints

# With ‖A‖ h at most this, the terms after these are below 10⁻¹³ of the first.
NORM_OF_STEP = 0.125
TERMS = 8
MOST_DIGITS = 60  # binary digits of t / h, which must fit in an integer
# Likewise for a march, to 10⁻¹⁵.
NORM_OF_STRIDE = 4.0
STRIDE_TERMS = 30


@inlined
def linear_rows(states: int) -> int:
    """How many rows of its work array the solver of linear ODEs needs for so many states."""
    return 2 * states + (TERMS + MOST_DIGITS + 1) * states**2


@inlined
def _step_length(w: Floats, a: int, n: int, span: float) -> float:
    """A time step h for y′ = A y so short that the Taylor series of exp(A h) converges fast.

    The n × n matrix A starts at row `a` of the work array w, which has a column (lane) for each
    parameter vector. A is set to NaN in a column that would need too many squarings to cover
    `span`.
    """
    total, norm = a + n * n, NORM_OF_STEP / span
    put(w, total, 0.0)
    for entry in range(n * n):
        put(w, total, get(w, total) + absolute(get(w, a + entry)))
    for lane in range(LANES):
        if w[total, lane] * span < NORM_OF_STEP * 2.0 ** (MOST_DIGITS - 1):
            norm = max(norm, w[total, lane])
        else:
            w[a : a + n * n, lane] = math.nan
    return NORM_OF_STEP / norm


@inlined
def _taylor_terms(w: Floats, a: int, n: int, h: float, terms: int) -> None:
    """Write the terms (A h)ᵏ / k! of exp(A h), for k from 1 to TERMS, to the rows from `terms`.

    The n × n matrix A starts at row `a` of the workspace.
    """
    for entry in range(n * n):
        put(w, terms + entry, h * get(w, a + entry))
    for k in range(1, TERMS):
        previous = terms + (k - 1) * n * n
        for i in range(n):
            for j in range(n):
                total = get(w, terms + i * n) * get(w, previous + j)
                for m in range(1, n):
                    total = total + get(w, terms + i * n + m) * get(w, previous + m * n + j)
                put(w, previous + (n + i) * n + j, total * (1.0 / (k + 1)))


@inlined
def _repeated_squares(
    w: Floats, n: int, terms: int, squares: int, excess: int, digits: int
) -> None:
    """Compute exp(A h 2ᵏ) for k below `digits`, from which y′ = A y is solved at any time.

    The matrices go to the rows of w from `squares`. The first is the sum of the Taylor `terms`, and
    each other is the square of the one before. `excess` holds each diagonal entry less 1. Without
    it, a rate far slower than the fastest would be rounded away in the 1, and squaring would
    magnify the loss.
    """
    for entry in range(n * n):
        total = get(w, terms + entry)
        for k in range(1, TERMS):
            total = total + get(w, terms + k * n * n + entry)
        put(w, squares + entry, total)
    for i in range(n):
        put(w, excess + i, get(w, squares + i * n + i))
        put(w, squares + i * n + i, 1.0 + get(w, excess + i))
    for k in range(digits - 1):
        e = squares + k * n * n
        for i in range(n):
            diagonal = get(w, e + i * n + i)
            for j in range(n):
                total = diagonal * get(w, e + i * n + j) * (0.0 if i == j else 1.0)
                for m in range(n):
                    if m != i:
                        total = total + get(w, e + i * n + m) * get(w, e + m * n + j)
                if i == j:
                    less_one = get(w, excess + i) * (1.0 + diagonal) + total
                    put(w, excess + i, less_one)
                    total = where_above(less_one, -0.5, 1.0 + less_one, diagonal * diagonal + total)
                put(w, e + (n + i) * n + j, total)


@inlined
def _advance_part(w: Floats, n: int, terms: int, part: float, source: int, target: int) -> None:
    """Advance the solution of y′ = A y by the fraction `part` of one time step h.

    It multiplies the n states at row `source` of w by exp(A h · part), using the Taylor `terms` of
    exp(A h), and writes them from row `target`.
    """
    for i in range(n):
        total = get(w, source + i)
        for j in range(n):
            entry = get(w, terms + (TERMS - 1) * n * n + i * n + j)
            for k in range(TERMS - 2, -1, -1):
                entry = entry * part + get(w, terms + k * n * n + i * n + j)
            total = total + entry * part * get(w, source + j)
        put(w, target + i, total)


@inlined
def _multiply(w: Floats, n: int, matrix: int, source: int, target: int) -> None:
    """Multiply the vector at row `source` by the n × n matrix at row `matrix`, into `target`."""
    for i in range(n):
        total = get(w, matrix + i * n) * get(w, source)
        for j in range(1, n):
            total = total + get(w, matrix + i * n + j) * get(w, source + j)
        put(w, target + i, total)


@inlined
def _marching_step(w: Floats, a: int, n: int, span: float, points: int) -> float:
    """The step for solving y′ = A y by successive Taylor series, or zero if squaring costs less.

    It follows from the largest sum of a row of |A|, which starts at row `a` of the workspace.
    """
    norm = a + n * n
    put(w, norm, NORM_OF_STRIDE / span)
    for i in range(n):
        total = absolute(get(w, a + i * n))
        for j in range(1, n):
            total = total + absolute(get(w, a + i * n + j))
        put(w, norm, maximum(where_above(math.inf, total, total, math.inf), get(w, norm)))
    strides = lane_max(w, norm) * span / NORM_OF_STRIDE
    marching = (6 * strides + points) * STRIDE_TERMS * n
    squaring = (TERMS + math.log2(n * strides)) * (n + points) * n * n
    return span / strides if marching < squaring else 0.0


@inlined
def _sum_series(w: Floats, n: int, terms: int, count: int, part: float, target: int) -> None:
    """Evaluate the Taylor series of an ODE's n states at the fraction `part` of a time step.

    The coefficients up to order `count` start at row `terms` of w, and the result at row `target`.
    """
    for i in range(n):
        total = get(w, terms + count * n + i)
        for k in range(count - 1, -1, -1):
            total = total * part + get(w, terms + k * n + i)
        put(w, target + i, total)


@inlined
def _march(
    system: System, x: Floats, points: Ints, jumps: Jumps, h: float, w: Floats, out: Floats
) -> None:
    """Solve a linear system y′ = A y by one Taylor series after another, and write its outputs.

        y(t + s h) = Σₖ sᵏ vₖ,   v₀ = y(t),   vₖ = (h / k) A vₖ₋₁,   0 ≤ s ≤ 1.

    This is the Taylor series method (Hairer, Nørsett and Wanner, Solving Ordinary Differential
    Equations I, section I.8). A step ends early at a dose.

    Args:
        system: The system of ODEs.
        x: The inputs of all points.
        points: The rows of `x` and `out` to solve for, by rising time. They share A and y(0).
        jumps: The doses.
        h: The step, from `_marching_step`.
        w: The workspace, with each lane's parameters.
        out: The outputs (points, lanes) to fill.
    """
    n, y, results, terms = (
        system.states,
        system.parameters,
        first_result(system),
        first_free_row(system),
    )
    evaluate(system, INITIAL, x[points[0]], w)
    copy_rows(n, w, results, terms)
    t, strides, given, done = 0.0, 0, 0, 0
    while done < len(points):
        strides = 1 if jumps.times[given] <= t else strides + 1
        given = apply_doses(system, jumps, given, t, w, terms)
        # A dose reaches the last of a chain of states in the n-th term, which early strides share.
        count = STRIDE_TERMS + n // strides
        end = min(t + h, jumps.times[given])
        copy_rows(n, w, terms, y)
        for k in range(1, count + 1):
            evaluate(system, RATES, x[points[0]], w)
            for i in range(n):
                term = (h / k) * get(w, results + i)
                put(w, y + i, term)
                put(w, terms + k * n + i, term)
        while done < len(points) and x[points[done], system.time] - system.start < end:
            _sum_series(
                w, n, terms, count, (x[points[done], system.time] - system.start - t) / h, y
            )
            write_output(system, x[points[done]], w, out[points[done]])
            done += 1
        _sum_series(w, n, terms, count, (end - t) / h, terms)
        t = end


@inlined
def solve_linear(
    system: System, x: Floats, points: Ints, jumps: Jumps, w: Floats, out: Floats
) -> None:
    """Solve a linear system y′ = A y exactly, and write the model's output at each point.

    The matrix exponential comes from scaling and squaring (Moler and Van Loan 2003). With t = m h +
    r,

        y(t) = Πₖ exp(A h 2ᵏ) · exp(A r) · y(0),   over the binary digits k of m that are 1.

    Where `_march` costs less, it is used instead.

    Args:
        system: The system of ODEs.
        x: The inputs of all points.
        points: The rows of `x` and `out` to solve for, which share A. With doses they share y(0)
            too, and their times rise.
        jumps: The doses.
        w: The workspace, with each lane's parameters.
        out: The outputs (points, lanes) to fill.
    """
    n, y, results = system.states, system.parameters, first_result(system)
    excess = first_free_row(system)
    terms = excess + 2 * n
    squares = terms + TERMS * n * n
    span = 1e-300
    for point in points:
        span = max(span, x[point, system.time] - system.start)
    evaluate(system, JACOBIAN, x[points[0]], w)
    stride = _marching_step(w, results, n, span, len(points)) if system.may_march else 0.0
    if stride:
        _march(system, x, points, jumps, stride, w, out)
        return
    h = _step_length(w, results, n, span)
    gap = jumps.times[1] - jumps.times[0] if system.dose_rows else 0.0
    if h < gap < span:
        h = gap / 2.0 ** math.ceil(math.log2(gap / h))  # Evenly spaced doses then need no series.
    _taylor_terms(w, results, n, h, terms)
    _repeated_squares(w, n, terms, squares, excess, int(math.log2(span / h + 1.0)) + 1)
    origin, since, given, done = results, 0.0, 0, 0  # the states at the last jump, and its time
    while done < len(points):
        point = points[done]
        if not given:
            evaluate(system, INITIAL, x[point], w)
        t = min(x[point, system.time] - system.start, jumps.times[given])
        steps = (t - since) / h
        whole = int(steps)
        if given and steps == whole:
            copy_rows(n, w, origin, y)
        else:
            _advance_part(w, n, terms, steps - whole, origin, y)
        source, target, matrix = y, results, squares
        while whole:
            if whole & 1:
                _multiply(w, n, matrix, source, target)
                source, target = target, source
            whole >>= 1
            matrix += n * n
        if t == jumps.times[given]:
            origin, since = excess + n, t
            copy_rows(n, w, source, origin)
            given = apply_doses(system, jumps, given, t, w, origin)
        else:
            copy_rows(n, w, source, y)
            write_output(system, x[point], w, out[point])
            done += 1
