"""`datafree.infer_rates`: a table of fits in this process, with the numbers of `datafree rates`."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from datafree.kinetics.outputs import RATES, REPORT
from datafree.kinetics.rates import steps
from datafree.kinetics.rates.columns import Cells, read_rates
from datafree.kinetics.rates.outcome import STATUSES, Entry, RateRow
from datafree.kinetics.rates.results import results_table
from datafree.kinetics.rates.table import read_entries
from datafree.kinetics.rates.uncertainty import ArrheniusFit
from datafree.runs.task import Step, Task
from datafree.study.printed import Coverage
from datafree.support.errors import InputError
from datafree.support.files import digest, user_path
from datafree.support.global_state import preserve_global_state

if TYPE_CHECKING:
    import pandas as pd

MOST_SAMPLES = 100_000
MOST_FAULTS_SHOWN = 5
# The seconds that a fit takes with n fixed and with n fitted, and those that a batch should take.
# They only set how the work is divided.
FIT_S, FIT_WITH_N_S = 0.04, 0.1
BATCH_S = 2.7
MOST_BATCHES = 200


def describe(rows: list[RateRow], unread_columns: list[str]) -> str:
    """Summarise the results for a table of rates, as text for the terminal.

    It counts the rows of each status, shows the first few errors, and lists the unread columns.
    """
    counts = Counter(row.status for row in rows)
    faults = [row.reason for row in rows if row.status == "invalid"]
    shown = [status for status in STATUSES if counts[status] or status != "evaluated"]
    lines = [", ".join(f"{counts[status]} {status}" for status in shown)]
    lines += [f"  {fault}" for fault in faults[:MOST_FAULTS_SHOWN]]
    if len(faults) > MOST_FAULTS_SHOWN:
        lines.append(f"  and {len(faults) - MOST_FAULTS_SHOWN} more, listed in the report")
    if unread_columns:
        lines.append(f"Columns copied but not read: {', '.join(unread_columns)}")
    return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Rates:
    """The result of `infer_rates`: each row's status, and its covariance of (ln A, n, Ea).

    `datafree.propagate` takes it as it is.
    """

    cells: Cells
    rows: list[RateRow]
    task: Task

    @property
    @preserve_global_state()
    def table(self) -> "pd.DataFrame":
        """The content of `rates.csv`: the table's own cells as text, and the results."""
        import pandas as pd

        header, rows = results_table(self.cells, self.rows)
        return pd.DataFrame(rows, columns=header).set_index("row")

    @preserve_global_state()
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files and the report of `datafree rates` to `folder`."""
        self.task.save(user_path(folder))

    def __repr__(self) -> str:
        return describe(self.rows, self.cells.unread)


def _steps(
    entries: list[Entry], reading: Mapping[str, object], samples: int, seed: int
) -> list[Step]:
    """The steps of `datafree rates` (read, infer, export, report), with the resources of each."""
    rows = len(entries)
    fits = [entry.content for entry in entries if isinstance(entry.content, ArrheniusFit)]
    cpu_s = sum(FIT_WITH_N_S if fit.n_bar else FIT_S for fit in fits)
    batches = min(max(1, math.ceil(cpu_s / BATCH_S)), MOST_BATCHES)
    mem_mb = 600 + rows / 20
    read = Step("read_rates", steps.read, [], reading, mem_mb=mem_mb, minutes=2 + rows / 20_000)
    infer = Step(
        "infer_rates",
        steps.infer,
        [read],
        {"seed": seed},
        batches=batches,
        cpu_s=cpu_s,
        mem_mb=mem_mb,
        minutes=15 + cpu_s / batches / 10,
    )
    settings = {**reading, "seed": seed, "samples": samples}
    export = Step(
        "export_rates",
        steps.export,
        [read, infer],
        settings,
        results=RATES,
        mem_mb=mem_mb,
        minutes=2 + rows * (100 + samples) / 2e6,
    )
    report = Step(
        "report_rates",
        steps.report,
        [export],
        results=[REPORT],
        mem_mb=mem_mb,
        minutes=2 + rows / 5_000,
    )
    return [read, infer, export, report]


def rates_task(
    path: Path, coverage: str | None, conditional: bool, samples: int, seed: int
) -> Task:
    """Build the task of `datafree rates`, after reading the table and checking the options."""
    if not 0 <= samples <= MOST_SAMPLES:
        raise InputError(f"--samples: must be from 0 to {MOST_SAMPLES}")
    if seed < 0:
        raise InputError("--seed: must not be negative")
    if coverage is not None:
        Coverage.of_option(coverage)
    table = read_rates(path)
    if coverage is None and not table.has("coverage"):
        raise InputError(
            f"{path}: what the bars cover is never guessed; give --coverage, like 95%"
            " or '2 sigma', or add a column 'coverage'"
        )
    reading = {
        "table": str(path.absolute()),
        "table_digest": digest(path.read_bytes()),
        "coverage": coverage,
        "conditional": conditional,
    }
    entries = read_entries(table, coverage, conditional)
    values = {"read_rates": (Cells.of(table), entries)}
    return Task("rates", [path], _steps(entries, reading, samples, seed), values)


@preserve_global_state()
def infer_rates(
    table: str | os.PathLike[str],
    coverage: str | float | None = None,
    *,
    conditional: bool = False,
    samples: int = 200,
    seed: int = 0,
    cores: int | None = None,
) -> Rates:
    """Recover the covariance of every Arrhenius fit in a table's file, as `datafree rates` does.

    `coverage` is what the bars cover, such as "95%" or "2 sigma", unless the table has that column.
    With `conditional`, A's bars hold with n and Ea fixed. `samples` is how many are saved for each
    row. A bad row gets the status `invalid`, and other bad input raises `InputError`.
    """
    stated = None if coverage is None else str(coverage)
    task = rates_task(user_path(table), stated, conditional, samples, seed)
    task.compute(cores)
    cells, _ = task.values["read_rates"]
    return Rates(cells, steps.in_order(task.values["infer_rates"]), task)
