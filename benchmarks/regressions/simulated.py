"""Coverage over simulated studies: `python benchmarks/simulated_regressions.py [--studies N]`.

Each has correlated, skewed, binary and categorical inputs, is fitted by statsmodels, and is printed
with bars of two digits. Half of them also print Table 1 by outcome.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from helpers.printed_fits import study_of
from helpers.simulated_regressions import FAMILIES, simulate

import datafree

SUBJECTS_TRIED = 10


def score(family: str, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    found, truth = simulate(family, rng)
    result = datafree.infer(study_of(found, with_more=seed // len(FAMILIES) % 2 == 1), cores=1)
    if result.verdict != "consistent":
        return {"family": family, "refused": 1, "seed": seed}
    rows = found.matrix.to_numpy()
    rows = rng.choice(rows - (family == "cox") * rows.mean(axis=0), SUBJECTS_TRIED)
    low, high = np.quantile(rows @ result.samples.to_numpy().T, (0.05, 0.95), axis=1)
    held = np.mean((low < rows @ truth) & (rows @ truth < high))
    return {"family": family, "refused": 0, "held": held, "seed": seed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    seeds = range(parser.parse_args().studies)
    table = pd.DataFrame([score(FAMILIES[seed % len(FAMILIES)], seed) for seed in seeds])
    print(table.groupby("family").agg(held=("held", "mean"), refused=("refused", "sum")).round(3))
    print(f"held {table.held.mean():.1%} ± {table.held.sem():.1%}", end="; ")
    print(f"refused {table.refused.sum()} of {len(table)}:", *table.seed[table.refused == 1])


if __name__ == "__main__":
    main()
