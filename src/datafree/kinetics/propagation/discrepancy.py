"""What a mechanism misses whatever its rates are, as `constrain` infers it and `propagate` adds it.

A missing reaction, a wrong heat of formation or an error that every laboratory shares adds δ to the
logarithm of each value. δ is a Gaussian process (Kennedy and O'Hagan, J. R. Stat. Soc. B 63, 425,
2001), with the covariance

    σ² aᵢ aⱼ exp(−|uᵢ − uⱼ|² / 2ℓ²).

The *direction* u is the unit vector of a state's sensitivities to ln k at the prior's centre, so
states with the same chemistry share their discrepancy. a is the observable's `amplitude`.

δ is held as a weighted sum of *shapes*: the correlations with a few measured directions, the
*anchors*, in combinations whose weights are independent and have the sd σ under the prior.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from datafree.support.arrays import Floats, Ints


@dataclass(frozen=True)
class DiscrepancyPrior:
    """σ is 0 for a mechanism that is right but for its rates, and is otherwise log-normal."""

    probability: float = 0.3  # that σ is not 0
    median: float = 0.5
    sd_ln: float = 0.7
    length: float = 0.7  # ℓ: directions at right angles have a correlation of 0.13
    of_flames: float = 0.2  # their amplitude; their errors of measurement are that much smaller too
    unexplained: float = 1e-3  # the part of δ's variance that the shapes may leave at a measurement
    most_anchors: int = 100  # bounds the cost of a sweep of the sampler

    def tabulated(self) -> tuple[Floats, Floats]:
        """Values of σ that rise from 0, and the probability of each."""
        scores = np.linspace(-3, 3, 61)
        density = np.exp(-(scores**2) / 2)
        sizes = np.r_[0.0, self.median * np.exp(self.sd_ln * scores)]
        return sizes, np.r_[1 - self.probability, self.probability * density / density.sum()]


PRIOR = DiscrepancyPrior()


def amplitude(observable: str, sensitivities: Floats) -> float:
    """The discrepancy of one value, relative to that of an ignition delay.

    A delay's sensitivities to ln k have a length of about 1. A mole fraction's run from 0 at
    equilibrium to 10 or more during ignition, and it feels a wrong reaction in that proportion.
    """
    if observable == "mole_fraction":
        return float(np.linalg.norm(sensitivities))
    return PRIOR.of_flames if observable == "flame_speed" else 1.0


def _directions(sensitivities: Floats) -> Floats:
    lengths = np.linalg.norm(sensitivities, axis=1, keepdims=True)
    return sensitivities / np.where(lengths > 0, lengths, 1.0)


def _correlations(first: Floats, second: Floats) -> Floats:
    return np.exp(-cdist(first, second, "sqeuclidean") / (2 * PRIOR.length**2))


def choose_anchors(sensitivities: Floats) -> Floats:
    """The directions whose discrepancies fix that of every row of `sensitivities`.

    Each is the one that those before it explain least, as in a pivoted Cholesky factorisation.
    """
    directions = _directions(sensitivities)
    chosen: list[int] = []
    factor, unexplained = np.zeros((len(directions), 0)), np.ones(len(directions))
    while unexplained.max() > PRIOR.unexplained and len(chosen) < PRIOR.most_anchors:
        chosen.append(pivot := int(unexplained.argmax()))
        column = _correlations(directions, directions[[pivot]])[:, 0] - factor @ factor[pivot]
        factor = np.column_stack([factor, column / np.sqrt(unexplained[pivot])])
        unexplained -= factor[:, -1] ** 2
    return directions[chosen]


def discrepancy_basis(anchors: Floats, sensitivities: Floats) -> Floats:
    """The value of each shape at each row of `sensitivities`, as (rows, anchors)."""
    covariance_factor = np.linalg.cholesky(_correlations(anchors, anchors))
    return solve_triangular(
        covariance_factor, _correlations(anchors, _directions(sensitivities)), lower=True
    ).T


class DiscrepancyDraws(NamedTuple):
    """Draws of the discrepancy's posterior. Each belongs with the same draw of the rates."""

    anchors: Floats  # (anchors, parts)
    weights: Floats  # (draws, anchors)
    sizes: Floats  # (draws,): σ

    def at(
        self, observable: str, sensitivities: Floats, numbers: Ints, rng: np.random.Generator
    ) -> Floats:
        """δ at each row of `sensitivities` in the draws of these numbers, as (rows, numbers).

        What the shapes leave unexplained was not measured, and is drawn from the prior.
        """
        shapes = discrepancy_basis(self.anchors, sensitivities)
        unexplained = np.sqrt((1 - np.vecdot(shapes, shapes)).clip(0))
        unmeasured = np.outer(unexplained, self.sizes[numbers] * rng.standard_normal(len(numbers)))
        amplitudes = np.array([amplitude(observable, row) for row in sensitivities])
        return amplitudes[:, None] * (shapes @ self.weights[numbers].T + unmeasured)


class Discrepancy(BaseModel):
    """The key `discrepancy` of `constraint.json` and `delays.json`."""

    probability: float  # that there is one
    size: float  # the median of σ, if there is one
    reported: bool  # whether it is both probable and large; the bands carry it in either case
    largest_factor: float  # by which it would move any source's values, on average, up or down

    @property
    def finding(self) -> str:
        """The result in words."""
        if not self.reported:
            return (
                "No discrepancy is reported. The bands allow for one, at its probability of"
                f" {self.probability:.0%}."
            )
        return (
            "A discrepancy is reported: the mechanism is wrong in more than its rates, or the"
            " sources share an error. Its probability is"
            f" {self.probability:.0%}, it amounts to a factor of {self.largest_factor:.2g} at the"
            " source that it affects most, and the bands include it."
        )
