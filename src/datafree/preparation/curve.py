"""A first fit of the model to a table, from guesses that may be far off."""

from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.models.compiled import Model
from datafree.randomness import stream

TRIALS, RESTARTS = 4000, 12
# The guesses are doubted if their fit leaves this share of the table's variance unexplained. A fit
# from elsewhere replaces theirs only if it is far better, so that they still choose among equals.
DOUBTFUL, FAR_BETTER = 4e-4, 0.2


def _descend(
    model: Model, x: Floats, y: Floats, scales: Floats | None, start: Floats, bounds: Floats
) -> Any:
    """Least squares, in logarithms if there are no `scales`. None if it cannot begin."""
    from scipy.optimize import least_squares

    def linearised(theta: Floats) -> Floats:
        terms = model.gradient(x, theta)
        if scales is None:
            return np.column_stack([np.log(terms[:, 0] / y), terms[:, 1:] / terms[:, :1]])
        return np.column_stack([terms[:, 0] - y, terms[:, 1:]]) / scales[:, None]

    try:
        return least_squares(
            lambda theta: linearised(theta)[:, 0],
            start,
            lambda theta: np.nan_to_num(linearised(theta)[:, 1:]),
            tuple(bounds),
            x_scale="jac",
            gtol=None,
            xtol=1e-14,
        )
    except (ValueError, np.linalg.LinAlgError):
        return None


def _other_starts(
    model: Model, x: Floats, y: Floats, scales: Floats, guess: Floats, bounds: Floats
) -> Floats:
    """(starts, p): of guesses scaled by up to several decades, those with the table's shape."""
    rng, shape = stream(0, "guesses"), (len(guess), TRIALS)
    decades = rng.choice([0.1, 1.0, 2.5], TRIALS) * rng.standard_normal(shape)
    signs = np.where(rng.random(shape) < 0.1, -1.0, 1.0)
    theta = np.where(guess == 0, 1.0, guess)[:, None] * signs * 10**decades
    theta = np.clip(theta, bounds[0, :, None], bounds[1, :, None])
    rows = slice(None, None, 1 + len(y) // 100)
    f, target = model.values(x[rows], theta) / scales[rows, None], (y / scales)[rows]
    likeness = np.nan_to_num(target @ f / np.linalg.norm(f, axis=0), nan=-np.inf, posinf=-np.inf)
    return theta[:, np.argsort(-likeness)[:RESTARTS]].T


def fit_curve(
    model: Model, x: Floats, y: Floats, scales: Floats, guess: Floats, bounds: Floats
) -> Floats:
    """Weighted least squares within `bounds` (2, p). The guess itself, if nothing can be fitted."""

    def best_from(start: Floats) -> tuple[float, Floats]:
        # Logarithms forgive a poor start.
        rough = _descend(model, x, y, None, start, bounds)
        starts = [rough.x] if rough else []
        if not rough or model.cost_s < 1e-3:
            starts.append(start)
        fits = (_descend(model, x, y, scales, theta, bounds) for theta in starts)
        found = [(fit.cost, fit.x) for fit in fits if fit]
        return min(found, key=lambda pair: pair[0], default=(np.inf, start))

    with np.errstate(all="ignore"):
        cost, theta = best_from(guess)
        flat = 0.5 * np.sum(((y - np.average(y, weights=scales**-2.0)) / scales) ** 2)
        if cost > DOUBTFUL * flat and model.cost_s < 1e-7:
            others = map(best_from, _other_starts(model, x, y, scales, guess, bounds))
            least, elsewhere = min(others, key=lambda pair: pair[0])
            if least < FAR_BETTER * cost:
                cost, theta = least, elsewhere
        if (theta * guess < 0).any() and model.cost_s < 1e-3:
            # A symmetry of the model can give equal fits. The guesses' signs choose among them.
            mirrored_cost, mirrored = best_from(np.where(theta * guess < 0, -theta, theta))
            if mirrored_cost <= 1.001 * cost + 1e-12 * flat:
                return mirrored
    return theta
