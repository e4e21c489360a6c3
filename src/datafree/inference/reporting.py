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
    draws: Floats  # (p, draws): from the pool, in random order
    covariance: Floats  # (p, p): the mean of the designs' variance-covariance matrices


class Reporting:
    """A kind of fit's own contributions to the result. By default it has none."""

    # How many of the inputs are no covariates, as the time of a survival curve is not.
    time_inputs: ClassVar[int] = 0

    def likely_causes(self) -> list[str]:
        """What a study of this kind may have left out, where its bars suit no design."""
        return []

    def most_useful(self) -> str | None:
        """The unpublished number that would narrow the band most, if the kind knows of one."""
        return None

    def further_lines(self, points: int) -> list[Floats]:
        """More lines (points, columns) of inputs along which the band's width is judged."""
        return []

    def add_to_result(
        self, posterior: "Posterior", problem: "Problem", fit: PooledFit, rng: np.random.Generator
    ) -> None:
        """Set the keys of a consistent result that only this kind of fit has."""
