"""Write `posterior.json` and, if the verdict allows, `samples.csv` beside it."""

from pathlib import Path
from typing import Any

from datafree.files import load, write_csv, write_json
from datafree.runs.folder import COMPANIONS


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    outcome, target = load(inputs[0]), outputs[0]
    if outcome["samples"] is not None:
        samples = target.with_name(COMPANIONS[target.name])
        write_csv(samples, outcome["posterior"]["parameters"], outcome["samples"].tolist())
    write_json(target, outcome["posterior"])
