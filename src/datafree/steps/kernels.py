"""Compile the kernels of `method: paper` ahead of the chains, by running a tiny study."""

from pathlib import Path
from typing import Any

from datafree.files import write_text
from datafree.kernels.jit import cache_folder
from datafree.pipeline.chain import run_chain
from datafree.pipeline.prepare import prepare
from datafree.study.schema import study_from


def run(settings: dict[str, Any], mark_file: Path) -> None:
    study = {
        "model": lambda x, a: a * x,
        "inputs": {"x": {"range": [1, 2]}},
        "points": 8,
        "parameters": {"a": {"quantiles": {0.05: 0.9, 0.95: 1.1}}},
        "method": "paper",
    }
    run_chain(prepare(study_from(study)), 0, 0, 10)
    write_text(mark_file, f"{cache_folder()}\n")
