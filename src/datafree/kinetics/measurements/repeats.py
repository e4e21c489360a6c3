"""Finding measurements that were printed in more than one series, so that they count once."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from datafree.kinetics.measurements.series import Measurements, Point, Series


@dataclass(frozen=True)
class ReprintTolerances:
    """How far a reprinted point may stray from its first print, and still be the same point."""

    # Papers round temperatures to the kelvin.
    kelvin: float = 0.501
    # They restate pressures and mixtures. These two are relative.
    pressure: float = 0.2
    amount: float = 0.02
    # The rounding of a value counts up to this fraction of it, however few digits it has.
    value: float = 0.03
    # The time or residence time of a mole fraction, relative. A profile's rows lie close.
    time: float = 1e-6
    # Fewer values than this may agree after rounding by chance.
    fewest_alike: int = 3


REPRINT = ReprintTolerances()


def _near(first: float, second: float, fraction: float) -> bool:
    """Whether two positive numbers differ by at most `fraction` of the larger."""
    return abs(first - second) <= fraction * max(first, second)


def _rounding(value: float) -> float:
    """The rounding of a printed value: half a unit in its last non-zero digit, and at most 3%."""
    exponent = int(Decimal(f"{value:.10g}").normalize().as_tuple().exponent)
    return min(0.501 * 10.0**exponent, REPRINT.value * value)


def _same_conditions(first: Point, second: Point) -> bool:
    """Whether two points have nearly the same pressure and mixture."""
    return (
        _near(first.reacting_state[1], second.reacting_state[1], REPRINT.pressure)
        and first.mixture.keys() == second.mixture.keys()
        and all(_near(x, second.mixture[name], REPRINT.amount) for name, x in first.mixture.items())
    )


def _observed(series: Series) -> tuple[str, str, bool]:
    """What a series measures: its quantity, its species, and whether its reactor is stirred."""
    first = series.points[0]
    return series.quantity, first.species, first.apparatus.reactor == "stirred"


def _pairs(series: Series, earlier: Series) -> list[list[int]]:
    """The pairs of indices of points in two series that have the same temperature and time."""
    both = series.points, earlier.points
    ours, theirs = ([point.reacting_state[0] for point in points] for points in both)
    is_alike = abs(np.subtract.outer(ours, theirs)) <= REPRINT.kelvin
    if series.quantity == "mole_fraction":
        ours, theirs = ([point.time_s for point in points] for points in both)
        is_alike &= abs(np.divide.outer(ours, theirs) - 1) <= REPRINT.time
    return list(np.argwhere(is_alike).tolist())


def _twins(series: Series, earlier: Series) -> Iterator[tuple[int, Point]]:
    """Find the measured points of `series` that repeat points of `earlier`, so they count once.

    Yields each one's index, with the point that it repeats. Their conditions must agree. Their
    values must agree within rounding if most comparable points do so, and at least a few. Otherwise
    they must be equal, and be ignition delays or come from one source. Two zeros are no sign of a
    repeat, and go with the rest of their series.
    """
    comparable = set()
    alike = {}
    for index, other in _pairs(series, earlier):
        point, twin = series.points[index], earlier.points[other]
        if _same_conditions(point, twin):
            comparable.add(index)
            if abs(point.value - twin.value) <= max(_rounding(point.value), _rounding(twin.value)):
                alike[index] = twin
    zeros = {index for index, twin in alike.items() if not twin.value}
    agreeing = len(alike) - len(zeros)
    is_reprint = agreeing >= REPRINT.fewest_alike and agreeing > len(comparable - zeros) / 2
    for index, twin in alike.items():
        # Two laboratories may well find one flame speed, since they choose the same conditions.
        is_telling = series.source == earlier.source or not twin.apparatus.observable
        point = series.points[index]
        is_equal = index not in zeros and _near(point.value, twin.value, 1e-9)
        if is_reprint or (is_telling and is_equal) or point == twin:
            yield index, twin


def _repeats(series: Series, earlier: list[Series]) -> dict[int, str]:
    """Find the points of `series` that repeat an `earlier` series, with a message for each index.

    A series that stands for a published fit, and so has a `projection`, counts as repeated only if
    all its points are.
    """
    reasons: dict[int, str] = {}
    species = {frozenset(point.mixture) for point in series.points}
    for other in earlier:
        if (other.projection is None) != (series.projection is None):
            continue
        if _observed(other) != _observed(series):
            continue
        if species.isdisjoint(frozenset(point.mixture) for point in other.points):
            continue
        twins = dict(_twins(series, other))
        if series.projection is None or len(twins) == len(series.points):
            for index, twin in twins.items():
                reasons.setdefault(index, f"repeats {twin.where} ({other.source}), and counts once")
    return reasons


def without_repeats(measurements: Measurements) -> Measurements:
    """Leave out each measured point that repeats one of another series, so that it counts once.

    The source that is first in the alphabet keeps the point. Repeats within one series all stay.
    """

    def precedence(each: Series) -> tuple[str, str, int, str]:
        """The sort key that decides which series keeps a point that several have: the first."""
        return each.source, each.name, -len(each.points), each.points[0].where

    ranked = sorted(measurements.series, key=precedence)
    reasons = [_repeats(series, ranked[:rank]) for rank, series in enumerate(ranked)]
    return Measurements(ranked, measurements.left_out).without(reasons)
