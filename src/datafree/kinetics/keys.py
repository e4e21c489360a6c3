"""The keys with which a user's file describes a mechanism, a mixture and a reactor or flame."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from datafree.kinetics.units import convert, to_si
from datafree.study.documents import Section
from datafree.study.model import Formula, SuppliedModel


def _seconds(given: Any) -> Any:
    """Convert a time such as '10 us' to seconds, and pass a bare number through."""
    has_unit = re.search(r"[^\W\deE]", str(given))  # a letter, but not the e of 1e-5
    return convert(given, "s") if has_unit else given


def _per_second(given: Any) -> Any:
    """Convert a rate of pressure rise, such as '2 %/ms', to 1/s.

    A bare number in a file is refused unless it is 0, since shock tubes quote theirs in %/ms.
    """
    if not isinstance(given, str) or given == "0":
        return given
    return convert(given, "1/s", "2 %/ms")


def _not_negative(mixture: str | dict[str, float]) -> str | dict[str, float]:
    """Refuse a negative amount of a species, which Cantera would silently drop."""
    if isinstance(mixture, str):
        negative = re.findall(r"([^\s,]+)\s*:\s*-", mixture)
    else:
        negative = [name for name, amount in mixture.items() if amount < 0]
    if negative:
        raise ValueError(f"the amount of {negative[0]} is negative")
    return mixture


Mixture = Annotated[str | dict[str, float], AfterValidator(_not_negative)]
Pascals = Annotated[PositiveFloat, BeforeValidator(lambda text: convert(text, "Pa"))]
Seconds = Annotated[PositiveFloat, BeforeValidator(_seconds)]
PerSecond = Annotated[
    float, Field(ge=0), BeforeValidator(_per_second, json_schema_input_type=str | Literal[0])
]
Reactor = Literal["constant_pressure", "constant_volume", "stirred"]
Transport = Literal["multicomponent", "mixture_averaged"]


class Ignition(Section):
    """The criterion of the ignition delay: `steepest_temperature`, or one of these keys."""

    shorthand = Literal["steepest_temperature"]

    temperature: PositiveFloat | None = None
    temperature_rise: PositiveFloat | None = None
    # Each of these names a species, `pressure` or `temperature`.
    steepest: str | None = None
    onset: str | None = None  # the steepest rise, extrapolated to the baseline
    half_peak: str | None = None
    peak: str | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _one_definition(cls, given: Any, validate: Any) -> Any:
        """Validate the user's definition of ignition, which must name exactly one criterion.

        That is the word `steepest_temperature`, or a mapping with one key such as {peak: OH}.
        """
        if given == "steepest_temperature":
            return validate({})
        if isinstance(given, Ignition) or (isinstance(given, dict) and len(given) == 1):
            return validate(given)
        raise ValueError(
            "give one of steepest_temperature, {temperature: 1500}, {temperature_rise: 400},"
            " {steepest: pressure}, {onset: OH}, {half_peak: OH} or {peak: OH}"
        )

    @property
    def definition(self) -> tuple[str, Any]:
        """The ignition criterion as a key and its value, such as ("peak", "OH")."""
        return next(((key, value) for key, value in self if value), ("steepest", "temperature"))

    def __str__(self) -> str:
        key, value = self.definition
        return f"{key}: {value}" if isinstance(value, str) else f"{key}: {value:g}"


class Profile(Section):
    """A species' mole fraction: at these times, or without any in a stirred reactor.

    A study takes the times from its input t.
    """

    species: str
    times: list[Seconds] = Field(default_factory=list)


class VolumeHistory(Section):
    """The volume of a rapid compression machine against time, in any unit of volume.

    The time is 0 where delays are counted from, which is the end of compression.
    """

    times_s: tuple[float, ...]
    volumes: tuple[PositiveFloat, ...]


class MechanismFile(Section):
    """A mechanism's Cantera YAML file, and the phase to use: by default its first ideal gas."""

    mechanism: str
    phase: str | None = None


class ApparatusKeys(Section):
    """The keys that describe a reactor or flame, and what is observed in it."""

    observable: Literal["flame_speed"] | Profile | None = None  # None is the ignition delay
    reactor: Reactor | None = None
    ignition: Ignition | None = None
    pressure_rise: PerSecond = 0.0  # a shock tube's, in 1/s, of the initial pressure
    volume_history: str | VolumeHistory | None = None  # A subclass takes one of the two.
    residence_time: Seconds | None = None  # of a stirred reactor
    transport: Transport = "multicomponent"  # of a flame

    @field_validator(
        "observable",
        mode="before",
        json_schema_input_type=Literal["ignition_delay", "flame_speed"] | Profile | None,
    )
    @classmethod
    def _one_observable(cls, given: Any) -> Any:
        """Read the key `observable`. The ignition delay, which is the default, becomes None."""
        if isinstance(given, dict):
            return Profile.model_validate(given)
        if given in (None, "ignition_delay"):
            return None
        if given == "flame_speed" or isinstance(given, Profile):
            return given
        raise ValueError("give ignition_delay, flame_speed or {species: OH, times: [10 us, 20 us]}")

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        """Refuse a missing reactor or ignition criterion, and keys that do not suit the reactor."""
        is_flame, is_stirred = self.quantity == "flame_speed", self.reactor == "stirred"
        if not (self.reactor or self.volume_history or is_flame):
            raise ValueError(
                "reactor: is missing; give constant_pressure, constant_volume or stirred"
            )
        if is_stirred and self.quantity != "mole_fraction":
            raise ValueError("reactor: a stirred one gives the mole fraction of a species")
        if is_stirred and not self.residence_time:
            raise ValueError("residence_time: is missing; give one like 0.12 s")
        if self.residence_time and not is_stirred:
            raise ValueError("residence_time: needs reactor: stirred")
        if is_stirred and isinstance(self.observable, Profile) and self.observable.times:
            raise ValueError("time: a stirred reactor is steady, and has only a residence_time")
        if not self.ignition and not self.observable:
            raise ValueError("ignition: is missing; give one like {temperature_rise: 400}")
        if self.pressure_rise and (is_flame or self.reactor != "constant_volume"):
            raise ValueError("pressure_rise: is a shock tube's, and needs reactor: constant_volume")
        if self.volume_history and (is_flame or self.reactor in ("constant_pressure", "stirred")):
            raise ValueError("volume_history: suits no flame, and no reactor but constant_volume")
        if self.volume_history and self.pressure_rise:
            raise ValueError("give volume_history or pressure_rise, not both")
        if self.reactor == "constant_pressure" and str(self.ignition).endswith(": pressure"):
            raise ValueError("ignition: the pressure rises only with reactor: constant_volume")
        return self

    @property
    def quantity(self) -> str:
        """The observable's name: `ignition_delay`, `flame_speed` or `mole_fraction`."""
        if isinstance(self.observable, Profile):
            return "mole_fraction"
        return self.observable or "ignition_delay"


class Apparatus(ApparatusKeys):
    """A reactor or flame that is ready to simulate, with the content of its volume history."""

    volume_history: SkipJsonSchema[VolumeHistory | None] = None


class Combustion(ApparatusKeys, MechanismFile):
    """A mechanism, a mixture and an apparatus: all of a simulation but its initial T and p."""

    mixture: Mixture
    volume_history: str | None = None  # a file's name


class UncertainReaction(Section):
    """A reaction whose rate depends on the study's parameters.

    A, b, Ea and the multiplier are each a formula in those parameters. A is in cm, mol and s.
    """

    equation: str
    A: Formula | None = None
    b: Formula | None = None
    Ea: Formula | None = None
    multiplier: Formula | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        """Refuse an uncertain reaction for which the study gives no formula to change its rate."""
        if not (self.A or self.b or self.Ea or self.multiplier):
            raise ValueError("give at least one of A, b, Ea and multiplier")
        return self


class CanteraModel(Combustion, SuppliedModel):
    """A model that Cantera simulates: an ignition delay, a flame speed or a mole fraction.

    The study's parameters enter through the rates of `reactions`.
    """

    builder = "datafree.kinetics.model:build"

    reactions: Annotated[list[UncertainReaction], Field(min_length=1)]
    temperature: PositiveFloat | None = None
    pressure: Pascals | None = None
    pressure_unit: str | None = None
    time_unit: str = "s"
    speed_unit: str = "m/s"
    energy_unit: str = "cal/mol"

    @field_validator("pressure_unit", "time_unit", "speed_unit", "energy_unit")
    @classmethod
    def _is_unit(cls, unit: str, info: Any) -> str:
        """Refuse a unit of the wrong dimension for its key. An activation energy may be in K."""
        kind = info.field_name.removesuffix("_unit")
        like = {"pressure": "Pa", "time": "s", "speed": "m/s", "energy": "J/mol"}[kind]
        if (unit, like) != ("K", "J/mol"):
            to_si(1.0, unit, like)
        return unit

    @model_validator(mode="after")
    def _times_are_an_input(self) -> Self:
        """Refuse times listed under `observable`, since a study gives them as its input t."""
        if isinstance(self.observable, Profile) and self.observable.times:
            raise ValueError("observable.times: a study gives its times as the input t")
        return self

    def describe(self) -> str:
        return f"a Cantera model on {self.mechanism}"

    @property
    def units(self) -> dict[str, str]:
        """The unit of each input and of the output y, which a table's headers must agree with."""
        pressure = {"P": self.pressure_unit} if self.pressure_unit else {}
        output = "mol/mol" if self.observable else self.time_unit
        if self.observable == "flame_speed":
            output = self.speed_unit
        return {"T": "K", "y": output} | pressure

    @property
    def output_unit_si(self) -> float:
        """The size of the model's unit of output, in s or m/s. A mole fraction's is 1."""
        if self.observable == "flame_speed":
            return to_si(1.0, self.speed_unit, "m/s")
        return 1.0 if self.observable else to_si(1.0, self.time_unit, "s")

    def check_inputs(self, names: list[str]) -> None:
        """Raise a ValueError unless the study's inputs, `names`, are those the simulation needs.

        It needs T unless the temperature is fixed, P with a unit unless the pressure is fixed, and
        the time t for a species' profile.
        """
        has_times = isinstance(self.observable, Profile) and not self.residence_time
        needed = {"t"} if has_times else set()
        if not self.temperature:
            needed.add("T")
        if not self.pressure:
            needed.add("P")
        if set(names) != needed or not (self.pressure or self.pressure_unit):
            raise ValueError(
                "needs the input T in kelvin or a `temperature`; a `pressure`, or the input P and"
                f" a `pressure_unit`; and {'the input t' if has_times else 'no other input'}"
            )
