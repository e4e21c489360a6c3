"""The section `hydrogen` of `config.yaml`, and the parts of it that each step takes."""

from typing import Annotated

from pydantic import Field, JsonValue

from datafree.study.documents import Section

Kelvin = Annotated[float, Field(ge=800, le=2500)]
EquivalenceRatio = Annotated[float, Field(ge=0.3, le=6)]
Samples = Annotated[int, Field(ge=20, le=10_000)]


class Hydrogen(Section):
    """The states of the simulated ignitions and flames, and their numbers of draws."""

    temperatures_K: Annotated[list[Kelvin], Field(min_length=1, max_length=50)]
    equivalence_ratios: Annotated[list[EquivalenceRatio], Field(min_length=1, max_length=50)]
    ignition_samples: Samples
    flame_samples: Samples


class Seeded(Section):
    """The settings of a step that depends on the seed alone."""

    seed: int


class HydrogenSettings(Seeded):
    """All the sections of `config.yaml` that the case study's results depend on."""

    hydrogen: Hydrogen


class SimulationSettings(Seeded):
    """One set of assumptions, by its name in `cases.CASES`, and what is simulated under it."""

    case: str
    experiments: list[dict[str, JsonValue]]  # each as a file of conditions holds it
