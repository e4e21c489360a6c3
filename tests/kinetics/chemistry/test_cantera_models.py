import subprocess
import sys
from pathlib import Path

import cantera as ct
import numpy as np
import pytest

from datafree.kinetics.units import convert
from datafree.models.build import build_model
from datafree.runs.fingerprint import dependencies
from datafree.study.measurements import read_points
from datafree.study.schema import experiment_from
from datafree.support.errors import InputError
from datafree.support.provenance import PACKAGE

EVERY_FORM = str(Path(__file__).with_name("every_form.yaml"))
BRANCHING, MIXTURE = "H + O2 <=> O + OH", "H2:2, O2:1, AR:7"
BETWEEN_STEPS = 1e-3  # Both delays are interpolated linearly, on different steps.


def study_with(reactions, inputs, **keys):
    """With a Cantera model that has the one parameter m."""
    cantera = {"mechanism": "h2o2.yaml", "mixture": MIXTURE, "pressure": "1 atm"}
    cantera |= {"reactor": "constant_volume", "ignition": {"temperature_rise": 400}}
    content = {
        "model": {"cantera": cantera | keys | {"reactions": reactions}},
        "inputs": {name: {"range": [1, 2000]} for name in inputs},
        "noise": "additive",
        "points": 10,
        "parameters": {"m": {"value": "2.00", "standard_error": "0.10"}},
    }
    return experiment_from(content)


def output(reactions, inputs=None, m=2.0, **keys):
    inputs = inputs or {"T": [1100.0]}
    x = np.column_stack(list(inputs.values())).astype(float)
    model = build_model(study_with(reactions, inputs, **keys), list(inputs), x)
    return model.values(x, np.array([[m]]))[:, 0]


def delay_of(gas):
    gas.TPX = 1100, ct.one_atm, MIXTURE
    network, steps = ct.ReactorNet([ct.IdealGasReactor(gas, clone=False)]), []
    while gas.T < 1500:
        steps.append((network.step(), gas.T))
    return np.interp(1500, *np.transpose(steps[-2:])[::-1])


def test_two_entries_for_one_reaction_both_count():
    gas = ct.Solution("h2o2.yaml")
    index = gas.reaction_equations().index(BRANCHING)
    reaction = gas.reaction(index)
    reaction.rate = ct.ArrheniusRate(5.3e13, reaction.rate.temperature_exponent, 12000 * 4184)
    gas.modify_reaction(index, reaction)
    entries = [{"equation": BRANCHING, "Ea": 12000}, {"equation": "O2+H=OH+O", "A": "2.65e16*m"}]
    assert output(entries) == pytest.approx([delay_of(gas)], rel=BETWEEN_STEPS)


@pytest.mark.parametrize(
    ("entry", "indices"),
    [
        ({"equation": "H2 + OH => H + H2O", "A": "2.2e8 * m"}, [1, 2]),
        ({"equation": "H + H2O => H2 + OH", "multiplier": "m"}, [1, 2]),
        ({"equation": "H2 + O <=> H + OH", "multiplier": "m"}, [3, 4]),
    ],
)
def test_a_reverse_or_a_duplicate_moves_with_its_reaction(entry, indices):
    gas = ct.Solution(EVERY_FORM)
    for index in indices:
        gas.set_multiplier(0.1, index)
    assert output([entry], m=0.1, mechanism=EVERY_FORM) == pytest.approx(
        [delay_of(gas)], rel=BETWEEN_STEPS
    )


def test_an_a_of_zero_is_only_a_placeholder(tmp_path):
    (tmp_path / "zero.yaml").write_text(Path(EVERY_FORM).read_text().replace("A: 1.0e14", "A: 0"))
    entries = [{"equation": BRANCHING, "A": "5e13 * m"}]
    expected = [delay_of(ct.Solution(EVERY_FORM))]
    assert output(entries, mechanism=str(tmp_path / "zero.yaml")) == pytest.approx(
        expected, BETWEEN_STEPS
    )


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([("H2 + O <=> H + OH", "A")], "0: .* is a duplicate"),
        ([("H + HO2 <=> 2 OH", "Ea")], "0: .* depends on pressure"),
        ([("O + OH <=> H + O2", "A")], "0: .* are for 'H \\+ O2"),
        ([(BRANCHING, "A"), (BRANCHING, "A")], "1: an earlier entry gives the A"),
        ([("H2 + OH => H + H2O", "A"), ("H + H2O => H2 + OH", "b")], "1: .* move together"),
    ],
)
def test_entries_that_cannot_be_met_are_named(entries, message):
    with pytest.raises(InputError, match=rf"model\.cantera\.reactions\.{message}"):
        output([{"equation": text, key: "m"} for text, key in entries], mechanism=EVERY_FORM)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mixture": {"H2": 2, "O2": 1, "AR": -7}}, "mixture: the amount of AR is negative"),
        ({"mixture": "H2:2, O2:1, AR: -7"}, "mixture: the amount of AR is negative"),
        ({"mixture": {"H2": 0}}, "mixture"),
        ({"ignition": None}, "ignition: is missing"),
        ({"observable": "speed"}, "observable: give ignition_delay, flame_speed"),
        ({"observable": {"species": "OH"}}, "the input t"),
        ({"pressure": "9^9^9 atm"}, "pressure: .* not a number and a unit"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        output([{"equation": BRANCHING, "multiplier": "m"}], **keys)


@pytest.mark.parametrize(
    "text", ["760 Torr", "760torr", "1 ATM", "1.01325e5 N/m^2", "1013.25 mbar", "1.01325 × 10⁵ Pa"]
)
def test_a_pressure_as_it_is_typed(text):
    assert convert(text, "Pa") == pytest.approx(ct.one_atm)


def test_a_profile_takes_its_times_from_the_input(observable_with):
    profile = observable_with(mixture=MIXTURE, observable={"species": "OH", "times": [4e-5, 2e-5]})
    keys = {"observable": {"species": "OH"}, "temperature": 1200, "time_unit": "us"}
    found = output([{"equation": BRANCHING, "multiplier": "m"}], {"t": [40, 20]}, m=1.0, **keys)
    assert found == pytest.approx(profile.values((1200, ct.one_atm)))


def test_a_flame_has_the_measured_speed_in_the_unit_that_was_asked_for():
    keys = {"observable": "flame_speed", "speed_unit": "cm/s", "mixture": "H2:2, O2:1, N2:3.76"}
    found = output([{"equation": BRANCHING, "multiplier": "m"}], {"T": [300]}, m=1.0, **keys)
    assert found == pytest.approx([211], rel=0.03)


def test_a_model_names_its_mechanism(tmp_path):
    own = tmp_path / "own.yaml"
    own.write_bytes((Path(ct.__file__).with_name("data") / "h2o2.yaml").read_bytes())
    study = study_with([{"equation": BRANCHING, "multiplier": "m"}], ["T"], mechanism=str(own))
    assert build_model(study, ["T"], np.array([[1100.0]])).files == [own.resolve()]


def test_a_study_without_the_key_loads_no_kinetics():
    program = (
        "import sys, datafree.models.build, datafree.study.model as m;"
        "m.FitModel.model_validate('a * x'); print(*sys.modules)"
    )
    assert "kinetics" not in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_editing_a_supplied_model_reruns_what_may_load_it():
    assert PACKAGE / "kinetics" / "model.py" in dependencies("datafree.models.build")


@pytest.mark.parametrize(
    ("keys", "right", "wrong"),
    [
        ({"observable": "flame_speed", "speed_unit": "cm/s"}, "cm/s", "m/s"),
        ({"observable": {"species": "OH"}, "reactor": "constant_volume"}, "mol/mol", "ppm"),
    ],
)
def test_a_table_gives_the_observable_in_its_own_unit(keys, right, wrong, tmp_path):
    cantera = {"mechanism": "h2o2.yaml", "mixture": MIXTURE, "pressure": "1 atm"} | keys
    cantera |= {"reactions": [{"equation": BRANCHING, "multiplier": "m"}]}
    content = {"model": {"cantera": cantera}, "parameters": {"m": {"guess": 1}}}
    content |= {"inputs": {"T": {"range": [300, 400]}}, "data": {"file": "points.csv"}}

    def points(unit):
        (tmp_path / "points.csv").write_text(f"T,y ({unit})\n300,0.2\n400,0.3\n")
        return read_points(experiment_from(content, folder=tmp_path), ["T"])

    assert points(right).y == pytest.approx([0.2, 0.3])
    with pytest.raises(InputError, match=f"is in '{wrong}', but the model needs '{right}'"):
        points(wrong)
