"""Discard the data: write a study that holds only the reference's summaries."""

from pathlib import Path
from typing import Any

from datafree.reproductions.paper.studies import chosen_summaries, summary_study
from datafree.support.files import read_json, write_json


def run(settings: dict[str, Any], summaries_file: Path, request_file: Path) -> None:
    summaries = settings["summaries"]
    intervals = chosen_summaries(summaries, read_json(summaries_file))
    study = (
        summary_study(settings["experiment"], summaries["levels"], intervals) | settings["study"]
    )
    write_json(request_file, {"study": study, "source": "config.yaml", "folder": "."})
