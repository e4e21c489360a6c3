"""What else papers print. For a line, each of these numbers fixes the correlation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import datafree
from datafree.study.parameters import Parameter

X = np.array([1.0, 1.1, 1.1, 1.4, 1.6, 2.0, 2.3, 3.1, 4.4, 6.0, 8.2, 9.0])
ROWS = np.column_stack([np.ones(len(X)), X])
NOISE, SLOPE = 0.5, 0.4


def covariance(rows=ROWS, weights=1.0):
    return NOISE**2 * np.linalg.inv(rows.T * weights @ rows)


def correlation(matrix):
    return matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])


def line(matrix, **keys):
    error_a, error_b = np.sqrt(np.diag(matrix))
    parameters = {
        "a": {"value": 1.0, "standard_error": error_a},
        "b": {"value": SLOPE, "standard_error": error_b},
    }
    study = {"model": "a + b * x", "inputs": {"x": {"range": [1, 9]}}, "points": len(X)}
    return study | {"parameters": parameters} | keys


def bounds_of_correlation(study):
    found = datafree.infer(study).fit_correlation
    return [found[key][0][1] for key in ("low", "high")]


EXPLAINED = SLOPE**2 * len(X) * X.var()
AT_FIVE = np.sqrt([1, 5] @ covariance() @ [1, 5])
DECISIVE = {
    "residual sd": {"fit": {"residual_sd": "0.5000"}},
    "mean": {"inputs": {"x": {"range": [1, 9], "mean": X.mean()}}},
    "sd": {"inputs": {"x": {"range": [1, 9], "sd": X.std(ddof=1)}}},
    "mean and sd alone": {"inputs": {"x": {"mean": X.mean(), "sd": X.std(ddof=1)}}},
    "derived": {"derived": {"y": {"formula": "a + 5 * b", "value": 3, "standard_error": AT_FIVE}}},
    "correlation": {"correlations": [["a", "b", correlation(covariance())]]},
}


@pytest.mark.parametrize("keys", DECISIVE.values(), ids=DECISIVE)
def test_one_more_number_pins_the_correlation(keys):
    low, high = bounds_of_correlation(line(covariance(), **keys))
    assert low < correlation(covariance()) < high
    assert high - low < np.ptp(bounds_of_correlation(line(covariance()))) / 3


def test_without_one_the_result_says_what_is_open_and_what_would_help():
    result = datafree.infer(line(covariance()))
    low, high = (result.fit_correlation[key][0][1] for key in ("low", "high"))
    assert high - low > 0.05
    assert result.open["residual_sd"]["low"] < result.open["residual_sd"]["high"]
    assert result.open["band_width"]["low"] < 1 < result.open["band_width"]["high"]
    assert result.open["most_useful"]


def test_r_squared_gives_a_missing_bar():
    study = line(covariance(), inputs={"x": {"values": X}})
    study["parameters"] = {"a": {"value": "1.0000"}, "b": {"value": "0.4000"}}
    study["fit"] = {"r_squared": EXPLAINED / (EXPLAINED + (len(X) - 2) * NOISE**2)}
    expected = stats.t(len(X) - 2).std() * np.sqrt(np.diag(covariance()))
    assert datafree.infer(study).sd == pytest.approx(expected, rel=0.04)


def test_a_residual_sd_that_the_bars_rule_out_is_named():
    result = datafree.infer(line(covariance(), fit={"residual_sd": "5.0"}))
    assert result.verdict == "inconsistent"
    assert "residual_sd" in " ".join(result.reasons)


@pytest.mark.parametrize("counts", [{"counts": [9, 3]}, {}], ids=["counted", "uncounted"])
def test_two_levels_give_the_correlation_of_their_counts(counts):
    matrix = covariance(np.column_stack([np.ones(12), np.repeat([0, 1], [9, 3])]))
    study = line(matrix, inputs={"x": {"levels": [0, 1]} | counts})
    assert bounds_of_correlation(study) == pytest.approx([-0.5, -0.5], abs=1e-6)
    assert datafree.infer(study).bands[0]["x"] == [0, 1]


@pytest.mark.parametrize(
    ("written", "weights"),
    [("1 / x^2", X**-2), ("1 / f", 1 / (1 + SLOPE * X)), ((X**-2).tolist(), X**-2)],
    ids=["in x", "in f", "listed"],
)
def test_weights_enter_the_fit(written, weights):
    matrix = covariance(weights=weights)
    result = datafree.infer(line(matrix, inputs={"x": {"values": X}}, weights=written))
    assert result.correlation[0][1] == pytest.approx(correlation(matrix), abs=0.015)


def test_a_weighted_fit_without_its_weights_is_told_of_them():
    result = datafree.infer(line(covariance(weights=X**-2), inputs={"x": {"values": X}}))
    assert result.verdict == "inconsistent"
    assert "`weights`" in " ".join(result.reasons)


def test_a_lone_bar_on_the_factor_gets_its_other_reading():
    study = {
        "model": "A * exp(-E / T)",
        "noise": "lognormal",
        "inputs": {"T": {"range": [900, 1500]}},
        "points": 20,
        "parameters": {"A": {"value": 4e13, "factor": 1.17, "coverage": "2 sigma"}, "E": 3500},
    }
    assert "`fixed: true` for E" in " ".join(datafree.infer(study).notes)


@given(st.integers(-9999, 9999), st.integers(1, 99), st.integers(1, 5))
def test_notations_give_the_same_numbers(digits, bar, places):
    value, error = (f"{number / 10**places:.{places}f}" for number in (digits, bar))
    plain = Parameter.model_validate({"value": value, "standard_error": error})
    concise = Parameter.model_validate(f"{value}({bar})")
    signed = Parameter.model_validate({"value": f"{value} ± {error}", "coverage": "1 sigma"})
    assert concise.value == signed.value == plain.value
    for other in (concise.standard_error, signed.plus_minus):
        assert other.value == pytest.approx(plain.standard_error.value)
        assert other.rounding == pytest.approx(plain.standard_error.rounding)


def test_a_percentage_and_intervals_become_bars():
    def read(**keys):
        return Parameter.model_validate(keys)

    assert read(value=-4, standard_error="25%").standard_error.value == 1
    assert read(value=2, interval=[-1, 5], coverage="95%").plus_minus.value == 3
    ratio = read(value="2.00", interval=["0.500", "8.00"], coverage="95%")
    assert ratio.factor.value == pytest.approx(4)
    with pytest.raises(ValueError, match="needs a coverage"):
        read(value="2 ± 1")


def test_too_many_inputs_are_refused():
    inputs = {f"x{k}": {"range": [0, 1]} for k in range(61)}
    with pytest.raises(datafree.InputError, match="at most 60"):
        datafree.infer(line(covariance(), inputs=inputs))


@pytest.mark.parametrize("value", ["0.0520", "520"])
def test_a_bound_on_p_gives_a_bar_in_the_values_own_unit(value):
    study = {"model": "m", "parameters": {"m": {"value": value, "p_value": "<0.001"}}}
    result = datafree.infer(study | {"points": 30, "steps": 100}, cores=1)
    assert result.verdict == "consistent"
    assert 1 / 37 < result.sd[0] / float(value) < 1 / 3.6  # t is above 3.66
