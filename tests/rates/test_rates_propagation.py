import dataclasses
import json

import cantera as ct
import numpy as np
import pytest

from datafree.errors import InputError
from datafree.files import read_json, save, write_json
from datafree.rates.delays import band, ignite, variances_by_row
from datafree.rates.matching import Matcher
from datafree.rates.outcome import Joint, Outcome
from datafree.rates.plan import make_plan
from datafree.rates.reports import delays as report
from datafree.rates.steps import summarise

CONDITIONS = {
    **{"mechanism": "h2o2.yaml", "mixture": "H2:2, O2:1, AR:7", "reactor": "constant_volume"},
    **{"ignition": {"temperature_rise": 400}, "temperatures": 1200, "pressures": "1 atm"},
    "samples": 20,
}
BRANCHING = "H + O2 <=> O + OH"


@pytest.fixture(scope="module")
def outcome_of(fit_with):
    """A row whose only sizeable uncertainty is in ln A."""

    def make(reaction, row=2, sd_ln_a=0.1, **cells):
        sd = [sd_ln_a, 0.0, 1e-6]
        joint = Joint(fit_with(**cells), (np.diag(sd) ** 2).tolist(), sd, (0, 0), 0, 0)
        return Outcome(row, reaction, f"paper {row}", "consistent", "", joint)

    return make


@pytest.fixture(scope="module")
def matcher():
    return Matcher(ct.Solution("gri30.yaml", transport_model=None), {"CHO": "HCO"})


def planned(folder, outcomes, **changes):
    rows = [dataclasses.asdict(outcome) for outcome in outcomes]
    results = {"format": 1, "counts": {}, "unread_columns": [], "rows": rows, "provenance": {}}
    write_json(folder / "rates.json", results)
    (folder / "conditions.yaml").write_text(json.dumps(CONDITIONS | changes))
    return make_plan(folder / "rates.json", folder / "conditions.yaml")


@pytest.mark.parametrize(
    ("written", "kind", "equation"),
    [
        ("H + CH4 <=> H2 + CH3", "matched", "CH4 + H <=> CH3 + H2"),
        ("ch4+h=ch3+h2", "matched", "CH4 + H <=> CH3 + H2"),
        ("OH + OH → H2O + O", "matched", "2 OH <=> H2O + O"),
        ("2OH => O + H2O", "matched", "2 OH <=> H2O + O"),
        ("CH2O + H <=> H2 + CHO", "matched", "CH2O + H <=> H2 + HCO"),
        ("CH2(S) + N2 <=> CH2 + N2", "matched", "CH2(S) + N2 <=> CH2 + N2"),
        ("CH3 + H2 <=> CH4 + H", "reverse", "CH4 + H <=> CH3 + H2"),
        ("CH3 + CH3 <=> C2H6", "pressure_dependent", "2 CH3 (+M) <=> C2H6 (+M)"),
        ("H + OH + M <=> H2O + M", "pressure_dependent", "H + OH + M <=> H2O + M"),
        ("H + O2 + N2 <=> HO2 + N2", "pressure_dependent", "H + O2 + N2 <=> HO2 + N2"),
        ("HO2 + HO2 <=> H2O2 + O2", "duplicate", "2 HO2 <=> H2O2 + O2"),
        ("C6H6 + H <=> C6H5 + H2", "no_match", None),
        ("=1+1", "no_match", None),
    ],
)
def test_rows_find_their_reactions(matcher, outcome_of, written, kind, equation):
    match = matcher.match(outcome_of(written))
    assert match.kind == kind
    assert (match.reaction and matcher.reactions[match.reaction].equation) == equation


def test_units_of_another_order_are_not_used(matcher, outcome_of):
    assert matcher.match(outcome_of(BRANCHING, A_units="1/s")).kind == "wrong_order"


def test_a_row_whose_samples_would_overflow_is_not_used(matcher, outcome_of):
    assert matcher.match(outcome_of(BRANCHING, sd_ln_a=500.0)).kind == "too_wide"


def test_an_absurd_sample_is_a_counted_failure(tmp_path, outcome_of):
    plan, reactor = planned(tmp_path, [outcome_of(BRANCHING, sd_ln_a=30.0)])
    probe = ignite(plan, reactor, plan.trials()[-4])  # ln A + 30, which is 13 decades
    assert np.isnan(probe.delays_s).all()
    assert probe.failures == ["not integrated: row 2's k is over 10 decades from its fit"]


def test_the_user_chooses_between_rival_rows(tmp_path, outcome_of):
    rivals = [outcome_of(BRANCHING, row) for row in (2, 3)]
    with pytest.raises(InputError, match=r"(?s)choose: several rows.*row 2.*row 3"):
        planned(tmp_path, rivals)
    for choice in ({"choose": 3}, {"choose": ["paper 3"]}, {"leave_out": 2}):
        assert [used.row for used in planned(tmp_path, rivals, **choice)[0].used] == [3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"temperature": 900}, "did you mean 'temperatures'"),
        ({"pressures": 1}, "pressures.*a unit"),
        ({"choose": 9}, "choose: no row"),
        ({"species": {"X": "Y"}}, r"species\.X"),
        ({"leave_out": 2}, "no row of the table can replace"),
        ({"mechanism": "absent.yaml"}, "mechanism: no file"),
    ],
)
def test_bad_conditions_are_named(tmp_path, outcome_of, changes, message):
    with pytest.raises(InputError, match=rf"conditions\.yaml: .*{message}"):
        planned(tmp_path, [outcome_of(BRANCHING)], **changes)


def test_a_share_agrees_with_canteras_multiplier(tmp_path, outcome_of):
    plan, reactor = planned(tmp_path, [outcome_of(BRANCHING)])
    probes = [ignite(plan, reactor, t) for t in plan.trials() if t.kind == "joint probe"]
    plan.set_rates(reactor.gas, plan.centres)
    delays = []
    for ln_multiplier in (0.1, -0.1):
        reactor.gas.set_multiplier(np.exp(ln_multiplier), plan.used[0].reaction)
        delays.append(reactor.delay_s(*plan.conditions.states[0]))
    expected = (np.log(delays[0] / delays[1]) / 2) ** 2
    assert variances_by_row(probes).item() == pytest.approx(expected, rel=1e-3)


def test_a_band_is_withheld_once_failures_could_fill_its_tail():
    delays = np.exp(np.linspace(0, 1, 101))
    few, many = (band(np.r_[delays, [np.nan] * count]) for count in (2, 6))
    assert (few["failed"], many["failed"]) == (2, 6)
    assert np.log([few["low_s"], few["high_s"]]) == pytest.approx([0.05, 0.95])
    assert np.isnan(many["high_s"])


def test_failures_reach_the_files_and_the_report(tmp_path, outcome_of):
    # The second state starts above the temperature that defines ignition.
    changes = {"ignition": {"temperature": 1500}, "temperatures": [1200, 1600]}
    plan, reactor = planned(tmp_path, [outcome_of(BRANCHING)], **changes)
    original, *others = (ignite(plan, reactor, trial) for trial in plan.trials())
    inputs = [tmp_path / "plan", tmp_path / "batch"]
    save(inputs[0], (plan, original))
    save(inputs[1], dict(enumerate(others)))
    outputs = [tmp_path / name for name in ("delays.json", "delays.csv", "matches.csv")]
    summarise.run({}, inputs[0], inputs[1:], *outputs)
    report.run({}, outputs[0], tmp_path / "report.html")

    results = read_json(outputs[0])
    assert (results["failed"], results["integrations"]) == (50, 100)
    assert [state["joint"]["failed"] for state in results["states"]] == [0, 20]
    assert [state["rows_outside_range"] for state in results["states"]] == [[], [2]]
    assert outputs[1].read_text().count("above the 1500 K") == 50
    assert "50 of 100 integrations gave no delay" in (tmp_path / "report.html").read_text()
