"""Whether a band holds the truth, where rounding and curvature leave much open."""

import numpy as np
import pytest
from helpers.simulated_curves import simulate
from scipy import stats

import datafree

pytestmark = pytest.mark.slow


def test_the_band_holds_the_true_curve_nine_times_in_ten():
    rows = [simulate(index) for index in range(60)]
    assert {row["verdict"] for row in rows} == {"consistent"}
    held = [row["held"] for row in rows]
    assert np.mean(held) == pytest.approx(0.9, abs=3 * stats.sem(held))


def test_bars_of_one_digit_are_not_taken_at_face_value():
    """The unrounded bars were 0.1246 and 147.1, with an sd of 0.027 at 1000 K."""
    parameters = {
        "lnA": {"value": "30.000000", "standard_error": "1e-1"},
        "E": {"value": "15000.000", "standard_error": "1e2"},
    }
    inputs = {"T": {"range": [1000, 1400]}}
    study = {"model": "lnA - E / T", "inputs": inputs, "points": 15, "parameters": parameters}
    samples = datafree.infer(study).samples
    assert 1 / 1.5 < (samples.lnA - samples.E / 1000).std() / 0.027 < 1.5


def test_rounded_values_widen_the_samples_by_their_variance():
    x = np.linspace(100, 101, 12)
    rows = np.column_stack([np.ones(len(x)), x])
    covariance = np.linalg.inv(rows.T @ rows)
    covariance *= 4.0**2 / covariance[0, 0]
    parameters = {
        "a": {"value": "10.0", "standard_error": "4.0"},
        "b": {"value": "1.000", "standard_error": "0.040"},
    }
    study = {"model": "a + b * x", "inputs": {"x": {"values": x}}, "parameters": parameters}
    samples, at = datafree.infer(study).samples, np.array([1, 100.5])
    variance = stats.t(10).var() * at @ covariance @ at + ((at * [0.1, 0.001]) ** 2).sum() / 12
    assert (samples.to_numpy() @ at).std() == pytest.approx(np.sqrt(variance), rel=0.08)


def test_the_band_of_a_sharply_curved_fit_holds_the_unrounded_curve():
    """The steam pressures of R's MASS package, whose residual sd was 12.5."""
    parameters = {
        "a": "5.27(2.3)",
        "b": "19.7(4.7)",
        "g": {"value": 295, "standard_error": "1.3e2"},
    }
    study = {"model": "a * exp(b * T / (g + T))", "inputs": {"T": {"range": [0, 105]}}}
    result = datafree.infer(study | {"points": 14, "parameters": parameters})
    T, (a, b, g) = np.linspace(0, 105, 8)[:, None], result.samples.to_numpy().T
    low, high = np.quantile(a * np.exp(b * T / (g + T)), (0.05, 0.95), axis=1, keepdims=True)
    curve = 5.2673 * np.exp(19.722 * T / (294.99 + T))
    assert ((low < curve) & (curve < high)).all()
    assert result.noise["quantiles"]["0.05"][0] < 12.5 < result.noise["quantiles"]["0.95"][0]


def test_an_sd_that_only_the_box_makes_finite_is_withheld():
    parameters = {
        "c": {"value": "0.018243537", "standard_error": "0.3089"},
        "A": {"value": "0.97737378", "standard_error": "0.3001"},
        "T": {"value": "32.691104", "standard_error": "13.84", "bounds": [0, None]},
    }
    inputs = {"x": {"values": np.linspace(0, 20, 30)}}
    result = datafree.infer(
        {"model": "c + A * exp(-x / T)", "inputs": inputs, "parameters": parameters}
    )
    assert result.verdict == "consistent"
    assert result.sd[2] is None
    assert result.quantiles["0.05"][2] < 32.7 < result.quantiles["0.95"][2]


def at_zero(**keys):
    parameters = {"a": {"value": "0.0000", "standard_error": "0.2100"}, "b": "2.0000(1000)"}
    parameters["a"] |= keys.pop("a", {})
    study = {"model": "a + b * x", "inputs": {"x": {"range": [1, 3]}}, "points": 12}
    return study | {"parameters": parameters} | keys


def test_a_value_at_its_bound_gives_half_of_students_t():
    result = datafree.infer(at_zero(a={"bounds": [0, None]}))
    assert result.quantiles["0.5"][0] == pytest.approx(0.21 * stats.t(10).ppf(0.75), rel=0.04)


def test_a_model_that_is_nan_over_part_of_the_posterior_says_where():
    """Each chain calls the function 100,000 times, and two show that their findings are joined."""
    study = at_zero(model=lambda x, a, b: np.where(b < 2.1, a + b * x, np.nan), chains=2)
    result = datafree.infer(study)
    assert "where b is above about 2.1" in " ".join(result.notes)
