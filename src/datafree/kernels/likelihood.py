"""The likelihood of a data set (Eq. 13), for many parameter values at once.

Every noise form is y = f + σ · w · ε with the width w = 1 − share + share · |f| / level: additive
for share 0, multiplicative for share 1, mixed between. Lognormal noise is additive on a model that
returns ln f. An unknown share is one more coordinate, its logit, after the model's parameters.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from datafree.kernels.elementary import exp, log
from datafree.kernels.jit import allocation_free, entry, inlined
from datafree.support.arrays import Floats

# Nodes and points in one call of the model: together they fit the first-level cache.
BLOCK = 256
CHUNK = 8


class Likelihood(NamedTuple):
    values: int  # the address of the model's `values`; see `models.compiled`
    gradient: int  # and of its `gradient`
    parameters: int
    noise_fraction: float  # NaN if unknown
    level: float
    largest_noise: float  # the prior's upper bound on σ
    low: Floats  # (coordinates,): the box of the flat prior, outside which no model is called
    high: Floats
    chunk: int = CHUNK  # points in one call of the model; a multiple of CHUNK


class Data(NamedTuple):
    x: Floats  # (points, inputs)
    y: Floats  # (points,)
    weight: float = 1.0  # of each point: 1/K where K data sets are pooled by Eq. 22
    sqrt_weights: Floats = np.zeros(0)  # (points,): of a weighted fit; empty if all count alike


def _call_model(
    _: Any, address: Any, x: Any, points: Any, theta: Any, nodes: Any, out: Any
) -> tuple[Any, Any]:
    """Call a model by its address, so that the kernels compile once for all models."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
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
    return data.sqrt_weights[point] if data.sqrt_weights.size else 1.0


@inlined
def logistic(logit: float) -> float:
    return 1.0 / (1.0 + exp(-logit))


@inlined
def scratch_rows(likelihood: Likelihood, data: Data) -> int:
    return 2 + min(likelihood.chunk, data.y.size)


@allocation_free
def add_misfit(
    likelihood: Likelihood, data: Data, theta: Floats, sums: Floats, scratch: Floats
) -> None:
    """Set sums[0] to Σ((y − f)/w)², and sums[1] to −Σ ln w plus the log prior, up to a constant.

    `theta` is (coordinates, nodes) and inside the box. `scratch` is (`scratch_rows`, nodes).
    """
    nodes, points = theta.shape[1], data.y.size
    squares, rest, product, shares = sums[0], sums[1], scratch[0], scratch[1]
    mixed, per_level = math.isnan(likelihood.noise_fraction), 1.0 / likelihood.level
    for m in range(nodes):
        squares[m] = rest[m] = 0.0
        shares[m] = likelihood.noise_fraction
    if mixed:
        for m in range(nodes):
            shares[m] = logistic(theta[likelihood.parameters, m])
            rest[m] = log(shares[m] * (1.0 - shares[m]))

    values, called = scratch[2:], -likelihood.chunk
    for first in range(0, points, CHUNK):
        count = min(CHUNK, points - first)
        if first == called + likelihood.chunk:
            called, asked = first, min(likelihood.chunk, points - first)
            call_model(likelihood.values, data.x[first], asked, theta, nodes, values)
        if likelihood.noise_fraction == 0.0:
            for i in range(count):
                y, f = data.y[first + i], values[first - called + i]
                weight = data.weight * sqrt_weight(data, first + i) ** 2
                for m in range(nodes):
                    squares[m] += weight * (y - f[m]) ** 2
            continue
        # One logarithm serves a whole chunk. Scaled by the data, the product stays near 1.
        for m in range(nodes):
            product[m] = 1.0
        for i in range(count):
            y, f = data.y[first + i], values[first - called + i]
            weight = data.weight * sqrt_weight(data, first + i) ** 2
            scale = 1.0 if mixed or y == 0.0 else 1.0 / abs(y)
            for m in range(nodes):
                width = 1.0 - shares[m] + shares[m] * abs(f[m]) * per_level
                squares[m] += weight * ((y - f[m]) / width) ** 2
                product[m] *= width * scale
        for m in range(nodes):
            rest[m] -= data.weight * log(product[m])


@allocation_free
def integrate_noise(likelihood: Likelihood, points: float, sums: Floats, density: Floats) -> None:
    """The log posterior from `add_misfit`'s sums, with ln σ integrated out under its flat prior.

    Where the model is far below the data, multiplicative noise has a plateau that only the bound
    on σ ends. That bound is a χ² tail, here by Wilson and Hilferty's approximation.
    """
    for m in range(density.size):
        value = sums[1, m] - 0.5 * points * log(sums[0, m])
        density[m] = value if value < np.inf else -np.inf
    spread = math.sqrt(2.0 / (9.0 * points))
    centre, bound = 1.0 - spread * spread, points * likelihood.largest_noise**2
    felt = bound * max(centre - 3.5 * spread, 0.05) ** 3
    for m in range(density.size):
        if sums[0, m] > felt:
            z = (exp(log(sums[0, m] / bound) / 3.0) - centre) / spread
            density[m] += log(0.5 * math.erfc(z / math.sqrt(2.0))) if z < 30.0 else -np.inf


@entry
def misfit(likelihood: Likelihood, data: Data, theta: Floats) -> Floats:
    """(3, nodes): the two sums of `add_misfit`, and the log posterior. `theta` is in the box."""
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
