"""Opening a table of fits: its columns' names and units, and those that are not read."""

import difflib
import math
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from datafree.study.printed import Coverage, plain_number
from datafree.study.tables import Table, read_table
from datafree.study.tables.headers import loosely, name_and_unit
from datafree.study.units import parse_unit, same_unit, units
from datafree.support.errors import InputError


def _has_pure_number(quantity: Any) -> bool:
    """Whether a quantity's unit has a dimensionless part, such as the ppm of 1/(ppm s).

    Such a unit of a rate must be refused: pint would silently cancel that part, though ppm is a
    concentration only at a known pressure.
    """
    return any(units().Unit(name).dimensionless for name, _ in quantity.unit_items())


@cache
def rate_constant_units(text: str) -> tuple[float, float]:
    """Parse the unit of A into the reaction's order, and the factor to m³, kmol and s."""
    given = parse_unit(text)
    if given is not None and _has_pure_number(given) and not given.dimensionless:
        raise ValueError(
            f"{text!r} depends on the pressure; give A per concentration, like cm3/(molecule s)"
        )
    if given is not None:
        volumes = given.dimensionality["[length]"] / 3
        if volumes in (0.5, 1, 1.5, 2, 3) and "[substance]" not in given.dimensionality:
            given = given / units()("molecule") ** volumes  # IUPAC's cm³/s leaves it unsaid.
        si = units()("m^3/kmol") ** volumes / units()("s")
        if given.is_compatible_with(si) and 0 < (factor := given.m_as(si.units)) < math.inf:
            return 1 + volumes, float(factor)
    raise ValueError(
        f"{text!r} is not a unit of a rate constant, like 1/s, cm3/(mol s) or cm6/(molecule2 s)"
    )


@cache
def kelvin_per(text: str) -> float:
    """The factor that takes an activation energy in the unit `text` to Ea/R in K."""
    given = parse_unit(text)
    if given is not None and not _has_pure_number(given):
        if given.units == units().kelvin:
            return 1.0
        if given.units == units().eV:
            given = given / units()("molecule")
        if given.is_compatible_with("J/mol"):
            return float((given / units()("molar_gas_constant")).m_as("K"))
    raise ValueError(f"{text!r} is not a unit of activation energy, like kJ/mol, cal/mol or K")


MOST_ROWS = 100_000
UNITS = {"A": "A_units", "Ea": "Ea_units"}  # each may be in its number's header instead
BARS_ON_A = ("A_error", "A_factor", "A_log10_error")
BARS = (*BARS_ON_A, "n_error", "Ea_error")
FACTORS = ("k_factor", "k_factor_at_T_max", "f298", "g")
NAMES = (
    *("reaction", "source", "A", "n", "Ea", "T0", "T_min", "T_max", *UNITS.values()),
    *(*BARS, *FACTORS, "points", "coverage", "A_conditional"),
    *("applies_to", "pressure", "systematic", "borrowed_from", "sensitivity"),
)
ALIASES = {
    "n": ("b", "beta", "Beta", "β"),
    "n_error": ("b_error", "beta_error", "β_error"),
    "T0": ("T_ref", "Tref"),
    "Ea": ("Ea/R", "E/R"),
    "Ea_error": ("Ea/R_error", "E/R_error"),
}
IN_KELVIN = ("T_min", "T_max", "T0", "g")
# For each column whose unit is checked against the row's, what reads that unit.
WITH_UNITS = {
    **dict.fromkeys(("A", "A_error"), rate_constant_units),
    **dict.fromkeys(("Ea", "Ea_error"), kelvin_per),
}
LABELS = ("reaction", "source", "pressure")

_EXPONENT = "(n|b|m|beta|β|(t|temp|temperature)?(exponent|exp|power)(oft)?)"
_BAR = "(d|δ|delta|u|σ|sigma|sd|std|se|err|error|unc|uncertainty|±)"
# Names under which a table may mean one of our optional columns. Leaving such a column unread
# would give its rows a default that the table contradicts.
LOOKALIKES = {
    "n": f"{_EXPONENT}(n|b|value|exp|exponent|fit)?",
    "n_error": f"{_BAR}{_EXPONENT}|{_EXPONENT}{_BAR}",
    "Ea_error": f"{_BAR}(ea?|eact)|(ea?|eact){_BAR}",
    "k_factor": f"uf|(uncertainty|overall)factor|{_BAR}(log|log10|ln)?k|k{_BAR}",
    "applies_to": "(pressure)?limit",
    "systematic": f"(sys|syst|systematic)({_BAR}|factor)",
    "T0": "to|t0k|trefk?|(ref|reference)(t|temp|temperature)|(t|temp|temperature)(ref|reference)",
    "points": r"(n|no\.?|num|number)(of)?(data|obs|pts|points|datapoints)|datapoints",
    "coverage": "ci|sigmas?|nsigmas?|(confidence|conf)(level|interval)?|coveragefactor",
    "A_conditional": "conditional",
    "A": "a?(multiplier|scale|scaling|scalefactor)",
}


@cache
def _stated_unit(title: str) -> str:
    """The physical unit that a column's header states in a table of rates, or an empty string.

    A header of Ea/R implies K. A percent sign or a coverage, such as 95%, is no unit.
    """
    name, unit = name_and_unit(title)
    if re.search(r"/\s*R(?![a-zA-Z])", title):
        return unit if re.search(r"/\s*R", name) else "K"
    return "" if unit == "%" or Coverage.in_header(unit) else unit


def header_unit(table: Table, name: str) -> str:
    """The unit that the header of A, Ea or one of their bars states. Ea/R is in K."""
    return _stated_unit(table.title(name))


def _check_unit(table: Table, name: str) -> None:
    """Refuse a unit in the header of the column `name` that does not suit that column."""
    unit = table.unit(name)
    is_bar = name in (*BARS, *FACTORS, "systematic")
    if unit in ("", "-") or name in LABELS or (is_bar and Coverage.in_header(unit)):
        return
    if unit == "%" and name in ("A_error", "Ea_error", "n_error"):
        return
    if name in WITH_UNITS:
        try:
            WITH_UNITS[name](header_unit(table, name) or unit)
        except ValueError as error:
            raise table.error(name, str(error)) from None
    elif name in IN_KELVIN:
        if not same_unit(unit, "K"):
            raise table.error(name, f"must be in K, not {unit!r}")
    else:
        raise table.error(name, f"takes no unit; if {unit!r} changes nothing, drop it")


def _meant(table: Table, title: str) -> str | None:
    """The column of a table of rates that an unrecognised header probably means, or None.

    It catches misspellings and synonyms, whose numbers would otherwise be silently ignored.
    """
    bare = name_and_unit(title)[0]
    word = loosely(bare)
    for name in table.wanted.names:
        if name not in (*LABELS, *WITH_UNITS) and (bare == name or bare in ALIASES.get(name, ())):
            return name
    for name, pattern in LOOKALIKES.items():
        if re.fullmatch(pattern, word) and (name == "A" or not table.has(name)):
            return name
    absent = {loosely(name): name for name in table.wanted.names if not table.has(name)}
    close = difflib.get_close_matches(word, absent, n=1, cutoff=0.88)
    return absent[close[0]] if close and absent[close[0]] not in LABELS else None


def _check_unread(table: Table, position: int) -> None:
    """Raise an `InputError` if ignoring this column of a table of rates is likely a mistake.

    That is so if it has numbers but no name, or a name that resembles one of the known columns.
    """
    title = table.header[position].strip()
    filled = [cell.strip() for cell in table.column(position) if cell.strip("-–— ")]
    if not filled:
        return
    # The first column is often a row's number, as pandas and R write it.
    is_unnamed = position > 0 and (not title or title.startswith("(merged in"))
    if is_unnamed and any(plain_number(cell.replace(",", ".")) for cell in filled):
        raise InputError(
            f"{table.path}: column {position + 1} has numbers but no name; give it one"
        )
    if name := _meant(table, title):
        advice = f"put it into {table.title(name)!r}" if table.has(name) else f"name it {name!r}"
        raise InputError(
            f"{table.path}: column {title!r} looks as if it bears on {name!r}, but would not be"
            f" read; {advice}, or name it 'note {title}' if it is only a note"
        )


def _n_may_count_points(table: Table) -> bool:
    """Whether a column headed `N` could be the number of points, and not the exponent of T."""
    if name_and_unit(table.title("n"))[0] != "N" or table.has("points"):
        return False
    return any(row.text("n").isdecimal() and float(row.text("n")) > 2 for row in table.rows)


def _check_headers(table: Table) -> None:
    """Raise an `InputError` for a header by which a table of rates would be misread.

    That is an ambiguous `N`, a unit that does not suit its column, or an ignored column that seems
    to matter.
    """
    if _n_may_count_points(table):
        raise InputError(
            f"{table.path}: column 'N' could be the exponent of T or the number of points;"
            " name it 'n' or 'points'"
        )
    for name in table.wanted.names:
        _check_unit(table, name)
    for position in range(len(table.header)):
        if position not in table.read_positions:
            _check_unread(table, position)


def read_rates(path: Path) -> Table:
    """Open a table of rates, and refuse missing columns or headers that would spoil every row."""
    table = read_table(path, NAMES, ALIASES, MOST_ROWS)
    table.require("reaction")
    has_factors = table.has("k_factor") or table.has("f298")
    if table.has("A") or not has_factors:
        table.require("A", "Ea")
        table.require(*(column for name, column in UNITS.items() if not header_unit(table, name)))
    if not has_factors:
        table.require("T_min", "T_max")
        if not any(map(table.has, BARS_ON_A)):
            names = ", ".join((*BARS_ON_A, "k_factor", "f298"))
            raise InputError(f"{path}: no column for A's bar or k's factor; add one of {names}")
        # Rows would pass as having a bar on A alone, if Ea's stood under another name.
        unread = set(range(len(table.header))) - table.read_positions
        if any(re.fullmatch(r"[±\d.,%\s]+", cell) for at in unread for cell in table.column(at)):
            table.require("Ea_error")
    if not table.rows:
        raise InputError(f"{path}: no rows under the header")
    _check_headers(table)
    return table


class Cells(NamedTuple):
    """The table as it was written, to be copied to the results."""

    header: list[str]
    rows: list[list[str]]
    unread: list[str]  # the headers of columns that are only copied

    @classmethod
    def of(cls, table: Table) -> "Cells":
        """Copy a table's header and cells as written, for the results, and list unread columns."""
        rows = [row.cells[: len(table.header)] for row in table.rows]
        read = table.read_positions
        unread = [name for i, name in enumerate(table.header) if i not in read and name.strip()]
        return cls(table.header, rows, unread)
