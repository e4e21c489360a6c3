"""Published numbers that could mean something other than what the study says."""

import numpy as np

from datafree.experiment.nominal import Nominal
from datafree.experiment.records import Experiment


def _scales_the_curve(nominal: Nominal, index: int) -> bool:
    """Whether this parameter multiplies the whole model, or adds to one in logarithms."""
    terms = nominal.model.gradient(nominal.trial_inputs, nominal.theta)
    f, slope = terms[:, 0], terms[:, 1 + index]
    return bool(
        np.allclose(slope, slope[0], 1e-4, 0) or np.allclose(slope * f[0], f * slope[0], 1e-4, 0)
    )


def other_readings(experiment: Experiment, nominal: Nominal) -> list[str]:
    """A lone bar on the model's factor is often the authors' overall error, not the fit's."""
    fitted = experiment.study.fitted
    barred = [name for name, entry in fitted.items() if entry.bars and not entry.conditional]
    criteria = experiment.criteria
    if len(barred) != 1 or len(fitted) == 1 or criteria.statistics:
        return []
    if len(criteria.maps().errors.quantities) > 1 or not _scales_the_curve(
        nominal, list(fitted).index(barred[0])
    ):
        return []
    others = " and ".join(name for name in fitted if name not in barred)
    return [
        f"Only {barred[0]} has a bar, and it was read as the fit's error in {barred[0]}, which"
        f" {others} can mostly make up for. If it is the overall uncertainty of the curve, the band"
        f" is far too narrow: write `fixed: true` for {others}, and the bar then holds everywhere."
    ]
