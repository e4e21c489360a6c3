"""From what is typed to a study file and back, with no browser."""

import shlex
from pathlib import Path

import pytest

from datafree.page.forms import FORMS, MORE, opened
from datafree.page.grid import ANSWERS, CORRECTIONS, FIT, PASTED, following_lines
from datafree.page.rows import rows_of
from datafree.study.experiments import LONE, study_from
from datafree.study.yaml_files import parse_yaml, read_yaml
from datafree.support.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
TABLE = """Variable | OR (95% CI)
Male sex | 1.38 (1.16–1.65)
Comorbidities |
  Diabetes | 1.65 (1.32–2.06)
  Asthma | 1.30 (0.98–1.71)"""
TYPED = {PASTED: TABLE, (*ANSWERS, "3", 0): "separate", (*CORRECTIONS, "5", "low"): "0.99"}


def content_of(form, typed):
    layout = FORMS[form].lay_out(typed)
    assert not layout.faults
    return parse_yaml(layout.job.text, "study.yaml")


@pytest.mark.parametrize(
    "name",
    [
        *(
            "nist/study.yaml",
            "cars/study.yaml",
            "two_compartments/study.yaml",
            "survival/study.yaml",
        ),
        *("risk_model/study.yaml", "pasted/regression.yaml", "pasted/survival.yaml"),
    ],
)
def test_an_opened_study_keeps_every_key_and_its_order_of_parameters(name, tmp_path):
    form, typed = opened(EXAMPLES / name)
    text = form.lay_out(typed).job.text
    before = study_from(read_yaml(EXAMPLES / name)).experiments[LONE]
    after = study_from(parse_yaml(text, name)).experiments[LONE]
    assert after.written == before.written
    assert list(after.parameters) == list(before.parameters)
    (tmp_path / "saved.yaml").write_text(text)
    again, typed_again = opened(tmp_path / "saved.yaml")
    assert (again, again.lay_out(typed_again).job.text) == (form, text)


def test_a_saved_study_opens_with_its_fit_answers_and_corrections_in_their_fields(tmp_path):
    typed = TYPED | {FIT: "OR", (*CORRECTIONS, "2", "n"): "40", ("points",): "100"}
    (tmp_path / "saved.yaml").write_text(FORMS["regression"].lay_out(typed).job.text)
    form, again = opened(tmp_path / "saved.yaml")
    shown = [
        {f.label: f.value(t) for r in form.lay_out(t).rows for f in r.fields}
        for t in (typed, again)
    ]
    assert shown[0] == shown[1]
    assert (shown[1]["Answer on line 3"], shown[1]["More keys"]) == ("separate", "")


@pytest.mark.parametrize(
    ("text", "answers", "corrections"),
    [
        ("Table 2\n\n" + TABLE, {"5": ["separate"]}, {"7": {"low": "0.99"}}),
        (TABLE.replace("Asthma", "Asthma ever"), {"3": ["separate"]}, None),
        (
            TABLE.replace("Male sex | 1.38 (1.16–1.65)\n", ""),
            {"2": ["separate"]},
            {"4": {"low": "0.99"}},
        ),
        (
            "Term | HR (95% CI)\nA | 2.0 (1.0–4.0)\nB |\n  C | 2.0 (1.0–4.0)\n  D | 2.0 (1.0–4.0)",
            None,
            None,
        ),
    ],
)
def test_answers_and_corrections_follow_their_lines_and_never_reach_another_table(
    text, answers, corrections
):
    table = content_of("regression", following_lines(TYPED, text) | {PASTED: text})["regression"]
    assert (table.get("answers"), table.get("corrections")) == (answers, corrections)


def test_a_field_that_is_out_of_view_does_not_count():
    typed = FORMS["curve"].example() | {("model",): "b1 * x"}
    assert list(content_of("curve", typed)["parameters"]) == ["b1"]


def test_a_formula_gets_fields_for_its_names_but_not_for_its_functions():
    layout = FORMS["curve"].lay_out({("model",): "y = A * e^(-E / T) * sin (pi * x²) + 1e3"})
    assert [row.words for row in layout.rows if row.fields and row.words] == ["x", "A", "E", "T"]


@pytest.mark.parametrize(
    ("form", "typed", "label"),
    [
        ("regression", {PASTED: TABLE}, "Answer on line 3"),
        ("regression", {PASTED: "nothing"}, "Paste the table, with its headers and notes"),
        ("regression", TYPED | {(*CORRECTIONS, "2", "sd"): "wide"}, "sd of Male sex"),
        ("regression", TYPED | {(*CORRECTIONS, "2", "n"): "40"}, "Subjects in all"),
        ("regression", TYPED | {("family",): "cox"}, "Kind of fit"),
        ("regression", TYPED | {MORE.key: "seed: [1"}, "More keys"),
        ("regression", TYPED | {MORE.key: "points: 9", ("points",): "8"}, "Subjects in all"),
        ("regression", TYPED | {("Correlations",): "age, Male sex, 0.2"}, "Correlations of terms"),
        (
            "regression",
            TYPED | {(*CORRECTIONS, "2", "n"): "740", ("points",): "189"},
            "n of Male sex",
        ),
        ("regression", TYPED | {("Correlations",): "Asthma Diabetes 0.2"}, "Correlations of terms"),
        (
            "regression",
            {PASTED: "Term | OR | Lower | Upper\nAge | 2.0 | 1.0 | 4.0"},
            "Intervals cover",
        ),
        ("survival", {}, "Program"),
        ("survival", {("program",): "streg", ("distribution",): "gompertz"}, "Longest follow-up"),
        ("curve", {("model",): "V * S / (K + S)"}, "Which names are inputs"),
        ("survival", {("program",): "streg"}, "Distribution"),
        ("curve", {("model",): "a * x", ("inputs", "x", "range", 1): "1"}, "least value of x"),
    ],
)
def test_a_fault_is_placed_beside_its_field(form, typed, label):
    layout = FORMS[form].lay_out(typed)
    faults = layout.faults
    if layout.job:
        with pytest.raises(InputError) as raised:
            study_from(parse_yaml(layout.job.text, "study.yaml"), "study.yaml")
        faults = raised.value.faults
    assert label in [field.label for row in rows_of(faults[0], layout.rows) for field in row.fields]


def test_the_command_that_is_shown_keeps_the_users_text_as_one_word():
    typed = {("--coverage",): "2 sigma; echo $HOME"}
    assert "2 sigma; echo $HOME" in shlex.split(FORMS["meta"].lay_out(typed).job.in_shell())
