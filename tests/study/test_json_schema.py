"""The JSON Schemas accept what the readers accept, as an editor sees it."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from datafree import infer
from datafree.cli import main, schema_of
from datafree.experiment.noise import FORMS
from datafree.kinetics.propagation.conditions import read_conditions
from datafree.study.experiments import read_study
from datafree.support.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
READERS = {"study": read_study, "conditions": read_conditions}
VALIDATORS = {kind: Draft202012Validator(schema_of(kind)) for kind in [*READERS, "targets"]}
LINES = {
    "study": {
        "model": "a + b * t",
        "inputs": "{t: {range: [1, 3]}}",
        "parameters": "{a: 1.0(2), b: 2}",
    },
    "conditions": {
        "mechanism": "gri30.yaml",
        "mixture": "{CH4: 1, O2: 2}",
        "reactor": "constant_volume",
        "ignition": "{peak: OH}",
        "temperatures": "[1000, 1100]",
        "pressures": "[1 atm]",
    },
}


def faults(kind, text):
    # Through JSON, since an editor's keys are all text.
    content = json.loads(json.dumps(yaml.safe_load(text)))
    return [error.message for error in VALIDATORS[kind].iter_errors(content)]


def written(folder, kind, line):
    key, _, value = line.partition(":")
    text = "".join(f"{key}: {value}\n" for key, value in (LINES[kind] | {key: value}).items())
    (folder / "file.yaml").write_text(text, encoding="utf-8")
    return text


@pytest.mark.parametrize("kind", VALIDATORS)
def test_the_command_prints_a_valid_schema(kind, capsys):
    assert main(["schema", kind]) == 0
    Draft202012Validator.check_schema(json.loads(capsys.readouterr().out))


def test_every_example_passes():
    checked = set()
    for path in EXAMPLES.rglob("*.yaml"):
        text = path.read_text(encoding="utf-8")
        if "phases" not in (content := yaml.safe_load(text)):  # not a mechanism
            of_mechanism = "conditions" if "temperatures" in content else "targets"
            kind = of_mechanism if "mechanism" in content else "study"
            assert faults(kind, text) == [], path
            checked.add(kind)
    assert checked == set(VALIDATORS)


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("study", line)
        for line in [
            *("points: 14", "points: [5, 50]", "points: {10: 1, 20: 3}", "points: {poisson: 20}"),
            *("title: 2020", "steps:", "noise: Lognormal", "method: Predictive", "weights: 1/f"),
            *("systematic: 5%", "systematic: {sd: 0.1}", "correlations: [[a, b, −0.7]]"),
            "model: {python: 'm.py:f', surrogate: no}",
            "model: {ode: {states: {c: a, p: 0}, rates: {c: -b*c, p: 1}, output: c}}",
            "inputs: {t: {values: [−1, 1e-8, 1.5×10³]}}",
            "inputs: {t: {levels: [0, 1], counts: [3, 4]}}",
            "parameters: {a: −2.88(90), b: {value: 2, standard_error: 26%, bounds: [~, .inf]}}",
            "parameters: {a: {value: 2, interval: [1, 3], coverage: 95%}, b: 1e-3}",
            "parameters: {a: {quantiles: {5%: 1, 0.95: 2}}, b: {value: 1, sd: 1, borrowed: true}}",
            "derived: {half: {formula: 0.69/b, value: 0.35 ± 0.1, coverage: 2 sigma}}",
        ]
    ]
    + [
        ("conditions", line)
        for line in [
            *("temperatures: 1000", "pressures: 10 bar", "choose: 3", "leave_out: [2, Hong]"),
            *("ignition: steepest_temperature", "other_reactions: fixed", "mixture: 'H2:2, O2:1'"),
            *("observable: ignition_delay", "observable: {species: OH, times: [10 us, 2e-5]}"),
        ]
    ],
)
def test_a_shorthand_passes(tmp_path, kind, line):
    assert faults(kind, written(tmp_path, kind, line)) == []
    READERS[kind](tmp_path / "file.yaml")


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        *[("study", line) for line in ("pionts: 3", "points: many", "method: bayes", "chains: 0")],
        ("study", "points: {poison: 20}"),
        ("study", "parameters: {a: {value: 1, standard_eror: 1}}"),
        ("study", "inputs: {t: {range: [1, 2, 3]}}"),
        *[("conditions", line) for line in ("reactor: open", "temperatures: [5]", "ignition: 3")],
    ],
)
def test_a_mistake_is_marked(tmp_path, kind, line):
    assert faults(kind, written(tmp_path, kind, line))
    with pytest.raises(InputError):
        READERS[kind](tmp_path / "file.yaml")


def test_an_experiment_inside_a_study_is_checked_too():
    inline = "{model: a*x, inputs: {x: {range: [1, 2]}}, parameters: {a: 1.0(1)}, points: 5}"
    text = f"experiments: {{one: one.yaml, two: {inline}}}"
    assert faults("study", text) == []
    assert faults("study", text.replace("points", "pionts"))


def test_the_forms_of_noise_that_are_suggested_are_those_that_are_taken():
    assert json.dumps(list(FORMS)) in json.dumps(schema_of("study"))
    study = {key: yaml.safe_load(text) for key, text in LINES["study"].items()}
    with pytest.raises(InputError, match=f"noise: should be one of {', '.join(FORMS)}, not 'pink'"):
        infer(study | {"noise": "Pink"})
