"""One cell of the table of fits. Each function raises an `InputError` that names it."""

from collections.abc import Callable
from typing import TypeVar

from datafree.study.printed import Printed
from datafree.study.tables import Row

# What people and programs put in a cell that does not apply.
BLANKS = {"", "-", "–", "—", "na", "n/a", "nan", "none"}

Parsed = TypeVar("Parsed")


def is_given(row: Row, name: str) -> bool:
    return row.text(name).lower() not in BLANKS


def above(row: Row, name: str, least: float = 0.0) -> Printed:
    number = row.number(name)
    if not number.value > least:
        raise row.error(name, f"{row.text(name)!r} must be above {least:g}")
    return number


def parsed(row: Row, name: str, parse: Callable[[str], Parsed]) -> Parsed:
    if not row.text(name):
        raise row.error(name, "is empty")
    try:
        return parse(row.text(name))
    except ValueError as error:
        raise row.error(name, str(error)) from None


def bar_size(row: Row, name: str, of: Printed | None = None) -> Printed:
    """A bar. It may be a percentage of the number `of`."""
    size, in_percent = row.bar(name)
    if not size.value > 0:
        raise row.error(name, f"{row.text(name)!r} must be above 0")
    if not (in_percent or row.table.unit(name) == "%"):
        return size
    if not (of and of.value):
        raise row.error(name, "cannot be a percentage here")
    return Printed(size.value * abs(of.value) / 100, size.rounding * abs(of.value) / 100)
