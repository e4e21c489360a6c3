"""The file that tells `datafree propagate` what to simulate, and with which rows."""

import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    TypeAdapter,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from datafree.kinetics.keys import Combustion, MechanismFile, Mixture, Pascals, Profile, Seconds
from datafree.kinetics.measurements.reading import (
    MeasurementEntries,
    candidate_files,
    measurement_files,
)
from datafree.kinetics.units import number_and_unit
from datafree.study.documents import Section, as_list, check
from datafree.study.yaml_files import read_yaml
from datafree.support.files import user_path

MOST_SAMPLES = 100_000
MOST_STATES = 1_000
MOST_TIMES = 200
SPECIES_SCHEMA = TypeAdapter(dict[str, str] | list[str] | str).json_schema()


Item = TypeVar("Item")
OneOrMore = Annotated[list[Item], BeforeValidator(as_list)]
RowName = Annotated[str, BeforeValidator(str)]  # its number or its source


class OtherReactions(Section):
    """The uncertainty that is presumed for every rate without a row in the table.

    k lies within `factor` of the mechanism's own, at two standard deviations.
    """

    shorthand = Literal["fixed"]

    factor: float = Field(ge=1, le=1000)

    @property
    def sd(self) -> float:
        """The standard deviation of ln k that the factor stands for."""
        return math.log(self.factor) / 2


class RateKeys(MechanismFile):
    """A mechanism, and how the rows of a table of rates apply to it."""

    species: dict[str, str] = Field(default_factory=dict)  # the table's name: the mechanism's
    choose: OneOrMore[RowName] = Field(default_factory=list)
    leave_out: OneOrMore[RowName] = Field(default_factory=list)
    other_reactions: OtherReactions = Field(default_factory=lambda: OtherReactions(factor=2))
    covariance: str | None = None  # a file like `reaction_covariances.csv`
    systematic: Literal["inferred", "none"] = "inferred"
    seed: int = Field(0, ge=0)

    @field_validator("other_reactions", mode="before")
    @classmethod
    def _fixed_is_a_factor_of_1(cls, given: Any) -> Any:
        """Read `other_reactions: fixed` as a factor of 1, and refuse any other bare value."""
        if not isinstance(given, dict | OtherReactions) and given != "fixed":
            raise ValueError("give {factor: 2}, at two standard deviations, or fixed")
        return {"factor": 1} if given == "fixed" else given


class FuelAndOxidiser(Section):
    """Mixtures of one fuel and one oxidiser, at each of the equivalence ratios."""

    fuel: Mixture
    oxidiser: Mixture
    equivalence_ratios: OneOrMore[PositiveFloat] = Field(min_length=1)


class Conditions(RateKeys, Combustion):
    """What `datafree propagate` simulates, and with which mechanism and rates.

    Every mixture is run at every temperature and pressure, and each measurement at its own.
    """

    observable: Literal["flame_speed", "mole_fraction"] | Profile | None = None  # type: ignore[assignment]
    # A user lists these under `species`, which otherwise maps the table's names to the mechanism's.
    predicted: SkipJsonSchema[OneOrMore[str]] = Field([])
    species: Annotated[dict[str, str], WithJsonSchema(SPECIES_SCHEMA)] = Field(default_factory=dict)
    time: OneOrMore[Seconds] = Field([])  # at which to predict them
    mixture: Mixture = ""
    mixtures: list[Mixture] | FuelAndOxidiser = Field(default_factory=list)
    measurements: MeasurementEntries = Field(default_factory=list)
    candidates: str | None = None  # a table of measurements that could be made
    temperatures: OneOrMore[Annotated[float, Field(ge=100, le=10_000)]] = Field([])
    pressures: OneOrMore[Pascals] = Field([])
    samples: int = Field(100, ge=20, le=MOST_SAMPLES)
    write_mechanisms: int = Field(0, ge=0)
    mechanism_format: Literal["yaml", "chemkin"] = "yaml"
    _pressure_unit: str = ""  # of the first, as it was written

    @field_validator(
        "observable",
        mode="before",
        json_schema_input_type=Literal["ignition_delay", "flame_speed", "mole_fraction"]
        | Profile
        | None,
    )
    @classmethod
    def _one_observable(cls, given: Any) -> Any:
        """Read the key `observable`, which may leave a mole fraction's species to another key."""
        return given if given == "mole_fraction" else Combustion._one_observable(given)

    @field_validator("mixtures", mode="before")
    @classmethod
    def _list_or_ratios(cls, given: Any) -> Any:
        """Read `mixtures` as a fuel, an oxidiser and equivalence ratios if it is a mapping."""
        return FuelAndOxidiser.model_validate(given) if isinstance(given, dict) else given

    @model_validator(mode="before")
    @classmethod
    def _species_to_predict(cls, given: Any) -> Any:
        """Take a name or a list under `species` for the species whose mole fractions are wanted."""
        if isinstance(given, dict) and isinstance(given.get("species"), str | list):
            return {"predicted" if key == "species" else key: each for key, each in given.items()}
        return given

    @model_validator(mode="wrap")
    @classmethod
    def _keep_the_unit(cls, given: Any, validate: Any) -> Any:
        """Remember the unit in which the first pressure was written, for the report."""
        conditions = validate(given)
        if isinstance(given, dict) and conditions.pressures:
            conditions._pressure_unit = number_and_unit(as_list(given["pressures"])[0])[1]
        return conditions

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        """Refuse a conditions file that does not say fully what is to be simulated.

        It must give mixtures, temperatures and pressures together, or else only measurements.
        """
        grid = {"mixture": self.mixture or self.mixtures, "temperatures": self.temperatures}
        grid["pressures"] = self.pressures
        if self.mixture and self.mixtures:
            raise ValueError("give mixture or mixtures, not both")
        if self.residence_time and self.time:
            raise ValueError("time: a stirred reactor is steady, and has only a residence_time")
        if self.observable != "mole_fraction" and (self.time or self.predicted):
            key = "time" if self.time else "species"
            raise ValueError(f"{key}: needs observable: mole_fraction, in just those words")
        if self.measurements and not any(grid.values()):
            return self
        if missing := [key for key, given in grid.items() if not given]:
            raise ValueError(f"{missing[0]}: is missing")
        if self.quantity == "mole_fraction" and not self.profiles:
            raise ValueError("species: is missing; name those to predict, like [CO, CO2]")
        return Combustion._has_what_it_needs(self)  # type: ignore[operator]

    @model_validator(mode="before")
    @classmethod
    def _enough_samples_to_write(cls, given: Any) -> Any:
        """Draw at least as many samples of the rates as the user wants mechanism files of.

        This raises only the default. A number of `samples` that the user gave is kept.
        """
        wanted = str(given.get("write_mechanisms")) if isinstance(given, dict) else ""
        if wanted.isdecimal() and not given.get("samples"):
            return given | {"samples": max(int(wanted), cls.model_fields["samples"].default)}
        return given

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        """Refuse too many simulation cases or times, or more mechanism files than samples."""
        if self.write_mechanisms > self.samples:
            raise ValueError(f"write_mechanisms: there are only {self.samples} samples")
        mixtures: Any = getattr(self.mixtures, "equivalence_ratios", self.mixtures)
        if len(self.temperatures) * len(self.pressures) * max(len(mixtures), 1) > MOST_STATES:
            raise ValueError(f"temperatures, pressures and mixtures: at most {MOST_STATES} states")
        for profile in self.profiles:
            if not (self.residence_time or 0 < len(profile.times) <= MOST_TIMES):
                key = "time" if self.observable == "mole_fraction" else "observable.times"
                raise ValueError(f"{key}: give 1 to {MOST_TIMES}, like [10 us, 20 us]")
        return self

    @property
    def states(self) -> list[tuple[float, float]]:
        """Every initial temperature in K at every pressure in Pa."""
        return [(t, p) for p, t in product(self.pressures, self.temperatures)]

    @property
    def profiles(self) -> list[Profile]:
        """The species whose mole fractions are predicted, each with its times."""
        if isinstance(self.observable, Profile):
            return [self.observable]
        return [Profile(species=name, times=self.time) for name in self.predicted]

    def files(self, folder: Path) -> list[Path]:
        """The tables that the conditions name, relative to `folder`."""
        own = [folder / user_path(name) for name in (self.covariance, self.volume_history) if name]
        candidates = candidate_files(self.candidates, folder) if self.candidates else []
        return [*own, *measurement_files(self.measurements, folder), *candidates]


def read_conditions(path: Path) -> Conditions:
    return check(Conditions, read_yaml(path), path)
