"""Draw one figure of the case study."""

from pathlib import Path
from typing import Any

from datafree.reproductions.hydrogen import figures
from datafree.results.style import save_figure
from datafree.support.files import load


def run(settings: dict[str, Any], study_file: Path, picture_files: list[Path]) -> None:
    save_figure(getattr(figures, settings["name"])(load(study_file)), *picture_files)
