"""Write down a study for `steps.prepare`, so that it reruns only when the study changes."""

import json
from pathlib import Path
from typing import Any

from datafree.files import write_json


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    write_json(outputs[0], json.loads(settings["request"]))
