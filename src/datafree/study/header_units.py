"""The units in the headers of a study's tables. None is converted, and none may conflict."""

import re
from collections.abc import Sequence

from datafree.study.printed import Coverage
from datafree.study.schema import ExperimentSpec, TableFile
from datafree.study.tables import Table
from datafree.study.unit_text import one_of, same_unit

# `y (×10³)`, `T/1000` and `y (log)` say that the column does not hold the quantity itself.
_RESCALED = re.compile(r"(?i)^[x×*·]?\s*(10|1e)|\b(ln|log\d*)\b")
_PERCENT = ("%", "percent")


def in_percent(table: Table, name: str, column: dict[str, str]) -> bool:
    """Whether a bar's header makes it a percentage of y. If y is one too, it is y's unit."""
    if table.unit(column[name]).lower() not in _PERCENT:
        return False
    return name == "relative_error" or table.unit(column["y"]).lower() not in _PERCENT


def _model_units(study: ExperimentSpec) -> dict[str, str]:
    """Only a Cantera model knows its units."""
    spec = study.model.cantera
    if spec is None:
        return {}
    return {"T": "K", "y": spec.time_unit} | (
        {"P": spec.pressure_unit} if spec.pressure_unit else {}
    )


def _check_bar(study: ExperimentSpec, table: Table, name: str, column: dict[str, str]) -> None:
    unit = table.unit(column[name])
    if stated := Coverage.in_header(unit):
        if study.error_bars and not stated.is_like(study.error_bars.coverage):
            raise table.error(column[name], f"{unit!r} is not the study's `coverage`")
        return
    if unit in ("", "-") or (name != "factor" and in_percent(table, name, column)):
        return
    is_ratio = name in ("factor", "relative_error")
    y_unit = "" if is_ratio else table.unit(column["y"]) or _model_units(study).get("y", "")
    same = same_unit(unit, y_unit, of_differences=True) if y_unit else None
    if same is False:
        raise table.error(column[name], f"is in {unit!r}, but y is in {y_unit!r}; convert one")
    # Whoever names a header in `columns` has vouched for what we cannot read in it.
    if same or column[name] == table.title(column[name]):
        return
    if is_ratio or y_unit or one_of(unit) is None:
        expected = "a pure number" if is_ratio else "in the unit of y"
        raise table.error(column[name], f"should be {expected}; if it is, drop {unit!r}")


def check_units(
    study: ExperimentSpec,
    spec: TableFile,
    table: Table,
    inputs: list[str],
    bars: Sequence[str] = (),
) -> None:
    column = {name: spec.columns.get(name, name) for name in (*inputs, "y", *bars)}
    for name in (*inputs, "y"):
        unit, needed = table.unit(column[name]), _model_units(study).get(name)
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
    """One model serves both tables."""
    (first_spec, first), (second_spec, second) = files
    for name in (*inputs, "y"):
        column = second_spec.columns.get(name, name)
        expected, unit = first.unit(first_spec.columns.get(name, name)), second.unit(column)
        if expected and unit and same_unit(unit, expected) is False:
            raise second.error(column, f"is in {unit!r}, but in {expected!r} in {first.path.name}")
