"""Coordinates in which a curved ridge is straight (randomise-then-optimise; Bardsley et al. 2014).

A parameter value is named by where its predictions lie, along the plane that touches the model at
the best fit. However the parameters bend, the likelihood of those coordinates is nearly a t.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, dot
from datafree.kernels.jit import allocation_free, entry
from datafree.kernels.likelihood import BLOCK, Likelihood, call_model
from datafree.support.arrays import Floats

SOLVED = 0.01  # standard errors
CHORD_STEPS = 5
# On the way out to a node, in standard errors: the first stride, and the shortest that is tried.
FIRST_STRIDE, LEAST_STRIDE = 1.5, 0.02
MOST_ITERATIONS = 200


class TangentPlane(NamedTuple):
    """The coordinates of θ are `project` @ (f(x, θ) − `outputs`)."""

    x: Floats  # (points, inputs)
    outputs: Floats  # (points,): at `centre`
    projection: Floats  # (p, points)
    centre: Floats  # (p,)
    cholesky: Floats  # (p, p): near the centre, θ = centre + lower @ coordinates


class Work(NamedTuple):
    terms: Floats  # (points, 1 + p)
    matrix: Floats  # (p, p)
    step: Floats
    anchor: Floats  # the last parameters that lay on the way


@allocation_free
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


@allocation_free
def _by_chords(
    likelihood: Likelihood,
    plane: TangentPlane,
    goals: Floats,
    theta: Floats,
    f: Floats,
    misses: Floats,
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
                    theta[j, m] += plane.cholesky[j, k] * misses[k, m]
            for m in range(nodes):
                moved = min(max(theta[j, m], likelihood.low[j]), likelihood.high[j])
                theta[j, m] = moved if abs(theta[j, m]) < np.inf else plane.centre[j]
        call_model(likelihood.values, plane.x, points, theta, nodes, f)
        copy(goals, misses[:p])
        for i in range(points):
            for j in range(p):
                for m in range(nodes):
                    misses[j, m] -= plane.projection[j, i] * (f[i, m] - plane.outputs[i])
        unsolved = 0
        for m in range(nodes):
            misses[p, m] = 0.0
            for j in range(p):
                misses[p, m] += misses[j, m] ** 2
            unsolved += not misses[p, m] < SOLVED**2
        if not unsolved:
            return


@allocation_free
def _newton_step(
    likelihood: Likelihood,
    plane: TangentPlane,
    goal: Floats,
    share: float,
    theta: Floats,
    work: Work,
) -> tuple[float, float]:
    """Fill the step towards `share` of the goal. Returns the squared miss, and the determinant."""
    terms, matrix, step, squares = work.terms, work.matrix, work.step, 0.0
    call_model(likelihood.gradient, plane.x, plane.outputs.size, theta, 1, terms)
    for j in range(goal.size):
        step[j] = share * goal[j]
        for k in range(goal.size):
            matrix[j, k] = 0.0
        for i in range(plane.outputs.size):
            step[j] -= plane.projection[j, i] * (terms[i, 0] - plane.outputs[i])
            for k in range(goal.size):
                matrix[j, k] += plane.projection[j, i] * terms[i, 1 + k]
        squares += step[j] ** 2
    return squares, _solve(matrix, step)


@allocation_free
def _by_continuation(
    likelihood: Likelihood,
    plane: TangentPlane,
    goal: Floats,
    stride: float,
    theta: Floats,
    work: Work,
) -> float:
    """Walk one node out along the ridge, by Newton's method over strides that adapt to its bend.

    The first `stride`, a share of the way, starts at `theta`. Returns the determinant of
    ∂coordinates/∂θ at the goal; or zero, with `theta` where the way was barred.
    """
    copy(plane.centre, work.anchor)
    reached, turn, last, length = 0.0, 0, np.inf, math.sqrt(dot(goal, goal))
    for _ in range(MOST_ITERATIONS):
        share = min(reached + stride, 1.0)
        squares, determinant = _newton_step(likelihood, plane, goal, share, theta, work)
        # A negative determinant lies beyond a fold, where the map names a second parameter value.
        if not (squares < last and 0.0 < determinant < np.inf):
            stride = (share - reached) / 2
            if stride * length < LEAST_STRIDE:
                break
            copy(work.anchor, theta)
            turn, last = 0, np.inf
        elif share == 1.0 and squares < SOLVED**2:
            return determinant
        elif share < 1.0 and turn and squares < (stride * length / 2) ** 2:
            copy(theta, work.anchor)
            reached, stride, turn, last = share, stride * (2.0 if turn < 3 else 1.0), 0, np.inf
        else:
            # The first step leaves the ridge, and each later one must come nearer to it.
            turn, last = turn + 1, 0.9 * squares if turn else np.inf
            for j in range(goal.size):
                theta[j] = min(max(theta[j] + work.step[j], likelihood.low[j]), likelihood.high[j])
    return 0.0


@entry
def parameters_at_nodes(
    likelihood: Likelihood, plane: TangentPlane, standard: Floats, with_jacobian: bool
) -> tuple[Floats, Floats]:
    """The parameters (p, nodes) at the coordinates `standard` (p, nodes), and their log weights.

    A weight is zero where there are no such parameters. Otherwise it is the volume that a node has
    in the parameters; or, without the Jacobian, the volume that it would have at the centre.
    """
    (p, total), points = standard.shape, plane.outputs.size
    result, log_volumes = np.zeros((p, total)), np.zeros(total)
    goal, at, at_centre = np.zeros(p), np.zeros(p), 0.0
    work = Work(np.zeros((points, 1 + p)), np.zeros((p, p)), np.zeros(p), np.zeros(p))
    for j in range(p):
        at_centre += math.log(plane.cholesky[j, j])
    for first in range(0, total, BLOCK):
        nodes = min(BLOCK, total - first)
        goals, theta, misses = np.zeros((p, nodes)), np.zeros((p, nodes)), np.zeros((p + 1, nodes))
        for j in range(p):
            copy(standard[j, first : first + nodes], goals[j])
        _by_chords(likelihood, plane, goals, theta, np.zeros((points, nodes)), misses)
        for m in range(nodes):
            is_near = misses[p, m] < 10 * SOLVED
            for j in range(p):
                goal[j], at[j] = goals[j, m], theta[j, m] if is_near else plane.centre[j]
            log_volumes[first + m] = at_centre
            if with_jacobian or not misses[p, m] < SOLVED**2:
                stride = 1.0 if is_near else FIRST_STRIDE / math.sqrt(dot(goal, goal))
                determinant = _by_continuation(likelihood, plane, goal, stride, at, work)
                if not determinant:
                    log_volumes[first + m] = -np.inf
                elif with_jacobian:
                    log_volumes[first + m] = -math.log(determinant)
            for j in range(p):
                result[j, first + m] = at[j]
    return result, log_volumes
