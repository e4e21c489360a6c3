"""Score regression tables: `python benchmarks/regressions.py DATA [NAME ...]`.

`DATA/regressions/` holds what a paper would print of each fit, and its band from the raw data. A
row of a band is a subject or a contrast, and the score is the band's width there over the truth.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy
from scipy.stats import norm

import datafree

COLUMNS = {
    "study": ("regressions.json", "study"),
    "study_with_more": ("regressions.json", "study_with_more"),
    "categories": ("categories.json", "study"),
    "survival": ("survival.json", "study"),
    "with_crude": ("regressions.json", "study_with_crude"),
    "two_cohorts": ("similar.json", "study"),
    "with_correlations": ("similar.json", "study_with_correlations"),
    "with_similar": ("similar.json", "study_with_similar"),
    "risk_ratios": ("risk_ratios.json", "study"),
    "mixed_linear": ("mixed.json", "study"),
    "mixed_other": ("mixed.json", "study"),
}
SUBJECTS = 20_000


def ratios(case: dict[str, Any], covariance: Any) -> np.ndarray:
    rows, truth = np.array(case["band"]["rows"]), np.array(case["band"]["half_width"])
    return norm.ppf(0.95) * np.sqrt(((rows @ np.array(covariance)) * rows).sum(axis=1)) / truth


def band_error(case: dict[str, Any], covariance: Any) -> float:
    return float(np.exp(np.abs(np.log(ratios(case, covariance))).max()) - 1)


def independent_inputs(study: dict[str, Any], errors: np.ndarray) -> np.ndarray:
    """The correlations of independent, normal inputs with Table 1's moments, at these errors."""
    rng, columns = np.random.default_rng(0), {}
    for name, entry in study["inputs"].items():
        if "mean" in entry:
            columns[name] = rng.normal(float(entry["mean"]), float(entry["sd"]), SUBJECTS)
            continue
        counts = entry.get("categories") or dict(zip(entry["levels"], entry["counts"], strict=True))
        drawn = rng.choice(list(counts), SUBJECTS, p=np.divide([*counts.values()], study["points"]))
        columns |= {name: drawn} | {f"{name}_{level}": 1.0 * (drawn == level) for level in counts}
    symbols = {name: sympy.Symbol(name) for name in [*columns, *study["parameters"]]}
    model = sympy.sympify(study["model"], symbols)
    slopes = sympy.lambdify(
        [symbols[name] for name in columns],
        [model.diff(symbols[name]) for name in study["parameters"]],
    )
    rows = np.column_stack(np.broadcast_arrays(*slopes(*columns.values())))
    f = rows @ [float(entry["value"]) for entry in study["parameters"].values()]
    weights = {"logistic": np.cosh(f / 2) ** -2, "least_squares": 1.0}.get(
        study["family"], np.exp(f)
    )
    if study["family"] == "cox":
        rows -= np.average(rows, axis=0, weights=weights)
    covariance = np.linalg.inv(rows.T * weights @ rows)
    scales = errors / np.sqrt(np.diag(covariance))
    return covariance * np.outer(scales, scales)


def has_plain_model(study: dict[str, Any]) -> bool:
    """Whether `independent_inputs` can stand in for the study's fit."""
    is_plain = study["family"] not in ("survival", "risk_ratio") and "groups" not in study
    return is_plain and "model" in study


def score(case: dict[str, Any], variant: str, seed: int) -> dict[str, Any]:
    started = time.process_time()
    try:
        result = datafree.infer(case[variant] | {"seed": seed}, cores=1)
    except datafree.InputError as error:
        print(error)
        return {"consistent": False}
    row = {"consistent": result.verdict == "consistent", "CPU s": time.process_time() - started}
    if not row["consistent"]:
        return row
    order = [result.parameters.index(name) for name in case.get("names", result.parameters)]
    covariance = np.array(result.fit_covariance)[np.ix_(order, order)]
    own, stated = ratios(case, covariance), result.open["band_width"]
    row |= {"error": band_error(case, covariance), "least": own.min(), "most": own.max()}
    row["bias"] = np.exp(np.log(own).mean()) - 1
    row["claim"] = np.mean((stated["low"] <= 1 / own) & (1 / own <= stated["high"]))
    row |= {"unusual": result.unusual, "widened": result.open["widening_by_doubt"] > 1.05}
    row["independent bars"] = band_error(case, np.diag(np.diag(covariance)))
    if "greenland_longnecker" in case:
        row["Greenland and Longnecker"] = band_error(case, case["greenland_longnecker"])
    elif has_plain_model(case[variant]):
        peer = independent_inputs(case[variant], np.sqrt(np.diag(covariance)))
        row["independent inputs"] = band_error(case, peer)
    return row


def summary(table: pd.DataFrame) -> dict[str, str]:
    def middle_and_tail(column: str) -> str:
        return f"{table[column].median():.1%}, {table[column].quantile(0.9):.1%}"

    peers = {"independent bars", "independent inputs", "Greenland and Longnecker"}
    return {
        "consistent": f"{table.consistent.sum()} of {len(table)}",
        "band error: median, 90th percentile": middle_and_tail("error"),
        "bias": f"{table.bias.median():+.1%}",
        "under 0.75 of the truth": f"{(table.least < 0.75).sum()}",
        "least and greatest ratio": f"{table.least.min():.2f}, {table.most.max():.2f}",
        "the claim holds": f"{table.claim.mean():.0%}",
        "unusual; range widened": f"{table.unusual.sum()}; {table.widened.sum()}",
        "CPU s: median, worst": f"{table['CPU s'].median():.2f}, {table['CPU s'].max():.1f}",
        **{peer: middle_and_tail(peer) for peer in table if peer in peers},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--column", choices=COLUMNS, action="append")
    parser.add_argument("--seed", type=int, default=0)
    options, summaries = parser.parse_args(), {}
    for column in options.column or COLUMNS:
        file, variant = COLUMNS[column]
        if not (path := options.data / "regressions" / file).exists():
            continue
        cases = json.loads(path.read_text())
        names = [name for name in cases if name in options.names or not options.names]
        if file == "mixed.json":
            is_linear = {name: cases[name]["study"]["family"] == "least_squares" for name in names}
            names = [name for name in names if is_linear[name] == (column == "mixed_linear")]
        if not names:
            continue
        table = pd.DataFrame([score(cases[name], variant, options.seed) for name in names], names)
        print(table.round(3).to_string(), flush=True)
        summaries[column] = summary(table)
    print(pd.DataFrame(summaries).fillna("").to_string())


if __name__ == "__main__":
    main()
