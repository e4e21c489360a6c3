"""What a study file says of one input."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from datafree.study.counts import MOST_POINTS
from datafree.study.documents import AnyCase, Section
from datafree.study.parameters import Bar, Number
from datafree.study.printed import Printed

MOST_LEVELS = 1000


def _ordered(ends: tuple[Printed, Printed]) -> tuple[Printed, Printed]:
    low, high = (end.value for end in ends)
    if not low < high:
        raise ValueError(f"the range is reversed or empty: {low:g} is not below {high:g}")
    return ends


class Input(Section):
    range: Annotated[tuple[Number, Number], AfterValidator(_ordered)] | None = None
    values: Annotated[list[float], Field(min_length=1, max_length=MOST_POINTS)] | None = None
    levels: Annotated[list[float], Field(min_length=2, max_length=MOST_LEVELS)] | None = None
    counts: list[PositiveInt] | None = None
    mean: Number | None = None
    sd: Bar | None = None
    spacing: Annotated[Literal["linear", "log"], AnyCase] | None = None

    @property
    def is_located(self) -> bool:
        return bool(self.range or self.values or self.levels or (self.mean and self.sd))

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = [key for key in ("range", "values", "levels") if getattr(self, key)]
        if len(forms) > 1:
            raise ValueError(f"has both {forms[0]} and {forms[1]}; give one")
        if self.spacing == "log" and not (self.range and self.range[0].value > 0):
            raise ValueError("log spacing needs a range above zero")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("a level is listed twice; give each once, with `counts`")
        if self.counts and len(self.counts) != len(self.levels or ()):
            raise ValueError("needs as many `counts` as `levels`")
        return self

    @model_validator(mode="after")
    def _mean_is_inside(self) -> Self:
        span = self.values or self.levels or [end.value for end in self.range or ()]
        if span and self.mean:
            low, high = min(span) - self.mean.rounding, max(span) + self.mean.rounding
            if not low <= self.mean.value <= high:
                raise ValueError(
                    f"the mean, {self.mean.value:g}, is outside {min(span):g} to {max(span):g}"
                )
        return self
