"""What a kind of fit adds to its result, beyond what all results have."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from datafree.inference.sampler import WeightedDraws
from datafree.support.arrays import Floats

if TYPE_CHECKING:  # A chain's job loads this module, and need not import pydantic.
    from datafree.inference.problem import Problem
    from datafree.posterior.single import Posterior


class PooledFit(NamedTuple):
    """A consistent experiment's pool, in the forms that a kind of fit may report on."""

    pool: WeightedDraws
    draws: Floats  # (p, draws): equally weighted coordinates from the pool, in random order
    covariance: Floats  # (p, p): the mean of the designs' variance-covariance matrices


class Reporting:
    """A kind of fit's own contributions to the result. By default it has none."""

    # How many of the inputs are no covariates, as the time of a survival curve is not.
    time_inputs: ClassVar[int] = 0
    # Whether the parameters are separate outcomes, which a combination pools each in its own unit.
    has_outcomes: ClassVar[bool] = False

    def likely_causes(self) -> list[str]:
        """Name what a study of this kind may have misstated, for when its bars suit no design."""
        return []

    def further_lines(self, points: int) -> list[Floats]:
        """More sets of inputs at which to judge the band's width, such as a survival curve's arms.

        Each is (points, columns). They add to the line along each input, which every fit has.
        """
        return []

    def add_to_result(
        self, posterior: "Posterior", problem: "Problem", fit: PooledFit, rng: np.random.Generator
    ) -> None:
        """Set the keys of a consistent result that only this kind of fit has."""
