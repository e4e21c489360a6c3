"""The inner problem: the fit of one data set, its posterior, and draws from that.

Where the posterior is nearly Student's, that is one step of importance resampling.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from datafree.experiment.noise import Noise
from datafree.inference.tempering import (
    decisive,
    differential_steps,
    effective_size,
    normalised,
    resample,
    temper,
    thinned,
)
from datafree.kernels.fitting import Fit, best_fit
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.kernels.quadrature import NEAR_POLE
from datafree.kernels.randomise_then_optimise import TangentPlane, parameters_at_nodes
from datafree.models.compiled import Model
from datafree.support.arrays import Flags, Floats

# So many of the data's inputs describe the ridge.
UNBENDING_POINTS = 64


def proposal_freedom(freedom: float) -> float:
    """Tails two degrees heavier than the posterior's keep the weights of a variance bounded."""
    return float(np.clip(freedom - 2, 1, 4))


def t_log_density(standard: Floats, freedom: float) -> Floats:
    """Of the standard multivariate t, at each column."""
    size, half = len(standard), (freedom + len(standard)) / 2
    constant = math.lgamma(half) - math.lgamma(freedom / 2) - size / 2 * math.log(freedom * math.pi)
    return constant - half * np.log1p((standard**2).sum(axis=0) / freedom)


class Box(NamedTuple):
    low: Floats
    high: Floats
    causes: list[tuple[str, str]]  # what set each parameter's lower and upper side


class Curvature(NamedTuple):
    """How far each coordinate is from straight along the ridge. See `QuadratureRule.bend`."""

    sizes: Floats  # (coordinates,)
    origin: Floats

    @classmethod
    def none(cls, origin: Floats) -> "Curvature":
        return cls(0 * origin, origin)


def curved_nodes(peak: Fit, curvature: Curvature, standard: Floats) -> tuple[Floats, Floats]:
    """The map of `kernels.quadrature` from standard nodes to parameters, and its log Jacobian."""
    offsets = peak.cholesky @ standard
    log_jacobian = np.full(standard.shape[1], np.log(np.diag(peak.cholesky)).sum())
    if curvature.sizes.any():
        stretch = 1 + curvature.sizes * (peak.theta - curvature.origin)
        kappa = curvature.sizes / np.maximum(stretch, NEAR_POLE)
        offsets += (peak.covariance @ kappa)[:, None]
        turned = np.clip(kappa[:, None] * offsets, -700, 700)
        np.divide(np.expm1(turned), kappa[:, None], out=offsets, where=kappa[:, None] != 0)
        log_jacobian += turned.sum(axis=0)
    return peak.theta[:, None] + offsets, log_jacobian


@dataclass(frozen=True)
class DataPosterior:
    """The coordinates are the fitted parameters, then the logit of an inferred noise share."""

    model: Model
    noise: Noise
    low: Floats  # (coordinates,): the box of the flat prior
    high: Floats
    largest_noise: float
    start: Floats  # where fits begin
    curvature: Curvature
    unbent: bool = False  # whether nodes follow the ridge by `unbending`, or by `curved_nodes`
    # Whether the prior is flat in the unbent coordinates, as Jeffreys's is, or in the parameters.
    flat_in_predictions: bool = False

    @property
    def p(self) -> int:
        return len(self.start) - self.noise.infers_fraction

    @property
    def is_costly(self) -> bool:
        return self.unbent and (self.model.is_costly or not self.flat_in_predictions)

    @cached_property
    def likelihood(self) -> Likelihood:
        noise_fraction = np.nan if self.noise.infers_fraction else self.noise.fraction
        values, gradient = self.model.addresses()
        return Likelihood(
            values,
            gradient,
            self.p,
            noise_fraction,
            self.noise.level,
            self.largest_noise,
            self.low,
            self.high,
            self.model.chunk,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Addresses belong to one process."""
        return {key: value for key, value in self.__dict__.items() if key != "likelihood"}

    def proposal_freedom(self, data: Data) -> float:
        return proposal_freedom(len(data.y) * data.weight - self.p)

    def noise_fractions(self, theta: Floats) -> Any:
        """The noise's share at `theta` (coordinates, …)."""
        return (
            1 / (1 + np.exp(-theta[self.p])) if self.noise.infers_fraction else self.noise.fraction
        )

    def least_squares(self, data: Data, noise_fraction: float, start: Floats | None = None) -> Fit:
        fit = best_fit(
            self.likelihood, data, self.start if start is None else start, float(noise_fraction)
        )
        self.model.check()
        return fit

    def peak(self, data: Data, start: Floats | None = None) -> Fit:
        return self.least_squares(data, np.nan, start)

    def inside(self, theta: Floats) -> Flags:
        return np.asarray(((self.low <= theta.T) & (self.high >= theta.T)).all(axis=1))

    def misfit(self, data: Data, theta: Floats) -> Floats:
        """See `kernels.likelihood.misfit`. Outside the box the model is not called."""
        inside = self.inside(theta)
        result = misfit(self.likelihood, data, np.where(inside, theta, self.start[:, None]))
        self.model.check()
        result[2, ~inside] = -np.inf
        return result

    def draw_noise(self, squares: Floats, points: float, rng: np.random.Generator) -> Floats:
        """σ given the parameters, from their sums of squares."""
        noise = np.sqrt(squares / rng.chisquare(points, len(squares)))
        return np.minimum(noise, self.largest_noise)

    def _plane(self, data: Data, peak: Fit) -> TangentPlane:
        p, x = self.p, data.x
        centre, lower = peak.theta[:p], peak.cholesky[:p, :p].copy()
        terms = self.model.gradient(x, centre)
        roots = data.sqrt_weights if len(data.sqrt_weights) else 1.0
        roots = roots / self.noise.widths(terms[:, 0], self.noise_fractions(peak.theta))
        rows = roots[:, None] * terms[:, 1:] @ lower
        if len(x) > UNBENDING_POINTS:
            used = np.union1d(np.lexsort(x.T)[thinned(len(x), UNBENDING_POINTS)], decisive(rows))
            x, terms, roots, rows = x[used], terms[used], roots[used], rows[used]
        project = np.linalg.solve(rows.T @ rows, rows.T) * roots
        return TangentPlane(x, terms[:, 0].copy(), np.ascontiguousarray(project), centre, lower)

    def parameters_at(self, data: Data, peak: Fit, standard: Floats) -> tuple[Floats, Floats]:
        """Parameters (coordinates, nodes) around `peak`, and the log of their prior volumes."""
        if not self.unbent:
            return curved_nodes(peak, self.curvature, standard)
        p, plane = self.p, self._plane(data, peak)
        own = np.ascontiguousarray(standard[:p])
        theta, log_volumes = parameters_at_nodes(
            self.likelihood, plane, own, not self.flat_in_predictions
        )
        self.model.check()
        share_sds = np.sqrt(np.diag(peak.covariance)[p:, None])
        logits = peak.theta[p:, None] + share_sds * standard[p:]
        return np.vstack([theta, logits]), log_volumes + np.log(share_sds).sum()


LEAST_CANDIDATES = 256
CANDIDATES_A_DRAW = 2
# A step of tempering keeps this fraction of the candidates, and is followed by these moves.
KEPT_FRACTION = 0.25
MOVES = 8
# Where this fraction counts at once, the ridge needs no unbending.
WELL_COVERED = 0.5
TRIAL_DRAWS = 1000


class Draws(NamedTuple):
    theta: Floats  # (coordinates, draws)
    noise: Floats  # (draws,): σ
    log_normaliser: float  # of `DataPosterior.misfit`'s log posterior
    effective_fraction: float  # of the first candidates
    stages: int
    undefined: Floats  # (coordinates, some): candidates at which the model is NaN
    undefined_fraction: float


class _Particles(NamedTuple):
    standard: Floats  # (coordinates, particles)
    theta: Floats
    squares: Floats
    log_proposal: Floats
    log_weights: Floats

    def at(self, chosen: np.ndarray) -> "_Particles":
        return _Particles(*(part[..., chosen] for part in self))


def _evaluate(data_posterior: DataPosterior, data: Data, peak: Fit, standard: Floats) -> _Particles:
    theta, log_jacobian = data_posterior.parameters_at(data, peak, standard)
    squares, _, log_density = data_posterior.misfit(data, theta)
    log_proposal = t_log_density(standard, data_posterior.proposal_freedom(data))
    log_weights = log_density + log_jacobian - log_proposal
    return _Particles(standard, theta, squares, log_proposal, log_weights)


def _moved(
    data_posterior: DataPosterior,
    data: Data,
    peak: Fit,
    rng: np.random.Generator,
    now: _Particles,
    power: float,
) -> _Particles:
    """Metropolis steps by differential evolution."""
    start = now.standard
    for _ in range(MOVES):
        new = _evaluate(data_posterior, data, peak, now.standard + differential_steps(start, rng))
        gain = new.log_proposal - now.log_proposal + power * (new.log_weights - now.log_weights)
        accept = np.log(rng.random(len(gain))) < gain
        now = _Particles(*(np.where(accept, *pair) for pair in zip(new, now, strict=True)))
    return now


def draw(
    data_posterior: DataPosterior, data: Data, peak: Fit, count: int, rng: np.random.Generator
) -> Draws | None:
    """`peak` is that of the posterior. None if no candidate has any weight."""
    size, freedom = (
        max(LEAST_CANDIDATES, CANDIDATES_A_DRAW * count),
        data_posterior.proposal_freedom(data),
    )
    standard = rng.standard_normal((len(peak.theta), size))
    standard /= np.sqrt(rng.chisquare(freedom, size) / freedom)
    particles = _evaluate(data_posterior, data, peak, standard)
    if not np.isfinite(particles.log_weights).any():
        return None
    effective_fraction = effective_size(normalised(particles.log_weights)) / size
    is_undefined = np.isnan(particles.squares)
    undefined, undefined_fraction = particles.theta[:, is_undefined], 0.0
    if is_undefined.any():
        student = t_log_density(standard, len(data.y) * data.weight - data_posterior.p)
        undefined_fraction = float(normalised(student - particles.log_proposal) @ is_undefined)

    move = partial(_moved, data_posterior, data, peak, rng)
    particles, weights, log_normaliser, stages = temper(particles, move, size, KEPT_FRACTION, rng)
    chosen = rng.permutation(resample(weights, count, rng))
    noise = data_posterior.draw_noise(particles.squares[chosen], len(data.y) * data.weight, rng)
    theta = particles.theta[:, chosen]
    return Draws(
        theta, noise, log_normaliser, effective_fraction, stages, undefined, undefined_fraction
    )


def suited(data_posterior: DataPosterior, example: Data, rng: np.random.Generator) -> DataPosterior:
    """With the map that covers this data set's posterior better. Unbending costs more.

    A map that misses part of the ridge finds a smaller normaliser.
    """
    peak = data_posterior.peak(example)
    straight = (
        None
        if np.isnan(peak.log_likelihood)
        else draw(data_posterior, example, peak, TRIAL_DRAWS, rng)
    )
    if straight is None or straight.effective_fraction > WELL_COVERED:
        return data_posterior
    other = replace(data_posterior, unbent=True)
    unbent = draw(other, example, peak, TRIAL_DRAWS, rng)
    if unbent is None:
        return data_posterior
    gain = unbent.log_normaliser - straight.log_normaliser
    # Each stage of tempering makes a normaliser about this much less certain.
    return other if gain > 0.05 * (unbent.stages - straight.stages) - 0.05 else data_posterior
