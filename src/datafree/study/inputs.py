"""What a study file says of its inputs, and of the number of points."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PositiveFloat,
    model_validator,
)

from datafree.study.documents import AnyCase, Section
from datafree.study.parameters import Bar, Number
from datafree.study.printed import Printed, is_percentage

MOST_POINTS = 20_000  # that are listed, or that a data set is made of
MOST_SUBJECTS = 10**9

Count = Annotated[int, Field(ge=1, le=MOST_SUBJECTS)]


class CountDistribution(Section):
    """The distribution of the number of points.

    It is uniform on `range` unless a `beta` shapes it; or `poisson` with this mean; or given by
    `weights` for each count.
    """

    shorthand = Count | tuple[Count, Count] | dict[Count, PositiveFloat]

    range: tuple[Count, Count] | None = None
    beta: tuple[PositiveFloat, PositiveFloat] | None = None
    poisson: Annotated[float, Field(gt=0, le=MOST_POINTS / 2)] | None = None
    weights: dict[Count, PositiveFloat] | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, given: Any, validate: Any) -> Any:
        """Accept a bare count, a `[low, high]` range, or a mapping from counts to weights."""
        if isinstance(given, list | tuple):
            given = {"range": given}
        elif isinstance(given, dict) and given and all(str(key).isdecimal() for key in given):
            given = {"weights": given}
        elif not isinstance(given, dict | CountDistribution):
            if not str(given).isdecimal() or not 1 <= int(given) <= MOST_SUBJECTS:
                raise ValueError(
                    f"{given!r} is not a count from 1 to {MOST_SUBJECTS:,}, a range or a"
                    " distribution"
                )
            given = {"range": [given, given]}
        return validate(given)

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        """Check that the distribution is given in exactly one form."""
        forms = [self.range, self.poisson, self.weights]
        if sum(bool(form) for form in forms) != 1 or (self.beta and not self.range):
            raise ValueError("give a range (with a beta, if you like), a poisson mean, or weights")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError(f"the range is reversed: {self.range[0]} is above {self.range[1]}")
        return self

    @property
    def least(self) -> int | None:
        """The smallest count that the user wrote down."""
        return self.range[0] if self.range else min(self.weights) if self.weights else None

    @property
    def most(self) -> int:
        """The largest count that the user wrote down; zero for a Poisson distribution."""
        return self.range[1] if self.range else max(self.weights or [0])

    def probabilities(self) -> dict[int, float]:
        """The probability of each count, without negligible ones. A very wide range is thinned."""
        from scipy.special import betainc, pdtr

        if self.weights:
            counts, masses = map(np.array, zip(*sorted(self.weights.items()), strict=True))
        elif self.range:
            low, high = self.range
            counts = np.arange(low, high + 1, 1 + (high - low) // MOST_POINTS)
            masses = np.diff(betainc(*(self.beta or (1, 1)), np.linspace(0, 1, len(counts) + 1)))
        else:
            counts = np.arange(1, MOST_POINTS + 1)
            masses = np.diff(pdtr(np.arange(MOST_POINTS + 1), self.poisson))
        masses = masses / masses.sum()
        return {int(n): float(mass) for n, mass in zip(counts, masses, strict=True) if mass > 1e-9}


MOST_LEVELS = 1000
End = TypeVar("End", float, Printed)


def rising_range(ends: tuple[End, End]) -> tuple[End, End]:
    """Check that a range's first end is below its second."""
    low, high = (end.value if isinstance(end, Printed) else end for end in ends)
    if not low < high:
        raise ValueError(f"the range is reversed or empty: {low:g} is not below {high:g}")
    return ends


class Frequency(NamedTuple):
    """How many subjects had a level or an event: a count, or a percentage."""

    number: Printed
    is_percentage: bool

    @classmethod
    def parse(cls, text: Any) -> "Frequency":
        """Read a count like `25`, or a percentage like `12.5%`."""
        if isinstance(text, Frequency):
            return text
        number = Printed.parse(str(text).strip().removesuffix("%").strip())
        if number.value < 0 or not (is_percentage(text) or number.value.is_integer()):
            raise ValueError(f"{text!r} is not a count, or a percentage like 12.5%")
        return cls(number, is_percentage(text))


WrittenFrequency = Annotated[Frequency, PlainValidator(Frequency.parse, int | str)]


def _categories_as_mapping(given: Any) -> Any:
    """An input's `categories` as a mapping from name to count. A list of names has no counts."""
    if isinstance(given, list | tuple):
        if len(set(map(str, given))) < len(given):
            raise ValueError("a category is listed twice")
        return dict.fromkeys(map(str, given))
    return {str(name): item for name, item in given.items()} if isinstance(given, dict) else given


def variable_name(*words: str) -> str:
    """What a formula calls a category: `race` and `non-white` give `race_non_white`."""
    return re.sub(r"\W", "_", "_".join(words))


class InputSummaries(Section):
    """The descriptive statistics of one input, as a line of a paper's first table gives them."""

    counts: list[WrittenFrequency] | None = None
    categories: (
        Annotated[
            dict[str, WrittenFrequency | None],
            Field(min_length=2, max_length=MOST_LEVELS),
            BeforeValidator(_categories_as_mapping, list[str] | dict[str, int | str]),
        ]
        | None
    ) = None
    mean: Number | None = None
    sd: Bar | None = None
    median: Number | None = None
    quartiles: tuple[Number, Number] | None = None

    @property
    def frequencies(self) -> list[Frequency]:
        """The count or percentage of each level or category. Empty if none were given."""
        return self.counts or [each for each in (self.categories or {}).values() if each]

    @property
    def total(self) -> int | None:
        """The number of subjects in all an input's levels; None unless they have counts."""
        if not self.frequencies or self.frequencies[0].is_percentage:
            return None
        return int(sum(each.number.value for each in self.frequencies))

    @property
    def proportions(self) -> list[Printed]:
        """The fraction of the subjects at each level, with its rounding. Counts are exact."""
        whole = sum(each.number.value for each in self.frequencies)
        return [
            Printed(number.value / whole, number.rounding / whole if in_percent else 0.0)
            for number, in_percent in self.frequencies
        ]

    @model_validator(mode="after")
    def _frequencies_make_a_whole(self) -> Self:
        """Check that the levels all have counts, or all have percentages that add up to 100."""
        frequencies = self.frequencies
        if self.categories and 0 < len(frequencies) < len(self.categories):
            raise ValueError("give every category a count, or none")
        if len({each.is_percentage for each in frequencies}) > 1:
            raise ValueError("give counts or percentages, not both")
        whole = sum(each.number.value for each in frequencies)
        if frequencies and not whole:
            raise ValueError("the counts are all zero")
        if whole > MOST_SUBJECTS:
            limit = f"at most {MOST_SUBJECTS:,} subjects are supported"
            raise ValueError(f"the counts add up to {whole:,.0f}; {limit}")
        rounding = sum(each.number.rounding for each in frequencies)
        if frequencies and self.total is None and abs(whole - 100) > rounding + 1e-9:
            raise ValueError(f"the percentages add up to {whole:g}, not to 100")
        return self

    @model_validator(mode="after")
    def _quartiles_rise(self) -> Self:
        """Check that an input's lower quartile, median and upper quartile are in order."""
        low, high = self.quartiles or (None, None)
        numbers = [number.value for number in (low, self.median, high) if number]
        if numbers != sorted(numbers):
            raise ValueError("the quartiles are reversed, or do not hold the median")
        return self


class InputSpec(InputSummaries):
    """What is known of one input: its range, values, levels or categories, and its summaries."""

    range: Annotated[tuple[Number, Number], AfterValidator(rising_range)] | None = None
    values: Annotated[list[float], Field(min_length=1, max_length=MOST_POINTS)] | None = None
    levels: Annotated[list[float], Field(min_length=2, max_length=MOST_LEVELS)] | None = None
    spacing: Annotated[Literal["linear", "log"], AnyCase] | None = None
    ordered: bool = False
    doses: list[float] | None = None  # one for each category
    among_events: InputSummaries | None = None
    varies: Annotated[Literal["between", "within", "scheduled"], AnyCase] | None = None
    label: str | None = None

    @property
    def is_located(self) -> bool:
        """Whether the study says where the input lies: by its values, or its centre and spread."""
        has_spread = (self.mean and self.sd) or self.quartiles
        return bool(self.range or self.values or self.levels or self.categories or has_spread)

    def variables(self, name: str) -> list[str]:
        """The names by which formulas refer to the input `name`: itself, or one per category."""
        return [variable_name(name, each) for each in self.categories or ()] or [name]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        """Check that the input's values are given in one form, and that the other keys suit it."""
        forms = [key for key in ("range", "values", "levels", "categories") if getattr(self, key)]
        if len(forms) > 1:
            raise ValueError(f"has both {forms[0]} and {forms[1]}; give one")
        if self.spacing == "log" and not (self.range and self.range[0].value > 0):
            raise ValueError("log spacing needs a range above zero")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("a level is listed twice; give each once, with `counts`")
        if self.counts and len(self.counts) != len(self.levels or ()):
            raise ValueError("needs as many `counts` as `levels`")
        if not all(each.number.value for each in self.frequencies):
            raise ValueError("a level has a count of zero; leave it out")
        if self.quartiles and len({each.value for each in self.quartiles}) == 1 and not self.sd:
            raise ValueError("equal quartiles give no spread; add a `mean` and `sd`, or `levels`")
        return self

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        """Check that the keys which go with `categories` agree with them."""
        if (self.ordered or self.doses) and not self.categories:
            raise ValueError("`ordered` and `doses` go only with `categories`")
        if self.doses and len(self.doses) != len(self.categories or ()):
            raise ValueError("needs as many `doses` as `categories`")
        if self.categories and (self.mean or self.sd or self.median or self.quartiles):
            raise ValueError("categories have counts, and no mean, sd, median or quartiles")
        if self.categories and len(set(self.variables(""))) < len(self.categories):
            raise ValueError("two categories differ only in signs that a formula writes as _")
        among = self.among_events
        if among and among.categories and among.categories.keys() != (self.categories or {}).keys():
            raise ValueError("among_events: has other `categories` than the input itself")
        levels = self.levels or self.categories or ()
        if among and among.counts and len(among.counts) != len(levels):
            raise ValueError("among_events: needs as many `counts` as the input has levels")
        return self

    @model_validator(mode="after")
    def _middle_is_inside(self) -> Self:
        """Check that the mean, the median and the quartiles lie within the input's range."""
        span = self.values or self.levels or [end.value for end in self.range or ()]
        if not span:
            return self
        low, high = min(span), max(span)
        numbers = [("mean", self.mean), ("median", self.median)]
        numbers += [("quartile", number) for number in self.quartiles or ()]
        for name, number in numbers:
            if number and not low - number.rounding <= number.value <= high + number.rounding:
                raise ValueError(f"the {name}, {number.value:g}, is outside {low:g} to {high:g}")
        return self
