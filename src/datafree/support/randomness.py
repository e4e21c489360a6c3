"""Random streams that depend on the seed and on their purpose alone."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datafree.support.arrays import Floats


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """A reproducible random generator for one purpose, such as `stream(seed, "chain", 7)`.

    It depends only on the arguments, so results are the same in any process or order of work.
    """
    key = (zlib.crc32(purpose.encode()), index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(frozen=True)
class StratifiedDraws:
    """A source of `count` random draws at a time, which cover their distribution evenly.

    Each call gives one column of a Latin hypercube sample.
    """

    rng: np.random.Generator
    count: int

    def uniform(self) -> Floats:
        """One uniform draw from each of `count` equal parts of [0, 1), in a random order."""
        return (self.rng.permutation(self.count) + self.rng.random(self.count)) / self.count

    def pick(self, options: Sequence[Any], weights: Sequence[float] | None = None) -> Any:
        """A stratified sample of `count` of the options, roughly in proportion to their weights.

        The weights are equal by default.
        """
        edges = np.cumsum(np.ones(len(options)) if weights is None else weights)
        return np.asarray(options)[np.searchsorted(edges, edges[-1] * self.uniform())]


def log_uniform(limits: tuple[float, float], choices: StratifiedDraws) -> Floats:
    """Draw stratified values between two `limits`, uniformly in their logarithm."""
    return limits[0] * (limits[1] / limits[0]) ** choices.uniform()


def wishart_factors(freedoms: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Draw Cholesky factors of k × k Wishart(I, ν) matrices, one for each ν in `freedoms`.

    This is Bartlett's decomposition.
    """
    factors = np.tril(rng.standard_normal((len(freedoms), k, k)), -1)
    diagonals = np.sqrt(rng.chisquare(freedoms[:, None] - np.arange(k)))
    return factors + diagonals[..., None] * np.eye(k)
