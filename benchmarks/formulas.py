"""A study's formula and its slopes, by SymPy and by none of datafree's code."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy
from scipy.special import gammaincc

from benchmarks.scorer import Study

STEP = 1e-4  # of central differences, in standard errors


def predictor(study: Study, inputs: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    """Make the function from (parameters, draws) to (points, draws), on the scale of the fit."""
    symbols = {name: sympy.Symbol(name) for name in [*inputs, *study["parameters"]]}
    formula = sympy.sympify(study["model"], symbols | {"log10": lambda x: sympy.log(x, 10)})
    function = sympy.lambdify([*symbols.values()], formula, [{"gammaincc": gammaincc}, "scipy"])
    columns = [np.array(values)[:, None] for values in inputs.values()]

    def predict(theta: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            f = function(*columns, *theta)
            return np.log(f) if study.get("noise") == "lognormal" else f

    return predict


def linearised(
    study: Study, inputs: Mapping[str, Any], errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The predictions at the published values, and their slopes (points, parameters)."""
    values = np.array([[float(entry["value"])] for entry in study["parameters"].values()])
    predict, steps = predictor(study, inputs), STEP * errors
    rises = predict(values + np.diag(steps)) - predict(values - np.diag(steps))
    return predict(values)[:, 0], rises / (2 * steps)
