"""The kinds of fit. A family is a link and a variance, which give each subject's information.

A fit's covariance is the inverse of Σ W g gᵀ over its subjects, where g is the gradient of the
model f, and W = (dμ/df)² / Var(y) for an outcome y whose mean is μ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import numpy as np

from datafree.support.arrays import Flags, Floats

if TYPE_CHECKING:  # A stored result is opened without these.
    from datafree.models.compiled import Model
    from datafree.study.schema import ExperimentSpec


class SupportPoints(NamedTuple):
    """What a family sees of some designs. Arrays are (designs, sites), unless they say more."""

    x: Floats  # (designs, sites, columns): the model's inputs, and then any time of entry
    f: Floats  # with all that the fit had and did not print
    gradient: Floats  # (designs, parameters, sites): the printed ones, whitened, and the others
    weights: Floats  # of the study's `noise` and `weights`
    chances: Floats  # (3, designs, sites): uniform, for what befalls each. The last is a design's.
    observed: "ExpectedOutcomes | None" = (
        None  # where a site is a subject's fate too, and not only its inputs
    )


class FisherInformation(NamedTuple):
    """W g gᵀ at each site."""

    rows: Floats  # (designs, parameters, sites)
    weights: Floats  # (designs, sites)

    def total(self, design_weights: Floats) -> Floats:
        """(designs, parameters, parameters), over sites with these shares."""
        return (self.rows * (design_weights * self.weights)[:, None]) @ self.rows.mT

    def along(self, directions: Floats) -> Floats:
        """(designs, k, sites): each site's information in `directions` (designs, parameters, k)."""
        projected = directions.mT @ self.rows
        projected *= projected
        projected *= self.weights[:, None]
        return projected


class InformationTerms(Protocol):
    """The terms of a fit's information matrix, one for each support point of each design."""

    def total(self, design_weights: Floats) -> Floats:
        """The weighted sum of the terms, (designs, parameters, parameters)."""

    def along(self, directions: Floats) -> Floats:
        """Each term's quadratic form in `directions` (designs, parameters, k)."""


class ExpectedOutcomes(NamedTuple):
    outcomes: Floats  # (designs, sites): μ
    variances: Floats
    information: InformationTerms


class NewPrediction(NamedTuple):
    """A request for the distribution of a new outcome."""

    study: "ExperimentSpec"
    model: "Model"
    inputs: list[str]  # the names of the columns of x
    x: Floats  # (points, inputs)
    theta: Floats  # (p, draws), in random order


@dataclass(frozen=True)
class Family:
    """The distribution of an outcome and its link to the model, by default a Poisson count's.

    A subclass that is listed in `fits.families` is a value of the study's key `family`.

    It may have one `nuisance`: the logarithm of a scale or a shape that was fitted too.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()  # what else a study may call it
    title: ClassVar[str]  # in a sentence
    outcome: ClassVar[str]  # what `predict` gives
    ratio: ClassVar[str | None] = None  # what a coefficient's exponential is called
    keys: ClassVar[tuple[str, ...]] = ("events",)  # those under `fit` that it can have
    study_keys: ClassVar[tuple[str, ...]] = ()  # the study's keys that no other family has
    nuisance_sd: ClassVar[float] = 0.0  # of the prior; zero if it has none
    most_events: ClassVar[float] = np.inf  # that one subject can have
    is_relative: ClassVar[bool] = False  # whether only differences of f have a meaning
    is_symmetric: ClassVar[bool] = False  # whether f and −f give the same information
    # Whether the fit estimated a noise level σ, so that its bars go through Student's t.
    fits_noise: ClassVar[bool] = False
    # Whether the model is a linear predictor with no unit, and not the measured quantity itself.
    has_link: ClassVar[bool] = True
    # Where the information depends on the outcomes, they move it by so many times what drawing
    # the subjects anew would.
    outcomes_effect: ClassVar[float] = 0.0

    @property
    def base_name(self) -> str:
        """Its name, or that of the family whose printed tables look the same as its own."""
        return self.name

    def as_fitted(self, study: "ExperimentSpec") -> "Family":
        """The family that a study of this name means, given the statistics that it has."""
        return self

    def degrees_of_freedom(self, residual: int) -> float:
        """The degrees of freedom of the Student's t behind the bars; infinite if they are normal.

        `residual` is the number of points less the number of fitted parameters.
        """
        return np.inf

    def likely_causes(self, has_lost_weights: bool) -> list[str]:
        """What a study of this family may have misstated, where its bars suit no design."""
        return ["a wrong number of events or subjects"]

    def allows(self, f: Floats) -> Flags:
        """Whether each output of the model has a meaning in this family."""
        return ~np.isnan(f)

    def mean(self, f: Floats) -> Floats:
        return np.exp(np.minimum(f, 300))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return mean

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        """`nuisance` is (designs, 1)."""
        mean = self.mean(support_points.f)
        variances = np.maximum(self.variance(mean, nuisance), 1e-300) / support_points.weights
        weights = self.slope(support_points.f, mean) ** 2 / variances
        return ExpectedOutcomes(
            mean, variances, FisherInformation(support_points.gradient, weights)
        )

    def concordance(
        self, f: Floats, mean: Floats, design_weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The c-statistic (designs,), and its slopes in each site's share and in its outcomes."""
        raise NotImplementedError

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """One new measurement for each of `f` (points, draws); else a ValueError says why."""
        raise ValueError(f"is not supported for {self.title}")

    def new_quantiles(self, prediction: NewPrediction, levels: Sequence[float]) -> Floats | None:
        """The quantiles (points, levels) of a new outcome, if they follow from the model itself.

        None means that they are to be simulated by `new_outcomes`. A ValueError says why there are
        none.
        """
        return None


class LeastSquares(Family):
    name, title, outcome = "least_squares", "a least-squares fit", "model"
    aliases = ("ols", "linear", "gaussian", "normal")
    keys = ("residual_sd", "r_squared", "adjusted_r_squared", "chi_squared", "reduced_chi_squared")
    nuisance_sd = 10.0
    fits_noise = True
    has_link = False

    def degrees_of_freedom(self, residual: int) -> float:
        return residual

    def likely_causes(self, has_lost_weights: bool) -> list[str]:
        causes = [] if has_lost_weights else ["a weighted fit (`weights: unknown`)"]
        return [*causes, "a wrong range or number of points"]

    def mean(self, f: Floats) -> Floats:
        return f

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return np.ones(f.shape)

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.broadcast_to(np.exp(2 * nuisance), mean.shape)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        return f + np.exp(nuisance) * rng.standard_normal(f.shape[-1])
