"""What the pool is compared with: independence, an even design, other sample sizes and rules."""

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
    AtSampleSize,
    Baseline,
    FitCorrelation,
    PredictionBand,
    Sensitivity,
)
from datafree.support.arrays import Floats
from datafree.support.moments import correlation, mean_and_covariance

BAND_POINTS = 41  # along each input: enough to draw a smooth curve
BAND_DRAWS = 4000  # The model is evaluated for each, and 200 lie beyond each edge of the band.
# The pooling rule that was not asked for is only compared, and so gets few draws.
COMPARISON_DRAWS = 1000


def fit_correlation(covariances: Floats) -> FitCorrelation:
    """The lost fit's correlation matrix, with each entry's 5% to 95% range over the designs.

    The central value is the correlation of the mean of `covariances` (designs, p, p).
    """
    low, high = np.quantile(correlation(covariances), (0.05, 0.95), axis=0)
    return FitCorrelation(mean=correlation(covariances.mean(axis=0)), low=low, high=high)


def fit_covariance(problem: Problem, covariances: Floats) -> Floats:
    """The lost fit's covariance, as the mean over the designs, in the parameters' own units.

    For a parameter that is sampled as its logarithm, this holds to first order.
    """
    values = problem.natural(problem.nominal.theta)
    slopes = np.where(problem.transform.logarithmic, values, 1.0)
    return np.outer(slopes, slopes) * np.mean(covariances, axis=0)


def even_design_correlation(problem: Problem, points: int) -> Floats:
    """The correlation matrix that the fit would have with evenly spaced inputs, for comparison.

    It takes no account of the published bars.
    """
    rows = problem.nominal.weighted_jacobian(problem.input_space.even(points))
    factor = np.linalg.pinv(rows / np.maximum(np.linalg.norm(rows, axis=0), 1e-300))
    with np.errstate(invalid="ignore"):
        return correlation(factor @ factor.T)


def _band_quantiles(problem: Problem, x: Floats, draws: Floats) -> Quantiles:
    """The 5%, 50% and 95% quantiles of the predicted mean outcome at each row of inputs `x`.

    `draws` is (coordinates, draws). A draw is ignored where the model is NaN.
    """
    baseline = draws[-1] if problem.has_baseline else 0.0
    outputs = problem.model.values(x, draws[: problem.data_posterior.p]) + baseline
    outputs = np.sort(problem.family.mean(outputs), axis=1)  # NaN comes last.
    ranks = np.outer(np.maximum((~np.isnan(outputs)).sum(axis=1) - 1, 0), INTERVAL_LEVELS)
    table = np.take_along_axis(outputs, ranks.round().astype(int), axis=1).T
    return by_level(problem.nominal.noise.observable(table))


def prediction_bands(
    problem: Problem, theta: Floats, baseline: Baseline | None, rng: np.random.Generator
) -> list[PredictionBand]:
    """Compute the band along each input, with the parameters' correlations and without them.

    `theta` (coordinates, draws) holds the pool's draws in random order. For the independent band,
    each coordinate is shuffled on its own, which keeps its marginal distribution.
    """
    joint, input_space, bands = theta[:, :BAND_DRAWS], problem.input_space, []
    independent = rng.permuted(joint, axis=1)
    if baseline:  # The baseline is no printed parameter, so it still follows those that are.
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
                joint=_band_quantiles(problem, x, joint),
                independent=_band_quantiles(problem, x, independent),
            )
            if isinstance(each, Categories):
                band.categories = each.labels
            bands.append(band)
    return bands


def _moments(problem: Problem, theta: Floats, weights: Floats) -> Alternative:
    """The parameters' means, sds and correlations, from weighted draws of their coordinates."""
    mean, covariance = mean_and_covariance(problem.natural(theta), weights)
    sd = np.sqrt(np.diag(covariance))
    return Alternative(mean=mean, sd=sd, correlation=correlation(covariance))


def sensitivity(
    problem: Problem, chains: Sequence[Chain], pooled: WeightedDraws, rule: str
) -> Sensitivity:
    """Show how the posterior's moments depend on the sample size and on the pooling rule.

    Each stratum of the sample size is described by its own draws of `pooled`, which `rule` made.
    For a known sample size, the sds are also scaled to half and to twice that size.
    """
    by_size = []
    for typical, sizes, _ in problem.size_prior.strata(0.0):
        own = (sizes[0] <= pooled.sample_sizes) & (pooled.sample_sizes <= sizes[-1])
        if own.sum() > 10:
            points = typical or data_sets(chains)[0].points[0]
            moments = _moments(problem, pooled.theta[:, own], pooled.weights[own])
            by_size.append(
                AtSampleSize(points=points, weight=pooled.weights[own].sum(), **dict(moments))
            )
    whole = _moments(problem, pooled.theta, pooled.weights)
    for size, spread in problem.relative_sds.items():
        scaled = AtSampleSize(points=size, weight=0.0, **dict(whole))
        scaled.sd = spread * whole.sd
        by_size.append(scaled)
    by_rule = {}
    for name in RULES:
        other = pooled if name == rule else pool(problem, chains, name, COMPARISON_DRAWS)
        by_rule[name] = _moments(problem, other.theta, other.weights) if other.is_resolved else None
    return Sensitivity(points=sorted(by_size, key=lambda entry: entry.points), pooling=by_rule)
