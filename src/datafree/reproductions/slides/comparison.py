"""Pool one demonstration by both rules, and measure each pool against its reference."""

from pathlib import Path

import numpy as np

from datafree.inference.chain import load_chain
from datafree.inference.pooling import RULES, data_sets, pool
from datafree.inference.tempering import thinned
from datafree.reproductions import Results
from datafree.reproductions.slides.reference import RawData, outline, posterior, pushed_forward
from datafree.results.posterior import Posterior
from datafree.study.inputs import CountDistribution
from datafree.support.files import load

MOST_SETS = 12


def comparison(
    name: str, data: RawData, result: Posterior, problem_file: Path, chain_files: list[Path]
) -> Results:
    """`result` is the demonstration's posterior."""
    if not result.is_consistent:
        raise RuntimeError(f"slides, {name}: {result.verdict}: {' '.join(result.reasons)}")
    problem, study = load(problem_file)
    chains = [load_chain(path) for path in chain_files]
    reference = data.surviving_reference if name == "imputation" else data.reference
    times, pools = data.at_times["t"], {}
    for rule in RULES:
        theta, _, _, weights = pool(problem, chains, rule)
        own, prediction = outline(theta[:2], weights), pushed_forward(times, theta[:2], weights)
        pools[rule] = own | {
            "shift": (own["mean"] - reference["mean"]) / reference["sd"],
            "ratio": own["sd"] / reference["sd"],
            "spread": prediction["sd"] / data.at_times["sd"],
        }

    first = data_sets(chains)[0]
    shown = map(first.data, thinned(len(first.counts), MOST_SETS))
    sets = [(each.x[:, 0], each.y) for each in shown]
    counts = np.concatenate([each.counts for each in data_sets(chains)])
    sampled, times_sampled = np.unique(counts, return_counts=True)
    content: Results = {
        "pools": pools,
        "sets": sets,
        "noise": result.noise,
        "diagnostics": result.diagnostics,
        "counts": CountDistribution.model_validate(study["points"]).probabilities(),
        "sampled_counts": (sampled, times_sampled / times_sampled.sum()),
    }
    if name == "case2":
        # By the grid, so that this checks the engine's inner solver too.
        each = np.array([pushed_forward(times, *posterior(*pair))["quantiles"] for pair in sets])
        content["quantiles"] = each
        content["quantile_misses"] = (each - data.at_times["quantiles"]) / data.at_times["sd"]
    return content
