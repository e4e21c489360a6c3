"""Slow models in a combination: a polynomial for them, and its check against the model itself."""

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.combine.curves import DataSetFit
from datafree.combine.reconstruction import Reconstruction
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.models.regression import Runs, regress
from datafree.preparation.surrogate import AIMED_ERROR, run_model
from datafree.tempering import thinned

# The fitted parameters are tried up to this many times as far out as the fit's own errors.
WIDENING = 4.0
LEAST_RUNNING = 0.3
CHECKED_DRAWS, CHECKED_POINTS = 16, 6
# A surrogate may err by this share of the spread of the curve, or of the experiment's precision.
ERROR_SHARE = 0.15


def _spread_points(fit: DataSetFit, count: int) -> Ints:
    return np.lexsort(fit.x.T)[thinned(len(fit.x), count)]


def stand_in(
    model: CallbackModel,
    fits: list[DataSetFit],
    start: Floats,
    held: Floats,
    rng: np.random.Generator,
) -> Model:
    """A polynomial from one run at each row of `held` (runs, q − p), near where the fit moves to.

    An experiment's own surrogate has its borrowed parameters fixed, so it cannot serve. `start`
    (q − p,) is where they were held. Raises an ArithmeticError if the model mostly fails.
    """
    fit, count = fits[0], len(held)
    p, centre = len(fit.theta), np.append(fit.theta, start)
    chosen = _spread_points(fit, 4 * p)
    rows = model.gradient(fit.x[chosen], centre)[:, 1:] * np.sqrt(fit.weights[chosen, None])
    root = np.linalg.cholesky(fit.covariance)
    moves = root @ np.linalg.lstsq(rows[:, :p] @ root, rows[:, p:])[0]
    scatter = WIDENING * rng.random((count, 1)) * rng.standard_normal((count, p)) @ root.T
    x = np.vstack([each.x for each in fits])
    precisions = np.concatenate([np.sqrt(each.weights) / each.residual_sd for each in fits])
    where = rng.integers(len(x), size=count)
    points = np.hstack([x[where], fit.theta - (held - start) @ moves.T + scatter, held])

    outputs, cause = run_model(model, points, x.shape[1])
    ran = np.isfinite(outputs)
    if ran.mean() < LEAST_RUNNING:
        raise ArithmeticError(cause or "the model is NaN")
    runs = Runs(points[ran], outputs[ran], precisions[where][ran])
    one_sign = abs(np.sign(runs.outputs).sum()) == ran.sum()
    signs = (float(np.sign(runs.outputs[0])), 0.0) if one_sign else (0.0,)
    enough = AIMED_ERROR / np.sqrt(len(fit.x)) / 10
    polynomial, sign = regress(runs, points.min(axis=0), points.max(axis=0), centre, signs, enough)
    return polynomial.compiled(x.shape[1], bool(sign), sign)


def surrogate_serves(experiment: Reconstruction, theta: Floats) -> bool:
    """Whether it matches the model at some draws (n, q), which may lie outside its box."""
    if experiment.true_curve is None:
        return True
    fit = experiment.fits[0]
    chosen = _spread_points(fit, CHECKED_POINTS)
    x, theta = fit.x[chosen], theta[:CHECKED_DRAWS]
    guess = experiment.curve(x, theta)
    error = np.sqrt(np.mean((guess - experiment.true_curve(x, theta)) ** 2, axis=0))
    precision = fit.residual_sd / np.sqrt(len(fit.x) * fit.weights[chosen])
    return bool(np.all(error <= ERROR_SHARE * np.maximum(guess.std(axis=0), precision)))
