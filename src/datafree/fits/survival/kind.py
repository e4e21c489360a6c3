"""The kind of fit for a parametric survival curve."""

from dataclasses import fields

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Input
from datafree.experiment.nominal import NominalFit
from datafree.experiment.read_summaries import input_statistics
from datafree.experiment.statistics import Statistic
from datafree.fits.regression.kind import Regression
from datafree.fits.survival.event_times import EventTimePrior
from datafree.fits.survival.family import SURVIVAL_ROUNDING, Survival
from datafree.fits.survival.follow_up import Arm, FollowUp, entry_times
from datafree.fits.survival.information import scores
from datafree.inference.reporting import Reporting
from datafree.study.inputs import InputSpec
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Flags, Floats


def _check_entry(study: ExperimentSpec, entry: InputSpec) -> None:
    """Raise an `InputError` unless the subjects' times of late `entry` lie within the follow-up."""
    if entry.categories or entry.among_events:
        raise study.error("entry", "is a time, so it has no `categories` or `among_events`")
    typical = [entry.mean, entry.median, *(entry.quartiles or ())]
    times = [number.value for number in (*typical, *(entry.range or ())) if number]
    times += [*(entry.values or ()), *(entry.levels or ())]
    outside = [time for time in times if not 0 <= time <= study.follow_up]
    if outside or (times and min(times) == study.follow_up):
        raise study.error(
            "entry",
            f"{(outside or times)[0]:g} is not within the follow-up, which runs from 0 to"
            f" {study.follow_up:g}; give it on the same clock as {study.time}",
        )


class SurvivalFit(Regression):
    """The kind of fit for a parametric survival curve, fitted to censored times.

    The model is the survival S(t), and the time's range reaches to the longest follow-up.
    """

    allows_undescribed_inputs = False
    time_inputs = 1
    uses_crude_estimates = False

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        return isinstance(family, Survival)

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` if the time is ill described, or a key does not suit survival."""
        if study.follow_up <= 0:
            cause = "a survival curve needs the time, as `t: {range: [0, the longest follow-up]}`"
            raise study.error("inputs", cause)
        if study.inputs[study.time].model_fields_set - {"range", "label"}:
            raise study.error(f"inputs.{study.time}", "the time takes only a `range` and a `label`")
        if keys := {"adjusted_for", "intercept", "weights"} & study.model_fields_set:
            cause = "a survival curve needs all of its fit's parameters, and no weights"
            raise study.error(min(keys), cause)
        if study.entry:
            _check_entry(study, study.entry)
        super().check_keys(study, family)

    @classmethod
    def presumed_of_designs(cls, study: ExperimentSpec, input_space: InputSpace) -> list[str]:
        """List the assumptions on censoring, entry and covariates, as lines for the result."""
        lines = ["any censoring on the right that gives the published numbers"]
        if not study.entry:
            lines.append("that all were observed from time 0; else give `entry`")
        return lines + super().presumed_of_designs(study, input_space)

    @classmethod
    def statistics(
        cls, study: ExperimentSpec, input_space: InputSpace, points: int
    ) -> list[Statistic]:
        """List the numbers besides the bars that each design of a survival fit must reproduce.

        They are a regression's statistics, any that were published of the subjects' times of entry,
        and the conditions that the design's own best fit is the printed one.
        """
        rows = super().statistics(study, input_space, points)
        if study.entry and (entry := entry_times(study)):
            levels, column = study.entry.levels or [], len(input_space.names)
            rows += input_statistics(entry, study.entry, levels, column, among_events=False)
        return [*rows, *scores(study)]

    @property
    def described_inputs(self) -> list[Input]:
        """The inputs that the result lists, followed by the times of entry if the study has any."""
        return [*self.input_space.inputs, *filter(None, [entry_times(self.study)])]

    def design_prior(self, nominal: NominalFit, noise: float) -> EventTimePrior:
        """Build the design prior: a regression's covariates, with times of failure or censoring."""
        covariates = super().design_prior(nominal, noise)
        return EventTimePrior(
            **{each.name: getattr(covariates, each.name) for each in fields(covariates)},
            time=self.input_space.names.index(self.study.time),
            follow_up=self.study.follow_up,
            entry=entry_times(self.study),
        )

    def advice_of_kind(self) -> str | None:
        """Name the unknown mean and sd of any late entry, or else what a regression asks for."""
        entry = entry_times(self.study)
        if entry and not (entry.moments or entry.is_known or entry.levels.size):
            return "the mean and sd of the times of entry (`entry`)"
        return super().advice_of_kind()

    def reporting(self) -> Reporting:
        """The object that adds each trial arm's survival curve and lifetimes to the result."""
        from datafree.fits.survival.lifetimes import SurvivalReporting

        return SurvivalReporting(FollowUp.of(self.study, self.input_space))

    def has_unprinted_intercept(self, nominal: NominalFit) -> bool:
        """Whether the lost fit had an intercept that was not printed: never, in a survival fit."""
        return False

    def _typical_subject_at(self, follow_ups: Floats) -> Floats:
        """A typical subject's inputs at these multiples of the follow-up, (times, columns)."""
        time = self.input_space.names.index(self.study.time)
        subject = Arm("typical", self.input_space.typical[0], time)
        return subject.along(self.study.follow_up * follow_ups)

    def _curves(self, nominal: NominalFit, theta: Floats) -> Floats:
        """A typical subject's survival over the follow-up, for each column of `theta` (p, trials).

        The result is (times, trials).
        """
        return nominal.model.values(self._typical_subject_at(np.geomspace(1e-12, 1, 100)), theta)

    def far_inputs(self, nominal: NominalFit) -> Floats:
        """A typical subject's inputs long after the follow-up, to test posterior draws there too.

        A draw's survival must lie between 0 and 1 at these times, where an invalid cured fraction
        first shows. None are returned if the published curve itself is invalid there.
        """
        x = self._typical_subject_at(np.array([3.0, 1000.0]))
        is_valid = self.family.allows(nominal.model.values(x, nominal.theta[:, None])).all()
        return x if is_valid else x[:0]

    def is_defined(self, nominal: NominalFit, theta: Floats) -> Flags:
        """Whether each column of `theta` gives a survival curve: within 0 to 1, and not rising."""
        curves = self._curves(nominal, theta)
        does_not_rise = np.diff(curves, axis=0, prepend=1.0) < SURVIVAL_ROUNDING
        return np.all(does_not_rise & self.family.allows(curves), axis=0)

    def check_model(self, nominal: NominalFit) -> None:
        """Raise an `InputError` unless the published curve falls from about 1, as survival must."""
        curve = self._curves(nominal, nominal.theta[:, None])[:, 0]
        falls_from_one = curve[0] > max(0.9, curve[-1])
        if not (falls_from_one and self.is_defined(nominal, nominal.theta[:, None]).all()):
            raise self.study.error(
                "model",
                f"must be the survival S({self.study.time}), which falls from 1 towards 0, but it"
                f" runs from {curve[0]:.3g} to {curve[-1]:.3g}",
            )
