"""What one experiment or one prior says of the parameters, and the prior on systematic errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from datafree.support.arrays import Floats, Ints

# From parameters (n, q) to values (n, r) and their derivatives (n, r, q).
NonlinearPart = Callable[[Floats], tuple[Floats, Floats]]
# Student's t with this many degrees of freedom stands for the normal density.
NORMAL_DOF = 1e8


@dataclass(frozen=True)
class LikelihoodTerm:
    """A measurement of r functions of q of the parameters, as a mixture of K Student densities:

        L(θ) = Σₖ weightsₖ · t(matrixₖ θ + nonlinear(θ); locationₖ, covarianceₖ, dofₖ)

    A plain fit measures its own parameters, so its matrix is the identity. One that held φ at φ₀
    measures θ + G (φ − φ₀), with G = (JθᵀWJθ)⁻¹ JθᵀWJφ. That is normalised in θ at every φ, so it
    does not narrow φ. Build one with `Source.of`.
    """

    name: str
    parameters: Ints  # (q,): their places among all the parameters
    location: Floats  # (K, r)
    covariance: Floats  # (K, r, r): Student's scale matrix, s² (JᵀWJ)⁻¹
    matrix: Floats  # (K, r, q)
    dof: Floats  # (K,): N − p, or inf for a normal density
    weights: Floats  # (K,), summing to 1
    offset: Floats  # (K, r): how the location moves if the whole curve rises by one unit
    precision: Floats  # (K,): the standard error of the curve's level, in that unit
    stated: tuple[float, float]  # the sds of a normal offset and tilt that are known
    inferred: bool  # whether it also has a laboratory's error of unknown size
    nonlinear: NonlinearPart | None
    # Of a prior: its power in that parameter's prior, which makes it a density in what it measures.
    prior_power: float = 0.0

    @classmethod
    def of(
        cls,
        name: str,
        parameters: ArrayLike,
        location: ArrayLike,
        covariance: ArrayLike,
        *,
        matrix: ArrayLike | None = None,
        dof: ArrayLike = np.inf,
        weights: ArrayLike = 1.0,
        offset: ArrayLike | None = None,
        precision: ArrayLike | None = None,
        stated: tuple[float, float] = (0.0, 0.0),
        inferred: bool = True,
        nonlinear: NonlinearPart | None = None,
    ) -> Self:
        """Any array may lack the components' axis. Without `offset` it has no systematic error."""
        places = np.atleast_1d(np.asarray(parameters, dtype=np.int64))
        centres, spreads = np.atleast_2d(location), np.asarray(covariance, dtype=float)
        size = centres.shape[1]
        count = max(len(centres), spreads.size // size**2)

        def each(array: ArrayLike, *shape: int) -> Floats:
            return np.broadcast_to(np.asarray(array, dtype=float), (count, *shape))

        spreads = each(spreads, size, size)
        shift = each(0.0 if offset is None else offset, size)
        if precision is None and offset is not None:
            whitened = np.linalg.solve(np.linalg.cholesky(spreads), shift[..., None])
            precision = 1 / np.linalg.norm(whitened[..., 0], axis=1)
        return cls(
            name=name,
            parameters=places,
            location=each(centres, size),
            covariance=spreads,
            matrix=each(np.eye(size) if matrix is None else matrix, size, len(places)),
            dof=each(dof),
            weights=each(weights) / each(weights).sum(),
            offset=shift,
            precision=each(np.inf if precision is None else precision),
            stated=stated,
            inferred=inferred and offset is not None,
            nonlinear=nonlinear,
        )

    @property
    def size(self) -> int:
        """r: how many quantities it measures."""
        return self.location.shape[1]

    def averaged(self) -> Self:
        """One normal component, with the mixture's mean location and mean scale."""

        def mean(array: Floats) -> Floats:
            return np.tensordot(self.weights, array, 1)[None]

        return replace(
            self,
            location=mean(self.location),
            covariance=mean(self.covariance),
            matrix=mean(self.matrix),
            dof=np.array([np.inf]),
            weights=np.ones(1),
            offset=mean(self.offset),
            precision=np.exp(mean(np.log(self.precision))),
        )

    def linearised(self, theta: Floats) -> Self:
        """With its nonlinear part replaced by the tangent at `theta` (P,)."""
        if self.nonlinear is None:
            return self
        own = theta[self.parameters]
        (value,), (slope,) = self.nonlinear(own[None])
        location = self.location - value + slope @ own
        return replace(self, location=location, matrix=self.matrix + slope, nonlinear=None)

    def in_unit(self, unit: float) -> Self:
        """With systematic errors counted in a unit that is this many times as large."""
        return replace(self, offset=self.offset * unit, precision=self.precision / unit)

    def without_systematic(self) -> Self:
        return replace(self, stated=(0.0, 0.0), inferred=False)

    def whitening(self) -> Floats:
        """T (K, r, r), with T · covariance · Tᵀ = I, that turns `offset` along the first axis.

        The axes are then changes of the curve that are orthogonal over its points and of equal
        size: the first is its offset, and the others are its tilts.
        """
        inverse_root = np.linalg.inv(np.linalg.cholesky(self.covariance))
        axes, length = np.linalg.qr(inverse_root @ self.offset[..., None], mode="complete")
        return np.where(length[:, :1] < 0, -1, 1) * axes.mT @ inverse_root

    def log_density(self, theta: Floats, chosen: Ints) -> Floats:
        """ln L at `theta` (n, P), from the `chosen` components and with no systematic error."""
        own = theta[:, self.parameters]
        curved = self.nonlinear(own)[0] if self.nonlinear else 0.0
        whitening = self.whitening()
        dof = np.minimum(self.dof, NORMAL_DOF)
        half = (dof + self.size) / 2
        heights = gammaln(half) - gammaln(dof / 2) - self.size / 2 * np.log(np.pi * dof)
        heights += np.log(self.weights) + np.linalg.slogdet(whitening)[1]
        total = np.full(len(theta), -np.inf)
        for k in chosen:
            whitened = (own @ self.matrix[k].T + curved - self.location[k]) @ whitening[k].T
            squares = np.vecdot(whitened, whitened)
            total = np.logaddexp(total, heights[k] - half[k] * np.log1p(squares / dof[k]))
        return total
