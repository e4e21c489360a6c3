"""Regressions of every family, against statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers.manual import ROOT
from helpers.printed_fits import fit, study_of
from helpers.simulated_regressions import FAMILIES, simulate
from helpers.spreadsheet import spreadsheet_draws
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import datafree
from datafree.fits.regression.kind import Regression
from datafree.support.moments import correlation

Z = stats.norm.ppf(0.975)
EVENTS, SUBJECTS = np.array([29, 75, 51, 45]), np.array([415, 355, 138, 67])
LEVELS = ["none", "low", "high", "top"]


def band_ratios(result, found):
    rows = found.matrix.to_numpy()
    rows = rows - (found.family == "cox") * rows.mean(axis=0)
    ours, theirs = (
        ((rows @ c) * rows).sum(axis=1) for c in (result.fit_covariance, found.covariance)
    )
    return np.sqrt(ours / theirs)


def with_known_inputs(found):
    study = study_of(found, with_more=False, digits=3)
    columns = found.matrix.drop(columns="const", errors="ignore")
    return study | {"inputs": {name: {"values": x.tolist()} for name, x in columns.items()}}


@pytest.mark.parametrize(
    ("family", "tolerance"),
    [
        *((name, 0.005) for name in ("logistic", "poisson", "quasi_poisson")),
        # Their information depends on the lost outcomes too.
        *((name, 0.08) for name in ("probit", "negative_binomial", "cox")),
    ],
)
def test_known_inputs_give_the_covariance_of_statsmodels(family, tolerance):
    found, _ = simulate(family, np.random.default_rng(2))
    result = datafree.infer(with_known_inputs(found))
    assert band_ratios(result, found) == pytest.approx(1, abs=tolerance)
    assert result.sd == pytest.approx(np.sqrt(np.diag(found.covariance)), rel=0.03)


@pytest.mark.parametrize("family", ["logistic", "negative_binomial", "cox"])
def test_the_stated_range_holds_the_band_of_the_lost_subjects(family):
    found, _ = simulate(family, np.random.default_rng(3))
    result = datafree.infer(study_of(found, with_more=True))
    stated, truth = result.open["band_width"], 1 / band_ratios(result, found)
    assert np.mean((stated["low"] < truth) & (truth < stated["high"])) > 0.85
    assert np.median(np.abs(np.log(truth))) < 0.05


def crude_table(order=range(4), **keys):
    """Unadjusted odds ratios, whose covariance is Woolf's."""
    variances, odds = 1 / EVENTS + 1 / (SUBJECTS - EVENTS), EVENTS / (SUBJECTS - EVENTS)
    spreads = Z * np.sqrt(variances[1:] + variances[0])
    ratios = odds[1:, None] / odds[0] * np.exp(np.outer(spreads, [0, -1, 1]))
    study = {
        "family": "logistic",
        "model": " + ".join(f"b_{level} * dose_{level}" for level in LEVELS[1:]),
        "coverage": "95%",
        "inputs": {"dose": {"categories": {LEVELS[k]: int(SUBJECTS[k]) for k in order}}},
        "parameters": {
            f"b_{level}": {"ratio": "{:.2f} ({:.2f}–{:.2f})".format(*row)}
            for level, row in zip(LEVELS[1:], ratios, strict=True)
        },
    }
    return study | keys, np.diag(variances[1:]) + variances[0]


@settings(max_examples=4)
@given(st.permutations(range(4)), st.booleans())
def test_odds_ratios_against_one_reference_share_its_variance(order, has_events):
    study, woolf = crude_table(
        order, **{"fit": {"events": int(EVENTS.sum())}} if has_events else {}
    )
    assert datafree.infer(study).fit_covariance == pytest.approx(woolf, rel=0.02)


def test_ten_million_subjects_scale_the_covariance():
    study, woolf = crude_table()
    shares = {k: f"{100 * n / SUBJECTS.sum():.2f}%" for k, n in zip(LEVELS, SUBJECTS, strict=True)}
    scaled = woolf * SUBJECTS.sum() / 10**7
    values = np.log(EVENTS / (SUBJECTS - EVENTS))
    parameters = {
        name: {"value": f"{value - values[0]:.5f}", "standard_error": f"{error:.3g}"}
        for name, value, error in zip(
            study["parameters"], values[1:], np.sqrt(np.diag(scaled)), strict=True
        )
    }
    study |= {"inputs": {"dose": {"categories": shares}}, "points": 10**7, "parameters": parameters}
    assert datafree.infer(study).fit_covariance == pytest.approx(scaled, rel=0.02)


def wages(rng, points=400):
    table = pd.DataFrame({"job": rng.choice(["a", "b", "c"], points, p=[0.2, 0.3, 0.5])})
    table["years"] = 12 + 2 * (table.job == "c") + rng.normal(0, 2.5, points)
    y = 0.05 * table.years + 0.2 * (table.job == "b") + rng.normal(0, 0.5, points)
    return fit("least_squares", table, y.to_numpy())


@pytest.mark.parametrize("key", ["t", "p_value"])
def test_a_test_statistic_stands_in_for_a_bar(key):
    found = wages(np.random.default_rng(0))
    study, errors = study_of(found, with_more=True), np.sqrt(np.diag(found.covariance))
    for entry, t in zip(study["parameters"].values(), found.values / errors, strict=True):
        p = 2 * stats.t.sf(abs(t), len(found.y) - len(errors))
        del entry["standard_error"]
        entry[key] = f"{t:.2f}" if key == "t" else f"{p:.3f}" if p > 0.001 else "<0.001"
    result = datafree.infer(study)
    assert np.sqrt(np.diag(result.fit_covariance)) == pytest.approx(errors, rel=0.04)


def test_quartiles_and_an_adjusted_r_squared_serve_as_their_plain_forms_do():
    found = wages(np.random.default_rng(1))
    study, (first, median, third) = (
        study_of(found, False),
        found.table.years.quantile([0.25, 0.5, 0.75]),
    )
    study["inputs"]["years"] = {
        "median": f"{median:.1f}",
        "quartiles": [f"{first:.1f}", f"{third:.1f}"],
    }
    adjusted = 1 - (1 - found.statistics["r_squared"]) * 399 / 396
    result = datafree.infer(study | {"fit": {"adjusted_r_squared": f"{adjusted:.3f}"}})
    assert np.median(np.abs(np.log(band_ratios(result, found)))) < 0.05
    assert result.open["residual_sd"]["median"] == pytest.approx(
        found.statistics["residual_sd"], 0.03
    )


@settings(max_examples=3)
@given(st.sampled_from([1e-6, 1e5]), st.sampled_from([True, False]))
def test_an_inputs_unit_changes_no_correlation(unit, is_described):
    def correlations(unit):
        rng = np.random.default_rng(0)
        x = rng.normal(50, 10, 500)
        y = rng.random(500) < 1 / (1 + np.exp(4 - 0.06 * x))
        found = fit("logistic", pd.DataFrame({"x": x}), 1.0 * y)
        found = found._replace(
            table=found.table * unit,
            values=found.values / [1, unit],
            covariance=found.covariance / np.outer([1, unit], [1, unit]),
        )
        study = study_of(found, with_more=True, digits=3)
        result = datafree.infer(study if is_described else study | {"inputs": {"x": {}}})
        return result.fit_correlation["mean"][0][1], correlation(found.covariance)[0, 1]

    ours, truth = correlations(unit)
    assert ours == pytest.approx(truth, abs=0.003)


def test_a_curve_with_categories_follows_its_ridge():
    def band(model, first):
        inputs = {"T": {"range": [900, 1000]}, "gas": {"categories": {"Ar": 15, "N2": 15}}}
        parameters = first | {"E": "15000(1930)", "b": "0.100(130)"}
        study = {"model": model, "noise": "lognormal", "inputs": inputs, "parameters": parameters}
        samples = datafree.infer(study).samples
        ln_a = samples.lnA if "lnA" in samples else np.log(samples.A)
        return np.quantile(ln_a - samples.E / 950, (0.05, 0.95))

    plain = band(
        "A * exp(b * gas_N2 - E / T)", {"A": {"value": "1.000e13", "standard_error": "2.03e13"}}
    )
    logarithmic = band("exp(lnA + b * gas_N2 - E / T)", {"lnA": "29.9336(20300)"})
    assert plain == pytest.approx(logarithmic, abs=0.05 * np.ptp(logarithmic))


@pytest.mark.parametrize("slip", ["half-widths", "half of the subjects"])
def test_numbers_that_no_subjects_give_are_refused_with_the_kind_of_fit(slip):
    study, woolf = crude_table(fit={"events": int(EVENTS.sum())})
    if slip == "half-widths":
        for entry, variance in zip(study["parameters"].values(), np.diag(woolf), strict=True):
            entry |= {
                "ratio": entry["ratio"].split()[0],
                "standard_error": f"{Z * variance**0.5:.2f}",
            }
    else:
        study["inputs"]["dose"]["categories"] = dict(
            zip(LEVELS, map(int, SUBJECTS // 2), strict=True)
        )
        study["fit"]["events"] //= 2
    result = datafree.infer(study)
    assert result.verdict == "inconsistent"
    assert "another `family`" in " ".join(result.reasons)


def test_the_first_lines_say_what_was_presumed():
    dummies = {name: {"levels": [0, 1], "counts": [70, 30]} for name in ("u", "v")}
    parameters = {"a": "1.00(15)", "b": "1.00(23)", "c": "1.00(23)"}
    study = {"model": "a + b * u + c * v", "inputs": dummies, "parameters": parameters}
    first, second, *_ = datafree.infer(study).experiment["presumed"]
    assert "least-squares fit, with independent points" in first
    assert "u, v overlap, unless" in second
    assert "`categories`" in second


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"family": "mixed"}, "family: 'mixed' is not supported.*ask its authors"),
        ({"family": "GEE"}, "family: 'gee' is not supported"),
        ({"robust": True}, "robust: is not supported"),
        ({"family": "logistc"}, "family: should be one of"),
        ({"fit": {"r_squared": 0.2}}, "fit.r_squared: is no statistic of a logistic"),
        ({"fit": {"events": 2000}}, "fit.events: there are more events"),
        ({"noise": "lognormal"}, "noise: goes with least squares"),
        ({"method": "paper"}, "method: this needs whole data sets"),
        ({"points": 1000}, "inputs.dose.categories: they add up to 975"),
        ({"inputs": {"dose": {"categories": dict.fromkeys(LEVELS, "20%")}}}, "add up to 80"),
        ({"family": None}, "parameters.b_low: is a ratio, so say what kind of fit"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, message):
    with pytest.raises(datafree.InputError, match=message):
        datafree.infer(crude_table(**keys)[0])


@pytest.mark.parametrize("odds_ratio", [1.0335, 1.0262, 0.9738, 1.0150])
def test_a_ratio_that_equals_an_end_of_its_interval_gets_its_true_error(odds_ratio):
    """The bar on age is near 0.004, so two decimals print it as 1.03 (1.03–1.04) or the like."""
    age = np.random.default_rng(0).normal(55, 10, 3000)
    risks = 1 / (1 + 2 * odds_ratio ** (55 - age))
    rows = np.column_stack([np.ones(len(age)), age])
    error = np.sqrt(np.linalg.inv(rows.T * (risks * (1 - risks)) @ rows)[1, 1])
    ratio, low, high = (f"{x:.2f}" for x in odds_ratio * np.exp(Z * error * np.array([0, -1, 1])))
    assert ratio in (low, high)
    row = {"term": "age", "mean": f"{age.mean():.1f}", "sd": f"{age.std():.2f}"}
    study = {"family": "logistic", "coverage": "95%", "points": len(age)}
    study |= {"regression": [row | {"ratio": ratio, "low": low, "high": high}]}
    result = datafree.infer(study | {"fit": {"events": round(risks.sum())}}, cores=1)
    assert result.sd[0] == pytest.approx(error, rel=0.1)
    assert not result.unusual


def test_more_subjects_than_the_limit_are_refused_by_it():
    categories = dict.fromkeys(LEVELS, 500_000_000)
    with pytest.raises(
        datafree.InputError, match=r"inputs.dose: .* at most 1,000,000,000 subjects"
    ):
        datafree.infer(crude_table(inputs={"dose": {"categories": categories}})[0])


@pytest.fixture
def solved_by_tilting(monkeypatch):
    monkeypatch.setattr(Regression, "suits", classmethod(lambda *_: True))


def test_a_curve_that_says_it_had_no_intercept_stays_a_curve():
    study = yaml.safe_load((ROOT / "examples/nist/study.yaml").read_text())
    plain, stated = (datafree.infer(study | keys, cores=1) for keys in ({}, {"intercept": "none"}))
    assert stated.samples.equals(plain.samples)


def test_a_singular_design_does_not_end_its_batch(solved_by_tilting):
    """Some designs for Gauss1, of NIST's Statistical Reference Datasets, are singular."""
    values = [
        98.778211,
        0.010497277,
        100.48991,
        67.481111,
        23.129773,
        71.994503,
        178.99805,
        18.389389,
    ]
    errors = ["0.58", "1.1e-4", "0.59", "1.0e-1", "0.17", "0.63", "0.12", "0.20"]
    study = {
        "model": "b1*exp(-b2*x) + b3*exp(-(x-b4)^2/b5^2) + b6*exp(-(x-b7)^2/b8^2)",
        "inputs": {"x": {"range": [1.0, 250.0]}},
        "points": 250,
        "parameters": {
            f"b{k}": {"value": value, "standard_error": error}
            for k, (value, error) in enumerate(zip(values, errors, strict=True), start=1)
        },
    }

    def curve(b):
        x = np.linspace(1, 250, 250)
        peaks = (
            height * np.exp(-(((x - at) / width) ** 2)) for height, at, width in (b[2:5], b[5:])
        )
        return b[0] * np.exp(-b[1] * x) + sum(peaks)

    slopes = optimize.approx_fprime(values, curve, 1e-7 * np.array(values))
    found = correlation(np.array(datafree.infer(study, cores=1).fit_covariance))
    assert found == pytest.approx(correlation(np.linalg.inv(slopes.T @ slopes)), abs=0.15)


def test_two_peaks_as_a_regression_give_the_correlations_of_their_points(solved_by_tilting):
    x, values = np.linspace(1, 250, 250), [100, 67, 12, 72, 179, 9]
    shapes = [
        ((x - centre) / width, height, width)
        for height, centre, width in np.reshape(values, (2, 3))
    ]
    slopes = np.column_stack(
        [
            np.exp(-(u**2)) * each
            for u, h, w in shapes
            for each in (1, 2 * h * u / w, 2 * h * u**2 / w)
        ]
    )
    covariance = 2.5**2 * np.linalg.inv(slopes.T @ slopes)
    errors = np.sqrt(np.diag(covariance))
    study = {
        "model": "a * exp(-((x - b) / c)^2) + d * exp(-((x - e) / f)^2)",
        "inputs": {"x": {"range": [1, 250]}},
        "points": 250,
        "parameters": {
            name: {"value": f"{value:.3f}", "standard_error": f"{error:.2g}"}
            for name, value, error in zip("abcdef", values, errors, strict=True)
        },
    }
    found = correlation(np.array(datafree.infer(study, cores=1).fit_covariance))
    assert found == pytest.approx(correlation(covariance), abs=0.15)


@pytest.mark.parametrize("family", [*FAMILIES, "least_squares"])
def test_the_recipe_for_a_spreadsheet_gives_the_samples_band(family, tmp_path):
    rng = np.random.default_rng(4)
    found = wages(rng, 40) if family == "least_squares" else simulate(family, rng)[0]
    result, rows = datafree.infer(study_of(found, with_more=False)), found.matrix.to_numpy()[:40]
    assert result.normal_form["parameters"] == result.parameters
    recipe, samples = (
        np.quantile(rows @ draws.to_numpy().T, [0.05, 0.95], axis=1)
        for draws in (spreadsheet_draws(result, tmp_path), result.samples)
    )
    assert (np.abs(recipe - samples) < 0.05 * np.ptp(samples, axis=0)).all()


@pytest.mark.parametrize("risk", [0.12, 0.85])
def test_without_the_events_a_predicted_risk_may_be_rare_or_common(risk):
    """One 0/1 input with an odds ratio of 1, whose bar is the same for a risk and for 1 less it."""
    error = np.sqrt(2 / (500 * risk * (1 - risk)))
    study = {
        "family": "logistic",
        "model": "b * exposed",
        "inputs": {"exposed": {"levels": [0, 1], "counts": [500, 500]}},
        "parameters": {"b": {"value": "0.000", "standard_error": f"{error:.3f}"}},
    }
    low, _, high = datafree.infer(study).predict(exposed=0).to_numpy()[0]
    assert low < risk < high
    low, _, high = (
        datafree.infer(study | {"fit": {"events": round(1000 * risk)}})
        .predict(exposed=0)
        .to_numpy()[0]
    )
    assert risk - 0.04 < low < risk < high < risk + 0.04
