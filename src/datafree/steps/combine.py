"""Combine a study's experiments. The files follow their order in the study."""

import json
from pathlib import Path
from typing import Any

from datafree.combine.outcome import combine
from datafree.inference.conclude import Outcome
from datafree.study.experiments import study_from
from datafree.support.files import load, save


def run(
    settings: dict[str, Any],
    problem_files: list[Path],
    outcome_files: list[Path],
    outcome_file: Path,
) -> None:
    request = json.loads(settings["request"])
    study = study_from(
        request["study"], request["source"], Path(request["folder"]), request["files"]
    )
    names = list(study.experiments)
    problems = {name: load(path)[0] for name, path in zip(names, problem_files, strict=True)}
    outcomes = {
        name: Outcome(**load(path)) for name, path in zip(names, outcome_files, strict=True)
    }
    save(outcome_file, combine(study, problems, outcomes)._asdict())
