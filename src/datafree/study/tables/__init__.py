"""Tables as people save them: any common separator or decimal mark, titles, or an .xlsx sheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from reprlib import repr as brief
from typing import TYPE_CHECKING

from datafree.study.printed import Printed, without_plus_minus
from datafree.study.tables import delimited
from datafree.study.tables.headers import MOST_TITLE_ROWS, Record, Wanted, name_and_unit, quoted
from datafree.study.tables.sheets import Numeric, sheet_records
from datafree.study.text import SPACES, read_bytes, read_text
from datafree.support.errors import Fault, InputError

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_MEGABYTES = 50
MOST_COLUMNS = 1000
MOST_ROWS = 100_000

_FREE_TEXT = re.compile(r"(?i)(note|comment|remark|description)s?")
# `-1.5`, `<0.1` and `,5`, but not a unit like `1/s`.
_STARTS_AS_NUMBER = re.compile(r"(?!1/\D)[-+−–<>~≈]?\s*[.,]?\d")
# A formula, a spreadsheet's error such as `#N/A`, or a word such as `NaN`.
_NO_VALUE = re.compile(r"(?i)[=#]|(n/?a|nan|none|null)$")
_NOTE = re.compile(r"(?i)(source|note|ref|reference)s?\s*[:.]")


@dataclass(frozen=True, eq=False)
class Table:
    """A user's table: its header and its rows, with the columns found by name."""

    path: Path
    header: list[str]
    wanted: Wanted
    separator: str  # '' for a sheet
    rows: list["Row"] = field(default_factory=list, repr=False)
    _found: dict[str, list[int]] = field(default_factory=dict, repr=False)
    _marks: dict[str, str] = field(default_factory=dict, repr=False)

    def position(self, name: str) -> int | None:
        """The index of the column with this name, or None if there is none."""
        if name not in self._found:
            self._found[name] = self.wanted.positions(self.header, name)
        return next(iter(self._found[name]), None)

    def has(self, name: str) -> bool:
        return self.position(name) is not None

    def title(self, name: str) -> str:
        """The column's header as it is written."""
        position = self.position(name)
        return "" if position is None else self.header[position].strip()

    def unit(self, name: str) -> str:
        """The unit that follows the name in a column's header. The caller must check or use it."""
        return name_and_unit(self.title(name))[1]

    def require(self, *names: str) -> None:
        """Refuse the table unless it has a column for each of these names."""
        missing = [repr(name) for name in names if not self.has(name)]
        if missing:
            raise InputError(
                f"{self.path}: no column {' or '.join(missing)}; it has {quoted(self.header)}"
            )

    def error(self, name: str, cause: str) -> InputError:
        return InputError.at(self.path, f"column {self.title(name) or name!r}", cause)

    def column(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.rows]

    @cached_property
    def read_positions(self) -> set[int]:
        """The indices of the columns that the caller asked for."""
        return {at for name in self.wanted.names if (at := self.position(name)) is not None}

    @cached_property
    def shown_marks(self) -> set[str]:
        """The decimal marks, point or comma, that unambiguous numbers in the wanted columns use.

        They help to decide what a number like 1,250 means.
        """
        return delimited.shown_marks(cell for at in self.read_positions for cell in self.column(at))

    @cached_property
    def thousands_marks(self) -> set[str]:
        """The marks that separate thousands in this table, as a number like 1,250.5 proves.

        A mark that any number uses as a decimal one is left out.
        """
        cells = (cell for at in self.read_positions for cell in self.column(at))
        return delimited.grouping_marks(cells) - self.shown_marks

    def decimal_mark(self, name: str) -> str:
        """The decimal mark of one column, or '' if nothing shows which it is."""
        if name not in self._marks:
            cells = self.column(self.position(name) or 0)
            shown = delimited.shown_marks(cells) or self.shown_marks
            # Semicolons are the sign of a country where a point may separate thousands.
            doubtful = shown or self.separator == ";" or delimited.has_short_whole_number(cells)
            self._marks[name] = min(shown) if len(shown) == 1 else "" if doubtful else "."
        return self._marks[name]


@dataclass(frozen=True)
class Row:
    """One row of a `Table`, whose cells are read by their columns' names."""

    table: Table = field(repr=False, compare=False)
    line: int
    cells: list[str]  # at least as many as the header has
    misfit: str = ""  # why the cells may not lie under their headers

    def text(self, name: str) -> str:
        """The trimmed text of this row's cell in the column `name`; '' if the table lacks it."""
        position = self.table.position(name)
        return "" if position is None else self.cells[position].strip().translate(SPACES)

    def number(self, name: str) -> Printed:
        return self._parse(name, self.text(name))

    def bar(self, name: str) -> tuple[Printed, bool]:
        """Read a cell as a bar, which may keep its ± sign, and say whether it is in percent."""
        text = without_plus_minus(self.text(name))
        return self._parse(name, text.removesuffix("%").strip()), text.endswith("%")

    def _parse(self, name: str, text: str) -> Printed:
        """Read the `text` of a cell in the column `name` as a number with its rounding.

        The table's other numbers decide whether the mark in one like 1,250 is for decimals or
        thousands. If they cannot, or the cell is no number, an error names the row and column.
        """
        if self.misfit:
            raise self.error("", self.misfit)
        if not text:
            raise self.error(name, "is empty")
        if text.startswith("="):
            cause = "is a formula with no stored value; open the file in a spreadsheet and save it"
            raise self.error(name, f"{brief(text)} {cause}")
        mark = delimited.ambiguous_mark(text)
        typed = mark and not isinstance(self.cells[self.table.position(name) or 0], Numeric)
        if typed and mark in self.table.thousands_marks:
            text = text.replace(mark, "")
        elif typed and mark != self.table.decimal_mark(name):
            whole, rest = text.split(mark)
            cause = f"is ambiguous; write {whole}{rest} or {whole}.{rest}e0"
            raise self.error(name, f"{text!r} {cause}")
        try:
            return Printed.parse(delimited.with_decimal_point(text))
        except ValueError:
            raise self.error(name, f"{brief(self.text(name))} is not a number") from None

    def error(self, name: str, cause: str) -> InputError:
        """An error about this row's cell in the column `name`, or about the row if that is ''."""
        place = f"row {self.line}, column {name!r}" if name else f"row {self.line}"
        fault = Fault(cause, str(self.table.path), name, self.line)
        return InputError(f"{self.table.path}: {place}: {cause}", fault)


def is_workbook(path: Path) -> bool:
    """Whether a file's name is that of a spreadsheet's own format, and not of text."""
    return path.suffix.lower().startswith((".xls", ".ods", ".numbers"))


def with_tabs(records: list[Record]) -> str:
    """A sheet's rows as text with tabs between the cells, as a spreadsheet would copy them."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cells for _, cells in records)
    return text.getvalue()


def read_records(path: Path, wanted: Wanted, most: int) -> tuple[list[Record], str]:
    """The first `most` filled rows of a text file or workbook, and its separator if it is text."""
    if is_workbook(path):
        if path.suffix.lower() not in (".xlsx", ".xlsm"):
            raise InputError(f"{path}: save the table as .xlsx or as CSV")
        return sheet_records(path, read_bytes(path, MOST_MEGABYTES), wanted, most), ""
    text = read_text(path, MOST_MEGABYTES)
    separator = delimited.find_separator(path, text, wanted)
    return list(islice(delimited.records_of(path, text, separator, wanted), most)), separator


def _with_units(header: list[str], below: list[str]) -> list[str] | None:
    """Merge a row of units, `below` a table's header, into the header: `T` and `K` give `T (K)`.

    None is returned if that row is not one of units.
    """
    cells = [cell.strip() for cell in below]
    has_number = any(_STARTS_AS_NUMBER.match(without_plus_minus(cell)) for cell in cells)
    if has_number or not 1 < len(cells) <= len(header):
        return None
    joined = list(header)
    for position, cell in enumerate(cells):
        if cell in ("", "-", header[position].strip()):
            continue
        if name_and_unit(header[position])[1] or _NO_VALUE.match(cell):
            return None
        joined[position] += f" {cell}" if cell[0] + cell[-1] in ("()", "[]") else f" ({cell})"
    return joined


def _is_note(cells: list[str]) -> bool:
    """Whether a row at the foot of a table is a note: it holds no value, formula or reaction.

    A source may give its year.
    """
    texts = [without_plus_minus(cell.strip()) for cell in cells]
    values = [text for text in texts if _STARTS_AS_NUMBER.match(text) or _NO_VALUE.match(text)]
    return len(values) <= (1 if _NOTE.match(texts[0]) else 0) and "=" not in "".join(texts)


def _misfit(cells: list[str], header: list[str], separator: str) -> str:
    """Why a row's cells may not lie under their headers, or '' if there is no doubt."""
    counted = f"{len(cells)} cells under {len(header)} headers"
    if len(cells) > len(header):
        return f"{counted}; is there a separator inside a cell?"
    if len(cells) < len(header) and separator in (delimited.GAPS, delimited.WIDE_GAPS):
        return f"{counted}; between spaces, write - for an empty cell"
    return ""


def _check_split_numbers(table: Table) -> None:
    """Refuse a CSV table in which a decimal comma may have spilt into a column of notes.

    Under `T,y,note`, the row `900,92,5` is likelier to mean y = 92.5 than a note of 5.
    """
    if table.separator != "," or not table.read_positions:
        return
    for position in set(range(min(table.read_positions), len(table.header))) - table.read_positions:
        if _FREE_TEXT.fullmatch(table.header[position].strip()):
            split = next((row for row in table.rows if row.cells[position].isdecimal()), None)
            if split and not any("." in "".join(table.column(at)) for at in table.read_positions):
                raise InputError(
                    f"{table.path}: row {split.line}: {brief(','.join(split.cells))} is ambiguous,"
                    f" as a decimal comma may have spilt into {table.header[position]!r};"
                    " write decimal points, or rename that column"
                )


def read_table(
    path: Path,
    columns: Sequence[str],
    aliases: Mapping[str, Sequence[str]] | None = None,
    most_rows: int = MOST_ROWS,
) -> Table:
    """Read a user's table from a text file or a workbook, so that its columns can be found by name.

    The `columns` need not all be there, and `aliases` are other names that they may have.
    """
    return table_in(path, Wanted(tuple(columns), aliases or {}), most_rows)


def _frame_records(frame: "DataFrame") -> list[Record]:
    """The header and rows of a DataFrame as text, numbered as they would be in a spreadsheet."""

    def text(value: object) -> str:
        return Numeric(f"{value:.15g}") if isinstance(value, float) else str(value)

    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    rows = [list(map(text, row)) for row in cells]
    return list(enumerate([list(map(str, frame.columns)), *rows], start=1))


def table_in(source: "Path | DataFrame", wanted: Wanted, most_rows: int = MOST_ROWS) -> Table:
    """Find the table that has the `wanted` columns, in a file or a DataFrame.

    The header is the row that names the most of them. Titles above it, repeated headers and notes
    at the foot are dropped.
    """
    # Enough to show that there are too many, whatever lies above the header.
    most_records, columns = most_rows + MOST_TITLE_ROWS + 3, wanted.names
    if isinstance(source, Path):
        path, (records, separator) = source, read_records(source, wanted, most_records)
    else:
        path, records, separator = Path("table"), _frame_records(source[:most_records]), ""
    if not records:
        raise InputError(f"{path}: the table is empty")
    count, index = wanted.find_header(records)
    if not count:
        widest = max((cells for _, cells in records[:MOST_TITLE_ROWS]), key=len)
        raise InputError(
            f"{path}: no header names any of {quoted(columns)}; it has {quoted(widest)}"
        )
    header = records[index][1]
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{path}: has {len(header):,} columns; the limit is {MOST_COLUMNS:,}")
    if separator:
        delimited.check_quotes(path, records[index + 1 :], separator, len(header))
    # A table that ran over several pages repeats its header.
    body = [record for record in records[index + 1 :] if record[1] != header]
    if body and (joined := _with_units(header, body[0][1])):
        header, body = joined, body[1:]
    while body and _is_note(body[-1][1]):
        body.pop()
    if len(body) > most_rows or len(records) == most_records:
        raise InputError(f"{path}: has too many rows; the limit is {most_rows:,}")
    for name in columns:
        if len(found := wanted.positions(header, name)) > 1:
            titles = quoted([header[position] for position in found])
            raise InputError(
                f"{path}: {len(found)} columns are named {name!r} ({titles}); keep one"
            )

    table = Table(path, header, wanted, separator)
    for line, cells in body:
        padded = cells + [""] * (len(header) - len(cells))
        table.rows.append(Row(table, line, padded, _misfit(cells, header, separator)))
    _check_split_numbers(table)
    return table
