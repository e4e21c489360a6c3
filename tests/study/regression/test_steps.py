"""The summaries of a term that is "per 10 years" are never silently taken to be in tens."""

import numpy as np
import pytest
from helpers.pasted_tables import HEADER, A, B, settings

import datafree
from datafree.page.forms import FORMS, opened
from datafree.page.grid import CORRECTIONS, PASTED
from datafree.results.stored import POSTERIOR, read_posterior
from datafree.results.words import experiment_lines
from datafree.study.experiments import study_from
from datafree.study.regression.steps import step_in
from datafree.study.yaml_files import parse_yaml, yaml_text

DELIRIUM = """Characteristic | Events/total | Crude OR (95% CI) | Adjusted OR (95% CI)
Smoking status | | |
  Never | 184/1213 | 1.00 (reference) | 1.00 (reference)
  Former | 146/707 | 1.46 (1.14–1.85) | 1.32 (1.03–1.69)
  Current | 127/480 | 2.01 (1.56–2.60) | 2.57 (1.96–3.36)
Age, per 10 years | | 1.52 (1.35–1.70) | 1.59 (1.41–1.79)
BMI | | 1.07 (1.05–1.10) | 1.09 (1.06–1.11)"""
AGE, YEARS = "Age_per_10_years", {"mean": "58.3", "sd": "9.2"}
TWO_TERMS = f"{HEADER}Age, per 10 years\t{A}\nGout\t{B}"
STEPS = {
    10: [
        *("Age, per 10 years", "SBP (per 10-mmHg increase)", "age_per10", "Age (decades)"),
        *("Age per decade", "Age (10 years)", "I(age/10)", "Age, 10-year increments"),
        *("eGFR, per 10 mL/min per 1.73 m2", "Age, for each additional 10 years"),
    ],
    5: ["BMI, per 5 kg/m²", "BMI (5 kg/m2 increase)", "BMI, per increase of 5"],
    0.5: ["Per 0.5 h/day MVPA increase", "Sleep, per 0,5 h"],
    1000: ["Walking, per 1,000 steps", "Income per 1000"],
    None: [
        *(
            "Salt (per SD)",
            "LDL, per 1-SD",
            "LDL per 1SD",
            "PM2.5, IQR increase",
            "CRP per doubling",
        ),
        *("CRP, per 10-fold", "CRP per log unit", "Fibre (g per 1000 kcal), per 5 g"),
    ],
    1: [
        *("Age (per year older)", "Age, per 1 year", "BMI, kg/m2", "eGFR, mL/min/1.73 m2"),
        *("eGFR (mL/min per 1.73 m²)", "Meals per day", "PSA doubling time", "Glucose (2 h)"),
        *("PM2.5 increase", "Changes per login", "Age, mean (SD)", "Leucocytes, ×10⁹/L"),
    ],
}


@pytest.mark.parametrize("step", STEPS)
def test_a_label_tells_its_step(step):
    assert {label: step_in(label) for label in STEPS[step]} == dict.fromkeys(STEPS[step], step)


def test_years_and_tens_of_years_give_the_same_risk(tmp_path):
    def risks(answer, summaries, age):
        inputs = {AGE: summaries, "BMI": {"mean": "27.4", "sd": "4.4"}}
        table = {"text": DELIRIUM, "answers": {6: answer}}
        result = datafree.infer({"regression": table, "inputs": inputs}, cores=1)
        result.save(tmp_path / answer)
        at = {AGE: age, "BMI": 27.4, "Smoking_status": "Never"}
        lines = experiment_lines(read_posterior(tmp_path / answer / POSTERIOR))
        return datafree.load(tmp_path / answer).predict(at).to_numpy(), dict(lines)["Table"]

    in_years, said = risks("original", YEARS, 70)
    assert f"take {AGE} in original units" in said
    in_tens, said = risks("steps", {"mean": "5.83", "sd": "0.92"}, 7)
    assert f"take {AGE} in steps of 10" in said
    np.testing.assert_allclose(in_years, in_tens, atol=0.005)


@pytest.mark.parametrize("entry", [YEARS, {"range": [40, 80]}, {"quartiles": [50, 65]}])
def test_summaries_under_inputs_are_asked_about(saved, entry):
    with pytest.raises(datafree.InputError, match=r"line 2: .* per step of 10 units.*`original`"):
        settings(saved(TWO_TERMS), inputs={"Age, per 10 years": entry})


def test_a_term_without_summaries_is_in_steps_with_no_question(saved):
    assert "in steps of 10" in settings(saved(TWO_TERMS))["table_read"]["title"]


def test_a_printed_mean_is_asked_about_and_an_unstated_step_is_not_converted(saved):
    path = saved(f"Variable\tMean (SD)\tOR (95% CI)\nLDL, per SD\t3.4 (0.9)\t{A}\nGout\t\t{B}")
    assert [(q.line, q.answers) for q in datafree.read_table(path).questions] == [
        (2, ("original", "steps"))
    ]
    with pytest.raises(datafree.InputError, match="Give its summaries in steps"):
        settings(path, {2: "original"})


def test_typed_rows_are_asked_about_and_the_page_keeps_their_answer(tmp_path):
    rows = [{"term": "Gout", "ratio": B}, {"term": "Age, per 10 years", "ratio": A, **YEARS}]
    study = {"family": "logistic", "coverage": "95%", "regression": {"rows": rows}}
    with pytest.raises(datafree.InputError, match=r"rows: \[...\], answers: {2: original}"):
        study_from(study)
    study["regression"]["answers"] = {"2": "original"}
    (tmp_path / "study.yaml").write_text(yaml_text(study), encoding="utf-8")
    form, typed = opened(tmp_path / "study.yaml")
    again = study_from(parse_yaml(form.lay_out(typed).job.text, "study.yaml"))
    assert again.settings["model"].endswith(f"x_{AGE}/10")


def test_the_page_asks_once_a_mean_is_typed():
    def questions(typed):
        return [row for row in FORMS["regression"].lay_out(typed).rows if row.style == "question"]

    assert not questions({PASTED: TWO_TERMS})
    typed = {PASTED: TWO_TERMS} | {(*CORRECTIONS, "2", key): text for key, text in YEARS.items()}
    (question,) = questions(typed)
    job = FORMS["regression"].lay_out(typed | {question.fields[0].key: "original"}).job
    assert f"x_{AGE}/10" in study_from(parse_yaml(job.text, job.file)).settings["model"]
