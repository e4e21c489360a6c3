"""A family, which is a link and a variance, and the Fisher information that follows from it.

As in a generalised linear model, a fit's covariance is the inverse of the information

    I = Σᵢ Wᵢ gᵢ gᵢᵀ,    W = (dμ/df)² / Var(y),

summed over its subjects. Here g is the gradient of the linear predictor f in the parameters, and y
is an outcome whose mean is μ. See "Regressions and survival curves" in docs/method/index.md.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import numpy as np

from datafree.support.arrays import Flags, Floats

if TYPE_CHECKING:  # A stored result is opened without these.
    from datafree.models.compiled import Model
    from datafree.study.schema import ExperimentSpec


class SupportPoints(NamedTuple):
    """The support points of several designs, with the model evaluated at each.

    Arrays are (designs, support points), unless they say otherwise.
    """

    x: Floats  # (designs, support points, columns): the model's inputs, then any time of entry
    f: Floats  # the linear predictor, with any terms that were fitted and not printed
    # (designs, parameters, support points): of f, in the printed parameters, whitened, and the rest
    gradient: Floats
    weights: Floats  # in the fit, from the study's `noise` and `weights`
    # Three uniform draws, for the times of entry, failure and censoring.
    # The last of the three is the same throughout a design.
    uniforms: tuple[Floats, ...]
    offset: Floats | float = 0.0  # the part of a linear f that no parameter multiplies
    # Set where the design prior works these out, since a support point has more than its inputs:
    # an event time of its own, or a group.
    observed: "ExpectedOutcomes | None" = None


class DesignInformation(NamedTuple):
    """The information I per subject of several designs, at their design weights."""

    total: Floats  # (designs, parameters, parameters)
    # The derivatives of dᵀId in the design weights, for k directions d in the parameters. They give
    # those of the bars. It maps (designs, parameters, k) to (designs, k, support points).
    along: Callable[[Floats], Floats]


class InformationTerms(Protocol):
    """What each support point of each design adds to a fit's information matrix."""

    def weighted(self, design_weights: Floats) -> DesignInformation:
        """Add the support points' terms up, with these design weights."""


class FisherInformation(NamedTuple):
    """One subject's Fisher information W g gᵀ, at each support point of each design."""

    rows: Floats  # (designs, parameters, support points): g
    weights: Floats  # (designs, support points): W

    def weighted(self, design_weights: Floats) -> DesignInformation:
        """Each design's information per subject: Σ W g gᵀ, weighted by the design weights."""
        scaled = self.rows * np.sqrt(design_weights * self.weights)[:, None]
        return DesignInformation(scaled @ scaled.mT, self.along)

    def along(self, directions: Floats) -> Floats:
        """Each support point's Fisher information W (dᵀg)² along k directions d in the parameters.

        `directions` is (designs, parameters, k), and the result is (designs, k, support points).
        """
        projected = directions.mT @ self.rows
        projected *= projected
        projected *= self.weights[:, None]
        return projected


class ExpectedOutcomes(NamedTuple):
    """The mean and variance of the outcome at each support point, and the Fisher information."""

    outcomes: Floats  # (designs, support points): the mean μ
    variances: Floats  # Var(y)
    information: InformationTerms


class Periods(NamedTuple):
    """Each support point's expected outcome in each period that has an intercept of its own.

    Only a Cox fit has more than one period. Both arrays are (designs, periods, support points).
    """

    outcomes: Floats
    offsets: Floats  # in the linear predictor, such as the logarithm of the time at risk


class NewPrediction(NamedTuple):
    """A request for the distribution of a new outcome."""

    study: "ExperimentSpec"
    model: "Model"
    parameters: list[str]  # the names of the rows of theta
    inputs: list[str]  # the names of the columns of x
    x: Floats  # (points, inputs)
    theta: Floats  # (p, draws), in random order


@dataclass(frozen=True)
class Family:
    """The distribution of an outcome and its link to the model, by default a Poisson count's.

    A subclass that is listed in `fits.families` is a value of the study's key `family`.

    A family may have one `nuisance` parameter: the logarithm of a scale or a shape that was fitted
    too, such as ln σ.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()  # what else a study may call it
    title: ClassVar[str]  # what messages call it, as in "a Poisson regression"
    outcome: ClassVar[str]  # what `predict` gives
    is_grouped: ClassVar[bool] = False  # whether its points lie in groups
    ratio: ClassVar[str | None] = None  # what a coefficient's exponential is called
    keys: ClassVar[tuple[str, ...]] = ("events",)  # those under `fit` that it can have
    study_keys: ClassVar[tuple[str, ...]] = ()  # the study's keys that no other family has
    nuisance_sd: ClassVar[float] = 0.0  # of the nuisance's prior; zero if there is no nuisance
    most_events: ClassVar[float] = np.inf  # that one subject can have
    is_relative: ClassVar[bool] = False  # whether only differences of f have a meaning
    is_symmetric: ClassVar[bool] = False  # whether f and −f give the same information
    # Whether the fit estimated a noise level σ, so that its bars go through Student's t.
    fits_noise: ClassVar[bool] = False
    # Whether the model is a linear predictor with no unit, and not the measured quantity itself.
    has_link: ClassVar[bool] = True
    # How far chance in the outcomes moves the information, as a multiple of how far resampling the
    # subjects would. Zero where the information does not depend on the outcomes.
    outcomes_effect: ClassVar[float] = 0.0
    # The sd of the gap between a real fit's log standard error and its design's, even at large N.
    bars_misfit: ClassVar[float] = 0.0

    @property
    def independent(self) -> str:
        """What the fit took to be independent of each other, as messages call it."""
        return "groups" if self.is_grouped else "points"

    @property
    def base_name(self) -> str:
        """The name by which to compare this family with the one that a printed table suggests.

        It is the family's own name, unless a plainer family's printed tables look the same.
        """
        return self.name

    def as_fitted(self, study: "ExperimentSpec") -> "Family":
        """The variant of this family that the study's fit used, judged by what the study states.

        By default a family has no variants, and is itself returned.
        """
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
        """Flag the values of the linear predictor `f` that this family allows: all but NaN."""
        return ~np.isnan(f)

    def mean(self, f: Floats) -> Floats:
        """The outcome's mean μ at the linear predictor `f`, which is the inverse of the link."""
        return np.exp(np.minimum(f, 300))

    def slope(self, f: Floats, mean: Floats) -> Floats:
        """The derivative dμ/df of the outcome's `mean` in the linear predictor `f`."""
        return mean

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        """The variance of an outcome that has this `mean`, given the nuisance parameter."""
        return mean

    def expected(self, support_points: SupportPoints, nuisance: Floats) -> ExpectedOutcomes:
        """The outcome's mean and variance, and the Fisher information, at each support point.

        Args:
            support_points: Those of several designs, with the linear predictor and its gradient.
            nuisance: Each design's nuisance parameter, (designs, 1).
        """
        mean = self.mean(support_points.f)
        variances = np.maximum(self.variance(mean, nuisance), 1e-300) / support_points.weights
        weights = self.slope(support_points.f, mean) ** 2 / variances
        information = FisherInformation(support_points.gradient, weights)
        return ExpectedOutcomes(mean, variances, information)

    def periods(self, support_points: SupportPoints, expected: ExpectedOutcomes) -> Periods:
        """The outcomes and offsets to which a model with fewer terms would have been fitted."""
        offsets = np.broadcast_to(support_points.offset, expected.outcomes.shape)
        return Periods(expected.outcomes[:, None], offsets[:, None])

    def concordance(
        self, f: Floats, mean: Floats, design_weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each design's c-statistic, which says how well the linear predictor `f` ranks outcomes.

        Returns:
            The statistic (designs,), then its derivatives in each support point's design weight and
            in its outcome, as a `StatisticValue` holds them.
        """
        raise NotImplementedError

    def new_predictors(
        self, prediction: NewPrediction, f: Floats, rng: np.random.Generator
    ) -> Floats:
        """The linear predictor (points, draws) of a new outcome, given a typical one's `f`.

        They are the same, unless a new outcome lies in a new group. A ValueError says why there is
        none.
        """
        return f

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Simulate a new outcome at each value of the linear predictor `f` (points, draws).

        Raises:
            ValueError: saying why, if this family cannot.
        """
        raise ValueError(f"is not supported for {self.title}")

    def new_quantiles(self, prediction: NewPrediction, levels: Sequence[float]) -> Floats | None:
        """The quantiles (points, levels) of a new outcome, if they follow from the model itself.

        None means that they are to be simulated by `new_outcomes`. A ValueError says why there are
        none.
        """
        return None


class LeastSquares(Family):
    """The normal family with the identity link, as least squares fits it. The nuisance is ln σ."""

    name, title, outcome = "least_squares", "a least-squares fit", "model"
    aliases: ClassVar[tuple[str, ...]] = ("ols", "linear", "gaussian", "normal")
    keys: ClassVar[tuple[str, ...]] = (
        "residual_sd",
        "r_squared",
        "adjusted_r_squared",
        "chi_squared",
        "reduced_chi_squared",
    )
    nuisance_sd = 10.0
    fits_noise = True
    has_link = False

    def degrees_of_freedom(self, residual: int) -> float:
        return residual

    def likely_causes(self, has_lost_weights: bool) -> list[str]:
        """What a study of a least-squares fit may have misstated, if no design gives its bars."""
        causes = [] if has_lost_weights else ["a weighted fit (`weights: unknown`)"]
        return [*causes, "a wrong range or number of points"]

    def mean(self, f: Floats) -> Floats:
        return f

    def slope(self, f: Floats, mean: Floats) -> Floats:
        return np.ones(f.shape)

    def variance(self, mean: Floats, nuisance: Floats) -> Floats:
        """The variance σ² of each outcome, whatever its mean. The nuisance parameter is ln σ."""
        return np.broadcast_to(np.exp(2 * nuisance), mean.shape)

    def new_outcomes(self, f: Floats, nuisance: Floats, rng: np.random.Generator) -> Floats:
        """Simulate a new measurement at each prediction `f`, by adding normal noise of sd σ."""
        return f + np.exp(nuisance) * rng.standard_normal(f.shape[-1])
