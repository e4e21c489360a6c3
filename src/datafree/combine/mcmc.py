"""Metropolis-within-Gibbs chains on a `HierarchicalModel`, all advanced at once.

Shapes are those of `hierarchical_model`, with one of the n states for each chain.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from datafree.combine.conditional_normal import RIDGE, ConditionalNormal
from datafree.combine.hierarchical_model import (
    HierarchicalModel,
    LaplaceApproximation,
    Latents,
    Nonlinearity,
    ScaleProposal,
)
from datafree.support.arrays import Flags, Floats


class RidgeCoordinates(NamedTuple):
    """Coordinates z that straighten a posterior's curved ridge, so that chains mix along it.

        θ = laplace.theta(z + squares · z² + cubes · z³)

    Both matrices are strictly lower triangular, so the map is one-to-one and keeps volumes. A poor
    one therefore slows the chains, and does not bias them.
    """

    laplace: LaplaceApproximation
    squares: Floats  # (P, P)
    cubes: Floats

    @classmethod
    def straight(cls, laplace: LaplaceApproximation) -> Self:
        """Starting coordinates for MCMC: whitened by the Laplace approximation, and not curved."""
        return cls(laplace, np.zeros_like(laplace.basis), np.zeros_like(laplace.basis))

    @classmethod
    def along(cls, laplace: LaplaceApproximation, theta: Floats) -> tuple[Self, Floats]:
        """Fit coordinates that straighten a posterior's curved ridge, so that MCMC mixes faster.

        Returns them, and the posterior draws `theta` (n, P) expressed in them.

        Each coordinate is regressed on a cubic in each of those before it.
        """
        coordinates, triangle = cls.straight(laplace), laplace.basis
        scales = np.linalg.norm(triangle, axis=1)
        z = np.linalg.solve(triangle / scales[:, None], ((theta - laplace.centre) / scales).T).T
        for j in range(1, z.shape[1]):
            earlier = z[:, :j]
            terms = np.hstack([earlier**2, earlier**3, earlier, np.ones((len(z), 1))])
            # Heavy tails must not decide the fit.
            sqrt_weights = 1 / (1 + np.mean(earlier**2, axis=1))
            found = np.linalg.lstsq(terms * sqrt_weights[:, None], z[:, j] * sqrt_weights)[0][
                : 2 * j
            ]
            coordinates.squares[j, :j], coordinates.cubes[j, :j] = np.split(found, 2)
            z[:, j] -= terms[:, : 2 * j] @ found
        return coordinates, z

    def theta(self, z: Floats) -> Floats:
        """The parameters (…, P) at the sampler's coordinates `z`, which straighten the ridge."""
        squared = z * z
        return self.laplace.theta(z + squared @ self.squares.T + (squared * z) @ self.cubes.T)

    def chain_rule(self, jacobian: Floats, z: Floats) -> Floats:
        """Convert a model's Jacobian to the sampler's coordinates, which straighten the ridge.

        `jacobian` (n, E, R, P) is with respect to the Laplace approximation's whitened parameters.
        The result is with respect to the sampler's coordinates, at the points `z` (n, P).
        """
        if not self.squares.any():
            return jacobian
        z = z[:, None, None]
        return jacobian + 2 * z * (jacobian @ self.squares) + 3 * z * z * (jacobian @ self.cubes)


@dataclass(frozen=True)
class ChainSettings:
    """The constants of the Markov chains: their moves, their number and their length."""

    target_acceptance: float = 0.5  # the warm-up adapts the step's length towards this rate
    # Each move's length is drawn from a range this many times wide, so that the tails move too.
    step_range: float = 4.0
    least_chains: int = 32  # mixing is judged by the variance between their means
    draws_per_chain: int = 100  # few, since many short chains advance together as one array
    warm_up: int = 40  # sweeps that adapt and are dropped, for each unit of thinning
    # The chains have mixed when each is worth this many independent draws.
    least_per_chain: int = 10
    most_thinning: int = 32  # chains that have not mixed by then are reported as unconverged
    # A thorough run goes on until each is worth this many, when an sd is good to about 1.5%.
    aimed_per_chain: int = 50
    # It does so only while that is cheap: while its thinning times its terms is within this.
    thorough_budget: int = 20


CHAINS = ChainSettings()


def _choose(accepted: Flags, new: Any, old: Any) -> Any:
    """Take `new` for the chains whose proposals were `accepted`, and `old` for the others."""
    return np.where(accepted.reshape(accepted.shape + (1,) * (new.ndim - accepted.ndim)), new, old)


class ChainPosition(NamedTuple):
    """Each chain's parameters, and what depends on them alone."""

    z: Floats  # (n, P)
    nonlinearity: Nonlinearity | None
    log_prior: Floats  # (n,)


class MarkovChains:
    """Parallel Metropolis-within-Gibbs chains on a hierarchical model's θ and latents.

    A sweep moves each term's latents given θ, then the systematic errors' scales, then θ. Given
    the latents, a linear model's posterior is normal and θ is drawn from it. A curved one proposes
    from its Gauss–Newton approximation, and Metropolis–Hastings corrects that.

    Args:
        model: The posterior to sample. Every chain's θ starts at its mode.
        latents: The starting latents, with one state for each chain.
        rng: The random stream.
        included: An array (n, E) that is 0 where a chain leaves a term out, and otherwise 1.
    """

    def __init__(
        self,
        model: HierarchicalModel,
        latents: Latents,
        rng: np.random.Generator,
        included: Floats | None = None,
    ) -> None:
        """Start parallel chains on a combination's posterior, with their parameters at its mode.

        There is one chain for each state in `latents`. `included` (chains, likelihood terms) is 0
        where a chain leaves an experiment or a prior out, and otherwise 1.
        """
        self.model = model
        self.stack = model.stack
        self.coordinates = RidgeCoordinates.straight(model.laplace)
        self.latents = latents
        self.rng = rng
        self.included = np.ones(latents.noise_multiplier.shape) if included is None else included
        self.position = self._position_at(np.zeros((len(latents.noise_multiplier), model.size)))
        self.residual = self._residual_at(self.position, latents)  # whitened, (n, E, R)
        self.step = 1.0
        self.proposal = ScaleProposal.like(latents.zeta)

    @property
    def theta(self) -> Floats:
        """Each chain's current parameters (n, P)."""
        return self.coordinates.theta(self.position.z)

    def follow_ridge(self, theta: Floats) -> None:
        """Switch the chains to coordinates that straighten the ridge of the draws `theta`.

        They then mix faster. Nothing changes if the model is linear.

        The last n of the draws must be the chains' current parameters.
        """
        if not self.stack.is_linear:
            self.coordinates, z = RidgeCoordinates.along(self.model.laplace, theta)
            self.position = self._position_at(z[-len(self.position.z) :])
            self.residual = self._residual_at(self.position, self.latents)

    def sweep(self, adapt: bool = False) -> None:
        """Update every chain's latents and parameters once, and tune the proposals if `adapt`."""
        with np.errstate(all="ignore"):
            self._swap_latents()
            self._draw_multipliers()
            if self.stack.error_prior:
                self._move_scales()
                # Where long steps succeed, that has moved θ as far as another move would.
                if self.step >= CHAINS.step_range / 2 and not adapt:
                    return
            acceptance = self._move(self.latents, 0.0)
        if adapt:
            self.step = min(
                self.step * np.exp(acceptance - CHAINS.target_acceptance), CHAINS.step_range
            )
            self.proposal = ScaleProposal.like(self.latents.zeta)

    def _position_at(self, z: Floats) -> ChainPosition:
        """The chains' state at the proposed coordinates `z` (n, P), as Metropolis steps need it.

        It holds `z`, the nonlinear parts of the experiments' predictions, and the log prior.

        The log prior is −∞ outside the bounds, and where the model overflows or is undefined.
        """
        theta = self.coordinates.theta(z)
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

    def _residual_at(self, position: ChainPosition, latents: Latents) -> Floats:
        """The whitened residuals (n, E, R) at a position, for these latents' mixture components."""
        theta = self.coordinates.theta(position.z)
        return self.stack.residual(theta, position.nonlinearity, latents.component)

    def _log_likelihood(self, residual: Floats, weight: Floats, latents: Latents) -> Floats:
        """The log likelihood (n, E) of each experiment or prior in each chain, given the latents.

        It is zero where a chain leaves that one out.
        """
        return self.included * self.stack.log_likelihood(residual, weight, latents.component)

    def _swap_latents(self) -> None:
        """Update each experiment's latent variables by an independence Metropolis step.

        They are the component of its likelihood's mixture, and the multipliers of its Student
        variances. New ones are proposed from their priors, and each experiment accepts or rejects
        on its own, by its likelihood ratio.
        """
        old = self.latents
        new = self.stack.draw(len(old.noise_multiplier), self.rng)._replace(zeta=old.zeta)
        residual = self._residual_at(self.position, new)
        log_acceptance = self._log_likelihood(residual, self.stack.weight(new), new)
        log_acceptance -= self._log_likelihood(self.residual, self.stack.weight(old), old)
        accepted = log_acceptance > -self.rng.standard_exponential(log_acceptance.shape)
        self.residual = _choose(accepted, residual, self.residual)
        self.latents = Latents(
            component=np.where(accepted, new.component, old.component),
            noise_multiplier=np.where(accepted, new.noise_multiplier, old.noise_multiplier),
            error_multiplier=np.where(accepted, new.error_multiplier, old.error_multiplier),
            zeta=old.zeta,
        )

    def _draw_multipliers(self) -> None:
        """Update by a Gibbs step the variance multipliers that make normal errors Student's t.

        Each residual is first split at random into its noise, its inferred systematic error and its
        stated one. Given those, the multipliers are inverse gamma.
        """
        stack, latents, residual = self.stack, self.latents, self.residual
        variances = np.stack(np.broadcast_arrays(*stack.variances(latents)))
        sds, standard = np.sqrt(variances), self.rng.standard_normal(variances.shape)
        missing = (residual - np.sum(sds * standard, axis=0)) / variances.sum(axis=0)
        standard = standard[:2] + sds[:2] * missing
        squares = np.einsum("kner,er->kne", standard**2, stack.used) * self.included
        count = stack.used.sum(axis=1) * self.included

        def draw(dof: Floats | float, squares: Floats) -> Floats:
            return (dof + squares) / self.rng.chisquare(dof + count)

        self.latents = latents._replace(
            noise_multiplier=draw(
                stack.dof[latents.component], squares[0] * latents.noise_multiplier
            ),
            error_multiplier=draw(stack.error_dof, squares[1] * latents.error_multiplier),
        )

    def _move_scales(self) -> None:
        """Update the systematic errors' scales and the parameters θ in one Metropolis move.

        The posterior of θ widens or narrows with the scales, so moving either alone mixes slowly.
        """
        old = self.latents
        count = len(self.position.z)
        # A chain changes one scale or both.
        changed = np.array([[1, 0], [0, 1], [1, 1]], dtype=bool)[self.rng.integers(3, size=count)]
        new = old._replace(zeta=np.where(changed, self.proposal.draw(count, self.rng), old.zeta))
        log_ratio = self.proposal.log_weight(new.zeta) - self.proposal.log_weight(old.zeta)
        self._move(new, log_ratio)

    def _move(self, proposed: Latents, log_ratio: Floats | float) -> float:
        """Make one Metropolis–Hastings move of θ, and return the fraction of chains that accepted.

        It is a preconditioned Crank–Nicolson step (Cotter, Roberts, Stuart and White, 2013) in s,
        which is θ standardised by its conditional normal approximation:

            s′ = √(1 − h²) s + h ε,    with ε standard normal

        s′ is mapped back under the `proposed` latents. A step of length h = 1 draws θ afresh.

        Args:
            proposed: The current latents, or the same with a ζ to accept or reject along with θ.
            log_ratio: Their prior's and proposal's part of the log acceptance ratio.
        """
        old, latents = self.position, self.latents
        length = np.minimum(self.step * CHAINS.step_range ** -self.rng.random((len(old.z), 1)), 1)
        kept = np.sqrt(1 - length**2)
        weights = [self.stack.weight(latents)]
        weights += [] if proposed is latents else [self.stack.weight(proposed)]
        here, onward = self._approximate(old, self.residual, weights)
        forward = self.rng.standard_normal(old.z.shape)
        new = self._position_at(
            onward.unstandardise(kept * here.standardise(old.z) + length * forward)
        )
        residual = self._residual_at(new, latents)
        # A linear model has the same approximations wherever they are taken.
        back, there = here, onward
        if not self.stack.is_linear:
            back, there = self._approximate(new, residual, weights)
        backward = (back.standardise(old.z) - kept * there.standardise(new.z)) / length
        log_acceptance = new.log_prior - old.log_prior
        log_acceptance += self._log_likelihood(residual, weights[-1], latents).sum(axis=1)
        log_acceptance -= self._log_likelihood(self.residual, weights[0], latents).sum(axis=1)
        log_acceptance += np.sum(forward**2 - backward**2, axis=1) / 2
        log_acceptance += log_ratio + onward.log_volume - back.log_volume

        accepted = log_acceptance > -self.rng.standard_exponential(len(log_acceptance))
        self.latents = latents._replace(zeta=_choose(accepted, proposed.zeta, latents.zeta))
        self.residual = _choose(accepted, residual, self.residual)
        nonlinearity = None
        if new.nonlinearity and old.nonlinearity:
            pairs = zip(new.nonlinearity, old.nonlinearity, strict=True)
            nonlinearity = Nonlinearity(*(_choose(accepted, *pair) for pair in pairs))
        z = _choose(accepted, new.z, old.z)
        self.position = ChainPosition(
            z, nonlinearity, _choose(accepted, new.log_prior, old.log_prior)
        )
        return float(accepted.mean())

    def _approximate(
        self, position: ChainPosition, residual: Floats, weights: list[Floats]
    ) -> tuple[ConditionalNormal, ConditionalNormal]:
        """Two normal approximations of the parameters' posterior, for a Metropolis proposal.

        Both are by Gauss–Newton at `position`, which has this `residual`. They are for the first
        and the last of the residuals' `weights`.
        """
        stack, basis = self.stack, self.coordinates.laplace.basis
        jacobian = stack.block_jacobian(basis, position.nonlinearity, self.latents.component)
        jacobian = self.coordinates.chain_rule(jacobian, position.z)
        normals = [
            ConditionalNormal.fitted(
                stack.blocks, position.z, residual, jacobian, weight * self.included[..., None]
            )
            for weight in weights
        ]
        return normals[0], normals[-1]
