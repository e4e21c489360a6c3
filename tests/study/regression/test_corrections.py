"""A table that a study holds as text, and the cells that the user corrects in it."""

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree import InputError, infer, read_table
from datafree.study.experiments import LONE, study_from
from datafree.study.regression.grids import table_text

TABLE = """Variable\tCrude OR (95% CI)\tAdjusted OR (95% CI)
Age\t1.030 (1.018-1.042)\t1.028 (1.016-1.040)
Smoker\t1.95 (1.52-2.50)\t{smoker}
"""
SOUND = TABLE.format(smoker="1.85 (1.43-2.39)")


def experiment(table, folder=None, **keys):
    study = study_from({"regression": table} | keys, "s.yaml", *filter(None, [folder]))
    written = dict(study.experiments[LONE].written)
    del written["table_read"]
    return written


def test_a_tables_text_gives_what_its_file_does(tmp_path):
    (tmp_path / "t.txt").write_text(SOUND)
    expected = experiment("t.txt", tmp_path)
    assert experiment({"text": SOUND}) == experiment({"text": SOUND.split("\n")}) == expected


@settings(max_examples=20)
@given(st.integers(140, 146), st.integers(236, 242))
def test_to_correct_a_cell_is_to_have_printed_it_so(low, high):
    low, high = f"{low / 100:.2f}", f"{high / 100:.2f}"
    corrected = {"text": SOUND, "corrections": {"3/2": {"low": low, "high": high}}}
    assert experiment(corrected) == experiment(
        {"text": TABLE.format(smoker=f"1.85 ({low}-{high})")}
    )


@pytest.mark.parametrize("misprint", ["1.85 (1.43-1.39)", "1.85 (1.43-2..39)"])
def test_a_correction_settles_its_rows_question(misprint):
    table = {"text": TABLE.format(smoker=misprint)}
    with pytest.raises(InputError, match="line 3") as raised:
        experiment(table)
    assert raised.value.faults[0].field.startswith("regression.answers.3.")
    cells = {"ratio": "1.85", "low": "1.43", "high": "2,39"}
    assert experiment(table | {"corrections": {"3/2": cells}}) == experiment({"text": SOUND})


def test_describing_the_subjects_does_not_settle_an_unreadable_estimate():
    table = {"text": TABLE.format(smoker="1.85 (1.43-2..39)"), "corrections": {"3/2": {"n": 90}}}
    with pytest.raises(InputError, match="cannot be read"):
        experiment(table, points=400)


def test_corrections_describe_the_subjects_as_inputs_do():
    cells = {"2/2": {"mean": "54.7", "sd": "10.6"}, "3/2": {"n": "130"}}
    inputs = experiment({"text": SOUND, "corrections": cells}, points=420)["inputs"]
    assert inputs["Age"] == {"mean": "54.7", "sd": "10.6"}
    assert inputs["Smoker"] == {"levels": [0, 1], "counts": [290, 130]}


@pytest.mark.parametrize(("mean", "is_binary"), [("0.310", True), ("0.35", False)])
def test_a_term_whose_mean_is_its_counts_share_is_of_0_and_1(mean, is_binary):
    table = {"text": SOUND, "corrections": {"3/2": {"n": "130", "mean": mean}}}
    assert ("levels" in experiment(table, points=420)["inputs"]["Smoker"]) is is_binary


@pytest.mark.parametrize(
    ("address", "cells", "field", "cause"),
    [
        ("2/2", {"mean": "1,250"}, "regression.corrections.2/2.mean", "is ambiguous"),
        ("2/2", {"sd": "about 3"}, "regression.corrections.2/2.sd", "is not one number"),
        ("3/2", {"n": "12.5"}, "regression.corrections.3/2.n", "valid integer"),
        ("3/2", {"colour": "red"}, "regression.corrections.3/2.colour", "should be 'term'"),
        ("9", {"n": "1"}, "corrections", "has no row '9'"),
    ],
)
def test_a_bad_correction_is_refused_in_its_place(address, cells, field, cause):
    with pytest.raises(InputError, match=cause) as raised:
        experiment({"text": SOUND, "corrections": {address: cells}})
    assert raised.value.faults[0].field == field


def test_a_text_has_the_limit_of_a_file():
    with pytest.raises(InputError, match=r"regression\.text: has 2 MB; the limit is 1 MB"):
        experiment({"text": SOUND + "x" * 2_000_000})


def test_a_workbook_as_text_reads_as_the_workbook_does(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Variable", "Adjusted\nOR", "Lower", "Upper"],
        ["Race"],
        ["  White", "ref"],
        ['  Black "non-Hispanic"', 3.43, 1.24, 9.44],
        ["Age", 1.028, 1.016, 1.041],
    ]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "t.txt").write_text(table_text(tmp_path / "t.xlsx"))
    rows = read_table(tmp_path / "t.xlsx").rows
    assert len(rows) == 3
    assert read_table(tmp_path / "t.txt").rows.equals(rows)


def test_a_term_that_keeps_only_its_estimate_gets_no_variance_from_nothing():
    table = {"text": TABLE.format(smoker="1.85 (1.43-1.39)"), "answers": {3: "estimate"}}
    study = {"regression": table, "points": 1000, "fit": {"events": 400}}
    with pytest.raises(InputError, match=r"inputs\.Smoker: its coefficient has no bar"):
        infer(study)
    result = infer(study | {"regression": table | {"corrections": {"3/2": {"n": 300}}}})
    # Woolf's error of the crude log odds ratio, which Age can only raise.
    cells = (152, 148, 248, 452)
    assert 0.97 < result.sd[1] / sum(1 / cell for cell in cells) ** 0.5 < 1.3


def test_points_that_lost_a_digit_are_refused_by_name():
    table = {"text": "Smoking\tN\tOR (95% CI)\nNever\t600\t1.00 (ref)\nEver\t400\t1.50 (1.15-1.96)"}
    with pytest.raises(InputError, match="points: is 100, but the table counts 1000 subjects"):
        experiment(table, points=100)
    assert experiment(table, points=700)["points"] == 700  # as where some lack another term


def test_more_events_at_an_inputs_levels_than_points_are_refused():
    study = {
        "family": "logistic",
        "model": "b * x",
        "points": 100,
        "inputs": {"x": {"levels": [0, 1], "among_events": {"counts": [200, 170]}}},
        "parameters": {"b": {"value": "0.40", "standard_error": "0.14"}},
    }
    with pytest.raises(InputError, match=r"inputs\.x\.among_events: .* but `points` is 100"):
        infer(study)
