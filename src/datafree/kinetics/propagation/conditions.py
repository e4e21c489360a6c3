"""The file that tells `datafree propagate` what to simulate, and with which rows."""

import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)

from datafree.kinetics.keys import Combustion, MechanismFile, Pascals, Profile, unit_of
from datafree.kinetics.measurements.reading import MeasurementEntries, measurement_files
from datafree.study.documents import Section, as_list, check
from datafree.study.yaml_files import read_yaml
from datafree.support.files import user_path

MOST_SAMPLES = 100_000
MOST_STATES = 1_000
MOST_TIMES = 200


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


Composition = Annotated[str | dict[str, float], AfterValidator(Combustion._not_negative)]


class FuelAndOxidiser(Section):
    """Mixtures of one fuel and one oxidiser, at each of the equivalence ratios."""

    fuel: Composition
    oxidiser: Composition
    equivalence_ratios: OneOrMore[PositiveFloat] = Field(min_length=1)


class Conditions(RateKeys, Combustion):
    """What `datafree propagate` simulates, and with which mechanism and rates.

    Every mixture is run at every temperature and pressure, and each measurement at its own.
    """

    mixture: str | dict[str, float] = ""
    mixtures: list[Composition] | FuelAndOxidiser = Field(default_factory=list)
    measurements: MeasurementEntries = Field(default_factory=list)
    temperatures: OneOrMore[Annotated[float, Field(ge=100, le=10_000)]] = Field([])
    pressures: OneOrMore[Pascals] = Field([])
    samples: int = Field(100, ge=20, le=MOST_SAMPLES)
    write_mechanisms: int = Field(0, ge=0)
    mechanism_format: Literal["yaml", "chemkin"] = "yaml"
    _pressure_unit: str = ""  # of the first, as it was written

    @field_validator("mixtures", mode="before")
    @classmethod
    def _list_or_ratios(cls, given: Any) -> Any:
        """Read `mixtures` as a fuel, an oxidiser and equivalence ratios if it is a mapping."""
        return FuelAndOxidiser.model_validate(given) if isinstance(given, dict) else given

    @model_validator(mode="wrap")
    @classmethod
    def _keep_the_unit(cls, given: Any, validate: Any) -> Any:
        """Remember the unit in which the first pressure was written, for the report."""
        conditions = validate(given)
        if isinstance(given, dict) and conditions.pressures:
            conditions._pressure_unit = unit_of(as_list(given["pressures"])[0])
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
        if self.measurements and isinstance(self.observable, Profile):
            raise ValueError("measurements: are delays or flame speeds, not mole fractions")
        if self.measurements and not any(grid.values()):
            return self
        if missing := [key for key, given in grid.items() if not given]:
            raise ValueError(f"{missing[0]}: is missing")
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
        if isinstance(self.observable, Profile) and not 0 < len(self.times_s) <= MOST_TIMES:
            raise ValueError(f"observable.times: give 1 to {MOST_TIMES}, like [10 us, 20 us]")
        return self

    @property
    def states(self) -> list[tuple[float, float]]:
        """Every initial temperature in K at every pressure in Pa."""
        return [(t, p) for p, t in product(self.pressures, self.temperatures)]

    @property
    def times_s(self) -> list[float]:
        """The times at which a mole fraction is predicted; empty for any other observable."""
        return self.observable.times if isinstance(self.observable, Profile) else []

    def files(self, folder: Path) -> list[Path]:
        """The covariance and measurement files that the conditions name, relative to `folder`."""
        covariance = [folder / user_path(self.covariance)] if self.covariance else []
        return [*covariance, *measurement_files(self.measurements, folder)]


def read_conditions(path: Path) -> Conditions:
    return check(Conditions, read_yaml(path), path)
