"""A system of ODEs as generated code, for the solvers in `routines`."""

from collections.abc import Sequence
from typing import Any

import sympy

from datafree.models.callback import Arguments
from datafree.models.compiled import IMPORTS, CompiledModel, block
from datafree.models.expression import number, parse, real_symbols
from datafree.models.formula import Refusal, check_used, on_fitted_scale, symbols_of
from datafree.models.routines.lanes import LANES
from datafree.models.routines.system import INITIAL, JACOBIAN, OUTPUT, RATES, STEPS
from datafree.models.statements import statements
from datafree.study.model import Ode

RELATIVE_STEP = 1e-5

_TEMPLATE = """\
{imports}
from datafree.models.routines.ode import solve

COST_S = {cost_s!r}


@c_function
def system(x, task, w, lanes, _):
{inputs}
{tasks}


system_address = address_of(system)


@c_function
def values(x, points, theta, nodes, out):
    solve(system_address(), {shape}, 0, x, points, theta, nodes, out)


@c_function
def gradient(x, points, theta, nodes, out):
    solve(system_address(), {shape}, 1, x, points, theta, 1, out)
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


def ode_model(
    spec: Ode, names: Arguments, least_steps: list[float], refuse: Refusal
) -> CompiledModel:
    symbols, free = symbols_of(names)
    *states, extra = real_symbols("y", len(spec.states) + 1)
    initial, rates, output = _formulas(spec, symbols, states, refuse)
    check_used(sympy.Tuple(*initial, *rates, output), names, free, refuse)
    if not output.has(*states):
        raise refuse("model.ode.output", f"holds none of the states ({', '.join(spec.states)})")

    # One more state makes the system autonomous, as a clock, or homogeneous, as a constant 1.
    time = symbols[spec.time]
    if sympy.Tuple(*rates).has(time):
        rates = [rate.xreplace({time: extra}) for rate in rates] + [sympy.S.One]
        states, initial = [*states, extra], [*initial, number(spec.start)]
    jacobian = sympy.Matrix(rates).jacobian(states).applyfunc(sympy.powsimp)
    is_linear = not jacobian.has(*states)
    if is_linear:
        sources = sympy.Matrix(rates).xreplace(dict.fromkeys(states, sympy.S.Zero))
        if any(source != 0 for source in sources):
            jacobian = jacobian.row_join(sources).col_join(sympy.zeros(1, len(states) + 1))
            states, initial = [*states, sympy.Dummy()], [*initial, sympy.S.One]

    steps = [RELATIVE_STEP * abs(p) + least for p, least in zip(free, least_steps, strict=True)]
    tasks = {INITIAL: initial, JACOBIAN: list(jacobian), STEPS: steps}
    tasks |= {OUTPUT: [on_fitted_scale(output, names)]} | ({} if is_linear else {RATES: rates})
    inputs = [symbols[name] for name in names.inputs]
    shared = jacobian if is_linear else sympy.Tuple(*initial, *rates)
    grouping = sum(1 << j for j, symbol in enumerate(inputs) if shared.has(symbol))
    shape = len(free), len(states), inputs.index(time), spec.start, grouping, int(is_linear)
    source = _TEMPLATE.format(
        imports=IMPORTS,
        cost_s=(1e-9 if is_linear else 3e-8) * len(states) ** 2,
        inputs=block([f"{symbol} = x[{j}]" for j, symbol in enumerate(inputs)]),
        tasks="\n".join(block(_task(task, free + states, each)) for task, each in tasks.items()),
        shape=", ".join(map(repr, (*shape, len(inputs)))),
    )
    return CompiledModel(source)
