"""Crude estimates, the inputs' correlations and similar subjects, against fits to the raw data."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers.printed_fits import fit, input_correlations, study_of, with_crude
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import datafree
from datafree.cli import main
from datafree.support.moments import correlation


def cohort(seed, size=1500, sign=-1):
    """Age and weight are strongly correlated, with a sign that the bars cannot tell."""
    rng = np.random.default_rng(seed)
    age, own, other = rng.normal(size=(3, size))
    return pd.DataFrame(
        {
            "age": 50 + 10 * age,
            "weight": 75 + 12 * (sign * 0.7 * age + 0.7 * own),
            "stage": np.char.mod("k%d", np.digitize(0.5 * own + other, [-0.4, 0.6])),
        }
    )


def fitted(family, table=None):
    table, rng = cohort(0) if table is None else table, np.random.default_rng(1)
    f = 0.4 * (table.age - 50) / 10 + 0.3 * (table.weight - 75) / 12 + 0.4 * (table.stage == "k2")
    f, times = f.to_numpy() - 1.2, None
    if family == "cox":
        failures, ends = rng.exponential(np.exp(-f)), rng.uniform(0.5, 2, len(f))
        y, times = failures < ends, np.minimum(failures, ends)
    elif family in ("least_squares", "poisson"):
        y = f + rng.normal(size=len(f)) if family == "least_squares" else rng.poisson(np.exp(f))
    else:
        y = rng.random(len(f)) < expit(f)
    return fit(family, table, 1.0 * y, times)


def band_error(result, found):
    """The worst error of the band's width, at nineteen subjects in twenty."""
    rows = found.matrix.to_numpy()
    rows = rows - (found.family == "cox") * rows.mean(axis=0)
    ours, raw = (((rows @ c) * rows).sum(axis=1) for c in (result.fit_covariance, found.covariance))
    return np.expm1(np.quantile(np.abs(np.log(ours / raw)), 0.95) / 2)


@pytest.fixture(scope="module")
def logistic():
    found = fitted("logistic")
    return study_of(found, with_more=False), found


def test_bars_alone_leave_the_sign_open_and_the_result_says_what_would_settle_it(logistic):
    result = datafree.infer(logistic[0])
    assert band_error(result, logistic[1]) > 0.4
    for key in ("input_correlations", "crude", "among_events", "similar_subjects"):
        assert f"`{key}`" in result.open["most_useful"]


@pytest.mark.parametrize("family", ["logistic", "poisson", "cox", "least_squares", "log_binomial"])
def test_crude_estimates_settle_the_sign(family):
    found = fitted(family)
    result = datafree.infer(with_crude(study_of(found, with_more=False), found))
    assert band_error(result, found) < 0.15
    assert not result.notes
    assert "`crude`" not in (result.open["most_useful"] or "")


@settings(max_examples=3)
@given(st.sampled_from([1e-3, 1.0, 400.0]), st.sampled_from([0.0, -50.0, 1900.0]))
def test_the_unit_and_zero_of_an_input_do_not_matter_to_its_crude_estimate(unit, zero):
    plain = fitted("logistic")
    found = fit("logistic", plain.table.assign(age=unit * (plain.table.age + zero)), plain.y)
    result = datafree.infer(with_crude(study_of(found, with_more=False), found))
    assert correlation(np.array(result.fit_covariance))[1, 2] == pytest.approx(
        correlation(found.covariance)[1, 2], abs=0.05
    )


def test_a_crude_ratio_takes_the_coverage_of_the_study(logistic):
    study = with_crude(*logistic)
    crude = study["parameters"]["b_stage_k2"]["crude"]
    value, error = float(crude["value"]), float(crude["standard_error"])
    ratios = np.exp(value + 1.645 * error * np.array([0, -1, 1]))
    study["parameters"]["b_stage_k2"]["crude"] = {"ratio": "{:.3f} ({:.3f}-{:.3f})".format(*ratios)}
    with pytest.raises(datafree.InputError, match=r"b_stage_k2.crude: .* needs a coverage"):
        datafree.infer(study)
    rows = datafree.infer(study | {"coverage": "90%"}).summaries
    own = {row["summary"]: row["published"] for row in rows if row["of"] == "b_stage_k2"}
    assert [own["crude value"], own["crude standard error"]] == pytest.approx([value, error], 0.01)


def test_a_crude_estimate_that_no_subjects_give_is_overruled_and_named(logistic):
    study = with_crude(*logistic)
    study["parameters"]["b_age"]["crude"]["value"] = "0.150"
    result = datafree.infer(study)
    assert "the crude estimate of b_age" in result.notes[0]
    assert np.sqrt(result.fit_covariance[1][1]) == pytest.approx(
        np.sqrt(logistic[1].covariance[1, 1]), rel=0.05
    )


def test_the_correlations_of_the_inputs_fix_a_linear_fit():
    found = fitted("least_squares")
    study = study_of(found, with_more=False, digits=3)
    result = datafree.infer(study | {"input_correlations": input_correlations(found)})
    assert band_error(result, found) < 0.01


def test_a_correlation_that_the_bars_rule_out_is_inconsistent(logistic):
    result = datafree.infer(logistic[0] | {"input_correlations": [["age", "weight", "0.97"]]})
    assert result.verdict == "inconsistent"


def test_similar_subjects_settle_the_sign(logistic):
    result = datafree.infer(logistic[0] | {"similar_subjects": cohort(2, 300)})
    assert band_error(result, logistic[1]) < 0.15
    assert result.similar_subjects["weight"] > 0.9
    assert "The 300 similar subjects suit the published numbers" in result.notes[0]


def test_subjects_who_are_not_similar_are_overruled(logistic):
    result = datafree.infer(with_crude(*logistic) | {"similar_subjects": cohort(2, 300, sign=1)})
    assert band_error(result, logistic[1]) < 0.15
    assert result.similar_subjects["weight"] < 0.5
    assert "do not suit" in result.notes[0]


@pytest.mark.parametrize("several", [False, True])
def test_no_value_of_a_similar_subject_is_written_anywhere(logistic, tmp_path, several):
    others = cohort(2, 50).round(1).assign(patient="Ada Secret")
    others.loc[0, "weight"] = 91.2345678
    study = json.loads(json.dumps(logistic[0])) | {"similar_subjects": others.to_dict("list")}
    study = {"experiments": {"a": study, "b": study}} if several else study
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    assert main(["run", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out")]) == 0
    written = b"".join(
        each.read_bytes() for each in (tmp_path / "out").rglob("*") if each.is_file()
    )
    assert b"similar_correlations" in written
    assert b"91.2345678" not in written and b"Ada Secret" not in written
    risk = datafree.load(tmp_path / "out").predict(
        age=50, weight=75, stage="k0", experiment="a" if several else None
    )
    assert risk[0.5].item() == pytest.approx(expit(-1.2), abs=0.05)


def test_a_covariance_that_was_printed_whole_is_taken_as_it_is():
    found = fitted("logistic", cohort(0).assign(age=lambda table: table.age - 50))
    study, matrix = study_of(found, with_more=True, digits=4), correlation(found.covariance)
    names = list(study["parameters"])
    pairs = [[names[i], names[j], f"{matrix[i, j]:.4f}"] for i, j in np.argwhere(np.tri(5, k=-1))]
    result = datafree.infer(study | {"correlations": pairs})
    assert band_error(result, found) < 0.005
    assert np.array(result.correlation) == pytest.approx(matrix, abs=0.02)
