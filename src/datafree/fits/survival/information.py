"""The observed information and the score of a survival fit, as sums over support points."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.experiment.statistics import (
    Statistic,
    StatisticValue,
    WeightedDesigns,
)
from datafree.study.parameters import logarithm
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats


class ObservedInformation(NamedTuple):
    """The slopes of each site's log likelihood, and minus its curvature."""

    scores: Floats  # (designs, parameters, sites)
    curvatures: Floats  # (designs, parameters², sites)

    def total(self, design_weights: Floats) -> Floats:
        designs, parameters, _ = self.scores.shape
        return np.matvec(self.curvatures, design_weights).reshape(designs, parameters, parameters)

    def along(self, directions: Floats) -> Floats:
        squares = directions[:, :, None] * directions[:, None]
        return squares.reshape(len(squares), -1, squares.shape[-1]).mT @ self.curvatures


@dataclass(frozen=True, kw_only=True)
class Score(Statistic):
    """How far the best fit lies from a printed value, in standard errors."""

    # Of those, as many as make a miss of the verdict's usual limit matter as much as a bar's.
    unit: ClassVar[float] = 5.0

    parameter: int

    def scaled(self, value: float) -> float:
        return value / self.unit

    def unscaled(self, values: Floats) -> Floats:
        return self.unit * values

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        information, own = designs.expected.information, designs.slopes[self.parameter]
        assert isinstance(information, ObservedInformation)
        direction = designs.inverse @ own
        error = np.sqrt(direction @ own / designs.points)
        steps = np.vecmat(direction, information.scores) / (self.unit * error[:, None])
        return StatisticValue(np.vecdot(designs.design_weights, steps), steps)


def scores(study: ExperimentSpec) -> Iterator[Statistic]:
    """Where designs have outcomes of their own, their fit must be the printed one."""
    for index, (name, entry) in enumerate(study.fitted.items()):
        rounding = 0.0
        if entry.value and (belief := entry.gaussian) and not entry.value.hides_zeros:
            rounding = (
                logarithm(entry.value) if entry.factor else entry.value
            ).rounding / belief.sd
        yield Score(
            name, "best fit less the value, in standard errors", 0.0, rounding, parameter=index
        )
