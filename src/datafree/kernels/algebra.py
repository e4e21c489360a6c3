"""Linear algebra for small matrices, where a call to LAPACK costs more than its arithmetic."""

import math

from datafree.arrays import Floats
from datafree.kernels.jit import inlined, lean

# A pivot that has lost all but this share of its diagonal entry is rounding noise.
SINGULAR = 1e-14


@inlined
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@inlined
def copy(source: Floats, target: Floats) -> None:
    """`target[:] = source`, which numba takes seconds to compile."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@lean
def multiply(matrix: Floats, vector: Floats, product: Floats) -> None:
    for i in range(matrix.shape[0]):
        total = 0.0
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * vector[j]
        product[i] = total


@lean
def quadratic_form(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for i in range(vector.size):
        for j in range(vector.size):
            total += vector[i] * matrix[i, j] * vector[j]
    return total


@lean
def cholesky(matrix: Floats, lower: Floats) -> bool:
    """Factor `matrix` as `lower @ lower.T`. False if it is not positive definite."""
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


@lean
def invert(matrix: Floats, inverse: Floats) -> bool:
    """Invert by Gauss-Jordan elimination. False if `matrix` is not positive definite."""
    size = matrix.shape[0]
    copy(matrix, inverse)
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
