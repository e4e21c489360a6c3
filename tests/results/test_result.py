"""The result in Python: its predictions, its chains, its display and its files."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import datafree
from datafree import InputError

RELEASE = Path(__file__).with_name("release")
SECOND_RELEASE = Path(__file__).with_name("release_0.2.0")
X = np.array([1.0, 2, 3, 5, 6, 8, 9, 10])
DESIGN = np.column_stack([X, np.ones(len(X))])
COVARIANCE = 0.3**2 * np.linalg.inv(DESIGN.T @ DESIGN)
SLOPE_ERROR, OFFSET_ERROR = np.sqrt(np.diag(COVARIANCE))
LINE = {
    "model": "offset + slope * x",
    "inputs": {"x": {"values": X.tolist()}},
    "parameters": {
        "slope": {"value": "2.0000", "standard_error": f"{SLOPE_ERROR:.5f}"},
        "offset": {"value": "1.0000", "standard_error": f"{OFFSET_ERROR:.4f}"},
    },
}
ARRHENIUS = {
    "model": "A * exp(-E / T) * p^order",
    "inputs": {"T": {"range": [500, 1000]}, "p": {"range": [1, 10]}},
    "noise": "lognormal",
    "points": 20,
    "parameters": {
        "A": {"value": "3.00e5", "factor": "1.12", "coverage": "1 sigma"},
        "E": {"value": "4000.0", "standard_error": "80"},
        "order": {"value": 0.5, "fixed": True},
    },
}


@pytest.fixture(scope="module")
def line():
    return datafree.infer(LINE)


@pytest.fixture(scope="module")
def saved(line, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    line.save(folder)
    return folder


def test_a_lines_prediction_is_students_band(line):
    x = np.array([-5.0, 5.5, 30])
    slopes = np.column_stack([x, np.ones(3)])
    errors = np.sqrt(np.einsum("ij,jk,ik->i", slopes, COVARIANCE, slopes))
    predicted = line.predict(x=x, quantiles=[0.1, 0.5, 0.9])
    assert list(predicted.index) == list(x) and predicted.index.name == "x"
    scores = (predicted.to_numpy() - (1 + 2 * x)[:, None]) / errors[:, None]
    expected = stats.t(len(X) - 2).ppf(list(predicted))
    np.testing.assert_allclose(scores, np.tile(expected, (3, 1)), atol=0.06)


def test_a_prediction_is_on_the_users_scale_at_any_number_of_inputs():
    result = datafree.infer(ARRHENIUS)
    a, e = result.samples.to_numpy().T
    expected = [
        np.quantile(a * np.exp(-e / kelvin) * 2, (0.05, 0.5, 0.95)) for kelvin in (400, 900)
    ]
    np.testing.assert_allclose(result.predict(T=[400, 900], p=4), expected, rtol=1e-9)
    errors = np.sqrt(np.diag(result.fit_covariance))
    np.testing.assert_allclose(errors, [3e5 * np.log(1.12), 80], rtol=0.05)
    table = pd.DataFrame({"p": 4, "T": [400, 900], "remark": "cold"})
    pd.testing.assert_frame_equal(result.predict(table), result.predict(T=[400, 900], p=4))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"t": 1}, "inputs are x, but was given t"),
        ({"x": "one"}, "give each input a number"),
        ({"x": [1, None]}, "missing or infinite"),
        ({"x": 1, "quantiles": [5, 95]}, "between 0 and 1"),
    ],
)
def test_a_bad_request_for_a_prediction_is_named(line, arguments, cause):
    with pytest.raises(InputError, match=cause):
        line.predict(**arguments)


def test_a_python_model_predicts_as_it_was_and_is_never_run_from_a_folder(tmp_path):
    (tmp_path / "line.py").write_text("def f(x, slope, offset): return offset + slope * x")
    study = tmp_path / "study.yaml"
    study.write_text(json.dumps(LINE | {"model": {"python": "line.py:f"}}))
    result = datafree.infer(study)
    result.save(tmp_path / "out")
    with pytest.raises(InputError, match=r"datafree.load\(folder, study\)"):
        datafree.load(tmp_path / "out").predict(x=4)
    before = datafree.load(tmp_path / "out", study).predict(x=4)
    (tmp_path / "line.py").write_text("def f(x, slope, offset): return -x")
    assert result.predict(x=4).equals(before)
    assert before.loc[4, 0.5] == pytest.approx(9, abs=0.02)


def test_arviz_finds_our_diagnostics_in_the_chains(line, saved):
    for result in (line, datafree.load(saved)):
        chains = result.to_arviz()
        import arviz

        assert chains.posterior.sizes["chain"] == 4
        for ours in result.diagnostics["mixing"][:2]:
            name = ours["quantity"]
            assert float(arviz.rhat(chains)[name]) == pytest.approx(ours["r_hat"])
            assert float(arviz.ess(chains)[name]) == pytest.approx(ours["effective_size"], rel=0.01)


def test_a_saved_result_opens_as_it_was(line, saved):
    for copy in (datafree.load(saved), pickle.loads(pickle.dumps(line))):
        assert copy.posterior == line.posterior
        assert copy.samples.equals(line.samples)
        assert copy.predict(x=[0, 4]).equals(line.predict(x=[0, 4]))


def test_saving_spares_the_users_files(line, tmp_path):
    (tmp_path / "samples.csv").write_text("mine")
    with pytest.raises(InputError, match="is in the way"):
        line.save(tmp_path)


def test_the_first_releases_result_opens_whole(tmp_path):
    result = datafree.load(RELEASE)
    assert result.posterior == json.loads((RELEASE / "posterior.json").read_text())
    np.testing.assert_array_equal(
        result.samples, np.loadtxt(RELEASE / "samples.csv", delimiter=",", skiprows=1)
    )
    b1, b2 = result.samples.to_numpy().T
    assert result.predict(x=500).loc[500, 0.5] == pytest.approx(
        np.median(b1 * -np.expm1(-500 * b2))
    )
    assert "b2" in repr(result) and "b2" in result._repr_html_()
    with pytest.warns(UserWarning, match="not in the order of its chains"):
        assert result.to_arviz().posterior.sizes["draw"] == len(b1)
    result.save(tmp_path)
    assert datafree.load(tmp_path).posterior == result.posterior


@pytest.mark.parametrize("name", ["one", "several"])
def test_the_second_releases_results_open_and_save_whole_with_unknown_keys(name, tmp_path):
    folder = shutil.copytree(SECOND_RELEASE / name, tmp_path / "old")
    content = json.loads((folder / "posterior.json").read_text())
    content["remark"] = {"by": None, "pages": [1, 2]}
    content["diagnostics"]["seconds"] = 3
    content["sd"][0] = None
    (folder / "posterior.json").write_text(json.dumps(content))
    result = datafree.load(folder)
    assert result.posterior == content and result.remark["pages"] == [1, 2]
    a, b = result.samples.to_numpy().T
    assert result.predict(x=3).loc[3, 0.5] == pytest.approx(np.median(a + 3 * b))
    assert "nan" not in repr(result) + result._repr_html_()
    result.save(tmp_path / "new")
    assert json.loads((tmp_path / "new" / "posterior.json").read_text()) == content


def test_a_fit_with_no_noise_and_no_data_sets_has_a_report_and_predicts(line, tmp_path):
    result = pickle.loads(pickle.dumps(line))
    for key in ("noise", "data_sets", "sensitivity", "even_design_correlation", "published_points"):
        del result.posterior[key]
    del result.open["residual_sd"], result.experiment["noise"]
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 3 and "The noise is" not in page and "depends on" not in page
    assert "additive" not in repr(result) and "residual sd" not in repr(result)
    assert datafree.load(tmp_path).predict(x=4).equals(line.predict(x=4))


def test_the_fits_covariance_is_that_of_least_squares(line):
    np.testing.assert_allclose(line.fit_covariance, COVARIANCE, rtol=2e-3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("posterior.json", None, "`datafree run` writes this file"),
        ("posterior.json", '{"format": 1', "is damaged"),
        ("posterior.json", "[]", "not the result of a study"),
        ("posterior.json", '{"format": 9, "verdict": 0, "parameters": 0}', "needs a later"),
        ("posterior.json", '{"format": 1, "verdict": "consistent", "parameters": 0}', "parameters"),
        ("samples.csv", "x,y\n1,2", "expected samples of slope, offset"),
        ("samples.csv", "slope,offset\n1,2\n1", "is damaged"),
        ("traces.npz", "PK", "is damaged"),
    ],
)
def test_a_file_that_cannot_be_opened_is_named(saved, tmp_path, name, content, cause):
    path = shutil.copytree(saved, tmp_path / "copy") / name
    path.unlink()
    if content:
        path.write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        datafree.load(path.parent)


def test_the_display_keeps_text_as_text(saved):
    result = datafree.load(saved)
    result.notes.append("<script>")
    page = result._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert "correlation with slope" in page and "mean" in dir(result)


def test_without_arviz_the_message_says_how_to_get_it(line, monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ModuleNotFoundError, match="pip install arviz"):
        line.to_arviz()


def test_plotting_leaves_the_users_style_alone(line):
    with matplotlib.rc_context({"font.size": 20}):
        figures = line.plot()
        assert matplotlib.rcParams["font.size"] == 20
    assert figures.keys() >= {"corner", "prediction", "correlations"}
    assert figures._repr_html_().count("<img") == len(figures)
