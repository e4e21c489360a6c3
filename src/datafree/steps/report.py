"""Write a study's `report.html`."""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.report.page_of import write_report


def run(settings: dict[str, Any], outcome_file: Path, report_file: Path) -> None:
    outcome = load(outcome_file)
    write_report(report_file, outcome["posterior"], outcome["samples"])
