"""The examples of docs/code-map.md: a new form of noise or kind of input is one class."""

import numpy as np
import pytest

import datafree
from datafree.experiment import inputs, noise

X = np.arange(1.0, 13.0)
ROWS = np.column_stack([np.ones(len(X)), X])


def study_of(covariance, **keys):
    pairs = zip("ab", np.sqrt(np.diag(covariance)), strict=True)
    parameters = {name: {"value": "1.0000", "standard_error": error} for name, error in pairs}
    return {"model": "a + b * x", "points": len(X), "parameters": parameters} | keys


def test_a_new_form_of_noise(monkeypatch):
    monkeypatch.setitem(noise.FORMS, "floored", None)

    class Floored(noise.Noise):
        name = "floored"  # σ (1 + |f|) / 2
        share = 0.5

    covariance = 0.01 * np.linalg.inv(ROWS.T / (2 + X) ** 2 @ ROWS)
    result = datafree.infer(study_of(covariance, inputs={"x": {"values": X}}, noise="floored"))
    correlation = covariance[0, 1] / np.sqrt(np.diag(covariance).prod())
    assert result.fit_correlation["mean"][0][1] == pytest.approx(correlation, abs=1e-3)


def test_a_new_kind_of_input(monkeypatch):
    class WholeNumbers(inputs.Levels):
        @classmethod
        def read(cls, setting):
            low, high = (end.value for end in setting.written.range)
            return cls(setting.name, low, high, np.arange(low, high + 1), None)

    monkeypatch.setattr(inputs, "KINDS", [WholeNumbers])
    covariance = 0.01 * np.linalg.inv(ROWS.T @ ROWS)
    result = datafree.infer(study_of(covariance, inputs={"x": {"range": [1, 12]}}))
    assert set(np.ravel(result.data_sets["x"])) <= set(X)
