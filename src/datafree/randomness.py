"""Random streams that depend on the seed and on their purpose alone."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """The generator for one job, such as `stream(seed, "chain", 7)`, wherever it runs."""
    key = (zlib.crc32(purpose.encode()), index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
