"""Reading the table of fits. A fault in a row is that row's alone."""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from datafree.errors import InputError
from datafree.rates.columns import ALIASES, check_headers, header_unit
from datafree.rates.fit import Bar, Fit
from datafree.rates.units import kelvin_per, rate_constant_units
from datafree.study.printed import Coverage, Printed
from datafree.study.tables import Row, Table, read_table

REQUIRED = ("reaction", "A", "Ea", "Ea_error", "T_min", "T_max")
UNITS = {"A": "A_units", "Ea": "Ea_units"}  # each may be in its number's header instead
BARS_ON_A = ("A_error", "A_factor", "A_log10_error")
OPTIONAL = ("n", "n_error", "T0", "points", "source", "coverage", "A_conditional")
MOST_ROWS = 100_000
MOST_POINTS = 2_000
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)

# What people and programs put in a cell that does not apply.
BLANKS = {"", "-", "–", "—", "na", "n/a", "nan", "none"}

Parsed = TypeVar("Parsed")
Meaning = TypeVar("Meaning", float, tuple[float, float])  # of a unit; see `rates.units`


def read_rates(path: Path) -> Table:
    """The table, checked for what would spoil every row."""
    table = read_table(
        path, (*REQUIRED, *UNITS.values(), *BARS_ON_A, *OPTIONAL), ALIASES, MOST_ROWS
    )
    table.require(*REQUIRED)
    table.require(*(column for name, column in UNITS.items() if not header_unit(table, name)))
    if not any(map(table.has, BARS_ON_A)):
        raise InputError(f"{path}: no column for A's bar; add one of {', '.join(BARS_ON_A)}")
    if not table.rows:
        raise InputError(f"{path}: no rows under the header")
    check_headers(table)
    return table


def is_given(row: Row, name: str) -> bool:
    return row.text(name).lower() not in BLANKS


def unread_columns(table: Table) -> list[str]:
    """Headers that are only copied to the results."""
    read = table.read_positions
    return [name for i, name in enumerate(table.header) if i not in read and name.strip()]


def _above(row: Row, name: str, least: float = 0.0) -> Printed:
    number = row.number(name)
    if not number.value > least:
        raise row.error(name, f"{row.text(name)!r} must be above {least:g}")
    return number


def _parsed(row: Row, name: str, parse: Callable[[str], Parsed]) -> Parsed:
    if not row.text(name):
        raise row.error(name, "is empty")
    try:
        return parse(row.text(name))
    except ValueError as error:
        raise row.error(name, str(error)) from None


def _answer(text: str) -> bool:
    if text.lower() not in ANSWERS:
        raise ValueError(f"{text!r} is neither yes nor no")
    return ANSWERS[text.lower()]


def _bar(number: Printed, size: Callable[[float], float] = float) -> Bar:
    value, rounding = number.value, number.rounding
    return Bar(size(value), size(value - rounding), size(value + rounding))


def _size(row: Row, name: str, of: Printed | None = None) -> Printed:
    """A bar. It may be a percentage of the number `of`."""
    size, in_percent = row.bar(name)
    if not size.value > 0:
        raise row.error(name, f"{row.text(name)!r} must be above 0")
    if not (in_percent or row.table.unit(name) == "%"):
        return size
    if not (of and of.value):
        raise row.error(name, "cannot be a percentage here")
    return Printed(size.value * abs(of.value) / 100, size.rounding * abs(of.value) / 100)


def _units(row: Row, name: str, parse: Callable[[str], Meaning]) -> tuple[str, Meaning]:
    """The units of A or Ea, as written and as parsed. No header may say otherwise."""
    column, table = UNITS[name], row.table
    text = row.text(column) or header_unit(table, name)
    if not text:
        raise row.error(column, "is empty")
    try:
        meaning = parse(text)
    except ValueError as error:
        raise row.error(column, str(error)) from None
    for other in (name, f"{name}_error"):
        stated = header_unit(table, other)
        if stated and is_given(row, other) and not np.allclose(parse(stated), meaning, atol=0):
            raise row.error(other, f"its header says {stated!r}, but the row is in {text!r}")
    return text, meaning


@lru_cache(maxsize=1)
def _has_reference_temperatures(table: Table) -> bool:
    return any(is_given(row, "T0") for row in table.rows)


def _reference_temperature(row: Row, n: float) -> float:
    """T0 in K. An empty cell is 1 K only where that changes nothing, or no row has a T0."""
    if is_given(row, "T0"):
        return _above(row, "T0").value
    if n and _has_reference_temperatures(row.table):
        raise row.error("T0", "is empty, though other rows have one; write 1 for k = A Tⁿ")
    return 1.0


def _ln_a_bar(row: Row, a: Printed) -> Bar:
    given = [name for name in BARS_ON_A if is_given(row, name)]
    if not given:
        present = next(name for name in BARS_ON_A if row.table.has(name))
        raise row.error(present, f"is empty; A needs one of {', '.join(BARS_ON_A)}")
    if len(given) > 1:
        raise row.error(given[1], f"A already has a bar in {given[0]!r}; keep one")
    if given == ["A_factor"]:
        return _bar(_above(row, "A_factor", 1.0), math.log)
    if given == ["A_log10_error"]:
        return _bar(_size(row, "A_log10_error"), lambda decades: decades * math.log(10))
    error, size = _bar(_size(row, "A_error", a)), _bar(a)
    if row.bar("A_error")[1] or row.table.unit("A_error") == "%":
        size = Bar(a.value, a.value, a.value)  # A percentage does not move with A's last digit.
    return Bar(error.value / size.value, error.low / size.high, error.high / size.low)


def _points(row: Row, parameters: int) -> int | None:
    if not is_given(row, "points"):
        return None
    points = row.number("points").value
    if not (points.is_integer() and parameters < points <= MOST_POINTS):
        allowed = f"a whole number from {parameters + 1} to {MOST_POINTS}"
        raise row.error("points", f"{row.text('points')!r} must be {allowed}")
    return int(points)


def _sigmas(row: Row, default: str | None) -> float:
    """The bars in standard deviations of the normal distribution that has their coverage."""
    if default and not is_given(row, "coverage"):
        coverage = Coverage.parse(default)
    else:
        coverage = _parsed(row, "coverage", Coverage.parse)
    for name in (*BARS_ON_A, "n_error", "Ea_error"):
        stated = Coverage.in_header(row.table.unit(name))
        if stated and is_given(row, name) and not stated.is_like(coverage):
            cause = f"its header says {row.table.unit(name)!r}, which is not the row's coverage"
            raise row.error(name, cause)
    return coverage.sigmas or NormalDist().inv_cdf(0.5 + coverage.probability / 2)


def read_fit(row: Row, coverage: str | None, conditional: bool) -> Fit:
    """Raises an `InputError` that names the cell. The row's own cells override the arguments."""
    a = _above(row, "A")
    _parsed(row, "reaction", str)
    sigmas = _sigmas(row, coverage)
    a_units, (order, a_to_si) = _units(row, "A", rate_constant_units)
    ea_units, ea_to_kelvin = _units(row, "Ea", kelvin_per)
    n_is_fitted = is_given(row, "n_error") and row.bar("n_error")[0].value != 0
    t_min = _above(row, "T_min").value
    if is_given(row, "A_conditional"):
        conditional = _parsed(row, "A_conditional", _answer)

    def one_sigma(bar: Bar) -> Bar:
        return Bar(*(size / sigmas for size in bar))

    # An n that reads NaN is a lost value, not a zero.
    has_n = n_is_fitted or row.text("n").strip("-–—")
    n = row.number("n") if has_n else Printed(0.0)
    ea = row.number("Ea")
    return Fit(
        a=a.value,
        n=n.value,
        ea=ea.value,
        a_units=a_units,
        ea_units=ea_units,
        order=order,
        a_to_si=a_to_si,
        ea_to_kelvin=ea_to_kelvin,
        t_min=t_min,
        t_max=_above(row, "T_max", t_min).value,
        ln_a_bar=one_sigma(_ln_a_bar(row, a)),
        n_bar=one_sigma(_bar(_size(row, "n_error", n))) if n_is_fitted else None,
        ea_bar=one_sigma(_bar(_size(row, "Ea_error", ea))),
        sigmas=sigmas,
        conditional=conditional,
        points=_points(row, 2 + n_is_fitted),
        t0=_reference_temperature(row, n.value or n_is_fitted),
    )
