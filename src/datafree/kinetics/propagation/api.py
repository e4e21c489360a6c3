"""The task of `datafree propagate`, and `datafree.propagate`, which runs it in this process."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.kinetics.propagation import steps
from datafree.kinetics.propagation.conditions import Conditions, read_conditions
from datafree.kinetics.propagation.export import check_writable
from datafree.kinetics.propagation.plan import Division, PropagationPlan, make_plan
from datafree.kinetics.propagation.posterior import HasRows, open_rates, rate_files
from datafree.kinetics.propagation.results import Delays, describe
from datafree.kinetics.propagation.simulated import Simulated
from datafree.kinetics.rates.outputs import CANDIDATES, DELAYS, MECHANISMS, REPORT
from datafree.plotting.style_context import drawing
from datafree.runs.task import Step, Task
from datafree.study.documents import check
from datafree.support.files import digest, plain, user_path
from datafree.support.global_state import preserve_global_state

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]


def _steps(plan: PropagationPlan, source: Path, files: Mapping[str, str]) -> list[Step]:
    """The steps of `datafree propagate` in order, each with its memory and time on a cluster."""
    outputs = len(plan.outputs)
    results = len(plan.trials) * outputs
    slopes = len(plan.parts) * (outputs + len(plan.candidate_points))
    division = Division.of(plan)
    batches = division.trial_batches * division.case_batches
    minutes = 5 + max(division.samples_s / batches, division.slopes_s / division.slope_batches) / 10
    mem_mb = 600 + len(plan.matches) / 20 + plan.species / 4 + slopes / 1e4
    on_plan = partial(Step, mem_mb=mem_mb, minutes=minutes)
    on_results = partial(
        Step, mem_mb=mem_mb + results / 2_000, minutes=3 + (results + slopes) / 1e5
    )
    writing_minutes = 5 + plan.conditions.write_mechanisms * plan.species / 5_000

    prepare = on_plan("prepare_trials", steps.prepare, [], files)
    original = on_plan("simulate_original", steps.original, [prepare], {"source": str(source)})
    linearise = on_plan(
        "find_slopes",
        steps.linearise,
        [prepare],
        batches=division.slope_batches,
        cpu_s=division.slopes_s,
    )
    join = on_results("join_slopes", steps.join, [prepare, linearise])
    simulate = on_plan(
        "simulate_trials",
        steps.simulate,
        [prepare, join],
        batches=batches,
        cpu_s=division.samples_s,
    )
    gather = on_results(
        "summarise_delays", steps.gather, [prepare, original, join, simulate], files
    )
    tables = [*DELAYS, CANDIDATES] if plan.candidates else DELAYS
    export = on_results("export_delays", steps.export, [gather], results=tables)
    mechanisms = on_plan(
        "write_mechanisms",
        steps.mechanisms,
        [prepare],
        results=[MECHANISMS],
        minutes=writing_minutes,
    )
    report = on_results("report_delays", steps.report, [gather], results=[REPORT])
    return [prepare, original, linearise, join, simulate, gather, export, mechanisms, report]


def propagation_task(
    rates: HasRows | PathLike | None, conditions: PathLike | Mapping[str, Any]
) -> Task:
    """Read and check the rates and the conditions, and return the task that propagates them."""
    known, files = open_rates(rates), rate_files(rates)
    if isinstance(conditions, Mapping):
        source = Path("conditions")
        read = check(Conditions, plain(dict(conditions)), source)
    else:
        source = files["conditions"] = user_path(conditions)
        read = read_conditions(source)
    plan = make_plan(known, read, source)
    check_writable(plan, source)

    files |= {f"table_{n}": path for n, path in enumerate(plan.conditions.files(plan.folder), 1)}
    settings = {"mechanism_digest": plan.mechanism_digest}
    for name, path in files.items():
        settings |= {name: str(path.absolute()), f"{name}_digest": digest(path.read_bytes())}
    inputs = [*files.values(), Path(read.mechanism_file(plan.folder))]
    return Task("propagate", inputs, _steps(plan, source, settings), {"prepare_trials": plan})


@dataclass(frozen=True, repr=False)
class Propagation:
    """A mechanism's bands. `result[key]` is a key of `delays.json`, and `results` is all of it."""

    task: Task
    simulated: Simulated
    delays: Delays

    @cached_property
    def results(self) -> dict[str, Any]:
        """The content of `delays.json`."""
        return self.delays.content

    @classmethod
    def of(cls, task: Task, cores: int | None) -> "Propagation":
        """Run a propagation's task in this process, and return its result."""
        task.compute(cores)
        return cls(task, *task.values["summarise_delays"])

    def __getitem__(self, key: str) -> Any:
        return self.results[key]

    @property
    @preserve_global_state()
    def bands(self) -> "pd.DataFrame":
        """A row for each state: the central values, each band in SI units, and the budget."""
        import pandas as pd

        return pd.DataFrame(state.cells for state in self.delays.states)

    @drawing()
    def plot(self) -> "Figure":
        """The report's figure of the bands and their budgets, or else of the measurements."""
        from datafree.kinetics.propagation.report import band_figure, series_figure

        return (series_figure if self.delays.states[0].series else band_figure)(self.delays)

    @preserve_global_state()
    def save(self, folder: PathLike) -> None:
        """Write what `datafree propagate` writes."""
        self.task.save(user_path(folder))

    @preserve_global_state()
    def __repr__(self) -> str:
        return describe(self.delays)


@preserve_global_state()
def propagate(
    rates: HasRows | PathLike | None,
    conditions: PathLike | Mapping[str, Any],
    *,
    cores: int | None = None,
) -> Propagation:
    """Carry the result of `infer_rates` or `constrain`, or its folder, through a mechanism.

    `conditions` is a file, or a dict with the same keys. With a `covariance` or
    `other_reactions` among them, `rates` may be None. Bad input raises `InputError`.
    """
    return Propagation.of(propagation_task(rates, conditions), cores)
