"""Multiplying a rate of any form by an Arrhenius factor."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate
from scipy.constants import R

from datafree.support.arrays import Floats

# Which part of a falloff rate is meant. Empty is the whole rate, as for any other form.
Limit = Literal["", "k0", "kinf"]
RateData = dict[str, Any]  # a reaction's `input_data`, in m³, kmol and J/kmol

GAS_CONSTANT = 1e3 * R  # J/(kmol K)
LIMIT_KEYS = {"k0": "low-P-rate-constant", "kinf": "high-P-rate-constant"}
# ln T is no polynomial in 1/T. From 290 to 3000 K, this degree has it to 1e-4.
CHEBYSHEV_DEGREE = 11


def basis(temperatures_k: Floats) -> Floats:
    """(temperatures, 3): ln k = basis @ (ln A, n, Ea/R)."""
    ones = np.ones_like(temperatures_k, dtype=float)
    return np.stack([ones, np.log(temperatures_k), -1 / temperatures_k], axis=-1)


class Scaling(NamedTuple):
    """k → k · factor · T^exponent · exp(−kelvin/T)."""

    factor: float = 1.0
    exponent: float = 0.0
    kelvin: float = 0.0

    @classmethod
    def of(cls, departure: Floats) -> "Scaling":
        """From a change of (ln A, n, Ea/R)."""
        return cls(math.exp(departure[0]), float(departure[1]), float(departure[2]))


def arrhenius_parameters(constants: RateData) -> Scaling:
    """A, n and Ea/R of one expression, as the scaling that makes it from 1."""
    return Scaling(constants["A"], constants["b"], constants["Ea"] / GAS_CONSTANT)


def _arrhenius(constants: RateData, by: Scaling) -> RateData:
    changed = {"A": constants["A"] * by.factor, "b": constants["b"] + by.exponent}
    if by.kelvin:
        changed["Ea"] = constants["Ea"] + by.kelvin * GAS_CONSTANT
    return {**constants, **changed}


def _chebyshev(rate: RateData, by: Scaling) -> list[list[float]]:
    """The table is log₁₀ k in polynomials of 1/T and ln p, so the factor adds to one column."""
    cold, hot = (1 / kelvin for kelvin in rate["temperature-range"])

    def decades(reduced: Any) -> Any:
        temperatures_k = 2 / (cold + hot + reduced * (hot - cold))
        return basis(temperatures_k) @ [math.log(by.factor), *by[1:]] / math.log(10)

    added = chebinterpolate(decades, CHEBYSHEV_DEGREE if by.exponent else 1)
    table = np.array(rate["data"])
    table = np.pad(table, ((0, max(len(added) - len(table), 0)), (0, 0)))
    table[: len(added), 0] += added
    return table.tolist()


def scaled(rate: RateData, by: Scaling, limit: Limit = "") -> RateData:
    """Both limits of a falloff rate move for the whole, which leaves its reduced pressure alone."""
    keys = [LIMIT_KEYS[limit]] if limit else ["rate-constant", *LIMIT_KEYS.values()]
    changed: RateData = {key: _arrhenius(rate[key], by) for key in keys if key in rate}
    if "rate-constants" in rate:
        changed["rate-constants"] = [_arrhenius(level, by) for level in rate["rate-constants"]]
    if "data" in rate:
        changed["data"] = _chebyshev(rate, by)
    if "colliders" in rate:
        changed["colliders"] = [scaled(collider, by) for collider in rate["colliders"]]
    return {**rate, **changed}
