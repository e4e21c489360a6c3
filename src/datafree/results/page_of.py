"""The page that suits a study's result."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from datafree.results import combined_page as combined
from datafree.results import study_page as plain
from datafree.support.arrays import Floats


def draw_figures(posterior: dict[str, Any], samples: Floats) -> dict[str, Figure]:
    return (combined if "experiments" in posterior else plain).draw_figures(posterior, samples)


def write_report(path: Path, posterior: dict[str, Any], samples: Floats | None) -> None:
    (combined if "experiments" in posterior else plain).write_report(path, posterior, samples)
