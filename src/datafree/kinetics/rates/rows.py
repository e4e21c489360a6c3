"""What one row says of k(T) and of its uncertainty. An `InputError` names the cell at fault."""

import math
from collections.abc import Callable
from dataclasses import asdict
from decimal import Decimal
from functools import lru_cache
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from datafree.kinetics.rates.cells import above, bar_size, is_given, parsed
from datafree.kinetics.rates.columns import BARS, BARS_ON_A, FACTORS, UNITS, header_unit
from datafree.kinetics.rates.fit import Bar, Curve, Fit
from datafree.kinetics.rates.stated import Form, Stated, changing_factor, jpl_factor
from datafree.kinetics.rates.units import kelvin_per, rate_constant_units
from datafree.study.printed import Coverage, Printed
from datafree.study.tables import Row, Table

MOST_POINTS = 2_000
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)
# For a constant factor that is given without a range: where it is tabulated and drawn.
USUAL_RANGE_K = (300.0, 2500.0)
# How near to a whole percentage of Ea a database's bar lies, after its changes of units.
WHOLE_PERCENT_TOLERANCE = 0.005

Meaning = TypeVar("Meaning", float, tuple[float, float])  # of a unit; see `kinetics.rates.units`


def _answer(text: str) -> bool:
    if text.lower() not in ANSWERS:
        raise ValueError(f"{text!r} is neither yes nor no")
    return ANSWERS[text.lower()]


def _bar(number: Printed, size: Callable[[float], float] = float) -> Bar:
    value, rounding = number.value, number.rounding
    return Bar(size(value), size(value - number.rounding_below), size(value + rounding))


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
        return above(row, "T0").value
    if n and _has_reference_temperatures(row.table):
        raise row.error("T0", "is empty, though other rows have one; write 1 for k = A Tⁿ")
    return 1.0


def _ln_a_bar(row: Row, a: Printed) -> Bar:
    given = [name for name in BARS_ON_A if is_given(row, name)]
    if not given:
        present = next(name for name in (*BARS_ON_A, *FACTORS) if row.table.has(name))
        needed = ", ".join((*BARS_ON_A, "k_factor", "f298"))
        raise row.error(present, f"is empty; the row needs one of {needed}")
    if len(given) > 1:
        raise row.error(given[1], f"A already has a bar in {given[0]!r}; keep one")
    if given == ["A_factor"]:
        return _bar(above(row, "A_factor", 1.0), math.log)
    if given == ["A_log10_error"]:
        return _bar(bar_size(row, "A_log10_error"), lambda decades: decades * math.log(10))
    error, size = _bar(bar_size(row, "A_error", a)), _bar(a)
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


def _coverage(row: Row, default: str | None) -> Coverage:
    if default and not is_given(row, "coverage"):
        coverage = Coverage.parse(default)
    else:
        coverage = parsed(row, "coverage", Coverage.parse)
    for name in (*BARS, *FACTORS, "systematic"):
        stated = Coverage.in_header(row.table.unit(name))
        if stated and is_given(row, name) and not stated.is_like(coverage):
            cause = f"its header says {row.table.unit(name)!r}, which is not the row's coverage"
            raise row.error(name, cause)
    return coverage


def read_sigmas(row: Row, default: str | None) -> float:
    """The bars in standard deviations of the normal distribution that has their coverage."""
    coverage = _coverage(row, default)
    return coverage.sigmas or NormalDist().inv_cdf(0.5 + coverage.probability / 2)


def _ea_bar(row: Row) -> Bar:
    """Databases round this bar to a whole percentage of Ea, and then print it to many digits."""
    ea = row.number("Ea")
    bar, percent = _bar(bar_size(row, "Ea_error", ea)), abs(ea.value) / 100
    whole = round(bar.value / percent, 0) * percent if percent else 0.0
    # A bar with few digits of its own, such as 3 on 300, is a whole percentage by chance.
    last_digit = 10.0 ** int(Decimal(f"{bar.value:.12g}").normalize().as_tuple().exponent)
    if last_digit > percent / 4 or abs(bar.value - whole) > WHOLE_PERCENT_TOLERANCE * bar.value:
        return bar
    return Bar(bar.value, min(bar.low, whole - percent / 2), max(bar.high, whole + percent / 2))


def _n_is_fitted(row: Row) -> bool:
    return is_given(row, "n_error") and row.bar("n_error")[0].value != 0


def _range_k(row: Row) -> tuple[float, float]:
    t_min = above(row, "T_min").value
    return t_min, above(row, "T_max", t_min).value


def _curve(row: Row, range_k: tuple[float, float]) -> Curve:
    a = above(row, "A").value
    a_units, (order, a_to_si) = _units(row, "A", rate_constant_units)
    ea_units, ea_to_kelvin = _units(row, "Ea", kelvin_per)
    # An n that reads NaN is a lost value, not a zero.
    n = row.number("n").value if _n_is_fitted(row) or row.text("n").strip("-–—") else 0.0
    ea, t0 = row.number("Ea").value, _reference_temperature(row, n or _n_is_fitted(row))
    return Curve(a, n, ea, a_units, ea_units, order, a_to_si, ea_to_kelvin, *range_k, t0=t0)


def read_fit(row: Row, coverage: str | None, conditional: bool) -> Fit:
    """The row's own cells override the arguments."""
    curve, sigmas = _curve(row, _range_k(row)), read_sigmas(row, coverage)
    if is_given(row, "A_conditional"):
        conditional = parsed(row, "A_conditional", _answer)

    def one_sigma(bar: Bar) -> Bar:
        return Bar(*(size / sigmas for size in bar))

    n_bar = _bar(bar_size(row, "n_error", row.number("n"))) if _n_is_fitted(row) else None
    a, stated = row.number("A"), _coverage(row, coverage)
    ln_a_bar, ea_bar = _ln_a_bar(row, a), _ea_bar(row)
    n_rounding = row.number("n").rounding if n_bar else 0.0
    return Fit(
        **asdict(curve),
        ln_a_bar=one_sigma(ln_a_bar),
        n_bar=one_sigma(n_bar) if n_bar else None,
        ea_bar=one_sigma(ea_bar),
        sigmas=sigmas,
        conditional=conditional,
        points=_points(row, 2 + bool(n_bar)),
        probability=None if stated.sigmas else stated.probability,
        roundings=(a.rounding / a.value, n_rounding, row.number("Ea").rounding),
    )


def is_fit(row: Row) -> bool:
    """Whether the row's uncertainty is the bars of a fit. An overall factor overrides those."""
    has_factor = any(is_given(row, name) for name in FACTORS)
    return not has_factor and (is_given(row, "Ea_error") or _n_is_fitted(row))


def ln_factor(row: Row, name: str) -> float:
    """A factor such as 1.17, which may be written ±17%. A factor of 1 is exact."""
    size, in_percent = row.bar(name)
    factor = 1 + size.value / 100 if in_percent else row.number(name).value
    if not factor >= 1:
        raise row.error(name, f"{row.text(name)!r} must be at least 1")
    return math.log(factor)


def _stated_covariance(row: Row, curve: Curve, sigmas: float) -> tuple[Form, list[list[float]]]:
    given = [name for name in FACTORS if is_given(row, name)]
    if not given:
        sd = _ln_a_bar(row, row.number("A")).value / sigmas
        return "a_alone", changing_factor(curve, sd, sd)
    if {*given} <= {"k_factor", "k_factor_at_T_max"}:
        ends = [ln_factor(row, name) / sigmas for name in ("k_factor", given[-1])]
        return "overall", changing_factor(curve, *ends)
    if given[0].startswith("k_factor"):
        raise row.error(given[-1], f"k already has a factor in {given[0]!r}; keep one")
    g_k = row.number("g").value
    if g_k < 0:
        raise row.error("g", f"{row.text('g')!r} must not be negative")
    return "overall", jpl_factor(curve, ln_factor(row, "f298") / sigmas, g_k / sigmas)


def read_stated(row: Row, coverage: str | None) -> Stated:
    """A factor on k, with a rate or without one; or a bar on A alone."""
    sigmas = read_sigmas(row, coverage)
    needing_range = ("T_min", "T_max", "k_factor_at_T_max", "f298")
    has_range = any(is_given(row, name) for name in needing_range)
    range_k = _range_k(row) if has_range else USUAL_RANGE_K
    has_factor = any(is_given(row, name) for name in FACTORS)
    keeps_rate = has_factor and not any(is_given(row, name) for name in ("A", "n", "Ea"))
    unity = Curve(1.0, 0.0, 0.0, "", "K", 0.0, 1.0, 1.0, *range_k)
    curve = unity if keeps_rate else _curve(row, range_k)
    form, covariance = _stated_covariance(row, curve, sigmas)
    return Stated(form, curve, covariance, sigmas, keeps_rate, has_range)
