"""The likelihood of a data set (Eq. 13), for many parameter values at once.

Every noise form is y = f + σ · w · ε, with the width w = 1 − φ + φ · |f| / level for the noise
fraction φ: additive for φ = 0, multiplicative for φ = 1, mixed between. Lognormal noise is additive
on a model that returns ln f. The coordinates are the model's parameters and then, if φ is unknown,
its logit. A node is one vector of coordinates.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from datafree.kernels.elementary import exp, log, logistic, square
from datafree.kernels.jit import allocation_free, entry, inlined, short_loops
from datafree.support.arrays import Floats

# Nodes and points in one call of the model: together they fit the first-level cache.
BLOCK = 256
CHUNK = 8


class Likelihood(NamedTuple):
    """A model, its noise and the prior's bounds: all that a data posterior needs but the data."""

    values: int  # the address of the model's `values`; see `models.compiled`
    gradient: int  # and of its `gradient`
    parameters: int  # p, how many the model has
    noise_fraction: float  # NaN if unknown
    level: float  # the |f| at which the width w is 1 for every noise fraction
    largest_noise: float  # the prior's upper bound on σ
    low: Floats  # (coordinates,): the box of the flat prior, outside which no model is called
    high: Floats
    chunk: int = CHUNK  # points in one call of the model; a multiple of CHUNK


class Data(NamedTuple):
    """A data set as the kernels take it: inputs, outcomes and the weights of its points."""

    x: Floats  # (points, inputs)
    y: Floats  # (points,)
    weight: float = 1.0  # of each point: 1/K where K data sets are pooled by Eq. 22
    sqrt_weights: Floats = np.zeros(0)  # (points,): of a weighted fit; empty if all count alike


def _call_model(
    _: Any, address: Any, x: Any, points: Any, theta: Any, nodes: Any, out: Any
) -> tuple[Any, Any]:
    """Call a model by its address, so that the kernels compile once for all models."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        """Emit the LLVM call, in which each array is passed as the pointer to its data."""
        passed = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args[1:], arguments[1:], strict=True)
        ]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in passed])
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), passed)

    return types.void(types.int64, x, types.int64, theta, types.int64, out), generate


call_model: Any = intrinsic(_call_model)


@inlined
def sqrt_weight(data: Data, point: int) -> float:
    """The square root of one point's weight in a weighted fit, or 1 if the fit has no weights."""
    return data.sqrt_weights[point] if data.sqrt_weights.size else 1.0


@inlined
def scratch_rows(likelihood: Likelihood, data: Data) -> int:
    """How many rows of scratch space `add_misfit` needs to compute a data set's likelihood."""
    return 2 + min(likelihood.chunk, data.y.size)


@allocation_free
def add_misfit(
    likelihood: Likelihood, data: Data, theta: Floats, sums: Floats, scratch: Floats
) -> None:
    """Compute the two sums over points that give the data posterior, at many parameter values.

    It sets sums[0] to Σ((y − f)/w)², where w is the relative size of a point's noise, and sums[1]
    to −Σ ln w plus the log prior, up to a constant. Each column (node) of `theta` is a vector of
    coordinates within the prior's bounds. `scratch` is (`scratch_rows`, nodes).
    """
    nodes, points = theta.shape[1], data.y.size
    squares, log_factors, product, fractions = sums[0], sums[1], scratch[0], scratch[1]
    is_mixed = math.isnan(likelihood.noise_fraction)
    per_level = 1.0 / likelihood.level
    for m in range(nodes):
        squares[m] = log_factors[m] = 0.0
        fractions[m] = likelihood.noise_fraction
    if is_mixed:
        for m in range(nodes):
            fractions[m] = logistic(theta[likelihood.parameters, m])
            log_factors[m] = log(fractions[m] * (1.0 - fractions[m]))

    values = scratch[2:]
    first_evaluated = -likelihood.chunk
    for first in range(0, points, CHUNK):
        count = min(CHUNK, points - first)
        if first == first_evaluated + likelihood.chunk:
            first_evaluated, evaluated = first, min(likelihood.chunk, points - first)
            call_model(likelihood.values, data.x[first], evaluated, theta, nodes, values)
        if likelihood.noise_fraction == 0.0:
            for i in range(count):
                y, f = data.y[first + i], values[first - first_evaluated + i]
                weight = data.weight * square(sqrt_weight(data, first + i))
                for m in range(nodes):
                    squares[m] += weight * square(y - f[m])
            continue
        # One logarithm serves a whole chunk. Scaled by the data, the product stays near 1.
        for m in range(nodes):
            product[m] = 1.0
        for i in range(count):
            y, f = data.y[first + i], values[first - first_evaluated + i]
            weight = data.weight * square(sqrt_weight(data, first + i))
            scale = 1.0 if is_mixed or y == 0.0 else 1.0 / abs(y)
            for m in range(nodes):
                width = 1.0 - fractions[m] + fractions[m] * abs(f[m]) * per_level
                squares[m] += weight * square((y - f[m]) / width)
                product[m] *= width * scale
        for m in range(nodes):
            log_factors[m] -= data.weight * log(product[m])


@allocation_free
def integrate_noise(likelihood: Likelihood, points: float, sums: Floats, density: Floats) -> None:
    """Fill `density` with the log data posterior, with ln σ integrated out under its flat prior.

    `sums` are those of `add_misfit`. The prior's upper bound on σ contributes a χ² tail
    probability, here by Wilson and Hilferty's approximation. Without it, under multiplicative
    noise, the posterior would stay flat where the model is far below the data.
    """
    for m in range(density.size):
        value = sums[1, m] - 0.5 * points * log(sums[0, m])
        density[m] = value if value < np.inf else -np.inf
    spread = math.sqrt(2.0 / (9.0 * points))
    centre, bound = 1.0 - spread * spread, points * square(likelihood.largest_noise)
    cube_root = max(centre - 3.5 * spread, 0.05)
    least_affected = bound * (cube_root * square(cube_root))
    for m in range(density.size):
        if sums[0, m] > least_affected:
            z = (exp(log(sums[0, m] / bound) / 3.0) - centre) / spread
            density[m] += log(0.5 * math.erfc(z / math.sqrt(2.0))) if z < 30.0 else -np.inf


@entry
def misfit(likelihood: Likelihood, data: Data, theta: Floats) -> Floats:
    """The sum of squared residuals and the log data posterior at each column of `theta`.

    The result is (3, nodes): the two sums of `add_misfit`, and then the log posterior. `theta` must
    be inside the prior's box.
    """
    short_loops()
    coordinates, total = theta.shape
    result = np.zeros((3, total))
    for first in range(0, total, BLOCK):
        nodes = min(BLOCK, total - first)
        block, sums = np.zeros((coordinates, nodes)), np.zeros((3, nodes))
        for j in range(coordinates):
            for m in range(nodes):
                block[j, m] = theta[j, first + m]
        add_misfit(likelihood, data, block, sums, np.empty((scratch_rows(likelihood, data), nodes)))
        integrate_noise(likelihood, data.y.size * data.weight, sums, sums[2])
        for j in range(3):
            for m in range(nodes):
                result[j, first + m] = sums[j, m]
    return result
