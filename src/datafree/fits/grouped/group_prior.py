"""The design prior of grouped points: the groups' sizes, and inputs that vary at two levels.

Each of the copula's latent normals is the sum of a part that a group's members have in common and a
part that varies within the group:

    z = √b · between + √(1 − b) · within

The *between fraction* b is 1 for an input that belongs to the group, and 0 for one whose values are
the same in every group. docs/method/index.md has the method, under "Grouped points".
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.inputs import Input, SubjectValues
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.fits.grouped.information import by_group
from datafree.fits.regression.covariate_prior import CovariateDraws, CovariatePrior
from datafree.fits.regression.exclusive_inputs import Grouping
from datafree.fits.regression.terms import inputs_of_terms
from datafree.inference.exponential_tilting import ExponentialTilting
from datafree.inference.tempering import normalised, resample
from datafree.support.arrays import Floats, batches, taken
from datafree.support.moments import correlation, mixing, scatter_matrix, with_covariance
from datafree.support.randomness import StratifiedDraws, stream, wishart_factors


@dataclass(frozen=True)
class GroupSettings:
    """The constants of the prior on groups."""

    least_groups: int = 48  # in a design, to resolve the inputs that vary between groups
    groups_a_parameter: int = 5
    most_members: int = 12  # A larger group's members each stand for several points.
    # Where the points divide evenly among the groups, that is seldom by chance.
    chance_of_equal_sizes: float = 0.8
    # Otherwise the sd of the log sizes is log-uniform between these: little where there is a
    # schedule, which only missed visits upset, and much for schools or litters.
    size_scatter: tuple[float, float] = (0.15, 1.0)
    scheduled_size_scatter: tuple[float, float] = (0.05, 0.5)
    chance_of_between: float = 0.4  # that an input belongs to the group, if the study does not say
    chance_of_balance: float = 0.25  # that one which varies within groups does so alike in each
    # Any other has 1 − b = this to the power u³, for a uniform u. So b is mostly small, as among
    # pupils, and sometimes near 1, as in a panel of countries.
    least_within: float = 0.003
    # The bars choose among so many draws of the between fractions, so many times over. A draw's log
    # bars lie about the published ones as Student's t does, with this scale and freedom.
    candidates: int = 128
    choices: int = 2
    bars_scale: float = 0.07
    bars_freedom: int = 3
    constant: float = 1e-6  # a part of a latent normal whose sd is below this does not vary


GROUPS = GroupSettings()


class Candidates(NamedTuple):
    """Draws of how each input varies. Each is (draws, inputs + unprinted covariates)."""

    between_fractions: Floats
    scales: Floats  # a factor on the sd of an input of which nothing is known; else 1


@dataclass(frozen=True, kw_only=True)
class GroupPrior(CovariatePrior):
    """The design prior of grouped points. A subclass supplies its kind of fit's information."""

    count: int  # of the groups in the lost data set
    varies: list[str | None]  # how each input does, where that is known
    least_size: int = 1
    candidates: Candidates | None = None  # once the bars have chosen them

    @property
    def mean_size(self) -> float:
        """The mean number of points in a group."""
        return self.size_prior.median / self.count

    @property
    def members(self) -> int:
        """The number of support points in each group. In a small group some have no weight."""
        return min(math.ceil(1.5 * self.mean_size), GROUPS.most_members)

    @cached_property
    def support_size(self) -> int:
        """The number of support points in a design: at least a regression's, in whole groups."""
        plain = self.wanted_support / min(self.mean_size, self.members)
        wanted = max(GROUPS.least_groups, GROUPS.groups_a_parameter * self.nominal.p, plain)
        return self.members * self.refinement * math.ceil(wanted)

    def sizes(self, drawn: CovariateDraws) -> Floats:
        """The number of points in each group of each design, (designs, groups).

        Their excess over the least size is log-normal, with a scatter that each design draws.
        """
        from scipy.special import ndtri

        groups, chance = self.support_size // self.members, drawn.uniforms[-1, :, :1]
        equal = GROUPS.chance_of_equal_sizes if self.mean_size.is_integer() else 0.0
        is_scheduled = "scheduled" in self.varies
        low, high = GROUPS.scheduled_size_scatter if is_scheduled else GROUPS.size_scatter
        scatter = np.where(
            chance < equal, 0, low * (high / low) ** ((chance - equal) / (1 - equal))
        )
        excess = np.exp(scatter * ndtri((np.arange(groups) + 0.5) / groups))
        excess *= (self.mean_size - self.least_size) / excess.mean(axis=1, keepdims=True)
        rounding = StratifiedDraws(stream(drawn.seed, "sizes"), groups).uniform()
        return self.least_size + np.floor(excess + rounding)

    def _points_of_members(self, drawn: CovariateDraws) -> Floats:
        """How many points each member stands for before any tilt, (designs, groups, members)."""
        sizes = self.sizes(drawn)[..., None]
        present = np.minimum(sizes, self.members)
        return np.where(np.arange(self.members) < present, sizes / present, 0.0)

    def _levels(self, latent: Floats) -> tuple[Floats, Floats]:
        """Split latent normals (…, support points) into their parts between and within groups.

        Each has that shape, and a mean of zero.
        """
        means = latent.reshape(*latent.shape[:-1], -1, self.members).mean(axis=-1)
        between = np.repeat(means, self.members, axis=-1)
        return between - latent.mean(axis=-1, keepdims=True), latent - between

    def _prior_candidates(self, size: int, rng: np.random.Generator) -> Candidates:
        """Draw each input's between fraction, from how the study says that it varies."""
        choices, columns = StratifiedDraws(rng, size), []
        for varies in [*self.varies, *[None] * self.covariates]:
            within = 1 - GROUPS.least_within ** (choices.uniform() ** 3)
            within[choices.uniform() < GROUPS.chance_of_balance] = 0.0
            either = np.where(choices.uniform() < GROUPS.chance_of_between, 1.0, within)
            stated = {"between": np.ones(size), "scheduled": np.zeros(size), "within": within}
            columns.append(stated[varies] if varies else either)
        return Candidates(np.column_stack(columns), np.ones((size, len(columns))))

    def _in_groups(self, drawn: CovariateDraws, own: Candidates) -> CovariateDraws:
        """Give a regression's draws their two levels, with one of the candidates for each design.

        The correlations between groups are those within them, as so few groups would sample them.
        """
        (size, k, _), rng = drawn.latent.shape, stream(drawn.seed, "between groups")
        correlations = correlation(scatter_matrix(drawn.latent))
        freedoms = np.full(size, self.count + k)
        factors = np.linalg.cholesky(correlations) @ wishart_factors(freedoms, k, rng)
        between, within = self._levels(rng.standard_normal((size, k, self.support_size)))
        between = with_covariance(between, correlation(factors @ factors.mT))
        within, fractions = with_covariance(within, correlations), own.between_fractions[..., None]
        latent = np.sqrt(fractions) * between + np.sqrt(1 - fractions) * within
        return drawn._replace(latent=latent * own.scales[..., None], means=drawn.means * own.scales)

    def _unguided(self, size: int, rng: np.random.Generator) -> CovariateDraws:
        """Draw the random choices behind `size` designs, with no regard to known correlations."""
        candidates = self.candidates or self._prior_candidates(size, rng)
        chosen = rng.permutation(max(size, len(candidates.scales)))[:size] % len(candidates.scales)
        return self._in_groups(super()._unguided(size, rng), taken(candidates, chosen))

    def tuned(self, summaries: PublishedSummaries) -> Self:
        """Return a copy whose between fractions suit the published bars.

        An input's own bars show how much of it lies between groups, and hardly depend on the other
        inputs'. So each input's fractions are resampled by how near its untilted bars come. Where
        an input's scale is unknown, the bars set that instead.
        """
        rng, barred = stream(0, "between fractions"), summaries.maps().errors.quantities
        published, p = summaries.aims(self.size_prior.median)[: len(barred)], self.nominal.p
        has_input = inputs_of_terms(self.nominal, self.input_space)[barred[barred < p]]
        solver, size = ExponentialTilting(self, summaries), GROUPS.candidates
        candidates = self._prior_candidates(size, rng)

        def log_bars(batch: slice) -> Floats:
            own = Candidates(*(each[batch] for each in candidates))
            drawn = CovariatePrior._unguided(self, len(own.scales), rng)
            return solver.untilted_log_bars(self._in_groups(drawn, own))

        for _ in range(GROUPS.choices):
            bars = np.vstack([log_bars(each) for each in batches(size, p * self.support_size)])
            misses = (bars - published)[:, barred < p]
            for axis in np.flatnonzero(has_input.any(axis=0)):
                own = misses[:, has_input[:, axis]]
                if not self.input_space.inputs[axis].is_described:
                    candidates.scales[:, axis] *= np.exp(
                        np.nan_to_num(own.mean(axis=1)).clip(-5, 5)
                    )
                    continue
                squares = np.nan_to_num((own**2).mean(axis=1), nan=1e3) / GROUPS.bars_scale**2
                freedom = GROUPS.bars_freedom
                weights = normalised(-(freedom + 1) / 2 * np.log1p(squares / freedom))
                fractions = candidates.between_fractions[:, axis]
                fractions[:] = fractions[rng.permutation(resample(weights, size, rng))]
        return replace(self, candidates=candidates)

    def _evenly_in_groups(self, latent: Floats, drawn: CovariateDraws, name: str) -> Floats:
        """Replace each group's latent normals by evenly spread ones in the same order.

        They are a systematic sample of the normal distribution, so every group has about the same
        values of the input `name`. `latent` is (designs, support points).
        """
        from scipy.special import ndtri

        sizes = self.sizes(drawn)
        present = np.minimum(sizes, self.members)[..., None]
        is_present = np.arange(self.members) < present
        ranks = np.where(is_present, by_group(latent, sizes), np.inf).argsort().argsort() % present
        starts = StratifiedDraws(stream(drawn.seed, f"even {name}"), sizes.shape[1]).uniform()
        even = ndtri((ranks + (0.05 + 0.9 * starts[:, None])) / present).reshape(latent.shape)
        return np.asarray(latent.mean(-1, keepdims=True) + latent.std(-1, keepdims=True) * even)

    def _covariate_values(
        self, each: Input, latent: Floats, drawn: CovariateDraws
    ) -> SubjectValues:
        """Turn one input's latent normals into its values, keeping how it varies in each design."""
        is_balanced, is_between = (
            part.std(axis=-1, keepdims=True) < GROUPS.constant for part in self._levels(latent)
        )
        if is_balanced.any():
            latent = np.where(is_balanced, self._evenly_in_groups(latent, drawn, each.name), latent)
        of_members = super()._covariate_values(each, latent, drawn)
        if not is_between.any():
            return of_members
        # Drawn for whole groups, so that a rare level gets enough of those.
        of_groups = super()._covariate_values(each, latent[:, :: self.members], drawn)
        repeated = (np.repeat(part, self.members, 1) for part in np.broadcast_arrays(*of_groups))
        pairs = zip(repeated, of_members, strict=True)
        return SubjectValues(*(np.where(is_between, *pair) for pair in pairs))

    def _inputs(self, drawn: CovariateDraws, means: Floats) -> tuple[Floats, Floats]:
        """The inputs at each support point, and design weights that allow for the groups' sizes."""
        x, weights = super()._inputs(drawn, means)
        return x, weights * self._points_of_members(drawn).reshape(weights.shape) + 1e-300

    def with_independent_inputs(
        self, like: CovariateDraws, groupings: list[Grouping]
    ) -> CovariateDraws:
        """Copy one design for each way to group its 0/1 inputs, with the inputs made independent.

        Each input's groups are shuffled, so that it still varies as it did.
        """
        copies, rng = super().with_independent_inputs(like, groupings), stream(like.seed, "shuffle")
        groups = like.latent[0].reshape(len(like.latent[0]), -1, self.members)
        latent = np.array([rng.permutation(each).ravel() for each in groups])
        return copies._replace(latent=np.broadcast_to(latent, copies.latent.shape))

    def _recorrelated(self, latent: Floats, correlations: Floats) -> Floats:
        """Mix the latent normals at each level, so that they have these correlations at both."""
        parts = []
        for part in self._levels(latent):
            sds = part.std(axis=-1, keepdims=True)
            sds[sds < GROUPS.constant] = 0.0
            identity = np.eye(len(sds[0])) * (sds == 0)
            is_varying = (sds > 0) & (sds.mT > 0)
            scores = part / np.where(sds > 0, sds, np.inf)
            before = scatter_matrix(scores) + identity
            parts.append(sds * (mixing(before, is_varying * correlations + identity) @ scores))
        return parts[0] + parts[1]

    def _moved_latent(self, drawn: CovariateDraws, tilts: Floats) -> Floats:
        """Give the latent normals, at each level, the mean and covariance that a tilt gave them."""
        points = self._points_of_members(drawn).reshape(tilts.shape)
        weights = [each / each.sum(axis=1, keepdims=True) for each in (points, points * tilts)]
        shift = np.matvec(drawn.latent, weights[1] - weights[0])
        moved = (drawn.latent.mean(axis=-1) + shift)[..., None]
        for part in self._levels(drawn.latent):
            centred = [part - np.matvec(part, each)[..., None] for each in weights]
            before, after = ((z * w[:, None]) @ z.mT for z, w in zip(centred, weights, strict=True))
            moved = moved + mixing(before, after) @ part
        return moved
