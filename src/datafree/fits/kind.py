"""What a kind of fit supplies: its checks, its sample size, its summaries and its sampler.

Each kind is a subclass of `Experiment` in its own folder, and is listed in `fits.registry`. The
rest of the package calls the methods here, and never asks which kind it has.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace, read_input
from datafree.experiment.inputs import Input, InputEntry
from datafree.experiment.noise import Noise
from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.read_summaries import read_statistics
from datafree.experiment.sample_size import SampleSizePrior, possible_sizes, presumed_points
from datafree.experiment.statistics import Statistic
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.problem import Problem
from datafree.inference.reporting import Reporting
from datafree.inference.sampler import PreparedSampler
from datafree.study.measurements import Bar, Points
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats


class TypicalScales(NamedTuple):
    noise: float  # a typical σ
    errors: Floats  # (quantities,): typical standard errors


class PointsToFit(NamedTuple):
    """Points for a first fit, as the engine's outputs, with the scale of each one's miss."""

    x: Floats
    y: Floats
    scales: Floats


@dataclass(frozen=True)
class Experiment:
    """One lost data set, with all that survives of it. A subclass is a kind of fit.

    The class methods read and check a study, and `preparation.gather` builds the experiment from
    what they return. The other methods make it ready to sample.
    """

    # What the study's key `points` counts. That number is the sample size.
    sample_size_name: ClassVar[str] = "points"
    # Whether an input may have only a name, with no range or summary.
    allows_undescribed_inputs: ClassVar[bool] = False
    # Whether each row of its table gives the scatter of repeated measurements.
    has_scatters: ClassVar[bool] = False
    # Whether its data sets can miss the summaries, so that the verdict has to compare them.
    may_miss_summaries: ClassVar[bool] = False
    # Whether the result shows the posterior at half and at twice a known sample size.
    shows_other_sizes: ClassVar[bool] = True
    # Whether SMC moves its designs, with kernels that are worth compiling ahead.
    uses_design_smc: ClassVar[bool] = False

    study: ExperimentSpec
    family: Family
    noise: Noise
    input_space: InputSpace
    bars: list[Bar]
    surviving: Points
    summaries: PublishedSummaries
    size_prior: SampleSizePrior
    presumed: list[str]

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Whether the study is of this kind of fit, given that no earlier kind took it."""
        raise NotImplementedError

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` if the study has a key that does not go with this kind of fit."""

    @classmethod
    def read_input(cls, setting: InputEntry) -> Input:
        """Read one input from its entry in the study, and its column in any table."""
        return read_input(setting)

    @classmethod
    def presumed_of_designs(cls, study: ExperimentSpec, input_space: InputSpace) -> list[str]:
        """What the design prior presumes, as lines for the result."""
        return input_space.presumed()

    @classmethod
    def usual_sizes(cls, least: int) -> dict[int, float]:
        """The prior weight of each sample size from `least` up, where the study gives none."""
        return presumed_points(least)

    @classmethod
    def sample_sizes(
        cls,
        study: ExperimentSpec,
        input_space: InputSpace,
        bars: list[Bar],
        survivors: int,
        presumed: list[str],
    ) -> dict[int, float]:
        """The prior weight of each possible sample size. Adds what it presumes to `presumed`."""
        p = len(study.fitted)
        least = survivors + (p + 1 if study.has_outer_chain else 1)
        usual = cls.usual_sizes(max(p + 3, least))
        return possible_sizes(study, len(input_space.settings), least, usual, presumed)

    @classmethod
    def statistics(
        cls, study: ExperimentSpec, input_space: InputSpace, points: int
    ) -> list[Statistic]:
        """The statistics that each design must reproduce, for a typical number of `points`."""
        return list(read_statistics(study, input_space, points, with_counts=False))

    def check_summaries(self) -> None:
        """Raise an `InputError` if this kind of fit cannot use all that was published."""

    def ready_sampler(
        self, nominal: NominalFit, data_posterior: DataPosterior, typical: TypicalScales
    ) -> PreparedSampler:
        """Build the sampler from this kind's design prior and solver, and tune it.

        Args:
            nominal: the nominal fit.
            inner: the data posterior with its prior's box. The result has it tuned too.
            typical: the noise and the standard errors at the median sample size.

        Raises:
            SamplingError: if no data set can be found.
        """
        raise NotImplementedError

    def reporting(self) -> Reporting:
        """What this kind of fit adds to the result."""
        return Reporting()

    def as_another_kind(self, prepare: Callable[[ExperimentSpec], Problem]) -> Problem | None:
        """The problem of another kind of fit, if the summaries show that it suits them better."""
        return None

    @property
    def described_inputs(self) -> list[Input]:
        """The inputs that the result lists."""
        return self.input_space.inputs

    def own_weights(self) -> Floats:
        """The weight of each row of the table from its own bar, for a kind that `has_scatters`."""
        raise NotImplementedError

    @property
    def bar_inputs(self) -> Floats:
        return np.array([bar.x for bar in self.bars]).reshape(-1, len(self.input_space.inputs))

    @property
    def predicted_inputs(self) -> Floats:
        """Where published numbers describe the model's prediction."""
        return self.bar_inputs[:0]

    @property
    def is_best_fit(self) -> bool:
        """Whether all that is known is of a best fit, which presumes no prior."""
        return False

    def has_unprinted_intercept(self, nominal: NominalFit) -> bool:
        return False

    def check_model(self, nominal: NominalFit) -> None:
        """Raise an `InputError` if the model cannot be of this kind of fit."""

    def positive_parameters(self, nominal: NominalFit) -> list[str]:
        """The parameters that must be sampled as logarithms to stay where the model is defined."""
        return []

    def points(self, count: int) -> int:
        return count

    def freedom(self, count: int) -> int:
        """Of the posterior, where the model is linear."""
        return self.points(count) - self.summaries.p

    def trial_inputs(self, points: int) -> Floats:
        return self.input_space.trial(points)

    def points_to_fit(self) -> PointsToFit | None:
        """What locates the parameters, unless their values were published."""
        raise NotImplementedError

    def scales(self, nominal: NominalFit, count: int) -> TypicalScales:
        raise NotImplementedError

    def lost_settings(self) -> Floats:
        """(settings, inputs): what the lost points run through in turn."""
        input_space = self.input_space
        if not len(self.surviving.y) or len(input_space.settings) == 1:
            return input_space.settings
        known = input_space.known(int(self.size_prior.sizes[-1]))
        lost = np.ones(len(known), bool)
        for x in self.surviving.x:
            alike = np.isclose(known, x, 1e-6, 0)[:, ~input_space.free].all(axis=1)
            matches = np.flatnonzero(lost & alike)
            if not len(matches):
                raise self.study.error("data", f"the point at {x} is not among the inputs' values")
            lost[matches[0]] = False
        return known[lost]

    def shown(self) -> Floats:
        """(rows, inputs + 3): a table's x, y and its bar's ends, and the surviving points."""

        def ends(bar: Bar) -> tuple[float, float]:
            y, low, high = bar.y.value, bar.low.value, bar.high.value
            return (y / low, y * high) if bar.form == "factor" else (y - low, y + high)

        x, y = self.surviving.x, self.noise.observable(self.surviving.y)
        table = np.array([[*bar.x, bar.y.value, *ends(bar)] for bar in self.bars])
        return np.vstack([table.reshape(-1, x.shape[1] + 3), np.column_stack([x, y, y, y])])

    @cached_property
    def table(self) -> tuple[Floats, Floats]:
        """The table's centres and the sizes of its bars, as the engine's outputs."""
        y = np.array([bar.y.value for bar in self.bars])
        sizes = np.array([(bar.low.value + bar.high.value) / 2 for bar in self.bars])
        if self.bars[0].form == "factor":
            sizes = np.abs(y) * np.log(sizes)
        return self.noise.output(y), sizes / y if self.noise.in_logarithm else sizes
