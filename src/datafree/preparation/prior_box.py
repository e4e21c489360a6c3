"""The box of the flat prior."""

import numpy as np
from scipy.special import stdtrit

from datafree.experiment.nominal import NominalFit
from datafree.fits.kind import Experiment, TypicalScales
from datafree.inference.data_posterior import Box
from datafree.preparation.nominal_fit import user_bounds
from datafree.support.arrays import Floats

PRIORS_BOX = "the prior's box"


def _box(experiment: Experiment, nominal: NominalFit, half_widths: Floats, cause: str) -> Box:
    half_widths = half_widths + experiment.summaries.value_roundings
    low, high = nominal.theta - half_widths, nominal.theta + half_widths
    least, most = user_bounds(experiment)
    causes = [
        ("its `bounds`" if lower else cause, "its `bounds`" if upper else cause)
        for lower, upper in zip(least > low, most < high, strict=True)
    ]
    return Box(np.maximum(low, least), np.minimum(high, most), causes)


def _freedom(experiment: Experiment) -> int:
    return experiment.freedom(int(experiment.size_prior.sizes[0]))


def prior_box(experiment: Experiment, nominal: NominalFit, scales: TypicalScales) -> Box:
    """Wide enough to hold all but a millionth of a linear model's posterior."""
    reach = np.clip(stdtrit(_freedom(experiment), 1 - 1e-6), 30, 200)
    return _box(experiment, nominal, reach * scales.errors[: len(nominal.theta)], PRIORS_BOX)


def ridge_box(experiment: Experiment, nominal: NominalFit, half_widths: Floats) -> Box:
    return _box(experiment, nominal, half_widths, f"{PRIORS_BOX}, cut to its surrogate's reach")
