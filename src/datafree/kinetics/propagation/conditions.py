"""The file that tells `datafree propagate` what to simulate, and with which rows."""

import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, field_validator, model_validator

from datafree.kinetics.keys import Combustion, MechanismFile, Pascals, Profile
from datafree.study.documents import Section, as_list, check, read_yaml

MOST_SAMPLES = 100_000
MOST_STATES = 1_000
MOST_TIMES = 200


Item = TypeVar("Item")
OneOrMore = Annotated[list[Item], BeforeValidator(as_list)]
RowName = Annotated[str, BeforeValidator(str)]  # its number or its source


class OtherReactions(Section):
    """k lies within this factor of the mechanism's own, at two standard deviations."""

    shorthand = Literal["fixed"]

    factor: float = Field(ge=1, le=1000)

    @property
    def sd(self) -> float:
        return math.log(self.factor) / 2


class RateKeys(MechanismFile):
    """A mechanism, and how the rows of a table of rates apply to it."""

    species: dict[str, str] = Field(default_factory=dict)  # the table's name: the mechanism's
    choose: OneOrMore[RowName] = Field(default_factory=list)
    leave_out: OneOrMore[RowName] = Field(default_factory=list)
    other_reactions: OtherReactions = Field(default_factory=lambda: OtherReactions(factor=2))
    systematic: Literal["inferred", "none"] = "inferred"
    seed: int = Field(0, ge=0)

    @field_validator("other_reactions", mode="before")
    @classmethod
    def _fixed_is_a_factor_of_1(cls, given: Any) -> Any:
        if not isinstance(given, dict | OtherReactions) and given != "fixed":
            raise ValueError("give {factor: 2}, at two standard deviations, or fixed")
        return {"factor": 1} if given == "fixed" else given


class Conditions(RateKeys, Combustion):
    temperatures: OneOrMore[Annotated[float, Field(ge=100, le=10_000)]] = Field(min_length=1)
    pressures: OneOrMore[Pascals] = Field(min_length=1)
    samples: int = Field(100, ge=20, le=MOST_SAMPLES)
    write_mechanisms: int = Field(0, ge=0)
    mechanism_format: Literal["yaml", "chemkin"] = "yaml"

    @model_validator(mode="before")
    @classmethod
    def _enough_samples_to_write(cls, given: Any) -> Any:
        wanted = str(given.get("write_mechanisms")) if isinstance(given, dict) else ""
        if wanted.isdecimal() and not given.get("samples"):
            return given | {"samples": max(int(wanted), cls.model_fields["samples"].default)}
        return given

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.write_mechanisms > self.samples:
            raise ValueError(f"write_mechanisms: there are only {self.samples} samples")
        if len(self.temperatures) * len(self.pressures) > MOST_STATES:
            raise ValueError(f"temperatures and pressures: at most {MOST_STATES} pairs")
        if isinstance(self.observable, Profile) and not 0 < len(self.times_s) <= MOST_TIMES:
            raise ValueError(f"observable.times: give 1 to {MOST_TIMES}, like [10 us, 20 us]")
        return self

    @property
    def states(self) -> list[tuple[float, float]]:
        """Every initial temperature in K at every pressure in Pa."""
        return [(t, p) for p, t in product(self.pressures, self.temperatures)]

    @property
    def times_s(self) -> list[float]:
        return self.observable.times if isinstance(self.observable, Profile) else []

    @property
    def places(self) -> list[dict[str, float]]:
        """Where each simulated number belongs: a state and, in a profile, a time."""
        times = [{"time_s": time_s} for time_s in self.times_s] or [{}]
        return [
            {"temperature_k": kelvin, "pressure_pa": pascals} | time
            for (kelvin, pascals), time in product(self.states, times)
        ]

    @property
    def quantity(self) -> str:
        return "mole_fraction" if self.times_s else str(self.observable or "ignition_delay")


def read_conditions(path: Path) -> Conditions:
    return check(Conditions, read_yaml(path), path)
