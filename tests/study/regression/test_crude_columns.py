"""A table's crude estimates go to the adjusted fit's parameters, unless they are in any doubt."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers.pasted_tables import A, B, C, settings, settings_also_when_tidy

import datafree
from datafree.study.experiments import study_from

D = "2.10 (1.40–3.15)"


def table(first="Crude OR", second="Adjusted OR", note=""):
    return (
        f"Variable\t{first} (95% CI)\t{second} (95% CI)\nGout\t{A}\t{B}\n"
        f"Smoking\t\t\n  Never\tref\tref\n  Former\t{C}\t{A}\n  Current\t{D}\t{C}\n{note}"
    )


def crude_ratios(study):
    parameters = study["parameters"].items()
    return {name: keys["crude"]["ratio"] for name, keys in parameters if "crude" in keys}


ALL = {"Gout": "1.65", "Smoking_Former": "1.30", "Smoking_Current": "2.10"}
GOUT, SMOKING = {"Gout": "1.65"}, {"Smoking_Former": "1.30", "Smoking_Current": "2.10"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (table(), ALL),
        (table("OR", "aOR"), ALL),
        (table("Univariable analysis OR", "Multivariable analysis OR"), ALL),
        (table("Unadjusted OR", "Age- and sex-adjusted OR*", "*Adjusted for age and sex."), ALL),
        (
            table("Model 1 OR", "Model 2 OR", "Model 1: unadjusted. Model 2: mutually adjusted."),
            ALL,
        ),
        (table("Model 1 OR", "Model 2 OR"), {}),
        (table("Model 1 OR", "Model 2 OR", "Model 1: unadjusted except for age."), {}),
        (table("Age-adjusted OR"), {}),
        (table("OR*", "aOR", "*Allowing for age."), {}),
        (table("Crude OR†", note="†Adjusted for centre only."), {}),
        (table(note="All models were adjusted for centre."), {}),
        (table("Crude HR"), {}),
        (table("Crude OR (men)", "Adjusted OR (women)"), {}),
        (table("Crude OR (n = 1000)", "Adjusted OR (n = 970)"), ALL),
        (table("Crude OR (n = 1000)", "Adjusted OR (n = 900)"), {}),
        (table().replace(f"ref\tref\n  Former\t{C}", f"{C}\tref\n  Former\tref"), GOUT),
        (table().replace(D, "2.10 (1.4.0–3.15)"), GOUT),
        (table().replace(D, "9.10 (1.40–3.15)"), GOUT),
        (table(note=f"Gout × Smoking\t\t\n  Former\t{D}\t{C}\n  Current\t{A}\t{B}"), {}),
        (table(note=f"Gout × Smoking\t\t\n  Former\t\t{C}\n  Current\t\t{B}"), ALL),
    ],
)
def test_only_a_plainly_crude_estimate_of_the_same_thing_is_used(saved, text, expected):
    path = saved(text)
    whole = datafree.read_table(path)
    fit = list(whole.fits)[-1]
    asked = {each.line: each.answers[0] for each in whole.questions if fit in each.fits}
    assert crude_ratios(settings(path, asked, fit)) == expected


def test_crude_estimates_keep_their_coverage_and_are_shown_and_survive_the_tidy_file(saved):
    study = settings_also_when_tidy(saved(table().replace("95%", "99%", 1)))
    crude = {"ratio": "1.65", "interval": ["1.32", "2.06"], "coverage": "99%"}
    assert (study["parameters"]["Gout"]["crude"], study["coverage"]) == (crude, "95%")
    header, gout, never, *_ = study["table_read"]["cells"]
    assert (header[-1], gout[-1], never[-1]) == ("crude", "1.65 (1.32 to 2.06)", "")


def test_each_stratum_has_its_own_crude_estimates(saved):
    path = saved(
        "\tMen\t\tWomen\t\nVariable" + "\tCrude OR (95% CI)\tAdjusted OR (95% CI)" * 2 + "\n"
        f"Gout\t{A}\t{B}\t{C}\t{D}\nAsthma\t{B}\t{C}\t{D}\t{A}\nMutually adjusted."
    )
    women = settings_also_when_tidy(path, fit="Women: Adjusted")
    assert crude_ratios(women) == {"Gout": "1.30", "Asthma": "2.10"}


def test_a_term_that_counts_other_subjects_than_the_fit_gets_none(saved):
    path = saved(
        f"Variable\tN\tCrude OR (95% CI)\tAdjusted OR (95% CI)\nSex\n Female\t500\tref\tref\n"
        f" Male\t500\t{A}\t{B}\nGout\n No\t600\tref\tref\n Yes\t200\t{C}\t{D}"
    )
    assert crude_ratios(settings(path)) == {"Gout_Yes": "1.30"}


def test_a_tidy_table_may_write_its_references_as_ones(saved):
    path = saved(
        "fit,term,level,ratio,low,high,adjustment\n"
        "Crude,arm,a,1,1,1,crude\nCrude,arm,b,1.65,1.32,2.06,crude\n"
        "Full,arm,a,1,1,1,\nFull,arm,b,1.59,1.33,1.90,\nFull,age,,1.30,0.98,1.71,\n"
    )
    assert crude_ratios(settings(path, family="logistic", coverage="95%")) == {"arm_b": "1.65"}


def test_the_study_prevails_and_groups_take_none(saved):
    path = saved(table())
    own = settings(path, parameters={"Gout": {"crude": {"ratio": "3.0"}}})
    assert crude_ratios(own) == SMOKING | {"Gout": "3.0"}
    assert own["table_read"]["cells"][1][-1] == ""
    assert crude_ratios(settings(path, groups={"matched": True})) == {}


def test_a_crude_column_gives_the_sign_of_a_correlation(saved):
    rng = np.random.default_rng(0)
    a, b = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 2000).T
    data = pd.DataFrame({"age": a, "bmi": b, "y": (a + b) / 2 + rng.logistic(size=2000) > 1})
    fits = {x: smf.logit(f"I(1 * y) ~ {x}", data).fit(disp=0) for x in ("age", "bmi", "age + bmi")}
    text = "Variable\tCrude OR (95% CI)\tAdjusted OR (95% CI)"
    for term in ("age", "bmi"):
        text += f"\n{term}"
        for fit in (fits[term], fits["age + bmi"]):
            ratio, low, high = np.exp([fit.params[term], *fit.conf_int().loc[term]])
            text += f"\t{ratio:.2f} ({low:.2f}–{high:.2f})"
    study = {"regression": str(saved(f"{text}\nMutually adjusted.")), "points": 2000}
    study |= {"inputs": {x: {"mean": "0.0", "sd": "1.0"} for x in ("age", "bmi")}}
    result = datafree.infer(study | {"fit": {"events": int(data.y.sum())}}, cores=1)
    true = fits["age + bmi"].cov_params().loc["age", "bmi"] / fits["age + bmi"].bse[1:].prod()
    assert result.fit_correlation["mean"][0][1] == pytest.approx(true, abs=0.08)


def typed(crude, term="gout"):
    rows = [{"term": each, "ratio": "1.59 (1.33-1.90)"} for each in ("gout", "age", "gout:age")]
    rows = [row | {"crude": crude} if row["term"] == term else row for row in rows]
    study = study_from({"family": "logistic", "coverage": "95%", "regression": rows})
    return study.experiments["experiment"].parameters["gout"].crude


@pytest.mark.parametrize(
    "crude",
    [
        {"ratio": "1.52 (1.10-2.10)"},
        {"ratio": "1.52", "low": "1.10", "high": "2.10"},
        {"value": "0.419", "standard_error": "0.165"},
        {"estimate": "0.419", "standard_error": "0.165"},
    ],
)
def test_a_typed_row_takes_its_crude_estimate_in_any_form(crude):
    assert typed(crude).value.value == pytest.approx(0.419, abs=0.002)


@pytest.mark.parametrize(
    ("crude", "term", "cause"),
    [("1.52", "gout", "say what it is"), ({"ratio": "1.52"}, "gout:age", "never alone")],
)
def test_a_typed_crude_estimate_must_be_clear(crude, term, cause):
    with pytest.raises(datafree.InputError, match=cause):
        typed(crude, term)
