"""The box about the nominal fit at which a flat prior on the parameters ends."""

import numpy as np
from scipy.special import stdtrit

from datafree.experiment.nominal import NominalFit
from datafree.fits.kind import Experiment, TypicalScales
from datafree.inference.data_posterior import Box
from datafree.preparation.nominal_fit import user_bounds
from datafree.support.arrays import Floats

PRIORS_BOX = "the prior's box"  # how a note names the cause of such a bound


def _box(experiment: Experiment, nominal: NominalFit, half_widths: Floats, cause: str) -> Box:
    """Build the bounds of the parameters' flat prior, at `half_widths` about the nominal fit.

    They are widened by the rounding of the published values, and cut by the user's `bounds`.
    `cause` is what the result's notes call each side that the user's bounds did not set.
    """
    half_widths = half_widths + experiment.summaries.value_roundings
    low, high = nominal.theta - half_widths, nominal.theta + half_widths
    least, most = user_bounds(experiment)
    causes = [
        ("its `bounds`" if lower else cause, "its `bounds`" if upper else cause)
        for lower, upper in zip(least > low, most < high, strict=True)
    ]
    return Box(np.maximum(low, least), np.minimum(high, most), causes)


def prior_box(experiment: Experiment, nominal: NominalFit, scales: TypicalScales) -> Box:
    """The bounds of the flat prior, which lie 30 to 200 standard errors from the nominal fit.

    Within those limits, each side leaves out a millionth of a linear model's Student's t posterior
    at the smallest sample size.
    """
    least_freedom = experiment.degrees_of_freedom(int(experiment.size_prior.sizes[0]))
    reach = np.clip(stdtrit(least_freedom, 1 - 1e-6), 30, 200)
    return _box(experiment, nominal, reach * scales.errors[: len(nominal.theta)], PRIORS_BOX)


def ridge_box(experiment: Experiment, nominal: NominalFit, half_widths: Floats) -> Box:
    """Build narrower bounds for the parameters' prior, at `half_widths` about the nominal fit.

    They are used where the posterior's ridge is too long for a surrogate to be accurate all along
    it.
    """
    return _box(experiment, nominal, half_widths, f"{PRIORS_BOX}, cut to its surrogate's reach")
