"""The parameters' normal posterior given a hierarchical model's latent variables.

A parameter that only one likelihood term measures, such as a laboratory's intercept, is that term's
*own*. Given the *shared* parameters, those of different terms are independent. So each term's own
block is factorised by itself, and the time is linear in the number of terms.

Shapes are those of `hierarchical_model`. A term has at most L own parameters, and S are shared.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from datafree.support.arrays import Flags, Floats, Ints, stacked

# The precision of a prior, in units of the typical posterior's, that keeps a parameter finite
# when the only term that measures it is left out.
RIDGE = 1e-8


class ParameterBlocks(NamedTuple):
    """Which parameters are each likelihood term's own, and which are shared."""

    own: Ints  # (E, L): their indices, and then padding
    is_own: Flags  # (E, L): False for that padding
    shared: Ints  # (S,)

    @classmethod
    def of(cls, measured: Sequence[Ints], separable: bool) -> Self:
        """Sort the parameters that the terms have `measured`. All are shared unless `separable`."""
        is_own = (np.bincount(np.concatenate(measured)) == 1) & separable
        own = stacked([indices[is_own[indices]] for indices in measured], fill=-1)
        return cls(own, own >= 0, np.flatnonzero(~is_own))

    @property
    def width(self) -> int:
        """The number L + S of coordinates that one term depends on."""
        return self.own.shape[1] + len(self.shared)

    def triangular(self, basis: Floats) -> Floats:
        """Rotate a covariance factor (P, P) so that a term's own parameters have own coordinates.

        The result is Cholesky's factor with the shared parameters first. A term's parameters then
        depend only on its own coordinates and on the shared ones.
        """
        order, result = np.append(self.shared, self.own[self.is_own]), np.empty_like(basis)
        result[np.ix_(order, order)] = np.linalg.qr(basis[order].T).R.T
        return result

    def columns(self, rows: Floats) -> Floats:
        """Keep the own and then the shared columns of each term's `rows` (E, any, P)."""
        own = np.take_along_axis(rows, self.own[:, None], axis=2) * self.is_own[:, None]
        return np.concatenate([own, rows[..., self.shared]], axis=2)

    def split(self, z: Floats) -> tuple[Floats, Floats]:
        """Split points (n, P) into their own coordinates (n, E, L) and the shared ones (n, S)."""
        return z[:, self.own] * self.is_own, z[:, self.shared]

    def merged(self, own: Floats, shared: Floats) -> Floats:
        """Join the terms' own coordinates (n, E, L) and the shared ones into points (n, P)."""
        z = np.empty((len(shared), self.is_own.sum() + len(self.shared)))
        z[:, self.own[self.is_own]], z[:, self.shared] = own[:, self.is_own], shared
        return z

    def orthonormal(self, jacobian: Floats) -> Floats:
        """An orthonormal basis (n, E, R, L + S) of the span of a Jacobian with these `columns`."""
        own, shared = np.split(jacobian, [self.own.shape[1]], axis=3)
        if own.size:
            padding = np.eye(own.shape[3]) * ~self.is_own[:, None]
            lower: Any = np.linalg.cholesky(own.mT @ own + padding)
            own = _solve_lower(lower, own.mT).mT
            shared = shared - own @ (own.mT @ shared)
        span = np.linalg.qr(_all_rows(shared))[0]
        return np.concatenate([own, span.reshape(shared.shape)], axis=3)


def _all_rows(blocks: Floats) -> Floats:
    """Put the terms' rows (n, E, rows, columns) below each other, (n, all rows, columns)."""
    count, terms, rows, columns = blocks.shape
    return blocks.reshape(count, terms * rows, columns)


def _solve_lower(lower: Floats, right: Floats) -> Floats:
    """Solve lower triangular systems (…, k, k) for the columns of `right` (…, k, any) at once.

    SciPy would take the systems one by one.
    """
    solution = np.empty(right.shape)
    for j in range(lower.shape[-1]):
        known = np.einsum("...i,...ik->...k", lower[..., j, :j], solution[..., :j, :])
        solution[..., j, :] = (right[..., j, :] - known) / lower[..., j, j, None]
    return solution


def _solve_transposed(lower: Floats, right: Floats) -> Floats:
    """Solve `lower`ᵀ x = `right` for vectors (…, k). Reversed, `lower`ᵀ is lower triangular too."""
    return _solve_lower(lower.mT[..., ::-1, ::-1], right[..., ::-1, None])[..., ::-1, 0]


def _add_ridge(equations: Floats, z: Floats) -> None:
    """Add the prior of `RIDGE` to normal equations (…, k, any + 1) that are linearised at `z`."""
    diagonal = np.einsum("...ii->...i", equations[..., : z.shape[-1]])
    # The second term keeps the factorisation from failing by rounding.
    diagonal += RIDGE + 1e-13 * diagonal.sum(axis=-1, keepdims=True)
    equations[..., -1] -= RIDGE * z


class ConditionalNormal(NamedTuple):
    """The normal posterior of the parameters given the latents, for each of n states.

    It is in the sampler's coordinates z. For a nonlinear model it is the Gauss–Newton approximation
    at `origin`. With the own coordinates first, its precision is F Fᵀ, where

        F = [ own    0      ]
            [ crossᵀ shared ]
    """

    blocks: ParameterBlocks
    origin: Floats  # (n, P)
    shift: Floats  # (n, P): Fᵀ (mean − origin)
    own: Floats  # (n, E, L, L): lower triangular
    cross: Floats  # (n, E, L, S)
    shared: Floats  # (n, S, S): lower triangular

    @classmethod
    def fitted(
        cls, blocks: ParameterBlocks, z: Floats, residual: Floats, jacobian: Floats, weight: Floats
    ) -> Self:
        """The parameters' normal posterior given the latent variables, by one Gauss–Newton step.

        The model is linearised at `z`, so the result is exact if it is linear:

            precision = JᵀWJ + RIDGE · I,    mean = z + precision⁻¹ (JᵀW r − RIDGE · z)

        Args:
            blocks: Which coordinates are each term's own.
            z: The points (n, P) at which the model is linearised.
            residual: The whitened residuals r (n, E, R) there.
            jacobian: The predictions' derivatives J (n, E, R, L + S), by `blocks.columns` of z.
            weight: The residuals' inverse variances W (n, E, R).
        """
        size, (own_z, shared_z) = blocks.own.shape[1], blocks.split(z)
        # With r as a last column, each product gives a block of the precision and its score.
        columns = np.concatenate([jacobian, residual[..., None]], axis=3)
        weighted = jacobian * weight[..., None]
        own_equations = weighted[..., :size].mT @ columns
        _add_ridge(own_equations, own_z)
        own: Any = np.linalg.cholesky(own_equations[..., :size])
        solved = _solve_lower(own, own_equations[..., size:])
        equations = _all_rows(weighted[..., size:]).mT @ _all_rows(columns[..., size:])
        _add_ridge(equations, shared_z)
        equations -= _all_rows(solved[..., :-1]).mT @ _all_rows(solved)
        shared: Any = np.linalg.cholesky(equations[..., :-1])
        shift = blocks.merged(solved[..., -1], _solve_lower(shared, equations[..., -1:])[..., 0])
        return cls(blocks, z, shift, own, solved[..., :-1], shared)

    @property
    def log_volume(self) -> Floats:
        """Half the log determinant (n,) of each normal's covariance, to normalise its density."""
        diagonals = (np.diagonal(part, axis1=-2, axis2=-1) for part in (self.own, self.shared))
        return -np.log(self.blocks.merged(*diagonals)).sum(axis=1)

    def standardise(self, z: Floats) -> Floats:
        """Map points `z` (n, P) to standard normal coordinates: Fᵀ (z − mean)."""
        own, shared = self.blocks.split(z - self.origin)
        own = np.einsum("neij,nei->nej", self.own, own) + self._coupling(shared)
        return self.blocks.merged(own, np.vecmat(shared, self.shared)) - self.shift

    def unstandardise(self, standard: Floats) -> Floats:
        """Map standard normal coordinates (n, P) to points z: mean + F⁻ᵀ · standard."""
        own, shared = self.blocks.split(standard + self.shift)
        shared = _solve_transposed(self.shared, shared)
        own = _solve_transposed(self.own, own - self._coupling(shared))
        return self.origin + self.blocks.merged(own, shared)

    def _coupling(self, shared: Floats) -> Floats:
        """What the shared coordinates (n, S) add to the standardised own ones, (n, E, L)."""
        return np.matvec(_all_rows(self.cross), shared).reshape(self.cross.shape[:3])
