"""Read the table, and deal its rows into batches."""

from pathlib import Path
from typing import Any

from datafree.kinetics.rates.table import Cells, deal, read_entries, read_rates
from datafree.support.files import save


def run(settings: dict[str, Any], cells_file: Path, batch_files: list[Path]) -> None:
    table = read_rates(Path(settings["table"]))
    entries = read_entries(table, settings["coverage"], settings["conditional"])
    save(cells_file, Cells.of(table))
    for path, batch in zip(batch_files, deal(entries, len(batch_files)), strict=True):
        save(path, batch)
