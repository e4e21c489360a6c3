"""The steps of `datafree constrain`. Each reruns only for what it and this module import."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from datafree.kinetics.constraining.calibration_problem import CalibrationProblem, Simulations
from datafree.kinetics.constraining.gauss_newton import GaussNewtonState
from datafree.kinetics.propagation.constraint import Constraint
from datafree.kinetics.rates.outputs import REPORT

if TYPE_CHECKING:
    from datafree.kinetics.constraining.conclusion import HeldOut
    from datafree.kinetics.constraining.results import Constrained


class ConstraintOutput(NamedTuple):
    record: "Constrained"
    constraint: Constraint


def prepare(rates: str, targets: str, **digests: str) -> CalibrationProblem:
    """The digests are among the settings so that an edited file is read again."""
    from datafree.kinetics.constraining.targets import read_problem

    return read_problem(rates, targets)


def simulate(
    problem: CalibrationProblem, search: GaussNewtonState, index: int, count: int
) -> Simulations | None:
    return search.request and problem.simulate(search.request, index, count)


def start(problem: CalibrationProblem) -> GaussNewtonState:
    return GaussNewtonState.start(problem)


def advance(
    problem: CalibrationProblem, search: GaussNewtonState, batches: list[Simulations]
) -> GaussNewtonState:
    return search.after(problem, Simulations.joined(batches)) if search.request else search


def hold_out(
    problem: CalibrationProblem, search: GaussNewtonState, index: int, count: int
) -> dict[int, "HeldOut"]:
    from datafree.kinetics.constraining.conclusion import hold_out

    assert search.fit
    sources = sorted({*search.fit.observations.sources})[index::count]
    return {source: hold_out(search.fit, source, problem.keys.seed) for source in sources}


def conclude(
    problem: CalibrationProblem,
    search: GaussNewtonState,
    batches: list[Mapping[int, "HeldOut"]],
    **files: Any,
) -> ConstraintOutput:
    from datafree.kinetics.constraining.conclusion import conclude, constraint_of

    assert search.fit
    by_source = {source: found for batch in batches for source, found in batch.items()}
    record = conclude(problem, search, [by_source[each] for each in sorted(by_source)], files)
    return ConstraintOutput(record, constraint_of(problem, search.fit))


def export(problem: CalibrationProblem, concluded: ConstraintOutput, folder: Path) -> None:
    from datafree.kinetics.constraining.results import write_results

    write_results(folder, problem.rows, *concluded)


def report(concluded: ConstraintOutput, folder: Path) -> None:
    from datafree.kinetics.constraining.report import write_report
    from datafree.results.easel import drawing

    with drawing():
        write_report(folder / REPORT, concluded.record)
