"""Raw data, what a paper would print of them, and their exact posterior."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import curve_fit


class Raw(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    function: object
    theta: np.ndarray
    covariance: np.ndarray

    @property
    def posterior_covariance(self):
        freedom = len(self.y) - len(self.theta)
        return self.covariance * freedom / (freedom - 2)

    def study(self, model, names, **keys):
        errors = np.sqrt(np.diag(self.covariance))
        parameters = {
            name: {"value": f"{value:.7e}", "standard_error": f"{error:.5e}"}
            for name, value, error in zip(names, self.theta, errors, strict=True)
        }
        inputs = {"x": {"values": self.x.tolist()}}
        return {"model": model, "inputs": inputs, "parameters": parameters, "chains": 2} | keys

    def log_posterior(self, *theta):
        """With σ marginalised, at parameters of any one shape."""
        misses = self.y - self.function(self.x, *(np.asarray(each)[..., None] for each in theta))
        return -len(self.y) / 2 * np.log(np.sum(misses**2, axis=-1))


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def measure(rng):
    def measure(function, truth, x, noise, misfit=0.0):
        y = function(x, *truth) + misfit + noise * rng.standard_normal(len(x))
        return Raw(x, y, function, *curve_fit(function, x, y, truth, xtol=1e-12, ftol=1e-12))

    return measure
