"""Compile about half of the kernels in a second process, during a machine's first study.

That process takes the kernels that score designs, and then the last that a study needs. The study
goes on meanwhile and compiles the others as it meets them. Locks see that none is compiled twice.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numba
import numpy as np

from datafree.kernels.design_penalty import (
    CONDITION,
    DESIGN,
    MatchingProblem,
    penalty_workspace,
    score_designs,
)
from datafree.kernels.design_prior import COLUMN, DesignDraws
from datafree.kernels.likelihood import Data, Likelihood, misfit
from datafree.kernels.moves import DesignProposals, accept_columns, accept_support_points
from datafree.kernels.randomise_then_optimise import TangentPlane, parameters_at_nodes
from datafree.support.process import second_process

if TYPE_CHECKING:
    from datafree.study.schema import ExperimentSpec


def signatures() -> dict[Any, tuple[Any, ...]]:
    """The argument types of each numba kernel that may be compiled before it is first called."""
    vector, matrix, cube = np.zeros(2), np.zeros((2, 4)), np.zeros((2, 2, 2))
    conditions, flags, square = np.zeros(2, CONDITION), np.zeros(2, bool), np.eye(2)
    target = MatchingProblem(
        conditions, matrix, square, square, flags, 0.0, 0.0, 0.0, False, matrix, vector
    )
    draws = DesignDraws(np.zeros(2, int), np.zeros((2, 2), COLUMN), cube, cube, cube, cube)
    population = (target, np.zeros(2, DESIGN), draws, cube)
    space = penalty_workspace(target)
    moves = DesignProposals(draws, np.zeros((2, 2), int), matrix)
    trial = (*population, moves, cube, 1.0, np.random.default_rng(0), space)
    likelihood = Likelihood(0, 0, 0, 0.0, 0.0, 0.0, vector, vector)
    examples = {
        score_designs: (*population, space, cube, matrix, matrix),
        accept_columns: trial,
        accept_support_points: trial,
        parameters_at_nodes: (
            likelihood,
            TangentPlane(matrix, vector, matrix, vector, matrix),
            matrix,
            True,
        ),
        misfit: (likelihood, Data(matrix, vector), matrix),
    }
    return {kernel: tuple(map(numba.typeof, example)) for kernel, example in examples.items()}


def _compile(*kernels: Any) -> None:
    """Compile these numba kernels now, so that they are cached before a study calls them."""
    for kernel in kernels:
        kernel.compile(signatures()[kernel])


def compile_for_designs() -> None:
    """Compile the kernels with which SMC scores and moves designs."""
    _compile(score_designs, accept_columns, accept_support_points)


def compile_for_least_squares() -> None:
    """Compile SMC's kernels, and then those for the data posterior of a least-squares fit."""
    compile_for_designs()
    _compile(parameters_at_nodes, misfit)


def _is_cached(kernel: Any) -> bool:
    """Whether numba's cache on disk has any compiled code in this kernel's folder."""
    return any(Path(kernel.stats.cache_path).glob("*.nbi"))


def compiling_ahead(specs: Iterable["ExperimentSpec"], cores: int) -> AbstractContextManager[Any]:
    """A context in which a second process compiles kernels that these experiments will need.

    It does nothing on one core or once they are cached. Nor does it if no experiment's designs are
    moved by SMC, since the other kinds of fit need few kernels.
    """
    # The second process imports this module, and starts sooner without the study's code.
    from datafree.preparation.gather import gather

    if cores == 1 or _is_cached(accept_support_points):
        return nullcontext()
    fit = next((each for each in map(gather, specs) if each.uses_design_smc), None)
    if fit is None:
        return nullcontext()
    compile_kernels = compile_for_least_squares if fit.is_best_fit else compile_for_designs
    return second_process(f"{__name__}:{compile_kernels.__name__}")
