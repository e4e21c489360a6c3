"""How far the published bars lie from those of ordinary designs: a prior predictive check.

An *ordinary* design is one from the prior that suits every summary but the bars, such as the
inputs' means, the events and the residual sd. A solver can bend a design until it gives almost any
bars. So a fit of another kind, or a mistyped sample size, often still gets an answer, from designs
that the prior would hardly ever draw. Comparing the bars with the ordinary designs' own shows that
(Box 1980).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.support.arrays import Flags, Floats

# At least this fraction of the designs counts as suiting the statistics: those that miss least.
LEAST_KEPT = 0.25
# Distances are in units of the ordinary designs' own scatter. The bars are unusual if the nearest
# design is beyond this. `docs/accuracy.md` says how often real fits lie so far out.
UNUSUAL_DISTANCE = 5.0
# The band's stated range, which is for nine designs in ten, begins to widen where all but one in
# twenty are beyond the first of these distances, and has its full extent at the second.
WIDENING_DISTANCES = (1.0, 2.0)


class PredictiveCheck(NamedTuple):
    """The result of comparing the published bars with those of ordinary designs."""

    distance: float = 0.0  # to the nearest ordinary design
    widening: float = 1.0  # the factor by which the band's stated range grows at each end

    @property
    def is_unusual(self) -> bool:
        """Whether even the nearest ordinary design is far from giving the published bars."""
        return self.distance > UNUSUAL_DISTANCE


def informative_bars(
    summaries: PublishedSummaries, input_space: InputSpace, nominal: NominalFit
) -> Flags:
    """Flag the published bars that the prior predictive check can learn from.

    An input with no published range or summary may have any scale and origin, and so may explain
    any bar of its own coefficient or of the intercept. Bars that involve those are left out.
    """
    is_unknown = [not each.is_described for each in input_space.inputs for _ in each.variables]
    x, barred = nominal.trial_inputs, summaries.maps().errors.quantities
    slopes = nominal.gradient(x)[:, 1:]
    doubled = nominal.gradient(np.where(is_unknown, 2 * x, x))[:, 1:]
    is_intercept = np.ptp(slopes, axis=0) == 0
    is_arbitrary = (slopes != doubled).any(axis=0) | (is_intercept & any(is_unknown))
    return np.all(nominal.slopes[barred][:, is_arbitrary] == 0, axis=1)


def _rms(values: Floats) -> Floats:
    """The root mean square along the last axis."""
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
        """Collect the bars of the ordinary designs: those that suit the published statistics.

        Args:
            summaries: The published numbers.
            misses: Each design's misses (designs, conditions): the bars, and then the statistics.
            scatters: The sd of each condition given the design, which adds to its tolerance.
            is_scale_free: Whether something unknown can scale all bars alike.
            counted: Which bars to keep; by default all.
        """
        bars = len(summaries.maps().errors.quantities)
        misses, tolerances = misses[np.isfinite(misses).all(axis=1)], summaries.limits + scatters
        worst = np.abs(summaries.excess(misses) / tolerances)[:, bars:].max(axis=1, initial=0.0)
        suited = worst <= max(np.quantile(worst, LEAST_KEPT) if len(worst) else 0.0, 1.0)
        kept = np.arange(bars) if counted is None else np.flatnonzero(counted)
        return cls(
            misses[suited][:, kept], summaries.intervals[:, kept], tolerances[kept], is_scale_free
        )

    def _at_best_scale(self, misses: Floats) -> Floats:
        """Remove the common factor by which a design misses all bars, if their scale is unknown.

        An unknown σ, for one, could explain that factor. `misses` are logarithms, so their mean is
        subtracted.
        """
        return misses - misses.mean(axis=-1, keepdims=True) if self.is_scale_free else misses

    def beyond_rounding(self, changes: Floats | float = 0.0) -> Floats:
        """The part of each design's miss of each bar that rounding cannot explain, (designs, bars).

        `changes` is first added to the logarithms of the designs' bars.
        """
        misses = self._at_best_scale(self.misses + changes)
        return misses - np.clip(misses, *self.roundings)

    def predictive_check(self) -> PredictiveCheck:
        """Measure how far the published bars lie from the ordinary ones, and how to widen the band.

        This is a prior predictive check (Box 1980). A design with the bars bⱼ lies at the distance

            d = rmsⱼ ln(bⱼ / bⱼ*) / √(s² + t²),

        where bⱼ* is the nearest number that rounds to the published bar, s is the ordinary designs'
        median scatter, and t is the rms tolerance.

        Where d is large, the designs that were bent to give the bars are the wrong ones, whatever
        the cause. Their band may be off by as much as any bar, or any ratio of two bars, is.
        """
        if not self.misses.size:
            return PredictiveCheck()
        misses = self._at_best_scale(self.misses)
        scatter = np.median(_rms(misses - np.median(misses, axis=0)))
        distances = _rms(self.beyond_rounding()) / np.hypot(scatter, _rms(self.tolerances))
        doubt = np.interp(np.quantile(distances, 0.05), WIDENING_DISTANCES, (0, 1))
        spans = misses.max(axis=1, initial=0.0) - misses.min(axis=1, initial=0.0)
        return PredictiveCheck(
            float(distances.min()), float(np.exp(doubt * np.quantile(spans, 0.9)))
        )
