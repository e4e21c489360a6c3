"""A typed formula as a sympy tree, and that tree as compiled code. The text is never executed."""

import ast
import difflib
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
from sympy.printing.pycode import PythonCodePrinter

from datafree.models.compiled import CompiledModel

LONGEST_FORMULA = 4000
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in ("exp", "log", "sqrt", "erf", "erfc")},
    **{name: getattr(sympy, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        f"{arc}{name}": getattr(sympy, f"a{name}")
        for arc in ("a", "arc")
        for name in ("sin", "cos", "tan")
    },
    "ln": sympy.log,
    "log10": lambda argument: sympy.log(argument) / sympy.log(10.0),
    "abs": sympy.Abs,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_TOKEN = re.compile(r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d]\w*)")
_SPELLINGS = str.maketrans({"^": "**", "−": "-", "–": "-", "×": "*", "·": "*", "[": "(", "]": ")"})


def _number(value: float) -> Any:
    """Small whole numbers stay exact, so that x**2 is a product. Others cannot grow without end."""
    return sympy.Integer(int(value)) if value in range(-16, 17) else sympy.Float(value, 17)


def parse(text: str, symbols: Mapping[str, Any]) -> Any:
    """The formula, with each name replaced by its entry in `symbols`. Raises a ValueError."""
    if len(text) > LONGEST_FORMULA:
        raise ValueError(f"the formula is longer than {LONGEST_FORMULA} characters")
    names: list[str] = []

    def rename(token: re.Match[str]) -> str:
        # Neutral names let Python's grammar read `lambda`, and leave it nothing else to find.
        if token["number"]:
            return f" {float(token['number'])!r} "
        names.append(token["name"])
        return f" n{len(names) - 1} "

    def build(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=float(value)):
                return _number(value)
            case ast.Name(id=key) if key != "inf":
                return _symbol(names[int(key[1:])], symbols)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                result = _OPERATORS[type(op)](build(left), build(right))
                return _number(float(result)) if result.is_Number and result.is_finite else result
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](build(operand))
            case ast.Call(func=ast.Name(id=key), args=[argument], keywords=[]):
                name = names[int(key[1:])]
                if name.lower() in FUNCTIONS:
                    return FUNCTIONS[name.lower()](build(argument))
                hint = "put * before the bracket" if name in symbols else ", ".join(FUNCTIONS)
                raise ValueError(f"{name!r} is not a known function ({hint})")
        raise ValueError("only numbers, names, + - * / ^ and functions of one argument are allowed")

    try:
        tree = ast.parse(
            _TOKEN.sub(rename, " ".join(text.translate(_SPELLINGS).split())).strip(), mode="eval"
        )
        formula = build(tree.body)
    except (SyntaxError, RecursionError):
        hint = (
            "leave out 'y ='"
            if "=" in text
            else "check the brackets, and write each product with *"
        )
        raise ValueError(f"cannot read {text!r} as a formula; {hint}") from None
    if formula.has(sympy.I, sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
        raise ValueError(f"{text!r} is not a finite real number anywhere")
    return formula


def _symbol(name: str, symbols: Mapping[str, Any]) -> Any:
    if name in symbols:
        return symbols[name]
    if name == "pi":
        return sympy.Float(sympy.pi, 17)
    close = difflib.get_close_matches(name, symbols, n=1)
    hint = (
        f"did you mean {close[0]!r}?" if close else "a constant is a parameter with `fixed: true`"
    )
    raise ValueError(f"the symbol {name!r} is neither an input nor a parameter; {hint}")


class _Printer(PythonCodePrinter):
    """Calls the `exp` and `log` that vectorise."""

    def _print_exp(self, node: Any) -> str:
        return f"exp({self._print(node.args[0])})"

    def _print_log(self, node: Any) -> str:
        return f"log({self._print(node.args[0])})"

    def _print_sign(self, node: Any) -> str:
        return f"math.copysign(1.0, {self._print(node.args[0])})"

    def _print_Integer(self, node: Any) -> str:
        return repr(float(node))

    def _print_Pow(self, node: Any, rational: bool = False) -> str:
        base, power = self._print(node.base), node.exp
        if power.is_Integer:
            return f"(({base}) ** {power})" if power > 0 else f"(1.0 / ({base}) ** {-power})"
        if abs(power) == sympy.S.Half:
            return f"math.sqrt({base})" if power > 0 else f"(1.0 / math.sqrt({base}))"
        return f"exp(({self._print(power)}) * log({base}))"


def _statements(results: dict[str, Any]) -> list[str]:
    shared, reduced = sympy.cse(list(results.values()), sympy.numbered_symbols("c"))
    pairs = [*shared, *zip(results, reduced, strict=True)]
    return [f"{name} = {_Printer().doprint(value)}" for name, value in pairs]


def real_symbols(prefix: str, count: int) -> list[Any]:
    return [sympy.Symbol(f"{prefix}{index}", real=True) for index in range(count)]


def compile_formula(formula: Any, inputs: int, parameters: Sequence[Any]) -> CompiledModel:
    """`formula` is in `real_symbols("x", inputs)` and `parameters`, `real_symbols("p", …)`."""
    slopes = {f"d{j}": sympy.powsimp(formula.diff(symbol)) for j, symbol in enumerate(parameters)}
    value, gradient = _statements({"f": formula}), _statements({"f": formula, **slopes})
    return CompiledModel.from_statements(inputs, len(parameters), value, gradient)
