"""The band of real regressions, against that of the fit to the raw data.

The files in `DATA/regressions/` hold what a paper would print of each fit, and its band from the
raw data, at real subjects or at the contrasts between categories. `public_fits` writes such files.
A set whose file is missing is left out.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks import command
from benchmarks.peers import independent_inputs, one_closing_date
from benchmarks.scorer import Case, Row, labelled, score_fit

# By its file, each set's name and the key of its study in a case.
SETS = {
    "regressions": {
        "bars alone": "study",
        "with more": "study_with_more",
        "with crude estimates": "study_with_crude",
    },
    "categories": {"categories": "study"},
    "risk_ratios": {"risk ratios": "study"},
    "similar": {
        "one cohort of two": "study",
        "with its inputs' correlations": "study_with_correlations",
        "with the other cohort's subjects": "study_with_similar",
    },
    "mixed": {"mixed models": "study"},
    "survival": {"survival curves": "study"},
}


def read(data: Path) -> dict[str, Case]:
    paths = [data / "regressions" / f"{file}.json" for file in SETS]
    return {
        f"{path.stem}: {name}": case | {"file": path.stem}
        for path in filter(Path.exists, paths)
        for name, case in json.loads(path.read_text()).items()
    }


def score(case: Case, seed: int) -> Iterator[Row]:
    family = case["study"]["family"]
    peers = one_closing_date if family == "survival" else independent_inputs
    for name, key in SETS[case["file"]].items():
        yield from labelled(score_fit(case, case[key] | {"seed": seed}, peers), name, family)


if __name__ == "__main__":
    command.on_data(__doc__, read, score)
