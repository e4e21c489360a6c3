"""What a study file says of one parameter."""

import math
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from datafree.study.documents import Section
from datafree.study.printed import Coverage, Printed

BARS = ("standard_error", "plus_minus", "factor", "sd", "quantiles")


def _positive(bar: Printed) -> Printed:
    if bar.value <= 0:
        raise ValueError(f"a bar must be positive, not {bar.value:g}")
    return bar


def _level(text: Any) -> float:
    word = str(text).strip()
    level = Printed.parse(word.removesuffix("%")).value / (100 if word.endswith("%") else 1)
    if not 0.001 <= level <= 0.999:
        raise ValueError(f"the level {text} is not between 0.001 and 0.999; write 0.05 or 5%")
    return level


def _limit(text: Any, absent: float) -> float:
    word = str(text).strip().lower()
    if word in ("", "~", "null", "none"):
        return absent
    return float(word.replace(".", "")) if word.endswith("inf") else Printed.parse(text).value


def _bounds(given: Any) -> tuple[float, float]:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError("expected [low, high]; either may be .inf")
    low, high = _limit(given[0], -math.inf), _limit(given[1], math.inf)
    if not low < high:
        raise ValueError(f"the bounds are reversed: {low:g} is not below {high:g}")
    return low, high


Number = Annotated[Printed, PlainValidator(Printed.parse)]
Bar = Annotated[Printed, PlainValidator(Printed.parse_bar), AfterValidator(_positive)]
StatedCoverage = Annotated[Coverage, PlainValidator(Coverage.parse)]


class Parameter(Section):
    value: Number | None = None
    standard_error: Bar | None = None
    plus_minus: Bar | None = None
    factor: Bar | None = None
    coverage: StatedCoverage | None = None
    sd: Bar | None = None
    quantiles: dict[Annotated[float, BeforeValidator(_level)], Number] = Field(default={})
    conditional: bool = False
    fixed: bool = False
    bounds: Annotated[tuple[float, float], PlainValidator(_bounds)] = (-math.inf, math.inf)
    guess: float | None = None

    @property
    def bars(self) -> list[str]:
        return [name for name in BARS if getattr(self, name)]

    @property
    def start(self) -> float:
        """The published value, or the best stand-in for it."""
        if self.value:
            return self.value.value
        if self.quantiles:
            return sum(number.value for number in self.quantiles.values()) / len(self.quantiles)
        assert self.guess is not None
        return self.guess

    @model_validator(mode="after")
    def _check_bars(self) -> Self:
        bars = self.bars
        if len(bars) > 1 and bars != ["sd", "quantiles"]:
            raise ValueError(f"has both {bars[0]} and {bars[1]}; give one")
        interval = "plus_minus" if self.plus_minus else "factor" if self.factor else None
        if interval and not self.coverage:
            raise ValueError(
                f"{interval} needs a coverage (0.95, 95% or 2 sigma), which is never guessed"
            )
        if self.coverage and not interval:
            raise ValueError("a coverage goes only with plus_minus or factor")
        if self.factor and self.factor.value <= 1:
            raise ValueError(f"a factor must be above 1, not {self.factor.value:g}")
        if self.conditional and not bars:
            raise ValueError("is conditional but has no bar")
        if self.fixed and (bars or not self.value):
            raise ValueError("a fixed parameter has a value and no bar")
        return self

    @model_validator(mode="after")
    def _check_location(self) -> Self:
        ordered = sorted(self.quantiles.items())
        for (level, low), (next_level, high) in pairwise(ordered):
            if low.value >= high.value:
                raise ValueError(
                    f"the quantiles are out of order: {low.value:g} at {level:g} is not below"
                    f" {high.value:g} at {next_level:g}"
                )
        located = self.value or len(ordered) > 1 or 0.5 in self.quantiles
        if not located and (self.bars or self.guess is None):
            raise ValueError("needs a value" if self.bars else "needs a value, or a guess")
        if self.value and len(ordered) == 1:
            level, number = ordered[0]
            if level != 0.5 and (level - 0.5) * (number.value - self.value.value) <= 0:
                raise ValueError(f"the quantile at {level:g} is out of order with the value")
        if self.factor and self.start <= 0:
            raise ValueError("a factor needs a positive value")
        least, most = self.bounds
        for value in (self.start, *(number.value for number in self.quantiles.values())):
            if not (least < value < most or (not self.bars and least <= value <= most)):
                raise ValueError(f"{value:g} is not inside the bounds [{least:g}, {most:g}]")
        return self
