"""The report on a propagation: the delay's band, each reaction's share, and every row's fate."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.arrays import Floats
from datafree.files import read_json
from datafree.rates.reports.ticks import plain_log_ticks
from datafree.report.page import embedded, write_page
from datafree.report.style import BLUE, GREY, PAGE_INCHES, RED, new_figure

MOST_PRESSURES_DRAWN = 6
WIDEST_LINEAR = 10  # Values that span more than this factor get a logarithmic axis.
BANDS: dict[str, dict[str, Any]] = {
    "independent": {"color": BLUE, "linewidth": 1.2, "linestyles": ":"},
    "joint": {"color": RED, "linewidth": 4},
}


def _column(records: list[dict[str, Any]], key: str) -> Floats:
    return np.array([record[key] for record in records], dtype=float)


def _draw(axes: Any, states: list[dict[str, Any]], unit_s: Floats | float) -> None:
    temperatures = _column(states, "temperature_k")
    for name, style in BANDS.items():
        bands = [state[name] for state in states]
        low, high = _column(bands, "low_s") / unit_s, _column(bands, "high_s") / unit_s
        axes.vlines(temperatures, low, high, label=f"{name}, 5% to 95%", **style)
        axes.fill_between(temperatures, low, high, color=style["color"], alpha=0.12, linewidth=0)
    published, original = (_column(states, key) / unit_s for key in ("published_s", "original_s"))
    axes.plot(temperatures, published, "k.-", linewidth=0.7, label="published fits")
    axes.plot(temperatures, original, "x", color=GREY, label="mechanism's own rates")
    axes.set_xlabel("initial temperature (K)")


def band_figure(states: list[dict[str, Any]]) -> Figure:
    by_pressure = defaultdict(list)
    for state in sorted(states, key=lambda state: state["temperature_k"]):
        by_pressure[state["pressure_pa"]].append(state)
    pressures = sorted(by_pressure)[:MOST_PRESSURES_DRAWN]
    size = (PAGE_INCHES, 0.4 + 2.6 * len(pressures))
    figure, grid = new_figure(len(pressures), 2, size, squeeze=False)
    for (absolute, relative), pressure in zip(grid, pressures, strict=True):
        _draw(absolute, by_pressure[pressure], 1e-3)
        _draw(relative, by_pressure[pressure], _column(by_pressure[pressure], "published_s"))
        absolute.set(ylabel="ignition delay (ms)", title=f"{pressure / 1e5:.4g} bar")
        relative.set(ylabel="relative to the published fits", title=absolute.get_title())
        for axes in (absolute, relative):
            if axes.dataLim.y1 > WIDEST_LINEAR * axes.dataLim.y0:
                axes.set_yscale("log")
                plain_log_ticks(axes.yaxis)
    figure.legend(*absolute.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def run(settings: dict[str, Any], results_file: Path, report_file: Path) -> None:
    results = read_json(results_file)
    figure = embedded(band_figure(results["states"]))
    template = Path(__file__).with_name("delays.html")
    write_page(report_file, template, figure=figure, most_drawn=MOST_PRESSURES_DRAWN, **results)
