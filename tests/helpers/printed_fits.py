"""Fit a regression with statsmodels, and print it as a paper would. None of datafree's code."""

import warnings
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.stats import norm, rankdata

BAND_ROWS = 20


class Regression(NamedTuple):
    family: str
    table: pd.DataFrame  # the inputs; text is a category
    y: np.ndarray
    matrix: pd.DataFrame  # a column for each parameter
    values: np.ndarray
    covariance: np.ndarray
    statistics: dict[str, float]  # beyond the events
    times: np.ndarray | None = None  # of a Cox fit


def model_matrix(table: pd.DataFrame, family: str) -> pd.DataFrame:
    matrix = pd.get_dummies(table, drop_first=True, dtype=float).astype(float)
    return matrix if family == "cox" else sm.add_constant(matrix, has_constant="add")


def _concordance(predictor: np.ndarray, y: np.ndarray, times: np.ndarray | None) -> float:
    if times is None:
        ranks, cases = rankdata(predictor), y.sum()
        return (ranks @ y - cases * (cases + 1) / 2) / (cases * (len(y) - cases))
    first = np.flatnonzero(y)[:2000, None]
    return float(((np.sign(predictor[first] - predictor) + 1) / 2)[times[first] < times].mean())


def fit(family: str, table: pd.DataFrame, y: np.ndarray, times: Any = None) -> Regression:
    """Raises a warning as an error if the fit does not converge."""
    matrix, statistics = model_matrix(table, family), {}
    x = matrix.to_numpy()
    with warnings.catch_warnings(action="error"):
        if family == "cox":
            found = sm.PHReg(times, x, status=y, ties="efron").fit()
        elif family == "negative_binomial":
            start = np.append(sm.Poisson(y, x).fit(disp=0).params, 0.5)
            found = sm.NegativeBinomial(y, x).fit(start, method="newton", disp=0)
            statistics["theta"] = 1 / found.params[-1]
        elif family == "quasi_poisson":
            found = sm.GLM(y, x, sm.families.Poisson()).fit(scale="X2")
            statistics["dispersion"] = found.scale
        elif family == "modified_poisson":
            found = sm.GLM(y, x, sm.families.Poisson()).fit(cov_type="HC0")
        elif family == "log_binomial":
            start = np.append(np.log(y.mean()), np.zeros(x.shape[1] - 1))
            with warnings.catch_warnings(action="ignore"):  # that the link may pass 1
                model = sm.GLM(y, x, sm.families.Binomial(sm.families.links.Log()))
            found = model.fit(start)
            if found.mu.max() > 0.99 or not found.converged:
                raise ValueError("the fit ended on the boundary")
        elif family == "least_squares":
            found = sm.OLS(y, x).fit()
            statistics = {"r_squared": found.rsquared, "residual_sd": np.sqrt(found.scale)}
        else:
            kind = {"logistic": sm.Logit, "probit": sm.Probit, "poisson": sm.Poisson}[family]
            found = kind(y, x).fit(disp=0)
    p = x.shape[1]
    values, covariance = found.params[:p], found.cov_params()[:p, :p]
    if family in ("logistic", "probit", "cox"):
        statistics["c_statistic"] = _concordance(x @ values, y, times)
    return Regression(family, table, y, matrix, values, covariance, statistics, times)


def _described(column: pd.Series, weights: np.ndarray) -> dict[str, Any]:
    if not pd.api.types.is_numeric_dtype(column):
        return {"categories": {k: int(weights[column == k].sum()) for k in sorted(set(column))}}
    if set(column) == {0, 1}:
        return {"counts": [int(weights[column == k].sum()) for k in (0, 1)]}
    decimals = max(2 - int(np.floor(np.log10(column.std()))), 0)
    return {"mean": f"{np.average(column, weights=weights):.{decimals}f}"}


def study_of(found: Regression, with_more: bool, digits: int = 2) -> dict[str, Any]:
    """With Table 1 and the bars; `with_more` adds ranges, Table 1 by outcome, and statistics."""
    is_gaussian, inputs = found.family == "least_squares", {}
    for name, column in found.table.items():
        inputs[name] = entry = _described(column, np.ones(len(column)))
        entry |= {"levels": [0, 1]} if "counts" in entry else {}
        if "mean" in entry:
            entry["sd"] = f"{column.std():.2e}"
            entry |= {"range": [column.min(), column.max()]} if with_more else {}
        if with_more and not is_gaussian:
            entry["among_events"] = _described(column, found.y)
    parameters = {
        f"b_{name}": {"value": f"{value:.4e}", "standard_error": f"{error:.{digits - 1}e}"}
        for name, value, error in zip(
            found.matrix, found.values, np.sqrt(np.diag(found.covariance)), strict=True
        )
    }
    if not (with_more or is_gaussian or found.family == "cox"):
        del parameters["b_const"]["standard_error"]
    usual = () if with_more else ("c_statistic", "residual_sd", "theta", "dispersion")
    statistics = {key: f"{x:#.3g}" for key, x in found.statistics.items() if key not in usual}
    return {
        "family": found.family,
        "model": " + ".join(f"b_{name}*{name}" for name in found.matrix).replace("*const", ""),
        "inputs": inputs,
        "points": len(found.y),
        "fit": statistics | ({} if is_gaussian else {"events": int(found.y.sum())}),
        "parameters": parameters,
    }


def with_crude(study: dict[str, Any], found: Regression) -> dict[str, Any]:
    """The study, with each term's estimate when it is fitted alone."""
    parameters = dict(study["parameters"])
    for term in found.table:
        alone = fit(found.family, found.table[[term]], found.y, found.times)
        errors = np.sqrt(np.diag(alone.covariance))
        for name, value, error in zip(alone.matrix, alone.values, errors, strict=True):
            crude = {"crude": {"value": f"{value:.2e}", "standard_error": f"{error:.1e}"}}
            parameters[f"b_{name}"] = parameters[f"b_{name}"] | ({} if name == "const" else crude)
    return study | {"parameters": parameters}


def input_correlations(found: Regression) -> list[list[str]]:
    """Pearson's correlation of each pair of the model's columns, to two decimals."""
    matrix = found.matrix.drop(columns="const", errors="ignore").corr()
    return [[a, b, f"{matrix[a][b]:.2f}"] for a, b in combinations(matrix, 2)]


def band_of(rows: np.ndarray, covariance: np.ndarray) -> dict[str, Any]:
    half_widths = norm.ppf(0.95) * np.sqrt(((rows @ covariance) * rows).sum(axis=1))
    return {"rows": rows.tolist(), "half_width": half_widths.tolist()}


def subjects_rows(found: Regression, rng: np.random.Generator) -> np.ndarray:
    rows = found.matrix.to_numpy()
    return rng.choice(rows - (found.family == "cox") * rows.mean(axis=0), BAND_ROWS)


def exposure_table(found: Regression, term: str) -> dict[str, Any]:
    """Only one category's ratios are printed. Its names rise with its dose."""
    own = [k for k, name in enumerate(found.matrix) if name.startswith(f"{term}_")]
    covariance, rows = found.covariance[np.ix_(own, own)], []
    for rank, level in enumerate(sorted(set(found.table[term]))):
        members = (found.table[term] == level).to_numpy()
        rows.append({"term": term, "level": level, "dose": rank, "ratio": "ref"})
        rows[-1] |= {"n": int(members.sum()), "events": int(found.y[members].sum())}
        if rank:
            spread = norm.ppf(0.975) * np.sqrt(covariance[rank - 1, rank - 1])
            numbers = np.exp(found.values[own[rank - 1]] + spread * np.array([0, -1, 1]))
            rows[-1] |= dict(
                zip(("ratio", "low", "high"), map("{:.2f}".format, numbers), strict=True)
            )
    study = {"family": found.family, "coverage": "95%", "regression": rows}
    study["adjusted_for"] = len(found.table.columns) - 1
    first, second = np.triu_indices(len(own), 1)
    contrasts = np.eye(len(own))[second] - np.eye(len(own))[first]
    return {"study": study, "band": band_of(contrasts, covariance)}
