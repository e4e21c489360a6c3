"""Turn an experiment's fits into a `LikelihoodTerm`, in the coordinates of the fitted curve.

A fit measures a curve, and its parameters only name that curve. A posterior that is a thin banana
in A and E is still Student's t in the curve's own coordinates, and a systematic error adds to
those. So the term measures

    u(θ, φ) = θ₀ + R⁻¹ Qᵀ √W (f(θ, φ) − f(θ₀, φ₀)),    with √W Jθ = Q R at (θ₀, φ₀),

over a sample of the lost points. θ are the p parameters that were fitted, and φ those held at φ₀.
Together they number q.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from datafree.combine.likelihood_terms import LikelihoodTerm
from datafree.inference.tempering import pivot_rows, resample
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream
from datafree.support.transform import Transform

# From points (N, inputs) and parameters (n, q) to the model (n, N), on the scale of the fit.
CurveFunction = Callable[[Floats, Floats], Floats]
# From the model's values (N,) at a fit's points to a unit offset (N,).
OffsetShape = Callable[[Floats, "DesignFit"], Floats]

# Curves are compared at a sample of the designs' points: the larger of these two numbers of them.
LEAST_NODES = 24
NODES_PER_PARAMETER = 8
# Differences step by this fraction of a conditional standard error, or of a held value.
FITTED_STEP, HELD_STEP = 1e-2, 1e-5
# A linear model is within this many standard errors of its tangent, far from the fit.
STRAIGHT = 1e-3


class DesignFit(NamedTuple):
    """The fit of one design that gives the published numbers: one component of a mixture."""

    x: Floats  # (N, inputs)
    weights: Floats  # (N,): a point's information on the curve is its weight over `scale`²
    theta: Floats  # (p,)
    covariance: Floats  # (p, p)
    scale: float  # the residual sd of least squares, and 1 where a fit has none
    dof: float  # infinite for a normal density
    probability: float


def transformed(fits: Sequence[DesignFit], old: Transform, new: Transform) -> list[DesignFit]:
    """The fits in the `new` coordinates, with their covariances carried by the delta method."""
    values = old.natural(np.array([fit.theta for fit in fits]))
    slopes = old.slopes(values) / new.slopes(values)
    factors = slopes[:, None] * slopes[..., None]
    return [
        fit._replace(theta=theta, covariance=fit.covariance * factor)
        for fit, theta, factor in zip(fits, new.coordinates(values), factors, strict=True)
    ]


def _orthonormal(columns: Floats) -> tuple[Floats, Floats]:
    """The QR factors of `columns` (…, N, p), with R's diagonal positive so that Q is smooth."""
    span, triangle = np.linalg.qr(columns)
    signs = np.sign(np.diagonal(triangle, axis1=-2, axis2=-1))
    return span * signs[..., None, :], triangle * signs[..., None]


def _differences(
    function: Callable[[Floats], Floats], theta: Floats, steps: Floats
) -> tuple[Floats, Floats]:
    """A function's values (n, r) at the parameters `theta` (n, q), and its derivatives there.

    The derivatives (n, r, steps) are forward differences with respect to the first parameters, one
    for each of the step lengths in `steps`.
    """
    count, size = theta.shape
    moves = np.vstack([np.zeros(size), steps[:, None] * np.eye(len(steps), size)])
    values = function((theta + moves[:, None]).reshape(-1, size)).reshape(len(moves), count, -1)
    return values[0], np.moveaxis(values[1:] - values[0], 0, -1) / steps


def _nodes(
    fits: Sequence[DesignFit], jacobian: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Choose a few weighted input points at which to compare an experiment's model curves.

    They stand for all the points of its designs, so that a sum of squares over those is cheap. If
    there are many they are resampled, but those that best determine the parameters, by their
    `jacobian`, are always kept. Returns the points, and the square roots of their weights.
    """
    x = np.vstack([fit.x for fit in fits])
    sizes = np.array([len(fit.x) for fit in fits])
    weights = np.concatenate([fit.weights for fit in fits])
    weights /= np.repeat(np.add.reduceat(weights, np.cumsum(sizes) - sizes) / sizes, sizes)
    masses = np.repeat([fit.probability for fit in fits] / sizes, sizes)
    order = np.lexsort(x.T[::-1])
    x, weights, masses = x[order], weights[order], masses[order]
    is_new = np.append(True, (x[1:] != x[:-1]).any(axis=1))
    distinct, index = x[is_new], np.cumsum(is_new) - 1
    mass = np.bincount(index, masses).astype(float)
    weights = np.bincount(index, masses * weights) / mass
    most = max(LEAST_NODES, NODES_PER_PARAMETER * len(fits[0].theta))
    if len(distinct) > most:
        chosen = resample(mass / mass.sum(), most, stream(0, "nodes"))
        kept = pivot_rows(np.sqrt(weights)[:, None] * jacobian(distinct))
        sampled = np.bincount(chosen, minlength=len(distinct)) / most
        sampled[kept] += mass[kept]
        mass = sampled
    return distinct[mass > 0], np.sqrt(mass * weights)[mass > 0]


class CurveCoordinates:
    """The map u(θ, φ) from parameters to coordinates in which a fit's likelihood is Student's t.

    u is the weighted least-squares projection of the curve's change on its tangent plane, so to
    first order it is the fitted parameters. The module's docstring has the equation.

    Args:
        curve: The model, as a function of the fitted parameters and then the held ones.
        fits: The fits of the experiment's designs, whose mean is θ₀.
        held: The values φ₀ at which the authors held the other parameters.
    """

    def __init__(self, curve: CurveFunction, fits: Sequence[DesignFit], held: Floats) -> None:
        """Set up the map from parameters to coordinates in which a fit's likelihood is Student's t.

        It picks a few weighted points from the designs of the `fits`, and linearises the model
        `curve` there, at the fits' mean and at the values of the parameters that the authors `held`
        fixed. Any change of the curve can then be projected by least squares on the fitted
        parameters.
        """
        masses = [fit.probability for fit in fits]
        fitted = np.average([fit.theta for fit in fits], axis=0, weights=masses)
        self.curve = curve
        self.size = len(fitted)
        self.reference = np.concatenate([fitted, held])
        self.cholesky = np.linalg.cholesky(fits[int(np.argmax(masses))].covariance)
        conditional = 1 / np.linalg.norm(np.linalg.inv(self.cholesky), axis=0)
        self.held_scale = np.where(held == 0, 1, np.abs(held))
        self.steps = np.concatenate([FITTED_STEP * conditional, HELD_STEP * self.held_scale])
        self.x, self.sqrt_weights = _nodes(fits, lambda x: self._tangent(x)[1][:, : self.size])
        (self.origin,), (slopes,) = _differences(self._weighted, self.reference[None], self.steps)
        self.span, triangle = _orthonormal(slopes[:, : self.size])
        self.inverse = np.linalg.inv(triangle)
        self.matrix = self.inverse @ self.span.T @ slopes

    def _tangent(self, x: Floats) -> tuple[Floats, Floats]:
        """The model's values (N,) at the points `x`, and its derivatives (N, q) in the parameters.

        Both are at the mean of the experiment's fits. The derivatives with respect to the fitted
        parameters are whitened by the likeliest fit's covariance.
        """
        (values,), (slopes,) = _differences(
            lambda theta: self.curve(x, theta), self.reference[None], self.steps
        )
        slopes[:, : self.size] = slopes[:, : self.size] @ self.cholesky
        return values, slopes

    def _weighted(self, theta: Floats) -> Floats:
        """The model (n, points) at parameters `theta` (n, q), weighted for least squares.

        It is evaluated at the few points that stand for the experiment's designs, and multiplied by
        the square roots of their weights.
        """
        return self.sqrt_weights * self.curve(self.x, theta)

    def __call__(self, theta: Floats) -> Floats:
        """Map parameters `theta` (n, q) to coordinates (n, p) where the likelihood is Student's t.

        The coordinates are the p estimates that a linearised least-squares fit would give for the
        model's curve at `theta`. `theta` lists the fitted parameters, and then any that the authors
        held fixed.
        """
        if len(self.reference) > self.size:
            # With Q taken at (θ, φ), u = θ₀ exactly where the authors would have refitted to.
            values, slopes = _differences(self._weighted, theta, self.steps[: self.size])
            along = np.vecmat(values - self.origin, _orthonormal(slopes)[0])
        else:
            # A change that leaves the tangent plane counts against θ at its whole length.
            change = self._weighted(theta) - self.origin
            along = change @ self.span
            length = np.linalg.norm(along, axis=1, keepdims=True)
            along *= np.linalg.norm(change, axis=1, keepdims=True) / np.where(length, length, 1)
        return self.reference[: self.size] + along @ self.inverse.T

    def nonlinear(self, theta: Floats) -> tuple[Floats, Floats]:
        """The nonlinear part of the map from parameters to a fitted curve's coordinates.

        Returns the map less its linear part at `theta` (n, q), and the derivatives of that with
        respect to `theta`. An experiment's likelihood adds it to its linear prediction.
        """
        value, slope = _differences(self, theta, self.steps)
        return value - theta @ self.matrix.T, slope - self.matrix

    @property
    def is_linear(self) -> bool:
        """Whether the model is in effect linear in its parameters, which makes sampling cheaper.

        The curve's coordinates are compared with their linear approximation at random parameters
        some 30 standard errors from the fit.
        """
        moves = stream(0, "probes").standard_normal((8, len(self.reference)))
        moves[:, : self.size] = 30 * moves[:, : self.size] @ self.cholesky.T
        moves[:, self.size :] *= self.held_scale
        with np.errstate(all="ignore"):
            left = self(self.reference + moves) - self.reference[: self.size]
            expected = np.linalg.solve(self.cholesky, self.matrix @ moves.T)
            error = np.linalg.solve(self.cholesky, left.T) - expected
        return bool(np.all(np.abs(error) < STRAIGHT * (1 + 1e-3 * np.abs(expected).max(axis=0))))

    def responses(
        self, fits: Sequence[DesignFit], shape: OffsetShape
    ) -> tuple[Floats, Floats, Floats]:
        """How each of K designs' estimates respond to held parameters and to a systematic offset.

        The held parameters are those that the authors fixed instead of fitting. Three arrays are
        returned. The first (K, p, q − p) is how far the p estimates fall as each held parameter
        rises by one. The second (K, p) is their shift under a unit offset of this `shape`. The
        third (K,) is the standard error of the curve's overall level, in that unit.
        """
        x = np.vstack([fit.x for fit in fits])
        p = self.size
        values, slopes = self._tangent(x)
        ends = np.cumsum([len(fit.x) for fit in fits])
        grams = []
        for fit, end in zip(fits, ends, strict=True):
            own = slice(end - len(fit.x), end)
            columns = np.column_stack([slopes[own], shape(values[own], fit)])
            grams.append(columns.T * fit.weights @ columns)
        gram = np.array(grams)
        moved = self.cholesky @ np.linalg.solve(gram[:, :p, :p], gram[:, :p, p:])
        level_se = np.array([fit.scale for fit in fits]) / np.sqrt(gram[:, -1, -1])
        return moved[..., :-1], moved[..., -1], level_se


def likelihood_term_of(
    name: str,
    indices: Ints,
    curve: CurveFunction,
    fits: Sequence[DesignFit],
    held: Floats,
    shape: OffsetShape,
) -> LikelihoodTerm:
    """Build an experiment's likelihood term, with one Student component for each design's fit.

    Args:
        name: The experiment's name.
        indices: Where its parameters are among all the study's: the fitted ones, then those held.
        curve: Its model, as a function of the parameters in that order.
        fits: The fits of its designs.
        held: The values at which its authors held the parameters that they did not fit.
        shape: The function that gives a unit systematic offset at a fit's points.
    """
    coordinates = CurveCoordinates(curve, fits, held)
    size = coordinates.size
    to_held, offset, level_se = coordinates.responses(fits, shape)
    location = np.array([fit.theta for fit in fits])
    covariance = np.array([fit.covariance for fit in fits])
    is_linear = coordinates.is_linear
    if not is_linear:
        theta = np.column_stack([location, np.tile(held, (len(fits), 1))])
        location, slopes = _differences(coordinates, theta, coordinates.steps[:size])
        covariance = slopes @ covariance @ slopes.mT
    matrix = np.concatenate([np.broadcast_to(np.eye(size), covariance.shape), to_held], axis=2)
    # The nonlinear part leaves out the nodes' linear part, so that each design has its own.
    shared = np.zeros_like(coordinates.matrix) if is_linear else coordinates.matrix
    return LikelihoodTerm.of(
        name,
        indices,
        location + (matrix - shared)[:, :, size:] @ held,
        covariance,
        matrix=matrix,
        dof=[fit.dof for fit in fits],
        weights=[fit.probability for fit in fits],
        offset=offset,
        level_se=level_se,
        nonlinear=None if is_linear else coordinates.nonlinear,
    )
