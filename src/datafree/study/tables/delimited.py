"""The cells of a text file, whatever separates them, and their decimal marks."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from datafree.study.printed import without_plus_minus
from datafree.study.tables.headers import MOST_TITLE_ROWS, Record, Wanted, filled_rows
from datafree.study.tables.sheets import Numeric
from datafree.support.errors import InputError

DELIMITERS = (",", ";", "\t", "|")
# Columns that are lined up may hold single spaces, as a reaction does.
WIDE_GAPS, GAPS = "  ", " "
LONGEST_LINE = 100_000

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_CELL = {
    # Quoted text, or words with single spaces between them: `H + O2`.
    WIDE_GAPS: re.compile(r'"[^"]*"|\S+(?: \S+)*'),
    # Quoted text, or one word with its unit: `T (K)`, `T [K]` and `T / K`.
    GAPS: re.compile(r'"[^"]*"|\S+(?: +(?:\([^()]*\)|\[[^\[\]]*\]|/ \S+))?'),
}
# The line under a header in Markdown, or in a table typed by hand.
_RULE = re.compile(r"[\s|:+]*[-=_]{3}[-=_\s|:+]*")


def _lines(path: Path, text: str) -> Iterator[str]:
    """The lines of a text with their endings, and with rules like `-----` made blank."""
    for number, line in enumerate(_LINE.finditer(text), start=1):
        if line.end() - line.start() > LONGEST_LINE:
            raise InputError(f"{path}: row {number}: is over {LONGEST_LINE:,} characters long")
        yield "\n" if _RULE.fullmatch(line[0]) else line[0]


def _split(path: Path, text: str, separator: str) -> Iterator[Record]:
    """Split each line into its cells at the `separator`, minding quotation marks."""
    if separator in _CELL:
        for number, line in enumerate(_lines(path, text), start=1):
            yield number, [cell.strip('"') for cell in _CELL[separator].findall(line)]
        return
    reader = csv.reader(_lines(path, text), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            yield number, [re.sub(r"\r\n?", "\n", cell) if "\r" in cell else cell for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: row {number}: {error}; is a quotation mark left open?") from None


def _is_comment(cells: list[str]) -> bool:
    """Whether a row is a comment, which starts with `#` and a space.

    `#3` may be a row's label, and `#N/A` a spreadsheet's error.
    """
    return cells[0] == "#" or bool(re.match(r"#+\s", cells[0]))


def records_of(path: Path, text: str, separator: str, wanted: Wanted) -> Iterator[Record]:
    """Split a text table into rows of cells with their line numbers, skipping blanks and comments.

    Trailing blank cells are dropped. A comment near the top is kept as a header if it names several
    of the `wanted` columns.
    """
    header_names = 1
    for number, cells in filled_rows(_split(path, text, separator)):
        if cells[0].startswith("#") and number <= MOST_TITLE_ROWS + 1:
            # NumPy and gnuplot write the header as a comment.
            uncommented = [cells[0].lstrip("# "), *cells[1:]]
            if wanted.count(uncommented) > header_names:
                header_names = wanted.count(uncommented)
                is_a_name = cells[0] == "#" and separator in DELIMITERS
                header = uncommented if uncommented[0] else uncommented[1:]
                yield number, cells if is_a_name else header
                continue
        if not _is_comment(cells):
            yield number, cells


def find_separator(path: Path, text: str, wanted: Wanted) -> str:
    """Guess what separates a text table's cells: a comma, a semicolon, a tab, `|` or spaces.

    The best guess is the one that yields a header with the most of the `wanted` columns.
    """

    def merit(separator: str) -> tuple[int, int]:
        """Score a separator by the wanted names in the header it yields, and then by its width."""
        top = list(islice(records_of(path, text, separator, wanted), MOST_TITLE_ROWS + 2))
        count, index = wanted.find_header(top)
        return count, len(top[index][1]) if top else 0

    merits = {separator: merit(separator) for separator in DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    if merits[best][0] > 1:
        return best
    # Spaces come last, since any title has them.
    merits = {best: merits[best], WIDE_GAPS: merit(WIDE_GAPS), GAPS: merit(GAPS)}
    return max(merits, key=lambda separator: merits[separator][0])


def check_quotes(path: Path, records: list[Record], separator: str, width: int) -> None:
    """Refuse a table in which an open quotation mark has swallowed whole rows into one cell."""
    for number, cells in records:
        inner_lines = (part for cell in cells if "\n" in cell for part in cell.split("\n")[1:])
        if any(part.count(separator) >= width - 1 for part in inner_lines):
            raise InputError(f"{path}: row {number}: a quotation mark is left open")


# 1,250 and 1.250
_AMBIGUOUS = re.compile(r"[-+−–]?[1-9]\d{0,2}([.,])\d{3}")
# 1,250.5 and 1.250.000 and 1'250
_GROUPED = re.compile(r"[-+−–]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
# 0,5 and 12.75
_DECIMAL = re.compile(r"[-+−–]?\d*([.,])\d+(?![\d.,])")
_WHOLE = re.compile(r"[-+−–]?[1-9]\d{0,2}")


def _shown_mark(text: str) -> str | None:
    """The decimal mark that one number proves to be in use."""
    if _AMBIGUOUS.fullmatch(text):
        return None
    if grouped := _GROUPED.fullmatch(text):
        return grouped[3][0] if grouped[3] else {".": ",", ",": "."}.get(grouped[1])
    decimal = _DECIMAL.match(text)
    return decimal[1] if decimal else None


def _typed(cells: Iterable[str]) -> set[str]:
    """The distinct cells of a table that were typed as text, without their ± and % signs.

    Only these show the author's decimal mark; a spreadsheet's numeric cells always have a point.
    """
    texts = {cell for cell in cells if not isinstance(cell, Numeric)}
    return {without_plus_minus(text).rstrip("% ") for text in texts}


def shown_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove to be in use."""
    return {mark for text in _typed(cells) if (mark := _shown_mark(text))}


def grouping_marks(cells: Iterable[str]) -> set[str]:
    """The separators of thousands that these cells prove to be in use."""
    proofs = (text for text in _typed(cells) if not _AMBIGUOUS.fullmatch(text))
    return {grouped[1] for text in proofs if (grouped := _GROUPED.fullmatch(text))}


def has_short_whole_number(cells: Iterable[str]) -> bool:
    """Whether any cell is a whole number below 1000. Beside 950, 1.200 may well mean 1200."""
    return any(_WHOLE.fullmatch(cell.strip()) for cell in cells)


def ambiguous_mark(text: str) -> str | None:
    """The point or comma in a number like 1,250, where it may mark decimals or thousands."""
    match = _AMBIGUOUS.fullmatch(text)
    return match[1] if match else None


def with_decimal_point(text: str) -> str:
    """Respell a number with a decimal point, and without separators of thousands.

    An ambiguous mark is taken as a decimal one.
    """
    if not _AMBIGUOUS.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")
