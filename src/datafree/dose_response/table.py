"""Read a dose-response table into its studies. A fault in one row or study never stops the rest."""

import math
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from datafree.dose_response.columns import COLUMNS, check_columns, coverage_of
from datafree.dose_response.rows import RowReader, cause_of
from datafree.dose_response.study import (
    CASE_CONTROL,
    CUMULATIVE_INCIDENCE,
    INCIDENCE_RATE,
    Category,
    DoseStudy,
)
from datafree.study.tables import (
    MOST_MEGABYTES,
    MOST_ROWS,
    Row,
    Table,
    is_workbook,
    read_records,
    table_in,
    with_tabs,
)
from datafree.study.tables.headers import loosely
from datafree.study.text import read_text
from datafree.support.errors import InputError, UnknownCoverageError

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_STUDIES, MOST_CATEGORIES = 2000, 50
# The words of the column `type`, as `loosely` writes them. Programs differ on the codes 2 and 3.
TYPES = {
    **dict.fromkeys((CASE_CONTROL, "casecontrol", "1"), CASE_CONTROL),
    **dict.fromkeys((CUMULATIVE_INCIDENCE, "cumulativeincidence"), CUMULATIVE_INCIDENCE),
    **dict.fromkeys((INCIDENCE_RATE, "incidencerate"), INCIDENCE_RATE),
}


class ListedStudy(NamedTuple):
    """All that the table holds under one `id`: its study, if that is usable, and its notes."""

    id: str
    label: str  # for figures, such as its author and year
    study: DoseStudy | None
    notes: list[str]


class DoseTable(NamedTuple):
    """A dose-response table that has been read."""

    listed: list[ListedStudy]  # in the order of their first rows
    unread: list[str]  # why each row that belongs to no study was left out
    headers: dict[str, str]  # of the columns that were found, by dosresmeta's names

    @property
    def studies(self) -> list[DoseStudy]:
        """The studies that can be used."""
        return [each.study for each in self.listed if each.study]


def _name(row: Row) -> str:
    """The name of a row's study as it is written: its `id`, or else its author and year."""
    if row.table.has("id"):
        return row.text("id")
    return f"{row.text('author')} {row.text('year')}".strip()


def _rows_by_study(table: Table) -> tuple[list[list[Row]], list[Row]]:
    """Group the rows by their study, whatever its letter case, and return those with none apart.

    If no name is ever repeated, each holds for the rows below it, as typists leave them.
    """
    names = [_name(row).casefold() for row in table.rows]
    written = list(filter(None, names))
    is_written_once = len(set(written)) == len(written)
    groups, name = defaultdict(list), ""
    for row, own in zip(table.rows, names, strict=True):
        name = own or (name if is_written_once else "")
        groups[name].append(row)
    nameless = groups.pop("", [])
    return list(groups.values()), nameless


def _type(rows: list[Row], categories: list[Category], notes: list[str]) -> str:
    """A study's type. It is "" if unknown or at odds with its counts, and `notes` then says so."""
    words = list(dict.fromkeys(filter(None, (row.text("type") for row in rows))))
    codes = {TYPES.get(loosely(word), "") for word in words}
    code = codes.pop() if len(codes) == 1 else ""
    overfull = [each for each in categories if each.cases > each.n and code != INCIDENCE_RATE]
    if code and overfull:
        row = overfull[0]
        doubt = f"row {row.row} has {row.cases:g} cases among {row.n:g} subjects"
    elif not code and any(math.isfinite(each.cases) for each in categories):
        doubt = f"its type is {' and '.join(map(repr, words)) or 'missing'}, and not cc, ci or ir"
    else:
        return code
    notes.append(f"{doubt}, so only the proportions of its cases are used")
    return ""


def _why_unusable(references: list[Category], others: list[Category]) -> str | None:
    """The reason why a study's categories give no trend, or None if they give one."""
    if not references:
        return "it has no reference, a row with a ratio of 1 and no bar. Floated risks are not read"
    if len(references) > 1:
        rows = " and ".join(str(each.row) for each in references[:5])
        return f"rows {rows} are each a reference; give each set of categories its own id"
    if all(each.dose == references[0].dose for each in others):
        return "it has no ratio at another dose than its reference's"
    if len(others) >= MOST_CATEGORIES:
        return f"it has {len(others) + 1} categories; the limit is {MOST_CATEGORIES}"
    return None


def _distinct(categories: list[Category], notes: list[str]) -> list[Category]:
    """Leave out each row that repeats another's dose, ratio and bar, and note any repeated dose."""
    kept: dict[tuple[float, float, float], Category] = {}
    first_rows: dict[float, int] = {}  # by dose
    for each in categories:
        original = kept.setdefault((each.dose, each.log_ratio, each.standard_error), each)
        first = first_rows.setdefault(each.dose, each.row)
        if original is not each:
            notes.append(f"row {each.row} repeats row {original.row}, and is left out")
        elif first != each.row:
            notes.append(f"rows {first} and {each.row} have one dose; are they of one fit?")
    return list(kept.values())


def _references_and_others(
    rows: list[Row], reader: RowReader, notes: list[str]
) -> tuple[list[Category], list[Category]]:
    """Read a study's rows, and leave out with a note any that cannot be read.

    A row with no ratio at all is the reference only if no other can be. Elsewhere it is a category
    whose ratio was not given.
    """
    read: list[Category] = []
    blank: list[Category] = []
    for row in rows:
        try:
            category = reader.category(row, notes)
        except UnknownCoverageError:
            raise
        except InputError as error:
            notes.append(f"{cause_of(error, row.table)}; the row is left out")
        else:
            (read if reader.has_estimate(row) else blank).append(category)
    marked = [each for each in read if not each.standard_error]
    others = _distinct([each for each in read if each.standard_error], notes)
    lowest = min(read + blank, key=lambda each: each.dose, default=None)
    may_be_floated = any(each is lowest and each.log_ratio == 0 for each in others)
    if marked or may_be_floated or len(read + blank) < len(rows):
        notes += [f"row {each.row} has no ratio, and is left out" for each in blank]
        return marked, others
    if len(blank) == 1 and lowest not in blank:
        notes.append(f"row {blank[0].row} has no ratio, and is taken for the reference")
    return blank, others


def _listed_study(rows: list[Row], reader: RowReader) -> ListedStudy:
    """Read one study from its rows, or note why it cannot be used."""
    notes: list[str] = []
    name, (references, others) = _name(rows[0]), _references_and_others(rows, reader, notes)
    author = rows[0].text("author") or (f"study {name}" if name.isdecimal() else name)
    year = rows[0].text("year")
    label = author if year in author else f"{author} {year}"
    if cause := _why_unusable(references, others):
        return ListedStudy(name, label, None, [*notes, f"the study is left out: {cause}"])
    study = DoseStudy(_type(rows, references + others, notes), references[0], others)
    return ListedStudy(name, label, study, notes)


def table_text(path: Path) -> str:
    """A dose-response table's file as text that reads the same, with tabs for a workbook's."""
    if is_workbook(path):
        return with_tabs(read_records(path, COLUMNS, 2 * MOST_ROWS)[0])
    return read_text(path, MOST_MEGABYTES)


def read_dose_table(source: "Path | DataFrame", coverage: str | None) -> DoseTable:
    """Read the long table of a dose-response meta-analysis, from a file or a DataFrame.

    `coverage` is that of its intervals, unless it says so itself. An `InputError` is raised only if
    no study can be used.
    """
    table = table_in(source, COLUMNS)
    check_columns(table)
    groups, nameless = _rows_by_study(table)
    if len(groups) > MOST_STUDIES:
        raise InputError(
            f"{table.path}: has {len(groups):,} studies; the limit is {MOST_STUDIES:,}"
        )
    reader = RowReader(table, coverage_of(table, coverage))
    found = DoseTable(
        listed=[_listed_study(rows, reader) for rows in groups],
        unread=[f"row {row.line} names no study, and is left out" for row in nameless],
        headers={name: table.title(name) for name in COLUMNS.names if table.has(name)},
    )
    if not found.studies:
        # A study's last note says why it is left out, and its first often has the cause of that.
        causes = [
            f"study {each.id}: {'; '.join(dict.fromkeys([each.notes[0], each.notes[-1]]))}"
            for each in found.listed
        ] + found.unread
        raise InputError(f"{table.path}: no study can be used; {next(iter(causes), 'it is empty')}")
    return found
