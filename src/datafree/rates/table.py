"""Reading the table of fits. A fault in a row is that row's alone."""

import math
from collections.abc import Callable
from pathlib import Path
from statistics import NormalDist
from typing import TypeVar

from datafree.errors import InputError
from datafree.rates.fit import Bar, Fit
from datafree.rates.units import kelvin_per, rate_constant_units
from datafree.study.printed import Coverage, Printed
from datafree.study.tables import Row, Table, read_table

REQUIRED = ("reaction", "A", "A_units", "Ea", "Ea_error", "Ea_units", "T_min", "T_max")
BARS_ON_A = ("A_error", "A_factor", "A_log10_error")
OPTIONAL = ("n", "n_error", "points", "source", "coverage", "A_conditional")
MOST_ROWS = 100_000
MOST_POINTS = 2_000
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)

# What people and programs put in a cell that does not apply.
BLANKS = {"", "-", "–", "—", "na", "n/a", "nan", "none"}

Parsed = TypeVar("Parsed")


def read_rates(path: Path) -> Table:
    """The table, checked for what would spoil every row."""
    table = read_table(path, REQUIRED + BARS_ON_A + OPTIONAL)
    table.require(*REQUIRED)
    if not any(map(table.has, BARS_ON_A)):
        raise InputError(f"{path}: no column for A's bar; add one of {', '.join(BARS_ON_A)}")
    if not table.rows:
        raise InputError(f"{path}: no rows under the header")
    if len(table.rows) > MOST_ROWS:
        raise InputError(f"{path}: {len(table.rows):,} rows; a table may have {MOST_ROWS:,}")
    if _n_may_count_points(table):
        raise InputError(
            f"{path}: column 'N' could be the exponent of T or the number of points;"
            " name it 'n' or 'points'"
        )
    return table


def _n_may_count_points(table: Table) -> bool:
    position = table.position("n")
    if position is None or table.header[position].strip() != "N" or table.has("points"):
        return False
    return any(row.text("n").isdecimal() and float(row.text("n")) > 2 for row in table.rows)


def is_given(row: Row, name: str) -> bool:
    return row.text(name).lower() not in BLANKS


def unread_columns(table: Table) -> list[str]:
    """Headers that are only copied to the results. A misspelt `n` would be among them."""
    read = {table.position(name) for name in table.columns}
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
        return _bar(_above(row, "A_log10_error"), lambda decades: decades * math.log(10))
    error, size = _bar(_above(row, "A_error")), _bar(a)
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
    return coverage.sigmas or NormalDist().inv_cdf(0.5 + coverage.probability / 2)


def read_fit(row: Row, coverage: str | None, conditional: bool) -> Fit:
    """Raises an `InputError` that names the cell. The row's own cells override the arguments."""
    a = _above(row, "A")
    _parsed(row, "reaction", str)
    sigmas = _sigmas(row, coverage)
    order, a_to_si = _parsed(row, "A_units", rate_constant_units)
    n_is_fitted = is_given(row, "n_error") and row.number("n_error").value != 0
    t_min = _above(row, "T_min").value
    if is_given(row, "A_conditional"):
        conditional = _parsed(row, "A_conditional", _answer)

    def one_sigma(bar: Bar) -> Bar:
        return Bar(*(size / sigmas for size in bar))

    # An n that reads NaN is a lost value, not a zero.
    has_n = n_is_fitted or row.text("n").strip("-–—")
    return Fit(
        a=a.value,
        n=row.number("n").value if has_n else 0.0,
        ea=row.number("Ea").value,
        a_units=row.text("A_units"),
        ea_units=row.text("Ea_units"),
        order=order,
        a_to_si=a_to_si,
        ea_to_kelvin=_parsed(row, "Ea_units", kelvin_per),
        t_min=t_min,
        t_max=_above(row, "T_max", t_min).value,
        ln_a_bar=one_sigma(_ln_a_bar(row, a)),
        n_bar=one_sigma(_bar(_above(row, "n_error"))) if n_is_fitted else None,
        ea_bar=one_sigma(_bar(_above(row, "Ea_error"))),
        sigmas=sigmas,
        conditional=conditional,
        points=_points(row, 2 + n_is_fitted),
    )
