"""Risk ratios and a Cox fit's absolute risk, against statsmodels and Tsiatis's variance."""

import numpy as np
import pandas as pd
import pytest
from helpers.printed_fits import fit, study_of
from helpers.simulated_groups import simulate_cox_risk
from scipy.stats import norm

import datafree

Z = norm.ppf(0.95)


def fitted(family):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"dose": rng.uniform(0, 4, 3000).round(1), "male": rng.integers(2, size=3000)}
    )
    risks = np.exp(-1.6 + 0.25 * table.dose + 0.3 * table.male)
    return fit(family, table, 1.0 * (rng.random(3000) < risks.to_numpy()))


@pytest.mark.parametrize("family", ["log_binomial", "modified_poisson"])
@pytest.mark.parametrize("is_named", [True, False])
def test_known_inputs_give_the_covariance_of_statsmodels(family, is_named):
    found = fitted(family)
    study = study_of(found, with_more=False, digits=3)
    study["inputs"] = {name: {"values": x.tolist()} for name, x in found.table.items()}
    result = datafree.infer(study | {"family": family if is_named else "risk_ratio"})
    rows = found.matrix.to_numpy()
    ours, raw = (((rows @ c) * rows).sum(axis=1) for c in (result.fit_covariance, found.covariance))
    assert np.sqrt(ours / raw) == pytest.approx(1, abs=0.03 if is_named else 0.06)


def test_risk_ratios_of_categories_share_the_variance_of_the_reference_and_predict_risks():
    events, subjects = np.array([93, 102, 79]), np.array([271, 202, 103])
    variances, risks = 1 / events - 1 / subjects, events / subjects  # Katz's
    rows = [
        {"term": "nodes", "level": f"k{k}", "n": int(subjects[k]), "events": int(events[k])}
        for k in range(3)
    ]
    rows[0]["ratio"] = "ref"
    for k in (1, 2):
        rows[k]["estimate"] = f"{np.log(risks[k] / risks[0]):.3f}"
        rows[k]["standard_error"] = f"{np.sqrt(variances[k] + variances[0]):.4f}"
    result = datafree.infer({"family": "risk_ratio", "regression": rows})
    assert result.fit_covariance[0][1] == pytest.approx(variances[0], rel=0.03)
    expected = risks[2] * np.exp(Z * np.sqrt(variances[2]) * np.array([-1, 0, 1]))
    assert result.predict(nodes="k2").iloc[0].to_numpy() == pytest.approx(expected, rel=0.02)
    assert result.contrasts[0]["ratio"] == "risk ratio"


def test_a_predicted_risk_is_never_above_one():
    result = datafree.infer(study_of(fitted("log_binomial"), with_more=False))
    with pytest.warns(UserWarning, match="far outside"):
        assert result.predict(dose=20, male=1).to_numpy().tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("seed", range(3))
def test_the_band_on_a_cox_risk_has_about_the_width_that_the_raw_data_give(seed):
    study, subjects, _, errors = simulate_cox_risk(np.random.default_rng(seed))
    low, high = datafree.infer(study).predict(subjects)[["risk 0.05", "risk 0.95"]].to_numpy().T
    widths = np.log(np.log1p(-high) / np.log1p(-low)) / (2 * Z)
    assert np.median(np.abs(np.log(widths / errors))) < 0.08


def test_a_cox_risk_follows_from_the_hazard_ratio_and_survives_a_save(tmp_path):
    study, subjects, *_ = simulate_cox_risk(np.random.default_rng(0))
    result, survival = datafree.infer(study), float(study["fit"]["baseline_survival"]["value"])
    found = result.predict(subjects)
    assert found["risk 0.5"].to_numpy() == pytest.approx(1 - survival ** found[0.5], rel=0.01)
    assert "the mean subject" in str(result)
    result.save(tmp_path / "out")
    assert "<td>the mean subject</td>" in (tmp_path / "out" / "report.html").read_text("utf-8")
    again = datafree.load(tmp_path / "out").predict(subjects)
    assert again.to_numpy() == pytest.approx(found.to_numpy(), rel=1e-4)


@pytest.mark.parametrize(
    ("family", "value", "message"),
    [("cox", 88.9, "not a proportion between 0 and 1"), ("logistic", 0.9, "is no statistic of")],
)
def test_a_baseline_survival_must_be_a_proportion_of_a_cox_fit(family, value, message):
    study = simulate_cox_risk(np.random.default_rng(0))[0]
    with pytest.raises(datafree.InputError, match=message):
        datafree.infer(
            study | {"family": family, "fit": {"baseline_survival": {"t": 1, "value": value}}}
        )
