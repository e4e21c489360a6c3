"""A table, as papers and programs print it, gives the study that one would write by hand."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers.tiny_study import task_of
from openpyxl import Workbook

import datafree
from datafree.study.experiments import study_from
from datafree.study.printed import Printed
from datafree.support.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def read(tmp_path):
    def settings(text, columns=None, answers=None, pick=None, **keys):
        (tmp_path / "table.txt").write_text(text, encoding="utf-8")
        table = {"file": "table.txt", "columns": columns or {}, "answers": answers, "fit": pick}
        return study_from({"regression": table, **keys}, folder=tmp_path).settings

    return settings


def rows(*lines, **keys):
    return study_from({"family": "logistic", "regression": list(lines), **keys}).settings


def line(term, level=None, **keys):
    bar = {} if "ratio" in keys else {"estimate": "0.50", "standard_error": "0.20"}
    return {"term": term, "level": level} | bar | keys


def test_the_pasted_example_recovers_its_correlation_and_is_stored_without_its_file():
    result = datafree.infer(EXAMPLES / "exposure_categories/study.yaml", cores=1)
    assert result.verdict == "consistent"
    assert result.fit_correlation["mean"][0][1] == pytest.approx(0.6106, abs=0.04)
    stored = study_from(result.provenance["settings"])
    assert list(stored.shared) == ["Alcohol_40_79", "Alcohol_80_119", "Alcohol_from_120"]


def test_editing_the_table_changes_the_task(tmp_path):
    for file in (EXAMPLES / "exposure_categories").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    table = tmp_path / "table.tsv"
    task = task_of(tmp_path / "study.yaml")
    table.write_bytes(table.read_bytes().replace(b"29/386", b"29/387"))
    assert table in task.inputs
    assert task_of(tmp_path / "study.yaml").config() != task.config()


def test_a_line_that_counts_part_of_the_subjects_is_a_binary_term():
    race = [line("race", "black", n=26), line("race", "white", n=163, ratio="ref")]
    study = rows(*race, line("smoke", n=74, events=30), line("race:smoke"), fit={"events": 59})
    assert study["inputs"]["smoke"]["counts"] == [115, 74]
    assert study["inputs"]["smoke"]["among_events"]["counts"] == [29, 30]
    assert list(study["parameters"]) == ["race_black", "smoke", "race_black_x_smoke"]


def test_terms_with_missing_data_keep_their_shares():
    sex = [line("sex", "f", n=40, ratio="ref"), line("sex", "m", n=50)]
    study = rows(*sex, line("bmi", "<25", n=75, ratio="ref"), line("bmi", "≥25", n=25))
    assert study["points"] == 90
    assert study["inputs"]["bmi"]["categories"] == {"under_25": "75.0%", "from_25": "25.0%"}


def test_person_time_keeps_the_expected_events_of_a_printed_intercept():
    study = rows(
        line("intercept", estimate="-2.303"),
        line("arm", "a", events=30, person_time=300, ratio="ref"),
        line("arm", "b", events=20, person_time=100),
        family="poisson",
    )
    time_of_a_unit = float(study["model"].split("log(")[1].rstrip(")"))
    assert time_of_a_unit * study["points"] == pytest.approx(400)
    assert study["inputs"]["arm"]["categories"] == {"a": "75.0000%", "b": "25.0000%"}


PAPER = [
    ["Table 2. Odds ratios of low weight"],
    ["Variable", "n (%)", "OR (95% CI)", "P value"],
    ["Age (years)", "", "0.98 (0.92–1.05)", "0.51"],
    ["Race", "", "", "0.02"],
    ["  White", "1,096 (92.2)", "1.00 (ref)", ""],
    ["  Black", "26 (2.2)", "3.43 (1.24–9.44)*", "<0.05"],
    ["  Other", "67 (5.6)", "2.57 (1.14 to 5.81)†", "0.02"],
    ["  P for trend", "", "", "0.01"],
    ["Smoking", "74 (6.2)", "2.87 [1.36, 6.04]a", "0.006"],
    ["* P < 0.05"],
]


@pytest.mark.parametrize("form", ["tabs", "decimal commas", "sheet"])
def test_a_table_from_a_paper(read, tmp_path, form):
    text = "\n".join(map("\t".join, PAPER))
    if form == "sheet":
        book = Workbook()
        for cells in PAPER:
            book.active.append(cells)
        book.save(tmp_path / "table.xlsx")
        study = study_from({"regression": "table.xlsx"}, folder=tmp_path).settings
    else:
        study = read(text if form == "tabs" else text.replace(".", ",").replace("\t", ";"))
    assert (study["family"], study["coverage"], study["points"]) == ("logistic", "95%", 1189)
    assert study["inputs"] == {
        "Age_years": {"label": "Age (years)"},
        "Race": {"categories": {"White": 1096, "Black": 26, "Other": 67}},
        "Smoking": {"levels": [0, 1], "counts": [1115, 74]},
    }
    age = Printed.parse(study["parameters"].pop("Age_years")["value"])
    assert 0.975 < np.exp(age.value) < 0.985
    assert study["parameters"] == {
        "Race_Black": {"ratio": "3.43", "interval": ["1.24", "9.44"]},
        "Race_Other": {"ratio": "2.57", "interval": ["1.14", "5.81"]},
        "Smoking": {"ratio": "2.87", "interval": ["1.36", "6.04"]},
    }


@pytest.mark.parametrize(
    "interval", ["−0.90–−0.10", "-0.90 - -0.10", "(-0.90, -0.10)", "-0.90 to -0.10"]
)
def test_a_dash_between_the_ends_is_no_minus_sign(read, interval):
    study = read(f"Term\tβ\t95% CI\nx\t−0.50\t{interval}\nw\t0.3\t0.1-0.5")
    assert study["parameters"]["x"]["interval"] == ["-0.90", "-0.10"]
    assert study["parameters"]["w"]["interval"] == ["0.1", "0.5"]


def test_counts_show_where_unindented_levels_end(read):
    race = "Race\nA,50,ref\nB,30,1 (2)\nC,20,1 (2)\n"
    study = read(f"Term,N,β (SE)\n{race}Sex\nf,60,ref\nm,40,1 (2)\nAge per year,,1 (2)\nTotal,100")
    assert list(study["parameters"]) == ["Race_B", "Race_C", "Sex_m", "Age_per_year"]


TWO_MODELS = "Sex,Crude HR,95% CI,Full HR,95% CI\nf,Reference,,—,\nm,2.0,1.0-4.0,3.0,1.5-6.0"


@pytest.mark.parametrize("keys", [{}, {"pick": "full"}, {"columns": {"ratio": "Full HR"}}])
def test_the_study_picks_one_of_two_models(read, keys):
    study = read(TWO_MODELS, **keys)
    assert study["parameters"] == {"Sex_m": {"ratio": "3.0", "interval": ["1.5", "6.0"]}}


R_GLM = """Call:
glm(formula = low ~ age + race * smoke, family = binomial, data = births)

Coefficients:
                Estimate Std. Error z value Pr(>|z|)
(Intercept)     -9.00000    1.00000  -9.000  < 2e-16 ***
age             -0.02000    0.04000  -0.500   0.6171
raceblack        1.20000    0.50000   2.400   0.0164 *
raceother        0.90000    0.50000   1.800   0.0719 .
smoke            1.00000    0.40000   2.500   0.0124 *
raceblack:smoke  0.10000    0.80000   0.125   0.9005
---
(Dispersion parameter for binomial family taken to be 1)
Residual deviance: 214.58  on 183  degrees of freedom
"""
R_COX = """## coxph(formula = Surv(time, status) ~ age + factor(sex), data = lung)
##
##   n= 228, number of events= 165
##
##                   coef exp(coef)  se(coef)      z Pr(>|z|)
## age           0.017045  1.017191  0.009223  1.848  0.06459 .
## factor(sex)2 -0.513219  0.598566  0.167458 -3.065  0.00218 **
##
##              exp(coef) exp(-coef) lower .95 upper .95
## Concordance= 0.603  (se = 0.025 )
"""
STATA = """Logistic regression                             Number of obs     =      1,189
------------------------------------------------------------------------------
         low | Odds ratio   Std. err.      z    P>|z|     [95% conf. interval]
-------------+----------------------------------------------------------------
        race |
      Black  |   3.534767   1.860737     2.40   0.016     1.259736    9.918406
      Other  |   2.368079   1.039949     1.96   0.050     1.001356    5.600207
             |
       smoke |   2.517698    1.00916     2.30   0.021     1.147676    5.523162
       _cons |   1.586014   1.910496     0.38   0.702     .1496092     16.8134
------------------------------------------------------------------------------
"""
TIBBLE = """# A tibble: 3 × 5
  term        estimate std.error statistic  p.value
  <chr>          <dbl>     <dbl>     <dbl>    <dbl>
1 (Intercept)    0.135     0.250     -8.00 1.24e-15
2 raceblack      3.32      0.500      2.40 1.64e- 2
3 raceother      2.46      0.500      1.80 7.19e- 2
"""
RACES = {"race": {"categories": ["white", "black", "other"]}}


@pytest.mark.parametrize(
    ("text", "family", "points", "names"),
    [
        (R_GLM, "logistic", 189, "intercept age race_black race_other smoke race_black_x_smoke"),
        (R_COX, "cox", 228, "age sex_2"),
        (STATA, "logistic", 1189, "intercept race_Black race_Other smoke"),
    ],
)
def test_a_printout(read, text, family, points, names):
    study = read(text)
    assert (study["family"], int(study["points"])) == (family, points)
    assert list(study["parameters"]) == names.split()


@pytest.mark.parametrize("as_csv", [False, True])
def test_arithmetic_shows_that_tidy_was_exponentiated(read, as_csv):
    lines = [row.replace("e- ", "e-").split() for row in TIBBLE.splitlines()]
    csv = "\n".join(map(",".join, [["", *lines[1]], *lines[3:]]))
    study = read(csv if as_csv else TIBBLE, family="logistic", inputs=RACES)
    assert study["parameters"]["race_black"] == {"ratio": "3.32", "standard_error": "0.500"}


@pytest.fixture(scope="module")
def subjects():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=200), rng.choice(list("abc"), 200)
    counts = rng.negative_binomial(2, 2 / (2 + np.exp(0.5 * x)))
    return pd.DataFrame({"x": x, "g": group, "k": counts, "y": np.minimum(counts, 1)})


@pytest.mark.parametrize("summary", ["summary", "summary2"])
@pytest.mark.parametrize(
    ("kind", "outcome", "family"),
    [
        ("ols", "k", "least_squares"),
        ("logit", "y", "logistic"),
        ("negativebinomial", "k", "negative_binomial"),
    ],
)
def test_what_statsmodels_prints(read, subjects, kind, outcome, family, summary):
    fit = getattr(smf, kind)(f"{outcome} ~ C(g) * x + I(x**2)", subjects).fit(disp=0)
    study = read(str(getattr(fit, summary)()))
    assert (study["family"], study["points"], set(study["inputs"])) == (family, "200", {"g", "x"})
    assert len(study["parameters"]) == 7
    for ours, theirs in {"g_c_x_x": "C(g)[T.c]:x", "x_x_x": "I(x ** 2)"}.items():
        assert float(study["parameters"][ours]["value"]) == pytest.approx(
            fit.params[theirs], abs=1e-4
        )


def test_robust_errors_are_refused(read, subjects):
    with pytest.raises(InputError, match=r"HC1.*robust or clustered"):
        read(str(smf.ols("k ~ x", subjects).fit(cov_type="HC1").summary()))


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        (TWO_MODELS.replace("Crude", "First"), {}, "several fits; pick one of .First., .Full."),
        (TWO_MODELS, {"pick": "Model 3"}, "0 fits are called"),
        (TWO_MODELS, {"columns": {"ratio": 2}, "family": "logistic"}, "is of a cox fit"),
        (TIBBLE, {"family": "logistic"}, "line 6.*may be levels of one term"),
        (STATA, {"coverage": "90%"}, "has 95% intervals"),
        (STATA.replace("-\n         low", "-\n | Robust\n low"), {}, "robust or clustered"),
        (R_GLM.replace("2.400", "4.400"), {}, "line 8.*is not 4.400"),
        ("Term,β (SE)\nRace\nA,ref\nB,1 (2)\nSmoker,1 (2)", {}, "line 5.*levels of one term"),
        ("Term,β\nage,0.50 (0.20)", {}, "line 1.*what the number after each"),
        ("Term,OR,SE\nage,2.0,0.4", {}, "the ratio's or its logarithm's"),
        ("Term,RR (95% CI)\nage,2.0 (1.0-4.0)", {}, "`family`.*log-binomial"),
        ("Term,OR (95% CI)\nage,2.0 (1.0-4.0)", {"answers": {2: "omit"}}, "no question on line 2"),
        ("Term,Adjusted OR (95% CI)\nage,2.0 (1.0-4.0)", {}, "adjusted_for"),
        (
            "Term,β (SE)\nage,1 (2)\nRace\nA,ref\nB,1 (2)\nSmoker,1 (2)",
            {},
            "line 6.*levels of one term",
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(read, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **keys)


def test_a_typed_interval_that_no_likelihood_gives_is_refused():
    ratio = "1.02 (0.97-10.75)"
    with pytest.raises(InputError, match="lopsided"):
        rows(line("age", ratio=ratio), coverage="95%")
    study = {"family": "cox", "model": "b * x", "coverage": "95%", "inputs": {"x": {}}}
    with pytest.raises(InputError, match="lopsided"):
        study_from(study | {"parameters": {"b": {"ratio": ratio}}})
