"""How often the 90% band holds the true linear predictor, in simulated regressions of six families.

Each has correlated, skewed, binary and categorical inputs, is fitted by statsmodels, and is printed
with bars of two digits. Half of them also print Table 1 by outcome.
"""

from collections.abc import Iterator

import numpy as np
from helpers.printed_fits import Regression, band_of, study_of
from helpers.simulated_regressions import FAMILIES, simulate

from benchmarks import command
from benchmarks.peers import independent_inputs
from benchmarks.scorer import Case, Row, labelled, score_fit

SUBJECTS_TRIED = 10


def case_of(found: Regression, coefficients: np.ndarray, rng: np.random.Generator) -> Case:
    """A fit's band at some of its subjects, and what the true coefficients give there."""
    rows = found.matrix.to_numpy()
    if found.family == "cox":  # It has no intercept, so a subject is compared with the mean one.
        rows = rows - rows.mean(axis=0)
    rows = rng.choice(rows, SUBJECTS_TRIED)
    return {"band": band_of(rows, found.covariance), "truth": rows @ coefficients}


def score(number: int) -> Iterator[Row]:
    rng, (turn, index) = np.random.default_rng(number), divmod(number, len(FAMILIES))
    found, coefficients = simulate(FAMILIES[index], rng)
    study = study_of(found, with_more=turn % 2 == 1)
    rows = score_fit(case_of(found, coefficients, rng), study, independent_inputs)
    return labelled(rows, "regressions", found.family)


if __name__ == "__main__":
    command.simulated(__doc__, score, 500)
