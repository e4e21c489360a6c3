"""The model discrepancy: a mechanism's error that no change of its rates can remove.

`constrain` infers it, and `propagate` adds it to the bands. A missing reaction, a wrong heat of
formation or an error that every laboratory shares adds δ to the logarithm of each value. δ is a
Gaussian process (Kennedy and O'Hagan, J. R. Stat. Soc. B 63, 425, 2001), with the covariance

    σ² aᵢ aⱼ exp(−|uᵢ − uⱼ|² / 2ℓ²).

The *direction* u is the unit vector of a case's sensitivities to ln k at the prior's centre, so
cases with the same chemistry share their discrepancy. a is the observable's `amplitude`, and σ the
discrepancy's *size*.

δ is held as a weighted sum of basis functions. They are made from the correlations with a few
measured directions, the *anchors* or inducing points, so that their weights are independent and
have the sd σ under the prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from datafree.support.arrays import Floats, Ints


@dataclass(frozen=True)
class DiscrepancyPrior:
    """The prior of the discrepancy's Gaussian process, and the limits of its low-rank basis.

    Its sd σ is 0 for a mechanism that is right but for its rates, and is otherwise log-normal.
    """

    probability: float = 0.3  # that σ is not 0
    median: float = 0.5  # of σ if it is not 0; a δ of that size is a factor of 1.6 in a delay
    sd_ln: float = 0.7  # of ln σ, so σ is known to a factor of 2 at one sd
    length: float = 0.7  # ℓ: directions at right angles have a correlation of 0.13
    of_flames: float = 0.2  # their amplitude; their errors of measurement are that much smaller too
    unexplained: float = 1e-3  # the part of δ's variance that the basis may leave at a measurement
    most_anchors: int = 100  # bounds the cost of a sweep of the sampler

    def tabulated(self) -> tuple[Floats, Floats]:
        """The prior of the discrepancy's sd σ on a grid: values from 0 up, and probabilities."""
        scores = np.linspace(-3, 3, 61)
        density = np.exp(-(scores**2) / 2)
        sizes = np.r_[0.0, self.median * np.exp(self.sd_ln * scores)]
        return sizes, np.r_[1 - self.probability, self.probability * density / density.sum()]


PRIOR = DiscrepancyPrior()


def amplitude(observable: str, sensitivities: Floats) -> float:
    """The sd of one observable's discrepancy, relative to that of an ignition delay.

    A delay's sensitivities to ln k have a length of about 1. A mole fraction's run from 0 at
    equilibrium to 10 or more during ignition, and it feels a wrong reaction in that proportion.
    """
    if observable == "mole_fraction":
        return float(np.linalg.norm(sensitivities))
    return PRIOR.of_flames if observable == "flame_speed" else 1.0


def _directions(sensitivities: Floats) -> Floats:
    """Scale each simulation case's sensitivities to unit length; a row of zeros stays as it is.

    The discrepancy's Gaussian process takes these as its inputs, so that cases which depend on the
    same reactions have a similar discrepancy.
    """
    lengths = np.linalg.norm(sensitivities, axis=1, keepdims=True)
    return sensitivities / np.where(lengths > 0, lengths, 1.0)


def _correlations(first: Floats, second: Floats) -> Floats:
    """The correlation of the discrepancy between each pair from two sets of simulation cases.

    It is a squared exponential. Each case is given by its sensitivities, scaled to unit length.
    """
    return np.exp(-cdist(first, second, "sqeuclidean") / (2 * PRIOR.length**2))


def choose_anchors(sensitivities: Floats) -> Floats:
    """Choose the inducing points of the discrepancy's Gaussian process among the measured cases.

    Each is the case that those before it explain least, as in a pivoted Cholesky factorisation. The
    choice ends once they all but fix the discrepancy of every case. `sensitivities` is (cases,
    parts), and the result holds the chosen rows at unit length.
    """
    directions = _directions(sensitivities)
    chosen: list[int] = []
    factor = np.zeros((len(directions), 0))
    unexplained = np.ones(len(directions))
    while unexplained.max() > PRIOR.unexplained and len(chosen) < PRIOR.most_anchors:
        pivot = int(unexplained.argmax())
        chosen.append(pivot)
        column = _correlations(directions, directions[[pivot]])[:, 0] - factor @ factor[pivot]
        factor = np.column_stack([factor, column / np.sqrt(unexplained[pivot])])
        unexplained -= factor[:, -1] ** 2
    return directions[chosen]


def discrepancy_basis(anchors: Floats, sensitivities: Floats) -> Floats:
    """The discrepancy's basis functions at each simulation case, as (cases, anchors).

    With K the correlations and L Lᵀ = K(anchors, anchors), the basis at the direction u is

        φ(u) = L⁻¹ K(anchors, u),

    so that φ(u) · φ(v) is the part of the correlation K(u, v) that the anchors explain.

    Args:
        anchors: The inducing points from `choose_anchors`, as (anchors, parts).
        sensitivities: Each case's sensitivities to ln k at the prior's centre, as (cases, parts).
    """
    cholesky = np.linalg.cholesky(_correlations(anchors, anchors))
    return solve_triangular(
        cholesky, _correlations(anchors, _directions(sensitivities)), lower=True
    ).T


def normal_draws(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw normal vectors about 0, as columns, from a covariance that may be singular."""
    mean = np.zeros(len(covariance))
    return rng.multivariate_normal(mean, covariance, count, "ignore", method="eigh").T


class DiscrepancyDraws(NamedTuple):
    """Draws of the discrepancy's posterior. Each belongs with the same draw of the rates."""

    anchors: Floats  # (anchors, parts)
    weights: Floats  # (draws, anchors): of the basis functions
    sizes: Floats  # (draws,): σ

    def at(
        self,
        observables: Sequence[str],
        sensitivities: Floats,
        numbers: Ints,
        rng: np.random.Generator,
        jointly: bool = False,
    ) -> Floats:
        """Draw the discrepancy of ln(value) at each simulation case, as (cases, numbers).

            δ = a [φ · weights + σ √(1 − |φ|²) z]

        a is the `amplitude` and φ the `discrepancy_basis`. What the basis leaves unexplained was
        not measured, and is drawn from the prior with a standard normal z.

        Args:
            observables: The name of each case's simulated quantity.
            sensitivities: Each case's sensitivities to ln k at the prior's centre, as (cases,
                parts).
            numbers: The indices of the stored draws to use.
            rng: The random stream for z.
            jointly: Whether z has its true correlation between the cases. Otherwise they share one
                z, which is quicker, and right for each case alone.
        """
        basis = discrepancy_basis(self.anchors, sensitivities)
        if jointly:
            directions = _directions(sensitivities)
            covariance = _correlations(directions, directions) - basis @ basis.T
            unexplained = normal_draws(covariance, len(numbers), rng)
        else:
            sds = np.sqrt((1 - np.vecdot(basis, basis)).clip(0))
            unexplained = np.outer(sds, rng.standard_normal(len(numbers)))
        amplitudes = np.array([*map(amplitude, observables, sensitivities)])
        measured = basis @ self.weights[numbers].T
        return amplitudes[:, None] * (measured + self.sizes[numbers] * unexplained)

    @classmethod
    def of_prior(cls, parts: int, count: int, rng: np.random.Generator) -> "DiscrepancyDraws":
        """Draws of the discrepancy before any measurement, for a mechanism of so many parts."""
        sizes, probabilities = PRIOR.tabulated()
        drawn = rng.choice(sizes, count, p=probabilities)
        return cls(np.zeros((0, parts)), np.zeros((count, 0)), drawn)


class Discrepancy(BaseModel):
    """What `constrain` found of the discrepancy, for `constraint.json` and `delays.json`."""

    probability: float  # that there is one
    size: float  # the median of σ, if there is one
    reported: bool  # whether it is both probable and large; the bands carry it in either case
    largest_factor: float  # by which it would move any source's values, on average, up or down

    @property
    def finding(self) -> str:
        """Sentences for the user on whether the mechanism is wrong in more than its rates."""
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
