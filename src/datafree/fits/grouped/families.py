"""The families of fits to grouped points: three mixed models, and the conditional logistic fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from datafree.experiment.family import (
    ExpectedOutcomes,
    Family,
    FisherInformation,
    LeastSquares,
    NewPrediction,
    SupportPoints,
)
from datafree.fits.grouped.information import LaplaceInformation, MixedInformation
from datafree.fits.regression.families import Logistic, Poisson
from datafree.support.arrays import Floats

if TYPE_CHECKING:  # A stored result is opened without it.
    from datafree.study.schema import ExperimentSpec


@dataclass(frozen=True)
class Grouped(Family):
    """A family of points that lie in groups. A subclass also derives from its plain family."""

    plain: ClassVar[type[Family]]  # the family of one point, given its group
    is_grouped = True

    @property
    def base_name(self) -> str:
        """The name of the plain family, whose printed tables look the same."""
        return self.plain.name

    def as_fitted(self, study: "ExperimentSpec") -> Family:
        return self

    def likely_causes(self, has_lost_weights: bool) -> list[str]:
        """What a study of grouped points may have misstated, if no design gives its bars."""
        return ["a wrong number of groups or points", "an input that `varies` otherwise"]

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        """The outcomes and the groups' information, as the design prior worked them out."""
        assert support_points.observed is not None
        return support_points.observed


class Mixed(Grouped):
    """A mixed model, in which some parameters vary from group to group as normal random effects.

    Its coefficients and predictions are those of the typical group, whose effects are zero.
    """

    def likely_causes(self, has_lost_weights: bool) -> list[str]:
        """What a study of a mixed model may have misstated, if no design gives its bars."""
        random = "a random effect that is left out, or a variance that is given as an sd"
        return [random, *super().likely_causes(has_lost_weights)]

    def information(
        self, given_effects: ExpectedOutcomes, random: Floats, sizes: Floats, nuisance: Floats
    ) -> MixedInformation:
        """The information on the fixed effects, from the plain family's given the random ones.

        `random` and `sizes` are as `MixedInformation` has them, and `nuisance` is (designs, 1).
        """
        mean, _, plain = given_effects
        assert isinstance(plain, FisherInformation)
        if self.fits_noise:
            return MixedInformation(plain, random, sizes)
        is_binary = self.most_events == 1
        skews = 1 - 2 * mean if is_binary else 1.0
        return LaplaceInformation(plain, random, sizes, skews, is_binary, np.exp(nuisance))

    def new_predictors(
        self, prediction: NewPrediction, f: Floats, rng: np.random.Generator
    ) -> Floats:
        """Add a new group's random effects to the typical group's linear predictor `f`.

        Their sds were estimated from the groups, so the effects follow Student's t.
        """
        from datafree.fits.grouped.random_effects import RANDOM, RandomEffects  # needs pydantic

        study, effects = prediction.study, RandomEffects.of(prediction.study)
        if effects.sds is None:
            raise ValueError("a new group needs the sd of its random effects, in `groups.random`")
        assert study.groups
        slopes = prediction.model.gradient(prediction.x, prediction.theta.mean(axis=1))[:, 1:]
        columns = dict(zip(prediction.parameters, slopes.T, strict=True))
        z = np.column_stack([columns.get(name, np.ones(len(f))) for name in effects.names])
        draws, q = f.shape[1], len(effects.names)
        factors = effects.covariance_factors(rng.random((100, q * q)))[np.arange(draws) % 100]
        freedom = max((study.groups.number or 0) - 1, RANDOM.least_freedom)
        scales = np.sqrt(freedom / rng.chisquare(freedom, draws))
        return f + z @ np.matvec(factors, rng.standard_normal((draws, q))).T * scales


class MixedLinear(Mixed, LeastSquares):
    """The linear mixed model. The nuisance is ln σ, for the residuals within groups."""

    name, title, outcome = "mixed_linear", "a linear mixed model", "mean of a typical group"
    aliases = ("lmm", "lmer")
    plain = LeastSquares
    keys = ("residual_sd",)


class MixedLogistic(Mixed, Logistic):
    """The logistic mixed model.

    The nuisance is the logarithm of a factor on what the groups tell of their own variance, which
    differs from one program's approximation of the likelihood to another's.
    """

    name, title = "mixed_logistic", "a logistic mixed model"
    outcome, aliases = "probability in a typical group", ()
    plain = Logistic
    keys = ("events",)
    nuisance_sd = 1.0
    outcomes_effect = 1.0
    bars_misfit = 0.04  # Laplace's approximation is rough, and real groups' effects are not normal.

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """The probability in a new group, since an outcome of 0 or 1 has no useful interval."""
        return self.mean(f)


class MixedPoisson(Mixed, Poisson):
    """The Poisson mixed model. Its nuisance is as the logistic mixed model's."""

    name, title = "mixed_poisson", "a Poisson mixed model"
    outcome = "mean count in a typical group"
    plain = Poisson
    nuisance_sd = MixedLogistic.nuisance_sd
    outcomes_effect = 1.0
    bars_misfit = MixedLogistic.bars_misfit


class ConditionalLogistic(Grouped, Logistic):
    """The conditional logistic fit to matched sets, each of which has an intercept of its own.

    The fit is conditional on each set's number of cases, so it gives only ratios of odds.
    """

    name, title = "conditional_logistic", "a conditional logistic regression"
    outcome, aliases = "odds over the mean subject's", ("clogit",)
    plain = Logistic
    keys = ("events",)
    is_relative, is_symmetric = True, False

    def mean(self, f: Floats) -> Floats:
        """The odds ratio exp(f), which is all that matched sets predict."""
        return Family.mean(self, f)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Refuse to simulate new outcomes, since matched sets do not tell the absolute risk."""
        raise ValueError("matched sets give ratios of odds, and no absolute risk")


def grouped_family(named: Family, study: "ExperimentSpec") -> Family:
    """The family of a study that has `groups`, given the one that it names.

    Raises:
        InputError: If that family has no form for such groups.
    """
    assert study.groups
    is_matched = study.groups.matched or isinstance(named, ConditionalLogistic)
    options = [ConditionalLogistic] if is_matched else [MixedLinear, MixedLogistic, MixedPoisson]
    for option in options:
        if type(named) in (option, option.plain):
            return option()
    families = ", ".join(option.plain.name for option in options)
    kind = "matched sets" if is_matched else "a mixed model"
    raise study.error("groups", f"the `family` of {kind} can be {families}, but not {named.name}")
