import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datafree.kernels.algebra import cholesky, invert
from datafree.kernels.design_prior import points_at
from datafree.kernels.elementary import exp, log


@numba.njit
def exp_and_log(values):
    return np.array([exp(x) for x in values]), np.array([log(x) for x in values])


@numba.njit
def factored(matrix):
    lower, inverse = np.zeros_like(matrix), np.zeros_like(matrix)
    return cholesky(matrix, lower), invert(matrix, inverse), lower, inverse


@numba.njit
def dealt(points, support_size):
    return [points_at(points, support_size, i) for i in range(support_size)]


def test_exp_and_log_match_numpy():
    rng = np.random.default_rng(0)
    exponents = np.concatenate([rng.uniform(-700, 700, 10_000), rng.normal(0, 1e-3, 1000)])
    np.testing.assert_allclose(exp_and_log(exponents)[0], np.exp(exponents), rtol=1e-15)
    values = np.exp(exponents)
    np.testing.assert_allclose(exp_and_log(values)[1], np.log(values), rtol=1e-15)


def test_exp_and_log_keep_infinity_and_nan():
    exps, logs = exp_and_log(np.array([-np.inf, -800.0, 0.0, 800.0, np.inf, np.nan]))
    np.testing.assert_equal(exps, [0, 0, 1, np.inf, np.inf, np.nan])
    np.testing.assert_equal(logs[[0, 1, 2, 4, 5]], [np.nan, np.nan, -np.inf, np.inf, np.nan])


@given(st.integers(1, 10), st.integers(0, 1000))
def test_factors_match_lapack_at_any_scale(size, seed):
    rng = np.random.default_rng(seed)
    rows, scales = rng.normal(size=(3 * size, size)), 10 ** rng.uniform(-12, 12, size)
    gram, outer = rows.T @ rows, np.outer(scales, scales)
    could_factor, could_invert, lower, inverse = factored(gram * outer)
    assert could_factor and could_invert
    assert lower / scales[:, None] == pytest.approx(np.linalg.cholesky(gram), abs=1e-9)
    assert inverse * outer == pytest.approx(np.linalg.inv(gram), abs=1e-9)


def test_a_singular_matrix_is_refused():
    assert factored(np.outer([1.0, 3.0], [1.0, 3.0]))[:2] == (False, False)


@given(st.integers(1, 3000), st.integers(0, 10**4) | st.integers(0, 10**9))
def test_points_are_dealt_out_as_a_division_of_whole_numbers_would(support_size, more):
    points = support_size + more
    expected = np.diff(np.arange(support_size + 1) * points // support_size)
    assert dealt(points, support_size) == list(expected)
