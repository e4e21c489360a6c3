"""Random streams that depend on the seed and on their purpose alone."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datafree.support.arrays import Floats


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """The random generator for one purpose, like `stream(seed, "chain", 7)`, wherever it runs."""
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
        """Draw `count` of the options, each about as often as its weight says; by default alike."""
        edges = np.cumsum(np.ones(len(options)) if weights is None else weights)
        return np.asarray(options)[np.searchsorted(edges, edges[-1] * self.uniform())]
