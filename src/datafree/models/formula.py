"""A formula as a compiled model: its statements, its slopes and its limits.

In the statements, inputs are x0, x1, … and parameters p0, p1, …. The limits give the value where
plain arithmetic gives 0/0, 0 · ∞ or ∞/∞. Their code runs only where the plain value is not finite,
and is generated only for a formula that can have such a place.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import Any

import sympy
from sympy.printing.pycode import PythonCodePrinter

from datafree.models.callback import Arguments
from datafree.models.compiled import CompiledModel, block
from datafree.models.elementary import Gamma
from datafree.models.expression import parse, real_symbols
from datafree.support.errors import InputError


class _Printer(PythonCodePrinter):
    """Calls the functions that vectorise."""

    def __init__(self) -> None:
        super().__init__()
        self.fitted: set[str] = set()  # the shared terms that hold a parameter

    def is_fitted(self, node: Any) -> bool:
        return any(s.name[0] == "p" or s.name in self.fitted for s in node.free_symbols)

    def _call(self, node: Any) -> str:
        name = type(node).__name__.lower()
        return f"{name}({', '.join(map(self._print, node.args))})"

    _print_exp = _print_log = _print_sin = _print_cos = _call
    _print_Root = _print_Slope = _print_Remainder = _print_Side = _print_Squashed = _call
    _print_Positive = _print_NotNegative = _print_Gated = _print_Greater = _print_Crossing = _call

    def _print_Gamma(self, node: Any) -> str:
        return f"math.{self._call(node)}"

    def _print_Digamma(self, node: Any) -> str:
        return f"special.{self._call(node)}"

    _print_LGamma = _print_Gamma
    _print_GammaInc = _print_GammaIncC = _print_ShapeSlope = _print_Digamma

    def _print_Magnitude(self, node: Any) -> str:
        return f"abs({self._print(node.args[0])})"

    def _print_sign(self, node: Any) -> str:
        return f"math.copysign(1.0, {self._print(node.args[0])})"

    _print_Sign = _print_sign

    def _print_Integer(self, node: Any) -> str:
        return repr(float(node))

    def _print_Pow(self, node: Any, rational: bool = False) -> str:
        base, power = self._print(node.base), self._print(node.exp)
        if node.exp.is_number:
            size = abs(float(node.exp))
            if size.is_integer() and size < 2**31:
                raised = f"({base}) ** {int(size)}"
            else:
                raised = f"math.sqrt({base})" if size == 0.5 else f"exp({size!r} * log({base}))"
            return f"({raised})" if float(node.exp) > 0 else f"(1.0 / {raised})"
        if node.base.is_positive or self.is_fitted(node.exp):
            return f"exp(({power}) * log({base}))"
        # An input is often a whole number, and then the base may be negative, as in (−r)ⁿ.
        return f"power({base}, {power})"


def code(expression: Any) -> str:
    return str(_Printer().doprint(expression))


def statements(results: Mapping[str, Any]) -> list[str]:
    """Assignments to the names in `results`, which compute what they share once."""
    shared, reduced = sympy.cse(list(results.values()), sympy.numbered_symbols("c"))
    printer, lines = _Printer(), []
    for name, value in [*shared, *zip(results, reduced, strict=True)]:
        lines.append(f"{name} = {printer.doprint(value)}")
        if printer.is_fitted(value):
            printer.fitted.add(str(name))
    return lines


MOST_PLACES = 30
MOST_DERIVATIVES = 4
# Each derivative multiplies a quotient's size. Longer ones get no rule of l'Hôpital.
MOST_OPERATIONS = 200
# A zero stands for a number near e to this power. The logarithm keeps ten digits of the rest.
LN_ZERO = -1e6

_NOT_FINITE = (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.AccumBounds)


def _can_overflow(node: Any) -> bool:
    if isinstance(node, sympy.Pow):
        return not node.exp.is_number
    return isinstance(node, sympy.exp | sympy.sinh | sympy.cosh | Gamma)


def _growths(node: Any) -> int:
    return sum(map(_can_overflow, sympy.preorder_traversal(node)))


def hidden_overflows(formula: Any) -> list[Any]:
    """What may overflow inside a logarithm or a root, whose result would be of modest size."""
    inside = {node.args[0] for node in formula.atoms(sympy.log)}
    inside |= {node.base for node in formula.atoms(sympy.Pow) if not node.exp.is_Integer}
    return sorted(filter(_growths, inside), key=sympy.default_sort_key)


def _has_ratio_of_growths(formula: Any) -> bool:
    """As eᵘ/(1 + eᵘ) has. 1/(1 + eᵘ) needs no help."""
    for product in formula.atoms(sympy.Mul):
        growing = [factor for factor in product.args if _growths(factor)]
        divides = any(factor.is_Pow and factor.exp.is_negative for factor in growing)
        if len(growing) > 1 and divides:
            return True
    return False


def _rebuilt(node: Any, arguments: list[Any]) -> Any:
    """`node` with new arguments. sympy's functions cannot be trusted with an infinite one."""
    if isinstance(node, sympy.Function) and sympy.Tuple(*arguments).has(*_NOT_FINITE):
        return sympy.nan
    return node.func(*arguments)


def _at(node: Any, symbol: Any, place: Any) -> Any:
    if node == symbol or not node.has(symbol):
        return place if node == symbol else node
    return _rebuilt(node, [_at(argument, symbol, place) for argument in node.args])


def _zeros(base: Any) -> Iterator[tuple[Any, Any]]:
    """Each symbol and a simple value of it at which `base` vanishes."""
    symbols = sorted(base.free_symbols, key=str, reverse=True)
    pairs = [node for node in base.atoms(sympy.Add) if len(node.args) == 2]
    for symbol in symbols:
        places = {sympy.S.Zero, sympy.S.One, *(symbols if len(symbols) <= 3 else ())} - {symbol}
        for pair in pairs:
            rest, term = pair.as_independent(symbol)
            if term != 0 and not (slope := term / symbol).has(symbol):
                places.add(-rest / slope)
        for place in sorted(places, key=sympy.default_sort_key):
            if _at(base, symbol, place) == 0:
                yield symbol, place


def _indeterminate_places(formula: Any) -> list[tuple[Any, Any]]:
    bases = {node.args[0] for node in formula.atoms(sympy.log)}
    bases |= {node.base for node in formula.atoms(sympy.Pow) if not node.exp.is_positive}
    zeros = dict.fromkeys(
        zero for base in sorted(bases, key=sympy.default_sort_key) for zero in _zeros(base)
    )
    # sympy decides 0ᵃ only if it knows the sign of a.
    positive = {symbol: sympy.Dummy(positive=True) for symbol in formula.free_symbols}
    signed = formula.xreplace(positive)
    places: list[tuple[Any, Any]] = []
    for symbol, place in islice(zeros, MOST_PLACES):
        there = _at(signed, positive[symbol], place.xreplace(positive))
        if there.has(sympy.nan) and (place, symbol) not in places:
            places.append((symbol, place))
    return places


def _limit(node: Any, symbol: Any, place: Any) -> Any:
    """By l'Hôpital's rule on the smallest part that needs it. NaN where that finds none."""
    if not node.has(symbol) or node == symbol:
        return _at(node, symbol, place)
    direct = _rebuilt(node, [_limit(argument, symbol, place) for argument in node.args])
    if not direct.has(*_NOT_FINITE):
        return direct
    if node.is_Pow and node.exp.has(symbol):
        return sympy.exp(_limit(node.exp * sympy.log(node.base), symbol, place))
    if sympy.count_ops(node) > MOST_OPERATIONS:
        return sympy.nan
    parts = node.as_numer_denom()
    for _ in range(MOST_DERIVATIVES + 1):
        top, bottom = (_at(part, symbol, place) for part in parts)
        if top != 0 or bottom != 0:
            is_finite = bottom != 0 and not sympy.Tuple(top, bottom).has(*_NOT_FINITE)
            return top / bottom if is_finite else sympy.nan
        parts = [part.diff(symbol) for part in parts]
        if sympy.Tuple(*parts).has(sympy.Derivative):  # one that has no formula
            break
    return sympy.nan


class _Scaled:
    """Writes each part of a formula as m · exp(e), in which nothing overflows.

    A part that is exactly zero gets a very negative e, of a size that depends on `side`. A result
    that is the same for both sides does not depend on how fast each zero was approached.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.parts: dict[Any, tuple[str, str]] = {}
        self.zeros = count(3)

    def plain(self, node: Any) -> str:
        return code(node) if node.is_Atom else "({} * math.exp({}))".format(*self.part(node))

    def part(self, node: Any) -> tuple[str, str]:
        if node.is_number:
            return f"({code(node)})", "0.0"
        if node not in self.parts:
            mantissa, exponent = self._split(node)
            m, e = self.parts[node] = f"m{len(self.parts)}", f"e{len(self.parts)}"
            self.lines += [f"{e} = {exponent}", f"{m} = {mantissa.replace('@', e)}"]
            if not (node.is_Mul or node.is_Pow or isinstance(node, sympy.exp)):
                rate = float(next(self.zeros))
                self.lines += [
                    f"{e} += {LN_ZERO} * {rate} ** side * ({m} == 0)",
                    f"{m} += {m} == 0",
                ]
        return self.parts[node]

    def _split(self, node: Any) -> tuple[str, str]:
        """The mantissa, in which @ stands for the exponent, and the exponent."""
        if node.is_Atom:
            return code(node), "0.0"
        if isinstance(node, sympy.sinh | sympy.cosh):
            u, sign = self.plain(node.args[0]), "-" if isinstance(node, sympy.sinh) else "+"
            return f"0.5 * (math.exp({u} - @) {sign} math.exp(-{u} - @))", f"abs({u})"
        if isinstance(node, sympy.exp):
            return "1.0", self.plain(node.args[0])
        if isinstance(node, Gamma):
            u = self.plain(node.args[0])
            return f"math.copysign(1.0, math.gamma({u}))", f"math.lgamma({u})"
        if node.is_Pow:
            (m, e), power = self.part(node.base), f"({self.plain(node.exp)})"
            return f"math.copysign(1.0, {m}) ** {power}", f"{power} * ({e} + math.log(abs({m})))"
        ms, es = zip(*map(self.part, node.args), strict=True)
        if node.is_Mul:
            return " * ".join(ms), " + ".join(es)
        if node.is_Add:
            terms = (f"{m} * math.exp({e} - @)" for m, e in zip(ms, es, strict=True))
            return " + ".join(terms), f"max({', '.join(es)})"
        if isinstance(node, sympy.log):
            return f"math.log({ms[0]}) + {es[0]}", "0.0"
        return code(node.func(*(sympy.Symbol(self.plain(each)) for each in node.args))), "0.0"


def _scaled_statements(formula: Any) -> list[str]:
    scaled = _Scaled()
    result = scaled.plain(formula)
    return [
        "one = other = math.nan",
        "for side in (-1.0, 1.0):",
        block([*scaled.lines, f"other, one = one, {result}"]),
        "if abs(one - other) <= 1e-7 * abs(other) < math.inf:",
        "    f = other",
    ]


def limit_statements(formula: Any) -> list[str]:
    """Lines that may replace an f that is not finite. There are none for most formulas."""
    lines = []
    needs_scaling = bool(hidden_overflows(formula)) or _has_ratio_of_growths(formula)
    for symbol, place in _indeterminate_places(formula):
        limit = _limit(formula, symbol, place)
        if limit.has(sympy.I, *_NOT_FINITE):
            needs_scaling = True
        else:
            is_there = f"abs({symbol} - ({code(place)})) <= 1e-15 * abs({symbol})"
            lines += [f"if {is_there} and not math.isfinite(f):", f"    f = {code(limit)}"]
    if needs_scaling:
        lines += ["if not math.isfinite(f):", block(_scaled_statements(formula))]
    return lines


# From a key of the study and a cause.
Refusal = Callable[[str, object], InputError]


def symbols_of(names: Arguments) -> tuple[dict[str, Any], list[Any]]:
    """What each of the study's names stands for, and the engine's coordinates."""
    free = real_symbols("p", len(names.fitted))
    natural = [sympy.exp(p) if log else p for p, log in zip(free, names.logarithmic, strict=True)]
    variables = real_symbols("x", len(names.inputs)) + natural
    inputs = [f"x_{x}" if x in (*names.fitted, *names.fixed) else x for x in names.inputs]
    return dict(zip(inputs + names.fitted, variables, strict=True)) | names.fixed, free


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
