"""A matrix of the inputs' correlations, and another cohort's rows, as users save them."""

import numpy as np
import pandas as pd
import pytest

from datafree import InputError
from datafree.study.experiments import study_from

STUDY = {
    "family": "logistic",
    "model": "b_age * age + b_bmi * bmi + b_male * male + b_late * stage_late",
    "inputs": {
        "age": {"mean": 50, "sd": 10},
        "bmi": {"mean": 26, "sd": 4},
        "male": {"levels": [0, 1]},
        "stage": {"categories": ["early", "late"]},
    },
    "parameters": dict.fromkeys(["b_age", "b_bmi", "b_male", "b_late"], "0.10(5)"),
}
PAIRS = {("age", "bmi"): 0.21, ("age", "male"): -0.05, ("bmi", "male"): 0.4}


def read(tmp_path, key, given):
    if isinstance(given, str):
        (tmp_path / "table.txt").write_text(given)
        given = "table.txt"
    return study_from(STUDY | {key: given}, folder=tmp_path).experiments["experiment"]


def as_dict(pairs):
    return {tuple(sorted(pair[:2])): pair[2].value for pair in pairs}


@pytest.mark.parametrize(
    "text",
    [
        ",age,bmi,male\nage,1,0.21,-0.05\nbmi,0.21,1,0.40\nmale,-0.05,0.40,1\n",
        "age,bmi,male\n1.0,0.21,-0.05\n0.21,1.0,0.40\n-0.05,0.40,1.0\n",
        "Correlations\n\n;AGE;BMI;Male\nAGE;1;0,21;-0,05\nBMI;;1;0,40\nMale;;;1\n",
        "       age   bmi  male\nage   1.00  0.21 -0.05\n"
        "bmi   0.21  1.00  0.40\nmale -0.05  0.40  1.00\n",
        "Variable\tM\tSD\t1\t2\t3\n1. Outcome\t3\t1\t—\n2. Age (years)\t50\t10\t.3\t(.9)\n"
        "3. BMI\t26\t4\t.1\t.21**\t—\n4. Male\t.5\t.5\t.2\t−.05\t.40***\nNote. N = 200.\n",
        "| | (1) | (2) |\n|---|---|---|\n| (1) age | - | |\n"
        "| (2) bmi | .21 | - |\n| (3) male | -.05 | .40 |\n",
    ],
    ids=["pandas", "no labels", "upper triangle", "R", "journal", "markdown"],
)
def test_a_matrix_gives_its_pairs_however_it_was_saved(tmp_path, text):
    assert as_dict(read(tmp_path, "input_correlations", text).input_correlations) == PAIRS


def test_a_data_frame_of_correlations_is_a_matrix_too(tmp_path):
    frame = pd.DataFrame([[1, 0.21], [0.21, 1]], ["age", "bmi"], ["age", "bmi"])
    assert as_dict(read(tmp_path, "input_correlations", frame).input_correlations) == {
        ("age", "bmi"): 0.21
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (",age,bmi\nage,1,0.25\nbmi,0.21,1\n", "row 3, column 'age': .* other triangle has 0.25"),
        (",age,bmi\nage,1,\nbmi,21,1\n", "'21' is not a correlation"),
        ("x age bmi male\nage 1 .21 -.05\nbmi 1 .40\nmale 1\n", "row 3"),
        (",height,weight\nheight,1,\nweight,0.5,1\n", "has no correlation between two of 'age'"),
        ([["age", "height", 0.2]], "'height' is not one of age, bmi, male, stage_early"),
        ([["age", "bmi", 1.2]], "1.2 is not within ±1"),
        ([["age", "bmi", 0.2], ["bmi", "age", 0.2]], "repeats bmi and age"),
        ({"age": 0.2}, "expected pairs like"),
    ],
)
def test_a_bad_matrix_names_its_fault(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "input_correlations", given)


@pytest.fixture
def others():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 40).round(1)
    frame = pd.DataFrame({"age": age, "male": rng.integers(2, size=40), "id": range(40)})
    frame["stage"] = np.where(age + rng.normal(0, 10, 40) > 50, "late", "early")
    frame.loc[3, "age"] = np.nan
    return frame


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame[::-1].assign(age=12 * frame.age - 3, male=frame.male == 1),
        lambda frame: frame.to_csv(index=False, na_rep="NA"),
        lambda frame: "Our patients\n\n" + frame.to_csv(sep=";", decimal=",").upper(),
    ],
    ids=["frame", "lists", "other units and order", "csv", "semicolons and capitals"],
)
def test_similar_subjects_become_the_correlations_that_pandas_gives(tmp_path, others, form):
    spec = read(tmp_path, "similar_subjects", form(others))
    expected = pd.get_dummies(others, dtype=float).corr()
    found = as_dict(spec.similar_correlations.pairs)
    assert found == pytest.approx({pair: expected.loc[pair] for pair in found}, abs=1e-4)
    assert len(found) == 5
    assert "similar_subjects" not in spec.settings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(male=frame.male + 1), "column 'male': '2' is not 0 or 1"),
        (lambda frame: frame.assign(stage="III"), "'III' is not one of 'early', 'late'"),
        (lambda frame: frame.assign(age="old"), "column 'age': 'old' is not a number"),
        (lambda frame: frame[:5], "needs at least 10 subjects"),
        (lambda frame: frame[["age", "id"]], "who vary in two of .*; it has 'age'"),
        (lambda frame: {"age": [1, 2, 3], "bmi": [1, 2]}, r"differ in length: \[2, 3\]"),
        (lambda frame: [1, 2, 3], "expected a file, a DataFrame"),
    ],
)
def test_bad_similar_subjects_name_their_fault(tmp_path, others, change, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "similar_subjects", change(others))
