"""Inputs whose careless reading gives a wrong band under the verdict `consistent`."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial, polyutils
from scipy import stats

import datafree


def polynomial_study(x, y, degree, digits):
    """With values of so many digits, and the fit's own curve and 90% half-widths at `x`."""
    fit = Polynomial.fit(x, y, degree)
    rows = np.vander(polyutils.mapdomain(x, fit.domain, fit.window), degree + 1, increasing=True)
    freedom = len(x) - degree - 1
    span, upper = np.linalg.qr(rows)
    sd = np.sqrt(((y - fit(x)) ** 2).sum() / freedom)
    powers = [Polynomial.basis(k, fit.domain).convert().coef for k in range(degree + 1)]
    to_powers = np.column_stack([np.pad(c, (0, degree + 1 - len(c))) for c in powers])
    errors = sd * np.linalg.norm(to_powers @ np.linalg.inv(upper), axis=1)
    study = {
        "model": " + ".join(f"b{k} * x^{k}" for k in range(degree + 1)),
        "inputs": {"x": {"values": x}},
        "parameters": {
            f"b{k}": {"value": f"{value:.{digits - 1}e}", "standard_error": f"{error:.3e}"}
            for k, (value, error) in enumerate(zip(fit.convert().coef, errors, strict=True))
        },
    }
    return study, fit(x), stats.t.ppf(0.95, freedom) * sd * np.linalg.norm(span, axis=1)


def test_a_coarse_value_stands_for_its_own_rounding_interval():
    x = np.linspace(1, 20, 20)
    y = 0.5 + 7.33 * x + np.random.default_rng(0).normal(0, 0.01, 20)
    study, curve, _ = polynomial_study(x, y, 1, digits=2)
    result = datafree.infer(study)
    band = result.predict(x=20)
    assert band[0.05].item() < curve[-1] < band[0.95].item()
    assert (band[0.95] - band[0.05]).item() == pytest.approx(0.9 * 0.1 * 20, rel=0.03)
    assert "Rounding makes the band" in repr(result).splitlines()[1]
    assert result.open["digits_wanted"] == {"b1": 5}


def test_only_a_float_takes_its_bars_place_and_the_result_says_so():
    def infer(value):
        bars = {"a": {"value": value, "standard_error": "0.002"}}
        return datafree.infer(
            {"model": "a * x", "inputs": {"x": {"range": [1, 2]}}, "points": 50, "parameters": bars}
        )

    hidden, typed = infer(2.5), infer("2.5")
    assert hidden.sd[0] == pytest.approx(0.002, rel=0.1)
    assert typed.sd[0] == pytest.approx(0.1 / np.sqrt(12), rel=0.05)
    assert "zeros at the end of a" in repr(hidden)
    assert "zeros at the end" not in repr(typed)


def test_a_coarse_value_of_a_nonlinear_model_is_not_held_against_its_bars():
    x, amplitude, rate = np.linspace(0, 20, 15), 3.0, 0.143
    rows = np.column_stack([np.exp(-rate * x), -amplitude * x * np.exp(-rate * x)])
    errors = 0.02 * np.sqrt(np.diag(np.linalg.inv(rows.T @ rows)))
    parameters = {
        name: {"value": value, "standard_error": f"{error:.3g}"}
        for name, value, error in zip("ak", ("3.00", "0.1"), errors, strict=True)
    }
    study = {"model": "a * exp(-k * x)", "inputs": {"x": {"values": x}}, "parameters": parameters}
    result = datafree.infer(study)
    assert result.quantiles["0.025"][1] < rate < result.quantiles["0.975"][1]


@pytest.mark.parametrize("noise", ["lognormal", "additive"])
def test_a_prefactor_and_its_logarithm_give_one_band(noise):
    def band(model, first):
        study = {"model": model, "noise": noise, "inputs": {"T": {"range": [900, 1000]}}}
        study |= {"points": 10, "parameters": first | {"E": "15000(1930)"}}
        result = datafree.infer(study)
        assert result.correlation[0][1] > 0.99
        return np.log(result.predict(T=700).to_numpy()[0])

    plain = band("A * exp(-E / T)", {"A": {"value": "1.000e13", "standard_error": "2.00e13"}})
    logarithmic = band("exp(lnA - E / T)", {"lnA": {"value": "29.9336", "standard_error": "2.00"}})
    assert plain == pytest.approx(logarithmic, abs=0.04 * np.ptp(logarithmic))


def test_a_polynomial_of_high_degree_is_identifiable():
    x = np.linspace(-8.8, -3.1, 82)
    y = np.tanh(x + 6) + np.random.default_rng(0).normal(0, 0.003, 82)
    study, curve, half_widths = polynomial_study(x, y, 10, digits=16)
    band = datafree.infer(study).predict(x=x)
    assert (band[0.95] - band[0.05]).to_numpy() / 2 == pytest.approx(half_widths, rel=0.04)
    assert band[0.5].to_numpy() == pytest.approx(curve, abs=0.05 * half_widths.max())


def test_the_stated_range_holds_the_ratio_at_correlated_points():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 1)) + 0.15 * rng.normal(size=(20, 3))
    rows = np.column_stack([np.ones(20), x])
    inverse = np.linalg.inv(rows.T @ rows)
    study = {
        "model": "b0 + b1 * x1 + b2 * x2 + b3 * x3",
        "inputs": {f"x{j + 1}": {"range": [c.min(), c.max()]} for j, c in enumerate(x.T)},
        "points": 20,
        "parameters": {
            f"b{j}": {"value": "1.0000", "standard_error": f"{np.sqrt(variance):.3g}"}
            for j, variance in enumerate(np.diag(inverse))
        },
    }
    result = datafree.infer(study)
    band = result.predict(x1=x[:, 0], x2=x[:, 1], x3=x[:, 2])
    own = stats.t.ppf(0.95, 16) * np.sqrt(((rows @ inverse) * rows).sum(axis=1))
    ratios, stated = 2 * own / (band[0.95] - band[0.05]), result.open["band_width"]
    assert ratios.median() < 0.7
    assert ratios.between(stated["low"], stated["high"]).mean() >= 0.85
