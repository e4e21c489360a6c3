"""The factorisation by blocks agrees with dense linear algebra."""

import numpy as np
import pytest

from datafree.combine.conditional_normal import RIDGE, ConditionalNormal, ParameterBlocks

STATES, ROWS = 3, 4
MEASURED = {
    "an intercept each": [[0, 1], [2, 1], [3, 1]],
    "uneven": [[4, 0, 2], [0], [1, 0, 3], [3, 5]],
    "all shared": [[0, 1], [1, 0]],
    "none shared": [[1, 0], [2]],
}


@pytest.fixture(params=MEASURED)
def system(request):
    measured, rng = list(map(np.array, MEASURED[request.param])), np.random.default_rng(0)
    size = max(map(max, measured)) + 1
    is_measured = np.array([np.isin(np.arange(size), each) for each in measured])
    jacobian = rng.normal(size=(STATES, len(measured), ROWS, size)) * is_measured[:, None]
    blocks = ParameterBlocks.of(measured, separable=True)
    return blocks, jacobian, np.array(list(map(blocks.columns, jacobian))), rng


def test_the_normal_has_the_dense_mean_precision_and_volume(system):
    blocks, jacobian, in_blocks, rng = system
    size = jacobian.shape[-1]
    residual, weight = rng.normal(size=jacobian.shape[:3]), rng.uniform(0.1, 3, jacobian.shape[:3])
    origin, z = rng.normal(size=(2, STATES, size))
    precision = np.einsum("nerp,ner,nerq->npq", jacobian, weight, jacobian) + RIDGE * np.eye(size)
    score = np.einsum("nerp,ner->np", jacobian, weight * residual) - RIDGE * origin
    mean = origin + np.matvec(np.linalg.inv(precision), score)

    normal = ConditionalNormal.fitted(blocks, origin, residual, in_blocks, weight)
    assert normal.unstandardise(0 * z) == pytest.approx(mean)
    assert normal.unstandardise(normal.standardise(z)) == pytest.approx(z)
    squares = np.vecdot(z - mean, np.matvec(precision, z - mean))
    assert (normal.standardise(z) ** 2).sum(axis=1) == pytest.approx(squares)
    assert normal.log_volume == pytest.approx(-np.linalg.slogdet(precision)[1] / 2)


def test_the_orthonormal_basis_gives_each_terms_part_of_the_hat_matrix(system):
    blocks, jacobian, in_blocks, _ = system
    inverse = np.linalg.inv(np.einsum("nerp,nerq->npq", jacobian, jacobian))
    span = blocks.orthonormal(in_blocks)
    assert span @ span.mT == pytest.approx(jacobian @ inverse[:, None] @ jacobian.mT)


def test_a_triangular_basis_keeps_the_covariance_and_the_terms_apart(system):
    blocks, jacobian, _, _ = system
    covariance = np.linalg.inv(np.einsum("erp,erq->pq", jacobian[0], jacobian[0]))
    values, vectors = np.linalg.eigh(covariance)
    basis = blocks.triangular(vectors * np.sqrt(values))
    assert basis @ basis.T == pytest.approx(covariance)
    rows = jacobian[0] @ basis
    assert (blocks.columns(rows) ** 2).sum(axis=2) == pytest.approx((rows**2).sum(axis=2))
