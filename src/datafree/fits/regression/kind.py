"""The kind of fit for a table of coefficients, whose designs stand for many subjects."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import INFINITE_SAMPLE
from datafree.experiment.read_summaries import read_statistics
from datafree.experiment.sample_size import presumed_subjects
from datafree.experiment.statistics import Events, Statistic
from datafree.fits.kind import TypicalScales
from datafree.fits.published_fit import PublishedFit
from datafree.fits.regression.covariate_prior import CovariatePrior
from datafree.fits.regression.crude_estimates import crude_statistics
from datafree.fits.regression.input_correlations import correlation_guide, correlation_statistics
from datafree.fits.regression.printed_covariance import PrintedCorrelations
from datafree.inference.data_posterior import DataPosterior
from datafree.inference.reporting import Reporting
from datafree.inference.sampler import PreparedSampler
from datafree.study.inputs import MOST_POINTS
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Flags, Floats

# With more inputs than this, a least-squares fit is too large for a curve's designs.
MOST_CURVE_INPUTS = 20
# With fewer events than this for each parameter, a fit's normal approximation is rough.
EVENTS_A_PARAMETER = 5


def _why_no_curve(study: ExperimentSpec, family: Family) -> str | None:
    """Name the first feature of a study that rules out treating it as a curve, or return None.

    A study that has such a feature is a regression.
    """
    inputs = study.inputs.values()
    points = [study.points.most if study.points else 0, *(entry.total or 0 for entry in inputs)]
    # A curve in one input has no subjects, and need not say that it had no further intercept.
    is_plain_curve = len(inputs) == 1 and all(entry.range or entry.values for entry in inputs)
    causes = {
        family.title: family.has_link or study.groups,
        "categories": any(entry.categories for entry in inputs),
        "quartiles": any(entry.quartiles for entry in inputs),
        "`adjusted_for`": study.adjusted_for,
        "`intercept`": study.intercept and not (study.intercept == "none" and is_plain_curve),
        "crude estimates": any(entry.crude for entry in study.fitted.values()),
        "`input_correlations`": study.input_correlations,
        "`similar_subjects`": study.similar_correlations,
        f"over {MOST_POINTS:,} points": max(points) > MOST_POINTS,
        f"over {MOST_CURVE_INPUTS} inputs": len(inputs) > MOST_CURVE_INPUTS,
        f"over {MOST_CURVE_INPUTS + 1} parameters": len(study.fitted) > MOST_CURVE_INPUTS + 1,
    }
    return next((words for words, holds in causes.items() if holds), None)


def keys_that_need_data_sets(study: ExperimentSpec) -> list[str]:
    """List the study's keys that a regression cannot have, since its designs have no outcomes."""
    conditional = [name for name, entry in study.fitted.items() if entry.conditional]
    unsuited = {
        "error_bars": study.error_bars,
        "data": study.data,
        "method": study.method == "paper",
        "pooling": study.pooling_rule != "linear",
        "noise": study.noise == "mixed",
        "layout": study.layout == "uniform",
        **{f"parameters.{name}.conditional": True for name in conditional},
    }
    return [key for key, is_set in unsuited.items() if is_set]


class Regression(PublishedFit):
    """The kind of fit that is known by a table of coefficients, and is solved by tilting.

    It takes any study with a link function, with categories or quartiles, with terms that were not
    printed, or with too many points, inputs or parameters for a curve.
    """

    sample_size_name = "subjects"
    allows_undescribed_inputs = True
    shows_other_sizes = False
    time_inputs: ClassVar[int] = 0  # how many of the inputs are times, and not covariates
    uses_crude_estimates: ClassVar[bool] = True

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        """Whether the study is a regression, by a feature that no curve has, such as a link."""
        return _why_no_curve(study, family) is not None

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` for a key that needs whole data sets, or for a missing value."""
        if keys := keys_that_need_data_sets(study):
            cause = _why_no_curve(study, family)
            raise study.error(
                keys[0], f"this needs whole data sets, which a fit with {cause} does not have"
            )
        super().check_keys(study, family)

    @classmethod
    def presumed_of_designs(cls, study: ExperimentSpec, input_space: InputSpace) -> list[str]:
        """List the assumptions of the prior on the covariates, as lines of text for the result."""
        if PrintedCorrelations.of(study):
            return ["the estimates' `correlations` as they were printed, whatever the subjects"]
        lines = []
        if input_space.free.sum() - cls.time_inputs > 1:
            lines.append("any subjects that give the published numbers, with correlated inputs")
        if unprinted := study.unprinted_covariates:
            which = "covariate that is" if unprinted == 1 else f"{unprinted} covariates that are"
            lines.append(f"any effects and correlations of the {which} not printed")
        return lines + [line for each in input_space.inputs for line in each.presumed()]

    @classmethod
    def usual_sizes(cls, least: int) -> dict[int, float]:
        """The prior weight of each number of subjects from `least` up, if the study gives none."""
        return presumed_subjects(least)

    @classmethod
    def statistics(
        cls, study: ExperimentSpec, input_space: InputSpace, points: int
    ) -> list[Statistic]:
        """Read the published statistics, with the inputs' counts at levels and correlations."""
        if PrintedCorrelations.of(study):  # Each design is given these, and need not match them.
            study = study.model_copy(update={"correlations": []})
        return [
            *read_statistics(study, input_space, points, with_counts=True),
            *correlation_statistics(study.input_correlations, input_space),
        ]

    def with_summaries_for(self, nominal: NominalFit) -> Self:
        """A copy in which the crude estimates are matching conditions too."""
        if not any(entry.crude for entry in self.study.fitted.values()):
            return self
        if not self.uses_crude_estimates:
            line = f"nothing from the crude estimates, which are not used in {self.family.title}"
            return replace(self, presumed=[*self.presumed, line])
        errors = self.typical_scales(nominal, self.size_prior.median).errors
        crude = crude_statistics(self.study, self.input_space, nominal, self.summaries, errors)
        statistics = [*self.summaries.statistics, *crude]
        return replace(self, summaries=replace(self.summaries, statistics=statistics))

    @property
    def events(self) -> float | None:
        """The published number of events, if any."""
        rows = self.summaries.statistics
        return next((row.published for row in rows if isinstance(row, Events)), None)

    def design_prior(self, nominal: NominalFit, noise: float) -> CovariatePrior:
        """Build the design prior, which is a distribution of the subjects' covariates.

        `noise` is the σ that the published bars imply.
        """
        return CovariatePrior(
            family=self.family,
            nominal=nominal,
            input_space=self.input_space,
            size_prior=self.size_prior,
            has_unprinted_intercept=self.has_unprinted_intercept(nominal),
            events=self.events,
            roundings=self.summaries.value_roundings,
            unprinted_covariates=self.study.unprinted_covariates,
            noise=noise,
            guide=correlation_guide(self.study, self.input_space, self.size_prior.median),
        )

    def ready_sampler(
        self, nominal: NominalFit, data_posterior: DataPosterior, typical: TypicalScales
    ) -> PreparedSampler:
        """Build and tune the sampler that draws a regression's designs and mixes their posteriors.

        It comes with a warning for the result if there are few events for each parameter.
        """
        from datafree.fits.regression.sampler import mixture_sampler

        fitted, notes = self.summaries.p + self.study.unprinted_covariates, []
        if self.events and self.events < EVENTS_A_PARAMETER * fitted:
            notes.append(
                f"There are only {self.events:.0f} events for {fitted} parameters. The result is"
                " the normal approximation that the published intervals presume, and with so few it"
                " is rough."
            )
        prior = self.design_prior(nominal, typical.noise)
        sampler = mixture_sampler(prior, self.summaries, data_posterior, self.far_inputs(nominal))
        sampler = replace(sampler, printed=PrintedCorrelations.of(self.study))
        return PreparedSampler(sampler, sampler.data_posterior, notes)

    def advice_of_kind(self) -> str | None:
        """Name what would settle the signs of the inputs' correlations, which bars do not tell."""
        study, covariates = self.study, self.input_space.free.sum() - self.time_inputs
        wanted = []
        pairs = covariates * (covariates - 1) / 2
        if len(study.input_correlations) >= pairs > 0:
            return None
        if pairs:
            wanted.append("the inputs' correlations (`input_correlations`)")
        has_crude = any(entry.crude for entry in study.fitted.values())
        has_others = pairs or study.unprinted_covariates
        if self.uses_crude_estimates and has_others and not has_crude:
            wanted.append("each term's crude estimate (`crude`)")
        is_split = any(entry.among_events for entry in study.inputs.values())
        has_covariates = len(study.inputs) > self.time_inputs
        if "events" in self.family.keys and has_covariates and not (is_split or has_crude):
            wanted.append("the inputs' means or counts among the events (`among_events`)")
        if pairs and not study.similar_correlations:
            wanted.append("the inputs of another cohort (`similar_subjects`)")
        return ", or else ".join(filter(None, [*wanted[:1], ", or ".join(wanted[1:])])) or None

    def reporting(self) -> Reporting:
        """The object that adds a regression's coefficients and contrasts to the result."""
        from datafree.fits.regression.reporting import RegressionReporting

        return RegressionReporting(self.study.fit.baseline_survival)

    @property
    def is_best_fit(self) -> bool:
        """Whether the summaries are a best fit's, with no prior, as a regression's always are."""
        return True

    def degrees_of_freedom(self, sample_size: int) -> int:
        """The residual degrees of freedom; in effect infinite, unless the fit estimated a σ."""
        if not self.family.fits_noise:
            return INFINITE_SAMPLE
        return max(sample_size - self.summaries.p - self.study.unprinted_covariates, 1)

    def is_defined(self, nominal: NominalFit, theta: Floats) -> Flags:
        """Whether the model's outputs are valid for the family, at each column of `theta`.

        The model is tried on a small even design, and `theta` is (p, trials).
        """
        outputs = nominal.model.values(self.input_space.trial(9), theta)
        return np.all(self.family.allows(outputs), axis=0)

    def far_inputs(self, nominal: NominalFit) -> Floats:
        """Inputs outside the data's range at which a posterior draw must also give a valid output.

        Draws that do not are dropped. The shape is (points, columns). A plain regression has none,
        but a survival curve has long times.
        """
        return self.input_space.typical[:0]

    def positive_parameters(self, nominal: NominalFit) -> list[str]:
        """Name the parameters for which the model is valid above zero and not below, such as rates.

        Programs fit these in their logarithms, and print an error by the delta method. A normal
        density of the parameter itself would reach below zero. Least squares needs no such step,
        since its draws follow the likelihood itself.
        """
        names = []
        for index, (name, entry) in enumerate(self.study.fitted.items()):
            numbers = [entry.value, *(entry.interval or ()), *entry.quantiles.values()]
            is_above_zero = all(number and number.value > 0 for number in numbers)
            if self.family.fits_noise or entry.is_logarithmic or not is_above_zero:
                continue
            theta = np.tile(nominal.theta[:, None], 3)
            theta[index] = -entry.start, -entry.start / 100, 2 * max(entry.start, 1.0)
            with np.errstate(all="ignore"):
                *below_zero, far_above = self.is_defined(nominal, theta)
            if far_above and not any(below_zero):
                names.append(name)
        return names

    def has_unprinted_intercept(self, nominal: NominalFit) -> bool:
        """Whether the lost fit had an intercept that the study's model leaves out.

        It had none if the model's own terms can make a constant. Otherwise a Cox model's baseline
        counts as one, and for other families the key `intercept` decides. Without that key, one is
        presumed if the family has a link, or if the fit was adjusted for unprinted covariates.

        Raises:
            InputError: If the terms make a constant in a family that can have none, as Cox's.
        """
        slopes = nominal.gradient(nominal.trial_inputs)[:, 1:] @ nominal.unit_factor
        constant = slopes @ np.linalg.lstsq(slopes, np.ones(len(slopes)))[0]
        is_printed = np.allclose(constant, 1.0, atol=1e-6)
        if is_printed and self.family.is_relative:
            cause = f"{self.family.title} has no intercept, so leave it and one category out"
            raise self.study.error("model", cause)
        if is_printed or self.family.is_relative:
            return not is_printed
        if self.study.intercept:
            return self.study.intercept == "unprinted"
        return self.family.has_link or bool(self.study.unprinted_covariates)
