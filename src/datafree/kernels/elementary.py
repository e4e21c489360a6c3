"""`square`, `exp` and `log` in plain arithmetic, good to a few units in the last place.

numba's wheels call the C library for the last two, one number at a time. Written out, LLVM
vectorises them with whatever instructions the machine has.
"""

import numpy as np

from datafree.kernels.jit import allocation_free, inlined

LOG2_E = 1.4426950408889634
# ln 2 in two parts. The first has trailing zero bits, so that its multiples are exact.
LN2_HIGH = 0.6931471803691238
LN2_LOW = 1.9082149292705877e-10
# Adding 1.5 · 2^52 rounds to a whole number and leaves it in the low bits.
ROUNDER = 6755399441055744.0
ROUNDER_BITS = 0x4338000000000000
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
SMALLEST_NORMAL = 2.2250738585072014e-308


@allocation_free
def square(x: float) -> float:
    """The square of x, which kernels use in place of `x**2`.

    numba compiles whole powers once in each process, with the rounding rules of the first code that
    needs one. A kernel that used them would round according to what was compiled before it.
    """
    return x * x


@inlined
def exp(x: float) -> float:
    """The exponential of x, as 2^k · e^r with |r| ≤ ln(2)/2. Results below 1e-307 become zero."""
    shifted = x * LOG2_E + ROUNDER
    k = shifted - ROUNDER
    r = x - k * LN2_HIGH - k * LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    # Estrin's scheme: independent products keep the pipeline full where Horner's would stall it.
    low = (1.0 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    series = low + r4 * (middle + r4 * (high + r4 * (1 / 479001600)))
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    result = 0.0 if x < -708.0 else series * power
    return np.inf if x > 709.0 else result


@inlined
def log(x: float) -> float:
    """The natural logarithm of x, as k ln 2 + 2 artanh(s) with |s| ≤ 0.172.

    Subnormal numbers count as zero.
    """
    bits = np.float64(x).view(np.int64)
    exponent = (bits - SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    k = np.int64(exponent + ROUNDER_BITS).view(np.float64) - ROUNDER
    s = (mantissa - 1.0) / (mantissa + 1.0)
    s2 = s * s
    s4 = s2 * s2
    s8 = s4 * s4
    low = (2 / 3 + s2 * (2 / 5)) + s4 * (2 / 7 + s2 * (2 / 9))
    high = (2 / 11 + s2 * (2 / 13)) + s4 * (2 / 15 + s2 * (2 / 17))
    series = 2.0 + s2 * (low + s8 * (high + s8 * (2 / 19)))
    result: float = k * LN2_HIGH + (s * series + k * LN2_LOW)
    result = -np.inf if x < SMALLEST_NORMAL else result
    result = np.nan if x < 0.0 else result
    return result if x < np.inf else x


@inlined
def logistic(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))
