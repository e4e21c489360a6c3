"""Reducing a published correlation to a few points, with which a mechanism can be compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtri

from datafree.inference.conclude import StudyResult
from datafree.inference.problem import Problem
from datafree.support.arrays import Floats, Ints


@dataclass(frozen=True)
class ReductionSettings:
    """The constants with which a correlation is reduced to a few points."""

    # Each point costs a simulation, so only a few stand for the correlation's designs.
    points_per_coefficient: int = 3
    most_points: int = 40
    # The points are chosen from this many designs of each chain, spaced evenly along it.
    designs_per_chain: int = 25
    # The posterior's shape is estimated from at most this many samples, in this many iterations.
    samples: int = 8000
    shape_iterations: int = 30
    # The normal that stands for the posterior has this central region in common with it.
    coverage: float = 0.9


REDUCTION = ReductionSettings()


class ReducedCorrelation(NamedTuple):
    """A few points on a correlation's curve, and the combinations of them that were measured.

    `projection` takes the residuals in ln(value) at the points to independent errors of sd 1.
    """

    x: Floats  # (points, inputs)
    log_values: Floats
    projection: Floats  # (coefficients, points)


def representatives(x: Floats, weights: Floats, count: int) -> tuple[Ints, Floats]:
    """Choose at most `count` of the weighted support points `x` to stand for all of them.

    The cluster with the greatest weighted scatter along one input is split at its mean, again and
    again. Returns the index of each cluster's most central point, and each cluster's total weight.
    """
    scaled = (x - x.min(axis=0)) / np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1)

    def offsets(group: Ints) -> Floats:
        """Each point of a cluster less the cluster's weighted mean, in scaled inputs."""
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
    """The matrix that transforms posterior samples of coefficients to roughly standard normal ones.

    `misses` is (coefficients, samples), each sample less the posterior's centre. A fit to few
    points has a posterior without a variance, so the shape is Tyler's estimate of scatter. The
    scale gives the samples the same central 90% region as a standard normal.
    """
    size = len(misses)
    matrix = np.diag(1 / np.median(abs(misses), axis=1))
    for _ in range(REDUCTION.shape_iterations):
        directions = matrix @ misses
        directions /= np.maximum(np.linalg.norm(directions, axis=0), 1e-12)
        shape = size * directions @ directions.T / misses.shape[1]
        matrix = solve_triangular(np.linalg.cholesky(shape), matrix, lower=True)
    radius = np.quantile(np.linalg.norm(matrix @ misses, axis=0), REDUCTION.coverage)
    return matrix * np.sqrt(chdtri(size, 1 - REDUCTION.coverage)) / radius


def reduce_fit(
    problem: Problem, outcome: StudyResult, to_log: Callable[[Floats], Floats]
) -> ReducedCorrelation:
    """Reduce a published fit of delays or flame speeds to a few points for a mechanism to match.

    Each point costs a simulation. A projection of the mechanism's residuals at the points then
    stands for the likelihood of the lost data. The fitted formula is called a correlation.

    The points stand for the recovered designs, and have their weights W. Fitting the correlation's
    form to residuals r in ln(value) at the points changes its orthogonalised coefficients by QᵀW^½
    r, where Q is an orthonormal basis of W^½ times the curve's gradient. The projection is

        P = S Qᵀ W^½,

    where S whitens those coefficients under the posterior, so that P r is roughly standard normal.

    Args:
        problem: The correlation's experiment, as it was prepared for sampling.
        outcome: Its data sets and its posterior samples.
        to_log: Takes the model's y to ln(value), and refuses a y that cannot be meant.
    """
    assert outcome.samples is not None
    noise = problem.nominal.noise
    samples = outcome.samples[: REDUCTION.samples]
    designs = [
        sets.data(index)
        for sets in outcome.sets
        for index in np.linspace(0, len(sets.sample_sizes) - 1, REDUCTION.designs_per_chain).astype(
            int
        )
    ]
    x = np.concatenate([each.x for each in designs])
    f = problem.model.values(x, problem.nominal.theta[:, None])[:, 0]

    def log_slopes(f: Floats) -> Floats:
        """The derivative of ln(delay or flame speed) with respect to the linear predictor f.

        It is found by a forward difference.
        """
        step = 1e-6 * np.where(f, abs(f), 1)
        return (to_log(noise.observable(f + step)) - to_log(noise.observable(f))) / step

    stated = np.concatenate([each.sqrt_weights for each in designs])
    sqrt_weights = (stated if len(stated) else 1) / noise.widths(f)
    count = min(REDUCTION.points_per_coefficient * samples.shape[1], REDUCTION.most_points)
    chosen, weights = representatives(x, (sqrt_weights / log_slopes(f)) ** 2, count)

    curves = problem.model.values(x[chosen], problem.transform.coordinates(samples).T.copy())
    centre = np.median(curves, axis=1)
    slopes = log_slopes(centre)[:, None]
    sqrt_weights = np.sqrt(weights)[:, None]
    gradient = (
        sqrt_weights * slopes * problem.model.gradient(x[chosen], problem.nominal.theta)[:, 1:]
    )
    span = np.linalg.qr(gradient)[0]
    fit = (sqrt_weights * span).T  # from misses in ln(value) to changes of orthogonal coefficients
    projection = whitener(fit @ (slopes * (curves - centre[:, None]))) @ fit
    return ReducedCorrelation(x[chosen], to_log(noise.observable(centre)), projection)
