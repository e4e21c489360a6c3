"""One outer chain: its data sets, and what each pooling rule needs from them."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from datafree.files import atomic
from datafree.kernels.likelihood import Data
from datafree.randomness import stream
from datafree.samplers.data_sets import DataSets, SamplingError
from datafree.samplers.paper_chain import PaperSource
from datafree.samplers.problem import Problem, Stratum

# Arrays named "<stratum>.<field>"; or, if the chain failed, just "failure".
ChainResult = Mapping[str, Any]

KEPT_SETS = 250
DRAWS = 10_000
SHOWN_SETS = 6
# What a count of weight zero gets, since it only shows a trend.
SIDE_WEIGHT = 0.1
# Seconds that the logarithmic pool may cost a chain. Past that, its data sets are thinned.
POOL_BUDGET_S = 0.3
LEAST_POOLED_SETS = 8


def _posteriors(
    stratum: Stratum, sets: DataSets, share: float, rng: np.random.Generator
) -> ChainResult:
    """The fit and some posterior draws of each kept data set."""
    inner, p = stratum.inner, stratum.inner.unbound.parameters
    affordable = max(100, int(2e-3 / (inner.model.cost_s * stratum.points)))
    kept = sets.thinned(max(20, math.ceil(share * min(KEPT_SETS, affordable))))
    each = min(math.ceil(share * DRAWS / len(kept)), 64)
    inner = inner.suited_to([sets.one(step) for step in kept[:: 1 + len(kept) // 4]], rng)
    covariances, draws = [], []
    for step in kept:
        fit = inner.least_squares(sets.one(step), sets.share[step])
        draw = inner.draw(sets.one(step), each, rng)
        if draw is None or np.isnan(fit.peak):
            raise SamplingError("the model could not be fitted to one of the data sets")
        covariances.append(fit.covariance[:p, :p])
        draws.append(draw)
    shown = kept[:: max(1, len(kept) // SHOWN_SETS)][:SHOWN_SETS]
    return {
        "covariances": np.array(covariances),
        "achieved": sets.achieved[kept],
        "theta": np.hstack([draw.theta for draw in draws]),
        "noise": np.concatenate([draw.noise for draw in draws]),
        "effective_share": np.array([draw.effective_share for draw in draws]),
        "shown_x": sets.x[shown],
        "shown_y": sets.y[shown],
    }


def _pool_sums(stratum: Stratum, sets: DataSets, share: float) -> Any:
    """(2 halves, 2 sums, nodes): Eq. 22's mean misfit over each half of the chain."""
    cost_s = stratum.inner.model.cost_s * stratum.points * stratum.nodes.shape[1]
    steps = sets.thinned(max(LEAST_POOLED_SETS, int(share * POOL_BUDGET_S / cost_s)))
    nothing = Data(sets.x[0, :0], sets.y[0, :0], 1.0)
    prior = stratum.inner.misfit(nothing, stratum.nodes)[:2]
    return np.array(
        [
            prior
            + sum(
                stratum.inner.misfit(group, stratum.nodes)[:2] - prior
                for group in sets.by_multiplicity(half)
            )
            for half in np.array_split(steps, 2)
        ]
    )


def run_chain(problem: Problem, seed: int, index: int, steps: int) -> ChainResult:
    """The result depends on the seed and the chain's index, and not on the other chains."""
    rng, result = stream(seed, "chain", index), dict[str, Any]()
    for number, stratum in enumerate(problem.strata):
        share = stratum.weight or SIDE_WEIGHT
        try:
            # The paper's chain needs its whole burn-in at every count.
            length = steps if isinstance(stratum.source, PaperSource) else math.ceil(share * steps)
            sets = stratum.source.sample(stratum.inner, max(length, min(steps, 20)), rng)
            fields = dict(_posteriors(stratum, sets, share, rng))
        except SamplingError as error:
            if stratum.weight:
                return {"failure": np.array(str(error))}
            continue
        fields |= {
            "sums": _pool_sums(stratum, sets, share),
            "acceptance": np.array(sets.acceptance),
        }
        if sets.trace is not None and stratum.weight and len(problem.strata) == 1:
            fields |= {"x": sets.x, "y": sets.y, "trace": sets.trace, "path": sets.achieved}
        result |= {f"{number}.{name}": array for name, array in fields.items()}
    return result


def save_chain(path: Path, result: ChainResult) -> None:
    with atomic(path) as scratch:
        np.savez(scratch, **result)


def load_chain(path: Path, whole_path: bool = False) -> ChainResult:
    """Each step's data are large and are left on disk, unless `whole_path` asks for them."""
    large = () if whole_path else (".x", ".y", ".trace", ".path")
    with np.load(path) as stored:
        return {name: stored[name] for name in stored.files if not name.endswith(large)}
