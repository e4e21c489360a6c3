"""Write a study's `report.html`."""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.report.study.page import write_report


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    write_report(outputs[0], **load(inputs[0]))
