"""What the pool is shown against: independence, an even design, other counts and rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.combine.moments import correlation, describe, quantiles
from datafree.combine.rules import RULES, Weighted, pool
from datafree.pipeline.chain import ChainResult
from datafree.samplers.problem import Problem

BAND_POINTS = 61
BAND_DRAWS = 4000
BAND_LEVELS = (0.05, 0.5, 0.95)


def over_data_sets(
    problem: Problem, chains: Sequence[ChainResult], field: str
) -> tuple[Floats, Floats]:
    """One field of every kept data set, and each set's weight."""
    parts = [
        (stratum.weight, np.concatenate([chain[f"{number}.{field}"] for chain in chains]))
        for number, stratum in enumerate(problem.strata)
        if stratum.weight
    ]
    weights = [np.full(len(values), weight / len(values)) for weight, values in parts]
    return np.concatenate([values for _, values in parts]), np.concatenate(weights)


def fit_correlation(covariances: Floats, weights: Floats) -> dict[str, Floats]:
    """Of the mean covariance, with each entry's 5% to 95% range over the data sets."""
    p = covariances.shape[1]
    entries = correlation(covariances).reshape(-1, p * p).T
    low, high = quantiles(entries, weights, (0.05, 0.95)).reshape(2, p, p)
    return {"mean": correlation(np.average(covariances, 0, weights)), "low": low, "high": high}


def even_design_correlation(problem: Problem) -> Floats:
    """What evenly spaced inputs give, with no sampling and no regard to the published bars."""
    stratum = max(problem.strata, key=lambda stratum: stratum.weight)
    terms = problem.model.gradient(problem.layout.even(stratum.points), problem.nominal)
    rows = terms[:, 1:] / stratum.inner.widths(terms[:, 0], stratum.inner.rule.start)[:, None]
    root = np.linalg.pinv(rows / np.linalg.norm(rows, axis=0))
    return correlation(root @ root.T)


def prediction_bands(
    problem: Problem, theta: Floats, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Along each input, from draws (p, draws), and from the same draws with their pairing lost."""
    joint = theta[:, rng.permutation(theta.shape[1])[:BAND_DRAWS]]
    variants = {"joint": joint, "independent": rng.permuted(joint, axis=1)}
    layout, bands = problem.layout, []
    for axis in np.flatnonzero(layout.high > layout.low):
        x = layout.line(int(axis), BAND_POINTS)
        band = {"input": layout.names[axis], "log_spaced": layout.log_spaced[axis], "x": x[:, axis]}
        band["others"] = {name: x[0, j] for j, name in enumerate(layout.names) if j != axis}
        for name, draws in variants.items():
            with np.errstate(all="ignore"):
                table = np.nanquantile(problem.model.values(x, draws), BAND_LEVELS, axis=1)
                band[name] = dict(
                    zip(map(str, BAND_LEVELS), problem.observable(table), strict=True)
                )
        bands.append(band)
    return bands


def sensitivity(problem: Problem, chains: Sequence[ChainResult], rule: str) -> dict[str, Any]:
    """The answer at each count alone, and by each pooling rule."""

    def brief(pooled: Weighted) -> dict[str, Any]:
        whole = describe(problem.natural(pooled.theta), pooled.weights, ())
        return {key: whole[key] for key in ("mean", "sd", "correlation")}

    by_count = [
        {"points": stratum.count or stratum.points, "weight": stratum.weight}
        | brief(RULES[rule](stratum, number, chains))
        for number, stratum in enumerate(problem.strata)
        if all(f"{number}.theta" in chain for chain in chains)
    ]
    pools = {name: pool(problem.strata, chains, name) for name in RULES}
    return {
        "points": sorted(by_count, key=lambda entry: entry["points"]),
        "pooling": {
            name: brief(pooled) if pooled.is_resolved else None for name, pooled in pools.items()
        },
    }
