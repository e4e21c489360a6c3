"""Draws from one data set's posterior, by tempering from a heavy-tailed t distribution.

Where the posterior is nearly Student's, that is one step of importance resampling.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.fitting import Fit
from datafree.kernels.likelihood import Data
from datafree.posterior.inner import Inner, t_log_density
from datafree.tempering import effective_size, log_mean, next_power, normalised, resample

LEAST_CANDIDATES = 256
CANDIDATES_A_DRAW = 2
# A step of tempering leaves this share of the candidates counting, and is followed by these moves.
KEPT_SHARE = 0.25
MOVES = 8
# Where this share counts at once, the ridge needs no unbending.
WELL_COVERED = 0.5
TRIAL_DRAWS = 1000


class Draws(NamedTuple):
    theta: Floats  # (coordinates, draws)
    noise: Floats  # (draws,): σ
    log_normaliser: float  # of `Inner.misfit`'s log posterior
    effective_share: float  # of the first candidates
    stages: int
    undefined: Floats  # (coordinates, some): candidates at which the model is NaN
    undefined_share: float


class _Particles(NamedTuple):
    standard: Floats  # (coordinates, particles)
    theta: Floats
    squares: Floats
    log_proposal: Floats
    log_weights: Floats

    def at(self, chosen: np.ndarray) -> "_Particles":
        return _Particles(*(part[..., chosen] for part in self))


def _evaluate(inner: Inner, data: Data, peak: Fit, standard: Floats) -> _Particles:
    theta, log_jacobian = inner.place(data, peak, standard)
    squares, _, log_density = inner.misfit(data, theta)
    log_proposal = t_log_density(standard, inner.proposal_freedom(data))
    log_weights = log_density + log_jacobian - log_proposal
    return _Particles(standard, theta, squares, log_proposal, log_weights)


def _moved(
    inner: Inner, data: Data, peak: Fit, now: _Particles, power: float, rng: np.random.Generator
) -> _Particles:
    """Metropolis steps of many lengths along differences of the particles (ter Braak 2006)."""
    size, count = now.standard.shape
    shape = now.standard
    for _ in range(MOVES):
        lengths = np.exp(-3.0 * rng.random(count)) * 2.4 / np.sqrt(2 * size)
        steps = shape[:, rng.permutation(count)] - shape[:, rng.permutation(count)]
        new = _evaluate(inner, data, peak, now.standard + lengths * steps)
        gain = new.log_proposal - now.log_proposal + power * (new.log_weights - now.log_weights)
        accept = np.log(rng.random(count)) < gain
        now = _Particles(*(np.where(accept, *pair) for pair in zip(new, now, strict=True)))
    return now


def draw(inner: Inner, data: Data, peak: Fit, count: int, rng: np.random.Generator) -> Draws | None:
    """`peak` is that of the posterior. None if no candidate has any weight."""
    size, freedom = max(LEAST_CANDIDATES, CANDIDATES_A_DRAW * count), inner.proposal_freedom(data)
    standard = rng.standard_normal((len(peak.theta), size))
    standard /= np.sqrt(rng.chisquare(freedom, size) / freedom)
    particles = _evaluate(inner, data, peak, standard)
    if not np.isfinite(particles.log_weights).any():
        return None
    effective_share = effective_size(normalised(particles.log_weights)) / size
    is_undefined = np.isnan(particles.squares)
    undefined, undefined_share = particles.theta[:, is_undefined], 0.0
    if is_undefined.any():
        student = t_log_density(standard, len(data.y) * data.weight - inner.p)
        undefined_share = float(normalised(student - particles.log_proposal) @ is_undefined)

    power, log_normaliser, stages = 0.0, 0.0, 0
    while True:
        wanted = KEPT_SHARE * np.isfinite(particles.log_weights).sum()
        step = next_power(particles.log_weights, power, wanted) - power
        log_normaliser += log_mean(step * particles.log_weights)
        weights, power, stages = normalised(step * particles.log_weights), power + step, stages + 1
        if power > 1 - 1e-12:
            break
        particles = _moved(
            inner, data, peak, particles.at(resample(weights, size, rng)), power, rng
        )
    chosen = rng.permutation(resample(weights, count, rng))
    noise = inner.draw_noise(particles.squares[chosen], len(data.y) * data.weight, rng)
    theta = particles.theta[:, chosen]
    return Draws(theta, noise, log_normaliser, effective_share, stages, undefined, undefined_share)


def suited(inner: Inner, example: Data, rng: np.random.Generator) -> Inner:
    """With the map that covers this data set's posterior better. Unbending costs more.

    A map that misses part of the ridge finds a smaller normaliser.
    """
    peak = inner.peak(example)
    straight = None if np.isnan(peak.peak) else draw(inner, example, peak, TRIAL_DRAWS, rng)
    if straight is None or straight.effective_share > WELL_COVERED:
        return inner
    other = replace(inner, unbent=True)
    unbent = draw(other, example, peak, TRIAL_DRAWS, rng)
    if unbent is None:
        return inner
    gain = unbent.log_normaliser - straight.log_normaliser
    # Each stage of tempering makes a normaliser about this much less certain.
    return other if gain > 0.05 * (unbent.stages - straight.stages) - 0.05 else inner
