"""Run one outer chain."""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.pipeline.chain import run_chain, save_chain


def run(settings: dict[str, Any], problem_file: Path, chain_file: Path) -> None:
    problem, study = load(problem_file)
    save_chain(chain_file, run_chain(problem, study["seed"], settings["index"], study["steps"]))
