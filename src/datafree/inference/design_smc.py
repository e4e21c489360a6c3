"""Designs that give the published numbers, by tempered sequential Monte Carlo.

A population of designs is drawn from the design prior. The `kernels.design_penalty` is then
switched on by steps, with resampling and Metropolis moves after each. Resampling weighs the
prior's discrete choices, and the number of points, against each other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from datafree.experiment.input_space import InputSpace
from datafree.experiment.nominal import LinearisedFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.sample_size import SampleSizePrior
from datafree.experiment.statistics import Average
from datafree.inference.prior_predictive_check import OrdinaryBars
from datafree.inference.sampler import (
    SHOWN_SUPPORT_POINTS,
    UNDETERMINED,
    ContradictionError,
    DesignFits,
    SamplingError,
)
from datafree.inference.tempering import resample, temper
from datafree.kernels import design_penalty as kernels
from datafree.kernels.design_prior import JITTER, DesignDraws
from datafree.kernels.moves import (
    DesignProposals,
    accept_columns,
    accept_support_points,
    propose_columns,
    propose_support_points,
)
from datafree.support.arrays import Flags, Floats, Ints
from datafree.support.parallel import check_stop
from datafree.support.randomness import stream

# A condition's softness is this share of its spread under the prior, within these limits.
SOFTNESS = 0.05
SOFTNESS_LIMITS = (5e-4, 0.01)
# The population is as large as this much arithmetic a step allows, within these limits.
WORK = 1e7
POPULATION_LIMITS = (24, 500)
OVERSAMPLING = 2
KEPT_SHARE = 0.5
ROUNDING_TRIALS = 12

Curve = TypeVar("Curve", bound=LinearisedFit)


class Population(NamedTuple):
    designs: Any  # (designs,) of `kernels.design_penalty.DESIGN`
    draws: DesignDraws
    terms: Floats  # (designs, sites, terms); see `kernels.design_penalty.MatchingProblem`

    def at(self, chosen: Ints) -> "Population":
        longest = self.draws.support_size[chosen].max()
        sites, columns, shapes, factors, latent, x = self.draws
        by_site = (factors[chosen, :, :longest], latent[chosen, :, :longest], x[chosen, :longest])
        draws = DesignDraws(sites[chosen], columns[chosen], shapes[chosen], *by_site)
        return Population(self.designs[chosen], draws, self.terms[chosen, :longest])

    @property
    def log_weights(self) -> Floats:
        return self.designs["log_weight"] - self.designs["penalty"]


class Design(NamedTuple):
    x: Floats  # (lost points, inputs)
    sqrt_weights: Floats  # (points,), the survivors' first
    points: int
    noise_fraction: float
    log_noise: float
    misses: Floats  # (conditions,)


class Designs(NamedTuple):
    """Recorded states, with those of one line of descent together."""

    fits: DesignFits
    states: list[tuple[Population, Floats]]  # each record of the population, and its misses
    surviving_sqrt_weights: Floats  # of the surviving points
    stages: int

    def __len__(self) -> int:
        return len(self.fits.sample_sizes)

    @property
    def mean_misses(self) -> Floats:
        return np.mean([misses for _, misses in self.states], axis=(0, 1))

    def one(self, index: int) -> Design:
        n, record = divmod(index, len(self.states))
        population, misses = self.states[record]
        design, sites = population.designs[n], population.draws.support_size[n]
        points, kept = int(design["points"]), self.surviving_sqrt_weights
        repeats = np.diff(np.arange(sites + 1) * (points - len(kept)) // sites)
        roots = np.append(kept, np.repeat(population.terms[n, :sites, -1], repeats))
        x = np.repeat(population.draws.x[n, :sites], repeats, axis=0)
        return Design(x, roots, points, design["noise_fraction"], design["log_noise"], misses[n])


class DesignPrior(Protocol):
    """What SMC needs of a design prior, whose designs are functions of standard normals."""

    @property
    def input_space(self) -> InputSpace: ...

    @property
    def levels(self) -> Floats:
        """The values and cumulative proportions of each discrete column, (columns, 2, levels)."""

    @property
    def matched(self) -> Flags:
        """For each input, whether every design has its published mean and sd already."""

    def usual_support_size(self, points: int, settings: int, p: int) -> int:
        """How many support points a typical design has, which sets the cost of a move."""

    def draw(self, points: Ints, known: Floats, p: int, rng: np.random.Generator) -> DesignDraws:
        """Draw one design for each number of lost `points`, which run through `known` settings."""


@dataclass(frozen=True)
class DesignSmc(Generic[Curve]):
    """A model linearised at its nominal fit, in coordinates where an even design has G ∝ I."""

    nominal: Curve
    prior: DesignPrior
    summaries: PublishedSummaries
    size_prior: SampleSizePrior
    lost_settings: Floats  # (settings, inputs)
    surviving_x: Floats  # the surviving points
    surviving_y: Floats
    offsets: Floats  # (conditions,): how far the exact statistics lie above the linearised ones
    scatters: Floats  # (conditions,): how far the residuals scatter them
    spreads: Floats | None = None  # (conditions,): under the prior; see `tuned`

    def terms(self, x: Floats) -> Floats:
        """(…, terms) at `x` (…, inputs)."""
        gradient = self.nominal.gradient(x.reshape(-1, x.shape[-1]))
        with np.errstate(all="ignore"):  # The kernels reject a design where the model fails.
            terms = (gradient @ self._whitening).reshape(*x.shape[:-1], self._whitening.shape[1])
        for place, row in enumerate(self._summands.values(), start=1 + self.nominal.p):
            terms[..., place] = row.centred(x)
        terms[..., -1] = self.nominal.sqrt_weights(x, terms[..., 0])
        return terms

    def _terms_of(self, draws: DesignDraws) -> Floats:
        """The normals before JITTER do not affect an error column's scores, so they are spare."""
        x, scores = np.split(draws.x, [self.surviving_x.shape[1]], axis=-1)
        terms, normals = (
            self.terms(x),
            draws.shapes[:, self.prior.input_space.free.sum() :, :JITTER],
        )
        f = self.nominal.noise.observable(terms[..., 0])
        terms[..., -1] *= self.nominal.weights.lost_sqrt_weights(x, f, scores, normals)
        return terms

    @cached_property
    def _summands(self) -> dict[Any, Average]:
        """The rows of the table of sums. An input's mean and its sd share one."""
        summed = (row for row in self.summaries.statistics if isinstance(row, Average))
        return {row.row_of_sums: row for row in summed}

    @cached_property
    def _whitening(self) -> Floats:
        p = self.nominal.p
        matrix = np.eye(1 + p, 2 + p + len(self._summands))
        matrix[1:, 1 : 1 + p] = self.nominal.unit_factor
        return matrix

    @cached_property
    def softness(self) -> Floats:
        if self.spreads is None:
            return np.ones(len(self.offsets))
        # More bars than a covariance has entries say the same thing several times over.
        p = self.nominal.p
        redundancy = max(len(self.summaries.maps().errors.quantities) / (p * (p + 1) / 2), 1.0)
        own = np.clip(SOFTNESS * self.spreads, *SOFTNESS_LIMITS) * math.sqrt(redundancy)
        return np.hypot(own, self.scatters)

    def _conditions(self) -> tuple[Any, Floats, Floats, np.ndarray]:
        """The conditions, and the two sides of each quadratic form with its kind."""
        summaries, root = self.summaries, self.nominal.unit_factor
        barred = summaries.maps().errors.quantities
        slopes = self.nominal.slopes
        conditional = np.isin(
            barred, [row.quantity for row in summaries.estimates if row.conditional]
        )
        conditions = np.zeros(len(self.offsets), kernels.CONDITION)
        conditions["statistic"][: len(barred)] = np.where(
            conditional, kernels.CONDITIONAL_BAR, kernels.BAR
        )
        conditions["index"] = np.arange(len(conditions))
        pairs = [(quantity, quantity) for quantity in barred]
        for condition, row in zip(conditions[len(barred) :], summaries.statistics, strict=True):
            condition["statistic"], condition["index"] = row.statistic, len(pairs)
            if isinstance(row, Average):
                condition["index"] = list(self._summands).index(row.row_of_sums)
            pairs += row.forms()
        flags = np.append(conditional, np.zeros(len(pairs) - len(barred), bool))
        left, right = (
            np.where(flags[:, None], slopes[side] @ np.linalg.inv(root).T, slopes[side] @ root)
            for side in np.array(pairs, int).reshape(-1, 2).T
        )
        return conditions, left, right, flags

    @cached_property
    def target(self) -> kernels.MatchingProblem:
        conditions, left, right, conditional = self._conditions()
        conditions["low"], conditions["high"] = self.summaries.intervals
        conditions["softness"] = self.softness
        reach = np.abs(self.summaries.intervals).max(axis=0) + 3 * self.softness
        sized = (conditions["statistic"] <= kernels.NOISE) & np.isfinite(reach)
        conditions["size_weight"][sized] = reach[sized] ** -2 / (reach[sized] ** -2).sum()
        f = self.nominal.gradient(self.nominal.trial_inputs)[:, 0]
        kept_terms = self.terms(self.surviving_x)
        return kernels.MatchingProblem(
            conditions,
            np.array([self.summaries.aims(int(n)) - self.offsets for n in self.size_prior.sizes]),
            left,
            right,
            conditional,
            float(conditions["size_weight"][sized] @ reach[sized]),
            float(f.mean()),
            self.nominal.noise.level,
            self.nominal.noise.infers_fraction,
            kept_terms,
            self.surviving_y - kept_terms[:, 0],
        )

    def _measured(self, population: Population) -> tuple[Floats, Floats, Floats]:
        """Each design's G⁻¹, its misses and its totals. Its score is brought up to date."""
        size, p = len(population.designs), self.nominal.p
        space = kernels.penalty_workspace(self.target)
        shapes = ((p, p), self.offsets.shape, space[0].totals.shape)
        inverses, misses, totals = (np.full((size, *shape), np.nan) for shape in shapes)
        kernels.score_designs(self.target, *population, space, inverses, misses, totals)
        return inverses, misses, totals

    def _from_prior(self, size: int, rng: np.random.Generator) -> Population:
        designs, noise = np.zeros(size, kernels.DESIGN), self.nominal.noise
        designs["count_index"] = self.size_prior.draw(size, rng)
        designs["points"] = self.size_prior.sizes[designs["count_index"]]
        designs["noise_fraction"] = rng.random(size) if noise.infers_fraction else noise.fraction
        designs["bar_size"] = self.target.largest_bar_size * rng.uniform(-1, 1, size)
        lost = designs["points"] - len(self.surviving_y)
        draws = self.prior.draw(lost, self.lost_settings, self.nominal.p, rng)
        return Population(designs, draws, self._terms_of(draws))

    def tuned(self) -> Self:
        """With each condition's spread under the prior, so that all chains have one target."""
        population = self._from_prior(min(128, 4 * self._population), stream(0, "spreads"))
        population.designs["bar_size"] = 0.0
        misses = self._measured(population)[1]
        misses = misses[np.isfinite(misses).all(axis=1)]
        if not len(misses):
            raise SamplingError(UNDETERMINED)
        return replace(self, spreads=np.ptp(np.quantile(misses, (0.16, 0.84), axis=0), axis=0) / 2)

    def ordinary(self) -> OrdinaryBars:
        """The bars of designs from the prior, at the σ that a residual sd or an R² gives them."""
        population = self._from_prior(min(512, 8 * self._population), stream(0, "ordinary"))
        population.designs["bar_size"] = 0.0
        misses, kinds = self._measured(population)[1], self.target.conditions["statistic"]
        misses[~np.isfinite(population.designs["penalty"])] = np.nan
        sets_noise = np.isin(kinds, (kernels.NOISE, kernels.UNEXPLAINED))
        sets_noise &= np.isfinite(self.summaries.intervals).all(axis=0)
        if sets_noise.any():
            misses[:, kinds <= kernels.NOISE] -= misses[:, sets_noise].mean(axis=1, keepdims=True)
        return OrdinaryBars.of(self.summaries, misses, self.scatters, not sets_noise.any())

    def allowing_for(self, others: Sequence[Curve]) -> Self:
        """With room for how far the conditions move, if the fit was one of these `others`."""
        rng = stream(0, "roundings")
        designs, draws, terms = self._from_prior(ROUNDING_TRIALS, rng)
        designs["bar_size"] = 0.0
        misses, changes = self._measured(Population(designs, draws, terms))[1], []
        for other in others:
            moved = replace(self, nominal=other)
            with np.errstate(all="ignore"):
                there = moved._measured(Population(designs, draws, moved._terms_of(draws)))[1]
            changes.append(np.abs(there - misses))
        known = np.ma.masked_invalid(np.vstack(changes))
        return replace(
            self, scatters=np.hypot(self.scatters, np.ma.median(known, axis=0).filled(0.0))
        )

    @cached_property
    def _rounds(self) -> int:
        """Of moves after each step of tempering: one for each condition that binds, or two."""
        p, bars = self.nominal.p, len(self.summaries.maps().errors.quantities)
        binding = min(bars, p * (p + 1) // 2) + len(self.summaries.statistics) - 1
        binding -= 2 * int(self.prior.matched.sum())
        return max(1, binding * min(self.prior.input_space.latent_columns, 2))

    @cached_property
    def _population(self) -> int:
        p, survivors = self.nominal.p, len(self.surviving_y)
        sites = self.prior.usual_support_size(
            self.size_prior.median - survivors, len(self.lost_settings), p
        )
        a_site = 40 + p * (p + len(self.offsets)) + 1e9 * p * self.nominal.cost_s
        return int(
            np.clip(WORK / (a_site * (sites + survivors) * self._rounds), *POPULATION_LIMITS)
        )

    def _move(self, population: Population, power: float, rounds: int, rng: Any) -> None:
        designs, draws, terms = population
        target, levels, space = (
            self.target,
            self.prior.levels,
            kernels.penalty_workspace(self.target),
        )
        by_site = draws.x.shape[:2]
        trial = DesignDraws._make(map(np.copy, draws))
        moves = DesignProposals(trial, np.full(by_site, -1), np.zeros(by_site))
        # The shortest steps that matter move a statistic by about what it is now allowed.
        assert self.spreads is not None
        allowed = self.softness / math.sqrt(power) + np.ptp(self.summaries.intervals, axis=0) / 2
        finest = 1 / float(np.max(self.spreads / allowed, initial=2.0))
        state, new_terms = (target, designs, draws, terms, moves), terms
        for _ in range(rounds):
            check_stop()
            for _ in range(math.ceil(draws.columns.shape[1] / 2)):
                propose_columns(draws, levels, finest, rng, moves)
                accept_columns(*state, self._terms_of(trial), power, rng, space)
            if draws.columns.shape[1]:
                propose_support_points(draws, levels, min(3 * finest, 0.7), rng, moves)
                new_terms = self._terms_of(trial)
            accept_support_points(*state, new_terms, power, rng, space)

    def _moments(self, draws: DesignDraws, points: Ints) -> tuple[Floats, Floats]:
        """Each design's means and sds of the inputs (designs, inputs)."""
        sites, kept = draws.support_size[:, None], len(self.surviving_x)
        dealt = np.minimum(np.arange(draws.x.shape[1] + 1), sites) * (points[:, None] - kept)
        repeats = np.hstack([np.ones((len(points), kept)), np.diff(dealt // sites)])[:, None]
        x = np.hstack(
            [np.broadcast_to(self.surviving_x, (len(points), *self.surviving_x.shape)), draws.x]
        )
        means = (repeats @ x)[:, 0] / points[:, None]
        squares = (repeats @ (x - means[:, None]) ** 2)[:, 0]
        return means, np.sqrt(squares / (points[:, None] - 1))

    def _fits(
        self, population: Population, inverses: Floats, totals: Floats, rng: Any
    ) -> DesignFits:
        (designs, draws, terms), root, p = population, self.nominal.unit_factor, self.nominal.p
        shown = rng.integers(draws.support_size[:, None], size=(len(designs), SHOWN_SUPPORT_POINTS))
        if (
            self.prior.input_space.error_columns
        ):  # The band is at its narrowest by the most precise point.
            is_used = np.arange(terms.shape[1]) < draws.support_size[:, None]
            shown[:, 0] = np.where(is_used, terms[..., -1], 0).argmax(axis=1)
        points, variances = designs["points"], np.exp(2 * designs["log_noise"])
        if not np.all(variances > 0):
            raise SamplingError("The bars are too small to compute with; check their exponents.")
        weight, first, second = totals[:, : kernels.SUMMANDS].T
        explained = second - first**2 / weight
        # Weights that span many decades can leave a direction's variance below the rounding of the
        # others, and even negative. Cholesky's factorisation would fail there.
        sizes, axes = np.linalg.eigh(variances[:, None, None] * inverses)
        return DesignFits(
            np.tile(self.nominal.theta, (len(points), 1)),
            root @ (axes * np.sqrt(np.abs(sizes))[:, None]),
            np.sqrt(variances),
            points,
            explained / (explained + (points - p) * variances),
            *self._moments(draws, points),
            np.take_along_axis(draws.x, shown[..., None], axis=1),
        )

    def sample(self, steps: int, effort: int, rng: np.random.Generator) -> Designs:
        """About `steps` designs. `effort` buys moves, and members if the population is small."""
        growth = min(math.sqrt(effort), POPULATION_LIMITS[1] / self._population)
        records = math.ceil(steps / (growth * self._population))
        size, rounds = math.ceil(steps / records), round(effort / growth * self._rounds)
        population = self._from_prior(OVERSAMPLING * size, rng)
        self._measured(population)
        if not np.isfinite(population.designs["penalty"]).any():
            raise SamplingError(UNDETERMINED)
        if not np.isfinite(population.log_weights).any():
            raise ContradictionError(
                "The surviving points lie too far from the published fit for its bars."
            )

        def move(population: Population, power: float) -> Population:
            self._move(population, power, rounds, rng)
            return population

        population, weights, _, stages = temper(population, move, size, KEPT_SHARE, rng)
        population = move(population.at(resample(weights, size, rng)), 1.0)

        states, fits = [], []
        for record in range(records):
            if record:
                self._move(population, 1.0, effort, rng)
            inverses, misses, totals = self._measured(population)
            state = population.at(np.arange(size))
            inputs = state.draws._replace(x=state.draws.x[..., : self.surviving_x.shape[1]])
            states.append((state._replace(draws=inputs), misses))
            fits.append(self._fits(states[-1][0], inverses, totals, rng))
        by_descent = (np.stack(parts, axis=1) for parts in zip(*fits, strict=True))
        joined = DesignFits(*(np.concatenate(part) for part in by_descent))
        return Designs(joined, states, self.target.surviving_terms[:, -1], stages)
