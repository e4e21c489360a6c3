"""The published numbers that describe a data set as a whole.

Each class says what its number is for one data set (`measure`), for the designs that the kernels
move (`statistic`), and for a `WeightedDesigns`.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from datafree.experiment.estimates import Summary
from datafree.experiment.family import ExpectedOutcomes, Family, SupportPoints
from datafree.kernels import design_penalty
from datafree.support.arrays import Floats


class StatisticValue(NamedTuple):
    """A statistic of each design of a cohort, on its `scaled` scale."""

    value: Floats  # (designs,)
    slopes: Floats | float = 0.0  # (designs, sites): in each site's share
    outcome_slopes: Floats | None = None  # in its outcomes, if it is a statistic of those


@dataclass(frozen=True)
class WeightedDesigns:
    """Designs whose sites each stand for a share of many subjects."""

    family: Family
    support_points: SupportPoints
    expected: ExpectedOutcomes
    design_weights: Floats  # (designs, sites), summing to 1
    points: Floats  # (designs,)
    nuisance: Floats  # (designs,)
    slopes: Floats  # (quantities, printed parameters): whitened, as the sites' gradient is

    @cached_property
    def inverse(self) -> Floats:
        """(designs, parameters, parameters): of one subject's mean information."""
        total = self.expected.information.total(self.design_weights)
        ridge = 1e-12 * np.abs(total).max(axis=(1, 2), keepdims=True) + 1e-300
        return np.linalg.inv(total + ridge * np.eye(total.shape[1]))

    def mean(self, values: Floats, weights: Floats | float = 1.0) -> tuple[Floats, Any]:
        """(designs, 1), and each site's weight over the mean weight."""
        if isinstance(weights, float):
            return np.vecdot(self.design_weights, values)[:, None], 1.0
        relative = weights / np.vecdot(self.design_weights, weights)[:, None]
        return np.vecdot(self.design_weights * relative, values)[:, None], relative

    def variances(self, slopes: Floats) -> tuple[Floats, Floats]:
        """(designs, k) for `slopes` (k, printed parameters); and their slopes in the shares."""
        directions = self.inverse[:, :, : slopes.shape[1]] @ slopes.T
        variances = (directions[:, : slopes.shape[1]] * slopes.T).sum(axis=1)
        scaled = directions / np.sqrt(self.points)[:, None, None]
        return variances / self.points[:, None], -self.expected.information.along(scaled)


class FittedData(NamedTuple):
    """One data set, with what a least-squares program would find."""

    x: Floats  # (points, inputs)
    y: Floats
    weights: Floats  # on the squared residuals
    residual_sd: float
    slopes: Floats  # (quantities, p): each quantity's gradient at the fit
    covariance: Floats  # (p, p)


@dataclass(frozen=True)
class Statistic(Summary):
    statistic: ClassVar[int]  # what `kernels.design_penalty` computes
    misfit: ClassVar[float] = (
        0.0  # how far it lies from a real model's expectation, even at large N
    )

    def scaled(self, value: float) -> float:
        """On the kernel's scale, where a difference reads as a relative error."""
        return math.log(value) if value > 0 else -math.inf

    def unscaled(self, values: Floats) -> Floats:
        return np.exp(values)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        raise NotImplementedError

    def forms(self) -> list[tuple[int, int]]:
        """The pairs of quantities whose covariances it needs."""
        return []

    def measure(self, fitted: FittedData) -> float:
        raise NotImplementedError

    def typical_noise(self, f: Floats, sqrt_weights: Floats) -> float | None:
        """The σ that it implies for a design with these outputs, if any."""
        return None

    def scatter(self, f: Floats, slopes: Floats, sqrt_weights: Floats, noise: float) -> float:
        """How far the residuals move it, which the design does not foresee."""
        return 0.0


class ResidualSd(Statistic):
    statistic = design_penalty.NOISE

    def measure(self, fitted: FittedData) -> float:
        return fitted.residual_sd

    def typical_noise(self, f: Floats, sqrt_weights: Floats) -> float | None:
        return self.published

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        return StatisticValue(designs.nuisance)


class Dispersion(ResidualSd):
    """The engine has its root."""

    def printed(self, value: float) -> float:
        return float(value**2)


def r_squared(y: Floats, weights: Floats, residual_sd: float, p: int) -> float:
    """1 − RSS/TSS, with the fit's weights in both."""
    offsets = y - weights @ y / weights.sum()
    return float(1 - (len(y) - p) * residual_sd**2 / (weights @ offsets**2))


class RSquared(Statistic):
    statistic = design_penalty.UNEXPLAINED

    def scaled(self, value: float) -> float:
        return super().scaled((1 - value) / max(value, 1e-12)) / 2

    def unscaled(self, values: Floats) -> Floats:
        return 1 / (1 + np.exp(2 * values))

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        f, weights = designs.support_points.f, designs.support_points.weights
        squares = weights * (f - designs.mean(f, weights)[0]) ** 2
        explained, fitted = designs.mean(squares)[0], designs.inverse.shape[1]
        log_ratio = np.log((1 - fitted / designs.points) / explained[:, 0]) / 2
        return StatisticValue(designs.nuisance + log_ratio, -squares / explained / 2)

    def typical_noise(self, f: Floats, sqrt_weights: Floats) -> float | None:
        if not self.rounding < self.published < 1 - self.rounding:
            return None
        signal = self._signal(f, sqrt_weights)
        return math.exp(self.scaled(self.published)) * math.sqrt(signal @ signal / len(f))

    @staticmethod
    def _signal(f: Floats, sqrt_weights: Floats) -> Floats:
        return sqrt_weights * (f - np.average(f, weights=sqrt_weights**2))

    def measure(self, fitted: FittedData) -> float:
        return r_squared(fitted.y, fitted.weights, fitted.residual_sd, len(fitted.covariance))

    def scatter(self, f: Floats, slopes: Floats, sqrt_weights: Floats, noise: float) -> float:
        """TSS = Σ(f − f̄)² + RSS only if the model can fit f − f̄, as one with an intercept can."""
        signal = self._signal(f, sqrt_weights)
        span = np.linalg.qr(slopes * sqrt_weights[:, None])[0]
        beyond = np.linalg.norm(signal - span @ (span.T @ signal))
        return float(noise * beyond / (signal @ signal + noise**2))


@dataclass(frozen=True, kw_only=True)
class AdjustedRSquared(RSquared):
    """The engine has the plain R²."""

    inflation: float  # (N − 1) / (N − p)

    def printed(self, value: float) -> float:
        return float(1 - (1 - value) * self.inflation)


class Events(Statistic):
    """The sum of the outcomes. A fit with an intercept expects about as many."""

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        outcomes = designs.expected.outcomes
        mean = designs.mean(outcomes)[0]
        return StatisticValue(np.log(designs.points * mean[:, 0]), outcomes / mean, 1 / mean)


class Concordance(Statistic):
    misfit = 0.006

    def scaled(self, value: float) -> float:
        return value

    def unscaled(self, values: Floats) -> Floats:
        return values

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        outcomes = designs.expected.outcomes
        return StatisticValue(
            *designs.family.concordance(designs.support_points.f, outcomes, designs.design_weights)
        )


@dataclass(frozen=True, kw_only=True)
class Correlation(Statistic):
    statistic = design_penalty.CORRELATION

    pair: tuple[int, int]

    def scaled(self, value: float) -> float:
        return math.atanh(value) if abs(value) < 1 else math.copysign(math.inf, value)

    def unscaled(self, values: Floats) -> Floats:
        return np.tanh(values)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        first, second = designs.slopes[list(self.pair)]
        variances, slopes = designs.variances(np.array([first, second, first + second]))
        (a, b, both), (of_a, of_b, of_both) = variances.T[..., None], slopes.swapaxes(0, 1)
        value = (both - a - b) / np.sqrt(4 * a * b)
        slopes = (of_both - of_a - of_b) / np.sqrt(4 * a * b) - value * (of_a / a + of_b / b) / 2
        return StatisticValue(np.arctanh(value[:, 0]), slopes / (1 - value**2))

    def forms(self) -> list[tuple[int, int]]:
        first, second = self.pair
        return [(first, second), (first, first), (second, second)]

    def measure(self, fitted: FittedData) -> float:
        slopes = fitted.slopes[list(self.pair)]
        block = slopes @ fitted.covariance @ slopes.T
        return float(block[0, 1] / np.sqrt(block[0, 0] * block[1, 1]))


@dataclass(frozen=True, kw_only=True)
class Average(Statistic):
    """The mean over the points of a `summand`: by default, of one of the inputs' columns.

    Designs keep a table of the summands' sums, so a subclass needs no code in any kernel.
    """

    statistic = design_penalty.AVERAGE

    column: int
    origin: float = 0.0  # sums are taken from here, in `unit`s
    unit: float = 1.0
    among_events: bool = False

    def summand(self, x: Floats) -> Floats:
        """(…,) at `x` (…, columns)."""
        return x[..., self.column]

    @property
    def row_of_sums(self) -> Hashable:
        """Equal for statistics of one summand."""
        return type(self).summand, self.column, getattr(self, "level", None)

    def centred(self, x: Floats) -> Floats:
        return (self.summand(x) - self.origin) / self.unit

    def scaled(self, value: float) -> float:
        return (value - self.origin) / self.unit

    def measure(self, fitted: FittedData) -> float:
        return float(self.summand(fitted.x).mean())

    def unscaled(self, values: Floats) -> Floats:
        return self.origin + self.unit * values

    def _averaged(self, designs: WeightedDesigns, values: Floats) -> StatisticValue:
        outcomes = designs.expected.outcomes
        mean, weights = designs.mean(values, outcomes if self.among_events else 1.0)
        of_outcomes = (values - mean) / designs.mean(outcomes)[0] if self.among_events else None
        return StatisticValue(mean[:, 0], weights * (values - mean), of_outcomes)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        return self._averaged(designs, self.centred(designs.support_points.x))


@dataclass(frozen=True, kw_only=True)
class ProportionAt(Average):
    """Of the points, those at a level, or in a category."""

    level: float

    def summand(self, x: Floats) -> Floats:
        return (x[..., self.column] == self.level).astype(float)


@dataclass(frozen=True, kw_only=True)
class ProportionBelow(ProportionAt):
    """What a median or a quartile says."""

    def summand(self, x: Floats) -> Floats:
        return (x[..., self.column] <= self.level).astype(float)


class StandardDeviation(Average):
    """The summand's standard deviation."""

    statistic = design_penalty.SPREAD

    def scaled(self, value: float) -> float:
        return Statistic.scaled(self, value / self.unit)

    def measure(self, fitted: FittedData) -> float:
        return float(self.summand(fitted.x).std(ddof=1))

    def unscaled(self, values: Floats) -> Floats:
        return self.unit * np.exp(values)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        offsets = (
            self.centred(designs.support_points.x) - super().of_designs(designs).value[:, None]
        )
        variance, slopes, of_outcomes = self._averaged(designs, offsets**2)
        scale = 1 / (2 * variance[:, None])
        return StatisticValue(
            np.log(variance / (1 - 1 / designs.points)) / 2,
            scale * slopes,
            None if of_outcomes is None else scale * of_outcomes,
        )
