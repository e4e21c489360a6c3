"""The prior on the subjects of a survival fit: when each failed, or was lost from view.

A site is a subject's inputs with one fate, and its share is the chance of that under the printed
curve and a random plan of censoring. Subjects enter evenly over part of the follow-up, and drop out
at a steady rate. The fit's score and its observed information are sums over such sites.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datafree.experiment.families import Expected, ObservedInformation, Sites
from datafree.inference.subjects import LOG_POINTS, UNKNOWNS, Drawn, Placed, SubjectsPrior
from datafree.support.arrays import Flags, Floats
from datafree.support.randomness import Choices, stream

# The rate of dropping out, times the follow-up; evenly in its logarithm.
DROPOUT = (0.03, 5.0)
# The steps of the differences, in ln t and in the whitened parameters.
TIME_STEP, PARAMETER_STEP = 0.01, 1e-4
# A smaller chance than this is lost in the rounding of S.
LEAST_CHANCE = 1e-10


@dataclass(frozen=True, kw_only=True)
class FatesPrior(SubjectsPrior):
    time: int  # its column
    follow_up: float

    @property
    def has_correlations(self) -> bool:
        return bool(self.layout.free.sum() > 2)

    @cached_property
    def sites(self) -> int:
        """Half of them are failures."""
        return 2 * super().sites

    @cached_property
    def unknowns_sd(self) -> Floats:
        """The values' rounding is left to the score."""
        return np.where(np.equal(UNKNOWNS, LOG_POINTS), super().unknowns_sd, 0.0)

    def _fates(self, drawn: Drawn) -> tuple[Floats, Flags, Floats]:
        """Each site's time over the follow-up, whether it failed, and its censoring's weight."""
        rng, size = stream(drawn.seed, "fates"), len(drawn.latent)
        accrual, dropout = (Choices(rng, size).shares()[:, None] for _ in range(2))
        dropout = DROPOUT[0] * (DROPOUT[1] / DROPOUT[0]) ** dropout
        order = rng.permuted(np.tile(np.arange(self.sites), (size, 1)), axis=1)
        kinds, even = order % 4, (order + drawn.chances[0]) / self.sites
        failed, dropped = kinds < 2, kinds == 2
        # Failures crowd towards the start, where they say most of a curve's shape.
        times = np.select([failed, dropped], [even**2, even], 1 - accrual * even)
        entered = np.minimum((1 - times) / accrual, 1.0)
        densities = np.select(
            [failed, dropped], [entered / (TIME_STEP * even), 2 * entered * dropout], 2.0
        )
        return times, failed, densities * np.exp(-dropout * times)

    def _likelihoods(self, x: Floats, failed: Flags, theta: Floats) -> Floats:
        """(…, 1 + p): S, or its fall across a step of time for a failure; and the gradient."""
        steps = np.exp(TIME_STEP * np.outer(failed, np.arange(x.shape[-1]) == self.time))
        points, model = x.reshape(steps.shape), self.nominal.model
        terms = model.gradient(points / steps, theta)
        terms[failed.ravel()] -= model.gradient((points * steps)[failed.ravel()], theta)
        return terms.reshape(*failed.shape, -1)

    def place(self, drawn: Drawn) -> Placed:
        x, shares = self._inputs(drawn, drawn.means)
        times, failed, censoring = self._fates(drawn)
        x[..., self.time] = self.follow_up * times
        theta, root = self.nominal.theta, self.nominal.unit_root

        def scores_of(terms: Floats) -> Floats:
            return root.T @ (terms[..., 1:] / terms[..., :1]).mT

        terms = self._likelihoods(x, failed, theta)
        scores = scores_of(terms)
        moved = (self._likelihoods(x, failed, theta + PARAMETER_STEP * each) for each in root.T)
        curvatures = np.stack([scores - scores_of(each) for each in moved], axis=1)
        curvatures = (curvatures + curvatures.swapaxes(1, 2)) / (2 * PARAMETER_STEP)
        possible = (terms[..., 0] > LEAST_CHANCE) & np.isfinite(curvatures.sum(axis=(1, 2)))
        shares = np.where(possible, shares * censoring * terms[..., 0], 1e-300)
        information = ObservedInformation(
            np.where(possible[:, None], scores, 0.0),
            np.where(possible[:, None], curvatures.reshape(len(x), -1, self.sites), 0.0),
        )
        nothing = np.zeros(shares.shape)
        observed = Expected(failed.astype(float), nothing, information)
        sites = Sites(x, nothing, information.scores, 1 + nothing, drawn.chances, observed)
        return Placed(
            sites, shares / shares.sum(axis=1, keepdims=True), 0.0, nothing, nothing[:, 0], None
        )
