"""The discrepancy's shapes and draws, against a Gaussian process written with dense matrices."""

import numpy as np
import pytest
from scipy import stats

from datafree.kinetics.propagation.control_variate import estimate
from datafree.kinetics.propagation.discrepancy import (
    PRIOR,
    DiscrepancyDraws,
    choose_anchors,
    discrepancy_basis,
)


def correlations(sensitivities):
    units = sensitivities / np.linalg.norm(sensitivities, axis=1, keepdims=True)
    return np.exp((units @ units.T - 1) / PRIOR.length**2)


def test_few_shapes_give_the_correlations_of_many_points():
    sensitivities = np.random.default_rng(0).normal([1, 0, 0], 0.5, (500, 3))
    anchors = choose_anchors(sensitivities)
    shapes = discrepancy_basis(anchors, 7 * sensitivities)
    assert len(anchors) < 60
    assert np.abs(shapes @ shapes.T - correlations(sensitivities)).max() <= PRIOR.unexplained


@pytest.mark.parametrize(
    ("observable", "amplitude"), [("ignition_delay", 1), ("flame_speed", 0.2), ("mole_fraction", 3)]
)
def test_an_unmeasured_state_gets_the_conditional_normal(observable, amplitude):
    rng, size, known = np.random.default_rng(1), 0.6, np.array([0.5, -0.3])
    sensitivities = np.array([[1.0, 0.2, 0], [0.3, 1, 0], [2, 1, 2]])
    anchors = choose_anchors(sensitivities[:2])
    weights = np.linalg.solve(discrepancy_basis(anchors, sensitivities[:2]), known)
    draws = DiscrepancyDraws(anchors, weights[None], np.array([size]))
    (found,) = draws.at([observable], sensitivities[2:], np.zeros(40_000, int), rng) / amplitude
    whole = correlations(sensitivities)
    gain = np.linalg.solve(whole[:2, :2], whole[:2, 2])
    assert found.mean() == pytest.approx(gain @ known, abs=0.01)
    assert found.std() == pytest.approx(size * np.sqrt(1 - gain @ whole[:2, 2]), rel=0.02)


def test_a_discrepancy_that_cancels_the_rates_narrows_the_band():
    rng = np.random.default_rng(2)
    population = rng.standard_normal(10_000)
    discrepancies = -1 - 0.8 * population + rng.normal(0, 0.15, 10_000)
    linear = population[1:21]
    found = estimate(5 + linear, linear, population, rng, discrepancies)
    expected = stats.norm(4, np.hypot(0.2, 0.15))
    assert found.values == pytest.approx([*expected.ppf([0.05, 0.5, 0.95]), 0.25], abs=0.015)
    assert population.var() + found.added_variance == pytest.approx(0.25**2, rel=0.05)
