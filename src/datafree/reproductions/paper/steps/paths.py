"""The outer chains' paths, thinned as Figs. 7 to 11 show them."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.reproductions.paper.chains import read_field, read_stratum
from datafree.support.files import save

# The paper's thinning, kept up to its size.
WEIGHT_STRIDE, DATA_STRIDE, LAST_STEPS = 5, 25, 500
PAPER_CHAINS, PAPER_STEPS = 50, 5000


def run(
    settings: dict[str, Any], problem_file: Path, chain_files: list[Path], paths_file: Path
) -> None:
    stratum = read_stratum(problem_file)
    first = {name: read_field(chain_files[0], f"path_{name}") for name in ("x", "y", "trace")}
    steps, burn_in = len(first["y"]), stratum.chain.burn_in
    sparser = -(-len(chain_files) * steps // (PAPER_CHAINS * PAPER_STEPS))
    of_weights, of_data = (
        slice(0, None, WEIGHT_STRIDE * sparser),
        slice(burn_in, None, DATA_STRIDE * sparser),
    )
    last = slice(max(steps - LAST_STEPS, 0), None, sparser)

    parts: dict[str, list[Any]] = {}
    for path in chain_files:
        trace = read_field(path, "path_trace")
        thinned = {
            "log_weights": trace[of_weights, 1],
            "log_noise_range": (trace[:, 0].min(), trace[:, 0].max()),
            "kelvin": read_field(path, "path_x")[of_data, :, 0],
            "delays_s": read_field(path, "path_y")[of_data],
            "summaries": read_field(path, "path_achieved")[last],
        }
        for name, array in thinned.items():
            parts.setdefault(name, []).append(np.array(array))
    numbers = np.arange(1, steps + 1)
    result = {name: np.array(arrays) for name, arrays in parts.items()} | {
        "first": first,
        "burn_in": burn_in,
        "weight_steps": numbers[of_weights],
        "last_steps": numbers[last],
        "published": stratum.chain.measures.criteria.published,
    }
    save(paths_file, result)
