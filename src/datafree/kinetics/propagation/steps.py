"""The steps of `datafree propagate`. Each reruns only for what it and this module import."""

from pathlib import Path
from typing import TYPE_CHECKING

from datafree.kinetics.propagation.conditions import read_conditions
from datafree.kinetics.propagation.plan import (
    CentralRun,
    Division,
    PropagationPlan,
    make_plan,
    run_centre,
    run_original,
    run_trials,
)
from datafree.kinetics.propagation.posterior import open_rates
from datafree.kinetics.rates.outputs import MECHANISMS, REPORT
from datafree.kinetics.simulator import Run, Samples, joined

if TYPE_CHECKING:
    from datafree.kinetics.propagation.results import Delays
    from datafree.kinetics.propagation.simulated import Simulated

Summarised = tuple["Simulated", "Delays"]


def prepare(
    conditions: str, results: str | None = None, constraint: str = "", **digests: str
) -> PropagationPlan:
    """Read the conditions and the rates from their files, and plan the propagation.

    The files' `digests` are not used here. They are arguments so that editing a file reruns the
    step.
    """
    source = Path(conditions)
    return make_plan(open_rates(constraint or results), read_conditions(source), source)


def original(plan: PropagationPlan, source: str) -> Run:
    """Simulate every case with the mechanism's own rates."""
    return run_original(plan, source)


def linearise(plan: PropagationPlan, index: int, count: int) -> CentralRun:
    """Simulate one batch of the cases and candidates with the central rates, and their slopes."""
    return run_centre(plan, index, count)


def join(plan: PropagationPlan, batches: list[CentralRun]) -> CentralRun:
    """Join the batches of simulations with the central rates."""
    return joined(plan.points + plan.candidate_points, batches)


def simulate(plan: PropagationPlan, central: CentralRun, index: int, count: int) -> Samples:
    """Simulate one batch of the samples of the rates."""
    return run_trials(plan, central, Division.of(plan), index)


def gather(
    plan: PropagationPlan, original: Run, central: CentralRun, batches: list[Samples], **files: str
) -> Summarised:
    """Join the batches of simulations, and estimate the bands from them."""
    from datafree.kinetics.propagation.simulated import Simulated
    from datafree.kinetics.propagation.summary import summarise

    simulated = Simulated.gather(plan, original, central, batches)
    return simulated, summarise(simulated, files)


def export(summarised: Summarised, folder: Path) -> None:
    """Write `delays.json` and the tables beside it."""
    from datafree.kinetics.propagation.export import write_results

    write_results(folder, *summarised)


def mechanisms(plan: PropagationPlan, folder: Path) -> None:
    """Write mechanism files: one with the mean rates, and some with sampled rates."""
    from datafree.kinetics.propagation.export import write_mechanisms

    write_mechanisms(folder / MECHANISMS, plan)


def report(summarised: Summarised, folder: Path) -> None:
    """Write the propagation's HTML report."""
    from datafree.kinetics.propagation.report import write_report
    from datafree.plotting.style_context import drawing

    _, delays = summarised
    with drawing():
        write_report(folder / REPORT, delays)
