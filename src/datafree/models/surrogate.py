"""Polynomial chaos surrogates of slow models, by chaospy, and their compiled form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.models.compiled import CompiledModel

# (samples, inputs + parameters) to (samples,)
Function = Callable[[Floats], Floats]

MOST_QUADRATURE_NODES = 800
SAMPLES_A_TERM = 3
# Below the integrator's own error. A parameter that only scales the model keeps just one term.
NEGLIGIBLE = 2e-7


@dataclass(frozen=True)
class Surrogate:
    """A polynomial in coordinates that map the box to [−1, 1]. The inputs come first."""

    low: Floats
    high: Floats
    exponents: Ints  # (terms, coordinates)
    coefficients: Floats  # (terms,)
    order: int
    runs: int  # of the model

    def __call__(self, points: Floats) -> Floats:
        if ((points < self.low) | (points > self.high)).any():
            raise ValueError("a surrogate was asked for a value outside its box")
        unit = (2 * points - self.low - self.high) / (self.high - self.low)
        return (unit[:, None, :] ** self.exponents).prod(axis=2) @ self.coefficients

    def compiled(self, inputs: int, exponentiate: bool, sign: float = 1.0) -> CompiledModel:
        """The polynomial, or ± its exponential, as a model."""
        size = len(self.low)
        names = [f"x{j}" for j in range(inputs)] + [f"p{j}" for j in range(size - inputs)]
        middle, rate = (self.low + self.high) / 2, 2 / (self.high - self.low)
        value = [
            f"u{j} = ({name} - {float(middle[j])!r}) * {float(rate[j])!r}"
            for j, name in enumerate(names)
        ]
        polynomial = _horner(self.exponents, self.coefficients, size - 1)
        value.append(f"f = {polynomial}")
        last = f"{sign!r} * exp(f)" if exponentiate else ""
        gradient = value + [f"f = {last}"] * exponentiate
        for j in range(inputs, size):
            has = self.exponents[:, j] > 0
            lowered = self.exponents[has] - np.eye(size, dtype=np.int64)[j]
            slope = _horner(
                lowered, (self.coefficients * self.exponents[:, j] * rate[j])[has], size - 1
            )
            gradient.append(f"d{j - inputs} = {'f * ' * exponentiate}({slope})")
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
    import chaospy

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
        low, high, exponents[kept].astype(np.int64), coefficients[kept], order, len(outputs)
    )
