"""The section `slides` of `config.yaml`, and the parts of it that each step takes."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from datafree.study.documents import Section
from datafree.study.schema import Range, Seed, Steps

Repeats = Annotated[int, Field(ge=2, le=100)]


class Decay(Section):
    """The double-exponential signal s, its times and repeats, and its noise (σ1 s + σ2) η."""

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
    """The Beta density on the number of repeats, for the studies that marginalise it."""

    range: tuple[Repeats, Repeats]
    beta: tuple[PositiveFloat, PositiveFloat]

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError("the range must rise")
        return self


class StraightLine(Section):
    """A line that is measured over several ranges, to show that the range sets the correlation."""

    intercept: float
    slope: float
    noise: PositiveFloat
    points: Annotated[int, Field(ge=5, le=1000)]
    ranges: Annotated[list[Range], Field(min_length=2, max_length=4)]


class DataSettings(Section):
    """What the raw data and their published tables depend on."""

    noise_seed: Seed
    line: StraightLine
    decay: Decay
    bar_sigmas: Annotated[float, Field(ge=0.5, le=6)]
    surviving_times: Annotated[list[float], Field(min_length=2)]

    @model_validator(mode="after")
    def _some_survive(self) -> Self:
        surviving, times = set(self.surviving_times), set(self.decay.times)
        if not (surviving < times and len(surviving) > 1):
            raise ValueError("surviving_times must be two or more of decay.times, but not all")
        return self


class Slides(DataSettings):
    """The section `slides`: the raw data, and the studies that are run on their tables."""

    unknown_repeats: UnknownRepeats
    chains: Annotated[int, Field(ge=1, le=1000)]
    steps: Steps


class SlidesSettings(Section):
    """All the sections of `config.yaml` that the slides' results depend on."""

    seed: Seed
    slides: Slides
