"""Simulated curve fits, and whether the band that datafree infers for each holds the true curve.

Each experiment is simulated and fitted here, by none of datafree's code, and only what a paper
would print is passed on: the bars and the range to two digits, and the values to the bars' place.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from helpers.printed_fits import band_of
from scipy.optimize import approx_fprime, least_squares
from scipy.special import ndtr

import datafree

POINTS_SCORED = 9


class Problem(NamedTuple):
    formula: str
    function: Callable[..., np.ndarray]
    truth: dict[str, float]
    ranges: dict[str, tuple[float, float]]
    noise: float
    form: str = "additive"


PROBLEMS = {
    "line": Problem(
        "a + b * x", lambda x, a, b: a + b * x, {"a": 1.3, "b": 0.72}, {"x": (1, 10)}, 0.4
    ),
    "Arrhenius": Problem(
        "exp(a - b / x)",
        lambda x, a, b: np.exp(a - b / x),
        {"a": 21.4, "b": 8130},
        {"x": (900, 1600)},
        0.1,
        "lognormal",
    ),
    "quadratic": Problem(
        "a + b * x + c * x^2",
        lambda x, a, b, c: a + b * x + c * x**2,
        {"a": 2.1, "b": -0.9, "c": 0.13},
        {"x": (0.5, 8)},
        0.2,
    ),
    "saturation": Problem(
        "a * x / (b + x)",
        lambda x, a, b: a * x / (b + x),
        {"a": 183, "b": 2.4},
        {"x": (0.2, 20)},
        7,
    ),
    "decay": Problem(
        "c + a * exp(-b * x)",
        lambda x, a, b, c: c + a * np.exp(-b * x),
        {"a": 4.6, "b": 0.37, "c": 1.2},
        {"x": (0.3, 12)},
        0.1,
    ),
    "two inputs": Problem(
        "a + b * x + c * z",
        lambda x, z, a, b, c: a + b * x + c * z,
        {"a": 12.2, "b": 0.83, "c": -0.046},
        {"x": (2, 9), "z": (40, 220)},
        1.1,
    ),
}
LAYOUTS = ("regular", "scattered", "logarithmic", "crowded", "repeated")


def _positions(layout: str, points: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    """(inputs, points). A second input is correlated with the first, or crossed with it."""
    first, second = rng.standard_normal((2, points))
    rho = rng.uniform(-0.8, 0.8)
    positions = ndtr(np.array([first, rho * first + np.sqrt(1 - rho**2) * second]))
    if layout == "regular" or (layout == "logarithmic" and rng.random() < 0.5):
        positions = np.argsort(np.argsort(positions)) / (points - 1)
    elif layout == "crowded":
        positions = np.abs(rng.integers(2) - positions ** rng.uniform(1.5, 2.5))
    elif layout == "repeated":
        levels = rng.integers(4, 7)
        positions = np.argsort(np.argsort(positions)) * levels // points / (levels - 1)
    return positions[:inputs]


def _printed(value: float, bar: float) -> dict[str, str]:
    place = int(np.floor(np.log10(bar))) - 1
    return {"value": f"{round(value / 10.0**place)}e{place}", "standard_error": f"{bar:.1e}"}


def _errors(x: np.ndarray, f: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """They follow an input or the curve, or neither, and scatter. They span from 1 to 30."""
    along = [*x, f][rng.integers(len(x) + 1)]
    position = np.abs(rng.integers(2) - (along - along.min()) / np.ptp(along))
    trends = (
        position,
        np.log(position + 0.05) / 3,
        np.abs(2 * position - 1),
        position > 0.6,
        0 * position,
    )
    logs = trends[rng.integers(len(trends))] + rng.uniform(0, 0.4) * rng.standard_normal(len(f))
    return rng.uniform(1, 30) ** ((logs - logs.mean()) / np.ptp(logs))


def simulate_curve(index: int, weighted: bool = False) -> dict[str, Any]:
    """A `study`, the `band` of its raw data at a few points, and the `truth` there."""
    rng = np.random.default_rng(index)
    name, layout = (
        list(PROBLEMS)[index % len(PROBLEMS)],
        LAYOUTS[index // len(PROBLEMS) % len(LAYOUTS)],
    )
    problem, points = PROBLEMS[name], int(np.exp(rng.uniform(np.log(8), np.log(100))))
    low, high = (
        np.array(list(problem.ranges.values())) * rng.uniform(0.9, 1.1, (len(problem.ranges), 2))
    ).T[:, :, None]
    positions = _positions(layout, points, len(low), rng)
    x = (
        low * (high / low) ** positions
        if layout == "logarithmic"
        else low + (high - low) * positions
    )
    truth = np.array(list(problem.truth.values())) * rng.uniform(0.9, 1.1, len(problem.truth))

    def output(x: np.ndarray, theta: np.ndarray) -> np.ndarray:
        f = problem.function(*x, *theta)
        return np.log(f) if problem.form == "lognormal" else f

    errors = problem.noise * _errors(x, output(x, truth), rng) if weighted else 1.0
    y = output(x, truth) + (errors if weighted else problem.noise) * rng.standard_normal(points)
    fit = least_squares(
        lambda theta: (output(x, theta) - y) / errors, truth, x_scale="jac", xtol=1e-12
    )
    sd = np.sqrt(2 * fit.cost / (points - len(truth)))
    # Half of the weighted fits take their bars from the stated errors alone.
    is_absolute = weighted and bool(rng.integers(2))
    covariance_factor = (1.0 if is_absolute else sd) * np.linalg.pinv(fit.jac)
    bars = np.linalg.norm(covariance_factor, axis=1)
    study = {
        "model": problem.formula,
        "noise": problem.form,
        "points": points,
        "inputs": {
            key: {"range": [f"{own.min():.1e}", f"{own.max():.1e}"]}
            for key, own in zip(problem.ranges, x, strict=True)
        },
        "parameters": dict(zip(problem.truth, map(_printed, fit.x, bars), strict=True)),
    }
    if weighted:
        study["weights"] = "unknown"
    elif rng.integers(2):
        study["fit"] = {"residual_sd": f"{sd:.1e}"}
    # At measured points along the first input, so that the others stay where the data are.
    at = x[:, np.argsort(x[0])[np.linspace(0, points - 1, POINTS_SCORED).round().astype(int)]]
    slopes = approx_fprime(fit.x, partial(output, at), 1e-7 * np.abs(fit.x))
    return {
        "study": study | {"seed": index},
        "layout": layout,
        "band": band_of(slopes, covariance_factor @ covariance_factor.T),
        "truth": output(at, truth),
        "predict": np.errstate(all="ignore")(partial(output, at[:, :, None])),
        "freedom": np.inf if is_absolute else points - len(truth),
    }


def simulate(index: int) -> dict[str, Any]:
    """One experiment's verdict, and the fraction of its true curve that the 90% band `held`."""
    case = simulate_curve(index)
    result = datafree.infer(case["study"], cores=1)
    if result.verdict != "consistent":
        return {"verdict": result.verdict, "held": np.nan}
    low, high = np.nanquantile(case["predict"](result.samples.to_numpy().T), (0.05, 0.95), axis=1)
    held = np.mean((low < case["truth"]) & (case["truth"] < high))
    return {"verdict": result.verdict, "held": held}
