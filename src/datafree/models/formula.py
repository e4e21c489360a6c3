"""A formula as a compiled model, with its slopes."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy

from datafree.models.callback import Arguments
from datafree.models.compiled import CompiledModel
from datafree.models.expression import parse, real_symbols
from datafree.models.limits import hidden_overflows, limit_statements
from datafree.models.statements import statements
from datafree.support.errors import InputError

# From a key of the study and a cause.
Refusal = Callable[[str, object], InputError]


def symbols_of(names: Arguments) -> tuple[dict[str, Any], list[Any]]:
    """What each of the study's names stands for, and the engine's coordinates."""
    free = real_symbols("p", len(names.fitted))
    natural = [sympy.exp(p) if log else p for p, log in zip(free, names.logarithmic, strict=True)]
    variables = real_symbols("x", len(names.inputs)) + natural
    return dict(zip(names.inputs + names.fitted, variables, strict=True)) | names.fixed, free


def compile_formula(formula: Any, inputs: int, parameters: Sequence[Any]) -> CompiledModel:
    """`formula` is in `real_symbols("x", inputs)` and `parameters`, `real_symbols("p", …)`."""
    slopes = {f"d{j}": sympy.powsimp(formula.diff(symbol)) for j, symbol in enumerate(parameters)}
    # 1/ln(∞) is a finite number, and a wrong one. 0 · ∞ is NaN, which sends it to the limit's code.
    watched = {f"w{j}": part for j, part in enumerate(hidden_overflows(formula))}
    alarms = [f"f += 0.0 * {name}" for name in watched]
    results = {"f": formula, **watched}
    limit = limit_statements(formula)
    return CompiledModel.from_statements(
        inputs,
        len(parameters),
        statements(results) + alarms,
        statements(results | slopes) + alarms,
        limit=limit,
        mends_gradient=not formula.is_polynomial(*parameters) or bool(limit),
    )


def check_used(formulas: Any, names: Arguments, free: list[Any], refuse: Refusal) -> None:
    for name, symbol in zip(names.fitted, free, strict=True):
        if not formulas.has(symbol):
            raise refuse(f"parameters.{name}", "the model does not depend on it")


def on_fitted_scale(formula: Any, names: Arguments) -> Any:
    return sympy.expand_log(sympy.log(formula)) if names.lognormal else formula


def _parsed(key: str, text: str, names: Arguments, refuse: Refusal) -> tuple[Any, list[Any]]:
    symbols, free = symbols_of(names)
    try:
        return parse(text, symbols), free
    except ValueError as error:
        raise refuse(key, error) from None


def formula_model(text: str, names: Arguments, refuse: Refusal) -> CompiledModel:
    formula, free = _parsed("model", text, names, refuse)
    check_used(formula, names, free, refuse)
    return compile_formula(on_fitted_scale(formula, names), len(names.inputs), free)


def side_formula(key: str, text: str, names: Arguments, refuse: Refusal) -> CompiledModel:
    formula, free = _parsed(key, text, names, refuse)
    return compile_formula(on_fitted_scale(formula, names), len(names.inputs), free)
