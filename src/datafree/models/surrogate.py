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


@dataclass(frozen=True)
class ExpansionSettings:
    """The constants of the polynomial chaos expansion in `build_surrogate`."""

    most_quadrature_nodes: int = 800  # each is a run of the model; beyond, least squares is used
    samples_a_term: int = 3  # for least squares, so that it does not interpolate
    # Coefficients below this fraction of the outputs' sd are dropped, as below the integrator's own
    # error. A parameter that only scales the model then keeps just one term.
    negligible: float = 2e-7


EXPANSION = ExpansionSettings()


def monomials(u: Floats, exponents: Ints) -> Floats:
    """The value of each monomial (samples, terms), at each row of u (samples, coordinates)."""
    result = np.ones((len(exponents), len(u)))
    for column, powers in zip(u.T, exponents.T, strict=True):
        result *= np.vander(column, powers.max(initial=0) + 1, increasing=True).T[powers]
    return result.T


class Coordinates(NamedTuple):
    """The change of variables from a model's inputs and parameters to those of its surrogate.

    It is u = matrix (s − centre), with s = asinh((v − origin) / knee) for each input or parameter
    v. That is a logarithm far from the origin, yet it passes smoothly through it. Where the knee is
    infinite, s = v.
    """

    origins: Floats
    knees: Floats
    centre: Floats
    matrix: Floats

    @classmethod
    def of_box(cls, low: Floats, high: Floats) -> "Coordinates":
        """A surrogate's change of variables that maps each range linearly to [−1, 1]."""
        return cls(low, np.full(len(low), np.inf), (low + high) / 2, np.diag(2 / (high - low)))

    def __call__(self, points: Floats) -> Floats:
        """Transform each row of a model's inputs and parameters to its surrogate's variables u."""
        warped = np.arcsinh((points - self.origins) / self.knees)
        return (np.where(np.isinf(self.knees), points, warped) - self.centre) @ self.matrix.T

    def statements(self, names: list[str]) -> list[str]:
        """Generate code that turns a model's inputs and parameters into its surrogate's variables.

        Each variable v in `names` becomes s, which is v itself or an asinh of it, less a centre.
        The surrogate's u0, u1, … are linear in those. The code also sets r0, r1, … to each ds/dv,
        for the gradient.
        """
        lines = []
        columns = (each.tolist() for each in (self.origins, self.knees, self.centre))
        for j, (name, origin, knee, centre) in enumerate(zip(names, *columns, strict=True)):
            if np.isinf(knee):
                lines += [f"s{j} = {name} - {centre!r}", f"r{j} = 1.0"]
            else:
                lines += [
                    f"z = ({name} - {origin!r}) * {1 / knee!r}",
                    "hypot = math.sqrt(1.0 + z * z)",
                    f"s{j} = math.copysign(log(abs(z) + hypot), z) - {centre!r}",
                    f"r{j} = {1 / knee!r} / hypot",
                ]
        return lines + [f"u{j} = {_combination(row, 's')}" for j, row in enumerate(self.matrix)]


def _combination(weights: Floats, prefix: str) -> str:
    """Code for the weighted sum of the variables prefix0, prefix1, …, without zero terms."""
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
        """The surrogate's value at each row of inputs and parameters, within its bounds only."""
        if ((points < self.low) | (points > self.high)).any():
            raise ValueError("a surrogate was asked for a value outside its box")
        return monomials(self.coordinates(points), self.exponents) @ self.coefficients

    def compiled(self, inputs: int, exponentiate: bool, sign: float = 1.0) -> CompiledModel:
        """Generate a compiled model of the polynomial, or of `sign` times its exponential.

        Its first so many variables are the `inputs`, and the rest are parameters.
        """
        size = len(self.low)
        names = [f"x{j}" for j in range(inputs)] + [f"p{j}" for j in range(size - inputs)]
        value = self.coordinates.statements(names)
        polynomial = _horner(self.exponents, self.coefficients, size - 1)
        value.append(f"f = {polynomial}")
        last = f"{sign!r} * exp(f)" if exponentiate else ""
        gradient = [*value, f"f = {last}"] if exponentiate else list(value)
        for j in range(inputs, size):
            has = self.exponents[:, j] > 0
            lowered = self.exponents[has] - np.eye(size, dtype=np.int64)[j]
            slope = _horner(lowered, (self.coefficients * self.exponents[:, j])[has], size - 1)
            gradient.append(f"g{j} = f * ({slope})" if exponentiate else f"g{j} = ({slope})")
        for j in range(inputs, size):
            chained = _combination(self.coordinates.matrix[:, j], "g")
            gradient.append(f"d{j - inputs} = r{j} * ({chained})")
        return CompiledModel.from_statements(inputs, size - inputs, value, gradient, last)


def _horner(exponents: Ints, coefficients: Floats, axis: int) -> str:
    """Code for a polynomial in u0 up to u`axis`, nested by Horner's scheme.

    The inputs are innermost, so that the compiler lifts them out of the loop on parameter values.
    """
    if axis < 0 or not len(coefficients):
        return repr(float(coefficients.sum()))
    text = ""
    for power in range(exponents[:, axis].max(), -1, -1):
        chosen = exponents[:, axis] == power
        parts = [f"u{axis} * ({text})"] if text else []
        if chosen.any():
            parts.append(_horner(exponents[chosen], coefficients[chosen], axis - 1))
        text = " + ".join(parts)
    return text


def build_surrogate(function: Function, low: Floats, high: Floats, order: int) -> Surrogate:
    """Approximate a function on a box by a Legendre expansion: the paper's polynomial chaos.

    With Ψₖ the orthonormal Legendre polynomials on the box,

        f(v) ≈ Σ cₖ Ψₖ(v),   cₖ = E f Ψₖ.

    The cₖ come from tensor Gauss quadrature where that is affordable, and otherwise from least
    squares at Sobol points.

    Args:
        function: The model, from rows of inputs and parameters to outputs.
        low: The box's lower corner.
        high: Its upper corner.
        order: The total degree of the expansion.
    """
    # As it loads, chaospy would send the whole process's log to nowhere, if it had no handler yet.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    import chaospy

    logging.root.removeHandler(placeholder)

    size = len(low)
    cube = chaospy.Iid(chaospy.Uniform(-1, 1), size)
    basis = chaospy.generate_expansion(order, cube, normed=True)
    tensor = (order + 1) ** size <= EXPANSION.most_quadrature_nodes
    if tensor:
        nodes, weights = chaospy.generate_quadrature(order, cube, rule="gaussian")
    else:
        nodes = cube.sample(EXPANSION.samples_a_term * len(basis), rule="sobol")
    nodes = np.reshape(nodes, (size, -1))
    outputs = function(low + (high - low) * (nodes.T + 1) / 2)
    if tensor:
        ones = np.ones(len(basis))
        _, spectrum = chaospy.fit_quadrature(basis, nodes, weights, outputs, retall=1, norms=ones)
    else:
        _, spectrum = chaospy.fit_regression(basis, nodes, outputs, retall=1)

    spectrum = np.where(np.abs(spectrum) > EXPANSION.negligible * outputs.std(), spectrum, 0.0)
    coefficients = np.array(basis.coefficients) @ spectrum
    # numpoly sorts its names as text, so that q10 comes before q2.
    exponents = basis.exponents[:, [basis.names.index(f"q{j}") for j in range(size)]]
    kept = coefficients != 0
    return Surrogate(
        low=low,
        high=high,
        coordinates=Coordinates.of_box(low, high),
        exponents=exponents[kept].astype(np.int64),
        coefficients=coefficients[kept],
        order=order,
        runs=len(outputs),
    )


@dataclass(frozen=True)
class RegressionSettings:
    """The constants of the sparse polynomial regression in `regress`."""

    highest_power: int = 16  # of one coordinate in a term; monomials beyond it are nearly alike
    runs_a_term: float = 2.5  # at least, so that the fit does not interpolate
    most_terms: int = 600  # which bounds the time to fit, to compile and to evaluate
    growth: float = 0.15  # each round adds this fraction to the terms, so that rounds are few
    # Coordinates are compared by quicker fits of so many terms, to so many of the runs.
    trial_terms: int = 200
    trial_samples: int = 1200


REGRESSION = RegressionSettings()

Term = tuple[int, ...]


class Runs(NamedTuple):
    """Evaluations of a slow model, to which a surrogate is fitted."""

    points: Floats  # (runs, inputs + parameters)
    outputs: Floats
    weights: Floats  # one over the size of an error that would matter


class _SparseFit(NamedTuple):
    """The terms that a regression chose, their coefficients, and its leave-one-out error."""

    exponents: Ints
    coefficients: Floats
    error: float  # the mean size of the weighted errors, each with its own run left out


def _successors(added: list[Term], known: set[Term]) -> list[Term]:
    """The monomials that forward selection may try next, now that `added` are in the polynomial.

    A monomial is a tuple of powers. It becomes a candidate once lowering any one of its powers
    gives a monomial that is `known` to be in the polynomial.
    """

    def moved(term: Term, axis: int, by: int) -> Term:
        """The monomial with its power of one coordinate changed by `by`."""
        return (*term[:axis], term[axis] + by, *term[axis + 1 :])

    raised = {moved(term, axis, 1) for term in added for axis in range(len(term))}
    return sorted(
        term
        for term in raised
        if max(term) <= REGRESSION.highest_power
        and all(moved(term, axis, -1) in known for axis, power in enumerate(term) if power)
    )


def _orthogonal_least_squares(
    u: Floats, y: Floats, weights: Floats, most_terms: int, enough: float
) -> _SparseFit:
    """Fit a sparse polynomial by adding, round after round, the terms that explain most.

    This is forward selection by orthogonal least squares (Chen, Billings and Luo 1989). A
    candidate's column φ is made orthogonal to those chosen, and scored against the residual r by

        gain = |rᵀφ| / ‖φ‖.

    It keeps the size at which the mean leave-one-out error |rᵢ| / (1 − leverageᵢ) was least.

    Args:
        u: The runs' coordinates (runs, coordinates).
        y: Their outputs.
        weights: One over the size of an error that would matter, for each run.
        most_terms: The number of terms at which growth stops.
        enough: The mean weighted error at which it stops sooner.
    """
    most_terms = min(most_terms, int(len(y) / REGRESSION.runs_a_term))
    terms: list[Term] = []
    waiting: list[Term] = [(0,) * u.shape[1]]
    basis = np.empty((len(y), 0))
    columns = weights[:, None] / np.linalg.norm(weights)
    residual = y * weights
    leverage = np.zeros(len(y))
    best = (np.inf, 1)
    while waiting and len(terms) < most_terms and best[0] > enough:
        gains = np.abs(residual @ columns) / np.maximum(np.linalg.norm(columns, axis=0), 1e-7)
        chosen = np.argsort(-gains)[: int(REGRESSION.growth * len(terms)) + 1]
        # Rounding leaves a trace of the basis in columns that lay almost within it.
        block = columns[:, chosen] - basis @ (basis.T @ columns[:, chosen])
        block, triangle, order = qr(block, mode="economic", pivoting=True)
        independent = np.abs(np.diag(triangle)) > 1e-9
        block = block[:, independent]
        added = [waiting[k] for k in chosen[order][independent]]
        terms += added
        basis = np.hstack([basis, block])
        leverage = leverage + (block**2).sum(axis=1)
        residual = residual - block @ (block.T @ residual)
        errors = np.abs(residual) / np.maximum(1 - leverage, 1e-9)
        # Left out, the outermost runs can only be extrapolated to, and would outweigh all others.
        error = float(np.minimum(errors, np.quantile(errors, 0.98)).mean())
        best = min(best, (error, len(terms)))

        rest = np.delete(np.arange(len(waiting)), chosen)
        new = _successors(added, set(terms))
        fresh = monomials(u, np.array(new, int).reshape(-1, u.shape[1])) * weights[:, None]
        fresh /= np.linalg.norm(fresh, axis=0)
        columns = columns[:, rest] - block @ (block.T @ columns[:, rest])
        columns = np.hstack([columns, fresh - basis @ (basis.T @ fresh)])
        waiting = [waiting[k] for k in rest] + new

    exponents, basis = np.array(terms[: best[1]]), basis[:, : best[1]]
    triangle = basis.T @ (monomials(u, exponents) * weights[:, None])
    return _SparseFit(exponents, solve_triangular(triangle, basis.T @ (y * weights)), best[0])


def _coordinates(points: Floats, inputs: int, origins: Floats, knees: Floats) -> Coordinates:
    """Choose the change of variables in which a surrogate is fitted to the model's runs.

    Each input and parameter v becomes asinh((v − origin) / knee), or stays as it is if its knee is
    infinite. These are then scaled so that, over the runs at `points`, the inputs span [−1, 1] and
    the parameters are uncorrelated with an sd of ⅓.
    """
    size = len(origins)
    warped = Coordinates(origins, knees, np.zeros(size), np.eye(size))(points)
    x, centre = warped[:, :inputs], warped.mean(axis=0)
    centre[:inputs] = (x.min(axis=0) + x.max(axis=0)) / 2
    _, triangle = np.linalg.qr((warped - centre)[:, inputs:] / np.sqrt(len(points)))
    matrix = np.zeros((size, size))
    matrix[:inputs, :inputs] = np.diag(2 / np.ptp(x, axis=0))
    matrix[inputs:, inputs:] = np.tril(np.linalg.inv(3 * triangle.T))
    return Coordinates(origins, knees, centre, matrix)


def regress(
    runs: Runs, low: Floats, high: Floats, centre: Floats, signs: Sequence[float], enough: float
) -> tuple[Surrogate, float]:
    """Fit a sparse polynomial surrogate to runs of a model, in the coordinates that suit it best.

    The polynomial P, from `_orthogonal_least_squares`, minimises

        Σ (weight · (f − P(u)))²,   or   Σ (weight · f · (ln(±f) − P(u)))².

    Trial fits choose between those, and then for one variable after another how nearly logarithmic
    its coordinate is. Returns the surrogate and the sign that it took.

    Args:
        runs: The model's evaluations.
        low: The lower corner of the box in which the surrogate may be used.
        high: Its upper corner.
        centre: Typical values of the parameters.
        signs: The forms to try: ±1 for a polynomial of ln(±f), and 0 for one of f itself.
        enough: The mean weighted error at which the polynomial stops growing.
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

    def fit(knees: Sequence[float], sign: float, count: int, terms: int) -> _SparseFit:
        """Fit a polynomial of about so many `terms` to the model's last `count` runs.

        `knees` says beyond what size each variable is taken logarithmically. With a `sign` of ±1
        the polynomial is of ln(±f), and with 0 it is of f.
        """
        points, f, weights = (each[-count:] for each in runs)
        u = _coordinates(runs.points, inputs, origins, np.array(knees))(points)
        if sign:
            return _orthogonal_least_squares(u, np.log(sign * f), weights * sign * f, terms, enough)
        return _orthogonal_least_squares(u, f, weights, terms, enough)

    tried: dict[tuple[tuple[float, ...], float], tuple[int, float] | tuple[int, int]] = {}

    def cost(choice: tuple[tuple[float, ...], float]) -> tuple[float, ...]:
        """Rank a choice of the surrogate's variable and output transforms by a trial fit.

        Lower is better. Fits that are accurate enough rank by their number of terms, and the rest
        come after them by their error.
        """
        if choice not in tried:
            trial = fit(*choice, REGRESSION.trial_samples, REGRESSION.trial_terms)
            tried[choice] = (0, len(trial.exponents)) if trial.error <= enough else (1, trial.error)
        return tried[choice]

    starts = [tuple(each[min(k, len(each) - 1)] for each in options) for k in range(3)]
    knees, sign = min(((start, sign) for start in starts for sign in signs), key=cost)
    for axis, choices in enumerate(options):
        others = [((*knees[:axis], knee, *knees[axis + 1 :]), sign) for knee in choices]
        knees, sign = min([(knees, sign), *others], key=cost)

    exponents, coefficients, _ = fit(knees, sign, len(runs.outputs), REGRESSION.most_terms)
    coordinates = _coordinates(runs.points, inputs, origins, np.array(knees))
    order = int(exponents.sum(axis=1).max())
    surrogate = Surrogate(
        low, high, coordinates, exponents, coefficients, order, runs=len(runs.outputs)
    )
    return surrogate, sign
