"""A study made ready to sample: all that a chain needs, with nothing slow to import."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.arrays import Flags, Floats
from datafree.models.compiled import Model
from datafree.posterior.inner import Inner
from datafree.samplers.gauge import Gauge, Summary
from datafree.samplers.imputation import ImputationSource
from datafree.samplers.layout import Layout
from datafree.samplers.paper_chain import PaperSource
from datafree.samplers.predictive import PredictiveSource
from datafree.samplers.repeats import RepeatsSource

Source = PredictiveSource | PaperSource | RepeatsSource | ImputationSource


@dataclass(frozen=True)
class Stratum:
    """The study at one number of points."""

    count: int  # what `points` means in the study: all points, or the repeats at each input
    points: int
    weight: float  # in the answer; zero for a count that only shows how the answer moves
    inner: Inner
    source: Source
    gauge: Gauge | None  # None where the data sets need no check
    nodes: Floats  # (coordinates, nodes): shared by all chains, for the logarithmic pool
    log_volumes: Floats


class Refusal(NamedTuple):
    """Why there will be no posterior."""

    verdict: str
    reasons: list[str]
    attainable: Floats | None = None  # (summaries,)
    conflicts: Flags | None = None


@dataclass(frozen=True)
class Problem:
    parameters: list[str]
    logarithmic: Flags  # (p,): the engine works with ln of this parameter
    noise: str
    method: str
    model: Model
    layout: Layout
    nominal: Floats
    summaries: list[Summary]
    strata: list[Stratum]
    refusal: Refusal | None
    bound_causes: list[tuple[str, str]]  # what set each parameter's lower and upper bound
    surrogate: dict[str, float] | None
    notes: list[str]
    shown: Floats  # (rows, inputs + 3): a table's x, y and its bar's ends, or surviving points

    def natural(self, theta: Floats) -> Floats:
        """The parameters as the user named them, from the engine's (coordinates, …)."""
        rows = zip(theta, self.logarithmic, strict=False)
        return np.array([np.exp(row) if log else row for row, log in rows])

    def observable(self, output: Floats) -> Floats:
        return np.exp(output) if self.noise == "lognormal" else output
