"""Markov chains on a `HierarchicalModel`, all advanced at once."""

from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from datafree.combine.hierarchical_model import (
    RIDGE,
    ConditionalNormal,
    HierarchicalModel,
    LaplaceApproximation,
    Latents,
    Nonlinearity,
    ScaleProposal,
)
from datafree.support.arrays import Flags, Floats


class RidgeCoordinates(NamedTuple):
    """Coordinates along a curved ridge: θ = laplace.theta(z + squares · z² + cubes · z³).

    Both matrices are strictly lower triangular, so the map is one-to-one and keeps volumes. A poor
    one therefore slows the chains, and does not bias them.
    """

    laplace: LaplaceApproximation
    squares: Floats  # (P, P)
    cubes: Floats

    @classmethod
    def none(cls, laplace: LaplaceApproximation) -> Self:
        return cls(laplace, np.zeros_like(laplace.basis), np.zeros_like(laplace.basis))

    @classmethod
    def along(cls, laplace: LaplaceApproximation, theta: Floats) -> tuple[Self, Floats]:
        """Fitted to draws (n, P), each coordinate on those before it; and the draws' z."""
        triangle = np.linalg.qr(laplace.basis.T).R.T
        shear = cls.none(LaplaceApproximation(laplace.centre, triangle))
        scales = np.linalg.norm(triangle, axis=1)
        z = np.linalg.solve(triangle / scales[:, None], ((theta - laplace.centre) / scales).T).T
        for j in range(1, z.shape[1]):
            earlier = z[:, :j]
            terms = np.hstack([earlier**2, earlier**3, earlier, np.ones((len(z), 1))])
            # Heavy tails must not decide the fit.
            roots = 1 / (1 + np.mean(earlier**2, axis=1))
            found = np.linalg.lstsq(terms * roots[:, None], z[:, j] * roots)[0][: 2 * j]
            shear.squares[j, :j], shear.cubes[j, :j] = np.split(found, 2)
            z[:, j] -= terms[:, : 2 * j] @ found
        return shear, z

    def theta(self, z: Floats) -> Floats:
        squared = z * z
        return self.laplace.theta(z + squared @ self.squares.T + (squared * z) @ self.cubes.T)

    def chained(self, jacobian: Floats, z: Floats) -> Floats:
        """Derivatives (n, E, R, P) by z (n, P), from those along `laplace.basis`."""
        if not self.squares.any():
            return jacobian
        z = z[:, None, None]
        return jacobian + 2 * z * (jacobian @ self.squares) + 3 * z * z * (jacobian @ self.cubes)


TARGET_ACCEPTANCE = 0.5
# Each move's length is drawn from a range this many times wide, so that the tails move too.
STEP_RANGE = 4.0

Arrays = TypeVar("Arrays", Latents, Nonlinearity)


def _choose(accepted: Flags, new: Any, old: Any) -> Any:
    return np.where(accepted.reshape(accepted.shape + (1,) * (new.ndim - accepted.ndim)), new, old)


def _choose_all(accepted: Flags, new: Arrays, old: Arrays) -> Arrays:
    return type(new)(*(_choose(accepted, *pair) for pair in zip(new, old, strict=True)))


class ChainPosition(NamedTuple):
    """Each chain's parameters, and what depends on them alone."""

    z: Floats  # (n, P)
    nonlinearity: Nonlinearity | None
    log_prior: Floats  # (n,)


class MarkovChains:
    """A sweep moves each source's latents given θ, then the laboratories' scales, then θ.

    Given the latents, a linear model's posterior is normal and θ is drawn from it. A curved one
    proposes from its Gauss–Newton approximation, and Metropolis–Hastings corrects that.
    """

    def __init__(
        self,
        model: HierarchicalModel,
        latents: Latents,
        rng: np.random.Generator,
        included: Floats | None = None,
    ) -> None:
        """`included` (n, E) is 0 where a chain leaves a source out, and otherwise 1."""
        self.model, self.stack, self.shear = (
            model,
            model.stack,
            RidgeCoordinates.none(model.laplace),
        )
        self.latents, self.rng = latents, rng
        self.included = np.ones(latents.noise.shape) if included is None else included
        self.point = self._at(np.zeros((len(latents.noise), model.size)))
        self.step = 1.0
        self.proposal = ScaleProposal.like(latents.normal)

    @property
    def theta(self) -> Floats:
        return self.shear.theta(self.point.z)

    @property
    def residual(self) -> Floats:
        return self.stack.residual(self.theta, self.point.nonlinearity, self.latents.component)

    def follow(self, theta: Floats) -> None:
        """Take coordinates along the ridge of these draws, whose last are the chains' own."""
        if not self.stack.is_linear:
            self.shear, z = RidgeCoordinates.along(self.model.laplace, theta)
            self.point = self._at(z[-len(self.point.z) :])

    def sweep(self, adapt: bool = False) -> None:
        with np.errstate(all="ignore"):
            self._swap_latents()
            self._draw_multipliers()
            if self.stack.error_prior:
                self._move_scales()
                # Where long steps succeed, that has moved θ as far as another move would.
                if self.step >= STEP_RANGE / 2 and not adapt:
                    return
            acceptance = self._move(self.latents, 0.0)
        if adapt:
            self.step = min(self.step * np.exp(acceptance - TARGET_ACCEPTANCE), STEP_RANGE)
            self.proposal = ScaleProposal.like(self.latents.normal)

    def _at(self, z: Floats) -> ChainPosition:
        theta = self.shear.theta(z)
        allowed = self.model.contains(theta)
        nonlinearity = self.stack.nonlinearity(_choose(allowed, theta, self.model.laplace.centre))
        if nonlinearity:
            # Beyond this the squares overflow; a comparison with NaN is false too.
            allowed &= np.all(np.abs(nonlinearity.value) < 1e100, axis=(1, 2))
            allowed &= np.all(np.abs(nonlinearity.slope) < 1e100, axis=(1, 2, 3))
            nonlinearity = Nonlinearity(
                *(_choose(allowed, part, np.zeros(1)) for part in nonlinearity)
            )
        log_prior = self.model.log_prior(theta, nonlinearity) - RIDGE / 2 * np.sum(z**2, axis=1)
        return ChainPosition(z, nonlinearity, np.where(allowed, log_prior, -np.inf))

    def _log_posterior(self, point: ChainPosition, latents: Latents) -> Floats:
        return point.log_prior + self._log_likelihood(point, latents).sum(axis=1)

    def _log_likelihood(self, point: ChainPosition, latents: Latents) -> Floats:
        theta = self.shear.theta(point.z)
        residual = self.stack.residual(theta, point.nonlinearity, latents.component)
        weight = self.stack.weight(latents)
        return self.included * self.stack.log_likelihood(residual, weight, latents.component)

    def _swap_latents(self) -> None:
        """Offer each source a new data set and new multipliers, from their priors."""
        old = self.latents
        new = self.stack.draw(len(old.noise), self.rng)._replace(normal=old.normal)
        gain = self._log_likelihood(self.point, new) - self._log_likelihood(self.point, old)
        accepted = gain > -self.rng.standard_exponential(gain.shape)
        self.latents = Latents(
            np.where(accepted, new.component, old.component),
            np.where(accepted, new.noise, old.noise),
            np.where(accepted, new.tail, old.tail),
            old.normal,
        )

    def _draw_multipliers(self) -> None:
        """Split each residual into its three errors; the multipliers are then inverse gamma."""
        stack, latents, residual = self.stack, self.latents, self.residual
        variances = np.stack(np.broadcast_arrays(*stack.variances(latents)))
        standard = self.rng.standard_normal(variances.shape)
        missing = residual - np.sum(np.sqrt(variances) * standard, axis=0)
        standard += np.sqrt(variances) * missing / variances.sum(axis=0)
        squares = np.einsum("kner,er->kne", standard**2, stack.used) * self.included
        count = stack.used.sum(axis=1) * self.included

        def draw(dof: Floats | float, squares: Floats) -> Floats:
            return (dof + squares) / self.rng.chisquare(dof + count)

        self.latents = latents._replace(
            noise=draw(stack.dof[latents.component], squares[0] * latents.noise),
            tail=draw(stack.tail_dof, squares[1] * latents.tail),
        )

    def _move_scales(self) -> None:
        """Offer a new ζ. θ widens or narrows with it, which a move of either alone cannot do."""
        old, count = self.latents, len(self.point.z)
        # A chain changes one scale or both.
        changed = np.array([[1, 0], [0, 1], [1, 1]], dtype=bool)[self.rng.integers(3, size=count)]
        new = old._replace(
            normal=np.where(changed, self.proposal.draw(count, self.rng), old.normal)
        )
        log_ratio = self.proposal.log_weight(new.normal) - self.proposal.log_weight(old.normal)
        self._move(new, log_ratio)

    def _move(self, proposed: Latents, log_ratio: Floats | float) -> float:
        """A Crank–Nicolson step in θ, standardised by its normal approximation.

        A step of length 1 draws θ afresh. Returns the fraction of chains that moved.
        """
        old, latents = self.point, self.latents
        length = np.minimum(self.step * STEP_RANGE ** -self.rng.random((len(old.z), 1)), 1)
        kept = np.sqrt(1 - length**2)
        here, onward = self._approximate(old, latents, proposed)
        forward = self.rng.standard_normal(old.z.shape)
        new = self._at(onward.place(kept * here.standardise(old.z) + length * forward))
        # A linear model has the same approximations wherever they are taken.
        there, back = onward, here
        if not self.stack.is_linear:
            there, back = self._approximate(new, proposed, latents)
        backward = (back.standardise(old.z) - kept * there.standardise(new.z)) / length
        gain = self._log_posterior(new, proposed) - self._log_posterior(old, latents)
        gain += np.sum(forward**2 - backward**2, axis=1) / 2
        gain += log_ratio + onward.log_volume - back.log_volume

        accepted = gain > -self.rng.standard_exponential(len(gain))
        self.latents = _choose_all(accepted, proposed, latents)
        nonlinearity = None
        if new.nonlinearity and old.nonlinearity:
            nonlinearity = _choose_all(accepted, new.nonlinearity, old.nonlinearity)
        z = _choose(accepted, new.z, old.z)
        self.point = ChainPosition(z, nonlinearity, _choose(accepted, new.log_prior, old.log_prior))
        return float(accepted.mean())

    def _approximate(
        self, point: ChainPosition, own: Latents, other: Latents
    ) -> tuple[ConditionalNormal, ConditionalNormal]:
        """With `own` latents, and with `other` ones that have the same components."""
        stack, component = self.stack, own.component
        residual = stack.residual(self.shear.theta(point.z), point.nonlinearity, component)
        jacobian = stack.jacobian(self.shear.laplace.basis, point.nonlinearity, component)
        jacobian = self.shear.chained(jacobian, point.z)
        weights = [stack.weight(own)] if other is own else [stack.weight(own), stack.weight(other)]
        normals = [
            ConditionalNormal.fitted(point.z, residual, jacobian, weight * self.included[..., None])
            for weight in weights
        ]
        return normals[0], normals[-1]
