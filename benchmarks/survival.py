"""Score survival fits, and count the typing errors refused: `python benchmarks/survival.py [FILE]`.

Without a file of fits, trials are simulated. Their lifetimes seldom follow the fitted curve, and
most of their plans of censoring are unlike the prior's.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from helpers.simulated_trials import CURVES, PLANS, fitted, mistyped, trial
from regressions import score, summary

import datafree


def simulated(rng: np.random.Generator) -> Iterator[tuple[str, dict[str, Any]]]:
    for (form, model), plan, arms in product(CURVES.items(), PLANS, (1, 2)):
        arm = rng.integers(arms, size=int(np.exp(rng.uniform(np.log(60), np.log(2000)))))
        own = model if arms == 2 else model.replace(" + b*arm", "")
        yield f"{form}_{plan}_{arms}", fitted(own, *trial(plan, arm, rng), arm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(), {}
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
