"""Coordinates in which a curved ridge is straight (randomise-then-optimise; Bardsley et al. 2014).

A parameter value is named by where its predictions lie, along the plane that touches the model at
the best fit. However the parameters bend, the likelihood of those coordinates is nearly a t.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.algebra import copy
from datafree.kernels.jit import entry, lean
from datafree.kernels.likelihood import BLOCK, Likelihood, call_model

SOLVED = 0.01  # standard errors
CHORD_STEPS = 5
LONGEST_STRIDE = 1.5
MOST_STRIDES, MOST_ITERATIONS = 8, 24


class Plane(NamedTuple):
    """The coordinates of θ are `project` @ (f(x, θ) − `outputs`)."""

    x: Floats  # (points, inputs)
    outputs: Floats  # (points,): at `centre`
    project: Floats  # (p, points)
    centre: Floats  # (p,)
    lower: Floats  # (p, p): near the centre, θ = centre + lower @ coordinates


@lean
def _solve(matrix: Floats, vector: Floats) -> float:
    """Overwrite `vector` by matrix⁻¹ vector, with partial pivoting. Returns the determinant."""
    size, determinant = vector.size, 1.0
    for k in range(size):
        pivot = k
        for i in range(k + 1, size):
            pivot = i if abs(matrix[i, k]) > abs(matrix[pivot, k]) else pivot
        for j in range(size):
            matrix[k, j], matrix[pivot, j] = matrix[pivot, j], matrix[k, j]
        vector[k], vector[pivot] = vector[pivot], vector[k]
        determinant *= matrix[k, k] if pivot == k else -matrix[k, k]
        for i in range(k + 1, size):
            factor = matrix[i, k] / matrix[k, k]
            vector[i] -= factor * vector[k]
            for j in range(k, size):
                matrix[i, j] -= factor * matrix[k, j]
    for k in range(size - 1, -1, -1):
        for j in range(k + 1, size):
            vector[k] -= matrix[k, j] * vector[j]
        vector[k] /= matrix[k, k]
    return determinant


@lean
def _by_chords(
    likelihood: Likelihood, plane: Plane, goals: Floats, theta: Floats, f: Floats, misses: Floats
) -> None:
    """Step a block of nodes together, with the centre's Jacobian. Fills `misses` and its norm."""
    (p, nodes), points = theta.shape, plane.outputs.size
    copy(goals, misses[:p])
    for j in range(p):
        for m in range(nodes):
            theta[j, m] = plane.centre[j]
    for _ in range(CHORD_STEPS):
        for j in range(p):
            for k in range(j + 1):
                for m in range(nodes):
                    theta[j, m] += plane.lower[j, k] * misses[k, m]
            for m in range(nodes):
                moved = min(max(theta[j, m], likelihood.low[j]), likelihood.high[j])
                theta[j, m] = moved if abs(theta[j, m]) < np.inf else plane.centre[j]
        call_model(likelihood.values, plane.x, points, theta, nodes, f)
        copy(goals, misses[:p])
        for i in range(points):
            for j in range(p):
                for m in range(nodes):
                    misses[j, m] -= plane.project[j, i] * (f[i, m] - plane.outputs[i])
        unsolved = 0
        for m in range(nodes):
            misses[p, m] = 0.0
            for j in range(p):
                misses[p, m] += misses[j, m] ** 2
            unsolved += not misses[p, m] < SOLVED**2
        if not unsolved:
            return


@lean
def _by_newton(
    likelihood: Likelihood,
    plane: Plane,
    goal: Floats,
    strides: int,
    theta: Floats,
    terms: Floats,
    matrix: Floats,
    step: Floats,
) -> float:
    """Walk one node out from `theta` in strides, which keeps it near the ridge.

    Returns the determinant of ∂coordinates/∂θ there, or zero if it finds no such θ in the box.
    """
    p, points, last, stalls = goal.size, plane.outputs.size, np.inf, 0
    for iteration in range(MOST_ITERATIONS):
        call_model(likelihood.gradient, plane.x, points, theta, 1, terms)
        share, squares = min((iteration + 1) / strides, 1.0), 0.0
        for j in range(p):
            step[j] = share * goal[j]
            for k in range(p):
                matrix[j, k] = 0.0
            for i in range(points):
                step[j] -= plane.project[j, i] * (terms[i, 0] - plane.outputs[i])
                for k in range(p):
                    matrix[j, k] += plane.project[j, i] * terms[i, 1 + k]
            squares += step[j] ** 2
        determinant = _solve(matrix, step)
        if share == 1.0 and squares < SOLVED**2:
            # A negative one lies beyond a fold, where the map names a second parameter value.
            return determinant if determinant > 0.0 else 0.0
        stalls += iteration >= strides and not squares < last
        if stalls > 2 or not (squares < np.inf and 0.0 < abs(determinant) < np.inf):
            break
        last = squares
        for j in range(p):
            theta[j] = min(max(theta[j] + step[j], likelihood.low[j]), likelihood.high[j])
    return 0.0


@entry
def unbend(
    likelihood: Likelihood, plane: Plane, standard: Floats, with_jacobian: bool
) -> tuple[Floats, Floats]:
    """The parameters (p, nodes) at the coordinates `standard` (p, nodes), and their log weights.

    A weight is zero where there are no such parameters. Otherwise it is the volume that a node has
    in the parameters; or, without the Jacobian, the volume that it would have at the centre.
    """
    (p, total), points = standard.shape, plane.outputs.size
    result, log_volumes = np.zeros((p, total)), np.zeros(total)
    goal, at, step = np.zeros(p), np.zeros(p), np.zeros(p)
    terms, matrix, at_centre = np.zeros((points, 1 + p)), np.zeros((p, p)), 0.0
    for j in range(p):
        at_centre += math.log(plane.lower[j, j])
    for first in range(0, total, BLOCK):
        nodes = min(BLOCK, total - first)
        goals, theta, misses = np.zeros((p, nodes)), np.zeros((p, nodes)), np.zeros((p + 1, nodes))
        for j in range(p):
            copy(standard[j, first : first + nodes], goals[j])
        _by_chords(likelihood, plane, goals, theta, np.zeros((points, nodes)), misses)
        for m in range(nodes):
            is_near, length = misses[p, m] < 10 * SOLVED, 0.0
            for j in range(p):
                goal[j], at[j] = goals[j, m], theta[j, m] if is_near else plane.centre[j]
                length += goal[j] ** 2
            log_volumes[first + m] = at_centre
            if with_jacobian or not misses[p, m] < SOLVED**2:
                strides = 1 if is_near else min(1 + int(length**0.5 / LONGEST_STRIDE), MOST_STRIDES)
                determinant = _by_newton(likelihood, plane, goal, strides, at, terms, matrix, step)
                if not determinant:
                    log_volumes[first + m] = -np.inf
                elif with_jacobian:
                    log_volumes[first + m] = -math.log(determinant)
            for j in range(p):
                result[j, first + m] = at[j]
    return result, log_volumes
