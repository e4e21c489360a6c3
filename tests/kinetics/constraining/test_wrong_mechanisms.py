"""Mechanisms that are wrong in more than their rates, against delays from plain Cantera."""

import json
from pathlib import Path

import cantera as ct
import numpy as np
import pandas as pd
import pytest

import datafree
from datafree.cli import main

ROOT = Path(__file__).parents[3]
DILUTE, AIR = "H2: 0.04, O2: 0.02, AR: 0.94", "H2: 0.3, O2: 0.15, N2: 0.55"
RISE_K = 100
LOW_PRESSURES = [
    (f"lab {k}", kelvin + 10 * k, 1 + k / 2, DILUTE) for k in range(4) for kelvin in (1100, 1400)
]


@pytest.fixture(scope="module")
def rates():
    return datafree.infer_rates(ROOT / "examples/constrain/factors.csv", "2 sigma")


def delays(shots, mechanism="h2o2.yaml", impurity=""):
    """A table of each shot's exact time to a rise of `RISE_K`."""
    gas, times = ct.Solution(mechanism, transport_model=None), []
    for _, kelvin, bar, mixture in shots:
        gas.TPX = kelvin, 1e5 * bar, mixture + impurity
        network, steps = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)]), [(kelvin, 0.0)]
        while kelvin + RISE_K > gas.T:
            time = network.step()
            steps.append((gas.T, time))
        times.append(np.interp(kelvin + RISE_K, *np.transpose(steps[-2:])))
    table = pd.DataFrame(shots, columns=["source", "T", "pressure (bar)", "mixture"])
    return table.assign(ignition=f"temperature_rise: {RISE_K}", **{"delay (s)": times})


def keys_for(table, path, mechanism="h2o2.yaml"):
    table.to_csv(path, index=False)
    return {"mechanism": str(mechanism), "measurements": str(path)}


def holds_its_measurements(found):
    return all(each.joint.low < each.measured < each.joint.high for each in found.delays.states)


@pytest.fixture(scope="module")
def quartered(rates, tmp_path_factory):
    """Four laboratories agree on a quarter of the mechanism's delays."""
    folder, table = tmp_path_factory.mktemp("quartered"), delays(LOW_PRESSURES)
    table["delay (s)"] /= 4
    result = datafree.constrain(rates, keys_for(table, folder / "delays.csv"), cores=1)
    result.save(folder / "constrained")
    return result, table, folder


def test_laboratories_that_agree_are_not_blamed(quartered):
    result, _, folder = quartered
    verdict, finding, count = repr(result).splitlines()[:3]
    assert verdict == "Verdict: consistent"
    assert "the mechanism is wrong in more than its rates, or the sources share an error" in finding
    assert count.startswith("8 of 8 measured points lie on the constrained 90% band")
    stored = json.loads((folder / "constrained/constraint.json").read_text())
    assert stored["discrepancy"]["reported"] and stored["discrepancy"]["probability"] > 0.95
    assert stored["points_on_band"] == 8
    page = (folder / "constrained/report.html").read_text()
    assert page.index(finding) < page.index(count) < page.index("<h2>")


def test_propagate_gives_the_band_of_constrain_and_its_finding(quartered, capsys):
    """One band is to first order, and the other is of simulations and the stored draws."""
    result, table, folder = quartered
    conditions = keys_for(table[:2], folder / "two.csv") | {"samples": 20}
    (folder / "conditions.yaml").write_text(json.dumps(conditions))
    arguments = [folder / "constrained", folder / "conditions.yaml", "--out", folder / "bands"]
    assert main(["propagate", *map(str, arguments), "--cores", "1"]) == 0
    assert capsys.readouterr().out.startswith("A discrepancy is reported")
    assert "A discrepancy is reported" in (folder / "bands/report.html").read_text()
    stored = json.loads((folder / "bands/delays.json").read_text())
    assert stored["discrepancy"] == result["discrepancy"]
    for state, own in zip(stored["states"], result["series"][0]["comparisons"], strict=True):
        assert state["joint"]["median"] == pytest.approx(own["posterior"], rel=0.05)
        assert state["joint"]["sd_ln"] == pytest.approx(own["posterior_sd"], rel=0.15)
        assert state["joint"]["first_order_sd_ln"] == pytest.approx(own["posterior_sd"], rel=0.1)
        assert state["discrepancy_factor"] == pytest.approx(own["discrepancy_factor"], rel=0.02)
        assert state["prior"]["median"] == pytest.approx(4 * state["measured"], rel=0.1)


def test_a_profile_carries_the_discrepancy_and_stays_a_fraction(quartered):
    conditions = {"mechanism": "h2o2.yaml", "mixture": DILUTE, "reactor": "constant_volume"}
    conditions |= {"temperatures": 1100, "pressures": "1 bar", "samples": 20}
    conditions["observable"] = {"species": "H2O", "times": ["500 us", "10 s"]}
    rising, burnt = datafree.propagate(quartered[0], conditions, cores=1).delays.states
    assert rising.joint.sd_ln > 1.5 * rising.prior.sd_ln
    assert rising.joint.high <= 1
    assert burnt.joint.sd_ln < 0.01


def test_delays_that_show_a_wrong_mechanism_widen_its_flames(quartered):
    """No flame was measured, so its discrepancy is a fifth of the size that the delays show."""
    result, conditions = quartered[0], {"mechanism": "h2o2.yaml", "mixture": AIR, "samples": 20}
    conditions |= {"observable": "flame_speed", "transport": "mixture_averaged"}
    conditions |= {"temperatures": 400, "pressures": "0.5 bar"}
    (state,) = datafree.propagate(result, conditions, cores=1).delays.states
    expected = np.hypot(state.prior.sd_ln, result["discrepancy"]["size"] / 5)
    assert state.joint.sd_ln == pytest.approx(expected, rel=0.25)
    assert state.joint.sd_ln > 1.3 * state.prior.sd_ln


def test_a_second_constraint_keeps_the_discrepancy(quartered):
    _, _, folder = quartered
    table = delays([("lab 4", 1250, 2, DILUTE)])
    table["delay (s)"] /= 4
    keys = keys_for(table, folder / "more.csv")
    again = datafree.constrain(folder / "constrained", keys, cores=1)
    assert again["discrepancy"]["reported"]
    assert again["points_on_band"] == 9


def test_a_missing_reaction_leaves_the_truth_in_the_band(rates, tmp_path):
    gas = ct.Solution("h2o2.yaml")
    kept = [each for each in gas.reactions() if each.equation != "H + H2O2 <=> H2 + HO2"]
    lacking = ct.Solution(thermo="ideal-gas", kinetics="gas", species=gas.species(), reactions=kept)
    lacking.write_yaml(path := tmp_path / "lacking.yaml")
    shots = [(f"lab {k}", t + 5 * k, 20 + 10 * k, AIR) for k in range(4) for t in (1100, 1180)]
    table = delays(shots)
    result = datafree.constrain(rates, keys_for(table, tmp_path / "all.csv", path), cores=1)
    assert result["discrepancy"]["reported"]
    conditions = keys_for(table[:2], tmp_path / "two.csv", path) | {"samples": 20}
    assert holds_its_measurements(datafree.propagate(result, conditions, cores=1))


def test_a_discrepancy_at_some_conditions_leaves_the_others_alone(rates, tmp_path):
    """GRI-Mech gives ethylene's delays at 3 bar, and several times too long ones at 40."""
    mixture = "C2H4: 0.013, O2: 0.04, AR: 0.947"
    shots = [(f"hot {k}", 1450 + 30 * k, 3, mixture) for k in range(2)]
    shots += [(f"dense {k}", 1150 + 20 * k, 40, mixture) for k in range(4)]
    table = delays(shots, "gri30.yaml")
    table.loc[2:, "delay (s)"] /= 6
    keys = keys_for(table, tmp_path / "ethylene.csv", "gri30.yaml")
    result = datafree.constrain(rates, keys | {"other_reactions": {"factor": 1.5}}, cores=1)
    assert result["discrepancy"]["reported"]
    assert result["points_on_band"] == 6
    factors = [each["comparisons"][0]["discrepancy_factor"] for each in result["series"]]
    assert max(factors[:4]) < 0.5 < 0.8 < min(factors[4:])


def test_an_impurity_passes_for_a_faster_rate_as_the_manual_says(rates, tmp_path):
    table = delays(LOW_PRESSURES, impurity=", H: 1e-6")
    result = datafree.constrain(rates, keys_for(table, tmp_path / "delays.csv"), cores=1)
    assert not result["discrepancy"]["reported"]
    assert result.rates.factor["H + O2 <=> O + OH"] > 1.3
    manual = " ".join((ROOT / "docs/manual/constrain.md").read_text("utf-8").split())
    assert "An impurity in every shock tube cannot be found" in manual
