"""What a fitted curve measured: a few points on it, and the sums of their misses that it fixes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri

from datafree.inference.conclude import Outcome
from datafree.inference.problem import Problem
from datafree.support.arrays import Floats, Ints

POINTS_PER_COEFFICIENT, MOST_POINTS = 3, 40
DESIGNS_PER_CHAIN, SAMPLES = 25, 8000
# The normal that stands for the posterior has this central region in common with it.
COVERAGE = 0.9


class Reduced(NamedTuple):
    x: Floats  # (points, inputs)
    log_values: Floats
    projection: Floats  # (coefficients, points)


def representatives(x: Floats, weights: Floats, count: int) -> tuple[Ints, Floats]:
    """At most `count` of the sites `x`, and the weight of those that each stands for."""
    scaled = (x - x.min(axis=0)) / np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)

    def offsets(group: Ints) -> Floats:
        return scaled[group] - np.average(scaled[group], axis=0, weights=weights[group])

    groups = [np.flatnonzero(weights > 0)]
    while len(groups) < count:
        scatter = np.array([weights[group] @ offsets(group) ** 2 for group in groups])
        if scatter.max() <= 1e-12 * weights.sum():
            break
        widest, along = np.unravel_index(scatter.argmax(), scatter.shape)
        group = groups.pop(widest)
        above = offsets(group)[:, along] > 0
        groups += [group[~above], group[above]]
    central = np.array([group[(offsets(group) ** 2).sum(axis=1).argmin()] for group in groups])
    order = np.lexsort(x[central].T)
    return central[order], np.array([weights[group].sum() for group in groups])[order]


def whitener(misses: Floats) -> Floats:
    """What makes the centred `misses` (coefficients, samples) roughly standard normal.

    A fit to few points has a posterior without a variance, so the shape is Tyler's estimate.
    """
    size = len(misses)
    matrix = np.diag(1 / np.median(abs(misses), axis=1))
    for _ in range(30):
        directions = matrix @ misses
        directions /= np.maximum(np.linalg.norm(directions, axis=0), 1e-12)
        shape = size * directions @ directions.T / misses.shape[1]
        matrix = solve_triangular(np.linalg.cholesky(shape), matrix, lower=True)
    radius = np.quantile(np.linalg.norm(matrix @ misses, axis=0), COVERAGE)
    return matrix * np.sqrt(chdtri(size, 1 - COVERAGE)) / radius


def reduce_fit(problem: Problem, outcome: Outcome, to_log: Callable[[Floats], Floats]) -> Reduced:
    """`to_log` takes the model's y to ln(value), and refuses a y that cannot be meant."""
    assert outcome.samples is not None
    noise, samples = problem.nominal.noise, outcome.samples[:SAMPLES]
    designs = [
        sets.data(index)
        for sets in outcome.sets
        for index in np.linspace(0, len(sets.counts) - 1, DESIGNS_PER_CHAIN).astype(int)
    ]
    x = np.concatenate([each.x for each in designs])
    f = problem.model.values(x, problem.nominal.theta[:, None])[:, 0]

    def log_slopes(f: Floats) -> Floats:
        """d ln(value) / df."""
        step = 1e-6 * np.where(f, abs(f), 1)
        return (to_log(noise.observable(f + step)) - to_log(noise.observable(f))) / step

    stated = np.concatenate([each.sqrt_weights for each in designs])
    roots = (stated if len(stated) else 1) / noise.widths(f)
    count = min(POINTS_PER_COEFFICIENT * samples.shape[1], MOST_POINTS)
    chosen, weights = representatives(x, (roots / log_slopes(f)) ** 2, count)

    curves = problem.model.values(x[chosen], problem.transform.coordinates(samples).T.copy())
    centre = np.median(curves, axis=1)
    slopes, roots = log_slopes(centre)[:, None], np.sqrt(weights)[:, None]
    gradient = roots * slopes * problem.model.gradient(x[chosen], problem.nominal.theta)[:, 1:]
    span = np.linalg.qr(gradient)[0]
    fit = (roots * span).T  # from misses in ln(value) to changes of orthogonal coefficients
    projection = whitener(fit @ (slopes * (curves - centre[:, None]))) @ fit
    return Reduced(x[chosen], to_log(noise.observable(centre)), projection)
