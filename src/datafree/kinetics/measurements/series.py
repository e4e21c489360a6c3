"""The records of measured delays, flame speeds and mole fractions, with their conditions."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, field_serializer

from datafree.kinetics.keys import Apparatus, Profile, Transport
from datafree.support.errors import InputError

# A mole fraction's error stops shrinking at a floor: the larger of these fractions of its series'
# greatest value, and of all that is not bath gas in its mixture.
FLOOR_OF_SERIES, FLOOR_OF_MIXTURE = 0.1, 1e-3


class ConditionErrors(BaseModel):
    """The stated sds of a point's conditions, each in the unit of its condition."""

    temperature_k: float = 0.0
    pressure_pa: float = 0.0
    pressure_rise: float = 0.0
    mixture: dict[str, float] = {}


class Point(BaseModel):
    """One measured delay, flame speed or mole fraction, with the conditions to simulate it at."""

    where: str  # the file and its line
    temperature_k: float  # these two are before any compression
    pressure_pa: float
    mixture: dict[str, float]  # mole fractions, by the mechanism's names
    apparatus: Apparatus
    value: float  # in SI units. A mole fraction may be 0, and a candidate has NaN
    error: float = 0.0  # the stated sd of its logarithm
    absolute_error: float = 0.0  # a stated sd in SI units, where it cannot be made relative
    compressed: tuple[float, float] | None = None  # K and Pa at the end of a rapid compression
    equivalence_ratio: float | None = None  # of a flame
    # A result does not store these, since `with_condition_errors` has moved them into `error`.
    condition_errors: ConditionErrors = Field(default_factory=ConditionErrors, exclude=True)

    @property
    def reacting_state(self) -> tuple[float, float]:
        """The temperature in K and the pressure in Pa at which the mixture starts to react."""
        return self.compressed or (self.temperature_k, self.pressure_pa)

    @property
    def species(self) -> str:
        """The species whose mole fraction is measured, or an empty string."""
        observable = self.apparatus.observable
        return observable.species if isinstance(observable, Profile) else ""

    @property
    def time_s(self) -> float:
        """The time or the residence time at which a mole fraction is measured, or else 0."""
        observable = self.apparatus.observable
        times = observable.times if isinstance(observable, Profile) else []
        return times[0] if times else self.apparatus.residence_time or 0.0

    @property
    def stated_sd(self) -> float:
        """The value's stated standard deviation in SI units, or 0 if none was stated."""
        return math.hypot(self.error * self.value, self.absolute_error)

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
    systematic: float | None = None  # the relative error that its source's points share, if known

    @property
    def quantity(self) -> str:
        """The observable's name: `ignition_delay`, `flame_speed` or `mole_fraction`."""
        return self.points[0].apparatus.quantity

    @property
    def kind(self) -> str:
        """The kind of experiment, with its own errors: the `quantity`, or `compression_delay`."""
        is_compression = self.points[0].compressed and self.quantity == "ignition_delay"
        return "compression_delay" if is_compression else self.quantity

    @property
    def floor(self) -> float:
        """What is added to each value before its logarithm is taken: 0, but for mole fractions.

        Below it a value's error is absolute, so a trace of a species weighs little.
        """
        if self.quantity != "mole_fraction":
            return 0.0
        reactants = max(1 - max(point.mixture.values()) for point in self.points) or 1.0
        greatest = max(point.value for point in self.points)
        return max(FLOOR_OF_SERIES * greatest, FLOOR_OF_MIXTURE * reactants)


class LeftOut(BaseModel):
    """A measurement that is not used: where it was written, its source, and why."""

    where: str
    source: str
    reason: str


class Measurements(NamedTuple):
    """The series that were read, and the measurements that were left out."""

    series: list[Series]
    left_out: list[LeftOut]

    @property
    def points(self) -> list[Point]:
        """The points of all series, in order."""
        return [point for each in self.series for point in each.points]

    def set_transport(self, default: Transport) -> None:
        """Give the transport model `default` to every point whose apparatus names none."""
        for point in self.points:
            if "transport" not in point.apparatus.model_fields_set:
                point.apparatus = point.apparatus.model_copy(update={"transport": default})

    def refuse_if_empty(self) -> None:
        """Raise an `InputError` if no series is left, with the reason for the first point."""
        if not self.series:
            first = "".join(f"; {each.where}: {each.reason}" for each in self.left_out[:1])
            raise InputError(f"measurements: none can be simulated{first}")

    def without(self, all_reasons: Iterable[Mapping[int, str]]) -> "Measurements":
        """A copy in which some more points are left out.

        For each series, `all_reasons` has the indices of those with their reasons. A correlation's
        points all stand in one place, which is listed once.
        """
        kept, left_out = [], list(self.left_out)
        for series, reasons in zip(self.series, all_reasons, strict=True):
            by_place = {series.points[index].where: reasons[index] for index in sorted(reasons)}
            for where, reason in by_place.items():
                left_out.append(LeftOut(where=where, source=series.source, reason=reason))
            if points := [each for index, each in enumerate(series.points) if index not in reasons]:
                kept.append(series.model_copy(update={"points": points}))
        return Measurements(kept, left_out)
