"""Table 1, and the divergences behind it."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions.paper.chains import read_field, read_stratum
from datafree.reproductions.paper.convergence import (
    decay_rates,
    divergences,
    fitted_slope,
    pool_sizes,
)
from datafree.support.files import save, write_csv
from datafree.support.randomness import stream


def run(
    settings: dict[str, Any],
    problem_file: Path,
    chain_files: list[Path],
    convergence_file: Path,
    table_file: Path,
) -> None:
    sums = np.array([read_field(path, "sums") for path in chain_files])
    count, sizes = settings["permutations"], pool_sizes(len(sums))
    orders = stream(settings["seed"], "permutations").permuted(
        np.tile(np.arange(len(sums)), (count, 1)), axis=1
    )
    samples = divergences(read_stratum(problem_file), sums, orders)
    means = samples.mean(axis=2)
    rates = decay_rates(means)
    result = {
        "sizes": sizes,
        "samples": samples,
        "means": means,
        "rates": rates,
        "rates_from_half": decay_rates(samples[:, :, : count // 2].mean(axis=2)),
        "slopes": [fitted_slope(sizes, row) for row in means],
    }
    save(convergence_file, result)
    write_csv(
        table_file,
        ("k", "D", "D_star", "gamma", "gamma_star"),
        zip(sizes, *means, *rates, strict=True),
    )
