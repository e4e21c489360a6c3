"""The observed information and the score of a survival fit, as sums over support points."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from datafree.experiment.family import DesignInformation
from datafree.experiment.statistics import (
    Statistic,
    StatisticValue,
    WeightedDesigns,
)
from datafree.study.parameters import logarithm
from datafree.study.schema import ExperimentSpec
from datafree.support.arrays import Floats


class ObservedInformation(NamedTuple):
    """Each support point's score and observed information, from its likelihood L."""

    scores: Floats  # (designs, parameters, support points): the gradient of ln L
    curvatures: Floats  # (designs, parameters², support points): minus its Hessian, flattened

    def weighted(self, design_weights: Floats) -> DesignInformation:
        """Each design's observed information per subject: the weighted mean of the curvatures."""
        designs, parameters, _ = self.scores.shape
        total = np.matvec(self.curvatures, design_weights).reshape(designs, parameters, parameters)
        # Finite differences leave the curvatures not quite symmetric.
        return DesignInformation((total + total.mT) / 2, self.along)

    def along(self, directions: Floats) -> Floats:
        """Each support point's observed information H along each of k directions d, as dᵀ H d.

        The directions are in the parameters. This says how much a support point's design weight
        lowers the variance of an estimate.

        `directions` is (designs, parameters, k), and the result is (designs, k, support points).
        """
        squares = directions[:, :, None] * directions[:, None]
        return squares.reshape(len(squares), -1, squares.shape[-1]).mT @ self.curvatures


@dataclass(frozen=True, kw_only=True)
class Score(Statistic):
    """The matching condition that a design's own best fit has one parameter's printed value.

    The statistic is the best fit less the printed value, in standard errors, and should be zero.
    """

    # A miss is counted in units of this many standard errors, so that the verdict's usual limit
    # is about as strict for a score as for a bar.
    unit: ClassVar[float] = 5.0

    parameter: int  # its index

    def scaled(self, value: float) -> float:
        """Convert a best fit's miss, in standard errors, to the scale on which it is matched."""
        return value / self.unit

    def unscaled(self, values: Floats) -> Floats:
        """Convert misses from the scale on which they are matched back to standard errors."""
        return self.unit * values

    def of_designs(self, designs: WeightedDesigns) -> StatisticValue:
        """How far each design's own best fit of one parameter lies from its printed value.

        A consistent design has a distance of zero. It is estimated by one step of Newton's method:

            (H⁻¹ s)ⱼ / √((H⁻¹)ⱼⱼ / N)

        Here s and H are one subject's mean score and observed information, and j is the parameter.
        The result is in `unit`s, and its derivatives in the design weights hold H fixed.
        """
        information, own = designs.expected.information, designs.slopes[self.parameter]
        assert isinstance(information, ObservedInformation)
        direction = designs.inverse @ own
        error = np.sqrt(direction @ own / designs.points)
        steps = np.vecmat(direction, information.scores) / (self.unit * error[:, None])
        return StatisticValue(np.vecdot(designs.design_weights, steps), steps)


def scores(study: ExperimentSpec) -> Iterator[Statistic]:
    """Yield, for each parameter, the matching condition that a design's fit has its printed value.

    A survival fit's designs have outcomes of their own, so their best fit must be made to agree
    with the printed one, within its rounding.
    """
    for index, (name, entry) in enumerate(study.fitted.items()):
        rounding = 0.0
        if entry.value and (normal := entry.gaussian) and not entry.value.hides_zeros:
            printed = logarithm(entry.value) if entry.factor else entry.value
            rounding = printed.rounding / normal.sd
        yield Score(
            name, "best fit less the value, in standard errors", 0.0, rounding, parameter=index
        )
