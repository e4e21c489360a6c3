"""Gather the batches into the result files."""

from pathlib import Path
from typing import Any

from datafree.kinetics.propagation.export import write_results
from datafree.kinetics.propagation.summary import Simulated, summarise
from datafree.support.files import load


def run(
    settings: dict[str, Any], plan_file: Path, batch_files: list[Path], results_file: Path
) -> None:
    plan, original = load(plan_file)
    simulated = Simulated.gather(plan, original, [load(path) for path in batch_files])
    write_results(results_file.parent, simulated, summarise(simulated, settings))
