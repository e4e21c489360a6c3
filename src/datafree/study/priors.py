"""What a user knows beside the published fit: priors, and stated systematic errors."""

import math
from dataclasses import dataclass
from reprlib import repr as brief
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainValidator, PositiveFloat, model_validator

from datafree.study.documents import Section
from datafree.study.printed import Coverage, Printed

StatedCoverage = Annotated[Coverage, PlainValidator(Coverage.parse)]
Factor = Annotated[float, Field(gt=1)]


class Gaussian(NamedTuple):
    """A normal density on a parameter, or on its logarithm."""

    mean: float
    sd: float
    logarithmic: bool = False


class Prior(Section):
    """A normal prior by its mean and sd, or a lognormal one by its median, factor and coverage."""

    mean: float | None = None
    sd: PositiveFloat | None = None
    median: PositiveFloat | None = None
    factor: Factor | None = None
    coverage: StatedCoverage | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        """Check that the prior has just the keys of a normal one, or those of a lognormal one."""
        if self.model_fields_set not in ({"mean", "sd"}, {"median", "factor", "coverage"}):
            raise ValueError("give {mean, sd}, or {median, factor, coverage}")
        return self

    @property
    def gaussian(self) -> Gaussian:
        """The prior as a normal density on the parameter, or on its logarithm."""
        if self.median and self.factor and self.coverage:
            sd = math.log(self.factor) / self.coverage.multiplier()
            return Gaussian(math.log(self.median), sd, logarithmic=True)
        assert self.mean is not None and self.sd
        return Gaussian(self.mean, self.sd)


class ErrorSize(NamedTuple):
    """A standard deviation: a fraction of the measured quantity, or an amount in its unit."""

    sd: float
    relative: bool

    @classmethod
    def parse(cls, text: Any) -> "ErrorSize":
        """Read a percentage like `5%`, or a plain amount."""
        word = str(text).strip()
        number = Printed.parse_bar(word.removesuffix("%")).value
        if number <= 0:
            raise ValueError(f"must be positive, not {text}")
        return cls(number / 100, True) if word.endswith("%") else cls(number, False)


class StatedError(Section):
    """A systematic error whose size is known."""

    sd: Annotated[ErrorSize, PlainValidator(ErrorSize.parse)] | None = None
    factor: Factor | None = None
    coverage: StatedCoverage | None = None
    tilt: Annotated[float, Field(ge=0)] = 0.5  # the tilts' sd over the offset's

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        """Check that a systematic error is given as an sd, or as a factor with its coverage."""
        if self.model_fields_set - {"tilt"} not in ({"sd"}, {"factor", "coverage"}):
            raise ValueError("give {sd}, or {factor, coverage}")
        return self

    @property
    def size(self) -> ErrorSize:
        """The standard deviation of the offset. A factor gives a relative one."""
        if self.factor and self.coverage:
            return ErrorSize(math.log(self.factor) / self.coverage.multiplier(), relative=True)
        assert self.sd
        return self.sd


@dataclass(frozen=True)
class Systematic:
    """An experiment's systematic error: none, inferred from the others, or stated."""

    inferred: bool = False
    stated: StatedError | None = None

    @property
    def is_present(self) -> bool:
        return self.inferred or self.stated is not None

    @property
    def label(self) -> str:
        """The word by which results name this kind of systematic error."""
        return "stated" if self.stated else "inferred" if self.inferred else "none"


def _systematic(given: Any) -> Systematic:
    """Read the key `systematic`: `none`, `inferred`, a percentage, or a stated error's keys."""
    word = str(given).strip().lower()
    if word in ("none", "inferred"):
        return Systematic(inferred=word == "inferred")
    if isinstance(given, dict):
        return Systematic(stated=StatedError.model_validate(given))
    if word.endswith("%"):
        return Systematic(stated=StatedError.model_validate({"sd": word}))
    raise ValueError(
        f"should be `none`, `inferred`, a percentage or {{sd: amount}}, not {brief(given)}"
    )


WrittenSystematic = Annotated[
    Systematic, PlainValidator(_systematic, json_schema_input_type=str | StatedError)
]


class SharedParameter(NamedTuple):
    """All that a study says of one parameter, besides its fits."""

    prior: Gaussian | None
    bars: list[Gaussian]  # the different ones that borrowing authors gave it
    bounds: tuple[float, float]
    logarithmic: bool  # whether any experiment published it with a factor
