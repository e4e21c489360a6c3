"""Pool one demonstration by both rules, and measure each pool against its reference.

The inputs are the data's pickle, the study's outcome, its problem and its chains.
"""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.combine.rules import RULES, pool
from datafree.files import load, save
from datafree.pipeline.chain import load_chain
from datafree.slides.decay import posterior, pushed_forward
from datafree.slides.density import outline
from datafree.study.counts import Counts

MOST_SETS = 12


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    name, data, result = settings["name"], load(inputs[0]), load(inputs[1])["posterior"]
    if result["verdict"] != "consistent":
        raise RuntimeError(f"slides, {name}: {result['verdict']}: {' '.join(result['reasons'])}")
    (problem, study), chains = load(inputs[2]), [load_chain(path) for path in inputs[3:]]
    reference = data["surviving_reference" if name == "imputation" else "reference"]
    times, pools = data["at_times"]["t"], {}
    for rule in RULES:
        theta, _, weights = pool(problem.strata, chains, rule)
        own, prediction = outline(theta[:2], weights), pushed_forward(times, theta[:2], weights)
        pools[rule] = own | {
            "shift": (own["mean"] - reference["mean"]) / reference["sd"],
            "ratio": own["sd"] / reference["sd"],
            "spread": prediction["sd"] / data["at_times"]["sd"],
        }

    shown = [zip(chain["0.shown_x"][..., 0], chain["0.shown_y"], strict=True) for chain in chains]
    sets = [pair for pairs in zip(*shown, strict=True) for pair in pairs][:MOST_SETS]
    content = {
        "pools": pools,
        "sets": sets,
        "noise": result["noise"],
        "diagnostics": result["diagnostics"],
        "counts": Counts.model_validate(study["points"]).probabilities(),
        "strata": {stratum.count: stratum.weight for stratum in problem.strata},
    }
    if name == "case2":
        # By the grid, so that this checks the engine's inner solver too.
        each = np.array([pushed_forward(times, *posterior(*pair))["quantiles"] for pair in sets])
        content["quantiles"] = each
        content["quantile_misses"] = (each - data["at_times"]["quantiles"]) / data["at_times"]["sd"]
    save(outputs[0], content)
