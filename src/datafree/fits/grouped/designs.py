"""The design priors of mixed models and of matched sets: groups, with their fit's information."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from datafree.experiment.family import ExpectedOutcomes, SupportPoints
from datafree.experiment.statistics import Statistic, StatisticValue, WeightedDesigns
from datafree.fits.grouped.families import Mixed
from datafree.fits.grouped.group_prior import GROUPS, GroupPrior
from datafree.fits.grouped.information import (
    MatchedInformation,
    MixedInformation,
    by_group,
    chances_in_set,
    points_of_members,
)
from datafree.fits.grouped.random_effects import RANDOM, RandomEffects
from datafree.fits.regression.covariate_prior import CovariateDraws
from datafree.inference.tilting_prior import (
    NUISANCE,
    RANDOM_SCALE,
    SHIFT,
    UNKNOWNS,
    PriorDesigns,
    VarianceSplit,
)
from datafree.support.arrays import Floats
from datafree.support.randomness import StratifiedDraws, stream

# Where Laplace's approximation gives the information, the solver may scale the random effects' sds
# by a factor whose logarithm has this sd. The fit's own groups had other effects than a design's.
APPROXIMATION = 0.1


class GroupCount(Statistic):
    """The number of groups, or of matched sets."""

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """The logarithm of each design's number of groups: N times the points' mean of 1 / n."""
        information = designs.expected.information
        assert isinstance(information, MixedInformation | MatchedInformation)
        members = designs.design_weights.shape[1] // information.sizes.shape[1]
        reciprocals = np.repeat(1 / information.sizes, members, axis=1)
        mean = designs.mean(reciprocals)
        return StatisticValue(np.log(designs.points * mean[:, 0]), reciprocals / mean)


@dataclass(frozen=True, kw_only=True)
class MixedDesigns(PriorDesigns):
    """Untilted designs of a mixed model, with each group's random effects."""

    family: Mixed
    sizes: Floats  # (designs, groups)
    # (designs, effects, p + 1): turns the whitened gradient, and a constant, into the columns Z
    loadings: Floats
    effects: Floats  # (designs, effects, support points): standard normals, one for each group

    def at(self, unknowns: Floats) -> SupportPoints:
        """The support points at these `unknowns`, with their outcomes and groups' information."""
        support, p = super().at(unknowns), self.loadings.shape[-1] - 1
        loadings = self.loadings * np.exp(unknowns[:, RANDOM_SCALE, None, None])
        random = loadings[..., :p] @ support.gradient[:, :p] + loadings[..., p:]
        in_groups = support._replace(f=support.f + (random * self.effects).sum(axis=1))
        nuisance = unknowns[:, NUISANCE, None]
        expected = self.family.plain().expected(in_groups, nuisance)
        information = self.family.information(expected, random, self.sizes, nuisance)
        return support._replace(observed=expected._replace(information=information))


@dataclass(frozen=True, kw_only=True)
class MixedPrior(GroupPrior):
    """The design prior of a mixed model: groups, each with its normal random effects."""

    family: Mixed
    effects: RandomEffects
    columns: Floats  # (effects, p + 1): picks each effect's parameter, or else the constant

    @cached_property
    def unknowns_sd(self) -> Floats:
        """The prior sd of each unknown: a regression's, and the scale of the random effects."""
        room = 0.0 if self.family.fits_noise else APPROXIMATION
        scale = math.hypot(self.effects.log_scale_sd, room)
        return np.where(np.equal(UNKNOWNS, RANDOM_SCALE), scale, super().unknowns_sd)

    def draw(self, size: int, rng: np.random.Generator) -> CovariateDraws:
        """Draw the random choices behind `size` designs, and any nuisance that is not σ."""
        drawn = super().draw(size, rng)
        if not self.family.fits_noise:
            drawn.unknowns[:, NUISANCE] = self.family.nuisance_sd * rng.standard_normal(size)
        return drawn

    def build(self, drawn: CovariateDraws) -> MixedDesigns:
        """Build the drawn designs, each with its own unrounded covariance of the random effects."""
        from scipy.special import ndtri

        plain, sizes, p = super().build(drawn), self.sizes(drawn), self.nominal.p
        choices = StratifiedDraws(stream(drawn.seed, "random effects"), sizes.shape[1])
        normals = ndtri([choices.uniform() for _ in self.effects.names])
        unwhitened = self.columns[:, :p] @ np.linalg.inv(self.nominal.unit_factor.T)
        factors = self.effects.covariance_factors(drawn.uniforms[1])
        return MixedDesigns(
            **{each.name: getattr(plain, each.name) for each in fields(plain)},
            family=self.family,
            sizes=sizes,
            loadings=factors.mT @ np.hstack([unwhitened, self.columns[:, p:]]),
            effects=np.tile(np.repeat(normals, self.members, axis=1), (len(sizes), 1, 1)),
        )

    def variance_split(self, designs: WeightedDesigns, factors: Floats) -> VarianceSplit:
        """Find how much of each direction's variance rests on the variance between groups.

        That variance was estimated from only as many numbers as there are groups. The covariance V
        is the sum of V I V over the information I within groups, and that between them. The
        rotation makes the second diagonal. Its degrees of freedom are the groups less the
        parameters that are estimated between them.
        """
        information, k = designs.expected.information, factors.shape[-1]
        assert isinstance(information, MixedInformation)
        between = designs.information.total - information.within_groups(designs.design_weights)
        whitened = np.linalg.solve(factors, designs.inverse[:, :k])
        part = whitened @ between @ whitened.mT / designs.points[:, None, None]
        fractions, rotations = np.linalg.eigh(np.nan_to_num(part, posinf=0.0, neginf=0.0))
        fractions = fractions.clip(0, 1)
        freedoms = self.count - fractions.sum(axis=1) / len(self.effects.names)
        return VarianceSplit(rotations, fractions, np.maximum(freedoms, RANDOM.least_freedom))


@dataclass(frozen=True, kw_only=True)
class KnownGroupsPrior(MixedPrior):
    """The design prior of a mixed model of which every point's inputs and group were published."""

    rows: list[list[int]]  # for each group, its points' indices among the inputs' values

    @property
    def is_fixed(self) -> bool:
        """Whether there is only one design, as there is unless the groups' own effects matter."""
        return self.family.fits_noise and not self.input_space.error_columns

    @property
    def has_correlations(self) -> bool:
        return False

    @property
    def members(self) -> int:
        """The number of points in the largest group."""
        return max(map(len, self.rows))

    @cached_property
    def _groups(self) -> list[list[int]]:
        """A design's groups: the published ones, repeated until their effects are resolved."""
        return self.rows * (1 if self.is_fixed else math.ceil(GROUPS.least_groups / self.count))

    @cached_property
    def support_size(self) -> int:
        return self.members * len(self._groups)

    def sizes(self, drawn: CovariateDraws) -> Floats:
        return np.tile([float(len(own)) for own in self._groups], (len(drawn.means), 1))

    def _unguided(self, size: int, rng: np.random.Generator) -> CovariateDraws:
        """Draw what is still unknown of the designs, such as the unrounded values."""
        return super(GroupPrior, self)._unguided(size, rng)

    def _inputs(self, drawn: CovariateDraws, means: Floats) -> tuple[Floats, Floats]:
        """The published inputs in their groups. A small group is filled up with no weight."""
        indices = np.concatenate([np.resize(own, self.members) for own in self._groups])
        x = self.input_space.columns(self.input_space.settings[indices])
        weights = self._points_of_members(drawn).reshape(len(means), -1) + 1e-300
        return np.tile(x, (len(means), 1, 1)), weights


@dataclass(frozen=True, kw_only=True)
class MatchedDesigns(PriorDesigns):
    """Untilted designs of matched sets."""

    sizes: Floats  # (designs, sets)
    cases: Floats  # (designs, sets)
    intercept: int  # the gradient's row for the constant

    def at(self, unknowns: Floats) -> SupportPoints:
        """The support points at these `unknowns`, with their chances of being cases."""
        support, sizes = super().at(unknowns), self.sizes
        points = points_of_members(self.design_weights, sizes)
        chances = self.cases[..., None] * chances_in_set(by_group(support.f, sizes), points)
        outcomes = chances.reshape(support.f.shape)
        information = MatchedInformation(
            support.gradient, support.f, sizes, self.cases, self.intercept
        )
        return support._replace(observed=ExpectedOutcomes(outcomes, outcomes, information))


@dataclass(frozen=True, kw_only=True)
class MatchedPrior(GroupPrior):
    """The design prior of matched sets. Matching makes a set's members alike, as a group's are."""

    cases: float  # in all the sets together
    least_size: int = 2

    @cached_property
    def unknowns_sd(self) -> Floats:
        """The prior sd of each unknown: a regression's, but a shift of f has no effect on sets."""
        return np.where(np.equal(UNKNOWNS, SHIFT), 0.0, super().unknowns_sd)

    def build(self, drawn: CovariateDraws) -> MatchedDesigns:
        """Build the drawn designs. Cases beyond each set's first go in proportion to its size."""
        plain, sizes = super().build(drawn), self.sizes(drawn)
        places = max(self.size_prior.median - 2 * self.count, 1)
        return MatchedDesigns(
            **{each.name: getattr(plain, each.name) for each in fields(plain)},
            sizes=sizes,
            cases=1 + (sizes - 2) * (self.cases - self.count) / places,
            intercept=self.nominal.p,
        )
