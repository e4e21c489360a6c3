"""Posterior draws, by randomise-then-optimise, by importance sampling, or by Markov chains."""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from datafree.combine.hierarchical_model import (
    ConditionalNormal,
    HierarchicalModel,
    Latents,
    ScaleProposal,
    StackedTerms,
)
from datafree.combine.mcmc import MarkovChains
from datafree.inference.tempering import effective_size, normalised, resample
from datafree.support.arrays import Floats, Ints

BATCH = 1000
PILOTS = 2
# Below this effective fraction of its draws, importance sampling costs more than the chains.
LEAST_FRACTION = 0.1
MOST_UNSOLVED = 0.001
DRAWS_PER_CHAIN = 100
WARM_UP = 40
# The chains have mixed when each is worth this many independent draws.
LEAST_PER_CHAIN = 10
MOST_THINNING = 32
# A thorough run goes on until an sd is good to about 1.5%, while that is cheap: for as long as
# its thinning times its sources is within this budget.
AIMED_PER_CHAIN = 50
THOROUGH_BUDGET = 20


class PosteriorDraws(NamedTuple):
    theta: Floats  # (draws, P)
    scales: Floats  # (draws, 2): τ_offset and τ_tilt; zeros without laboratories
    offsets: Floats  # (draws, E): how far each source reads above the truth; NaN without `offset`
    effective_size: float
    converged: bool

    def take(self, rows: Ints) -> "PosteriorDraws":
        return PosteriorDraws(self.theta[rows], self.scales[rows], self.offsets[rows], *self[3:])


def sample(
    model: HierarchicalModel, rng: np.random.Generator, draws: int = 20_000, thorough: bool = False
) -> PosteriorDraws:
    """Weigh latents from their priors where a linear model wastes few; else run chains.

    Sources that measure no more numbers than there are parameters need neither, and are solved.
    """
    if solved := _solved_draws(model, draws, rng):
        return solved
    tangent = model.linearised(model.laplace.centre)
    proposal = ScaleProposal(np.zeros(2), np.ones(2))
    for _ in range(PILOTS if model.error_prior else 0):
        latents, theta, log_weights = _importance(tangent, proposal, rng)
        proposal = ScaleProposal.like(latents.normal, normalised(log_weights))
    latents, theta, log_weights = _importance(tangent, proposal, rng)
    weights = normalised(log_weights)
    fraction = effective_size(weights) / BATCH
    if model.stack.is_linear and fraction >= LEAST_FRACTION:
        more = [_importance(model, proposal, rng) for _ in range(int(draws / 2 / fraction / BATCH))]
        parts, thetas, logs = zip((latents, theta, log_weights), *more, strict=True)
        weights = normalised(np.concatenate(logs))
        chosen = rng.permutation(resample(weights, draws, rng))
        latents = Latents._make(map(np.concatenate, zip(*parts, strict=True))).take(chosen)
        theta = np.concatenate(thetas)[chosen]
        residual = model.stack.residual(theta, None, latents.component)
        offsets = _offsets(model.stack, latents, residual, rng)
        effective = min(effective_size(weights), draws)
        return PosteriorDraws(
            theta, model.stack.scales(latents), offsets, effective, converged=True
        )
    chosen = resample(weights, max(-(-draws // DRAWS_PER_CHAIN), 32), rng)
    affordable = THOROUGH_BUDGET // len(model.terms) if thorough else 0
    joint = run(MarkovChains(model, latents.take(chosen), rng), affordable=affordable)
    return joint.take(rng.permutation(len(joint.theta))[:draws])


def _solved_draws(
    model: HierarchicalModel, draws: int, rng: np.random.Generator
) -> PosteriorDraws | None:
    """Exact draws from a curved product with as many measurements as parameters, if all solve.

    Under the invariant prior, θ is then what the measurements less their random errors imply.
    """
    stack = model.stack
    if stack.is_linear or not model.invariant or stack.used.sum() != model.size:
        return None
    parts = []
    for start in range(0, draws, BATCH):
        latents = stack.draw(min(BATCH, draws - start), rng)
        theta, residual = randomise_then_optimise(model, latents, rng)
        solved = np.isfinite(theta).all(axis=1)
        if (~solved).sum() > MOST_UNSOLVED * draws:
            return None
        offsets = _offsets(stack, latents, residual, rng)
        parts.append((theta[solved], stack.scales(latents)[solved], offsets[solved]))
    theta, scales, offsets = map(np.concatenate, zip(*parts, strict=True))
    if len(theta) < (1 - MOST_UNSOLVED) * draws:
        return None
    joint = PosteriorDraws(theta, scales, offsets, len(theta), converged=True)
    return joint.take(np.arange(draws) % len(theta))


def _importance(
    model: HierarchicalModel, proposal: ScaleProposal, rng: np.random.Generator
) -> tuple[Latents, Floats, Floats]:
    """Latents from their priors, θ from its normal posterior given each, and the log weights."""
    stack, laplace = model.stack, model.laplace
    latents = stack.draw(BATCH, rng)._replace(normal=proposal.draw(BATCH, rng))
    component, weight = latents.component, stack.weight(latents)
    origin = np.zeros((BATCH, model.size))
    residual = stack.residual(laplace.theta(origin), None, component)
    normal = ConditionalNormal.fitted(
        origin, residual, stack.jacobian(laplace.basis, None, component), weight
    )
    least = stack.residual(laplace.theta(normal.place(origin)), None, component)
    log_weights = stack.log_likelihood(least, weight, component).sum(axis=1) + normal.log_volume
    log_weights += proposal.log_weight(latents.normal)
    theta = laplace.theta(normal.place(rng.standard_normal(origin.shape)))
    log_weights += model.log_prior(theta, None)
    inside = model.contains(theta)
    if not inside.any():
        # One draw gets all the weight, which sends the caller to the chains.
        inside[np.argmax(log_weights)] = True
    return latents, theta, np.where(inside, log_weights, -np.inf)


def run(
    chains: MarkovChains, most_thinning: int = MOST_THINNING, affordable: int = 0
) -> PosteriorDraws:
    """Double the chains' length until they have mixed. Draws are ordered by sweep, then chain."""
    stack, thinning = chains.stack, 1
    while True:
        for _ in range(WARM_UP * thinning):
            chains.sweep(adapt=True)
        states = []
        for _ in range(DRAWS_PER_CHAIN):
            for _ in range(thinning):
                chains.sweep()
            offsets = _offsets(stack, chains.latents, chains.residual, chains.rng)
            states.append((chains.point.z, chains.latents.normal, offsets))
        z, normal, offsets = (np.array(part) for part in zip(*states, strict=True))
        theta = chains.shear.theta(z)
        watched = [theta, z, np.abs(z), *([normal] if stack.error_prior else [])]
        per_chain = _draws_per_chain(np.concatenate(watched, axis=2))
        converged = per_chain >= LEAST_PER_CHAIN
        # A chain that never moves is worth one draw, and its worth grows with its length. The
        # first round says little, since it has not yet followed the ridge.
        gain = 2 * (per_chain - 1) * most_thinning / thinning
        within_reach = thinning == 1 or gain >= LEAST_PER_CHAIN
        aimed = (
            min(math.ceil(thinning * AIMED_PER_CHAIN / per_chain), affordable) if converged else 0
        )
        if aimed >= 2 * thinning:
            thinning, affordable = aimed, 0
        elif not converged and thinning < most_thinning and within_reach:
            thinning *= 2
        else:
            scales = stack.scales(chains.latents._replace(normal=normal))
            effective = per_chain * z.shape[1]
            return PosteriorDraws(_flat(theta), _flat(scales), _flat(offsets), effective, converged)
        chains.follow(_flat(theta))


def _flat(values: Floats) -> Floats:
    return values.reshape(-1, values.shape[2])


def _draws_per_chain(values: Floats) -> float:
    """What one chain is worth for the worst quantity, from ranks of (sweeps, chains, quantities).

    It is the variance of all draws over that of the chains' means.
    """
    ranks = rankdata(_flat(values), axis=0).reshape(values.shape)
    worth = ranks.var(axis=(0, 1)) / ranks.mean(axis=0).var(axis=0, ddof=1)
    return float(min(worth.min(), len(values)))


def _offsets(
    stack: StackedTerms, latents: Latents, residual: Floats, rng: np.random.Generator
) -> Floats:
    """Each systematic offset, given its residual. With none allowed, the residual itself."""
    noise, laboratory, stated = (part[..., 0] for part in stack.variances(latents))
    fraction = (laboratory + stated) / (noise + laboratory + stated)
    scatter = np.sqrt(fraction * noise) * rng.standard_normal(fraction.shape)
    drawn = fraction * residual[..., 0] + scatter
    precision = stack.precision[latents.component]
    whitened = np.where(fraction > 0, drawn, residual[..., 0])
    return whitened * np.where(np.isfinite(precision), precision, np.nan)


# Newton's method aims at these fractions of each draw's errors in turn, so as to stay on the ridge.
CONTINUATION = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.0, 1.0, 1.0, 1.0)
SOLVED_MISS = 0.02  # in standard errors


def randomise_then_optimise(
    model: HierarchicalModel, latents: Latents, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """θ (n, P) at which the residuals are random errors, or NaN; and those errors (n, E, R)."""
    stack, laplace, component = model.stack, model.laplace, latents.component
    weight, used = stack.weight(latents), stack.used > 0
    errors = used * rng.standard_normal(weight.shape) / np.sqrt(weight)
    theta = np.tile(laplace.centre, (len(weight), 1))
    with np.errstate(all="ignore"):
        for fraction in CONTINUATION:
            nonlinearity = stack.nonlinearity(
                np.where(model.contains(theta)[:, None], theta, laplace.centre)
            )
            miss = (stack.residual(theta, nonlinearity, component) - fraction * errors)[:, used]
            jacobian = stack.jacobian(laplace.basis, nonlinearity, component)[:, used]
            failed = ~(np.abs(np.linalg.det(jacobian)) > 0) | ~model.contains(theta)
            jacobian[failed], miss[failed] = np.eye(model.size), np.nan
            theta = theta + np.linalg.solve(jacobian, miss[..., None])[..., 0] @ laplace.basis.T
    theta[~(np.abs(miss).max(axis=1) < SOLVED_MISS) | ~model.contains(theta)] = np.nan
    return theta, errors
