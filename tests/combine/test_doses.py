"""Experiments' levels are matched by their doses and references, never by name alone."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm

import datafree

SLOPE = np.log(1.02)
NAMES = ("T1", "T2", "T3")


def counts(doses, slope=SLOPE, controls=800):
    return np.round(200 * np.exp(slope * np.array(doses))), np.full(len(doses), controls)


def table(doses, names=NAMES, reference=0, unit=1, events=None, intercept=False):
    """Crude odds ratios. With `unit=None` the doses make the counts, but are not printed."""
    cases, controls = counts(doses)
    cases = cases if events is None else np.array(events)
    odds, variances = np.log(cases / controls), 1 / cases + 1 / controls

    def printed(value, variance):
        return {"estimate": f"{value:.5f}", "standard_error": f"{variance**0.5:.5f}"}

    rows = [{"term": "intercept"} | printed(odds[reference], variances[reference])] * intercept
    for k, name in enumerate(names):
        row = {"term": "intake", "level": name, "events": int(cases[k]), "controls": 800}
        row |= {"dose": doses[k] * unit} if unit else {}
        own = printed(odds[k] - odds[reference], variances[k] + variances[reference])
        rows.append(row | ({"ratio": "ref"} if k == reference else own))
    return {"family": "logistic", "regression": rows}


def combined(*tables, **keys):
    named = {f"s{index}": each for index, each in enumerate(tables)}
    return datafree.infer({"experiments": named, "chains": 2} | keys, cores=1)


def trend(result, unit=1):
    found = result.contrasts[0]["trend"]
    return np.array([found["low"], found["value"], found["high"]]) * unit


def pooled_counts(*doses, own_intercepts=True):
    """The logistic fit of one slope to all the experiments' subjects."""
    x, groups = np.concatenate(doses), np.repeat(range(len(doses)), [*map(len, doses)])
    levels = np.eye(len(doses))[groups] if own_intercepts else np.ones(len(x))
    design = np.column_stack([x, levels])
    return sm.GLM(np.column_stack(counts(x)), design, family=sm.families.Binomial()).fit()


LOW, HIGH = (0, 5, 10), (10, 20, 40)


def test_each_experiment_enters_at_its_own_doses():
    result = combined(table(LOW), table(HIGH, reference=1), systematic="none")
    peer = pooled_counts(LOW, HIGH)
    assert result.parameters == result.coefficients == ["intake_trend"]
    assert result.mean[0] == pytest.approx(peer.params[0], abs=peer.bse[0] / 20)
    assert result.sd[0] == pytest.approx(peer.bse[0], rel=0.03)
    assert len(result.notes) == 1 and "not pooled" in result.notes[0]

    result.save("out")
    page = Path("out/report.html").read_text()
    assert 'alt="pooled trend"' in page and 'alt="forest"' in page
    stored, (cases, controls) = datafree.load("out"), counts(HIGH)
    risks = stored.predict(intake=list(NAMES), experiment="s1")[0.5]
    assert risks.to_numpy() == pytest.approx(cases / (cases + controls), abs=0.005)


def test_a_printed_intercept_is_moved_to_one_dose():
    tables = table(LOW, intercept=True), table(HIGH, reference=2, intercept=True)
    result = combined(*tables, systematic="none")
    peer = pooled_counts(LOW, HIGH, own_intercepts=False)
    samples = result.samples[["intake_trend", "intercept"]]
    assert ((samples.mean() - peer.params) / peer.bse).to_numpy() == pytest.approx(0, abs=0.05)
    assert samples.std().to_numpy() == pytest.approx(peer.bse, rel=0.03)
    with pytest.raises(datafree.InputError, match="give `experiment`"):
        result.predict(intake="T2")


DOSES = {"differ": (LOW, HIGH, (0, 15, 25)), "alike": ((0, 10, 30),) * 3}
EVENTS = ((200, 230, 290), (240, 300, 450), (200, 250, 300))


@cache
def three(doses, order=(0, 1, 2), names=(NAMES,) * 3, references=(0, 0, 0), unit=1):
    tables = [table(DOSES[doses][k], names[k], references[k], unit, EVENTS[k]) for k in order]
    result = combined(*tables)
    chances = [result.comparison[f"s{order.index(k)}"]["p_value"] for k in range(3)]
    return trend(result, unit), chances


@pytest.mark.parametrize("doses", DOSES)
@pytest.mark.parametrize(
    "change",
    [
        {"order": (2, 0, 1), "unit": 1e-4},
        {"names": (NAMES, NAMES[::-1], ("none", "some", "much")), "references": (0, 2, 1)},
    ],
    ids=["order and unit", "names and references"],
)
def test_what_must_not_matter_changes_nothing(doses, change):
    (usual, chances), (found, changed) = three(doses), three(doses, **change)
    assert found == pytest.approx(usual, abs=0.05 * np.ptp(usual))
    assert changed == pytest.approx(chances, rel=0.1)


def test_levels_without_doses_are_put_against_one_reference():
    names = ("never", "former", "current")
    tables = [table(HIGH, names, reference, unit=None) for reference in (2, 0)]
    result = combined(*tables, systematic="none")
    cases, controls = counts(HIGH)
    errors = np.sqrt((1 / cases[1:] + 1 / cases[0] + 2 / controls[0]) / 2)
    samples = result.samples[["intake_former", "intake_current"]]
    assert result.contrasts[0]["reference"] == "never"
    assert samples.mean().to_numpy() == pytest.approx(np.log(cases[1:] / cases[0]), abs=0.005)
    assert samples.std().to_numpy() == pytest.approx(errors, rel=0.03)


def test_every_level_has_a_contrast_in_either_order():
    tables = [table(HIGH, ("placebo", "A", other), unit=None) for other in "BC"]
    result = combined(*tables)
    levels = {pair["category"] for each in result.contrasts for pair in each["pairs"]}
    assert levels == {"A", "B", "C"}


def test_doses_in_another_unit_are_named():
    result = combined(table(HIGH), table((0, 20, 40), unit=1000))
    assert result.verdict == "inconsistent" and "same units" in result.reasons[0]


def test_levels_that_bend_are_noted():
    result = combined(*(table(doses, events=(200, 400, 200)) for doses in (LOW, HIGH)))
    assert "do not lie on straight lines" in result.notes[1]


def formula(model, doses, name="intake", **estimates):
    inputs = {name: {"categories": dict.fromkeys(NAMES, 1000), "doses": list(doses)}}
    parameters = {
        key: {"value": value, "standard_error": error} for key, (value, error) in estimates.items()
    }
    model = model.replace("intake", name)
    return {"family": "logistic", "model": model, "inputs": inputs, "parameters": parameters}


def two_levels(doses, name="intake"):
    estimates = {f"b{k}": (f"{SLOPE * (doses[k] - doses[0]):.4f}", "0.11") for k in (1, 2)}
    return formula("b1 * intake_T2 + b2 * intake_T3", doses, name, **estimates)


def test_the_levels_of_a_formula_are_matched_by_dose_too():
    assert trend(combined(two_levels(LOW), two_levels(HIGH)))[1] == pytest.approx(SLOPE, rel=0.03)


def test_a_formula_with_its_own_trend_is_left_as_it_is():
    first = formula("b * (5 * intake_T2 + 10 * intake_T3)", LOW, b=("0.0200", "0.011"))
    second = formula("b * (10 * intake_T2 + 30 * intake_T3)", HIGH, b=("0.0200", "0.0036"))
    assert combined(first, second).parameters == ["b"]


def with_interaction(doses):
    study = two_levels(doses)
    study["model"] += " + c * intake_T3 * z"
    study["inputs"]["z"] = {"mean": "0.0", "sd": "1.0"}
    study["parameters"]["c"] = {"value": "0.01", "standard_error": "0.075"}
    return study


FOUR = ("T1", "T2", "T3", "T4")
PRIOR = {"parameters": {"intake_T2": {"prior": {"mean": 0, "sd": 1}}}}


@pytest.mark.parametrize(
    ("tables", "keys", "cause"),
    [
        ([table(LOW), table(HIGH, unit=None)], {}, "but none in s1"),
        ([table(LOW, unit=None), table((*HIGH, 50), FOUR, unit=None)], {}, "3 quantiles"),
        ([table(LOW, "abc", unit=None), table(LOW, "dbc", unit=None)], {}, "references differ"),
        ([table(LOW), table((5, 5, 5))], {}, "one dose in s1"),
        ([table(LOW), table(HIGH)], PRIOR, "intake_T2 has no one meaning"),
        ([two_levels(LOW), two_levels(HIGH, "drink")], {}, "at other doses"),
        ([two_levels(LOW), with_interaction(HIGH)], {}, "no interaction, which is not so in s1"),
    ],
)
def test_levels_that_cannot_be_matched_are_refused_with_the_cause(tables, keys, cause):
    with pytest.raises(datafree.InputError, match=cause):
        combined(*tables, **keys)
