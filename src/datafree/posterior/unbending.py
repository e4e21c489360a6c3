"""Coordinates in which a curved ridge is straight (randomise-then-optimise; Bardsley et al. 2014).

A parameter value is named by where its predictions lie, along the plane that touches the model at
the best fit. However the parameters bend, the posterior of those coordinates is nearly Student's t.
"""

from collections.abc import Callable

import numpy as np

from datafree.arrays import Floats

# From parameters (p, nodes) to the predictions (points, nodes), over their noise.
Predict = Callable[[Floats], Floats]

STEP = 1e-3  # of the central differences, in standard errors
SOLVED = 0.01
LONGEST_STRIDE = 1.5
MOST_ITERATIONS = 24


def unbend(
    predict: Predict, centre: Floats, lower: Floats, box: tuple[Floats, Floats], standard: Floats
) -> tuple[Floats, Floats]:
    """The parameters (p, nodes) at `standard` (p, nodes), and the log of the map's Jacobian.

    `lower` is the Cholesky factor of the fit's covariance. The Jacobian is zero where Newton's
    method finds no parameters inside `box`.
    """
    p, count = standard.shape
    low, high = box[0][:, None], box[1][:, None]
    offsets = STEP * np.hstack([np.zeros((p, 1)), lower, -lower])

    def terms(theta: Floats) -> Floats:
        """(points, 1 + 2p, nodes)."""
        around = np.clip((theta[:, None] + offsets[:, :, None]).reshape(p, -1), low, high)
        return predict(around).reshape(-1, 1 + 2 * p, theta.shape[1])

    def slopes(values: Floats) -> Floats:
        return (values[:, 1 : 1 + p] - values[:, 1 + p :]) / (2 * STEP)

    at_centre = terms(centre[:, None])
    project = np.linalg.pinv(slopes(at_centre)[:, :, 0])
    goals = standard + project @ at_centre[:, 0]
    theta, log_jacobian = np.tile(centre[:, None], count), np.full(count, -np.inf)
    # Each node walks out from the centre in strides, so that Newton's method stays near the ridge.
    strides = np.ceil(np.linalg.norm(standard, axis=0) / LONGEST_STRIDE).clip(1, 8)
    active = np.arange(count)
    for iteration in range(MOST_ITERATIONS):
        values = np.tensordot(project, terms(theta[:, active]), 1)
        matrices = slopes(values).transpose(2, 0, 1)
        to_go = np.maximum(1 - (iteration + 1) / strides[active], 0)
        misses = goals[:, active] - to_go * standard[:, active] - values[:, 0]
        signs, log_sizes = np.linalg.slogdet(np.nan_to_num(matrices))
        usable = (signs != 0) & np.isfinite(values).all(axis=(0, 1))
        # A negative sign lies beyond a fold, where the map names a second parameter value.
        solved = usable & (signs > 0) & (to_go == 0) & (np.abs(misses).max(axis=0) < SOLVED)
        log_jacobian[active[solved]] = -log_sizes[solved]
        going = usable & ~solved
        active = active[going]
        if not len(active):
            break
        steps = np.linalg.solve(matrices[going], misses.T[going, :, None])[:, :, 0].T
        theta[:, active] = np.clip(theta[:, active] + lower @ steps, low, high)
    return theta, log_jacobian
