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

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from datafree.experiment.criteria import READING_ERROR
from datafree.experiment.nominal import Nominal
from datafree.experiment.records import Experiment, Scales
from datafree.inference.data_sets import DataSet, Fits, Sample, Sampler, SamplingError, example
from datafree.inference.designs import Design, Designs, DesignSpace
from datafree.inference.inner import Inner
from datafree.inference.measures import Measures
from datafree.inference.ordinary import Surprise
from datafree.inference.tempering import thinned
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints
from datafree.support.parallel import check_stop
from datafree.support.randomness import StratifiedDraws, stream

MOST_CORRECTIONS = 12
# Solved means: the value within this many standard errors in every direction, the ridge's narrow
# one included, and the bars' overall size within this share.
VALUE_SOLVED = 0.03
SIZE_SOLVED = 0.003


class Completed(NamedTuple):
    set: DataSet
    solved: bool
    misses: Floats  # (conditions,)
    correction: Floats  # (p + 1,): b, and the change to ln s


@dataclass(frozen=True)
class PredictiveSampler(Sampler):
    space: DesignSpace[Nominal]
    measures: Measures
    centre_offsets: Floats  # (located quantities,): how far the published centres lie off the fit

    @property
    def allowance(self) -> Floats:
        return self.space.scatters

    def surprise(self) -> Surprise:
        return self.space.ordinary().surprise()

    @property
    def posteriors_differ(self) -> bool:
        located = self.space.criteria.maps().centres.quantities
        return bool((self._roundings > self.measures.errors[located]).any())

    @cached_property
    def _roundings(self) -> Floats:
        criteria = self.space.criteria
        return criteria.maps().centres.largest(criteria.roundings)

    def _steering(self, slopes: Floats) -> Floats:
        """(p, located quantities): the change of parameters that best makes up given misses."""
        located = self.space.criteria.maps().centres.quantities
        scales = np.hypot(
            self._roundings / np.sqrt(3), READING_ERROR * self.measures.errors[located]
        )
        response = slopes[located] @ self.space.nominal.unit_root / scales[:, None]
        return self.space.nominal.unit_root @ np.linalg.pinv(response, 1e-13) / scales

    @cached_property
    def _nominal_steering(self) -> Floats:
        nominal = self.space.nominal
        return self._steering(nominal.quantities.tangents(nominal.theta)[:, 1:])

    def unrounded(self, points: int, shifts: Floats) -> tuple[Floats, Floats]:
        """The fit if each centre was rounded by its `shifts` (±1), and the centres that it has."""
        criteria, nominal, inner = self.space.criteria, self.space.nominal, self.measures.inner
        centres, theta = criteria.maps(points).centres, nominal.theta
        aims = centres(criteria.published) + shifts * self._roundings - self.centre_offsets
        values = nominal.quantities.values(theta[:, None])[centres.quantities, 0]
        for _ in range(1 if len(aims) == len(theta) else 3):
            theta = theta + self._nominal_steering @ (aims - values)
            theta = np.clip(theta, inner.low[: inner.p], inner.high[: inner.p])
            values = nominal.quantities.values(theta[:, None])[centres.quantities, 0]
        return theta, values + self.centre_offsets

    def completed(
        self, design: Design, shifts: Floats, normal: Floats, correction: Floats | None = None
    ) -> Completed | None:
        """A design with outputs, whose residuals take their direction from `normal`.

        None if the model cannot be fitted to them.
        """
        space, criteria, nominal = self.space, self.space.criteria, self.space.nominal
        theta, aims = self.unrounded(design.points, shifts)
        p, kept = len(theta), len(space.kept_y)
        x = np.vstack([space.kept_x, design.x])
        terms = nominal.model.gradient(x, theta)
        f, roots = terms[:, 0], design.root_weights
        widths = nominal.noise.widths(f, design.share) / roots
        rows = terms[:, 1:] @ nominal.unit_root / widths[:, None]
        if not np.isfinite(rows).all():
            return None
        surviving = (space.kept_y - f[:kept]) / widths[:kept]
        gram, (span, upper) = rows.T @ rows, np.linalg.qr(rows[kept:])
        direction = normal - span @ (span.T @ normal)
        direction /= np.linalg.norm(direction)
        start = np.append(theta, np.full(len(nominal.start) - p, _logit(design.share)))

        correction = np.zeros(p + 1) if correction is None else correction
        maps = criteria.maps(design.points)
        bars = slice(len(maps.errors.quantities))
        within = design.misses - criteria.excess(design.misses)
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
            result = self.measures.estimates(data, design.share, start)
            if np.isnan(result.log_likelihood) or not (maps.errors(result.achieved) > 0).all():
                return None
            solved = not criteria.are_of_posterior
            if solved:
                break
            sizes = np.log(maps.errors(result.achieved)) - criteria.aims(design.points)[bars]
            too_large = float(np.mean(sizes - within[bars])) if len(sizes) else 0.0
            change = self._nominal_steering @ (aims - maps.centres(result.achieved))
            move = np.linalg.solve(nominal.unit_root, change)
            solved = (
                move @ gram @ move < (VALUE_SOLVED * noise) ** 2 and abs(too_large) < SIZE_SOLVED
            )
            if solved:
                break
            trial = correction + np.append(move, -np.clip(too_large, -0.5, 0.5))

        achieved = np.append(result.achieved, self.measures.statistics(data, design.share, start))
        found = DataSet(data, design.points, design.share, achieved, start)
        return Completed(found, solved, criteria.misses(achieved, design.points), correction)

    def shifts(self, sets: int, rng: np.random.Generator) -> Floats:
        """(sets, located quantities): where each centre lay within its last digit, as ±1."""
        return np.column_stack(
            [2 * StratifiedDraws(rng, sets).uniform() - 1 for _ in self._roundings]
        )

    def complete(
        self, designs: Designs, sets: int, rng: np.random.Generator, rounded: bool = True
    ) -> list[tuple[Design, Completed]]:
        """Those of about `sets` designs that could be fitted: the solved ones, if most are."""
        chosen, found = _representatives(designs.fits, self.space.nominal.unit_root, sets), []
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

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        designs = self.space.sample(steps, effort, rng)
        found = [result for _, result in self.complete(designs, sets, rng)]
        solved = sum(result.solved for result in found) / min(sets, len(designs))
        record = {"acceptance": solved, "design_stages": designs.stages}
        return Sample([result.set for result in found], designs.fits, record)


def _logit(share: float) -> float:
    share = min(max(share, 0.02), 0.98)
    return float(np.log(share / (1 - share)))


def _representatives(fits: Fits, unit_root: Floats, count: int) -> Ints:
    """Designs whose bands' mean widths are spread as all the designs' are, in their own order."""
    order = np.argsort(np.linalg.norm(np.linalg.inv(unit_root) @ fits.roots, axis=(1, 2)))
    return np.sort(order[thinned(len(order), count)])


BURN_IN = 400
# The softness on ln(bar) falls from the first of these to the second during burn-in.
SOFTNESS = (0.05, 0.006)
ACCEPTANCE = 0.3
# The shares of the steps that try another design, and another share of the noise.
DESIGN_MOVES, SHARE_MOVES = 0.1, 0.2


class SteeredSampler(PredictiveSampler):
    def _penalty(self, result: Completed | None) -> float:
        if result is None or not result.solved:
            return np.inf
        return float(0.5 * np.sum(self.space.criteria.excess(result.misses) ** 2))

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        designs, total = self.space.sample(steps, effort, rng), BURN_IN + effort * steps
        cooling = np.geomspace(*SOFTNESS, BURN_IN // 2)
        design, shifts = designs.one(0), self.shifts(1, rng)[0]
        normals = rng.standard_normal(designs.fits.counts.max())
        current: Completed | None = None
        angle, accepted, states = 0.5, 0, []
        for step in range(total):
            check_stop()
            new_design, new_shifts, new_normals, choice = design, shifts, normals, rng.random()
            turning = choice > DESIGN_MOVES + SHARE_MOVES * self.space.nominal.noise.infers_share
            if turning:
                fresh = rng.standard_normal(len(normals))
                new_normals = np.cos(angle) * normals + np.sin(angle) * fresh
            elif choice < DESIGN_MOVES:
                new_design = designs.one(int(rng.integers(len(designs))))
                new_shifts = self.shifts(1, rng)[0]
            else:
                share = design.share + 0.1 * angle * rng.standard_normal()
                new_design = design._replace(share=abs(1 - abs(1 - share)))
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
        return Sample(kept, None, {"acceptance": accepted / total, "steered": 1.0})


CALIBRATIONS = 3
UNROUNDED_FITS = 6
PILOT_DESIGNS, PILOT_SETS = 64, 24
# The residuals are steered if a bar is missed by more than the first of these in its logarithm and
# less than the second, and if chance in the residuals moves a bar by the third.
STEERED_MISS = (0.02, 0.3)
LEAST_LEVERAGE = 0.003


class Pilot(NamedTuple):
    sampler: PredictiveSampler
    sets: list[DataSet]


def design_space(experiment: Experiment, nominal: Nominal, noise: float) -> DesignSpace[Nominal]:
    """`noise` is a typical σ."""
    criteria, surviving, layout = experiment.criteria, experiment.surviving, experiment.layout
    scatters = np.zeros(criteria.intervals.shape[1])
    if criteria.statistics:
        x = layout.even(experiment.counts.median)
        terms = nominal.model.gradient(x, nominal.theta)
        roots = 1 / nominal.widths(x, terms[:, 0])
        own = [row.scatter(terms[:, 0], terms[:, 1:], roots, noise) for row in criteria.statistics]
        scatters[-len(own) :] = own
    space = DesignSpace(
        nominal,
        layout.with_loose_ends() if len(surviving.y) else layout,
        criteria,
        experiment.counts,
        experiment.lost_settings(),
        *surviving,
        np.zeros(len(scatters)),
        scatters,
    )
    signs = stream(0, "signs").choice([-1.0, 1.0], (UNROUNDED_FITS, criteria.p))
    unrounded = nominal.theta + signs * criteria.value_roundings
    return space.allowing_for([replace(nominal, theta=theta) for theta in unrounded]).tuned()


def _curved(inner: Inner, experiment: Experiment, nominal: Nominal, noise: float) -> Inner:
    from datafree.inference.measures import with_curvature

    x = experiment.layout.even(experiment.counts.median)
    return with_curvature(
        replace(inner, start=nominal.start), example(nominal, x, noise, stream(0, "bend"))
    )


def _calibrated(sampler: PredictiveSampler, rng: np.random.Generator) -> tuple[Pilot, Floats]:
    """One round: linearise at the trial data sets' fit, and measure what that leaves out.

    A posterior's mean is not the best fit, nor its width quite the linearised one. Also returns
    each trial data set's misses beyond those of its design.
    """
    space, inner, criteria = sampler.space, sampler.measures.inner, sampler.space.criteria
    designs = space.sample(PILOT_DESIGNS, 1, rng)
    pairs = sampler.complete(designs, PILOT_SETS, rng, rounded=False)
    sets = [result.set for _, result in pairs]
    bars = slice(len(criteria.maps().errors.quantities))
    leftovers = np.array([(result.misses - design.misses)[bars] for design, result in pairs])
    offsets = space.offsets.copy()
    offsets[bars] += leftovers.mean(axis=0) - np.mean([each.correction[-1] for _, each in pairs])

    fits = np.array([inner.least_squares(one.data, one.share, one.start).theta for one in sets])
    fits = fits[:, : inner.p]
    # The median of each coordinate can leave a narrow ridge; the fit nearest to it cannot.
    distances = ((fits - np.median(fits, axis=0)) / sampler.measures.errors[: inner.p]) ** 2
    nominal = replace(space.nominal, theta=fits[distances.sum(axis=1).argmin()])
    centres = criteria.maps().centres
    reached = np.mean([criteria.maps(len(one.data.y)).centres(one.achieved) for one in sets], 0)
    off_fit = reached - nominal.quantities.values(nominal.theta[:, None])[centres.quantities, 0]
    moved = replace(space, nominal=nominal, offsets=offsets)
    return Pilot(replace(sampler, space=moved, centre_offsets=off_fit), sets), leftovers


def predictive_pilot(
    experiment: Experiment, nominal: Nominal, inner: Inner, typical: Scales
) -> Pilot:
    criteria, rng = experiment.criteria, stream(experiment.study.seed, "pilot")
    measures = Measures(inner, nominal.quantities, criteria, typical.errors)
    space = design_space(experiment, nominal, typical.noise)
    sampler = PredictiveSampler(space, measures, np.zeros(len(criteria.maps().centres.quantities)))
    if not criteria.are_of_posterior:
        return Pilot(sampler, [])

    for _ in range(CALIBRATIONS):
        inner = _curved(inner, experiment, sampler.space.nominal, typical.noise)
        measures = replace(measures, inner=inner)
        (sampler, sets), leftovers = _calibrated(replace(sampler, measures=measures), rng)
    misses = np.array([criteria.misses(one.achieved, len(one.data.y)) for one in sets])
    # Each data set should give the bars, and not only their average.
    worst = (np.abs(criteria.excess(misses)).mean(axis=0) - space.scatters).max()
    leverage = leftovers.std(axis=0).max(initial=0.0)
    if STEERED_MISS[0] < worst < STEERED_MISS[1] and leverage > LEAST_LEVERAGE:
        sampler = SteeredSampler(sampler.space, sampler.measures, sampler.centre_offsets)
    return Pilot(sampler, sets)
