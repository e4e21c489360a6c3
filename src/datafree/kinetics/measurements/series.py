"""The records of measured delays and flame speeds, as a mechanism is compared with them."""

from typing import Any, NamedTuple

from pydantic import BaseModel, Field, field_serializer

from datafree.kinetics.keys import Apparatus


class ConditionErrors(BaseModel):
    """The stated sds of a point's conditions, each in the unit of its condition."""

    temperature_k: float = 0.0
    pressure_pa: float = 0.0
    pressure_rise: float = 0.0
    mixture: dict[str, float] = {}


class Point(BaseModel):
    """One measured ignition delay or flame speed, with the conditions at which to simulate it."""

    where: str  # the file and its line
    temperature_k: float
    pressure_pa: float
    mixture: dict[str, float]  # mole fractions, by the mechanism's names
    apparatus: Apparatus
    value: float  # in SI units
    error: float = 0.0  # the stated sd of its logarithm
    # A result does not store these, since `with_condition_errors` has moved them into `error`.
    condition_errors: ConditionErrors = Field(default_factory=ConditionErrors, exclude=True)

    @field_serializer("apparatus")
    def _as_a_file_gives_it(self, apparatus: Apparatus) -> dict[str, Any]:
        """Serialise the apparatus with the keys of a user's file, so that it can be read back."""
        keys = apparatus.model_dump(exclude_defaults=True)
        if apparatus.ignition:
            keys["ignition"] = dict([apparatus.ignition.definition])
        return keys


class Series(BaseModel):
    """A series of measured points from one source, of one observable, which share their errors.

    Of a correlation, the points lie where its recovered designs do, and their values are on its
    curve. Only `projection` times their misses in ln(value) was then measured, and the
    correlation's own bars give those numbers independent errors of sd 1.
    """

    source: str  # a laboratory or a paper
    name: str
    points: list[Point]
    projection: list[list[float]] | None = None  # (coefficients, points)
    unit: str  # that the user wrote the values in
    pressure_unit: str


class LeftOut(BaseModel):
    """A measurement that is not used: where it was written, its source, and why."""

    where: str
    source: str
    reason: str


class Measurements(NamedTuple):
    """The series that were read, and the measurements that were left out."""

    series: list[Series]
    left_out: list[LeftOut]
