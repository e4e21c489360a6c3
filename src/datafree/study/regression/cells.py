"""The numbers in one cell of a table, such as `1.29 (1.08–1.53)*`, and how they are arranged."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from datafree.study.printed import MINUS_SIGNS, plain_number
from datafree.study.regression.vocabulary import MARKS, REFERENCE
from datafree.study.tables.sheets import Numeric

LONGEST_NUMBERS = 100

# A footnote's mark after a number, as in `1.29^a` and `(1.1-1.5) b,c`; but no power of ten.
_FOOTNOTES = re.compile(
    r"(?<=[\d)\]])(?<![x×] 10)(?<![x×]10) ?(\^[\w,]*|[a-h](, ?[a-h])*(?!\S))|[#$]"
)
# A cell with no estimate: `NA`, `n.s.`, `...`, `not estimable`, `p < 0.01`, or nothing at all.
_NOTHING = re.compile(
    r"\(?p\b.{0,16}[=<>].*|n/?[aes]\.?|n\.[as]\.?|nr|nan|[a-h]|\(?\.+\)?|…|··|dropped|not \w+|"
)
# A p value within a cell: `, p = 0.004`, `(p<0.001`, or a bare `0.004` after a closing bracket.
_P_VALUE = re.compile(
    r"(?:[,;(]? ?\bp ?=?|(?<=[)\]]),?(?= ?[<>]? ?0?\.\d+$)) ?([<>≤]? ?\d*\.?\d+(?:e-\d+)?)"
)
# One number. A dash straight after another number, as in `1.08-1.53`, is not its sign.
_NUMBER = re.compile(r"(?:(?<![\d.%])(?<![\d.] (?=- ))- ?)?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
# All that may stand between and around the numbers of a cell.
_BETWEEN = re.compile(r"to|[\s()\[\],;:/±+%~=-]|^[<>≤≥]|\.$")
# `12,345,678` and `12 345`, once `format` has put in the separator of thousands.
_GROUPED = r"(?<![\d.,])[1-9]\d{{0,2}}([{}'’ ])\d{{3}}(\1\d{{3}})*(?!\d)"


class Form(Enum):
    """How a cell is written."""

    BLANK = auto()
    DASH = auto()
    REFERENCE = auto()  # 1.00 (ref)
    TEXT = auto()  # anything that is not only numbers
    SINGLE = auto()  # 1.29
    PAIR = auto()  # 1.08–1.53
    WITH_ERROR = auto()  # 0.25 (0.09), or 0.25 ± 0.09
    WITH_INTERVAL = auto()  # 1.29 (1.08–1.53), or 0.25 (0.09) [0.08, 0.43]
    FRACTION = auto()  # 29/386


NUMERIC = (Form.SINGLE, Form.PAIR, Form.WITH_ERROR, Form.WITH_INTERVAL, Form.FRACTION)


class Cell(NamedTuple):
    """One cell of a table: how it is written, and its numbers.

    They keep their digits, which say how they were rounded.
    """

    form: Form
    numbers: tuple[str, ...] = ()
    p_value: str | None = None  # as in `1.29 (1.08–1.53, p = 0.004)`

    @property
    def values(self) -> list[float]:
        return [float(number) for number in self.numbers]


def has_unclear_sign(text: str) -> bool:
    """Whether a number is written as accounts write a negative one: `(0.41)` or `0.41-`."""
    return bool(re.fullmatch(r"\([\d.,]+\)|[\d.,]+-", MARKS.sub("", text).strip()))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Whether a printed table's cells use a point or a comma as their decimal mark.

    None if they have only numbers like 1,250, whose comma may mark decimals or thousands.
    """
    texts = (text for text in texts if not re.search("[a-z]{3}", text))
    typed = " | ".join(text for text in texts if not isinstance(text, Numeric))
    # Count numbers like 0.25 and 0,25, but not those like 1.250 and 1,250.
    points = len(re.findall(r"(?<![\d.])(?![1-9]\d{0,2}\.\d{3}\b)\d*[.·]\d", typed))
    commas = len(re.findall(r"(?<![\d.,])(?![1-9]\d{0,2},\d{3}\b)\d+,\d+\b(?!\.)", typed))
    if commas > points:
        return ","
    return "." if re.search(r"[.·]\d", typed) or not re.search(r"\d,\d", typed) else None


def _with_decimal_points(text: str, mark: str) -> str:
    """The text without separators of thousands, and with a point for the decimal `mark`."""
    grouped = _GROUPED.format("," if mark == "." else ".")
    text = re.sub(grouped, lambda found: found[0].replace(found[1], ""), text)
    if mark == ",":
        return re.sub(r"(?<![\d.])(\d*),(\d+)", r"\1.\2", text)
    return re.sub(r" ?· ?(?=\d)", ".", text)


def _form_of(text: str, count: int) -> Form:
    """Classify a table's cell of `count` numbers by the signs between them.

    For example, `1.08–1.53` is a pair, `0.25 (0.09)` an estimate with its error, and `29/386` a
    fraction.
    """
    if "/" in text and count in (2, 3):
        return Form.FRACTION
    if count == 2:
        return Form.WITH_ERROR if re.search(r"[\d%] ?[(\[±]", text) else Form.PAIR
    return {1: Form.SINGLE, 3: Form.WITH_INTERVAL, 4: Form.WITH_INTERVAL}.get(count, Form.TEXT)


@lru_cache(maxsize=2**14, typed=True)
def read_cell(written: str, mark: str | None = None) -> Cell:
    """Parse one cell of a printed table into its form, its numbers and any p value.

    The form says whether it is, say, an estimate with an interval, a reference's mark or text.
    Stars and footnote marks are ignored. `mark` is the table's decimal mark, if that is known.
    """
    if len(written.strip()) > LONGEST_NUMBERS:
        return Cell(Form.TEXT)
    text = MARKS.sub("", written).translate(MINUS_SIGNS).replace("—", "-").replace("+/-", "±")
    text = " ".join(_FOOTNOTES.sub("", text.lower()).split())
    # The second pattern matches `1.00 (-)` and `1 (n/a)`.
    if REFERENCE.fullmatch(text) or re.fullmatch(r"[01]([.,]0*)? ?[(\[]([-., ]+|n/?a)[)\]]", text):
        return Cell(Form.REFERENCE)
    if re.fullmatch(r"\(?[-_]+\)?", text):
        return Cell(Form.DASH)
    if _NOTHING.fullmatch(text):
        found = _P_VALUE.fullmatch(text.strip("()"))
        return Cell(Form.BLANK, (), found[1].replace(" ", "") if found else None)
    if not isinstance(written, Numeric):
        mark = mark or decimal_mark([text]) or "."
        text = _with_decimal_points(re.sub(r"\d\d ?% ?ci\b", "", text), mark)
    p_value = found[1].replace(" ", "") if (found := _P_VALUE.search(text)) else None
    text = _P_VALUE.sub("", text).strip()
    text = plain_number(text) or text
    numbers = [number.replace(" ", "") for number in _NUMBER.findall(text)]
    is_garbled = re.search(r"\.\d*\.|\de$", text) or _BETWEEN.sub("", _NUMBER.sub("", text))
    if is_garbled or any(abs(float(number)) > 1e100 for number in numbers):
        return Cell(Form.TEXT, tuple(numbers[:1]) if _NUMBER.match(text) else ())
    if re.search(r"\d -\.?\d[\d.]*\W*$", text) and float(numbers[-1]) < float(numbers[-2]):
        numbers[-1] = numbers[-1][1:]  # In `1.21 –2.65` the dash is no minus sign.
    if len(numbers) == 1 and text[0] in "<>≤≥":
        p_value = text[0] + numbers[0]
    return Cell(_form_of(text, len(numbers)), tuple(numbers), p_value)
