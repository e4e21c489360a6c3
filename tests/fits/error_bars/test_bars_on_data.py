"""Case I. Means and scatter are sufficient, so the raw data's posterior is the answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import t as student

import datafree
from datafree.experiment.sample_size import SampleSizePrior
from datafree.fits.error_bars.repeats import RepeatsSampler, TableRows
from datafree.preparation.prepare import check_study
from datafree.reproductions.slides import reference as decay
from datafree.reproductions.slides.settings import Decay
from datafree.study.schema import experiment_from

X, REPEATS = np.arange(1.0, 9.0), 6
# Each of two chains makes 10,000 draws, resampled from 16 or more times as many candidates.
DRAWS = 15_000


@pytest.fixture
def raw():
    return 1 + 0.5 * X[:, None] + 0.2 * np.random.default_rng(0).standard_normal((8, REPEATS))


def on_data(file, coverage="1 sigma", **more):
    return {"error_bars": {"file": file, "describe": "data", "coverage": coverage} | more}


@pytest.mark.parametrize(
    ("spec", "size", "pooling"),
    [
        ({"coverage": "2 sigma"}, 2.0, "linear"),
        ({"coverage": "95%", "bars": "mean"}, student.ppf(0.975, 5) / np.sqrt(6), "logarithmic"),
    ],
)
def test_the_raw_posterior_returns(
    raw, line_study, line_fit, write_table, assert_moments, spec, size, pooling
):
    file = write_table(x=X, y=raw.mean(axis=1), error=size * raw.std(axis=1, ddof=1))
    study = line_study | on_data(file, **spec) | {"points": REPEATS, "pooling": pooling}
    study |= {"noise": "additive"}
    exact = line_fit(np.repeat(X, REPEATS), raw.ravel())
    result = datafree.infer(study)
    assert_moments(result, exact.mean, exact.covariance, DRAWS)
    assert not any("misfit" in note or "do not follow" in note for note in result.notes)


def test_factors_are_bars_on_the_logarithm(raw, line_study, line_fit, write_table, assert_moments):
    file = write_table(x=X, y=np.exp(raw.mean(axis=1)), factor=np.exp(raw.std(axis=1, ddof=1)))
    changes = {"model": "exp(a + b * x)", "noise": "lognormal", "points": REPEATS}
    exact = line_fit(np.repeat(X, REPEATS), raw.ravel())
    result = datafree.infer(line_study | on_data(file) | changes)
    assert_moments(result, exact.mean, exact.covariance, DRAWS)


def test_independent_draws_double_the_variance(line_study, write_table, assert_moments):
    file = write_table(x=X, y=1 + 0.5 * X, error=[0.2] * 8)
    changes = {"method": "paper", "pooling": "linear", "points": REPEATS}
    design = np.column_stack([np.ones(48), np.repeat(X, REPEATS)])
    # The fits scatter by σ²(XᵀX)⁻¹, and each posterior adds a t's variance.
    covariance = 0.2**2 * np.linalg.inv(design.T @ design) * (1 + 46 / 44)
    assert_moments(datafree.infer(line_study | on_data(file) | changes), [1, 0.5], covariance, 500)


def test_an_unknown_count_mixes_the_posteriors(line_study, write_table, assert_moments):
    file, weights = write_table(x=X, y=1 + 0.5 * X, error=[0.2] * 8), {3: 0.25, 12: 0.75}
    design = np.column_stack([np.ones(8), X])
    variance = sum(w * 8 * (n - 1) * 0.2**2 / (8 * n - 4) / n for n, w in weights.items())
    result = datafree.infer(line_study | on_data(file) | {"points": weights})
    assert_moments(result, [1, 0.5], variance * np.linalg.inv(design.T @ design), DRAWS / 2)


def test_mixed_noise_agrees_with_a_grid(write_table, assert_moments):
    times = np.linspace(0, 2, 6)
    setting = {"amplitudes": [2, 0], "rates": [2, 1], "sigma1": 0.1, "sigma2": 0.05}
    t, y = decay.measure(Decay(**setting, times=times, repeats=5), np.random.default_rng(0))
    theta, weights = decay.posterior(t, y)
    rows = y.reshape(6, 5)
    study = on_data(write_table(t=times, y=rows.mean(axis=1), error=rows.std(axis=1, ddof=1)))
    study |= {"model": "a * exp(-k * t)", "noise": "mixed", "points": 5, "chains": 2, "steps": 250}
    result = datafree.infer(study | {"parameters": {"a": {"guess": 1}, "k": {"guess": 1}}})
    assert_moments(result, theta @ weights, np.cov(theta, aweights=weights, ddof=0), DRAWS)
    assert result.noise["parameters"] == ["sigma1", "sigma2"]


@pytest.mark.parametrize(("truth", "stated"), [("scatter", True), ("mean", False)])
def test_the_default_band_holds_the_truth(line_study, write_table, truth, stated):
    """Three repeats give noisy weights, and bars of unstated kind may be errors of the mean."""
    rng, rows, held = np.random.default_rng(0), np.column_stack([np.ones(8), X]), []
    for _ in range(60):
        raw = 1 + 0.5 * X[:, None] + 0.2 * rng.standard_normal((8, 3))
        bars = raw.std(axis=1, ddof=1) / np.sqrt(3 if truth == "mean" else 1)
        table = on_data(
            write_table(x=X, y=raw.mean(axis=1), error=bars), bars=truth if stated else None
        )
        result = datafree.infer(
            line_study | table | {"points": 3, "chains": 1, "steps": 20}, cores=1
        )
        low, high = np.quantile(result.samples.to_numpy() @ rows.T, (0.05, 0.95), axis=0)
        held.append(np.mean((low < 1 + 0.5 * X) & (high > 1 + 0.5 * X)))
    assert np.mean(held) == pytest.approx(0.9, abs=3 * np.std(held) / np.sqrt(len(held)))


def test_bars_of_unstated_kind_give_the_band_of_both_readings(line_study, write_table):
    """One row cannot tell the readings apart, so the posterior is their even mixture."""
    table = on_data(write_table(x=[1], y=[2.0], error=[0.3]))
    study = line_study | table | {"model": "a * x", "parameters": {"a": {"guess": 1}}, "points": 9}
    result = datafree.infer(study)
    half = np.ptp(result.samples["a"].quantile([0.05, 0.95])) / 2
    assert student.cdf(half / np.array([0.1, 0.3]), 8).mean() == pytest.approx(0.95, abs=0.004)
    assert "allows for both" in result.notes[0]


def test_a_misfit_and_unequal_bars_are_noted(line_study, write_table):
    file = write_table(x=X, y=X + 2.0 * (X == 4), error=np.where(X == 7, 1.0, 0.1))
    study = line_study | on_data(file) | {"points": 6, "steps": 20, "noise": "additive"}
    notes = " ".join(datafree.infer(study).notes)
    assert "row 5 most of all" in notes
    assert "that of row 8 is 10 times" in notes


def test_guesses_on_a_plateau_still_find_the_fit(write_table):
    x = np.linspace(100, 800, 8)
    file = write_table(x=x, y=240 * -np.expm1(-0.003 * x), error=[1.0] * 8)
    study = {"model": "a * (1 - exp(-k * x))", "parameters": {"a": {"guess": 1}, "k": {"guess": 1}}}
    nominal = check_study(experiment_from(study | on_data(file))).nominal
    assert nominal.theta == pytest.approx([240, 0.003], rel=1e-5)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    mean=st.floats(1e-6, 1e6),
    variation=st.floats(1e-3, 1.0),
    count=st.integers(2, 30),
    lognormal=st.booleans(),
)
def test_every_data_set_has_the_published_mean_and_scatter(mean, variation, count, lognormal):
    means, scatters, counts = np.array([mean]), np.array([mean * variation]), np.array([count])
    rows, prior = [TableRows(counts, scatters, np.ones(1))], SampleSizePrior.of({count: 1.0})
    sampler = RepeatsSampler(
        np.zeros((1, 1)), means, np.ones(1), prior, rows, False, lognormal, True, 0.0, np.zeros(1)
    )
    y = np.array(
        [one.data.y for one in sampler.data_sets_at_size(0, 5, np.random.default_rng(count))]
    )
    y = np.exp(y) if lognormal else y
    assert y.mean(axis=1) == pytest.approx(mean, rel=1e-8)
    assert y.std(axis=1, ddof=1) == pytest.approx(mean * variation, rel=1e-8)
