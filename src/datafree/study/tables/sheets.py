"""The cells of an .xlsx workbook, as text that says what the sheet shows."""

import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from datafree.study.tables.headers import MOST_TITLE_ROWS, Record, Wanted, filled_rows, quoted
from datafree.support.errors import InputError

MOST_UNPACKED_MEGABYTES = 200

# The parts of a number format that do not format the number: `"kg"`, `\%`, `_)` and `[Red]`.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
# In a sheet's XML: `<mergeCell ref="A1:A3"`, and `<f>` for a formula.
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")


class Numeric(str):
    """A cell that holds a number and not text, so that its point is a decimal point."""


def _text(cell: Any) -> str:
    """A cell's whole value as text, with any trailing zeros and % sign that the sheet shows."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    # A bare % multiplies by 100; a quoted one is only a label.
    style = _LITERAL.sub("", cell.number_format).split(";")[0].strip()
    percent = "%" if "%" in re.sub(r"[_*].", "", cell.number_format) else ""
    number = Decimal(f"{value:.15g}").scaleb(2 if "%" in style else 0)
    if shown := re.fullmatch(r"[#,]*0\.(0+)(E\+0+)?\s*%?", style):
        text = f"{number:.{len(shown[1])}{'e' if shown[2] else 'f'}}"
        if Decimal(text) == number:
            return Numeric(text + percent)
    text = f"{number.normalize():e}" if abs(number) >= 1e11 else f"{float(number):.15g}"
    return Numeric(text + percent)


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    """Each row of a sheet, with its number."""
    sheet.reset_dimensions()  # Some programs record them wrongly.
    return enumerate(sheet.iter_rows(), start=1)


def _values(sheet: Any) -> Iterator[Record]:
    """The text of the cells in each filled row of a sheet."""
    return filled_rows((number, [_text(cell) for cell in row]) for number, row in _rows(sheet))


def _values_or_formulas(sheet: Any, formulas: Any, most: int) -> list[Record]:
    """Read the first `most` rows of a spreadsheet that has formulas, using their stored values.

    Where the program that wrote a formula did not compute it, the cell holds the formula's text, so
    that it is refused later and not read as blank or zero. `formulas` is the same sheet, opened to
    show its formulas.
    """
    rows: list[Record] = []
    uncomputed, zeros = [], []
    computed = False
    for (number, stored), (_, written) in zip(_rows(sheet), _rows(formulas), strict=True):
        cells = [_text(cell) for cell in stored]
        for column, (cell, source) in enumerate(zip(stored, written, strict=True)):
            if source.data_type == "f":
                formula = source.value if isinstance(source.value, str) else "=…"
                # A formula that gave empty text has no value either, but has that type.
                if cell.value is None and cell.data_type != "str":
                    uncomputed.append((cells, column, formula))
                elif cell.value == 0:
                    zeros.append((cells, column, formula))
                else:
                    computed = True
        if any(cells) or any(source.data_type == "f" for source in written):
            rows.append((number, cells))
        if len(rows) == most:
            break
    # XlsxWriter stores 0 for every formula.
    for cells, column, formula in uncomputed + ([] if computed else zeros):
        cells[column] = formula
    return list(filled_rows(rows))


def _spread_merged_cells(records: list[Record], ranges: list[bytes]) -> None:
    """Copy each merged cell into all its rows, and mark the further columns that it spans.

    A cell merged downwards holds for each of its rows. One merged across has no one meaning.
    """
    from openpyxl.utils import range_boundaries

    rows = dict(records)
    width, last = max(map(len, rows.values()), default=0), max(rows, default=0)
    for name in map(bytes.decode, ranges):
        left, top, right, bottom = range_boundaries(name)
        first = rows.get(top, [])[left - 1 : left]
        if not any(first):
            continue
        spread = first + [f"(merged in {name})"] * (min(right, width) - left)
        for number in range(top, min(bottom, last) + 1):
            if cells := rows.get(number):
                cells += [""] * (left - 1 - len(cells))
                cells[left - 1 : left - 1 + len(spread)] = spread


def _read(path: Path, stream: BytesIO, wanted: Wanted, most: int) -> list[Record]:
    """Open a workbook, choose the sheet that holds the wanted table, and return its rows."""
    from openpyxl import load_workbook
    from openpyxl.reader.excel import ExcelReader

    if sum(part.file_size for part in ZipFile(stream).infolist()) > MOST_UNPACKED_MEGABYTES * 1e6:
        raise InputError(f"{path}: a workbook may unpack to {MOST_UNPACKED_MEGABYTES} MB")
    reader = ExcelReader(stream, read_only=True, data_only=True)
    reader.read()
    counts = {
        sheet.title: wanted.find_header(list(islice(_values(sheet), MOST_TITLE_ROWS + 2)))[0]
        for sheet in reader.wb.worksheets
        if sheet.sheet_state == "visible"
    }
    best = [title for title, count in counts.items() if count == max(counts.values())]
    if not best:
        return []
    if len(best) > 1 and counts[best[0]]:
        raise InputError(f"{path}: the sheets {quoted(best)} each hold such a table; keep one")

    title, sheet = best[0], reader.wb[best[0]]
    # A sheet that is read as a stream shows neither its merged cells nor whether it has formulas.
    part = next(link.target for entry, link in reader.parser.find_sheets() if entry.name == title)
    xml = reader.archive.read(part)
    if _FORMULA.search(xml):
        records = _values_or_formulas(sheet, load_workbook(stream, read_only=True)[title], most)
    else:
        records = list(islice(_values(sheet), most))
    _spread_merged_cells(records, _MERGED.findall(xml))
    return records


def sheet_records(path: Path, content: bytes, wanted: Wanted, most: int) -> list[Record]:
    """The first `most` filled rows of the visible sheet whose header names most of the columns."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(path, BytesIO(content), wanted, most)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise
        raise InputError(f"{path}: cannot be read as an .xlsx workbook: {error}") from None
