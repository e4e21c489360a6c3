"""Decimal marks: 1,234 and 1.234 are each a decimal in one country and a thousand in another."""

import re
from collections.abc import Iterable

from datafree.study.printed import without_plus_minus
from datafree.study.tables.sheets import Numeric

_AMBIGUOUS = re.compile(r"[-+−–]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+−–]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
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
    texts = {cell for cell in cells if not isinstance(cell, Numeric)}
    return {without_plus_minus(text).rstrip("% ") for text in texts}


def shown_marks(cells: Iterable[str]) -> set[str]:
    return {mark for text in _typed(cells) if (mark := _shown_mark(text))}


def grouping_marks(cells: Iterable[str]) -> set[str]:
    proofs = (text for text in _typed(cells) if not _AMBIGUOUS.fullmatch(text))
    return {grouped[1] for text in proofs if (grouped := _GROUPED.fullmatch(text))}


def has_short_whole_number(cells: Iterable[str]) -> bool:
    """Beside 950, the number 1.200 may well be the next one up."""
    return any(_WHOLE.fullmatch(cell.strip()) for cell in cells)


def ambiguous_mark(text: str) -> str | None:
    match = _AMBIGUOUS.fullmatch(text)
    return match[1] if match else None


def with_decimal_point(text: str) -> str:
    """Without separators of thousands. An ambiguous mark is taken as a decimal one."""
    if not _AMBIGUOUS.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")
