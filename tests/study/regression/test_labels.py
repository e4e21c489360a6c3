"""A table's labels, headers and notes give its terms, its counts and its kind of fit."""

import pytest
from helpers.pasted_tables import HEADER, A, B, C, settings

import datafree


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"{HEADER}Sex: male\t{A}\nRatio of waist:hip\t{B}", "Sex_male Ratio_of_waist_hip"),
        (f"{HEADER}WBC (×10⁹/L)\t{A}\nSandwiches\t{B}", "WBC_109_L Sandwiches"),
        (f"{HEADER}Age\t{A}\nGout\t{B}\nage × Gout\t{C}", "Age Gout Age_x_Gout"),
        (f"Risk factor\tOR (95% CI)\nIncome ($)\t1.00 (1.00–1.00)\nGout\t{A}", "Income Gout"),
        (f"Doses received\tOR (95% CI)\nNone\tref\nAll\t{A}", "Doses_received_All"),
        (
            f"Gastrectomy\tOR (95% CI)\nNone\tref\nPartial\t{A}\nTotal\t{B}",
            "Gastrectomy_Partial Gastrectomy_Total",
        ),
        (
            f"Salt\tOR (95% CI)\nQ1\t1\nQ2\t{A}\nQ3\t{B}\nP for trend\t0.01\nPer SD\t{C}",
            "Salt_Q2 Salt_Q3",
        ),
        (
            f"Gout, or asthma\n{HEADER}Salt: Q2 vs Q1\t{A}\nSalt: Q3 vs Q1\t{B}",
            "Salt_Q2 Salt_Q3",
        ),
        (f"{HEADER}Sex\t\n  F\t1\n  M\t{A}\nGout\t\n  N\tref\n  Y\t{B}", "Sex_M Gout_Y"),
        (
            f"{HEADER}Salt (per SD)\t{C}\nSalt tertiles\t\nT1\tRef\nT2\t{A}\nT3\t{B}",
            "Salt_tertiles_T2 Salt_tertiles_T3",
        ),
        (
            f"{HEADER}Age\t\n<20\t{A}\n 20–29\tref\nSex\t\n F\tref\n M\t{B}\nGout\t{C}",
            "Age_under_20 Sex_M Gout",
        ),
        (f"{HEADER}Job (vs none)\t\n Farmer\t{A}\n Clerk\t{B}", "Job_Farmer Job_Clerk"),
        (f"OR (95% CI)\tVariable\n{A}\tAsthma\n{B}\tGout", "Asthma Gout"),
        (
            f"\tQ1\tQ2\tQ3\n\t(n = 625)\t(n = 624)\t(n = 625)\nOR (95% CI)\t1.00\t{A}\t{B}",
            "exposure_Q2 exposure_Q3",
        ),
    ],
)
def test_labels_that_look_like_something_else(saved, text, names):
    assert list(settings(saved(text))["parameters"]) == names.split()


def test_a_note_gives_the_covariates_that_are_not_printed(saved):
    text = f"{HEADER}Gout\t{A}\nAsthma\t{B}\nAdjusted for age (years), gout, asthma and sex."
    assert settings(saved(text))["adjusted_for"] == "age, sex"
    assert settings(saved(text), adjusted_for=5)["adjusted_for"] == 5


def test_a_later_header_gives_its_own_kind_of_fit(saved):
    rows = datafree.read_table(saved(f"{HEADER}Gout\t{A}\nVariable\tHR (90% CI)\nGout\t{B}")).rows
    assert rows[["family", "coverage"]].values.tolist() == [["logistic", "95%"], ["cox", "90%"]]


@pytest.mark.parametrize(
    ("header", "cells", "subjects"),
    [
        ("n (%)", ["300 (75.0)", "100 (25.0)"], ["300", "100"]),
        ("n (%)", ["30 (10.0)", "20 (20.0)"], [None, None]),
        ("Total", ["75.2", "24.8"], [None, None]),
        ("Patients without stroke", ["270", "80"], [None, None]),
    ],
)
def test_only_all_of_a_levels_subjects_are_its_n(saved, header, cells, subjects):
    text = f"Gout\t{header}\tOR (95% CI)\nNo\t{cells[0]}\t1\nYes\t{cells[1]}\t{A}"
    assert list(datafree.read_table(saved(text)).rows.n) == subjects


def test_exposures_under_one_another_keep_their_names_and_counts(saved):
    text = f"\tT1\tT2\tT3\tP trend\nMilk\t<1\t1–2\t>2\t\nCases\t11\t12\t13\t\nHR\t1\t{A}\t{B}\t\n"
    text += f"Salt\t\t\t\t0.02\nCases\t21\t22\t23\t\nHR\t1\t{C}\t{B}\t"
    fits = datafree.read_table(saved(text)).rows.groupby("fit").events.agg(" ".join)
    assert fits.to_dict() == {"Milk": "11 12 13", "Salt": "21 22 23"}


def test_a_header_gives_the_subjects(saved):
    text = f"Variable\tOR (95% CI) (n = 17 038)\nGout\t{A}\nAsthma\t{B}"
    assert settings(saved(text))["points"] == "17038"
