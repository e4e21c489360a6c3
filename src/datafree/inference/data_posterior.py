"""The data posterior: the fit of one data set, the posterior of its parameters, and draws from it.

With flat priors on the parameters θ and on ln σ, σ integrates out of the paper's Eq. 13 and leaves

    p(θ | data) ∝ (Πᵢ 1 / wᵢ) · [Σᵢ (yᵢ − fᵢ)² / wᵢ²]^(−N/2),

where wᵢ is the relative width of the noise at point i. For a linear model with additive noise that
is Student's t. So *standard nodes* come from a t distribution, and are mapped to parameters about
the posterior's peak, following its ridge where that is curved. Tempering corrects what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from datafree.experiment.noise import Noise
from datafree.inference.tempering import (
    differential_steps,
    effective_size,
    log_mean,
    normalised,
    pivot_rows,
    resample,
    temper,
    thinned,
)
from datafree.kernels.fitting import Fit, best_fit
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.kernels.quadrature import NEAR_POLE
from datafree.kernels.randomise_then_optimise import TangentPlane, parameters_at_nodes
from datafree.models.compiled import Model
from datafree.support.arrays import Flags, Floats, Ints
from datafree.support.parallel import check_stop

# Randomise-then-optimise follows the ridge at about so many of the points, which bounds its cost.
UNBENDING_POINTS = 64


@dataclass(frozen=True)
class DrawSettings:
    """The constants of drawing from a data posterior by tempering."""

    least_candidates: int = 256  # so that a few draws still have a population to be tempered in
    candidates_per_draw: int = 2  # so that resampling repeats few of them
    kept_fraction: float = 0.25  # of the effective sample size, by each stage of tempering
    moves: int = 8  # Metropolis steps after each stage, which part the resampled copies
    # Above this effective fraction of the first candidates, the cheap map to parameters will do.
    well_covered: float = 0.5
    trial_draws: int = 1000  # with which the two maps are compared
    error_per_stage: float = 0.05  # each stage makes a log normaliser about this much less certain


DRAWING = DrawSettings()


def proposal_freedom(freedom: float) -> float:
    """The degrees of freedom of the t proposal, for a posterior that has `freedom` of them.

    Tails two degrees heavier than the posterior's keep the weights of a variance bounded.
    """
    return float(min(max(freedom - 2, 1), 4))


def t_log_density(standard: Floats, freedom: float | Floats) -> Floats:
    """The log density of the standard multivariate t distribution, at each column of `standard`."""
    size, half = len(standard), (freedom + len(standard)) / 2
    constant = gammaln(half) - gammaln(freedom / 2) - size / 2 * np.log(freedom * np.pi)
    return constant - half * np.log1p((standard**2).sum(axis=0) / freedom)


class Box(NamedTuple):
    """The lower and upper bounds of the flat prior on the parameters."""

    low: Floats
    high: Floats
    causes: list[tuple[str, str]]  # what set each parameter's lower and upper side


class Curvature(NamedTuple):
    """How a data posterior's ridge bends in each coordinate.

    The ridge is straight in ln(1 + sizes · (θ − origin)). See `QuadratureRule.bend`.
    """

    sizes: Floats  # (coordinates,)
    origin: Floats

    @classmethod
    def none(cls, origin: Floats) -> "Curvature":
        """The curvature of a straight ridge."""
        return cls(0 * origin, origin)


def curved_nodes(peak: Fit, curvature: Curvature, standard: Floats) -> tuple[Floats, Floats]:
    """Map draws z of a standard t to parameters along a data posterior's curved ridge.

        θ = θ̂ + (exp(κu) − 1) / κ  in each coordinate,    u = L z + Σ κ

    Here θ̂ is the peak, Σ = L Lᵀ its covariance, and κ the curvature there. The shift Σ κ allows for
    the map's Jacobian. `kernels.quadrature` uses the same map.

    Args:
        peak: The fit at the posterior's peak.
        curvature: The bend of the ridge.
        standard: The standard nodes, (coordinates, nodes).

    Returns:
        The parameters (coordinates, nodes), and the log Jacobian of the map at each node.
    """
    offsets = peak.cholesky @ standard
    log_jacobian = np.full(standard.shape[1], np.log(np.diag(peak.cholesky)).sum())
    if curvature.sizes.any():
        stretch = 1 + curvature.sizes * (peak.theta - curvature.origin)
        kappa = curvature.sizes / np.maximum(stretch, NEAR_POLE)
        offsets += (peak.covariance @ kappa)[:, None]
        exponents = np.clip(kappa[:, None] * offsets, -700, 700)
        np.divide(np.expm1(exponents), kappa[:, None], out=offsets, where=kappa[:, None] != 0)
        log_jacobian += exponents.sum(axis=0)
    return peak.theta[:, None] + offsets, log_jacobian


@dataclass(frozen=True)
class DataPosterior:
    """The posterior of the parameters given a data set, for one model, noise and prior.

    It holds no data: each method takes a data set. The coordinates are the p fitted parameters,
    and then the logit of the noise fraction if that is inferred.
    """

    model: Model
    noise: Noise
    low: Floats  # (coordinates,): the box of the flat prior
    high: Floats
    largest_noise: float  # the upper bound of the prior on σ
    start: Floats  # where fits begin
    curvature: Curvature
    # Whether nodes follow the ridge by randomise-then-optimise, and not by `curved_nodes`.
    unbent: bool = False
    # Whether the prior is flat in the predictions, as Jeffreys's is, and not in the parameters.
    flat_in_predictions: bool = False

    @property
    def p(self) -> int:
        """The number of the model's fitted parameters, which leaves out the noise fraction."""
        return len(self.start) - int(self.noise.infers_fraction)

    @property
    def is_costly(self) -> bool:
        """Whether drawing from this posterior is slow, so that a chain should make fewer draws.

        It is if each draw is found by an optimisation that needs a slow model or its Jacobian.
        """
        return self.unbent and (self.model.is_costly or not self.flat_in_predictions)

    @cached_property
    def likelihood(self) -> Likelihood:
        """The model, its noise and the prior's box, as the kernels take them."""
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

    def __getstate__(self) -> dict[str, object]:
        """Pickle without the cached likelihood, whose function addresses belong to one process."""
        return {key: value for key, value in self.__dict__.items() if key != "likelihood"}

    def proposal_freedom(self, data: Data) -> float:
        """The degrees of freedom of the t proposal for this data set's posterior."""
        return proposal_freedom(len(data.y) * data.weight - self.p)

    def noise_fractions(self, theta: Floats) -> Any:
        """The noise fraction at `theta` (coordinates, …), or its fixed value if it has one."""
        if self.noise.infers_fraction:
            return 1 / (1 + np.exp(-theta[self.p]))
        return self.noise.fraction

    def least_squares(self, data: Data, noise_fraction: float, start: Floats | None = None) -> Fit:
        """Fit the model to a data set by least squares, weighted for this noise fraction."""
        start = self.start if start is None else start
        fit = best_fit(self.likelihood, data, start, float(noise_fraction))
        self.model.check()
        return fit

    def peak(self, data: Data, start: Floats | None = None) -> Fit:
        """Find the mode of a data set's posterior, and the linearised covariance there."""
        return self.least_squares(data, np.nan, start)

    def inside(self, theta: Floats) -> Flags:
        """Whether each column of `theta` (coordinates, nodes) lies within the prior's box."""
        return np.asarray(
            ((self.low[:, None] <= theta) & (theta <= self.high[:, None])).all(axis=0)
        )

    def misfit(self, data: Data, theta: Floats) -> Floats:
        """Evaluate a data set's sum of squares and log posterior at each column of `theta`.

        The result's three rows are the weighted sum of squared residuals; the log prior less the
        noise's log widths; and the unnormalised log posterior. Outside the prior's box the last is
        −∞, and the model is not called there.
        """
        inside = self.inside(theta)
        result = misfit(self.likelihood, data, np.where(inside, theta, self.start[:, None]))
        self.model.check()
        result[2][~inside] = -np.inf
        return result

    def draw_noise(
        self, squares: Floats, points: float | Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw the noise σ that goes with each posterior draw of the parameters.

        σ² is that draw's sum of squared residuals, `squares`, divided by a χ² variate with `points`
        degrees of freedom. σ is capped at the prior's bound.
        """
        noise = np.sqrt(squares / rng.chisquare(points, squares.shape))
        return np.minimum(noise, self.largest_noise)

    def _tangent_plane(self, data: Data, peak: Fit) -> TangentPlane:
        """Linearise the model at the posterior's mode, for drawing by randomise-then-optimise.

        The plane projects a change in the predictions onto standardised parameters, by weighted
        least squares. A large data set is thinned, but keeps the points that matter most.
        """
        p, x = self.p, data.x
        centre, lower = peak.theta[:p], peak.cholesky[:p, :p].copy()
        terms = self.model.gradient(x, centre)
        scales = data.sqrt_weights if len(data.sqrt_weights) else 1.0
        scales = scales / self.noise.widths(terms[:, 0], self.noise_fractions(peak.theta))
        rows = scales[:, None] * terms[:, 1:] @ lower
        if len(x) > UNBENDING_POINTS:
            used = np.union1d(np.lexsort(x.T)[thinned(len(x), UNBENDING_POINTS)], pivot_rows(rows))
            x, terms, scales, rows = x[used], terms[used], scales[used], rows[used]
        projection = np.linalg.solve(rows.T @ rows, rows.T) * scales
        return TangentPlane(x, terms[:, 0].copy(), np.ascontiguousarray(projection), centre, lower)

    def parameters_at(self, data: Data, peak: Fit, standard: Floats) -> tuple[Floats, Floats]:
        """Map draws of a standard t to parameters that follow the ridge of a data set's posterior.

        If `unbent`, each node is solved for so that its predictions lie where a linear model's
        would (randomise-then-optimise; Bardsley et al. 2014). Otherwise `curved_nodes` maps them.

        Args:
            data: The data set.
            peak: The fit at its posterior's peak.
            standard: The standard nodes, (coordinates, nodes).

        Returns:
            The parameters (coordinates, nodes), and the logarithm of the prior volume that a unit
            of standard volume maps to at each. That is not finite for a node with no solution.
        """
        if not self.unbent:
            return curved_nodes(peak, self.curvature, standard)
        p, plane = self.p, self._tangent_plane(data, peak)
        nodes = np.ascontiguousarray(standard[:p])
        theta, log_volumes = parameters_at_nodes(
            self.likelihood, plane, nodes, not self.flat_in_predictions
        )
        self.model.check()
        if not self.noise.infers_fraction:
            return theta, log_volumes
        logit_sds = np.sqrt(np.diag(peak.covariance)[p:, None])
        logits = peak.theta[p:, None] + logit_sds * standard[p:]
        return np.vstack([theta, logits]), log_volumes + np.log(logit_sds).sum()


class Draws(NamedTuple):
    """Equally weighted draws from one data posterior, with the diagnostics of their sampling."""

    theta: Floats  # (coordinates, draws)
    noise: Floats  # (draws,): σ
    log_normaliser: float  # of `DataPosterior.misfit`'s log posterior
    effective_fraction: float  # of the first candidates
    stages: int  # of tempering; 1 is plain importance resampling
    undefined: Floats  # (coordinates, some): candidates at which the model is NaN
    undefined_fraction: float  # the probability of such parameters under Student's approximation


class _Particles(NamedTuple):
    """Candidate draws from a data posterior, as the particles that `temper` carries.

    Those of several data sets have one more axis, before the last.
    """

    standard: Floats  # (coordinates, particles): the standard nodes
    theta: Floats  # the parameters that they map to
    squares: Floats  # (particles,): the weighted sums of squared residuals
    log_proposal: Floats  # the t proposal's log density at the standard nodes
    log_weights: Floats  # ln (posterior / proposal)

    def at(self, chosen: Ints) -> "_Particles":
        return _Particles(*(part[..., chosen] for part in self))

    def of_set(self, index: int) -> "_Particles":
        """A view of one data set's particles."""
        return _Particles(*(part[..., index, :] for part in self))


def _proposal_freedoms(data_posterior: DataPosterior, sets: Sequence[Data]) -> Floats:
    """The degrees of freedom of each data set's t proposal, (sets, 1)."""
    return np.array([[data_posterior.proposal_freedom(data)] for data in sets])


def _evaluate(
    data_posterior: DataPosterior, sets: Sequence[Data], peaks: Sequence[Fit], standard: Floats
) -> _Particles:
    """Turn draws of a standard t into candidate parameters, with their importance weights.

    `standard` is (coordinates, sets, particles). A weight is the data posterior's density divided
    by the t proposal's, and is kept as a logarithm.
    """
    theta = np.empty_like(standard)
    squares, log_density, log_volumes = np.empty((3, *standard.shape[1:]))
    for k, (data, peak) in enumerate(zip(sets, peaks, strict=True)):
        check_stop()
        theta[:, k], log_volumes[k] = data_posterior.parameters_at(data, peak, standard[:, k])
        squares[k], log_density[k] = data_posterior.misfit(data, theta[:, k])[::2]
    log_proposal = t_log_density(standard, _proposal_freedoms(data_posterior, sets))
    log_weights = log_density + log_volumes - log_proposal
    return _Particles(standard, theta, squares, log_proposal, log_weights)


def _moved(
    data_posterior: DataPosterior,
    data: Data,
    peak: Fit,
    rng: np.random.Generator,
    now: _Particles,
    power: float,
) -> _Particles:
    """Move candidate draws from a data posterior by Metropolis steps, after they were resampled.

    The steps part the copies that resampling made. They are proposed by differential evolution, and
    leave the tempered density, proposal · (posterior / proposal)^`power`, invariant.
    """
    start = now.standard
    for _ in range(DRAWING.moves):
        standard = now.standard + differential_steps(start, rng)
        new = _evaluate(data_posterior, [data], [peak], standard[:, None]).of_set(0)
        log_ratio = new.log_proposal - now.log_proposal
        log_ratio += power * (new.log_weights - now.log_weights)
        accept = np.log(rng.random(len(log_ratio))) < log_ratio
        now = _Particles(*(np.where(accept, *pair) for pair in zip(new, now, strict=True)))
    return now


def _undefined(particles: _Particles, freedom: float) -> tuple[Floats, float]:
    """The candidates at which the model is NaN, and their probability under Student's t."""
    is_undefined = np.isnan(particles.squares)
    student = t_log_density(particles.standard, freedom)
    probability = normalised(student - particles.log_proposal) @ is_undefined
    return particles.theta[:, is_undefined], float(probability)


def draw_from_each(
    data_posterior: DataPosterior,
    sets: Sequence[Data],
    peaks: Sequence[Fit],
    draws: int,
    rng: np.random.Generator,
) -> list[Draws | None]:
    """Draw the parameters and σ from the posterior of each of some data sets.

    Standard nodes z come from a heavy-tailed t proposal q, and are mapped to parameters θ(z) by
    `DataPosterior.parameters_at`. They are resampled by their importance weights

        w = p(θ(z) | data) · volume(z) / q(z).

    Where the posterior is far from Student's, so that few nodes have any weight, the weights are
    brought in by tempering (Del Moral et al. 2006).

    Args:
        data_posterior: The model, its noise and the prior.
        sets: The data sets.
        peaks: The fit at each one's peak, from `DataPosterior.peak`.
        draws: How many draws to return from each.
        rng: The random stream.

    Returns:
        Each data set's draws, or None if none of its candidates has any weight.
    """
    size = max(DRAWING.least_candidates, DRAWING.candidates_per_draw * draws)
    freedoms, shape = _proposal_freedoms(data_posterior, sets), (len(sets), size)
    standard = rng.standard_normal((len(data_posterior.start), *shape))
    standard /= np.sqrt(rng.chisquare(freedoms, shape) / freedoms)
    candidates = _evaluate(data_posterior, sets, peaks, standard)
    has_weight = np.isfinite(candidates.log_weights).sum(axis=1) > 0
    candidates.log_weights[~has_weight] = 0.0
    weights, log_normalisers = normalised(candidates.log_weights), log_mean(candidates.log_weights)
    effective_fractions, stages = effective_size(weights) / size, np.ones(len(sets), int)
    points = np.array([[len(data.y) * data.weight] for data in sets])

    undefined = [(standard[:, 0, :0], 0.0)] * len(sets)
    for k in np.flatnonzero(np.isnan(candidates.squares).any(axis=1)).tolist():
        undefined[k] = _undefined(candidates.of_set(k), points[k] - data_posterior.p)
    for k in np.flatnonzero(effective_fractions < DRAWING.kept_fraction).tolist():
        move = partial(_moved, data_posterior, sets[k], peaks[k], rng)
        moved, weights[k], log_normalisers[k], stages[k] = temper(
            candidates.of_set(k), move, size, DRAWING.kept_fraction, rng
        )
        candidates.theta[:, k], candidates.squares[k] = moved.theta, moved.squares

    chosen = rng.permuted([resample(row, draws, rng) for row in weights], axis=1)
    theta = np.take_along_axis(candidates.theta, chosen[None], axis=2)
    noise = data_posterior.draw_noise(
        np.take_along_axis(candidates.squares, chosen, 1), points, rng
    )
    diagnostics = zip(log_normalisers, effective_fractions, stages, strict=True)
    return [
        Draws(theta[:, k], noise[k], *own, *undefined[k]) if has_weight[k] else None
        for k, own in enumerate(diagnostics)
    ]


def draw(
    data_posterior: DataPosterior, data: Data, peak: Fit, draws: int, rng: np.random.Generator
) -> Draws | None:
    """Draw from the posterior of one data set, as `draw_from_each` does."""
    return draw_from_each(data_posterior, [data], [peak], draws, rng)[0]


def with_best_map(
    data_posterior: DataPosterior, example: Data, rng: np.random.Generator
) -> DataPosterior:
    """Choose how to propose draws from data posteriors, by a trial on the data set `example`.

    The closed form of `curved_nodes` is kept if it covers that data set's posterior well. Otherwise
    it is compared with randomise-then-optimise, which costs more. A map that misses part of the
    ridge finds a smaller normalising constant.
    """
    peak = data_posterior.peak(example)
    if np.isnan(peak.log_likelihood):
        return data_posterior
    straight = draw(data_posterior, example, peak, DRAWING.trial_draws, rng)
    if straight is None or straight.effective_fraction > DRAWING.well_covered:
        return data_posterior
    other = replace(data_posterior, unbent=True)
    unbent = draw(other, example, peak, DRAWING.trial_draws, rng)
    if unbent is None:
        return data_posterior
    gain = unbent.log_normaliser - straight.log_normaliser
    # A tie goes to the map that needs fewer stages.
    margin = DRAWING.error_per_stage * (unbent.stages - straight.stages) - DRAWING.error_per_stage
    return other if gain > margin else data_posterior
