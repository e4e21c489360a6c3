"""The kinds of fit. A family is a link and a variance, which give each subject's information.

A fit's covariance is the inverse of Σ W g gᵀ over its subjects, where g is the gradient of the
model f, and W = (dμ/df)² / Var(y) for an outcome y whose mean is μ.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.support.arrays import Flags, Floats

FAMILIES: dict[str, type["Family"]] = {}
SURVIVAL_ROUNDING = 1e-9  # how far the arithmetic may put S(t) beyond 0 or 1


class Sites(NamedTuple):
    """What a family sees of some designs. Arrays are (designs, sites), unless they say more."""

    x: Floats  # (designs, sites, columns): the model's inputs, and then any time of entry
    f: Floats  # with all that the fit had and did not print
    gradient: Floats  # (designs, parameters, sites): the printed ones, whitened, and the others
    weights: Floats  # of the study's `noise` and `weights`
    chances: Floats  # (3, designs, sites): uniform, for what befalls each. The last is a design's.
    observed: "Expected | None" = (
        None  # where a site is a subject's fate too, and not only its inputs
    )


class Information(NamedTuple):
    """W g gᵀ at each site."""

    rows: Floats  # (designs, parameters, sites)
    weights: Floats  # (designs, sites)

    def total(self, shares: Floats) -> Floats:
        """(designs, parameters, parameters), over sites with these shares."""
        return (self.rows * (shares * self.weights)[:, None]) @ self.rows.mT

    def along(self, directions: Floats) -> Floats:
        """(designs, k, sites): each site's information in `directions` (designs, parameters, k)."""
        projected = directions.mT @ self.rows
        projected *= projected
        projected *= self.weights[:, None]
        return projected


class ObservedInformation(NamedTuple):
    """The slopes of each site's log likelihood, and minus its curvature."""

    scores: Floats  # (designs, parameters, sites)
    curvatures: Floats  # (designs, parameters², sites)

    def total(self, shares: Floats) -> Floats:
        designs, parameters, _ = self.scores.shape
        return np.matvec(self.curvatures, shares).reshape(designs, parameters, parameters)

    def along(self, directions: Floats) -> Floats:
        squares = directions[:, :, None] * directions[:, None]
        return squares.reshape(len(squares), -1, squares.shape[-1]).mT @ self.curvatures


class Expected(NamedTuple):
    outcomes: Floats  # (designs, sites): μ
    variances: Floats
    information: Information | ObservedInformation


@dataclass(frozen=True)
class Family:
    """A subclass with a `name` is a value of the study's key `family`.

    It may have one `nuisance`: the logarithm of a scale or a shape that was fitted too.
    """

    name: ClassVar[str]
    title: ClassVar[str]  # in a sentence
    outcome: ClassVar[str]  # what `predict` gives
    ratio: ClassVar[str | None] = None  # what a coefficient's exponential is called
    keys: ClassVar[tuple[str, ...]] = ("events",)  # those under `fit` that it can have
    nuisance_sd: ClassVar[float] = 0.0  # of the prior; zero if it has none
    most_events: ClassVar[float] = np.inf  # that one subject can have
    is_relative: ClassVar[bool] = False  # whether only differences of f have a meaning
    is_symmetric: ClassVar[bool] = False  # whether f and −f give the same information
    # Whether the bars go through Student's t, and data sets can be made for exact posteriors.
    is_gaussian: ClassVar[bool] = False
    # Where the information depends on the outcomes, they move it by so many times what drawing
    # the subjects anew would.
    outcomes_effect: ClassVar[float] = 0.0

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    def allows(self, f: Floats) -> Flags:
        """Whether each output of the model has a meaning in this family."""
        return ~np.isnan(f)

    def mean(self, f: Floats) -> Floats:
        return np.exp(np.minimum(f, 300))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return mean

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean

    def expected(self, sites: Sites, nuisance: Floats) -> Expected:
        """`nuisance` is (designs, 1)."""
        mean = self.mean(sites.f)
        variances = np.maximum(self.variance(mean, nuisance), 1e-300) / sites.weights
        weights = self.slope(sites.f, mean) ** 2 / variances
        return Expected(mean, variances, Information(sites.gradient, weights))

    def concordance(self, f: Floats, mean: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
        """The c-statistic (designs,), and its slopes in each site's share and in its outcomes."""
        raise NotImplementedError

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """One new measurement for each of `f` (points, draws); else a ValueError says why."""
        raise ValueError(f"is not supported for {self.title}")


class LeastSquares(Family):
    name, title, outcome = "least_squares", "a least-squares fit", "model"
    keys = ("residual_sd", "r_squared", "adjusted_r_squared", "chi_squared", "reduced_chi_squared")
    nuisance_sd = 10.0
    is_gaussian = True

    def mean(self, f: Floats) -> Floats:
        return f

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return np.ones(f.shape)

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.broadcast_to(np.exp(2 * nuisance), mean.shape)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        return f + np.exp(nuisance) * rng.standard_normal(f.shape[-1])


class Logistic(Family):
    name, title, outcome = "logistic", "a logistic regression", "probability"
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

    def concordance(self, f: Floats, mean: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
        """The chance that a subject with the event has a higher f than one without."""
        order = np.argsort(f, axis=1)

        def share_below(masses: Floats) -> tuple[Floats, Floats]:
            ordered, below = np.take_along_axis(masses, order, axis=1), np.empty(f.shape)
            np.put_along_axis(below, order, np.cumsum(ordered, axis=1) - ordered / 2, axis=1)
            total = masses.sum(axis=1, keepdims=True)
            return below / total, total

        cases_below, cases = share_below(shares * mean)
        others_below, others = share_below(shares * (1 - mean))
        c = (shares * mean * others_below).sum(axis=1, keepdims=True) / cases
        as_case, as_other = (others_below - c) / cases, (1 - cases_below - c) / others
        return c[:, 0], mean * as_case + (1 - mean) * as_other, as_case - as_other


class Probit(Logistic):
    name, title, ratio = "probit", "a probit regression", None
    outcomes_effect = 0.5

    def mean(self, f: Floats) -> Floats:
        from scipy.special import ndtr

        return ndtr(np.minimum(f, 7.5))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return np.exp(-(f**2) / 2) / np.sqrt(2 * np.pi)


class Poisson(Family):
    name, title, outcome, ratio = "poisson", "a Poisson regression", "mean count", "rate ratio"

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Any variance beyond Poisson's comes from a gamma-distributed rate."""
        mean = np.maximum(self.mean(f), 1e-100)
        excess = np.fmax((self.variance(mean, nuisance) - mean) / mean**2, 1e-12)
        rates = mean * rng.gamma(1 / excess, excess)
        return np.where(rates < 1e15, rng.poisson(np.fmin(rates, 1e15)), rates)


class QuasiPoisson(Poisson):
    """The nuisance is the logarithm of the dispersion's root."""

    name, title = "quasi_poisson", "an overdispersed Poisson regression"
    keys = ("events", "dispersion")
    nuisance_sd = 2.0

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.exp(2 * nuisance) * mean


class NegativeBinomial(Poisson):
    """The nuisance is ln θ."""

    name, title = "negative_binomial", "a negative binomial regression"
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

    def expected(self, sites: Sites, nuisance: Floats) -> Expected:
        entry, failure, accrual = sites.chances
        hazards = np.exp(np.clip(sites.f, -300, 30))
        failing = -np.expm1(-hazards * (1 - accrual * entry))
        times = -np.log1p(-failure * failing) / hazards
        typical = np.exp(np.log(hazards).mean(axis=1, keepdims=True))
        progress = 2 * np.expm1(-typical * times) / np.expm1(-typical) - 1
        baseline = np.stack([progress, progress**2, progress**2 * progress], axis=1)
        rows = np.concatenate([sites.gradient, baseline], axis=1)
        return Expected(failing, failing, Information(rows, failing))

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        raise ValueError("a new subject's time needs the baseline hazard, which Cox's fit lacks")

    def concordance(self, f: Floats, mean: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
        """Gönen and Heller's (2005), over pairs of each site with a few others."""
        concordant = np.zeros(f.shape)
        for distance in (*range(1, 5), *range(-4, 0)):
            concordant += 1 / (1 + np.exp(-np.abs(f - np.roll(f, distance, axis=1)))) / 8
        c = (shares * concordant).sum(axis=1, keepdims=True)
        # Harrell's c has a standard error of about 0.3 / √events, a third of it given the fit.
        events = (shares * mean).sum(axis=1, keepdims=True)
        return c[:, 0], 2 * (concordant - c), (-1.0) ** np.arange(f.shape[1]) * 0.15 / events


class Survival(Family):
    """The model is S(t). Its sites are fates, whose information `inference.fates` finds."""

    name, title, outcome = "survival", "a parametric survival fit", "survival"
    most_events = 1.0

    def allows(self, f: Floats) -> Flags:
        return np.abs(f - 0.5) <= 0.5 + SURVIVAL_ROUNDING

    def mean(self, f: Floats) -> Floats:
        """A curve that holds over the follow-up may still leave 0 to 1 beyond it."""
        return np.clip(f, 0.0, 1.0)

    def expected(self, sites: Sites, nuisance: Floats) -> Expected:
        assert sites.observed is not None
        return sites.observed
