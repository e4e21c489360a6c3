"""How far the published bars lie from those of ordinary designs: a prior predictive check.

An *ordinary* design is one from the prior that suits all that was printed but the bars: Table 1,
the events, the residual sd. A solver can bend a design until it gives almost any bars. So a fit of
another kind, or a mistyped count, often still gets an answer, from designs that the prior would
hardly ever draw. Comparing the bars with the ordinary designs' own shows that (Box 1980).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.criteria import Criteria
from datafree.support.arrays import Flags, Floats

# At least this part of the designs counts as suiting the statistics: those that miss them least.
LEAST_KEPT = 0.25
# Distances, in units of the ordinary designs' own scatter. Between the first two the stated range
# widens from nothing to its full extent, and beyond the third the numbers are called unusual. About
# one real fit in twelve passes the first, and one in a hundred the third.
DOUBTFUL, FULLY_DOUBTED, UNUSUAL = 1.0, 2.0, 4.0


class Surprise(NamedTuple):
    """How the published bars stand to the ordinary ones."""

    distance: float = 0.0  # to the nearest ordinary design, over the designs' own scatter
    ratio: float = 1.0  # no bar or ratio of bars is off by more, for nine such designs in ten

    @property
    def is_unusual(self) -> bool:
        return self.distance > UNUSUAL

    @property
    def widening(self) -> float:
        """The factor by which the stated range of the band grows at each end.

        Whatever made the bars so far off, the designs that were bent to give them are then the
        wrong ones, and their band may be off by as much.
        """
        doubt = np.clip((self.distance - DOUBTFUL) / (FULLY_DOUBTED - DOUBTFUL), 0, 1)
        return float(self.ratio**doubt)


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
        criteria: Criteria,
        misses: Floats,
        scatters: Floats,
        is_scale_free: bool,
        counted: Flags | None = None,
    ) -> Self:
        """From each design's `misses` of all conditions, the bars first and then the statistics.

        Each condition has its `scatters`, which no design foresees. Only `counted` bars are kept.
        """
        bars = len(criteria.maps().errors.quantities)
        misses, tolerances = misses[np.isfinite(misses).all(axis=1)], criteria.limits + scatters
        worst = np.abs(criteria.excess(misses) / tolerances)[:, bars:].max(axis=1, initial=0.0)
        suited = worst <= max(np.quantile(worst, LEAST_KEPT) if len(worst) else 0.0, 1.0)
        own = np.arange(bars) if counted is None else np.flatnonzero(counted)
        return cls(
            misses[suited][:, own], criteria.intervals[:, own], tolerances[own], is_scale_free
        )

    def _at_best_scale(self, misses: Floats) -> Floats:
        return misses - misses.mean(axis=-1, keepdims=True) if self.is_scale_free else misses

    def beyond_rounding(self, changes: Floats | float = 0.0) -> Floats:
        """(designs, bars): what the digits leave of each miss, once the bars move by `changes`."""
        misses = self._at_best_scale(self.misses + changes)
        return misses - np.clip(misses, *self.roundings)

    def surprise(self) -> Surprise:
        if not self.misses.size:
            return Surprise()
        misses = self._at_best_scale(self.misses)
        scatter = np.median(_rms(misses - np.median(misses, axis=0)))
        distance = _rms(self.beyond_rounding()).min() / np.hypot(scatter, _rms(self.tolerances))
        spans = misses.max(axis=1, initial=0.0) - misses.min(axis=1, initial=0.0)
        return Surprise(float(distance), float(np.exp(np.quantile(spans, 0.9))))
