"""The rows of a table of fits. A fault in a row is that row's alone, and names its cell."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from decimal import Decimal
from functools import lru_cache
from typing import Literal, TypeVar

import numpy as np

from datafree.kinetics.rates.columns import (
    BARS,
    BARS_ON_A,
    FACTORS,
    UNITS,
    header_unit,
    kelvin_per,
    rate_constant_units,
)
from datafree.kinetics.rates.outcome import Entry, Usage
from datafree.kinetics.rates.uncertainty import (
    Arrhenius,
    ArrheniusFit,
    Form,
    RoundedBar,
    StatedUncertainty,
    changing_factor,
    jpl_factor,
)
from datafree.study.printed import Coverage, Printed
from datafree.study.tables import Row, Table
from datafree.support.errors import InputError

# What people and programs put in a cell that does not apply.
BLANKS = {"", "-", "–", "—", "na", "n/a", "nan", "none"}

Parsed = TypeVar("Parsed")


def is_given(row: Row, name: str) -> bool:
    """Whether a row's cell in the column `name` holds something, and not a dash or `n/a`."""
    return row.text(name).lower() not in BLANKS


def above(row: Row, name: str, least: float = 0.0) -> Printed:
    """Read the number in a row's column `name`, which must be above `least`."""
    number = row.number(name)
    if not number.value > least:
        raise row.error(name, f"{row.text(name)!r} must be above {least:g}")
    return number


def parsed(row: Row, name: str, parse: Callable[[str], Parsed]) -> Parsed:
    """Read a required cell with `parse`, and turn its ValueError into one that names the cell."""
    if not row.text(name):
        raise row.error(name, "is empty")
    try:
        return parse(row.text(name))
    except ValueError as error:
        raise row.error(name, str(error)) from None


def bar_size(row: Row, name: str, of: Printed | None = None) -> Printed:
    """Read the positive bar in a row's column `name`, in the unit of the quantity that it is on.

    A bar that is written as a percentage is converted, as a percentage of the value `of`.
    """
    size, in_percent = row.bar(name)
    if not size.value > 0:
        raise row.error(name, f"{row.text(name)!r} must be above 0")
    if not (in_percent or row.table.unit(name) == "%"):
        return size
    if not (of and of.value):
        raise row.error(name, "cannot be a percentage here")
    return Printed(size.value * abs(of.value) / 100, size.rounding * abs(of.value) / 100)


MOST_POINTS = 2_000
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)
# For a constant factor that is given without a range: where it is tabulated and drawn.
USUAL_RANGE_K = (300.0, 2500.0)
# How near to a whole percentage of Ea a database's bar lies, after its changes of units.
WHOLE_PERCENT_TOLERANCE = 0.005

Meaning = TypeVar("Meaning", float, tuple[float, float])  # of a unit


def _answer(text: str) -> bool:
    """Read a cell that says yes or no."""
    if text.lower() not in ANSWERS:
        raise ValueError(f"{text!r} is neither yes nor no")
    return ANSWERS[text.lower()]


def _bar(number: Printed, size: Callable[[float], float] = float) -> RoundedBar:
    """Turn a printed number into a value with the lower and upper limits of its rounding.

    `size` converts all three to the scale that is wanted, as `math.log` does for a factor on A.
    """
    value, rounding = number.value, number.rounding
    return RoundedBar(size(value), size(value - number.rounding_below), size(value + rounding))


def _units(row: Row, name: str, parse: Callable[[str], Meaning]) -> tuple[str, Meaning]:
    """Read the unit of a row's A or Ea, and return it as written and as `parse` interprets it.

    It comes from the row's cell of units, or else from the header. Raises an error if the header of
    the value or of its bar states a different unit.
    """
    table = row.table
    column = UNITS[name]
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
    """Whether any row of the table gives a reference temperature T0."""
    return any(is_given(row, "T0") for row in table.rows)


def _reference_temperature(row: Row, has_exponent: bool) -> float:
    """Read a row's T0 of k = A (T/T0)ⁿ exp(−Ea/RT), in K.

    An empty cell means 1 K. It is refused if the rate has an exponent n and other rows give a T0,
    since it was then probably forgotten.
    """
    if is_given(row, "T0"):
        return above(row, "T0").value
    if has_exponent and _has_reference_temperatures(row.table):
        raise row.error("T0", "is empty, though other rows have one; write 1 for k = A Tⁿ")
    return 1.0


def _ln_a_bar(row: Row, a: Printed) -> RoundedBar:
    """Read a row's bar on ln A, from its ± error on A, its factor, or its bar on log₁₀ A."""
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
        # A percentage does not move with A's last digit.
        size = RoundedBar(a.value, a.value, a.value)
    return RoundedBar(error.value / size.value, error.low / size.high, error.high / size.low)


def _points(row: Row, parameters: int) -> int | None:
    """Read the number of points in a row's fit, if stated. It must exceed `parameters`."""
    if not is_given(row, "points"):
        return None
    points = row.number("points").value
    if not (points.is_integer() and parameters < points <= MOST_POINTS):
        allowed = f"a whole number from {parameters + 1} to {MOST_POINTS}"
        raise row.error("points", f"{row.text('points')!r} must be {allowed}")
    return int(points)


def _coverage(row: Row, default: str | None) -> Coverage:
    """Read what the bars in a row of a table of rates cover, such as 95% or 2 sigma.

    It is the row's own cell, or else `default`. Raises an error if a bar's header states another.
    """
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


def _ea_bar(row: Row) -> RoundedBar:
    """Read a row's bar on Ea, with wider rounding if it looks like a whole percentage of Ea.

    Databases round this bar to a whole percentage of Ea, and then print it to many digits.
    """
    ea = row.number("Ea")
    bar = _bar(bar_size(row, "Ea_error", ea))
    percent = abs(ea.value) / 100
    whole = round(bar.value / percent, 0) * percent if percent else 0.0
    # A bar with few digits of its own, such as 3 on 300, is a whole percentage by chance.
    last_digit = 10.0 ** int(Decimal(f"{bar.value:.12g}").normalize().as_tuple().exponent)
    if last_digit > percent / 4 or abs(bar.value - whole) > WHOLE_PERCENT_TOLERANCE * bar.value:
        return bar
    return RoundedBar(
        bar.value, min(bar.low, whole - percent / 2), max(bar.high, whole + percent / 2)
    )


def _n_is_fitted(row: Row) -> bool:
    """Whether a row's exponent n was fitted, as a bar on it other than 0 shows."""
    return is_given(row, "n_error") and row.bar("n_error")[0].value != 0


def _range_k(row: Row) -> tuple[float, float]:
    """Read a row's range of temperatures, T_min and T_max, in K."""
    t_min = above(row, "T_min").value
    return t_min, above(row, "T_max", t_min).value


def _curve(row: Row, range_k: tuple[float, float]) -> Arrhenius:
    """Read a row's Arrhenius parameters and their units, for the temperatures `range_k`."""
    a = above(row, "A").value
    a_units, (order, a_to_si) = _units(row, "A", rate_constant_units)
    ea_units, ea_to_kelvin = _units(row, "Ea", kelvin_per)
    # An n that reads NaN is a lost value, not a zero.
    n = row.number("n").value if _n_is_fitted(row) or row.text("n").strip("-–—") else 0.0
    t_min, t_max = range_k
    return Arrhenius(
        a=a,
        n=n,
        ea=row.number("Ea").value,
        a_units=a_units,
        ea_units=ea_units,
        order=order,
        a_to_si=a_to_si,
        ea_to_kelvin=ea_to_kelvin,
        t_min=t_min,
        t_max=t_max,
        t0=_reference_temperature(row, has_exponent=n != 0 or _n_is_fitted(row)),
    )


def read_fit(row: Row, coverage: str | None, conditional: bool) -> ArrheniusFit:
    """Read a row as an Arrhenius fit, with its bars rescaled to one standard deviation.

    `coverage` is what the bars cover, such as 95%, and `conditional` is whether A's bar was stated
    with n and Ea fixed. The row's own cells override both.
    """
    curve = _curve(row, _range_k(row))
    stated = _coverage(row, coverage)
    sigmas = stated.multiplier()
    if is_given(row, "A_conditional"):
        conditional = parsed(row, "A_conditional", _answer)

    def one_sigma(bar: RoundedBar) -> RoundedBar:
        return RoundedBar(*(size / sigmas for size in bar))

    n_bar = _bar(bar_size(row, "n_error", row.number("n"))) if _n_is_fitted(row) else None
    a = row.number("A")
    ln_a_bar, ea_bar = _ln_a_bar(row, a), _ea_bar(row)
    n_rounding = row.number("n").rounding if n_bar else 0.0
    return ArrheniusFit(
        **asdict(curve),
        ln_a_bar=one_sigma(ln_a_bar),
        n_bar=one_sigma(n_bar) if n_bar else None,
        ea_bar=one_sigma(ea_bar),
        sigmas=sigmas,
        conditional=conditional,
        points=_points(row, 3 if n_bar else 2),
        probability=None if stated.sigmas else stated.probability,
        roundings=(a.rounding / a.value, n_rounding, row.number("Ea").rounding),
    )


def is_fit(row: Row) -> bool:
    """Whether a row of a table of rates is an Arrhenius fit whose covariance is to be recovered.

    It is if it has a bar on Ea or n, and no overall uncertainty factor on k, which overrides bars.
    """
    has_factor = any(is_given(row, name) for name in FACTORS)
    return not has_factor and (is_given(row, "Ea_error") or _n_is_fitted(row))


def ln_factor(row: Row, name: str) -> float:
    """Read a row's uncertainty factor on a rate, written as 1.17 or ±17%, and return its logarithm.

    A factor of 1 means no uncertainty, and a smaller one is refused.
    """
    size, in_percent = row.bar(name)
    factor = 1 + size.value / 100 if in_percent else row.number(name).value
    if not factor >= 1:
        raise row.error(name, f"{row.text(name)!r} must be at least 1")
    return math.log(factor)


def _stated_covariance(row: Row, curve: Arrhenius, sigmas: float) -> tuple[Form, list[list[float]]]:
    """Turn the uncertainty that a row states for its rate into a covariance of (ln A, n, Ea).

    The row has a bar on A alone, a factor on k that may change over the range of T, or the f298 and
    g of JPL's evaluations. The covariance follows a label: `a_alone` for the first, and otherwise
    `overall`.
    """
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


def read_stated(row: Row, coverage: str | None) -> StatedUncertainty:
    """Read a row of a table of rates whose uncertainty is taken as stated, with no fit to recover.

    It has an uncertainty factor on k, or a bar on A alone. A row with a factor may leave out A, n
    and Ea, and the factor then applies to the mechanism's own rate.
    """
    sigmas = _coverage(row, coverage).multiplier()
    needing_range = ("T_min", "T_max", "k_factor_at_T_max", "f298")
    has_range = any(is_given(row, name) for name in needing_range)
    range_k = _range_k(row) if has_range else USUAL_RANGE_K
    has_factor = any(is_given(row, name) for name in FACTORS)
    keeps_rate = has_factor and not any(is_given(row, name) for name in ("A", "n", "Ea"))
    unity = Arrhenius(
        a=1.0,
        n=0.0,
        ea=0.0,
        a_units="",
        ea_units="K",
        order=0.0,
        a_to_si=1.0,
        ea_to_kelvin=1.0,
        t_min=range_k[0],
        t_max=range_k[1],
    )
    curve = unity if keeps_rate else _curve(row, range_k)
    form, covariance = _stated_covariance(row, curve, sigmas)
    return StatedUncertainty(
        form, curve, covariance, sigmas, keeps_rate=keeps_rate, has_range=has_range
    )


def _limit(text: str) -> Literal["k0", "kinf", "efficiency"]:
    """Read the cell `applies_to`, which says what part of a reaction's rate a row describes.

    That is the low-pressure limit k0, the high-pressure limit kinf, or a collision efficiency.
    """
    word = re.sub(r"[\s_]", "", text.lower())
    if word in ("k0", "k₀"):
        return "k0"
    if word in ("kinf", "k∞"):
        return "kinf"
    if word == "efficiency":
        return "efficiency"
    raise ValueError(f"{text!r} is not k0, kinf or efficiency; leave it empty for the whole rate")


def _borrowed_row(row: Row, lines_by_name: dict[str, list[int]]) -> int:
    """Find the line of the other row whose rate was assumed when this row's rate was measured.

    The cell `borrowed_from` names that row, by its source or else by its number.
    """
    name = row.text("borrowed_from")
    # A column of numbers with gaps is often written as 2.0.
    named = lines_by_name.get(name) or lines_by_name.get(name.removesuffix(".0"), [])
    lines = [line for line in named if line != row.line]
    if not lines:
        raise row.error("borrowed_from", f"no other row has the source or the number {name!r}")
    if len(lines) > 1:
        listed = ", ".join(map(str, lines))
        raise row.error("borrowed_from", f"rows {listed} have the source {name!r}; give a number")
    return lines[0]


def _usage(row: Row, coverage: str | None, lines_by_name: dict[str, list[int]]) -> Usage:
    """Read the cells of a row of a table of rates that say how its rate enters a mechanism.

    They give the part of the reaction's rate that it describes, its pressure, its systematic error,
    and any other row's rate that its measurement assumed, with its sensitivity to that.
    """
    usage = Usage()
    if is_given(row, "applies_to"):
        usage = replace(usage, applies_to=parsed(row, "applies_to", _limit))
    if is_given(row, "pressure"):
        unit = row.table.unit("pressure")
        text = f"{row.number('pressure').value} {unit}" if unit else row.text("pressure")
        usage = replace(usage, pressure=text)
    if is_given(row, "systematic"):
        sd = ln_factor(row, "systematic") / _coverage(row, coverage).multiplier()
        usage = replace(usage, sd_systematic=sd)
    if is_given(row, "borrowed_from") or is_given(row, "sensitivity"):
        parsed(row, "borrowed_from", str)  # Refuses an empty cell.
        lender = _borrowed_row(row, lines_by_name)
        usage = replace(usage, borrowed_row=lender, sensitivity=row.number("sensitivity").value)
    return usage


def _remark(row: Row, stated: StatedUncertainty) -> str:
    """A note for the user on how a row's stated uncertainty was read, or an empty string."""
    if stated.form == "a_alone":
        return "A's bar is the only one, so it is taken as a factor on k at every temperature."
    if bars := [name for name in BARS if is_given(row, name)]:
        return f"The factor on k counts every error, so it overrides {' and '.join(bars)}."
    return ""


def _check_borrowed_rates(entries: dict[int, Entry]) -> None:
    """Mark as invalid, in `entries`, each row of a table of rates that rests on an unusable row.

    A row's `borrowed_from` names another whose rate its measurement assumed. Following those names
    must not lead to an invalid row, or round in a circle.
    """
    faults = {}
    for line, entry in entries.items():
        chain = {line: None}  # an ordered set of the rows that were passed
        lender = entry.usage.borrowed_row
        while lender and lender not in chain and not isinstance(entries[lender].content, str):
            chain[lender] = None
            lender = entries[lender].usage.borrowed_row
        if lender in chain:
            faults[line] = f"rows {', '.join(map(str, chain))} borrow in a circle"
        elif lender:
            faults[line] = f"it rests on row {lender}, which is invalid"
    for line, cause in faults.items():
        fault = f"row {line}, column 'borrowed_from': {cause}"
        entries[line] = replace(entries[line], content=fault, usage=Usage())


def read_entries(table: Table, coverage: str | None, conditional: bool) -> list[Entry]:
    """Read each row of a table of rates as an Arrhenius fit, a stated uncertainty, or an error.

    `coverage` is what the bars cover, such as 95%, and `conditional` is whether A's bar was stated
    with n and Ea fixed. A row's own cells override both.
    """
    by_source = defaultdict(list)
    for row in table.rows:
        by_source[row.text("source")].append(row.line)
    lines_by_name = {str(row.line): [row.line] for row in table.rows} | by_source

    entries = {}
    for row in table.rows:
        label = row.line, row.text("reaction"), row.text("source")
        try:
            parsed(row, "reaction", str)  # Refuses an empty cell.
            content = (
                read_fit(row, coverage, conditional) if is_fit(row) else read_stated(row, coverage)
            )
            remark = _remark(row, content) if isinstance(content, StatedUncertainty) else ""
            entries[row.line] = Entry(*label, content, remark, _usage(row, coverage, lines_by_name))
        except InputError as error:
            entries[row.line] = Entry(*label, str(error).removeprefix(f"{table.path}: "))
    _check_borrowed_rates(entries)
    return list(entries.values())
