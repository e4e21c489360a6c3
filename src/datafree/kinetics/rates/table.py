"""Reading the table of fits. A fault in a row is that row's alone."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from datafree.kinetics.rates.cells import is_given, parsed
from datafree.kinetics.rates.columns import (
    ALIASES,
    BARS,
    BARS_ON_A,
    NAMES,
    UNITS,
    check_headers,
    header_unit,
)
from datafree.kinetics.rates.outcome import Entry, Usage
from datafree.kinetics.rates.rows import is_fit, ln_factor, read_fit, read_sigmas, read_stated
from datafree.kinetics.rates.stated import Stated
from datafree.study.tables import Row, Table, read_table
from datafree.support.errors import InputError

MOST_ROWS = 100_000


def read_rates(path: Path) -> Table:
    """The table, checked for what would spoil every row."""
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
    check_headers(table)
    return table


class Cells(NamedTuple):
    """The table as it was written, to be copied to the results."""

    header: list[str]
    rows: list[list[str]]
    unread: list[str]  # the headers of columns that are only copied

    @classmethod
    def of(cls, table: Table) -> "Cells":
        rows = [row.cells[: len(table.header)] for row in table.rows]
        return cls(table.header, rows, unread_columns(table))


def unread_columns(table: Table) -> list[str]:
    read = table.read_positions
    return [name for i, name in enumerate(table.header) if i not in read and name.strip()]


def _limit(text: str) -> Literal["k0", "kinf"]:
    word = re.sub(r"[\s_]", "", text.lower())
    if word in ("k0", "k₀"):
        return "k0"
    if word in ("kinf", "k∞"):
        return "kinf"
    raise ValueError(f"{text!r} is neither k0 nor kinf; leave it empty for the whole rate")


def _lender(row: Row, lines_by_name: dict[str, list[int]]) -> int:
    """The line of the row that `borrowed_from` names, by its source or else by its number."""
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
    usage = Usage()
    if is_given(row, "applies_to"):
        usage = replace(usage, applies_to=parsed(row, "applies_to", _limit))
    if is_given(row, "pressure"):
        unit = row.table.unit("pressure")
        text = f"{row.number('pressure').value} {unit}" if unit else row.text("pressure")
        usage = replace(usage, pressure=text)
    if is_given(row, "systematic"):
        sd = ln_factor(row, "systematic") / read_sigmas(row, coverage)
        usage = replace(usage, sd_systematic=sd)
    if is_given(row, "borrowed_from") or is_given(row, "sensitivity"):
        parsed(row, "borrowed_from", str)
        lender = _lender(row, lines_by_name)
        usage = replace(usage, borrowed_row=lender, sensitivity=row.number("sensitivity").value)
    return usage


def _remark(row: Row, stated: Stated) -> str:
    if stated.form == "a_alone":
        return "A's bar is the only one, so it is taken as a factor on k at every temperature."
    if bars := [name for name in BARS if is_given(row, name)]:
        return f"The factor on k counts every error, so it overrides {' and '.join(bars)}."
    return ""


def _check_loans(entries: dict[int, Entry]) -> None:
    """A row that borrows from an invalid one, or in a circle, is invalid too."""
    faults = {}
    for line, entry in entries.items():
        chain, lender = {line: None}, entry.usage.borrowed_row
        while lender and lender not in chain and not isinstance(entries[lender].content, str):
            chain[lender], lender = None, entries[lender].usage.borrowed_row
        if lender in chain:
            faults[line] = f"rows {', '.join(map(str, chain))} borrow in a circle"
        elif lender:
            faults[line] = f"it rests on row {lender}, which is invalid"
    for line, cause in faults.items():
        fault = f"row {line}, column 'borrowed_from': {cause}"
        entries[line] = replace(entries[line], content=fault, usage=Usage())


def read_entries(table: Table, coverage: str | None, conditional: bool) -> list[Entry]:
    """One for each row. A row's own cells override the arguments."""
    by_source = defaultdict(list)
    for row in table.rows:
        by_source[row.text("source")].append(row.line)
    lines_by_name = {str(row.line): [row.line] for row in table.rows} | by_source

    entries = {}
    for row in table.rows:
        label = row.line, row.text("reaction"), row.text("source")
        try:
            parsed(row, "reaction", str)
            content = (
                read_fit(row, coverage, conditional) if is_fit(row) else read_stated(row, coverage)
            )
            remark = _remark(row, content) if isinstance(content, Stated) else ""
            entries[row.line] = Entry(*label, content, remark, _usage(row, coverage, lines_by_name))
        except InputError as error:
            entries[row.line] = Entry(*label, str(error).removeprefix(f"{table.path}: "))
    _check_loans(entries)
    return list(entries.values())


def deal(entries: list[Entry], batches: int) -> list[list[tuple[int, Entry]]]:
    """Like rows tend to lie together; dealing them out gives every batch a like amount of work."""
    numbered = list(enumerate(entries))
    return [numbered[index::batches] for index in range(batches)]
