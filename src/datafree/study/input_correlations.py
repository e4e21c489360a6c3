"""Read the correlations between a regression's inputs: a printed matrix, or another cohort's rows.

Both become lists of pairs before the study is kept. So no row of the other cohort can reach a
result, a log or a job's files.
"""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from reprlib import repr as brief
from typing import Any

import numpy as np

from datafree.study.documents import is_blank
from datafree.study.inputs import InputSpec, variable_name
from datafree.study.printed import plain_number
from datafree.study.schema import LEAST_SIMILAR_SUBJECTS, ExperimentSpec
from datafree.study.tables import MOST_COLUMNS, delimited, read_records, read_table
from datafree.study.tables.headers import Record, Wanted, loosely, name_and_unit, quoted
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import user_path

MOST_SIMILAR_SUBJECTS = 1_000_000
Pair = list[str]  # two variables and their correlation, as a study writes them

_MISSING = re.compile(r"(?i)|[-–—.?]+|#?n/?a|<na>|nan|nat|none|null")
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# `2. Age` and `(2) Age`, where the header has only the numbers.
_NUMBERED = re.compile(r"\(?(\d+)[.)]?\s+(.+)|\(?(\d+)[.)]?")
_JOINED = re.compile(r" (?=[-−]?\d*[.,]\d)")
_STARS = "*†‡ "


def is_table(key: str, given: Any) -> bool:
    """Whether a study's key holds a table that `as_pairs` has to read."""
    is_matrix = key == "input_correlations" and not isinstance(given, list | tuple)
    return not is_blank(given) and (is_matrix or key == "similar_subjects")


def _variable_called(label: str, variables: Sequence[str]) -> str | None:
    """The model's variable that a matrix's label names, if any: `Age (years)` names `Age_years`."""
    spellings = (label, variable_name(label), name_and_unit(label)[0])
    loose = {loosely(name): name for name in variables}
    found = (text if text in variables else loose.get(loosely(text)) for text in spellings)
    return next(filter(None, found), None)


def _labelled_rows(header: list[str], body: list[Record]) -> tuple[list[str], list[Record]]:
    """Put a matrix in one form: its columns' labels, and rows that each start with their own.

    R prints no header over the labels, pandas may save no labels, and journals number the columns
    after the rows.
    """
    if not any(cells[0].strip() for _, cells in body):  # as before a Markdown table's first bar
        header, body = header[1:], [(line, cells[1:]) for line, cells in body]
    if max(len(cells) for _, cells in body) == len(header) + 1:
        header = ["", *header]
    elif len(body) == len(header) and body[0][1][0].strip() in ("1", "1.0", "1.00", "1,00"):
        body = [(line, [name, *cells]) for name, (line, cells) in zip(header, body, strict=True)]
        header = ["", *header]
    rows, by_number = [], {}
    for position, (line, cells) in enumerate(body, start=1):
        numbered = _NUMBERED.fullmatch(cells[0].strip())
        label = numbered[2] if numbered and numbered[2] else cells[0].strip()
        by_number[numbered[1] if numbered else str(position)] = label
        rows.append((line, [label, *cells[1:]]))
    return [by_number.get(cell.strip(" ().").strip(), cell.strip()) for cell in header[1:]], rows


def _matrix_pairs(records: list[Record], variables: Sequence[str], source: str) -> list[Pair]:
    """Read a correlation matrix, or one triangle of it, as pairs of the model's variables.

    Other rows and columns, such as the outcome's or those of the means, are passed over.
    """
    index = _matrix_columns(variables).find_header(records)[1]
    if len(records) < index + 2:
        raise InputError(f"{source}: expected a header, and a row for each input")
    labels, rows = _labelled_rows(records[index][1], records[index + 1 :])
    columns = [_variable_called(label, variables) for label in labels]
    found: dict[frozenset[str], Pair] = {}
    for line, (label, *cells) in rows:
        first = _variable_called(label, variables)
        for second, cell in zip(columns, cells, strict=False):
            text = delimited.with_decimal_point(cell.strip().rstrip(_STARS))
            is_reliability = first == second and text.startswith("(")
            if not (first and second) or _MISSING.fullmatch(text) or is_reliability:
                continue
            where, number = f"{source}: row {line}, column {second!r}", plain_number(text)
            if number is None or abs(float(number)) > 1 + 1e-9:
                raise InputError(f"{where}: {brief(cell)} is not a correlation, within ±1")
            if first == second:
                if not math.isclose(float(number), 1):
                    cause = "is on the diagonal, but is not 1; write - in each empty cell"
                    raise InputError(f"{where}: {brief(cell)} {cause}")
                continue
            known = found.setdefault(frozenset((first, second)), [second, first, number])
            if not math.isclose(float(known[2]), float(number), abs_tol=1e-9):
                raise InputError(
                    f"{where}: is {number}, but the other triangle has {known[2]}; keep the"
                    " triangle with Pearson's correlations of the fitted subjects"
                )
    if not found:
        raise InputError(
            f"{source}: has no correlation between two of {quoted(variables)};"
            f" its rows are {quoted([cells[0] for _, cells in rows])}"
        )
    return list(found.values())


def _matrix_columns(variables: Sequence[str]) -> Wanted:
    """The names by which a matrix's header is known: the variables', or the rows' numbers."""
    numbers = {str(n): (f"{n}.", f"({n})") for n in range(1, len(variables) + 1)}
    return Wanted((*variables, *numbers), numbers)


def _printed_pairs(given: Any, study: ExperimentSpec) -> list[Pair]:
    """Read the key `input_correlations`, where it is a matrix in a file or a DataFrame."""
    if isinstance(given, str | Path):
        path = study.folder / user_path(given)
        records, separator = read_records(path, _matrix_columns(study.variables), MOST_COLUMNS)
        if separator == delimited.WIDE_GAPS:  # A minus sign takes the place of one of two spaces.
            records = [
                (n, [p for cell in cells for p in _JOINED.split(cell)]) for n, cells in records
            ]
        return _matrix_pairs(records, study.variables, str(path))
    if not hasattr(given, "itertuples"):
        raise study.error("input_correlations", "expected pairs like [[age, bmi, 0.21]], or a file")
    rows = [["", *given.columns], *given.itertuples()]
    records = [(line, [str(cell) for cell in row]) for line, row in enumerate(rows)]
    return _matrix_pairs(records, study.variables, f"{study.source}: input_correlations")


def _variables_of(entry: InputSpec, texts: Sequence[str]) -> list[Floats]:
    """Convert one input's cells in the other cohort to the model's variables, NaN where missing.

    Raises:
        ValueError: If a cell is no number, or is not one of the input's levels or categories.
    """

    def spelling(text: str) -> float | str:
        """A cell's number if it is one, or else its text without case or spaces."""
        return float(number) if (number := plain_number(text)) else loosely(text)

    categories = [spelling(label) for label in entry.categories or ()]

    def value(text: str) -> float:
        """One cell as a number, or as the index of its category."""
        found = spelling(text)
        if found in categories:
            return categories.index(found)
        if _MISSING.fullmatch(text):
            return math.nan
        if categories:
            raise ValueError(f"{brief(text)} is not one of {quoted(list(entry.categories or ()))}")
        number = _FLAGS.get(found) if isinstance(found, str) else found
        if number is None:
            raise ValueError(f"{brief(text)} is not a number")
        if entry.levels and len(entry.levels) == 2 and number not in entry.levels:
            cause = f"is not {entry.levels[0]:g} or {entry.levels[1]:g}; code it as the paper did"
            raise ValueError(f"{brief(text)} {cause}")
        return number

    known = {text: value(text) for text in dict.fromkeys(texts)}
    values = np.array([known[text] for text in texts], float)
    indicators = [np.where(np.isnan(values), np.nan, values == k) for k in range(len(categories))]
    return indicators or [values]


def _cells_of_file(path: Path, names: list[str]) -> dict[str, list[str]]:
    """Read the columns `names` of a table of subjects, with each number spelt as Python does."""
    table = read_table(path, names, most_rows=MOST_SIMILAR_SUBJECTS)
    if misfit := next((row for row in table.rows if row.misfit), None):
        raise misfit.error("", misfit.misfit)
    columns = {}
    for name in filter(table.has, names):
        texts = [row.text(name) for row in table.rows]
        numbers = {
            text: repr(row.number(name).value)
            for text, row in dict(zip(texts, table.rows, strict=True)).items()
            if re.fullmatch(r"[-+−]?[\d.,' ]*\d[\d.,]*([eE][-+]?\d+)?", text)
        }
        columns[name] = [numbers.get(text, text) for text in texts]
    return columns


def _cells_of_mapping(given: Any, names: list[str], source: str) -> dict[str, list[str]]:
    """Take the columns `names` from a DataFrame or a mapping of subjects, as text."""
    if not (isinstance(given, Mapping) or hasattr(given, "columns")):
        raise InputError(f"{source}: expected a file, a DataFrame, or each input's list of values")
    keys, columns = list(given), {}
    for name in names:
        for position in Wanted(names).positions([str(key) for key in keys], name)[:1]:
            if np.ndim(column := given[keys[position]]) != 1:
                raise InputError(f"{source}: {name}: expected one list of values")
            columns[name] = [str(cell).strip() for cell in column]
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(f"{source}: the lists of values differ in length: {sorted(lengths)}")
    return columns


def _pearson(first: Floats, second: Floats) -> tuple[float, int]:
    """The correlation of two variables over the subjects who have both, and their number.

    It is NaN if those subjects are too few, or are all alike in one of the variables.
    """
    both = np.array([first, second])[:, ~np.isnan(first + second)]
    if both.shape[1] < LEAST_SIMILAR_SUBJECTS or not np.ptp(both, axis=1).all():
        return math.nan, 0
    return float(np.corrcoef(both)[0, 1]), both.shape[1]


def _similar_correlations(given: Any, study: ExperimentSpec) -> dict[str, Any]:
    """Reduce the rows of `similar_subjects` to their number, and their inputs' correlations."""
    names, source = list(study.inputs), f"{study.source}: similar_subjects"
    if isinstance(given, str | Path):
        path = study.folder / user_path(given)
        cells, source = _cells_of_file(path, names), str(path)
    else:
        cells = _cells_of_mapping(given, names, source)
    variables = []  # each is an input, one of its variables, and that variable's values
    for name, texts in cells.items():
        try:
            columns = _variables_of(study.inputs[name], texts)
        except ValueError as error:
            raise InputError(f"{source}: column {name!r}: {error}") from None
        own = zip(study.inputs[name].variables(name), columns, strict=True)
        variables += [(name, variable, values) for variable, values in own]
    pairs, counts = [], []
    for (name, first, x), (other, second, y) in combinations(variables, 2):
        value, count = _pearson(x, y) if name != other else (math.nan, 0)
        if count:
            pairs.append([first, second, f"{value:.4f}"])
            counts.append(count)
    if not pairs:
        raise InputError(
            f"{source}: needs at least {LEAST_SIMILAR_SUBJECTS} subjects"
            f" who vary in two of {quoted(names)}; it has {quoted(list(cells)) or 'none of them'}"
        )
    return {"subjects": int(np.median(counts)), "pairs": pairs}


def as_pairs(tables: Mapping[str, Any], study: ExperimentSpec) -> dict[str, Any]:
    """Read a study's tables of correlations and of similar subjects, into keys that hold pairs.

    Args:
        tables: The study's keys for which `is_table` holds.
        study: The rest of the study, which names the inputs.
    """
    keys: dict[str, Any] = {}
    if "input_correlations" in tables:
        keys["input_correlations"] = _printed_pairs(tables["input_correlations"], study)
    if "similar_subjects" in tables:
        keys["similar_correlations"] = _similar_correlations(tables["similar_subjects"], study)
    return keys
