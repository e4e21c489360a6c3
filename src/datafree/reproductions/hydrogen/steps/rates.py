"""Write the table of rates, and infer its rows."""

from pathlib import Path
from typing import Any

from datafree.kinetics.rates.api import infer_rates
from datafree.reproductions.hydrogen.rows import COLUMNS, table
from datafree.support.files import save, write_csv


def run(settings: dict[str, Any], table_file: Path, outcomes_file: Path) -> None:
    write_csv(table_file, COLUMNS, table())
    save(outcomes_file, infer_rates(table_file, seed=settings["seed"], cores=1).rows)
