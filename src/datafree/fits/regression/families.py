"""The families of a regression whose outcome is an event, a count or a time to an event.

In each, f is the linear predictor, μ is the outcome's mean, and a subject's weight in the Fisher
information is W = (dμ/df)² / Var(y).
"""

from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from datafree.experiment.family import (
    DesignInformation,
    ExpectedOutcomes,
    Family,
    FisherInformation,
    Periods,
    SupportPoints,
)
from datafree.support.arrays import Floats
from datafree.support.moments import with_ridge

if TYPE_CHECKING:  # A stored result is opened without it.
    from datafree.study.schema import ExperimentSpec


class Logistic(Family):
    """The binomial family with the logit link, for an outcome of 0 or 1.

    Link:      f = ln(μ / (1 − μ))
    Variance:  Var(y) = μ (1 − μ)
    """

    name, title, outcome = "logistic", "a logistic regression", "probability"
    aliases: ClassVar[tuple[str, ...]] = ("logit", "binomial")
    ratio: ClassVar[str | None] = "odds ratio"
    keys: ClassVar[tuple[str, ...]] = ("events", "c_statistic")
    most_events = 1.0
    is_symmetric = True

    def mean(self, f: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(f, -700, 30)))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        """The derivative of the mean in the linear predictor, dμ/df."""
        return mean * (1 - mean)

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean * (1 - mean)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Refuse to simulate new outcomes, since an outcome of 0 or 1 has no useful interval."""
        raise ValueError("an outcome of 0 or 1 has no interval; leave `new` out for its chance")

    def concordance(
        self, f: Floats, mean: Floats, design_weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each design's expected c-statistic, which is the area under the ROC curve.

        It is the chance that a subject with the event has a higher linear predictor than one
        without.

        Returns:
            c (designs,), and its derivatives in each support point's design weight and in its
            outcome, both (designs, support points).
        """
        order = np.argsort(f, axis=1)

        def fraction_below(masses: Floats) -> tuple[Floats, Floats]:
            """For each support point, the fraction of the `masses` at a lower linear predictor.

            This ranks subjects with and without the event, for the c-statistic. The masses' sum is
            returned too.

            Half of a support point's own mass counts as below it.
            """
            ordered, below = np.take_along_axis(masses, order, axis=1), np.empty(f.shape)
            np.put_along_axis(below, order, np.cumsum(ordered, axis=1) - ordered / 2, axis=1)
            total = masses.sum(axis=1, keepdims=True)
            return below / total, total

        cases_below, cases = fraction_below(design_weights * mean)
        others_below, others = fraction_below(design_weights * (1 - mean))
        c = (design_weights * mean * others_below).sum(axis=1, keepdims=True) / cases
        as_case, as_other = (others_below - c) / cases, (1 - cases_below - c) / others
        return c[:, 0], mean * as_case + (1 - mean) * as_other, as_case - as_other


class Probit(Logistic):
    """The binomial family with the probit link, for an outcome of 0 or 1.

        Link:      f = Φ⁻¹(μ), where Φ is the standard normal distribution function
        Variance:  Var(y) = μ (1 − μ)

    The link is not canonical, so the observed information depends on the outcomes.
    """

    name, title, ratio = "probit", "a probit regression", None
    aliases = ()
    outcomes_effect = 0.5

    def mean(self, f: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr(np.minimum(f, 7.5))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        """The derivative of the mean in the linear predictor, which is the normal density at f."""
        return np.exp(-(f**2) / 2) / np.sqrt(2 * np.pi)


class Sandwich(NamedTuple):
    """The information A B⁻¹ A of a fit whose covariance is the sandwich A⁻¹ B A⁻¹."""

    bread: FisherInformation  # A: the slope of the fit's estimating equations
    meat: FisherInformation  # B: their variance

    def weighted(self, design_weights: Floats) -> DesignInformation:
        """Each design's information per subject, with its derivatives in the design weights."""
        bread, meat = (each.weighted(design_weights).total for each in self)
        ratio = np.linalg.solve(with_ridge(meat), bread)

        def along(directions: Floats) -> Floats:
            """The derivatives 2 dᵀAᵢe − eᵀBᵢe of dᵀ A B⁻¹ A d, where e = B⁻¹ A d."""
            of_d, of_e = (each.mT @ self.bread.rows for each in (directions, ratio @ directions))
            slopes: Floats = 2 * self.bread.weights[:, None] * of_d
            return of_e * (slopes - self.meat.weights[:, None] * of_e)

        return DesignInformation(bread @ ratio, along)


class RiskRatio(Logistic):
    """A fit of risk ratios to an outcome of 0 or 1: log-binomial, or modified Poisson (Zou 2004).

        Link:      f = ln μ
        Variance:  Var(y) = μ (1 − μ)

    A log-binomial fit has W = μ / (1 − μ). A modified Poisson fit has the covariance A⁻¹ B A⁻¹,
    with the weights μ in A and (y − μ)² in B. Each design is of one kind or the other.
    """

    name, title, outcome, ratio = "risk_ratio", "a fit of risk ratios", "risk", "risk ratio"
    aliases: ClassVar[tuple[str, ...]] = ("relative_risk", "prevalence_ratio")
    is_symmetric = False
    outcomes_effect = 2.0  # A sandwich has the squared residuals, which scatter more than subjects.
    bars_misfit = 0.05  # the median, over real fits whose inputs are known: a log link seldom holds
    chance_of_binomial: ClassVar[float] = 0.5
    # A log-binomial fit converges only where few risks are higher, so its weights stop at this one.
    highest_risk: ClassVar[float] = 0.9

    @property
    def base_name(self) -> str:
        """The name that stands for both fits of risk ratios, whose tables look the same."""
        return RiskRatio.name

    def mean(self, f: Floats) -> Floats:
        """The risk exp(f), or 1 where that is higher."""
        return np.exp(np.minimum(f, 0.0))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return mean

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        """The variance μ (1 − μ) of an outcome, kept above zero as the fitted risk nears 1."""
        return mean * (1 - np.minimum(mean, self.highest_risk))

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        """Each support point's fitted risk μ, and its terms of the fit's information."""
        fitted = np.exp(np.clip(support_points.f, -700, 30))
        risk = np.minimum(fitted, self.highest_risk)
        squared_residuals = np.where(fitted < 1, fitted * (1 - fitted), (fitted - 1) ** 2)
        is_binomial, binomial = (
            support_points.uniforms[-1] < self.chance_of_binomial,
            risk / (1 - risk),
        )
        bread, meat = (
            FisherInformation(
                support_points.gradient,
                support_points.weights * np.where(is_binomial, binomial, own),
            )
            for own in (fitted, squared_residuals)
        )
        return ExpectedOutcomes(fitted, risk * (1 - risk), Sandwich(bread, meat))


class LogBinomial(RiskRatio):
    """A fit of risk ratios that is known to have been binomial, with the log link."""

    name, title, aliases = "log_binomial", "a log-binomial regression", ()
    chance_of_binomial = 1.0


class ModifiedPoisson(RiskRatio):
    """A fit of risk ratios that is known to have been Poisson's, with robust standard errors."""

    name, title, aliases = "modified_poisson", "a modified Poisson regression", ("robust_poisson",)
    chance_of_binomial = 0.0


class Poisson(Family):
    """The Poisson family with the log link, for a count.

    Link:      f = ln μ
    Variance:  Var(y) = μ
    """

    name, title, outcome, ratio = "poisson", "a Poisson regression", "mean count", "rate ratio"

    def as_fitted(self, study: "ExperimentSpec") -> Family:
        """The family that the lost fit really used, given the study's other keys.

        It is quasi-Poisson if a plain Poisson study gives a dispersion, and otherwise this one.
        """
        return QuasiPoisson() if study.fit.dispersion and not self.nuisance_sd else self

    def likely_causes(self, has_lost_weights: bool) -> list[str]:
        """What a study of counts may have misstated, where its bars suit no ordinary design."""
        causes = [] if self.nuisance_sd else ["overdispersed counts (`fit.dispersion`)"]
        return causes + super().likely_causes(has_lost_weights)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Simulate a new count at each linear predictor `f`.

        Any variance beyond Poisson's comes from a gamma-distributed rate.
        """
        mean = np.maximum(self.mean(f), 1e-100)
        excess = np.fmax((self.variance(mean, nuisance) - mean) / mean**2, 1e-12)
        rates = mean * rng.gamma(1 / excess, excess)
        return np.where(rates < 1e15, rng.poisson(np.fmin(rates, 1e15)), rates)


class QuasiPoisson(Poisson):
    """The quasi-Poisson family with the log link, for a count with a fitted dispersion φ.

        Link:      f = ln μ
        Variance:  Var(y) = φ μ

    The nuisance parameter is ln √φ, since √φ scales every standard error.
    """

    name, title = "quasi_poisson", "an overdispersed Poisson regression"
    aliases = ("quasipoisson",)
    keys = ("events", "dispersion")
    nuisance_sd = 2.0

    @property
    def base_name(self) -> str:
        """The name of the plainer family whose printed tables look the same, which is Poisson."""
        return Poisson.name

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        """The variance of a count, φ μ, where `nuisance` is ln √φ for the dispersion φ."""
        return np.exp(2 * nuisance) * mean


class NegativeBinomial(Poisson):
    """The negative binomial family with the log link, for an overdispersed count.

        Link:      f = ln μ
        Variance:  Var(y) = μ + μ² / θ

    The nuisance parameter is ln θ. This is R's θ, and statsmodels' α is 1 / θ.
    """

    name, title = "negative_binomial", "a negative binomial regression"
    aliases = ("negbin",)
    keys = ("events", "theta")
    nuisance_sd = 2.0
    outcomes_effect = 1.0

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        """The variance of a count, μ + μ² / θ, where `nuisance` is ln θ."""
        return mean + mean**2 * np.exp(-nuisance)


class Cox(Family):
    """Cox's proportional hazards model, for a censored time to an event.

        Link:      f = ln(h(t) / h₀(t)), for a hazard h and any baseline hazard h₀
        Variance:  Var(y) = μ, where y is 1 for a failure, as in the equivalent Poisson model

    The information of the partial likelihood is the scatter of the gradient g of f, among subjects
    who fail at about the same time. So each support point gets a time of censoring and of failure,
    and a cubic in the latter is fitted beside the coefficients, in the baseline's stead. Time runs
    from 0 to 1 under a constant baseline hazard, whose logarithm is the unprinted intercept.
    """

    name, title, ratio = "cox", "a Cox regression", "hazard ratio"
    outcome = "hazard over the mean subject's"
    is_relative = True
    keys = ("events", "c_statistic", "baseline_survival")
    most_events = 1.0
    outcomes_effect = 1.0

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        """Each support point's chance of failing, and its term of the Fisher information.

        Subjects are recruited evenly over the first fraction `accrual` of the study, and censored
        at its end. A support point's time of failure is drawn given that it fails before then. The
        baseline's cubic is in a typical subject's chance of having failed by that time, rescaled
        to run from −1 to 1.
        """
        entry, failure, accrual = support_points.uniforms
        hazards = np.exp(np.clip(support_points.f, -300, 30))
        failing = -np.expm1(-hazards * (1 - accrual * entry))
        times = -np.log1p(-failure * failing) / hazards
        typical = np.exp(np.log(hazards).mean(axis=1, keepdims=True))
        progress = 2 * np.expm1(-typical * times) / np.expm1(-typical) - 1
        baseline = np.stack([progress, progress**2, progress**2 * progress], axis=1)
        rows = np.concatenate([support_points.gradient, baseline], axis=1)
        return ExpectedOutcomes(failing, failing, FisherInformation(rows, failing))

    def periods(self, support_points: SupportPoints, expected: ExpectedOutcomes) -> Periods:
        """Each support point's chance of failing, and its log time at risk, in four periods.

        A Poisson fit to these, with a hazard of its own in each period, is nearly Cox's. A typical
        subject is equally likely to fail in each period.
        """
        entry, _, accrual = support_points.uniforms
        hazards = np.exp(np.clip(support_points.f, -300, 30))[:, None]
        typical = np.exp(np.log(hazards).mean(axis=-1, keepdims=True))
        failed = np.linspace(0, 1 - 1e-9, 5)[:, None] * -np.expm1(-typical)
        edges = np.minimum(-np.log1p(-failed) / typical, (1 - accrual * entry)[:, None])
        failing = np.exp(-hazards * edges[:, :-1]) * -np.expm1(-hazards * np.diff(edges, axis=1))
        offsets = np.log(failing / hazards + 1e-300) + np.asarray(support_points.offset)[:, None]
        return Periods(failing, offsets)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Refuse to simulate new times to an event, since the baseline hazard is unknown."""
        raise ValueError("a new subject's time needs the baseline hazard, which Cox's fit lacks")

    def concordance(
        self, f: Floats, mean: Floats, design_weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each design's c-statistic, as Gönen and Heller's (2005) concordance probability.

            c = the mean over pairs of subjects of 1 / (1 + exp(−|fᵢ − fⱼ|))

        Each support point is paired with only eight others.

        Returns:
            c (designs,), and its derivatives in each support point's design weight and in its
            outcome. The last only stand in for the scatter of Harrell's c, which papers print.
        """
        concordant = np.zeros(f.shape)
        for distance in (*range(1, 5), *range(-4, 0)):
            concordant += 1 / (1 + np.exp(-np.abs(f - np.roll(f, distance, axis=1)))) / 8
        c = (design_weights * concordant).sum(axis=1, keepdims=True)
        # Harrell's c has a standard error of about 0.3 / √events, a third of it given the fit.
        events = (design_weights * mean).sum(axis=1, keepdims=True)
        return c[:, 0], 2 * (concordant - c), (-1.0) ** np.arange(f.shape[1]) * 0.15 / events
