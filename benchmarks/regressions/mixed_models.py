"""The band of simulated mixed models, of which half are linear and the rest logistic or Poisson."""

from collections.abc import Iterator

import numpy as np
from helpers.simulated_groups import simulate_mixed

from benchmarks import command
from benchmarks.peers import independent_inputs
from benchmarks.regressions.simulated import case_of
from benchmarks.scorer import Row, labelled, score_fit

FAMILIES = ("least_squares", "logistic", "least_squares", "poisson")


def score(number: int) -> Iterator[Row]:
    rng, family = np.random.default_rng(number), FAMILIES[number % len(FAMILIES)]
    study, found, coefficients, _ = simulate_mixed(family, rng)
    rows = score_fit(case_of(found, coefficients, rng), study, independent_inputs)
    return labelled(rows, "mixed models", family)


if __name__ == "__main__":
    command.simulated(__doc__, score, 200)
