"""The search for the exponential tilt with which each design meets its matching conditions.

`inference.exponential_tilting` draws the designs and their aims, and judges what is found here.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from datafree.experiment.family import Family
from datafree.experiment.statistics import Statistic, StatisticValue, WeightedDesigns
from datafree.inference.tilting_prior import LOG_POINTS, NUISANCE, PriorDesigns
from datafree.support.arrays import Flags, Floats, put, taken
from datafree.support.parallel import check_stop


@dataclass(frozen=True)
class TiltSolverSettings:
    """The constants of the Levenberg-Marquardt search for a tilt."""

    first_damping: float = 0.3  # relative to a condition's tolerance squared
    most_damping: float = 1e4  # a design that needs more is stuck, and is not waited for
    solved_miss: float = 0.1  # a condition is met within this fraction of its tolerance
    # A statistic that a misspecified model may be far from pulls by no more than so many sds.
    strongest_pull: float = 2.0
    # The linearisation is trusted for a step that is no longer than these.
    longest_tilt: float = 0.8  # the rms change of the log design weights
    largest_rise: float = 3.0  # of any one log design weight, which may fall ten times as far
    longest_move: float = 1.5  # of any one unknown
    narrowing: float = 0.3  # the fraction of an interval that a design from outside must reach
    difference: float = 1e-4  # the step of the finite differences in the unknowns
    refresh_steps: int = 4  # those differences are costly, so they serve for so many steps
    round_off: float = 1e-13  # of a matrix's diagonal: less may be lost in its factorisation


SOLVER = TiltSolverSettings()


class Tilt(NamedTuple):
    """The variables that exponential tilting solves for, for each design of a batch."""

    design_weights: Floats  # (designs, support points)
    unknowns: Floats  # (designs, unknowns)
    multipliers: Floats  # (designs, conditions): Lagrange's


class Aims(NamedTuple):
    """The interval that each design must bring each matching condition into.

    A design that lies outside steps towards `middle`. Each array is (designs, conditions).
    """

    low: Floats
    middle: Floats  # the design's own unrounded version of the published number
    high: Floats
    variances: Floats  # of the condition given the design; the larger, the more it gives way

    def ignoring(self, ignored: Flags) -> Self:
        """A copy in which the `ignored` conditions may have any value."""
        low, high = np.where(ignored, -np.inf, self.low), np.where(ignored, np.inf, self.high)
        return self._replace(low=low, high=high)

    def narrowed(self, chosen: Flags) -> Self:
        """Shrink the `chosen` intervals about their middles.

        Otherwise the designs that start outside an interval would all stop at its ends.
        """
        low, high = (
            np.where(chosen, self.middle + SOLVER.narrowing * (end - self.middle), end)
            for end in (self.low, self.high)
        )
        return self._replace(low=low, high=high)


class Attempt(NamedTuple):
    """One tilt of each design, and how far its matching conditions are from their aims."""

    tilt: Tilt
    values: Floats  # (designs, conditions), as are the others
    misses: Floats  # of the aim's middle; zero for a condition that is inside its interval
    outside: Floats  # how far the condition lies outside its interval
    is_slack: Flags  # whether the next step ignores the condition


@dataclass(frozen=True, eq=False)
class MatchingConditions:
    """What tilted designs must reproduce: the logarithms of the bars, and then the statistics."""

    family: Family
    gradients: Floats  # (quantities, p): each quantity's, in the whitened parameters
    bar_gradients: Floats  # (bars, p): those of the quantities that have a published bar
    statistics: list[Statistic]
    limits: Floats  # (conditions,): the miss that the verdict allows each

    @cached_property
    def is_bar(self) -> Flags:
        return np.arange(len(self.limits)) < len(self.bar_gradients)

    @cached_property
    def may_misfit(self) -> Flags:
        """Flag the conditions that real data may miss because the model is misspecified.

        The c-statistic is one. Designs are held to these only loosely.
        """
        of_statistics = [row.misfit > 0 for row in self.statistics]
        return np.array([False] * len(self.bar_gradients) + of_statistics, bool)

    @cached_property
    def tells_signs(self) -> Flags:
        """Flag the conditions that tell the signs of the inputs' correlations."""
        of_statistics = [row.tells_signs for row in self.statistics]
        return np.array([False] * len(self.bar_gradients) + of_statistics, bool)

    def only(self, chosen: Flags) -> Self:
        """A copy with only the `chosen` conditions."""
        return replace(
            self,
            bar_gradients=self.bar_gradients[chosen[self.is_bar]],
            statistics=list(compress(self.statistics, chosen[~self.is_bar])),
            limits=self.limits[chosen],
        )

    def designs(self, untilted: PriorDesigns, weights: Floats, unknowns: Floats) -> WeightedDesigns:
        """Give the prior's designs these design weights and unknowns, such as the sample size."""
        support_points, nuisance = untilted.at(unknowns), unknowns[:, NUISANCE]
        expected = self.family.expected(support_points, nuisance[:, None])
        points = np.exp(unknowns[:, LOG_POINTS])
        return WeightedDesigns(
            self.family, support_points, expected, weights, points, nuisance, self.gradients
        )

    def _statistics(self, designs: WeightedDesigns) -> list[StatisticValue]:
        return [row.of_designs(designs) for row in self.statistics]

    def values(self, designs: WeightedDesigns) -> Floats:
        """Each design's value of each condition, (designs, conditions)."""
        values = np.empty((len(designs.points), len(self.limits)))
        if bars := len(self.bar_gradients):
            values[:, :bars] = np.log(designs.variances(self.bar_gradients)) / 2
        for k, statistic in enumerate(designs.shared(self._statistics), start=bars):
            values[:, k] = statistic.value
        return values

    def slopes(self, designs: WeightedDesigns) -> Floats:
        """The conditions' slopes in the design weights, (designs, conditions, support points).

        They are centred, since the weights sum to 1.
        """
        weights = designs.design_weights
        slopes = np.empty((len(weights), len(self.limits), weights.shape[1]))
        if bars := len(self.bar_gradients):
            factors = 1 / (2 * designs.variances(self.bar_gradients)[..., None])
            np.multiply(factors, designs.variance_slopes(self.bar_gradients), out=slopes[:, :bars])
        for k, statistic in enumerate(designs.shared(self._statistics), start=bars):
            slopes[:, k] = statistic.slopes
        slopes -= np.matvec(slopes, weights)[..., None]
        return slopes

    def attempt(self, tilt: Tilt, values: Floats, aims: Aims) -> Attempt:
        """Find how far the conditions, which have these `values` at `tilt`, are from their aims."""
        # Chance makes up a part of each miss: the condition's variance times its multiplier.
        reached = values - aims.variances * tilt.multipliers
        outside = reached - np.clip(reached, aims.low, aims.high)
        # A bound holds a design only once that has crossed it, and a misfit pulls only so hard.
        is_slack = np.isinf(aims.high - aims.low) & (outside == 0)
        pull = tilt.multipliers * np.sqrt(aims.variances) * np.sign(outside)
        is_slack |= self.may_misfit & (pull > SOLVER.strongest_pull)
        outside[is_slack] = 0.0
        misses = np.where(outside == 0, 0.0, reached - aims.middle)
        return Attempt(tilt, values, misses, outside, is_slack)


class Linearisation(NamedTuple):
    """How each design's matching conditions change with its tilt, in `TiltSolver`'s symbols."""

    slopes: Floats  # (designs, conditions, support points): H
    products: Floats  # (designs, conditions, conditions): φ H diag(w) Hᵀ
    responses: Floats  # (designs, conditions, unknowns): R


@dataclass(frozen=True)
class TiltSolver:
    """Reweights each design's support points until it meets the matching conditions.

    The method is Levenberg and Marquardt's. Let w be the design weights, H the conditions' slopes
    in them, R their slopes in the unknowns u times those unknowns' sds, and φ the flexibility. A
    step solves

        (φ H diag(w) Hᵀ + R Rᵀ + diag(aims.variances + damping)) δ = misses,

    and then makes the exponential tilt (Csiszár 1984) and the move

        w ← w exp(−φ Hᵀδ), normalised;    u ← u − sds · Rᵀδ;    multipliers ← multipliers + δ.

    Undamped, that is the change of least prior cost that meets the linearised conditions. A design
    keeps a step only if it comes nearer to its intervals; otherwise its damping grows.
    """

    conditions: MatchingConditions
    flexibility: float  # 1 / `TiltingSettings.concentration`, or zero to hold the weights fixed
    sds: Floats  # the prior sd of each unknown, or zero to hold it fixed
    log_size_range: Floats  # the logarithms of the least and the greatest sample size

    def solve(self, untilted: PriorDesigns, start: Tilt, aims: Aims, steps: int) -> Tilt:
        """Find the best tilt of each design within so many steps, even if it misses the aims."""
        used = np.isfinite([aims.low, aims.high]).sum(axis=(0, 1)) > 0
        solver = replace(self, conditions=self.conditions.only(used))
        own_start = start._replace(multipliers=start.multipliers[:, used])
        found = solver._search(untilted, own_start, Aims(*(each[:, used] for each in aims)), steps)
        multipliers = start.multipliers.copy()
        multipliers[:, used] = found.multipliers
        return found._replace(multipliers=multipliers)

    def _search(self, untilted: PriorDesigns, tilt: Tilt, aims: Aims, steps: int) -> Tilt:
        """Take the steps of `solve`. A design leaves the batch as soon as it is solved."""
        conditions, found = self.conditions, Tilt(*map(np.copy, tilt))
        scales = conditions.limits**2 + aims.variances[0]  # each condition's tolerance, squared
        designs = conditions.designs(untilted, tilt.design_weights, tilt.unknowns)
        values = conditions.values(designs)
        aims = aims.narrowed(conditions.attempt(tilt, values, aims).outside != 0)
        now, linear = conditions.attempt(Tilt(*map(np.copy, tilt)), values, aims), None
        rows, has_moved = np.arange(len(values)), np.ones(len(values), bool)
        damping = np.full(len(values), SOLVER.first_damping)
        for step in range(steps):
            check_stop()
            is_unsolved = (now.outside**2 > SOLVER.solved_miss**2 * scales).any(axis=1)
            if not (is_unsolved & (damping < SOLVER.most_damping)).any():
                break
            linear = self._linearised(designs, now, has_moved & is_unsolved, linear)
            if not is_unsolved.all():
                batch = rows, untilted, aims, now, linear, damping
                rows, untilted, aims, now, linear, damping = taken(batch, is_unsolved)
            if step % SOLVER.refresh_steps == 0:
                linear = linear._replace(responses=self._responses(untilted, now))
            tilt = self._step(now, linear, aims.variances, np.outer(damping, scales))
            designs = conditions.designs(untilted, tilt.design_weights, tilt.unknowns)
            trial = conditions.attempt(tilt, conditions.values(designs), aims)
            has_moved = (trial.outside**2 - now.outside**2) @ (1 / scales) < 0
            put(now, has_moved, trial)
            for whole, part in zip(found, now.tilt, strict=True):
                whole[rows] = part
            damping *= np.where(has_moved, 1 / 4, 8)
        return found

    def _linearised(
        self, designs: WeightedDesigns, now: Attempt, chosen: Flags, last: Linearisation | None
    ) -> Linearisation:
        """Find how the conditions on each design change with its support points' weights.

        Only the `chosen` designs are updated. The others keep their `last` linearisation.
        """
        if last and not chosen.any():
            return last
        slopes = self.conditions.slopes(designs)
        slopes[now.is_slack] = 0.0
        if last:
            put(slopes, ~chosen, last.slopes)
        else:
            size, k = now.values.shape
            last = Linearisation(slopes, np.zeros((size, k, k)), np.zeros((size, k, len(self.sds))))
        scaled = slopes[chosen]
        scaled *= np.sqrt(self.flexibility * designs.design_weights[chosen, None])
        last.products[chosen] = scaled @ scaled.mT
        return last._replace(slopes=slopes)

    def _responses(self, untilted: PriorDesigns, now: Attempt) -> Floats:
        """The conditions' slopes in the unknowns, by finite differences, times their prior sds."""
        responses = np.zeros((*now.values.shape, len(self.sds)))
        for k in np.flatnonzero(self.sds):
            unknowns = now.tilt.unknowns + SOLVER.difference * np.eye(len(self.sds))[k]
            moved = self.conditions.designs(untilted, now.tilt.design_weights, unknowns)
            change = self.conditions.values(moved) - now.values
            responses[..., k] = self.sds[k] * change / SOLVER.difference
        return responses

    def _step(
        self, now: Attempt, linear: Linearisation, variances: Floats, damping: Floats
    ) -> Tilt:
        """Take one step, cut to the length over which the linearisation is trusted."""
        responses = np.where(now.is_slack[..., None], 0.0, linear.responses)
        matrix, identity = linear.products + responses @ responses.mT, np.eye(damping.shape[1])
        # A nearly singular design has slopes so large that round-off would lose the damping.
        least = SOLVER.round_off * np.diagonal(matrix, axis1=1, axis2=2)
        matrix += (variances + np.fmax(damping, least))[..., None] * identity
        matrix[~np.isfinite(matrix.sum(axis=(1, 2)))] = identity
        change = np.linalg.solve(matrix, now.misses[..., None])[..., 0].astype(float)
        rises = -self.flexibility * np.vecmat(change, linear.slopes)
        moves = -self.sds * np.vecmat(change, responses)

        weights, unknowns, multipliers = now.tilt
        length = np.sqrt(np.vecdot(weights, rises**2)) / SOLVER.longest_tilt
        length = np.maximum(length, np.abs(moves).max(axis=1) / SOLVER.longest_move)
        part = 1 / np.maximum(length, 1.0)[:, None]
        rises = np.clip(part * rises, -10 * SOLVER.largest_rise, SOLVER.largest_rise)
        weights, unknowns = weights * np.exp(rises), unknowns + part * moves
        weights /= weights.sum(axis=1, keepdims=True)
        unknowns[:, LOG_POINTS] = unknowns[:, LOG_POINTS].clip(*self.log_size_range)
        return Tilt(weights, unknowns, multipliers + part * change)
