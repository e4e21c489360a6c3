"""An experiment's published numbers together, and how closely data sets must reproduce them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import FIT_LIMIT, POSTERIOR_LIMIT, Estimate, Quantile, Summary
from datafree.experiment.statistics import Statistic
from datafree.support.arrays import Flags, Floats, Ints

# How many standard errors the data sets may miss a value or a quantile by, beyond its rounding.
LOCATION_LIMIT = 0.15
# A table's limit is looser: it has more values than the model has parameters, often off a plot.
TABLE_LOCATION_LIMIT = 0.5
# Where a table has more values than the model has parameters, each is good to about this many
# standard errors, however many digits it has.
READING_ERROR = 0.1
INFINITE_SAMPLE = 10**12  # a sample size at which Student's t is normal


class SparseMap(NamedTuple):
    """A sparse linear map from the estimates to one number for each of some quantities."""

    quantities: Ints
    rows: Ints  # (quantities, most terms): indices into the estimates
    coefficients: Floats  # of those estimates, padded with zeros

    @classmethod
    def of(cls, terms: dict[int, tuple[list[int], Floats]]) -> "SparseMap":
        """Build a linear map from the published estimates to one number for each quantity.

        That number is its fitted value or its standard error. For each quantity, `terms` holds the
        indices of the estimates that are combined, and their coefficients.
        """
        shape = len(terms), max((len(rows) for rows, _ in terms.values()), default=0)
        result = cls(np.array(list(terms), int), np.zeros(shape, int), np.zeros(shape))
        for index, (rows, coefficients) in enumerate(terms.values()):
            result.rows[index, : len(rows)] = rows
            result.coefficients[index, : len(rows)] = coefficients
        return result

    def __call__(self, values: Floats) -> Floats:
        """Combine the estimates linearly into each quantity's fitted value or standard error.

        `values` is (…, estimates), and the result is (…, quantities).
        """
        return (values[..., self.rows] * self.coefficients).sum(axis=-1)

    def largest(self, roundings: Floats) -> Floats:
        """The most that rounding can change each quantity's fitted value or standard error.

        The map computes those linearly from the published estimates, which have these `roundings`.
        """
        return (roundings[self.rows] * np.abs(self.coefficients)).sum(axis=-1)


class EstimateMaps(NamedTuple):
    """The linear maps from the estimates to each quantity's fitted value and standard error.

    They hold for a linear model, at one sample size.
    """

    multipliers: Floats  # (estimates,): each one's `Estimate.multiplier`
    centres: SparseMap
    errors: SparseMap


def _estimate_maps(estimates: Sequence[Estimate], points: int, p: int) -> EstimateMaps:
    """Find the linear maps from the estimates to the quantities' fitted values and standard errors.

    In a linear model, an estimate with the multiplier m is

        m · SE                 if it is a bar,
        fitted value + m · SE  if it is a value or a quantile.

    So each bar gives SE by division, and the quantiles together give it as their least-squares
    slope on m. The map takes the mean of those. The fitted value is the first value or median, or
    else the quantiles' intercept.

    Args:
        estimates: The published estimates, with those of one quantity next to each other.
        points: The number of points, on which the multipliers depend.
        p: The number of fitted parameters.
    """
    multipliers = np.array([row.multiplier(points, p) for row in estimates])
    centres, errors = {}, {}
    for quantity, group in groupby(range(len(estimates)), lambda k: estimates[k].quantity):
        rows = list(group)
        own, identity = multipliers[rows], np.eye(len(rows))
        is_bar = np.array([estimates[k].is_bar for k in rows])
        middle, ends = np.flatnonzero(~is_bar & (own == 0)), np.flatnonzero(~is_bar & (own != 0))
        error_estimators = list(identity[is_bar] / own[is_bar, None])
        if len(ends):
            used = ends if len(ends) > 1 else np.append(ends, middle[:1])
            spread = own[used] - own[used].mean()
            error_estimators.append(spread @ identity[used] / (spread @ spread))
        if len(middle):
            centres[quantity] = rows, identity[middle[0]]
        else:
            shift = own[ends].mean() * error_estimators[-1]
            centres[quantity] = rows, identity[ends].mean(axis=0) - shift
        if error_estimators:
            errors[quantity] = rows, np.mean(error_estimators, axis=0)
    return EstimateMaps(multipliers, SparseMap.of(centres), SparseMap.of(errors))


@dataclass(frozen=True)
class PublishedSummaries:
    """All of an experiment's published numbers, and the matching conditions that they set.

    The summaries are the estimates and then the statistics. The conditions are the logarithm of
    each standard error that the estimates imply, and then each statistic on its `scaled` scale.
    """

    estimates: list[Estimate]
    statistics: list[Statistic]
    p: int  # the number of fitted parameters
    first_row: int  # the first quantity that is a table's row
    typical_points: int  # the number of points to presume, where none is given
    is_student: bool = True  # whether the bars allow for a fitted σ
    _known_maps: dict[int, EstimateMaps] = field(default_factory=dict, init=False, repr=False)

    @property
    def rows(self) -> list[Summary]:
        """Every summary: the estimates, and then the statistics."""
        return [*self.estimates, *self.statistics]

    @cached_property
    def are_of_posterior(self) -> bool:
        """Whether any estimate describes a posterior, so that a best fit alone cannot give it."""
        return any(row.is_of_posterior for row in self.estimates)

    @cached_property
    def published(self) -> Floats:
        """The published value of every summary, on the scale that the solvers work with."""
        return np.array([row.published for row in self.rows])

    @cached_property
    def roundings(self) -> Floats:
        return np.array([row.rounding for row in self.rows])

    @cached_property
    def value_roundings(self) -> Floats:
        """How far each parameter's fitted value may lie from the printed one, (p,)."""
        roundings = np.zeros(self.p)
        for row in self.estimates:
            if row.name == "value" and row.quantity < self.p:
                roundings[row.quantity] = row.rounding
        return roundings

    def maps(self, points: int | None = None) -> EstimateMaps:
        """The linear maps that turn published estimates into fitted values and standard errors.

        They depend on the sample size `points` through Student's t, and are cached for each size.
        The default is the typical size.
        """
        points = (points or self.typical_points) if self.is_student else INFINITE_SAMPLE
        if points not in self._known_maps:
            self._known_maps[points] = _estimate_maps(self.estimates, points, self.p)
        return self._known_maps[points]

    @cached_property
    def anchors(self) -> Floats:
        """Each published statistic on the scale on which designs must match it, always finite.

        One that was printed as an extreme, such as R² = 1, is moved inside by half of its rounding.
        """
        anchors = []
        for row in self.statistics:
            near = (row.scaled(row.published + step * row.rounding) for step in (0, -0.5, 0.5))
            anchors.append(next(value for value in near if np.isfinite(value)))
        return np.array(anchors)

    def aims(self, points: int) -> Floats:
        """The published value of each matching condition, for a data set of so many `points`.

        These are ln(standard error) for each quantity that has one, and then each statistic on the
        scale on which it is matched.
        """
        return np.append(np.log(self.maps(points).errors(self.published)), self.anchors)

    def misses(self, achieved: Floats, points: Ints) -> Floats:
        """Each data set's miss of each matching condition: its own number less the published one.

        Args:
            achieved: Each data set's value of every summary, (data sets, summaries).
            points: Each data set's number of points.
        """
        bars = len(self.maps().errors.quantities)
        result = np.empty((len(achieved), bars + len(self.statistics)))
        for k, row in enumerate(self.statistics):
            result[:, bars + k] = list(map(row.scaled, achieved[:, len(self.estimates) + k]))
        for size in np.unique(points):
            own = points == size
            result[own, :bars] = np.log(np.maximum(self.maps(size).errors(achieved[own]), 1e-300))
            result[own] -= self.aims(size)
        return result

    @cached_property
    def intervals(self) -> Floats:
        """The least and greatest miss of each matching condition that rounding alone can explain.

        The shape is (2, conditions).
        """
        errors = self.maps().errors
        relative = np.minimum(errors.largest(self.roundings) / errors(self.published), 1.0)
        bars = np.column_stack([1 - relative, 1 + relative])
        for ends, (first, *_) in zip(bars, self.involved, strict=False):
            ends[:] = getattr(self.estimates[first], "limits", None) or ends
        statistics = [
            sorted(row.scaled(row.published + sign * row.rounding) - anchor for sign in (-1, 1))
            for row, anchor in zip(self.statistics, self.anchors, strict=True)
        ]
        with np.errstate(divide="ignore"):
            return np.vstack([np.log(bars), np.reshape(statistics, (-1, 2))]).T

    @cached_property
    def involved(self) -> list[Ints]:
        """The indices of the summaries that each matching condition is computed from."""
        errors = self.maps().errors
        rows = [own[used != 0] for own, used in zip(errors.rows, errors.coefficients, strict=True)]
        return rows + list(np.arange(len(self.estimates), len(self.published))[:, None])

    @cached_property
    def limits(self) -> Floats:
        """How far beyond its rounding each matching condition may be missed, on average."""
        of_posterior = [getattr(row, "is_of_posterior", False) for row in self.rows]
        return np.array(
            [POSTERIOR_LIMIT if of_posterior[k[0]] else FIT_LIMIT for k in self.involved]
        )

    def excess(self, misses: Floats) -> Floats:
        """How far `misses` (…, conditions) lie outside what rounding explains, with their signs."""
        nearest = np.clip(misses, *self.intervals)  # Both are infinite for R² = 1.
        return np.subtract(misses, nearest, out=np.zeros_like(nearest), where=misses != nearest)

    def missed(self, misses: Floats, allowance: float | Floats = 0.0) -> Flags:
        """Flag the matching conditions that are missed by more than can be tolerated.

        Beyond its rounding, a condition may be missed by its usual limit plus `allowance`.
        """
        return np.abs(self.excess(misses)) > self.limits + allowance

    def off_centre(self, achieved: Floats, errors: Floats, allowance: float = 0.0) -> Flags:
        """Flag the published values and quantiles that the sampled data sets miss on average.

        Bars and statistics are checked elsewhere, and are never flagged here.

        Args:
            achieved: Each data set's value of every summary, (data sets, summaries).
            errors: Each quantity's standard error, which is the unit of the limits.
            allowance: Widens each limit by three times so many standard errors.
        """
        maps, result = self.maps(), np.zeros(len(self.published), bool)
        of_centre = dict(
            zip(maps.centres.quantities, maps.centres.largest(self.roundings), strict=True)
        )
        misses, scatters = np.abs(achieved.mean(axis=0) - self.published), achieved.std(axis=0)
        for k, (row, multiplier) in enumerate(zip(self.estimates, maps.multipliers, strict=True)):
            limit = TABLE_LOCATION_LIMIT if row.quantity >= self.first_row else LOCATION_LIMIT
            room = (limit + 3 * allowance) * errors[row.quantity] * max(1, abs(multiplier) / 1.645)
            # Where more values are printed than there are parameters, their roundings interact.
            room += 2 * of_centre[row.quantity]
            if isinstance(row, Quantile) and multiplier:
                room += 2 * row.rounding + 3 * scatters[k]  # Chance in the residuals skews it.
            result[k] = not row.is_bar and misses[k] > room
        return result

    def conflicts(
        self, achieved: Floats, points: Ints, errors: Floats, allowance: float | Floats = 0.0
    ) -> Flags:
        """Flag the published summaries that the sampled data sets fail to reproduce on average.

        A summary may be missed by its rounding plus a tolerance. The verdict rests on these flags.

        Args:
            achieved: Each data set's value of every summary, (data sets, summaries).
            points: Each data set's number of points.
            errors: Each quantity's standard error.
            allowance: Widens the limits: one number, or one for each matching condition.
        """
        misses = self.misses(achieved, points).mean(axis=0)
        result = self.off_centre(achieved, errors, float(np.min(allowance)))
        for condition in np.flatnonzero(self.missed(misses, allowance)):
            result[self.involved[condition]] = True
        return result
