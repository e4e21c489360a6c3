"""Read the table, and deal its rows into batches."""

from pathlib import Path
from typing import Any

from datafree.errors import InputError
from datafree.files import save
from datafree.rates.fit import Fit
from datafree.rates.table import read_fit, read_rates, unread_columns


def run(settings: dict[str, Any], cells_file: Path, batch_files: list[Path]) -> None:
    table = read_rates(Path(settings["table"]))
    entries = []
    for row in table.rows:
        fit_or_fault: Fit | str
        try:
            fit_or_fault = read_fit(row, settings["coverage"], settings["conditional"])
        except InputError as error:
            fit_or_fault = str(error).removeprefix(f"{table.path}: ")
        entries.append((row.line, row.text("reaction"), row.text("source"), fit_or_fault))

    cells = [row.cells[: len(table.header)] for row in table.rows]
    save(cells_file, (table.header, cells, unread_columns(table)))
    # Like rows tend to lie together; dealing them out gives every batch a like amount of work.
    for index, path in enumerate(batch_files):
        save(path, list(enumerate(entries))[index :: len(batch_files)])
