"""The numbers and functions of a formula for which sympy's own will not do."""

import math
from typing import Any

import numpy as np
import sympy


class Constant(sympy.AtomicExpr):
    """A positive number that sympy leaves where it was typed.

    With its own numbers it would turn exp(900 − x) into 7·10³⁹⁰ exp(−x), which overflows, and
    (x − 55)/10 into 0.1 x − 5.5, which is not zero at 55.
    """

    __slots__ = ("value",)
    is_number = is_commutative = is_positive = is_finite = True
    value: float

    def __new__(cls, value: float) -> "Constant":
        """Make a positive number that sympy treats as a symbol, and so does not rearrange."""
        constant = super().__new__(cls)
        constant.value = value
        return constant

    def __getnewargs__(self) -> tuple[float]:
        return (self.value,)

    def _hashable_content(self) -> tuple[float]:
        """What sympy compares and hashes, so that constants of equal value are the same."""
        return (self.value,)

    def _eval_evalf(self, bits: int) -> Any:
        """The constant as an ordinary sympy float, for when a formula is evaluated numerically."""
        return sympy.Float(self.value, precision=bits)

    def _sympystr(self, printer: Any) -> str:
        """Print the constant with all its digits, in messages and in generated code."""
        return repr(self.value)

    _pythoncode = _numpycode = _lambdacode = _sympystr


class Sign(sympy.Function):
    """The sign of a real number, with a derivative of zero everywhere."""

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative of the sign function, taken to be zero even at its jump."""
        return sympy.S.Zero


class Magnitude(sympy.Function):
    """The absolute value of a real number.

    sympy's own allows for a complex one, and differentiates it so.
    """

    _imp_ = staticmethod(abs)

    @classmethod
    def eval(cls, argument: Any) -> Any:
        """The absolute value if the argument is a number; None leaves it symbolic."""
        return abs(argument) if argument.is_number else None

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative of the absolute value of a real number, which is its sign."""
        return Sign(self.args[0])


def number(value: float) -> Any:
    """A typed number as sympy should hold it: 0 and ±1 exactly, and any other as a `Constant`."""
    if value in (0, 1, -1):
        return sympy.Integer(int(value))
    return Constant(value) if value > 0 else -Constant(-value)


def _scipy(name: str) -> Any:
    """Wrap a function of `scipy.special` as a static method that imports SciPy only when called."""

    def function(*arguments: Any) -> Any:
        from scipy import special

        return getattr(special, name)(*arguments)

    return staticmethod(function)


class Routine(sympy.Function):
    """A function of formulas that generated code calls by its class's name in lower case.

    `_imp_` is the same function for NumPy's arrays.
    """

    @classmethod
    def eval(cls, *arguments: Any) -> Any:
        """The function's value if all its arguments are real numbers; None leaves it symbolic."""
        if not all(argument.is_number and argument.is_real for argument in arguments):
            return None
        value = float(cls._imp_(*map(float, arguments)))
        return number(value) if math.isfinite(value) else sympy.nan


class Comparison(Routine):
    """A step function, which is 1 or 0 by the sign of its argument."""

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative of a comparison such as u > 0, taken to be zero even at its jump."""
        return sympy.S.Zero


class Positive(Comparison):
    """The comparison u > 0, as 1 or 0."""

    _imp_ = staticmethod(lambda u: np.heaviside(u, 0.0))


class NotNegative(Comparison):
    """The comparison u ≥ 0, as 1 or 0."""

    _imp_ = staticmethod(lambda u: np.heaviside(u, 1.0))


class Gated(Routine):
    """A comparison times a value. Where the first is 0, the second need not exist."""

    _imp_ = staticmethod(lambda gate, value: np.where(gate, gate * value, 0.0))

    @classmethod
    def eval(cls, gate: Any, value: Any) -> Any:
        """Simplify a comparison (`gate`) times a value to a plain product, if either is a number.

        None leaves it symbolic.
        """
        return gate * value if gate.is_number or value.is_number else None

    def _eval_derivative(self, symbol: Any) -> Any:
        """Differentiate a comparison times a value, with the comparison held constant."""
        return Gated(self.args[0], self.args[1].diff(symbol))


class Greater(Routine):
    """The greater of two values."""

    _imp_ = staticmethod(lambda a, b: np.maximum(a, b))

    def _eval_derivative(self, symbol: Any) -> Any:
        """Differentiate max(a, b), which gives the derivative of whichever is the greater."""
        a, b = self.args
        return Gated(Positive(a - b), a.diff(symbol)) + Gated(NotNegative(b - a), b.diff(symbol))


class Gamma(Routine):
    """The gamma function."""

    _imp_ = _scipy("gamma")

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative of the gamma function, Γ(x) ψ(x)."""
        return self * Digamma(*self.args)


class LGamma(Routine):
    """The logarithm of the gamma function's absolute value."""

    _imp_ = _scipy("gammaln")

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative of ln |Γ(x)|, which is the digamma function."""
        return Digamma(*self.args)


class Digamma(Routine):
    """The digamma function, which is the derivative of `LGamma`."""

    _imp_ = _scipy("digamma")


class GammaInc(Routine):
    """The regularised lower incomplete gamma function P(a, x)."""

    _imp_ = _scipy("gammainc")

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative of the incomplete gamma function P(a, x) in one of its arguments.

        That is a if `argindex` is 1, and otherwise x.
        """
        a, x = self.args
        return (
            ShapeSlope(a, x) if argindex == 1 else sympy.exp((a - 1) * sympy.log(x) - x - LGamma(a))
        )


class GammaIncC(Routine):
    """The regularised upper incomplete gamma function, 1 − P(a, x)."""

    _imp_ = _scipy("gammaincc")

    def fdiff(self, argindex: int = 1) -> Any:
        """The derivative of the upper incomplete gamma function, 1 − P(a, x), in a or in x."""
        return -GammaInc.fdiff(self, argindex)


class ShapeSlope(sympy.Function):
    """The slope of `GammaInc` in its first argument."""
