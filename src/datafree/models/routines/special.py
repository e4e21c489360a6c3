"""The incomplete gamma functions, which are SciPy's, and the slopes that it lacks."""

import math
from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from datafree.kernels.jit import inlined

# Of the range of a over which a tail changes. Truncation and rounding are both near 10⁻¹⁰.
RELATIVE_STEP = 3e-3


def _from_scipy(name: str) -> Any:
    """Make one of SciPy's special functions of two floats callable from cached compiled code.

    It is called by a symbol's name, as in `linking`. The last argument is Cython's own, and is 0.
    """
    address = get_cython_function_address("scipy.special.cython_special", name)
    binding.add_symbol(f"{__name__}.{name}", address)
    signature = types.float64(types.float64, types.float64, types.intc)
    return types.ExternalFunction(f"{__name__}.{name}", signature)


_lower, _upper = _from_scipy("gammainc"), _from_scipy("gammaincc")


@inlined
def gammainc(a: float, x: float) -> Any:
    """The regularised lower incomplete gamma function P(a, x)."""
    return _lower(a, x, 0)


@inlined
def gammaincc(a: float, x: float) -> Any:
    """The regularised upper incomplete gamma function, 1 − P(a, x)."""
    return _upper(a, x, 0)


@inlined
def shapeslope(a: float, x: float) -> Any:
    """The derivative of the incomplete gamma function `gammainc` in its shape a.

    It takes differences of fourth order in the logarithm of the smaller tail.
    """
    h = RELATIVE_STEP * min(a, math.sqrt(a))
    total = 0.0
    middle = 0.0
    for k, weight in ((0, 0), (-2, 1), (-1, -8), (1, 8), (2, -1)):
        tail = gammainc(a + k * h, x) if x < a else gammaincc(a + k * h, x)
        if tail == 0.0:
            return 0.0
        middle = middle or tail
        total += weight * math.log(tail / middle)
    return (middle if x < a else -middle) * total / (12 * h)


@inlined
def digamma(x: float) -> float:
    """The digamma function, by reflection, recurrence and Stirling's series."""
    total = 0.0
    if x < 0.0:
        x, total = 1.0 - x, -math.pi / math.tan(math.pi * x)
    while x < 16.0:
        x, total = x + 1.0, total - 1.0 / x
    s = 1.0 / (x * x)
    series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return total + math.log(x) - 0.5 / x - series
