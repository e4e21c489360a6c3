"""The file that tells `datafree propagate` what to ignite, and with which rows."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from datafree.study.combustion import Experiment, Pascals
from datafree.study.documents import check, read_yaml

MOST_SAMPLES = 100_000
MOST_STATES = 1_000


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


Item = TypeVar("Item")
OneOrMore = Annotated[list[Item], BeforeValidator(_as_list)]


class Conditions(Experiment):
    temperatures: OneOrMore[Annotated[float, Field(ge=100, le=10_000)]] = Field(min_length=1)
    pressures: OneOrMore[Pascals] = Field(min_length=1)
    species: dict[str, str] = Field(default_factory=dict)  # the table's name: the mechanism's
    choose: OneOrMore[str] = Field(default_factory=list)  # rows, by number or by source
    leave_out: OneOrMore[str] = Field(default_factory=list)
    samples: int = Field(200, ge=20, le=MOST_SAMPLES)
    write_mechanisms: int = Field(0, ge=0)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _within_limits(self) -> "Conditions":
        if self.write_mechanisms > self.samples:
            raise ValueError(f"write_mechanisms: there are only {self.samples} samples")
        if len(self.temperatures) * len(self.pressures) > MOST_STATES:
            raise ValueError(f"temperatures and pressures: at most {MOST_STATES} pairs")
        return self

    @property
    def states(self) -> list[tuple[float, float]]:
        """Every initial temperature in K at every pressure in Pa."""
        return [(t, p) for p, t in product(self.pressures, self.temperatures)]


def read_conditions(path: Path) -> Conditions:
    return check(Conditions, read_yaml(path), path)
