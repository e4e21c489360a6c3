"""Draw one figure of the slides, from the data's pickle and the studies that it shows."""

from pathlib import Path
from typing import Any

from datafree.reproductions.slides.report import figures
from datafree.results.style import save_figure
from datafree.support.files import load


def run(
    settings: dict[str, Any],
    data_file: Path,
    comparison_files: list[Path],
    picture_files: list[Path],
) -> None:
    draw = getattr(figures, settings["name"])
    save_figure(draw(load(data_file), *map(load, comparison_files)), *picture_files)
