"""Print the JSON Schema of a study file or a conditions file, for an editor."""

import argparse
import json
from typing import Any

from datafree.support.errors import ExitStatus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", choices=("study", "conditions"), help="the kind of file")


def schema_of(file: str) -> dict[str, Any]:
    from datafree.kinetics.propagation.conditions import Conditions
    from datafree.study.experiments import Several
    from datafree.study.json_schema import json_schema
    from datafree.study.schema import ExperimentSpec

    kind = ExperimentSpec | Several if file == "study" else Conditions
    return json_schema(kind, f"A {file} file for datafree")


def execute(options: argparse.Namespace) -> ExitStatus:
    print(json.dumps(schema_of(options.file), indent=1))
    return ExitStatus.DONE
