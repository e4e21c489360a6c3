"""Write the report, apart from the other steps so that editing the page reruns nothing else."""

from pathlib import Path
from typing import Any

from datafree.kinetics.propagation.report import write_report
from datafree.kinetics.propagation.results import Delays


def run(settings: dict[str, Any], results_file: Path, report_file: Path) -> None:
    write_report(report_file, Delays.read(results_file))
