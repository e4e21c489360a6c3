"""Several distributions of one trial on one plot: its curves, names, refusals and report."""

import copy
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import stats

import datafree
from datafree.posterior.combined import posterior_from
from datafree.results.compare import compare, write_comparison
from datafree.support.errors import InputError
from datafree.support.files import write_json

STUDY = yaml.safe_load((Path(__file__).parents[2] / "examples/survival/study.yaml").read_text())
# The same trial's exponential fit, which has a closed form in each arm's 112 and 53 deaths.
EXPONENTIAL = STUDY | {
    "title": "<b>$exponential",
    "model": "exp(-t / exp(intercept + b_women * sex_women))",
    "parameters": {
        "intercept": {"value": "5.855", "standard_error": "0.094"},
        "b_women": {"value": "0.500", "standard_error": "0.167"},
    },
}


@pytest.fixture(scope="module")
def fits():
    return [datafree.infer(study | {"chains": 2}, cores=1) for study in (STUDY, EXPONENTIAL)]


def changed(result, change):
    content = copy.deepcopy(result.posterior)
    change(content)
    return datafree.Result(posterior_from(content), None, {})


def stored(results, folder):
    folders = [folder / name for name in ("first", "second")]
    for result, each in zip(results, folders, strict=True):
        write_json(each / "posterior.json", result.posterior)
    return folders


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts][:-1]


def test_each_arm_has_each_fits_survival_above_its_hazard(fits):
    figure = compare(dict(zip(("Weibull", "exponential"), fits, strict=True)))
    assert legend(figure) == ["Weibull", "exponential"]
    men, women, _, hazards = figure.axes
    assert [men.get_title(), women.get_title()] == ["sex = men", "sex = women"]
    times, survival = women.lines[0].get_data()
    weibull = stats.weibull_min(np.exp(0.281), scale=np.exp(5.884 + 0.396))
    assert survival == pytest.approx(weibull.sf(times), abs=0.005)
    assert hazards.lines[1].get_ydata() == pytest.approx(np.exp(-6.355), rel=0.02)
    assert len(women.collections) == 2 and women.patches[0].get_x() == 1022


def test_a_list_is_named_by_what_tells_its_fits_apart(fits, tmp_path):
    def with_settings(**keys):
        return changed(fits[0], lambda own: own["provenance"]["settings"].update(keys))

    assert legend(compare([with_settings(distribution=name) for name in "ab"])) == ["a", "b"]
    twins = [with_settings(distribution="a", title=title) for title in "cd"]
    assert legend(compare(twins)) == ["c", "d"]
    assert legend(compare(stored(fits[:1] * 2, tmp_path))) == ["first", "second"]
    assert legend(compare(fits[:1] * 2)) == ["fit 1", "fit 2"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda own: own.pop("survival"), "not the result of a single survival fit"),
        (lambda own: own.update(verdict="inconsistent"), "has no posterior"),
        (lambda own: own["survival"].update(follow_up=33.6), "follow-up is 33.6, not 1022"),
        (lambda own: own["survival"]["arms"].reverse(), r"its arms are \(sex = women; sex = men"),
    ],
)
def test_a_result_that_does_not_suit_is_refused_by_name(fits, change, cause):
    with pytest.raises(InputError, match=f"compare: odd: .*{cause}"):
        compare({"usual": fits[0], "odd": changed(fits[1], change)})


@pytest.mark.parametrize("count", [0, 1, 9])
def test_too_few_or_too_many_are_refused(fits, count):
    with pytest.raises(InputError, match=f"2 to 8 results, not {count}"):
        compare(fits[:1] * count)


def test_the_report_has_each_fits_lifetimes_and_replaces_nothing_of_the_users(fits, tmp_path):
    shorter = changed(fits[0], lambda own: own["survival"].update(horizon=365))
    folders, report = stored([shorter, fits[1]], tmp_path), tmp_path / "out/report.html"
    said = write_comparison(folders, report.parent)
    men = next(line for line in said.splitlines() if line.startswith("<b>$exponential"))
    mean = np.exp(5.855)
    for lifetime in (mean * np.log(2), mean * -np.expm1(-730 / mean), mean):
        assert f" {lifetime:.0f} (" in men
    assert "up to 365" in said and "up to 730" in men and "sex = women: gain" in said
    page = report.read_text()
    assert "&lt;b&gt;$exponential" in page and "<b>$" not in page and "data:image/png" in page

    report.write_text("mine")
    (folders[0] / "report.html").write_text("the fit's own")
    for out, cause in ((report.parent, "has changed"), (folders[0], "would replace")):
        with pytest.raises(InputError, match=cause):
            write_comparison(folders, out)
    assert report.read_text() == "mine"
