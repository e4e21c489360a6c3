"""One line of a regression table, and the parameter that it prints."""

import math
import re
from reprlib import repr as brief
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, model_validator

from datafree.study.documents import Section
from datafree.study.printed import Coverage, Printed, split_ratio
from datafree.support.errors import InputError

MOST_LINES = 1000
REFERENCE = re.compile(
    r"(?i)([01]([.,]0*)?\s*)?[(\[]?\s*(ref(erence|erent)?\.?( group| category)?|base(line)?"
    r"|[-−–—]+)\s*[)\]]?"
)
_INTERCEPT = re.compile(r"(?i)\(?(intercept|constant|const|_cons)\)?")
# An interval may be this many times what its standard error gives: few points widen it through
# Student's t, and a likelihood's profile moves both its ends.
INTERVAL_ROOM = 0.75, 1.7
# A standard error that is rounded by more than this share gives way to a finer t or z.
COARSE = 0.01


def _number(given: Any) -> Any:
    """It stays as it was written, since its digits say how it was rounded."""
    Printed.parse(given)
    return given


Words = Annotated[str, BeforeValidator(lambda given: " ".join(str(given).split()))]
Written = Annotated[Any, PlainValidator(_number, float | str)]
Count = Annotated[int, Field(ge=0)]


def _overlap(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return max(first[0], second[0]) <= min(first[1], second[1])


def log_ends(number: Any) -> tuple[float, float]:
    low, high = (math.log(max(end, 1e-300)) for end in Printed.parse(number).ends)
    return low, high


def gives_test(estimate: tuple[float, float], standard_error: Any, test: Any) -> bool:
    """Whether test × standard error can be the estimate. Some print a test without its sign."""
    bar, size = Printed.parse(standard_error), Printed.parse(test)
    least = max(abs(size.value) - size.rounding, 0) * max(bar.ends[0], 0) * 0.99
    most = (abs(size.value) + size.rounding) * bar.ends[1] * 1.01
    return _overlap(estimate, (-most, -least)) or (
        size.value >= 0 and _overlap(estimate, (least, most))
    )


def _looseness(number: Any) -> float:
    printed = Printed.parse(number)
    return printed.rounding / abs(printed.value) if printed.value else math.inf


class Line(Section):
    term: Words
    level: Words | None = None
    dose: float | None = None
    n: Count | None = None
    events: Count | None = None
    controls: Count | None = None
    person_time: Annotated[float, Field(gt=0)] | None = None
    ratio: Written | None = None
    estimate: Written | None = None
    standard_error: Written | None = None
    low: Written | None = None
    high: Written | None = None
    t: Written | None = None
    z: Written | None = None
    p_value: float | str | None = None
    mean: Written | None = None
    sd: Written | None = None
    median: Written | None = None
    quartiles: tuple[Written, Written] | None = None

    _place: str = PrivateAttr("")

    @model_validator(mode="before")
    @classmethod
    def _notations(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys = {
            key: item
            for key, item in given.items()
            if key in ("term", "level") or not REFERENCE.fullmatch(str(item).strip())
        }
        ratio, interval = split_ratio(keys.get("ratio"))
        if interval and (keys.get("low") or keys.get("high")):
            raise ValueError("has an interval in `ratio` and in `low` and `high`; give one")
        return (
            keys | {"ratio": ratio, "low": interval[0], "high": interval[1]} if interval else keys
        )

    def at(self, place: str, **changes: Any) -> Self:
        """A copy that messages name by `place`."""
        line = self.model_copy(update=changes)
        line._place = place or self._place
        return line

    def error(self, cause: str) -> InputError:
        words = " ".join(filter(None, (self.term, self.level)))
        return InputError(f"{self._place}: {brief(words)}: {cause}")

    @property
    def subjects(self) -> int | None:
        if self.n is None and self.controls is not None and self.events is not None:
            return self.events + self.controls
        return self.n

    @property
    def test(self) -> Any:
        return self.z if self.t is None else self.t

    @property
    def is_intercept(self) -> bool:
        return bool(_INTERCEPT.fullmatch(self.term))

    @property
    def is_reference(self) -> bool:
        """It has no effect and no bar. A p value beside it is that of the whole term."""
        pairs = [(self.ratio, 1), (self.estimate, 0), (self.standard_error, 0)]
        pairs += [(self.low, 1), (self.high, 1)]
        is_null = all(cell is None or Printed.parse(cell).value == null for cell, null in pairs)
        return is_null and self.test is None

    @property
    def _effect(self) -> tuple[float, float]:
        """The least and the most that the coefficient can be."""
        return log_ends(self.ratio) if self.estimate is None else Printed.parse(self.estimate).ends

    @property
    def _has_ratio_interval(self) -> bool:
        if self.ratio is None or self.low is None:
            return False
        low, ratio, high = (Printed.parse(cell).value for cell in (self.low, self.ratio, self.high))
        return self.estimate is None or 0 <= low <= ratio <= high

    def check(self, coverage: Coverage | None) -> None:
        """Numbers that say one thing twice must agree, or a column was misread."""
        if (self.low is None) != (self.high is None):
            raise self.error("has only one end of its interval")
        if self.estimate is None and self.ratio is None:
            raise self.error(
                "has no `estimate` or `ratio`; if none was printed, use `adjusted_for`"
            )
        if self.ratio is not None and not _overlap(self._effect, log_ends(self.ratio)):
            raise self.error(f"the ratio {self.ratio} is not exp({self.estimate})")
        if self.low is not None:
            ends = log_ends if self._has_ratio_interval else lambda end: Printed.parse(end).ends
            low, high = ends(self.low), ends(self.high)
            if not (low[0] < high[1] and _overlap(self._effect, (low[0], high[1]))):
                raise self.error(f"{self.low} to {self.high} does not hold the estimate")
        if self.standard_error is None or (self.estimate is None and self._has_ratio_interval):
            return
        bar = f"the standard error {self.standard_error}"
        if self.test is not None and not gives_test(self._effect, self.standard_error, self.test):
            raise self.error(f"the estimate over {bar} is not {self.test}")
        if self.estimate is None and self.test is None:
            raise self.error(
                f"{bar} may be the ratio's or its logarithm's; give the interval, z or `estimate`"
            )
        if self.low is not None and coverage:
            least, most = (
                2 * coverage.multiplier() * end * room
                for end, room in zip(
                    Printed.parse(self.standard_error).ends, INTERVAL_ROOM, strict=True
                )
            )
            if not _overlap((high[0] - low[1], high[1] - low[0]), (least, most)):
                raise self.error(f"{bar} does not give the interval {self.low} to {self.high}")

    def parameter(self) -> dict[str, Any]:
        """Its keys under `parameters`, with the bar that says most."""
        value = {"ratio": self.ratio} if self.estimate is None else {"value": self.estimate}
        test = {key: cell for key in ("t", "z") if (cell := getattr(self, key)) is not None}
        if self._has_ratio_interval and None in (self.estimate, self.standard_error):
            return {"ratio": self.ratio, "interval": [self.low, self.high]}
        if self.standard_error is not None:
            by_test = _looseness(self.test) + _looseness(*value.values()) if test else math.inf
            is_coarse = max(by_test, COARSE) < _looseness(self.standard_error)
            return value | (test if is_coarse else {"standard_error": self.standard_error})
        if self.low is not None:
            return value | {"interval": [self.low, self.high]}
        return value | (test or ({} if self.p_value is None else {"p_value": self.p_value}))


class RegressionTable(Section):
    shorthand = str | list[Line]

    file: str | None = None
    columns: dict[str, Words] = Field(default={})  # our name for a column: its header or number
    rows: Annotated[list[Line], Field(max_length=MOST_LINES)] = Field(default=[])

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, list | str):
            given = {"rows" if isinstance(given, list) else "file": given}
        table = validate(given)
        if bool(table.file) == bool(table.rows):
            raise ValueError("expected a file's name, or a list of rows")
        return table
