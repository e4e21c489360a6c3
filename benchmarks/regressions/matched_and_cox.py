"""The band of simulated matched sets, and that of absolute risks from simulated Cox models."""

from collections.abc import Iterator

import numpy as np
from helpers.simulated_groups import simulate_cox_risk, simulate_matched
from scipy.stats import norm

from benchmarks import command, scorer
from benchmarks.peers import independent_inputs
from benchmarks.regressions.simulated import case_of


def cox_risks(rng: np.random.Generator) -> scorer.Row:
    """The band's width is that of the log cumulative hazard."""
    study, subjects, risks, errors = simulate_cox_risk(rng)
    result, row = scorer.infer(study)
    if result is None:
        return row
    low, high = result.predict(subjects)[["risk 0.05", "risk 0.95"]].to_numpy().T
    sds = np.log(np.log1p(-high) / np.log1p(-low)) / (2 * norm.ppf(0.95))
    return row | scorer.coverage(low, high, risks) | scorer.band_scores(sds / errors)


def score(number: int) -> Iterator[scorer.Row]:
    rng = np.random.default_rng(number)
    study, found, coefficients, _ = simulate_matched(rng)
    rows = scorer.score_fit(case_of(found, coefficients, rng), study, independent_inputs)
    yield from scorer.labelled(rows, "matched sets")
    yield {"set": "Cox risks"} | cox_risks(np.random.default_rng(number))


if __name__ == "__main__":
    command.simulated(__doc__, score, 200)
