"""Mixed models, against statsmodels, quadrature and the closed forms of a balanced design."""

import copy

import numpy as np
import pytest
from helpers.simulated_groups import simulate_mixed
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import datafree

COUNT, DAYS, SIGMA, TAU = 8, np.arange(5.0), 2.0, 3.0


def band_ratios(result, found):
    rows = found.matrix.to_numpy()
    ours, theirs = (
        ((rows @ c) * rows).sum(axis=1) for c in (result.fit_covariance, found.covariance)
    )
    return np.sqrt(ours / theirs)


def balanced(unit=1.0, zero=0.0):
    """Two arms of four patients, each seen on five days. Gives the study and its covariance."""
    days, treated = unit * np.tile(DAYS, COUNT) + zero, np.repeat([0.0, 1.0], 20)
    x = np.column_stack([np.ones(40), days, treated])
    marginal = SIGMA**2 * np.eye(40) + TAU**2 * np.kron(np.eye(COUNT), np.ones((5, 5)))
    covariance = np.linalg.inv(x.T @ np.linalg.solve(marginal, x))
    values = {"b0": 20 - 1.5 * zero / unit, "b_days": 1.5 / unit, "b_treated": -4.0}
    errors = np.sqrt(np.diag(covariance))
    study = {
        "model": "b0 + b_days * days + b_treated * treated",
        "groups": {"count": COUNT, "random": {"b0": "3.000"}},
        "inputs": {
            "days": {"levels": days[:5].tolist(), "counts": [COUNT] * 5, "varies": "scheduled"},
            "treated": {"levels": [0, 1], "counts": [20, 20], "varies": "between"},
        },
        "fit": {"residual_sd": "2.000"},
        "parameters": {
            name: {"value": f"{value:.7e}", "standard_error": f"{error:.2e}"}
            for (name, value), error in zip(values.items(), errors, strict=True)
        },
    }
    return study, covariance


@pytest.fixture(scope="module")
def trial():
    return datafree.infer(balanced()[0])


@settings(max_examples=3)
@given(st.sampled_from([1.0, 1e-3, 24.0]), st.sampled_from([0.0, -2.0, 2000.0]))
def test_a_balanced_design_has_its_covariance_in_any_unit_and_from_any_zero(unit, zero):
    study, covariance = balanced(unit, zero * unit)
    result = datafree.infer(study)
    rows = np.array([[1, unit * (day + zero), arm] for day in DAYS for arm in (0, 1)])
    ours, exact = (((rows @ c) * rows).sum(axis=1) for c in (result.fit_covariance, covariance))
    assert np.sqrt(ours / exact) == pytest.approx(1, abs=0.015)


def test_each_contrast_has_the_degrees_of_freedom_of_its_own_stratum(trial):
    errors = np.sqrt(np.diag(balanced()[1]))[1:]
    widths = np.subtract(trial.quantiles["0.95"], trial.quantiles["0.05"])[1:] / (2 * errors)
    assert widths == pytest.approx(stats.t.ppf(0.95, [31, COUNT - 2]), rel=0.025)


def test_a_new_group_adds_its_random_effect_and_the_residual_to_the_typical_one(trial):
    typical, new = (trial.predict(days=2, treated=1, new=new).iloc[0] for new in (False, True))
    assert typical[0.5] == pytest.approx(19, abs=0.1) == new[0.5]
    of_mean = (TAU**2 + SIGMA**2 / 5) / 4
    sd = np.sqrt(of_mean + TAU**2 + SIGMA**2)
    assert stats.norm.ppf(0.95) < (new[0.95] - new[0.05]) / (2 * sd) < stats.t.ppf(0.95, COUNT - 2)


def test_a_stored_mixed_model_predicts_as_before(trial, tmp_path):
    trial.save(tmp_path / "out")
    again = datafree.load(tmp_path / "out")
    expected = trial.predict(days=4, treated=0, new=True).to_numpy()
    assert again.predict(days=4, treated=0, new=True).to_numpy() == pytest.approx(expected, 1e-4)
    assert "40 points in 8 groups" in str(again)


def test_the_bars_show_how_the_inputs_vary_where_the_study_does_not_say():
    study, covariance = balanced()
    for entry in study["inputs"].values():
        del entry["varies"]
    result = datafree.infer(study)
    assert result.fit_correlation["mean"][0][2] == pytest.approx(-0.68, abs=0.06)
    assert np.sqrt(np.diag(result.fit_covariance) / np.diag(covariance)) == pytest.approx(1, 0.02)
    assert "days, treated may vary between or within groups" in str(result)


def test_listed_values_without_their_groups_give_the_same_covariance():
    study, covariance = balanced()
    study["inputs"] = {
        "days": {"values": np.tile(DAYS, COUNT).tolist(), "varies": "scheduled"},
        "treated": {"values": [0] * 20 + [1] * 20, "varies": "between"},
    }
    found = np.array(datafree.infer(study | {"points": 40}).fit_covariance)
    scales = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    assert found / scales == pytest.approx(covariance / scales, abs=0.015)


def with_known_inputs(study, found, groups):
    inputs = {name: {"values": column.tolist()} for name, column in found.table.items()}
    return study | {"inputs": inputs, "groups": study["groups"] | {"values": groups.tolist()}}


@pytest.mark.parametrize("seed", range(4))
def test_known_inputs_give_the_covariance_of_statsmodels_within_the_rounding(seed):
    study, found, _, groups = simulate_mixed("least_squares", np.random.default_rng(seed), digits=3)
    result = datafree.infer(with_known_inputs(study, found, groups))
    assert band_ratios(result, found) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_known_inputs_give_about_the_covariance_of_the_exact_likelihood(family):
    study, found, _, groups = simulate_mixed(family, np.random.default_rng(0))
    result = datafree.infer(with_known_inputs(study, found, groups))
    assert np.median(np.abs(np.log(band_ratios(result, found)))) < 0.04


@pytest.mark.parametrize("family", ["least_squares", "logistic", "poisson"])
def test_the_stated_range_holds_the_band_of_the_lost_groups(family):
    study, found, *_ = simulate_mixed(family, np.random.default_rng(1))
    result = datafree.infer(study)
    stated, truth = result.open["band_width"], 1 / band_ratios(result, found)
    assert np.mean((stated["low"] < truth) & (truth < stated["high"])) > 0.85
    assert np.median(np.abs(np.log(truth))) < 0.05


def test_a_new_group_of_a_logistic_model_has_a_probability_and_needs_the_sd():
    study = simulate_mixed("logistic", np.random.default_rng(0))[0]
    subject = {"time": 1, "treated": 0, "age": 50, "dose": 0}
    result = datafree.infer(study)
    typical, new = (result.predict(subject, new=new).iloc[0].to_numpy() for new in (False, True))
    logits, sd = np.log(typical / (1 - typical)), float(study["groups"]["random"]["b_const"])
    spread = np.hypot(np.ptp(logits) / 2, stats.norm.ppf(0.95) * sd)
    assert new == pytest.approx(expit(logits[1] + spread * np.array([-1, 0, 1])), abs=0.015)

    del study["groups"]["random"]
    without = datafree.infer(study)
    assert without.predict(subject).iloc[0].to_numpy() == pytest.approx(typical, abs=0.015)
    with pytest.raises(datafree.InputError, match=r"a new group needs .* `groups.random`"):
        without.predict(subject, new=True)


def test_bars_that_ignore_the_groups_are_not_taken_for_a_mixed_model():
    study = balanced()[0]
    study["parameters"]["b_treated"]["standard_error"] = "0.63"
    result = datafree.infer(study)
    assert result.verdict == "inconsistent"
    assert "a linear mixed model with independent groups" in str(result)


def test_two_trials_combine_as_their_inverse_variances_say():
    study = balanced()[0]
    both = datafree.infer({"experiments": {"a": study, "b": study}, "systematic": "none"})
    alone = np.sqrt(balanced()[1][1, 1])
    assert both.sd[both.parameters.index("b_days")] == pytest.approx(alone / np.sqrt(2), rel=0.08)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": {"count": 8}}, r"groups.random: is missing. A linear mixed"),
        ({"fit": {}}, r"fit.residual_sd: is missing"),
        ({"groups": {"random": {"b0": 3}}}, r"groups.count: is missing"),
        ({"groups": {"count": 40, "random": {"b0": 3}}}, r"below the 40 points"),
        ({"groups": {"count": 8, "random": {"b9": 3}}}, r"groups.random.b9: is not one of b0"),
        ({"groups": {"count": 8, "random": {"b0": -3}}}, r"an sd cannot be negative"),
        ({"groups": {"count": 8, "correlations": [["b0", "b_days", 0.1]]}}, r"under `random`"),
        ({"groups": {"values": [1, 1, 2], "random": {"b0": 3}}}, r"inputs.days: needs 3 `values`"),
        ({"groups": [{"count": 8}, {"count": 2}]}, r"several grouping factors are not supported"),
        ({"groups": {"ward": {"count": 2}, "patient": {"count": 8}}}, r"Crossed or nested"),
        ({"groups": {"count": 8, "matched": True}}, r"`family` of matched sets can be logistic"),
        ({"groups": None}, r"inputs.days.varies: goes only with `groups`"),
        ({"family": "cox", "fit": {}}, r"`family` of a mixed model can be .*, but not cox"),
        ({"family": "gee"}, r"'gee' is not supported"),
        ({"cluster": "patient"}, r"cluster: is not supported"),
        ({"weights": "1 / days"}, r"weights: a linear mixed model is supported with equal"),
        ({"fit": {"residual_sd": 2, "r_squared": 0.4}}, r"is no statistic of a linear mixed"),
    ],
)
def test_what_cannot_be_recovered_is_refused_by_name(change, message):
    with pytest.raises(datafree.InputError, match=message):
        datafree.infer(copy.deepcopy(balanced()[0]) | change)


@pytest.mark.parametrize("freedom", [COUNT - 2, np.inf])
def test_an_interval_may_have_had_any_degrees_of_freedom(freedom):
    study, covariance = balanced()
    half = stats.t.ppf(0.975, freedom) * np.sqrt(covariance[2, 2])
    study["parameters"]["b_treated"] = {"value": "-4.00", "plus_minus": f"{half:.2f}"}
    result = datafree.infer(study | {"coverage": "95%"})
    assert result.fit_covariance[2][2] == pytest.approx(covariance[2, 2], rel=0.05)
