"""The reference posterior, by the paper's adaptive chain and again by quadrature."""

from pathlib import Path
from typing import Any

import numpy as np

from datafree.inference.conclude import FORMAT
from datafree.reproductions.paper.chemistry import one_step_log_delay
from datafree.reproductions.paper.reference import reference_problem, summarise
from datafree.reproductions.paper.ridge import Ridge
from datafree.support.files import load, save, write_json
from datafree.support.provenance import provenance
from datafree.support.randomness import stream


def run(
    settings: dict[str, Any], data_file: Path, reference_file: Path, summaries_file: Path
) -> None:
    data, options = load(data_file), settings["reference"]
    log_delay, kelvin = one_step_log_delay(settings["experiment"]), data["kelvin"]
    problem = reference_problem(log_delay, kelvin, data["measured_s"], options["prior"])
    chain = problem.chain(
        options["steps"], settings["variances"], stream(settings["seed"], "reference")
    )
    kept = chain[options["burn_in"] :]
    summary = summarise(kept, problem.covariance, settings["levels"])

    ridges = [Ridge.through(kept[:, :2].T, axis) for axis in (0, 1)]
    at_mean = np.column_stack([kelvin, np.tile(summary["mean"], (len(kelvin), 1))])
    result = data | {
        "chain": chain[:, :3],
        "burn_in": options["burn_in"],
        "box": (problem.likelihood.low, problem.likelihood.high),
        "ridges": ridges,
        "masses": [ridge.masses(problem.log_density(ridge.theta)) for ridge in ridges],
        "fitted_s": np.exp(log_delay(at_mean)),
        "summary": summary,
    }
    save(reference_file, result)
    header = {"format": FORMAT, "verdict": "consistent", "summaries": []}
    write_json(summaries_file, header | summary | {"provenance": provenance(settings)})
