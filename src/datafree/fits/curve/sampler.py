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

from collections.abc import Sequence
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
    ReproducedSummaries,
    Sampler,
    SamplerOutput,
    SamplingError,
)
from datafree.inference.summary_statistics import SummaryCalculator
from datafree.inference.tempering import thinned
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints, batches, stacked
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
    correction: Floats  # (p + 1,): b, and the change to the logarithm of the residual sd s


class ResidualSpace(NamedTuple):
    """A design's curve at its unrounded fit, and the residuals that its lost points can have.

    J is the whitened gradient at that fit. It and the residuals are weighted.
    """

    x: Floats  # (points, inputs): the surviving points first
    f: Floats  # (points,): the curve
    widths: Floats  # (points,): of the noise, for σ = 1
    theta: Floats  # (p,): the unrounded fit
    aims: Floats  # (located quantities,): the unrounded centres
    gram: Floats  # (p, p): JᵀJ
    surviving: Floats  # (survivors,): their residuals
    pull: Floats  # (p,): the survivors' part of Jᵀe
    least_norm: Floats  # (lost points, p): from a wanted Jᵀe to the least residuals that give it
    direction: Floats  # (lost points,): a random unit vector that is orthogonal to J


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

    def _unrounded_fits(self, sample_sizes: list[int], shifts: Floats) -> tuple[Floats, Floats]:
        """For each data set, one possibility for the lost fit before its values were rounded.

        `shifts` (sets, located quantities) says where each published value lay within its rounding,
        from −1 to 1. If there are more values than parameters, the fit is the one that comes
        nearest to them. Returns the parameters (sets, p), and the values that they give.
        """
        summaries, nominal = self.solver.summaries, self.solver.nominal
        data_posterior, p = self.calculator.data_posterior, nominal.p
        located = summaries.maps().centres.quantities
        printed = {n: summaries.maps(n).centres(summaries.published) for n in set(sample_sizes)}
        aims = [printed[n] for n in sample_sizes] + shifts * self._roundings - self.centre_offsets
        theta, values = nominal.theta, nominal.quantities.values(nominal.theta[:, None])[located].T
        for _ in range(1 if len(located) == p else 3):
            theta = theta + (aims - values) @ self._parameter_response.T
            theta = np.clip(theta, data_posterior.low[:p], data_posterior.high[:p])
            values = nominal.quantities.values(theta.T)[located].T
        return theta, values + self.centre_offsets

    def _residual_spaces(
        self, designs: Sequence[Design], shifts: Floats, normals: Sequence[Floats]
    ) -> list[ResidualSpace | None]:
        """Linearise the model at each design's own unrounded fit, or give None if it fails there.

        The designs are factorised together, with the shorter ones filled up by points of no weight.

        Args:
            designs: Designs that meet the matching conditions.
            shifts: Where each centre lay within its rounding, from −1 to 1.
            normals: For each design, a standard normal for each lost point. Its part that is
                orthogonal to J gives the residuals their direction.
        """
        solver, nominal, kept = self.solver, self.solver.nominal, len(self.solver.surviving_y)
        thetas, aims = self._unrounded_fits([design.points for design in designs], shifts)
        inputs = [np.concatenate([solver.surviving_x, design.x]) for design in designs]
        terms = stacked(list(map(nominal.model.gradient, inputs, thetas)), fill=1.0)
        f, fractions = terms[..., 0], np.array([[design.noise_fraction] for design in designs])
        with np.errstate(all="ignore"):
            widths = nominal.noise.widths(f, fractions) / stacked([d.sqrt_weights for d in designs])
            rows = terms[..., 1:] @ nominal.unit_factor / widths[..., None]
        is_finite = np.isfinite(rows).all(axis=(1, 2))
        rows[~is_finite] = np.eye(f.shape[1], nominal.p, k=-kept)
        surviving = (solver.surviving_y - f[:, :kept]) / widths[:, :kept]
        span, upper = np.linalg.qr(rows[:, kept:])
        directions = stacked(normals)
        directions -= np.matvec(span, np.vecmat(directions, span))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        grams, pulls = rows.mT @ rows, np.vecmat(surviving, rows[:, :kept])
        least_norm = span @ np.linalg.inv(upper).mT
        return [
            ResidualSpace(
                x=x,
                f=f[k, : len(x)],
                widths=widths[k, : len(x)],
                theta=thetas[k],
                aims=aims[k],
                gram=grams[k],
                surviving=surviving[k],
                pull=pulls[k],
                least_norm=least_norm[k, : len(x) - kept],
                direction=directions[k, : len(x) - kept],
            )
            if is_finite[k]
            else None
            for k, x in enumerate(inputs)
        ]

    def _complete(
        self, design: Design, space: ResidualSpace, correction: Floats | None = None
    ) -> CompletedDesign | None:
        """Give a design outputs whose fit reproduces the summaries, or None if it cannot be fitted.

        Let e be the residuals about the unrounded fit. Those of the lost points are chosen so that

            Jᵀe = JᵀJ b    and    |e|² = (N − p) s² + bᵀ JᵀJ b.

        The least-squares fit then lies b from the unrounded one, with the residual sd s. For a
        least-squares summary, b is 0 and s is the design's. For a posterior's, they are corrected
        in turn until its exact centres and the overall size of its bars are the published ones.

        Args:
            design: A design that meets the matching conditions.
            space: The residuals that it can have.
            correction: The b and the change to ln s to start from; zeros by default.
        """
        summaries, nominal, p = self.solver.summaries, self.solver.nominal, len(space.theta)
        maps, start = summaries.maps(design.points), space.theta
        if nominal.noise.infers_fraction:
            start = np.append(start, _starting_logit(design.noise_fraction))
        trial = correction = np.zeros(p + 1) if correction is None else correction
        for turn in range(COMPLETION.most_corrections):
            # The lost points must cancel the surviving ones' pull, and make up the sum of squares.
            b, noise = trial[:p], np.exp(design.log_noise + trial[p])
            least = space.least_norm @ (space.gram @ b - space.pull)
            squares = (design.points - p) * noise**2 + b @ space.gram @ b
            spare = squares - space.surviving @ space.surviving - least @ least
            if turn and spare < 0:
                break  # The survivors allow no such fit, so the last one is the nearest.
            correction, spare = trial, max(spare, 1e-9 * squares)
            residuals = np.concatenate([space.surviving, least + np.sqrt(spare) * space.direction])
            data = Data(space.x, space.f + space.widths * residuals, 1.0, design.sqrt_weights)
            result = self.calculator.estimates(data, design.noise_fraction, start)
            errors = maps.errors(result.achieved)
            if np.isnan(result.log_likelihood) or not (errors > 0).all():
                return None
            solved = not summaries.are_of_posterior
            if solved:
                break
            within_rounding = design.misses - summaries.excess(design.misses)
            aims = (summaries.aims(design.points) + within_rounding)[: len(errors)]
            too_large = float(np.mean(np.log(errors) - aims)) if len(errors) else 0.0
            change = self._parameter_response @ (space.aims - maps.centres(result.achieved))
            move = np.linalg.solve(nominal.unit_factor, change)
            is_centred = move @ space.gram @ move < (COMPLETION.solved_centres * noise) ** 2
            solved = is_centred and abs(too_large) < COMPLETION.solved_size
            if solved:
                break
            shrinkage = np.clip(too_large, -COMPLETION.longest_step, COMPLETION.longest_step)
            trial = correction + np.append(move, -shrinkage)

        statistics = self.calculator.statistics(data, design.noise_fraction, start)
        achieved = np.concatenate([result.achieved, statistics])
        found = DataSet(data, design.points, design.noise_fraction, achieved, start)
        return CompletedDesign(found, solved, correction)

    def misses(self, sets: list[DataSet]) -> Floats:
        """Each data set's miss of each matching condition, (sets, conditions)."""
        return self.solver.summaries.misses(*ReproducedSummaries.of(sets))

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
        numbers_each = int(designs.fits.sample_sizes.max()) * (1 + self.solver.nominal.p)
        for batch in batches(len(chosen), numbers_each):
            own = [designs.one(index) for index in chosen[batch]]
            normals = [rng.standard_normal(len(design.x)) for design in own]
            spaces = self._residual_spaces(own, all_shifts[batch], normals)
            for design, space in zip(own, spaces, strict=True):
                check_stop()
                if space and (result := self._complete(design, space)):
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
