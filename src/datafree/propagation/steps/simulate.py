"""Simulate one batch of trials."""

from pathlib import Path
from typing import Any

from datafree.files import load, save
from datafree.propagation.trials import run_batch


def run(settings: dict[str, Any], plan_file: Path, batch_file: Path) -> None:
    plan, _ = load(plan_file)
    save(batch_file, run_batch(plan, settings["index"], settings["count"]))
