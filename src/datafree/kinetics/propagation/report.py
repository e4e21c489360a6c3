"""The report on a propagation: the band, its budget, the leading reactions and every row's fate."""

from pathlib import Path
from typing import Any

from datafree.kinetics.propagation.figures import AXES, MOST_PANELS, band_figure, panels
from datafree.kinetics.propagation.terminal import TITLES, ratio, warnings
from datafree.results.page import embedded, write_page

MOST_COLUMNS = 8


def write_report(path: Path, results: dict[str, Any]) -> None:
    label, unit_si = AXES[results["observable"]]
    count = len(results["states"])
    write_page(
        path,
        Path(__file__).with_name("report.html"),
        heading=TITLES[results["observable"]],
        label=label,
        unit_si=unit_si,
        figure=embedded(band_figure(results)),
        undrawn=max(len(panels(results)) - MOST_PANELS, 0),
        columns=range(0, count, -(-count // MOST_COLUMNS)),
        warnings=warnings(results),
        ratio=ratio,
        **results,
    )
