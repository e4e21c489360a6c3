"""Weights, thinning and tempered sequential Monte Carlo (Del Moral et al. 2006)."""

from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy import linalg

from datafree.support.arrays import Floats, Ints


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def log_mean(log_weights: Floats) -> float:
    """The logarithm of the weights' mean."""
    top = log_weights.max()
    return float(top + np.log(np.exp(log_weights - top).mean()))


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Indices in proportion to `weights`, by systematic resampling, in rising order."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, edges[-1] * (np.arange(count) + rng.random()) / count)


def thinned(total: int, most: int) -> Ints:
    """At most so many indices, evenly spaced."""
    count = min(most, total)
    return (np.arange(count) * total + total // 2) // count


def decisive(rows: Floats) -> Ints:
    """The p rows of a Jacobian (points, p) that best determine all p; thinning may miss them."""
    return linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)[1][: rows.shape[1]]


def next_power(log_weights: Floats, power: float, wanted_size: float) -> float:
    """The highest power, up to 1, whose step from `power` leaves about that effective size."""
    finite = log_weights[np.isfinite(log_weights)]
    finite = finite - finite.max()

    def is_gentle(step: float) -> bool:
        return effective_size(np.exp(step * finite)) >= min(wanted_size, len(finite) - 1e-6)

    step = 1.0 - power
    if is_gentle(step):
        return 1.0
    while not is_gentle(step):
        step /= 4
    for factor in (2.0, 2.0**0.5, 2.0**0.25):
        step *= factor if is_gentle(factor * step) else 1.0
    return power + step


class Particles(Protocol):
    @property
    def log_weights(self) -> Floats:
        """(particles,): ln (target / the density that they were first drawn from)."""

    def at(self, chosen: Ints) -> Self: ...


Cloud = TypeVar("Cloud", bound=Particles)


class Tempered(NamedTuple, Generic[Cloud]):
    particles: Cloud
    weights: Floats  # which turn them into a sample of the target
    log_normaliser: float
    stages: int


def temper(
    particles: Cloud,
    move: Callable[[Cloud, float], Cloud],
    size: int,
    kept_fraction: float,
    rng: np.random.Generator,
) -> Tempered[Cloud]:
    """Raise the weights' power from 0 to 1, by steps that each keep a fraction of the particles.

    Between steps, `size` particles are resampled, and `move` leaves their density at that power
    invariant. At least one weight must be positive at the start.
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
    """Symmetric steps of many lengths, along differences of `positions` (ter Braak 2006).

    Both are (coordinates, particles).
    """
    size, count = positions.shape
    lengths = np.exp(-3.0 * rng.random(count)) * 2.4 / np.sqrt(2 * size)
    return lengths * (positions[:, rng.permutation(count)] - positions[:, rng.permutation(count)])
