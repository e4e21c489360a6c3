"""Score survival fits, and count the typing errors refused: `python benchmarks/survival.py [FILE]`.

Without a file of fits, trials are simulated. Their lifetimes seldom follow the fitted curve, and
most of their plans of censoring are unlike the prior's. With `--printouts`, each real printout of R
or lifelines in the file, or else in the tests, is scored against its package's own band.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from helpers.simulated_trials import CURVES, PLANS, fitted, mistyped, trial
from helpers.survival_printouts import FIXTURE, band_ratios, read_cases, study_of

import datafree
from benchmarks.regressions.real import score, summary


def simulated(rng: np.random.Generator) -> Iterator[tuple[str, dict[str, Any]]]:
    for (form, model), plan, arms in product(CURVES.items(), PLANS, (1, 2)):
        arm = rng.integers(arms, size=int(np.exp(rng.uniform(np.log(60), np.log(2000)))))
        own = model if arms == 2 else model.replace(" + b*arm", "")
        yield f"{form}_{plan}_{arms}", fitted(own, *trial(plan, arm, rng), arm)


def score_printouts(path: Path, seed: int) -> None:
    """Print each printout's largest error in the band's width; survreg's also with its events."""
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, case in read_cases(path).items():
            group = name.split()[0] + "".join(name.partition(",")[1:])
            additions = {group: {}}
            if group == "survreg":
                additions["survreg, with events"] = {"fit": {"events": case["events"]}}
            for group, keys in additions.items():
                study = study_of(case, Path(folder)) | keys | {"seed": seed}
                result = datafree.infer(study, cores=1)
                is_consistent = result.verdict == "consistent"
                error = np.abs(band_ratios(case, result) - 1).max() if is_consistent else np.inf
                rows[group, name] = {"error": error, "within 5%": error <= 0.05}
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows)).sort_index()
    totals = {"error": ["size", "median", "max"], "within 5%": "sum"}
    print(table.round(3).to_string(), table.groupby(level=0).agg(totals).round(3), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--printouts", action="store_true")
    options, rows = parser.parse_args(), {}
    if options.printouts:
        score_printouts(options.file or FIXTURE, options.seed)
        return
    cases = simulated(np.random.default_rng(options.seed))
    for name, case in json.loads(options.file.read_text()).items() if options.file else cases:
        rows[name] = score(case, "study", options.seed)
        for error, study in mistyped(case["study"]).items():
            rows[name][error] = datafree.infer(study, cores=1).verdict != "consistent"
    table = pd.DataFrame(rows.values(), list(rows))
    print(table.round(3).to_string())
    refused = table.filter(like="refused").mean().map("{:.1%}".format)
    print(pd.Series(summary(table) | dict(refused)).to_string())


if __name__ == "__main__":
    main()
