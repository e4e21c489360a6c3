"""Logarithmic pools of few and many data sets (Figs. 12 to 16), on the reference's grids."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CloughTocher2DInterpolator

from datafree.inference.data_sets import together
from datafree.inference.paper_sampler import Stratum
from datafree.inference.pooling import log_density
from datafree.inference.tempering import normalised
from datafree.kernels.likelihood import Data
from datafree.reproductions.paper.chains import read_field, read_stratum
from datafree.reproductions.paper.ridge import Ridge
from datafree.support.arrays import Floats
from datafree.support.files import load, save
from datafree.support.moments import describe

SEGMENTS = (1, 10, 100, 500, 1000)
CHAIN_COUNTS = (2, 5, 10, 25)
MOST_SINGLE_CHAINS = 50


def _segment_sums(stratum: Stratum, chain_file: Path) -> dict[int, Floats]:
    """The mean sums of a chain's first so many kept steps."""
    x, y = (read_field(chain_file, f"path_{name}")[stratum.chain.burn_in :] for name in "xy")
    sets = list(map(Data, x, y))
    sums = {
        length: stratum.inner.misfit(together(sets[:length]), stratum.nodes)[:2]
        for length in SEGMENTS
        if length < len(y)
    }
    return sums | {len(y): read_field(chain_file, "sums").mean(axis=0)}


def _on_grid(ridge: Ridge, nodes: Floats, densities: Floats) -> Floats:
    """Log densities (pools, nodes) as masses on the grid. They are smooth along the ridge."""
    floor = densities.max(axis=1, keepdims=True) - 60
    interpolate = CloughTocher2DInterpolator(
        ridge.straighten(nodes), (np.maximum(densities, floor) - floor).T, 0.0
    )
    return ridge.masses(interpolate(ridge.straighten(ridge.theta).reshape(-1, 2)).T)


def run(
    settings: dict[str, Any],
    reference_file: Path,
    problem_file: Path,
    chain_files: list[Path],
    pools_file: Path,
) -> None:
    reference = load(reference_file)
    stratum = read_stratum(problem_file)
    chains = np.array([read_field(path, "sums").mean(axis=0) for path in chain_files])
    counts = [*(count for count in CHAIN_COUNTS if count < len(chains)), len(chains)]
    groups = {
        "segments": _segment_sums(stratum, chain_files[0]),
        "single_chains": dict(enumerate(chains[:MOST_SINGLE_CHAINS])),
        "chains": {count: chains[:count].mean(axis=0) for count in counts},
    }
    keys = [(group, size) for group, members in groups.items() for size in members]
    densities = log_density(stratum, np.array([groups[group][size] for group, size in keys]))
    masses = [_on_grid(ridge, stratum.nodes, densities) for ridge in reference["ridges"]]

    truth, result = reference["masses"][0], dict[str, Any]()
    inside = truth > 0
    for row, (group, size) in enumerate(keys):
        result.setdefault(group, {})[size] = {
            **describe(stratum.nodes, normalised(densities[row] + stratum.log_volumes), ()),
            "marginals": [
                ridge.marginal(mass[row])
                for ridge, mass in zip(reference["ridges"], masses, strict=True)
            ],
            "masses": None if group == "single_chains" else masses[0][row],
            "from_reference": truth[inside] @ np.log(truth[inside] / masses[0][row][inside]),
        }
    save(pools_file, result)
