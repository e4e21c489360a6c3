"""What the pool is shown against: independence, an even design, other counts and rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datafree.inference.chain import Chain
from datafree.inference.pooling import RULES, Weighted, pool, solved_parts
from datafree.inference.problem import Problem
from datafree.support.arrays import Floats
from datafree.support.moments import correlation

BAND_POINTS = 41
BAND_DRAWS = 4000
BAND_LEVELS = (0.05, 0.5, 0.95)
# The rule that was not asked for is shown from so many draws.
COMPARISON_DRAWS = 1000


def fit_correlation(covariances: Floats) -> dict[str, Floats]:
    """Of the mean covariance, with each entry's 5% to 95% range over the designs."""
    low, high = np.quantile(correlation(covariances), (0.05, 0.95), axis=0)
    return {"mean": correlation(covariances.mean(axis=0)), "low": low, "high": high}


def even_design_correlation(problem: Problem, points: int) -> Floats:
    """What evenly spaced inputs give, with no sampling and no regard to the published bars."""
    rows = problem.nominal.rows(problem.layout.even(points))
    root = np.linalg.pinv(rows / np.maximum(np.linalg.norm(rows, axis=0), 1e-300))
    with np.errstate(invalid="ignore"):
        return correlation(root @ root.T)


def _band(problem: Problem, x: Floats, draws: Floats) -> dict[str, Floats]:
    outputs = np.sort(problem.model.values(x, draws), axis=1)  # NaN comes last.
    places = np.outer(np.maximum((~np.isnan(outputs)).sum(axis=1) - 1, 0), BAND_LEVELS)
    table = np.take_along_axis(outputs, places.round().astype(int), axis=1).T
    return dict(zip(map(str, BAND_LEVELS), problem.nominal.noise.observable(table), strict=True))


def prediction_bands(
    problem: Problem, theta: Floats, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Along each input, from shuffled draws (p, draws), and from the same when unpaired."""
    joint, layout, bands = theta[:, :BAND_DRAWS], problem.layout, []
    independent = rng.permuted(joint, axis=1)
    for axis, each in enumerate(layout.inputs):
        if each.high > each.low:
            x = layout.line(axis, BAND_POINTS)
            bands.append(
                {
                    "input": each.name,
                    "log_spaced": each.is_logarithmic,
                    "at_levels": len(x) != BAND_POINTS or bool(each.levels.size),
                    "x": x[:, axis],
                    "others": {name: x[0, j] for j, name in enumerate(layout.names) if j != axis},
                    "joint": _band(problem, x, joint),
                    "independent": _band(problem, x, independent),
                }
            )
    return bands


def _brief(problem: Problem, theta: Floats, weights: Floats) -> dict[str, Any]:
    values = problem.natural(theta)
    covariance = np.atleast_2d(np.cov(values, aweights=weights, ddof=0))
    mean, sd = np.average(values, axis=1, weights=weights), np.sqrt(np.diag(covariance))
    return {"mean": mean, "sd": sd, "correlation": correlation(covariance)}


def sensitivity(
    problem: Problem, chains: Sequence[Chain], pooled: Weighted, rule: str
) -> dict[str, Any]:
    """The answer at each count alone, and by each pooling rule."""
    by_count = []
    for count, counts, _ in problem.counts.strata(0.0):
        own = (counts[0] <= pooled.counts) & (pooled.counts <= counts[-1])
        if own.sum() > 10:
            entry = {
                "points": count or solved_parts(chains)[0][0].points[0],
                "weight": pooled.weights[own].sum(),
            }
            by_count.append(entry | _brief(problem, pooled.theta[:, own], pooled.weights[own]))
    whole = _brief(problem, pooled.theta, pooled.weights)
    for count, spread in problem.spreads.items():
        by_count.append({"points": count, "weight": 0.0} | whole | {"sd": spread * whole["sd"]})
    by_rule = {}
    for name in RULES:
        other = pooled if name == rule else pool(problem, chains, name, COMPARISON_DRAWS)
        by_rule[name] = _brief(problem, other.theta, other.weights) if other.is_resolved else None
    return {"points": sorted(by_count, key=lambda entry: entry["points"]), "pooling": by_rule}
