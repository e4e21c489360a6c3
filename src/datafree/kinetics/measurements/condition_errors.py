"""What the stated errors of a point's conditions add to the error of its value.

The point is simulated with the nominal rates, and again with each condition raised by its sd.
The errors are taken as independent, so the changes of ln(value) add in quadrature.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from datafree.kinetics.chemistry.setups import load_mechanism
from datafree.kinetics.keys import MechanismFile
from datafree.kinetics.measurements.series import ConditionErrors, Measurements, Point
from datafree.kinetics.simulator import DELAY_S, Simulator, cost
from datafree.support.parallel import map_on_cores
from datafree.support.process import available_cores


def _shifted_points(point: Point) -> Iterator[Point]:
    """Copies of a measured point, each with one uncertain condition raised by its stated sd.

    The conditions are the temperature, the pressure, its rate of rise and each species' amount.
    Simulating the copies shows what their errors add to that of the measured value.
    """
    errors = point.condition_errors
    if errors.temperature_k:
        yield point.model_copy(update={"temperature_k": point.temperature_k + errors.temperature_k})
    if errors.pressure_pa:
        yield point.model_copy(update={"pressure_pa": point.pressure_pa + errors.pressure_pa})
    if errors.pressure_rise:
        rise = point.apparatus.pressure_rise + errors.pressure_rise
        apparatus = point.apparatus.model_copy(update={"pressure_rise": rise})
        yield point.model_copy(update={"apparatus": apparatus})
    for name, sd in errors.mixture.items():
        mixture = point.mixture | {name: point.mixture.get(name, 0.0) + sd}
        yield point.model_copy(update={"mixture": mixture})


def _whole_errors(file: MechanismFile, folder: Path, points: Sequence[Point]) -> list[float]:
    """The total sd of each measured point's ln(value), or NaN if a simulation fails.

    The errors of its conditions, such as the temperature, are propagated by simulating with each
    raised by its sd. The changes are added in quadrature to the point's own error.
    """
    mechanism = load_mechanism(file, folder)
    errors = []
    for point in points:
        values = Simulator(mechanism, [point, *_shifted_points(point)]).run(np.zeros((0, 3))).values
        errors.append(math.hypot(point.error, *np.log(values[1:] / values[0])))
    return errors


def with_condition_errors(
    read: Measurements, file: MechanismFile, folder: Path, cores: int | None
) -> Measurements:
    """Widen each measured point's error by the effect of its uncertain temperature and the like.

    The stated errors of its temperature, pressure, pressure rise and mixture are propagated by
    simulating the mechanism. The points are changed in place, and those that cannot be simulated
    are left out of the result.
    """
    uncertain = [point for point in read.points if any(_shifted_points(point))]
    count = min(cores or available_cores(), len(uncertain))
    batches = [uncertain[index::count] for index in range(count)]
    expected_s = DELAY_S * cost([*uncertain, *chain(*map(_shifted_points, uncertain))])
    found = map_on_cores(partial(_whole_errors, file, folder), batches, cores, expected_s, "errors")
    for point, error in zip(chain(*batches), chain(*found), strict=True):
        point.error = error
        point.condition_errors = ConditionErrors()

    reason = "the mechanism gives no value at some conditions within the stated errors of these"
    return read.without(
        {index: reason for index, point in enumerate(series.points) if math.isnan(point.error)}
        for series in read.series
    )
