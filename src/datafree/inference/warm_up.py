"""On a machine's first study, a second process compiles about half of the kernels.

It takes those that share the scoring of designs, and then the last that a study needs. The study
goes on meanwhile and compiles the others as it meets them. Locks see that none is compiled twice.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numba
import numpy as np

from datafree.experiment.gather import gather
from datafree.experiment.records import PublishedFit
from datafree.kernels.designs import CONDITION, DESIGN, Target, measure, workspace
from datafree.kernels.layouts import COLUMN, Layouts
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.kernels.moves import Moves, accept_columns, accept_sites
from datafree.kernels.unbending import Plane, unbend
from datafree.study.schema import ExperimentSpec
from datafree.support.process import second_process


def signatures() -> dict[Any, tuple[Any, ...]]:
    """The types with which a study calls each kernel that may be compiled ahead."""
    vector, matrix, cube = np.zeros(2), np.zeros((2, 4)), np.zeros((2, 2, 2))
    conditions, flags, square = np.zeros(2, CONDITION), np.zeros(2, bool), np.eye(2)
    target = Target(conditions, matrix, square, square, flags, 0.0, 0.0, 0.0, False, matrix, vector)
    layouts = Layouts(np.zeros(2, int), np.zeros((2, 2), COLUMN), cube, cube, cube, cube)
    population, space = (target, np.zeros(2, DESIGN), layouts, cube), workspace(target)
    moves = Moves(layouts, np.zeros((2, 2), int), matrix)
    trial = (*population, moves, cube, 1.0, np.random.default_rng(0), space)
    likelihood = Likelihood(0, 0, 0, 0.0, 0.0, 0.0, vector, vector)
    examples = {
        measure: (*population, space, cube, matrix, matrix),
        accept_columns: trial,
        accept_sites: trial,
        unbend: (likelihood, Plane(matrix, vector, matrix, vector, matrix), matrix, True),
        misfit: (likelihood, Data(matrix, vector), matrix),
    }
    return {kernel: tuple(map(numba.typeof, example)) for kernel, example in examples.items()}


def _compile(*kernels: Any) -> None:
    for kernel in kernels:
        kernel.compile(signatures()[kernel])


def for_designs() -> None:
    _compile(measure, accept_columns, accept_sites)


def for_least_squares() -> None:
    for_designs()
    _compile(unbend, misfit)


def _is_cached(kernel: Any) -> bool:
    return any(Path(kernel.stats.cache_path).glob("*.nbi"))


def compiling_ahead(specs: Iterable[ExperimentSpec], cores: int) -> AbstractContextManager[Any]:
    """Only a published fit has designs. Other experiments need few kernels, and get no help."""
    if cores == 1 or _is_cached(accept_sites):
        return nullcontext()
    fit = next((each for each in map(gather, specs) if type(each) is PublishedFit), None)
    if fit is None:
        return nullcontext()
    share = for_least_squares if fit.is_best_fit else for_designs
    return second_process(f"{__name__}:{share.__name__}")
