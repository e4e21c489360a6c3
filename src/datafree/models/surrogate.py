"""Polynomial surrogates of slow models, their compiled form, and the paper's polynomial chaos."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.models.compiled import CompiledModel
from datafree.support.arrays import Floats, Ints

# (samples, inputs + parameters) to (samples,)
Function = Callable[[Floats], Floats]

MOST_QUADRATURE_NODES = 800
SAMPLES_A_TERM = 3
# Below the integrator's own error. A parameter that only scales the model keeps just one term.
NEGLIGIBLE = 2e-7


def monomials(u: Floats, exponents: Ints) -> Floats:
    """(samples, terms), from u (samples, coordinates)."""
    result = np.ones((len(exponents), len(u)))
    for column, powers in zip(u.T, exponents.T, strict=True):
        result *= np.vander(column, powers.max(initial=0) + 1, increasing=True).T[powers]
    return result.T


class Coordinates(NamedTuple):
    """u = matrix (s − centre), with s = asinh((v − origin) / knee) for each input or parameter v.

    That is a logarithm far from the origin, yet it passes smoothly through it. Where the knee is
    infinite, s = v.
    """

    origins: Floats
    knees: Floats
    centre: Floats
    matrix: Floats

    @classmethod
    def of_box(cls, low: Floats, high: Floats) -> "Coordinates":
        """Those that map a box to [−1, 1]."""
        return cls(low, np.full(len(low), np.inf), (low + high) / 2, np.diag(2 / (high - low)))

    def __call__(self, points: Floats) -> Floats:
        warped = np.arcsinh((points - self.origins) / self.knees)
        return (np.where(np.isinf(self.knees), points, warped) - self.centre) @ self.matrix.T

    def statements(self, names: list[str]) -> list[str]:
        """They set u0, u1, …, and r0, r1, … to the slope of each s in its v."""
        lines = []
        columns = (each.tolist() for each in (self.origins, self.knees, self.centre))
        for j, (name, origin, knee, centre) in enumerate(zip(names, *columns, strict=True)):
            if np.isinf(knee):
                lines += [f"s{j} = {name} - {centre!r}", f"r{j} = 1.0"]
            else:
                lines += [
                    f"z = ({name} - {origin!r}) * {1 / knee!r}",
                    "root = math.sqrt(1.0 + z * z)",
                    f"s{j} = math.copysign(log(abs(z) + root), z) - {centre!r}",
                    f"r{j} = {1 / knee!r} / root",
                ]
        return lines + [f"u{j} = {_combination(row, 's')}" for j, row in enumerate(self.matrix)]


def _combination(weights: Floats, prefix: str) -> str:
    return " + ".join(f"{w!r} * {prefix}{j}" for j, w in enumerate(weights.tolist()) if w)


@dataclass(frozen=True)
class Surrogate:
    """A polynomial that stands for a model within a box. The inputs come first."""

    low: Floats
    high: Floats
    coordinates: Coordinates
    exponents: Ints  # (terms, coordinates)
    coefficients: Floats  # (terms,)
    order: int
    runs: int  # of the model

    def __call__(self, points: Floats) -> Floats:
        if ((points < self.low) | (points > self.high)).any():
            raise ValueError("a surrogate was asked for a value outside its box")
        return monomials(self.coordinates(points), self.exponents) @ self.coefficients

    def compiled(self, inputs: int, exponentiate: bool, sign: float = 1.0) -> CompiledModel:
        """The polynomial, or ± its exponential, as a model."""
        size = len(self.low)
        names = [f"x{j}" for j in range(inputs)] + [f"p{j}" for j in range(size - inputs)]
        value = self.coordinates.statements(names)
        polynomial = _horner(self.exponents, self.coefficients, size - 1)
        value.append(f"f = {polynomial}")
        last = f"{sign!r} * exp(f)" if exponentiate else ""
        gradient = value + [f"f = {last}"] * exponentiate
        for j in range(inputs, size):
            has = self.exponents[:, j] > 0
            lowered = self.exponents[has] - np.eye(size, dtype=np.int64)[j]
            slope = _horner(lowered, (self.coefficients * self.exponents[:, j])[has], size - 1)
            gradient.append(f"g{j} = {'f * ' * exponentiate}({slope})")
        for j in range(inputs, size):
            chained = _combination(self.coordinates.matrix[:, j], "g")
            gradient.append(f"d{j - inputs} = r{j} * ({chained})")
        return CompiledModel.from_statements(inputs, size - inputs, value, gradient, last)


def _horner(exponents: Ints, coefficients: Floats, axis: int) -> str:
    """Nested with the inputs innermost, so the compiler lifts them out of the loop on nodes."""
    if axis < 0 or not len(coefficients):
        return repr(float(coefficients.sum()))
    text = ""
    for power in range(exponents[:, axis].max(), -1, -1):
        chosen = exponents[:, axis] == power
        parts = [f"u{axis} * ({text})"] if text else []
        parts += (
            [_horner(exponents[chosen], coefficients[chosen], axis - 1)] if chosen.any() else []
        )
        text = " + ".join(parts)
    return text


def build_surrogate(function: Function, low: Floats, high: Floats, order: int) -> Surrogate:
    """A Legendre expansion of total degree `order`.

    It is projected by tensor Gauss quadrature where that is affordable, and otherwise fitted by
    least squares to Sobol points.
    """
    # As it loads, chaospy would send the whole process's log to nowhere, if it had no handler yet.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    import chaospy

    logging.root.removeHandler(placeholder)

    size = len(low)
    cube = chaospy.Iid(chaospy.Uniform(-1, 1), size)
    basis = chaospy.generate_expansion(order, cube, normed=True)
    tensor = (order + 1) ** size <= MOST_QUADRATURE_NODES
    if tensor:
        nodes, weights = chaospy.generate_quadrature(order, cube, rule="gaussian")
    else:
        nodes = cube.sample(SAMPLES_A_TERM * len(basis), rule="sobol")
    nodes = np.reshape(nodes, (size, -1))
    outputs = function(low + (high - low) * (nodes.T + 1) / 2)
    if tensor:
        ones = np.ones(len(basis))
        _, spectrum = chaospy.fit_quadrature(basis, nodes, weights, outputs, retall=1, norms=ones)
    else:
        _, spectrum = chaospy.fit_regression(basis, nodes, outputs, retall=1)

    spectrum = np.where(np.abs(spectrum) > NEGLIGIBLE * outputs.std(), spectrum, 0.0)
    coefficients = np.array(basis.coefficients) @ spectrum
    # numpoly sorts its names as text, so that q10 comes before q2.
    exponents = basis.exponents[:, [basis.names.index(f"q{j}") for j in range(size)]]
    kept = coefficients != 0
    return Surrogate(
        low,
        high,
        Coordinates.of_box(low, high),
        exponents[kept].astype(np.int64),
        coefficients[kept],
        order,
        len(outputs),
    )
