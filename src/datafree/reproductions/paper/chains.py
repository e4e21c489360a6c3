"""Read the files of one of the paper's studies."""

from pathlib import Path

import numpy as np

from datafree.inference.paper_sampler import PaperSampler, Stratum
from datafree.inference.problem import Problem
from datafree.support.arrays import Floats
from datafree.support.errors import InputError
from datafree.support.files import load


def read_problem(problem_file: Path) -> Problem:
    problem, _ = load(problem_file)
    if problem.is_refused:
        raise InputError(
            f"summaries: the study {problem_file.parent.name!r} has no posterior: no"
            " data set of its size was found that gives them within this range of temperatures"
        )
    return problem


def read_stratum(problem_file: Path) -> Stratum:
    sampler = read_problem(problem_file).sampler
    assert isinstance(sampler, PaperSampler)
    return sampler.strata[0]


def read_field(chain_file: Path, field: str) -> Floats:
    """One of the arrays that `PaperSampler` records."""
    with np.load(chain_file) as stored:
        if "record.failure" in stored:
            raise RuntimeError(f"{chain_file}: {stored['record.failure']}")
        return stored[f"record.{field}"]
