"""ODE models against closed forms, `expm` and SciPy's integrators."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from datafree.errors import InputError
from datafree.models.build import build_model
from datafree.study.schema import experiment_from

TIMES = np.array([3.0, 0.0, 0.01, 12.0, 3.0, 0.7, 40.0])


def model_of(states, rates, output, inputs=("t",), parameters="abc", **more):
    in_logarithm = more.pop("in_logarithm", False)
    study = {
        "model": {"ode": {"states": states, "rates": rates, "output": output, **more}},
        "inputs": {name: {"range": [1, 2]} for name in inputs},
        "parameters": {name: {"value": 1, "standard_error": 0.1} for name in parameters},
    }
    return build_model(
        experiment_from(study), list(inputs), np.ones((1, len(inputs))), in_logarithm
    )


def table(function, x, theta):
    return np.array([[function(*point, *column) for column in theta.T] for point in x])


def slopes(function, x, theta, step):
    moves = np.diag(step * theta)
    change = table(function, x, theta[:, None] + moves) - table(function, x, theta[:, None] - moves)
    return change / (2 * step * theta)


def test_a_linear_system_is_exact_for_any_doses_and_eigenvalues():
    model = model_of(
        {"g": "D", "y": 0, "p": 0},
        {"g": "-a*g", "y": "a*g - (b + w)*y + c*p + 0.1", "p": "b*y - w*p"},
        "y/2 + t",
        inputs=("D", "t", "w"),
    )

    def exact(dose, t, w, a, b, c):
        matrix = np.array([[-a, 0, 0, 0], [a, -b - w, c, 0.1], [0, b, -w, 0], [0, 0, 0, 0]])
        return (expm(matrix * t) @ [dose, 0, 0, 1])[1] / 2 + t

    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(1, 9, 21), np.tile(TIMES, 3), rng.choice([0.2, 0.5], 21)])
    # Equal eigenvalues, complex ones and growth, among more nodes than one block of lanes holds.
    special = [[0.2, 0.5, -0.1], [0.0, 2.0, 1.0], [0.0, -3.0, 1.0]]
    theta = np.hstack([special, rng.uniform(0.1, 3, (3, 16))])
    assert model.values(x, theta) == pytest.approx(table(exact, x, theta), rel=1e-10)
    gradient = model.gradient(x, theta[:, 5])
    assert gradient[:, 0] == pytest.approx(table(exact, x, theta)[:, 5], rel=1e-10)
    assert gradient[:, 1:] == pytest.approx(slopes(exact, x, theta[:, 5], 1e-6), rel=1e-5, abs=1e-7)


def test_a_stiff_linear_system_keeps_its_slow_rate_and_its_tail():
    rates = {"g": "-a*g", "y": "a*g - b*y"}
    model = model_of({"g": "c", "y": 0}, rates, "y", in_logarithm=True)
    t, theta = np.array([[1.0], [500.0]]), np.array([[1e12, 2, np.nan, 1e30], [0.3] * 4, [5] * 4])
    a, b, c = theta[:, :2]
    values = model.values(t, theta)
    exact = np.log(c * a / (a - b) * (np.exp(-b * t) - np.exp(-a * t)))
    assert values[:, :2] == pytest.approx(exact, abs=1e-10)
    assert np.isnan(values[:, 2:]).all()


def test_a_nonlinear_system_matches_its_closed_form():
    model = model_of({"y": "c*D"}, {"y": "a*y*(1 - y/b)"}, "y", ("x", "D"), time="x", start=-1)

    def logistic(t, dose, a, b, c):
        return b / (1 + (b / (c * dose) - 1) * np.exp(-a * (t + 1)))

    x = np.column_stack([np.tile(TIMES - 1, 2), np.tile([1e-4, 3.0], 7)])
    theta = np.random.default_rng(1).uniform(0.3, 2, (3, 20))
    assert model.values(x, theta) == pytest.approx(table(logistic, x, theta), rel=1e-6)
    expected = slopes(logistic, x, theta[:, 0], 1e-6)
    # Steps are chosen for the values, so the slopes have fewer digits.
    assert model.gradient(x, theta[:, 0])[:, 1:] == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert np.isnan(model.values(np.array([[-2.0, 1.0], [1.0, 1.0]]), theta)[:, 0]).tolist() == [
        1,
        0,
    ]


def test_robertsons_stiff_problem_matches_radau():
    rates = {"u": "-a*u + c*v*w", "v": "a*u - c*v*w - b*v^2", "w": "b*v^2"}
    model = model_of({"u": 1, "v": 0, "w": 0}, rates, "v")
    a, b, c = theta = np.array([0.04, 3e7, 1e4])

    def f(t, y):
        u, v, w = y
        return [-a * u + c * v * w, a * u - c * v * w - b * v**2, b * v**2]

    t = np.logspace(-5, 7, 13)
    exact = solve_ivp(f, (0, t[-1]), [1, 0, 0], "Radau", t, rtol=1e-9, atol=1e-20).y[1]
    assert model.values(t[:, None], theta[:, None])[:, 0] == pytest.approx(exact, rel=1e-5, abs=0)


def test_a_rate_may_depend_on_time_and_a_pole_spoils_only_its_own_node():
    model = model_of({"y": "c"}, {"y": "a*y^2*(1 + cos(b*t))"}, "y")
    a, b, c = theta = np.array([[-1.0, 1.0, 0.01, np.nan], [2.0] * 4, [1.0] * 4])
    t = TIMES[:, None]
    exact = 1 / (1 / c - a * (t + np.sin(b * t) / b))
    exact[TIMES == 0], exact[exact < 0] = 1, np.nan
    assert model.values(t, theta) == pytest.approx(exact, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rates": {"z": "a"}}, "model.ode: the state 'y' has no rate"),
        ({"rates": {"y": "a*b*c", "z": "a"}}, "'z' has a rate, but no initial value"),
        ({"rates": {"y": "-k*y"}}, "model.ode.rates.y: the symbol 'k'"),
        ({"rates": {"y": "-a*y"}}, "parameters.b: the model does not depend on it"),
        ({"states": {"a": 1}, "rates": {"a": 1}}, "states.a: is also an input or a parameter"),
        ({"output": "a"}, "output: holds none of the states"),
        ({"inputs": ("x",)}, "model.ode.time: the study has no input 't'"),
        ({"start": 5}, "model.ode.start: the states are given at 5, but t starts at 1"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        model_of(**{"states": {"y": "c"}, "rates": {"y": "b - a*y"}, "output": "y"} | changes)
