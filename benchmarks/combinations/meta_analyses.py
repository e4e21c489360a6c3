"""How often the 95% interval holds the true trend, in simulated dose-response meta-analyses.

Each has 4 to 25 studies, which were fitted to their subjects with two confounders and printed to
two decimals. Half have heterogeneity. The peer is dosresmeta's default method: Greenland and
Longnecker's covariances, pooled by REML.
"""

from collections.abc import Iterator

import numpy as np
from helpers.simulated_meta_analyses import (
    Z_95,
    greenland_longnecker,
    greenland_longnecker_reml,
    simulate_meta_analysis,
)

import datafree
from benchmarks import command
from benchmarks.scorer import INDEPENDENT_BARS, OURS, Row, coverage

COVARIANCES = {
    "Greenland and Longnecker, with REML": greenland_longnecker,
    INDEPENDENT_BARS: lambda study, logs, errors: np.diag(errors[1:] ** 2),
}


def score(number: int) -> Iterator[Row]:
    rng, has_heterogeneity = np.random.default_rng(number), bool(number % 2)
    table, truth = simulate_meta_analysis(rng, int(rng.integers(4, 26)), has_heterogeneity)
    intervals = {OURS: datafree.meta(table, "95%").result.trend.interval[1:]}
    for method, covariance in COVARIANCES.items():
        trend, error = greenland_longnecker_reml(table, covariance)
        intervals[method] = trend - Z_95 * error, trend + Z_95 * error
    labels = {"set": "meta-analyses", "kind": "heterogeneous" if has_heterogeneity else "alike"}
    for method, (low, high) in intervals.items():
        yield labels | {"method": method, "width": high - low} | coverage(low, high, truth)


if __name__ == "__main__":
    command.simulated(__doc__, score, 200)
