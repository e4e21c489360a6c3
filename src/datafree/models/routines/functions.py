"""What generated code calls, in plain arithmetic that vectorises; see `kernels.elementary`."""

import math

import numpy as np

from datafree.kernels.elementary import ROUNDER, exp, log
from datafree.kernels.jit import inlined

TWO_OVER_PI = 0.6366197723675814
# π/2 in three parts. The first two have trailing zero bits, so that their multiples are exact.
HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
# Beyond this, neighbouring numbers lie too large a part of a turn apart.
LARGEST_ANGLE = 1e14
# This many widths from zero, a `safepower` is within 10⁻⁸ of the plain power.
STRAIGHTENED_WIDTHS = 1e4
FLAT_BEYOND = 1000.0  # e⁻ˣ has underflowed here


@inlined
def _turned_sine(x: float, quarter_turns: int) -> float:
    """The sine of x + quarter_turns · π/2, by series in r, where x = k π/2 + r and |r| ≤ π/4."""
    shifted = x * TWO_OVER_PI + ROUNDER
    k = shifted - ROUNDER
    r = x - k * HALF_PI[0] - k * HALF_PI[1] - k * HALF_PI[2]
    s = r * r
    odd = 1 / 362880 - s * (1 / 39916800 - s * (1 / 6227020800 - s * (1 / 1307674368000)))
    sine = r - r * s * (1 / 6 - s * (1 / 120 - s * (1 / 5040 - s * odd)))
    even = 1 / 3628800 - s * (1 / 479001600 - s * (1 / 87178291200 - s * (1 / 20922789888000)))
    cosine = 1.0 - s * (1 / 2 - s * (1 / 24 - s * (1 / 720 - s * (1 / 40320 - s * even))))
    quadrant = np.float64(shifted).view(np.int64) + quarter_turns
    size = cosine if quadrant & 1 else sine
    result = -size if quadrant & 2 else size
    return result if abs(x) < LARGEST_ANGLE else np.nan


@inlined
def sin(x: float) -> float:
    """The sine of x, in plain arithmetic that the compiler can vectorise."""
    return _turned_sine(x, 0)


@inlined
def cos(x: float) -> float:
    """The cosine of x, in plain arithmetic that the compiler can vectorise."""
    return _turned_sine(x, 1)


@inlined
def power(base: float, exponent: float) -> float:
    """Raise a base to a power as C's `pow` does.

    A negative base may have a whole exponent, and 0⁰ is 1.
    """
    half = 0.5 * exponent
    sign = 1.0 if half == np.floor(half) else -1.0 if exponent == np.floor(exponent) else np.nan
    size = exp(exponent * log(abs(base))) if exponent else 1.0
    return sign * size if base < 0.0 else size


@inlined
def positive(x: float) -> float:
    """The comparison x > 0 as 1 or 0, or NaN for NaN."""
    return 1.0 if x > 0.0 else 0.0 if x <= 0.0 else np.nan


@inlined
def notnegative(x: float) -> float:
    """The comparison x ≥ 0 as 1 or 0, or NaN for NaN."""
    return 1.0 - positive(-x)


@inlined
def gated(gate: float, value: float) -> float:
    """Multiply a value by a comparison's result (1 or 0), giving 0 for 0 even if the value is NaN.

    So (t > a) * sqrt(t - a) in a user's formula is 0 before a.
    """
    return 0.0 if gate == 0.0 else gate * value


@inlined
def greater(a: float, b: float) -> float:
    """The greater of two numbers, or NaN if either is."""
    return a if a > b else b if a <= b else np.nan


@inlined
def _is_straightened(base: float, exponent: float, width: float) -> bool:
    """Whether a power is fractional and its base so near zero that `safepower` must smooth it."""
    is_fractional = (exponent > 0.0) & (exponent != np.floor(exponent))
    return bool(is_fractional & (abs(base) < STRAIGHTENED_WIDTHS * width))


@inlined
def safepower(base: float, exponent: float, width: float) -> float:
    """A power that is a straight line within `width` of zero, so that an ODE's state can run out.

    Well below zero it is NaN, as any other fractional power is.
    """
    is_near = _is_straightened(base, exponent, width)
    size = width * math.sqrt(1.0 + (base / width) ** 2) if is_near else base
    return power(size, exponent) * (base / size if is_near else 1.0)


@inlined
def slope(base: float, exponent: float, width: float) -> float:
    """The derivative in its base of `safepower`, a power that is smoothed near zero for ODEs."""
    is_near = _is_straightened(base, exponent, width)
    stretch = 1.0 + (base / width) ** 2
    size = width * math.sqrt(stretch) if is_near else base
    return power(size, exponent - 1.0) * (exponent + ((1.0 - exponent) / stretch if is_near else 0))


@inlined
def remainder(state: float, exponent: float, width: float) -> float:
    """An ODE's state as the model's output should see it: exactly zero once it has run out.

    It can run out if its rate holds it to an `exponent` below 1. It has done so once it is smaller
    than `width`, the least that the solver resolves.
    """
    return 0.0 if exponent < 1.0 and abs(state) < width else state


@inlined
def side(x: float) -> float:
    """Twice the sign of x, by which the ODE solver detects a switch in a rate at x = 0.

    No step may change this by more than 1, so steps end both on reaching zero and on leaving it.
    """
    return 2.0 * (x > 0.0) - 2.0 * (x < 0.0)


@inlined
def crossing(x: float, width: float) -> float:
    """Twice the sign of x, by which the ODE solver detects that a state has crossed a threshold.

    It is smoothed within `width` of zero, so that floating-point error cannot flip it.
    """
    return 2.0 * x / (abs(x) + width)


@inlined
def squashed(x: float) -> float:
    """Compress x to ± ln(1 + |x|), by which the ODE solver watches an exponent in a rate.

    No step may change this by more than 1, so steps are short only where x nears zero and a pulse
    may lie. It is constant where e⁻ˣ has underflowed.
    """
    return math.copysign(log(1.0 + (FLAT_BEYOND if abs(x) > FLAT_BEYOND else abs(x))), x)
