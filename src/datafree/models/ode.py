"""A system of ODEs as generated code, for the solvers in `routines`.

A fractional power of a state needs care where the state runs out, or starts at zero. √c has an
infinite slope at zero and no value below it, so no step could reach zero or stay there. So it is
made a safe power, which is a straight line through zero within a width that the solver barely
resolves.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sympy

from datafree.models.callback import Arguments
from datafree.models.compiled import CompiledModel, block, with_imports
from datafree.models.elementary import (
    Comparison,
    Gated,
    Magnitude,
    NotNegative,
    Positive,
    number,
)
from datafree.models.expression import parse, real_symbols
from datafree.models.formula import (
    ErrorFactory,
    check_used,
    on_fitted_scale,
    statements,
    symbols_of,
)
from datafree.models.monitors import distances, state_monitors, time_monitors, width_of
from datafree.models.routines.doses import SERIES_ROWS
from datafree.models.routines.simd import LANES
from datafree.models.routines.system import (
    DISTANCES,
    DOSES,
    INITIAL,
    JACOBIAN,
    LEVELS,
    OUTPUT,
    RATES,
    SPEEDS,
    STATE_MONITORS,
    STEPS,
    TIME_MONITORS,
    System,
)
from datafree.study.model import Dose, Ode


class SafePower(sympy.Function):
    """A fractional power that is a straight line near zero, so that a state can run out.

    Its arguments are a base, an exponent and a width; see `routines.functions.safepower`.
    """

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative in the base of a power that is smoothed near zero.

        The ODE solver differentiates only in the states, so the other arguments count as constant.
        """
        return Slope(*self.args) if argindex == 1 else sympy.S.Zero


class Slope(sympy.Function):
    """The derivative of a `SafePower` in its base."""


class Remainder(sympy.Function):
    """A state, or exactly zero once it has run out.

    Its arguments are the state, its exponent and a width; see `routines.functions.remainder`.
    """


def with_safe_powers(formula: Any, widths: Mapping[Any, Any], time: Any) -> Any:
    """Smooth each fractional power of an ODE's states near zero, so that a state can run out.

    √y has an infinite derivative at zero and no value below, which would stall the solver. A
    `SafePower` is a straight line there. `widths` has the symbol of the smallest change that the
    solver resolves in each state.
    """

    def is_fractional(node: Any) -> bool:
        """Whether a node raises the states to a constant power that may be a fraction."""
        if not node.is_Pow or node.exp.is_Integer or node.exp.is_negative:
            return False
        return bool(node.base.has(*widths)) and not node.exp.has(*widths, time)

    def safe_power(node: Any) -> Any:
        return SafePower(node.base, node.exp, width_of(node.base, widths))

    return formula.replace(is_fractional, safe_power)


def remainders(rates: Sequence[Any], widths: Mapping[Any, Any]) -> dict[Any, Any]:
    """Map each ODE state under a fractional power to a form that is exactly zero once used up.

    The solver leaves a tiny trace of such a state, and the model's output should not show it.
    """
    found = {}
    for safe_power in sorted(sympy.Tuple(*rates).atoms(SafePower), key=sympy.default_sort_key):
        base, exponent, _ = safe_power.args
        state = base.as_independent(*widths, as_Add=False)[1]
        if state in widths:
            found[state] = Remainder(state, exponent, widths[state])
    return found


# For central differences in a parameter: near the cube root of the rounding error.
RELATIVE_STEP = 1e-5
# The solver resolves 10⁻¹³ of a level, so this part of its terms keeps their rounding unresolved.
FRACTION_OF_TERMS = 1e-3
# The matrix of a linear system with up to so many states is cheap to square.
FEW_STATES = 4

_TEMPLATE = """\
import numpy as np

from datafree.models.routines.functions import crossing, remainder, safepower, side, slope, squashed
from datafree.models.routines.ode import ENDING, GRADIENT, VALUES, solve

COST_S = {cost_s!r}
DOSE_NUMBERS = np.array({dose_numbers!r})


@c_function
def system(x, request, w, lanes, _):
{inputs}
{requests}


system_address = address_of(system)


@c_function
def values(x, points, theta, nodes, out):
    solve(system_address(), {shape}, VALUES, x, points, theta, nodes, out)


@c_function
def gradient(x, points, theta, nodes, out):
    solve(system_address(), {shape}, GRADIENT, x, points, theta, 1, out)


def ending(x, points, theta, nodes, out):
    solve(system_address(), {shape}, ENDING, x, 1, theta, 1, out)
"""


def _request_code(request: int, variables: Sequence[Any], results: Sequence[Any]) -> list[str]:
    """Generate the code that computes one thing for the ODE solver, such as the rates or Jacobian.

    It is the branch for `request` in the system's C function. For each parameter vector (lane), it
    reads `variables` from the first rows of the solver's array w, and writes the formulas `results`
    to the next rows.
    """
    used = sympy.Tuple(*results).free_symbols
    lines = [f"{v} = w[{row * LANES} + m]" for row, v in enumerate(variables) if v in used]
    computed = dict(enumerate(results))
    cleared = []
    if request == JACOBIAN:  # Most of a large one is zero.
        computed = {j: result for j, result in computed.items() if result != 0}
        if len(computed) < len(results):
            cleared = [
                f"for j in range({len(results) * LANES}):",
                f"    w[{len(variables) * LANES} + j] = 0.0",
            ]
    if request == DOSES:  # A statement for each of hundreds of times would be slow to compile.
        computed = {j: result for j, result in computed.items() if not result.is_number}
        lines += [
            f"for j in range({len(results)}):",
            f"    w[({len(variables)} + j) * {LANES} + m] = DOSE_NUMBERS[j]",
        ]
    lines += statements({f"r{j}": result for j, result in computed.items()})
    lines += [f"w[{(len(variables) + j) * LANES} + m] = r{j}" for j in computed]
    return [
        f"if request == {request}:",
        block([*cleared, "for m in range(lanes):", block(lines or ["pass"])]),
    ]


def _read(key: str, text: str, known: dict[str, sympy.Expr | float], refuse: ErrorFactory) -> Any:
    """Parse one formula of the ODEs, and refuse it by its key if it cannot be read."""
    try:
        return parse(text, known)
    except ValueError as error:
        raise refuse(f"model.ode.{key}", error) from None


def _formulas(
    spec: Ode, symbols: dict[str, sympy.Expr | float], states: list[Any], refuse: ErrorFactory
) -> tuple[list[Any], list[Any], Any]:
    """Parse the ODEs' formulas: the initial values, the rates and the output."""
    for name in spec.states:
        if name in symbols:
            raise refuse(f"model.ode.states.{name}", "is also an input or a parameter")
    at_start = symbols | {spec.time: spec.start}
    with_states = symbols | dict(zip(spec.states, states, strict=True))
    return (
        [_read(f"states.{name}", text, at_start, refuse) for name, text in spec.states.items()],
        [_read(f"rates.{name}", spec.rates[name], with_states, refuse) for name in spec.states],
        _read("output", spec.output, with_states, refuse),
    )


class _Regimen(NamedTuple):
    """One entry of `doses`, as formulas."""

    amount: Any
    duration: Any
    lag: Any
    times: Any


def _regimen(
    index: int, spec: Ode, symbols: dict[str, sympy.Expr | float], refuse: ErrorFactory
) -> _Regimen:
    """Parse one dosing regimen of an ODE model, and refuse impossible times or durations."""
    dose: Dose = spec.doses[index]
    varying = {name: sympy.Dummy() for name in (spec.time, *spec.states)}

    def read(key: str, text: str) -> Any:
        """Parse one of the dose's formulas, which may not depend on time or on a state."""
        formula = _read(f"doses.{index}.{key}", text, symbols | varying, refuse)
        if formula.has(*varying.values()):
            raise refuse(f"model.ode.doses.{index}.{key}", "cannot depend on time or on a state")
        return formula

    duration, lag = read("duration", dose.duration), read("lag", dose.lag)
    times = sympy.Tuple(*(read("times", text) for text in dose.times))
    if duration.is_negative:
        raise refuse(f"model.ode.doses.{index}.duration", "cannot be negative")
    for time in (time + lag for time in times):
        if time.is_number and float(time) < spec.start:
            cause = f"the states are given at {spec.start:g}, but a dose comes at {float(time):g}"
            raise refuse(f"model.ode.doses.{index}.times", cause)
    return _Regimen(read("amount", dose.amount), duration, lag, times)


def _dose_table(
    regimens: list[_Regimen], targets: list[int], infusion_states: dict[int, int]
) -> list[Any]:
    """Lay out all doses of an ODE model as one flat list of formulas, for `routines.doses`.

    Each dose is a jump in a state. An infusion is a jump up, and later down, in an extra state that
    holds its rate. `targets` has the state that each regimen goes to, and `infusion_states` maps
    such a state to its extra one.
    """
    series: list[tuple[Any, ...]] = []
    times: list[Any] = []
    for (amount, duration, lag, own), target in zip(regimens, targets, strict=True):
        rows = len(times), len(times) + len(own)
        times += own
        if not duration.is_positive:
            # The square root leaves a negative duration with no value.
            at_once = Gated(NotNegative(-duration), amount + sympy.sqrt(duration))
            series.append((target, at_once, lag, *rows))
        if duration != 0:
            rate = Gated(Positive(duration), amount / duration)
            series += [
                (infusion_states[target], rate, lag, *rows),
                (infusion_states[target], -rate, lag + duration, *rows),
            ]
    skip = 1 + SERIES_ROWS * len(series)
    heads = (each for *head, first, end in series for each in (*head, skip + first, skip + end))
    return list(sympy.Tuple(len(series), *heads, *times)) if series else []


def _uncancelled_size(rate: Any) -> Any:
    """A formula for the size that an ODE's rate would have if none of its terms cancelled.

    The rate's floating-point error is proportional to this.
    """
    return (
        rate.func(*map(_uncancelled_size, rate.args))
        if rate.is_Add or rate.is_Mul
        else Magnitude(rate)
    )


def _speeds(jacobian: Any) -> list[Any]:
    """Formulas for how fast each state of an ODE decays or oscillates, to limit explicit steps.

    They are Gershgorin's bounds on the Jacobian's eigenvalues, as if the states' units made its
    entries symmetric in size.
    """
    entries = jacobian.todok()
    speeds = [sympy.S.Zero] * jacobian.rows
    for (i, j), slope in entries.items():
        if (j, i) in entries:
            speeds[i] += (
                sympy.sqrt(Magnitude(slope * entries[j, i])) if i != j else Magnitude(slope)
            )
    return speeds


def _with_ramps(
    initial: list[Any], rates: list[Any], states: list[Any], clock: Any, dosed: list[Any]
) -> list[Any]:
    """Rewrite an ODE's rates with each steadily changing state as a linear function of time.

    An example is the temperature in a heat ramp. The solver can then foresee the pulses and
    switches that such a state causes. States that receive doses are left as they are.
    """
    ramps = {
        state: value + rate * clock
        for state, value, rate in zip(states, initial, rates, strict=True)
        if not rate.has(*states, clock) and state not in dosed
    }
    return [rate.xreplace(ramps) for rate in rates]


def _request_formulas(
    initial: list[Any], rates: list[Any], output: Any, states: list[Any], clock: Any
) -> dict[int, list[Any]]:
    """The formulas of all that the ODE solver may ask for, such as the rates or their Jacobian.

    They are keyed by the requests of `routines.system`. A linear system has no entry for
    TIME_MONITORS, which is how later code knows that it is linear.
    """
    widths = dict(zip(states, real_symbols("w", len(states)), strict=True))
    monitors = {
        TIME_MONITORS: time_monitors(rates, clock, states),
        STATE_MONITORS: state_monitors(rates, widths),
    }
    monitors[DISTANCES] = distances(rates, widths)
    rates = [with_safe_powers(rate, widths, clock) for rate in rates]
    if sympy.Tuple(*rates).has(SafePower):
        output = with_safe_powers(output, widths, clock).xreplace(remainders(rates, widths))

    # One more state makes the system autonomous, as a clock, or homogeneous, as a constant 1.
    if sympy.Tuple(*rates).has(clock):
        states, initial, rates = [*states, clock], [*initial, sympy.S.Zero], [*rates, sympy.S.One]
    jacobian = sympy.zeros(len(states))
    for i, rate in enumerate(rates):
        for state in rate.free_symbols.intersection(states):
            jacobian[i, states.index(state)] = sympy.powsimp(rate.diff(state))
    requests = {INITIAL: initial, JACOBIAN: list(jacobian), OUTPUT: [output]}
    if sympy.Tuple(*jacobian, *sympy.Tuple(*rates).atoms(Comparison)).has(*states):
        levels = [Magnitude(rate) + FRACTION_OF_TERMS * _uncancelled_size(rate) for rate in rates]
        requests[SPEEDS] = _speeds(jacobian)
        return (
            requests | monitors | {RATES: rates, LEVELS: levels if monitors[TIME_MONITORS] else []}
        )
    sources = sympy.Matrix(rates).xreplace(dict.fromkeys(states, sympy.S.Zero))
    if any(source != 0 for source in sources):
        jacobian = jacobian.row_join(sources).col_join(sympy.zeros(1, len(states) + 1))
        requests |= {INITIAL: [*initial, sympy.S.One], JACOBIAN: list(jacobian)}
    if jacobian.rows > FEW_STATES:
        requests[RATES] = list(jacobian * sympy.Matrix(real_symbols("y", jacobian.rows)))
    return requests


def _solver_arguments(
    requests: dict[int, list[Any]], spec: Ode, names: Arguments, inputs: list[Any], states: int
) -> tuple[float, ...]:
    """The constants that describe a system of ODEs to `routines.ode.solve`.

    They are a `System` without its address, whether it is linear, and the number of inputs.
    """
    is_linear = TIME_MONITORS not in requests
    count = len(requests[INITIAL])
    shared = sympy.Tuple(*requests[JACOBIAN if is_linear else RATES], *requests[DOSES])
    if requests[DOSES] or not is_linear:
        shared += sympy.Tuple(*requests[INITIAL])
    starts = sympy.Tuple(*requests[INITIAL]).free_symbols.intersection(inputs)
    diagonals = [
        0,
        *(j % count - j // count for j, each in enumerate(requests[JACOBIAN]) if each != 0),
    ]
    system = System(
        address=0,
        parameters=len(names.fitted),
        states=count,
        time=names.inputs.index(spec.time),
        start=spec.start,
        grouping=sum(1 << j for j, symbol in enumerate(inputs) if shared.has(symbol)),
        clocks=0 if is_linear else count - states,
        time_monitors=len(requests.get(TIME_MONITORS, [])),
        state_monitors=len(requests.get(STATE_MONITORS, [])),
        thresholds=len(requests.get(DISTANCES, [])) // 2,
        has_safe_powers=int(shared.has(SafePower)),
        dose_rows=len(requests[DOSES]),
        below=-min(diagonals),
        above=max(diagonals),
        may_march=int(is_linear and RATES in requests and starts <= shared.free_symbols),
    )
    return *system[1:], int(is_linear), len(inputs)


def ode_model(
    spec: Ode, names: Arguments, least_steps: list[float], refuse: ErrorFactory
) -> CompiledModel:
    """Generate the code of a model whose output comes from a system of ODEs.

    `least_steps` has each parameter's least step for central differences, and `refuse` makes the
    error for a key of the study.
    """
    symbols, free = symbols_of(names)
    # As a typed number, a fixed t₀ that is the start cancels exactly in t − t₀.
    symbols |= {name: number(value) for name, value in names.fixed.items() if value == spec.start}
    regimens = [_regimen(index, spec, symbols, refuse) for index in range(len(spec.doses))]
    targets = [list(spec.states).index(dose.state) for dose in spec.doses]
    infused = {j for j, each in zip(targets, regimens, strict=True) if each.duration != 0}
    infusion_states = {target: len(spec.states) + j for j, target in enumerate(sorted(infused))}
    doses = _dose_table(regimens, targets, infusion_states)
    *states, clock = real_symbols("y", len(spec.states) + len(infusion_states) + 1)
    initial, rates, output = _formulas(spec, symbols, states[: len(spec.states)], refuse)
    for target, infusion in infusion_states.items():
        rates[target] += states[infusion]
        initial, rates = [*initial, sympy.S.Zero], [*rates, sympy.S.Zero]
    check_used(sympy.Tuple(*initial, *rates, output, *doses), names, free, refuse)
    if not output.has(*states):
        raise refuse("model.ode.output", f"holds none of the states ({', '.join(spec.states)})")

    rates = [rate.xreplace({symbols[spec.time]: number(spec.start) + clock}) for rate in rates]
    rates = _with_ramps(
        initial, rates, states, clock, [states[j] for j in (*targets, *infusion_states.values())]
    )
    requests = _request_formulas(initial, rates, on_fitted_scale(output, names), states, clock)
    requests[DOSES] = doses
    requests[STEPS] = [
        RELATIVE_STEP * abs(p) + low for p, low in zip(free, least_steps, strict=True)
    ]
    count = len(requests[INITIAL])
    inputs = [symbols[name] for name in names.inputs]
    variables = free + real_symbols("y", count) + real_symbols("w", count)
    loops = (
        block(_request_code(request, variables, each)) for request, each in requests.items() if each
    )
    source = _TEMPLATE.format(
        cost_s=(3e-8 if TIME_MONITORS in requests else 1e-9) * count**2,
        dose_numbers=[float(each) if each.is_number else 0.0 for each in doses],
        inputs=block([f"{symbol} = x[{j}]" for j, symbol in enumerate(inputs)]),
        requests="\n".join(loops),
        shape=", ".join(map(repr, _solver_arguments(requests, spec, names, inputs, len(states)))),
    )
    return CompiledModel(with_imports(source))
