"""What the pool is shown against: independence, an even design, other counts and rules."""

from collections.abc import Sequence

import numpy as np

from datafree.experiment.inputs import Categories
from datafree.inference.chain import Chain
from datafree.inference.pooling import RULES, data_sets, pool
from datafree.inference.problem import Problem
from datafree.inference.sampler import WeightedDraws
from datafree.posterior.parts import INTERVAL_LEVELS, Quantiles, by_level
from datafree.posterior.single import (
    Alternative,
    AtCount,
    Baseline,
    FitCorrelation,
    PredictionBand,
    Sensitivity,
)
from datafree.support.arrays import Floats
from datafree.support.moments import correlation

BAND_POINTS = 41
BAND_DRAWS = 4000
# The rule that was not asked for is shown from so many draws.
COMPARISON_DRAWS = 1000


def fit_correlation(covariances: Floats) -> FitCorrelation:
    """Of the mean covariance, with each entry's 5% to 95% range over the designs."""
    low, high = np.quantile(correlation(covariances), (0.05, 0.95), axis=0)
    return FitCorrelation(mean=correlation(covariances.mean(axis=0)), low=low, high=high)


def fit_covariance(problem: Problem, covariances: Floats) -> Floats:
    """The mean over the designs, in the parameters' own units: to first order for a logarithm."""
    values = problem.natural(problem.nominal.theta)
    slopes = np.where(problem.transform.logarithmic, values, 1.0)
    return np.outer(slopes, slopes) * np.mean(covariances, axis=0)


def even_design_correlation(problem: Problem, points: int) -> Floats:
    """What evenly spaced inputs give, with no sampling and no regard to the published bars."""
    rows = problem.nominal.rows(problem.input_space.even(points))
    root = np.linalg.pinv(rows / np.maximum(np.linalg.norm(rows, axis=0), 1e-300))
    with np.errstate(invalid="ignore"):
        return correlation(root @ root.T)


def _band(problem: Problem, x: Floats, draws: Floats) -> Quantiles:
    outputs = (
        problem.model.values(x, draws[: problem.data_posterior.p])
        + problem.has_baseline * draws[-1]
    )
    outputs = np.sort(problem.family.mean(outputs), axis=1)  # NaN comes last.
    places = np.outer(np.maximum((~np.isnan(outputs)).sum(axis=1) - 1, 0), INTERVAL_LEVELS)
    table = np.take_along_axis(outputs, places.round().astype(int), axis=1).T
    return by_level(problem.nominal.noise.observable(table))


def prediction_bands(
    problem: Problem, theta: Floats, baseline: Baseline | None, rng: np.random.Generator
) -> list[PredictionBand]:
    """Along each input, from shuffled draws (coordinates, draws), paired and unpaired."""
    joint, input_space, bands = theta[:, :BAND_DRAWS], problem.input_space, []
    independent = rng.permuted(joint, axis=1)
    if baseline:  # It is no printed parameter, so it still follows them.
        independent[-1] = baseline.given(problem.natural(independent).T)
    for axis, each in enumerate(input_space.inputs):
        if each.high > each.low and all(other.is_described for other in input_space.inputs):
            along = each.line(BAND_POINTS)
            at_levels = len(along) != BAND_POINTS or bool(each.levels.size)
            spans_decades = 0 < 100 * each.low < each.high
            if spans_decades and not at_levels:
                along = np.geomspace(along[0], along[-1], BAND_POINTS)
            x = input_space.line_through(axis, along)
            band = PredictionBand(
                input=each.name,
                log_spaced=each.is_logarithmic or spans_decades,
                at_levels=at_levels,
                x=along,
                others={
                    name: x[0, j]
                    for j, name in enumerate(input_space.names)
                    if name not in each.variables
                },
                variables=each.variables,
                joint=_band(problem, x, joint),
                independent=_band(problem, x, independent),
            )
            if isinstance(each, Categories):
                band.categories = each.labels
            bands.append(band)
    return bands


def _brief(problem: Problem, theta: Floats, weights: Floats) -> Alternative:
    values = problem.natural(theta)
    covariance = np.atleast_2d(np.cov(values, aweights=weights, ddof=0))
    mean, sd = np.average(values, axis=1, weights=weights), np.sqrt(np.diag(covariance))
    return Alternative(mean=mean, sd=sd, correlation=correlation(covariance))


def sensitivity(
    problem: Problem, chains: Sequence[Chain], pooled: WeightedDraws, rule: str
) -> Sensitivity:
    """The answer at each count alone, and by each pooling rule."""
    by_count = []
    for count, counts, _ in problem.size_prior.strata(0.0):
        own = (counts[0] <= pooled.sample_sizes) & (pooled.sample_sizes <= counts[-1])
        if own.sum() > 10:
            points = count or data_sets(chains)[0].points[0]
            brief = _brief(problem, pooled.theta[:, own], pooled.weights[own])
            by_count.append(AtCount(points=points, weight=pooled.weights[own].sum(), **dict(brief)))
    whole = _brief(problem, pooled.theta, pooled.weights)
    for count, spread in problem.spreads.items():
        scaled = AtCount(points=count, weight=0.0, **dict(whole))
        scaled.sd = spread * whole.sd
        by_count.append(scaled)
    by_rule = {}
    for name in RULES:
        other = pooled if name == rule else pool(problem, chains, name, COMPARISON_DRAWS)
        by_rule[name] = _brief(problem, other.theta, other.weights) if other.is_resolved else None
    return Sensitivity(points=sorted(by_count, key=lambda entry: entry.points), pooling=by_rule)
