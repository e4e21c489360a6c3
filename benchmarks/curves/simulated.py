"""How often the 90% band holds the true curve: `python benchmarks/simulated.py [EXPERIMENTS]`.

Each experiment is simulated and fitted here, by none of datafree's code, and only what a paper
would print is passed on: the bars and the range to two digits, and the values to the bars' place.

With `--weighted`, each point has an error of its own, and the study says `weights: unknown`.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pandas as pd
from helpers.simulated_curves import simulate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", type=int, nargs="?", default=600)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--weighted", action="store_true")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.cores) as pool:
        one = partial(simulate, weighted=options.weighted)
        table = pd.DataFrame(pool.map(one, range(options.experiments), chunksize=10))
    for key in ("problem", "layout", "with residual sd"):
        print(table.groupby(key).held.agg(["mean", "sem", "count"]).round(3), end="\n\n")
    refused = table[table.verdict != "consistent"]
    for row in refused.to_dict("records"):
        print(*row.values())
    print(
        f"held {table.held.mean():.1%} ± {table.held.sem():.1%}; "
        f"the stated range holds the lost band at {table.claim.mean():.1%} of the points; "
        f"refused {len(refused)} of {len(table)}"
    )


if __name__ == "__main__":
    main()
