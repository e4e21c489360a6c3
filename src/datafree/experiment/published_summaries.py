"""An experiment's published numbers together, and how near to them is near enough."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import FIT_LIMIT, POSTERIOR_LIMIT, Estimate, Quantile, Summary
from datafree.experiment.statistics import Statistic
from datafree.support.arrays import Flags, Floats, Ints

LOCATION_LIMIT = 0.15  # standard errors
# A table has more values than the model has parameters, and they are often read off a plot.
TABLE_LOCATION_LIMIT = 0.5
# Where a table has more values than the model has parameters, each is good to about this many
# standard errors, however many digits it has.
READING_ERROR = 0.1
COUNTLESS = 10**12  # points, with which Student's t is normal


class SparseMap(NamedTuple):
    """A sparse linear map from the estimates to one number for each of some quantities."""

    quantities: Ints
    rows: Ints  # (quantities, most terms)
    coefficients: Floats

    @classmethod
    def of(cls, terms: dict[int, tuple[list[int], Floats]]) -> "SparseMap":
        shape = len(terms), max((len(rows) for rows, _ in terms.values()), default=0)
        result = cls(np.array(list(terms), int), np.zeros(shape, int), np.zeros(shape))
        for index, (rows, coefficients) in enumerate(terms.values()):
            result.rows[index, : len(rows)] = rows
            result.coefficients[index, : len(rows)] = coefficients
        return result

    def __call__(self, values: Floats) -> Floats:
        return (values[..., self.rows] * self.coefficients).sum(axis=-1)

    def largest(self, roundings: Floats) -> Floats:
        """How far the result can move within these roundings."""
        return (roundings[self.rows] * np.abs(self.coefficients)).sum(axis=-1)


class EstimateMaps(NamedTuple):
    """How a linear model's centres and standard errors follow from the estimates, at one N."""

    multipliers: Floats
    centres: SparseMap
    errors: SparseMap


def _maps(estimates: Sequence[Estimate], points: int, p: int) -> EstimateMaps:
    multipliers = np.array([row.multiplier(points, p) for row in estimates])
    centres, errors = {}, {}
    for quantity, group in groupby(range(len(estimates)), lambda k: estimates[k].quantity):
        rows = list(group)
        own, identity = multipliers[rows], np.eye(len(rows))
        is_bar = np.array([estimates[k].is_bar for k in rows])
        middle, ends = np.flatnonzero(~is_bar & (own == 0)), np.flatnonzero(~is_bar & (own != 0))
        ways = list(identity[is_bar] / own[is_bar, None])
        if len(ends):
            used = ends if len(ends) > 1 else np.append(ends, middle[:1])
            spread = own[used] - own[used].mean()
            ways.append(spread @ identity[used] / (spread @ spread))
        if len(middle):
            centres[quantity] = rows, identity[middle[0]]
        else:
            centres[quantity] = rows, identity[ends].mean(axis=0) - own[ends].mean() * ways[-1]
        if ways:
            errors[quantity] = rows, np.mean(ways, axis=0)
    return EstimateMaps(multipliers, SparseMap.of(centres), SparseMap.of(errors))


@dataclass(frozen=True)
class PublishedSummaries:
    """A *condition* is what a design must meet: a quantity's standard error, or a statistic."""

    estimates: list[Estimate]
    statistics: list[Statistic]
    p: int
    first_row: int  # the first quantity that is a table's row
    typical_points: int
    is_student: bool = True  # whether the bars allow for a fitted σ
    _known_maps: dict[int, EstimateMaps] = field(default_factory=dict, init=False, repr=False)

    @property
    def rows(self) -> list[Summary]:
        return [*self.estimates, *self.statistics]

    @property
    def are_of_posterior(self) -> bool:
        """Whether any number takes more than a least-squares fit to compute."""
        return any(row.is_of_posterior for row in self.estimates)

    @cached_property
    def published(self) -> Floats:
        return np.array([row.published for row in self.rows])

    @cached_property
    def roundings(self) -> Floats:
        return np.array([row.rounding for row in self.rows])

    @cached_property
    def value_roundings(self) -> Floats:
        """(p,): how far each fitted value may lie from the printed one."""
        roundings = np.zeros(self.p)
        for row in self.estimates:
            if row.name == "value" and row.quantity < self.p:
                roundings[row.quantity] = row.rounding
        return roundings

    def maps(self, points: int | None = None) -> EstimateMaps:
        points = (points or self.typical_points) if self.is_student else COUNTLESS
        if points not in self._known_maps:
            self._known_maps[points] = _maps(self.estimates, points, self.p)
        return self._known_maps[points]

    @cached_property
    def anchors(self) -> Floats:
        """Each statistic on its scale. One that was printed as an extreme, R² = 1, lies inside."""
        anchors = []
        for row in self.statistics:
            near = (row.scaled(row.published + share * row.rounding) for share in (0, -0.5, 0.5))
            anchors.append(next(value for value in near if np.isfinite(value)))
        return np.array(anchors)

    def aims(self, points: int) -> Floats:
        """(conditions,): the published numbers, on the scales of `kernels.design_penalty`."""
        return np.append(np.log(self.maps(points).errors(self.published)), self.anchors)

    def misses(self, achieved: Floats, points: int) -> Floats:
        """(conditions,): one data set's numbers on those scales, less the published ones."""
        own = zip(self.statistics, achieved[len(self.estimates) :], strict=True)
        errors = np.log(np.maximum(self.maps(points).errors(achieved), 1e-300))
        return np.append(errors, [row.scaled(value) for row, value in own]) - self.aims(points)

    @cached_property
    def intervals(self) -> Floats:
        """(2, conditions): the misses that rounding explains."""
        errors = self.maps().errors
        shares = np.minimum(errors.largest(self.roundings) / errors(self.published), 1.0)
        bars = np.column_stack([1 - shares, 1 + shares])
        for ends, (first, *_) in zip(bars, self.involved, strict=False):
            ends[:] = getattr(self.estimates[first], "limits", None) or ends
        own = [
            sorted(row.scaled(row.published + sign * row.rounding) - anchor for sign in (-1, 1))
            for row, anchor in zip(self.statistics, self.anchors, strict=True)
        ]
        with np.errstate(divide="ignore"):
            return np.vstack([np.log(bars), np.reshape(own, (-1, 2))]).T

    @cached_property
    def involved(self) -> list[Ints]:
        """For each condition, the summaries behind it."""
        errors = self.maps().errors
        rows = [own[used != 0] for own, used in zip(errors.rows, errors.coefficients, strict=True)]
        return rows + list(np.arange(len(self.estimates), len(self.published))[:, None])

    @cached_property
    def limits(self) -> Floats:
        of_posterior = [getattr(row, "is_of_posterior", False) for row in self.rows]
        return np.array(
            [POSTERIOR_LIMIT if of_posterior[k[0]] else FIT_LIMIT for k in self.involved]
        )

    def excess(self, misses: Floats) -> Floats:
        """(…, conditions): how far misses lie outside the rounding."""
        nearest = np.clip(misses, *self.intervals)  # Both are infinite for R² = 1.
        return np.subtract(misses, nearest, out=np.zeros_like(nearest), where=misses != nearest)

    def missed(self, misses: Floats, allowance: float | Floats = 0.0) -> Flags:
        """(conditions,): those whose mean `misses` are beyond their limits."""
        return np.abs(self.excess(misses)) > self.limits + allowance

    def off_centre(self, achieved: Floats, errors: Floats, allowance: float = 0.0) -> Flags:
        """(summaries,): the values and quantiles that `achieved` (sets, summaries) misses.

        `errors` holds each quantity's standard error, and `allowance` is in thirds of that.
        """
        maps, result = self.maps(), np.zeros(len(self.published), bool)
        of_centre = dict(
            zip(maps.centres.quantities, maps.centres.largest(self.roundings), strict=True)
        )
        misses, scatters = np.abs(achieved.mean(axis=0) - self.published), achieved.std(axis=0)
        for k, (row, multiplier) in enumerate(zip(self.estimates, maps.multipliers, strict=True)):
            limit = TABLE_LOCATION_LIMIT if row.quantity >= self.first_row else LOCATION_LIMIT
            room = (limit + 3 * allowance) * errors[row.quantity] * max(1, abs(multiplier) / 1.645)
            # Where more values are printed than there are parameters, they share their roundings.
            room += 2 * of_centre[row.quantity]
            if isinstance(row, Quantile) and multiplier:
                room += 2 * row.rounding + 3 * scatters[k]  # Chance in the residuals skews it.
            result[k] = not row.is_bar and misses[k] > room
        return result

    def conflicts(
        self, achieved: Floats, points: Ints, errors: Floats, allowance: float | Floats = 0.0
    ) -> Flags:
        """(summaries,): those that the data sets miss on average. `allowance` widens each limit."""
        misses = np.mean([self.misses(*pair) for pair in zip(achieved, points, strict=True)], 0)
        result = self.off_centre(achieved, errors, float(np.min(allowance)))
        for condition in np.flatnonzero(self.missed(misses, allowance)):
            result[self.involved[condition]] = True
        return result
