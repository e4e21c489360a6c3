"""`make benchmark-solvers`: inner solvers on one outer chain, each in a process of its own."""

import multiprocessing
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from helpers.paper_chains import by_quadrature, literal_walk, sets_from_chains, thresholds_of

from benchmarks.scorer import show
from datafree.fits.paper.outer_chain import Summariser
from datafree.fits.paper.sampler import Stratum
from datafree.kernels.likelihood import Data
from datafree.models.surrogate import Surrogate
from datafree.support.randomness import stream

PAPER_PROPOSALS = 50 * 5000 * 17
# Outer steps to time, and data sets on which to check the tails.
EFFORT = {"quadrature": (50_000, 200), "amcmc": (200, 200), "PyTUQ": (12, 30), "emcee": (12, 30)}
SIGMOID = {
    "model": "b1 / (1 + exp(b2 - b3 * x))",
    "inputs": {"x": {"range": [9, 79]}},
    "points": 12,
    "method": "paper",
    "parameters": {
        "b1": {"value": 72.5, "quantiles": {0.05: 69.7, 0.95: 75.6}},
        "b2": {"value": 2.62, "quantiles": {0.05: 2.46, 0.95: 2.79}},
        "b3": {"value": 0.0674, "quantiles": {0.05: 0.0614, 0.95: 0.0737}},
    },
}


def peak_memory_mb() -> float:
    """Of this process alone: `getrusage` would count the one that it was forked from."""
    status = Path("/proc/self/status").read_text()
    return float(status.partition("VmHWM:")[2].split()[0]) / 1024


def proposal_seconds(stratum: Stratum, steps: int, solver: Summariser | None = None) -> float:
    """With no `solver`, of the stratum's own chain."""

    def timed(steps: int) -> float:
        started = time.process_time()
        if solver:
            literal_walk(stratum, solver, steps)
        else:
            stratum.chain.walk(steps, stream(1, "chain"))
        return (time.process_time() - started) / steps / (2 * stratum.points + 1)

    timed(1)  # Loads the kernels.
    return timed(steps)


def _measure(
    name: str, stratum: Stratum, polynomial: Surrogate, sets: list[Data]
) -> tuple[float, Any, float]:
    from benchmarks.speed.rival_samplers import SAMPLERS, rival_solver

    rng, (steps, checked) = stream(1, name), EFFORT[name]
    if name in SAMPLERS:
        solver = rival_solver(name, polynomial, stratum.chain.calculator, rng)
    else:
        nested = stratum.chain.nested
        solver = (
            nested.summariser(stratum.chain.calculator, rng) if nested else by_quadrature(stratum)
        )
    seconds = proposal_seconds(stratum, steps, solver if name in SAMPLERS else None)
    below = [solver(data, -2.0, 1.0).below for data in sets[:: len(sets) // checked][:checked]]
    return seconds, np.array(below), peak_memory_mb()


def _effective_share(stratum: Stratum, literal: bool) -> float:
    """Effective samples a step, of a data set's posterior mean of ln A."""
    from datafree.inference.convergence import measure_mixing

    runs = [
        literal_walk(stratum, by_quadrature(stratum), 5000, index)
        if literal
        else stratum.chain.walk(5000, stream(1, "chain", index))
        for index in range(4)
    ]
    series = np.array([run.achieved[1500:, 0] for run in runs])
    return measure_mixing("ln A", series).effective_size / series.size


def on_the_paper() -> Iterator[list[Any]]:
    from helpers.methane import brute_force_below, draw

    methane = draw()
    fast, nested = (methane.stratum(8, solver) for solver in ("quadrature", "amcmc"))
    sets, thresholds = sets_from_chains(fast), thresholds_of(fast)
    exact = np.array([brute_force_below(methane.surrogate, data, thresholds) for data in sets])
    shares = {literal: _effective_share(fast, literal) for literal in (False, True)}
    ours = 0.0
    for name, (_, checked) in EFFORT.items():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            job = (name, nested if name == "amcmc" else fast, methane.surrogate.polynomial, sets)
            seconds, below, memory_mb = pool.apply(_measure, job)
        errors, ours = below - exact[:: len(sets) // checked][:checked], ours or seconds
        rate = shares[name != "quadrature"] / (17 * seconds)
        yield [
            name,
            1e6 * seconds,
            seconds / ours,
            PAPER_PROPOSALS * seconds,
            rate,
            np.sqrt(np.mean(errors**2)),
            np.abs(errors).max(),
            memory_mb,
        ]


def tail_errors() -> Iterator[list[Any]]:
    from helpers.methane import brute_force_below, draw

    for points in (4, 8, 16):
        stratum = draw().stratum(points, "quadrature")
        sets, thresholds = sets_from_chains(stratum), thresholds_of(stratum)
        errors = [
            stratum.chain.calculator.estimates(data, 1.0).below
            - brute_force_below(draw().surrogate, data, thresholds)
            for data in sets
        ]
        yield [points, len(sets), np.abs(errors).max(), 1e6 * proposal_seconds(stratum, 20_000)]


def on_three_parameters() -> Iterator[list[Any]]:
    from datafree.preparation.prepare import prepare
    from datafree.study.schema import experiment_from

    ours = 0.0
    for name, steps in (("quadrature", 10_000), ("amcmc", 100)):
        study = experiment_from(SIGMOID | {"paper": {"solver": name}})
        seconds = proposal_seconds(prepare(study).sampler.strata[0], steps)
        ours = ours or seconds
        yield [name, 1e6 * seconds, seconds / ours]


if __name__ == "__main__":
    speed = ["solver", "µs a proposal", "times ours"]
    more = ["the paper's chains (s, extrapolated)", "effective samples a second"]
    more += ["tail error, rms", "worst", "peak MB"]
    show("Inner solvers on the paper's problem", speed + more, on_the_paper())
    tails = ["N", "data sets", "worst error", "µs a proposal"]
    show("Tail probabilities against brute force", tails, tail_errors())
    show("Three parameters with quantiles", speed, on_three_parameters())
