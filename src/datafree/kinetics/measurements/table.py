"""A table with a measured delay or flame speed in each row."""

import difflib
import re
import unicodedata
from pathlib import Path
from typing import Any

from datafree.kinetics.keys import Apparatus
from datafree.kinetics.measurements.series import LeftOut, Measurements, Point, Series
from datafree.kinetics.measurements.translation import (
    COMPRESSED,
    NotSimulatedError,
    Translator,
    check_temperature,
    to_si,
)
from datafree.study.documents import check
from datafree.study.printed import Coverage
from datafree.study.tables import Row, Table, read_table
from datafree.study.tables.delimited import ambiguous_mark
from datafree.study.tables.headers import loosely, name_and_unit
from datafree.support.errors import InputError

MOST_ROWS = 20_000
SI = {"T": "K", "pressure": "Pa", "delay": "s", "flame_speed": "m/s", "pressure_rise": "1/s"}
SETTINGS = ("ignition", "reactor", "transport")
COLUMNS = ("source", "series", "mixture", "error", *SI, *SETTINGS)
ALIASES = {"T": ("temperature", "Temperature"), "pressure": ("P", "p")}
BLANK = ("", "-", "–", "—")
_AMOUNT = re.compile(
    r"([^\s:=,;][^\s:=;]*)\s*[:=]\s*((?:\d+[.,])?\.?\d+(?:[eE][-+]?\d+)?)\s*(%?)(?:[\s,;]+|$)"
)


def _check_headers(table: Table) -> None:
    """Check the header of a table of measured delays or flame speeds, and raise an `InputError`.

    It is refused if it lacks a required column or unit, or seems to misspell an optional column.
    """
    table.require("source", "T", "pressure", "mixture")
    if not table.has("flame_speed"):
        table.require("delay", "ignition")
    for name in filter(table.has, SI):
        if not table.unit(name) and name != "T":
            raise table.error(name, f"needs its unit in the header, like '{name} ({SI[name]})'")
    if not re.match("(?i)$|mol|vol|%", table.unit("mixture")):
        raise table.error("mixture", "must be in moles")
    absent = [name for name in ("error", "reactor", "pressure_rise") if not table.has(name)]
    meanings = {loosely(name): name for name in absent}
    meanings |= {"dp": "pressure_rise", "dpdt": "pressure_rise", "uncertainty": "error"}
    for position in set(range(len(table.header))) - table.read_positions:
        title = table.header[position]
        word = loosely(name_and_unit(title)[0])
        if close := difflib.get_close_matches(word, meanings, n=1, cutoff=0.85):
            advice = f"name it {meanings[close[0]]!r}, or 'note {title}' if it is only a note"
            raise InputError(f"{table.path}: column {title!r} would not be read; {advice}")


def _in_si(row: Row, name: str, number: float, unit: str, si: str) -> float:
    """Convert a number to the unit `si`, and blame the column `name` if its unit is wrong."""
    try:
        return float(to_si(number, unit, si))
    except ValueError as error:
        raise row.table.error(name, str(error)) from None


def _quantity(row: Row, name: str) -> float:
    """Read a row's cell in SI units. It must be positive, though a pressure rise may be 0."""
    unit = "K" if row.table.unit(name) in ("", "k") else row.table.unit(name)
    value = _in_si(row, name, row.number(name).value, unit, SI[name])
    if value < 0 or (value == 0 and name != "pressure_rise"):
        raise row.error(name, f"must be positive, not {row.text(name)}")
    try:
        return check_temperature(value) if name == "T" else value
    except ValueError as error:
        raise row.error(name, str(error)) from None


def _relative_error(row: Row, measured: str, value: float) -> float:
    """A row's stated error as one sd divided by its measured `value`, or 0 if it states none."""
    if row.text("error") in BLANK:
        return 0.0
    bar, percent = row.bar("error")
    unit = row.table.unit("error")
    if bar.value < 0:
        raise row.error("error", "must not be negative")
    coverage = Coverage.in_header(unit)
    sd = bar.value / (coverage.multiplier() if coverage else 1)
    if percent or unit in ("%", "percent"):
        return sd / 100
    unit = unit if unit and not coverage else row.table.unit(measured)
    return _in_si(row, "error", sd, unit, SI[measured]) / value


def _amounts(row: Row) -> dict[str, float]:
    """Parse a row's mixture, such as `H2: 2, O2: 1, AR: 97`, into each species' amount."""
    text = row.text("mixture").strip("{} ")
    found = _AMOUNT.findall(text)
    if not found or _AMOUNT.sub("", text):
        raise row.error("mixture", f"{text!r} is not a mixture like 'H2: 2, O2: 1, AR: 97'")
    if any(ambiguous_mark(number) == "," for _, number, _ in found):
        raise row.error("mixture", f"{text!r} is ambiguous; write its numbers without commas")
    amounts = {name: float(number.replace(",", ".")) for name, number, _ in found}
    signs = {sign for *_, sign in found}
    total = sum(amounts.values())
    if len(amounts) < len(found) or len(signs) > 1:
        raise row.error("mixture", "name each species once, with % on every amount or on none")
    in_percent = "%" in signs or "%" in row.table.unit("mixture")
    # Scaled up to a whole, a mixture without its bath gas would be another mixture.
    is_incomplete = abs(total - 100) > 2 if in_percent else total < 0.98
    if is_incomplete:
        unit = "%" if in_percent else ""
        cause = f"adds up to {total:g}{unit}; list every species, the bath gas too"
        raise row.error("mixture", cause)
    return amounts


def _apparatus(row: Row, measured: str, translator: Translator) -> Apparatus:
    """The flame, or the reactor and its ignition criterion, that a row's cells describe."""

    def word(text: str) -> str:
        return re.sub(r"[\s-]+", "_", text.strip().lower())

    keys: dict[str, Any]
    if measured == "flame_speed":
        keys = {"observable": measured, "transport": word(row.text("transport").strip("-"))}
    else:
        criterion, _, of = row.text("ignition").strip("{} ").partition(":")
        if word(criterion) != "steepest_temperature" and not of.strip():
            raise row.error("ignition", f"{row.text('ignition')!r} is not like 'peak: OH'")
        ignition = translator.ignition(word(criterion), of.strip()) if of else word(criterion)
        reactor = word(row.text("reactor").strip("-")) or "constant_volume"
        if reactor in ("rcm", "rapid_compression", "rapid_compression_machine"):
            raise NotSimulatedError(COMPRESSED)
        keys = {"ignition": ignition, "reactor": reactor}
        if row.text("pressure_rise") not in BLANK:
            keys["pressure_rise"] = _quantity(row, "pressure_rise")
    return check(Apparatus, keys, f"{row.table.path}: row {row.line}")


def _measured(row: Row) -> str:
    """The column that holds a row's measurement: `delay` or `flame_speed`."""
    filled = [name for name in ("delay", "flame_speed") if row.text(name) not in BLANK]
    if len(filled) != 1:
        name = "delay" if row.table.has("delay") else "flame_speed"
        raise row.error(name, "a row needs either a delay or a flame speed")
    return filled[0]


def _point(row: Row, where: str, translator: Translator) -> Point:
    """Read one row of the table as a measured point.

    The numbers come first, so that a slip shows even in a row that is left out.
    """
    temperature_k, pressure_pa = _quantity(row, "T"), _quantity(row, "pressure")
    measured = _measured(row)
    amounts = _amounts(row)
    value = _quantity(row, measured)
    error = _relative_error(row, measured, value)
    return Point(
        where=where,
        temperature_k=temperature_k,
        pressure_pa=pressure_pa,
        apparatus=_apparatus(row, measured, translator),
        mixture=translator.mixture(amounts),
        value=value,
        error=error,
    )


def _default_name(point: Point) -> str:
    """A name for the series of a point that names none: its mixture and what is observed."""
    mixture = ", ".join(f"{100 * x:.4g}% {name}" for name, x in sorted(point.mixture.items()))
    return f"{mixture}; {point.apparatus.ignition or 'flame speed'}"


def _first_spelling(name: str, seen: dict[str, str]) -> str:
    """The spelling in which a source's or a series' name first appeared in a table.

    Case, spacing and a final full stop are ignored, so that `Pang 2009` and `PANG 2009.` are one
    paper, with one systematic error. A new name is added to `seen`.
    """
    words = unicodedata.normalize("NFKC", name).casefold().rstrip(".").split()
    return seen.setdefault(" ".join(words), name)


def read_rows(path: Path, label: str, translator: Translator) -> Measurements:
    """Read a table of measurements into series, and list the rows that cannot be simulated.

    `label` names the file in the results.
    """
    table = read_table(path, COLUMNS, ALIASES, MOST_ROWS)
    _check_headers(table)
    if not table.rows:
        raise InputError(f"{path}: no rows under the header")
    series: dict[tuple[str, str], Series] = {}
    spellings: dict[str, str] = {}
    left_out = []
    for row in table.rows:
        source = _first_spelling(row.text("source"), spellings)
        where = f"{label}: row {row.line}"
        if not source:
            raise row.error("source", "is empty; name the paper or the laboratory in every row")
        try:
            point = _point(row, where, translator)
        except NotSimulatedError as error:
            left_out.append(LeftOut(where=where, source=source, reason=str(error)))
            continue
        name = _first_spelling(row.text("series"), spellings) or _default_name(point)
        unit = table.unit(_measured(row))
        if (source, name) not in series:
            series[source, name] = Series(
                source=source, name=name, points=[], unit=unit, pressure_unit=table.unit("pressure")
            )
        if series[source, name].unit != unit:
            raise row.error("series", f"{name!r} has delays and flame speeds; give each its own")
        series[source, name].points.append(point)
    return Measurements(list(series.values()), left_out)
