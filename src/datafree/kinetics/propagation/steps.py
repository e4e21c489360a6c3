"""The steps of `datafree propagate`. Each reruns only for what it and this module import."""

from pathlib import Path
from typing import TYPE_CHECKING

from datafree.kinetics.propagation.conditions import read_conditions
from datafree.kinetics.propagation.plan import (
    Batch,
    PropagationPlan,
    Run,
    make_plan,
    run_batch,
    run_original,
)
from datafree.kinetics.propagation.posterior import open_rates
from datafree.kinetics.rates.outputs import MECHANISMS, REPORT

if TYPE_CHECKING:
    from datafree.kinetics.propagation.results import Delays
    from datafree.kinetics.propagation.summary import Simulated

Summarised = tuple["Simulated", "Delays"]


def prepare(
    conditions: str, results: str | None = None, constraint: str = "", **digests: str
) -> PropagationPlan:
    """The digests are among the settings so that an edited file is read again."""
    source = Path(conditions)
    return make_plan(open_rates(constraint or results), read_conditions(source), source)


def original(plan: PropagationPlan, source: str) -> Run:
    return run_original(plan, source)


def simulate(plan: PropagationPlan, index: int, count: int) -> Batch:
    return run_batch(plan, index, count)


def gather(plan: PropagationPlan, original: Run, batches: list[Batch], **files: str) -> Summarised:
    from datafree.kinetics.propagation.summary import Simulated, summarise

    simulated = Simulated.gather(plan, original, batches)
    return simulated, summarise(simulated, files)


def export(summarised: Summarised, folder: Path) -> None:
    from datafree.kinetics.propagation.export import write_results

    write_results(folder, *summarised)


def mechanisms(plan: PropagationPlan, folder: Path) -> None:
    from datafree.kinetics.propagation.export import write_mechanisms

    write_mechanisms(folder / MECHANISMS, plan)


def report(summarised: Summarised, folder: Path) -> None:
    from datafree.kinetics.propagation.report import write_report
    from datafree.results.easel import drawing

    _, delays = summarised
    with drawing():
        write_report(folder / REPORT, delays)
