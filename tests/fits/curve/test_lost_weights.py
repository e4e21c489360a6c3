"""`weights: unknown`, against weighted fits whose errors are known here."""

import numpy as np
import pytest

import datafree
from datafree.support.errors import InputError

X = np.linspace(1, 10, 12)
BASIS = np.vander(X, 2, increasing=True)
COVARIANCE = np.linalg.inv((BASIS.T / np.geomspace(0.05, 1.5, 12) ** 2) @ BASIS)
A, B = (f"{bar:.3g}" for bar in np.sqrt(np.diag(COVARIANCE)))
LINE = {
    "model": "a + b * x",
    "inputs": {"x": {"values": X.tolist()}},
    "parameters": {
        "a": {"value": "1.3000", "standard_error": A},
        "b": {"value": "0.7200", "standard_error": B},
    },
}


def test_a_weighted_fit_is_refused_as_unweighted_and_names_the_remedy():
    result = datafree.infer(LINE, cores=1)
    assert result.verdict == "inconsistent"
    assert "`weights: unknown`" in " ".join(result.reasons)


@pytest.mark.parametrize(
    "keys",
    [
        {"weights": "unknown"},
        {"fit": {"chi_squared": 40}, "inputs": {"x": {"range": [1, 10]}}, "points": 12},
    ],
)
def test_the_stated_range_holds_the_lost_band(keys):
    result = datafree.infer(LINE | keys, cores=1)
    lost, ours = (np.vecdot(BASIS @ each, BASIS) for each in (COVARIANCE, result.fit_covariance))
    ratios, stated = np.sqrt(lost / ours), result.open["band_width"]
    assert stated["low"] < ratios.min() and ratios.max() < stated["high"]
    assert ("a band 2 times as wide" in str(result)) == ("fit" in keys)
    assert "noise" not in result.posterior
    with pytest.raises(InputError, match="errors are lost"):
        result.predict(x=3, new=True)


def test_the_inputs_unit_does_not_matter():
    study = LINE | {"weights": "unknown"}
    scaled = study | {"model": "a + b * x / 1000", "inputs": {"x": {"values": list(1000 * X)}}}
    first, second = (datafree.infer(each, cores=1).fit_covariance for each in (study, scaled))
    np.testing.assert_allclose(first, second, rtol=0.03)


def test_groups_may_have_had_unlike_errors():
    """The means of two groups of 20, with errors of 1 and 4. Equal errors give bars of 1 to √2."""
    study = {
        "model": "a + b * g_v",
        "weights": "unknown",
        "inputs": {"g": {"categories": {"u": 20, "v": 20}}},
        "parameters": {
            "a": {"value": "1.300", "standard_error": "0.224"},
            "b": {"value": "0.720", "standard_error": "0.922"},
        },
    }
    exact = np.array([[1, -1], [-1, 17]]) / 20
    np.testing.assert_allclose(datafree.infer(study, cores=1).fit_covariance, exact, rtol=0.05)
    with pytest.raises(InputError, match="weights: can be unknown in least squares"):
        datafree.infer(study | {"family": "poisson"}, cores=1)


def weighted_study(model, x, parameters, slopes, errors):
    """Also the true band over a result's, at the points."""
    covariance = np.linalg.inv((slopes.T / errors**2) @ slopes)
    bars = np.sqrt(np.diag(covariance))
    study = {
        "model": model,
        "inputs": {"x": {"range": [x.min(), x.max()]}},
        "points": len(x),
        "weights": "unknown",
        "parameters": {
            name: {"value": value, "standard_error": f"{bar:.3g}"}
            for (name, value), bar in zip(parameters.items(), bars, strict=True)
        },
    }
    result = datafree.infer(study, cores=1)
    lost, ours = (np.vecdot(slopes @ each, slopes) for each in (covariance, result.fit_covariance))
    return result, np.sqrt(lost / ours)


@pytest.mark.parametrize("energy", [3000.0, 7000.0])
def test_errors_in_proportion_to_the_curve_are_ordinary(energy):
    x = np.linspace(320, 1400, 12)
    f = 800 * np.exp(-energy / x)
    values, slopes = {"A": "800.00", "E": f"{energy:.2f}"}, np.column_stack([f / 800, -f / x])
    result, ratios = weighted_study("A * exp(-E / x)", x, values, slopes, 0.04 * f)
    assert not result.unusual
    assert ratios == pytest.approx(1, abs=0.2)
    assert ratios.max() < result.open["band_width"]["high"]


@pytest.mark.parametrize("precise", [3, 8])
def test_the_stated_range_holds_the_band_at_one_very_precise_point(precise):
    errors = np.where(np.arange(len(X)) == precise, 0.01, 0.5)
    result, ratios = weighted_study("a + b * x", X, {"a": "1.300", "b": "0.7200"}, BASIS, errors)
    stated = result.open["band_width"]
    assert stated["low"] < ratios.min() < 0.2 and ratios.max() < stated["high"]
