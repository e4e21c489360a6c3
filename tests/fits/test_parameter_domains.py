"""Parameters stay where their model is defined, against normal draws of the fitted logarithms."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from statsmodels.tools.numdiff import approx_hess

import datafree

DAYS = np.array([30.0, 180.0, 365.0, 730.0, 2000.0])


def weibull_fit():
    """ln(shape) and ln(scale) of S = exp(−scale t^shape), their covariance, and the events."""
    rng = np.random.default_rng(0)
    lives, ends = 450 * rng.weibull(1.7, 250), rng.uniform(300, 1100, 250)
    t, failed = np.minimum(lives, ends), lives < ends

    def misfit(logs):
        shape, scale = np.exp(logs)
        return scale * (t**shape).sum() - (logs.sum() + (shape - 1) * np.log(t[failed])).sum()

    logs = optimize.minimize(misfit, [0.5, -10], method="Nelder-Mead", tol=1e-9).x
    return logs, np.linalg.inv(approx_hess(logs, misfit)), int(failed.sum())


LOGS, COVARIANCE, EVENTS = weibull_fit()


def study(form):
    parameters = {}
    for name, value, error in zip(
        ["shape", "scale"], np.exp(LOGS), np.sqrt(np.diag(COVARIANCE)), strict=True
    ):
        reach = np.array([-1.96, 1.96]) * error
        bars = {
            "standard_error": {"standard_error": f"{value * error:.3e}"},
            "z": {"z": f"{1 / error:.3f}"},
            "symmetric": {"interval": [f"{end:.3e}" for end in value * (1 + reach)]},
            "logarithmic": {"interval": [f"{end:.3e}" for end in value * np.exp(reach)]},
        }
        parameters[name] = {"value": f"{value:.4e}"} | bars[form]
    return {
        "family": "survival",
        "model": "exp(-scale * t^shape)",
        "coverage": "95%",
        "inputs": {"t": {"range": [0, 1100]}},
        "points": 250,
        "fit": {"events": EVENTS},
        "parameters": parameters,
    }


@cache
def result_of(form):
    return datafree.infer(study(form), cores=1)


@pytest.mark.parametrize("form", ["standard_error", "z", "symmetric", "logarithmic"])
def test_a_scale_gives_one_answer_however_its_bar_is_printed(form, tmp_path):
    result = result_of(form)
    assert (result.samples > 0).all(axis=None)
    shape, scale = np.exp(np.random.default_rng(0).multivariate_normal(LOGS, COVARIANCE, 100_000).T)
    low, high = np.quantile(scale * DAYS[:, None] ** shape, [0.05, 0.95], axis=1)
    hazards = -np.log(result.predict(t=DAYS, quantiles=[0.95, 0.05]).to_numpy().T)
    assert np.log(hazards[1] / hazards[0]) == pytest.approx(np.log(high / low), rel=0.05)
    assert result.normal_form["parameters"] == ["log(shape)", "log(scale)"]
    assert np.array(result.normal_form["covariance"]) == pytest.approx(COVARIANCE, rel=0.05)


def test_the_printed_error_is_what_is_checked_and_the_files_name_their_scale(tmp_path):
    given = study("standard_error")
    result = result_of("standard_error")
    (row,) = (r for r in result.summaries if (r["of"], r["summary"]) == ("scale", "standard_error"))
    error = float(given["parameters"]["scale"]["standard_error"])
    assert (row["published"], row["achieved"]) == pytest.approx((error, error), rel=0.01)
    assert "are of log(shape), log(scale)" in str(result)
    result.save(tmp_path)
    means = pd.read_csv(tmp_path / "means.csv", index_col=0)["mean"]
    assert dict(means) == pytest.approx({"log(shape)": LOGS[0], "log(scale)": LOGS[1]}, abs=0.02)
    assert datafree.load(tmp_path).predict(t=365).equals(result.predict(t=365))


def test_two_equal_trials_halve_the_covariance_of_the_logarithms():
    trials = {"first": study("standard_error"), "second": study("logarithmic")}
    both = datafree.infer({"experiments": trials, "systematic": "none"}, cores=1)
    assert both.normal_form["parameters"] == ["log(shape)", "log(scale)"]
    assert 2 * np.array(both.normal_form["covariance"]) == pytest.approx(COVARIANCE, rel=0.1)


def test_a_cured_fraction_never_takes_the_curve_below_zero():
    """The fraction is within two errors of zero, and is no scale: it cannot pass 1."""
    rng = np.random.default_rng(0)
    lives = np.where(rng.random(200) < 0.08, np.inf, rng.exponential(1, 200))
    t, failed = np.minimum(lives, 2.5), lives < 2.5

    def misfit(theta):
        uncured = (1 - theta[0]) * np.exp(-theta[1] * t)
        return -np.log(np.where(failed, theta[1] * uncured, theta[0] + uncured)).sum()

    theta = optimize.minimize(misfit, [0.1, 1], method="Nelder-Mead", tol=1e-9).x
    errors = np.sqrt(np.diag(np.linalg.inv(approx_hess(theta, misfit))))
    assert 0 < theta[0] < 2.5 * errors[0]
    entries = zip(["cured", "rate"], theta, errors, strict=True)
    keys = {
        "model": "cured + (1 - cured) * exp(-rate * t)",
        "inputs": {"t": {"range": [0, 2.5]}},
        "points": 200,
        "fit": {"events": int(failed.sum())},
        "parameters": {
            n: {"value": f"{v:.3f}", "standard_error": f"{e:.3f}"} for n, v, e in entries
        },
    }
    result = datafree.infer({"family": "survival"} | keys, cores=1)
    assert result.samples.cured.between(0, 1).all()
    assert result.samples.cured.std() == pytest.approx(errors[0], rel=0.2)


def test_a_poisson_rate_stays_above_zero():
    """With 4 events among the unexposed, the logarithm of their rate has an error of 1/2."""
    result = datafree.infer(
        {
            "family": "poisson",
            "model": "log(rate) + b * exposed",
            "inputs": {"exposed": {"levels": [0, 1], "counts": [400, 400]}},
            "fit": {"events": 29},
            "parameters": {"rate": "0.0100(50)", "b": "1.83(54)"},
        }
    )
    assert np.log(result.samples.rate).std() == pytest.approx(0.5, rel=0.03)
