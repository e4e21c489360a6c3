"""A system of ODEs as generated code, for the solvers in `routines`."""

from collections.abc import Sequence
from typing import Any

import sympy

from datafree.models.callback import Arguments
from datafree.models.compiled import IMPORTS, CompiledModel, block
from datafree.models.expression import Magnitude, number, parse, real_symbols
from datafree.models.formula import Refusal, check_used, on_fitted_scale, symbols_of
from datafree.models.marks import state_marks, time_marks
from datafree.models.roots import Root, remainders, with_roots
from datafree.models.routines.lanes import LANES
from datafree.models.routines.system import (
    INITIAL,
    JACOBIAN,
    LEVELS,
    OUTPUT,
    RATES,
    STATE_MARKS,
    STEPS,
    TIME_MARKS,
    System,
)
from datafree.models.statements import statements
from datafree.study.model import Ode

RELATIVE_STEP = 1e-5
# The solver resolves 10⁻¹³ of a level, so this share of its terms keeps their rounding unresolved.
SHARE_OF_TERMS = 1e-3

_TEMPLATE = """\
{imports}
from datafree.models.routines.functions import remainder, root, side, slope, squashed
from datafree.models.routines.ode import ENDING, GRADIENT, VALUES, solve

COST_S = {cost_s!r}


@c_function
def system(x, task, w, lanes, _):
{inputs}
{tasks}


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


def _task(task: int, variables: Sequence[Any], results: Sequence[Any]) -> list[str]:
    """A loop that reads `variables` from the workspace's first rows, and writes the next ones."""
    used = sympy.Tuple(*results).free_symbols
    lines = [f"{v} = w[{row * LANES} + m]" for row, v in enumerate(variables) if v in used]
    lines += statements({f"r{j}": result for j, result in enumerate(results)})
    lines += [f"w[{(len(variables) + j) * LANES} + m] = r{j}" for j in range(len(results))]
    return [f"if task == {task}:", "    for m in range(lanes):", block(lines, 2)]


def _formulas(
    spec: Ode, symbols: dict[str, Any], states: list[Any], refuse: Refusal
) -> tuple[list[Any], list[Any], Any]:
    """The initial values, the rates and the output."""

    def read(key: str, text: str, known: dict[str, Any]) -> Any:
        try:
            return parse(text, known)
        except ValueError as error:
            raise refuse(f"model.ode.{key}", error) from None

    for name in spec.states:
        if name in symbols:
            raise refuse(f"model.ode.states.{name}", "is also an input or a parameter")
    at_start = symbols | {spec.time: spec.start}
    with_states = symbols | dict(zip(spec.states, states, strict=True))
    return (
        [read(f"states.{name}", text, at_start) for name, text in spec.states.items()],
        [read(f"rates.{name}", spec.rates[name], with_states) for name in spec.states],
        read("output", spec.output, with_states),
    )


def _gross(rate: Any) -> Any:
    """Its size if no terms cancelled."""
    return rate.func(*map(_gross, rate.args)) if rate.is_Add or rate.is_Mul else Magnitude(rate)


def _with_ramps(initial: list[Any], rates: list[Any], states: list[Any], clock: Any) -> list[Any]:
    """The rates, with time in place of each state that has a constant rate, as in a heat ramp."""
    ramps = {
        state: value + rate * clock
        for state, value, rate in zip(states, initial, rates, strict=True)
        if not rate.has(*states, clock)
    }
    return [rate.xreplace(ramps) for rate in rates]


def _tasks(
    initial: list[Any], rates: list[Any], output: Any, states: list[Any], clock: Any
) -> dict[int, list[Any]]:
    """The formulas that the solvers ask for. A linear system has no RATES."""
    marks = {TIME_MARKS: time_marks(rates, clock, states), STATE_MARKS: state_marks(rates, states)}
    widths = dict(zip(states, real_symbols("w", len(states)), strict=True))
    rates = [with_roots(rate, widths, clock) for rate in rates]
    if sympy.Tuple(*rates).has(Root):
        output = with_roots(output, widths, clock).xreplace(remainders(rates, widths))

    # One more state makes the system autonomous, as a clock, or homogeneous, as a constant 1.
    if sympy.Tuple(*rates).has(clock):
        states, initial, rates = [*states, clock], [*initial, sympy.S.Zero], [*rates, sympy.S.One]
    jacobian = sympy.Matrix(rates).jacobian(states).applyfunc(sympy.powsimp)
    tasks = {INITIAL: initial, JACOBIAN: list(jacobian), OUTPUT: [output]}
    if jacobian.has(*states):
        levels = [Magnitude(rate) + SHARE_OF_TERMS * _gross(rate) for rate in rates]
        return tasks | marks | {RATES: rates, LEVELS: levels if marks[TIME_MARKS] else []}
    sources = sympy.Matrix(rates).xreplace(dict.fromkeys(states, sympy.S.Zero))
    if all(source == 0 for source in sources):
        return tasks
    jacobian = jacobian.row_join(sources).col_join(sympy.zeros(1, len(states) + 1))
    return tasks | {INITIAL: [*initial, sympy.S.One], JACOBIAN: list(jacobian)}


def _shape(
    tasks: dict[int, list[Any]], spec: Ode, names: Arguments, inputs: list[Any]
) -> tuple[float, ...]:
    """A `System` without its address, whether it is linear, and the number of inputs."""
    is_linear, count = RATES not in tasks, len(tasks[INITIAL])
    shared = sympy.Tuple(*(tasks[JACOBIAN] if is_linear else tasks[INITIAL] + tasks[RATES]))
    system = System(
        address=0,
        parameters=len(names.fitted),
        states=count,
        time=names.inputs.index(spec.time),
        start=spec.start,
        grouping=sum(1 << j for j, symbol in enumerate(inputs) if shared.has(symbol)),
        clocks=0 if is_linear else count - len(spec.states),
        time_marks=len(tasks.get(TIME_MARKS, [])),
        state_marks=len(tasks.get(STATE_MARKS, [])),
        has_roots=int(shared.has(Root)),
    )
    return *system[1:], int(is_linear), len(inputs)


def ode_model(
    spec: Ode, names: Arguments, least_steps: list[float], refuse: Refusal
) -> CompiledModel:
    symbols, free = symbols_of(names)
    # As a typed number, a fixed t₀ that is the start cancels exactly in t − t₀.
    symbols |= {name: number(value) for name, value in names.fixed.items() if value == spec.start}
    *states, clock = real_symbols("y", len(spec.states) + 1)
    initial, rates, output = _formulas(spec, symbols, states, refuse)
    check_used(sympy.Tuple(*initial, *rates, output), names, free, refuse)
    if not output.has(*states):
        raise refuse("model.ode.output", f"holds none of the states ({', '.join(spec.states)})")

    rates = [rate.xreplace({symbols[spec.time]: number(spec.start) + clock}) for rate in rates]
    rates = _with_ramps(initial, rates, states, clock)
    tasks = _tasks(initial, rates, on_fitted_scale(output, names), states, clock)
    tasks[STEPS] = [RELATIVE_STEP * abs(p) + low for p, low in zip(free, least_steps, strict=True)]
    count, inputs = len(tasks[INITIAL]), [symbols[name] for name in names.inputs]
    variables = free + real_symbols("y", count) + real_symbols("w", count)
    loops = (block(_task(task, variables, each)) for task, each in tasks.items() if each)
    source = _TEMPLATE.format(
        imports=IMPORTS,
        cost_s=(3e-8 if RATES in tasks else 1e-9) * count**2,
        inputs=block([f"{symbol} = x[{j}]" for j, symbol in enumerate(inputs)]),
        tasks="\n".join(loops),
        shape=", ".join(map(repr, _shape(tasks, spec, names, inputs))),
    )
    return CompiledModel(source)
