"""The prior on the subjects of a survival fit: when each failed, or was lost from view.

A site is a subject's inputs with one fate, and its share is the chance of that under the printed
curve and a random plan of censoring. Subjects are recruited evenly over part of the study, and drop
out at a steady rate. The fit's score and its observed information are sums over such sites.

A subject who came under observation at a time e > 0 (left truncation) was alive then, so its
likelihood is S(t) / S(e) if it was censored at t, and −S′(t) / S(e) if it failed.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from datafree.experiment.family import ExpectedOutcomes, SupportPoints
from datafree.experiment.inputs import Input
from datafree.fits.regression.covariate_prior import CovariateDraws, CovariatePrior, log_uniform
from datafree.fits.survival.information import ObservedInformation
from datafree.inference.tilting_prior import LOG_POINTS, UNKNOWNS, PriorDesigns
from datafree.support.arrays import Flags, Floats
from datafree.support.randomness import StratifiedDraws, stream

# The rate of dropping out, times the follow-up; evenly in its logarithm.
DROPOUT = (0.03, 5.0)
# With late entry, a study may have lasted only this part of the time's range, as where time is age.
# It is drawn evenly in its logarithm, and is no limit above 1.
DURATION = (0.1, 10.0)
# The steps of the differences, in ln t and in the whitened parameters.
TIME_STEP, PARAMETER_STEP = 0.01, 1e-4
# A smaller chance than this is lost in the rounding of S.
LEAST_CHANCE = 1e-10


@dataclass(frozen=True, kw_only=True)
class EventTimePrior(CovariatePrior):
    time: int  # its column
    follow_up: float
    entry: Input | None = None  # the subjects' times of entry, unless all are zero

    @property
    def has_correlations(self) -> bool:
        return bool(self.input_space.free.sum() > 2)

    @cached_property
    def support_size(self) -> int:
        """Half of them are failures."""
        return 2 * super().support_size

    @cached_property
    def unknowns_sd(self) -> Floats:
        """The values' rounding is left to the score."""
        return np.where(np.equal(UNKNOWNS, LOG_POINTS), super().unknowns_sd, 0.0)

    def _event_times(self, drawn: CovariateDraws) -> tuple[Floats, Flags, Floats]:
        """Each site's time over its longest possible stay, whether it failed, and its weight."""
        rng, size = stream(drawn.seed, "fates"), len(drawn.latent)
        accrual = StratifiedDraws(rng, size).uniform()[:, None]
        dropout = log_uniform(DROPOUT, StratifiedDraws(rng, size))[:, None]
        order = rng.permuted(np.tile(np.arange(self.support_size), (size, 1)), axis=1)
        kinds, even = order % 4, (order + drawn.chances[0]) / self.support_size
        failed, dropped = kinds < 2, kinds == 2
        # Failures crowd towards the start, where they say most of a curve's shape.
        times = np.select([failed, dropped], [even**2, even], 1 - accrual * even)
        followed = np.minimum((1 - times) / accrual, 1.0)
        densities = np.select(
            [failed, dropped], [followed / (TIME_STEP * even), 2 * followed * dropout], 2.0
        )
        return times, failed, densities * np.exp(-dropout * times)

    def _stays(self, drawn: CovariateDraws) -> tuple[Floats, Floats, Floats | float]:
        """Each site's time of entry, the longest that it could stay, and its relative weight."""
        from scipy.special import ndtri

        if not self.entry:
            return 0 * drawn.chances[0], self.follow_up + 0 * drawn.chances[0], 1.0
        rng = stream(drawn.seed, "entry")
        entries, weights = self.entry.subjects(ndtri(drawn.chances[1]), rng)
        entries = entries.clip(0, self.follow_up)
        duration = self.follow_up * log_uniform(DURATION, StratifiedDraws(rng, len(entries)))
        return entries, np.minimum(self.follow_up - entries, duration[:, None]), weights

    def _likelihoods(self, x: Floats, entries: Floats, failed: Flags, theta: Floats) -> Floats:
        """(…, 1 + p): each site's likelihood, and its gradient.

        For a failure, the fall of S across a short step of time stands for the density.
        """
        steps = np.exp(TIME_STEP * np.outer(failed, np.arange(x.shape[-1]) == self.time))
        points, model = x.reshape(steps.shape), self.nominal.model
        terms = model.gradient(points / steps, theta)
        terms[failed.ravel()] -= model.gradient((points * steps)[failed.ravel()], theta)
        if (late := entries.ravel() > 0).any():
            starts = points[late]
            starts[:, self.time] = entries.ravel()[late]
            alive = model.gradient(starts, theta)
            terms[late] /= alive[:, :1]
            terms[late, 1:] -= terms[late, :1] * alive[:, 1:] / alive[:, :1]
        return terms.reshape(*failed.shape, -1)

    def build(self, drawn: CovariateDraws) -> PriorDesigns:
        x, shares = self._inputs(drawn, drawn.means)
        times, failed, censoring = self._event_times(drawn)
        entries, stays, weights = self._stays(drawn)
        x[..., self.time] = entries + stays * times
        # The step across a failure is in proportion to its time since zero, and not since entry.
        censoring *= weights * np.where(failed, stays * times / x[..., self.time], 1.0)
        theta, root = self.nominal.theta, self.nominal.unit_factor

        def scores_of(terms: Floats) -> Floats:
            return root.T @ (terms[..., 1:] / terms[..., :1]).mT

        likelihoods = partial(self._likelihoods, x, entries, failed)
        terms = likelihoods(theta)
        scores = scores_of(terms)
        moved = (likelihoods(theta + PARAMETER_STEP * each) for each in root.T)
        curvatures = np.stack([scores - scores_of(each) for each in moved], axis=1)
        curvatures = (curvatures + curvatures.swapaxes(1, 2)) / (2 * PARAMETER_STEP)
        possible = (terms[..., 0] > LEAST_CHANCE) & np.isfinite(curvatures.sum(axis=(1, 2)))
        shares = np.fmax(np.where(possible, shares * censoring * terms[..., 0], 0.0), 1e-300)
        information = ObservedInformation(
            np.where(possible[:, None], scores, 0.0),
            np.where(possible[:, None], curvatures.reshape(len(x), -1, self.support_size), 0.0),
        )
        nothing = np.zeros(shares.shape)
        observed = ExpectedOutcomes(failed.astype(float), nothing, information)
        x = np.dstack([x, entries])
        sites = SupportPoints(x, nothing, information.scores, 1 + nothing, drawn.chances, observed)
        return PriorDesigns(
            sites, shares / shares.sum(axis=1, keepdims=True), 0.0, nothing, nothing[:, 0], None
        )
