"""The task of `datafree propagate`, and `datafree.propagate`, which runs it in this process."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.kinetics.chemistry.mechanism import locate_file
from datafree.kinetics.outputs import CANDIDATES, DELAYS, MECHANISMS, REPORT
from datafree.kinetics.propagation import steps
from datafree.kinetics.propagation.conditions import Conditions, read_conditions
from datafree.kinetics.propagation.export import check_writable, write_mechanisms, write_results
from datafree.kinetics.propagation.plan import PropagationPlan, make_plan
from datafree.kinetics.propagation.posterior import HasRows, PathLike, open_rates, rate_files
from datafree.kinetics.propagation.results import Delays, describe
from datafree.kinetics.propagation.simulated import Simulated
from datafree.plotting.style_context import drawing
from datafree.runs.task import Step, Task
from datafree.study.documents import check
from datafree.support.errors import InputError
from datafree.support.files import digest, plain, user_path
from datafree.support.global_state import preserve_global_state

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def report(summarised: steps.Summarised, folder: Path) -> None:
    """The step that writes the propagation's HTML report, and so first loads Matplotlib."""
    from datafree.kinetics.propagation.report import write_report

    _, delays = summarised
    with drawing():
        write_report(folder / REPORT, delays)


def _steps(plan: PropagationPlan, source: Path, files: Mapping[str, str]) -> list[Step]:
    """All the steps of `datafree propagate`: those that simulate, and then those that write."""
    prepare, *_, gather = simulating = steps.in_order(plan, source, files)
    on_results = partial(Step, needs=[gather], mem_mb=gather.mem_mb, minutes=gather.minutes)
    tables = [*DELAYS, CANDIDATES] if plan.candidates else DELAYS
    mechanisms = Step(
        "write_mechanisms",
        write_mechanisms,
        [prepare],
        results=[MECHANISMS],
        mem_mb=prepare.mem_mb,
        minutes=5 + plan.conditions.write_mechanisms * plan.species / 5_000,
    )
    export = on_results("export_delays", write_results, results=tables)
    return [*simulating, export, mechanisms, on_results("report_delays", report, results=[REPORT])]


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
    inputs = [*files.values(), locate_file(read.mechanism, plan.folder)]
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
    def plot(self, name: str | None = None) -> "Figure":
        """One of the report's figures, by its name, or else the first.

        A grid of conditions has `band`, of the bands and their budgets. Measurements have `series`,
        of each on its band, and `parity`, of measured against predicted.
        """
        from datafree.kinetics.propagation.report import Plots

        drawn = Plots(self.delays).figures()
        if name and name not in drawn:
            raise InputError(f"plot: there is no figure {name!r}, only {', '.join(drawn)}")
        return drawn[name or next(iter(drawn))]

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
