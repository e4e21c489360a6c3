"""y′ = f(y), stiff or not: the control of the steps that `methods` takes.

A solution begins with a transient, at the start and after each dose, where accuracy limits the
steps and the explicit method's are far longer. The implicit method takes over once the system
proves stiff: when explicit steps would cost more than it does to reach the next dose or the end.

The lanes share their steps, so a difference between two of them holds no noise from step control.

A rate like t^(n − 1) is followed for n above 0.06; after a lag, down to 0.3, with a relative error
of 10⁻⁴. A switch that chatters, as a thermostat's does, uses up the steps unless it is smoothed. A
large stiff system is fastest when states that exchange are listed next to each other.
"""

import math

from datafree.kernels.jit import inlined
from datafree.models.routines.doses import Jumps, apply_doses
from datafree.models.routines.forcing import (
    LONGEST_STRETCH,
    change_of_monitors,
    forcing_rows,
    foresee_peaks,
    next_stretch,
    note_monitors,
    regular_start,
)
from datafree.models.routines.methods import (
    ALL_STAGES,
    END,
    SolverRows,
    explicit_output,
    explicit_stages,
    explicit_step,
    implicit_output,
    implicit_step,
    longest_explicit,
)
from datafree.models.routines.simd import LANES, absolute, get, lane_max, maximum, put, where_above
from datafree.models.routines.system import (
    ABRUPT,
    INITIAL,
    MOST_FORCED_STEPS,
    MOST_STEPS,
    NO_END,
    SINGULAR,
    STATE_MONITORS,
    TOO_LONG,
    UNDEFINED,
    System,
    copy_rows,
    evaluate,
    first_free_row,
    first_result,
    write_output,
)
from datafree.models.routines.thresholds import check_thresholds, threshold_rows
from datafree.support.arrays import Floats, Ints

TOLERANCE = 1e-7  # the relative error that a step may make
# A state's error counts against its size, but no less than these parts of its own largest size so
# far and, since many start at zero, of any state's.
OWN_FLOOR, COMMON_FLOOR = 1e-6, 1e-14
# A safe power is straight over this many of a step's allowed errors, so that steps resolve it.
SAFE_POWER_WIDTH = 10
# Under a forcing, a step is at most this part of the time so far, or of a tenth of the first
# point's. Early points then keep their digits, though errors count against a later peak.
LONGEST_FORCED_STEP = 0.2
# Over this part of the time so far, a monitor of the states may jump, and rates may be 0/0.
INSTANT = 1e-9
# A step of this part may cross a switch at any error, since a state of zero has none to spare.
CROSSING_STEP = 1e-11
# The product of a monitor's values on both sides of a switch is above this, and at a pole is −4.
NEAR_SWITCH = -3.9999
# For each state and ten more, so many explicit steps cost about as much as an implicit solution.
EXPLICIT_STEPS = 10


@inlined
def nonlinear_rows(system: System) -> int:
    """How many rows of its work array the solver of nonlinear ODEs needs."""
    of_steps = (3 + ALL_STAGES + system.states) * system.states + 1
    return of_steps + forcing_rows(system) + threshold_rows(system)


@inlined
def _measure_errors(
    system: System, w: Floats, rows: SolverRows, estimate: int, floor: float
) -> None:
    """Compute an ODE step's largest error divided by the tolerance, which decides if it is kept.

    The states' estimated errors start at row `estimate` of w. Each is relative to its state's size
    plus `floor` times that state's peak. The result for each parameter vector goes to `rows.error`,
    and is 0 if its solution has already failed.
    """
    n = system.states - system.clocks
    common = maximum(absolute(get(w, rows.new)), 1e-280)
    for i in range(n):
        common = maximum(maximum(get(w, rows.peak + i), absolute(get(w, rows.new + i))), common)
    put(w, rows.error, 0.0)
    for i in range(n):
        size = maximum(absolute(get(w, rows.new + i)), absolute(get(w, rows.old + i)))
        size = size + floor * get(w, rows.peak + i) + COMMON_FLOOR * common
        error = absolute(get(w, estimate + i)) / (TOLERANCE * size)
        put(
            w,
            rows.error,
            maximum(where_above(math.inf, error, error, math.inf), get(w, rows.error)),
        )
    is_alive = absolute(get(w, rows.old))
    put(w, rows.error, where_above(math.inf, is_alive, get(w, rows.error), 0.0))


@inlined
def _end_failing_lanes(n: int, w: Floats, rows: SolverRows, least_error: float) -> None:
    """Give up on the ODE solutions that cannot go on, as at a pole, so that the others can.

    Several parameter vectors (lanes) share their time steps. Those whose error is at least
    `least_error` get NaN for their states.
    """
    for i in range(n):
        old = get(w, rows.old + i)
        put(w, rows.old + i, where_above(least_error, get(w, rows.error), old, math.nan))


@inlined
def _accept_states(system: System, w: Floats, rows: SolverRows, source: int) -> None:
    """Make the states at row `source` of w those that the ODE solver's next step starts from.

    It also updates each state's largest size so far, and the smallest change in it that is
    resolved.
    """
    n = system.states
    copy_rows(n, w, source, rows.old)
    for i in range(n):
        size = absolute(get(w, source + i))
        put(w, rows.peak + i, maximum(size, get(w, rows.peak + i)))
        width = SAFE_POWER_WIDTH * TOLERANCE * (size + OWN_FLOOR * get(w, rows.peak + i))
        put(w, system.parameters + n + i, width)


@inlined
def _set_initial_states(system: System, x: Floats, w: Floats, rows: SolverRows) -> None:
    """Start the solution of a system of ODEs from its initial values at the inputs `x`."""
    evaluate(system, INITIAL, x, w)
    copy_rows(system.states, w, first_result(system), system.parameters)
    for i in range(system.states):
        put(w, rows.peak + i, 0.0)
    _accept_states(system, w, rows, system.parameters)


@inlined
def _check_monitors(
    system: System, x: Floats, w: Floats, rows: SolverRows, t: float, h: float
) -> None:
    """Increase an ODE step's error where a state set off a pulse or switch, so that it is redone.

    That shows as a large change in a monitor, a formula of the states that warns of such features.
    A very short step is not penalised. One that is shorter still and crosses a switch has its error
    set to zero, so that the solver can get past.
    """
    copy_rows(system.states, w, rows.old, system.parameters)
    note_monitors(system, STATE_MONITORS, x, w, rows.space)
    copy_rows(system.states, w, rows.new, system.parameters)
    change_of_monitors(system, STATE_MONITORS, x, w, rows.space)
    if h > INSTANT * t:
        square = get(w, rows.space) * get(w, rows.space)
        put(w, rows.error, maximum(square * square, get(w, rows.error)))
    if not h < CROSSING_STEP * t:
        return
    for j in range(system.state_monitors):
        for lane in range(LANES):
            old, new = w[rows.space + 1 + j, lane], w[first_result(system) + j, lane]
            if old != new and NEAR_SWITCH < old * new <= 0.0 and w[rows.error, lane] < math.inf:
                w[rows.error, lane] = 0.0


@inlined
def _attempt_step(
    system: System,
    x: Floats,
    w: Floats,
    rows: SolverRows,
    t: float,
    h: float,
    switch: float,
    is_explicit: bool,
) -> float:
    """Try an ODE step of length h from time t, and return its error divided by the tolerance.

    The step may be kept if that is at most 1. The test is looser just after the time `switch` of
    the rates' last jump, where a rate such as 1/√(t − t₀) has few accurate digits.
    """
    if system.clocks:
        put(w, rows.old + system.states - 1, t)
    if is_explicit:
        estimate = explicit_step(system, x, w, rows, h)
    else:
        estimate = implicit_step(system, x, w, rows, h)
    _measure_errors(system, w, rows, estimate, 1.0 if t + h - switch < INSTANT * t else OWN_FLOOR)
    if system.state_monitors:
        _check_monitors(system, x, w, rows, t, h)
    if system.thresholds and h > INSTANT * t and lane_max(w, rows.error) <= 1.0:
        check_thresholds(system, x, w, rows, h, is_explicit)
    return lane_max(w, rows.error)


@inlined
def _write_passed_points(
    system: System,
    x: Floats,
    points: Ints,
    w: Floats,
    rows: SolverRows,
    t: float,
    h: float,
    is_explicit: bool,
    out: Floats,
) -> int:
    """Write an ODE model's output at the `points` whose times lie within the step just taken.

    The step is of length h from t, and the states are interpolated within it. With h = 0, the
    points up to t take the current states. Returns how many points were written.
    """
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
    rows: SolverRows,
    times: tuple[float, float, float, float],
    out: Floats,
) -> tuple[int, float]:
    """Integrate a system of ODEs with adaptive steps up to the next dose, and write its outputs.

    A step is kept if e, its error divided by the tolerance, is at most 1. Either way the next is

        h · min(6, max(0.2, 0.9 / e^(1/q))),

    with q = 6 for the explicit method and 4 for the implicit one (Hairer, Nørsett and Wanner,
    Solving Ordinary Differential Equations I, section II.4). No step crosses the end of a stretch
    from `next_stretch`. Returns why and when a lane's solution last ended.

    Args:
        system: The system of ODEs.
        x: The inputs of all points.
        inputs: Those of one point, which the rates may read.
        points: The rows of `x` and `out` to pass, by rising time.
        w: The workspace, with the first states at `rows.old`.
        rows: Where the solver's vectors are in it.
        times: When to begin and to stop, the next point's time, and that of the whole solution's
            last point. All count from the start.
        out: The outputs (points, lanes) to fill.
    """
    t, until, first, span = times
    most_steps = MOST_FORCED_STEPS if system.time_monitors else MOST_STEPS
    h = min(t or span, 1e-3 * span)
    stop = t
    resume = t
    switch = -math.inf
    done = 0
    steps = 0
    ending = (NO_END, 0.0)
    # A fractional power is stiff where its state runs out.
    explicit_steps = 0 if system.has_safe_powers else EXPLICIT_STEPS * (system.states + 10)
    while done < len(points) or t < until:
        steps += 1
        if t >= stop and steps <= most_steps:
            t = resume
            switch = resume if resume > stop else switch
            done += _write_passed_points(system, x, points[done:], w, rows, t, 0.0, False, out)
            copy_rows(system.states, w, rows.old, system.parameters)
            stop, resume, _ = next_stretch(system, inputs, w, rows.space, t, span)
            stop, resume = min(stop, until), min(resume, until)
            continue
        if system.time_monitors:
            h = min(h, LONGEST_FORCED_STEP * max(t, 0.1 * first))
        longest = longest_explicit(system, inputs, w, rows) if steps <= explicit_steps else math.inf
        if h > longest and until - t > longest * (explicit_steps - steps):
            explicit_steps = 0
        else:
            h = min(h, longest)
        end = min(t + h, stop)
        is_explicit = steps <= explicit_steps
        error = _attempt_step(system, inputs, w, rows, t, end - t, switch, is_explicit)
        if error == math.inf and t < stop < resume < t * (1.0 + INSTANT):
            t = stop  # between the two sides of a switch
            continue
        factor = min(6.0, max(0.2, 0.9 / error ** (1 / 6 if is_explicit else 1 / 4)))
        # A step that a stop cut short says nothing against a longer one.
        h = max((end - t) * factor, h if end == stop and error <= 1.0 else 0.0)
        h = min(h, LONGEST_STRETCH * span)
        if error <= 1.0:
            done += _write_passed_points(
                system, x, points[done:], w, rows, t, end - t, is_explicit, out
            )
            _accept_states(system, w, rows, rows.new)
            t = end
        is_stuck = h < (1e-15 * t or 1e-40 * span)
        if is_stuck and is_explicit:
            h, explicit_steps = 1e-3 * span, 0
        elif is_stuck or steps > most_steps:
            cause = ABRUPT if error < math.inf else UNDEFINED
            if steps > most_steps:
                cause = TOO_LONG
            ending = cause, system.start + t
            _end_failing_lanes(system.states, w, rows, 0.01 * error)
            h, steps = 1e-3 * span, 0
    return ending


@inlined
def solve_nonlinear(
    system: System, x: Floats, points: Ints, jumps: Jumps, w: Floats, out: Floats
) -> tuple[int, float]:
    """Solve a nonlinear system of ODEs from dose to dose, and write the output at each point.

    `points` are rows of `x` and `out`, by rising time, and share one solution. Several parameter
    vectors are solved at once. Returns why and when one's solution failed, if any did; see
    `system.CAUSES`.
    """
    n = system.states
    free = first_free_row(system)
    inputs = x[points[0]]
    stages = free + 3 * n + 1
    matrix = stages + ALL_STAGES * n
    space = matrix + n * n
    distances = space + forcing_rows(system)
    rows = SolverRows(
        old=free,
        new=free + n,
        peak=free + 2 * n,
        error=free + 3 * n,
        stages=stages,
        matrix=matrix,
        space=space,
        distances=distances,
    )
    _set_initial_states(system, inputs, w, rows)
    span = x[points[-1], system.time] - system.start
    t, given, done, ending = 0.0, 0, 0, (NO_END, 0.0)
    while True:
        given = apply_doses(system, jumps, given, t, w, rows.old)
        _accept_states(system, w, rows, rows.old)
        done += _write_passed_points(system, x, points[done:], w, rows, t, 0.0, False, out)
        if done == len(points):
            return ending
        first = x[points[done], system.time] - system.start
        end = done
        while end < len(points) and x[points[end], system.time] - system.start < jumps.times[given]:
            end += 1
        copy_rows(n, w, rows.old, system.parameters)
        if system.has_safe_powers or (system.clocks and not t):
            foresee_peaks(system, inputs, w, rows.space, rows.peak, first - t, span)
        if not t:
            t = regular_start(system, inputs, w, rows.space, rows.peak, first)
            if t > 0.0 and math.isnan(w[system.parameters, 0]):
                ending = SINGULAR, system.start
        _accept_states(system, w, rows, system.parameters)
        until = min(jumps.times[given], span)
        last = _integrate(
            system, x, inputs, points[done:end], w, rows, (t, until, first, span), out
        )
        t = until
        done = end
        ending = last if ending[0] == NO_END else ending
