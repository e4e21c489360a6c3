"""Simulate one batch of trials."""

from pathlib import Path
from typing import Any

from datafree.kinetics.propagation.plan import run_batch
from datafree.support.files import load, save


def run(settings: dict[str, Any], plan_file: Path, batch_file: Path) -> None:
    plan, _ = load(plan_file)
    save(batch_file, run_batch(plan, settings["index"], settings["count"]))
