"""The kinds of published number.

An `Estimate` describes one quantity: a parameter, a function of them or a row of a table. A
`Statistic` describes the data set as a whole. Each says what it asks of a design, and how to
compute it from a data set.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.kernels import designs, statistics
from datafree.study.printed import Coverage
from datafree.support.arrays import Floats

# How far the data sets may miss a number on average, beyond its rounding. A least-squares bar
# follows from the design alone, so it must be met closely.
FIT_LIMIT = 0.02
POSTERIOR_LIMIT = 0.05


@dataclass(frozen=True)
class Summary:
    subject: str  # a parameter's or an input's name, a table's row, or "fit"
    name: str
    published: float  # in the engine's terms
    rounding: float

    @property
    def label(self) -> str:
        return self.name

    def printed(self, value: float) -> float:
        """A value in the engine's terms, as the publication would print it."""
        return float(value)


@dataclass(frozen=True, kw_only=True)
class Estimate(Summary):
    kind: ClassVar[int]  # what `kernels.statistics` computes
    is_bar: ClassVar[bool] = False
    is_of_posterior: ClassVar[bool] = True

    quantity: int
    conditional: bool = False  # with the other parameters fixed
    in_logarithm: bool = False  # it was published with a factor
    has_presumed_zeros: bool = False  # a value whose own last place could not be seen
    level: float = 0.5
    sigmas: float = 1.0  # the printed number is this many of the engine's

    @property
    def label(self) -> str:
        return f"{self.name} (conditional)" if self.conditional else self.name

    def printed(self, value: float) -> float:
        return float(np.exp(self.sigmas * value) if self.in_logarithm else self.sigmas * value)

    def multiplier(self, points: int, p: int) -> float:
        """For a linear model, the number is its centre (if any) plus so many standard errors."""
        return 0.0

    def _own_freedom(self, points: int, p: int) -> int:
        """With the other parameters fixed, the posterior is a t with N − 1 degrees of freedom."""
        return points - (1 if self.conditional else p)


class FitValue(Estimate):
    kind = statistics.FIT_VALUE
    is_of_posterior = False


@dataclass(frozen=True, kw_only=True)
class FitBar(Estimate):
    kind = statistics.FIT_BAR
    is_bar = True
    is_of_posterior = False

    coverage: Coverage | None = None  # None for a standard error
    share_below: float = 1.0  # of its rounding; see `Printed.rounding_below`

    def multiplier(self, points: int, p: int) -> float:
        return self.coverage.multiplier(points - p) if self.coverage else 1.0


class Mean(Estimate):
    kind = statistics.MEAN

    def of_samples(self, values: Floats) -> float:
        return float(values.mean())


class Sd(Mean):
    kind = statistics.SD
    is_bar = True

    def multiplier(self, points: int, p: int) -> float:
        return math.sqrt((points - p) / max(self._own_freedom(points, p) - 2, 1))

    def of_samples(self, values: Floats) -> float:
        return float(values.std())


class Quantile(Mean):
    kind = statistics.QUANTILE

    def multiplier(self, points: int, p: int) -> float:
        from scipy.special import stdtrit

        own = self._own_freedom(points, p)
        return math.sqrt((points - p) / own) * float(stdtrit(own, self.level))

    def of_samples(self, values: Floats) -> float:
        return float(np.quantile(values, self.level))


class Fitted(NamedTuple):
    """One data set, with what a least-squares program would find."""

    x: Floats  # (points, inputs)
    y: Floats
    weights: Floats  # on the squared residuals
    residual_sd: float
    slopes: Floats  # (quantities, p): each quantity's gradient at the fit
    covariance: Floats  # (p, p)


@dataclass(frozen=True)
class Statistic(Summary):
    statistic: ClassVar[int]  # what `kernels.designs` computes

    def scaled(self, value: float) -> float:
        """On the kernel's scale, where a difference reads as a relative error."""
        return math.log(value) if value > 0 else -math.inf

    def forms(self) -> list[tuple[int, int]]:
        """The pairs of quantities whose covariances it needs."""
        return []

    def measure(self, fitted: Fitted) -> float:
        raise NotImplementedError

    def typical_noise(self, f: Floats, root_weights: Floats) -> float | None:
        """The σ that it implies for a design with these outputs, if any."""
        return None

    def blur(self, f: Floats, slopes: Floats, root_weights: Floats, noise: float) -> float:
        """How far the residuals move it, which the design does not foresee."""
        return 0.0


class ResidualSd(Statistic):
    statistic = designs.NOISE

    def measure(self, fitted: Fitted) -> float:
        return fitted.residual_sd

    def typical_noise(self, f: Floats, root_weights: Floats) -> float | None:
        return self.published


def r_squared(y: Floats, weights: Floats, residual_sd: float, p: int) -> float:
    """1 − RSS/TSS, with the fit's weights in both."""
    offsets = y - weights @ y / weights.sum()
    return float(1 - (len(y) - p) * residual_sd**2 / (weights @ offsets**2))


class RSquared(Statistic):
    statistic = designs.UNEXPLAINED

    def scaled(self, value: float) -> float:
        return super().scaled((1 - value) / max(value, 1e-12)) / 2

    def typical_noise(self, f: Floats, root_weights: Floats) -> float | None:
        if not self.rounding < self.published < 1 - self.rounding:
            return None
        signal = self._signal(f, root_weights)
        return math.exp(self.scaled(self.published)) * math.sqrt(signal @ signal / len(f))

    @staticmethod
    def _signal(f: Floats, root_weights: Floats) -> Floats:
        return root_weights * (f - np.average(f, weights=root_weights**2))

    def measure(self, fitted: Fitted) -> float:
        return r_squared(fitted.y, fitted.weights, fitted.residual_sd, len(fitted.covariance))

    def blur(self, f: Floats, slopes: Floats, root_weights: Floats, noise: float) -> float:
        """TSS = Σ(f − f̄)² + RSS only if the model can fit f − f̄, as one with an intercept can."""
        signal = self._signal(f, root_weights)
        span = np.linalg.qr(slopes * root_weights[:, None])[0]
        beyond = np.linalg.norm(signal - span @ (span.T @ signal))
        return float(noise * beyond / (signal @ signal + noise**2))


@dataclass(frozen=True, kw_only=True)
class Correlation(Statistic):
    statistic = designs.CORRELATION

    pair: tuple[int, int]

    def scaled(self, value: float) -> float:
        return math.atanh(value) if abs(value) < 1 else math.copysign(math.inf, value)

    def forms(self) -> list[tuple[int, int]]:
        first, second = self.pair
        return [(first, second), (first, first), (second, second)]

    def measure(self, fitted: Fitted) -> float:
        slopes = fitted.slopes[list(self.pair)]
        block = slopes @ fitted.covariance @ slopes.T
        return float(block[0, 1] / np.sqrt(block[0, 0] * block[1, 1]))


@dataclass(frozen=True, kw_only=True)
class Average(Statistic):
    """The mean over the points of a `summand`: by default, of one of the inputs' columns.

    Designs keep a table of the summands' sums, so a subclass needs no code in any kernel.
    """

    statistic = designs.AVERAGE

    column: int
    origin: float = 0.0  # sums are taken from here, in `unit`s
    unit: float = 1.0

    def summand(self, x: Floats) -> Floats:
        """(…,) at `x` (…, columns)."""
        return x[..., self.column]

    @property
    def row_of_sums(self) -> Hashable:
        """Equal for statistics of one summand."""
        return type(self).summand, self.column

    def centred(self, x: Floats) -> Floats:
        return (self.summand(x) - self.origin) / self.unit

    def scaled(self, value: float) -> float:
        return (value - self.origin) / self.unit

    def measure(self, fitted: Fitted) -> float:
        return float(self.summand(fitted.x).mean())


class StandardDeviation(Average):
    """The summand's standard deviation."""

    statistic = designs.SPREAD

    def scaled(self, value: float) -> float:
        return Statistic.scaled(self, value / self.unit)

    def measure(self, fitted: Fitted) -> float:
        return float(self.summand(fitted.x).std(ddof=1))
