"""Fits to public raw data, reduced to what a paper would print. The raw data give the truth."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import least_squares

NIST_MODELS = {
    "Misra1a": "b1 * (1 - exp(-b2 * x))",
    "DanWood": "b1 * x**b2",
    "Chwirut2": "exp(-b1 * x) / (b2 + b3 * x)",
    "Rat42": "b1 / (1 + exp(b2 - b3 * x))",
    "Eckerle4": "b1 / b2 * exp(-0.5 * ((x - b3) / b2)**2)",
    "Kirby2": "(b1 + b2 * x + b3 * x**2) / (1 + b4 * x + b5 * x**2)",
    "Thurber": "(b1 + b2 * x + b3 * x**2 + b4 * x**3) / (1 + b5 * x + b6 * x**2 + b7 * x**3)",
    "Nelson": "b1 - b2 * x1 * exp(-b3 * x2)",
    "Norris": "b1 + b2 * x",
}
IGNITION_SERIES = {
    "Hu 2015": "ch4_air_phi1_1atm_Hu2015",
    "Deng 2016": "ch4_o2_ar_phi1_10atm_Deng2016",
    "Smith 2005": "nheptane_2atm_Smith2005",
}


class RealFit(NamedTuple):
    name: str
    model: str
    inputs: dict[str, np.ndarray]
    y: np.ndarray
    values: dict[str, float]
    covariance: np.ndarray

    def study(self) -> dict[str, Any]:
        """Values, standard errors, the model, the range and N: nothing else."""
        errors = np.sqrt(np.diag(self.covariance))
        return {
            "model": self.model,
            "inputs": {name: {"range": [x.min(), x.max()]} for name, x in self.inputs.items()},
            "points": len(self.y),
            "parameters": {
                name: {"value": value, "standard_error": error}
                for (name, value), error in zip(self.values.items(), errors, strict=True)
            },
        }


def fit(
    name: str, model: str, inputs: dict[str, np.ndarray], y: np.ndarray, start: dict[str, float]
) -> RealFit:
    """Least squares by scipy, with none of datafree's code."""
    symbols = sympy.symbols([*inputs, *start])
    formula = sympy.sympify(model, {str(symbol): symbol for symbol in symbols})
    terms = sympy.lambdify(symbols, [formula, *(formula.diff(s) for s in symbols[len(inputs) :])])

    def table(theta: np.ndarray) -> np.ndarray:
        return np.column_stack(np.broadcast_arrays(*terms(*inputs.values(), *theta)))

    best = least_squares(
        lambda t: table(t)[:, 0] - y, list(start.values()), lambda t: table(t)[:, 1:], x_scale="jac"
    )
    sizes = np.linalg.norm(best.jac, axis=0)
    root = np.linalg.pinv(best.jac / sizes) / sizes[:, None]
    covariance = 2 * best.cost / (len(y) - len(start)) * root @ root.T
    return RealFit(name, model, inputs, y, dict(zip(start, best.x, strict=True)), covariance)


def nist_fit(folder: Path, name: str) -> RealFit:
    text = (folder / "nist" / f"{name}.dat").read_text()
    y, *columns = np.loadtxt(text[text.rindex("Data:") :].splitlines()[1:]).T
    inputs = dict(zip(["x"] if len(columns) == 1 else ["x1", "x2"], columns, strict=True))
    certified = {b: float(v) for b, v in re.findall(r"(b\d) =\s+\S+\s+\S+\s+(\S+)", text)}
    start = certified or {"b1": 0.0, "b2": 1.0}
    return fit(name, NIST_MODELS[name], inputs, np.log(y) if name == "Nelson" else y, start)


def arrhenius_fits(folder: Path) -> Iterator[RealFit]:
    """ln τ against 1/T."""
    for name, stem in IGNITION_SERIES.items():
        table = pd.read_csv(folder / "ignition" / f"{stem}.csv")
        inputs, y = {"T": table["T_K"].to_numpy()}, np.log(table["tau_us"].to_numpy())
        yield fit(name, "lnA + E / T", inputs, y, {"lnA": 0.0, "E": 1e4})


def real_fits(folder: Path) -> list[RealFit]:
    return [*(nist_fit(folder, name) for name in NIST_MODELS), *arrhenius_fits(folder)]
