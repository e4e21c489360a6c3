"""A formula as a compiled model: its statements, its slopes and its limits.

In the statements, inputs are x0, x1, … and parameters p0, p1, …. The limits give the value where
plain arithmetic gives 0/0, 0 · ∞ or ∞/∞. Their code runs only where the plain value is not finite,
and is generated only for a formula that can have such a point.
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
    """A printer of sympy formulas as Python code that calls the functions which vectorise."""

    def __init__(self) -> None:
        super().__init__()
        self.fitted: set[str] = set()  # the shared terms that hold a parameter

    def is_fitted(self, node: Any) -> bool:
        """Whether a formula depends on a fitted parameter, even through a common subexpression."""
        return any(s.name[0] == "p" or s.name in self.fitted for s in node.free_symbols)

    def _call(self, node: Any) -> str:
        """Print a sympy function as Python code, which calls it by its name in lower case."""
        name = type(node).__name__.lower()
        return f"{name}({', '.join(map(self._print, node.args))})"

    _print_exp = _print_log = _print_sin = _print_cos = _call
    _print_SafePower = _print_Slope = _print_Remainder = _print_Side = _print_Squashed = _call
    _print_Positive = _print_NotNegative = _print_Gated = _print_Greater = _print_Crossing = _call

    def _print_Gamma(self, node: Any) -> str:
        """Print the gamma function or its logarithm as a call to Python's `math` module."""
        return f"math.{self._call(node)}"

    def _print_Digamma(self, node: Any) -> str:
        """Print a special function that `math` lacks as a call to `routines.special`."""
        return f"special.{self._call(node)}"

    _print_LGamma = _print_Gamma
    _print_GammaInc = _print_GammaIncC = _print_ShapeSlope = _print_Digamma

    def _print_Magnitude(self, node: Any) -> str:
        return f"abs({self._print(node.args[0])})"

    def _print_sign(self, node: Any) -> str:
        return f"math.copysign(1.0, {self._print(node.args[0])})"

    _print_Sign = _print_sign

    def _print_Integer(self, node: Any) -> str:
        """Print a whole number as a float, so that generated code does no integer arithmetic."""
        return repr(float(node))

    def _print_Pow(self, node: Any, rational: bool = False) -> str:
        """Print a power as the cheapest code that is right for every base that it may have."""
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
    """One sympy formula as a Python expression for generated code."""
    return str(_Printer().doprint(expression))


def statements(results: Mapping[str, sympy.Expr]) -> list[str]:
    """Generate lines of Python that assign each sympy formula in `results` to its name.

    Subexpressions that they have in common are computed once.
    """
    shared, reduced = sympy.cse(list(results.values()), sympy.numbered_symbols("c"))
    printer, lines = _Printer(), []
    for name, value in [*shared, *zip(results, reduced, strict=True)]:
        lines.append(f"{name} = {printer.doprint(value)}")
        if printer.is_fitted(value):
            printer.fitted.add(str(name))
    return lines


# The search for limits tries so many zeros of denominators, and l'Hôpital's rule so many times.
MOST_SINGULAR_POINTS = 30
MOST_DERIVATIVES = 4
# Each derivative multiplies a quotient's size. Longer ones get no rule of l'Hôpital.
MOST_OPERATIONS = 200
# A zero stands for a number near e to this power. The logarithm keeps ten digits of the rest.
LN_ZERO = -1e6

_NOT_FINITE = (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.AccumBounds)


def _can_overflow(node: Any) -> bool:
    """Whether a formula's outermost operation grows exponentially, and so can overflow."""
    if isinstance(node, sympy.Pow):
        return not node.exp.is_number
    return isinstance(node, sympy.exp | sympy.sinh | sympy.cosh | Gamma)


def _count_overflows(node: Any) -> int:
    """How many operations within a formula can overflow."""
    return sum(map(_can_overflow, sympy.preorder_traversal(node)))


def hidden_overflows(formula: Any) -> list[Any]:
    """The parts of a formula that may overflow inside a logarithm or a fractional power.

    In ln(1 + eᵘ), the sum may overflow although the true result is of modest size, so the generated
    code must watch it.
    """
    inside = {node.args[0] for node in formula.atoms(sympy.log)}
    inside |= {node.base for node in formula.atoms(sympy.Pow) if not node.exp.is_Integer}
    return sorted(filter(_count_overflows, inside), key=sympy.default_sort_key)


def _has_ratio_of_growths(formula: Any) -> bool:
    """Whether a formula divides one part that can overflow by another, and so may give ∞/∞.

    eᵘ/(1 + eᵘ) does. 1/(1 + eᵘ) needs no help.
    """
    for product in formula.atoms(sympy.Mul):
        growing = [factor for factor in product.args if _count_overflows(factor)]
        divides = any(factor.is_Pow and factor.exp.is_negative for factor in growing)
        if len(growing) > 1 and divides:
            return True
    return False


def _rebuilt(node: Any, arguments: list[Any]) -> Any:
    """Apply the operation of `node` to new arguments, or give NaN for a function of infinity.

    sympy's functions cannot be trusted with an infinite argument.
    """
    if isinstance(node, sympy.Function) and sympy.Tuple(*arguments).has(*_NOT_FINITE):
        return sympy.nan
    return node.func(*arguments)


def _substituted(node: Any, symbol: Any, point: Any) -> Any:
    """A formula with `point` in place of `symbol`, and NaN for any function of infinity."""
    if node == symbol or not node.has(symbol):
        return point if node == symbol else node
    return _rebuilt(node, [_substituted(argument, symbol, point) for argument in node.args])


def _zeros(base: Any) -> Iterator[tuple[Any, Any]]:
    """Find simple values of single symbols that make the formula `base` zero.

    It yields pairs of a symbol and a value. These are where a model that divides by `base`, or
    takes its logarithm, may need a limit.
    """
    symbols = sorted(base.free_symbols, key=str, reverse=True)
    pairs = [node for node in base.atoms(sympy.Add) if len(node.args) == 2]
    for symbol in symbols:
        points = {sympy.S.Zero, sympy.S.One, *(symbols if len(symbols) <= 3 else ())} - {symbol}
        for pair in pairs:
            rest, term = pair.as_independent(symbol)
            if term != 0 and not (slope := term / symbol).has(symbol):
                points.add(-rest / slope)
        for point in sorted(points, key=sympy.default_sort_key):
            if _substituted(base, symbol, point) == 0:
                yield symbol, point


def _indeterminate_points(formula: Any) -> list[tuple[Any, Any]]:
    """The pairs of a symbol and a value at which a formula becomes 0/0, 0 · ∞ or the like."""
    bases = {node.args[0] for node in formula.atoms(sympy.log)}
    bases |= {node.base for node in formula.atoms(sympy.Pow) if not node.exp.is_positive}
    zeros = dict.fromkeys(
        zero for base in sorted(bases, key=sympy.default_sort_key) for zero in _zeros(base)
    )
    # sympy decides 0ᵃ only if it knows the sign of a.
    positive = {symbol: sympy.Dummy(positive=True) for symbol in formula.free_symbols}
    signed = formula.xreplace(positive)
    points: list[tuple[Any, Any]] = []
    for symbol, point in islice(zeros, MOST_SINGULAR_POINTS):
        there = _substituted(signed, positive[symbol], point.xreplace(positive))
        if there.has(sympy.nan) and (point, symbol) not in points:
            points.append((symbol, point))
    return points


def _limit(node: Any, symbol: Any, point: Any) -> Any:
    """The limit of a formula as `symbol` tends to `point`, or NaN where none is found.

    It applies l'Hôpital's rule to the smallest part that needs it.
    """
    if not node.has(symbol) or node == symbol:
        return _substituted(node, symbol, point)
    direct = _rebuilt(node, [_limit(argument, symbol, point) for argument in node.args])
    if not direct.has(*_NOT_FINITE):
        return direct
    if node.is_Pow and node.exp.has(symbol):
        return sympy.exp(_limit(node.exp * sympy.log(node.base), symbol, point))
    if sympy.count_ops(node) > MOST_OPERATIONS:
        return sympy.nan
    parts = node.as_numer_denom()
    for _ in range(MOST_DERIVATIVES + 1):
        top, bottom = (_substituted(part, symbol, point) for part in parts)
        if top != 0 or bottom != 0:
            is_finite = bottom != 0 and not sympy.Tuple(top, bottom).has(*_NOT_FINITE)
            return top / bottom if is_finite else sympy.nan
        parts = [part.diff(symbol) for part in parts]
        if sympy.Tuple(*parts).has(sympy.Derivative):  # one that has no formula
            break
    return sympy.nan


class _ScaledArithmetic:
    """A writer of code that holds each part of a formula as m · exp(e), so nothing overflows.

    A part that is exactly zero gets a very negative e, of a size that depends on `side`. A result
    that is the same for both sides does not depend on how fast each zero was approached.
    """

    def __init__(self) -> None:
        """Start writing code that computes a formula in the form m · exp(e), to avoid overflow."""
        self.lines: list[str] = []
        self.parts: dict[Any, tuple[str, str]] = {}
        self.zeros = count(3)

    def plain(self, node: Any) -> str:
        """Generate code for a formula's value as an ordinary float.

        Its parts are computed in the form m · exp(e), so that none overflows on the way. The lines
        that do so are added to `lines`.
        """
        return code(node) if node.is_Atom else "({} * math.exp({}))".format(*self.part(node))

    def part(self, node: Any) -> tuple[str, str]:
        """Generate code that holds part of a formula as m · exp(e), so that it cannot overflow.

        Returns the code for m and for e, and adds the lines that compute them to `lines`. An exact
        zero becomes a tiny number whose size depends on `side`, so that 0/0 can have a limit.
        """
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
        """Generate code for one operation's result in the form m · exp(e), which cannot overflow.

        Returns the code for m and for e, built from those of the operands. In the code for m, @
        stands for e.
        """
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
    """Generate fallback code for a model's output f, for where plain arithmetic gives ∞/∞ or 0/0.

    The formula is computed in a form that cannot overflow, with tiny numbers in place of its zeros.
    That is done twice, with different tiny numbers, and f is set only if the results agree.
    """
    scaled = _ScaledArithmetic()
    result = scaled.plain(formula)
    return [
        "one = other = math.nan",
        "for side in (-1.0, 1.0):",
        block([*scaled.lines, f"other, one = one, {result}"]),
        "if abs(one - other) <= 1e-7 * abs(other) < math.inf:",
        "    f = other",
    ]


def limit_statements(formula: Any) -> list[str]:
    """Generate code that replaces a model's output f, where it is not finite, by its limit.

    An example is sin(x)/x at x = 0. Most formulas need no such code, and get an empty list.
    """
    lines = []
    needs_scaling = bool(hidden_overflows(formula)) or _has_ratio_of_growths(formula)
    for symbol, point in _indeterminate_points(formula):
        limit = _limit(formula, symbol, point)
        if limit.has(sympy.I, *_NOT_FINITE):
            needs_scaling = True
        else:
            is_there = f"abs({symbol} - ({code(point)})) <= 1e-15 * abs({symbol})"
            lines += [f"if {is_there} and not math.isfinite(f):", f"    f = {code(limit)}"]
    if needs_scaling:
        lines += ["if not math.isfinite(f):", block(_scaled_statements(formula))]
    return lines


# Makes the error for a key of the study and a cause.
ErrorFactory = Callable[[str, object], InputError]


def symbols_of(names: Arguments) -> tuple[dict[str, sympy.Expr | float], list[Any]]:
    """What each of the study's names stands for in sympy, and the symbols of the coordinates.

    A parameter that is sampled in its logarithm stands for the exponential of its coordinate.
    """
    free = real_symbols("p", len(names.fitted))
    natural = [sympy.exp(p) if log else p for p, log in zip(free, names.logarithmic, strict=True)]
    variables = real_symbols("x", len(names.inputs)) + natural
    inputs = [f"x_{x}" if x in (*names.fitted, *names.fixed) else x for x in names.inputs]
    return dict(zip(inputs + names.fitted, variables, strict=True)) | names.fixed, free


def compile_formula(formula: Any, inputs: int, parameters: Sequence[Any]) -> CompiledModel:
    """Generate a model's code from a sympy formula, with exact derivatives in its parameters.

    Where the formula gives 0/0 or the like, the code takes its limit. `formula` is written in
    `real_symbols("x", inputs)` and in `parameters`, which are `real_symbols("p", …)`.
    """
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


def check_used(formulas: Any, names: Arguments, free: list[Any], refuse: ErrorFactory) -> None:
    """Refuse a study that has a fitted parameter which none of the formulas holds."""
    for name, symbol in zip(names.fitted, free, strict=True):
        if not formulas.has(symbol):
            raise refuse(f"parameters.{name}", "the model does not depend on it")


def on_fitted_scale(formula: Any, names: Arguments) -> Any:
    """The formula's logarithm under lognormal noise, and otherwise the formula itself."""
    if not names.lognormal:
        return formula
    # sympy keeps ln(A exp(−E/T)) whole, since T might be zero. The code would then take both.
    factors = sympy.Mul.make_args(formula)
    exponentials, others = sympy.sift(factors, lambda each: each.func is sympy.exp, binary=True)
    exponent = sympy.Add(*(each.args[0] for each in exponentials))
    return sympy.expand_log(sympy.log(sympy.Mul(*others))) + exponent


def _parsed(key: str, text: str, names: Arguments, refuse: ErrorFactory) -> tuple[Any, list[Any]]:
    """Read a study's typed formula into sympy, and return it with the fitted parameters' symbols.

    If it cannot be read, the error names the study's `key` that holds it.
    """
    symbols, free = symbols_of(names)
    try:
        return parse(text, symbols), free
    except ValueError as error:
        raise refuse(key, error) from None


def formula_model(text: str, names: Arguments, refuse: ErrorFactory) -> CompiledModel:
    """Generate the model of a typed formula, which must use every fitted parameter."""
    formula, free = _parsed("model", text, names, refuse)
    check_used(formula, names, free, refuse)
    return compile_formula(on_fitted_scale(formula, names), len(names.inputs), free)


def auxiliary_formula(key: str, text: str, names: Arguments, refuse: ErrorFactory) -> CompiledModel:
    """Generate the model of a formula that need not use every parameter, such as a weight."""
    formula, free = _parsed(key, text, names, refuse)
    return compile_formula(on_fitted_scale(formula, names), len(names.inputs), free)
