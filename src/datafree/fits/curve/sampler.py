"""The default sampler of a curve: data sets drawn with the predictive weight, given the summaries.

The weight of a data set is the chance of drawing it, under flat priors on the parameters and ln σ.
Write its residuals about a curve as J·b + r, with r orthogonal to J. The direction of r is then
uniform, b sets the fit's values, and |r| and the design set its bars. So `inference.design_smc`
draws the design and |r|, the values are drawn within their last digits, and r gets a random
direction. That is exact for a least-squares fit. For a posterior's summaries, b and |r| are then
corrected. docs/method/index.md has the method, under "A curve".

A quantity's *centre* is the value, mean or median that its estimates give. A quantity that has one
is *located*.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from datafree.experiment.nominal import NominalFit
from datafree.experiment.published_summaries import READING_ERROR
from datafree.inference.design_smc import Design, Designs, DesignSmc
from datafree.inference.prior_predictive_check import PredictiveCheck
from datafree.inference.sampler import (
    ChainRecord,
    DataSet,
    DesignFits,
    Sampler,
    SamplerOutput,
    SamplingError,
)
from datafree.inference.summary_statistics import SummaryCalculator
from datafree.inference.tempering import thinned
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints
from datafree.support.parallel import check_stop
from datafree.support.randomness import StratifiedDraws


@dataclass(frozen=True)
class CompletionSettings:
    """The constants of the iteration that corrects a data set until it gives the summaries."""

    most_corrections: int = 12  # each costs the integration of a posterior
    # A data set is solved if its centres are right within this many standard errors in every
    # direction, the ridge's narrow one included, and its bars' overall size within this fraction.
    solved_centres: float = 0.03
    solved_size: float = 0.003
    longest_step: float = 0.5  # in ln s, so that one wild posterior cannot throw the iteration off
    # Unsolved data sets are dropped if at least this fraction is solved. Otherwise all are kept,
    # so that the verdict can show what they miss.
    least_solved_fraction: float = 0.25


COMPLETION = CompletionSettings()


class CompletedDesign(NamedTuple):
    """A design that has been given outputs, and how well that data set gives the summaries."""

    data_set: DataSet
    solved: bool  # whether its centres and the overall size of its bars are the published ones
    misses: Floats  # (conditions,)
    correction: Floats  # (p + 1,): b, and the change to the logarithm of the residual sd s


@dataclass(frozen=True)
class PredictiveSampler(Sampler):
    """A sampler of a curve's data sets, which solves for designs by SMC and gives them outputs."""

    solver: DesignSmc[NominalFit]
    calculator: SummaryCalculator
    centre_offsets: Floats  # (located quantities,): how far the published centres lie off the fit

    @property
    def allowance(self) -> Floats:
        """How far a data set may miss each matching condition, beyond the verdict's usual limits.

        It is the condition's scatter, which no design can fix.
        """
        return self.solver.scatters

    def predictive_check(self) -> PredictiveCheck:
        """Measure how far the published bars lie from those of ordinary designs."""
        return self.solver.ordinary().predictive_check()

    @property
    def posteriors_differ(self) -> bool:
        """Whether the data sets' posteriors lie far apart, so that a chain needs more of them.

        That is so if some published value's rounding exceeds its standard error.
        """
        located = self.solver.summaries.maps().centres.quantities
        return bool((self._roundings > self.calculator.errors[located]).any())

    @cached_property
    def _roundings(self) -> Floats:
        """The rounding of each quantity's published value, mean or median, where it has one."""
        summaries = self.solver.summaries
        return summaries.maps().centres.largest(summaries.roundings)

    @cached_property
    def _parameter_response(self) -> Floats:
        """The linear map from a wanted change in the published values to one in the parameters.

        It is a weighted least-squares solution, in which a value counts for less if it is coarsely
        rounded or may be misread. The shape is (p, quantities with a published value).
        """
        nominal, located = self.solver.nominal, self.solver.summaries.maps().centres.quantities
        slopes = nominal.quantities.tangents(nominal.theta)[located, 1:]
        reading_errors = READING_ERROR * self.calculator.errors[located]
        scales = np.hypot(self._roundings / np.sqrt(3), reading_errors)
        response = slopes @ nominal.unit_factor / scales[:, None]
        return nominal.unit_factor @ np.linalg.pinv(response, 1e-13) / scales

    def _unrounded_fit(self, points: int, shifts: Floats) -> tuple[Floats, Floats]:
        """One possibility for the lost fit's parameters and published values, before rounding.

        `shifts` says where each published value lay within its rounding, from −1 to 1. If there are
        more values than parameters, the fit is the one that comes nearest to them. Returns its
        parameters, and the values that it gives.
        """
        summaries, nominal = self.solver.summaries, self.solver.nominal
        low, high = self.calculator.data_posterior.low, self.calculator.data_posterior.high
        centres, theta = summaries.maps(points).centres, nominal.theta
        aims = centres(summaries.published) + shifts * self._roundings - self.centre_offsets
        values = nominal.quantities.values(theta[:, None])[centres.quantities, 0]
        for _ in range(1 if len(aims) == len(theta) else 3):
            theta = theta + self._parameter_response @ (aims - values)
            theta = np.clip(theta, low[: len(theta)], high[: len(theta)])
            values = nominal.quantities.values(theta[:, None])[centres.quantities, 0]
        return theta, values + self.centre_offsets

    def complete_design(
        self, design: Design, shifts: Floats, normal: Floats, correction: Floats | None = None
    ) -> CompletedDesign | None:
        """Give a design outputs whose fit reproduces the summaries, or None if it cannot be fitted.

        Let J be the whitened gradient at the unrounded fit, and e the residuals about that fit,
        both weighted. The lost points' residuals are chosen so that

            Jᵀe = JᵀJ b    and    |e|² = (N − p) s² + bᵀ JᵀJ b.

        The least-squares fit then lies b from the unrounded one, with the residual sd s. For a
        least-squares summary, b is 0 and s is the design's. For a posterior's, they are corrected
        in turn until its exact centres and the overall size of its bars are the published ones.

        Args:
            design: A design that meets the matching conditions.
            shifts: Where each centre lay within its rounding, from −1 to 1.
            normal: A standard normal for each lost point. Its part that is orthogonal to J gives
                the residuals their direction.
            correction: The b and the change to ln s to start from; zeros by default.
        """
        solver, summaries, nominal = self.solver, self.solver.summaries, self.solver.nominal
        theta, aims = self._unrounded_fit(design.points, shifts)
        p, kept = len(theta), len(solver.surviving_y)
        x = np.vstack([solver.surviving_x, design.x])
        terms = nominal.model.gradient(x, theta)
        f, sqrt_weights = terms[:, 0], design.sqrt_weights
        widths = nominal.noise.widths(f, design.noise_fraction) / sqrt_weights
        rows = terms[:, 1:] @ nominal.unit_factor / widths[:, None]
        if not np.isfinite(rows).all():
            return None
        surviving = (solver.surviving_y - f[:kept]) / widths[:kept]
        gram = rows.T @ rows
        span, upper = np.linalg.qr(rows[kept:])
        direction = normal - span @ (span.T @ normal)
        direction /= np.linalg.norm(direction)
        logits = np.full(len(nominal.start) - p, _starting_logit(design.noise_fraction))
        start = np.append(theta, logits)

        correction = np.zeros(p + 1) if correction is None else correction
        maps = summaries.maps(design.points)
        bars = slice(len(maps.errors.quantities))
        within_rounding = design.misses - summaries.excess(design.misses)
        trial = correction
        for turn in range(COMPLETION.most_corrections):
            # The lost points must cancel the surviving ones' pull, and make up the sum of squares.
            b, noise = trial[:p], np.exp(design.log_noise + trial[p])
            along = np.linalg.solve(upper.T, gram @ b - rows[:kept].T @ surviving)
            squares = (design.points - p) * noise**2 + b @ gram @ b
            spare = squares - surviving @ surviving - along @ along
            if turn and spare < 0:
                break  # The survivors allow no such fit, so the last one is the nearest.
            correction, spare = trial, max(spare, 1e-9 * squares)
            residuals = np.concatenate([surviving, span @ along + np.sqrt(spare) * direction])
            data = Data(x, f + widths * residuals, 1.0, sqrt_weights)
            result = self.calculator.estimates(data, design.noise_fraction, start)
            if np.isnan(result.log_likelihood) or not (maps.errors(result.achieved) > 0).all():
                return None
            solved = not summaries.are_of_posterior
            if solved:
                break
            sizes = np.log(maps.errors(result.achieved)) - summaries.aims(design.points)[bars]
            too_large = float(np.mean(sizes - within_rounding[bars])) if len(sizes) else 0.0
            change = self._parameter_response @ (aims - maps.centres(result.achieved))
            move = np.linalg.solve(nominal.unit_factor, change)
            is_centred = move @ gram @ move < (COMPLETION.solved_centres * noise) ** 2
            solved = is_centred and abs(too_large) < COMPLETION.solved_size
            if solved:
                break
            shrinkage = np.clip(too_large, -COMPLETION.longest_step, COMPLETION.longest_step)
            trial = correction + np.append(move, -shrinkage)

        statistics = self.calculator.statistics(data, design.noise_fraction, start)
        achieved = np.append(result.achieved, statistics)
        found = DataSet(data, design.points, design.noise_fraction, achieved, start)
        return CompletedDesign(found, solved, summaries.misses(achieved, design.points), correction)

    def draw_shifts(self, sets: int, rng: np.random.Generator) -> Floats:
        """Draw where each published value truly lay within its rounding, for `sets` data sets.

        The draws are uniform from −1 to 1, in units of the rounding. The shape is (sets, quantities
        with a published value).
        """
        return np.column_stack(
            [2 * StratifiedDraws(rng, sets).uniform() - 1 for _ in self._roundings]
        )

    def complete_designs(
        self, designs: Designs, sets: int, rng: np.random.Generator, vary_rounding: bool = True
    ) -> list[tuple[Design, CompletedDesign]]:
        """Turn about `sets` representative designs into data sets, and return each with its design.

        Designs whose data set cannot be fitted are left out. So are those that miss the summaries,
        unless too few would remain. Without `vary_rounding`, each aims at the centres as printed.

        Raises:
            SamplingError: if none can be fitted.
        """
        chosen = _representatives(designs.fits, self.solver.nominal.unit_factor, sets)
        all_shifts, found = self.draw_shifts(len(chosen), rng), []
        if not vary_rounding:
            all_shifts[:] = 0.0
        for index, shifts in zip(chosen, all_shifts, strict=True):
            check_stop()
            design = designs.one(index)
            if result := self.complete_design(design, shifts, rng.standard_normal(len(design.x))):
                found.append((design, result))
        if not found:
            raise SamplingError(
                "The model could not be fitted to any trial data set. If a parameter is uncertain"
                " by a factor, write the model in its logarithm."
            )
        solved = [pair for pair in found if pair[1].solved]
        return solved if len(solved) >= COMPLETION.least_solved_fraction * len(found) else found

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """Solve for about `steps` designs by SMC, and turn about `sets` of them into data sets."""
        designs = self.solver.sample(steps, effort, rng)
        found = [result for _, result in self.complete_designs(designs, sets, rng)]
        solved = sum(result.solved for result in found) / min(sets, len(designs))
        record = ChainRecord(acceptance=solved)
        return SamplerOutput([result.data_set for result in found], designs.fits, record)


def _starting_logit(noise_fraction: float) -> float:
    """The logit of a noise fraction, kept away from 0 and 1 so that a fit can start there."""
    noise_fraction = min(max(noise_fraction, 0.02), 0.98)
    return float(np.log(noise_fraction / (1 - noise_fraction)))


def _representatives(fits: DesignFits, unit_factor: Floats, number: int) -> Ints:
    """Choose a `number` of designs that represent them all, and return their indices.

    They lie at evenly spaced quantiles of the rms width of the designs' bands.
    """
    widths = np.linalg.norm(np.linalg.inv(unit_factor) @ fits.covariance_factors, axis=(1, 2))
    return np.sort(np.argsort(widths)[thinned(len(widths), number)])
