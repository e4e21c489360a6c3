"""Polynomial surrogates of slow models: the paper's polynomial chaos, and a sparse regression."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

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


HIGHEST_POWER = 16
RUNS_A_TERM = 2.5
MOST_TERMS = 600
# Each round adds this share to the terms.
GROWTH = 0.15
# Coordinates are compared by fits of so many terms, to so many of the runs.
TRIAL_TERMS, TRIAL_SAMPLES = 200, 1200

Term = tuple[int, ...]


class Runs(NamedTuple):
    points: Floats  # (runs, inputs + parameters)
    outputs: Floats
    weights: Floats  # one over the size of an error that would matter


class _Fit(NamedTuple):
    exponents: Ints
    coefficients: Floats
    error: float  # the mean size of the weighted errors, each with its own run left out


def _successors(added: list[Term], known: set[Term]) -> list[Term]:
    """The terms that have just come to have all their divisors among the `known` ones."""

    def moved(term: Term, axis: int, by: int) -> Term:
        return (*term[:axis], term[axis] + by, *term[axis + 1 :])

    raised = {moved(term, axis, 1) for term in added for axis in range(len(term))}
    return sorted(
        term
        for term in raised
        if max(term) <= HIGHEST_POWER
        and all(moved(term, axis, -1) in known for axis, power in enumerate(term) if power)
    )


def _grow(u: Floats, y: Floats, weights: Floats, most_terms: int, enough: float) -> _Fit:
    """Orthogonal least squares: add the terms that explain most of what is left."""
    most_terms = min(most_terms, int(len(y) / RUNS_A_TERM))
    terms: list[Term] = []
    waiting: list[Term] = [(0,) * u.shape[1]]
    basis, columns = np.empty((len(y), 0)), weights[:, None] / np.linalg.norm(weights)
    residual, leverage, best = y * weights, np.zeros(len(y)), (np.inf, 1)
    while waiting and len(terms) < most_terms and best[0] > enough:
        gains = np.abs(residual @ columns) / np.maximum(np.linalg.norm(columns, axis=0), 1e-7)
        chosen = np.argsort(-gains)[: int(GROWTH * len(terms)) + 1]
        # Rounding leaves a trace of the basis in columns that lay almost within it.
        block = columns[:, chosen] - basis @ (basis.T @ columns[:, chosen])
        block, triangle, order = qr(block, mode="economic", pivoting=True)
        independent = np.abs(np.diag(triangle)) > 1e-9
        block, added = block[:, independent], [waiting[k] for k in chosen[order][independent]]
        terms += added
        basis, leverage = np.hstack([basis, block]), leverage + (block**2).sum(axis=1)
        residual = residual - block @ (block.T @ residual)
        errors = np.abs(residual) / np.maximum(1 - leverage, 1e-9)
        # Left out, the outermost runs can only be extrapolated to, and would outweigh all others.
        error = float(np.minimum(errors, np.quantile(errors, 0.98)).mean())
        best = min(best, (error, len(terms)))

        rest, new = np.delete(np.arange(len(waiting)), chosen), _successors(added, set(terms))
        fresh = monomials(u, np.array(new, int).reshape(-1, u.shape[1])) * weights[:, None]
        fresh /= np.linalg.norm(fresh, axis=0)
        columns = columns[:, rest] - block @ (block.T @ columns[:, rest])
        columns = np.hstack([columns, fresh - basis @ (basis.T @ fresh)])
        waiting = [waiting[k] for k in rest] + new

    exponents, basis = np.array(terms[: best[1]]), basis[:, : best[1]]
    triangle = basis.T @ (monomials(u, exponents) * weights[:, None])
    return _Fit(exponents, solve_triangular(triangle, basis.T @ (y * weights)), best[0])


def _coordinates(points: Floats, inputs: int, origins: Floats, knees: Floats) -> Coordinates:
    """The inputs span [−1, 1], and the parameters are uncorrelated with an sd of ⅓."""
    size = len(origins)
    warped = Coordinates(origins, knees, np.zeros(size), np.eye(size))(points)
    x, centre = warped[:, :inputs], warped.mean(axis=0)
    centre[:inputs] = (x.min(axis=0) + x.max(axis=0)) / 2
    _, root = np.linalg.qr((warped - centre)[:, inputs:] / np.sqrt(len(points)))
    matrix = np.zeros((size, size))
    matrix[:inputs, :inputs] = np.diag(2 / np.ptp(x, axis=0))
    matrix[inputs:, inputs:] = np.tril(np.linalg.inv(3 * root.T))
    return Coordinates(origins, knees, centre, matrix)


def regress(
    runs: Runs, low: Floats, high: Floats, centre: Floats, signs: Sequence[float], enough: float
) -> tuple[Surrogate, float]:
    """A surrogate, and which of `signs` it took: ±1 if it is of ln(±f), and 0 if of f itself.

    It stops growing once its mean weighted error is `enough`. `centre` holds typical parameters.
    """
    inputs = len(low) - len(centre)
    origins = np.append(low[:inputs], np.zeros(len(centre)))
    # A model may be smoother in the logarithm of a parameter, or of an input's distance from its
    # lower end, such as time. The first choice leaves the coordinate as it is.
    options = [[np.inf, *(span / np.array([4, 30, 250]))] for span in (high - low)[:inputs]]
    varied = (runs.points[:, inputs:].std(axis=0) > 0.02 * np.abs(centre)) & (centre != 0)
    options += [
        [np.inf, abs(value) / 2, abs(value) / 20] if varies else [np.inf]
        for value, varies in zip(centre, varied, strict=True)
    ]

    def fit(knees: Sequence[float], sign: float, count: int, terms: int) -> _Fit:
        points, f, weights = (each[-count:] for each in runs)
        u = _coordinates(runs.points, inputs, origins, np.array(knees))(points)
        if sign:
            return _grow(u, np.log(sign * f), weights * sign * f, terms, enough)
        return _grow(u, f, weights, terms, enough)

    tried: dict[tuple[tuple[float, ...], float], tuple[int, float] | tuple[int, int]] = {}

    def cost(choice: tuple[tuple[float, ...], float]) -> tuple[float, ...]:
        """Among fits that are good enough, the shortest is best."""
        if choice not in tried:
            trial = fit(*choice, TRIAL_SAMPLES, TRIAL_TERMS)
            tried[choice] = (0, len(trial.exponents)) if trial.error <= enough else (1, trial.error)
        return tried[choice]

    starts = [tuple(each[min(k, len(each) - 1)] for each in options) for k in range(3)]
    knees, sign = min(((start, sign) for start in starts for sign in signs), key=cost)
    for axis, choices in enumerate(options):
        others = [((*knees[:axis], knee, *knees[axis + 1 :]), sign) for knee in choices]
        knees, sign = min([(knees, sign), *others], key=cost)

    exponents, coefficients, _ = fit(knees, sign, len(runs.outputs), MOST_TERMS)
    coordinates = _coordinates(runs.points, inputs, origins, np.array(knees))
    order = int(exponents.sum(axis=1).max())
    return Surrogate(
        low, high, coordinates, exponents, coefficients, order, len(runs.outputs)
    ), sign
