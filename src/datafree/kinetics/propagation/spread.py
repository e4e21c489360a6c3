"""The uncertainty of a whole mechanism under one set of assumptions, and its linear effect."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from datafree.kinetics.chemistry.channels import Part
from datafree.kinetics.propagation.beliefs import Belief
from datafree.kinetics.rates.fit import LN_A
from datafree.support.arrays import Floats, Ints
from datafree.support.randomness import stream


@dataclass(frozen=True)
class Spread:
    """Arrays run over the plan's parts. Departures are from the plan's central rates."""

    positions: Mapping[Part, int]
    centres: Floats  # (parts, 3): the central rates' own departures
    beliefs: list[Belief]
    presumed: Ints  # the parts that have no row
    presumed_sd: float  # of their ln k
    samples: int
    seed: int

    def _where(self, belief: Belief) -> list[int]:
        return [self.positions[part] for part in belief.parts]

    def _draws(self, belief: Belief, count: int) -> Floats:
        return belief.draws(count) - self.centres[self._where(belief)]

    def departures(self, numbers: Iterable[int]) -> Iterator[Floats]:
        """(parts, 3) for each of these samples, which are numbered from 1."""
        drawn = [(self._where(each), self._draws(each, self.samples)) for each in self.beliefs]
        for number in numbers:
            departures, rng = np.zeros_like(self.centres), stream(self.seed, "presumed", number)
            departures[self.presumed, LN_A] = rng.normal(0, self.presumed_sd, len(self.presumed))
            for where, draws in drawn:
                departures[where] = draws[number - 1]
            yield departures

    def variances(self, slopes: Floats) -> Floats:
        """(outputs, parts): what each part adds to the variance of Σ slopes · departures.

        `slopes` is (outputs, parts, 3). Linked parts divide their sum in the ratio of their own.
        """
        variances = np.zeros(slopes.shape[:2])
        variances[:, self.presumed] = (self.presumed_sd * slopes[:, self.presumed, LN_A]) ** 2
        for belief in self.beliefs:
            own = slopes[:, self._where(belief)]
            covariance = belief.covariance.reshape(own.shape[1:] * 2)
            pairs = np.einsum("opi,piqj,oqj->opq", own, covariance, own)
            alone = np.einsum("opp->op", pairs)
            ratio = pairs.sum(axis=(1, 2)) / np.maximum(alone.sum(axis=1), np.finfo(float).tiny)
            variances[:, self._where(belief)] = alone * ratio[:, None]
        return variances

    def population(self, slopes: Floats, count: int) -> Floats:
        """(outputs, count): draws of Σ slopes · departures, which need no simulation."""
        presumed = self.presumed_sd * np.linalg.norm(slopes[:, self.presumed, LN_A], axis=1)
        effects = np.outer(presumed, stream(self.seed, "linear model").standard_normal(count))
        for belief in self.beliefs:
            draws = self._draws(belief, count).reshape(count, -1)
            effects += slopes[:, self._where(belief)].reshape(len(slopes), -1) @ draws.T
        return effects
