"""The prior on the subjects of a regression.

A design is some hundreds of sites, each standing for a share of the subjects, so its cost does not
grow with their number. The inputs follow a Gaussian copula with a random correlation, and each
`Input` turns its latent normal into values. Covariates that were not printed are more latent
normals, with random effects.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.family import SupportPoints
from datafree.fits.regression.exclusive_inputs import Grouping, as_one_factor
from datafree.inference.tilting_prior import (
    EFFECT,
    LOG_POINTS,
    NUISANCE,
    ORIGIN,
    SHIFT,
    UNKNOWNS,
    PriorDesigns,
    TiltingPrior,
)
from datafree.support.arrays import Floats
from datafree.support.moments import correlation
from datafree.support.randomness import StratifiedDraws, stream

LEAST_SITES, SITES_A_PARAMETER = 256, 40
# More unprinted covariates than these add nothing that the printed numbers could tell.
MOST_COVARIATES = 3
# From design to design, evenly in their logarithms: the share by which correlations among the
# inputs inflate a variance, and the sd of the unprinted covariates' joint effect.
INFLATION = (0.02, 1.0)
UNPRINTED_EFFECT = (0.2, 1.5)
# Continuous inputs mostly rise together: their mean correlation is this many of its sds. In public
# data, three in five weak correlations are positive, and nine in ten strong ones.
POSITIVE = 1.2
# An input of which nothing is known has its mean so many sds from zero: the median, the sd of the
# logarithm, and the chance that it is positive.
UNKNOWN_MEAN = (1.5, 0.9, 0.9)
# The bars of a risk of 10% are those of one of 90%. Where the events were not printed, this is the
# chance that most subjects had one.
COMMON_OUTCOME = 0.3

SHIFT_SD, ORIGIN_SD, EFFECT_SD = 2.0, 1.0, 1.0


class CovariateDraws(NamedTuple):
    """What some designs drew from the prior."""

    latent: Floats  # (designs, inputs + covariates, sites)
    seed: int  # of the inputs' own distributions
    offsets: Floats  # (designs, p): of the fitted values from the printed ones
    effects: Floats  # (designs, covariates)
    means: Floats  # (designs, inputs + covariates): in sds, for those whose mean is unknown
    chances: Floats  # see `SupportPoints`
    unknowns: Floats  # (designs, unknowns)
    groupings: list[Grouping]  # of the 0/1 inputs that exclude each other

    def with_unknowns(self, unknowns: Floats) -> Self:
        return self._replace(unknowns=unknowns)


def log_uniform(limits: tuple[float, float], choices: StratifiedDraws) -> Floats:
    return limits[0] * (limits[1] / limits[0]) ** choices.uniform()


@dataclass(frozen=True)
class CovariatePrior(TiltingPrior[CovariateDraws]):
    roundings: Floats  # (p,): of the printed values
    unprinted_covariates: int
    noise: float  # the σ with which an unweighted fit would have about the published bars
    refinement: int = 1  # how many times the usual number of sites
    groupings: dict[Grouping, float] = field(default_factory=lambda: {(): 1.0})  # their chances

    @property
    def covariates(self) -> int:
        return min(self.unprinted_covariates, MOST_COVARIATES)

    @property
    def is_fixed(self) -> bool:
        """Whether every subject's inputs and weight are known."""
        return not (self.input_space.latent_columns or self.covariates)

    @property
    def has_correlations(self) -> bool:
        """Whether there is a copula to take over what a tilt has found."""
        return not self.is_fixed

    @cached_property
    def support_size(self) -> int:
        wanted = max(LEAST_SITES, SITES_A_PARAMETER * (self.nominal.p + self.covariates))
        settings = len(self.input_space.settings)
        return settings * -(-self.refinement * wanted // settings)

    @cached_property
    def _is_unknown(self) -> Floats:
        """(inputs + covariates,): 1 where the mean is unknown and matters."""
        of_inputs = [not each.is_described for each in self.input_space.inputs]
        return np.array(of_inputs + [not self.has_unprinted_intercept] * self.covariates, float)

    @property
    def has_free_level(self) -> bool:
        """Whether the printed values leave the mean of f open."""
        is_unplaced = bool(self._is_unknown.any()) and self.events is None
        return self.has_unprinted_intercept or bool(self.covariates) or is_unplaced

    @cached_property
    def _mean_slopes(self) -> Floats:
        return self.nominal.gradient(self.nominal.trial_inputs)[:, 1:].mean(axis=0)

    @cached_property
    def _rounding_of_level(self) -> tuple[float, Floats]:
        """The sd of the mean of f, and the likeliest change of the values for a unit of it."""
        spread = self.roundings**2 / 3 * self._mean_slopes
        variance = float(spread @ self._mean_slopes)
        return np.sqrt(variance), spread / (variance or 1.0)

    @cached_property
    def unknowns_sd(self) -> Floats:
        logs = np.log(self.size_prior.sizes)
        shift = SHIFT_SD if self.has_free_level else self._rounding_of_level[0]
        return np.array(
            [
                0.0 if self.family.fits_noise or shift < 1e-3 else shift,
                self.family.nuisance_sd,
                np.sqrt(np.cov(logs, aweights=self.size_prior.probabilities, ddof=0)),
                ORIGIN_SD * self._is_unknown.any(),
                EFFECT_SD * bool(self.covariates),
            ]
        )

    def _latent(self, size: int, rng: np.random.Generator) -> Floats:
        """With a Wishart correlation. Known inputs come first, and keep their own values."""
        free = np.append(self.input_space.free, np.ones(self.covariates, bool))
        order, count = np.argsort(free, kind="stable"), len(free)
        normal = rng.standard_normal((size, count, self.support_size))
        known = self.input_space.known(self.support_size).T[~self.input_space.free]
        # A little scatter stays, since known inputs may be constant or determine each other.
        normal[:, : len(known)] *= 1e-3
        normal[:, : len(known)] += known / np.maximum(known.std(axis=1, keepdims=True), 1e-6)
        normal -= normal.mean(axis=-1, keepdims=True)
        white = np.linalg.inv(np.linalg.cholesky(normal @ normal.mT / self.support_size)) @ normal

        freedom = count + 1 + max(count - 1, 1) / log_uniform(INFLATION, StratifiedDraws(rng, size))
        root = np.tril(rng.standard_normal((size, count, count)), -1)  # Bartlett's decomposition
        root += np.sqrt(rng.chisquare(freedom[:, None] - np.arange(count)))[..., None] * np.eye(
            count
        )
        is_continuous = [not each.levels.size for each in self.input_space.inputs] + [
            False
        ] * self.covariates
        general = np.array(is_continuous)[order] * np.sqrt(POSITIVE * np.sqrt(freedom))[:, None]
        covariance = root @ root.mT + general[:, None] * general[..., None]
        return (np.linalg.cholesky(correlation(covariance)) @ white)[:, np.argsort(order)]

    def draw(self, size: int, rng: np.random.Generator) -> CovariateDraws:
        choices, median, log_sd, positive = StratifiedDraws(rng, size), *UNKNOWN_MEAN
        shape = size, len(self._is_unknown)
        means = median * np.exp(log_sd * rng.standard_normal(shape)) * self._is_unknown
        means *= np.where(rng.random(shape) < positive, 1, -1)
        effects = rng.standard_normal((size, self.covariates)) / np.sqrt(self.covariates or 1)
        effects *= log_uniform(UNPRINTED_EFFECT, choices)[:, None]
        effects *= self.noise if self.family.fits_noise else 1.0
        chances = rng.random((3, size, self.support_size))
        chances[-1] = choices.uniform()[:, None]

        unknowns = np.zeros((size, len(UNKNOWNS)))
        points = self.size_prior.sizes[self.size_prior.draw(size, rng)]
        unknowns[:, LOG_POINTS] = np.log(points)
        if self.family.fits_noise:
            unknowns[:, NUISANCE] = np.log(self.noise)
        elif self.has_free_level:
            total = self.events or self.size_prior.median / self.noise**2
            unknowns[:, SHIFT] = np.log(np.minimum(total / points, self.family.most_events))
            if self.family.is_symmetric and self.events is None:
                unknowns[choices.uniform() < COMMON_OUTCOME, SHIFT] *= -1
        offsets = np.column_stack([2 * choices.uniform() - 1 for _ in self.roundings])
        seed = int(rng.integers(2**32))
        latent = self._latent(size, rng)
        options, grouping = list(self.groupings), StratifiedDraws(stream(seed, "groupings"), size)
        groupings = [
            options[k] for k in grouping.pick(range(len(options)), [*self.groupings.values()])
        ]
        offsets *= self.roundings
        return CovariateDraws(latent, seed, offsets, effects, means, chances, unknowns, groupings)

    def with_independent_inputs(
        self, like: CovariateDraws, groupings: list[Grouping]
    ) -> CovariateDraws:
        """The first design of `like` with uncorrelated inputs, once for each grouping."""
        from scipy.special import ndtri

        scores = np.broadcast_to(
            ndtri((np.arange(self.support_size) + 0.5) / self.support_size), like.latent[0].shape
        )
        latent = stream(like.seed, "independent").permuted(scores, axis=1)
        first = np.zeros(len(groupings), int)
        return CovariateDraws(
            latent[None][first],
            like.seed,
            0 * like.offsets[first],
            like.effects[first],
            like.means[first],
            like.chances[:, first],
            like.unknowns[first],
            groupings,
        )

    def _inputs(self, drawn: CovariateDraws, means: Floats) -> tuple[Floats, Floats]:
        """x (designs, sites, columns), and how many subjects each site stands for, relatively."""
        input_space = self.input_space
        values = np.tile(input_space.known(self.support_size), (len(means), 1, 1))
        weights = np.ones(values.shape)
        for axis in np.flatnonzero(input_space.free):
            each, latent = input_space.inputs[axis], drawn.latent[:, axis] + means[:, axis, None]
            values[..., axis], weights[..., axis] = each.subjects(
                latent, stream(drawn.seed, each.name)
            )
        for design, grouping in enumerate(drawn.groupings):
            for group in grouping:  # Its first input's latent normal gives the level of them all.
                latent, rng = drawn.latent[[design], group[0]], stream(drawn.seed, "level", design)
                level, weight = as_one_factor(input_space, group).subjects(latent, rng)
                values[design][:, group] = 1 + np.arange(len(group)) == level.T
                weights[design][:, group] = 1.0
                weights[design, :, group[0]] = np.ravel(weight)
        return input_space.columns(values), weights.prod(axis=-1)

    def _weights(self, x: Floats, f: Floats, seed: int) -> Floats:
        nominal = self.nominal
        weights = nominal.widths(x, f) ** -2
        if not self.input_space.error_columns:
            return weights
        rng, curve = stream(seed, "lost errors"), nominal.noise.observable(f)
        designs, sites, columns = x.shape
        scores = rng.standard_normal((designs, sites, columns))
        normals = rng.standard_normal((designs, columns, 6))
        return weights * nominal.weights.lost_sqrt_weights(x, curve, scores, normals) ** 2

    def _sites(self, drawn: CovariateDraws, means: Floats) -> tuple[SupportPoints, Floats, Floats]:
        """Also their shares, and the printed parameters' own gradient (designs, sites, p)."""
        nominal, count = self.nominal, len(self.input_space.inputs)
        x, shares = self._inputs(drawn, means)
        terms = nominal.gradient(x.reshape(-1, x.shape[-1])).reshape(*shares.shape, -1)
        with np.errstate(all="ignore"):
            weights = self._weights(x, terms[..., 0], drawn.seed)
            # No subject lay where the model has no value, as below zero for a logarithm.
            undefined = ~np.isfinite(terms.sum(axis=-1) + weights + 1 / weights)
        terms[undefined], shares[undefined], weights[undefined] = 0.0, 1e-300, 1.0

        covariates = drawn.latent[:, count:]
        f = terms[..., 0] + np.matvec(terms[..., 1:], drawn.offsets)
        f += np.vecmat(drawn.effects, covariates)
        gradient = [
            nominal.unit_factor.T @ terms[..., 1:].mT,
            np.ones((len(f), int(self.has_unprinted_intercept), self.support_size)),
            covariates + means[:, count:, None],
        ]
        sites = SupportPoints(x, f, np.concatenate(gradient, axis=1), weights, drawn.chances)
        return sites, shares / shares.sum(axis=1, keepdims=True), terms[..., 1:]

    def build(self, drawn: CovariateDraws) -> PriorDesigns:
        sites, shares, slopes = self._sites(drawn, drawn.means)
        level, drift = self.has_free_level * np.vecdot(shares, sites.f), None
        if self._is_unknown.any():
            doubled = self._sites(drawn, 2 * drawn.means)[0]
            change = doubled.f - sites.f
            change -= self.has_free_level * np.vecdot(shares, change)[:, None]
            drift = change, doubled.gradient - sites.gradient
        lever = 1.0 if self.has_free_level else slopes @ self._rounding_of_level[1]
        unprinted = np.vecmat(drawn.effects, drawn.latent[:, len(self.input_space.inputs) :])
        sites = sites._replace(f=sites.f - level[:, None])
        return PriorDesigns(sites, shares, lever, unprinted, level, drift)

    def values(self, drawn: CovariateDraws, shifts: Floats) -> Floats:
        """(designs, p): each design's fitted values."""
        along = (not self.has_free_level) * self._rounding_of_level[1]
        return self.nominal.theta + drawn.offsets + shifts[:, None] * along

    def rounded_otherwise(self, drawn: CovariateDraws) -> CovariateDraws:
        """The same designs with their neighbours' unrounded values, but their own mean of f."""
        change = np.roll(drawn.offsets, 1, axis=0) - drawn.offsets
        if not self.has_free_level:
            change -= np.outer(change @ self._mean_slopes, self._rounding_of_level[1])
        return drawn._replace(offsets=drawn.offsets + change)

    def transported(self, drawn: CovariateDraws, tilts: Floats, unknowns: Floats) -> CovariateDraws:
        """With the latent normals moved to the mean and covariance that `tilts` gave them."""
        latent = drawn.latent
        tilts = tilts / tilts.sum(axis=1, keepdims=True)
        own, mean = (
            latent - latent.mean(axis=-1, keepdims=True),
            np.matvec(latent, tilts)[..., None],
        )
        floor = 1e-9 * np.eye(latent.shape[1])
        before = np.linalg.cholesky(own @ own.mT / latent.shape[-1] + floor)
        after = np.linalg.cholesky(((latent - mean) * tilts[:, None]) @ (latent - mean).mT + floor)
        means = drawn.means * np.exp(unknowns[:, ORIGIN, None])
        effects = drawn.effects * np.exp(unknowns[:, EFFECT, None])
        unknowns = np.where(np.isin(UNKNOWNS, (ORIGIN, EFFECT)), 0.0, unknowns)
        latent = mean + after @ np.linalg.inv(before) @ own
        return drawn._replace(latent=latent, means=means, effects=effects, unknowns=unknowns)
