"""Pool a study's chains and judge them. `settings` holds what the chains did not depend on."""

from pathlib import Path
from typing import Any

from datafree.inference.chain import load_chain
from datafree.inference.conclude import conclude
from datafree.support.files import load, save


def run(
    settings: dict[str, Any], problem_file: Path, chain_files: list[Path], outcome_file: Path
) -> None:
    problem, study = load(problem_file)
    chains = [load_chain(path) for path in chain_files]
    save(outcome_file, conclude(problem, chains, study | settings)._asdict())
