"""How far the published bars lie from those of ordinary designs: a prior predictive check.

An *ordinary* design is one from the prior that suits all that was printed but the bars: Table 1,
the events, the residual sd. A solver can bend a design until it gives almost any bars. So a fit of
another kind, or a mistyped count, often still gets an answer, from designs that the prior would
hardly ever draw. Comparing the bars with the ordinary designs' own shows that (Box 1980).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.support.arrays import Flags, Floats

# At least this part of the designs counts as suiting the statistics: those that miss them least.
LEAST_KEPT = 0.25
# Distances are in units of the ordinary designs' own scatter. The numbers are unusual if the
# nearest design is beyond the first. The stated range, which is for nine in ten, begins to widen
# where all but one design in twenty are beyond the second, and has its full extent at the third.
# `docs/accuracy.md` says how often real fits lie so far out.
UNUSUAL, DOUBTFUL, FULLY_DOUBTED = 5.0, 1.0, 2.0


class PredictiveCheck(NamedTuple):
    """How the published bars stand to the ordinary ones."""

    distance: float = 0.0  # to the nearest ordinary design
    widening: float = 1.0  # the factor by which the band's stated range grows at each end

    @property
    def is_unusual(self) -> bool:
        return self.distance > UNUSUAL


def telling_bars(
    summaries: PublishedSummaries, input_space: InputSpace, nominal: NominalFit
) -> Flags:
    """Which bars say more than how an undescribed input was spread, and where it lay."""
    is_unknown = [not each.is_described for each in input_space.inputs for _ in each.variables]
    x, barred = nominal.trial_inputs, summaries.maps().errors.quantities
    slopes, doubled = (nominal.gradient(each)[:, 1:] for each in (x, x * np.add(is_unknown, 1)))
    is_intercept = np.ptp(slopes, axis=0) == 0
    is_mute = (slopes != doubled).any(axis=0) | (is_intercept & any(is_unknown))
    return np.all(nominal.slopes[barred][:, is_mute] == 0, axis=1)


def _rms(values: Floats) -> Floats:
    return np.sqrt((values**2).mean(axis=-1))


@dataclass(frozen=True)
class OrdinaryBars:
    """The bars of some ordinary designs, as logarithms of their ratios to the published ones."""

    misses: Floats  # (designs, bars)
    roundings: Floats  # (2, bars): the misses that the printed digits explain
    tolerances: Floats  # (bars,): what the verdict forgives, and what the lost outcomes may add
    is_scale_free: bool  # whether something unknown, such as σ, can scale all bars alike

    @classmethod
    def of(
        cls,
        summaries: PublishedSummaries,
        misses: Floats,
        scatters: Floats | float,
        is_scale_free: bool,
        counted: Flags | None = None,
    ) -> Self:
        """Keep the bars of those designs that suit the printed statistics.

        `misses` (designs, conditions) has the bars first, and then the statistics. Each condition
        has its `scatters`, which no design foresees. Only `counted` bars are kept.
        """
        bars = len(summaries.maps().errors.quantities)
        misses, tolerances = misses[np.isfinite(misses).all(axis=1)], summaries.limits + scatters
        worst = np.abs(summaries.excess(misses) / tolerances)[:, bars:].max(axis=1, initial=0.0)
        suited = worst <= max(np.quantile(worst, LEAST_KEPT) if len(worst) else 0.0, 1.0)
        own = np.arange(bars) if counted is None else np.flatnonzero(counted)
        return cls(
            misses[suited][:, own], summaries.intervals[:, own], tolerances[own], is_scale_free
        )

    def _at_best_scale(self, misses: Floats) -> Floats:
        return misses - misses.mean(axis=-1, keepdims=True) if self.is_scale_free else misses

    def beyond_rounding(self, changes: Floats | float = 0.0) -> Floats:
        """(designs, bars): what the digits leave of each miss, once the bars move by `changes`."""
        misses = self._at_best_scale(self.misses + changes)
        return misses - np.clip(misses, *self.roundings)

    def predictive_check(self) -> PredictiveCheck:
        """Measure the distance, as the rms over the bars, and the widening that it calls for.

        Whatever put the bars so far off, the designs that were bent to give them are then the wrong
        ones. Their band may be off by as much as any bar, or any ratio of two bars, is.
        """
        if not self.misses.size:
            return PredictiveCheck()
        misses = self._at_best_scale(self.misses)
        scatter = np.median(_rms(misses - np.median(misses, axis=0)))
        distances = _rms(self.beyond_rounding()) / np.hypot(scatter, _rms(self.tolerances))
        doubt = np.interp(np.quantile(distances, 0.05), (DOUBTFUL, FULLY_DOUBTED), (0, 1))
        spans = misses.max(axis=1, initial=0.0) - misses.min(axis=1, initial=0.0)
        return PredictiveCheck(
            float(distances.min()), float(np.exp(doubt * np.quantile(spans, 0.9)))
        )
