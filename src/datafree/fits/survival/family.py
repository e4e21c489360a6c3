"""The family of a parametric survival curve, whose model is S(t) itself."""

from collections.abc import Sequence

import numpy as np

from datafree.experiment.family import ExpectedOutcomes, Family, NewPrediction, SupportPoints
from datafree.support.arrays import Flags, Floats

SURVIVAL_ROUNDING = 1e-9  # how far the arithmetic may put S(t) beyond 0 or 1


class Survival(Family):
    """The family of a parametric survival curve, fitted to censored times by maximum likelihood.

        Link:      the identity: the model is the survival S(t) itself
        Variance:  none, since this is no generalised linear model

    The covariance comes from the observed information, which `event_times.EventTimePrior` computes
    for each support point.
    """

    name, title, outcome = "survival", "a parametric survival fit", "survival"
    most_events = 1.0
    study_keys = ("horizon", "entry")

    def allows(self, f: Floats) -> Flags:
        """Whether each output of the model is a probability, up to floating-point error."""
        return np.abs(f - 0.5) <= 0.5 + SURVIVAL_ROUNDING

    def mean(self, f: Floats) -> Floats:
        """The survival probability: the model's output, clipped to lie between 0 and 1.

        A curve that is valid over the follow-up may still leave that range beyond it.
        """
        return np.clip(f, 0.0, 1.0)

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        """The support points' own outcomes and observed information, as the prior built them."""
        assert support_points.observed is not None
        return support_points.observed

    def new_quantiles(self, prediction: NewPrediction, levels: Sequence[float]) -> Floats:
        """The quantiles of each new subject's time of failure, (subjects, levels)."""
        from datafree.fits.survival.follow_up import failure_quantiles

        rows = [failure_quantiles(prediction, subject, levels) for subject in prediction.x]
        return np.reshape(rows, (-1, len(levels)))
