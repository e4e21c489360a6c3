"""A typed formula as a sympy tree. The text is never executed."""

import ast
import difflib
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from reprlib import repr as brief
from typing import Any

import sympy

from datafree.models.elementary import (
    Comparison,
    Constant,
    Gamma,
    GammaInc,
    GammaIncC,
    Gated,
    Greater,
    LGamma,
    Magnitude,
    NotNegative,
    Positive,
    number,
)
from datafree.study.printed import MINUS_SIGNS, SUPERSCRIPTS

LONGEST_FORMULA = 4000  # characters
DEEPEST_NESTING = 12  # of functions and powers inside each other
TALLEST_TREE = 50  # of operations of any kind; sympy recurses through them many frames at a time
# ((x^16)^16)^16 is x^4096. A few more, and sympy works on whole numbers with billions of digits.
LARGEST_NESTED_POWER = 4096
LARGEST_EXACT_POWER = 16

# What each name in a formula stands for.
Symbols = Mapping[str, sympy.Expr | float]


def _power(base: Any, exponent: Any) -> Any:
    """Raise a formula to a power, with small whole and half exponents kept exact.

    So x² becomes a product, and x^0.5 a square root.
    """
    if exponent.is_number and not base.is_number:
        halves = 2 * float(exponent)
        if halves in (-1, 1) or (halves % 2 == 0 and abs(halves) <= 2 * LARGEST_EXACT_POWER):
            return base ** sympy.Rational(int(halves), 2)
    return base**exponent


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in ("exp", "log", "sqrt", "erf", "erfc")},
    **{name: getattr(sympy, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        f"{arc}{name}": getattr(sympy, f"a{name}")
        for arc in ("a", "arc")
        for name in ("sin", "cos", "tan")
    },
    "ln": sympy.log,
    "log10": lambda argument: sympy.log(argument) / Constant(math.log(10)),
    "abs": Magnitude,
    "sign": lambda argument: Positive(argument) - Positive(-argument),
    "gamma": Gamma,
    "lgamma": LGamma,
    "gammainc": GammaInc,
    "gammaincc": GammaIncC,
    "max": lambda *arguments: reduce(Greater, arguments),
    "min": lambda *arguments: -reduce(Greater, (-argument for argument in arguments)),
}
# The fewest and the most arguments of the functions that take more than one.
_ARGUMENTS = {"gammainc": (2, 2), "gammaincc": (2, 2), "min": (2, 12), "max": (2, 12)}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Gt: lambda a, b: Positive(a - b),
    ast.Lt: lambda a, b: Positive(b - a),
    ast.GtE: lambda a, b: NotNegative(a - b),
    ast.LtE: lambda a, b: NotNegative(b - a),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_TOKEN = re.compile(r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d]\w*)")
_RAISED = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_SPELLINGS = MINUS_SIGNS | str.maketrans(
    {"^": "**", "[": "(", "]": ")", "≤": "<=", "≥": ">="} | dict.fromkeys("×·⋅∙∗", "*")
)


class _TreeBuilder:
    """A translator of one formula's text into sympy, by way of Python's syntax tree."""

    def __init__(self, text: str, symbols: Symbols) -> None:
        """Prepare to read the typed formula `text`, whose names stand for entries of `symbols`."""
        self.text, self.symbols = text, symbols
        self.names: list[str] = []

    def tree(self) -> ast.expr:
        """Parse a user's typed formula into a Python syntax tree, without running it.

        Operators such as ^ and × are first respelled as Python's, and each name is replaced by a
        neutral one and recorded in `names`.
        """

        def rename(token: re.Match[str]) -> str:
            """Respell a number as a float, and a name as n0, n1, …, which `names` records."""
            # Neutral names let Python's grammar read `lambda`, and leave it nothing else to find.
            if token["number"]:
                return f" {float(token['number'])!r} "
            self.names.append(token["name"])
            return f" n{len(self.names) - 1} "

        text = self.text
        if not any(map(_RAISED.search, self.symbols)):
            text = _RAISED.sub(lambda power: f"^({power[0].translate(SUPERSCRIPTS)})", text)
        text = " ".join(text.translate(_SPELLINGS).split())
        return ast.parse(_TOKEN.sub(rename, text).strip(), mode="eval").body

    def build(self, node: ast.expr, depth: int = 0, power: float = 1) -> Any:
        """Translate part of a typed formula's syntax tree into sympy, as one number if constant.

        `node` lies within `depth` functions and powers, whose exponents multiply to `power`. Both
        are limited, so that no formula can overwhelm sympy.
        """
        if depth > DEEPEST_NESTING:
            raise ValueError(f"functions and powers may be nested {DEEPEST_NESTING} deep")
        result = self._combine(node, depth, power)
        if not result.is_number:
            return result
        # Folded at each step, a constant is refused before it can grow without end.
        value = complex(result.evalf(17)) if result.is_finite is not False else math.nan
        if value.imag or not math.isfinite(value.real):
            raise self.not_finite()
        return number(value.real)

    def not_finite(self) -> ValueError:
        """The error for a formula that has no finite real value."""
        return ValueError(f"{brief(self.text)} is not a finite real number anywhere")

    def _combine(self, node: ast.expr, depth: int, power: float) -> Any:
        """Apply a syntax node's operator or function to its translated operands.

        Any syntax that a formula may not have is refused.
        """
        match node:
            case ast.Constant(value=float(value)):
                return number(value)
            case ast.Name(id="inf"):
                raise self.not_finite()
            case ast.Name(id=key):
                return _symbol(self.names[int(key[1:])], self.symbols)
            case ast.BinOp(left, ast.Pow(), right):
                exponent = self.build(right, depth + 1)
                size = abs(float(exponent)) if exponent.is_number else 1
                power *= size if 1 < size <= LARGEST_EXACT_POWER else 1
                if power > LARGEST_NESTED_POWER:
                    raise ValueError(f"nested powers may multiply to {LARGEST_NESTED_POWER}")
                return _power(self.build(left, depth + 1, power), exponent)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                operands = self.build(left, depth, power), self.build(right, depth, power)
                return _OPERATORS[type(op)](*operands)
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.build(operand, depth, power))
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                sides = pairwise(self.build(side, depth + 1, power) for side in (left, *rest))
                links = zip(ops, sides, strict=True)
                return sympy.Mul(*(_COMPARISONS[type(op)](*pair) for op, pair in links))
            case ast.Call(func=ast.Name(id=key), args=arguments, keywords=[]) if key != "inf":
                function = self._function(self.names[int(key[1:])], len(arguments))
                return function(*(self.build(each, depth + 1, power) for each in arguments))
        raise ValueError("only numbers, names, + - * / ^ < > <= >= and functions are allowed")

    def _function(self, name: str, arguments: int) -> Callable[..., Any]:
        """Look up a function that a typed formula calls, and check its number of arguments."""
        if name.lower() not in FUNCTIONS:
            hint = "put * before the bracket" if name in self.symbols else ", ".join(FUNCTIONS)
            raise ValueError(f"{name!r} is not a known function ({hint})")
        fewest, most = _ARGUMENTS.get(name.lower(), (1, 1))
        if not fewest <= arguments <= most:
            wanted = f"{fewest} to {most}" if fewest < most else most
            noun = "arguments" if most > 1 else "argument"
            raise ValueError(f"{name} takes {wanted} {noun}, not {arguments}")
        return FUNCTIONS[name.lower()]


def _gated(product: Any) -> Any:
    """Rewrite a product that holds comparisons, so that it is 0 wherever one of them fails.

    Thus (t > a) * sqrt(t - a) is 0 before a, and not NaN.
    """
    gate, value = sympy.sift(product.args, lambda each: isinstance(each, Comparison), binary=True)
    return Gated(sympy.Mul(*gate), sympy.Mul(*value))


def _height(formula: Any) -> int:
    """How deeply the operations of a sympy formula are nested."""
    height, level = 0, set(formula.args)
    while level:
        height, level = height + 1, {argument for node in level for argument in node.args}
    return height


def parse(text: str, symbols: Symbols) -> Any:
    """Read a typed formula into sympy, with each name replaced by its entry in `symbols`.

    A formula that cannot be read raises a ValueError, with a message for the user.
    """
    if len(text) > LONGEST_FORMULA:
        raise ValueError(f"the formula is longer than {LONGEST_FORMULA} characters")
    builder = _TreeBuilder(text, symbols)
    try:
        formula = builder.build(builder.tree())
    except (SyntaxError, RecursionError, MemoryError):
        hint = (
            "leave out 'y ='"
            if re.search("(?<![<>])=", text)
            else "check the brackets, and write each product with *"
        )
        raise ValueError(f"cannot read {text[:200]!r} as a formula; {hint}") from None
    if _height(formula) > TALLEST_TREE:
        raise ValueError(f"brackets may be nested {TALLEST_TREE // 2} deep")
    if formula.has(sympy.I, sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
        raise builder.not_finite()
    return formula.replace(lambda node: node.is_Mul and node.has(Comparison), _gated)


def names_in(text: str) -> list[str]:
    """The names of the inputs and parameters in a typed formula, which may be unfinished."""
    # `parse` has advice on `y =` and on `e^x`, which would be lost if those counted as names.
    text = re.sub(r"^[^<>]*=|\be\s*(\^|\*\*)", " ", _RAISED.sub(" ", text[:LONGEST_FORMULA]))
    tokens = (token for token in _TOKEN.finditer(text) if token["name"] not in (None, "pi", "π"))
    names = (each[0] for each in tokens if not re.match(r"\s*[(\[]", text[each.end() :]))
    return list(dict.fromkeys(names))


def _symbol(name: str, symbols: Symbols) -> Any:
    """What a name in a formula stands for. An unknown name is refused, with a hint."""
    if name in symbols:
        return sympy.sympify(symbols[name], strict=True)
    if name in ("pi", "π"):
        return Constant(math.pi)
    close = difflib.get_close_matches(name, symbols, n=1)
    hint = (
        f"did you mean {close[0]!r}?" if close else "a constant is a parameter with `fixed: true`"
    )
    hint = "write exp(x) for e^x" if name == "e" else hint
    raise ValueError(f"the symbol {name!r} is neither an input nor a parameter; {hint}")


def real_symbols(prefix: str, count: int) -> list[Any]:
    """Real sympy symbols with numbered names, such as x0, x1, …."""
    return [sympy.Symbol(f"{prefix}{index}", real=True) for index in range(count)]
