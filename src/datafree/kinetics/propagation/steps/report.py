"""Write the report, apart from the other steps so that editing the page reruns nothing else."""

from pathlib import Path
from typing import Any

from datafree.kinetics.propagation.report import write_report
from datafree.support.files import read_json


def run(settings: dict[str, Any], results_file: Path, report_file: Path) -> None:
    write_report(report_file, read_json(results_file))
