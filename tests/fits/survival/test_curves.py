"""Survival curves, against closed forms and the fits of R and lifelines."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers.simulated_trials import CURVES, fitted, mistyped, trial
from helpers.spreadsheet import spreadsheet_draws
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import datafree
from datafree.fits.survival.follow_up import FollowUp
from datafree.study import survival_curves
from datafree.support.errors import InputError
from datafree.support.moments import correlation

pytestmark = pytest.mark.slow

FORMULAS = {
    " ".join(curve).removesuffix(", hazard"): curve.formula("b*arm")
    for curve in survival_curves.CURVES
}
FITS = yaml.safe_load(Path(__file__).with_name("survival_fits.yaml").read_text())
WEIBULL = "survreg weibull"


def as_printed(name):
    fit, parameters = FITS[name], {}
    for (key, value), error in zip(fit["values"].items(), fit["errors"], strict=True):
        parameters[key] = {"value": f"{value:.3f}", "standard_error": f"{error:.3f}"}
        if name.startswith("flexsurv"):
            reach = stats.norm.ppf([0.025, 0.975]) * error
            ends = value * np.exp(reach) if key in fit.get("logs", []) else value + reach
            interval = [f"{end:.4f}" for end in ends]
            parameters[key] = {"value": f"{value:.4f}", "interval": interval, "coverage": "95%"}
    arm = {"arm": {"levels": [0, 1], "counts": [315, 304]}} if "b" in parameters else {}
    return {
        "family": "survival",
        "model": FORMULAS[name],
        "points": 619,
        "inputs": {"t": {"range": [0, 9.06]}} | arm,
        "fit": {"events": 291},
        "parameters": parameters,
    }


def one_arm(form, plan):
    arm = np.zeros(400, int)
    lives = trial(plan, arm, np.random.default_rng(0))
    return fitted(CURVES[form].replace(" + b*arm", ""), *lives, arm)["study"]


@pytest.fixture(scope="module")
def weibull():
    return datafree.infer(as_printed(WEIBULL) | {"horizon": 5}, cores=1)


@pytest.mark.parametrize("name", sorted(FORMULAS.keys() | FITS.keys()))
def test_each_formula_gives_its_package_s_curve(name):
    known = vars(np) | vars(special) | FITS[name]["values"] | {"t": np.array([1, 5, 20]), "arm": 1}
    curve = eval(FORMULAS[name].replace("^", "**"), known)
    assert curve == pytest.approx(FITS[name]["survival"], rel=2e-5)


@pytest.mark.parametrize("name", [WEIBULL, "flexsurv gengamma"])
def test_a_printed_fit_gives_its_package_s_correlations(name):
    result = datafree.infer(as_printed(name), cores=1)
    found = correlation(np.array(result.fit_covariance))
    assert found[np.triu_indices(len(found), 1)] == pytest.approx(
        FITS[name]["correlations"], abs=0.05
    )


@pytest.mark.parametrize("form", ["weibull", "gompertz"])
@pytest.mark.parametrize("plan", ["one_day", "early_losses"])
def test_one_arm_under_proportional_hazards_has_a_closed_form(form, plan):
    """The information on ln(rate) is the number of events, whatever the censoring."""
    study = one_arm(form, plan)
    covariance = np.array(datafree.infer(study, cores=1).fit_covariance)
    expected = 1 - 1 / (study["fit"]["events"] * covariance[0, 0])
    assert correlation(covariance)[0, 1] ** 2 == pytest.approx(expected, abs=0.01)


def test_mistyped_numbers_are_refused():
    for study in mistyped(as_printed(WEIBULL)).values():
        assert datafree.infer(study, cores=1).verdict != "consistent"


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.sampled_from([stats.weibull_min, stats.fisk, stats.lognorm, stats.gamma]),
    st.floats(0.5, 3),
    st.floats(0.3, 10),
)
def test_lifetimes_match_scipy_s(law, shape, scale):
    lives = law(shape, scale=scale)
    found = FollowUp("t", 2.0, 1.5, []).lifetimes(lambda t: lives.sf(t)[:, None])[:, 0]
    mean = np.inf if law is stats.fisk and shape <= 1 else lives.mean()
    expected = [lives.median(), integrate.quad(lives.sf, 0, 1.5)[0], mean]
    assert found == pytest.approx(expected, rel=2e-3)


def test_the_gain_is_the_difference_of_the_arms_means(weibull):
    intercept, b, log_scale = weibull.samples.to_numpy().T
    gains = np.exp(intercept) * np.expm1(b) * special.gamma(1 + np.exp(log_scale))
    found = weibull.survival["arms"][1]["difference"]["mean"]
    expected = np.quantile(gains, [0.5, 0.025, 0.975])
    assert [found[key] for key in ("value", "low", "high")] == pytest.approx(
        expected, abs=0.2 * gains.std()
    )


def test_the_unit_of_time_changes_nothing(weibull):
    study = as_printed(WEIBULL)
    study["inputs"]["t"] = {"range": [0, 9060]}
    intercept = study["parameters"]["intercept"]
    intercept["value"] = f"{float(intercept['value']) + np.log(1000):.3f}"
    found = datafree.infer(study, cores=1).fit_covariance
    assert np.array(found) == pytest.approx(np.array(weibull.fit_covariance), rel=0.02, abs=1e-5)


@pytest.mark.parametrize("start", [0, 4])
def test_a_new_subject_s_lifetime_matches_simulated_ones(weibull, start):
    intercept, b, log_scale = weibull.samples.to_numpy().T
    waits = np.random.default_rng(0).exponential(size=(1_000_000 // len(b), len(b)))
    lives = np.exp(intercept + b) * waits ** np.exp(log_scale)
    expected = np.quantile(lives[lives > start], [0.05, 0.5, 0.95])
    found = weibull.predict(t=start, arm=1, new=True).to_numpy()[0]
    assert found == pytest.approx(expected, rel=0.015)


def test_two_equal_trials_halve_the_covariance(weibull):
    trials = {"first": as_printed(WEIBULL), "second": as_printed(WEIBULL)}
    both = datafree.infer({"experiments": trials, "systematic": "none"}, cores=1)
    assert 2 * np.cov(both.samples.T) == pytest.approx(np.cov(weibull.samples.T), rel=0.1, abs=2e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": f"1 - {FORMULAS[WEIBULL]}"}, "model: must be the survival"),
        ({"fit": {"events": 700}}, "events.*(619|subjects)"),
        ({"adjusted_for": 2}, "needs all of its fit's parameters"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        datafree.infer(as_printed(WEIBULL) | change, cores=1)


@pytest.mark.parametrize("by_interval", [False, True])
@pytest.mark.parametrize("name", sorted(FORMULAS))
def test_the_recipe_for_a_spreadsheet_gives_the_samples_band(name, by_interval, tmp_path):
    fit, parameters = FITS[name], {}
    for (key, value), error in zip(fit["values"].items(), fit["errors"], strict=True):
        is_logarithm, reach = key in fit.get("logs", []), stats.norm.ppf([0.025, 0.975]) * error
        ends = value * np.exp(reach) if is_logarithm else value + reach
        bar = {"standard_error": f"{error * value if is_logarithm else error:.4f}"}
        bar = {"interval": [f"{end:.4f}" for end in ends]} if by_interval else bar
        parameters[key] = {"value": f"{value:.4f}"} | bar
    study = as_printed(name) | {"parameters": parameters, "coverage": "95%", "steps": 100}
    result, times = datafree.infer(study, cores=1), np.array([[0.5], [2], [5], [9], [27]])
    bands = []
    for draws in (spreadsheet_draws(result, tmp_path), result.samples):
        known = vars(np) | vars(special) | {key: np.array(draws[key]) for key in draws}
        curves = eval(FORMULAS[name].replace("^", "**"), known | {"t": times, "arm": 1})
        assert curves.min() >= 0 and curves.max() <= 1
        bands.append(np.quantile(curves, [0.05, 0.95], axis=1))
    assert (np.abs(bands[0] - bands[1]) < 0.05 * np.ptp(bands[1], axis=0)).all()
