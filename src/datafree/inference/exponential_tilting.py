"""Designs for a regression, by tilting the shares of their sites.

Every published number is a function of sums over the sites. Given such sums, subjects from the
prior look as if its density had been tilted exponentially (Csiszár 1984). So each design is drawn
from `inference.subjects`, draws its own unrounded numbers, and is tilted by Newton's method until
it gives them, at the least divergence from where it began: randomise-then-optimise.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, Self

import numpy as np

from datafree.experiment.family import FisherInformation
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.statistics import ResidualSd, RSquared, WeightedDesigns
from datafree.inference.prior_predictive_check import OrdinaryBars, telling_bars
from datafree.inference.sampler import SHOWN_SUPPORT_POINTS, UNDETERMINED, DesignFits, SamplingError
from datafree.inference.tempering import next_power, normalised, resample
from datafree.inference.tilting_prior import (
    LOG_POINTS,
    NUISANCE,
    SHIFT,
    DrawsType,
    PriorDesigns,
    TiltingPrior,
)
from datafree.support.arrays import Flags, Floats, joined, put, taken
from datafree.support.moments import correlation
from datafree.support.parallel import check_stop
from datafree.support.randomness import stream

# A tilt costs what it would among so many subjects: the prior's correlations vary as theirs do.
CONCENTRATION = 30.0
# The first and the greatest damping, and what counts as solved, in units of the verdict's limits.
FIRST_DAMPING, MOST_DAMPING, SOLVED = 0.3, 1e4, 0.1
STRONGEST_PULL = 2.0  # sds, by a number that a model which misfits may be far from
# Newton's steps in each round. Between rounds the copula takes over what the tilt has found, so
# that strong correlations do not rest on a few sites.
ROUNDS = (3, 3, 25)
# The longest step: in the rms and the largest rise of the shares' logarithms, and in an unknown.
LONGEST_TILT, LARGEST_RISE, LONGEST_MOVE = 0.8, 3.0, 1.5
NARROWING = 0.3  # of a condition's limits, for a design that starts outside them
KEPT_FRACTION = 0.4  # the least effective share of the designs, once they are weighted
# The unknowns' effects are differences over this step, taken anew after so many of Newton's.
DIFFERENCE, FRESH_RESPONSES = 1e-4, 4
PILOT_DESIGNS, PILOT_SOFTNESS = 8, 0.03
# A number that the designs foresee only up to some scatter may be missed by so many times that.
ALLOWED_SCATTERS = 3.5
# A chain has as many designs as this much arithmetic a step allows, within these limits.
WORK, DESIGN_LIMITS = 3e7, (12, 48)
# The published bars are compared with so many times a chain's designs. Those have only statistics
# to meet, which takes few steps and leaves the copula as it was.
ORDINARY_DESIGNS, ORDINARY_ROUNDS = 2, (8,)
ROUNDING = 1e-13  # of a matrix's diagonal: what is smaller may be lost in its factorisation
BATCH = 1e7  # numbers in one array


class Tilt(NamedTuple):
    design_weights: Floats  # (designs, sites)
    unknowns: Floats  # (designs, unknowns)
    multipliers: Floats  # (designs, conditions): Lagrange's


class Aims(NamedTuple):
    """Each is (designs, conditions). A design that lies outside the limits makes for the middle."""

    low: Floats
    middle: Floats
    high: Floats
    variances: Floats  # of what no design foresees, for which a condition gives way

    def narrowed(self, chosen: Flags) -> "Aims":
        """About the middle, or designs that come from outside would all stop at the limits."""
        low, high = (
            np.where(chosen, self.middle + NARROWING * (end - self.middle), end)
            for end in (self.low, self.high)
        )
        return self._replace(low=low, high=high)


class Linearisation(NamedTuple):
    """The conditions at one tilt of each design."""

    tilt: Tilt
    values: Floats  # (designs, conditions)
    slopes: Floats  # (designs, conditions, sites)
    misses: Floats  # of the aims' middles, where they are to be made up
    outside: Floats  # of the aims' limits
    is_slack: Flags


class TiltedDesigns(NamedTuple):
    """What came of some designs. The last parameter is what the printed model lacks of f."""

    fits: DesignFits
    covariance_factors: Floats  # (designs, p + 1, p + 1)
    baselines: Floats  # (designs,): that last parameter's value
    conditions: Floats  # (designs, conditions)
    divergences: Floats  # (designs,): of the last round's tilt


@dataclass(frozen=True)
class ExponentialTilting(Generic[DrawsType]):
    prior: TiltingPrior[DrawsType]
    summaries: PublishedSummaries
    scatters: Floats | float = PILOT_SOFTNESS  # (conditions,): what no design foresees; see `tuned`

    @cached_property
    def _slopes(self) -> Floats:
        return self.prior.nominal.slopes @ self.prior.nominal.unit_factor

    @cached_property
    def _barred(self) -> Floats:
        return self._slopes[self.summaries.maps().errors.quantities]

    def _weighted(
        self, untilted: PriorDesigns, design_weights: Floats, unknowns: Floats
    ) -> WeightedDesigns:
        family, nuisance = self.prior.family, unknowns[:, NUISANCE]
        support_points = untilted.at(unknowns)
        expected = family.expected(support_points, nuisance[:, None])
        points = np.exp(unknowns[:, LOG_POINTS])
        return WeightedDesigns(
            family, support_points, expected, design_weights, points, nuisance, self._slopes
        )

    def _conditions(self, designs: WeightedDesigns) -> tuple[Floats, Floats]:
        """Their values (designs, conditions), and their slopes in each site's share."""
        variances, of_variances = designs.variances(self._barred)
        bars, rows = len(self._barred), self.summaries.statistics
        values = np.empty((len(variances), bars + len(rows)))
        slopes = np.empty((*values.shape, self.prior.support_size))
        values[:, :bars] = np.log(variances) / 2
        np.divide(of_variances, 2 * variances[..., None], out=slopes[:, :bars])
        for k, row in enumerate(rows, start=bars):
            values[:, k], slopes[:, k], _ = row.of_designs(designs)
        slopes -= np.matvec(slopes, designs.design_weights)[..., None]
        return values, slopes

    def _responses(self, untilted: PriorDesigns, tilt: Tilt, values: Floats, sds: Floats) -> Floats:
        """(designs, conditions, unknowns): how far one sd of each unknown moves the conditions."""
        responses = np.zeros((*values.shape, len(sds)))
        for k in np.flatnonzero(sds):
            moved = tilt.unknowns + DIFFERENCE * np.eye(len(sds))[k]
            there = self._conditions(self._weighted(untilted, tilt.design_weights, moved))[0]
            responses[..., k] = sds[k] * (there - values) / DIFFERENCE
        return responses

    def _linearised(self, untilted: PriorDesigns, tilt: Tilt, aims: Aims) -> Linearisation:
        values, slopes = self._conditions(
            self._weighted(untilted, tilt.design_weights, tilt.unknowns)
        )
        given = values - aims.variances * tilt.multipliers
        outside = given - np.clip(given, aims.low, aims.high)
        # A bound holds a design only once that has crossed it, and a misfit pulls only so hard.
        is_slack = np.isinf(aims.high - aims.low) & (outside == 0)
        pull = tilt.multipliers * np.sqrt(aims.variances) * np.sign(outside)
        is_slack |= self._may_misfit & (pull > STRONGEST_PULL)
        outside[is_slack], slopes[is_slack] = 0.0, 0.0
        return Linearisation(
            tilt, values, slopes, (given - aims.middle) * (outside != 0), outside, is_slack
        )

    def _solved(
        self,
        untilted: PriorDesigns,
        tilt: Tilt,
        aims: Aims,
        steps: int,
        freedom: float,
        sds: Floats,
    ) -> Tilt:
        """By Levenberg and Marquardt's method. `freedom` is 1 / the concentration, and `sds` are
        those of the unknowns."""
        scales = self.summaries.limits**2 + aims.variances
        aims = aims.narrowed(self._linearised(untilted, tilt, aims).outside != 0)
        now, damping = (
            self._linearised(untilted, Tilt(*map(np.copy, tilt)), aims),
            np.full((len(scales), 1), FIRST_DAMPING),
        )
        for step in range(steps):
            check_stop()
            is_off = (now.outside**2 > SOLVED**2 * scales).any(axis=1)
            if not (is_off & (damping[:, 0] < MOST_DAMPING)).any():
                break
            if step % FRESH_RESPONSES == 0:
                known = self._responses(untilted, now.tilt, now.values, sds)
            responses = known * ~now.is_slack[..., None]
            rooted = now.slopes * np.sqrt(freedom * now.tilt.design_weights)[:, None]
            matrix = rooted @ rooted.mT + responses @ responses.mT
            identity = np.eye(scales.shape[1])
            # A nearly singular design has slopes so large that rounding would lose the damping.
            damped = np.fmax(damping * scales, ROUNDING * np.diagonal(matrix, axis1=1, axis2=2))
            matrix += (aims.variances + damped)[..., None] * identity
            matrix[~np.isfinite(matrix.sum(axis=(1, 2)))] = identity
            change = np.linalg.solve(matrix, now.misses[..., None])[..., 0].astype(float)
            of_logs, of_unknowns = (
                -freedom * np.vecmat(change, now.slopes),
                -sds * np.vecmat(change, responses),
            )
            tilt = _stepped(now.tilt, change, of_logs, of_unknowns)
            tilt.unknowns[:, LOG_POINTS] = tilt.unknowns[:, LOG_POINTS].clip(*self._log_points)
            trial = self._linearised(untilted, tilt, aims)
            is_better = is_off & ((trial.outside**2 - now.outside**2) @ (1 / scales[0]) < 0)
            put(now, is_better, trial)
            damping *= np.where(is_better, 1 / 4, 8)[:, None]
        return now.tilt

    @cached_property
    def _may_misfit(self) -> Flags:
        of_statistics = [row.misfit > 0 for row in self.summaries.statistics]
        return np.array([False] * len(self._barred) + of_statistics)

    @cached_property
    def _log_points(self) -> Floats:
        return np.log(self.prior.size_prior.sizes[[0, -1]])

    def _aims(self, unknowns: Floats, rng: np.random.Generator) -> Aims:
        points = np.exp(np.fmax(unknowns[:, LOG_POINTS], self._log_points[0])).round()
        published = np.array([self.summaries.aims(int(count)) for count in points])
        published += self.scatters * rng.standard_normal(published.shape)
        low, high = published + self.summaries.intervals[:, None]
        inside = self.summaries.limits * rng.exponential(size=low.shape)
        middle = rng.uniform(
            np.where(np.isinf(low), high - inside, low),
            np.where(np.isinf(high), low + inside, high),
        )
        return Aims(low, middle, high, np.zeros(low.shape) + self.scatters**2)

    def _fitted(
        self, drawn: DrawsType, aims: Aims, rounds: tuple[int, ...] = ROUNDS
    ) -> tuple[DrawsType, PriorDesigns, Tilt]:
        prior, multipliers = self.prior, np.zeros_like(aims.low)
        freedom = 0.0 if prior.is_fixed else 1 / CONCENTRATION
        rounds = rounds if prior.has_correlations else rounds[-1:]
        for number, steps in enumerate(rounds, start=1):
            untilted = prior.build(drawn)
            tilt = Tilt(untilted.design_weights, drawn.unknowns, multipliers)
            tilt = self._solved(untilted, tilt, aims, steps, freedom, prior.unknowns_sd)
            if number < len(rounds):
                multipliers = np.nan_to_num(tilt.multipliers)
                tilts = np.nan_to_num(tilt.design_weights / untilted.design_weights, nan=1.0)
                drawn = prior.transported(drawn, tilts, np.nan_to_num(tilt.unknowns))
        return drawn, untilted, tilt

    def tuned(self) -> Self:
        """With each condition's scatter, by the outcomes and by the rounding of the values."""
        rng, prior, bars = stream(0, "scatters"), self.prior, len(self._barred)
        drawn = prior.draw(PILOT_DESIGNS, rng)
        with np.errstate(all="ignore"):
            drawn, untilted, tilt = self._fitted(drawn, self._aims(drawn.unknowns, rng))
            designs = self._weighted(untilted, tilt.design_weights, tilt.unknowns)
            values, slopes = self._conditions(designs)
            otherwise = prior.build(prior.rounded_otherwise(drawn))
            moved = self._conditions(self._weighted(otherwise, tilt.design_weights, tilt.unknowns))[
                0
            ]
            variances = (moved - values) ** 2 / 2
            resampling = np.matvec(slopes**2, tilt.design_weights) / designs.points[:, None]
            resampling *= prior.family.outcomes_effect**2
            variances[:, :bars] += resampling[:, :bars]
            for k, row in enumerate(self.summaries.statistics, start=bars):
                if (of_outcomes := row.of_designs(designs).outcome_slopes) is not None:
                    variances[:, k] += _beyond_the_fit(designs, of_outcomes) + resampling[:, k] / 4
                    variances[:, k] += row.misfit**2
        return replace(self, scatters=np.sqrt(np.ma.masked_invalid(variances).mean(0).filled(0.0)))

    def _batch_sizes(self, size: int) -> list[int]:
        batches = math.ceil(
            size * self.prior.support_size * (self.prior.nominal.p**2 + 100) / BATCH
        )
        return [math.ceil(size / batches)] * batches

    def _ordinary_batch(self, size: int, rng: np.random.Generator) -> tuple[DrawsType, Floats]:
        """Designs that are tilted to the statistics alone, and their misses of all conditions."""
        drawn, bars = self.prior.draw(size, rng), len(self._barred)
        aims = self._aims(drawn.unknowns, rng)
        aims.low[:, :bars], aims.high[:, :bars] = -np.inf, np.inf
        drawn, untilted, tilt = self._fitted(drawn, aims, ORDINARY_ROUNDS)
        designs = self._weighted(untilted, tilt.design_weights, tilt.unknowns)
        counts = np.nan_to_num(designs.points, nan=self.prior.size_prior.median).round().astype(int)
        published = np.array([self.summaries.aims(count) for count in counts])
        return drawn.with_unknowns(tilt.unknowns), self._conditions(designs)[0] - published

    @cached_property
    def _telling_bars(self) -> Flags:
        return telling_bars(self.summaries, self.prior.input_space, self.prior.nominal)

    def ordinary(self) -> tuple[OrdinaryBars, DrawsType]:
        """The bars of designs that suit all else that was printed, and some of those designs."""
        rng, family = stream(0, "ordinary"), self.prior.family
        sizes = self._batch_sizes(math.ceil(ORDINARY_DESIGNS * self.size))
        with np.errstate(all="ignore"):
            designs, misses = zip(*(self._ordinary_batch(size, rng) for size in sizes), strict=True)
        has_nuisance = any(
            isinstance(row, ResidualSd | RSquared) for row in self.summaries.statistics
        )
        lacks_events = self.prior.events is None and "events" in family.keys
        is_scale_free = lacks_events or (family.nuisance_sd > 0 and not has_nuisance)
        bars = OrdinaryBars.of(
            self.summaries, np.vstack(misses), self.scatters, is_scale_free, self._telling_bars
        )
        return bars, designs[0]

    def untilted_log_bars(self, drawn: DrawsType) -> Floats:
        """The logarithms of the informative bars (designs, bars) of designs as they were drawn."""
        with np.errstate(all="ignore"):
            untilted = self.prior.build(drawn)
            designs = self._weighted(untilted, untilted.design_weights, drawn.unknowns)
            return np.log(designs.variances(self._barred[self._telling_bars])[0]) / 2

    @property
    def allowance(self) -> Floats:
        return np.add(ALLOWED_SCATTERS * self.scatters, self._may_misfit)

    @property
    def size(self) -> int:
        conditions, p = len(self._barred) + len(self.summaries.statistics), self.prior.nominal.p
        return int(
            np.clip(WORK / (self.prior.support_size * (conditions + p) ** 2), *DESIGN_LIMITS)
        )

    def _with_exact_bars(
        self, untilted: PriorDesigns, tilt: Tilt, rng: np.random.Generator
    ) -> Tilt:
        """The lost outcomes made up what the expected information misses of the bars."""
        aims = replace(self, scatters=0.0)._aims(tilt.unknowns, rng)
        aims.low[:, len(self._barred) :], aims.high[:, len(self._barred) :] = -np.inf, np.inf
        start = tilt._replace(multipliers=np.zeros(aims.low.shape))
        return self._solved(
            untilted, start, aims, ROUNDS[-1], 1 / CONCENTRATION, 0 * tilt.unknowns[0]
        )

    def _batch(self, size: int, rng: np.random.Generator) -> tuple[TiltedDesigns, Flags]:
        prior, p = self.prior, self.prior.nominal.p
        drawn = prior.draw(size, rng)
        drawn, untilted, tilt = self._fitted(drawn, self._aims(drawn.unknowns, rng))
        designs = self._weighted(untilted, tilt.design_weights, tilt.unknowns)
        conditions = self._conditions(designs)[0]
        if prior.family.outcomes_effect:
            designs = replace(
                designs, design_weights=self._with_exact_bars(untilted, tilt, rng).design_weights
            )

        joint = np.zeros((size, p + 1, p + 1)) + np.eye(p + 1)
        kept = p + prior.has_unprinted_intercept
        joint[:, :kept, :kept] = designs.inverse[:, :kept, :kept] / designs.points[:, None, None]
        joint = (joint + joint.mT) / 2
        sound = np.isfinite(conditions.sum(axis=1) + joint.sum(axis=(1, 2)))
        sound &= (np.diagonal(joint, axis1=1, axis2=2) > 0).all(axis=1)
        sound[sound] = np.linalg.eigvalsh(correlation(joint[sound]))[:, 0] > ROUNDING
        joint[~sound] = np.eye(p + 1)
        roots: Floats = np.linalg.cholesky(joint).astype(float)
        roots[:, p] *= prior.has_unprinted_intercept
        roots[:, :p] = prior.nominal.unit_factor @ roots[:, :p]
        values = prior.values(drawn, tilt.unknowns[:, SHIFT])
        baselines = prior.has_unprinted_intercept * (tilt.unknowns[:, SHIFT] - untilted.level)
        if prior.family.is_relative:
            x = untilted.support_points.x
            terms = prior.nominal.gradient(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:2], -1)
            mean = np.vecmat(tilt.design_weights, np.nan_to_num(terms, posinf=0.0, neginf=0.0))
            baselines = -mean[:, 0] - np.vecdot(mean[:, 1:], values - prior.nominal.theta)
            roots[:, p] = -np.vecmat(mean[:, 1:], roots[:, :p])
        x = untilted.support_points.x[..., : len(prior.input_space.names)]
        fits = _fits(
            replace(designs, design_weights=tilt.design_weights), x, values, roots[:, :p, :p], rng
        )
        divergences = np.vecdot(
            tilt.design_weights,
            np.log(np.maximum(tilt.design_weights, 1e-300) / untilted.design_weights),
        )
        return TiltedDesigns(fits, roots, baselines, conditions, divergences), sound

    def sample(self, size: int, rng: np.random.Generator) -> TiltedDesigns:
        """Of so many designs, those that give the published numbers; or else the nearest."""
        with np.errstate(all="ignore"):  # A design that fails is left out.
            parts = [self._batch(each, rng) for each in self._batch_sizes(size)]
        found, sound = joined([each for each, _ in parts]), np.hstack([each for _, each in parts])
        published = np.array([self.summaries.aims(count) for count in found.fits.sample_sizes])
        excess = np.abs(self.summaries.excess(found.conditions - published))
        worst = np.where(
            sound, (excess / (self.summaries.limits + self.allowance)).max(axis=1), np.inf
        )
        if not sound.any():
            raise SamplingError(UNDETERMINED)
        nearest = 1.0 if worst.min() <= 1 else np.quantile(worst[sound], 0.25)
        kept = np.flatnonzero(worst <= nearest)
        # A design that needed less of a tilt is the likelier, as far as so few can show that.
        log_weights = -CONCENTRATION * found.divergences[kept]
        log_weights *= next_power(log_weights, 0.0, KEPT_FRACTION * len(kept))
        return taken(found, kept[resample(normalised(log_weights), len(kept), rng)])


def _stepped(tilt: Tilt, change: Floats, of_logs: Floats, of_unknowns: Floats) -> Tilt:
    """As much of Newton's step as its linearisation can be trusted for."""
    length = np.sqrt(np.vecdot(tilt.design_weights, of_logs**2)) / LONGEST_TILT
    length = np.maximum(length, np.abs(of_unknowns).max(axis=1) / LONGEST_MOVE)
    part = 1 / np.maximum(length, 1.0)[:, None]
    design_weights = tilt.design_weights * np.exp(
        np.clip(part * of_logs, -10 * LARGEST_RISE, LARGEST_RISE)
    )
    design_weights /= design_weights.sum(axis=1, keepdims=True)
    return Tilt(
        design_weights, tilt.unknowns + part * of_unknowns, tilt.multipliers + part * change
    )


def _beyond_the_fit(designs: WeightedDesigns, slopes: Floats) -> Floats:
    """(designs,): the variance of a statistic with these slopes in the outcomes, given the fit.

    It is zero for a sum that the fit's score equations fix.
    """
    if not isinstance(designs.expected.information, FisherInformation):
        return np.zeros(len(slopes))  # The designs have outcomes of their own.
    rows, weights = designs.expected.information
    scaled = slopes * np.sqrt(designs.expected.variances)
    overlaps = np.matvec(rows, designs.design_weights * np.sqrt(weights) * scaled)
    explained = np.vecdot(overlaps, np.matvec(designs.inverse, overlaps))
    return (
        np.maximum(np.vecdot(designs.design_weights, scaled**2) - explained, 0.0) / designs.points
    )


def _fits(
    designs: WeightedDesigns, x: Floats, values: Floats, roots: Floats, rng: np.random.Generator
) -> DesignFits:
    design_weights, explained = designs.design_weights, RSquared("fit", "r_squared", 0.0, 0.0)
    means = np.vecmat(design_weights, x)
    places = (np.arange(SHOWN_SUPPORT_POINTS) + rng.random((len(x), 1))) / SHOWN_SUPPORT_POINTS
    shown = (np.cumsum(design_weights, axis=1)[:, None, :-1] < places[..., None]).sum(axis=-1)
    return DesignFits(
        values,
        roots,
        np.exp(designs.nuisance),
        np.nan_to_num(designs.points).round().astype(int),
        explained.unscaled(explained.of_designs(designs).value),
        means,
        np.sqrt(np.vecmat(design_weights, (x - means[:, None]) ** 2)),
        np.take_along_axis(x, shown[..., None], axis=1),
    )
