"""ODE models from a few keys, and the values and slopes of a closed form to compare them with."""

import numpy as np

from datafree.models.build import build_model
from datafree.study.schema import experiment_from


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
