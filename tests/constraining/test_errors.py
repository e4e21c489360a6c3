"""The errors of measurements, against dense matrices and their own prior."""

import numpy as np
import pytest

from datafree.kinetics.constraining.errors import (
    SIZE_SD,
    TYPICAL,
    Observations,
    Precisions,
    sample,
    whitened,
)
from datafree.kinetics.keys import Apparatus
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
    work, _ = whitened(found, precisions, np.eye(24))
    assert len(found.layers) == 6  # tilts in T and in p, two offsets and two facilities
    assert work.T @ work == pytest.approx(np.linalg.inv(covariance), abs=1e-8)


def test_truths_from_the_prior_have_uniform_ranks():
    """Simulation-based calibration, of the coefficients and of the sizes."""
    rng, ranks = np.random.default_rng(1), []
    found = observations_of(3, 3, rng)
    for _ in range(24):
        slopes, truth = rng.normal(0, 0.3, (18, 3)), rng.standard_normal(3)
        sizes = np.array([*TYPICAL.values()]) * np.exp(rng.normal(0, SIZE_SD, (2, 6)))
        misses = slopes @ truth + found.draw(sizes, 1, rng)[0]
        chain = sample(found, np.column_stack([slopes, misses]), 400, rng)
        ranks += [*(chain.coefficients < truth).mean(0), *(chain.sizes < sizes).mean(0)[0]]
    assert np.mean(ranks) == pytest.approx(0.5, abs=0.07)
    assert np.mean(np.abs(np.subtract(ranks, 0.5)) < 0.4) == pytest.approx(0.8, abs=0.09)
