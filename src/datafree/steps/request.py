"""Write down a study for `steps.prepare`, so that it reruns only when the study changes."""

import json
from pathlib import Path
from typing import Any

from datafree.support.files import write_json


def run(settings: dict[str, Any], request_file: Path) -> None:
    write_json(request_file, json.loads(settings["request"]))
