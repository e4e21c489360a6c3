"""Rows that state their uncertainty, and what a row says about its use."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree import InputError, infer_rates
from datafree.kinetics.rates.columns import read_rates
from datafree.kinetics.rates.table import read_entries
from datafree.kinetics.rates.uncertainty import (
    Arrhenius,
    StatedUncertainty,
    changing_factor,
    jpl_factor,
    widest_reading,
)

NO_BARS = {"A_factor": "", "Ea_error": ""}
NO_RATE = NO_BARS | dict.fromkeys(("A", "A_units", "Ea", "Ea_units", "T_min", "T_max"), "")


@pytest.fixture
def entries_with(table_with):
    return lambda *rows: read_entries(read_rates(table_with(*rows)), "2 sigma", False)


def factors(stated, *temperatures_k):
    return np.exp(stated.ln_factor(np.array(temperatures_k, float), "joint"))


@pytest.mark.parametrize(
    ("cells", "at_700_and_1400_k"),
    [
        (NO_BARS | {"k_factor": "1.17"}, [1.17, 1.17]),
        (NO_RATE | {"k_factor": "±17%"}, [1.17, 1.17]),
        ({"k_factor": "1.17"}, [1.17, 1.17]),
        ({"Ea_error": ""}, [1.5, 1.5]),
        (NO_BARS | {"k_factor": "3", "k_factor_at_T_max": "1.2"}, [3, 1.2]),
        (NO_BARS | {"k_factor": "1.2", "k_factor_at_T_max": "3", "Ea_units": "eV"}, [1.2, 3]),
    ],
)
def test_a_factor_holds_as_it_was_stated(entries_with, cells, at_700_and_1400_k):
    (entry,) = entries_with(cells)
    assert factors(entry.content, 700, 1400) == pytest.approx(at_700_and_1400_k)
    assert factors(entry.content, *range(200, 4000, 50)).min() > min(at_700_and_1400_k) - 1e-9


def test_the_jpl_form_and_a_bare_factor_reach_the_files(table_with, tmp_path):
    jpl = NO_BARS | {"f298": "1.2", "g": "400", "T_min": "200", "T_max": "450"}
    infer_rates(table_with(jpl, NO_RATE | {"k_factor": "2"}), "1 sigma").save(tmp_path)
    assert list(pd.read_csv(tmp_path / "rates.csv").status) == ["evaluated"] * 2
    written = pd.read_csv(tmp_path / "uncertainty_factors.csv", index_col="row")
    stated = 1.2 * np.exp(400 * np.abs(1 / written["T"][2].to_numpy() - 1 / 298))
    assert written.factor_joint[2].iloc[0] == pytest.approx(stated[0])
    assert list(written.factor_joint[2]) == pytest.approx(stated, rel=0.1)
    assert written.k[3].isna().all()
    assert set(pd.read_csv(tmp_path / "samples.csv").row) == {2}


@settings(max_examples=50)
@given(st.floats(150, 900), st.floats(20, 900), st.floats(0.01, 1), st.floats(0, 800))
def test_stated_forms_are_true_covariances(t_min, span_k, sd, g_k):
    curve = Arrhenius(1, 0, 0, "", "kJ/mol", 2, 1, 120.3, t_min, t_min + span_k)
    for covariance in (jpl_factor(curve, sd, g_k), changing_factor(curve, sd, g_k / 400)):
        root = StatedUncertainty("overall", curve, covariance, 1).covariance_factor()
        np.testing.assert_allclose(root @ root.T, covariance, rtol=1e-6, atol=1e-9)
    kelvin = curve.temperatures_k(9)
    found = StatedUncertainty("overall", curve, jpl_factor(curve, sd, g_k), 1).ln_factor(
        kelvin, "joint"
    )
    assert (found >= (sd + g_k * np.abs(1 / kelvin - 1 / 298)) / np.sqrt(2) - 1e-9).all()


@pytest.mark.parametrize("t_min", [200, 1300])
def test_the_widest_reading_holds_both_of_the_others(fit_with, t_min):
    fit = fit_with(A_factor="1.050", T_min=t_min)
    kelvin, ln_f = fit.temperatures_k(21), np.log(1.05)
    found = widest_reading(fit).ln_factor(kelvin, "joint") + 1e-12
    assert (found >= np.hypot(ln_f, 400 / kelvin)).all()
    assert (found >= ln_f + 400 * np.abs(1 / kelvin - 1 / kelvin[:, None])).all()


@pytest.mark.parametrize(
    ("ea", "bar", "ends"),
    [
        ("53.545", "0.535", (0.267725, 0.803175)),
        ("-104.762", "2.104", (1.57143, 2.61905)),
        ("53.545", "0.635", (0.6345, 0.6355)),
        ("300.0", "3.0", (2.95, 3.05)),
    ],
)
def test_a_whole_percentage_of_ea_may_have_been_rounded(fit_with, ea, bar, ends):
    assert fit_with(Ea=ea, Ea_error=bar).ea_bar == pytest.approx((float(bar), *ends))


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ({"k_factor": "0.5"}, "'k_factor': '0.5' must be at least 1"),
        ({"k_factor": "2", "f298": "1.2", "g": "0"}, "'g': k already has a factor"),
        ({"k_factor_at_T_max": "2"}, "'k_factor': is empty"),
        ({"f298": "1.2", "g": ""}, "'g': is empty"),
        (NO_RATE | {"f298": "1.2", "g": "100"}, "'T_min': is empty"),
        ({"k_factor": "2", "A": ""}, "'A': is empty"),
        (NO_BARS, "'A_factor': is empty; the row needs one of"),
        ({"applies_to": "low"}, "'applies_to': 'low' is not k0, kinf or efficiency"),
        ({"borrowed_from": "nobody", "sensitivity": "1"}, "'borrowed_from': no other row"),
        ({"sensitivity": "1"}, "'borrowed_from': is empty"),
    ],
)
def test_a_bad_statement_names_its_cell(entries_with, cells, fault):
    assert entries_with(cells)[0].content.startswith(f"row 2, column {fault}")


def test_a_loan_must_lead_to_one_sound_row(entries_with):
    loans = {"a": "b", "b": "a", "c": "a", "d": "8", "e": "twice", "f": "9"}
    rows = [{"source": s, "borrowed_from": b, "sensitivity": "-0.5"} for s, b in loans.items()]
    entries = entries_with(*rows, {"source": "twice"}, {"source": "twice", "A": "?"})
    assert all("borrow in a circle" in entry.content for entry in entries[:3])
    assert (entries[3].usage.borrowed_row, entries[3].usage.sensitivity) == (8, -0.5)
    assert "rows 8, 9 have the source 'twice'" in entries[4].content
    assert "rests on row 9, which is invalid" in entries[5].content


@pytest.mark.parametrize("header", ["dEa", "+/-"])
def test_a_bar_on_ea_under_another_name_is_not_lost(table_with, header):
    path = table_with({})
    path.write_text(path.read_text().replace("Ea_error", header))
    with pytest.raises(InputError, match="Ea_error"):
        read_rates(path)
