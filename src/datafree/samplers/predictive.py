"""The default method: data sets drawn with the predictive weight, given the published numbers.

The weight of a data set is the chance of drawing it, under flat priors on the parameters and ln σ.
Write its residuals about a curve as J·b + r, with r orthogonal to J. The direction of r is then
uniform, b sets the fit's values, and |r| and the design set its bars. So `samplers.designs` draws
the design and |r|, the values are drawn within their last digits, and r gets a random direction.
That is exact for a least-squares fit. For a posterior's summaries, b and |r| are then corrected.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.kernels.likelihood import Data
from datafree.posterior.measures import Measures
from datafree.randomness import Choices
from datafree.samplers.data_sets import DataSet, Fits, Sample, Sampler, SamplingError
from datafree.samplers.designs import Design, Designs, DesignSpace
from datafree.tempering import thinned
from datafree.threads import check_stop

MOST_CORRECTIONS = 12
# Solved means: the value within this many standard errors in every direction, the ridge's narrow
# one included, and the bars' overall size within this share.
VALUE_SOLVED = 0.03
SIZE_SOLVED = 0.003
# Where a table has more values than the model has parameters, each is good to about this many
# standard errors, however many digits it has.
READING_ERROR = 0.1


class Completed(NamedTuple):
    set: DataSet
    solved: bool
    misses: Floats  # (conditions,)
    correction: Floats  # (p + 1,): b, and the change to ln s


@dataclass(frozen=True)
class PredictiveSampler(Sampler):
    space: DesignSpace
    measures: Measures
    centre_offsets: Floats  # (located quantities,): how far the published centres lie off the fit

    @property
    def allowance(self) -> Floats:
        return self.space.blurs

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
            if np.isnan(result.peak) or not (maps.errors(result.achieved) > 0).all():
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
        return np.column_stack([2 * Choices(rng, sets).shares() - 1 for _ in self._roundings])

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
