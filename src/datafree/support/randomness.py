"""Random streams that depend on the seed and on their purpose alone."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datafree.support.arrays import Floats


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """The generator for one job, such as `stream(seed, "chain", 7)`, wherever it runs."""
    key = (zlib.crc32(purpose.encode()), index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(frozen=True)
class StratifiedDraws:
    """Stratified draws: each option gets its share of the `count`, in a random order."""

    rng: np.random.Generator
    count: int

    def uniform(self) -> Floats:
        """Uniform between 0 and 1."""
        return (self.rng.permutation(self.count) + self.rng.random(self.count)) / self.count

    def pick(self, options: Sequence[Any], weights: Sequence[float] | None = None) -> Any:
        edges = np.cumsum(np.ones(len(options)) if weights is None else weights)
        return np.asarray(options)[np.searchsorted(edges, edges[-1] * self.uniform())]
