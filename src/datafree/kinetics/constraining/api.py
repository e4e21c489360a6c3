"""The task of `datafree constrain`, and `datafree.constrain`, which runs it in this process."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from datafree.kinetics.constraining import steps
from datafree.kinetics.constraining.calibration_problem import CalibrationProblem
from datafree.kinetics.constraining.gauss_newton import SEARCH
from datafree.kinetics.constraining.results import Constrained, MovedRate, describe
from datafree.kinetics.constraining.targets import read_problem
from datafree.kinetics.outputs import CONSTRAINT, OPTIMISED, REPORT
from datafree.kinetics.propagation.constraint import Constraint
from datafree.kinetics.propagation.posterior import HasRows, PathLike
from datafree.kinetics.rates.outcome import RateRow
from datafree.plotting.style_context import drawing
from datafree.runs.task import Step, Task
from datafree.support.files import digest, user_path
from datafree.support.global_state import preserve_global_state

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

HOLDING_OUT_S = 0.4  # for each source


def _steps(problem: CalibrationProblem, files: Mapping[str, str]) -> list[Step]:
    """The steps of `datafree constrain` in order, each with its memory and time on a cluster."""
    slopes = len(problem.points) * len(problem.free)
    mem_mb = 700 + problem.prior.species / 4 + slopes / 1e4
    step = partial(Step, mem_mb=mem_mb, minutes=10 + problem.round_s / problem.batches / 5)
    mapped = partial(step, batches=problem.batches, cpu_s=problem.round_s)

    prepare = step("prepare_measurements", steps.prepare, [], files)
    search = step("start_search", steps.start, [prepare])
    listed = [prepare, search]
    # Once the search has ended, the later rounds do nothing.
    for number in range(1, SEARCH.rounds + 1):
        simulate = mapped(f"simulate_round_{number}", steps.simulate, [prepare, search])
        search = step(f"advance_round_{number}", steps.advance, [prepare, search, simulate])
        listed += [simulate, search]
    sources = len({each.source for each in problem.series})
    hold_out = mapped(
        "hold_out_sources", steps.hold_out, [prepare, search], cpu_s=HOLDING_OUT_S * sources
    )
    optimise = mapped("simulate_optimised", steps.optimise, [prepare, search])
    conclude = step(
        "conclude_constraint", steps.conclude, [prepare, search, hold_out, optimise], files
    )
    export = step("export_constraint", steps.export, [prepare, conclude], results=CONSTRAINT)
    report = step("report_constraint", steps.report, [conclude], results=[REPORT])
    write = step("write_optimised", steps.write_optimised, [prepare, conclude], results=[OPTIMISED])
    return [*listed, hold_out, optimise, conclude, export, report, write]


def constraining_task(
    rates: HasRows | PathLike | None, targets: PathLike | Mapping[str, Any], cores: int | None
) -> Task:
    """Read and check the rates and the targets, and return the task that constrains the rates."""
    problem = read_problem(rates, targets, cores)
    given = {"rates": rates, "targets": targets}
    settings = {
        name: str(user_path(path).absolute())
        for name, path in given.items()
        if isinstance(path, str | os.PathLike)
    }
    settings["mechanism_digest"] = problem.prior.mechanism_digest
    settings["files_digest"] = digest(*(path.read_bytes() for path in problem.files))
    return Task(
        "constrain", problem.files, _steps(problem, settings), {"prepare_measurements": problem}
    )


@dataclass(frozen=True, repr=False)
class ConstrainedMechanism:
    """Constrained rates, for `propagate`. `result[key]` is a key of `constraint.json`."""

    task: Task
    rows: list[RateRow]
    record: Constrained
    constraint: Constraint

    def __getitem__(self, key: str) -> Any:
        return self.record.model_dump(mode="json", include={key})[key]

    @property
    def verdict(self) -> str:
        """The verdict: `consistent`, `inconsistent` or `unconverged`.

        Only a consistent result can be propagated.
        """
        return self.record.verdict

    @property
    @preserve_global_state()
    def rates(self) -> "pd.DataFrame":
        """A row for each uncertain rate: how far it moved, and its sd before and after."""
        import pandas as pd

        return pd.DataFrame(self["rates"], columns=[*MovedRate.model_fields]).set_index("reaction")

    @drawing()
    def plot(self) -> dict[str, "Figure"]:
        """The report's figures, by name."""
        from datafree.kinetics.constraining.report import figures, panels_of

        return figures(self.record, panels_of(self.record))

    @preserve_global_state()
    def save(self, folder: PathLike) -> None:
        """Write what `datafree constrain` writes."""
        self.task.save(user_path(folder))

    def __repr__(self) -> str:
        return describe(self.record)


@preserve_global_state()
def constrain(
    rates: HasRows | PathLike | None,
    targets: PathLike | Mapping[str, Any],
    *,
    cores: int | None = None,
) -> ConstrainedMechanism:
    """Constrain a mechanism's rates by measured ignition delays, flame speeds and mole fractions.

    `rates` is the result of `infer_rates` or of `constrain`, or the folder of either command.
    With None, every rate has the factor of `other_reactions`. `targets` is a file, or a dict with
    the same keys. Bad input raises `InputError`.
    """
    task = constraining_task(rates, targets, cores)
    task.compute(cores)
    rows = task.values["prepare_measurements"].rows
    return ConstrainedMechanism(task, rows, *task.values["conclude_constraint"])
