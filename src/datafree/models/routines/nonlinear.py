"""y′ = f(y), stiff or not: the control of the steps that `methods` takes.

A solution begins with a transient, at the start and after each dose, where accuracy limits the
steps and the explicit method's are far longer. The implicit method takes over once the system
proves stiff: when explicit steps would cost more than it does to reach the next dose or the end.

The lanes share their steps, so a difference between two of them holds no noise from step control.
"""

import math

from datafree.kernels.jit import inlined
from datafree.models.routines.doses import Jumps, give
from datafree.models.routines.forcing import (
    LONGEST_STRETCH,
    change_of_marks,
    forcing_rows,
    foresee_peaks,
    next_stretch,
    note_marks,
    regular_start,
)
from datafree.models.routines.methods import (
    ALL_STAGES,
    END,
    Slots,
    explicit_output,
    explicit_stages,
    explicit_step,
    implicit_output,
    implicit_step,
    longest_explicit,
)
from datafree.models.routines.simd import LANES, get, larger, largest, put, size_of, where_above
from datafree.models.routines.system import (
    ABRUPT,
    INITIAL,
    MOST_FORCED_STEPS,
    MOST_STEPS,
    NO_END,
    SINGULAR,
    STATE_MARKS,
    TOO_LONG,
    UNDEFINED,
    System,
    copy_rows,
    first_free,
    first_result,
    run,
    write_output,
)
from datafree.models.routines.thresholds import heed_thresholds, threshold_rows
from datafree.support.arrays import Floats, Ints

TOLERANCE = 1e-7
# A state's error counts against its size, but no less than these shares of its own largest size so
# far and, since many start at zero, of any state's.
OWN_FLOOR, COMMON_FLOOR = 1e-6, 1e-14
# A root is straight over this many of the errors that a step may make, so that steps resolve it.
ROOT_WIDTH = 10
# Under a forcing, a step is at most this share of the time so far, or of a tenth of the first
# point's. Early points then keep their digits, though errors count against a later peak.
LONGEST_FORCED_STEP = 0.2
# Over this share of the time so far, a mark of the states may jump, and rates may be 0/0.
INSTANT = 1e-9
# A step of this share may cross a switch at any error, since a state of zero has none to spare.
CROSSING_STEP = 1e-11
# The product of a mark's values on the two sides of a switch is above this, and at a pole is −4.
NEAR_SWITCH = -3.9999
# For each state and ten more, so many explicit steps cost about as much as an implicit solution.
EXPLICIT_STEPS = 10


@inlined
def nonlinear_rows(system: System) -> int:
    of_steps = (3 + ALL_STAGES + system.states) * system.states + 1
    return of_steps + forcing_rows(system) + threshold_rows(system)


@inlined
def _measure_errors(system: System, w: Floats, rows: Slots, estimate: int, floor: float) -> None:
    """Each lane's largest over the tolerance, to `rows.error`. It is 0 for one that has ended."""
    n = system.states - system.clocks
    common = larger(size_of(get(w, rows.new)), 1e-280)
    for i in range(n):
        common = larger(larger(get(w, rows.peak + i), size_of(get(w, rows.new + i))), common)
    put(w, rows.error, 0.0)
    for i in range(n):
        size = larger(size_of(get(w, rows.new + i)), size_of(get(w, rows.old + i)))
        size = size + floor * get(w, rows.peak + i) + COMMON_FLOOR * common
        error = size_of(get(w, estimate + i)) / (TOLERANCE * size)
        put(
            w, rows.error, larger(where_above(math.inf, error, error, math.inf), get(w, rows.error))
        )
    is_alive = size_of(get(w, rows.old))
    put(w, rows.error, where_above(math.inf, is_alive, get(w, rows.error), 0.0))


@inlined
def _give_up(n: int, w: Floats, rows: Slots, least_error: float) -> None:
    """On the lanes that hold the others back: their solutions end, as at a pole."""
    for i in range(n):
        old = get(w, rows.old + i)
        put(w, rows.old + i, where_above(least_error, get(w, rows.error), old, math.nan))


@inlined
def _keep(system: System, w: Floats, rows: Slots, source: int) -> None:
    """Make the states at `source` those that the next step starts from."""
    n = system.states
    copy_rows(n, w, source, rows.old)
    for i in range(n):
        size = size_of(get(w, source + i))
        put(w, rows.peak + i, larger(size, get(w, rows.peak + i)))
        width = ROOT_WIDTH * TOLERANCE * (size + OWN_FLOOR * get(w, rows.peak + i))
        put(w, system.parameters + n + i, width)


@inlined
def _begin(system: System, x: Floats, w: Floats, rows: Slots) -> None:
    run(system, INITIAL, x, w)
    copy_rows(system.states, w, first_result(system), system.parameters)
    for i in range(system.states):
        put(w, rows.peak + i, 0.0)
    _keep(system, w, rows, system.parameters)


@inlined
def _heed_marks(system: System, x: Floats, w: Floats, rows: Slots, t: float, h: float) -> None:
    """Raise the errors of a step that changes the states' marks much, unless it is an instant."""
    copy_rows(system.states, w, rows.old, system.parameters)
    note_marks(system, STATE_MARKS, x, w, rows.space)
    copy_rows(system.states, w, rows.new, system.parameters)
    change_of_marks(system, STATE_MARKS, x, w, rows.space)
    if h > INSTANT * t:
        square = get(w, rows.space) * get(w, rows.space)
        put(w, rows.error, larger(square * square, get(w, rows.error)))
    for j in range(system.state_marks if h < CROSSING_STEP * t else 0):
        for lane in range(LANES):
            old, new = w[rows.space + 1 + j, lane], w[first_result(system) + j, lane]
            if old != new and NEAR_SWITCH < old * new <= 0.0 and w[rows.error, lane] < math.inf:
                w[rows.error, lane] = 0.0


@inlined
def _attempt(
    system: System,
    x: Floats,
    w: Floats,
    rows: Slots,
    t: float,
    h: float,
    switch: float,
    is_explicit: bool,
) -> float:
    """Take a step from time t, and give its error over the tolerance.

    Just after the last `switch`, a rate such as 1/√(t − t₀) has few digits, as t − t₀ has.
    """
    if system.clocks:
        put(w, rows.old + system.states - 1, t)
    if is_explicit:
        estimate = explicit_step(system, x, w, rows, h)
    else:
        estimate = implicit_step(system, x, w, rows, h)
    _measure_errors(system, w, rows, estimate, 1.0 if t + h - switch < INSTANT * t else OWN_FLOOR)
    if system.state_marks:
        _heed_marks(system, x, w, rows, t, h)
    if system.thresholds and h > INSTANT * t and largest(w, rows.error) <= 1.0:
        heed_thresholds(system, x, w, rows, h, is_explicit)
    return largest(w, rows.error)


@inlined
def _write_passed(
    system: System,
    x: Floats,
    points: Ints,
    w: Floats,
    rows: Slots,
    t: float,
    h: float,
    is_explicit: bool,
    out: Floats,
) -> int:
    """The points of a step from t. With h = 0, those up to t. Returns how many."""
    done = 0
    for point in points:
        elapsed = x[point, system.time] - system.start - t
        if elapsed > h:
            break
        if is_explicit:
            if not done:
                explicit_stages(system, x[point], w, rows, h, END, ALL_STAGES)
            explicit_output(system, w, rows, h, elapsed / h)
        elif h:
            implicit_output(system, w, rows, elapsed / h)
        else:
            copy_rows(system.states, w, rows.old, system.parameters)
        write_output(system, x[point], w, out[point])
        done += 1
    return done


@inlined
def _integrate(
    system: System,
    x: Floats,
    inputs: Floats,
    points: Ints,
    w: Floats,
    rows: Slots,
    times: tuple[float, float, float, float],
    out: Floats,
) -> tuple[int, float]:
    """From `rows.old` at t, past `points` and up to `until`, in stretches that the marks end.

    Times count from the start. `first` and `span` are those of the whole solution's points.
    """
    t, until, first, span = times
    most_steps = MOST_FORCED_STEPS if system.time_marks else MOST_STEPS
    h, stop, resume, switch = min(t or span, 1e-3 * span), t, t, -math.inf
    done, steps, ending = 0, 0, (NO_END, 0.0)
    # A root is stiff where its state runs out.
    explicit_steps = 0 if system.has_roots else EXPLICIT_STEPS * (system.states + 10)
    while done < len(points) or t < until:
        steps += 1
        if t >= stop and steps <= most_steps:
            t, switch = resume, resume if resume > stop else switch
            done += _write_passed(system, x, points[done:], w, rows, t, 0.0, False, out)
            copy_rows(system.states, w, rows.old, system.parameters)
            stop, resume, _ = next_stretch(system, inputs, w, rows.space, t, span)
            stop, resume = min(stop, until), min(resume, until)
            continue
        if system.time_marks:
            h = min(h, LONGEST_FORCED_STEP * max(t, 0.1 * first))
        longest = longest_explicit(system, inputs, w, rows) if steps <= explicit_steps else math.inf
        if h > longest and until - t > longest * (explicit_steps - steps):
            explicit_steps = 0
        else:
            h = min(h, longest)
        end, is_explicit = min(t + h, stop), steps <= explicit_steps
        error = _attempt(system, inputs, w, rows, t, end - t, switch, is_explicit)
        if error == math.inf and t < stop < resume < t * (1.0 + INSTANT):
            t = stop  # between the two sides of a switch
            continue
        factor = min(6.0, max(0.2, 0.9 / error ** (1 / 6 if is_explicit else 1 / 4)))
        # A step that a stop cut short says nothing against a longer one.
        h = max((end - t) * factor, h if end == stop and error <= 1.0 else 0.0)
        h = min(h, LONGEST_STRETCH * span)
        if error <= 1.0:
            done += _write_passed(system, x, points[done:], w, rows, t, end - t, is_explicit, out)
            _keep(system, w, rows, rows.new)
            t = end
        is_stuck = h < (1e-15 * t or 1e-40 * span)
        if is_stuck and is_explicit:
            h, explicit_steps = 1e-3 * span, 0
        elif is_stuck or steps > most_steps:
            cause = TOO_LONG if steps > most_steps else ABRUPT if error < math.inf else UNDEFINED
            ending = cause, system.start + t
            _give_up(system.states, w, rows, 0.01 * error)
            h, steps = 1e-3 * span, 0
    return ending


@inlined
def solve_nonlinear(
    system: System, x: Floats, points: Ints, jumps: Jumps, w: Floats, out: Floats
) -> tuple[int, float]:
    """`points` are rows of x and `out`, by rising time. They share one solution.

    Returns why and when a lane's solution last ended; see `endings`.
    """
    n, free, inputs = system.states, first_free(system), x[points[0]]
    stages = free + 3 * n + 1
    matrix = stages + ALL_STAGES * n
    space = matrix + n * n
    distances = space + forcing_rows(system)
    rows = Slots(free, free + n, free + 2 * n, free + 3 * n, stages, matrix, space, distances)
    _begin(system, inputs, w, rows)
    span = x[points[-1], system.time] - system.start
    t, given, done, ending = 0.0, 0, 0, (NO_END, 0.0)
    while True:
        given = give(system, jumps, given, t, w, rows.old)
        _keep(system, w, rows, rows.old)
        done += _write_passed(system, x, points[done:], w, rows, t, 0.0, False, out)
        if done == len(points):
            return ending
        first, end = x[points[done], system.time] - system.start, done
        while end < len(points) and x[points[end], system.time] - system.start < jumps.times[given]:
            end += 1
        copy_rows(n, w, rows.old, system.parameters)
        if system.has_roots or (system.clocks and not t):
            foresee_peaks(system, inputs, w, rows.space, rows.peak, first - t, span)
        if not t:
            t = regular_start(system, inputs, w, rows.space, rows.peak, first)
            if t > 0.0 and math.isnan(w[system.parameters, 0]):
                ending = SINGULAR, system.start
        _keep(system, w, rows, system.parameters)
        until = min(jumps.times[given], span)
        last = _integrate(
            system, x, inputs, points[done:end], w, rows, (t, until, first, span), out
        )
        t, done, ending = until, end, last if ending[0] == NO_END else ending
