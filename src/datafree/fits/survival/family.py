"""The family of a parametric survival curve, whose model is S(t) itself."""

from collections.abc import Sequence

import numpy as np

from datafree.experiment.family import ExpectedOutcomes, Family, NewPrediction, SupportPoints
from datafree.support.arrays import Flags, Floats

SURVIVAL_ROUNDING = 1e-9  # how far the arithmetic may put S(t) beyond 0 or 1


class Survival(Family):
    """The model is S(t). Its sites are fates, whose information `inference.fates` finds."""

    name, title, outcome = "survival", "a parametric survival fit", "survival"
    most_events = 1.0
    study_keys = ("horizon", "entry")

    def allows(self, f: Floats) -> Flags:
        return np.abs(f - 0.5) <= 0.5 + SURVIVAL_ROUNDING

    def mean(self, f: Floats) -> Floats:
        """A curve that holds over the follow-up may still leave 0 to 1 beyond it."""
        return np.clip(f, 0.0, 1.0)

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        assert support_points.observed is not None
        return support_points.observed

    def new_quantiles(self, prediction: NewPrediction, levels: Sequence[float]) -> Floats:
        from datafree.fits.survival.follow_up import failure_quantiles

        rows = [failure_quantiles(prediction, subject, levels) for subject in prediction.x]
        return np.reshape(rows, (-1, len(levels)))
