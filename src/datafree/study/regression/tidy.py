"""The tidy table: one row for each coefficient or reference level, of every fit in a table."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from reprlib import repr as brief
from typing import TYPE_CHECKING

from datafree.study.documents import check
from datafree.study.regression.cells import Form, decimal_mark, has_unclear_sign, read_cell
from datafree.study.regression.coefficient_rows import PRINTED_KEYS, CoefficientRow, Correction
from datafree.study.regression.labels import Known
from datafree.study.regression.outline import clean_label
from datafree.study.regression.questions import Question, TidyRow
from datafree.study.regression.vocabulary import COUNTS, DESCRIPTIONS, kinds_named
from datafree.study.tables.headers import Record
from datafree.support.errors import Fault, InputError
from datafree.support.files import user_path, write_csv

if TYPE_CHECKING:
    import pandas

ROW_KEYS = tuple(key for key in PRINTED_KEYS if key not in ("term", "level"))
# The columns that describe a row's subjects, and not its estimate.
OF_SUBJECTS = COUNTS + DESCRIPTIONS
# The columns that describe a row's fit, and are the same in all its rows.
WORDS_OF_FIT = ("family", "coverage", "adjustment", "adjusted_for", "intercept", "unsupported")
SURVIVAL = ("program", "distribution", "entry")
STATISTICS = ("total_events", "r_squared", "residual_sd", "c_statistic", "dispersion", "theta")
GROUPS = ("grouping", "groups", "random", "random_correlations")
FIT_KEYS = (*WORDS_OF_FIT, *SURVIVAL, "points", *STATISTICS, *GROUPS)
COLUMNS = ("fit", "term", "level", *ROW_KEYS, *FIT_KEYS, "correlations")
# The columns whose cells list numbers, each after the labels of the one or two rows that it is of.
LISTS = ("random", "random_correlations", "correlations")
Listed = list[tuple[str, ...]]


def as_cell(items: Sequence[Sequence[str]]) -> str:
    """Write labelled numbers as one cell of a tidy table, such as `a & b = 0.2; a & c = 0.1`."""
    return "; ".join(f"{' & '.join(labels)} = {number}" for *labels, number in items)


def from_cell(text: str) -> Listed:
    """Read the labelled numbers that `as_cell` wrote."""
    items = (item.rpartition("=") for item in text.split(";") if item.strip())
    return [(*map(str.strip, labels.split(" & ")), number.strip()) for labels, _, number in items]


def checked_row(entry: TidyRow, source: str) -> CoefficientRow:
    """Validate a tidy row as a `CoefficientRow`, whose errors name its `source` and its line."""
    keys = {key: text for key, text in entry.keys.items() if key in ROW_KEYS}
    keys_and_label = keys | {"term": entry.term, "level": entry.level}
    return check(CoefficientRow, keys_and_label, source, entry.line).at(source, entry.line)


def _cell(entry: TidyRow, column: str) -> str:
    """The text of a tidy row in one column, or '' if it has none."""
    return getattr(entry, column) or "" if column in COLUMNS[:3] else entry.keys.get(column, "")


def filled_cells(entries: list[TidyRow], columns: Sequence[str]) -> list[list[str]]:
    """Lay out tidy rows as a header and lines of text cells, to be shown or saved.

    Those of the `columns` that are empty in every row are left out, except `level`.
    """
    header = [key for key in columns if key == "level" or any(_cell(e, key) for e in entries)]
    return [header, *([_cell(entry, key) for key in header] for entry in entries)]


@dataclass
class TidyTable:
    """What was read from a table of coefficients."""

    fits: dict[str, list[TidyRow]]
    asked: list[Question]  # whether answered or not
    ignored: list[str]  # the lines that gave no row, each with its reason
    entries: list[TidyRow]  # the fits' rows, and those that were left out
    # The answers and corrections that fit nothing in the table, or that cannot be read.
    faults: list[Fault] = field(default_factory=list)

    @property
    def questions(self) -> list[Question]:
        """The open questions, each with its line and its possible answers."""
        return [question for question in self.asked if not question.answer]

    def check_edits(self, source: str) -> None:
        """Refuse the table, by the name `source`, if an answer or a correction has a fault."""
        if self.faults:
            raise InputError.of(fault._replace(source=source) for fault in self.faults)

    @cached_property
    def rows(self) -> "pandas.DataFrame":
        """One row for each coefficient or reference level, with its numbers as printed."""
        import pandas

        entries = [entry for own in self.fits.values() for entry in own]
        cells = [[_cell(entry, key) or None for key in COLUMNS] for entry in entries]
        return pandas.DataFrame(cells, columns=COLUMNS, dtype=object)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save the rows as CSV, which may be edited and read again."""
        header, *rows = filled_cells([each for own in self.fits.values() for each in own], COLUMNS)
        write_csv(user_path(path), header, rows)


def _tidy_row(record: Record, header: list[str], mark: str, known: Known) -> TidyRow:
    """Read one line of a file that is a tidy table already. `mark` is its decimal mark."""
    line, cells = record
    row = {key: text.strip() for key, text in zip(header, cells, strict=False) if text.strip()}
    fit, term, level = (clean_label(row.get(key, "")) for key in COLUMNS[:3])
    entry = TidyRow(line, *((term, level) if level else known.split(term)), {}, (fit,))
    entry.garbled = "".join(cells[len(header) :]).strip()
    for key in (key for key in COLUMNS[3:] if key in row):
        cell = read_cell(row[key], mark)
        if key in (*WORDS_OF_FIT, "grouping"):
            entry.keys[key] = row[key].lower()
        elif key in LISTS + SURVIVAL or (key == "residual_sd" and row[key].startswith("between ")):
            entry.keys[key] = " ".join(row[key].split())
        elif key == "ratio" and cell.form is Form.REFERENCE:
            entry.keys[key] = "ref"
        elif key == "estimate" and has_unclear_sign(row[key]):
            entry.garbled = row[key]
        elif cell.form is (Form.PAIR if key == "quartiles" else Form.SINGLE):
            entry.keys[key] = (key == "p_value" and cell.p_value) or " to ".join(cell.numbers)
        elif cell.form not in (Form.BLANK, Form.DASH):
            entry.garbled = row[key]
    return entry


def tidy_entries(records: list[Record], known: Known) -> list[TidyRow] | None:
    """Read a grid's rows directly if it is a tidy table already, such as one saved and edited.

    None is returned if its header is not that of a tidy table.
    """
    keys = [["_".join(cell.lower().split()) for cell in cells] for _, cells in records]
    header = next((own for own in keys if "term" in own and {"fit", "family"} & {*own}), None)
    if not header or any(kinds_named(key) for key in header if key not in COLUMNS):
        return None
    below = list(zip(records, keys, strict=True))[keys.index(header) :]
    body = [record for record, own in below if any(own[1:]) and own != header]
    numbers = [at for at, key in enumerate(header) if key in ROW_KEYS]
    mark = decimal_mark(cells[at] for _, cells in body for at in numbers if at < len(cells))
    return [_tidy_row(record, header, mark or ",", known) for record in body]


def _corrected_keys(column: str, text: str) -> dict[str, str]:
    """Read a cell that the user typed, as a tidy row's keys. A ValueError says why it cannot."""
    if not (mark := decimal_mark([text])):
        raise ValueError(f"{brief(text)} is ambiguous; write it without a comma")
    read = _tidy_row((0, [text]), [column], mark, Known({}))
    if read.garbled:
        expected = "two numbers, like 3 to 7" if column == "quartiles" else "one number"
        raise ValueError(f"{brief(text)} is not {expected}")
    try:
        check(CoefficientRow, read.keys | {"term": column}, "")
    except InputError as error:
        raise ValueError(error.faults[0].cause) from None
    return read.keys


def correct(entries: list[TidyRow], corrections: Mapping[str, Correction]) -> list[Fault]:
    """Give each tidy row its address, and change the cells that the user corrected.

    Returns a fault for each correction that cannot be read. Its cell stays as it was.
    """
    seen: Counter[int] = Counter()
    faults = []
    for entry in entries:
        seen[entry.line] += 1
        entry.address = f"{entry.line}/{seen[entry.line]}".removesuffix("/1")
        entry.as_read = {key: text for key in PRINTED_KEYS if (text := _cell(entry, key))}
        cells = dict(corrections.get(entry.address, {}))
        entry.term = cells.pop("term", entry.term)
        entry.level = cells.pop("level", entry.level) or None
        for column, text in cells.items():
            try:
                keys = _corrected_keys(column, text)
            except ValueError as error:
                faults.append(
                    Fault(str(error), "", f"regression.corrections.{entry.address}.{column}")
                )
            else:
                entry.keys = {key: own for key, own in entry.keys.items() if key != column} | keys
                entry.garbled = entry.garbled if column in OF_SUBJECTS else ""
    return faults
