"""The inner problem: the fit and the posterior of one data set."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.fitting import Fit, best_fit
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.kernels.quadrature import Rule
from datafree.kernels.statistics import Probes, Statistics, solve
from datafree.models.compiled import Model
from datafree.posterior.unbending import unbend

CANDIDATES = 1024
# Where fewer of the candidates than this count, resampled draws are moved by Metropolis steps.
ENOUGH_CANDIDATES = 0.2 * CANDIDATES
WALKERS = 64
REFRESHING_STEPS = 40
# Where this share of the candidates counts, the ridge needs no unbending.
WELL_COVERED = 0.6
# So many of the data's inputs describe the ridge, and so many nodes are unbent at a time.
UNBENDING_POINTS = 64
UNBENDING_NODES = 512

Result = TypeVar("Result")


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Any:
    """Indices in proportion to `weights`, by systematic resampling, in rising order."""
    edges = np.cumsum(weights)
    return np.searchsorted(edges, edges[-1] * (np.arange(count) + rng.random()) / count)


class Cloud(NamedTuple):
    """The map of `kernels.quadrature` from standard nodes to parameters, around one fit."""

    peak: Fit
    bend: Floats

    def place(self, standard: Floats) -> tuple[Floats, Floats]:
        """Parameters (coordinates, nodes) and the log of the map's Jacobian, up to a constant."""
        covariance, bend = self.peak.covariance, self.bend[:, None]
        straight = covariance @ bend + np.linalg.cholesky(covariance) @ standard
        turned = np.clip(bend * straight, -700, 700)
        bent = np.divide(np.expm1(turned), bend, out=straight, where=bend != 0)
        return self.peak.theta[:, None] + bent, turned.sum(axis=0)


def t_log_density(standard: Floats, freedom: float) -> Floats:
    """Of the standard multivariate t at each column, up to a constant."""
    return -0.5 * (freedom + len(standard)) * np.log1p((standard**2).sum(axis=0) / freedom)


class Candidates(NamedTuple):
    standard: Floats
    theta: Floats
    squares: Floats
    weights: Floats
    share: float  # the weights' effective size over their number


class Draws(NamedTuple):
    theta: Floats  # (coordinates, draws)
    noise: Floats  # (draws,): σ
    effective_share: float  # of the candidates


@dataclass(frozen=True)
class Inner:
    """The inner problem for data sets of one size."""

    model: Model
    unbound: Likelihood  # with no addresses, which belong to one process
    rule: Rule
    probes: Probes
    freedom: float  # of the t distribution that proposes nodes
    unbent: bool = False  # whether draws follow the ridge by `unbending`, or by `Cloud` alone

    @cached_property
    def likelihood(self) -> Likelihood:
        values, gradient = self.model.addresses()
        return self.unbound._replace(values=values, gradient=gradient)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key != "likelihood"}

    def _checked(self, result: Result) -> Result:
        self.model.check()
        return result

    def least_squares(self, data: Data, share: float) -> Fit:
        return self._checked(best_fit(self.likelihood, data, self.rule.start, float(share)))

    def peak(self, data: Data) -> Fit:
        return self._checked(best_fit(self.likelihood, data, self.rule.start, np.nan))

    def statistics(self, data: Data, share: float) -> Statistics:
        return self._checked(solve(self.likelihood, data, self.rule, self.probes, float(share)))

    def inside(self, theta: Floats) -> Any:
        low, high = self.unbound.low[:, None], self.unbound.high[:, None]
        return ((low <= theta) & (theta <= high)).all(axis=0)

    def misfit(self, data: Data, theta: Floats) -> Floats:
        """See `kernels.likelihood.misfit`. Outside the box the model is not called."""
        inside = self.inside(theta)
        result = misfit(self.likelihood, data, np.where(inside, theta, self.rule.start[:, None]))
        self.model.check()
        result[2, ~inside] = -np.inf
        return result

    def widths(self, f: Floats, theta: Floats) -> Floats:
        """The noise at the model values `f`, for σ = 1."""
        likelihood = self.unbound
        mixed = np.isnan(likelihood.share)
        share = 1 / (1 + np.exp(-theta[likelihood.parameters])) if mixed else likelihood.share
        return 1 - share + share * np.abs(f) / likelihood.level

    def draw_noise(self, squares: Floats, points: float, rng: np.random.Generator) -> Floats:
        """σ given the parameters, from their sums of squares."""
        noise = np.sqrt(squares / rng.chisquare(points, len(squares)))
        return np.minimum(noise, self.unbound.largest_noise)

    def place(self, data: Data, peak: Fit, standard: Floats) -> tuple[Floats, Floats]:
        """Parameters (coordinates, nodes) around `peak`, and the log of the map's Jacobian."""
        theta, log_jacobian = Cloud(peak, self.rule.bend).place(standard)
        if not self.unbent:
            return theta, log_jacobian
        p, x = self.unbound.parameters, data.x
        if len(x) > UNBENDING_POINTS:
            x = x[np.lexsort(x.T)[np.linspace(0, len(x) - 1, UNBENDING_POINTS).astype(int)]]
        centre, lower = peak.theta[:p], np.linalg.cholesky(peak.covariance[:p, :p]).astype(float)
        widths = self.widths(self.model.values(x, centre[:, None]), peak.theta)
        box = self.unbound.low[:p], self.unbound.high[:p]
        for first in range(0, standard.shape[1], UNBENDING_NODES):
            some = slice(first, first + UNBENDING_NODES)
            with np.errstate(all="ignore"):
                theta[:p, some], log_jacobian[some] = unbend(
                    lambda at: self.model.values(x, at) / widths,
                    centre,
                    lower,
                    box,
                    standard[:p, some],
                )
        return theta, log_jacobian

    def _evaluate(self, data: Data, peak: Fit, standard: Floats) -> tuple[Floats, Floats, Floats]:
        """The parameters, their sums of squares, and the log posterior of `standard`."""
        theta, log_jacobian = self.place(data, peak, standard)
        squares, _, log_density = self.misfit(data, theta)
        return theta, squares, log_density + log_jacobian

    def _candidates(
        self, data: Data, peak: Fit, count: int, rng: np.random.Generator
    ) -> Candidates:
        standard = rng.standard_normal((len(peak.theta), count))
        standard /= np.sqrt(rng.chisquare(self.freedom, count) / self.freedom)
        theta, squares, log_density = self._evaluate(data, peak, standard)
        if not np.isfinite(log_density).any():
            return Candidates(standard, theta, squares, np.zeros(count), 0.0)
        weights = normalised(log_density - t_log_density(standard, self.freedom))
        return Candidates(standard, theta, squares, weights, effective_size(weights) / count)

    def suited_to(self, examples: list[Data], rng: np.random.Generator) -> "Inner":
        """With the map that covers these data sets' posteriors better. Unbending costs more."""
        peaks = [(data, peak) for data in examples if np.isfinite((peak := self.peak(data)).peak)]

        def share(inner: Inner) -> float:
            return float(
                np.mean([inner._candidates(*pair, CANDIDATES, rng).share for pair in peaks])
            )

        if not peaks or (plain := share(self)) > WELL_COVERED:
            return self
        other = replace(self, unbent=True)
        return other if share(other) > plain else self

    def draw(self, data: Data, count: int, rng: np.random.Generator) -> Draws | None:
        """Draws from the posterior by importance resampling. None if the data cannot be fitted."""
        peak = self.peak(data)
        if np.isnan(peak.peak):
            return None
        size = max(CANDIDATES, 16 * count) // (3 if self.unbent else 1)
        standard, theta, squares, weights, share = self._candidates(data, peak, size, rng)
        if not share:
            return None
        if self.unbent or share * size >= ENOUGH_CANDIDATES:
            chosen = rng.permutation(resample(weights, count, rng))
        else:
            evaluate = partial(self._evaluate, data, peak)
            walkers = standard[:, rng.permutation(resample(weights, max(count, WALKERS), rng))]
            theta, squares, _ = evaluate(_refresh(walkers, standard, weights, evaluate, rng))
            chosen = np.arange(count)
        noise = self.draw_noise(squares[chosen], len(data.y), rng)
        return Draws(theta[:, chosen], noise, share)


def _refresh(
    walkers: Floats, candidates: Floats, weights: Floats, evaluate: Any, rng: np.random.Generator
) -> Floats:
    """Metropolis steps of many lengths, shaped like the weighted candidates."""
    size, count = walkers.shape
    centred = candidates - (candidates @ weights)[:, None]
    shape = np.linalg.cholesky((centred * weights) @ centred.T + 0.1 * np.eye(size))
    current = evaluate(walkers)[2]
    for _ in range(REFRESHING_STEPS):
        lengths = 3.0 / np.sqrt(size) * np.exp(-2.0 * rng.random(count))
        proposed = walkers + lengths * (shape @ rng.standard_normal((size, count)))
        density = evaluate(proposed)[2]
        accept = np.log(rng.random(count)) < density - current
        walkers, current = np.where(accept, proposed, walkers), np.where(accept, density, current)
    return walkers
