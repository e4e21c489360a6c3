"""The solver that changes design weights: exponential tilting of a design's support points.

Every matching condition is a function of sums over the support points. Given such sums, a sample
from a distribution looks as if its density had been tilted exponentially (Csiszár 1984):

    wᵢ ∝ wᵢ⁰ exp(λ · hᵢ),

where wᵢ⁰ is support point i's design weight under the prior, and hᵢ holds the conditions' slopes in
that weight. Of all weights that give those sums, these are nearest to w⁰ in Kullback-Leibler
divergence. So each design is drawn from any `TiltingPrior`, draws its own unrounded version of the
published numbers, and is tilted until it gives them: a form of randomise-then-optimise.

A design's *unknowns*, such as its sample size, are solved for together with its weights. They are
listed in `inference.tilting_prior`, and `inference.tilt_solver` has the search itself.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, Self

import numpy as np

from datafree.experiment.family import FisherInformation
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.statistics import ResidualSd, RSquared, WeightedDesigns
from datafree.inference.prior_predictive_check import OrdinaryBars, informative_bars
from datafree.inference.sampler import SHOWN_SUPPORT_POINTS, UNDETERMINED, DesignFits, SamplingError
from datafree.inference.tempering import log_mean, next_power, normalised, resample
from datafree.inference.tilt_solver import SOLVER, Aims, MatchingConditions, Tilt, TiltSolver
from datafree.inference.tilting_prior import (
    LOG_POINTS,
    SHIFT,
    DrawsType,
    PriorDesigns,
    TiltingPrior,
    VarianceSplit,
)
from datafree.support.arrays import Flags, Floats, joined, taken
from datafree.support.moments import correlation
from datafree.support.randomness import stream


@dataclass(frozen=True)
class TiltingSettings:
    """The constants of exponential tilting."""

    # A tilt is as unlikely as in a sample of this size, whose correlations vary as the prior's do.
    concentration: float = 30.0
    # The chance that a statistic which tells signs is of something else, and so may be missed.
    chance_of_mistake: float = 0.02
    # It is taken for a mistake if a smaller fraction of a pilot's designs meet it, and then gets a
    # scatter at which it no longer pulls.
    least_meeting: float = 0.2
    ignored_scatter: float = 100.0
    # The most steps in each round. Between rounds the prior moves its support points to take over
    # what the tilt has found, so that strong correlations do not rest on a few of them.
    rounds: tuple[int, ...] = (3, 3, 25)
    steps_for_signs: int = 4  # in a round before those, if a statistic tells correlations' signs
    kept_fraction: float = 0.4  # the least effective fraction of the designs, once weighted
    pilot_designs: int = 8  # enough to average each condition's scatter over
    pilot_scatter: float = 0.03  # what the pilot presumes of each scatter, before it is measured
    allowed_scatters: float = 3.5  # a design may miss by so many, since its aim was drawn with them
    work: float = 3e7  # arithmetic operations in one step, which set a chain's number of designs
    design_limits: tuple[int, int] = (12, 48)  # on that number, however dear or cheap a step is
    # The prior predictive check has so many times a chain's designs. Those have only statistics to
    # meet, which takes one short round and leaves the support points where the prior drew them.
    ordinary_multiple: int = 2
    ordinary_rounds: tuple[int, ...] = (8,)
    batch: float = 1e7  # numbers in one array, which bounds the memory


TILTING = TiltingSettings()


class TiltedDesigns(NamedTuple):
    """The designs that exponential tilting returns, with the fit that each would have given.

    A *baseline* follows the p printed parameters: the constant that the printed model lacks of f.
    """

    fits: DesignFits
    covariance_factors: Floats  # (designs, p + 1, p + 1): of the parameters and the baseline
    baselines: Floats  # (designs,)
    conditions: Floats  # (designs, conditions): the values that were reached
    divergences: Floats  # (designs,): Kullback-Leibler's, of the last round's tilt
    split: VarianceSplit  # of the covariance factors' columns, but for an empty last one


@dataclass(frozen=True)
class ExponentialTilting(Generic[DrawsType]):
    """The solver that reweights a prior's support points until they meet the matching conditions.

    Call `tuned`, and then `sample` on its result.

    Args:
        prior: The design prior.
        summaries: The published numbers, which give the matching conditions: bars, then statistics.
        scatters: The sd of each condition given the design, which `tuned` measures.
    """

    prior: TiltingPrior[DrawsType]
    summaries: PublishedSummaries
    scatters: Floats | float = TILTING.pilot_scatter

    @cached_property
    def _conditions(self) -> MatchingConditions:
        nominal, summaries = self.prior.nominal, self.summaries
        gradients = nominal.slopes @ nominal.unit_factor
        of_bars = gradients[summaries.maps().errors.quantities]
        return MatchingConditions(
            self.prior.family, gradients, of_bars, summaries.statistics, summaries.limits
        )

    @cached_property
    def _solver(self) -> TiltSolver:
        prior = self.prior
        flexibility = 0.0 if prior.is_fixed else 1 / TILTING.concentration
        log_size_range = np.log(prior.size_prior.sizes[[0, -1]])
        return TiltSolver(self._conditions, flexibility, prior.unknowns_sd, log_size_range)

    def _draw_aims(self, unknowns: Floats, rng: np.random.Generator) -> Aims:
        """Draw the interval into which each design must bring each matching condition.

        It is the published number's rounding interval, shifted by a normal draw of the condition's
        scatter. The point to aim for is then uniform within it, or just inside its one finite end.
        """
        points = np.exp(np.fmax(unknowns[:, LOG_POINTS], self._solver.log_size_range[0])).round()
        published = np.array([self.summaries.aims(int(n)) for n in points])
        published += self.scatters * rng.standard_normal(published.shape)
        low, high = published + self.summaries.intervals[:, None]
        inside = self.summaries.limits * rng.exponential(size=low.shape)
        middle = rng.uniform(
            np.where(np.isinf(low), high - inside, low),
            np.where(np.isinf(high), low + inside, high),
        )
        return Aims(low, middle, high, np.zeros(low.shape) + self.scatters**2)

    def _solve_in_rounds(
        self, drawn: DrawsType, aims: Aims, rounds: tuple[int, ...] = TILTING.rounds
    ) -> tuple[DrawsType, PriorDesigns, Tilt]:
        """Reweight drawn designs until they meet the matching conditions, in several rounds.

        Between rounds the prior moves the support points to take over what the weights have found,
        so that strong correlations do not rest on a few of them. A bar pushes a correlation further
        from zero, whatever its sign. So any statistic that tells the sign gets a first round with
        no bars.

        Args:
            drawn: The prior's random choices for some designs.
            aims: The intervals to reach.
            rounds: The most steps in each round. A prior with no correlations gets only the last.

        Returns:
            The choices as they were last moved, the designs built from those, and their tilt.
        """
        prior, multipliers = self.prior, np.zeros_like(aims.low)
        plan = [(aims, steps) for steps in (rounds if prior.has_correlations else rounds[-1:])]
        if len(plan) > 1 and self._conditions.tells_signs.any():
            plan.insert(0, (aims.ignoring(self._conditions.is_bar), TILTING.steps_for_signs))
        for number, (own_aims, steps) in enumerate(plan, start=1):
            untilted = prior.build(drawn)
            tilt = Tilt(untilted.design_weights, drawn.unknowns, multipliers)
            tilt = self._solver.solve(untilted, tilt, own_aims, steps)
            if number < len(plan):
                multipliers = np.nan_to_num(tilt.multipliers)
                ratios = np.nan_to_num(tilt.design_weights / untilted.design_weights, nan=1.0)
                drawn = prior.transported(drawn, ratios, np.nan_to_num(tilt.unknowns))
        return drawn, untilted, tilt

    def pilot(self, size: int, rng: np.random.Generator) -> tuple[DrawsType, Tilt, WeightedDesigns]:
        """Draw `size` designs and tilt them, without judging whether they meet the conditions.

        Returns:
            The prior's random choices, their tilt, and the tilted designs.
        """
        drawn = self.prior.draw(size, rng)
        drawn, untilted, tilt = self._solve_in_rounds(drawn, self._draw_aims(drawn.unknowns, rng))
        return drawn, tilt, self._conditions.designs(untilted, tilt.design_weights, tilt.unknowns)

    def tuned(self) -> Self:
        """Return a copy of the solver that has measured each matching condition's scatter.

        The scatter comes from the rounding of the fitted values, from the lost outcomes, and from
        the model's misfit. A pilot measures it from a fixed seed, so all chains have one target.
        """
        rng, prior, conditions = stream(0, "scatters"), self.prior, self._conditions
        bars = len(conditions.bar_gradients)
        with np.errstate(all="ignore"):
            drawn, (design_weights, unknowns, _), designs = self.pilot(TILTING.pilot_designs, rng)
            otherwise = prior.build(prior.rounded_otherwise(drawn))
            moved = conditions.designs(otherwise, design_weights, unknowns)
            variances = (conditions.values(moved) - conditions.values(designs)) ** 2 / 2
            # The outcomes' effect on the information is scaled from that of drawing new points.
            slopes = conditions.slopes(designs)
            resampling = np.matvec(slopes**2, design_weights) / designs.points[:, None]
            resampling *= prior.family.outcomes_effect**2
            variances[:, :bars] += resampling[:, :bars] + prior.family.bars_misfit**2
            for k, row in enumerate(self.summaries.statistics, start=bars):
                if (in_outcomes := row.of_designs(designs).outcome_slopes) is not None:
                    of_outcomes = _variance_given_fit(designs, in_outcomes)
                    variances[:, k] += of_outcomes + resampling[:, k] / 4
                variances[:, k] += row.misfit**2
        scatters = np.sqrt(np.ma.masked_invalid(variances).mean(0).filled(0.0))
        return replace(self, scatters=scatters)._without_mistakes()

    def _batch_sizes(self, size: int) -> list[int]:
        """Split `size` designs into nearly equal batches that are small enough for the memory."""
        width = max(self.prior.nominal.p**2, 2 * len(self.summaries.statistics)) + 100
        numbers = size * self.prior.support_size * width
        batches = min(math.ceil(numbers / TILTING.batch), size)
        return [len(batch) for batch in np.array_split(range(size), batches)]

    def _ordinary_batch(self, size: int, rng: np.random.Generator) -> tuple[DrawsType, Floats]:
        """Draw `size` ordinary designs, by tilting them to the statistics but not to the bars.

        Returns:
            The prior's choices with the solved unknowns, and the misses (designs, conditions).
        """
        drawn = self.prior.draw(size, rng)
        aims = self._draw_aims(drawn.unknowns, rng).ignoring(self._conditions.is_bar)
        drawn, untilted, tilt = self._solve_in_rounds(drawn, aims, TILTING.ordinary_rounds)
        designs = self._conditions.designs(untilted, tilt.design_weights, tilt.unknowns)
        points = np.nan_to_num(designs.points, nan=self.prior.size_prior.median).round().astype(int)
        published = np.array([self.summaries.aims(n) for n in points])
        return drawn.with_unknowns(tilt.unknowns), self._conditions.values(designs) - published

    @cached_property
    def informative_bars(self) -> Flags:
        """Flag the published bars that the prior predictive check can learn from."""
        return informative_bars(self.summaries, self.prior.input_space, self.prior.nominal)

    def ordinary(self) -> tuple[OrdinaryBars, DrawsType]:
        """Draw ordinary designs for the prior predictive check.

        Returns:
            Their bars, and the prior's random choices for the first batch of them.
        """
        rng, family, summaries = stream(0, "ordinary"), self.prior.family, self.summaries
        sizes = self._batch_sizes(TILTING.ordinary_multiple * self.size)
        with np.errstate(all="ignore"):
            designs, misses = zip(*(self._ordinary_batch(size, rng) for size in sizes), strict=True)
        knows_nuisance = any(isinstance(row, ResidualSd | RSquared) for row in summaries.statistics)
        lacks_events = self.prior.events is None and "events" in family.keys
        is_scale_free = lacks_events or (family.nuisance_sd > 0 and not knows_nuisance)
        bars = OrdinaryBars.of(
            summaries, np.vstack(misses), self.scatters, is_scale_free, self.informative_bars
        )
        return bars, designs[0]

    def _missed_signs(self, conditions: Floats) -> Flags:
        """Flag the crude estimates, or the like, that each design misses by more than chance.

        Those are the statistics that tell the signs of the inputs' correlations. A design that
        started with a wrong sign may have overruled one, in order to reach the bars.
        """
        misses = conditions - self.summaries.aims(self.prior.size_prior.median)
        is_met = np.abs(self.summaries.excess(misses)) <= TILTING.allowed_scatters * self.scatters
        return ~is_met & self._conditions.tells_signs

    def _log_likelihood_of_signs(self, conditions: Floats) -> Floats:
        """Each design's log likelihood of the crude estimates, given that any may be misprinted."""
        return np.log(TILTING.chance_of_mistake) * self._missed_signs(conditions).sum(axis=1)

    def _without_mistakes(self) -> Self:
        """A copy that ignores a crude estimate, or the like, if hardly a design can meet it."""
        if not self._conditions.tells_signs.any():
            return self
        with np.errstate(all="ignore"):
            designs = self.pilot(self._batch_sizes(self.size)[0], stream(0, "mistakes"))[2]
            missed = self._missed_signs(self._conditions.values(designs)).mean(axis=0)
        is_mistake = missed > 1 - TILTING.least_meeting
        return replace(self, scatters=np.where(is_mistake, TILTING.ignored_scatter, self.scatters))

    def log_evidence(self) -> float:
        """The log probability of the published numbers under the prior, up to a constant.

        It serves to compare priors. A design that needs less of a tilt is the likelier, so this is

            ln mean exp(−concentration · KL − ½ Σ (miss / tolerance)²)

        over designs that are tilted where the prior drew them, with no support point moved.
        """
        rng, logs = stream(0, "evidence"), []
        for size in self._batch_sizes(self.size):
            drawn = self.prior.draw(size, rng)
            aims = self._draw_aims(drawn.unknowns, rng)
            with np.errstate(all="ignore"):
                _, untilted, tilt = self._solve_in_rounds(drawn, aims, TILTING.ordinary_rounds)
                designs = self._conditions.designs(untilted, tilt.design_weights, tilt.unknowns)
                reached = self._conditions.attempt(tilt, self._conditions.values(designs), aims)
                squares = reached.outside**2 / (self.summaries.limits**2 + aims.variances)
                costs = TILTING.concentration * _divergences(untilted, tilt) + squares.sum(1) / 2
                logs.append(self._log_likelihood_of_signs(reached.values) - costs)
        return log_mean(np.nan_to_num(np.hstack(logs), nan=-1e6))

    def untilted_log_bars(self, drawn: DrawsType) -> Floats:
        """The log standard errors of designs as the prior drew them, (designs, bars)."""
        with np.errstate(all="ignore"):
            untilted = self.prior.build(drawn)
            designs = self._conditions.designs(untilted, untilted.design_weights, drawn.unknowns)
            return np.log(designs.variances(self._conditions.bar_gradients)) / 2

    @property
    def allowance(self) -> Floats:
        """How far a design may miss each condition, beyond its rounding and the verdict's limit.

        A statistic that may misfit gets a further 1, so that it hardly ever rejects a design.
        """
        return TILTING.allowed_scatters * self.scatters + np.where(
            self._conditions.may_misfit, 1, 0
        )

    @property
    def size(self) -> int:
        """The usual number of designs in a chain: as many as the solver's budget of work allows."""
        conditions = len(self.summaries.limits)
        cost_of_design = self.prior.support_size * (conditions + self.prior.nominal.p) ** 2
        return int(np.clip(TILTING.work / cost_of_design, *TILTING.design_limits))

    def _weights_for_exact_bars(
        self, untilted: PriorDesigns, tilt: Tilt, rng: np.random.Generator
    ) -> Floats:
        """Tilt the design weights further, until they give the published bars with no scatter.

        Where the information depends on the lost outcomes, those made up what the expected
        information misses of the bars. This tilt stands in for them, so the unknowns stay fixed
        and the statistics are ignored.
        """
        aims = replace(self, scatters=0.0)._draw_aims(tilt.unknowns, rng)
        aims = aims.ignoring(~self._conditions.is_bar)
        start = tilt._replace(multipliers=np.zeros(aims.low.shape))
        sds = np.zeros(tilt.unknowns.shape[1])
        solver = replace(self._solver, flexibility=1 / TILTING.concentration, sds=sds)
        return solver.solve(untilted, start, aims, TILTING.rounds[-1]).design_weights

    def _covariance_factors(
        self, designs: WeightedDesigns, finite: Flags
    ) -> tuple[Floats, VarianceSplit, Flags]:
        """Factorise each design's covariance of the p parameters and any unprinted intercept.

        Returns:
            The factors (designs, p + 1, p + 1), whose last row is zero with no such intercept; the
            prior's split of them; and whether each design is sound: `finite`, and with a positive
            definite covariance.
        """
        prior, p = self.prior, self.prior.nominal.p
        joint = np.tile(np.eye(p + 1), (len(finite), 1, 1))
        kept = p + 1 if prior.has_unprinted_intercept else p
        joint[:, :kept, :kept] = designs.inverse[:, :kept, :kept] / designs.points[:, None, None]
        joint = (joint + joint.mT) / 2
        sound = finite & np.isfinite(joint.sum(axis=(1, 2)))
        sound &= (np.diagonal(joint, axis1=1, axis2=2) > 0).all(axis=1)
        sound[sound] = np.linalg.eigvalsh(correlation(joint[sound]))[:, 0] > SOLVER.round_off
        joint[~sound] = np.eye(p + 1)
        factors: Floats = np.linalg.cholesky(joint).astype(float)
        split = prior.variance_split(designs, factors[:, :kept, :kept])
        factors[:, kept:] = 0.0
        factors[:, :p] = prior.nominal.unit_factor @ factors[:, :p]
        return factors, split, sound

    def _batch(self, size: int, rng: np.random.Generator) -> tuple[TiltedDesigns, Flags]:
        """Draw `size` designs from the prior, tilt them, and work out the fit that each gives.

        Returns:
            All the designs, solved or not, and whether each is numerically sound.
        """
        prior, p = self.prior, self.prior.nominal.p
        drawn = prior.draw(size, rng)
        drawn, untilted, tilt = self._solve_in_rounds(drawn, self._draw_aims(drawn.unknowns, rng))
        weights, shifts, x = tilt.design_weights, tilt.unknowns[:, SHIFT], untilted.support_points.x
        designs = exact = self._conditions.designs(untilted, weights, tilt.unknowns)
        conditions = self._conditions.values(designs)
        if prior.family.outcomes_effect:
            exact_weights = self._weights_for_exact_bars(untilted, tilt, rng)
            exact = replace(designs, design_weights=exact_weights)
        factors, split, sound = self._covariance_factors(exact, np.isfinite(conditions.sum(axis=1)))
        values = prior.values(drawn, shifts)
        baselines = shifts - untilted.level if prior.has_unprinted_intercept else np.zeros(size)
        if prior.family.is_relative:
            # Only differences of f have a meaning, so the baseline takes off its mean.
            terms = prior.nominal.gradient(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:2], -1)
            mean = np.vecmat(weights, np.nan_to_num(terms, posinf=0.0, neginf=0.0))
            baselines = -mean[:, 0] - np.vecdot(mean[:, 1:], values - prior.nominal.theta)
            factors[:, p] = -np.vecmat(mean[:, 1:], factors[:, :p])
        inputs = x[..., : len(prior.input_space.names)]
        fits = _fits(designs, inputs, values, factors[:, :p, :p], rng)
        divergences = _divergences(untilted, tilt)
        return TiltedDesigns(fits, factors, baselines, conditions, divergences, split), sound

    def sample(self, size: int, rng: np.random.Generator) -> TiltedDesigns:
        """Draw designs from the prior, tilt them, and return those that meet the conditions.

        If none does, the nearest quarter is returned, so that the verdict can say what was missed.
        A design that needed less of a tilt is the likelier (Csiszár 1984), so those that are kept
        are resampled with the weights

            exp(−t · concentration · KL(tilted ‖ untilted design weights)).

        The power t ≤ 1 is as high as leaves `TiltingSettings.kept_fraction` of them effective.

        Args:
            size: How many designs to try.
            rng: The random stream.

        Raises:
            SamplingError: If no design determines every parameter.
        """
        with np.errstate(all="ignore"):  # A design that fails is left out.
            parts = [self._batch(each, rng) for each in self._batch_sizes(size)]
        found, sound = joined([each for each, _ in parts]), np.hstack([each for _, each in parts])
        published = np.array([self.summaries.aims(n) for n in found.fits.sample_sizes])
        excess = np.abs(self.summaries.excess(found.conditions - published))
        tolerances = self.summaries.limits + self.allowance
        worst = np.where(sound, (excess / tolerances).max(axis=1), np.inf)
        if not sound.any():
            raise SamplingError(UNDETERMINED)
        cutoff = 1.0 if worst.min() <= 1 else np.quantile(worst[sound], 0.25)
        kept = np.flatnonzero(worst <= cutoff)
        log_weights = -TILTING.concentration * found.divergences[kept]
        log_weights *= next_power(log_weights, 0.0, TILTING.kept_fraction * len(kept))
        log_weights += self._log_likelihood_of_signs(found.conditions)[kept]
        return taken(found, kept[resample(normalised(log_weights), len(kept), rng)])


def _divergences(untilted: PriorDesigns, tilt: Tilt) -> Floats:
    """Kullback and Leibler's divergence of each design's tilted weights from its untilted ones."""
    weights = tilt.design_weights
    return np.vecdot(weights, np.log(np.maximum(weights, 1e-300) / untilted.design_weights))


def _variance_given_fit(designs: WeightedDesigns, slopes: Floats) -> Floats:
    """The variance of a statistic of the outcomes, given each design and its fitted values.

    It says how closely a design can be expected to match the published statistic. `slopes`
    (designs, support points) are the statistic's derivatives with respect to the outcomes. The
    result is its whole variance less the part that the fit's score explains, so it is zero for a
    sum that the score equations fix.
    """
    if not isinstance(designs.expected.information, FisherInformation):
        return np.zeros(len(slopes))  # The designs have outcomes of their own.
    rows, weights = designs.expected.information
    scaled = slopes * np.sqrt(designs.expected.variances)
    overlaps = np.matvec(rows, designs.design_weights * np.sqrt(weights) * scaled)
    explained = np.vecdot(overlaps, np.matvec(designs.inverse, overlaps))
    whole = np.vecdot(designs.design_weights, scaled**2)
    return np.maximum(whole - explained, 0.0) / designs.points


def _fits(
    designs: WeightedDesigns, x: Floats, values: Floats, factors: Floats, rng: np.random.Generator
) -> DesignFits:
    """Collect what a fit to each tilted design would have reported, with its inputs' moments.

    Args:
        designs: The tilted designs.
        x: Their support points' inputs, (designs, support points, inputs).
        values: Their fitted values, (designs, p).
        factors: Their covariance factors, (designs, p, p).
        rng: The stream that picks the support points to show, in proportion to their weights.
    """
    design_weights, r_squared = designs.design_weights, RSquared("fit", "r_squared", 0.0, 0.0)
    means = np.vecmat(design_weights, x)
    levels = (np.arange(SHOWN_SUPPORT_POINTS) + rng.random((len(x), 1))) / SHOWN_SUPPORT_POINTS
    shown = (np.cumsum(design_weights, axis=1)[:, None, :-1] < levels[..., None]).sum(axis=-1)
    return DesignFits(
        values=values,
        covariance_factors=factors,
        residual_sds=np.exp(designs.nuisance),
        sample_sizes=np.nan_to_num(designs.points).round().astype(int),
        r_squared=r_squared.unscaled(r_squared.of_designs(designs).value),
        input_means=means,
        input_sds=np.sqrt(np.vecmat(design_weights, (x - means[:, None]) ** 2)),
        x=np.take_along_axis(x, shown[..., None], axis=1),
    )
