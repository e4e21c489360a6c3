"""How a file describes an ignition experiment."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from datafree.study.documents import Section

if TYPE_CHECKING:
    import pint


@cache
def units() -> "pint.UnitRegistry":
    import pint

    return pint.UnitRegistry()


def convert(text: Any, unit: str) -> float:
    """A quantity such as '10 atm', as a number of `unit`."""
    try:
        number, given = str(text).split(maxsplit=1)
        # pint takes half a second to load its units.
        value = number if given == unit else units().Quantity(float(number), given).m_as(unit)
    except Exception:  # pint's parser raises many kinds
        raise ValueError(f"{text!r} is not a number, a space and a unit like {unit}") from None
    return float(value)


Formula = Annotated[str, BeforeValidator(str)]
Pascals = Annotated[PositiveFloat, BeforeValidator(lambda text: convert(text, "Pa"))]


class Ignition(Section):
    """What defines the delay: `steepest_temperature`, or one of these keys."""

    temperature: PositiveFloat | None = None
    temperature_rise: PositiveFloat | None = None
    peak: str | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _one_definition(cls, given: Any, validate: Any) -> Any:
        if given == "steepest_temperature":
            return validate({})
        if isinstance(given, Ignition) or (isinstance(given, dict) and len(given) == 1):
            return validate(given)
        raise ValueError(
            "give one of steepest_temperature, {temperature: 1500}, {temperature_rise: 400}"
            " or {peak: OH}"
        )


class Experiment(Section):
    """A mixture in a reactor, apart from its temperature and pressure."""

    mechanism: str
    mixture: str | dict[str, float]
    reactor: Literal["constant_pressure", "constant_volume"]
    ignition: Ignition

    def mechanism_file(self, folder: Path) -> str:
        """A file by the study if there is one; else a name for Cantera to find among its own."""
        beside = folder / self.mechanism
        return str(beside.resolve()) if beside.exists() else self.mechanism


class UncertainReaction(Section):
    """Each entry is a formula in the parameters. A is in cm, mol and s."""

    equation: str
    A: Formula | None = None
    b: Formula | None = None
    Ea: Formula | None = None
    multiplier: Formula | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.A or self.b or self.Ea or self.multiplier):
            raise ValueError("give at least one of A, b, Ea and multiplier")
        return self


class CanteraModel(Experiment):
    reactions: Annotated[list[UncertainReaction], Field(min_length=1)]
    pressure: Pascals | None = None
    pressure_unit: str | None = None
    time_unit: str = "s"
    energy_unit: str = "cal/mol"

    @field_validator("pressure_unit", "time_unit", "energy_unit")
    @classmethod
    def _is_unit(cls, unit: str, info: Any) -> str:
        like = {"pressure_unit": "Pa", "time_unit": "s", "energy_unit": "J/mol"}[info.field_name]
        if (unit, like) != ("K", "J/mol"):
            convert(f"1 {unit}", like)
        return unit
