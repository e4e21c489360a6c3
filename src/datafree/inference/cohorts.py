"""Designs for a regression, by tilting the shares of their sites.

Every published number is a function of sums over the sites. Given such sums, subjects from the
prior look as if its density had been tilted exponentially (Csiszár 1984). So each design is drawn
from `inference.subjects`, draws its own unrounded numbers, and is tilted by Newton's method until
it gives them, at the least divergence from where it began: randomise-then-optimise.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.criteria import Criteria
from datafree.experiment.families import Information
from datafree.experiment.statistics import Cohort, ResidualSd, RSquared
from datafree.inference.data_sets import SHOWN_SITES, UNDETERMINED, Fits, SamplingError
from datafree.inference.exclusive_inputs import Grouping, grouping_probabilities, possible_dummies
from datafree.inference.ordinary import OrdinaryBars, telling_bars
from datafree.inference.subjects import (
    LOG_POINTS,
    NUISANCE,
    SHIFT,
    Drawn,
    Placed,
    SubjectsPrior,
    transported,
)
from datafree.inference.tempering import next_power, normalised, resample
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
    shares: Floats  # (designs, sites)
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


class Tilted(NamedTuple):
    """What came of some designs. The last parameter is what the printed model lacks of f."""

    fits: Fits
    roots: Floats  # (designs, p + 1, p + 1)
    baselines: Floats  # (designs,): that last parameter's value
    conditions: Floats  # (designs, conditions)
    divergences: Floats  # (designs,): of the last round's tilt


@dataclass(frozen=True)
class CohortSpace:
    prior: SubjectsPrior
    criteria: Criteria
    scatters: Floats | float = PILOT_SOFTNESS  # (conditions,): what no design foresees; see `tuned`

    @cached_property
    def _slopes(self) -> Floats:
        return self.prior.nominal.slopes @ self.prior.nominal.unit_root

    @cached_property
    def _barred(self) -> Floats:
        return self._slopes[self.criteria.maps().errors.quantities]

    def _cohort(self, placed: Placed, shares: Floats, unknowns: Floats) -> Cohort:
        family, nuisance = self.prior.family, unknowns[:, NUISANCE]
        sites = placed.at(unknowns)
        expected = family.expected(sites, nuisance[:, None])
        points = np.exp(unknowns[:, LOG_POINTS])
        return Cohort(family, sites, expected, shares, points, nuisance, self._slopes)

    def _conditions(self, cohort: Cohort) -> tuple[Floats, Floats]:
        """Their values (designs, conditions), and their slopes in each site's share."""
        variances, of_variances = cohort.variances(self._barred)
        bars, rows = len(self._barred), self.criteria.statistics
        values = np.empty((len(variances), bars + len(rows)))
        slopes = np.empty((*values.shape, self.prior.sites))
        values[:, :bars] = np.log(variances) / 2
        np.divide(of_variances, 2 * variances[..., None], out=slopes[:, :bars])
        for k, row in enumerate(rows, start=bars):
            values[:, k], slopes[:, k], _ = row.of_cohort(cohort)
        slopes -= np.matvec(slopes, cohort.shares)[..., None]
        return values, slopes

    def _responses(self, placed: Placed, tilt: Tilt, values: Floats, sds: Floats) -> Floats:
        """(designs, conditions, unknowns): how far one sd of each unknown moves the conditions."""
        responses = np.zeros((*values.shape, len(sds)))
        for k in np.flatnonzero(sds):
            moved = tilt.unknowns + DIFFERENCE * np.eye(len(sds))[k]
            there = self._conditions(self._cohort(placed, tilt.shares, moved))[0]
            responses[..., k] = sds[k] * (there - values) / DIFFERENCE
        return responses

    def _linearised(self, placed: Placed, tilt: Tilt, aims: Aims) -> Linearisation:
        values, slopes = self._conditions(self._cohort(placed, tilt.shares, tilt.unknowns))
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
        self, placed: Placed, tilt: Tilt, aims: Aims, steps: int, freedom: float, sds: Floats
    ) -> Tilt:
        """By Levenberg and Marquardt's method. `freedom` is 1 / the concentration, and `sds` are
        those of the unknowns."""
        scales = self.criteria.limits**2 + aims.variances
        aims = aims.narrowed(self._linearised(placed, tilt, aims).outside != 0)
        now, damping = (
            self._linearised(placed, Tilt(*map(np.copy, tilt)), aims),
            np.full((len(scales), 1), FIRST_DAMPING),
        )
        for step in range(steps):
            check_stop()
            is_off = (now.outside**2 > SOLVED**2 * scales).any(axis=1)
            if not (is_off & (damping[:, 0] < MOST_DAMPING)).any():
                break
            if step % FRESH_RESPONSES == 0:
                known = self._responses(placed, now.tilt, now.values, sds)
            responses = known * ~now.is_slack[..., None]
            rooted = now.slopes * np.sqrt(freedom * now.tilt.shares)[:, None]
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
            trial = self._linearised(placed, tilt, aims)
            is_better = is_off & ((trial.outside**2 - now.outside**2) @ (1 / scales[0]) < 0)
            put(now, is_better, trial)
            damping *= np.where(is_better, 1 / 4, 8)[:, None]
        return now.tilt

    @cached_property
    def _may_misfit(self) -> Flags:
        of_statistics = [row.misfit > 0 for row in self.criteria.statistics]
        return np.array([False] * len(self._barred) + of_statistics)

    @cached_property
    def _log_points(self) -> Floats:
        return np.log(self.prior.counts.counts[[0, -1]])

    def _aims(self, unknowns: Floats, rng: np.random.Generator) -> Aims:
        points = np.exp(np.fmax(unknowns[:, LOG_POINTS], self._log_points[0])).round()
        published = np.array([self.criteria.aims(int(count)) for count in points])
        published += self.scatters * rng.standard_normal(published.shape)
        low, high = published + self.criteria.intervals[:, None]
        inside = self.criteria.limits * rng.exponential(size=low.shape)
        middle = rng.uniform(
            np.where(np.isinf(low), high - inside, low),
            np.where(np.isinf(high), low + inside, high),
        )
        return Aims(low, middle, high, np.zeros(low.shape) + self.scatters**2)

    def _fitted(
        self, drawn: Drawn, aims: Aims, rounds: tuple[int, ...] = ROUNDS
    ) -> tuple[Drawn, Placed, Tilt]:
        prior, multipliers = self.prior, np.zeros_like(aims.low)
        freedom = 0.0 if prior.is_fixed else 1 / CONCENTRATION
        rounds = rounds if prior.has_correlations else rounds[-1:]
        for number, steps in enumerate(rounds, start=1):
            placed = prior.place(drawn)
            tilt = Tilt(placed.shares, drawn.unknowns, multipliers)
            tilt = self._solved(placed, tilt, aims, steps, freedom, prior.unknowns_sd)
            if number < len(rounds):
                multipliers = np.nan_to_num(tilt.multipliers)
                tilts = np.nan_to_num(tilt.shares / placed.shares, nan=1.0)
                drawn = transported(drawn, tilts, np.nan_to_num(tilt.unknowns))
        return drawn, placed, tilt

    def tuned(self) -> Self:
        """With each condition's scatter, by the outcomes and by the rounding of the values."""
        rng, prior, bars = stream(0, "scatters"), self.prior, len(self._barred)
        drawn = prior.draw(PILOT_DESIGNS, rng)
        with np.errstate(all="ignore"):
            drawn, placed, tilt = self._fitted(drawn, self._aims(drawn.unknowns, rng))
            cohort = self._cohort(placed, tilt.shares, tilt.unknowns)
            values, slopes = self._conditions(cohort)
            otherwise = prior.place(prior.rounded_otherwise(drawn))
            moved = self._conditions(self._cohort(otherwise, tilt.shares, tilt.unknowns))[0]
            variances = (moved - values) ** 2 / 2
            resampling = np.matvec(slopes**2, tilt.shares) / cohort.points[:, None]
            resampling *= prior.family.outcomes_effect**2
            variances[:, :bars] += resampling[:, :bars]
            for k, row in enumerate(self.criteria.statistics, start=bars):
                if (of_outcomes := row.of_cohort(cohort).outcome_slopes) is not None:
                    variances[:, k] += _beyond_the_fit(cohort, of_outcomes) + resampling[:, k] / 4
                    variances[:, k] += row.misfit**2
        return replace(self, scatters=np.sqrt(np.ma.masked_invalid(variances).mean(0).filled(0.0)))

    def _batch_sizes(self, size: int) -> list[int]:
        batches = math.ceil(size * self.prior.sites * (self.prior.nominal.p**2 + 100) / BATCH)
        return [math.ceil(size / batches)] * batches

    def _ordinary_batch(self, size: int, rng: np.random.Generator) -> tuple[Drawn, Floats]:
        """Designs that are tilted to the statistics alone, and their misses of all conditions."""
        drawn, bars = self.prior.draw(size, rng), len(self._barred)
        aims = self._aims(drawn.unknowns, rng)
        aims.low[:, :bars], aims.high[:, :bars] = -np.inf, np.inf
        drawn, placed, tilt = self._fitted(drawn, aims, ORDINARY_ROUNDS)
        cohort = self._cohort(placed, tilt.shares, tilt.unknowns)
        counts = np.nan_to_num(cohort.points, nan=self.prior.counts.median).round().astype(int)
        published = np.array([self.criteria.aims(count) for count in counts])
        return drawn._replace(unknowns=tilt.unknowns), self._conditions(cohort)[0] - published

    @cached_property
    def _telling_bars(self) -> Flags:
        return telling_bars(self.criteria, self.prior.layout, self.prior.nominal)

    def ordinary(self) -> tuple[OrdinaryBars, Drawn]:
        """The bars of designs that suit all else that was printed, and some of those designs."""
        rng, family = stream(0, "ordinary"), self.prior.family
        sizes = self._batch_sizes(math.ceil(ORDINARY_DESIGNS * self.size))
        with np.errstate(all="ignore"):
            designs, misses = zip(*(self._ordinary_batch(size, rng) for size in sizes), strict=True)
        has_nuisance = any(
            isinstance(row, ResidualSd | RSquared) for row in self.criteria.statistics
        )
        lacks_events = self.prior.events is None and not family.is_gaussian
        is_scale_free = lacks_events or (family.nuisance_sd > 0 and not has_nuisance)
        bars = OrdinaryBars.of(
            self.criteria, np.vstack(misses), self.scatters, is_scale_free, self._telling_bars
        )
        return bars, designs[0]

    def with_groupings(self) -> Self:
        """A copy in whose designs 0/1 inputs exclude each other as often as the bars suggest."""
        if not (parts := possible_dummies(self.prior.layout)):
            return self
        ordinary, like = self.ordinary()
        if not ordinary.misses.size:
            return self

        def log_bars(groupings: list[Grouping]) -> Floats:
            drawn = self.prior.with_independent_inputs(like, groupings)
            with np.errstate(all="ignore"):
                placed = self.prior.place(drawn)
                cohort = self._cohort(placed, placed.shares, drawn.unknowns)
                return np.log(cohort.variances(self._barred[self._telling_bars])[0]) / 2

        groupings = grouping_probabilities(parts, ordinary, log_bars)
        return replace(self, prior=replace(self.prior, groupings=groupings))

    @property
    def allowance(self) -> Floats:
        return np.add(ALLOWED_SCATTERS * self.scatters, self._may_misfit)

    @property
    def size(self) -> int:
        conditions, p = len(self._barred) + len(self.criteria.statistics), self.prior.nominal.p
        return int(np.clip(WORK / (self.prior.sites * (conditions + p) ** 2), *DESIGN_LIMITS))

    def _with_exact_bars(self, placed: Placed, tilt: Tilt, rng: np.random.Generator) -> Tilt:
        """The lost outcomes made up what the expected information misses of the bars."""
        aims = replace(self, scatters=0.0)._aims(tilt.unknowns, rng)
        aims.low[:, len(self._barred) :], aims.high[:, len(self._barred) :] = -np.inf, np.inf
        start = tilt._replace(multipliers=np.zeros(aims.low.shape))
        return self._solved(
            placed, start, aims, ROUNDS[-1], 1 / CONCENTRATION, 0 * tilt.unknowns[0]
        )

    def _batch(self, size: int, rng: np.random.Generator) -> tuple[Tilted, Flags]:
        prior, p = self.prior, self.prior.nominal.p
        drawn = prior.draw(size, rng)
        drawn, placed, tilt = self._fitted(drawn, self._aims(drawn.unknowns, rng))
        cohort = self._cohort(placed, tilt.shares, tilt.unknowns)
        conditions = self._conditions(cohort)[0]
        if prior.family.outcomes_effect:
            cohort = replace(cohort, shares=self._with_exact_bars(placed, tilt, rng).shares)

        joint = np.zeros((size, p + 1, p + 1)) + np.eye(p + 1)
        kept = p + prior.has_unprinted_intercept
        joint[:, :kept, :kept] = cohort.inverse[:, :kept, :kept] / cohort.points[:, None, None]
        joint = (joint + joint.mT) / 2
        sound = np.isfinite(conditions.sum(axis=1) + joint.sum(axis=(1, 2)))
        sound &= (np.diagonal(joint, axis1=1, axis2=2) > 0).all(axis=1)
        sound[sound] = np.linalg.eigvalsh(correlation(joint[sound]))[:, 0] > ROUNDING
        joint[~sound] = np.eye(p + 1)
        roots: Floats = np.linalg.cholesky(joint).astype(float)
        roots[:, p] *= prior.has_unprinted_intercept
        roots[:, :p] = prior.nominal.unit_root @ roots[:, :p]
        values = prior.values(drawn, tilt.unknowns[:, SHIFT])
        baselines = prior.has_unprinted_intercept * (tilt.unknowns[:, SHIFT] - placed.level)
        if prior.family.is_relative:
            x = placed.sites.x
            terms = prior.nominal.gradient(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:2], -1)
            mean = np.vecmat(tilt.shares, np.nan_to_num(terms, posinf=0.0, neginf=0.0))
            baselines = -mean[:, 0] - np.vecdot(mean[:, 1:], values - prior.nominal.theta)
            roots[:, p] = -np.vecmat(mean[:, 1:], roots[:, :p])
        x = placed.sites.x[..., : len(prior.layout.names)]
        fits = _fits(replace(cohort, shares=tilt.shares), x, values, roots[:, :p, :p], rng)
        divergences = np.vecdot(
            tilt.shares, np.log(np.maximum(tilt.shares, 1e-300) / placed.shares)
        )
        return Tilted(fits, roots, baselines, conditions, divergences), sound

    def sample(self, size: int, rng: np.random.Generator) -> Tilted:
        """Of so many designs, those that give the published numbers; or else the nearest."""
        with np.errstate(all="ignore"):  # A design that fails is left out.
            parts = [self._batch(each, rng) for each in self._batch_sizes(size)]
        found, sound = joined([each for each, _ in parts]), np.hstack([each for _, each in parts])
        published = np.array([self.criteria.aims(count) for count in found.fits.counts])
        excess = np.abs(self.criteria.excess(found.conditions - published))
        worst = np.where(
            sound, (excess / (self.criteria.limits + self.allowance)).max(axis=1), np.inf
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
    length = np.sqrt(np.vecdot(tilt.shares, of_logs**2)) / LONGEST_TILT
    length = np.maximum(length, np.abs(of_unknowns).max(axis=1) / LONGEST_MOVE)
    part = 1 / np.maximum(length, 1.0)[:, None]
    shares = tilt.shares * np.exp(np.clip(part * of_logs, -10 * LARGEST_RISE, LARGEST_RISE))
    shares /= shares.sum(axis=1, keepdims=True)
    return Tilt(shares, tilt.unknowns + part * of_unknowns, tilt.multipliers + part * change)


def _beyond_the_fit(cohort: Cohort, slopes: Floats) -> Floats:
    """(designs,): the variance of a statistic with these slopes in the outcomes, given the fit.

    It is zero for a sum that the fit's score equations fix.
    """
    if not isinstance(cohort.expected.information, Information):
        return np.zeros(len(slopes))  # The designs have outcomes of their own.
    rows, weights = cohort.expected.information
    scaled = slopes * np.sqrt(cohort.expected.variances)
    overlaps = np.matvec(rows, cohort.shares * np.sqrt(weights) * scaled)
    explained = np.vecdot(overlaps, np.matvec(cohort.inverse, overlaps))
    return np.maximum(np.vecdot(cohort.shares, scaled**2) - explained, 0.0) / cohort.points


def _fits(
    cohort: Cohort, x: Floats, values: Floats, roots: Floats, rng: np.random.Generator
) -> Fits:
    shares, explained = cohort.shares, RSquared("fit", "r_squared", 0.0, 0.0)
    means = np.vecmat(shares, x)
    places = (np.arange(SHOWN_SITES) + rng.random((len(x), 1))) / SHOWN_SITES
    shown = (np.cumsum(shares, axis=1)[:, None, :-1] < places[..., None]).sum(axis=-1)
    return Fits(
        values,
        roots,
        np.exp(cohort.nuisance),
        np.nan_to_num(cohort.points).round().astype(int),
        explained.unscaled(explained.of_cohort(cohort).value),
        means,
        np.sqrt(np.vecmat(shares, (x - means[:, None]) ** 2)),
        np.take_along_axis(x, shown[..., None], axis=1),
    )
