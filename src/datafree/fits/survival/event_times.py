"""The design prior of a survival fit: the covariates, and the times of failure or censoring.

A support point is a subject's inputs with one outcome: a time, and whether the subject failed or
was censored then. Its design weight follows the chance of that outcome under the printed curve and
a random plan of censoring. Subjects are recruited evenly over part of the study, and drop out at a
constant rate. The fit's score and its observed information are sums over the support points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datafree.experiment.family import ExpectedOutcomes, SupportPoints
from datafree.experiment.inputs import Input
from datafree.fits.regression.covariate_prior import CovariateDraws, CovariatePrior
from datafree.fits.survival.information import ObservedInformation
from datafree.inference.tilting_prior import LOG_POINTS, UNKNOWNS, PriorDesigns
from datafree.support.arrays import Flags, Floats
from datafree.support.randomness import StratifiedDraws, log_uniform, stream


@dataclass(frozen=True)
class EventTimeSettings:
    """The constants of the prior on censoring, and of the finite differences of the likelihood."""

    # The rate of dropping out, times the follow-up: log-uniform, from hardly any subject to most.
    dropout: tuple[float, float] = (0.03, 5.0)
    # With late entry, a study may have lasted only this fraction of the time's range, as where time
    # is age. It is log-uniform, and is no limit above 1, which is so in half of the designs.
    duration: tuple[float, float] = (0.1, 10.0)
    time_step: float = 0.01  # in ln t, to each side: the fall of S across it gives the density
    parameter_step: float = 1e-4  # whitened: the score's change across it gives the curvature
    least_likelihood: float = 1e-10  # a smaller one is lost in the floating-point error of S


EVENT_TIMES = EventTimeSettings()


@dataclass(frozen=True, kw_only=True)
class EventTimePrior(CovariatePrior):
    """The design prior of a survival fit: a regression's covariates, with censored event times.

    A subject who came under observation at the time e was alive then (left truncation), so its
    likelihood is

        L = −S′(t) / S(e) if it failed at t,    L = S(t) / S(e) if it was censored at t

    docs/method/index.md has the method, under "A regression".
    """

    time: int  # the column of x that holds the time
    follow_up: float  # the longest time for which a subject was observed
    entry: Input | None = None  # the subjects' times of entry, unless all are zero

    @property
    def has_correlations(self) -> bool:
        """Whether at least two inputs besides the time are free, and so can be correlated."""
        return bool(self.input_space.free.sum() > 2)

    @cached_property
    def support_size(self) -> int:
        """The number of support points in a design: twice a regression's, as half are failures."""
        return 2 * super().support_size

    @cached_property
    def unknowns_sd(self) -> Floats:
        """The prior sd of each unknown that exponential tilting finds besides the design weights.

        In a survival fit all are zero, and so held fixed, except that of the log sample size. The
        matching conditions on the score allow for the rounding of the fitted values.
        """
        return np.where(np.equal(UNKNOWNS, LOG_POINTS), super().unknowns_sd, 0.0)

    def _event_times(self, drawn: CovariateDraws) -> tuple[Floats, Flags, Floats]:
        """Draw each design's plan of censoring, and each support point's time and kind of outcome.

        Half of the support points fail, a quarter drop out, and a quarter are censored when the
        study ends. Their times do not depend on the survival curve, so they are an importance
        sample.

        Returns:
            Each time, as a fraction of the subject's longest possible stay; whether it is a
            failure; and the importance weight, which lacks only the factor from `_likelihood`. All
            are (designs, support points).
        """
        rng, size = stream(drawn.seed, "fates"), len(drawn.latent)
        accrual = StratifiedDraws(rng, size).uniform()[:, None]
        dropout = log_uniform(EVENT_TIMES.dropout, StratifiedDraws(rng, size))[:, None]
        order = rng.permuted(np.tile(np.arange(self.support_size), (size, 1)), axis=1)
        kinds, even = order % 4, (order + drawn.uniforms[0]) / self.support_size
        failed, dropped = kinds < 2, kinds == 2
        # Failures crowd towards the start, where they say most of a curve's shape.
        times = np.select([failed, dropped], [even**2, even], 1 - accrual * even)
        followed = np.minimum((1 - times) / accrual, 1.0)
        of_failures = followed / (EVENT_TIMES.time_step * even)
        weights = np.select([failed, dropped], [of_failures, 2 * followed * dropout], 2.0)
        return times, failed, weights * np.exp(-dropout * times)

    def _stays(self, drawn: CovariateDraws) -> tuple[Floats, Floats, Floats | float]:
        """Draw when each support point came under observation, and how long it could be followed.

        Returns:
            The times of entry, the longest possible stays, and a factor on the design weights that
            comes from the distribution of the times of entry.
        """
        from scipy.special import ndtri

        if not self.entry:
            shape = drawn.uniforms[0].shape
            return np.zeros(shape), np.full(shape, self.follow_up), 1.0
        rng = stream(drawn.seed, "entry")
        entries, weights = self.entry.covariate_values(ndtri(drawn.uniforms[1]), rng)
        entries = entries.clip(0, self.follow_up)
        fractions = log_uniform(EVENT_TIMES.duration, StratifiedDraws(rng, len(entries)))
        duration = self.follow_up * fractions
        return entries, np.minimum(self.follow_up - entries, duration[:, None]), weights

    def _likelihood(self, x: Floats, entries: Floats, failed: Flags) -> Callable[[Floats], Floats]:
        """Each support point's likelihood under the survival curve, as a function of θ.

        For a failure, the fall of S across a short step of time stands for the density.

        Args:
            x: The inputs, with the outcome's time, (designs, support points, columns).
            entries: The times of entry, (designs, support points).
            failed: Whether each support point is a failure, and not censored.
        """
        model, step = self.nominal.model, np.exp(EVENT_TIMES.time_step)
        is_late = entries > 0
        before, after, starts = x.copy(), x[failed], x[is_late]
        before[failed, self.time] /= step
        after[:, self.time] *= step
        starts[:, self.time] = entries[is_late]

        def likelihood(theta: Floats) -> Floats:
            """The likelihood and then its p derivatives, (designs, support points, 1 + p)."""
            terms = model.gradient(before.reshape(failed.size, -1), theta)
            terms = terms.reshape(*failed.shape, -1)
            terms[failed] -= model.gradient(after, theta)
            if len(starts):
                alive = model.gradient(starts, theta)
                terms[is_late] /= alive[:, :1]
                terms[is_late, 1:] -= terms[is_late, :1] * alive[:, 1:] / alive[:, :1]
            return terms

        return likelihood

    def build(self, drawn: CovariateDraws) -> PriorDesigns:
        """Turn a survival fit's drawn designs into support points and design weights, for tilting.

        Each support point gets a time of failure or censoring, and the score and information of its
        likelihood L.

            design weight ∝ the inputs' weight · the censoring's importance weight · L

        The score is the gradient of ln L in the whitened parameters. The observed information is
        minus the score's own gradient, by forward differences.
        """
        x, weights = self._inputs(drawn, drawn.means)
        times, failed, censoring = self._event_times(drawn)
        entries, stays, entry_weights = self._stays(drawn)
        x[..., self.time] = entries + stays * times
        # The step across a failure is in proportion to its time since zero, and not since entry.
        censoring *= entry_weights * np.where(failed, stays * times / x[..., self.time], 1.0)
        theta, factor = self.nominal.theta, self.nominal.unit_factor

        def scores_of(terms: Floats) -> Floats:
            """The score: the gradient of the log likelihood in the whitened parameters.

            `terms` holds each support point's likelihood, and then its gradient in the parameters.
            """
            return factor.T @ (terms[..., 1:] / terms[..., :1]).mT

        likelihood, step = self._likelihood(x, entries, failed), EVENT_TIMES.parameter_step
        terms = likelihood(theta)
        scores = scores_of(terms)
        changes = [(scores - scores_of(likelihood(theta + step * d))) / step for d in factor.T]
        curvatures = np.hstack(changes)
        possible = terms[..., 0] > EVENT_TIMES.least_likelihood
        possible &= np.isfinite(curvatures.sum(axis=1))
        weights = np.fmax(np.where(possible, weights * censoring * terms[..., 0], 0.0), 1e-300)
        scores.mT[~possible], curvatures.mT[~possible] = 0.0, 0.0
        information = ObservedInformation(scores, curvatures)
        # The linear predictor and the outcomes' variances have no part in a survival fit.
        zeros = np.zeros(weights.shape)
        observed = ExpectedOutcomes(failed.astype(float), zeros, information)
        x = np.hstack([x.mT, entries[:, None]]).mT
        support = SupportPoints(
            x, zeros, information.scores, 1 + zeros, tuple(drawn.uniforms), observed=observed
        )
        design_weights = weights / weights.sum(axis=1, keepdims=True)
        return PriorDesigns(support, design_weights, 0.0, zeros, zeros[:, 0], None)
