"""Slopes by central differences, where their formulas give 0 · ∞ or ∞ / ∞."""

import math
from typing import Any

import numpy as np
from numba import carray

from datafree.kernels.jit import short_loops
from datafree.kernels.likelihood import call_model
from datafree.models.routines.linking import ARRAY, COUNT, routine

# Near the cube root of the rounding error, where truncation and cancellation balance.
RELATIVE_STEP = 1e-5
STEP_AT_ZERO = 1e-4


@routine(COUNT, ARRAY, COUNT, COUNT, ARRAY, COUNT, ARRAY)
def mend_gradient(
    values: int, x_data: Any, points: int, inputs: int, theta: Any, p: int, out_data: Any
) -> None:
    """Replace the entries of a model's gradient that are not finite by central differences.

    For example, the derivative of xᵇ in b is xᵇ ln x, which is NaN at x = 0 although the true one
    is 0. `out_data` (points, 1 + p) holds the output and its derivatives in the parameters, and
    `values` is the address of the C function that evaluates the model.
    """
    short_loops()
    x, out = carray(x_data, (points, inputs)), carray(out_data, (points, 1 + p))
    nodes, f = np.empty((p, 1 + 2 * p)), np.empty(1 + 2 * p)
    for j in range(p):
        step = RELATIVE_STEP * abs(theta[j]) if theta[j] else STEP_AT_ZERO
        for m in range(1 + 2 * p):
            nodes[j, m] = theta[j]
        nodes[j, 1 + j] += step
        nodes[j, 1 + p + j] -= step
    for i in range(points):
        total = 0.0
        for j in range(1 + p):
            total += out[i, j]
        if math.isfinite(total):
            continue
        call_model(values, x[i], 1, nodes, 1 + 2 * p, f)
        is_limit = not math.isfinite(out[i, 0])
        out[i, 0] = f[0] if is_limit else out[i, 0]
        for j in range(p):
            if is_limit or not math.isfinite(out[i, 1 + j]):
                width = nodes[j, 1 + j] - nodes[j, 1 + p + j]
                out[i, 1 + j] = (f[1 + j] - f[1 + p + j]) / width
