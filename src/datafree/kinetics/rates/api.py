"""`datafree.infer_rates`: a table of fits in this process, with the numbers of `datafree rates`."""

import math
import os
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datafree.kinetics.rates.bands import ArrheniusFit
from datafree.kinetics.rates.outcome import STATUSES, Entry, RateRow
from datafree.kinetics.rates.outputs import RATES, REPORT
from datafree.kinetics.rates.results import results_table, write_results
from datafree.kinetics.rates.table import Cells, deal, read_entries, read_rates
from datafree.results.easel import drawing
from datafree.runs.folder import OutputFolder
from datafree.study.printed import Coverage
from datafree.support.errors import InputError
from datafree.support.files import digest, user_path
from datafree.support.guest import as_guest
from datafree.support.parallel import map_on_cores

if TYPE_CHECKING:
    import pandas as pd

MOST_SAMPLES = 100_000
MOST_FAULTS_SHOWN = 5
# The work of a fit with n fixed, and of one with n fitted. They only set how it is divided.
FIT_S, FIT_WITH_N_S = 0.04, 0.1
BATCH_S = 2.7


def describe(counts: dict[str, int], faults: list[str], unread_columns: list[str]) -> str:
    shown = {status: n for status, n in counts.items() if n or status != "evaluated"}
    lines = [", ".join(f"{count} {status}" for status, count in shown.items())]
    lines += [f"  {fault}" for fault in faults[:MOST_FAULTS_SHOWN]]
    if len(faults) > MOST_FAULTS_SHOWN:
        lines.append(f"  and {len(faults) - MOST_FAULTS_SHOWN} more, listed in the report")
    if unread_columns:
        lines.append(f"Columns copied but not read: {', '.join(unread_columns)}")
    return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Rates:
    """Every row's status and covariance. `datafree.propagate` takes it as it is."""

    cells: Cells
    rows: list[RateRow]
    settings: dict[str, Any]

    @property
    @as_guest()
    def table(self) -> "pd.DataFrame":
        """The content of `rates.csv`: the table's own cells as text, and the results."""
        import pandas as pd

        header, rows = results_table(self.cells, self.rows)
        return pd.DataFrame(rows, columns=header).set_index("row")

    @drawing()
    def write(self, folder: Path) -> None:
        from datafree.kinetics.rates import report

        write_results(folder, self.cells, self.rows, self.settings)
        report.run({}, folder / RATES[0], folder / REPORT)

    @as_guest()
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write what `datafree rates` writes."""
        with output_folder(user_path(folder), Path(self.settings["table"])).local_run() as owned:
            self.write(owned)

    def __repr__(self) -> str:
        counts = Counter(outcome.status for outcome in self.rows)
        faults = [outcome.reason for outcome in self.rows if outcome.status == "invalid"]
        return describe({status: counts[status] for status in STATUSES}, faults, self.cells.unread)


def output_folder(path: Path, table: Path) -> OutputFolder:
    return OutputFolder(path, "rates", (*RATES, REPORT), [table])


@dataclass(frozen=True)
class Request:
    """A table that has been read, and the options that go with it."""

    cells: Cells
    entries: list[Entry]
    reading: dict[str, Any]  # all that the entries depend on
    samples: int
    seed: int

    @classmethod
    def checked(
        cls, path: Path, coverage: str | None, conditional: bool, samples: int, seed: int
    ) -> "Request":
        if not 0 <= samples <= MOST_SAMPLES:
            raise InputError(f"--samples: must be from 0 to {MOST_SAMPLES}")
        if seed < 0:
            raise InputError("--seed: must not be negative")
        if coverage is not None:
            try:
                Coverage.parse(coverage)
            except ValueError as error:
                raise InputError(f"--coverage: {error}") from None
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
        return cls(Cells.of(table), entries, reading, samples, seed)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(sorted((self.reading | {"seed": self.seed, "samples": self.samples}).items()))

    @property
    def expected_s(self) -> float:
        fits = [entry.content for entry in self.entries if isinstance(entry.content, ArrheniusFit)]
        return sum(FIT_WITH_N_S if fit.n_bar else FIT_S for fit in fits)

    @property
    def batches(self) -> int:
        return max(1, math.ceil(self.expected_s / BATCH_S))

    def run(self, cores: int | None) -> Rates:
        from datafree.kinetics.rates.steps.infer import infer_rows

        work, batches = partial(infer_rows, self.seed), deal(self.entries, self.batches)
        done = map_on_cores(work, batches, cores, self.expected_s, "rows")
        rows = sorted((each for batch in done for each in batch), key=lambda each: each.row)
        return Rates(self.cells, rows, self.settings)


@as_guest()
def infer_rates(
    table: str | os.PathLike[str],
    coverage: str | float | None = None,
    *,
    conditional: bool = False,
    samples: int = 200,
    seed: int = 0,
    cores: int | None = None,
) -> Rates:
    """The arguments are the options of `datafree rates`. Bad input raises `InputError`."""
    stated = None if coverage is None else str(coverage)
    return Request.checked(user_path(table), stated, conditional, samples, seed).run(cores)
