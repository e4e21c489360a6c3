"""Every sampler, on linear fits whose posterior is Student's t."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import datafree

SETTINGS, REPEATS = 8, 4
SHAPES = {"one input, two parameters": 1, "four inputs, five parameters": 4}


class Fit(NamedTuple):
    study: dict
    table: pd.DataFrame
    rows: np.ndarray
    values: np.ndarray
    covariance: np.ndarray

    @property
    def student(self):
        return stats.t(len(self.rows) - len(self.values))

    @property
    def errors(self):
        return np.sqrt(np.diag(self.covariance))


@cache
def linear_fit(inputs):
    rng = np.random.default_rng(inputs)
    x = np.tile(rng.uniform(1, 3, (SETTINGS * inputs, inputs)).round(3), (REPEATS, 1))
    rows = np.column_stack([np.ones(len(x)), x])
    y = rows.sum(axis=1) + 0.2 * rng.standard_normal(len(x))
    values, squares = np.linalg.lstsq(rows, y)[:2]
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    study = {
        "model": " + ".join(["a", *(f"b{k} * x{k}" for k in range(inputs))]),
        "parameters": {name: {"guess": 0.5} for name in ["a", *(f"b{k}" for k in range(inputs))]},
        "inputs": {name: {"values": table[name].tolist()} for name in table.columns[:-1]},
    }
    covariance = squares / (len(x) - len(values)) * np.linalg.inv(rows.T @ rows)
    return Fit(study, table, rows, values, covariance)


def with_bars(fit, key, times=1.0):
    entries = zip(fit.study["parameters"], fit.values, times * fit.errors, strict=True)
    return fit.study | {"parameters": {n: {"value": v, key: bar} for n, v, bar in entries}}


def saved(table, folder):
    table.to_csv(folder / "table.csv", index=False)
    return {"file": str(folder / "table.csv")}


def standard_errors(fit, folder):
    return with_bars(fit, "standard_error")


def posterior_sds(fit, folder):
    return with_bars(fit, "sd", fit.student.std())


def bars_on_the_fit(fit, folder):
    first = slice(len(fit.rows) // REPEATS)
    rows = fit.rows[first]
    bars = fit.student.std() * np.sqrt(((rows @ fit.covariance) * rows).sum(axis=1))
    table = saved(fit.table[first].assign(y=rows @ fit.values, error=bars), folder)
    return fit.study | {"error_bars": table | {"describe": "fit", "coverage": "1 sigma"}}


def bars_on_the_data(fit, folder):
    groups = fit.table.groupby(list(fit.study["inputs"])).y.agg(y="mean", error="std")
    table = saved(groups.reset_index(), folder) | {"describe": "data", "coverage": "1 sigma"}
    study = {key: fit.study[key] for key in ("model", "parameters")}
    return study | {"error_bars": table, "points": REPEATS, "noise": "additive"}


def surviving_points(fit, folder):
    inputs = {name: {"range": [1, 3]} for name in fit.study["inputs"]}
    points = len(fit.rows) + 10
    return fit.study | {"data": saved(fit.table, folder), "inputs": inputs, "points": points}


def survivors_and_bars(fit, folder):
    return standard_errors(fit, folder) | {"data": saved(fit.table[:4], folder)}


def the_papers_chain(fit, folder):
    return posterior_sds(fit, folder) | {"method": "paper", "steps": 300, "paper": {"delta": 1e4}}


EXACT = [
    standard_errors,
    posterior_sds,
    bars_on_the_fit,
    bars_on_the_data,
    surviving_points,
    survivors_and_bars,
]
# Four Monte Carlo errors of 10,000 draws, and more for the paper's filter, which is exact as δ → ∞.
TOLERANCES = dict.fromkeys(EXACT, 0.04) | {the_papers_chain: 0.1}


@pytest.mark.parametrize("inputs", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("published", TOLERANCES)
def test_a_sampler_gives_the_posterior_of_the_raw_data(published, inputs, tmp_path):
    fit, tolerance = linear_fit(inputs), TOLERANCES[published]
    result = datafree.infer(published(fit, tmp_path))
    assert result.verdict == "consistent"
    # Whitened, so that the ridge's narrow direction counts as much as its long one.
    root = np.linalg.cholesky(fit.student.var() * fit.covariance)
    white = np.linalg.solve(root, (result.samples.to_numpy() - fit.values).T)
    assert np.abs(white.mean(axis=1)).max() < tolerance
    assert np.cov(white) == pytest.approx(np.eye(len(white)), abs=2 * tolerance)


def test_six_inputs_keep_their_exact_correlations():
    """Only x0 is off centre, and uniform from 0 to 1 it gives a correlation of −√3/2."""
    lows, points = [0, -1, -1, -1, -1, -1], 2000
    variances = [4, 12, 3, 3, 3, 3, 3]
    names = ["a", *(f"b{k}" for k in range(len(lows)))]
    result = datafree.infer(
        {
            "model": " + ".join(["a", *(f"b{k} * x{k}" for k in range(len(lows)))]),
            "inputs": {f"x{k}": {"range": [low, 1]} for k, low in enumerate(lows)},
            "layout": "uniform",
            "points": points,
            "parameters": {
                name: {"value": "1.0000", "standard_error": np.sqrt(variance / points)}
                for name, variance in zip(names, variances, strict=True)
            },
        }
    )
    _, with_first, *with_others = result.fit_correlation["mean"][0]
    error = result.diagnostics["design_errors"][1]["error"]  # of a correlation's artanh
    assert error < 0.01
    assert np.arctanh(with_first) == pytest.approx(np.arctanh(-np.sqrt(3) / 2), abs=4 * error)
    assert with_others == pytest.approx([0] * 5, abs=4 * error)
