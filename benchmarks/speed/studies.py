"""The studies that are timed, each made here from a formula or from simulated subjects."""

import math
from typing import Any

import numpy as np
import pandas as pd
from helpers.printed_fits import fit, study_of
from scipy.special import expit

from benchmarks.combinations.laboratories import ARRHENIUS, LINE, laboratory, simulated

Study = dict[str, Any]

SIMULATED_SUBJECTS = 50_000


def _parameter(value: float, error: float) -> dict[str, str]:
    return {"value": f"{value:.6f}", "standard_error": f"{error:.2e}"}


def _chain(states: int, model: Any) -> Study:
    """The last of several compartments in a row, watched while the dose passes through it."""
    return {
        "model": model,
        "inputs": {"t": {"range": [0.6 * states, 1.5 * states]}},
        "points": 15,
        "parameters": {"A0": {"value": "10.00", "standard_error": "0.20"}, "k": {"value": "1.000"}},
    }


def chain_as_ode(states: int, saturates: bool) -> Study:
    names = [f"c{index}" for index in range(states)]
    flows = [f"k * {name}" + f" / (1 + {name} / 50)" * saturates for name in names]
    rates = [f"{inflow} - {outflow}" for inflow, outflow in zip(["0", *flows], flows, strict=False)]
    ode = {
        "states": dict.fromkeys(names, 0) | {"c0": "A0"},
        "rates": dict(zip(names, rates, strict=True)),
        "output": names[-1],
    }
    return _chain(states, {"ode": ode})


def chain_in_closed_form(states: int) -> Study:
    """The linear chain, whose solution is Erlang's density."""
    return _chain(states, f"A0 * exp({states - 1} * log(k * t) - k * t - {math.lgamma(states)})")


def logistic_table(coefficients: int, subjects: int) -> Study:
    """An intercept and correlated inputs, half of them binary, with the bars that they imply."""
    rng, count = np.random.default_rng(0), coefficients - 1
    shared = rng.normal(size=(SIMULATED_SUBJECTS, 2)) @ rng.normal(0.15, 0.4, (2, count))
    x = shared + rng.normal(size=shared.shape)
    is_binary = np.arange(count) % 2 == 1
    x = np.where(is_binary, x > rng.uniform(-1, 1, count), 50 + 10 * x)
    slopes = rng.normal(0, 0.1, count) / x.std(axis=0)
    theta = np.append(-1 - x.mean(axis=0) @ slopes, slopes)
    matrix = np.column_stack([np.ones(len(x)), x])
    risks = expit(matrix @ theta)
    information = subjects / len(x) * (matrix.T * risks * (1 - risks)) @ matrix
    errors = np.sqrt(np.diag(np.linalg.inv(information)))

    def described(column: np.ndarray, binary: bool) -> dict[str, Any]:
        ones = round(subjects * column.mean())
        if binary:
            return {"levels": [0, 1], "counts": [subjects - ones, ones]}
        return {"mean": f"{column.mean():.1f}", "sd": f"{column.std():.1f}"}

    return {
        "family": "logistic",
        "model": " + ".join(["b0", *(f"b{k} * x{k}" for k in range(1, coefficients))]),
        "inputs": {f"x{k + 1}": described(x[:, k], is_binary[k]) for k in range(count)},
        "points": subjects,
        "parameters": {f"b{k}": _parameter(theta[k], errors[k]) for k in range(coefficients)},
    }


def mistyped_bar(coefficients: int = 8, subjects: int = 2000) -> Study:
    """A logistic fit, one of whose standard errors lost a factor of ten."""
    study = logistic_table(coefficients, subjects)
    bar = study["parameters"]["b3"]
    bar["standard_error"] = f"{float(bar['standard_error']) / 10:.2e}"
    return study


def clustered_errors() -> Study:
    """A least-squares fit to 40 groups of 8, with errors that allow for the groups."""
    rng, groups, size = np.random.default_rng(0), 40, 8
    by_group = np.repeat(rng.normal(size=(groups, 2)), size, axis=0)
    x = np.column_stack([np.exp(by_group[:, 0] / 2), rng.normal(7, 2, (groups * size, 2))])
    matrix = np.column_stack([np.ones(len(x)), x])
    y = matrix.sum(axis=1) + by_group[:, 1] + rng.normal(0, 0.3, len(x))
    solver = np.linalg.pinv(matrix)
    theta = solver @ y
    influences = (solver * (y - matrix @ theta)).reshape(len(theta), groups, size).sum(axis=2)
    errors = np.linalg.norm(influences, axis=1)
    inputs = {
        f"x{k}": {
            "range": [round(column.min(), 2), round(column.max(), 2)],
            "mean": f"{column.mean():.2f}",
            "sd": f"{column.std(ddof=1):.2f}",
        }
        for k, column in enumerate(x.T, start=1)
    }
    return {
        "model": "b0 + b1 * x1 + b2 * x2 + b3 * x3",
        "inputs": inputs,
        "points": len(x),
        "parameters": {f"b{k}": _parameter(theta[k], errors[k]) for k in range(len(theta))},
    }


def mixed_units() -> Study:
    """One decay, fitted against days by one laboratory and against hours by another."""

    def decay(per_day: int) -> Study:
        return {
            "model": "a * exp(-k * t)",
            "inputs": {"t": {"range": [0, 8 * per_day]}},
            "points": 16,
            "parameters": {
                "a": _parameter(5, 0.1),
                "k": _parameter(0.4 / per_day, 0.014 / per_day),
            },
        }

    return {"experiments": {"days": decay(1), "hours": decay(24)}}


def linear_regression(seed: int) -> Study:
    """A least-squares fit to three correlated inputs, with their ranges, means and sds, and R²."""
    rng = np.random.default_rng(seed)
    points = round(np.exp(rng.uniform(np.log(20), np.log(500))))
    x = rng.normal(size=(points, 1)) * rng.normal(0, 1, 3) + rng.normal(size=(points, 3))
    x = np.column_stack([50 + 10 * x[:, 0], np.exp(x[:, 1] / 3), 7 + x[:, 2]])
    y = x @ (rng.normal(0, 1, 3) / x.std(axis=0)) + rng.normal(size=points)
    found = fit("least_squares", pd.DataFrame(x, columns=["x1", "x2", "x3"]), y)
    inputs = {
        name: {"range": [x.min(), x.max()], "mean": f"{x.mean():.2e}", "sd": f"{x.std():.2e}"}
        for name, x in found.table.items()
    }
    study = study_of(found, with_more=seed % 2 == 1)  # Half print the residual sd too.
    del study["family"]
    return study | {"inputs": inputs}


def one_rate(count: int = 100) -> Study:
    """Arrhenius fits of one rate, by laboratories that each have a systematic error."""
    return simulated(ARRHENIUS, count, np.random.default_rng(0))


def one_slope(count: int = 40) -> Study:
    """Lines that share their slope, and each have an intercept of their own."""
    rng, experiments = np.random.default_rng(0), {}
    for index in range(count):
        line = LINE._replace(truth=(rng.uniform(2, 20), 1))
        printed = laboratory(line, np.array([0.2, 0.1]), rng)
        intercept, slope = printed["parameters"].values()
        own = {"model": f"a{index} + b * x", "parameters": {f"a{index}": intercept, "b": slope}}
        experiments[f"lab{index}"] = printed | own
    return {"experiments": experiments}
