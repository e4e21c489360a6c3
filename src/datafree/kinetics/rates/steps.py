"""The steps of `datafree rates`. Each imports what it alone needs, and reruns only for that."""

from pathlib import Path
from typing import Any

from datafree.kinetics.rates.columns import Cells, read_rates
from datafree.kinetics.rates.outcome import Entry, RateRow
from datafree.kinetics.rates.outputs import REPORT
from datafree.kinetics.rates.table import read_entries

ReadTable = tuple[Cells, list[Entry]]


def read(table: str, table_digest: str, coverage: str | None, conditional: bool) -> ReadTable:
    """Read a table of rates: its cells as they were written, and an entry for each row.

    The digest is among the settings so that an edited table is read again.
    """
    found = read_rates(Path(table))
    return Cells.of(found), read_entries(found, coverage, conditional)


def infer(table: ReadTable, seed: int, index: int, count: int) -> list[RateRow]:
    """Recover the covariances of batch `index` of `count`, which has every `count`-th row.

    Like rows tend to lie together; dealing them out gives every batch a like amount of work.
    """
    from datafree.kinetics.rates.inference import infer_row

    _, entries = table
    return [infer_row(entries[i], i, seed) for i in range(index, len(entries), count)]


def in_order(batches: list[list[RateRow]]) -> list[RateRow]:
    """Merge the batches' rows back into the order of the table."""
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
