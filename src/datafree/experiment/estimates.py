"""The published numbers that describe one quantity: a parameter, a function of them, or a row of
a table. `experiment.statistics` has those of the data set as a whole."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from datafree.kernels import summary_statistics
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
    kind: ClassVar[int]  # what `kernels.summary_statistics` computes
    is_bar: ClassVar[bool] = False
    is_of_posterior: ClassVar[bool] = True

    quantity: int
    conditional: bool = False  # with the other parameters fixed
    in_logarithm: bool = False  # the engine has the printed number's logarithm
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
    kind = summary_statistics.FIT_VALUE
    is_of_posterior = False


@dataclass(frozen=True, kw_only=True)
class FitBar(Estimate):
    kind = summary_statistics.FIT_BAR
    is_bar = True
    is_of_posterior = False

    coverage: Coverage | None = None  # None for a standard error
    # The least and the most that it may have been, over `published`, unless its rounding says so.
    limits: tuple[float, float] | None = None

    def multiplier(self, points: int, p: int) -> float:
        return self.coverage.multiplier(points - p) if self.coverage else 1.0


class Mean(Estimate):
    kind = summary_statistics.MEAN

    def of_samples(self, values: Floats) -> float:
        return float(values.mean())


class Sd(Mean):
    kind = summary_statistics.SD
    is_bar = True

    def multiplier(self, points: int, p: int) -> float:
        return math.sqrt((points - p) / max(self._own_freedom(points, p) - 2, 1))

    def of_samples(self, values: Floats) -> float:
        return float(values.std())


class Quantile(Mean):
    kind = summary_statistics.QUANTILE

    def multiplier(self, points: int, p: int) -> float:
        from scipy.special import stdtrit

        own = self._own_freedom(points, p)
        return math.sqrt((points - p) / own) * float(stdtrit(own, self.level))

    def of_samples(self, values: Floats) -> float:
        return float(np.quantile(values, self.level))
