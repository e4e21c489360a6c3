"""The scores that all benchmarks share, and their summary.

A benchmark gives a *row* of scores for each of its cases, in each of its *sets*, by each *method*.
A set is one way of entering or making the cases, such as "bars alone". A method is datafree or a
peer. A peer is scored only on the cases that datafree answers.

A *ratio* is a band's width at one point, over that of the fit to the raw data.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import datafree

Study = dict[str, Any]
Case = dict[str, Any]  # see `score_fit`
Row = dict[str, Any]
# From a study and its parameters' standard errors to each peer's covariance, by the peer's name.
Peers = Callable[[Study, np.ndarray], dict[str, np.ndarray]]

OURS, INDEPENDENT_BARS = "datafree", "independent bars"
BAND_LEVELS = (0.05, 0.95)
TOO_NARROW = 0.75
RESAMPLES = 1000  # for the standard error of a median
MEDIANS = ("KL", "width")


def band_scores(ratios: np.ndarray) -> Row:
    """Score one band by its ratios. Its error is the largest ratio or inverse ratio, less 1."""
    logs = np.log(ratios)
    return {
        "band error": np.expm1(np.abs(logs).max()),
        "bias": np.expm1(logs.mean()),
        "least ratio": ratios.min(),
        "greatest ratio": ratios.max(),
    }


def coverage(low: Any, high: Any, truth: Any) -> Row:
    """The fraction of a band's points that hold the truth. One that is NaN does not."""
    return {"coverage": np.mean((low < truth) & (truth < high))}


def stated_range(result: datafree.Result, ratios: np.ndarray, slack: float = 1.0) -> Row:
    """The fraction of points at which the true width lies inside `open.band_width`."""
    stated, true = result.open["band_width"], 1 / ratios
    inside = (stated["low"] <= slack * true) & (true <= slack * stated["high"])
    return {"in the stated range": inside.mean()}


def sds(rows: Any, covariance: Any) -> np.ndarray:
    """The sd of each row's linear combination of the parameters."""
    return np.sqrt(np.vecdot(np.array(rows) @ np.array(covariance), rows))


def infer(study: Study) -> tuple[datafree.Result | None, Row]:
    """Run a study on one core. The result is None unless it is consistent."""
    try:
        result = datafree.infer(study, cores=1)
    except datafree.InputError:
        return None, {"verdict": "bad input"}
    if result.verdict != "consistent":
        return None, {"verdict": result.verdict}
    return result, {"verdict": result.verdict, "unusual": float(result.unusual)}


def score_fit(case: Case, study: Study, peers: Peers | None = None) -> Iterator[Row]:
    """Score the covariance that datafree finds for a study, and then those of its peers.

    The case's `band` has `rows`, the slopes of each prediction in the parameters, and the true 90%
    `half_width` at each. `names` may give the parameters' order, and `greenland_longnecker` that
    method's covariance. A simulated case has the `truth` at each row too. If it is a curve, it
    has a function to `predict` with, and its degrees of `freedom`.
    """
    result, row = infer(study)
    if result is None:
        yield row
        return
    order = [result.parameters.index(name) for name in case.get("names", result.parameters)]
    ours = np.array(result.fit_covariance)[np.ix_(order, order)]
    rows, true_sds = np.array(case["band"]["rows"]), case["band"]["half_width"]
    true_sds = np.array(true_sds) / stats.norm.ppf(BAND_LEVELS[1])
    predict = case.get("predict", lambda theta: rows @ theta)

    ratios = sds(rows, ours) / true_sds
    row |= band_scores(ratios) | stated_range(result, ratios)
    if "truth" in case:
        ends = np.nanquantile(predict(result.samples.to_numpy().T), BAND_LEVELS, axis=1)
        row |= coverage(*ends, case["truth"])
    yield row

    covariances = {INDEPENDENT_BARS: np.diag(np.diag(ours))}
    if "greenland_longnecker" in case:
        covariances["Greenland and Longnecker"] = case["greenland_longnecker"]
    elif peers:
        covariances |= peers(study, np.sqrt(np.diag(ours)))
    for method, covariance in covariances.items():
        row = {"method": method} | band_scores(sds(rows, covariance) / true_sds)
        if "truth" in case:
            values = [[float(entry["value"])] for entry in study["parameters"].values()]
            centre = predict(np.array(values))[:, 0]
            reach = stats.t.ppf(BAND_LEVELS[1], case.get("freedom", np.inf)) * sds(rows, covariance)
            row |= coverage(centre - reach, centre + reach, case["truth"])
        yield row


def labelled(rows: Iterable[Row], name: str, kind: str = "") -> Iterator[Row]:
    """Put rows into the set `name`. A set's summary can be split by its cases' `kind`."""
    return ({"set": name, "kind": kind} | row for row in rows)


def _figures(rows: pd.DataFrame) -> dict[str, float]:
    """Summarise one method on one set. Standard errors are over the cases."""
    figures = {"cases": len(rows)}
    if "verdict" in rows:
        figures["refused"] = (rows["verdict"] != "consistent").sum()
    scores = rows.drop(columns="case").select_dtypes("number")
    if "coverage" in scores:
        held = scores.pop("coverage")
        figures |= {"coverage": held.mean(), "coverage, standard error": held.sem()}
    if "band error" in scores:
        errors, least = scores.pop("band error").dropna(), scores.pop("least ratio")
        resampled = np.random.default_rng(0).choice(errors, (RESAMPLES, len(errors)))
        figures |= {
            "band error": errors.median(),
            "band error, standard error": np.median(resampled, axis=1).std(),
            "band error, 90th percentile": errors.quantile(0.9),
            "bias": scores.pop("bias").median(),
            "least ratio": least.min(),
            "greatest ratio": scores.pop("greatest ratio").max(),
            f"under {TOO_NARROW} somewhere": (least < TOO_NARROW).sum(),
        }
    for name, values in scores.items():
        figures[name] = values.median() if name.startswith(MEDIANS) else values.mean()
    return figures


def summary(table: pd.DataFrame, by: Sequence[str] = ("set",)) -> pd.DataFrame:
    """A row of figures for each set and method.

    The band error and the bias are medians over the cases. So is a score whose name starts with one
    of `MEDIANS`, and any other is a mean.
    """
    groups = table.groupby([*by, "method"], sort=False)
    figures = {key: _figures(rows.dropna(axis=1, how="all")) for key, rows in groups}
    index = pd.MultiIndex.from_tuples(figures, names=[*by, "method"])
    return pd.DataFrame(figures.values(), index, dtype=float)


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, row by row as they come."""

    def text(cell: Any) -> str:
        if not isinstance(cell, float):
            return str(cell)
        return "" if np.isnan(cell) else f"{cell:,.0f}" if cell >= 1000 else f"{cell:.3g}"

    print(f"\n## {title}\n")
    for cells in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(text, cells))} |", flush=True)


def show_summary(table: pd.DataFrame, by: Sequence[str] = ("set",)) -> None:
    """Print each set's figures, with a column for each method."""
    for key, figures in summary(table, by).reset_index().groupby(list(by), sort=False):
        shown = figures.drop(columns=list(by)).set_index("method").T.dropna(how="all")
        show(": ".join(filter(None, key)), ["", *shown], shown.itertuples())
