"""Each of the paper's studies in brief: other numbers of points, and the default method."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from datafree.inference.chain import load_chain
from datafree.inference.pooling import pool, solved_parts
from datafree.reproductions.paper.chains import read_problem
from datafree.support.files import load, save
from datafree.support.moments import describe, gaussian_divergence

COLDEST_SHARE = 1 / 6


def _brief(
    reference: dict[str, Any], rule: str, problem_file: Path, files: list[Path]
) -> dict[str, Any]:
    problem, truth = read_problem(problem_file), reference["summary"]
    chains = [load_chain(path) for path in files]
    pooled = pool(problem, chains, rule)
    result = describe(pooled.theta, pooled.weights, (0.05, 0.5, 0.95))
    shift = result["mean"] - truth["mean"]
    kelvin = np.concatenate([sets.x.ravel() for sets, _ in solved_parts(chains)])
    coldest, hottest = reference["kelvin"][[0, -1]]
    return result | {
        "points": problem.counts.median,
        "chains": len(files),
        "log_noise": describe(np.log(pooled.noise)[None], pooled.weights, (0.05, 0.5, 0.95)),
        "from_reference": gaussian_divergence(truth["covariance"], result["covariance"], shift),
        "in_coldest_sixth": np.mean(kelvin < coldest + COLDEST_SHARE * (hottest - coldest)),
    }


def run(
    settings: dict[str, Any],
    reference_file: Path,
    problem_files: list[Path],
    chain_files: list[Path],
    variants_file: Path,
) -> None:
    reference = load(reference_file)
    chains = iter(chain_files)
    result = {
        name: _brief(reference, plan["pooling"], problem_file, list(islice(chains, plan["chains"])))
        for (name, plan), problem_file in zip(settings["studies"], problem_files, strict=True)
    }
    save(variants_file, result)
