"""Draw one figure of the slides, from the data's pickle and the studies that it shows."""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.report.style import save_figure
from datafree.slides.report import figures


def run(
    settings: dict[str, Any],
    data_file: Path,
    comparison_files: list[Path],
    picture_files: list[Path],
) -> None:
    draw = getattr(figures, settings["name"])
    save_figure(draw(load(data_file), *map(load, comparison_files)), *picture_files)
