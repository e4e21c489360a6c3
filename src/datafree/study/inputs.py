"""What a study file says of its inputs, and of the number of points."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from datafree.study.documents import AnyCase, Section
from datafree.study.parameters import Bar, Number
from datafree.study.printed import Printed

MOST_POINTS = 20_000

Count = Annotated[int, Field(ge=1, le=MOST_POINTS)]


class Counts(Section):
    """Uniform on `range` unless a `beta` shapes it; or `poisson`; or `weights` by count."""

    shorthand = Count | tuple[Count, Count] | dict[Count, PositiveFloat]

    range: tuple[Count, Count] | None = None
    beta: tuple[PositiveFloat, PositiveFloat] | None = None
    poisson: Annotated[float, Field(gt=0, le=MOST_POINTS / 2)] | None = None
    weights: dict[Count, PositiveFloat] | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _shorthands(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, list | tuple):
            given = {"range": given}
        elif isinstance(given, dict) and given and all(str(key).isdecimal() for key in given):
            given = {"weights": given}
        elif not isinstance(given, dict | Counts):
            if not str(given).isdecimal() or not 1 <= int(given) <= MOST_POINTS:
                raise ValueError(
                    f"{given!r} is not a count from 1 to {MOST_POINTS}, a range or a distribution"
                )
            given = {"range": [given, given]}
        return validate(given)

    @model_validator(mode="after")
    def _one_form(self) -> Self:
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

    def probabilities(self) -> dict[int, float]:
        from scipy.special import betainc, pdtr

        if self.weights:
            counts, masses = map(np.array, zip(*sorted(self.weights.items()), strict=True))
        elif self.range:
            counts = np.arange(self.range[0], self.range[1] + 1)
            masses = np.diff(betainc(*(self.beta or (1, 1)), np.linspace(0, 1, len(counts) + 1)))
        else:
            counts = np.arange(1, MOST_POINTS + 1)
            masses = np.diff(pdtr(np.arange(MOST_POINTS + 1), self.poisson))
        masses = masses / masses.sum()
        return {int(n): float(mass) for n, mass in zip(counts, masses, strict=True) if mass > 1e-9}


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
