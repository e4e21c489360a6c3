"""The kinds of fit for grouped points: a mixed model, and a conditional logistic fit."""

from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np

from datafree.experiment.estimates import Estimate, FitBar
from datafree.experiment.family import Family
from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Input, Listed
from datafree.experiment.nominal import NominalFit
from datafree.experiment.read_summaries import fit_statistics
from datafree.experiment.statistics import Average, Events, StandardDeviation, Statistic
from datafree.fits.grouped.designs import GroupCount, KnownGroupsPrior, MatchedPrior, MixedPrior
from datafree.fits.grouped.families import ConditionalLogistic, Mixed
from datafree.fits.grouped.random_effects import RandomEffects
from datafree.fits.regression.input_correlations import InputCorrelation
from datafree.fits.regression.kind import Regression
from datafree.fits.regression.terms import inputs_of_terms
from datafree.study.groups import INTERCEPT, GroupsSpec
from datafree.study.printed import Coverage
from datafree.study.schema import ExperimentSpec


@dataclass(frozen=True)
class Unassigned(Listed):
    """An input whose values were published, but not the groups that they lay in."""

    is_known: ClassVar[bool] = False


def _unassigned(each: Input) -> Input:
    """The input, as one that a design draws from its list of values if it has such a list."""
    return Unassigned.of(each.name, each.values) if isinstance(each, Listed) else each


def _statistics_of_lists(input_space: InputSpace) -> list[Statistic]:
    """The means, sds and correlations of the listed inputs, which each design must have."""
    listed = {
        input_space.names.index(each.name): each
        for each in input_space.inputs
        if isinstance(each, Listed) and each.high > each.low
    }
    rows: list[Statistic] = []
    for column, each in listed.items():
        own: dict[str, Any] = {"column": column, "origin": each.middle, "unit": np.ptp(each.values)}
        rows.append(Average(each.name, "mean", each.values.mean(), 0.0, **own))
        rows.append(StandardDeviation(each.name, "sd", each.values.std(), 0.0, **own))
    for (i, first), (j, second) in combinations(listed.items(), 2):
        subject, value = f"{first.name} and {second.name}", np.corrcoef(first.values, second.values)
        rows.append(InputCorrelation(subject, "correlation", value[0, 1], 0.0, pair=(i, j)))
    return rows


class GroupedFit(Regression):
    """A regression whose points lie in groups, as those of a mixed model or matched sets do."""

    sample_size_name = "points"
    uses_crude_estimates = False
    group_name: ClassVar[str] = "groups"

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` for a key that grouped points cannot have."""
        if study.weights or study.noise not in ("additive", "lognormal"):
            key = "weights" if study.weights else "noise"
            raise study.error(key, f"{family.title} is supported with equal weights only")
        super().check_keys(study, family)

    @classmethod
    def group_count(cls, study: ExperimentSpec, points: int) -> int:
        """The number of groups among so many `points`.

        Raises:
            InputError: If the study does not say, or if it does not suit the points.
        """
        raise NotImplementedError

    @classmethod
    def statistics(
        cls, study: ExperimentSpec, input_space: InputSpace, points: int
    ) -> list[Statistic]:
        """Read the published statistics: a regression's, and the number of groups."""
        rows = super().statistics(study, input_space, points)
        if study.groups and study.groups.values:
            return rows
        count = GroupCount(cls.group_name, "count", cls.group_count(study, points), 0.0)
        return [*rows, *_statistics_of_lists(input_space), count]

    @classmethod
    def sample_sizes(cls, study: ExperimentSpec, *others: Any) -> dict[int, float]:
        """The one sample size that the study gives, since the groups' sizes follow from it."""
        if study.groups and study.groups.values and not study.points:
            return {len(study.groups.values): 1.0}
        if len(sizes := super().sample_sizes(study, *others)) > 1:
            raise study.error("points", f"give the exact number, over all the {cls.group_name}")
        return sizes

    @property
    def count(self) -> int:
        return self.group_count(self.study, self.size_prior.median)

    @property
    def points_in_words(self) -> str:
        return f"{super().points_in_words} in {self.count} {self.group_name}"

    def _varies(self, nominal: NominalFit) -> list[str | None]:
        """How each input varies, where the study says."""
        return [self.study.inputs[each.name].varies for each in self.input_space.inputs]

    def _prior_fields(self, nominal: NominalFit, noise: float) -> dict[str, Any]:
        """The fields that every design prior of grouped points has."""
        plain = super().design_prior(nominal, noise)
        inputs = [_unassigned(each) for each in self.input_space.inputs]
        return {each.name: getattr(plain, each.name) for each in fields(plain)} | {
            "input_space": replace(self.input_space, inputs=inputs),
            "count": self.count,
            "varies": self._varies(nominal),
        }


class MixedModel(GroupedFit):
    """The kind of fit for a linear, logistic or Poisson mixed model with one grouping factor."""

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        return isinstance(family, Mixed)

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` unless the study has the groups and the variances of its fit."""
        if not (groups := study.groups) or not groups.number:
            raise study.error("groups.count", "is missing; give the number of groups")
        for name in groups.random:
            if name not in study.fitted and name != INTERCEPT:
                cause = f"is not one of {', '.join(study.fitted)}, or `{INTERCEPT}`"
                raise study.error(f"groups.random.{name}", cause)
        needed = {"groups.random": groups.random, "fit.residual_sd": study.fit.residual_sd}
        for key, given in needed.items() if family.fits_noise else ():
            if not given:
                raise study.error(
                    key,
                    "is missing. A linear mixed model's covariance depends on the sds of its random"
                    " effects and of its residuals, and its bars do not tell them. For matched"
                    " sets, give `matched: true`",
                )
        if groups.values:
            cls._check_listed_groups(study, groups)
        super().check_keys(study, family)

    @staticmethod
    def _check_listed_groups(study: ExperimentSpec, groups: GroupsSpec) -> None:
        """Raise an `InputError` unless all of each point is known, as `groups.values` presumes."""
        points = len(groups.values or ())
        for name, entry in study.inputs.items():
            if len(entry.values or ()) != points:
                cause = f"needs {points} `values`, one for each of those in `groups.values`"
                raise study.error(f"inputs.{name}", cause)
        if study.unprinted_covariates:
            raise study.error("adjusted_for", "does not go with `groups.values`; leave those out")
        if study.points and not study.points.least == study.points.most == points:
            raise study.error("points", f"is not {points}, the number of `groups.values`")

    @classmethod
    def group_count(cls, study: ExperimentSpec, points: int) -> int:
        """The number of groups, which must be at least 2 and fewer than the `points`."""
        count = (study.groups and study.groups.number) or 0
        if not 2 <= count < points:
            cause = f"should be at least 2, and below the {points} points in all, not {count}"
            raise study.error("groups.count", cause)
        return count

    @classmethod
    def presumed_of_designs(cls, study: ExperimentSpec, input_space: InputSpace) -> list[str]:
        """List the assumptions on the groups, and then a regression's, as lines for the result."""
        assert study.groups
        if study.groups.values:
            return []
        lines, q = ["any sizes of the groups"], len(study.groups.random)
        if not q:
            lines.append("a random intercept of any sd, and no random slope; see `groups.random`")
        if len(study.groups.correlations) < q * (q - 1) // 2:
            lines.append("any correlations of the random effects; see `groups.correlations`")
        if unsaid := [name for name, entry in study.inputs.items() if not entry.varies]:
            lines.append(
                f"that {', '.join(unsaid)} may vary between or within groups; see `varies`"
            )
        return lines + super().presumed_of_designs(study, input_space)

    def with_summaries_for(self, nominal: NominalFit) -> Self:
        """A copy in which a linear model's intervals and P values have unknown degrees of freedom.

        Programs use anything from the normal distribution to Student's t with the groups less the
        parameters between them. So such a bar stands for all the standard errors that those imply.
        """
        experiment = super().with_summaries_for(nominal)
        if not self.family.fits_noise:
            return experiment
        is_within = [varies in ("within", "scheduled") for varies in self._varies(nominal)]
        between = ~inputs_of_terms(nominal, self.input_space)[:, is_within].any(axis=1)
        fewest = max(self.count - int(between.sum()), 2)
        usual, entries = self.degrees_of_freedom(self.size_prior.median), self.study.fitted

        def widened(row: Estimate) -> Estimate:
            """The estimate, with wider limits if it is a bar from an interval or a P value."""
            if not isinstance(row, FitBar) or row.subject not in entries:
                return row
            entry, coverage = entries[row.subject], row.coverage
            if entry.bars == ["p_value"] and entry.p_value:
                coverage = Coverage(1 - max(entry.p_value.least, 1e-12))
            if not coverage:
                return row
            relative = row.rounding / row.published
            low, high = row.limits or (max(1 - relative, 0.0), 1 + relative)
            ratios = [coverage.multiplier(usual) / coverage.multiplier(n) for n in (fewest, np.inf)]
            return replace(row, limits=(low * min(*ratios, 1.0), high * max(ratios)))

        estimates = [widened(row) for row in experiment.summaries.estimates]
        return replace(experiment, summaries=replace(experiment.summaries, estimates=estimates))

    def advice_of_kind(self) -> str | None:
        """Name what a study of a mixed model lacks that would best determine the band's width."""
        groups, inputs = self.study.groups, self.study.inputs
        assert groups
        if not groups.values and (unsaid := [name for name in inputs if not inputs[name].varies]):
            return f"whether {unsaid[0]} varies between or within groups (`varies`)"
        if not groups.random:
            return "the sd of the random effects (`groups.random`)"
        if len(groups.correlations) < len(groups.random) * (len(groups.random) - 1) // 2:
            return "the correlations of the random effects (`groups.correlations`)"
        return super().advice_of_kind()

    def _varies(self, nominal: NominalFit) -> list[str | None]:
        """How each input varies. One that has a random slope of its own does so within groups."""
        terms = inputs_of_terms(nominal, self.input_space)
        random = RandomEffects.of(self.study).names
        is_counted = np.isin(list(self.study.fitted), random) & (terms.sum(axis=1) == 1)
        pairs = zip(super()._varies(nominal), terms[is_counted].any(axis=0), strict=True)
        return [stated or ("within" if has_slope else None) for stated, has_slope in pairs]

    def design_prior(self, nominal: NominalFit, noise: float) -> MixedPrior:
        """Build the design prior: groups with random effects, which are known or else drawn."""
        study, effects, names = self.study, RandomEffects.of(self.study), list(self.study.fitted)
        assert study.groups
        residual_sd = study.fit.residual_sd.value if study.fit.residual_sd else noise
        picked = [names.index(name) if name in names else len(names) for name in effects.names]
        own: dict[str, Any] = self._prior_fields(nominal, residual_sd) | {
            "effects": effects,
            "columns": np.eye(len(names) + 1)[picked],
        }
        if not study.groups.values:
            return MixedPrior(**own).tuned(self.summaries)
        labels = np.array(study.groups.values)
        rows = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
        own |= {"input_space": self.input_space, "guide": None}
        return KnownGroupsPrior(**own, rows=rows)


class MatchedSets(GroupedFit):
    """The kind of fit for a conditional logistic regression of matched cases and controls."""

    sample_size_name = "subjects"
    group_name = "matched sets"

    @classmethod
    def suits(cls, study: ExperimentSpec, family: Family) -> bool:
        return isinstance(family, ConditionalLogistic)

    @classmethod
    def check_keys(cls, study: ExperimentSpec, family: Family) -> None:
        """Raise an `InputError` for what matched sets cannot have, such as a matched input."""
        for key in ("random", "values"):
            if getattr(study.groups, key, None):
                raise study.error(f"groups.{key}", "goes only with a mixed model")
        for name, entry in study.inputs.items():
            if entry.varies == "between":
                cause = "an input that is the same throughout each set has no coefficient"
                raise study.error(f"inputs.{name}.varies", cause)
        super().check_keys(study, family)

    @classmethod
    def _cases(cls, study: ExperimentSpec, points: int) -> int | None:
        """The number of cases, if the study gives it."""
        rows = fit_statistics(study, points)
        return next((round(row.published) for row in rows if isinstance(row, Events)), None)

    @classmethod
    def group_count(cls, study: ExperimentSpec, points: int) -> int:
        """The number of sets. Unless the study gives it, each case has one to itself."""
        cases = cls._cases(study, points)
        stated = study.groups and study.groups.count
        if not (count := stated or (cases and min(cases, points - cases))):
            raise study.error("groups.count", "is missing; give the number of sets, or of cases")
        if not count <= (cases or count) <= points - count:
            raise study.error(
                "groups.count",
                f"each of {count} sets needs a case and a control, but there are {points} subjects"
                + (f", with {cases} cases" if cases else ""),
            )
        return count

    @classmethod
    def statistics(
        cls, study: ExperimentSpec, input_space: InputSpace, points: int
    ) -> list[Statistic]:
        """Read the published statistics, but for the events, which the sets have built in."""
        rows = super().statistics(study, input_space, points)
        return [row for row in rows if not isinstance(row, Events)]

    @classmethod
    def presumed_of_designs(cls, study: ExperimentSpec, input_space: InputSpace) -> list[str]:
        """List the assumptions on the sets, and then a regression's, as lines for the result."""
        lines = ["any likeness of a set's members that gives the published numbers"]
        if not (study.groups and study.groups.count and cls._cases(study, 1) is not None):
            lines.append("one case in each set; else give both `groups.count` and `fit.events`")
        return lines + super().presumed_of_designs(study, input_space)

    def design_prior(self, nominal: NominalFit, noise: float) -> MatchedPrior:
        """Build the design prior: sets whose members are more or less alike."""
        own = self._prior_fields(nominal, noise)
        own["varies"] = [stated or "within" for stated in own["varies"]]
        cases = self._cases(self.study, self.size_prior.median) or self.count
        return MatchedPrior(**own, cases=cases).tuned(self.summaries)
