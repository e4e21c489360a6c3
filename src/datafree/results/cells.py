"""Writing a workbook, in which text stays text and the same content gives the same bytes."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook

from datafree.support.files import atomic
from datafree.support.formatting import second_digit_place

LONGEST_TEXT = 5000  # characters: more than any model has, and well within a cell's 32,767


class Formula(str):
    """A cell's formula, which begins with `=`. Any other string is written as text."""


def digits_of(size: float) -> str:
    """The number format that shows four significant digits of a number of this size."""
    decimals = 2 - second_digit_place(size) if 0 < size < math.inf else 4
    return f"{0:.{decimals}f}" if 0 <= decimals <= 9 else "0.0000E+00"


def width_of(texts: Iterable[str]) -> int:
    """The width of a column, in characters, that holds a number or any usual one of `texts`."""
    return min(max(12, *map(len, texts)), 40)


@contextmanager
def workbook(path: Path) -> Iterator[Workbook]:
    """A new workbook, which is written to `path` on leaving, with no trace of the time."""
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"author": "datafree", "created": datetime(1980, 1, 1)})
        yield book
    with atomic(path) as scratch:
        scratch.write_bytes(content.getvalue())


class Sheet:
    """A workbook's sheet, which is filled row by row. A style is XlsxWriter's keys of a format."""

    def __init__(self, book: Workbook, title: str, widths: Sequence[int]) -> None:
        """Add a sheet whose columns hold so many characters, and which prints a page wide."""
        self.worksheet, self.rows = book.add_worksheet(title), 0
        self._format = cache(lambda **style: book.add_format(style))
        for column, width in enumerate(widths):
            self.worksheet.set_column(column, column, width + 3)
        self.worksheet.fit_to_pages(1, 0)

    def _write(self, column: int, value: str | float, **style: Any) -> None:
        """Write a number, a `Formula`, or text that no spreadsheet runs. NaN is left out."""
        sheet, place = self.worksheet, (self.rows, column)
        if isinstance(value, Formula):  # With no stored value, every program computes it.
            sheet.write_formula(*place, value, self._format(**style), "")
        elif isinstance(value, str):
            text = value if len(value) <= LONGEST_TEXT else value[:LONGEST_TEXT] + "…"
            # With the prefix, it stays text even if it is edited.
            sheet.write_string(*place, text, self._format(quote_prefix=True, **style))
        elif math.isfinite(value):
            sheet.write_number(*place, value, self._format(**style))

    def add_row(
        self,
        label: str | float = "",
        values: Iterable[str | float] = (),
        formats: Iterable[str] = repeat("General"),
        label_style: dict[str, Any] | None = None,
        **style: Any,
    ) -> None:
        """Append a row of `values` after a `label`, with these number `formats` and styles."""
        self._write(0, label, align="left", **label_style or {})
        for column, (value, digits) in enumerate(zip(values, formats, strict=False), 1):
            self._write(column, value, num_format=digits, **style)
        self.rows += 1

    def add_heading(self, label: str, names: Iterable[str] = ()) -> None:
        """Append a row of column headings in bold."""
        self.add_row(label, names, label_style={"bold": True}, bold=True, align="right")
