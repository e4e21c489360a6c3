"""The published numbers that describe a data set as a whole, such as R² or an input's mean.

A class says what its number is in up to three ways: for one data set (`measure`), for the designs
that SMC moves (`statistic`, a code of the kernel's), and for those that exponential tilting
reweights (`of_designs`).
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from datafree.experiment.estimates import Summary
from datafree.experiment.family import DesignInformation, ExpectedOutcomes, Family, SupportPoints
from datafree.kernels import design_penalty
from datafree.support.arrays import Floats
from datafree.support.moments import with_ridge

Shared = TypeVar("Shared")


class StatisticValue(NamedTuple):
    """One statistic's value in each of several designs, on its `scaled` scale, with its slopes."""

    value: Floats  # (designs,)
    # (designs, support points): derivatives in the design weights, up to a constant in each design
    slopes: Floats | float = 0.0
    # Derivatives in the outcomes, over the design weights. None if it does not depend on outcomes.
    outcome_slopes: Floats | None = None


@dataclass(frozen=True)
class WeightedDesigns:
    """Several designs with their design weights, and all that their statistics follow from."""

    family: Family
    support_points: SupportPoints
    expected: ExpectedOutcomes
    design_weights: Floats  # (designs, support points), summing to 1
    points: Floats  # (designs,): the sample size
    nuisance: Floats  # (designs,): the family's nuisance parameter, such as ln σ
    slopes: Floats  # (quantities, printed parameters): each quantity's gradient, whitened
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def shared(self, compute: Callable[["WeightedDesigns"], Shared]) -> Shared:
        """Work out `compute(self)` only once, for all the statistics that need it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: Shared = self._shared[compute]
        return result

    @cached_property
    def information(self) -> DesignInformation:
        """Each design's information per subject, and its derivatives in the design weights."""
        return self.expected.information.weighted(self.design_weights)

    @cached_property
    def inverse(self) -> Floats:
        """The inverse of each design's Fisher information per subject, with a tiny ridge.

        This is N times the fit's covariance, (designs, parameters, parameters).
        """
        return np.asarray(np.linalg.inv(with_ridge(self.information.total)), float)

    def mean(self, values: Floats, weights: Floats | None = None) -> Floats:
        """Each design's mean of `values` over its support points, (designs, 1).

        A support point counts by its design weight, times its entry in any `weights`.
        """
        if weights is not None:
            return self.mean(weights * values) / self.mean(weights)
        return np.vecdot(self.design_weights, values)[:, None]

    def _directions(self, gradients: Floats) -> Floats:
        """I⁻¹a for each of k gradients a in the printed parameters, (designs, parameters, k)."""
        return self.inverse[:, :, : gradients.shape[1]] @ gradients.T

    def variances(self, gradients: Floats) -> Floats:
        """The sampling variances aᵀI⁻¹a / N of k quantities in each design, (designs, k).

        I is the information per subject, and `gradients` (k, printed parameters) holds each a.
        """
        printed = self._directions(gradients)[:, : gradients.shape[1]]
        return (printed * gradients.T).sum(axis=1) / self.points[:, None]

    def variance_slopes(self, gradients: Floats) -> Floats:
        """The derivatives of `variances` in the design weights, (designs, k, support points)."""
        scaled = self._directions(gradients) / np.sqrt(self.points)[:, None, None]
        gains = self.information.along(scaled)
        return np.negative(gains, out=gains)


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
    """A published number that describes the whole data set, and is one matching condition."""

    statistic: ClassVar[int]  # what `kernels.design_penalty` computes
    # Whether it tells the signs of the inputs' correlations, of which the bars tell only the sizes.
    tells_signs: ClassVar[bool] = False

    @property
    def misfit(self) -> float:
        """The sd of the gap between the published statistic and a design's, even at large N.

        Where it is above zero, the statistic guides the designs, and other numbers may overrule it.
        """
        return 0.0

    def scaled(self, value: float) -> float:
        """Convert a value of this statistic to the scale on which designs are compared with it.

        By default that is its logarithm, so that a difference reads as a relative error.
        """
        return math.log(value) if value > 0 else -math.inf

    def unscaled(self, values: Floats) -> Floats:
        """Convert values of this statistic back from the scale on which designs must match it.

        This is the inverse of `scaled`, which by default takes the logarithm.
        """
        return np.exp(values)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Compute this statistic's expected value in each design, for exponential tilting.

        The value is on the scale on which it is matched to the published one. Its derivatives with
        respect to the design weights come with it.
        """
        raise NotImplementedError

    def covariance_pairs(self) -> list[tuple[int, int]]:
        """The pairs of quantities whose covariances are needed to compute this statistic.

        The SMC solver works those out for each design. Most statistics need none.
        """
        return []

    def measure(self, fitted: FittedData) -> float:
        """Compute the statistic from one data set and its least-squares fit."""
        raise NotImplementedError

    def typical_noise(self, f: Floats, sqrt_weights: Floats) -> float | None:
        """The noise σ that the published statistic implies, or None if it implies none.

        `f` and `sqrt_weights` are the outputs and the square roots of the weights in a typical
        design.
        """
        return None

    def scatter(self, f: Floats, slopes: Floats, sqrt_weights: Floats, noise: float) -> float:
        """The sd by which random residuals move this statistic when the design is held fixed.

        A design need not match the statistic more closely than that. The sd is on the scale on
        which the statistic is matched, and is zero by default.

        Args:
            f: The model's outputs in a typical design, (points,).
            slopes: Their gradient in the parameters, (points, p).
            sqrt_weights: The square root of each point's weight.
            noise: A typical σ.
        """
        return 0.0


class ResidualSd(Statistic):
    """The fit's residual standard deviation, or another family's nuisance parameter, such as θ."""

    statistic = design_penalty.NOISE

    def measure(self, fitted: FittedData) -> float:
        return fitted.residual_sd

    def typical_noise(self, f: Floats, sqrt_weights: Floats) -> float | None:
        """The noise σ that this statistic implies, which is the published residual sd itself."""
        return self.published

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's log residual sd, or log scale or shape: its family's nuisance parameter."""
        return StatisticValue(designs.nuisance)


class Dispersion(ResidualSd):
    """The dispersion of a quasi-Poisson fit.

    The solver works with its square root, which scales every standard error.
    """

    def printed(self, value: float) -> float:
        """Convert the square root that the solver works with back to a dispersion."""
        return float(value**2)


def r_squared(y: Floats, weights: Floats, residual_sd: float, p: int) -> float:
    """The coefficient of determination R² = 1 − RSS/TSS, with the fit's weights in both sums."""
    offsets = y - weights @ y / weights.sum()
    return float(1 - (len(y) - p) * residual_sd**2 / (weights @ offsets**2))


class RSquared(Statistic):
    """The coefficient of determination R² of a least-squares fit."""

    statistic = design_penalty.UNEXPLAINED

    def scaled(self, value: float) -> float:
        """Convert R² to ½ ln((1 − R²) / R²), the logarithm of the ratio of noise to signal."""
        return super().scaled((1 - value) / max(value, 1e-12)) / 2

    def unscaled(self, values: Floats) -> Floats:
        """Convert values of ½ ln((1 − R²) / R²), the scale on which R² is matched, back to R²."""
        return 1 / (1 + np.exp(2 * values))

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's expected R² as ½ ln((1 − R²) / R²), for exponential tilting to match.

        That is ln σ + ½ ln((1 − p/N) / V), where V is the weighted variance of the fitted curve.
        Its derivatives with respect to the design weights come with it.
        """
        f, weights = designs.support_points.f, designs.support_points.weights
        squares = weights * (f - designs.mean(f, weights)) ** 2
        explained, p = designs.mean(squares), designs.inverse.shape[1]
        log_ratio = np.log((1 - p / designs.points) / explained[:, 0]) / 2
        return StatisticValue(designs.nuisance + log_ratio, -squares / explained / 2)

    def typical_noise(self, f: Floats, sqrt_weights: Floats) -> float | None:
        """The noise σ that gives the published R² where the model's outputs are `f`.

        None if R² is within its rounding of 0 or 1.
        """
        if not self.rounding < self.published < 1 - self.rounding:
            return None
        signal = self._signal(f, sqrt_weights)
        return math.exp(self.scaled(self.published)) * math.sqrt(signal @ signal / len(f))

    @staticmethod
    def _signal(f: Floats, sqrt_weights: Floats) -> Floats:
        """The weighted deviations √w (f − f̄) of the model's outputs from their weighted mean.

        Their sum of squares is the explained sum of squares in R².
        """
        return sqrt_weights * (f - np.average(f, weights=sqrt_weights**2))

    def measure(self, fitted: FittedData) -> float:
        return r_squared(fitted.y, fitted.weights, fitted.residual_sd, len(fitted.covariance))

    def scatter(self, f: Floats, slopes: Floats, sqrt_weights: Floats, noise: float) -> float:
        """The sd by which random residuals move ½ ln((1 − R²) / R²) in a fixed design.

        TSS = Σ(f − f̄)² + RSS only if the model can fit f − f̄, as one with an intercept can.
        Otherwise the part that it cannot fit has a random product with the residuals.
        """
        signal = self._signal(f, sqrt_weights)
        span = np.linalg.qr(slopes * sqrt_weights[:, None])[0]
        beyond = np.linalg.norm(signal - span @ (span.T @ signal))
        return float(noise * beyond / (signal @ signal + noise**2))


@dataclass(frozen=True, kw_only=True)
class AdjustedRSquared(RSquared):
    """An R² that was adjusted for the number of parameters. `published` holds the plain R²."""

    inflation: float  # (N − 1) / (N − p)

    def printed(self, value: float) -> float:
        """Convert a plain R² to the adjusted R² that the publication prints."""
        return float(1 - (1 - value) * self.inflation)


class Events(Statistic):
    """The number of events, or the outcomes' sum. A fit with an intercept expects about as many."""

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """The logarithm of each design's expected number of events, to match the published one.

        Its derivatives with respect to the design weights and to the outcomes come with it.
        """
        outcomes = designs.expected.outcomes
        mean = designs.mean(outcomes)
        return StatisticValue(np.log(designs.points * mean[:, 0]), outcomes / mean, 1 / mean)


class Concordance(Statistic):
    """The c-statistic: the chance that the model ranks two subjects' outcomes rightly.

    It is matched on its own scale.
    """

    @property
    def misfit(self) -> float:
        """The sd by which a real fit's c-statistic misses that of its imperfect model."""
        return 0.006

    def scaled(self, value: float) -> float:
        return value

    def unscaled(self, values: Floats) -> Floats:
        return values

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's expected c-statistic, with its derivatives for exponential tilting."""
        outcomes = designs.expected.outcomes
        return StatisticValue(
            *designs.family.concordance(designs.support_points.f, outcomes, designs.design_weights)
        )


@dataclass(frozen=True, kw_only=True)
class Correlation(Statistic):
    """A published correlation between the estimates of two quantities."""

    statistic = design_penalty.CORRELATION

    pair: tuple[int, int]  # the two quantities' indices

    def scaled(self, value: float) -> float:
        """Convert a correlation r to Fisher's z = artanh r, the scale on which it is matched."""
        return math.atanh(value) if abs(value) < 1 else math.copysign(math.inf, value)

    def unscaled(self, values: Floats) -> Floats:
        return np.tanh(values)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's correlation between two quantities' estimates, as Fisher's z.

        Its derivatives with respect to the design weights come with it, for exponential tilting.
        The covariance of two quantities a and b is (Var(a + b) − Var a − Var b) / 2.
        """
        first, second = designs.slopes[list(self.pair)]
        gradients = np.array([first, second, first + second])
        a, b, both = designs.variances(gradients).T[..., None]
        of_a, of_b, of_both = designs.variance_slopes(gradients).swapaxes(0, 1)
        value = (both - a - b) / np.sqrt(4 * a * b)
        slopes = (of_both - of_a - of_b) / np.sqrt(4 * a * b) - value * (of_a / a + of_b / b) / 2
        return StatisticValue(np.arctanh(value[:, 0]), slopes / (1 - value**2))

    def covariance_pairs(self) -> list[tuple[int, int]]:
        """The pairs of quantities whose covariance and two variances make up this correlation."""
        first, second = self.pair
        return [(first, second), (first, first), (second, second)]

    def measure(self, fitted: FittedData) -> float:
        """The correlation between the two quantities' estimates, in the fit to one data set."""
        slopes = fitted.slopes[list(self.pair)]
        block = slopes @ fitted.covariance @ slopes.T
        return float(block[0, 1] / np.sqrt(block[0, 0] * block[1, 1]))


@dataclass(frozen=True, kw_only=True)
class Average(Statistic):
    """The mean over the points of a `summand`, which by default is one column of the inputs.

    Designs keep a table of the summands' sums, so a subclass needs no code in any kernel.
    """

    statistic = design_penalty.AVERAGE

    column: int  # of x
    origin: float = 0.0  # the summand is measured from here, in multiples of `unit`
    unit: float = 1.0
    among_events: bool = False  # whether it is over only the subjects who had the event

    def summand(self, x: Floats) -> Floats:
        """The value at each point whose mean over the data set was published: here, one input.

        `x` holds the points' inputs, (…, columns).
        """
        return x[..., self.column]

    @property
    def row_of_sums(self) -> Hashable:
        """A key that is equal for published statistics of the same function of the inputs.

        An input's mean and its sd have the same key, so the SMC solver keeps one set of sums for
        both.
        """
        return type(self).summand, self.column, getattr(self, "level", None)

    def centred(self, x: Floats) -> Floats:
        """Each point's value of what this statistic averages, such as an input, standardised.

        `origin` is subtracted and the result is divided by `unit`, which gives the scale on which
        designs are compared with the published number.
        """
        return (self.summand(x) - self.origin) / self.unit

    def scaled(self, value: float) -> float:
        """Standardise an input's mean, for comparing designs with the published one."""
        return (value - self.origin) / self.unit

    def measure(self, fitted: FittedData) -> float:
        """The mean of an input, or of a function of it, over the points of one data set."""
        return float(self.summand(fitted.x).mean())

    def unscaled(self, values: Floats) -> Floats:
        """Convert standardised means of an input back to the input's own units."""
        return self.origin + self.unit * values

    def _averaged(self, designs: WeightedDesigns, values: Floats) -> StatisticValue:
        """Each design's weighted mean of `values` (designs, support points), with its derivatives.

        Exponential tilting needs those with respect to the design weights. A mean among the
        subjects who had the event also weights each support point by its expected outcome, and so
        has derivatives with respect to the outcomes too.
        """
        if not self.among_events:
            return StatisticValue(np.vecdot(designs.design_weights, values), values)
        outcomes = designs.expected.outcomes
        mean = designs.mean(values, outcomes)
        of_outcomes = (values - mean) / designs.mean(outcomes)
        return StatisticValue(mean[:, 0], outcomes * of_outcomes, of_outcomes)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's standardised mean of an input, with its derivatives for tilting."""
        return self._averaged(designs, self.centred(designs.support_points.x))


@dataclass(frozen=True, kw_only=True)
class ProportionAt(Average):
    """The proportion of the points that are at one level of an input, or in one category."""

    level: float

    def summand(self, x: Floats) -> Floats:
        """1 for each point of `x` whose input is at this level, and 0 for the others.

        The mean of these is the proportion at the level, which was published.
        """
        return (x[..., self.column] == self.level).astype(float)


@dataclass(frozen=True, kw_only=True)
class ProportionBelow(ProportionAt):
    """The proportion of the points at or below a value, as a median or a quartile states it."""

    def summand(self, x: Floats) -> Floats:
        """1 for each point of `x` whose input is at or below `level`, and 0 for the others.

        The mean of these is the proportion that a published median or quartile states.
        """
        return (x[..., self.column] <= self.level).astype(float)


class StandardDeviation(Average):
    """The sample standard deviation of a summand over the points, by default of one input."""

    statistic = design_penalty.SPREAD

    def scaled(self, value: float) -> float:
        """Convert an input's sd to ln(sd / `unit`), the scale on which designs must match it."""
        return Statistic.scaled(self, value / self.unit)

    def measure(self, fitted: FittedData) -> float:
        """The sample sd of an input over the points of one data set."""
        return float(self.summand(fitted.x).std(ddof=1))

    def unscaled(self, values: Floats) -> Floats:
        """Convert values of ln(sd / `unit`) back to an input's sd in its own units."""
        return self.unit * np.exp(values)

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """Each design's sample sd of an input, as ln(sd / `unit`), to match the published sd.

        Its derivatives with respect to the design weights come with it, for exponential tilting.
        """
        values = self.centred(designs.support_points.x)
        offsets = values - self._averaged(designs, values).value[:, None]
        variance, slopes, of_outcomes = self._averaged(designs, offsets**2)
        scale = 1 / (2 * variance[:, None])
        return StatisticValue(
            np.log(variance / (1 - 1 / designs.points)) / 2,
            scale * slopes,
            None if of_outcomes is None else scale * of_outcomes,
        )
