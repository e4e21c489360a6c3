"""Published numbers that describe one quantity, such as a parameter's value or its bar.

A quantity is a parameter, a function of the parameters, or the curve at a row of a table.
`experiment.statistics` has the numbers that describe the data set as a whole.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from datafree.kernels import summary_statistics
from datafree.study.printed import Coverage
from datafree.support.arrays import Floats

# The relative miss, beyond its rounding, that the data sets may have of a number on average.
FIT_LIMIT = 0.02  # tight, since a least-squares bar follows from the design alone
POSTERIOR_LIMIT = 0.05  # looser, since a posterior's bar depends on the residuals too


@dataclass(frozen=True)
class Summary:
    """One published number, with its rounding: an `Estimate` or a `Statistic`."""

    subject: str  # a parameter's or an input's name, a table's row, or "fit"
    name: str
    published: float  # as the solvers work with it, which `printed` undoes
    rounding: float

    @property
    def label(self) -> str:
        return self.name

    def printed(self, value: float) -> float:
        """Convert a value of this summary from the solvers' scale to the one it was printed on."""
        return float(value)


@dataclass(frozen=True, kw_only=True)
class Estimate(Summary):
    """A published value, bar or quantile of one quantity."""

    kind: ClassVar[int]  # what `kernels.summary_statistics` computes
    is_bar: ClassVar[bool] = False
    is_of_posterior: ClassVar[bool] = True  # or else of the best fit alone

    quantity: int  # an index into the parameters, then the derived quantities, then a table's rows
    conditional: bool = False  # with the other parameters fixed
    in_logarithm: bool = False  # `published` is the printed number's logarithm
    has_presumed_zeros: bool = False  # a value that takes its bar's rounding, as 1.5 for 1.50
    level: float = 0.5  # the probability below a `Quantile`
    sigmas: float = 1.0  # the printed number is this multiple of `published`

    @property
    def label(self) -> str:
        return f"{self.name} (conditional)" if self.conditional else self.name

    def printed(self, value: float) -> float:
        """Convert a value of this estimate from the solvers' scale to the one it was printed on.

        The solvers may work with its logarithm, or with one sd where several were printed.
        """
        return float(np.exp(self.sigmas * value) if self.in_logarithm else self.sigmas * value)

    def multiplier(self, points: int, p: int) -> float:
        """How many standard errors this estimate is, for a linear model fitted to `points` points.

        A bar is that multiple of the quantity's standard error. A value or a quantile lies that
        many standard errors above the fitted value. The model has `p` parameters.
        """
        return 0.0

    def _posterior_freedom(self, points: int, p: int) -> int:
        """The degrees of freedom of the quantity's posterior, a Student's t in a linear model.

        They are N − p, or N − 1 with the other parameters fixed.
        """
        return points - (1 if self.conditional else p)


class FitValue(Estimate):
    """A quantity's published value at the best fit."""

    kind = summary_statistics.FIT_VALUE
    is_of_posterior = False


@dataclass(frozen=True, kw_only=True)
class FitBar(Estimate):
    """A best fit's published error bar: a standard error, or half of a confidence interval."""

    kind = summary_statistics.FIT_BAR
    is_bar = True
    is_of_posterior = False

    coverage: Coverage | None = None  # None for a standard error
    # The least and the most that the true bar can be, over `published`. None: ± its rounding.
    limits: tuple[float, float] | None = None

    def multiplier(self, points: int, p: int) -> float:
        """How many standard errors the bar is: 1, or what its coverage implies by Student's t."""
        return self.coverage.multiplier(points - p) if self.coverage else 1.0


class Mean(Estimate):
    """A quantity's published posterior mean. Its subclasses are a posterior's other summaries."""

    kind = summary_statistics.MEAN

    def of_samples(self, values: Floats) -> float:
        """Compute this summary from posterior draws of its quantity."""
        return float(values.mean())


class Sd(Mean):
    """A quantity's published posterior standard deviation."""

    kind = summary_statistics.SD
    is_bar = True

    def multiplier(self, points: int, p: int) -> float:
        """The ratio of the posterior sd to the least-squares standard error, in a linear model.

        That is √((N − p) / (ν − 2)), for a Student's t with ν degrees of freedom.
        """
        return math.sqrt((points - p) / max(self._posterior_freedom(points, p) - 2, 1))

    def of_samples(self, values: Floats) -> float:
        """The posterior sd of a quantity, from its draws."""
        return float(values.std())


class Quantile(Mean):
    """A published quantile of a quantity's posterior, such as one end of an interval."""

    kind = summary_statistics.QUANTILE

    def multiplier(self, points: int, p: int) -> float:
        """How many standard errors the quantile lies above the fitted value, in a linear model."""
        from scipy.special import stdtrit

        freedom = self._posterior_freedom(points, p)
        return math.sqrt((points - p) / freedom) * float(stdtrit(freedom, self.level))

    def of_samples(self, values: Floats) -> float:
        """This quantile of a quantity's posterior, from its draws."""
        return float(np.quantile(values, self.level))
