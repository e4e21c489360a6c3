"""A posterior of two parameters, made ready to draw and to compare."""

from typing import Any

import numpy as np

from datafree.support.arrays import Floats
from datafree.support.moments import describe, enclosed

MASSES = (0.95, 0.5)
BANDWIDTH = 0.35  # in standard deviations


def outline(theta: Floats, weights: Floats) -> dict[str, Any]:
    """The moments of `theta` (2, points), and `enclosed` on a `mesh`: the mass at higher density.

    The points are drawn towards their mean before they are smoothed, so the covariance is kept.
    """
    whole = describe(theta, weights, ())
    root = np.linalg.cholesky(whole["covariance"])
    standard = np.linalg.solve(root, theta - whole["mean"][:, None]) * np.sqrt(1 - BANDWIDTH**2)
    axis = np.linspace(-5, 5, 121)
    first, second = (np.exp(-0.5 * ((axis[:, None] - row) / BANDWIDTH) ** 2) for row in standard)
    density = (first * weights) @ second.T
    grid = np.array(np.meshgrid(axis, axis, indexing="ij"))
    return {
        "mean": whole["mean"],
        "sd": whole["sd"],
        "correlation": whole["correlation"][0, 1],
        "mesh": whole["mean"][:, None, None] + np.tensordot(root, grid, 1),
        "enclosed": enclosed(density / density.sum()),
    }
