"""Pool a study's chains and judge them. `settings` holds what the chains did not depend on."""

from pathlib import Path
from typing import Any

from datafree.files import load, save
from datafree.pipeline.chain import load_chain
from datafree.pipeline.conclude import conclude


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    problem, study = load(inputs[0])
    chains = [load_chain(path) for path in inputs[1:]]
    save(outputs[0], conclude(problem, chains, study | settings)._asdict())
