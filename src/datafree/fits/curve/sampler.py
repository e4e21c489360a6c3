"""The default method: data sets drawn with the predictive weight, given the published numbers.

The weight of a data set is the chance of drawing it, under flat priors on the parameters and ln σ.
Write its residuals about a curve as J·b + r, with r orthogonal to J. The direction of r is then
uniform, b sets the fit's values, and |r| and the design set its bars. So `inference.designs` draws
the design and |r|, the values are drawn within their last digits, and r gets a random direction.
That is exact for a least-squares fit. For a posterior's summaries, b and |r| are then corrected.

A nonlinear model's posterior depends on the pattern of the residuals, as does any posterior under
noise that follows the signal. Where the model misfits the lost data, that pattern is one that
chance seldom draws, and at known inputs no design can make up for it. So this chain keeps the
residuals from step to step, and turns them by the preconditioned Crank-Nicolson move, which
leaves their uniform direction invariant.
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

MOST_CORRECTIONS = 12
# Solved means: the value within this many standard errors in every direction, the ridge's narrow
# one included, and the bars' overall size within this share.
VALUE_SOLVED = 0.03
SIZE_SOLVED = 0.003


class CompletedDesign(NamedTuple):
    set: DataSet
    solved: bool
    misses: Floats  # (conditions,)
    correction: Floats  # (p + 1,): b, and the change to ln s


@dataclass(frozen=True)
class PredictiveSampler(Sampler):
    solver: DesignSmc[NominalFit]
    calculator: SummaryCalculator
    centre_offsets: Floats  # (located quantities,): how far the published centres lie off the fit

    @property
    def allowance(self) -> Floats:
        return self.solver.scatters

    def predictive_check(self) -> PredictiveCheck:
        return self.solver.ordinary().predictive_check()

    @property
    def posteriors_differ(self) -> bool:
        located = self.solver.summaries.maps().centres.quantities
        return bool((self._roundings > self.calculator.errors[located]).any())

    @cached_property
    def _roundings(self) -> Floats:
        summaries = self.solver.summaries
        return summaries.maps().centres.largest(summaries.roundings)

    def _steering(self, slopes: Floats) -> Floats:
        """(p, located quantities): the change of parameters that best makes up given misses."""
        located = self.solver.summaries.maps().centres.quantities
        scales = np.hypot(
            self._roundings / np.sqrt(3), READING_ERROR * self.calculator.errors[located]
        )
        response = slopes[located] @ self.solver.nominal.unit_factor / scales[:, None]
        return self.solver.nominal.unit_factor @ np.linalg.pinv(response, 1e-13) / scales

    @cached_property
    def _nominal_steering(self) -> Floats:
        nominal = self.solver.nominal
        return self._steering(nominal.quantities.tangents(nominal.theta)[:, 1:])

    def unrounded(self, points: int, shifts: Floats) -> tuple[Floats, Floats]:
        """The fit if each centre was rounded by its `shifts` (±1), and the centres that it has."""
        summaries, nominal, data_posterior = (
            self.solver.summaries,
            self.solver.nominal,
            self.calculator.data_posterior,
        )
        centres, theta = summaries.maps(points).centres, nominal.theta
        aims = centres(summaries.published) + shifts * self._roundings - self.centre_offsets
        values = nominal.quantities.values(theta[:, None])[centres.quantities, 0]
        for _ in range(1 if len(aims) == len(theta) else 3):
            theta = theta + self._nominal_steering @ (aims - values)
            theta = np.clip(
                theta,
                data_posterior.low[: data_posterior.p],
                data_posterior.high[: data_posterior.p],
            )
            values = nominal.quantities.values(theta[:, None])[centres.quantities, 0]
        return theta, values + self.centre_offsets

    def completed(
        self, design: Design, shifts: Floats, normal: Floats, correction: Floats | None = None
    ) -> CompletedDesign | None:
        """A design with outputs, whose residuals take their direction from `normal`.

        None if the model cannot be fitted to them.
        """
        solver, summaries, nominal = self.solver, self.solver.summaries, self.solver.nominal
        theta, aims = self.unrounded(design.points, shifts)
        p, kept = len(theta), len(solver.surviving_y)
        x = np.vstack([solver.surviving_x, design.x])
        terms = nominal.model.gradient(x, theta)
        f, roots = terms[:, 0], design.sqrt_weights
        widths = nominal.noise.widths(f, design.noise_fraction) / roots
        rows = terms[:, 1:] @ nominal.unit_factor / widths[:, None]
        if not np.isfinite(rows).all():
            return None
        surviving = (solver.surviving_y - f[:kept]) / widths[:kept]
        gram, (span, upper) = rows.T @ rows, np.linalg.qr(rows[kept:])
        direction = normal - span @ (span.T @ normal)
        direction /= np.linalg.norm(direction)
        start = np.append(theta, np.full(len(nominal.start) - p, _logit(design.noise_fraction)))

        correction = np.zeros(p + 1) if correction is None else correction
        maps = summaries.maps(design.points)
        bars = slice(len(maps.errors.quantities))
        within = design.misses - summaries.excess(design.misses)
        trial = correction
        for turn in range(MOST_CORRECTIONS):
            # The lost points must cancel the surviving ones' pull, and make up the sum of squares.
            b, noise = trial[:p], np.exp(design.log_noise + trial[p])
            along = np.linalg.solve(upper.T, gram @ b - rows[:kept].T @ surviving)
            squares = (design.points - p) * noise**2 + b @ gram @ b
            spare = squares - surviving @ surviving - along @ along
            if turn and spare < 0:
                break  # The survivors allow no such fit, so the last one is the nearest.
            correction, spare = trial, max(spare, 1e-9 * squares)
            residuals = np.concatenate([surviving, span @ along + np.sqrt(spare) * direction])
            data = Data(x, f + widths * residuals, 1.0, roots)
            result = self.calculator.estimates(data, design.noise_fraction, start)
            if np.isnan(result.log_likelihood) or not (maps.errors(result.achieved) > 0).all():
                return None
            solved = not summaries.are_of_posterior
            if solved:
                break
            sizes = np.log(maps.errors(result.achieved)) - summaries.aims(design.points)[bars]
            too_large = float(np.mean(sizes - within[bars])) if len(sizes) else 0.0
            change = self._nominal_steering @ (aims - maps.centres(result.achieved))
            move = np.linalg.solve(nominal.unit_factor, change)
            solved = (
                move @ gram @ move < (VALUE_SOLVED * noise) ** 2 and abs(too_large) < SIZE_SOLVED
            )
            if solved:
                break
            trial = correction + np.append(move, -np.clip(too_large, -0.5, 0.5))

        achieved = np.append(
            result.achieved, self.calculator.statistics(data, design.noise_fraction, start)
        )
        found = DataSet(data, design.points, design.noise_fraction, achieved, start)
        return CompletedDesign(found, solved, summaries.misses(achieved, design.points), correction)

    def shifts(self, sets: int, rng: np.random.Generator) -> Floats:
        """(sets, located quantities): where each centre lay within its last digit, as ±1."""
        return np.column_stack(
            [2 * StratifiedDraws(rng, sets).uniform() - 1 for _ in self._roundings]
        )

    def complete(
        self, designs: Designs, sets: int, rng: np.random.Generator, rounded: bool = True
    ) -> list[tuple[Design, CompletedDesign]]:
        """Those of about `sets` designs that could be fitted: the solved ones, if most are."""
        chosen, found = _representatives(designs.fits, self.solver.nominal.unit_factor, sets), []
        for index, shifts in zip(chosen, rounded * self.shifts(len(chosen), rng), strict=True):
            check_stop()
            design = designs.one(index)
            if result := self.completed(design, shifts, rng.standard_normal(len(design.x))):
                found.append((design, result))
        if not found:
            raise SamplingError(
                "The model could not be fitted to any trial data set. If a parameter is uncertain"
                " by a factor, write the model in its logarithm."
            )
        solved = [pair for pair in found if pair[1].solved]
        return solved if 4 * len(solved) >= len(found) else found

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        designs = self.solver.sample(steps, effort, rng)
        found = [result for _, result in self.complete(designs, sets, rng)]
        solved = sum(result.solved for result in found) / min(sets, len(designs))
        record = ChainRecord(acceptance=solved)
        return SamplerOutput([result.set for result in found], designs.fits, record)


def _logit(noise_fraction: float) -> float:
    noise_fraction = min(max(noise_fraction, 0.02), 0.98)
    return float(np.log(noise_fraction / (1 - noise_fraction)))


def _representatives(fits: DesignFits, unit_factor: Floats, count: int) -> Ints:
    """Designs whose bands' mean widths are spread as all the designs' are, in their own order."""
    order = np.argsort(
        np.linalg.norm(np.linalg.inv(unit_factor) @ fits.covariance_factors, axis=(1, 2))
    )
    return np.sort(order[thinned(len(order), count)])


BURN_IN = 400
# The softness on ln(bar) falls from the first of these to the second during burn-in.
SOFTNESS = (0.05, 0.006)
ACCEPTANCE = 0.3
# The shares of the steps that try another design, and another share of the noise.
DESIGN_MOVES, SHARE_MOVES = 0.1, 0.2


class SteeredSampler(PredictiveSampler):
    def _penalty(self, result: CompletedDesign | None) -> float:
        if result is None or not result.solved:
            return np.inf
        return float(0.5 * np.sum(self.solver.summaries.excess(result.misses) ** 2))

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        designs, total = self.solver.sample(steps, effort, rng), BURN_IN + effort * steps
        cooling = np.geomspace(*SOFTNESS, BURN_IN // 2)
        design, shifts = designs.one(0), self.shifts(1, rng)[0]
        normals = rng.standard_normal(designs.fits.sample_sizes.max())
        current: CompletedDesign | None = None
        angle, accepted, states = 0.5, 0, []
        for step in range(total):
            check_stop()
            new_design, new_shifts, new_normals, choice = design, shifts, normals, rng.random()
            turning = (
                choice > DESIGN_MOVES + SHARE_MOVES * self.solver.nominal.noise.infers_fraction
            )
            if turning:
                fresh = rng.standard_normal(len(normals))
                new_normals = np.cos(angle) * normals + np.sin(angle) * fresh
            elif choice < DESIGN_MOVES:
                new_design = designs.one(int(rng.integers(len(designs))))
                new_shifts = self.shifts(1, rng)[0]
            else:
                noise_fraction = design.noise_fraction + 0.1 * angle * rng.standard_normal()
                new_design = design._replace(noise_fraction=abs(1 - abs(1 - noise_fraction)))
            near = current.correction if current else None
            new = self.completed(new_design, new_shifts, new_normals[: len(new_design.x)], near)
            softness = cooling[min(step, len(cooling) - 1)]
            accept = self._penalty(new) < self._penalty(current) - softness**2 * np.log(
                rng.random()
            )
            if accept:
                current, design, shifts, normals = new, new_design, new_shifts, new_normals
                accepted += 1
            if turning and current and step < BURN_IN:
                angle = min(angle * np.exp(0.1 * (accept - ACCEPTANCE)), np.pi / 2)
            if current and step >= BURN_IN:
                states.append(current.set)
        if not states:
            raise SamplingError("A chain found no data set that gives the published numbers.")
        kept = [states[index] for index in thinned(len(states), sets)]
        return SamplerOutput(kept, None, ChainRecord(acceptance=accepted / total, steered=True))
