"""One row of a regression table, and whether its numbers agree with each other."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from reprlib import repr as brief
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    model_validator,
)

from datafree.study.documents import AnyCase, Section, as_list
from datafree.study.printed import Printed, PValue, split_ratio
from datafree.study.profile_intervals import Ends, is_lopsided
from datafree.study.regression.vocabulary import INTERCEPT, REFERENCE
from datafree.support.errors import InputError

MOST_ROWS = 1000
# Half of an interval is so many standard errors, from 90% by a profile to 95% with few points.
SIGMAS = 1.4, 3.4


def _as_written(parse: Callable[[Any], object]) -> PlainValidator:
    """A validator that checks a cell by `parse`, but keeps its text, whose digits matter."""

    def checked(given: Any) -> Any:
        parse(given)
        return given

    return PlainValidator(checked, float | str)


def _as_parameter_keys(given: Any) -> Any:
    """Respell a row's `crude` as a parameter's, where it uses `estimate`, `low` and `high`."""
    if not isinstance(given, dict):
        return given
    if {"estimate", "value"} <= given.keys():
        raise ValueError("has both estimate and value; give one")
    keys = {"value" if key == "estimate" else key: item for key, item in given.items()}
    if {"low", "high"} <= keys.keys() and "interval" not in keys:
        keys["interval"] = [keys.pop("low"), keys.pop("high")]
    return keys


Words = Annotated[str, BeforeValidator(lambda given: " ".join(str(given).split()))]
Written = Annotated[Any, _as_written(Printed.parse)]
Answer = Annotated[str, AnyCase]
Count = Annotated[int, Field(ge=0)]
# One entry of a study's `parameters`, with its numbers as they were written.
ParameterKeys = Mapping[str, str | float | list[Written] | None]


def _is_mark(text: str) -> bool:
    """Whether a regression table's cell only marks the reference level, as `ref` or a dash does."""
    return bool(REFERENCE.fullmatch(text) or re.fullmatch(r"[01.,\s]*[(\[]?[-−–—]+[)\]]?", text))


def _overlap(first: Ends, second: Ends) -> bool:
    """Whether two closed intervals have a point in common."""
    return max(first[0], second[0]) <= min(first[1], second[1])


def log_ends(number: Any) -> Ends:
    """The least and the most that the logarithm of a printed number can be."""
    low, high = Printed.parse(number).log_ends
    return low - 1e-12, high + 1e-12  # for numbers with all the digits of a float


def gives_test(estimate: Ends, standard_error: Any, test: Any) -> bool:
    """Whether a printed t or z agrees with the estimate divided by its standard error.

    Rounding and a further 1% are allowed for. A positive `test` suits an estimate of either sign,
    since some papers drop the sign.
    """
    bar, size = Printed.parse(standard_error), Printed.parse(test)
    least = size.size_ends[0] * max(bar.ends[0], 0) * 0.99
    most = size.size_ends[1] * bar.ends[1] * 1.01
    may_be_positive = size.value >= 0 and _overlap(estimate, (least, most))
    return may_be_positive or _overlap(estimate, (-most, -least))


class CoefficientRow(Section):
    """A term of a regression, or one level of it, with its numbers as they were printed."""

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
    wald: Written | None = None
    p_value: Annotated[Any, _as_written(PValue.parse)] | None = None
    mean: Written | None = None
    sd: Written | None = None
    median: Written | None = None
    quartiles: tuple[Written, Written] | None = None
    # These two are only typed. A file's crude estimates are fits of their own.
    crude: Annotated[Any, PlainValidator(_as_parameter_keys, dict[str, Any] | float | str)] = None
    varies: Annotated[Literal["between", "within", "scheduled"], AnyCase] | None = None

    _source: str = PrivateAttr("")
    _line: int | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _notations(cls, given: Any) -> Any:
        """Normalise a regression table's row before it is validated.

        Cells that only mark a reference level are dropped, a ratio like `2.57 (1.14-5.81)` is split
        into `ratio`, `low` and `high`, and quartiles like `3 to 7` become a pair.
        """
        if not isinstance(given, dict):
            return given
        keys = {
            key: item
            for key, item in given.items()
            if key in ("term", "level") or not _is_mark(str(item).strip())
        }
        if isinstance(keys.get("quartiles"), str):
            keys["quartiles"] = keys["quartiles"].split(" to ")
        ratio, interval = split_ratio(keys.get("ratio"))
        if interval and (keys.get("low") or keys.get("high")):
            raise ValueError("has an interval in `ratio` and in `low` and `high`; give one")
        if interval:
            keys |= {"ratio": ratio, "low": interval[0], "high": interval[1]}
        return keys

    def at(self, source: str, line: int | None = None) -> Self:
        """A copy of this row, whose error messages name this `source` and `line`."""
        row = self.model_copy()
        row._source, row._line = source, line
        return row

    def error(self, cause: str) -> InputError:
        """An error for the user that names this row's place, term and level, and the `cause`."""
        words = " ".join(filter(None, (self.term, self.level)))
        return InputError.at(self._source, "", f"{brief(words)}: {cause}", self._line)

    @property
    def subjects(self) -> int | None:
        """The number of subjects in this row: `n`, or else its events and controls together."""
        if self.n is None and self.controls is not None and self.events is not None:
            return self.events + self.controls
        return self.n

    @property
    def test(self) -> Any:
        """The row's t or z statistic as it was printed, or None if it has neither."""
        return self.z if self.t is None else self.t

    @property
    def is_intercept(self) -> bool:
        return bool(INTERCEPT.fullmatch(self.term))

    @property
    def is_floated(self) -> bool:
        """Whether the row is a reference level with an interval, as in floating absolute risks."""
        return self.ratio is None and self.estimate is None and self.low is not None

    @property
    def is_reference(self) -> bool:
        """Whether the row is a reference level, which has no effect and no bar.

        A p value beside it is that of the whole term.
        """
        pairs = [(self.ratio, 1), (self.estimate, 0), (self.standard_error, 0)]
        pairs += [(self.low, 1), (self.high, 1)]
        is_null = all(cell is None or Printed.parse(cell).value == null for cell, null in pairs)
        # Without a level, 1.00 (1.00–1.00) is a small effect that was rounded.
        has_bar = self.low is not None or self.standard_error is not None
        is_rounded = self.test is not None or (has_bar and not self.level)
        return self.is_floated or (is_null and not is_rounded)

    @property
    def effect(self) -> Ends:
        """The least and the most that the row's coefficient can be, given its printed rounding.

        A printed ratio is taken to its logarithm. If an estimate is printed too, both limit it.
        """
        ends = [log_ends(self.ratio)] if self.ratio is not None else []
        ends += [Printed.parse(self.estimate).ends] if self.estimate is not None else []
        return max((end[0] for end in ends), default=0), min((end[1] for end in ends), default=0)

    @property
    def _has_ratio_interval(self) -> bool:
        """Whether `low` and `high` are the ends of the ratio, and not of its logarithm."""
        if self.ratio is None or self.low is None:
            return self.is_floated
        low, ratio, high = (Printed.parse(cell).value for cell in (self.low, self.ratio, self.high))
        return self.estimate is None or 0 <= low <= ratio <= high

    @property
    def interval(self) -> tuple[Ends, Ends] | None:
        """The row's confidence interval on the coefficient's scale, or None if it has none.

        Each end comes as the least and the most that it can be, given its printed rounding.
        """
        ends = log_ends if self._has_ratio_interval else lambda end: Printed.parse(end).ends
        return None if self.low is None else (ends(self.low), ends(self.high))

    @property
    def half_width(self) -> Ends:
        """The least and the most that the half-width of the coefficient's interval can be.

        The two differ because the interval's ends were rounded. Both are zero if it has none.
        """
        low, high = self.interval or ((0, 0), (0, 0))
        return (high[0] - low[1]) / 2, (high[1] - low[0]) / 2

    @property
    def has_error_of_estimate(self) -> bool:
        """Whether the row's standard error is the coefficient's, and not that of a ratio."""
        if self.standard_error is None or self.estimate is not None:
            return self.standard_error is not None
        has_test = self.test is not None and not self._has_ratio_interval
        return has_test and gives_test(self.effect, self.standard_error, self.test)

    def problem(self) -> str | None:
        """How the row's numbers contradict each other, by a misprint or misreading, if they do."""
        if (self.low is None) != (self.high is None):
            return "has only one end of its interval"
        if self.is_reference and not self.is_floated:
            return None
        if self.estimate is None and self.ratio is None and not self.is_floated:
            return "has no `estimate` or `ratio`; if none was printed, use `adjusted_for`"
        has_only_ratio = self.ratio is not None and self.estimate is None
        if has_only_ratio and Printed.parse(self.ratio).value <= 0:
            return f"a ratio of {self.ratio} has no logarithm"
        if self.effect[0] > self.effect[1]:
            return f"the ratio {self.ratio} is not exp({self.estimate})"
        if self.interval:
            low, high = self.interval
            if not (low[0] < high[1] and _overlap(self.effect, (low[0], high[1]))):
                return f"{self.low} to {self.high} does not hold the estimate"
        if self.standard_error is None:
            return None
        bar = f"the standard error {self.standard_error}"
        if self.estimate is None:
            is_alone = self.low is None and self.test is None and self.p_value is None
            return f"{bar} may be the ratio's or its logarithm's" if is_alone else None
        if self.test is not None and not gives_test(self.effect, self.standard_error, self.test):
            return f"the estimate over {bar} is not {self.test}"
        least, most = Printed.parse(self.standard_error).ends
        if self.interval and not _overlap(self.half_width, (least * SIGMAS[0], most * SIGMAS[1])):
            return f"{bar} does not give the interval {self.low} to {self.high}"
        return None

    def lopsidedness(self) -> str | None:
        """A complaint, if the row's interval is more skewed than a profile likelihood's can be."""
        is_odd = self.interval and is_lopsided(self.effect, *self.interval, bool(self.level))
        return f"{self.low} to {self.high} is too lopsided for its estimate" if is_odd else None

    def best_printed(self) -> ParameterKeys:
        """This row as an entry of a study's `parameters`: its estimate, and its most precise bar.

        A standard error is preferred, then an interval, and then a t, a z or a p value.
        """
        value = {"ratio": self.ratio} if self.estimate is None else {"value": self.estimate}
        if self.has_error_of_estimate:
            return value | {"standard_error": self.standard_error}
        if self.low is not None:
            value = {"ratio": self.ratio} if self._has_ratio_interval else value
            return value | {"interval": [self.low, self.high]}
        tests = [key for key in ("t", "z", "p_value") if getattr(self, key) is not None]
        return value | {key: getattr(self, key) for key in tests[:1]}


# The keys of a row that a file's columns can give.
PRINTED_KEYS = tuple(key for key in CoefficientRow.model_fields if key not in ("crude", "varies"))


def _column_name(name: str) -> str:
    """Check that a name under `columns` is one of the tidy table's."""
    if name not in (names := [*PRINTED_KEYS, "interval"]):
        raise ValueError(f"{name!r} is none of {', '.join(names)}")
    return name


def _joined_lines(given: Any) -> Any:
    """Read a table's `text`, which may be given as a list of its lines."""
    is_lines = isinstance(given, list) and all(isinstance(line, str) for line in given)
    return "\n".join(given) if is_lines else given


ColumnName = Annotated[str, AfterValidator(_column_name)]
# The cells to change in one row, by their columns. An empty one deletes what was read.
Correction = dict[Literal[PRINTED_KEYS], Words]  # type: ignore[valid-type]


class RegressionTable(Section):
    """A study's key `regression`: a printed table and how to read it, or the rows themselves."""

    shorthand = str | list[CoefficientRow]

    file: str | None = None
    text: Annotated[str, BeforeValidator(_joined_lines, str | list[str])] | None = None
    fit: Words | None = None  # the name of one of the table's fits
    answers: dict[int, Annotated[list[Answer], BeforeValidator(as_list)]] = Field(default={})
    corrections: dict[Words, Correction] = Field(default={})  # by `TidyRow.address`
    columns: dict[ColumnName, Words] = Field(default={})  # each with its header or its number
    rows: Annotated[list[CoefficientRow], Field(max_length=MOST_ROWS)] = Field(default=[])

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, given: Any, validate: Any) -> Any:
        """Accept a bare file name or list of rows, and check that just one table is given."""
        if isinstance(given, list | str):
            given = {"rows" if isinstance(given, list) else "file": given}
        table = validate(given)
        if sum(map(bool, (table.file, table.text, table.rows))) != 1:
            raise ValueError("expected a file's name, a table's `text`, or a list of rows")
        if table.rows and table.corrections:
            raise ValueError("`corrections` are for a printed table; change the rows themselves")
        return table

    def example(self, key: str) -> str:
        """How a study adds a `key`, like `fit: Model 2`, to this table, for a message."""
        table = f"file: {Path(self.file).name}" if self.file else "rows: [...]"
        return f"`{key}`" if self.text else f"`regression: {{{table}, {key}}}`"
