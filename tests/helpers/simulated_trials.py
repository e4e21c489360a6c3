"""Simulated survival trials, fitted and printed as a paper would. None of datafree's code."""

from itertools import product
from typing import Any

import numpy as np
import sympy
from helpers.printed_fits import band_of
from scipy import optimize
from statsmodels.tools.numdiff import approx_fprime, approx_hess

CURVES = {
    "weibull": "exp(-exp(a + b*arm) * t^exp(c))",
    "gompertz": "exp(-exp(a + b*arm) * (exp(c*t) - 1) / c)",
    "loglogistic": "1 / (1 + (exp(a + b*arm) * t)^exp(c))",
    "lognormal": "erfc((log(t) + a + b*arm) / exp(c) / sqrt(2)) / 2",
    "gamma": "gammaincc(exp(c), exp(a + b*arm) * t)",
}
PLANS = ("one_day", "staggered", "early_losses", "late_losses", "two_waves", "unequal_losses")


def trial(plan: str, arm: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's time, and whether it failed. The trial lasts one unit of time."""
    n = len(arm)
    frailty = rng.lognormal(0, rng.uniform(0, 1.2), n) * rng.uniform(0.5, 1) ** arm
    lives = rng.lognormal(-0.3, 0.6) * (rng.exponential(1 / frailty)) ** rng.uniform(0.5, 1.4)
    ends = {
        "one_day": np.ones(n),
        "staggered": 1 - 0.8 * rng.uniform(size=n) ** 2,
        "early_losses": 2 * rng.weibull(0.5, n),
        "late_losses": 0.8 * rng.weibull(3, n),
        "two_waves": rng.choice([0.3, 0.9], n) + rng.uniform(0, 0.1, n),
        "unequal_losses": rng.exponential(3 - 2.3 * arm),
    }[plan].clip(max=1)
    return np.minimum(lives, ends), lives <= ends


def fitted(
    model: str, t: np.ndarray, failed: np.ndarray, arm: np.ndarray, entry: Any = None
) -> dict[str, Any]:
    """What a paper would print of the fit, and its band out to three times the follow-up."""
    entry = np.zeros(len(t)) if entry is None else entry
    late = entry > 0
    names = ["a", "c", "b"] if "arm" in model else ["a", "c"]
    symbols = sympy.symbols(["t", "arm", *names])
    formula = sympy.sympify(
        model, {"gammaincc": lambda k, x: sympy.uppergamma(k, x) / sympy.gamma(k)}
    )
    curve, density = (sympy.lambdify(symbols, each) for each in (formula, -formula.diff("t")))

    def misfit(theta: np.ndarray) -> float:
        chances = np.where(failed, density(t, arm, *theta), curve(t, arm, *theta))
        return np.log(curve(entry[late], arm[late], *theta)).sum() - np.log(chances).sum()

    theta = optimize.minimize(misfit, np.full(len(names), 0.1), method="Nelder-Mead", tol=1e-7).x
    covariance = np.linalg.inv(approx_hess(theta, misfit, 1e-3))
    times, arms = np.array([*product(t.max() * np.array([0.1, 0.25, 0.5, 1, 2, 3]), {*arm})]).T
    rows = approx_fprime(theta, lambda theta: curve(times, arms, *theta), centered=True)
    study = {
        "family": "survival",
        "model": model,
        "points": len(t),
        "inputs": {"t": {"range": [0, float(f"{t.max():.3g}")]}},
        "fit": {"events": int(failed.sum())},
        "parameters": {},
    }
    if arm.any():
        study["inputs"]["arm"] = {"levels": [0, 1], "counts": np.bincount(arm).tolist()}
    for name, value, error in zip(names, theta, np.sqrt(np.diag(covariance)), strict=True):
        places = 1 - int(np.floor(np.log10(error)))
        printed = {"value": value, "standard_error": error}
        study["parameters"][name] = {key: f"{x:.{places}f}" for key, x in printed.items()}
    return {"study": study, "band": band_of(rows[curve(times, arms, *theta) > 0.01], covariance)}


def mistyped(study: dict[str, Any]) -> dict[str, dict[str, Any]]:
    widened = {
        name: entry | {"standard_error": f"{1.96 * float(entry['standard_error']):#.2g}"}
        for name, entry in study["parameters"].items()
    }
    return {
        "half-widths refused": study | {"parameters": widened},
        "halved events refused": study | {"fit": {"events": study["fit"]["events"] // 2}},
    }
