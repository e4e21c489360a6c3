"""Dose-response meta-analyses: `python benchmarks/dose_response.py [DATA]`.

Simulated ones, of confounded studies, show how often the 95% interval holds the true trend, beside
Greenland and Longnecker's covariances with REML. With DATA, the real ones of `dose_response/` are
compared with dosresmeta, and the fits of `regressions/categories.json` with their raw data.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from helpers.simulated_meta_analyses import greenland_longnecker_reml, simulate_meta_analysis

import datafree

Z_95 = 1.959964


def simulated(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    count, differ = int(rng.integers(4, 26)), bool(seed % 2)
    table, truth = simulate_meta_analysis(rng, count, differ)
    result = datafree.meta(table, "95%").result
    _, low, high = result.trend.interval
    trend, error = greenland_longnecker_reml(table)
    return {
        "heterogeneity": "with" if differ else "without",
        "ours holds": low < truth < high,
        "REML holds": abs(trend - truth) < Z_95 * error,
        "width over REML's": (high - low) / (2 * Z_95 * error),
        "studies used": len(result.used) / count,
    }


def real(path: Path) -> dict[str, Any]:
    """One table's distances from dosresmeta's results, in its errors, and the errors' ratios."""
    found = datafree.meta(path, "95%")
    result, reference = found.result, path.with_suffix(".json")
    flagged = sum(bool(each.notes) for each in result.used)
    row = {"studies": len(result.studies), "used": len(result.used), "flagged": flagged}
    if not reference.exists():
        return row
    theirs = json.loads(reference.read_text())
    curve = found.spline.log_ratios(np.array(theirs["doses"][1:]), theirs["doses"][0])
    errors = np.array(theirs["curve_standard_errors"][1:])
    return row | {
        "trend off": abs(result.trend.mean - theirs["trend"]) / theirs["standard_error"],
        "error ratio": result.trend.sd / theirs["standard_error"],
        "curve off": np.max(np.abs(curve.mean - theirs["curve"][1:]) / errors),
        "least curve ratio": np.min(curve.sd / errors),
        "most": np.max(curve.sd / errors),
    }


def one_study(case: dict[str, Any]) -> dict[str, float]:
    """The relative errors of a study's trend's error, and of its worst contrast's."""
    rows = pd.DataFrame(case["study"]["regression"]).rename(columns={"events": "cases"})
    rows = rows.assign(id=1, type="cc" if case["study"]["family"] == "logistic" else "ir")
    counts = [name for name in ("cases", "n", "person_time") if name in rows]
    studies = {
        name: datafree.meta(table, "95%").result.used[0]
        for name, table in (("ours", rows), ("no counts", rows.drop(columns=counts)))
    }
    matrices = {name: each.covariance for name, each in studies.items()}
    matrices["Greenland and Longnecker"] = np.array(case["greenland_longnecker"])
    steps, contrasts = studies["ours"].doses - studies["ours"].reference_dose, case["band"]["rows"]

    def errors(covariance: np.ndarray) -> np.ndarray:
        trend = 1 / (steps @ np.linalg.solve(covariance, steps))
        return np.sqrt([trend, *np.einsum("ij,jk,ik->i", contrasts, covariance, contrasts)])

    scores = {}
    for name, covariance in matrices.items():
        off = np.expm1(np.abs(np.log(errors(covariance) / errors(np.array(case["covariance"])))))
        scores |= {f"{name}: trend": off[0], f"{name}: worst contrast": off[1:].max()}
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    if options.data:
        tables = {
            path.stem: real(path) for path in sorted(options.data.glob("dose_response/*.csv"))
        }
        print(pd.DataFrame(tables).T.astype(float).round(2).to_string(), end="\n\n")
        cases = json.loads((options.data / "regressions" / "categories.json").read_text())
        scores = pd.DataFrame(map(one_study, cases.values()))
        print(scores.quantile([0.5, 0.9]).T.round(3).to_string(), end="\n\n")
    rows = pd.DataFrame(map(simulated, range(options.count)))
    both = pd.concat([rows, rows.assign(heterogeneity="all")])
    print(both.groupby("heterogeneity").mean().round(3).to_string())


if __name__ == "__main__":
    main()
