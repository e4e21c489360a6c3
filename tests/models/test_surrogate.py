import numpy as np
import pytest

from datafree.models.surrogate import build_surrogate


def cubic(points):
    return 0.3 * points[:, 0] ** 2 * points[:, 1] - points[:, -1] + 0.1 * points.sum(axis=1) ** 3


@pytest.mark.parametrize("size", [3, 6], ids=["quadrature", "regression"])
def test_a_polynomial_is_recovered(size):
    low, high = -np.arange(size) - 1.0, np.arange(size) + 2.0
    points = np.random.default_rng(0).uniform(low, high, (50, size))
    assert build_surrogate(cubic, low, high, 3)(points) == pytest.approx(cubic(points), abs=1e-8)


def test_the_compiled_form_has_the_same_values_and_slopes():
    surrogate = build_surrogate(cubic, np.zeros(3), np.ones(3), 3)
    model, x, theta = surrogate.compiled(1, True, -1.0), np.array([[0.2]]), np.array([0.5, 0.7])

    def plain(theta):
        return -np.exp(cubic(np.append(x, theta)[None]))[0]

    slopes = [(plain(theta + step) - plain(theta - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    assert model.values(x, theta[:, None])[0, 0] == pytest.approx(plain(theta))
    assert model.gradient(x, theta)[0] == pytest.approx([plain(theta), *slopes])
    with pytest.raises(ValueError, match="outside its box"):
        surrogate(np.array([[0.5, 0.5, 1.1]]))
