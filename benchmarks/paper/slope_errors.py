"""Whether the standard errors of Table 1's slopes match their scatter over other sets of chains."""

from collections.abc import Iterator

import numpy as np
from helpers.methane import CONFIG, draw

from benchmarks.scorer import show
from datafree.fits.paper.sampler import Stratum
from datafree.inference.chain import run_chain
from datafree.reproductions.paper.checks import falls_as_one_over_k
from datafree.reproductions.paper.convergence import measure_slopes

SEEDS, SETS, CHAINS = 11, 60, 50


def scores(stratum: Stratum, sums: np.ndarray) -> Iterator[list[str]]:
    """Draw sets of 50 from all the chains' `sums`, and measure the slopes in each."""
    rng, groups = np.random.default_rng(0), CONFIG.convergence.groups
    runs = [
        measure_slopes(stratum, rng.choice(sums, CHAINS, replace=False), groups, seed)
        for seed in range(SETS)
    ]
    values = np.array([run.values.ravel() for run in runs])
    errors = np.array([run.errors.ravel() for run in runs])
    # Sets from a finite stock share chains, and so scatter a little less than new ones would.
    scatter = values.std(axis=0, ddof=1) / np.sqrt(1 - CHAINS / len(sums))
    for name, row in {
        "mean slope": values.mean(axis=0),
        "its sd between sets": scatter,
        "rms standard error": np.sqrt(np.mean(errors**2, axis=0)),
        "median standard error": np.median(errors, axis=0),
        "errors of at most 0.05": np.mean(errors <= 0.05, axis=0),
        "within two errors of the mean": np.mean(abs(values - values.mean(axis=0)) < 2 * errors, 0),
    }.items():
        yield [name, *(f"{value:.3f}" for value in row)]
    verdicts = [[falls_as_one_over_k(run, way).agrees for way in (0, 1)] for run in runs]
    print("D and D* fall as 1/k:", *np.transpose(np.unique(verdicts, return_counts=True)))


if __name__ == "__main__":
    problem = draw().problem(CONFIG.outer.points, "quadrature")
    chains = (
        run_chain(problem, seed, index, CONFIG.outer.steps)
        for seed in range(1, SEEDS + 1)
        for index in range(CHAINS)
    )
    stock = np.array([chain.record.sums for chain in chains])
    header = ["", *(f"{name} at k = {k}" for name in ("D", "D*") for k in (4, 8, 16, 32))]
    show("Slopes from 50 chains", header, scores(problem.sampler.strata[0], stock))
