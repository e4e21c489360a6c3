"""Slow models in a combination: a polynomial for them, and its check against the model itself."""

import math

import numpy as np

from datafree.arrays import Floats
from datafree.combine.reconstruction import Reconstruction
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.models.surrogate import SAMPLES_A_TERM, build_surrogate
from datafree.tempering import thinned

ORDERS = (6, 4, 3, 2)
MOST_RUNS = 1500
CHECKED_DRAWS, CHECKED_POINTS = 16, 6
# A surrogate may err by this share of the spread of the curve, or of the experiment's precision.
ERROR_SHARE = 0.15


def stand_in(
    model: CallbackModel, low: Floats, high: Floats, theta: Floats, in_logarithm: bool
) -> Model:
    """The highest order that is affordable, over a box of the inputs and then the parameters.

    An experiment's own surrogate has its borrowed parameters fixed, so it cannot serve.
    """
    inputs = len(low) - len(theta)
    margin = 1e-6 * np.maximum(np.abs(low), 1) * (low == high)
    affordable = (n for n in ORDERS if SAMPLES_A_TERM * math.comb(len(low) + n, n) <= MOST_RUNS)
    ends = model.values(np.array([low[:inputs], high[:inputs]]), theta[:, None])
    positive = not in_logarithm and bool(np.all(ends > 0))

    def target(points: Floats) -> Floats:
        values = model.paired(points[:, :inputs], points[:, inputs:].T)
        if not np.all(np.isfinite(values) & ((values > 0) | (not positive))):
            raise ArithmeticError("the model fails or changes sign within reach of its parameters")
        return np.log(values) if positive else values

    polynomial = build_surrogate(target, low - margin, high + margin, next(affordable, ORDERS[-1]))
    return polynomial.compiled(inputs, positive)


def surrogate_serves(experiment: Reconstruction, theta: Floats) -> bool:
    """Whether it matches the model at some draws (n, q), which may lie outside its box."""
    if experiment.true_curve is None:
        return True
    fit = experiment.fits[0]
    chosen = np.lexsort(fit.x.T)[thinned(len(fit.x), CHECKED_POINTS)]
    x, theta = fit.x[chosen], theta[:CHECKED_DRAWS]
    guess = experiment.curve(x, theta)
    error = np.sqrt(np.mean((guess - experiment.true_curve(x, theta)) ** 2, axis=0))
    precision = fit.residual_sd / np.sqrt(len(fit.x) * fit.weights[chosen])
    return bool(np.all(error <= ERROR_SHARE * np.maximum(guess.std(axis=0), precision)))
