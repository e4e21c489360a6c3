"""The steps of `datafree constrain`. Each reruns only for what it and this module import."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from datafree.kinetics.constraining.calibration_problem import CalibrationProblem, Simulations
from datafree.kinetics.constraining.gauss_newton import GaussNewtonState
from datafree.kinetics.propagation.constraint import Constraint
from datafree.kinetics.rates.outputs import REPORT

if TYPE_CHECKING:
    from datafree.kinetics.constraining.conclusion import HeldOut
    from datafree.kinetics.constraining.results import Constrained


class ConstraintOutput(NamedTuple):
    """The contents of `constraint.json` and of `constraint.npz`."""

    record: "Constrained"
    constraint: Constraint


def prepare(rates: str, targets: str, **digests: str) -> CalibrationProblem:
    """Read the rates and the measurements to fit from their files, as a calibration problem.

    The files' `digests` are not used here. They are arguments so that editing a file reruns the
    step.
    """
    from datafree.kinetics.constraining.targets import read_problem

    return read_problem(rates, targets)


def simulate(
    problem: CalibrationProblem, search: GaussNewtonState, index: int, count: int
) -> Simulations | None:
    """Simulate one batch of measured points, at the rates that the Gauss-Newton search asks for.

    The result is None once the search has ended.
    """
    return problem.simulate(search.request, index, count) if search.request else None


def start(problem: CalibrationProblem) -> GaussNewtonState:
    """Begin the Gauss-Newton search for the rates' posterior, at the prior's mean."""
    return GaussNewtonState.start(problem)


def advance(
    problem: CalibrationProblem, search: GaussNewtonState, batches: list[Simulations]
) -> GaussNewtonState:
    """Advance the Gauss-Newton search by this round's simulations, unless it has ended."""
    return search.after(problem, Simulations.joined(batches)) if search.request else search


def hold_out(
    problem: CalibrationProblem, search: GaussNewtonState, index: int, count: int
) -> dict[int, "HeldOut"]:
    """Cross-validate batch `index` of `count` of the sources, by leaving each out in turn."""
    from datafree.kinetics.constraining.conclusion import hold_out

    assert search.fit
    sources = sorted({*search.fit.observations.sources})[index::count]
    return {source: hold_out(search.fit, source, problem.keys.seed) for source in sources}


def conclude(
    problem: CalibrationProblem,
    search: GaussNewtonState,
    batches: list[Mapping[int, "HeldOut"]],
    **files: str,
) -> ConstraintOutput:
    """Give the verdict on the calibration, and put the rates' posterior in its stored form."""
    from datafree.kinetics.constraining.conclusion import conclude, constraint_of

    assert search.fit
    by_source = {source: found for batch in batches for source, found in batch.items()}
    record = conclude(problem, search, [by_source[each] for each in sorted(by_source)], files)
    return ConstraintOutput(record, constraint_of(problem, search.fit))


def export(problem: CalibrationProblem, output: ConstraintOutput, folder: Path) -> None:
    """Write `constraint.json`, `constraint.npz` and the files beside them."""
    from datafree.kinetics.constraining.results import write_results

    write_results(folder, problem.rows, *output)


def report(output: ConstraintOutput, folder: Path) -> None:
    """Write the calibration's HTML report."""
    from datafree.kinetics.constraining.report import write_report
    from datafree.plotting.style_context import drawing

    with drawing():
        write_report(folder / REPORT, output.record)
