"""Gather the batches into the result files."""

from pathlib import Path
from typing import Any

from datafree.kinetics.rates.results import write_results
from datafree.support.files import load


def run(
    settings: dict[str, Any], cells_file: Path, outcome_files: list[Path], results_file: Path
) -> None:
    outcomes = [outcome for path in outcome_files for outcome in load(path)]
    write_results(results_file.parent, load(cells_file), outcomes, settings)
