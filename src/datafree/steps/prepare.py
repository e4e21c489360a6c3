"""Make a study ready to sample.

The request is JSON: the `study`, its `source` for messages and the `folder` of its files, and
perhaps `has_priors`. A surrogate, if one is given, stands in for the study's model.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from datafree.inference.prepare import prepare
from datafree.study.schema import experiment_from
from datafree.support.files import load, read_json, save


def run(
    settings: dict[str, Any],
    request_file: Path,
    problem_file: Path,
    surrogate_files: Sequence[Path] = (),
) -> None:
    request = read_json(request_file)
    study = experiment_from(request["study"], request["source"], Path(request["folder"]))
    surrogate = load(surrogate_files[0]) if surrogate_files else None
    problem = prepare(study, surrogate, request.get("has_priors", False))
    save(problem_file, (problem, study.settings))
