"""The first stage of reading a table: a file becomes a grid of cells.

A record is a line's number and its cells. Cells keep their leading spaces, which are indentation.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from datafree.study.regression.cells import Form, read_cell
from datafree.study.regression.spaced import aligned_records, spaced_records
from datafree.study.regression.vocabulary import EFFECTS, has_kind
from datafree.study.tables import is_workbook, markup, read_records, with_tabs
from datafree.study.tables.headers import Record, Wanted
from datafree.study.text import check_size, read_text
from datafree.support.errors import InputError

MOST_MEGABYTES = 1
MOST_LINES = 2000
MOST_COLUMNS = 200
LONGEST_CELL = 10_000

_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian journals print
# A line that is only drawn, such as `-----+-----` or `|:---|---:|`.
_RULE = re.compile(r"[\s|:+]*[-=_─═━]{3}[-=_─═━┼┬┴\s|:+]*")


class _Estimates(Wanted):
    """The test by which a workbook's sheet of estimates is told from its other sheets."""

    def count(self, cells: Sequence[str]) -> int:
        """Score a spreadsheet's row, to find the sheet that holds a regression table.

        The score is one if the row has a header like `OR` or an estimate with its interval, and
        otherwise zero.
        """
        return any(
            has_kind(cell, EFFECTS) or read_cell(cell).form is Form.WITH_INTERVAL
            for cell in cells[1:]
        )


def _delimited(lines: list[str], separator: str) -> Iterator[Record]:
    """Split lines into cells as CSV with this separator, each row with its line's number."""
    reader, number = csv.reader((f"{line}\n" for line in lines), delimiter=separator), 1
    for cells in reader:
        if any(separator in cell.partition("\n")[2] and cell.count("\n") > 1 for cell in cells):
            raise csv.Error(f"line {number}: a quotation mark is left open")
        yield number, cells
        number = reader.line_num + 1


def _text_grids(text: str, lines: list[str]) -> list[Iterator[Record]]:
    """Split a printed table's text into cells in each plausible way, giving a grid for each.

    HTML, LaTeX and tabs are unmistakable, and give one grid. Other text is tried as Markdown, as
    CSV and as columns between spaces, so that the caller can keep whichever reads best.
    """
    if re.search(r"(?i)<t[dh]\b", text):
        return [markup.html_records(text)]
    if any("&" in line and "\\\\" in line for line in lines):
        return [markup.latex_records(text)]
    if sum("\t" in line.strip() for line in lines) > 1:
        return [_delimited(lines, "\t")]
    delimited = [_delimited(lines, separator) for separator in ";," if separator in text]
    spaced = [aligned_records(lines), spaced_records(lines)]
    return [markup.markdown_records(lines), *delimited, *spaced]


def _filled(grid: Iterator[Record]) -> list[Record]:
    """The rows of a grid that are not blank, cut off just past the limit on a table's lines.

    The one extra row lets the caller see that the table is too long.
    """
    return list(islice((row for row in grid if "".join(row[1]).strip()), MOST_LINES + 1))


def _sheet_grid(path: Path) -> list[Record]:
    """The grid of the sheet that holds the estimates, in a workbook."""
    grid = read_records(path, _Estimates(()), MOST_LINES + 1)[0]
    for _, cells in grid:
        cells[:] = ("" if cell.startswith("(merged in") else cell for cell in cells)
    return grid


def table_text(path: Path) -> str:
    """A printed table's file as text that reads the same. A workbook's cells get tabs between."""
    return with_tabs(_sheet_grid(path)) if is_workbook(path) else read_text(path, MOST_MEGABYTES)


def read_grids(table: Path | str, source: str) -> tuple[list[str], list[list[Record]]]:
    """Read a printed table, from its file or its text, into lines and candidate grids of cells.

    There are several grids where it is unclear what separates the cells. The lines serve to
    recognise a program's printout. A table that is too large is refused, in the name of `source`.
    """
    if isinstance(table, Path) and is_workbook(table):
        lines, grids = [], [_sheet_grid(table)]
    else:
        text = table if isinstance(table, str) else read_text(table, MOST_MEGABYTES)
        check_size(len(text), MOST_MEGABYTES, source)
        text = text.translate(_FULL_WIDTH)
        lines = [re.sub(r"^\s*(##|#>) ?", "", line) for line in re.split(r"\r\n?|\n", text)]
        lines = ["" if _RULE.fullmatch(line) else line.replace("│", "|") for line in lines]
        try:
            grids = [_filled(grid) for grid in _text_grids(text, lines)]
        except csv.Error as error:
            raise InputError.at(source, "", error) from None
    if len(grids) == 1 and "\t" not in "".join(lines):  # Markup hides what a program printed.
        texts = {number: "  ".join(cells) for number, cells in grids[0]}
        lines = [texts.get(at + 1, "") for at in range(max(texts, default=0))]
    if len(grids[0]) > MOST_LINES:
        raise InputError.at(source, "", f"has too many lines; the limit is {MOST_LINES:,}")
    if all(any(len(cell) > LONGEST_CELL for _, row in grid for cell in row) for grid in grids):
        raise InputError.at(source, "", f"has a cell of over {LONGEST_CELL:,} characters")
    return lines, [grid for grid in grids if all(len(row) <= MOST_COLUMNS for _, row in grid)]
