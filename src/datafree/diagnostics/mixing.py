"""R-hat and effective sample size, by ArviZ."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.combine.moments import correlation
from datafree.pipeline.chain import ChainResult
from datafree.samplers.problem import Problem

LARGEST_R_HAT = 1.05
LEAST_EFFECTIVE_SIZE = 100
# A correlation's artanh that varies less than this is settled, whatever its chain does.
SETTLED = 2e-3
# Likewise under a table of bars, which pins correlations about as tightly as its own tolerance.
SETTLED_BY_TABLE = 0.03
MOST_CHAINS_CHECKED = 100


def import_arviz() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # about its own next release
        import arviz
    return arviz


class Mixing(NamedTuple):
    quantity: str
    r_hat: float
    effective_size: float

    @property
    def mixed(self) -> bool:
        return self.r_hat <= LARGEST_R_HAT and self.effective_size >= LEAST_EFFECTIVE_SIZE


def measure(quantity: str, strata: Sequence[Floats]) -> Mixing:
    """Of (chains, draws) series, one for each count. Each is standardised, then all are joined."""
    arviz = import_arviz()
    series = np.hstack([(part - part.mean()) / (part.std() or 1.0) for part in strata])
    if len(series) == 1:
        series = series[:, : series.size // 2 * 2].reshape(2, -1)
    return Mixing(quantity, float(arviz.rhat(series)), float(arviz.ess(series)))


def check_mixing(problem: Problem, chains: Sequence[ChainResult]) -> list[Mixing]:
    """Of each parameter's draws, and of each correlation from one data set to the next."""
    numbers = [number for number, stratum in enumerate(problem.strata) if stratum.weight]
    chains, names = chains[:MOST_CHAINS_CHECKED], problem.parameters
    # Neighbouring draws come from one data set, so every few tell as much of the chain.
    stride = 1 + len(chains) // 2
    draws = [np.array([chain[f"{n}.theta"][:, ::stride] for chain in chains]) for n in numbers]
    result = [measure(name, [part[:, j] for part in draws]) for j, name in enumerate(names)]
    matrices = [
        correlation(np.array([chain[f"{n}.covariances"] for chain in chains])) for n in numbers
    ]
    has_table = len(problem.strata[0].inner.probes.integrands.x) > 0
    settled = SETTLED_BY_TABLE if has_table else SETTLED
    for i, j in combinations(range(len(names)), 2):
        parts = [np.arctanh(np.clip(part[:, :, i, j], -1 + 1e-15, 1 - 1e-15)) for part in matrices]
        if max(part.std() for part in parts) > settled:
            result.append(measure(f"correlation of {names[i]} and {names[j]}", parts))
    return result
