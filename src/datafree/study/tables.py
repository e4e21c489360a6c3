"""Tables as people save them: any common separator or decimal mark, titles, or an .xlsx sheet."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from datafree.errors import InputError
from datafree.study.printed import Printed

MOST_MEGABYTES = 50
MOST_TITLE_ROWS = 100
SEPARATORS = ",;\t"

# 1,234 and 1.234 are each a decimal in one country and a thousand times more in another.
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+−]?\d+)?")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_POWER_OF_TEN = re.compile(r"(?<=\d)(\s*[x×*·]\s*10\^|[dD])(?=[-+−]?\d+$)")

_Record = tuple[int, list[str]]  # a line's number and its cells


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    columns: Sequence[str]  # the names that the caller may look for
    decimal_mark: str  # '' where the table does not show which one it uses
    rows: list["Row"] = field(default_factory=list, repr=False)
    _found: dict[str, list[int]] = field(default_factory=dict, repr=False, compare=False)

    def position(self, name: str) -> int | None:
        if name not in self._found:
            self._found[name] = _positions(self.header, name, self.columns)
        return next(iter(self._found[name]), None)

    def has(self, name: str) -> bool:
        return self.position(name) is not None

    def require(self, *names: str) -> None:
        missing = [repr(name) for name in names if not self.has(name)]
        if missing:
            raise InputError(
                f"{self.path}: no column {' or '.join(missing)}; it has {_listed(self.header)}"
            )


@dataclass(frozen=True)
class Row:
    table: Table = field(repr=False, compare=False)
    line: int
    cells: list[str]  # at least as many as the header has

    def text(self, name: str) -> str:
        position = self.table.position(name)
        return "" if position is None else self.cells[position].strip()

    def number(self, name: str) -> Printed:
        if len(self.cells) > len(self.table.header):
            raise InputError(
                f"{self.table.path}: row {self.line}: {len(self.cells)} cells under"
                f" {len(self.table.header)} headers; is there a separator inside a cell?"
            )
        text = self.text(name)
        if not text:
            raise self.error(name, "is empty")
        ambiguous = _AMBIGUOUS.fullmatch(text)
        if ambiguous and ambiguous[1] != self.table.decimal_mark:
            whole, rest = text.split(ambiguous[1])
            raise self.error(
                name, f"{text!r} is ambiguous; write {whole}{rest} or {whole}.{rest}e0"
            )
        try:
            return Printed.parse(text.replace(",", ".") if ambiguous else _plain_digits(text))
        except (ValueError, ArithmeticError):
            raise self.error(name, f"{text!r} is not a number") from None

    def error(self, name: str, cause: str) -> InputError:
        return InputError(f"{self.table.path}: row {self.line}, column {name!r}: {cause}")


def _plain_digits(text: str) -> str:
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return _POWER_OF_TEN.sub("e", text).replace(",", ".")


def _listed(header: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:40]) for name in header[:30])


def _loosely(name: str) -> str:
    """`T min`, `Tmin` and `t_min` are one name."""
    return re.sub(r"[\s_]", "", name).lower()


def _positions(header: Sequence[str], name: str, columns: Sequence[str]) -> list[int]:
    """Where `name` is. A header that spells another of `columns` exactly belongs to that one."""
    name, written = name.strip(), [cell.strip() for cell in header]
    if name in written:
        return [i for i, cell in enumerate(written) if cell == name]
    loose = _loosely(name)
    return [i for i, cell in enumerate(written) if _loosely(cell) == loose and cell not in columns]


def _filled(records: Iterator[_Record]) -> Iterator[_Record]:
    """The records that are not blank, without their trailing blank cells."""
    for line, cells in records:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield line, cells


def _best_header(records: Sequence[_Record], columns: Sequence[str]) -> tuple[int, int]:
    """How many of `columns` the likeliest header names, and its index."""
    counts = [
        sum(bool(_positions(cells, name, columns)) for name in columns)
        for _, cells in records[: MOST_TITLE_ROWS + 1]
    ]
    return (max(counts), counts.index(max(counts))) if counts else (0, 0)


def _split(path: Path, text: str, separator: str) -> Iterator[_Record]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: row {line}: {error}; is a quotation mark left open?") from None


def _text_records(path: Path, columns: Sequence[str]) -> tuple[list[_Record], str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8' or as .xlsx") from None

    def merit(separator: str) -> tuple[int, int]:
        top = list(islice(_filled(_split(path, text, separator)), MOST_TITLE_ROWS + 1))
        count, index = _best_header(top, columns)
        return count, len(top[index][1]) if top else 0

    separator = max(SEPARATORS, key=merit)
    records = list(_filled(_split(path, text, separator)))
    width = merit(separator)[1]
    for line, cells in records:
        # An open quotation mark swallows whole rows into one cell.
        inner_lines = (part for cell in cells for part in cell.split("\n")[1:])
        if any(part.count(separator) >= width - 1 for part in inner_lines):
            raise InputError(f"{path}: row {line}: a quotation mark is left open")
    return records, separator


def _sheet_text(cell: Any) -> str:
    """A cell's whole value, with the trailing zeros that the sheet shows."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    number = Decimal(f"{value:.15g}")
    if "%" in cell.number_format:
        return f"{(100 * number).normalize():f}%"
    if shown := re.fullmatch(r"[#,]*0\.(0+)(E\+0+)?", cell.number_format):
        text = f"{value:.{len(shown[1])}{'e' if shown[2] else 'f'}}"
        if Decimal(text) == number:
            return text
    return f"{number.normalize():e}" if abs(value) >= 1e11 else f"{value:.15g}"


def _sheet_records(path: Path, columns: Sequence[str]) -> list[_Record]:
    """The visible sheet whose header names most of `columns`."""
    import openpyxl

    sheets = {}
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # Some programs record them wrongly.
                    rows = ([_sheet_text(cell) for cell in row] for row in sheet.iter_rows())
                    sheets[sheet.title] = list(_filled(enumerate(rows, start=1)))
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise
        raise InputError(f"{path}: cannot be read as an .xlsx workbook: {error}") from None
    counts = {title: _best_header(records, columns)[0] for title, records in sheets.items()}
    best = [title for title, count in counts.items() if count == max(counts.values())]
    if len(best) > 1 and counts[best[0]]:
        raise InputError(f"{path}: the sheets {_listed(best)} each hold such a table; keep one")
    return sheets[best[0]] if best else []


def _decimal_mark(texts: Iterator[str], usual: str) -> str:
    """The one mark that the unambiguous numbers use, or else the `usual` one."""
    marks = {
        match[1]
        for text in texts
        if (match := _DECIMAL.fullmatch(text)) and not _AMBIGUOUS.fullmatch(text)
    }
    return marks.pop() if len(marks) == 1 else usual


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """Read the table whose header names most of `columns`. It need not have them all."""
    try:
        if path.stat().st_size > MOST_MEGABYTES * 1e6:
            raise InputError(f"{path}: a table may have at most {MOST_MEGABYTES} MB")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            records, separator = _sheet_records(path, columns), ""
        else:
            records, separator = _text_records(path, columns)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not records:
        raise InputError(f"{path}: the table is empty")

    count, index = _best_header(records, columns)
    header, body = records[index][1], records[index + 1 :]
    if not count:
        widest = max((cells for _, cells in records[:MOST_TITLE_ROWS]), key=len)
        raise InputError(
            f"{path}: no header names any of {_listed(columns)}; it has {_listed(widest)}"
        )
    wanted = []
    for name in columns:
        found = _positions(header, name, columns)
        if len(found) > 1:
            raise InputError(f"{path}: {len(found)} columns are named {name!r}; keep one")
        wanted += found

    padded = [(line, cells + [""] * (len(header) - len(cells))) for line, cells in body]
    texts = (cells[position].strip() for _, cells in padded for position in wanted)
    # Semicolons are the sign of a country where a point may separate thousands.
    mark = _decimal_mark(texts, "" if separator == ";" else ".") if separator else "."
    table = Table(path, header, tuple(columns), mark)
    table.rows.extend(Row(table, line, cells) for line, cells in padded)
    return table
