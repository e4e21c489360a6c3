"""Importance weights, resampling and tempered sequential Monte Carlo (Del Moral et al. 2006)."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy import linalg

from datafree.support.arrays import Floats, Ints


def normalised(log_weights: Floats) -> Floats:
    """Turn log weights into weights that sum to 1 along the last axis, without overflow."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_mean(log_weights: Floats) -> Any:
    """The logarithm of the mean weight along the last axis, from log weights without overflow."""
    top = log_weights.max(axis=-1)
    return top + np.log(np.exp(log_weights - top[..., None]).mean(axis=-1))


def effective_size(weights: Floats) -> Any:
    """The effective sample size of importance weights along the last axis, (Σw)² / Σw²."""
    return weights.sum(axis=-1) ** 2 / np.vecdot(weights, weights)


def resample(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Draw `size` indices in proportion to `weights`, by systematic resampling, in rising order."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, edges[-1] * (np.arange(size) + rng.random()) / size)


def thinned(total: int, most: int) -> Ints:
    """Choose at most `most` evenly spaced indices out of `total`."""
    size = min(most, total)
    return (np.arange(size) * total + total // 2) // size


def pivot_rows(rows: Floats) -> Ints:
    """The indices of the p rows of a Jacobian (points, p) that best determine all p parameters.

    They come from a pivoted QR factorisation. Even thinning of the points could miss them.
    """
    return linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)[1][: rows.shape[1]]


def next_power(log_weights: Floats, power: float, wanted_size: float) -> float:
    """Choose the next power in tempered SMC: the highest that keeps enough effective particles.

    The weights of a step are exp((next power − power) · log_weights). The step is found to within a
    factor of 2^¼.

    Args:
        log_weights: The particles' log weights at the full power of 1.
        power: The power that has been reached.
        wanted_size: The least effective sample size that the step's weights must have.

    Returns:
        A power above `power`, and at most 1.
    """
    finite = log_weights[np.isfinite(log_weights)]
    finite = finite - finite.max()

    def is_gentle(step: float) -> bool:
        """Whether raising the tempering power by `step` keeps a large enough effective sample."""
        return effective_size(np.exp(step * finite)) >= min(wanted_size, len(finite) - 1e-6)

    step = 1.0 - power
    if is_gentle(step):
        return 1.0
    while not is_gentle(step):
        step /= 4
    for factor in (2.0, 2.0**0.5, 2.0**0.25):
        if is_gentle(factor * step):
            step *= factor
    return power + step


class Particles(Protocol):
    """What `temper` needs of a population of particles."""

    @property
    def log_weights(self) -> Floats:
        """Each particle's log ratio of the target density to the one that was first drawn from."""

    def at(self, chosen: Ints) -> Self:
        """The particles at the `chosen` indices, which may repeat."""


ParticlesType = TypeVar("ParticlesType", bound=Particles)


class Tempered(NamedTuple, Generic[ParticlesType]):
    """A weighted sample of the target density, as `temper` returns it."""

    particles: ParticlesType
    weights: Floats  # which turn them into a sample of the target
    log_normaliser: float  # ln of the estimated integral of the unnormalised target
    stages: int  # how many rises of the power it took


def temper(
    particles: ParticlesType,
    move: Callable[[ParticlesType, float], ParticlesType],
    size: int,
    kept_fraction: float,
    rng: np.random.Generator,
) -> Tempered[ParticlesType]:
    """Lead particles from the density q that they were drawn from to a target π, by tempered SMC.

        πₜ ∝ q · (π / q)ᵗ,    as the power t rises from 0 to 1

    Each stage raises t as far as `next_power` allows, and then resamples and moves the particles
    (Del Moral et al. 2006). The last stage only weights them, so a target that is near q costs one
    step of importance sampling.

    Args:
        particles: Draws from q. At least one must have a positive weight.
        move: A Markov move of the particles at a power t, which leaves πₜ invariant.
        size: How many particles to resample at each stage.
        kept_fraction: The fraction of the effective sample size that each stage keeps.
        rng: The random stream.
    """
    power, log_normaliser, stages = 0.0, 0.0, 0
    while True:
        log_weights = particles.log_weights
        alive = min(np.isfinite(log_weights).sum(), size)
        reached = next_power(log_weights, power, kept_fraction * alive)
        increments = (reached - power) * log_weights
        log_normaliser += log_mean(increments)
        weights, power, stages = normalised(increments), reached, stages + 1
        if power == 1:
            return Tempered(particles, weights, log_normaliser, stages)
        particles = move(particles.at(resample(weights, size, rng)), power)


def differential_steps(positions: Floats, rng: np.random.Generator) -> Floats:
    """Propose a symmetric Metropolis step for each particle, by differential evolution.

    A step is γ (a − b) for two of the `positions` at random (ter Braak 2006). γ is the usual
    2.4 / √(2 · coordinates), shortened by a random factor of up to e³ to suit a narrow ridge. Both
    arrays are (coordinates, particles).
    """
    coordinates, size = positions.shape
    lengths = np.exp(-3.0 * rng.random(size)) * 2.4 / np.sqrt(2 * coordinates)
    return lengths * (positions[:, rng.permutation(size)] - positions[:, rng.permutation(size)])
