"""Fits to public raw data, which give the truth."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import least_squares

CHWIRUT = "exp(-b1 * x) / (b2 + b3 * x)"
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


def chwirut_fit(folder: Path) -> RealFit:
    text = (folder / "nist" / "Chwirut2.dat").read_text()
    y, x = np.loadtxt(text[text.rindex("Data:") :].splitlines()[1:]).T
    certified = {b: float(v) for b, v in re.findall(r"(b\d) =\s+\S+\s+\S+\s+(\S+)", text)}
    return fit("Chwirut2", CHWIRUT, {"x": x}, y, certified)


def arrhenius_fits(folder: Path) -> Iterator[RealFit]:
    """ln τ against 1/T."""
    for name, stem in IGNITION_SERIES.items():
        table = pd.read_csv(folder / "ignition" / f"{stem}.csv")
        inputs, y = {"T": table["T_K"].to_numpy()}, np.log(table["tau_us"].to_numpy())
        yield fit(name, "lnA + E / T", inputs, y, {"lnA": 0.0, "E": 1e4})
