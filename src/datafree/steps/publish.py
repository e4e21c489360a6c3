"""Write `posterior.json` and, if the verdict allows, its samples and traces beside it."""

from pathlib import Path
from typing import Any

from datafree.results.stored import write_posterior
from datafree.support.files import load


def run(settings: dict[str, Any], outcome_file: Path, posterior_file: Path) -> None:
    outcome = load(outcome_file)
    write_posterior(posterior_file, outcome["posterior"], outcome["samples"], outcome["traces"])
