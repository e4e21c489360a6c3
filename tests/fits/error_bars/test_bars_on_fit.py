"""Case II. A band at enough inputs fixes the covariance, so the raw data give the answer."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import t as student

import datafree
from datafree.reproductions.config import read_config
from datafree.reproductions.slides import reference as decay
from datafree.support.randomness import stream

AT, POINTS, DRAWS = np.linspace(0, 10, 5), 24, 15_000
# Each data set meets its bars to within 2%, and their mean to within a quarter of that.
TOLERANCE = 0.01


@pytest.fixture
def exact(line_fit):
    rng = np.random.default_rng(0)
    x = 10 * rng.random(POINTS) ** 1.5
    return line_fit(x, 1 + 0.3 * x + 0.2 * rng.standard_normal(POINTS))


def on_fit(file, coverage="1 sigma", points=POINTS):
    spec = {"file": file, "describe": "fit", "coverage": coverage}
    return {"error_bars": spec, "points": {points: 1} if points else None}


def sds(exact, x):
    y, errors = exact.band(x)
    return y, errors * np.sqrt(exact.freedom / (exact.freedom - 2))


@pytest.mark.parametrize(("points", "pooling"), [(POINTS, "logarithmic"), (None, "linear")])
def test_spreads_give_the_covariance(
    exact, line_study, write_table, assert_moments, points, pooling
):
    y, sd = sds(exact, AT)
    study = line_study | on_fit(write_table(x=AT, y=y, error=2 * sd), "2 sigma", points)
    result = datafree.infer(study | {"pooling": pooling})
    assert_moments(result, exact.mean, exact.covariance, DRAWS / 2, TOLERANCE)
    predictions = result.samples.to_numpy() @ np.array([np.ones(5), AT])
    assert predictions.std(axis=0) == pytest.approx(sd, rel=0.05)


@pytest.mark.parametrize("form", ["factor", "asymmetric"])
def test_intervals_give_the_covariance(exact, line_study, write_table, assert_moments, form):
    y, errors = exact.band(AT)
    y, factor = np.exp(y), np.exp(student.ppf(0.975, exact.freedom) * errors)
    ends = {"error_low": y - y / factor, "error_high": y * factor - y}
    file = write_table(x=AT, y=y, **{"factor": factor} if form == "factor" else ends)
    study = line_study | on_fit(file, "95%") | {"model": "exp(a + b * x)", "noise": "lognormal"}
    assert_moments(datafree.infer(study), exact.mean, exact.covariance, DRAWS, TOLERANCE)


def test_rounded_inputs_are_no_conflict(line_study, line_fit, write_table):
    x = np.linspace(100, 900, POINTS)
    steep = line_fit(x, x + 0.2 * np.random.default_rng(0).standard_normal(POINTS))
    y, sd = sds(steep, x)
    result = datafree.infer(
        line_study | on_fit(write_table(x=x.round().astype(int), y=y, error=sd))
    )
    assert result.verdict == "consistent"
    # Each row is off by up to half a unit of x, which leaves the line's position that much open.
    rows = np.column_stack([np.ones(POINTS), x])
    widened = steep.covariance + np.linalg.inv(rows.T @ rows) / 12
    assert result.sd == pytest.approx(np.sqrt(np.diag(widened)), rel=0.1)


def test_data_beyond_the_table_are_found(exact, line_study, write_table, assert_moments):
    at = np.linspace(2, 6.5, 5)
    y, sd = sds(exact, at)
    result = datafree.infer(line_study | on_fit(write_table(x=at, y=y, error=sd)))
    # Bars this flat tell the covariance less sharply.
    assert_moments(result, exact.mean, exact.covariance, DRAWS, 3 * TOLERANCE)
    assert "points of x anywhere from 1 to 8.75" in result.experiment["presumed"]


@pytest.mark.parametrize("summary", ["y", "error"])
def test_a_row_that_no_line_gives_is_named(exact, line_study, write_table, summary):
    y, sd = sds(exact, AT)
    columns = {"y": y, "error": sd.copy()}
    columns[summary][2] += 3 * sd[2]
    result = datafree.infer(line_study | on_fit(write_table(x=AT, **columns)))
    assert result.verdict == "inconsistent"
    assert "mean" not in result.posterior
    assert result.reasons[1].startswith(f"row 4 (x = 5): {summary} is")


def test_the_slides_problem_at_known_times_meets_its_bars(write_table, assert_moments):
    """No design is left to choose, so the residuals must take the misfit's pattern."""
    slides = read_config(Path(__file__).parents[3] / "config.yaml").slides
    times = np.array(slides.decay.times)
    t, y = decay.measure(slides.decay, stream(slides.noise_seed, "decay"))
    theta, weights = decay.posterior(t, y)
    band = decay.pushed_forward(times, theta, weights)
    study = on_fit(write_table(t=times, y=band.mean, error=band.sd), points=len(t)) | {
        "model": "a * exp(-k * t)",
        "noise": "mixed",
        "inputs": {"t": {"values": times}},
        "parameters": {"a": {"guess": 1}, "k": {"guess": 1}},
    }
    result = datafree.infer(study | {"chains": 2, "steps": 200})
    covariance = np.cov(theta, aweights=weights, ddof=0)
    assert_moments(result, theta @ weights, covariance, DRAWS / 2, 3 * TOLERANCE)


def test_a_factor_fitted_as_it_is_meets_its_bars(exact, line_study, write_table):
    """Far from x = 0, a is uncertain by a factor of three and its ridge is sharply curved."""
    y, sd = sds(exact, AT)
    file = write_table(x=AT + 80, y=np.exp(y), factor=np.exp(sd))
    changes = {"model": "a * exp(b * x)", "noise": "lognormal"}
    result = datafree.infer(line_study | on_fit(file) | changes)
    assert result.verdict == "consistent", result.reasons
    logs = np.log(result.samples[["a"]].to_numpy()) + np.outer(result.samples["b"], AT + 80)
    assert logs.std(axis=0) == pytest.approx(sd, rel=0.05)
