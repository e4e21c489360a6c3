"""The chain on designs, against importance sampling of random designs."""

import numpy as np
import pytest

from datafree.kernels.design_walk import Cells
from datafree.samplers.designs import DesignChain, DesignSpace, Sites

GRID, POINTS, TOLERANCE = np.linspace(1, 3, 512), 6, 0.03
ROWS = np.column_stack([np.ones(len(GRID)), GRID])


@pytest.mark.parametrize(("conditional", "bars"), [(False, (2.4, 1.0)), (True, (0.35, 1.0))])
def test_designs_follow_their_weight(conditional, bars):
    rng, flags = np.random.default_rng(0), np.array([conditional, False])
    x = rng.choice(GRID, (400_000, POINTS))
    first, second = x.mean(axis=1), (x**2).mean(axis=1)
    spread = np.maximum(second - first**2, 1e-12)
    ratios = np.sqrt(spread if conditional else second)  # se(intercept) / se(slope)
    weights = np.exp(-((np.log(ratios * bars[1] / bars[0]) / TOLERANCE) ** 2) / 4)
    expected = np.average(-first / np.sqrt(second), weights=weights)

    space = DesignSpace.whitened(
        Cells(ROWS, np.ones(len(GRID)), 1, len(GRID), False), np.eye(2), flags
    )
    chain = DesignChain(space, Sites(np.zeros(POINTS, np.int64)), np.log(bars), rng)
    chain.anneal(TOLERANCE, 200)
    covariances = space.covariances(chain.run(4000, 30))
    found = covariances[:, 0, 1] / np.sqrt(covariances[:, 0, 0] * covariances[:, 1, 1])
    error = found.reshape(40, -1).mean(axis=1).std() / np.sqrt(40)
    assert found.mean() == pytest.approx(expected, abs=4 * error)
