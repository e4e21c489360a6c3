"""Slow models in a combination: a polynomial for them, and its check against the model itself."""

import numpy as np

from datafree.combine.curves import DataSetFit
from datafree.combine.reconstruction import Reconstruction
from datafree.inference.surrogate import AIMED_ERROR, run_model
from datafree.inference.tempering import thinned
from datafree.models.callback import CallbackModel
from datafree.models.compiled import Model
from datafree.models.surrogate import Runs, regress
from datafree.support.arrays import Floats, Ints

# The fitted parameters are tried up to this many times as far out as the fit's own errors.
WIDENING = 4.0
LEAST_RUNNING = 0.3
CHECKED_DRAWS, CHECKED_POINTS = 16, 6
# A surrogate may err by this share of the spread of the curve, or of the experiment's precision.
ERROR_SHARE = 0.15


def _spread_points(fit: DataSetFit, count: int) -> Ints:
    return np.lexsort(fit.x.T)[thinned(len(fit.x), count)]


def following_held(
    model: CallbackModel, fit: DataSetFit, start: Floats, held: Floats, rng: np.random.Generator
) -> Floats:
    """(runs, q): each row of `held` (runs, q − p), with fitted parameters near where they move to.

    An experiment's own surrogate has its borrowed parameters fixed, at `start` (q − p,).
    """
    p, count, centre = len(fit.theta), len(held), np.append(fit.theta, start)
    chosen = _spread_points(fit, 4 * p)
    rows = model.gradient(fit.x[chosen], centre)[:, 1:] * np.sqrt(fit.weights[chosen, None])
    root = np.linalg.cholesky(fit.covariance)
    moves = root @ np.linalg.lstsq(rows[:, :p] @ root, rows[:, p:])[0]
    scatter = WIDENING * rng.random((count, 1)) * rng.standard_normal((count, p)) @ root.T
    return np.hstack([fit.theta - (held - start) @ moves.T + scatter, held])


def bridging(own: Floats, combined: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, q): at an experiment's own draws, around the combined ones, and on the way."""
    middle = np.median(combined, axis=0)
    near, far = rng.choice(own, count), rng.choice(combined, count)
    far = middle + (far - middle) * rng.uniform(1, WIDENING / 2, (count, 1))
    return near + rng.uniform(-0.5, 1.5, (count, 1)).clip(0, 1) * (far - near)


def stand_in(
    model: CallbackModel,
    fits: list[DataSetFit],
    centre: Floats,
    theta: Floats,
    rng: np.random.Generator,
) -> Model:
    """A polynomial from one run at each row of `theta` (runs, q), whose typical row is `centre`.

    Raises an ArithmeticError if the model mostly fails.
    """
    x = np.vstack([each.x for each in fits])
    precisions = np.concatenate([np.sqrt(each.weights) / each.residual_sd for each in fits])
    where = rng.integers(len(x), size=len(theta))
    points = np.hstack([x[where], theta])

    outputs, cause = run_model(model, points, x.shape[1])
    ran = np.isfinite(outputs)
    if ran.mean() < LEAST_RUNNING:
        raise ArithmeticError(cause or "the model is NaN")
    runs = Runs(points[ran], outputs[ran], precisions[where][ran])
    one_sign = abs(np.sign(runs.outputs).sum()) == ran.sum()
    signs = (float(np.sign(runs.outputs[0])), 0.0) if one_sign else (0.0,)
    enough = AIMED_ERROR / np.sqrt(len(fits[0].x)) / 10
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
