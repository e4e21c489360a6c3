"""What exponential tilting needs of a design prior."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from datafree.experiment.family import Family, SupportPoints
from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import NominalFit
from datafree.experiment.sample_size import SampleSizePrior
from datafree.experiment.statistics import WeightedDesigns
from datafree.support.arrays import Floats

# The columns of a design's *unknowns*, which the solver finds together with its design weights:
#   SHIFT         a shift of the linear predictor f
#   NUISANCE      the family's nuisance parameter
#   LOG_POINTS    the logarithm of the sample size
#   ORIGIN        the logarithm of a factor on the inputs' unpublished means
#   EFFECT        the logarithm of a factor on the effects of inputs that were not printed
#   RANDOM_SCALE  the logarithm of a factor on the sds of any random effects
SHIFT, NUISANCE, LOG_POINTS, ORIGIN, EFFECT, RANDOM_SCALE = UNKNOWNS = range(6)


@dataclass(frozen=True)
class PriorDesigns:
    """Untilted designs from a prior, and how their support points change with the unknowns.

    Every array in it, also in a subclass, has the designs along its first axis.
    """

    support_points: SupportPoints  # where SHIFT, ORIGIN and EFFECT are zero
    design_weights: Floats  # (designs, support points)
    lever: Floats | float  # the change of f for a unit of shift
    unprinted: Floats  # the part of f that comes from inputs that were not printed
    level: Floats  # (designs,): what was taken off f, where the shift is its mean
    drift: tuple[Floats, Floats] | None  # of f and the gradient, as the unknown means double

    def at(self, unknowns: Floats) -> SupportPoints:
        """The designs' support points, with their linear predictor adjusted by `unknowns`.

        The unknowns are what exponential tilting solves for besides the design weights. Those that
        act here are a shift of the predictor, and log factors on the effects of unprinted
        covariates and on the inputs' unpublished means.
        """
        f = self.support_points.f + unknowns[:, SHIFT, None] * self.lever
        gradient = self.support_points.gradient
        f += np.expm1(unknowns[:, EFFECT, None]) * self.unprinted
        if self.drift:
            growth = np.expm1(unknowns[:, ORIGIN, None])
            f, gradient = f + growth * self.drift[0], gradient + growth[:, None] * self.drift[1]
        return self.support_points._replace(f=f, gradient=gradient)


class VarianceSplit(NamedTuple):
    """How much of a fit's covariance rests on a second estimated variance, beside the noise's.

    A mixed model's does, on the variance between its groups. The posterior then has heavier tails
    in those directions.
    """

    rotations: Floats  # (designs, k, k): of the covariance factor's columns, into such directions
    fractions: Floats  # (designs, k): of each direction's variance
    freedoms: Floats  # (designs,): the degrees of freedom of the second variance


class PriorDraws(Protocol):
    """The random choices behind some designs. Only the prior that drew them looks inside."""

    @property
    def unknowns(self) -> Floats:
        """What exponential tilting solves for in each design besides its design weights.

        Examples are the log sample size and the nuisance parameter. The shape is (designs,
        `UNKNOWNS`).
        """

    def with_unknowns(self, unknowns: Floats) -> Self:
        """A copy of the random choices behind some designs, with new values of their unknowns.

        Those are what exponential tilting solves for besides the weights, such as the sample size.
        """


DrawsType = TypeVar("DrawsType", bound=PriorDraws)


@dataclass(frozen=True)
class TiltingPrior(Generic[DrawsType]):
    """A design prior whose designs are many support points, which a solver may reweight."""

    family: Family
    nominal: NominalFit
    input_space: InputSpace
    size_prior: SampleSizePrior
    has_unprinted_intercept: bool  # whether the fit had a constant in f that was not published
    events: float | None  # the published sum of the outcomes, if any

    @property
    def support_size(self) -> int:
        """The number of support points in each design."""
        raise NotImplementedError

    @property
    def is_fixed(self) -> bool:
        """Whether the whole design was published, so that the solver may not change its weights."""
        raise NotImplementedError

    @property
    def has_correlations(self) -> bool:
        """Whether the prior has correlations between inputs, which it can adjust to suit the bars.

        If so, exponential tilting runs in rounds, and `transported` adjusts them in between.
        """
        raise NotImplementedError

    @property
    def unknowns_sd(self) -> Floats:
        """The prior sd of each number that tilting solves for besides the design weights.

        They are listed in `UNKNOWNS`, and include the log sample size. Zero means that one is
        known.
        """
        raise NotImplementedError

    def draw(self, size: int, rng: np.random.Generator) -> DrawsType:
        """Draw the random numbers that define `size` designs of this prior, for `build` to use."""
        raise NotImplementedError

    def build(self, drawn: DrawsType) -> PriorDesigns:
        """Build the designs' support points and untilted weights from their random choices."""
        raise NotImplementedError

    def values(self, drawn: DrawsType, shifts: Floats) -> Floats:
        """Each design's fitted parameters (designs, p), as they were before rounding for print.

        `shifts` holds the constant that the solver added to each design's linear predictor.
        """
        raise NotImplementedError

    def rounded_otherwise(self, drawn: DrawsType) -> DrawsType:
        """Give the same designs other fitted values that round to the published ones.

        Comparing the two shows how much that rounding moves the matching conditions.
        """
        raise NotImplementedError

    def transported(self, drawn: DrawsType, tilts: Floats, unknowns: Floats) -> DrawsType:
        """Move the designs' support points so that they do the work of the tilted design weights.

        With the prior's own weights, the moved designs resemble the tilted ones. So a strong
        correlation between inputs does not rest on a few heavily weighted support points.

        Args:
            drawn: The random choices behind the designs.
            tilts: Each tilted design weight over its untilted one, (designs, support points).
            unknowns: The unknowns that were solved for with that tilt.
        """
        raise NotImplementedError

    def variance_split(self, designs: WeightedDesigns, factors: Floats) -> VarianceSplit:
        """Find how much of the designs' covariances rests on a second variance: by default none.

        `factors` (designs, k, k) are of the whitened parameters and any unprinted intercept.
        """
        size, k, _ = factors.shape
        return VarianceSplit(np.tile(np.eye(k), (size, 1, 1)), np.zeros((size, k)), np.ones(size))
