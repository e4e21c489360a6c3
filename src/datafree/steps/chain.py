"""Run one outer chain."""

from pathlib import Path
from typing import Any

from datafree.inference.chain import run_chain, save_chain
from datafree.support.files import load


def run(settings: dict[str, Any], problem_file: Path, chain_file: Path) -> None:
    problem, study = load(problem_file)
    save_chain(chain_file, run_chain(problem, study["seed"], settings["index"], study["steps"]))
