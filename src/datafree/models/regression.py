"""A sparse polynomial through scattered runs of a model, in the coordinates that suit it best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from datafree.models.surrogate import Coordinates, Surrogate, monomials
from datafree.support.arrays import Floats, Ints

HIGHEST_POWER = 16
SAMPLES_A_TERM = 2.5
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
    most_terms = min(most_terms, int(len(y) / SAMPLES_A_TERM))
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
