"""Coverage over simulated studies: `python benchmarks/simulated_groups.py [KIND ...]`.

The kinds are matched sets, mixed models (linear, logistic and Poisson in turn) and Cox risks. Each
study is fitted to its raw data and printed as a paper would. Its 90% band should hold the truth at
nine subjects in ten.
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
from helpers.simulated_groups import simulate_cox_risk, simulate_matched, simulate_mixed
from scipy.stats import norm

import datafree

MIXED = ("least_squares", "logistic", "least_squares", "poisson")
SUBJECTS_TRIED = 10


def grouped(kind: str, seed: int) -> dict[str, Any]:
    rng, family = np.random.default_rng(seed), MIXED[seed % len(MIXED)]
    study, found, truth, _ = (
        simulate_matched(rng) if kind == "matched" else simulate_mixed(family, rng)
    )
    started = time.process_time()
    result = datafree.infer(study, cores=1)
    row = {"family": study["family"], "CPU s": time.process_time() - started}
    if result.verdict != "consistent":
        return row
    chosen = rng.choice(len(found.y), SUBJECTS_TRIED)
    rows = found.matrix.to_numpy()
    rows = (rows - (kind == "matched") * rows.mean(axis=0))[chosen]
    low, high = np.quantile(rows @ result.samples.to_numpy().T, (0.05, 0.95), axis=1)
    ours, raw = (((rows @ c) * rows).sum(axis=1) for c in (result.fit_covariance, found.covariance))
    held = np.mean((low < rows @ truth) & (rows @ truth < high))
    return row | {"held": held, "band error": np.expm1(np.abs(np.log(ours / raw)).max() / 2)}


def cox_risk(kind: str, seed: int) -> dict[str, Any]:
    study, subjects, risks, errors = simulate_cox_risk(np.random.default_rng(seed))
    started = time.process_time()
    result = datafree.infer(study, cores=1)
    row = {"family": "cox", "CPU s": time.process_time() - started}
    if result.verdict != "consistent":
        return row
    low, high = result.predict(subjects)[["risk 0.05", "risk 0.95"]].to_numpy().T
    widths = np.log(np.log1p(-high) / np.log1p(-low)) / (2 * norm.ppf(0.95))
    held = np.mean((low < risks) & (risks < high))
    return row | {"held": held, "band error": np.expm1(np.abs(np.log(widths / errors)).max())}


KINDS = {"matched": grouped, "mixed": grouped, "cox": cox_risk}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(KINDS)}; default: all")
    parser.add_argument("--studies", type=int, default=200)
    options = parser.parse_args()
    for kind in options.kinds or KINDS:
        table = pd.DataFrame([KINDS[kind](kind, seed) for seed in range(options.studies)])
        print(f"{kind}: held {table.held.mean():.1%} ± {table.held.sem():.1%}", end="; ")
        print(
            f"refused {table.held.isna().sum()} of {len(table)}:", *table.index[table.held.isna()]
        )
        by_family = table.groupby("family")
        columns = {
            "held": by_family.held.mean(),
            "band error": by_family["band error"].median(),
            "its 90th percentile": by_family["band error"].quantile(0.9),
            "CPU s": by_family["CPU s"].median(),
        }
        print(pd.DataFrame(columns).round(3), flush=True)


if __name__ == "__main__":
    main()
