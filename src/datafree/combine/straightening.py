"""Which parameters to sample as logarithms, so that a curved ridge becomes a straight one."""

import numpy as np

from datafree.combine.reconstruction import Reconstruction, coordinates, natural
from datafree.support.arrays import Flags, Floats

# A logarithm is taken only if it removes this share of the curvature.
LEAST_GAIN = 0.5
# Curvature below this many standard errors slows no chain.
NEGLIGIBLE = 1e-3


def rescaling(theta: Floats, old: Flags, new: Flags) -> Floats:
    """The derivative (p,) of the `new` coordinates by the `old`, at natural values `theta`."""
    return np.where(old, theta, 1) / np.where(new, theta, 1)


def _curvature(experiment: Reconstruction, logarithmic: Flags) -> float:
    """The curve's largest second difference over half a standard error, in standard errors."""
    fit = experiment.fits[0]
    centre = natural(fit.theta, experiment.logarithmic)
    scale = rescaling(centre, experiment.logarithmic, logarithmic)
    # The direction in which each parameter moves the furthest.
    moves = scale * fit.covariance / np.sqrt(np.diag(fit.covariance))[:, None] / 2
    around = coordinates(centre, logarithmic) + np.vstack([moves, -moves, 0 * moves])
    with np.errstate(all="ignore"):
        values = experiment.curve(fit.x, experiment.with_held(natural(around, logarithmic)))
        up, down, middle = np.split(values * np.sqrt(fit.weights) / fit.residual_sd, 3)
        largest = np.linalg.norm(up + down - 2 * middle, axis=1).max()
    return float(np.nan_to_num(largest, nan=np.inf))


def straightened(experiment: Reconstruction) -> set[str]:
    """Such as A in A exp(−E/T), which cannot change sign without the whole curve doing so."""
    chosen = experiment.logarithmic.copy()
    least = _curvature(experiment, chosen)
    for index, name in enumerate(experiment.fitted):
        if experiment.estimates[name] > 0 and least > NEGLIGIBLE and not chosen[index]:
            trial = chosen | (np.arange(len(chosen)) == index)
            if (curvature := _curvature(experiment, trial)) < (1 - LEAST_GAIN) * least:
                chosen, least = trial, curvature
    return {name for name, taken in zip(experiment.fitted, chosen, strict=True) if taken}
