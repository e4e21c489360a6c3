"""Coordinates in which a curved ridge is straight (randomise-then-optimise; Bardsley et al. 2014).

A parameter value is named by where its predictions lie, along the plane that touches the model at
the best fit. However the parameters bend, the likelihood of those coordinates is nearly a t.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, dot
from datafree.kernels.elementary import square
from datafree.kernels.jit import allocation_free, entry, kernel, short_loops
from datafree.kernels.likelihood import BLOCK, Likelihood, call_model
from datafree.support.arrays import Floats

# A node is solved once its coordinates miss by less than this, in standard errors.
SOLVED = 0.01
# Chord steps need no gradient and vectorise, so a node gets up to so many before Newton's method.
CHORD_STEPS = 16
# It gets no more once a step leaves this fraction of its squared miss.
STALLED = 0.8
# On the way out to a node, in standard errors: the first stride, and the shortest that is tried.
FIRST_STRIDE, LEAST_STRIDE = 1.5, 0.02
# A node that so many of Newton's steps do not reach gets no weight.
MOST_ITERATIONS = 200


class TangentPlane(NamedTuple):
    """The plane that touches the model's predictions at the best fit, and coordinates along it.

    The coordinates of θ are `projection` @ (f(x, θ) − `outputs`).
    """

    x: Floats  # (points, inputs)
    outputs: Floats  # (points,): at `centre`
    projection: Floats  # (p, points)
    centre: Floats  # (p,)
    cholesky: Floats  # (p, p): near the centre, θ = centre + cholesky @ coordinates


class NewtonWorkspace(NamedTuple):
    """The arrays that Newton's method works in, for one node at a time."""

    terms: Floats  # (points, 1 + p)
    matrix: Floats  # (p, p)
    step: Floats
    anchor: Floats  # the last parameters that lay on the way


@allocation_free
def _solve_linear(matrix: Floats, vector: Floats) -> float:
    """Overwrite `vector` by matrix⁻¹ vector, with partial pivoting. Returns the determinant."""
    short_loops()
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
def _chord_step(
    likelihood: Likelihood,
    plane: TangentPlane,
    theta: Floats,
    misses: Floats,
    goals: Floats,
    f: Floats,
) -> None:
    """Move many nodes' parameters by one step of Newton's method with the best fit's Jacobian.

    `theta`, `misses` and `goals` are (p, nodes). `misses` holds what `theta` leaves of each goal,
    and `goals` is overwritten by what the new `theta` leaves. `f` gets the model's outputs.
    """
    (p, nodes), points = theta.shape, plane.outputs.size
    for j in range(p):
        for k in range(j + 1):
            factor = plane.cholesky[j, k]
            for m in range(nodes):
                theta[j, m] += factor * misses[k, m]
        low, high, centre = likelihood.low[j], likelihood.high[j], plane.centre[j]
        for m in range(nodes):
            theta[j, m] = min(max(theta[j, m], low), high) if abs(theta[j, m]) < np.inf else centre
    call_model(likelihood.values, plane.x, points, theta, nodes, f)
    for i in range(points):
        for j in range(p):
            factor, output = plane.projection[j, i], plane.outputs[i]
            for m in range(nodes):
                goals[j, m] -= factor * (f[i, m] - output)


@kernel
def _solve_by_chords(
    likelihood: Likelihood, plane: TangentPlane, goals: Floats
) -> tuple[Floats, Floats]:
    """Seek parameters whose predictions, projected on the fit's tangent plane, equal `goals`.

    This is the cheap first attempt of randomise-then-optimise. Each chord step is taken by the
    nodes that are neither solved nor stalled. Returns the parameters (p, nodes), and the squared
    distance by which each node still misses its goal.
    """
    short_loops()
    (p, total), points = goals.shape, plane.outputs.size
    theta, misses = np.empty((p, total)), np.empty((p, total))
    squares, active = np.empty(total), np.empty(total, np.int64)
    for n in range(total):
        squares[n], active[n] = np.inf, n
        for j in range(p):
            theta[j, n], misses[j, n] = plane.centre[j], goals[j, n]
    for _ in range(CHORD_STEPS):
        kept = 0
        for first in range(0, total, BLOCK):
            nodes = min(BLOCK, total - first)
            at, old, new = np.empty((p, nodes)), np.empty((p, nodes)), np.empty((p, nodes))
            for m in range(nodes):
                n = active[first + m]
                for j in range(p):
                    at[j, m], old[j, m], new[j, m] = theta[j, n], misses[j, n], goals[j, n]
            _chord_step(likelihood, plane, at, old, new, np.empty((points, nodes)))
            for m in range(nodes):
                n, left = active[first + m], 0.0
                for j in range(p):
                    theta[j, n], misses[j, n] = at[j, m], new[j, m]
                    left += square(new[j, m])
                active[kept] = n
                kept += (square(SOLVED) <= left) & (left < STALLED * squares[n])
                squares[n] = left
        total = kept
    return theta, squares


@allocation_free
def _newton_step(
    likelihood: Likelihood,
    plane: TangentPlane,
    goal: Floats,
    fraction: float,
    theta: Floats,
    work: NewtonWorkspace,
) -> tuple[float, float]:
    """Compute one Newton step of the parameters `theta` for randomise-then-optimise sampling.

    The aim is that the model's predictions, projected on its tangent plane at the best fit, equal
    `fraction` times `goal`. The step goes to `work.step`. Returns the squared distance from that
    aim at `theta`, and the determinant of the projection's Jacobian in θ there.
    """
    short_loops()
    terms = work.terms
    matrix = work.matrix
    step = work.step
    squares = 0.0
    call_model(likelihood.gradient, plane.x, plane.outputs.size, theta, 1, terms)
    for j in range(goal.size):
        step[j] = fraction * goal[j]
        for k in range(goal.size):
            matrix[j, k] = 0.0
        for i in range(plane.outputs.size):
            step[j] -= plane.projection[j, i] * (terms[i, 0] - plane.outputs[i])
            for k in range(goal.size):
                matrix[j, k] += plane.projection[j, i] * terms[i, 1 + k]
        squares += square(step[j])
    return squares, _solve_linear(matrix, step)


@allocation_free
def _solve_by_continuation(
    likelihood: Likelihood,
    plane: TangentPlane,
    goal: Floats,
    stride: float,
    theta: Floats,
    work: NewtonWorkspace,
) -> float:
    """Find parameters whose predictions, projected on the fit's tangent plane, equal `goal`.

    This gives one draw of randomise-then-optimise where the ridge is strongly curved. It walks out
    from the best fit by Newton's method, in strides that adapt to the bend. The first `stride`, a
    fraction of the way, starts at `theta`, which gets the result. Returns the determinant of the
    projection's Jacobian in θ at the goal, or zero if the goal could not be reached.
    """
    short_loops()
    copy(plane.centre, work.anchor)
    reached = 0.0
    iteration = 0
    last_squares = np.inf
    length = math.sqrt(dot(goal, goal))
    for _ in range(MOST_ITERATIONS):
        fraction = min(reached + stride, 1.0)
        squares, determinant = _newton_step(likelihood, plane, goal, fraction, theta, work)
        # A negative determinant lies beyond a fold, where the map names a second parameter value.
        if not (squares < last_squares and 0.0 < determinant < np.inf):
            stride = (fraction - reached) / 2
            if stride * length < LEAST_STRIDE:
                break
            copy(work.anchor, theta)
            iteration, last_squares = 0, np.inf
        elif fraction == 1.0 and squares < square(SOLVED):
            return determinant
        elif fraction < 1.0 and iteration and squares < square(stride * length / 2):
            copy(theta, work.anchor)
            reached = fraction
            stride = stride * (2.0 if iteration < 3 else 1.0)
            iteration = 0
            last_squares = np.inf
        else:
            # The first step leaves the ridge, and each later one must come nearer to it.
            iteration, last_squares = iteration + 1, 0.9 * squares if iteration else np.inf
            for j in range(goal.size):
                theta[j] = min(max(theta[j] + work.step[j], likelihood.low[j]), likelihood.high[j])
    return 0.0


@entry
def parameters_at_nodes(
    likelihood: Likelihood, plane: TangentPlane, standard: Floats, with_jacobian: bool
) -> tuple[Floats, Floats]:
    """Turn standard random nodes into parameter values that follow a data posterior's ridge.

    This is randomise-then-optimise (Bardsley et al. 2014). For each node z it solves

        P (f(x, θ) − f(x, θ̂)) = z,

    where P projects on the plane that touches the model at the best fit θ̂. Returns the parameters
    (p, nodes) and their log weights. A weight is zero where there is no solution. Otherwise it is
    the volume 1 / det(P ∇f) that the node has in the parameters.

    Args:
        likelihood: The model, and the bounds on its parameters.
        plane: The tangent plane, with P and θ̂.
        standard: The nodes z (p, nodes), in standard errors.
        with_jacobian: False gives every node the volume that it would have at θ̂.
    """
    short_loops()
    (p, total), points = standard.shape, plane.outputs.size
    result, squares = _solve_by_chords(likelihood, plane, standard)
    log_volumes, at_centre = np.zeros(total), 0.0
    for j in range(p):
        at_centre += math.log(plane.cholesky[j, j])
    goal, at = np.zeros(p), np.zeros(p)
    work = NewtonWorkspace(np.zeros((points, 1 + p)), np.zeros((p, p)), np.zeros(p), np.zeros(p))
    for n in range(total):
        log_volumes[n] = at_centre
        if squares[n] < square(SOLVED) and not with_jacobian:
            continue
        is_near = squares[n] < 10 * SOLVED
        for j in range(p):
            goal[j], at[j] = standard[j, n], result[j, n] if is_near else plane.centre[j]
        stride = 1.0 if is_near else FIRST_STRIDE / math.sqrt(dot(goal, goal))
        determinant = _solve_by_continuation(likelihood, plane, goal, stride, at, work)
        if with_jacobian or not determinant:
            log_volumes[n] = -math.log(determinant) if determinant else -np.inf
        for j in range(p):
            result[j, n] = at[j]
    return result, log_volumes
