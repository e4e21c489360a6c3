"""The solver that moves support points: tempered sequential Monte Carlo (SMC) over designs.

A population of designs d is drawn from any `DesignPrior`, and led through the densities

    πₜ(d) ∝ prior(d) · [L(d) · exp(−penalty(d))]ᵗ,    as the power t rises from 0 to 1.

The penalty, in `kernels.design_penalty`, says how far a design is from meeting the matching
conditions. L is the likelihood of any surviving points. Each rise of t is followed by resampling
and Metropolis moves (Del Moral et al. 2006). Resampling weighs the prior's discrete choices, and
the sample size, against each other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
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


@dataclass(frozen=True)
class SmcSettings:
    """The constants of sequential Monte Carlo over designs."""

    # A condition's softness is the sd of the penalty outside its rounding interval. It is this
    # fraction of the condition's spread under the prior, so that every condition is selective.
    softness_fraction: float = 0.05
    # A smaller softness is slow to reach, and a larger one lets designs miss the verdict's limits.
    softness_limits: tuple[float, float] = (5e-4, 0.01)
    work: float = 1e7  # arithmetic operations in one stage's moves, which set the population's size
    population_limits: tuple[int, int] = (24, 500)  # on that size, however dear or cheap a move is
    oversampling: int = 2  # the first draw has so many times the designs, as it needs no moves
    kept_fraction: float = 0.5  # of the effective sample size, by each rise of the power
    # Where every bar is only a bound, as P < 0.001 gives, they lie within this factor of it.
    range_beyond_bounds: float = 10.0
    rounding_trials: int = 12  # designs that measure the effect of rounding the fitted values


SMC = SmcSettings()

FitType = TypeVar("FitType", bound=LinearisedFit)


class Population(NamedTuple):
    """The designs that SMC carries as its particles, in the arrays that the kernels move."""

    designs: Any  # (designs,) of `kernels.design_penalty.DESIGN`: sample size, noise and penalty
    draws: DesignDraws  # the support points, and the random numbers behind them
    terms: Floats  # (designs, support points, terms): see `DesignSmc.terms`

    def at(self, chosen: Ints) -> "Population":
        """A copy of the `chosen` designs, without the support points that none of them uses."""
        longest = self.draws.support_size[chosen].max()
        sizes, columns, shapes, factors, latent, x = self.draws
        trimmed = (factors[chosen, :, :longest], latent[chosen, :, :longest], x[chosen, :longest])
        draws = DesignDraws(sizes[chosen], columns[chosen], shapes[chosen], *trimmed)
        return Population(self.designs[chosen], draws, self.terms[chosen, :longest])

    @property
    def log_weights(self) -> Floats:
        """Each design's log importance weight in SMC, relative to the design prior.

        It is the log likelihood of any surviving points, less the penalty for missing the matching
        conditions.
        """
        return self.designs["log_weight"] - self.designs["penalty"]


class Design(NamedTuple):
    """One design written out point by point, so that it can be given outcomes."""

    x: Floats  # (lost points, inputs)
    sqrt_weights: Floats  # (points,): of the weights in the fit, the surviving points' first
    points: int  # the sample size, with the surviving points
    noise_fraction: float
    log_noise: float  # the logarithm of the fit's residual sd
    misses: Floats  # (conditions,)


class Designs(NamedTuple):
    """The designs that one run of SMC returns: one or more records of its final population.

    They are numbered so that the successive records of one particle are adjacent.
    """

    fits: DesignFits
    states: list[tuple[Population, Floats]]  # each record of the population, and its misses
    surviving_sqrt_weights: Floats  # of the surviving points' weights in the fit

    def __len__(self) -> int:
        return len(self.fits.sample_sizes)

    @property
    def mean_misses(self) -> Floats:
        """Each matching condition's miss, averaged over all the designs."""
        return np.mean([misses for _, misses in self.states], axis=(0, 1))

    def one(self, index: int) -> Design:
        """Write out the design at `index` point by point, so that it can be given outcomes.

        Each support point is repeated for the points that it stands for.
        """
        n, record = divmod(index, len(self.states))
        population, misses = self.states[record]
        design, size = population.designs[n], population.draws.support_size[n]
        points, surviving = int(design["points"]), self.surviving_sqrt_weights
        repeats = np.diff(np.arange(size + 1) * (points - len(surviving)) // size)
        sqrt_weights = np.append(surviving, np.repeat(population.terms[n, :size, -1], repeats))
        x = np.repeat(population.draws.x[n, :size], repeats, axis=0)
        noise_fraction, log_noise = design["noise_fraction"], design["log_noise"]
        return Design(x, sqrt_weights, points, noise_fraction, log_noise, misses[n])


class DesignPrior(Protocol):
    """What SMC needs of a design prior, whose designs are functions of standard normals."""

    @property
    def input_space(self) -> InputSpace: ...

    @property
    def levels(self) -> Floats:
        """The values and cumulative proportions of each discrete column, (columns, 2, levels)."""

    @property
    def matched(self) -> Flags:
        """Flag the inputs whose published mean and sd every design of this prior already has."""

    def usual_support_size(self, points: int, settings: int, p: int) -> int:
        """How many support points a typical design has, which sets the cost of a move."""

    def draw(self, points: Ints, known: Floats, p: int, rng: np.random.Generator) -> DesignDraws:
        """Draw one design from the prior for each number of lost points in `points`.

        The points cycle through `known`, the published settings. The model has `p` parameters.
        """


@dataclass(frozen=True)
class DesignSmc(Generic[FitType]):
    """The solver that moves a prior's designs by SMC until they meet the matching conditions.

    The model is linearised at the nominal fit, in whitened parameters. A design with the Gram
    matrix G = JᵀWJ and the residual sd s then has the covariance s² G⁻¹. Call `tuned`, and then
    `sample` on its result.

    Args:
        nominal: The model at the published values.
        prior: The design prior.
        summaries: The published numbers, which give the matching conditions.
        size_prior: The prior on the sample size.
        lost_settings: The known inputs that the lost points run through, (settings, inputs).
        surviving_x: The inputs of any points that survive of the data, (survivors, inputs).
        surviving_y: Their outcomes.
        offsets: How far each condition's exact value lies above its linearised one.
        scatters: The sd of each condition given the design, from the residuals and from rounding.
        spreads: The sd of each condition under the prior, which `tuned` measures.
    """

    nominal: FitType
    prior: DesignPrior
    summaries: PublishedSummaries
    size_prior: SampleSizePrior
    lost_settings: Floats
    surviving_x: Floats
    surviving_y: Floats
    offsets: Floats
    scatters: Floats
    spreads: Floats | None = None

    def terms(self, x: Floats) -> Floats:
        """Evaluate what each support point contributes to a design's bars and statistics.

        `x` is (…, inputs). The result's last axis holds the model's output f, its whitened
        gradient, the functions of the inputs whose mean or sd was published, and the square root of
        the point's weight in the fit.
        """
        gradient = self.nominal.gradient(x.reshape(-1, x.shape[-1]))
        with np.errstate(all="ignore"):  # The kernels reject a design where the model fails.
            terms = (gradient @ self._whitening).reshape(*x.shape[:-1], self._whitening.shape[1])
        for column, summand in enumerate(self._summands.values(), start=1 + self.nominal.p):
            terms[..., column] = summand.centred(x)
        terms[..., -1] = self.nominal.sqrt_weights(x, terms[..., 0])
        return terms

    def _terms_of(self, draws: DesignDraws) -> Floats:
        """Evaluate the model, its gradient and the fit's weights at drawn designs' support points.

        The result is laid out as that of `terms`. If the fit's weights were not published, each
        design gets weights of its own.
        """
        # Columns beyond the inputs score each support point's error. Their normals before JITTER
        # do not affect those scores, so they are free to set how the errors vary.
        x, scores = np.split(draws.x, [self.surviving_x.shape[1]], axis=-1)
        normals = draws.shapes[:, self.prior.input_space.free.sum() :, :JITTER]
        terms = self.terms(x)
        f = self.nominal.noise.observable(terms[..., 0])
        terms[..., -1] *= self.nominal.weights.lost_sqrt_weights(x, f, scores, normals)
        return terms

    @cached_property
    def _summands(self) -> dict[Any, Average]:
        """The functions of the inputs whose mean or sd was published, each listed once."""
        summed = (row for row in self.summaries.statistics if isinstance(row, Average))
        return {row.row_of_sums: row for row in summed}

    @cached_property
    def _whitening(self) -> Floats:
        """The matrix that takes a row of the model's output and gradient to whitened parameters.

        It leaves the output as it is, and appends columns of zeros for `terms` to fill in.
        """
        p = self.nominal.p
        matrix = np.eye(1 + p, 2 + p + len(self._summands))
        matrix[1:, 1 : 1 + p] = self.nominal.unit_factor
        return matrix

    @cached_property
    def softness(self) -> Floats:
        """How far beyond its rounding SMC lets a design miss each matching condition.

        This is the sd of a Gaussian penalty on that excess. It is 1 until the solver is `tuned`.
        """
        if self.spreads is None:
            return np.ones(len(self.offsets))
        # More bars than a covariance has entries say the same thing several times over.
        p = self.nominal.p
        redundancy = max(len(self.summaries.maps().errors.quantities) / (p * (p + 1) / 2), 1.0)
        softness = np.clip(SMC.softness_fraction * self.spreads, *SMC.softness_limits)
        return np.hypot(softness * math.sqrt(redundancy), self.scatters)

    def _conditions(self) -> tuple[Any, Floats, Floats, Flags]:
        """List the matching conditions for the kernels, with the quadratic forms that they need.

        A bar or a correlation is made of forms aᵀG⁻¹b in the design's Gram matrix G. A conditional
        bar, for which the other parameters were held fixed, is made of aᵀGa.

        Returns:
            The conditions' records, each form's a and b (forms, p), and whether it is conditional.
        """
        summaries, factor, slopes = self.summaries, self.nominal.unit_factor, self.nominal.slopes
        barred = summaries.maps().errors.quantities
        conditional = [row.quantity for row in summaries.estimates if row.conditional]
        is_conditional = np.isin(barred, conditional)
        conditions = np.zeros(len(self.offsets), kernels.CONDITION)
        kinds = np.where(is_conditional, kernels.CONDITIONAL_BAR, kernels.BAR)
        conditions["statistic"][: len(barred)] = kinds
        conditions["index"] = np.arange(len(conditions))
        pairs = [(quantity, quantity) for quantity in barred]
        for condition, row in zip(conditions[len(barred) :], summaries.statistics, strict=True):
            condition["statistic"], condition["index"] = row.statistic, len(pairs)
            if isinstance(row, Average):
                condition["index"] = list(self._summands).index(row.row_of_sums)
            pairs += row.covariance_pairs()
        flags = np.append(is_conditional, np.zeros(len(pairs) - len(barred), bool))
        left, right = (
            np.where(flags[:, None], slopes[side] @ np.linalg.inv(factor).T, slopes[side] @ factor)
            for side in np.array(pairs, int).reshape(-1, 2).T
        )
        return conditions, left, right, flags

    @cached_property
    def target(self) -> kernels.MatchingProblem:
        """The matching conditions and any surviving points, packed for scoring designs."""
        conditions, left, right, conditional = self._conditions()
        conditions["low"], conditions["high"] = self.summaries.intervals
        conditions["softness"] = self.softness
        # The conditions that scale with the residual sd set it, and the tightest count the most.
        reach = np.abs(self.summaries.intervals).max(axis=0) + 3 * self.softness
        scales = conditions["statistic"] <= kernels.NOISE
        if not np.isfinite(reach[scales]).any():
            reach[scales] = math.log(SMC.range_beyond_bounds)
        sized = scales & np.isfinite(reach)
        conditions["size_weight"][sized] = reach[sized] ** -2 / (reach[sized] ** -2).sum()
        f = self.nominal.gradient(self.nominal.trial_inputs)[:, 0]
        surviving_terms = self.terms(self.surviving_x)
        published = np.array([self.summaries.aims(int(n)) for n in self.size_prior.sizes])
        return kernels.MatchingProblem(
            conditions=conditions,
            published=published - self.offsets,
            left=left,
            right=right,
            conditional=conditional,
            largest_bar_size=float(conditions["size_weight"][sized] @ reach[sized]),
            origin=float(f.mean()),
            level=self.nominal.noise.level,
            infers_noise_fraction=self.nominal.noise.infers_fraction,
            surviving_terms=surviving_terms,
            surviving_residuals=self.surviving_y - surviving_terms[:, 0],
        )

    def _score(self, population: Population) -> tuple[Floats, Floats, Floats]:
        """Compute each design's penalty for missing the matching conditions, and store it in place.

        Returns:
            Each design's inverse Gram matrix, its misses, and its totals as in
            `kernels.design_penalty.DesignSums`. All are NaN for a singular design.
        """
        size, p = len(population.designs), self.nominal.p
        space = kernels.penalty_workspace(self.target)
        shapes = ((p, p), self.offsets.shape, space[0].totals.shape)
        inverses, misses, totals = (np.full((size, *shape), np.nan) for shape in shapes)
        kernels.score_designs(self.target, *population, space, inverses, misses, totals)
        return inverses, misses, totals

    def _misses_at_best_noise(self, population: Population) -> Floats:
        """Each design's misses of the matching conditions, at the residual sd that suits them best.

        The designs in `population` are changed: they get that residual sd, and are scored again.
        """
        population.designs["bar_size"] = 0.0
        return self._score(population)[1]

    def _from_prior(self, size: int, rng: np.random.Generator) -> Population:
        """Draw `size` designs from the design prior, each with its own sample size and noise.

        They are not yet scored against the matching conditions.
        """
        designs, noise = np.zeros(size, kernels.DESIGN), self.nominal.noise
        designs["count_index"] = self.size_prior.draw(size, rng)
        designs["points"] = self.size_prior.sizes[designs["count_index"]]
        designs["noise_fraction"] = rng.random(size) if noise.infers_fraction else noise.fraction
        designs["bar_size"] = self.target.largest_bar_size * rng.uniform(-1, 1, size)
        lost = designs["points"] - len(self.surviving_y)
        draws = self.prior.draw(lost, self.lost_settings, self.nominal.p, rng)
        return Population(designs, draws, self._terms_of(draws))

    def tuned(self) -> Self:
        """Return a copy of the solver that has measured each matching condition's prior spread.

        The spread sets how closely designs must meet the condition. It is measured once, from a
        fixed seed, so that all chains sample the same distribution.
        """
        population = self._from_prior(min(128, 4 * self._population_size), stream(0, "spreads"))
        misses = self._misses_at_best_noise(population)
        misses = misses[np.isfinite(misses).all(axis=1)]
        if not len(misses):
            raise SamplingError(UNDETERMINED)
        return replace(self, spreads=np.ptp(np.quantile(misses, (0.16, 0.84), axis=0), axis=0) / 2)

    def ordinary(self) -> OrdinaryBars:
        """Draw ordinary designs and return their bars, for the prior predictive check.

        A published residual sd or R² sets each design's σ. Without one, the bars' scale is free.
        """
        population = self._from_prior(min(512, 8 * self._population_size), stream(0, "ordinary"))
        misses, kinds = self._misses_at_best_noise(population), self.target.conditions["statistic"]
        misses[~np.isfinite(population.designs["penalty"])] = np.nan
        sets_noise = np.isin(kinds, (kernels.NOISE, kernels.UNEXPLAINED))
        sets_noise &= np.isfinite(self.summaries.intervals).all(axis=0)
        if sets_noise.any():
            misses[:, kinds <= kernels.NOISE] -= misses[:, sets_noise].mean(axis=1, keepdims=True)
        return OrdinaryBars.of(self.summaries, misses, self.scatters, not sets_noise.any())

    def with_rounding_scatter(self, others: Sequence[FitType]) -> Self:
        """Return a copy of the solver that allows for the rounding of the published fitted values.

        A nonlinear model's bars depend on those values. Each matching condition's scatter gains the
        median change in it when the nominal fit is replaced by one of the `others`, whose values
        round to the same printed ones.
        """
        population = self._from_prior(SMC.rounding_trials, stream(0, "roundings"))
        misses, changes = self._misses_at_best_noise(population), []
        for other in others:
            moved = replace(self, nominal=other)
            with np.errstate(all="ignore"):
                terms = moved._terms_of(population.draws)
                other_misses = moved._misses_at_best_noise(population._replace(terms=terms))
            changes.append(np.abs(other_misses - misses))
        typical = np.ma.median(np.ma.masked_invalid(np.vstack(changes)), axis=0).filled(0.0)
        return replace(self, scatters=np.hypot(self.scatters, typical))

    @cached_property
    def _rounds(self) -> int:
        """How many rounds of Metropolis moves the designs get at each stage of tempered SMC.

        There is one for each matching condition that constrains the design, or two where several
        inputs are sampled. One condition is met by the choice of the residual sd, and some inputs'
        means and sds are met by the prior, so those do not count.
        """
        p, bars = self.nominal.p, len(self.summaries.maps().errors.quantities)
        binding = min(bars, p * (p + 1) // 2) + len(self.summaries.statistics) - 1
        binding -= 2 * int(self.prior.matched.sum())
        return max(1, binding * min(self.prior.input_space.latent_columns, 2))

    @cached_property
    def _population_size(self) -> int:
        """How many designs SMC carries as its particles: as many as its budget of work allows."""
        p, survivors = self.nominal.p, len(self.surviving_y)
        lost = self.size_prior.median - survivors
        support_size = self.prior.usual_support_size(lost, len(self.lost_settings), p)
        # A proposal, the update of the sums, and the model's gradient at an operation a nanosecond.
        cost_of_point = 40 + p * (p + len(self.offsets)) + 1e9 * p * self.nominal.cost_s
        cost_of_design = cost_of_point * (support_size + survivors) * self._rounds
        return int(np.clip(SMC.work / cost_of_design, *SMC.population_limits))

    def _move(
        self, population: Population, power: float, rounds: int, rng: np.random.Generator
    ) -> Population:
        """Move the designs in place by Metropolis steps that keep the tempered density invariant.

        A round moves whole columns of inputs, and then each support point by itself. The proposals
        and their acceptance are in `kernels.moves`.

        Args:
            population: The scored designs, which are also returned.
            power: The exponent t of the tempered density, above 0 and up to 1.
            rounds: How many rounds to make.
            rng: The random stream.
        """
        designs, draws, terms = population
        levels, space = self.prior.levels, kernels.penalty_workspace(self.target)
        shape = draws.x.shape[:2]
        trial = DesignDraws._make(map(np.copy, draws))
        moves = DesignProposals(trial, np.full(shape, -1), np.zeros(shape))
        # The shortest steps that matter move a statistic by about what it is now allowed.
        assert self.spreads is not None
        allowed = self.softness / math.sqrt(power) + np.ptp(self.summaries.intervals, axis=0) / 2
        finest = 1 / float(np.max(self.spreads / allowed, initial=2.0))
        state, new_terms = (self.target, designs, draws, terms, moves), terms
        for _ in range(rounds):
            check_stop()
            for _ in range(math.ceil(draws.columns.shape[1] / 2)):
                propose_columns(draws, levels, finest, rng, moves)
                accept_columns(*state, self._terms_of(trial), power, rng, space)
            if draws.columns.shape[1]:
                propose_support_points(draws, levels, min(3 * finest, 0.7), rng, moves)
                new_terms = self._terms_of(trial)
            accept_support_points(*state, new_terms, power, rng, space)
        return population

    def _input_moments(self, draws: DesignDraws, points: Ints) -> tuple[Floats, Floats]:
        """The mean and the sd of each input over a design's lost and surviving points.

        `points` holds the sample sizes. Both results are (designs, inputs).
        """
        sizes, survivors = draws.support_size[:, None], len(self.surviving_x)
        dealt = np.minimum(np.arange(draws.x.shape[1] + 1), sizes) * (points[:, None] - survivors)
        repeats = np.hstack([np.ones((len(points), survivors)), np.diff(dealt // sizes)])[:, None]
        surviving_x = np.broadcast_to(self.surviving_x, (len(points), *self.surviving_x.shape))
        x = np.hstack([surviving_x, draws.x])
        means = (repeats @ x)[:, 0] / points[:, None]
        squares = (repeats @ (x - means[:, None]) ** 2)[:, 0]
        return means, np.sqrt(squares / (points[:, None] - 1))

    def _fits(
        self, population: Population, inverses: Floats, totals: Floats, rng: np.random.Generator
    ) -> DesignFits:
        """Work out the covariance, residual sd and R² that a fit to each design would have had.

        `inverses` and `totals` come from `_score`. `rng` picks the support points that are shown.
        """
        designs, draws, terms = population
        shown = rng.integers(draws.support_size[:, None], size=(len(designs), SHOWN_SUPPORT_POINTS))
        if self.prior.input_space.error_columns:
            # The band is at its narrowest by the most precise point, so that one is shown.
            is_used = np.arange(terms.shape[1]) < draws.support_size[:, None]
            shown[:, 0] = np.where(is_used, terms[..., -1], 0).argmax(axis=1)
        points, variances = designs["points"], np.exp(2 * designs["log_noise"])
        if not np.all(variances > 0):
            raise SamplingError("The bars are too small to compute with; check their exponents.")
        weight, sum_of_f, sum_of_squares = totals[:, : kernels.SUMMANDS].T
        explained = sum_of_squares - sum_of_f**2 / weight
        # Weights that span many decades can leave a direction's variance below the rounding of the
        # others, and even negative. Cholesky's factorisation would fail there.
        eigenvalues, axes = np.linalg.eigh(variances[:, None, None] * inverses)
        return DesignFits(
            np.tile(self.nominal.theta, (len(points), 1)),
            self.nominal.unit_factor @ (axes * np.sqrt(np.abs(eigenvalues))[:, None]),
            np.sqrt(variances),
            points,
            explained / (explained + (points - self.nominal.p) * variances),
            *self._input_moments(draws, points),
            np.take_along_axis(draws.x, shown[..., None], axis=1),
        )

    def sample(self, steps: int, effort: int, rng: np.random.Generator) -> Designs:
        """Draw designs that meet the matching conditions, by tempering from the design prior.

            πₜ(d) ∝ prior(d) · [L(surviving points | d) · exp(−penalty(d))]ᵗ,    t from 0 to 1

        This is the SMC sampler of Del Moral et al. (2006); see `tempering.temper`. A population
        with fewer designs than are wanted is recorded several times at t = 1, with moves between.
        If no design can meet the conditions, the nearest are returned: see `Designs.mean_misses`.

        Args:
            steps: About how many designs to return.
            effort: A factor on the work, which buys more moves, and more particles if they are few.
            rng: The random stream.

        Raises:
            SamplingError: If no design from the prior determines every parameter.
            ContradictionError: If the surviving points are impossible under every such design.
        """
        growth = min(math.sqrt(effort), SMC.population_limits[1] / self._population_size)
        records = math.ceil(steps / (growth * self._population_size))
        size, rounds = math.ceil(steps / records), round(effort / growth * self._rounds)
        population = self._from_prior(SMC.oversampling * size, rng)
        self._score(population)
        if not np.isfinite(population.designs["penalty"]).any():
            raise SamplingError(UNDETERMINED)
        if not np.isfinite(population.log_weights).any():
            raise ContradictionError(
                "The surviving points lie too far from the published fit for its bars."
            )

        move = partial(self._move, rounds=rounds, rng=rng)
        population, weights, *_ = temper(population, move, size, SMC.kept_fraction, rng)
        population = move(population.at(resample(weights, size, rng)), 1.0)

        states, fits = [], []
        for record in range(records):
            if record:
                self._move(population, 1.0, effort, rng)
            inverses, misses, totals = self._score(population)
            state = population.at(np.arange(size))
            inputs = state.draws.x[..., : self.surviving_x.shape[1]]  # without the error scores
            state = state._replace(draws=state.draws._replace(x=inputs))
            states.append((state, misses))
            fits.append(self._fits(state, inverses, totals, rng))
        by_particle = (np.stack(parts, axis=1) for parts in zip(*fits, strict=True))
        joined = DesignFits(
            *(part.reshape(size * records, *part.shape[2:]) for part in by_particle)
        )
        return Designs(joined, states, self.target.surviving_terms[:, -1])
