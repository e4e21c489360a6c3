"""Whether the model suits a table of means and bars, and how far to widen the band if not."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, digamma, fdtrc, polygamma, softmax, stdtr, stdtrit

from datafree.inference.data_posterior import DataPosterior
from datafree.kernels.likelihood import Data
from datafree.study.measurements import Bar
from datafree.support.arrays import Floats, Ints

# The level of both tests. It is strict, so that chance seldom widens a band or gives a note.
SIGNIFICANCE = 1e-3
EITHER_READING = (
    "The study does not say what the bars are, so the band allows for both the scatter of the"
    " repeats and the error of their mean. Set `error_bars.bars` to `scatter` or `mean`."
)


class Adequacy(NamedTuple):
    """An analysis of variance of a table of means and bars, into lack of fit and pure error.

    It is made from one data set that has exactly the table's means and scatters. All residuals are
    weighted as in the fit.
    """

    misfits: Floats  # (rows,): each mean's squared residual, times its repeats
    variances: Floats  # (rows,): of the repeats
    freedoms: Ints  # (rows,): the degrees of freedom of those, which sum to that of pure error
    spare: int  # rows beyond the parameters: the degrees of freedom for lack of fit
    leverages: Floats  # (rows,): summing to the number of parameters
    # (2, rows): the variances that the weights stand for, as they are and over the model's square
    relative_variances: Floats

    @classmethod
    def of(cls, data_posterior: DataPosterior, data: Data, repeats: Ints) -> "Adequacy":
        """Fit the model and split its residuals into lack of fit and pure error, to test it.

        `data` is a data set with the means and scatters of a published table of error bars. It
        holds each row's `repeats` in turn.
        """
        theta = data_posterior.peak(data).theta
        starts = np.cumsum(repeats) - repeats
        terms = data_posterior.model.gradient(data.x[starts], theta[: data_posterior.p])
        f = terms[:, 0]
        widths = data_posterior.noise.widths(f, data_posterior.noise_fractions(theta))
        sqrt_weights = data.sqrt_weights[starts] / widths
        residuals = (data.y - np.repeat(f, repeats)) * np.repeat(sqrt_weights, repeats)
        groups = np.split(residuals, starts[1:])
        misfits = repeats * np.array([group.mean() for group in groups]) ** 2
        variances = np.array([group.var(ddof=int(len(group) > 1)) for group in groups])
        span = np.linalg.qr((np.sqrt(repeats) * sqrt_weights)[:, None] * terms[:, 1:]).Q
        with np.errstate(divide="ignore"):
            relative = np.array([sqrt_weights, sqrt_weights * f]) ** -2
        spare = max(len(repeats) - data_posterior.p, 0)
        return cls(misfits, variances, repeats - 1, spare, np.vecdot(span, span), relative)

    @property
    def variance_ratio(self) -> float:
        """The F statistic for the model's lack of fit to a published table of means with bars.

        It is the means' variance about the model, divided by the variance of the repeats.

        It is 0 if the table has no more rows than the model has parameters.
        """
        if self.spare < 1:
            return 0.0
        pure_error = np.average(self.variances, weights=self.freedoms)
        return float(self.misfits.sum() / self.spare / pure_error)

    @property
    def birge_ratio(self) -> float:
        """The Birge ratio √F, which measures how badly the model fits a table of means with bars.

        It says how many times as far from the model the means lie as their bars explain.

        It is 1 unless the F test finds the lack of fit significant.
        """
        if self.spare < 1 or not self.freedoms.any():
            return 1.0
        p_value = fdtrc(self.spare, self.freedoms.sum(), self.variance_ratio)
        return np.sqrt(self.variance_ratio) if p_value < SIGNIFICANCE else 1.0

    def _mixture_half_width(self, factor: float) -> float:
        """The 90% band's half-width, where it is not known what a table's error bars stand for.

        They may be the scatter of the repeats, or the error of their mean. The result is in units
        of the standard error in the first case. In the second, the repeats' variance is `factor`
        times what it was taken for, so that it is F / factor that follows Fisher's distribution.
        That gives the posterior weights of the two cases, which were equally likely beforehand.
        Each gives a Student density, and the band is that of their mixture.
        """
        pure, spare, factors = self.freedoms.sum(), self.spare, np.array([1, factor])
        squares = factors * pure + spare * self.variance_ratio
        weights = softmax((pure * np.log(factors) - (pure + spare) * np.log(squares)) / 2)
        scales = np.sqrt(squares / (pure + spare))
        halves = np.linspace(scales.min(), scales.max(), 200) * stdtrit(pure + spare, 0.95)
        below = stdtr(pure + spare, halves[:, None] / scales) @ weights
        return float(np.interp(0.95, below, halves))

    @property
    def _cost_of_weights(self) -> float:
        """The factor by which a fit's variance grows because its weights come from noisy bars.

        A row whose repeats were alike by chance gets too much weight. The factor is the mean of
        σ² / s² over the rows, weighted by their leverages, where s is a row's scatter and σ its
        true one. ln σ² is estimated by shrinking ln s² towards a constant or a percentage, as far
        as chance explains its departures from that. Bars that follow either exactly cost nothing.
        """
        repeated = self.freedoms > 0
        if repeated.sum() < 2:
            return 1.0
        with np.errstate(invalid="ignore"):
            laws = np.log(self.relative_variances[:, repeated])
            logs = laws[np.nanargmin(laws.var(axis=1))]
        # The sampling bias and variance of ln s².
        halves, seen = self.freedoms[repeated] / 2, logs.var(ddof=1)
        bias, variance = digamma(halves) - np.log(halves), polygamma(1, halves)
        by_chance = (variance * (logs - logs.mean()) + seen * bias) / np.maximum(seen, variance)
        ratios = np.ones(len(repeated))
        ratios[repeated] = np.exp(-by_chance)
        return max(float(np.average(ratios, weights=self.leverages)), 1.0)

    def widening(self, variance_factors: Floats) -> float:
        """The factor on the repeats' scatter that gives the band its stated coverage.

        This is for a fit to a table of means, in which each row is weighted by its own error bar.

        The wanted half-width h of the 90% band allows for noise in the weights, for means that lie
        too far from the model, and for bars of unstated kind. With ν degrees of freedom for pure
        error and k for lack of fit, the factor w gives the fit that half-width:

            (ν w² + k F) / (ν + k) = (h / t)²,

        where t is Student's 95% point for ν + k. See docs/method/error-bars.md, "Bars on data".

        Args:
            variance_factors: How many times larger each row's variance is under the other reading
                of its bar, or 1 where there is no other.
        """
        pure, spare = self.freedoms.sum(), self.spare
        if not pure:
            return 1.0
        factor = max(np.average(variance_factors, weights=self.freedoms), 1)
        half_width = self._mixture_half_width(factor) * np.sqrt(self._cost_of_weights)
        if self.birge_ratio > 1:  # At least the band of a fit to the means alone.
            half_width = max(half_width, self.birge_ratio * stdtrit(spare, 0.95))
        variance = (half_width / stdtrit(pure + spare, 0.95)) ** 2
        return float(np.sqrt((variance * (pure + spare) - spare * self.variance_ratio) / pure))

    def notes(self, bars: list[Bar], noise: str, widened: bool) -> list[str]:
        """Notes for the user, if the model misfits the table or the bars do not follow the noise.

        `noise` names the form of the noise, and `widened` says if the band allows for a misfit.
        """
        notes = []
        if self.birge_ratio > 1:
            worst = bars[self.misfits.argmax()]
            outcome = (
                "The band was widened to that of a fit to the values alone."
                if widened
                else f"The misfit was counted as {noise} noise; `noise: bars` would widen the band."
            )
            notes.append(
                f"The table's values lie {self.birge_ratio:.2g} times as far from the model as"
                f" their bars explain, row {worst.line} most of all. {outcome}"
            )
        repeated = np.flatnonzero(self.freedoms)
        variances = self.variances[repeated]
        if len(repeated) > 1 and self._are_unequal(variances, self.freedoms[repeated]):
            order = repeated[np.argsort(variances)]
            ratio = np.sqrt(self.variances[order[-1]] / self.variances[order[0]])
            notes.append(
                f"The bars do not follow {noise} noise: beside it, that of row"
                f" {bars[order[-1]].line} is {ratio:.3g} times that of row {bars[order[0]].line}."
                " The form of the noise weighs the rows, so consider `noise: bars`."
            )
        return notes

    @staticmethod
    def _are_unequal(variances: Floats, freedoms: Ints) -> bool:
        """Whether Bartlett's test rejects that these sample variances have one true variance."""
        scale = 1 + (np.sum(1 / freedoms) - 1 / freedoms.sum()) / (3 * (len(freedoms) - 1))
        statistic = freedoms @ np.log(np.average(variances, weights=freedoms) / variances) / scale
        return bool(chdtrc(len(freedoms) - 1, statistic) < SIGNIFICANCE)
