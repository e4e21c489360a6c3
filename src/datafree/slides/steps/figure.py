"""Draw one figure of the slides, from the data's pickle and the studies that it shows."""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.report.style import save_figure
from datafree.slides.report import figures


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    save_figure(getattr(figures, settings["name"])(*map(load, inputs)), *outputs)
