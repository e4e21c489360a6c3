"""What a table's text cannot settle is asked, and each answer to a question works."""

import pytest
from helpers.pasted_tables import HEADER, A, B, C, settings

import datafree
from datafree.cli import main


def terms(table):
    """For each fit, its terms with their numbers of rows."""
    fits = table.rows.groupby("fit", sort=False)
    return [rows.term.value_counts(sort=False).to_dict() for _, rows in fits]


SECTION = f"{HEADER}Male sex\t{A}\nComorbidities\t\n  Diabetes\t{B}\n  Asthma\t{C}"
UNINDENTED = f"{HEADER}Race\t\nWhite\t1.00 (ref)\nBlack\t{A}\nOther\t{B}\nGout\t{C}"
OUTCOMES = f"Outcome\tOR (95% CI)\nStroke\t{A}\nDeath\t{B}"
UNCLEAR = [
    (
        SECTION,
        3,
        {
            "separate": [{"Male sex": 1, "Diabetes": 1, "Asthma": 1}],
            "levels": [{"Male sex": 1, "Comorbidities": 2}],
        },
    ),
    (UNINDENTED, 6, {"separate": [{"Race": 3, "Gout": 1}], "levels": [{"Race": 4}]}),
    (
        OUTCOMES,
        2,
        {"together": [{"Stroke": 1, "Death": 1}], "apart": [{"Stroke": 1}, {"Death": 1}]},
    ),
    (
        f"{HEADER}Gout\t{A}\nAsthma\t0.20 (0.8–0.50)",
        3,
        {"estimate": [{"Gout": 1, "Asthma": 1}], "omit": [{"Gout": 1}]},
    ),
    (
        f"{HEADER}Gout\t{A}\nAsthma\t2.0(1.1.,3.5)",
        3,
        {"estimate": [{"Gout": 1, "Asthma": 1}], "omit": [{"Gout": 1}]},
    ),
    (
        f"{HEADER}Gout\t{A}\nAsthma\t1.02 (0.97–10.75)",
        3,
        {"estimate": [{"Gout": 1, "Asthma": 1}], "omit": [{"Gout": 1}]},
    ),
    (f"{HEADER}Gout\t{A}\nAsthma\t0.00", 3, {"omit": [{"Gout": 1}]}),
    (
        f"{HEADER}Gout\t{A}\nAsthma\t{B}\nErrors are clustered by ward.",
        4,
        {"ordinary": [{"Gout": 1, "Asthma": 1}]},
    ),
    (
        f"{HEADER}raceBlack\t{A}\nraceOther\t{B}",
        3,
        {"levels": [{"race": 2}], "separate": [{"raceBlack": 1, "raceOther": 1}]},
    ),
    (f"{HEADER}Gout\t{A}\nGout\t{B}", 3, {"fit": [{"Gout": 1}, {"Gout": 1}]}),
    (f"{HEADER}Gout\t{A}\nAsthma {B}\nAge\t{C}", 3, {"omit": [{"Gout": 1, "Age": 1}]}),
    (
        f"Genotype\tOR (95% CI)\nAA\t1\nAG\t{A}\nGG\t{C}\nAG + GG\t{B}",
        5,
        {"pooled": [{"Genotype": 3}, {"Genotype": 1}], "levels": [{"Genotype": 4}]},
    ),
    (
        f"Smoking\tCases\tOR (95% CI)\nNever\t210\t1\nEver\t330\t{B}\n"
        f"Former\t130\t{C}\nCurrent\t200\t{A}",
        3,
        {"pooled": [{"Smoking": 3}, {"Smoking": 1}], "levels": [{"Smoking": 4}]},
    ),
    (
        f"{HEADER}Gout\t{A}\n{HEADER[:-1]}*\nAsthma\t{B}",
        3,
        {"fit": [{"Gout": 1}, {"Asthma": 1}], "together": [{"Gout": 1, "Asthma": 1}]},
    ),
    (
        "Term\tB\tSE\nx\t0.50\t0.20\ny\t0.30\t0.10\nR\tR squared\tAdjusted R2\n.52\t.27\t.23",
        4,
        {"omit": [{"x": 1, "y": 1}]},
    ),
    (
        "Variable\tCases/controls\tOR (95% CI)\n"
        f"Smoking\t\t\n  Never\t40/90\t1\n  Ever\t60/70\t{A}\n"
        f"Pack-years\t\t\n  0\t40/90\t1\n  1–19\t25/30\t{B}\n  ≥20\t35/40\t{C}",
        3,
        {
            "apart": [{"Smoking": 2}, {"Pack-years": 3}],
            "together": [{"Smoking": 2, "Pack-years": 3}],
        },
    ),
    ("Term\tβ\nx\t0.50 (0.20)", 1, {key: [{"x": 1}] for key in ("standard_error", "t", "p_value")}),
    ("Term\tβ (SE)\nx\t1,250 (1,100)", 1, {key: [{"x": 1}] for key in ("decimal", "thousands")}),
]


@pytest.mark.parametrize(("text", "line", "readings"), UNCLEAR)
def test_a_question_stops_the_study_and_each_of_its_answers_works(saved, text, line, readings):
    path = saved(text)
    table = datafree.read_table(path)
    assert [(each.line, each.answers) for each in table.questions] == [(line, tuple(readings))]
    assert terms(table) == next(iter(readings.values()))
    with pytest.raises(datafree.InputError, match=f"line {line}: .*Answer"):
        settings(path, fit=next(iter(table.fits)))
    for answer, expected in readings.items():
        table = datafree.read_table(path, {line: answer})
        assert (terms(table), table.questions) == (expected, [])
        assert settings(path, {line: answer}, next(iter(table.fits)), points=3000)["parameters"]


def test_levels_exclude_each_other_only_if_the_answer_says_so(saved):
    def correlation(answer):
        table = {"file": str(saved(SECTION)), "answers": {3: answer}}
        return datafree.infer({"regression": table, "points": 3000}, cores=1).correlation[1][2]

    assert correlation("separate") < 0.1 < 0.2 < correlation("levels")


def test_a_question_about_another_fit_does_not_stop_the_study(saved):
    path = saved(
        f"\tModel 1\tModel 2\nVariable\tOR (95% CI)\tOR (95% CI)\nGout\t{A}\t9.0 (1.1–2.0)"
    )
    assert list(settings(path, fit="Model 1")["parameters"]) == ["Gout"]
    with pytest.raises(datafree.InputError, match="does not hold"):
        settings(path, fit="Model 2")


CRUDE_BY_COUNTS = (
    "Variable\tCases/controls\tOR (95% CI)\nSex\n Female\t50/100\tref\n"
    " Male\t100/100\t2.00 (1.29–3.10)\n"
    "Gout\n No\t120/180\tref\n Yes\t30/20\t2.25 (1.22–4.15)"
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"Variable\tUnivariable OR (95% CI)\nBMI\t{A}\nWaist\t{B}", "fitted one at a time"),
        (f"Table 1. Bivariate analysis\n{HEADER}BMI\t{A}\nWaist\t{B}", "fitted one at a time"),
        (f"{HEADER}BMI\t{A}\nWaist\t{B}\nAdjusted for age.", "only for what the note lists"),
        (
            f"{HEADER}BMI\t{A}\nWaist\t{B}\nFrom separate models, with all other covariates.",
            "speaks of 'separate models'",
        ),
        (CRUDE_BY_COUNTS, "counts give with no adjustment"),
        (f"{HEADER}Men\nLow\tref\nHigh\t{A}\nWomen\nLow\tref\nHigh\t{B}", "'Men', 'Women'"),
    ],
)
def test_separate_fits_are_not_taken_for_one(saved, text, cause):
    with pytest.raises(datafree.InputError, match=cause):
        settings(saved(text))


@pytest.mark.parametrize(
    ("top", "kind"),
    [
        (f"Hierarchical logistic models\n{HEADER}", "a mixed model"),
        ("Variable\tRRR (95% CI)\n", "a multinomial outcome"),
    ],
)
def test_a_caption_or_a_header_names_a_kind_of_fit_that_is_not_supported(saved, top, kind):
    with pytest.raises(datafree.InputError, match=kind):
        settings(saved(f"{top}Gout\t{A}\nAsthma\t{B}"))


@pytest.mark.parametrize("header", ["Predictor,B,SE", "term,estimate,standard_error,family"])
@pytest.mark.parametrize("negative", ["(0.412)", "0.412-"])
def test_a_negative_as_accounts_write_it_is_not_read_as_positive(saved, header, negative):
    table = datafree.read_table(saved(f"{header}\nweight,2.75,0.625\ndose,{negative},0.101"))
    assert [question.line for question in table.questions] == [3]
    assert f"'{negative}' cannot be read" in table.questions[0]


def test_an_answer_may_settle_another_question_but_not_contradict_its_answer(saved):
    path = saved(f"{HEADER}Medications\t\n  Statin: A\t{A}\n  Statin: B\t{B}\n  Aspirin\t{C}")
    assert [question.line for question in datafree.read_table(path).questions] == [2, 4]
    assert terms(datafree.read_table(path, {2: "levels", 4: "levels"})) == [{"Medications": 3}]
    with pytest.raises(datafree.InputError, match="contradicts 'separate' on line 4"):
        datafree.read_table(path, {2: "levels", 4: "separate"})


def test_a_question_that_two_models_share_is_asked_once(saved):
    text = f"Variable\tModel 1 OR\tModel 2 OR\nStatus\t\t\n  Mild\t{A}\t{A}\n  Gone\t{B}\t{B}\n"
    questions = datafree.read_table(saved(f"{text}  Age\t\t{C}")).questions
    assert [each.fits for each in questions if each.line == 2] == [{"Model 1", "Model 2"}]


def test_odds_ratios_under_a_caption_of_cox_regression_need_their_family(saved):
    path = saved(f"Cox regression\n{HEADER}Gout\t{A}\nAsthma\t{B}\nOR, odds ratio")
    with pytest.raises(datafree.InputError, match="which may be logistic or cox"):
        settings(path)
    assert settings(path, family="cox")["family"] == "cox"


def test_the_command_writes_a_tidy_table_that_a_study_takes(saved, tmp_path, capsys):
    path, tidy = saved(SECTION.replace("Asthma", "=1+<b>")), tmp_path / "tidy.csv"
    assert main(["table", str(path), "--out", str(tidy)]) == 0
    assert "line 3: the rows under 'Comorbidities'" in capsys.readouterr().out
    assert ",'=1+<b>," in tidy.read_text("utf-8")
    assert main(["table", str(path), "--answer", "3=levels"]) == 0
    assert "No questions." in capsys.readouterr().out
    assert main(["table", str(path), "--out", str(path)]) == 2
    (tmp_path / "study.yaml").write_text("regression: tidy.csv\npoints: 3000")
    assert (
        main(["run", str(tmp_path / "study.yaml"), "--out", str(tmp_path / "out"), "--cores", "1"])
        == 0
    )
    assert "the fit 'OR' of tidy.csv" in capsys.readouterr().out
    assert ">=1+&lt;b&gt;</td>" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_categories_that_a_study_lists_settle_where_a_term_ends(saved):
    inputs = {"Race": {"categories": ["White", "Black", "Other"]}}
    read = settings(saved(UNINDENTED), inputs=inputs)
    assert list(read["parameters"]) == ["Race_Black", "Race_Other", "Gout"]


def test_a_row_that_names_a_model_is_a_fit_of_its_own(saved):
    text = f"{HEADER}Gout\t\n  Model 1\t{A}\n  Model 2\t{B}"
    assert terms(datafree.read_table(saved(text))) == [{"Gout": 1}, {"Gout": 1}]


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        (f"{HEADER}Gout\t{A}\n\t{B}", "has no label"),
        (f"{HEADER}Step 1\t\n  Gout\t{A}\nStep 2\t\n  Asthma\t{B}", "entered in steps"),
        (f"Variable\tCrude OR (95% CI)\nConstant\t{C}\nGout\t{A}\nAsthma\t{B}", "one intercept"),
    ],
)
def test_a_doubt_is_named(saved, text, doubt):
    assert any(doubt in question for question in datafree.read_table(saved(text)).questions)
