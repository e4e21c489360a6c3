"""The steps of `datafree rates`. Each imports what it alone needs, and reruns only for that."""

from pathlib import Path
from typing import Any

from datafree.kinetics.outputs import REPORT
from datafree.kinetics.rates.columns import Cells, read_rates
from datafree.kinetics.rates.outcome import Entry, RateRow
from datafree.kinetics.rates.table import read_entries

ReadTable = tuple[Cells, list[Entry]]


def read(table: str, table_digest: str, coverage: str | None, conditional: bool) -> ReadTable:
    """Read a table of rates, and return its cells as written and each row's parsed content.

    `table_digest` is not used here. It is an argument so that the step reruns if the file changes.
    """
    found = read_rates(Path(table))
    return Cells.of(found), read_entries(found, coverage, conditional)


def infer(table: ReadTable, seed: int, index: int, count: int) -> list[RateRow]:
    """Recover the covariances of the Arrhenius fits in one batch of a table of rates.

    Batch `index` of `count` has every `count`-th row. Similar rows tend to lie together, so this
    gives every batch about the same amount of work.
    """
    from datafree.kinetics.rates.inference import infer_row

    _, entries = table
    return [infer_row(entries[i], i, seed) for i in range(index, len(entries), count)]


def in_order(batches: list[list[RateRow]]) -> list[RateRow]:
    """Merge the results of batches that ran separately into the order of the table of rates."""
    return sorted((each for batch in batches for each in batch), key=lambda each: each.row)


def export(
    table: ReadTable, batches: list[list[RateRow]], /, folder: Path, **settings: Any
) -> None:
    """Write `rates.json` and the CSV files of results to `folder`."""
    from datafree.kinetics.rates.results import write_results

    cells, _ = table
    write_results(folder, cells, in_order(batches), settings)


def report(results_file: Path, folder: Path) -> None:
    """Write the HTML report on a `rates.json` to `folder`."""
    from datafree.kinetics.rates.report import write_report
    from datafree.plotting.style_context import drawing

    with drawing():
        write_report(results_file, folder / REPORT)
