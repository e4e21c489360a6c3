"""Inputs of 0 and 1 that are the levels of one factor, against statsmodels' fits."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

import datafree

NAMES = ["black", "asian", "other", "smoker"]
CONTRAST = np.array([1.0, -1.0])


def fitted(family, are_exclusive, order=NAMES):
    """A study of 2,000 subjects, and the true error of black against asian."""
    rng, parts = np.random.default_rng(0), [0.33, 0.3, 0.29]
    x = rng.random((2000, 4)) < [*parts, 0.25]
    if are_exclusive:
        x[:, :3] = rng.choice(4, (2000, 1), p=[*parts, 0.08]) == np.arange(3)
    rows = sm.add_constant(1.0 * x)
    f = rows @ [-0.6, 0.2, 0.5, 0.7, 0.3]
    if family == "logistic":
        y = 1.0 * (rng.random(2000) < expit(f))
        fit, statistics = sm.Logit(y, rows).fit(disp=0), {"events": int(y.sum())}
    else:
        fit, statistics = sm.OLS(f + rng.standard_normal(2000), rows).fit(), {}
    entries = zip(["one", *NAMES], fit.params, fit.bse, strict=True)
    parameters = {
        f"b_{n}": {"value": f"{v:.3f}", "standard_error": f"{e:.3f}"} for n, v, e in entries
    }
    ones = dict(zip(NAMES, x.sum(axis=0).tolist(), strict=True))
    study = {
        "family": family,
        "model": "b_one + " + " + ".join(f"b_{name} * {name}" for name in order),
        "inputs": {
            name: {"levels": [0, 1], "counts": [2000 - ones[name], ones[name]]} for name in order
        },
        "fit": statistics,
        "parameters": parameters,
    }
    return study, np.sqrt(CONTRAST @ fit.cov_params()[1:3, 1:3] @ CONTRAST)


def contrast_error(study):
    result = datafree.infer(study, cores=1)
    return (result.samples.b_black - result.samples.b_asian).std(), result


@pytest.mark.parametrize("family", ["logistic", "least_squares"])
@pytest.mark.parametrize("order", [NAMES, ["other", "smoker", "black", "asian"]])
def test_dummies_give_the_contrast_of_their_factor(family, order):
    study, true_error = fitted(family, True, order)
    error, result = contrast_error(study)
    assert error == pytest.approx(true_error, rel=0.1)
    assert not result.unusual and result.open["band_width"]["high"] < 1.3


@pytest.mark.parametrize("family", ["logistic", "least_squares"])
def test_inputs_that_overlap_are_not_taken_for_dummies(family):
    study, true_error = fitted(family, False)
    error, result = contrast_error(study)
    assert error == pytest.approx(true_error, rel=0.1)
    assert ("data_sets" in result.posterior) == (family == "least_squares")
