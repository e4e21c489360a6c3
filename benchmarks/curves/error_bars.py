"""Reduce real data to tables of error bars, and compare what they give with the raw data.

DATA holds NIST's `nist/Chwirut2.dat`, which is reduced to bars on its data, and three shock-tube
series under `ignition/`, which are reduced to bars on their fit. The raw data's posterior is found
by importance sampling, with none of datafree's code. A shift is the largest error of a parameter's
mean, in its true sd. A ratio is that of a parameter's sd. KL is the divergence from the true
correlation matrix.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from benchmarks import command, scorer
from benchmarks.formulas import predictor
from datafree.support.moments import correlation, gaussian_divergence

DRAWS, FREEDOM, BAND_ROWS = 400_000, 4, 5
CHWIRUT = {
    "model": "exp(-b1 * x) / (b2 + b3 * x)",
    "parameters": {"b1": 0.17, "b2": 0.005, "b3": 0.012},
}
ARRHENIUS = {"model": "lnA + E / x", "parameters": {"lnA": 0.0, "E": 1e4}}
SERIES = ("ch4_air_phi1_1atm_Hu2015", "ch4_o2_ar_phi1_10atm_Deng2016", "nheptane_2atm_Smith2005")


class Posterior(NamedTuple):
    draws: np.ndarray  # (parameters, draws)
    weights: np.ndarray


def raw_posterior(model: scorer.Study, points: pd.DataFrame) -> Posterior:
    """The posterior that the points `x` and `y` give, under flat priors."""
    predict, rng = predictor(model, points[["x"]].to_dict("list")), np.random.default_rng(0)
    start = list(model["parameters"].values())
    best, covariance = curve_fit(lambda _, *theta: predict(theta)[:, 0], None, points.y, start)
    student = rng.standard_normal((len(best), DRAWS))
    student /= np.sqrt(rng.chisquare(FREEDOM, DRAWS) / FREEDOM)
    theta = best[:, None] + np.linalg.cholesky(covariance) @ student
    squares = np.nan_to_num(((points[["y"]].to_numpy() - predict(theta)) ** 2).sum(0), nan=np.inf)
    log_weights = (FREEDOM + len(best)) / 2 * np.log1p((student**2).sum(axis=0) / FREEDOM)
    log_weights -= len(points) / 2 * np.log(squares)
    weights = np.exp(log_weights - log_weights.max())
    return Posterior(theta, weights / weights.sum())


def compare(
    model: scorer.Study, table: pd.DataFrame, describe: str, truth: Posterior, **keys: Any
) -> list[Any]:
    """Score the study of one table of bars."""
    with TemporaryDirectory() as folder:
        table.to_csv(path := f"{folder}/bars.csv", index=False)
        study = {
            "model": model["model"],
            "noise": "additive",
            "error_bars": {"file": path, "describe": describe, "coverage": "1 sigma"},
            "parameters": {name: {"guess": 1} for name in model["parameters"]},
        }
        result, row = scorer.infer(study | keys)
    if result is None:
        return [row["verdict"]]
    covariance = np.cov(truth.draws, aweights=truth.weights, ddof=0)
    sd = np.sqrt(np.diag(covariance))
    correlations = result.correlation, result.even_design_correlation, np.eye(len(sd))
    return [
        np.abs((result.mean - truth.draws @ truth.weights) / sd).max(),
        (result.sd / sd).min(),
        (result.sd / sd).max(),
        *(gaussian_divergence(correlation(covariance), np.array(each)) for each in correlations),
    ]


def bars_on_data(data: Path) -> Iterator[list[Any]]:
    """The mean, scatter and count at each input; then the repeated inputs with no counts."""
    text = (data / "nist" / "Chwirut2.dat").read_text()
    numbers = np.loadtxt(text[text.rindex("Data:") :].splitlines()[1:])
    points = pd.DataFrame(numbers, columns=["y", "x"])
    table = points.groupby("x").y.agg(y="mean", error="std", repeats="size").reset_index()
    yield ["Chwirut2", "known", *compare(CHWIRUT, table, "data", raw_posterior(CHWIRUT, points))]
    table = table[table.repeats > 1].drop(columns="repeats")
    truth = raw_posterior(CHWIRUT, points[points.x.isin(table.x)])
    yield ["Chwirut2", "unknown", *compare(CHWIRUT, table, "data", truth)]


def bars_on_fit(data: Path) -> Iterator[list[Any]]:
    """The band of ln τ at a few even temperatures, to four digits; with N, then without."""
    for name in SERIES:
        raw = pd.read_csv(data / "ignition" / f"{name}.csv")
        truth = raw_posterior(ARRHENIUS, pd.DataFrame({"x": raw.T_K, "y": np.log(raw.tau_us)}))
        at = np.linspace(raw.T_K.min(), raw.T_K.max(), BAND_ROWS).round()
        f = predictor(ARRHENIUS, {"x": at})(truth.draws)
        mean = f @ truth.weights
        sd = np.sqrt((f - mean[:, None]) ** 2 @ truth.weights)
        table = pd.DataFrame({"x": at, "y": mean, "error": sd}).map("{:#.4g}".format)
        yield [name, "known", *compare(ARRHENIUS, table, "fit", truth, points=len(raw))]
        yield [name, "unknown", *compare(ARRHENIUS, table, "fit", truth)]


if __name__ == "__main__":
    folder = command.data_folder(__doc__)
    header = ["data", "counts", "shift", "least ratio", "greatest ratio", "KL"]
    header += ["KL of an even design", "KL of independent bars"]
    scorer.show("Bars on data", header, bars_on_data(folder))
    scorer.show("Bars on a fit", header, bars_on_fit(folder))
