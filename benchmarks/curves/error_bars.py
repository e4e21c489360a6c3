"""Reduce real data to tables of error bars, and compare what they give with the raw data.

python benchmarks/error_bars.py DATA_FOLDER
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy

import datafree
from benchmarks.curves.real_fits import RealFit, arrhenius_fits, chwirut_fit
from datafree.support.moments import correlation, gaussian_divergence

DRAWS, FREEDOM, BAND_ROWS = 400_000, 4, 5


class Case(NamedTuple):
    name: str
    study: dict[str, Any]
    mean: np.ndarray  # of the posterior from the raw data
    covariance: np.ndarray


def _function(fit: RealFit) -> Callable[..., np.ndarray]:
    symbols = sympy.symbols([*fit.inputs, *fit.values])
    return sympy.lambdify(symbols, sympy.sympify(fit.model, {str(s): s for s in symbols}))


def raw_posterior(fit: RealFit) -> tuple[np.ndarray, np.ndarray]:
    """Draws (p, DRAWS) and weights under flat priors, with none of datafree's code."""
    rng, best, f = np.random.default_rng(0), np.array(list(fit.values.values())), _function(fit)
    student = rng.standard_normal((len(best), DRAWS))
    student /= np.sqrt(rng.chisquare(FREEDOM, DRAWS) / FREEDOM)
    theta = best[:, None] + np.linalg.cholesky(fit.covariance) @ student
    with np.errstate(all="ignore"):
        rows = zip(*fit.inputs.values(), fit.y, strict=True)
        squares = sum((y - f(*x, *theta)) ** 2 for *x, y in rows)
    log_weights = (FREEDOM + len(best)) / 2 * np.log1p((student**2).sum(axis=0) / FREEDOM)
    log_weights -= len(fit.y) / 2 * np.log(np.nan_to_num(squares, nan=np.inf))
    weights = np.exp(log_weights - log_weights.max())
    return theta, weights / weights.sum()


def _case(name: str, fit: RealFit, table: pd.DataFrame, path: Path, describe: str) -> Case:
    table.to_csv(path, index=False)
    theta, weights = raw_posterior(fit)
    study = {
        "model": fit.model,
        "noise": "additive",
        "error_bars": {"file": str(path), "describe": describe, "coverage": "1 sigma"},
        "parameters": {name: {"guess": 1} for name in fit.values},
    }
    return Case(name, study, theta @ weights, np.cov(theta, aweights=weights, ddof=0))


def bars_on_data(fit: RealFit, folder: Path) -> Iterator[Case]:
    """The mean, scatter and count at each input; then the repeated inputs with no counts."""
    groups = pd.DataFrame(fit.inputs | {"y": fit.y}).groupby(list(fit.inputs))["y"]
    table = groups.agg(y="mean", error="std", repeats="size").reset_index()
    case = _case(f"{fit.name}, I, counts known", fit, table, folder / "counted.csv", "data")
    yield case
    independent = case.study | {"method": "paper", "pooling": "linear"}
    yield case._replace(name=f"{fit.name}, I, independent draws", study=independent)

    kept = groups.transform("size").to_numpy() > 1
    rest = fit._replace(inputs={name: x[kept] for name, x in fit.inputs.items()}, y=fit.y[kept])
    table = table[table["repeats"] > 1].drop(columns="repeats")
    yield _case(f"{fit.name}, I, counts unknown", rest, table, folder / "uncounted.csv", "data")


def bars_on_fit(fit: RealFit, folder: Path) -> Iterator[Case]:
    """The fitted band at a few even inputs, to four digits; with N, then without."""
    ((name, x),) = fit.inputs.items()
    at, (theta, weights) = np.linspace(x.min(), x.max(), BAND_ROWS).round(), raw_posterior(fit)
    f = _function(fit)(at[:, None], *theta)
    mean = f @ weights
    sd = np.sqrt((f - mean[:, None]) ** 2 @ weights)
    table = pd.DataFrame({name: at, "y": mean, "error": sd}).map("{:#.4g}".format)
    case = _case(f"{fit.name}, II, N unknown", fit, table, folder / f"{fit.name}.csv", "fit")
    yield case._replace(name=f"{fit.name}, II, N known", study=case.study | {"points": len(x)})
    yield case


def score(case: Case) -> dict[str, Any]:
    started = time.process_time()
    result, sd = datafree.infer(case.study), np.sqrt(np.diag(case.covariance))
    row: dict[str, Any] = {"case": case.name, "verdict": result.verdict}
    if result.verdict == "consistent":
        bars = [entry for entry in result.summaries if entry["summary"] == "error"]
        spreads = [(bar["pooled"] or bar["achieved"]) / bar["published"] for bar in bars]
        truth = correlation(case.covariance)
        row |= {
            "shift": np.abs((result.mean - case.mean) / sd).max(),
            "least sd ratio": (result.sd / sd).min(),
            "most sd ratio": (result.sd / sd).max(),
            "KL": gaussian_divergence(truth, np.array(result.correlation)),
            "KL, even": gaussian_divergence(truth, np.array(result.even_design_correlation)),
            "KL, independent": gaussian_divergence(truth, np.eye(len(sd))),
            "worst bar": np.abs(np.array(spreads) - 1).max(),
        }
    return row | {"CPU s": time.process_time() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds nist/ and ignition/")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        cases = list(bars_on_data(chwirut_fit(data), Path(scratch)))
        cases += [case for fit in arrhenius_fits(data) for case in bars_on_fit(fit, Path(scratch))]
        print(pd.DataFrame(map(score, cases)).to_string(index=False, float_format="%.4f"))


if __name__ == "__main__":
    main()
