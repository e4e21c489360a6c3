"""Statistics of weighted points."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from datafree.support.arrays import Floats

LEVELS = (0.025, 0.05, 0.16, 0.25, 0.5, 0.75, 0.84, 0.95, 0.975)


def quantiles(values: Floats, weights: Floats, levels: Sequence[float]) -> Floats:
    """The weighted quantiles of each row of `values` (rows, points), as (levels, rows).

    They are interpolated linearly, with each point's weight centred on it.
    """
    result = np.empty((len(levels), len(values)))
    for index, row in enumerate(values):
        order = np.argsort(row)
        below = np.cumsum(weights[order]) - weights[order] / 2
        result[:, index] = np.interp(levels, below / weights.sum(), row[order])
    return result


def sample_quantiles(draws: Floats, levels: Sequence[float]) -> Floats:
    """The quantiles of equally weighted `draws` along their first axis, interpolated linearly.

    They equal `np.quantile`'s, but NumPy sorts several times as fast as it selects a few ranks.
    """
    ordered, ranks = np.sort(draws.T).T, np.multiply(levels, len(draws) - 1)
    below, above = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
    result = below + ((above - below).T * (ranks % 1)).T
    return np.where(np.isnan(ordered[-1]), np.nan, result)


def mean_ranks(values: Floats) -> Floats:
    """Each value's rank among all of them, from 1. Tied values have their mean rank."""
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[which].reshape(values.shape)


def enclosed(masses: Floats) -> Floats:
    """For each cell of a grid of probabilities, the sum of its own and those of all denser cells.

    Its contours bound the credible regions of highest density.
    """
    order = np.argsort(masses, axis=None)[::-1]
    result = np.empty(masses.size)
    result[order] = np.cumsum(masses.ravel()[order])
    return result.reshape(masses.shape)


def correlation(covariance: Floats) -> Floats:
    """The correlation matrix of a covariance matrix, or of each in a stack."""
    sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    ratios = np.clip(covariance / sd[..., :, None] / sd[..., None, :], -1, 1)
    return np.where(np.eye(sd.shape[-1]), 1.0, (ratios + np.swapaxes(ratios, -1, -2)) / 2)


class SampleMoments(TypedDict):
    """The moments and quantiles of a sample, under their keys in `posterior.json`."""

    mean: Floats
    sd: Floats
    quantiles: dict[str, Floats]  # by their level, such as "0.95"
    covariance: Floats
    correlation: Floats


def mean_and_covariance(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and covariance of a sample, whose `values` are (parameters, points)."""
    weights = weights / weights.sum()
    mean = values @ weights
    scaled = (values - mean[:, None]) * np.sqrt(weights)
    return mean, scaled @ scaled.T


def describe(values: Floats, weights: Floats, levels: Sequence[float] = LEVELS) -> SampleMoments:
    """The weighted mean, sd, quantiles, covariance and correlation of a sample.

    `values` is (parameters, points).
    """
    mean, covariance = mean_and_covariance(values, weights)
    table = quantiles(values, weights, levels)
    return {
        "mean": mean,
        "sd": np.sqrt(np.diag(covariance)),
        "quantiles": {f"{level:g}": row for level, row in zip(levels, table, strict=True)},
        "covariance": covariance,
        "correlation": correlation(covariance),
    }


def gaussian_divergence(truth: Floats, other: Floats, shift: Floats | None = None) -> float:
    """The Kullback-Leibler divergence KL(truth ‖ other) between two Gaussians.

    `truth` and `other` are their covariances, and their means differ by `shift`.
    """
    ratio = np.linalg.solve(other, truth)
    apart = 0.0 if shift is None else shift @ np.linalg.solve(other, shift)
    return float(0.5 * (np.trace(ratio) - len(truth) - np.linalg.slogdet(ratio)[1] + apart))


def scatter_matrix(centred: Floats) -> Floats:
    """The covariance (…, k, k) of k variables over some points, (…, k, points), about zero."""
    return centred @ centred.mT / centred.shape[-1]


def mixing(before: Floats, after: Floats) -> Floats:
    """The matrix that turns variables with the covariance `before` into ones with `after`.

    It is lower triangular, so each variable is mixed only with those before it. Their variances
    should be about 1, or else zero both before and after.
    """
    floor = 1e-9 * np.eye(before.shape[-1])
    return np.linalg.cholesky(after + floor) @ np.linalg.inv(np.linalg.cholesky(before + floor))


def with_covariance(centred: Floats, covariance: Floats) -> Floats:
    """Mix variables (…, k, points) whose means are zero, so that they have this covariance."""
    return mixing(scatter_matrix(centred), covariance) @ centred


def positive_definite(correlations: Floats, least: float = 1e-4) -> Floats:
    """Mend correlation matrices (…, k, k), by raising each eigenvalue to about `least` or more."""
    values, vectors = np.linalg.eigh(correlations)
    return correlation(vectors * np.maximum(values, least)[..., None, :] @ vectors.mT)


def with_ridge(information: Floats) -> Floats:
    """Add a tiny multiple of the identity to matrices (…, k, k), so that none is singular."""
    ridge = 1e-12 * np.abs(information).max(axis=(-2, -1), keepdims=True) + 1e-300
    return information + ridge * np.eye(information.shape[-1])
