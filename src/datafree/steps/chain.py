"""Run one outer chain."""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.pipeline.chain import run_chain, save_chain


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    problem, study = load(inputs[0])
    save_chain(outputs[0], run_chain(problem, study["seed"], settings["index"], study["steps"]))
