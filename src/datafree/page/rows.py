"""A form as rows of fields, and the row beside which each of the library's faults belongs."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from datafree.support.errors import Fault

# The way to one value in a study's nested keys, such as ("inputs", "x", "range", 0).
Key = tuple[str | int, ...]
# All that the user has typed or chosen, where it differs from a field's default.
Typed = dict[Key, str]


def dotted(key: Key) -> str:
    """A key as the library's messages spell it, such as `inputs.x.range.0`."""
    return ".".join(map(str, key))


class Field(NamedTuple):
    """One thing to type or to choose."""

    key: Key
    label: str
    kind: Literal["line", "text", "list", "radio"] = "line"
    options: tuple[tuple[str, str], ...] = ()  # each value with its words
    default: str = ""
    example: str = ""

    @property
    def place(self) -> str:
        return dotted(self.key)

    def value(self, typed: Typed) -> str:
        return typed.get(self.key, self.default)


class Row(NamedTuple):
    """One line of a form: some words, and then some fields."""

    style: Literal["heading", "aside", "folded", "fields", "header", "cells", "question", "finding"]
    words: str = ""  # Of a folded row, only their first line shows until it is opened.
    fields: tuple[Field, ...] = ()
    places: tuple[str, ...] = ()  # of faults that belong here, besides those of its fields
    owner: str = ""  # tells it from a row that looks the same, since equal rows are shown once


def fields(*several: Field, words: str = "") -> Row:
    return Row("fields", words, several)


def _likeness(first: str, second: str) -> int:
    """How many parts two dotted places share, if that is two or more, or all of one; else 0."""
    pairs = list(zip(first.split("."), second.split("."), strict=False))
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    return shared if shared >= min(2, len(pairs)) else 0


def rows_of(fault: Fault, rows: Sequence[Row]) -> list[Row]:
    """The rows that a fault is about: by its line of a table, by its key, or else by its source."""

    def likeness(place: str, row: Row) -> int:
        own = [*row.places, *(field.place for field in row.fields)]
        return max((_likeness(place, each) for each in own), default=0)

    source = fault.source.rpartition(": ")[2]  # without the name of the study's file
    for place in [f"{source}.{fault.line}"] if fault.line else [fault.field, source]:
        if likeness(place, best := max(rows, key=lambda row: likeness(place, row))):
            return [row for row in rows if fault.line and place in row.places] or [best]
    return []


def fields_at_fault(faults: Iterable[Fault], row: Row) -> list[Field]:
    """Those of a row's fields that the `faults` name, themselves or by a key above them."""
    named = tuple(f"{fault.field}." for fault in faults)
    return [field for field in row.fields if f"{field.place}.".startswith(named)]


def in_words(fault: Fault, row: Row | None) -> str:
    """A fault's message for the page, with its field's label in place of its key and its file."""
    if row and len(named := fields_at_fault([fault], row)) == 1:
        return f"{named[0].label}: {fault.cause}"
    return fault.cause if row and fault.field in row.places else str(fault._replace(source=""))
