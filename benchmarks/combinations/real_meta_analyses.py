"""Published dose-response meta-analyses, against what dosresmeta gives for them.

`DATA/dose_response/` holds each one's table as CSV, and beside it dosresmeta's result as JSON, if
it has one. A distance is in dosresmeta's standard errors, and a ratio is our error over its own.
"""

import json
from pathlib import Path

import numpy as np

import datafree
from benchmarks import command
from benchmarks.scorer import show

HEADER = ["table", "studies", "used", "flagged", "trend: distance", "ratio"]
HEADER += ["curve: greatest distance", "least ratio", "greatest ratio"]


def compare(path: Path) -> list[object]:
    found = datafree.meta(path, "95%")
    result, reference = found.result, path.with_suffix(".json")
    flagged = sum(bool(each.notes) for each in result.used)
    row = [path.stem, len(result.studies), len(result.used), flagged]
    if not reference.exists():
        return row
    theirs = json.loads(reference.read_text())
    curve = found.spline.log_ratios(np.array(theirs["doses"][1:]), theirs["doses"][0])
    errors = np.array(theirs["curve_standard_errors"][1:])
    return [
        *row,
        abs(result.trend.mean - theirs["trend"]) / theirs["standard_error"],
        result.trend.sd / theirs["standard_error"],
        np.max(np.abs(curve.mean - theirs["curve"][1:]) / errors),
        np.min(curve.sd / errors),
        np.max(curve.sd / errors),
    ]


if __name__ == "__main__":
    tables = sorted(command.data_folder(__doc__).glob("dose_response/*.csv"))
    show("Against dosresmeta", HEADER, map(compare, tables))
