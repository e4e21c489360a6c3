"""The `hydrogen` section of `config.yaml`."""

from typing import Annotated

from pydantic import Field

from datafree.study.documents import Section

Kelvin = Annotated[float, Field(ge=800, le=2500)]
EquivalenceRatio = Annotated[float, Field(ge=0.3, le=6)]
Samples = Annotated[int, Field(ge=20, le=10_000)]


class Hydrogen(Section):
    temperatures_K: Annotated[list[Kelvin], Field(min_length=1, max_length=50)]
    equivalence_ratios: Annotated[list[EquivalenceRatio], Field(min_length=1, max_length=50)]
    ignition_samples: Samples
    flame_samples: Samples
