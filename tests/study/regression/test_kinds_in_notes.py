"""A table's notes tell its fit of risk ratios, its matched sets or its mixed model."""

import pytest
from helpers.pasted_tables import A, B, settings, settings_also_when_tidy

import datafree
from datafree.study.experiments import study_from

ROBUST = "Poisson regression with robust variance."


@pytest.fixture
def noted(saved):
    return lambda ratio, note: saved(f"Variable\t{ratio} (95% CI)\nGout\t{A}\nAsthma\t{B}\n{note}")


@pytest.mark.parametrize(
    ("ratio", "note", "given", "family"),
    [
        ("Risk ratio", "", None, "risk_ratio"),
        ("PR", "", None, "risk_ratio"),
        ("RR", "RR, risk ratio.", None, "risk_ratio"),
        ("RR", "From log-binomial regression.", None, "log_binomial"),
        ("RR", "From a binomial model with a log link.", "risk_ratio", "log_binomial"),
        ("RR", "Modified Poisson regression with robust errors.", "risk_ratio", "modified_poisson"),
        ("PR", ROBUST, None, "modified_poisson"),
        ("RR", ROBUST, "modified_poisson", "modified_poisson"),
        ("RR", ROBUST, "risk_ratio", "modified_poisson"),
        ("RR", "Log-binomial, or modified Poisson where that failed.", None, "risk_ratio"),
        ("RR", "", "log_binomial", "log_binomial"),
        ("Risk ratio", "", "cox", "cox"),
        ("Risk ratio", "From Cox regression.", None, "cox"),
    ],
)
def test_a_table_of_risk_ratios_gives_its_family(noted, ratio, note, given, family):
    assert settings_also_when_tidy(noted(ratio, note), family=given)["family"] == family


@pytest.mark.parametrize(
    ("ratio", "note", "given", "cause"),
    [
        ("RR", "", None, "may be risk_ratio or poisson or negative_binomial or cox"),
        ("PR", "Poisson regression.", None, "may be modified_poisson or poisson"),
        ("RR", ROBUST, None, "robust errors .*`family: modified_poisson`"),
        ("RR", ROBUST, "poisson", "robust errors"),
        ("IRR", ROBUST, None, "robust or clustered"),
        ("OR", "With robust variance.", None, "robust or clustered"),
        ("RR", "Log-binomial regression with robust errors.", None, "robust"),
        ("PR", f"{ROBUST[:-1]}, clustered by village.", None, "clustered"),
        ("PR", f"Clustered by village.\n{ROBUST}", None, "clustered"),
        ("RR", "Modified Poisson regression by GEE.", None, "estimating equations"),
        ("IRR", "Modified Poisson regression.", None, "robust"),
        ("RR", "PR, progesterone receptor.", None, "may be risk_ratio or poisson"),
        ("RR", "Log-binomial regression.", "modified_poisson", "is of a log_binomial fit"),
        ("RR", "Modified Poisson regression.", "poisson", "is of a modified_poisson fit"),
        ("OR", "", "risk_ratio", "is of a logistic fit"),
        ("OR", "Mixed-effects logistic regression.", None, "Give the study its `groups`"),
        ("OR", "Controls were matched on age.", None, "Answer `matched`"),
        ("OR", "Forward conditional logistic regression.", None, "Answer `matched`"),
        ("OR", "Conditional and unconditional logistic regression.", None, "Answer `matched`"),
        ("Age-matched OR", "", None, "Answer `matched`"),
        ("HR", "In the matched cohort.", None, "Answer `matched`"),
        ("OR", "Conditional logistic regression, with sampling weights.", None, "weights"),
    ],
)
def test_what_the_notes_leave_open_stops_the_study_and_its_tidy_file(
    noted, tmp_path, ratio, note, given, cause
):
    datafree.read_table(path := noted(ratio, note)).write(tmp_path / "tidy.csv")
    for each in (path, tmp_path / "tidy.csv"):
        with pytest.raises(datafree.InputError, match=cause):
            settings(each, family=given)


@pytest.mark.parametrize(
    ("ratio", "note", "answer", "is_matched"),
    [
        ("OR", "Conditional logistic regression, matched on age.", None, True),
        ("Matched OR", "", None, True),
        ("OR", "Controls were matched on age.", "matched", True),
        ("OR", "Controls were matched on age.", "ordinary", False),
        ("OR", "Unconditional logistic regression; controls were matched on age.", None, False),
        ("OR", "Non-conditional logistic regression.", None, False),
        ("OR", "Controls were frequency-matched on age.", None, False),
    ],
)
def test_only_a_conditional_fit_has_matched_sets(noted, ratio, note, answer, is_matched):
    study = settings_also_when_tidy(noted(ratio, note), answer and {4: answer})
    expected = ({"matched": True}, "none") if is_matched else (None, "unprinted")
    assert (study["family"], study.get("groups"), study["intercept"]) == ("logistic", *expected)


def test_the_groups_of_the_study_settle_a_question_and_complete_those_of_the_table(noted):
    sets = {"count": 83, "matched": True}
    assert settings(noted("Matched OR", ""), groups={"count": 83})["groups"] == sets
    assert settings(noted("OR", "Matched on age."), groups=sets)["groups"] == sets
    groups = {"count": 20, "random": {"intercept": "0.8"}}
    path = noted("OR", "With a random intercept for each ward.")
    assert settings_also_when_tidy(path, groups=groups)["groups"] == groups


@pytest.mark.parametrize(
    ("ratio", "note", "cause"),
    [
        ("OR", "Mixed model with random intercepts for raters and items.", "several grouping"),
        ("OR", "Multilevel model with survey weights.", "weights"),
        ("Estimate", "Generalized linear mixed model.", "give its `family`"),
    ],
)
def test_groups_settle_nothing_else(noted, ratio, note, cause):
    with pytest.raises(datafree.InputError, match=cause):
        settings(noted(ratio, note), groups={"count": 20})


def test_a_variance_in_a_paper_is_not_taken_for_a_coefficient(saved):
    path = saved(
        "A linear mixed model\nTerm\tB\tSE\nIntercept\t9.1\t0.8\nWeek\t0.52\t0.11\n"
        "Variance between wards\t4.2\t1.3"
    )
    with pytest.raises(datafree.InputError, match="may describe the random effects"):
        settings(path, groups={"count": 20})
    study = settings(path, {5: "omit"}, groups={"count": 20})
    assert (study["family"], list(study["parameters"])) == ("least_squares", ["intercept", "Week"])


def test_an_input_may_say_only_how_it_varies():
    rows = [
        {"term": "treated", "n": 80, "estimate": "0.50", "standard_error": "0.20"},
        {"term": "day", "estimate": "0.10", "standard_error": "0.02", "varies": "scheduled"},
    ]
    study = {"regression": rows, "points": 200, "groups": {"count": 20}}
    inputs = study_from(study | {"inputs": {"treated": {"varies": "between"}}}).settings["inputs"]
    assert inputs["treated"] == {"levels": [0, 1], "counts": [120, 80], "varies": "between"}
    assert inputs["day"] == {"varies": "scheduled"}
