"""Make a study ready to sample.

The first input is JSON: the `study`, its `source` for messages and the `folder` of its files. A
second input, if there is one, is a surrogate to stand in for the study's model.
"""

from pathlib import Path
from typing import Any

from datafree.files import load, read_json, save
from datafree.pipeline.prepare import prepare
from datafree.study.schema import study_from


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    request = read_json(inputs[0])
    study = study_from(request["study"], request["source"], Path(request["folder"]))
    surrogate = load(inputs[1]) if len(inputs) > 1 else None
    save(outputs[0], (prepare(study, surrogate, settings["side_counts"]), study.settings))
