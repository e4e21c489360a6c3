import math

import numpy as np
import pytest
from scipy.constants import Avogadro, R, calorie, eV, k

from datafree.kinetics.rates.columns import Cells, kelvin_per, rate_constant_units, read_rates
from datafree.kinetics.rates.table import read_fit
from datafree.support.errors import InputError


@pytest.mark.parametrize(
    ("text", "order", "factor"),
    [
        ("s^-1", 1, 1),
        ("min⁻¹", 1, 1 / 60),
        ("m^3/(mol*s)", 2, 1e3),
        ("cm³/(mol·s)", 2, 1e-3),
        ("cm3 mol-1 s-1", 2, 1e-3),
        ("CM3/MOL/S", 2, 1e-3),
        ("[/s]", 1, 1),
        ("L/mol-s", 2, 1),
        ("cm3/molecule s", 2, 1e-3 * Avogadro),
        *[(text, 2, 1) for text in ("1/(Ms)", "M-1s-1", "M⁻¹ s⁻¹", "dm3.mol-1.s-1")],
        ("1/(µMs)", 2, 1e6),
        ("1/ms", 1, 1e3),
        ("cm3/s", 2, 1e-3 * Avogadro),
        ("cm6/molecule2/s", 3, 1e-6 * Avogadro**2),
        ("(cm3/mol)^0.5/s", 1.5, 1e-3**0.5),
    ],
)
def test_units_of_a(text, order, factor):
    assert rate_constant_units(text) == pytest.approx((order, factor), rel=1e-12)


@pytest.mark.parametrize(
    ("text", "kelvin"),
    [
        *[(text, 1e3 / R) for text in ("kJ/mol", "KJ/MOL", "kJmol-1")],
        *[(text, 1e3 * calorie / R) for text in ("Kcal/mole", "KCAL/MOLE")],
        *[("K", 1), ("Kelvin", 1), ("J/kmol", 1e-3 / R), ("eV", eV / k)],
    ],
)
def test_units_of_ea(text, kelvin):
    assert kelvin_per(text) == pytest.approx(kelvin, rel=1e-9)


@pytest.mark.parametrize(
    ("cells", "bar"),
    [
        ({"A_factor": "2.0"}, (math.log(2), math.log(1.95), math.log(2.05))),
        ({"A": "2e9", "A_error": "4e8"}, (0.2, 3.5 / 25, 4.5 / 15)),
        ({"A_log10_error": "0.3"}, [math.log(10) * size for size in (0.3, 0.25, 0.35)]),
        ({"A_error": "2e13", "coverage": "95%"}, [size / 1.96 for size in (0.2, 0.15, 0.25)]),
    ],
)
def test_each_form_of_the_bar_on_a(fit_with, cells, bar):
    assert fit_with(**{"A_factor": ""} | cells).ln_a_bar == pytest.approx(bar, rel=1e-3)


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("A", "-1", "must be above 0"),
        ("A_factor", "1", "must be above 1"),
        ("A_factor", "", "is empty"),
        ("A_log10_error", "0.3", "already has a bar"),
        ("A_units", "cm3/mol", "not a unit of a rate constant"),
        ("A_units", "ppm-1 min-1", "depends on the pressure"),
        *[("A_units", text, "not a unit") for text in ("m-1 s-1", "cm2/s", "9^9^9^9/s")],
        ("T0", "0", "must be above 0"),
        ("Ea", "n/a", "not a number"),
        ("n", "NaN", "not a number"),
        ("Ea_error", "0", "must be above 0"),
        ("Ea_units", "kJ", "not a unit of activation energy"),
        ("T_max", "700", "must be above 700"),
        ("points", "2", "from 3 to"),
        ("coverage", "2", "not a coverage"),
        ("A_conditional", "maybe", "neither yes nor no"),
    ],
)
def test_a_bad_cell_is_named(fit_with, column, text, cause):
    with pytest.raises(InputError, match=f"row 2, column '{column}': .*{cause}"):
        fit_with(**{column: text})


def test_a_dash_or_na_leaves_an_optional_cell_empty(fit_with):
    assert fit_with(A_error="–", n="-", n_error="NA", points="n/a", coverage="-") == fit_with()


def test_a_count_of_points_is_not_taken_for_the_exponent(table_with, fit_with):
    with pytest.raises(InputError, match="name it 'n' or 'points'"):
        read_rates(table_with({"N": "12"}))
    assert fit_with(N="1.5").n == 1.5


@pytest.mark.parametrize("name", ["b", "beta", "β", "b (-)"])
def test_the_exponent_has_other_names(fit_with, name):
    assert fit_with(**{name: "3.01"}).n == 3.01


@pytest.mark.parametrize("name", ["T0", "T₀ (K)", "T_ref"])
def test_a_reference_temperature_is_part_of_the_rate(fit_with, name):
    fit = fit_with(n="3", **{name: "298"})
    ln_k = fit.gradients(np.array([1000.0])) @ fit.centre
    assert np.exp(ln_k) == pytest.approx(1e14 * (1000 / 298) ** 3 * math.exp(-6))


def test_an_empty_reference_temperature_is_not_presumed(table_with):
    rows = read_rates(table_with({"n": "2", "T0": "298"}, {"n": "0"}, {"n": "2"})).rows
    assert read_fit(rows[1], "1 sigma", False).t0 == 1
    with pytest.raises(InputError, match="row 4, column 'T0': is empty"):
        read_fit(rows[2], "1 sigma", False)


@pytest.mark.parametrize(
    "cells",
    [
        *[{name: "2"} for name in ("B", "exponent", "T exponent", "Δn", "n_err", "Ref temp", "")],
        *[{name: "12"} for name in ("No. of points", "pointss", "confidence", "A multiplier")],
        {"n": "1", "b": "2"},
    ],
)
def test_a_column_that_may_change_a_row_is_never_ignored(table_with, cells):
    with pytest.raises(InputError, match=r"would not be read|no name"):
        read_rates(table_with(cells | {"source": "a"}))


def test_other_columns_are_copied(table_with):
    cells = {"year": "1991", "P (atm)": "1", "note b": "2", "Ea/R": "6000", "exponent": ""}
    assert Cells.of(read_rates(table_with(cells))).unread == list(cells)


def fit_under(tmp_path, **changes):
    """Each change is a column's new header and cell, or None to leave it out."""
    cells = {"reaction": "A => B", "A": "2.0e9", "A_error": "4e8", "A_units": "1/s", "Ea": "50"}
    cells |= {"Ea_error": "5", "Ea_units": "kJ/mol", "T_min": "300", "T_max": "600"}
    columns = ({name: (name, cell) for name, cell in cells.items()} | changes).values()
    lines = zip(*filter(None, columns), strict=True)
    (tmp_path / "fits.csv").write_text("\n".join(map(",".join, lines)), encoding="utf-8")
    return read_fit(read_rates(tmp_path / "fits.csv").rows[0], "2 sigma", False)


@pytest.mark.parametrize(
    "changes",
    [
        {"Ea": ("Ea (kJ mol⁻¹)", "50"), "T_min": ("Tmin / K", "300")},
        {"Ea": ("Ea [kJ/mol]", "50"), "Ea_units": None, "A": ("A (1/s)", "2.0e9"), "A_units": None},
        {"Ea_error": ("Ea_error (95%)", "±5"), "A_error": ("A_error", "20%")},
        {"Ea_error": ("Ea_error (%)", "10")},
    ],
)
def test_units_in_headers_are_read(tmp_path, changes):
    fit = fit_under(tmp_path, **changes)
    read = fit.ea * fit.ea_to_kelvin, fit.ea_bar.value, fit.ln_a_bar.value, fit.order, fit.t_min
    assert read == pytest.approx((50e3 / R, 2.5, 0.1, 1, 300))


@pytest.mark.parametrize("header", ["Ea/R", "E/R (K)"])
def test_ea_over_r_is_in_kelvin(tmp_path, header):
    assert fit_under(tmp_path, Ea=(header, "6000"), Ea_units=None).ea_to_kelvin == 1


@pytest.mark.parametrize(
    ("name", "header", "message"),
    [
        ("Ea", "Ea (kcal/mol)", "its header says 'kcal/mol', but the row is in 'kJ/mol'"),
        ("Ea", "Ea/R", "its header says 'K'"),
        ("Ea_error", "Ea_error (J/mol)", "its header says 'J/mol'"),
        ("Ea_error", "Ea_error (1σ)", "not the row's coverage"),
        ("A", "A (10^13 1/s)", "not a unit of a rate constant"),
        ("A", "A (%)", "not a unit of a rate constant"),
        ("T_min", "T_min (°C)", "must be in K"),
    ],
)
def test_a_unit_in_a_header_is_never_dropped(tmp_path, name, header, message):
    with pytest.raises(InputError, match=message):
        fit_under(tmp_path, **{name: (header, "50")})
