"""The errors of measurements, against dense matrices and their own prior."""

import numpy as np
import pytest
from scipy import stats

from datafree.kinetics.constraining.gibbs import (
    DISCREPANCY_PRIOR,
    DISCREPANCY_SIZES,
    Precisions,
    draw_normal,
    sample,
    whiten,
)
from datafree.kinetics.keys import Apparatus
from datafree.kinetics.measurements.error_model import ERRORS, MEDIANS, Observations
from datafree.kinetics.measurements.series import Point, Series

TUBE = Apparatus(reactor="constant_volume", ignition={"temperature_rise": 400})


def observations_of(sources, each, rng):
    def point(spread):
        return Point(
            where="",
            temperature_k=rng.uniform(1000, 1400),
            pressure_pa=1e5 * np.exp(spread * rng.normal()),
            mixture={"H2": 0.1, "AR": 0.9},
            apparatus=TUBE,
            value=1.0,
        )

    series = [
        Series(
            source=f"lab {source}",
            name=str(name),
            points=[point(name) for _ in range(each)],
            unit="s",
            pressure_unit="Pa",
        )
        for source in range(sources)
        for name in range(2)
    ]
    count = 2 * sources * each
    return Observations.of(
        series, np.ones(count, bool), rng.uniform(-20, -5, count), rng.uniform(0, 1, count)
    )


def test_the_layers_invert_the_dense_covariance():
    rng = np.random.default_rng(0)
    found = observations_of(3, 4, rng)
    effects = [rng.uniform(1, 90, len(each.starts))[each.groups] for each in found.layers]
    precisions = Precisions(rng.uniform(10, 200, 24), np.column_stack(effects))
    covariance = np.diag(1 / precisions.points)
    for layer, loading, precision in zip(found.layers, found.loadings.T, effects, strict=True):
        together = layer.groups[:, None] == layer.groups
        covariance += together * np.outer(loading, loading / precision)
    work, _ = whiten(found, precisions, np.eye(24))
    assert len(found.layers) == 6  # tilts in T and in p, two offsets and two facilities
    assert work.T @ work == pytest.approx(np.linalg.inv(covariance), abs=1e-8)


def test_the_normal_draws_are_those_of_dense_covariances():
    rng = np.random.default_rng(2)
    slopes, shapes, misses = rng.normal(0, 2, (8, 2)), rng.normal(0, 2, (8, 3)), rng.normal(0, 2, 8)
    columns, odds, means, squares = np.hstack([slopes, shapes]), [], [], []
    for size in DISCREPANCY_SIZES:
        prior = np.diag([1, 1, *[size**2] * 3])
        covariance = np.eye(8) + columns @ prior @ columns.T
        gain = prior @ columns.T @ np.linalg.inv(covariance)
        odds.append(stats.multivariate_normal.pdf(misses, cov=covariance))
        means.append(gain @ misses)
        squares.append(prior - gain @ columns @ prior + np.outer(means[-1], means[-1]))
    probabilities = DISCREPANCY_PRIOR * odds / (DISCREPANCY_PRIOR @ odds)
    drawn = [draw_normal(np.column_stack([columns, misses]), 3, rng) for _ in range(3000)]
    coefficients = np.array([each.coefficients for each in drawn])
    assert drawn[0].size_probabilities == pytest.approx(probabilities)
    assert drawn[0].mean == pytest.approx(probabilities @ means)
    expected = np.tensordot(probabilities, squares, 1)
    assert coefficients.T @ coefficients / 3000 == pytest.approx(expected, rel=0.1, abs=0.005)


def test_truths_from_the_prior_have_uniform_ranks():
    """Simulation-based calibration, of the coefficients, the sizes and the discrepancy."""
    rng, ranks = np.random.default_rng(1), []
    found = observations_of(3, 3, rng)
    for _ in range(24):
        slopes, truth = rng.normal(0, 0.3, (18, 3)), rng.standard_normal(3)
        scores = stats.truncnorm.rvs(
            -np.inf, np.log(ERRORS.largest) / ERRORS.sd_ln, size=MEDIANS.shape, random_state=rng
        )
        sizes = MEDIANS * np.exp(ERRORS.sd_ln * scores)
        shapes = rng.normal(0, 0.3, (18, 2))
        weights = rng.normal(0, rng.choice(DISCREPANCY_SIZES, p=DISCREPANCY_PRIOR), 2)
        misses = slopes @ truth + shapes @ weights + found.draw(sizes, 1, rng)[0]
        chain = sample(found, np.column_stack([slopes, shapes, misses]), 2, 400, rng)
        ranks += [*(chain.coefficients[:, :3] < truth).mean(0), *(chain.scales < sizes).mean(0)[0]]
        ranks.append(np.mean(chain.coefficients.sum(axis=1) < truth.sum() + weights.sum()))
    assert np.mean(ranks) == pytest.approx(0.5, abs=0.07)
    assert np.mean(np.abs(np.subtract(ranks, 0.5)) < 0.4) == pytest.approx(0.8, abs=0.09)
