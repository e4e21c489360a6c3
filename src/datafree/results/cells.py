"""Writing a workbook, in which text stays text and the same content gives the same bytes."""

import io
import re
from collections.abc import Iterable
from datetime import datetime
from itertools import repeat
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.writer.excel import ExcelWriter

from datafree.support.files import atomic
from datafree.support.formatting import second_digit_place

LONGEST_TEXT = 5000  # characters: more than any model has, and well within a cell's 32,767
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
READ_AS_A_CODE = re.compile("_(?=x[0-9a-fA-F]{4}_)")  # A spreadsheet shows _x0041_ as A.
HEADING = {"font": Font(name="Calibri", size=11, bold=True)}
LABEL = {"alignment": Alignment(horizontal="left")}
RIGHT = {"alignment": Alignment(horizontal="right")}


class Formula(str):
    """A cell's formula, which begins with `=`. Any other string is written as text."""


def digits_of(size: float) -> str:
    """The number format that shows four significant digits of a number of this size."""
    decimals = 2 - second_digit_place(size) if 0 < size < np.inf else 4
    return f"{0:.{decimals}f}" if 0 <= decimals <= 9 else "0.0000E+00"


def _cell(sheet: Any, value: str | float | None, number_format: str, style: dict[str, Any]) -> Any:
    """A cell with a number, a `Formula`, or text that no spreadsheet runs. NaN leaves it empty."""
    if isinstance(value, str) and not isinstance(value, Formula):
        text = value if len(value) <= LONGEST_TEXT else value[:LONGEST_TEXT] + "…"
        cell = Cell(sheet, value=READ_AS_A_CODE.sub("_x005F_", NOT_IN_XML.sub("\ufffd", text)))
        cell.data_type, cell.quotePrefix = "s", True  # It stays text even if it is edited.
    else:
        cell = Cell(sheet, value=value if value == value else None)
        cell.number_format = number_format
    for name, setting in style.items():
        setattr(cell, name, setting)
    return cell


def add_row(
    sheet: Any,
    label: str | float,
    values: Iterable[str | float | None] = (),
    formats: Iterable[str] = repeat("General"),
    **style: Any,
) -> None:
    """Append a row of `values` after a `label`, with these number `formats` and this `style`."""
    cells = [_cell(sheet, *pair, style) for pair in zip(values, formats, strict=False)]
    sheet.append([_cell(sheet, label, "General", LABEL), *cells])


def add_heading(sheet: Any, label: str, names: Iterable[str] = ()) -> None:
    """Append a row of column headings in bold."""
    cells = [_cell(sheet, name, "General", HEADING | RIGHT) for name in names]
    sheet.append([_cell(sheet, label, "General", HEADING), *cells])


def new_sheet(book: Any, title: str, widths: Iterable[int]) -> Any:
    """Add a sheet whose columns hold so many characters, and which prints a page wide."""
    sheet = book.create_sheet(title)
    for column, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = width + 3
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.page_setup.fitToHeight = 0
    return sheet


def width_of(texts: Iterable[str]) -> int:
    """The width of a column, in characters, that holds a number or any usual one of `texts`."""
    return min(max(12, *map(len, texts)), 40)


class _MemoryWriter(ExcelWriter):
    """A writer that passes no sheet through a temporary file, whose failure lxml would garble."""

    def write_worksheet(self, sheet: Any) -> None:
        writer = WorksheetWriter(sheet, io.BytesIO())
        writer.write()
        self._archive.writestr(sheet.path[1:], writer.read())
        self.manifest.append(sheet)


def save(book: Workbook, path: Path) -> None:
    """Write a workbook with no trace of the time, which `Workbook.save` would record."""
    book.properties.creator = "datafree"
    book.properties.created = book.properties.modified = datetime(1980, 1, 1)
    with ZipFile(io.BytesIO(), "w") as dated:
        _MemoryWriter(book, dated).write_data()
        with atomic(path) as scratch, ZipFile(scratch, "w") as undated:
            for name in dated.namelist():
                undated.writestr(ZipInfo(name), dated.read(name), ZIP_DEFLATED)
