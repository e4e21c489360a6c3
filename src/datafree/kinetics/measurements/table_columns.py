"""The columns of a table of measurements: their names, their units and the numbers in them."""

import difflib
import re
from contextlib import suppress
from pathlib import Path

from datafree.kinetics.measurements.translation import check_temperature
from datafree.kinetics.units import to_si
from datafree.study.printed import Coverage
from datafree.study.tables import Row, Table, read_table
from datafree.study.tables.headers import loosely, name_and_unit
from datafree.support.errors import InputError

MOST_ROWS = 20_000
SI = {"T": "K", "pressure": "Pa", "flame_speed": "m/s", "pressure_rise": "1/s"}
SI |= dict.fromkeys(("delay", "tau", "time", "residence_time"), "s")
COLUMNS = (
    *("source", "series", "observable", "species", "mole_fraction", "error", *SI),
    *("mixture", "fuel", "oxidiser", "phi", "diluent", "dilution"),
    *("ignition", "reactor", "transport", "volume_history"),
)
SYNONYMS = {
    "T": ("temperature", "T5", "T_5", "T₅"),
    "pressure": ("P", "P5", "P_5", "P₅"),
    "delay": ("IDT", "ignition delay", "ignition_delay", "ignition delay time"),
    "tau": ("τ",),
    "oxidiser": ("oxidizer",),
    "phi": ("φ", "ϕ", "equivalence ratio", "equivalence_ratio", "equivalence-ratio"),
}
CASES = str.lower, str.upper, str.title, str.capitalize
ALIASES = {
    name: [case(word) for word in words for case in CASES] for name, words in SYNONYMS.items()
}
BLANK = ("", "-", "–", "—")
# The size of each unit of a mole fraction, under the name that a series keeps.
FRACTIONS = {"": 1.0, "%": 1e-2, "ppm": 1e-6}
FRACTION_SPELLINGS = {"mol/mol": "", "molefraction": "", "ppmv": "ppm"}
FRACTION_SPELLINGS |= dict.fromkeys(("percent", "mol%", "mole%", "vol%"), "%")
# What stands over T in a header like `1000/T` or `10⁴ K/T`, once that is spelt loosely.
NUMERATORS = {"1": 1.0, "1000": 1e3, "10^3": 1e3, "103": 1e3, "10000": 1e4, "10^4": 1e4, "104": 1e4}


def is_filled(row: Row, name: str) -> bool:
    """Whether a row's cell in the column `name` holds something, and not just a dash."""
    return row.text(name) not in BLANK


def other_titles(table: Table) -> list[str]:
    """The headers of the columns that have none of the fixed names."""
    others = (title for at, title in enumerate(table.header) if at not in table.read_positions)
    return [title.strip() for title in others if title.strip()]


def open_table(path: Path, most_rows: int = MOST_ROWS) -> Table:
    """Read a table of measurements, and refuse a header that seems to misspell an optional one."""
    table = read_table(path, COLUMNS, ALIASES, most_rows)
    optional = "error", "reactor", "pressure_rise", "volume_history"
    meanings = {loosely(name): name for name in optional if not table.has(name)}
    meanings |= {"dp": "pressure_rise", "dpdt": "pressure_rise", "uncertainty": "error"}
    meanings |= {"t5": "T", "p5": "pressure"}
    for title in other_titles(table):
        word = loosely(name_and_unit(title)[0])
        if close := difflib.get_close_matches(word, meanings, n=1, cutoff=0.85):
            advice = f"name it {meanings[close[0]]!r}, or 'note {title}' if it is only a note"
            raise InputError(f"{path}: column {title!r} would not be read; {advice}")
    if not table.rows:
        raise InputError(f"{path}: no rows under the header")
    return table


def fraction_unit(table: Table, name: str, unit: str) -> str:
    """Respell a `unit` of mole fractions as '', `%` or `ppm`, or blame the column `name`."""
    spelling = FRACTION_SPELLINGS.get(loosely(unit), loosely(unit))
    if spelling not in FRACTIONS:
        raise table.error(name, f"{unit!r} is not a unit of a mole fraction; give %, ppm or none")
    return spelling


def mole_fraction(row: Row, name: str) -> float:
    """Read a cell as a mole fraction, in the unit of its header or with its own % sign."""
    number, is_percent = row.bar(name)
    unit = "%" if is_percent else fraction_unit(row.table, name, row.table.unit(name))
    fraction = number.value * FRACTIONS[unit]
    if not 0 <= fraction <= 1:
        advice = "if it is in % or ppm, say which in the header"
        raise row.error(name, f"{row.text(name)} is not a mole fraction from 0 to 1; {advice}")
    return fraction


def _in_si(table: Table, name: str, number: float, unit: str, si: str) -> float:
    """Convert a number to the unit `si`, and blame the column `name` if its unit is wrong."""
    if not unit:
        raise table.error(name, f"needs its unit in the header, like '{name} ({si})'")
    try:
        return float(to_si(number, unit, si))
    except ValueError as error:
        raise table.error(name, str(error)) from None


def quantity(row: Row, name: str) -> float:
    """Read a row's cell in SI units. It must be positive, or 0 for a pressure rise or a time."""
    unit = row.table.unit(name)
    if name == "T" and unit in ("", "k"):
        unit = "K"
    value = _in_si(row.table, name, row.number(name).value, unit, SI[name])
    if value < 0 or (value == 0 and name not in ("pressure_rise", "time")):
        raise row.error(name, f"must be positive, not {row.text(name)}")
    return value


def check_agrees(row: Row, name: str, implied: float, tolerance: float, other: str) -> None:
    """Refuse a number in the column `name` that is far from what the row's `other` cells imply.

    `tolerance` is relative. A cell that holds no number only describes the row.
    """
    stated = implied
    with suppress(InputError):
        stated = row.number(name).value
    if abs(stated - implied) > tolerance * implied:
        advice = f"correct one, or name the column 'note {name}' if it is only a note"
        raise row.error(name, f"is {stated:g}, but {other} gives {implied:.3g}; {advice}")


def inverse_temperatures(table: Table) -> dict[str, float]:
    """The headers like `1000/T`, each with the number of kelvins that it divides by T."""
    matches = {
        title: re.match(r"([\d^]+)k?/t5?(?!\w)", loosely(title)) for title in other_titles(table)
    }
    return {
        title: NUMERATORS[match[1]]
        for title, match in matches.items()
        if match and match[1] in NUMERATORS
    }


def temperature(row: Row, inverses: dict[str, float]) -> float:
    """A row's temperature in K, from `T` or else from one of the `inverses` such as `1000/T`."""
    name = "T"
    if is_filled(row, name) or not inverses:
        row.table.require(name)
        kelvin = quantity(row, name)
    else:
        name = next(iter(inverses))
        if (inverse := row.number(name).value) <= 0:
            raise row.error(name, f"must be positive, not {row.text(name)}")
        kelvin = inverses[name] / inverse
    try:
        check_temperature(kelvin)
    except ValueError as error:
        raise row.error(name, str(error)) from None
    for title, numerator in inverses.items():
        check_agrees(row, title, numerator / kelvin, 0.05, "the temperature")
    return kelvin


def stated_errors(row: Row, measured: str) -> tuple[float, float]:
    """A row's stated error, as a relative sd and an sd in SI units, of which at least one is 0.

    `measured` is the column of the value, whose unit an error without one has.
    """
    if not is_filled(row, "error"):
        return 0.0, 0.0
    table = row.table
    bar, is_percent = row.bar("error")
    unit = table.unit("error")
    if bar.value < 0:
        raise row.error("error", "must not be negative")
    coverage = Coverage.in_header(unit)
    sd = bar.value / (coverage.multiplier() if coverage else 1)
    if is_percent or unit in ("%", "percent"):
        return sd / 100, 0.0
    unit = unit if unit and not coverage else table.unit(measured)
    if measured in SI:
        return 0.0, _in_si(table, "error", sd, unit, SI[measured])
    return 0.0, sd * FRACTIONS[fraction_unit(table, "error", unit)]
