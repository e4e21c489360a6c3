"""An experiment made ready to sample: all that a chain needs, with nothing slow to import."""

from dataclasses import dataclass
from itertools import compress
from typing import TypedDict

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.sample_size import SampleSizePrior
from datafree.inference.data_posterior import Box, DataPosterior
from datafree.inference.reporting import Reporting
from datafree.inference.sampler import DataSet, Sampler, SamplingError
from datafree.models.compiled import Model
from datafree.support.arrays import Floats
from datafree.support.transform import Transform


class Description(TypedDict):
    """The experiment as it was understood, in words: the key `experiment` of `posterior.json`.

    It has the fields of `ExperimentDescription`, which a chain's job cannot use without pydantic.
    """

    model: str
    inputs: list[str]
    points: str
    family: str
    noise: str | None
    presumed: list[str]


@dataclass(frozen=True)
class Problem:
    """One experiment made ready to sample: its model, summaries, sampler and data posterior."""

    parameters: list[str]
    transform: Transform  # between the parameters and their coordinates
    family: Family
    # Whether the draws' last coordinate is what the printed model lacks of the linear predictor,
    # such as an intercept that was not printed.
    has_baseline: bool
    reporting: Reporting
    advice: str | None  # what to ask the user for first, if the band is uncertain
    nominal: NominalFit
    input_space: InputSpace
    summaries: PublishedSummaries
    errors: Floats | None  # (quantities,): typical standard errors; None if no check is needed
    size_prior: SampleSizePrior
    relative_sds: dict[
        int, float
    ]  # the posterior's relative sd at half and twice a known sample size
    data_posterior: DataPosterior
    sampler: Sampler
    refusal: SamplingError | None  # why no sampler could be built
    nearest: list[
        DataSet
    ]  # if the summaries are known to conflict: the data sets that come nearest
    box: Box  # holds a posterior with light tails; `data_posterior` has the bounds that apply
    surrogate: dict[str, float] | None  # the size and accuracy of the surrogate, if there is one
    description: Description
    notes: list[str]
    plotted_data: (
        Floats  # (rows, inputs + 3): a table's x, y and its bar's ends, or surviving points
    )

    @property
    def model(self) -> Model:
        return self.nominal.model

    @property
    def logarithmic_parameters(self) -> list[str]:
        """The names of the parameters that are sampled as their logarithms."""
        return list(compress(self.parameters, self.transform.logarithmic))

    @property
    def free_covariates(self) -> int:
        """The number of inputs, time aside, whose values were not published."""
        return int(self.input_space.free.sum()) - self.reporting.time_inputs

    @property
    def is_refused(self) -> bool:
        """Whether the study failed while it was being prepared, so that no chain need run.

        Either no sampler could be built, or the summaries are already known to conflict.
        """
        return bool(self.refusal or self.nearest)

    def natural(self, theta: Floats) -> Floats:
        """Convert coordinates to the parameters as the user wrote them.

        `theta` is (coordinates, …), and the result is (p, …). Any further coordinates, such as a
        baseline, are dropped.
        """
        return self.transform.natural(theta[: len(self.parameters)].T).T

    def curve(self, x: Floats, samples: Floats) -> Floats:
        """Evaluate the model at inputs `x` for each sample of the parameters, in the units of y.

        `x` is (points, inputs), `samples` is (samples, p), and the result is (points, samples).
        """
        with np.errstate(all="ignore"):
            theta = self.transform.coordinates(samples).T
            return self.nominal.noise.observable(self.model.values(x, theta))
