"""The product of the sources' likelihoods, with their systematic errors marginalised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from datafree.combine.laboratories import Laboratories
from datafree.combine.sources import Source
from datafree.combine.stack import Bends, Stack
from datafree.support.arrays import Flags, Floats

# A direction whose singular value is below this share of the largest is not measured.
UNMEASURED = 1e-9


class UndeterminedError(ValueError):
    """The sources leave some combination of these parameters free."""

    def __init__(self, parameters: Sequence[int]) -> None:
        super().__init__(f"the sources do not determine the parameters {list(parameters)}")
        self.parameters = parameters


class Frame(NamedTuple):
    """Coordinates z, with θ = centre + basis · z, in which the posterior is about standard."""

    centre: Floats  # (P,)
    basis: Floats  # (P, P)

    def theta(self, z: Floats) -> Floats:
        return self.centre + z @ self.basis.T


@dataclass(frozen=True)
class Product:
    """p(θ) ∝ prior(θ) ∫ Πₑ Lₑ(θ, errorₑ) p(errors | τ) p(τ), for P parameters.

    The prior is flat within `bounds`. With `invariant` it is Jeffreys's, flat in what the sources
    measure, which differs only if one has a bend.
    """

    sources: Sequence[Source]
    laboratories: Laboratories | None = None
    bounds: tuple[Floats | float, Floats | float] = (-np.inf, np.inf)
    starts: Floats | None = None  # (any, P): where to look for the mode, if a source has a bend
    invariant: bool = False
    # (P,): of the log prior. It is 1 where θ is a logarithm, and the prior is flat in exp θ.
    prior_slope: Floats | float = 0.0

    @cached_property
    def stack(self) -> Stack:
        return Stack(self.sources, self.laboratories)

    @property
    def size(self) -> int:
        return 1 + max(int(source.parameters.max()) for source in self.sources)

    def contains(self, theta: Floats) -> Flags:
        return np.all((self.bounds[0] <= theta) & (theta <= self.bounds[1]), axis=-1)

    @cached_property
    def frame(self) -> Frame:
        """At the mode. Raises `UndeterminedError` if there is none."""
        with np.errstate(all="ignore"):
            start = np.zeros(self.size) if self.stack.is_linear else self._mode()
        residual, jacobian = self._least_squares(start)
        lengths = np.linalg.norm(jacobian, axis=0)
        lengths[lengths == 0] = 1
        left, singular, right = np.linalg.svd(jacobian / lengths)
        rank = np.count_nonzero(singular > UNMEASURED * singular[0])
        if rank < self.size:
            free = np.linalg.norm(right[rank:], axis=0) > 1e-3
            raise UndeterminedError(np.flatnonzero(free).tolist())
        basis = right.T / singular / lengths[:, None]
        if self.stack.is_linear:
            start = np.clip(basis @ (residual @ left[:, :rank]), *self.bounds)
        return Frame(start, basis)

    def log_prior(self, theta: Floats, bends: Bends | None) -> Floats:
        """At `theta` (n, P), beyond what the sources' densities count."""
        total = np.sum(self.prior_slope * theta, axis=1)
        if bends is None:
            return total
        slopes = bends.slope.copy()
        for index, source in enumerate(self.sources):
            if source.prior_share and source.bend:
                total += source.prior_share * np.log(np.abs(slopes[:, index, 0, 0]))
                # Jeffreys's factor must not change the shape of a prior that the user gave.
                slopes[:, index, :1, :1] = source.bend(self.frame.centre[None, source.parameters])[
                    1
                ]
        return total + self._log_jeffreys(bends._replace(slope=slopes)) if self.invariant else total

    def _log_jeffreys(self, bends: Bends) -> Floats:
        count = len(bends.value)
        typical = self.stack.typical(count)
        jacobian = self.stack.jacobian(self.frame.basis, bends, typical.component)
        rows = jacobian * np.sqrt(self.stack.weight(typical))[..., None]
        triangle = np.linalg.qr(rows.reshape(count, -1, self.size), mode="r")
        return np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2))).sum(axis=1)

    @property
    def gaps(self) -> Floats:
        """(E,): each source's largest offset or tilt from the mode, in the unit of its error."""
        stack, component = self.stack, self.stack.typical().component
        centre = self.frame.centre[None]
        (residual,) = stack.residual(centre, stack.bends(centre), component)
        precision = np.where(stack.inferred, stack.precision[component[0]], 0)
        return np.abs(residual).max(axis=1) * precision

    def linearised(self, theta: Floats) -> "Product":
        """With each bend replaced by its tangent at `theta` (P,)."""
        if self.stack.is_linear:
            return self
        return replace(self, sources=[source.linearised(theta) for source in self.sources])

    def _least_squares(self, theta: Floats) -> tuple[Floats, Floats]:
        """The typical state's weighted residuals (E·R,), and the predictions' Jacobian."""
        stack, latents = self.stack, self.stack.typical()
        bends = stack.bends(theta[None])
        root = np.sqrt(stack.weight(latents))
        residual = root * stack.residual(theta[None], bends, latents.component)
        jacobian = root[..., None] * stack.jacobian(np.eye(self.size), bends, latents.component)
        return residual.ravel(), jacobian.reshape(-1, self.size)

    def _mode(self) -> Floats:
        assert self.starts is not None, "a source with a bend needs starting points"
        starts = np.clip(self.starts, *self.bounds)
        misfits = np.array([np.sum(self._least_squares(start)[0] ** 2) for start in starts])
        best = starts[np.argmin(np.nan_to_num(misfits, nan=np.inf))]
        # SciPy's tolerances compare all the parameters at once, so they need like sizes.
        lengths = np.linalg.norm(self._least_squares(best)[1], axis=0)
        lengths[lengths == 0] = 1
        found = least_squares(
            lambda scaled: self._least_squares(scaled / lengths)[0],
            best * lengths,
            jac=lambda scaled: -self._least_squares(scaled / lengths)[1] / lengths,
            bounds=(self.bounds[0] * lengths, self.bounds[1] * lengths),
        )
        return np.clip(found.x / lengths, *self.bounds)
