import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from datafree import infer
from datafree.models.surrogate import Runs, build_surrogate, regress
from datafree.support.errors import InputError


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


def test_regression_finds_the_coordinates_in_which_a_model_is_simple():
    def model(points):
        return -(points[:, 1] ** 2.5) * np.exp(-points[:, 0] * points[:, 2])

    rng, low, high = np.random.default_rng(0), np.array([0, 0.3, 0.5]), np.array([2, 9, 1.5])
    points, fresh = rng.uniform(low, high, (2, 300, 3))
    runs = Runs(points, model(points), -1 / model(points))
    surrogate, sign = regress(runs, low, high, np.array([3.0, 1.0]), (-1.0, 0.0), 1e-5)
    assert sign == -1
    assert len(surrogate.exponents) < 60
    compiled, x, theta = surrogate.compiled(1, True, sign), fresh[:9, :1], fresh[0, 1:]
    exact = model(np.column_stack([x, np.tile(theta, (9, 1))]))[:, None]
    slopes = np.hstack([exact, exact * 2.5 / theta[0], -exact * x])
    assert compiled.gradient(x, theta) / exact == pytest.approx(slopes / exact, abs=2e-3)


def decay_study(model, **rate):
    return {
        "model": model,
        "inputs": {"t": {"values": np.linspace(0, 2, 12).tolist()}},
        "parameters": {
            "a": {"value": "1.000", "standard_error": "0.1150"},
            "k": {"value": "0.1000", "standard_error": "0.1040"} | rate,
        },
    }


def test_a_slow_model_gets_a_surrogate_though_it_fails_at_negative_rates():
    def integrated(t, a, k):
        if k < 0:
            raise RuntimeError("a rate cannot be negative")
        return solve_ivp(lambda _, y: -k * y, (0, t), [a], rtol=1e-8).y[0, -1]

    result = infer(decay_study(integrated))
    exact = infer(decay_study("a * exp(-k * t)", bounds=[0, ".inf"]))
    assert result.diagnostics["surrogate"]["runs"] < 2000
    assert result.samples["k"].min() >= 0
    levels = [0.05, 0.5, 0.95]
    assert result.samples.quantile(levels).values == pytest.approx(
        exact.samples.quantile(levels).values, abs=0.01
    )


def test_a_surrogate_does_not_paper_over_a_hole_in_the_posterior():
    def holed(t, a, k):
        return a * math.exp(-k * t) if not 1.02 < a < 1.1 else {}["table"]

    with pytest.raises(InputError, match=r"fails on \d+% of the posterior .*KeyError: 'table'"):
        infer(decay_study({"python": holed, "surrogate": True}))


def test_a_surrogate_follows_a_thin_curved_ridge():
    def f(t, a, k, b, m):
        return a * np.exp(-k * t) + b * np.exp(-m * t)

    t, truth = 4 * np.linspace(0, 1, 30) ** 2, np.array([2.0, 1.3, -1.5, 2.2])
    slopes = np.column_stack([(f(t, *(truth + 1e-30j * e))).imag * 1e30 for e in np.eye(4)])
    errors = 1e-3 * np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)))
    study = {
        "inputs": {"t": {"range": [0, 4]}},
        "points": len(t),
        "parameters": {
            name: {"value": f"{value:.5f}", "standard_error": f"{error:.3e}"}
            for name, value, error in zip("akbm", truth, errors, strict=True)
        },
    }
    exact, replaced = (
        infer(study | {"model": model}).samples.quantile([0.05, 0.5, 0.95]).values / errors
        for model in ("a*exp(-k*t) + b*exp(-m*t)", {"python": f, "surrogate": True})
    )
    assert replaced == pytest.approx(exact, abs=0.2)
