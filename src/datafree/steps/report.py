"""Write a study's `report.html`."""

from pathlib import Path
from typing import Any

from datafree.results.page_of import write_report
from datafree.support.files import load


def run(settings: dict[str, Any], outcome_file: Path, report_file: Path) -> None:
    outcome = load(outcome_file)
    write_report(report_file, outcome["posterior"], outcome["samples"])
