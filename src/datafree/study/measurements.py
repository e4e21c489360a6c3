"""A study's tables: values with error bars, and raw points that survive."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.study.inputs import MOST_POINTS
from datafree.study.printed import Coverage, Printed
from datafree.study.schema import ExperimentSpec, TableFile
from datafree.study.tables import Row, Table, read_table
from datafree.study.tables.headers import name_and_unit
from datafree.study.units import parse_unit, same_unit
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import user_path

# `y (×10³)`, `T/1000` and `y (log)` say that the column does not hold the quantity itself.
_RESCALED = re.compile(r"(?i)^[x×*·]?\s*(10|1e)|\b(ln|log\d*)\b")
_PERCENT = ("%", "percent")


def in_percent(table: Table, name: str, column: dict[str, str]) -> bool:
    """Whether a table's column of error bars, `name`, is in percent of y, by its header's unit.

    If y is itself in percent, a bar headed % is in y's own unit, unless it is `relative_error`.
    `column` maps our names for the columns to the file's.
    """
    if table.unit(column[name]).lower() not in _PERCENT:
        return False
    return name == "relative_error" or table.unit(column["y"]).lower() not in _PERCENT


def _check_bar(study: ExperimentSpec, table: Table, name: str, column: dict[str, str]) -> None:
    """Check that the unit or the coverage in the header of a column of bars suits the study."""
    unit = table.unit(column[name])
    if stated := Coverage.in_header(unit):
        if study.error_bars and not stated.is_like(study.error_bars.coverage):
            raise table.error(column[name], f"{unit!r} is not the study's `coverage`")
        return
    if unit in ("", "-") or (name != "factor" and in_percent(table, name, column)):
        return
    is_ratio = name in ("factor", "relative_error")
    y_unit = "" if is_ratio else table.unit(column["y"]) or study.model.units.get("y", "")
    same = same_unit(unit, y_unit, of_differences=True) if y_unit else None
    if same is False:
        raise table.error(column[name], f"is in {unit!r}, but y is in {y_unit!r}; convert one")
    # Whoever names a header in `columns` has vouched for what we cannot read in it.
    if same or column[name] == table.title(column[name]):
        return
    if is_ratio or y_unit or parse_unit(unit) is None:
        expected = "a pure number" if is_ratio else "in the unit of y"
        raise table.error(column[name], f"should be {expected}; if it is, drop {unit!r}")


def check_units(
    study: ExperimentSpec,
    spec: TableFile,
    table: Table,
    inputs: list[str],
    bars: Sequence[str] = (),
) -> None:
    """Check the units in a table's headers against those that the model and the study need."""
    column = {name: spec.columns.get(name, name) for name in (*inputs, "y", *bars)}
    for name in (*inputs, "y"):
        unit, needed = table.unit(column[name]), study.model.units.get(name)
        if not unit:
            continue
        vouched = column[name] == table.title(column[name])
        same = same_unit(unit, needed) if needed else None
        if needed and (same is False or (same is None and not vouched)):
            raise table.error(column[name], f"is in {unit!r}, but the model needs {needed!r}")
        if _RESCALED.search(unit) and not vouched:
            raise table.error(
                column[name],
                f"{unit!r} may rescale it; if the model's {name} is this column as it stands,"
                f" write columns: {{{name}: {table.title(column[name])!r}}}",
            )
    for name in bars:
        _check_bar(study, table, name, column)


def check_same_units(inputs: list[str], *files: tuple[TableFile, Table]) -> None:
    """Check that two tables give each input and y in the same unit, as one model serves both."""
    (first_spec, first), (second_spec, second) = files
    for name in (*inputs, "y"):
        column = second_spec.columns.get(name, name)
        expected, unit = first.unit(first_spec.columns.get(name, name)), second.unit(column)
        if expected and unit and same_unit(unit, expected) is False:
            raise second.error(column, f"is in {unit!r}, but in {expected!r} in {first.path.name}")


MOST_BARS = 500
BAR_COLUMNS = (("error",), ("relative_error",), ("factor",), ("error_low", "error_high"))
RESERVED = ("y", "repeats", *(name for form in BAR_COLUMNS for name in form))


class Bar(NamedTuple):
    """One row of error bars."""

    line: int
    x: tuple[float, ...]
    y: Printed
    form: str  # "error", "factor" or "asymmetric"
    low: Printed  # the bar below y, or the factor; zero for a single measurement
    high: Printed
    repeats: int | None
    x_rounding: tuple[float, ...]


class Points(NamedTuple):
    """The raw points that survive of an experiment."""

    x: Floats  # (points, inputs)
    y: Floats


def _open_table(study: ExperimentSpec, key: str, spec: TableFile, inputs: list[str]) -> Table:
    """Read the table of the study's `key`, and check that it has rows, the inputs and y."""
    for name in spec.columns:
        if name not in (*inputs, *RESERVED) and inputs:
            raise study.error(f"{key}.columns", f"{name!r} is not an input or one of {RESERVED}")
    wanted = [spec.columns.get(name, name) for name in (*inputs, *RESERVED)]
    most_rows = MOST_BARS if key == "error_bars" else MOST_POINTS
    table = read_table(study.folder / user_path(spec.file), wanted, most_rows=most_rows)
    table.require(*(spec.columns.get(name, name) for name in (*inputs, "y")))
    if not table.rows:
        raise InputError(f"{table.path}: the table has a header and no rows")
    return table


def input_names(study: ExperimentSpec) -> list[str]:
    """The names of an experiment's inputs.

    They are those of `inputs`; or, where a table of error bars stands in for that key, its columns
    that the model can use.
    """
    if study.inputs or not study.error_bars:
        return list(study.inputs)
    spec = study.error_bars
    table = _open_table(study, "error_bars", spec, [])
    if study.model.formulas:
        words = dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*", " ".join(study.model.formulas)))
        taken = [*study.parameters, *(study.model.ode.states if study.model.ode else ())]
        candidates = [word for word in words if word not in taken]
    else:
        ours = {theirs.lower(): name for name, theirs in spec.columns.items()}
        candidates = [
            ours.get(title.strip().lower(), name_and_unit(title)[0]) for title in table.header
        ]
    names = [
        name
        for name in candidates
        if name and name.lower() not in RESERVED and table.has(spec.columns.get(name, name))
    ]
    if not names:
        raise study.error("inputs", f"is missing, and no column of {spec.file} is in the model")
    return names


def _bar_size(row: Row, name: str, column: dict[str, str], y: Printed) -> Printed:
    """Read one row's bar, in the units of y or as a factor.

    `5%` is relative in any column but a factor's.
    """
    bar, percent = row.bar(column[name])
    if bar.value <= 0:
        raise row.error(column[name], f"a bar must be positive, not {row.text(column[name])}")
    if name == "factor":
        if percent or bar.value <= 1:
            raise row.error(column[name], "a factor must be above 1, and not a percentage")
        return bar
    if percent or in_percent(row.table, name, column):
        scale = abs(y.value) / 100
    elif name == "relative_error" and bar.value >= 1:
        meanings = f"{bar.value:g}% or {100 * bar.value:g}%"
        cause = f"{bar.value:g} is ambiguous; write {meanings}, or put (%) in the header"
        raise row.error(column[name], cause)
    else:
        scale = abs(y.value) if name == "relative_error" else 1.0
    if scale == 0:
        raise row.error(column[name], "a relative bar on y = 0 is zero")
    return Printed(bar.value * scale, bar.rounding * scale)


def read_bars(study: ExperimentSpec, inputs: list[str]) -> list[Bar]:
    """Read and check the rows of an experiment's table of error bars."""
    spec = study.error_bars
    assert spec is not None
    table = _open_table(study, "error_bars", spec, inputs)
    column = {name: spec.columns.get(name, name) for name in (*inputs, *RESERVED)}
    forms = [form for form in BAR_COLUMNS if any(table.has(column[name]) for name in form)]
    if len(forms) > 1:
        raise InputError(f"{table.path}: has both {forms[0][0]!r} and {forms[1][0]!r}; keep one")
    names = forms[0] if forms else ("error",)
    table.require(*(column[name] for name in names))
    if len(names) == 2 and spec.describe == "data":
        raise study.error("error_bars.describe", "asymmetric bars can only describe a fit")
    check_units(study, spec, table, inputs, names)
    form = "asymmetric" if len(names) == 2 else "factor" if names == ("factor",) else "error"

    bars = []
    for row in table.rows:
        at = [row.number(column[name]) for name in inputs]
        y = row.number(column["y"])
        x, x_rounding = tuple(n.value for n in at), tuple(n.rounding for n in at)
        if y.value <= 0 and (form == "factor" or study.noise == "lognormal"):
            raise row.error(column["y"], "must be positive, for a factor or for lognormal noise")
        repeats = None
        if spec.describe == "data" and table.has(column["repeats"]):
            count = row.number(column["repeats"]).value
            if not 1 <= count <= MOST_POINTS or count != math.floor(count):
                raise row.error(column["repeats"], f"{count:g} is not a count of measurements")
            repeats = int(count)
        if repeats == 1:
            sizes = [Printed(1.0 if form == "factor" else 0.0)]
        else:
            sizes = [_bar_size(row, name, column, y) for name in names]
        low, high = sizes[0], sizes[-1]
        bars.append(Bar(row.line, x, y, form, low, high, repeats=repeats, x_rounding=x_rounding))
    return bars


def read_points(study: ExperimentSpec, inputs: list[str]) -> Points:
    """The surviving points, with y as the engine sees it: ln y under lognormal noise."""
    if study.data is None:
        return Points(np.zeros((0, len(inputs))), np.zeros(0))
    table = _open_table(study, "data", study.data, inputs)
    check_units(study, study.data, table, inputs)
    if study.error_bars:
        bars = _open_table(study, "error_bars", study.error_bars, inputs)
        check_same_units(inputs, (study.error_bars, bars), (study.data, table))
    columns = [study.data.columns.get(name, name) for name in (*inputs, "y")]
    values = np.array([[row.number(name).value for name in columns] for row in table.rows])
    x, y = values[:, :-1].copy(), values[:, -1].copy()
    if study.noise != "lognormal":
        return Points(x, y)
    if y.min() <= 0:
        raise table.rows[y.argmin()].error(columns[-1], "must be positive under lognormal noise")
    return Points(x, np.log(y))
