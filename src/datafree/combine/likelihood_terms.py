"""The factor that one experiment, or one prior, contributes to the combined posterior."""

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
    """One experiment's likelihood, or one prior, as a mixture of K multivariate Student densities.

    It measures r functions of q of the parameters:

        L(θ) = Σₖ weightsₖ · t(matrixₖ θ + nonlinear(θ); locationₖ, covarianceₖ, dofₖ)

    A plain fit measures its own parameters, so its matrix is the identity. One that held φ at φ₀
    measures θ + G (φ − φ₀), with G = (JθᵀWJθ)⁻¹ JθᵀWJφ. That is normalised in θ at every φ, so it
    does not narrow φ. Build one with `LikelihoodTerm.of`.
    """

    name: str
    parameters: Ints  # (q,): their indices among all the parameters
    location: Floats  # (K, r)
    covariance: Floats  # (K, r, r): Student's scale matrix, s² (JᵀWJ)⁻¹
    matrix: Floats  # (K, r, q)
    dof: Floats  # (K,): N − p, or inf for a normal density
    weights: Floats  # (K,), summing to 1
    offset: Floats  # (K, r): how the location moves if the whole curve rises by one unit
    level_se: Floats  # (K,): the standard error of the curve's level, in that unit
    stated: tuple[float, float]  # the sds of a normal offset and tilt that are known
    inferred: bool  # whether it also has a systematic error of unknown size
    nonlinear: NonlinearPart | None
    # For a prior that is stated on another scale than θ's: the power of the Jacobian of
    # `nonlinear` that makes it a density on the stated scale.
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
        level_se: ArrayLike | None = None,
        stated: tuple[float, float] = (0.0, 0.0),
        inferred: bool = True,
        nonlinear: NonlinearPart | None = None,
    ) -> Self:
        """Build one experiment's likelihood, or one prior, as a mixture of Student densities.

        Each component has a `location`, a `covariance` and `dof`, and is a density of `matrix` · θ
        plus any `nonlinear` part. An argument that lacks the mixture's axis holds for all
        components. By default the term is a normal density of the parameters themselves. `offset`
        is how the location moves under a unit systematic offset; without it the term has no
        systematic error.
        """
        indices = np.atleast_1d(np.asarray(parameters, dtype=np.int64))
        centres = np.atleast_2d(location)
        covariances = np.asarray(covariance, dtype=float)
        size = centres.shape[1]
        count = max(len(centres), covariances.size // size**2)

        def each(array: ArrayLike, *shape: int) -> Floats:
            return np.broadcast_to(np.asarray(array, dtype=float), (count, *shape))

        covariances = each(covariances, size, size)
        shift = each(0.0 if offset is None else offset, size)
        if level_se is None and offset is not None:
            whitened = np.linalg.solve(np.linalg.cholesky(covariances), shift[..., None])
            level_se = 1 / np.linalg.norm(whitened[..., 0], axis=1)
        return cls(
            name=name,
            parameters=indices,
            location=each(centres, size),
            covariance=covariances,
            matrix=each(np.eye(size) if matrix is None else matrix, size, len(indices)),
            dof=each(dof),
            weights=each(weights) / each(weights).sum(),
            offset=shift,
            level_se=each(np.inf if level_se is None else level_se),
            stated=stated,
            inferred=inferred and offset is not None,
            nonlinear=nonlinear,
        )

    @property
    def size(self) -> int:
        """The number r of quantities that the term measures."""
        return self.location.shape[1]

    def averaged(self) -> Self:
        """Approximate this likelihood, a mixture of Student densities, by one normal density.

        It has the components' mean location and covariance, and serves where one typical fit is
        enough.
        """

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
            level_se=np.exp(mean(np.log(self.level_se))),
        )

    def linearised(self, theta: Floats) -> Self:
        """This likelihood with its prediction linearised in the parameters at `theta` (P,)."""
        if self.nonlinear is None:
            return self
        own = theta[self.parameters]
        (value,), (slope,) = self.nonlinear(own[None])
        location = self.location - value + slope @ own
        return replace(self, location=location, matrix=self.matrix + slope, nonlinear=None)

    def in_unit(self, unit: float) -> Self:
        """This likelihood with the unit of its systematic errors multiplied by `unit`.

        That lets experiments of different sizes share one relative scale of systematic error.
        """
        return replace(self, offset=self.offset * unit, level_se=self.level_se / unit)

    def without_systematic(self) -> Self:
        """This likelihood with no systematic error, as a fixed-effect analysis has it."""
        return replace(self, stated=(0.0, 0.0), inferred=False)

    def whitening(self) -> Floats:
        """The matrices T (K, r, r) that whiten the residuals of this likelihood's K components.

        So T · covariance · Tᵀ = I. T is also rotated so that a systematic offset moves only the
        first whitened residual, and tilts move the others. The systematic errors then add
        independent variances to the residuals.
        """
        inverse_cholesky = np.linalg.inv(np.linalg.cholesky(self.covariance))
        axes, length = np.linalg.qr(inverse_cholesky @ self.offset[..., None], mode="complete")
        return np.where(length[:, :1] < 0, -1, 1) * axes.mT @ inverse_cholesky

    def log_density(self, theta: Floats, chosen: Ints) -> Floats:
        """The log likelihood (n,) at `theta` (n, P), with no systematic error.

        Only the `chosen` components are summed, and their weights are not renormalised.
        """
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
