"""Write the mechanism with the rows' rates in it, and with the first joint samples."""

from pathlib import Path
from typing import Any

from datafree.kinetics.propagation.export import write_mechanisms
from datafree.support.files import load


def run(settings: dict[str, Any], plan_file: Path, mechanisms_folder: Path) -> None:
    plan, _ = load(plan_file)
    write_mechanisms(mechanisms_folder, plan)
