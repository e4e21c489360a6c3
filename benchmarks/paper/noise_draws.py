"""The default method on the methane problem, over noise draws that nobody picked."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from helpers.methane import KELVIN, draw

from benchmarks.scorer import show
from datafree.inference.chain import run_chain
from datafree.inference.pooling import pool
from datafree.support.moments import describe, gaussian_divergence

DRAWS = 12


def scores() -> Iterator[list[Any]]:
    table = []
    for seed in range(DRAWS):
        methane = draw(seed)
        study, problem, truth = (
            methane.study(len(KELVIN)),
            methane.problem(len(KELVIN)),
            methane.reference,
        )
        chains = [
            run_chain(problem, study.seed, index, study.length) for index in range(study.chains)
        ]
        pooled = pool(problem, chains, study.pooling_rule)
        ours = describe(pooled.theta, pooled.weights)
        divergence = gaussian_divergence(
            truth["covariance"], ours["covariance"], ours["mean"] - truth["mean"]
        )
        table.append([divergence, *ours["sd"] / truth["sd"]])
        yield [seed, *(f"{value:.3f}" for value in table[-1])]
    for name, summary in (("median", np.median), ("least", np.min), ("most", np.max)):
        yield [name, *(f"{value:.3f}" for value in summary(table, axis=0))]


if __name__ == "__main__":
    header = ["noise seed", "KL(reference ‖ pool)", "sd of ln A over the reference's", "of ln E"]
    show("The methane problem", header, scores())
