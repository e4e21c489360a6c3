"""Read the files of one of the paper's studies."""

from pathlib import Path

import numpy as np

from datafree.arrays import Floats
from datafree.errors import InputError
from datafree.files import load
from datafree.samplers.problem import Stratum


def read_stratum(problem_file: Path) -> Stratum:
    problem, _ = load(problem_file)
    if problem.refusal:
        raise InputError(
            f"summaries: the study {problem_file.parent.name!r} is {problem.refusal.verdict}: no"
            " data set of its size was found that gives them within this range of temperatures"
        )
    return problem.strata[0]


def read_field(chain_file: Path, field: str) -> Floats:
    with np.load(chain_file) as stored:
        if "failure" in stored:
            raise RuntimeError(f"{chain_file}: {stored['failure']}")
        return stored[f"0.{field}"]
