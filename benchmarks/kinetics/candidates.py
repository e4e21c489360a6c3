"""The narrowing that is foretold for the best of 30 candidates, and the one that it then gives.

The candidates are those of `mixed_campaigns`. The best is measured at its expected value, starting
from the prior, and from rates that one shock tube has constrained.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import datafree
from benchmarks.kinetics import mixed_campaigns as mixed
from benchmarks.kinetics.campaigns import prior_rates
from benchmarks.kinetics.mixed_campaigns import KEYS
from benchmarks.scorer import show
from datafree.support.randomness import stream

AIR = KEYS | {"mixture": "H2: 2, O2: 1, N2: 3.76", "reactor": "constant_volume", "samples": 1000}
AIR |= {"ignition": {"temperature_rise": 400}}
PREDICTIONS = {
    "air at 1 bar": AIR | {"temperatures": [1100, 1300], "pressures": "1 bar"},
    "air at 10 bar": AIR | {"temperatures": [1100, 1300], "pressures": "10 bar"},
    "air at 40 bar": AIR | {"temperatures": [950, 1050], "pressures": "40 bar"},
}


def width(result: datafree.Propagation) -> np.ndarray:
    return np.log(result.bands.joint_high / result.bands.joint_low).to_numpy()


def narrowings(folder: Path) -> Iterator[list[object]]:
    rng, rates, path = stream(0, "candidates"), prior_rates(), folder / "table.csv"
    mixed.write_history(folder / "history.csv")
    sources = product(mixed.APPARATUS.items(), (1, 2))
    table = pd.DataFrame([row for (kind, make), n in sources for row in make(f"{kind} {n}", rng)])
    table.to_csv(folder / "candidates.csv", index=False)
    first = pd.DataFrame(mixed.tube("tube first", rng)).assign(species=None)
    first = mixed.with_truths(first, rates, path, rng)
    first_file = mixed.written(first, mixed.measured(first, rng), folder / "first.csv")
    constrained = datafree.constrain(rates, KEYS | {"measurements": first_file}, cores=1)

    starts = {"the prior": rates, "one shock tube": constrained}
    for (start, known), (target, conditions) in product(starts.items(), PREDICTIONS.items()):
        ranked = conditions | {"candidates": str(folder / "candidates.csv")}
        before = datafree.propagate(known, ranked, cores=1)
        best = before.delays.candidates[0]
        row = table.iloc[[int(best.where.split()[-1]) - 2]]
        keys = KEYS | {"measurements": mixed.written(row, best.expected, path)}
        after = datafree.propagate(datafree.constrain(known, keys, cores=1), conditions, cores=1)
        yield [
            start,
            target,
            best.source,
            best.narrowing,
            np.mean(1 - width(after) / width(before)),
        ]


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        header = ["starting from", "predicting", "the best", "foretold", "found"]
        show("The narrowing of the band", header, narrowings(Path(name)))
