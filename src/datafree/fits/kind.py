"""What a kind of fit supplies: its checks, its sample size, its summaries and its sampler.

Each kind is a subclass of `Experiment` in its own folder, and is listed in `fits.registry`. The
rest of the package calls the methods here, and never asks which kind it has.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace, read_input
from datafree.experiment.inputs import Input, InputEntry
from datafree.experiment.noise import Noise
from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.read_sample_size import possible_sizes
from datafree.experiment.read_summaries import read_statistics
from datafree.experiment.sample_size import SampleSizePrior, presumed_points
from datafree.experiment.statistics import Statistic
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.problem import Problem
from datafree.inference.reporting import Reporting
from datafree.inference.sampler import PreparedSampler
from datafree.study.measurements import Bar, Points
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats
from datafree.support.formatting import listed


class TypicalScales(NamedTuple):
    """The rough size of an experiment's noise and standard errors, known before any sampling."""

    noise: float  # a typical σ
    errors: Floats  # (quantities,): typical standard errors


class PointsToFit(NamedTuple):
    """Points whose fit gives the nominal fit, where the parameters' values were not published."""

    x: Floats  # (points, inputs)
    y: Floats  # on the scale of the fit, which is ln y for lognormal noise
    scales: Floats  # the relative size of each point's error, which divides its residual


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
    bars: list[Bar]  # the rows of the study's table of error bars, if it has one
    surviving: Points  # the raw points that were not lost, if any
    summaries: PublishedSummaries
    size_prior: SampleSizePrior
    presumed: list[str]  # what was assumed where the study is silent, as lines for the result

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Whether the study is of this kind of fit, given that no earlier kind took it."""
        raise NotImplementedError

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` if the study has a key that does not go with this kind of fit."""

    @classmethod
    def completed(cls, study: ExperimentSpec) -> ExperimentSpec:
        """The study with any further keys that this kind of fit implies."""
        return study

    @classmethod
    def read_input(cls, setting: InputEntry) -> Input:
        """Read one input from its entry in the study, and its column in any table."""
        return read_input(setting)

    @classmethod
    def presumed_of_designs(cls, study: ExperimentSpec, input_space: InputSpace) -> list[str]:
        """List the design prior's assumptions, as lines of text for the result."""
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
        """The prior weight of each possible sample size.

        Args:
            study: The experiment's entry in the study, whose `points` may give the sample size.
            input_space: The experiment's inputs.
            bars: The rows of its table of error bars.
            survivors: The number of raw points that survive.
            presumed: The assumptions so far. Any that is made here is appended.
        """
        p = len(study.fitted)
        least = survivors + (p + 1 if study.has_outer_chain else 1)
        usual = cls.usual_sizes(max(p + 3, least))
        return possible_sizes(study, len(input_space.settings), least, usual, presumed)

    @classmethod
    def statistics(
        cls, study: ExperimentSpec, input_space: InputSpace, points: int
    ) -> list[Statistic]:
        """Read the published statistics that each design must reproduce.

        `points` is a typical number of points in the data set.
        """
        return list(read_statistics(study, input_space, points, with_counts=False))

    def with_summaries_for(self, nominal: NominalFit) -> Self:
        """A copy with the summaries that can be read only once the model's terms are known."""
        return self

    def check_summaries(self) -> None:
        """Raise an `InputError` if this kind of fit cannot use all that was published."""

    def ready_sampler(
        self, nominal: NominalFit, data_posterior: DataPosterior, typical: TypicalScales
    ) -> PreparedSampler:
        """Build the sampler from this kind's design prior and solver, and tune it.

        Args:
            nominal: The nominal fit.
            data_posterior: The data posterior, with the bounds of its prior. A tuned copy is
                returned with the sampler.
            typical: The noise and the standard errors at the median sample size.

        Raises:
            SamplingError: If no data set can be found.
        """
        raise NotImplementedError

    def reporting(self) -> Reporting:
        """The object that adds this kind of fit's own parts to the result."""
        return Reporting()

    def as_another_kind(self, prepare: Callable[[ExperimentSpec], Problem]) -> Problem | None:
        """Prepare the study as another kind of fit, if its summaries suit that kind better.

        None means that the study keeps its present kind, which is the default. `prepare` turns a
        study into a problem that is ready to sample.
        """
        return None

    def advice_before_sampling(self) -> str | None:
        """Name what the study lacks that would help most, as far as that shows before sampling.

        Inputs of which only the names are known come first, and then what the kind asks for.
        """
        if names := [each.name for each in self.input_space.inputs if not each.is_described]:
            return f"the means and sds, or the counts, of {listed(names)} (`inputs`)"
        return self.advice_of_kind()

    def advice_of_kind(self) -> str | None:
        """Name what the study lacks that would best determine the band's width, as advice.

        None leaves it to the designs to show which of the usual numbers would.
        """
        return None

    @property
    def points_in_words(self) -> str:
        """The sample size, or its range, as the result describes it."""
        least, most = self.size_prior.sizes[[0, -1]]
        if most == 0:
            return f"{self.points(0)} points"
        counts = f"{least}" if least == most else f"{least} to {most}"
        return f"{counts} {self.sample_size_name}"

    @property
    def described_inputs(self) -> list[Input]:
        """The inputs that the result lists where it describes the experiment to the user."""
        return self.input_space.inputs

    def own_weights(self) -> Floats:
        """The least-squares weight of each row of the table of error bars, from the row's own bar.

        Only a kind of fit that `has_scatters` supplies this.
        """
        raise NotImplementedError

    @property
    def bar_inputs(self) -> Floats:
        """The inputs at each row of the table of error bars, (rows, inputs)."""
        return np.array([bar.x for bar in self.bars]).reshape(-1, len(self.input_space.inputs))

    @property
    def predicted_inputs(self) -> Floats:
        """The inputs at which the fitted curve and its bar were published, (rows, inputs).

        There are none by default, since a table's bars may describe the data and not the curve.
        """
        return self.bar_inputs[:0]

    @property
    def is_best_fit(self) -> bool:
        """Whether the summaries are those of a best fit, which presumes no prior on the parameters.

        The alternatives are a posterior's summaries, and data that survive.
        """
        return False

    def has_unprinted_intercept(self, nominal: NominalFit) -> bool:
        """Whether the lost fit had an intercept that the study's model leaves out."""
        return False

    def check_model(self, nominal: NominalFit) -> None:
        """Raise an `InputError` if the model cannot be of this kind of fit."""

    def positive_parameters(self, nominal: NominalFit) -> list[str]:
        """The parameters that must be sampled as logarithms to stay where the model is defined."""
        return []

    def points(self, sample_size: int) -> int:
        """The number of points in a data set of this sample size.

        The two differ where the sample size is the number of repeats at each input.
        """
        return sample_size

    def degrees_of_freedom(self, sample_size: int) -> int:
        """The residual degrees of freedom at this sample size.

        They are those of the Student's t posterior that a linear model would have.
        """
        return self.points(sample_size) - self.summaries.p

    def trial_inputs(self, points: int) -> Floats:
        """An evenly spread design of about so many `points`, on which to try out the model.

        It serves to check that the model is finite and identifiable, and to whiten the parameters.
        """
        return self.input_space.trial(points)

    def points_to_fit(self) -> PointsToFit | None:
        """The published points to which the model must be fitted to find the nominal fit.

        It is None if the parameters' values were published, so that no such fit is needed.
        """
        raise NotImplementedError

    def typical_scales(self, nominal: NominalFit, sample_size: int) -> TypicalScales:
        """Estimate the noise σ and each quantity's standard error, at this sample size."""
        raise NotImplementedError

    def lost_settings(self) -> Floats:
        """The published input values that belong to the lost points, (settings, inputs).

        They are the values that the study lists, less one row for each point that survives. A
        hypothetical data set assigns them to its lost points in turn.
        """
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

    def plotted_data(self) -> Floats:
        """The published data for the report's figures: the table's rows, then surviving points.

        Each row has the inputs, y, and the lower and upper ends of its bar: (rows, inputs + 3). A
        surviving point has a bar of no length.
        """

        def ends(bar: Bar) -> tuple[float, float]:
            """The lower and upper ends of a published error bar, in the units of y."""
            y, low, high = bar.y.value, bar.low.value, bar.high.value
            return (y / low, y * high) if bar.form == "factor" else (y - low, y + high)

        x, y = self.surviving.x, self.noise.observable(self.surviving.y)
        table = np.array([[*bar.x, bar.y.value, *ends(bar)] for bar in self.bars])
        return np.vstack([table.reshape(-1, x.shape[1] + 3), np.column_stack([x, y, y, y])])

    @cached_property
    def bar_table(self) -> tuple[Floats, Floats]:
        """The y and the bar's half-width at each row of the table of error bars.

        Both are on the scale of the fit, which is ln y for lognormal noise.
        """
        y = np.array([bar.y.value for bar in self.bars])
        sizes = np.array([(bar.low.value + bar.high.value) / 2 for bar in self.bars])
        if self.bars[0].form == "factor":
            sizes = np.abs(y) * np.log(sizes)
        return self.noise.output(y), sizes / y if self.noise.in_logarithm else sizes
