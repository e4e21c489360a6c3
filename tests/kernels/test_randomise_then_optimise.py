"""Nodes on a curved ridge, against a model whose projection can be inverted by hand."""

import numpy as np
import pytest

from datafree.kernels.likelihood import Likelihood
from datafree.kernels.randomise_then_optimise import SOLVED, TangentPlane, parameters_at_nodes
from datafree.models.compiled import CompiledModel

SD = 0.25  # of each parameter at the best fit, which is (1, 0)


@pytest.mark.parametrize("with_jacobian", [False, True])
def test_near_and_far_nodes_are_solved_and_impossible_ones_get_no_weight(with_jacobian):
    """The model is a·exp(b·x) at x = 0 and 1, so its outputs are a and a·exp(b)."""
    value = ["f = p0 * exp(p1 * x0)"]
    gradient = [*value, "d0 = exp(p1 * x0)", "d1 = f * x0"]
    model = CompiledModel.from_statements(1, 2, value, gradient)
    low, high = np.array([1e-9, -50.0]), np.array([1e3, 50.0])
    likelihood = Likelihood(*model.addresses(), 2, 0.0, 1.0, np.inf, low, high)
    projection = np.array([[1.0, 0.0], [-1.0, 1.0]]) / SD
    x, centre = np.array([[0.0], [1.0]]), np.array([1.0, 0.0])
    plane = TangentPlane(x, np.ones(2), projection, centre, SD * np.eye(2))
    nodes = np.random.default_rng(0).standard_t(2, (2, 700)).clip(-30, 30)

    theta, log_volumes = parameters_at_nodes(likelihood, plane, nodes, with_jacobian)

    least_output = (1 + SD * nodes.cumsum(axis=0)).min(axis=0)
    is_solved = np.isfinite(log_volumes)
    assert is_solved[least_output > 0.1].all()
    assert (least_output < -0.1).any() and not is_solved[least_output < -0.1].any()
    outputs = model.values(x, theta[:, is_solved])
    misses = projection @ (outputs - 1) - nodes[:, is_solved]
    assert np.linalg.norm(misses, axis=0).max() < SOLVED
    determinants = (outputs[1] if with_jacobian else 1.0) / SD**2
    np.testing.assert_allclose(log_volumes[is_solved], -np.log(determinants), atol=1e-9)
