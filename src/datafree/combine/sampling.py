"""Draw from a `HierarchicalModel`: by randomise-then-optimise, importance sampling or MCMC."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.combine.conditional_normal import ConditionalNormal
from datafree.combine.hierarchical_model import (
    HierarchicalModel,
    Latents,
    ScaleProposal,
    StackedTerms,
)
from datafree.combine.mcmc import CHAINS, MarkovChains
from datafree.inference.tempering import effective_size, normalised, resample
from datafree.support.arrays import Floats, Ints
from datafree.support.moments import mean_ranks


@dataclass(frozen=True)
class SamplerSettings:
    """The constants of importance sampling and of randomise-then-optimise."""

    batch: int = 1000  # draws that are made at once, which bounds the memory
    pilots: int = 2  # batches that only fit the proposal for ζ to its posterior
    # Below this effective fraction of its draws, importance sampling costs more than the chains.
    least_effective_fraction: float = 0.1
    # Newton's method aims at these fractions of each draw's errors in turn, to stay on the ridge.
    continuation: tuple[float, ...] = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0, 1.0, 1.0, 1.0)
    solved_miss: float = 0.02  # a draw is solved within this many standard errors of its aim
    # Dropping more than this fraction of the draws as unsolved would bias the tails.
    most_unsolved: float = 0.001


SAMPLER = SamplerSettings()
DRAWS = 20_000  # of a combined posterior


class PosteriorDraws(NamedTuple):
    """Equally weighted draws of a hierarchical model's parameters and systematic errors."""

    theta: Floats  # (draws, P)
    scales: Floats  # (draws, 2): τ_offset and τ_tilt; zeros if no systematic error is inferred
    offsets: Floats  # (draws, E): how far each term reads above the truth; NaN without `offset`
    effective_size: float
    converged: bool

    def take(self, rows: Ints) -> "PosteriorDraws":
        """The draws at these rows, with the effective size left as it is."""
        return self._replace(
            theta=self.theta[rows], scales=self.scales[rows], offsets=self.offsets[rows]
        )


def sample(
    model: HierarchicalModel, rng: np.random.Generator, draws: int = DRAWS, thorough: bool = False
) -> PosteriorDraws:
    """Draw from a hierarchical model's posterior, by the cheapest method that suits it.

    1. A nonlinear model with Jeffreys's prior, whose terms measure just as many numbers as it has
       parameters, is solved for each draw: see `randomise_then_optimise`.
    2. A linear model has θ integrated out and its latents importance sampled, if that wastes few
       draws: see `_importance_batch`.
    3. Any other runs `MarkovChains`, which start from an importance sample of the linearised model.

    docs/method/combining.md has the method, under "The sampler".

    Args:
        model: The posterior to sample.
        rng: The random stream.
        draws: How many draws to return.
        thorough: Whether chains that have mixed go on for more precision, where that is cheap.
    """
    if solved := _exactly_identified_draws(model, draws, rng):
        return solved
    tangent = model.linearised(model.laplace.centre)
    proposal = ScaleProposal(np.zeros(2), np.ones(2))
    for _ in range(SAMPLER.pilots if model.error_prior else 0):
        latents, theta, log_weights = _importance_batch(tangent, proposal, rng)
        proposal = ScaleProposal.like(latents.zeta, normalised(log_weights))
    latents, theta, log_weights = _importance_batch(tangent, proposal, rng)
    weights = normalised(log_weights)
    fraction = effective_size(weights) / SAMPLER.batch
    if model.stack.is_linear and fraction >= SAMPLER.least_effective_fraction:
        more = [
            _importance_batch(model, proposal, rng)
            for _ in range(int(draws / 2 / fraction / SAMPLER.batch))
        ]
        parts, thetas, logs = zip((latents, theta, log_weights), *more, strict=True)
        weights = normalised(np.concatenate(logs))
        chosen = rng.permutation(resample(weights, draws, rng))
        latents = Latents._make(map(np.concatenate, zip(*parts, strict=True))).take(chosen)
        theta = np.concatenate(thetas)[chosen]
        residual = model.stack.residual(theta, None, latents.component)
        offsets = _draw_offsets(model.stack, latents, residual, rng)
        effective = min(effective_size(weights), draws)
        return PosteriorDraws(
            theta, model.stack.scales(latents), offsets, effective_size=effective, converged=True
        )
    chosen = resample(
        weights, max(math.ceil(draws / CHAINS.draws_per_chain), CHAINS.least_chains), rng
    )
    affordable = CHAINS.thorough_budget // len(model.terms) if thorough else 0
    result = run_chains(MarkovChains(model, latents.take(chosen), rng), affordable=affordable)
    return result.take(rng.permutation(len(result.theta))[:draws])


def _exactly_identified_draws(
    model: HierarchicalModel, draws: int, rng: np.random.Generator
) -> PosteriorDraws | None:
    """Independent draws from a nonlinear model with as many measurements as parameters.

    Under Jeffreys's prior, θ is then what the measurements less their random errors imply. Returns
    None for any other model, or if too many draws have no solution.
    """
    stack = model.stack
    if stack.is_linear or not model.invariant or stack.used.sum() != model.size:
        return None
    parts = []
    for start in range(0, draws, SAMPLER.batch):
        latents = stack.draw(min(SAMPLER.batch, draws - start), rng)
        theta, residual = randomise_then_optimise(model, latents, rng)
        solved = np.isfinite(theta).all(axis=1)
        if (~solved).sum() > SAMPLER.most_unsolved * draws:
            return None
        offsets = _draw_offsets(stack, latents, residual, rng)
        parts.append((theta[solved], stack.scales(latents)[solved], offsets[solved]))
    theta, scales, offsets = map(np.concatenate, zip(*parts, strict=True))
    if len(theta) < (1 - SAMPLER.most_unsolved) * draws:
        return None
    result = PosteriorDraws(theta, scales, offsets, effective_size=len(theta), converged=True)
    return result.take(np.arange(draws) % len(theta))


def _importance_batch(
    model: HierarchicalModel, proposal: ScaleProposal, rng: np.random.Generator
) -> tuple[Latents, Floats, Floats]:
    """Draw one batch of importance samples from a linear random-effects model's posterior.

    Returns the latent variables, the parameters θ and the log weights. Among the latents, ζ sets
    the scales of the systematic errors.

    ζ comes from the `proposal` q, the other latents from their priors, and θ from its normal
    posterior given them, N(θ̂, Σ). The weight is zero outside the bounds, and within them

        w = Πₑ Lₑ(θ̂ | latents) · √(det Σ) · prior(θ) · p(ζ) / q(ζ)
    """
    stack, laplace = model.stack, model.laplace
    latents = stack.draw(SAMPLER.batch, rng)._replace(zeta=proposal.draw(SAMPLER.batch, rng))
    component, weight = latents.component, stack.weight(latents)
    origin = np.zeros((SAMPLER.batch, model.size))
    residual = stack.residual(laplace.theta(origin), None, component)
    jacobian = stack.block_jacobian(laplace.basis, None, component)
    conditional = ConditionalNormal.fitted(stack.blocks, origin, residual, jacobian, weight)
    least = stack.residual(laplace.theta(conditional.unstandardise(origin)), None, component)
    log_weights = (
        stack.log_likelihood(least, weight, component).sum(axis=1) + conditional.log_volume
    )
    log_weights += proposal.log_weight(latents.zeta)
    theta = laplace.theta(conditional.unstandardise(rng.standard_normal(origin.shape)))
    log_weights += model.log_prior(theta, None)
    inside = model.contains(theta)
    if not inside.any():
        # One draw gets all the weight, which sends the caller to the chains.
        inside[np.argmax(log_weights)] = True
    return latents, theta, np.where(inside, log_weights, -np.inf)


class ChainStates(NamedTuple):
    """The states that parallel chains passed through: each field is (sweeps, chains, any)."""

    z: Floats
    theta: Floats
    zeta: Floats
    offsets: Floats


def advance(chains: MarkovChains, thinning: int) -> ChainStates:
    """Warm the chains up, and then record their state after every `thinning` sweeps."""
    for _ in range(CHAINS.warm_up * thinning):
        chains.sweep(adapt=True)
    states = []
    for _ in range(CHAINS.draws_per_chain):
        for _ in range(thinning):
            chains.sweep()
        offsets = _draw_offsets(chains.stack, chains.latents, chains.residual, chains.rng)
        states.append((chains.position.z, chains.theta, chains.latents.zeta, offsets))
    return ChainStates(*map(np.array, zip(*states, strict=True)))


def run_chains(chains: MarkovChains, affordable: int = 0) -> PosteriorDraws:
    """Draw a combined posterior by MCMC, doubling the chains' length and thinning until they mix.

    If they cannot mix within `ChainSettings.most_thinning`, the draws are marked as unconverged.
    Only the last round's draws are returned, ordered by sweep and then by chain.

    Args:
        chains: The chains, which are advanced in place.
        affordable: The most thinning for one more round, for precision, once they have mixed.
    """
    stack = chains.stack
    thinning = 1
    while True:
        z, theta, zeta, offsets = advance(chains, thinning)
        watched = [theta, z, np.abs(z), *([zeta] if stack.error_prior else [])]
        per_chain = _effective_size_per_chain(np.concatenate(watched, axis=2))
        converged = per_chain >= CHAINS.least_per_chain
        # A chain that never moves is worth one draw, and its worth grows with its length. The
        # first round says little, since it has not yet followed the ridge.
        gain = 2 * (per_chain - 1) * CHAINS.most_thinning / thinning
        within_reach = thinning == 1 or gain >= CHAINS.least_per_chain
        aimed = (
            min(math.ceil(thinning * CHAINS.aimed_per_chain / per_chain), affordable)
            if converged
            else 0
        )
        if aimed >= 2 * thinning:
            thinning, affordable = aimed, 0
        elif not converged and thinning < CHAINS.most_thinning and within_reach:
            thinning *= 2
        else:
            scales = stack.scales(chains.latents._replace(zeta=zeta))
            return PosteriorDraws(
                theta=_flat(theta),
                scales=_flat(scales),
                offsets=_flat(offsets),
                effective_size=per_chain * z.shape[1],
                converged=converged,
            )
        chains.follow_ridge(_flat(theta))


def _flat(values: Floats) -> Floats:
    """Merge the first two axes of (sweeps, chains, quantities) into one axis of draws."""
    return values.reshape(-1, values.shape[2])


def _effective_size_per_chain(values: Floats) -> float:
    """The effective sample size of one chain, for the quantity that mixes worst.

    It is the variance of all draws over that of the chains' means, taken on the ranks of `values`
    (sweeps, chains, quantities).
    """
    ranks = [mean_ranks(each) for each in np.moveaxis(values, 2, 0)]
    worth = np.array([each.var() / each.mean(axis=0).var(ddof=1) for each in ranks])
    return float(min(worth.min(), len(values)))


def _draw_offsets(
    stack: StackedTerms, latents: Latents, residual: Floats, rng: np.random.Generator
) -> Floats:
    """Draw each experiment's systematic offset from its conditional posterior, for the report.

    The result is (n draws, E likelihood terms), given each term's whitened `residual` and the
    latent variables. A term that is allowed no systematic error gets its whole residual, and one
    that cannot have an offset, such as a prior, gets NaN.
    """
    noise, inferred, stated = (part[..., 0] for part in stack.variances(latents))
    fraction = (inferred + stated) / (noise + inferred + stated)
    scatter = np.sqrt(fraction * noise) * rng.standard_normal(fraction.shape)
    drawn = fraction * residual[..., 0] + scatter
    level_se = stack.level_se[latents.component]
    whitened = np.where(fraction > 0, drawn, residual[..., 0])
    return whitened * np.where(np.isfinite(level_se), level_se, np.nan)


def randomise_then_optimise(
    model: HierarchicalModel, latents: Latents, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw a nonlinear model's posterior by perturbing its measurements and solving for θ.

    Each draw takes random errors ε, and finds the θ whose residuals r equal them:

        r(θ) = ε,    ε ~ N(0, the residuals' variances given the latents)

    This is randomise-then-optimise (Bardsley, Solonen, Haario and Laine, 2014) for a square
    system, where it needs no weights under Jeffreys's prior. Newton's method solves it, by
    continuation from the mode.

    Args:
        model: A model whose terms measure as many numbers as it has parameters.
        latents: One state for each of the n draws.
        rng: The random stream.

    Returns:
        θ (n, P), which is NaN where no solution was found within the bounds, and ε (n, E, R).
    """
    stack, laplace, component = model.stack, model.laplace, latents.component
    weight, used = stack.weight(latents), stack.used > 0
    errors = np.where(used, rng.standard_normal(weight.shape), 0) / np.sqrt(weight)
    theta = np.tile(laplace.centre, (len(weight), 1))
    with np.errstate(all="ignore"):
        for fraction in SAMPLER.continuation:
            nonlinearity = stack.nonlinearity(
                np.where(model.contains(theta)[:, None], theta, laplace.centre)
            )
            miss = (stack.residual(theta, nonlinearity, component) - fraction * errors)[:, used]
            jacobian = stack.jacobian(laplace.basis, nonlinearity, component)[:, used]
            failed = ~(np.abs(np.linalg.det(jacobian)) > 0) | ~model.contains(theta)
            jacobian[failed], miss[failed] = np.eye(model.size), np.nan
            theta = theta + np.linalg.solve(jacobian, miss[..., None])[..., 0] @ laplace.basis.T
    theta[~(np.abs(miss).max(axis=1) < SAMPLER.solved_miss) | ~model.contains(theta)] = np.nan
    return theta, errors
