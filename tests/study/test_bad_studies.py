"""Each mistake gets a message that names the file, the field and the cause."""

from pathlib import Path

import pytest

from datafree.cli import main
from datafree.study.experiments import LONE, read_study

EXAMPLES = Path(__file__).parents[2] / "examples"
STUDY = """\
model: a + b * x
inputs:
  x: {range: [1, 3]}
points: 12
parameters:
  a: {value: 1.0, standard_error: 0.21}
  b: {value: 2.0, standard_error: 0.10}
"""
BAR = "standard_error: 0.10"


def message(tmp_path, capsys, text):
    (tmp_path / "mine.yaml").write_text(text)
    assert main(["run", str(tmp_path / "mine.yaml"), "--out", str(tmp_path / "out")]) == 2
    assert not (tmp_path / "out").exists()
    error = capsys.readouterr().err
    assert "mine.yaml" in error
    return error


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("points", "pionts", "unknown key 'pionts'; did you mean 'points'?"),
        (BAR, "standard_eror: 0.1", "parameters.b: unknown key 'standard_eror'"),
        ("b * x", "b * t", "model: the symbol 't' is neither an input nor a parameter"),
        (BAR, "standard_error: 0", "parameters.b.standard_error: a bar must be positive"),
        (BAR, "sd: -0.1", "parameters.b.sd: a bar must be positive"),
        (BAR, "quantiles: {0.05: 2.2, 0.95: 1.8}", "parameters.b: the quantiles are out of order"),
        ("[1, 3]", "[3, 1]", "inputs.x.range: the range is reversed"),
        ("12", "2", "points: 2 points are no more than the 2 parameters"),
        (BAR, "plus_minus: 0.2", "parameters.b: plus_minus needs a coverage"),
        (BAR, "plus_minus: 0.2, coverage: 95", "parameters.b.coverage: '95' is not a coverage"),
        ("b * x", "b * log(x - 2)", "model: is NaN or infinite at x = 1"),
        ("a + b * x", "a * b * x", "cannot tell a and b apart"),
        ("a + b * x", "a + x", "parameters.b: the model does not depend on it"),
        ("a + b * x", "{python: 'absent.py:f'}", "model.python: there is no file"),
        ("value: 2.0", "value: two", "parameters.b.value: 'two' is not a number"),
        ("[1, 3]}", "[1, 3]", "not valid YAML"),
        ("  b:", "  a:", "duplicate key"),
    ],
)
def test_a_mistake_is_named(tmp_path, capsys, old, new, words):
    assert words in message(tmp_path, capsys, STUDY.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("CH4: 1, ", "", "never ignites"),
        ("CH4: 1", "CH5: 1", "model.cantera.mixture"),
        ("=> CO2", "=> CO", "the mechanism has no"),
        ("1 atm", "1", "model.cantera.pressure"),
    ],
)
def test_a_mistake_in_a_cantera_model_is_named(tmp_path, capsys, old, new, words):
    folder = EXAMPLES / "shock_tube"
    (tmp_path / "one_step.yaml").write_text((folder / "one_step.yaml").read_text())
    assert words in message(tmp_path, capsys, (folder / "study.yaml").read_text().replace(old, new))


def test_numbers_need_no_point_or_sign_and_keep_their_last_digit(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text(STUDY.replace("value: 1.0", "value: 2.76e14").replace("0.10", "1e-8"))
    a, b = read_study(path).experiments[LONE].parameters.values()
    assert (a.value.value, a.value.rounding, b.standard_error.value) == (2.76e14, 5e11, 1e-8)
