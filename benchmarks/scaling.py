"""How the time of an outer step grows with the points and the parameters."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from datafree.preparation.prepare import prepare
from datafree.study.schema import experiment_from
from datafree.support.randomness import stream

POINTS = (4, 8, 20, 50, 200, 600, 2000)
PARAMETERS = (2, 3, 5, 7, 10)


def decay_study(parameters: int, points: int, method: str) -> dict[str, Any]:
    """A decay with ripples, and the bars that an even design would give it."""
    x, waves = (np.arange(points) + 0.5) / points, range(2, parameters)
    slopes = np.column_stack(
        [np.exp(-x), -x * np.exp(-x), *(np.sin(2 * np.pi * k * x) for k in waves)]
    )
    errors = 0.01 * np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)))
    return {
        "model": " + ".join(
            ["b0 * exp(-b1 * x)", *(f"b{k} * sin(2 * pi * {k} * x)" for k in waves)]
        ),
        "inputs": {"x": {"range": [0, 1]}},
        "points": points,
        "method": method,
        "parameters": {f"b{k}": {"value": 1.0, "standard_error": e} for k, e in enumerate(errors)},
    }


def _microseconds(parameters: int, points: int) -> Iterator[float]:
    """A sweep of the paper's chain, and a whole step of the default method."""
    for method, steps in (("paper", 200 + 100_000 // points), ("predictive", 500)):
        sampler = prepare(experiment_from(decay_study(parameters, points, method))).sampler
        rng = stream(1, "chain")
        for length in (10, steps):  # The first loads the kernels.
            started = time.process_time()
            if method == "paper":
                sampler.strata[0].chain.walk(length, rng)
            else:
                sampler.sample(length, 64, 1, rng)
        yield 1e6 * (time.process_time() - started) / steps


def in_points() -> list[list[float]]:
    return [[points, *_microseconds(2, points)] for points in POINTS]


def in_parameters() -> list[list[float]]:
    return [[parameters, *_microseconds(parameters, 50)] for parameters in PARAMETERS]
