"""Studies of any size, with the bars that evenly spaced points would give them."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import expm
from scipy.optimize import approx_fprime

Study = dict[str, Any]

COMPARTMENTS = {"C0": 10.0, "k10": 0.25, "k12": 0.6, "k21": 0.3}
ODE = {
    "states": {"c": "C0", "p": 0},
    "rates": {"c": "-(k10 + k12) * c + k21 * p", "p": "k12 * c - k21 * p"},
    "output": "c",
}


def _published(values: dict[str, float], slopes: np.ndarray, noise: float) -> Study:
    """Standard errors to three digits, from the slopes (points, parameters)."""
    errors = noise * np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)))
    return {
        name: {"value": f"{value:.6f}", "standard_error": f"{error:.2e}"}
        for (name, value), error in zip(values.items(), errors, strict=True)
    }


def rippled_decay(parameters: int, points: int) -> Study:
    x = np.linspace(0, 1, points)
    waves = range(2, parameters)
    ripples = [np.sin(2 * np.pi * k * x) for k in waves]
    slopes = np.column_stack([np.exp(-x), -x * np.exp(-x), *ripples])
    terms = ["b0 * exp(-b1 * x)", *(f"b{k} * sin(2 * pi * {k} * x)" for k in waves)]
    return {
        "model": " + ".join(terms),
        "inputs": {"x": {"range": [0, 1]}},
        "points": points,
        "parameters": _published({f"b{k}": 1.0 for k in range(parameters)}, slopes, 0.01),
    }


def table_of_bars(rows: int, folder: Path) -> Study:
    """The means of five repeats of a decay at each row, with their scatter."""
    x = np.linspace(0, 2, rows)
    repeats = np.random.default_rng(rows).normal(2 * np.exp(-x), 0.05, (5, rows))
    table = np.column_stack([x, repeats.mean(axis=0), repeats.std(axis=0, ddof=1)])
    path = folder / f"bars_{rows}.csv"
    np.savetxt(path, table, "%.4f", ",", header="x,y,error", comments="")
    return {
        "model": "a * exp(-k * x)",
        "error_bars": {"file": str(path), "describe": "data", "coverage": "1 sigma"},
        "points": 5,
        "parameters": {"a": {"guess": 1}, "k": {"guess": 1}},
    }


def _closed_form() -> str:
    total = "(k10 + k12 + k21)"
    gap = f"sqrt({total}^2 - 4 * k10 * k21)"
    fast = f"(({total} + {gap}) / 2)"
    slow = f"(({total} - {gap}) / 2)"
    phases = f"({fast} - k21) * exp(-{fast} * t) + (k21 - {slow}) * exp(-{slow} * t)"
    return f"C0 * ({phases}) / {gap}"


def two_compartments() -> tuple[Study, Study]:
    """One study, with its model as an ODE and in closed form."""
    times = np.linspace(0.25, 12, 24)

    def log_concentration(theta: np.ndarray) -> np.ndarray:
        dose, k10, k12, k21 = theta
        rates = np.array([[-k10 - k12, k21], [k12, -k21]])
        return np.log(dose * expm(times[:, None, None] * rates)[:, 0, 0])

    slopes = approx_fprime(np.array([*COMPARTMENTS.values()]), log_concentration)
    study = {
        "inputs": {"t": {"range": [0.25, 12]}},
        "points": len(times),
        "noise": "lognormal",
        "parameters": _published(COMPARTMENTS, slopes, 0.04),
    }
    return study | {"model": {"ode": ODE}}, study | {"model": _closed_form()}


def without_levels(study: Study) -> Study:
    """The release has no `levels`, so it is given their range."""
    inputs = {
        name: {"range": [min(entry["levels"]), max(entry["levels"])]}
        if "levels" in entry
        else entry
        for name, entry in study["inputs"].items()
    }
    return study | {"inputs": inputs}
