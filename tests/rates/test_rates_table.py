import math

import pytest
from scipy.constants import Avogadro, R, calorie, eV, k

from datafree.errors import InputError
from datafree.rates.table import read_rates
from datafree.rates.units import kelvin_per, rate_constant_units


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
