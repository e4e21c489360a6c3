"""Whole studies whose answer is known."""

import math

import numpy as np
import pytest
from scipy import stats

import datafree
from datafree.inference import convergence

X = np.array([1.0, 1.2, 1.5, 2.0, 2.1, 2.4, 2.5, 2.8, 2.9, 3.0, 3.0, 3.0])
ROWS = np.column_stack([np.ones(len(X)), X])
COVARIANCE = 0.2**2 * np.linalg.inv(ROWS.T @ ROWS)
VALUES, ERRORS, FREEDOM = (1.0, 2.0), np.sqrt(np.diag(COVARIANCE)), len(X) - 2
STUDENT = stats.t(FREEDOM)
# The pool has about 10,000 draws, and t's heavy tails make its sd about this uncertain.
SD_ERROR = 0.01

FORMS = {
    "standard_error": lambda value, error: {"value": value, "standard_error": error},
    "95%": lambda value, error: {
        "value": value,
        "plus_minus": STUDENT.ppf(0.975) * error,
        "coverage": "95%",
    },
    "2 sigma": lambda value, error: {
        "value": value,
        "plus_minus": 2 * error,
        "coverage": "2 sigma",
    },
    "sd": lambda value, error: {"value": value, "sd": STUDENT.std() * error},
    "quantiles": lambda value, error: {
        "quantiles": {level: value + STUDENT.ppf(level) * error for level in (0.1, 0.99)}
    },
    "value": lambda value, error: {"value": f"{value:.4f}"},
    "conditional": lambda value, error: {
        "value": value,
        "standard_error": 0.2 / np.linalg.norm(X),
        "conditional": True,
    },
}


def line(a=None, b=None, **keys):
    parameters = {
        "a": a or {"value": 1.0, "standard_error": "0.2100"},
        "b": b or {"value": 2.0, "standard_error": "0.1000"},
    }
    study = {"model": "a + b * x", "inputs": {"x": {"range": [1, 3]}}, "points": 12}
    return study | {"parameters": parameters} | keys


def bars(a, b):
    return line({"value": 1.0, "standard_error": a}, {"value": 2.0, "standard_error": b})


@pytest.fixture(scope="module")
def plain():
    return datafree.infer(line())


@pytest.mark.parametrize(
    ("first", "second", "keys"),
    [
        ("standard_error", "standard_error", {}),
        ("95%", "2 sigma", {"pooling": "logarithmic"}),
        ("sd", "quantiles", {}),
        ("value", "conditional", {}),
    ],
)
def test_a_line_with_known_inputs_gives_students_t(first, second, keys):
    summaries = (
        FORMS[form](*pair) for form, *pair in zip((first, second), VALUES, ERRORS, strict=True)
    )
    result = datafree.infer(line(*summaries, inputs={"x": {"values": X}}, **keys))
    correlation = COVARIANCE[0, 1] / ERRORS.prod()
    assert np.abs((np.array(result.mean) - VALUES) / result.sd).max() < 4 / np.sqrt(10_000)
    assert result.sd == pytest.approx(STUDENT.std() * ERRORS, rel=4 * SD_ERROR)
    assert result.correlation[0][1] == pytest.approx(
        correlation, abs=4 * (1 - correlation**2) * SD_ERROR * 1.5
    )
    assert result.fit_correlation["mean"][0][1] == pytest.approx(correlation, abs=1e-9)
    assert stats.kstest((result.samples["b"][:2000] - 2) / ERRORS[1], STUDENT.cdf).pvalue > 1e-3


def test_unknown_inputs_give_the_correlation_of_the_designs_that_fit():
    plain = datafree.infer(line(layout="uniform"))
    x = np.random.default_rng(0).uniform(1, 3, (400_000, 12))
    root_mean_square = np.sqrt((x**2).mean(axis=1))
    fitting = np.abs(root_mean_square / 2.1 - 1) < 0.005
    correlations = -(x.mean(axis=1) / root_mean_square)[fitting]
    error = correlations.std() / np.sqrt(plain.diagnostics["designs"] / 4)
    found = [plain.fit_correlation[key][0][1] for key in ("mean", "low", "high")]
    assert found[0] == pytest.approx(correlations.mean(), abs=4 * error)
    assert found[1:] == pytest.approx(np.quantile(correlations, (0.05, 0.95)), abs=10 * error)


def test_an_unknown_count_mixes_students_ts():
    result = datafree.infer(line(points=[8, 40]))
    variance = np.mean([stats.t(count - 2).var() for count in range(8, 41)])
    assert result.sd == pytest.approx(np.sqrt(variance) * np.array([0.21, 0.1]), rel=4 * SD_ERROR)


def test_rescaling_a_parameter_changes_nothing(plain):
    b = {"value": "2.0000e12", "standard_error": "0.1000e12"}
    result = datafree.infer(line(b=b, model="a + b * x / 1e12"))
    assert np.array(result.mean) / [1, 1e12] == pytest.approx(plain.mean, rel=1e-6)
    assert np.array(result.sd) / [1, 1e12] == pytest.approx(plain.sd, rel=1e-6)


def test_a_python_function_gives_what_its_formula_gives(plain):
    result = datafree.infer(line(model=lambda x, a, b: a + b * x))
    assert np.array(result.covariance) == pytest.approx(np.array(plain.covariance), rel=1e-6)


def test_a_factor_under_lognormal_noise_is_a_line_in_logarithms(plain):
    a = {"value": math.e, "factor": math.exp(0.21), "coverage": "1 sigma"}
    model = {"python": lambda x, a, b: a * math.exp(b * x), "surrogate": True}
    result = datafree.infer(line(a, model=model, noise="lognormal"))
    assert result.diagnostics["surrogate"]["error_over_noise"] < 1e-3
    assert np.log(result.samples["a"]).std() == pytest.approx(plain.sd[0], rel=6 * SD_ERROR)
    assert result.correlation[0][1] < -0.9


def test_bars_that_no_fit_gives_are_inconsistent():
    result = datafree.infer(bars("0.500", "0.100"))
    assert result.verdict == "inconsistent"
    assert "mean" not in result.posterior
    a, b = (row["achieved"] for row in result.summaries if row["agrees"] is False)
    assert a / b == pytest.approx(3, rel=0.02)  # rms(x) cannot pass the range's end
    with pytest.raises(ValueError, match="no samples"):
        _ = result.samples


def test_rounding_alone_is_never_inconsistent():
    result = datafree.infer(bars("0.3", "0.1"))  # As printed, every point would lie at x = 3.
    assert result.verdict == "consistent"
    achieved = [row["achieved"] for row in result.summaries if row["summary"] == "standard_error"]
    assert achieved == pytest.approx([0.3, 0.1], abs=0.05)


def test_a_bound_that_cuts_the_posterior_is_kept_and_reported():
    result = datafree.infer(
        line(b={"value": 2.0, "standard_error": "0.1000", "bounds": [1.9, None]})
    )
    assert result.samples["b"].min() >= 1.9
    assert result.mean[1] == pytest.approx(
        2 + 0.1 * STUDENT.expect(lb=-1, conditional=True), abs=0.004
    )
    assert "lower bound on b" in " ".join(result.notes)


def test_a_sharply_curved_ridge_keeps_its_length():
    # The slope is b − 4 (a − 1)². That is a shear, so the posterior of a is still Student's.
    first, second = (FORMS["standard_error"](*pair) for pair in zip(VALUES, ERRORS, strict=True))
    model = "a + (b - 4 * (a - 1)^2) * x"
    result = datafree.infer(line(first, second, model=model, inputs={"x": {"values": X}}))
    quantiles = [result.quantiles[level][0] for level in ("0.05", "0.95")]
    assert quantiles == pytest.approx(
        1 + STUDENT.ppf([0.05, 0.95]) * ERRORS[0], abs=0.1 * ERRORS[0]
    )


def test_chains_run_on_until_they_mix_or_their_budget_ends(monkeypatch):
    monkeypatch.setattr(convergence, "LEAST_EFFECTIVE_SIZE", 1e9)
    result = datafree.infer(line(steps=10, chains=2))
    assert result.verdict == "unconverged"
    assert result.diagnostics["adaptations"]["effort"] == 16


def test_samples_come_as_a_frame_and_as_arviz_data(plain):
    assert list(plain.samples) == ["a", "b"]
    draws = plain.to_arviz().posterior["b"]
    monte_carlo_error = plain.sd[1] / math.sqrt(draws.size)
    assert float(draws.mean()) == pytest.approx(plain.mean[1], abs=4 * monte_carlo_error)
