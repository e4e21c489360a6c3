"""The families of a regression whose outcome is an event, a count or a time to an event."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from datafree.experiment.family import ExpectedOutcomes, Family, FisherInformation, SupportPoints
from datafree.support.arrays import Floats

if TYPE_CHECKING:  # A stored result is opened without it.
    from datafree.study.schema import ExperimentSpec


class Logistic(Family):
    name, title, outcome = "logistic", "a logistic regression", "probability"
    aliases: ClassVar[tuple[str, ...]] = ("logit", "binomial")
    ratio: ClassVar[str | None] = "odds ratio"
    keys = ("events", "c_statistic")
    most_events = 1.0
    is_symmetric = True

    def mean(self, f: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(f, -700, 30)))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean * (1 - mean)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        raise ValueError("an outcome of 0 or 1 has no interval; leave `new` out for its chance")

    def concordance(
        self, f: Floats, mean: Floats, design_weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The chance that a subject with the event has a higher f than one without."""
        order = np.argsort(f, axis=1)

        def share_below(masses: Floats) -> tuple[Floats, Floats]:
            ordered, below = np.take_along_axis(masses, order, axis=1), np.empty(f.shape)
            np.put_along_axis(below, order, np.cumsum(ordered, axis=1) - ordered / 2, axis=1)
            total = masses.sum(axis=1, keepdims=True)
            return below / total, total

        cases_below, cases = share_below(design_weights * mean)
        others_below, others = share_below(design_weights * (1 - mean))
        c = (design_weights * mean * others_below).sum(axis=1, keepdims=True) / cases
        as_case, as_other = (others_below - c) / cases, (1 - cases_below - c) / others
        return c[:, 0], mean * as_case + (1 - mean) * as_other, as_case - as_other


class Probit(Logistic):
    name, title, ratio = "probit", "a probit regression", None
    aliases = ()
    outcomes_effect = 0.5

    def mean(self, f: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr(np.minimum(f, 7.5))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return np.exp(-(f**2) / 2) / np.sqrt(2 * np.pi)


class Poisson(Family):
    name, title, outcome, ratio = "poisson", "a Poisson regression", "mean count", "rate ratio"

    def as_fitted(self, study: "ExperimentSpec") -> Family:
        return QuasiPoisson() if study.fit.dispersion and not self.nuisance_sd else self

    def likely_causes(self, has_lost_weights: bool) -> list[str]:
        causes = [] if self.nuisance_sd else ["overdispersed counts (`fit.dispersion`)"]
        return causes + super().likely_causes(has_lost_weights)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Any variance beyond Poisson's comes from a gamma-distributed rate."""
        mean = np.maximum(self.mean(f), 1e-100)
        excess = np.fmax((self.variance(mean, nuisance) - mean) / mean**2, 1e-12)
        rates = mean * rng.gamma(1 / excess, excess)
        return np.where(rates < 1e15, rng.poisson(np.fmin(rates, 1e15)), rates)


class QuasiPoisson(Poisson):
    """The nuisance is the logarithm of the dispersion's root."""

    name, title = "quasi_poisson", "an overdispersed Poisson regression"
    aliases = ("quasipoisson",)
    keys = ("events", "dispersion")
    nuisance_sd = 2.0

    @property
    def base_name(self) -> str:
        return Poisson.name

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.exp(2 * nuisance) * mean


class NegativeBinomial(Poisson):
    """The nuisance is ln θ."""

    name, title = "negative_binomial", "a negative binomial regression"
    aliases = ("negbin",)
    keys = ("events", "theta")
    nuisance_sd = 2.0
    outcomes_effect = 1.0

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean + mean**2 * np.exp(-nuisance)


class Cox(Family):
    """Cox's information is the scatter of g among those who fail at about the same time.

    So each site gets a time of censoring and of failure, and the baseline is a cubic in the latter.
    Time runs from 0 to 1 on the baseline's own clock, whose speed is the unprinted intercept.
    """

    name, title, ratio = "cox", "a Cox regression", "hazard ratio"
    outcome = "hazard over the mean subject's"
    is_relative = True
    keys = ("events", "c_statistic")
    most_events = 1.0
    outcomes_effect = 1.0

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        entry, failure, accrual = support_points.chances
        hazards = np.exp(np.clip(support_points.f, -300, 30))
        failing = -np.expm1(-hazards * (1 - accrual * entry))
        times = -np.log1p(-failure * failing) / hazards
        typical = np.exp(np.log(hazards).mean(axis=1, keepdims=True))
        progress = 2 * np.expm1(-typical * times) / np.expm1(-typical) - 1
        baseline = np.stack([progress, progress**2, progress**2 * progress], axis=1)
        rows = np.concatenate([support_points.gradient, baseline], axis=1)
        return ExpectedOutcomes(failing, failing, FisherInformation(rows, failing))

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        raise ValueError("a new subject's time needs the baseline hazard, which Cox's fit lacks")

    def concordance(
        self, f: Floats, mean: Floats, design_weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Gönen and Heller's (2005), over pairs of each site with a few others."""
        concordant = np.zeros(f.shape)
        for distance in (*range(1, 5), *range(-4, 0)):
            concordant += 1 / (1 + np.exp(-np.abs(f - np.roll(f, distance, axis=1)))) / 8
        c = (design_weights * concordant).sum(axis=1, keepdims=True)
        # Harrell's c has a standard error of about 0.3 / √events, a third of it given the fit.
        events = (design_weights * mean).sum(axis=1, keepdims=True)
        return c[:, 0], 2 * (concordant - c), (-1.0) ** np.arange(f.shape[1]) * 0.15 / events
