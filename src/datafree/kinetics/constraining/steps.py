"""The steps of `datafree constrain`. Each reruns only for what it and this module import."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from datafree.kinetics.constraining.calibration_problem import (
    CalibrationProblem,
    SimulationRequest,
    Simulations,
)
from datafree.kinetics.constraining.gauss_newton import GaussNewtonState
from datafree.kinetics.outputs import OPTIMISED, REPORT
from datafree.kinetics.propagation.constraint import Constraint
from datafree.kinetics.simulator import join_batches
from datafree.support.files import write_text

if TYPE_CHECKING:
    from datafree.kinetics.constraining.conclusion import HeldOut
    from datafree.kinetics.constraining.results import Constrained


class ConstraintOutput(NamedTuple):
    """The contents of `constraint.json` and of `constraint.npz`."""

    record: "Constrained"
    constraint: Constraint


def prepare(targets: str, rates: str | None = None, **digests: str) -> CalibrationProblem:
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
    """Begin the Gauss-Newton search for the rates' posterior, at the prior's mean.

    It asks for the measured points' values there, and their slopes in the rates and in temperature.
    """
    centre = np.zeros((1, problem.covariance_factor.shape[1]))
    request = SimulationRequest(centre, wants_slopes=True, wants_temperature_slopes=True)
    return GaussNewtonState(request)


def advance(
    problem: CalibrationProblem, search: GaussNewtonState, batches: list[Simulations]
) -> GaussNewtonState:
    """Advance the Gauss-Newton search by this round's simulations, unless it has ended."""
    return (
        search.after(problem, join_batches(problem.points, batches)) if search.request else search
    )


def hold_out(
    problem: CalibrationProblem, search: GaussNewtonState, index: int, count: int
) -> dict[int, "HeldOut"]:
    """Cross-validate batch `index` of `count` of the sources, by leaving each out in turn."""
    from datafree.kinetics.constraining.conclusion import hold_out

    assert search.fit
    sources = sorted({*search.fit.observations.sources})[index::count]
    return {source: hold_out(search.fit, source, problem.keys.seed) for source in sources}


def optimise(
    problem: CalibrationProblem, search: GaussNewtonState, index: int, count: int
) -> Simulations:
    """Simulate one batch of measured points with the optimised rates: the posterior's mean."""
    assert search.fit
    return problem.simulate(SimulationRequest(search.fit.mean[None]), index, count)


def conclude(
    problem: CalibrationProblem,
    search: GaussNewtonState,
    batches: list[Mapping[int, "HeldOut"]],
    optimised: list[Simulations],
    **files: str,
) -> ConstraintOutput:
    """Give the verdict on the calibration, and put the rates' posterior in its stored form."""
    from datafree.kinetics.constraining.conclusion import conclude, constraint_of

    assert search.fit
    by_source = {source: found for batch in batches for source, found in batch.items()}
    held_out = [by_source[each] for each in sorted(by_source)]
    ln_optimised = join_batches(problem.points, optimised).ln_values[:, 0]
    record = conclude(problem, search, held_out, ln_optimised, files)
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


def write_optimised(problem: CalibrationProblem, output: ConstraintOutput, folder: Path) -> None:
    """Write the mechanism with the posterior's mean rates, or a comment on why there is none."""
    from datafree.kinetics.chemistry.writing import UnwritableError, write_mechanism

    keys, path = problem.keys, folder / OPTIMISED
    cause = f"the verdict is {output.record.verdict}"
    if output.record.verdict == "consistent":
        mechanism = problem.prior.central_mechanism(keys, problem.folder, transport=True)
        changes = problem.prior.changes(output.constraint.shift)
        try:
            write_mechanism(mechanism, changes, path, Path(keys.mechanism).name)
            return
        except UnwritableError as error:
            cause = f"Cantera cannot write it: {error}"
            logging.getLogger(__name__).warning("There is no optimised mechanism, as %s", cause)
    write_text(path, f"# There is no optimised mechanism, as {cause}.\n")
