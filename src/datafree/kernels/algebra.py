"""Linear algebra for small matrices, where a call to LAPACK costs more than its arithmetic."""

import math
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from datafree.kernels.elementary import square
from datafree.kernels.jit import allocation_free, inlined, short_loops
from datafree.support.arrays import Floats

# A pivot that has lost all but this fraction of its diagonal entry is rounding noise.
SINGULAR = 1e-14


@inlined
def dot(a: Floats, b: Floats) -> float:
    short_loops()
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


def _copy(_: Any, source: Any, target: Any) -> Any:
    """Do `target[:] = source` for contiguous arrays. numba takes seconds to compile that slice."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        """Emit a call of `memmove`."""
        old = context.make_array(source)(context, builder, arguments[0])
        new = context.make_array(target)(context, builder, arguments[1])
        cgutils.raw_memmove(builder, new.data, old.data, old.nitems, old.itemsize)

    is_suited = source.layout == target.layout == "C" and source.dtype == target.dtype
    return (types.void(source, target), generate) if is_suited else None


copy: Any = intrinsic(_copy)


@allocation_free
def multiply(matrix: Floats, vector: Floats, product: Floats) -> None:
    """Set `product` to `matrix @ vector`."""
    short_loops()
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        product[i] = total


@allocation_free
def quadratic_form(matrix: Floats, vector: Floats) -> float:
    """The number `vector @ matrix @ vector`."""
    short_loops()
    total = 0.0
    for i in range(vector.size):
        for j in range(vector.size):
            total += vector[i] * matrix[i, j] * vector[j]
    return total


@allocation_free
def cholesky(matrix: Floats, lower: Floats) -> bool:
    """Factor `matrix` as `lower @ lower.T`. False if it is not positive definite."""
    short_loops()
    size = matrix.shape[0]
    for i in range(size):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = total / lower[j, j]
                lower[j, i] = 0.0
            elif total > SINGULAR * matrix[i, i]:
                lower[i, i] = math.sqrt(total)
            else:
                return False
    return True


@allocation_free
def invert(matrix: Floats, inverse: Floats) -> bool:
    """Fill `inverse` by Gauss-Jordan elimination. False if `matrix` is not positive definite.

    Only the lower triangle of `matrix` is read.
    """
    short_loops()
    size = matrix.shape[0]
    for i in range(size):
        for j in range(i + 1):
            inverse[i, j] = inverse[j, i] = matrix[i, j]
    for k in range(size):
        if not inverse[k, k] > SINGULAR * matrix[k, k]:
            return False
        reciprocal = 1.0 / inverse[k, k]
        inverse[k, k] = 1.0
        for j in range(size):
            inverse[k, j] *= reciprocal
        for i in range(size):
            if i != k:
                factor = inverse[i, k]
                inverse[i, k] = 0.0
                for j in range(size):
                    inverse[i, j] -= factor * inverse[k, j]
    return True


@allocation_free
def triangulate(columns: Floats, lower: Floats) -> bool:
    """Factor a Jacobian as J = Q L, with orthonormal Q, and fill `lower` with the triangle L.

    `columns` (p, points) holds J's columns, and is overwritten. Returns False if J is singular.
    Modified Gram-Schmidt keeps the digits that forming JᵀJ = LᵀL would lose.
    """
    size, points = columns.shape
    for j in range(size - 1, -1, -1):
        remaining = projected = 0.0
        for i in range(points):
            remaining += square(columns[j, i])
        for k in range(j + 1, size):
            projected += square(lower[k, j])
        if not remaining > square(SINGULAR) * (remaining + projected):
            return False
        lower[j, j] = math.sqrt(remaining)
        for k in range(j):
            overlap = 0.0
            for i in range(points):
                overlap += columns[j, i] * columns[k, i]
            lower[j, k] = overlap / lower[j, j]
            for i in range(points):
                columns[k, i] -= overlap / remaining * columns[j, i]
    return True


@allocation_free
def invert_lower(lower: Floats, inverse: Floats) -> None:
    """Fill the lower triangle of `inverse` with the inverse of a lower triangular matrix."""
    short_loops()
    for j in range(lower.shape[0]):
        inverse[j, j] = 1.0 / lower[j, j]
        for k in range(j):
            total = 0.0
            for m in range(k, j):
                total += lower[j, m] * inverse[m, k]
            inverse[j, k] = -total * inverse[j, j]
