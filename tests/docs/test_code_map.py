"""The examples of docs/code-map.md: a new family, input or statistic is one class."""

import re
from pathlib import Path

import numpy as np
import pytest

import datafree
from datafree.experiment import inputs, statistics

X = np.arange(1.0, 13.0)
ROWS = np.column_stack([np.ones(len(X)), X])
PAGE = Path(__file__).parents[2] / "docs" / "code-map.md"


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.setitem(families.FAMILIES, "cloglog", None)
    names = vars(families) | vars(inputs) | vars(statistics)
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(block, names)
    return names


def study_of(covariance, values=(1.0, 1.0), **keys):
    columns = zip("ab", values, np.sqrt(np.diag(covariance)), strict=True)
    parameters = {
        name: {"value": f"{v:.4f}", "standard_error": f"{e:.4g}"} for name, v, e in columns
    }
    return {"model": "a + b * x", "points": len(X), "parameters": parameters} | keys


def test_a_new_family(examples):
    hazards = np.exp(ROWS @ [-2.0, 0.2])
    covariance = np.linalg.inv(ROWS.T * hazards**2 / np.expm1(hazards) @ ROWS)
    study = study_of(covariance, (-2.0, 0.2), inputs={"x": {"values": X}}, family="cloglog")
    assert datafree.infer(study).fit_covariance == pytest.approx(covariance, rel=1e-3)


def test_a_new_kind_of_input(examples, monkeypatch):
    monkeypatch.setattr(layout, "KINDS", [examples["WholeNumbers"]])
    covariance = 0.01 * np.linalg.inv(ROWS.T @ ROWS)
    result = datafree.infer(study_of(covariance, inputs={"x": {"range": [1, 12]}}))
    assert set(np.ravel(result.data_sets["x"])) <= set(X)


def test_a_new_statistic(examples, monkeypatch):
    row = examples["MeanLogarithm"]("x", "mean logarithm", np.log(X).mean(), 0.001, column=0)
    monkeypatch.setattr(published, "statistics", lambda *_: [row])
    covariance = 0.01 * np.linalg.inv(ROWS.T @ ROWS)
    result = datafree.infer(study_of(covariance, inputs={"x": {"range": [1, 12]}}))
    assert np.log(result.data_sets["x"]).mean(axis=1) == pytest.approx(row.published, abs=0.02)
