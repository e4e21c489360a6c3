"""Pool one demonstration by both rules, and measure each pool against its reference."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from datafree.inference.chain import load_chain
from datafree.inference.pooling import RULES, data_sets, pool
from datafree.inference.tempering import thinned
from datafree.posterior.single import Posterior
from datafree.reproductions.slides.reference import (
    Outline,
    RawData,
    outline,
    posterior,
    pushed_forward,
)
from datafree.study.inputs import CountDistribution
from datafree.support.arrays import Floats, Ints
from datafree.support.files import load

MOST_SETS = 12  # that are kept for the figures


class MeasuredPool(NamedTuple):
    """A pool of (a, k), and how far it is from its reference."""

    outline: Outline
    shift: Floats  # of each mean, in the reference's standard deviations
    ratio: Floats  # of each sd to the reference's
    spread: Floats  # of its prediction's sd at each time to that of the raw data's posterior


class Comparison(NamedTuple):
    """What the figures and the claims need of one demonstration."""

    pools: dict[str, MeasuredPool]  # by the pooling rule
    sets: list[tuple[Floats, Floats]]  # the times and values of a few consistent data sets
    r_hat: float | None
    counts: dict[int, float]  # the presumed probability of each number of points
    sampled_counts: tuple[Ints, Floats]  # the numbers that were sampled, and how often
    # In Case II with N known, the quantiles of each of those sets' predictions, and their
    # distances from the reference's in its standard deviations. Elsewhere they are empty.
    quantiles: Floats
    quantile_misses: Floats


def comparison(
    name: str, data: RawData, result: Posterior, problem_file: Path, chain_files: list[Path]
) -> Comparison:
    """Measure how near one of the slides' studies comes to the posterior given the raw data.

    Its chains are pooled both linearly and logarithmically, and a few of their data sets are kept
    for the figures. `result` is the study's posterior, which must be consistent.
    """
    if not result.is_consistent:
        raise RuntimeError(f"slides, {name}: {result.verdict}: {' '.join(result.reasons)}")
    problem, study = load(problem_file)
    chains = [load_chain(path) for path in chain_files]
    reference = data.surviving_reference if name == "imputation" else data.reference
    times = data.at_times.t
    pools = {}
    for rule in RULES:
        theta, _, _, weights = pool(problem, chains, rule)
        own, prediction = outline(theta[:2], weights), pushed_forward(times, theta[:2], weights)
        pools[rule] = MeasuredPool(
            outline=own,
            shift=(own.mean - reference.mean) / reference.sd,
            ratio=own.sd / reference.sd,
            spread=prediction.sd / data.at_times.sd,
        )

    first = data_sets(chains)[0]
    shown = map(first.data, thinned(len(first.sample_sizes), MOST_SETS))
    sets = [(each.x[:, 0], each.y) for each in shown]
    counts = np.concatenate([each.sample_sizes for each in data_sets(chains)])
    sampled, times_sampled = np.unique(counts, return_counts=True)
    # By the grid, so that this checks the engine's data posteriors too.
    checked = sets if name == "case2" else []
    quantiles = np.reshape(
        [pushed_forward(times, *posterior(t, y)).quantiles for t, y in checked],
        (len(checked), *data.at_times.quantiles.shape),
    )
    return Comparison(
        pools=pools,
        sets=sets,
        r_hat=result.diagnostics.r_hat,
        counts=CountDistribution.model_validate(study["points"]).probabilities(),
        sampled_counts=(sampled, times_sampled / times_sampled.sum()),
        quantiles=quantiles,
        quantile_misses=(quantiles - data.at_times.quantiles) / data.at_times.sd,
    )
