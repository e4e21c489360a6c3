"""Predictions, contrasts, trends and files of a regression, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import datafree

NAMES, DOSES = ["never", "light", "very heavy"], np.array([2.0, 10.0, 40.0])
COUNTS, EVENTS = np.array([400, 300, 200]), np.array([40, 60, 90])
ROWS = np.array([[1.0, 0, 0], [1, 1, 0], [1, 0, 1]])
OUTCOMES = np.hstack([np.arange(n) < events for n, events in zip(COUNTS, EVENTS, strict=True)])
FIT = sm.GLM(1.0 * OUTCOMES, ROWS.repeat(COUNTS, axis=0), sm.families.Binomial()).fit()
PARAMETERS = {
    name: {"value": f"{value:.4f}", "standard_error": f"{error:.4f}"}
    for name, value, error in zip(["b0", "b1", "b2"], FIT.params, FIT.bse, strict=True)
}
USE = {"categories": dict(zip(NAMES, COUNTS.tolist(), strict=True)), "doses": DOSES.tolist()}
STUDY = {
    "family": "logistic",
    "model": "b0 + b1 * use_light + b2 * use_very_heavy",
    "output": "risk of <b>relapse</b>",
    "inputs": {"use": USE | {"label": "tobacco (g/day)"}},
    "fit": {"events": int(EVENTS.sum())},
    "parameters": PARAMETERS,
}
RISKS = FIT.get_prediction(ROWS).conf_int(alpha=0.1)


@pytest.fixture(scope="module")
def result():
    return datafree.infer(STUDY, cores=1)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    result.save(path := tmp_path_factory.mktemp("regression"))
    return path


def test_predictions_are_risks_however_categories_are_given(result, folder):
    named = result.predict(use=NAMES)
    assert list(named.index) == NAMES
    assert named[[0.05, 0.95]].to_numpy() == pytest.approx(RISKS, rel=0.01)
    for other in (
        result.predict(use_light=[0, 1, 0], use_very_heavy=[0, 0, 1]),
        datafree.load(folder).predict(pd.DataFrame({"use": pd.Categorical(NAMES), "id": 1})),
    ):
        assert other.to_numpy() == pytest.approx(named.to_numpy())


def test_an_unprinted_intercept_is_in_the_prediction():
    slopes = {name: PARAMETERS[name] for name in ("b1", "b2")}
    study = STUDY | {"model": "b1 * use_light + b2 * use_very_heavy", "parameters": slopes}
    risks = datafree.infer(study, cores=1).predict(use=NAMES, quantiles=[0.05, 0.95])
    assert risks.to_numpy() == pytest.approx(RISKS, rel=0.02)


@pytest.mark.parametrize("family", ["cox", "logistic"])
def test_no_level_is_predicted_from_a_mean_subject_who_is_unknown(family):
    row = {"term": "age", "estimate": "0.0275", "standard_error": "0.0059"}
    study = {"family": family, "regression": [row], "points": 420, "fit": {"events": 170}}
    with pytest.raises(datafree.InputError, match="nothing is known of age"):
        datafree.infer(study, cores=1).predict(age=70)


def test_a_python_function_takes_categories():
    def model(use_never, use_light, use_very_heavy, b0, b1, b2):
        return b0 + b1 * use_light + b2 * use_very_heavy

    found = datafree.infer(STUDY | {"model": model}, cores=1)
    assert found.coefficients == ["b1", "b2"]
    assert found.predict(use=NAMES)[[0.05, 0.95]].to_numpy() == pytest.approx(RISKS, rel=0.03)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"use": "some"}, "use is one of never, light, very heavy, not 'some'"),
        ({"use_light": 1}, "give either use"),
        ({"use": "light", "use_light": 1}, "give either use"),
        ({"use_light": 1, "use_very_heavy": 1}, "must add up to 1"),
        ({"use": "light", "age": 1}, "inputs are use, but was given use, age"),
    ],
)
def test_bad_categories_are_named(result, given, cause):
    with pytest.raises(datafree.InputError, match=cause):
        result.predict(**given)


def test_contrasts_and_derived_formulas(result):
    peer = FIT.t_test([0, -1, 1])
    pair = result.contrasts[0]["pairs"][-1]
    assert (pair["category"], pair["against"]) == ("very heavy", "light")
    assert pair["standard_error"] == pytest.approx(peer.sd.item(), rel=0.005)
    assert [pair["low"], pair["high"]] == pytest.approx(peer.conf_int()[0], abs=0.015)
    derived = result.derive({"ratio": "exp(abs(b2 - b1)) * 2.5"}, quantiles=[0.025, 0.975])
    assert list(derived.loc["ratio"]) == pytest.approx(2.5 * np.exp(peer.conf_int()[0]), rel=0.015)
    with pytest.raises(datafree.InputError, match="'b3'"):
        result.derive("b3")


def test_the_trend_is_generalised_least_squares(result):
    peer = sm.GLS(FIT.params[1:], DOSES[1:] - DOSES[0], FIT.cov_params()[1:, 1:]).fit()
    trend = result.contrasts[0]["trend"]
    assert trend["value"] == pytest.approx(peer.params[0], rel=0.005)
    error = np.sqrt(peer.normalized_cov_params.item())
    assert trend["standard_error"] == pytest.approx(error, rel=0.005)
    assert "trend, for each unit of dose" in str(result)


def test_the_files_and_the_page(result, folder):
    covariance = pd.read_csv(folder / "covariance.csv", index_col=0)
    assert list(covariance) == list(covariance.index) == result.parameters
    assert covariance.to_numpy() == pytest.approx(FIT.cov_params(), rel=0.05)
    lower = pd.read_csv(folder / "cholesky.csv", index_col=0).to_numpy()
    assert lower == pytest.approx(np.linalg.cholesky(covariance))
    page = (folder / "report.html").read_text()
    assert "very heavy against light" in page
    assert not any(text in page for text in ("data sets", "noise of", "<b>relapse"))
    (axes,) = result.plot()["prediction"].axes
    assert axes.get_xlabel() == "tobacco (g/day)"
    assert [tick.get_text() for tick in axes.get_xticklabels()] == NAMES
