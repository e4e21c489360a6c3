"""Write the table of rates, and infer its rows."""

from pathlib import Path
from typing import Any

from datafree.files import save, write_csv
from datafree.hydrogen.rows import COLUMNS, table
from datafree.rates.api import infer_rates


def run(settings: dict[str, Any], table_file: Path, outcomes_file: Path) -> None:
    write_csv(table_file, COLUMNS, table())
    save(outcomes_file, infer_rates(table_file, seed=settings["seed"], cores=1).rows)
