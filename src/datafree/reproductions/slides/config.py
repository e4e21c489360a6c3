"""The `slides` section of `config.yaml`."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from datafree.study.documents import Section
from datafree.study.schema import Range

Repeats = Annotated[int, Field(ge=2, le=100)]


class Decay(Section):
    amplitudes: tuple[PositiveFloat, NonNegativeFloat]
    rates: tuple[PositiveFloat, PositiveFloat]
    times: Annotated[list[NonNegativeFloat], Field(min_length=3, max_length=30)]
    repeats: Repeats
    sigma1: NonNegativeFloat
    sigma2: PositiveFloat

    @model_validator(mode="after")
    def _times_rise(self) -> Self:
        if self.times != sorted(set(self.times)):
            raise ValueError("times must rise")
        return self


class UnknownRepeats(Section):
    range: tuple[Repeats, Repeats]
    beta: tuple[PositiveFloat, PositiveFloat]

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError("the range must rise")
        return self


class Line(Section):
    intercept: float
    slope: float
    noise: PositiveFloat
    points: Annotated[int, Field(ge=5, le=1000)]
    ranges: Annotated[list[Range], Field(min_length=2, max_length=4)]


class Slides(Section):
    noise_seed: Annotated[int, Field(ge=0)]
    line: Line
    decay: Decay
    bar_sigmas: Annotated[float, Field(ge=0.5, le=6)]
    unknown_repeats: UnknownRepeats
    surviving_times: Annotated[list[float], Field(min_length=2)]
    chains: Annotated[int, Field(ge=1, le=1000)]
    steps: Annotated[int, Field(ge=10, le=1_000_000)]

    @model_validator(mode="after")
    def _some_survive(self) -> Self:
        surviving, times = set(self.surviving_times), set(self.decay.times)
        if not (surviving < times and len(surviving) > 1):
            raise ValueError("surviving_times must be two or more of decay.times, but not all")
        return self
