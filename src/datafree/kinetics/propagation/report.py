"""The report on a propagation: the band, its budget, the leading reactions and every row's fate."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from datafree.kinetics.propagation.results import OBSERVED, Delays, PredictedState, warnings
from datafree.results.page import embedded, write_page
from datafree.results.style import BLUE, GREY, PAGE_INCHES, RED, new_figure, plain_log_ticks
from datafree.support.arrays import Floats

MOST_PANELS = 6
WIDEST_LINEAR = 10  # Values that span more than this factor get a logarithmic axis.
# Each quantity's label, and the unit of that label in SI.
AXES = {
    "ignition_delay": ("ignition delay (ms)", 1e-3),
    "flame_speed": ("flame speed (m/s)", 1.0),
    "mole_fraction": ("mole fraction", 1.0),
}
BANDS: dict[str, dict[str, Any]] = {
    "joint": {"label": "whole band, 5% to 95%", "color": RED, "linewidth": 1.4},
    "fits_only": {"label": "fits alone", "color": BLUE, "linewidth": 4.5},
}
ORIGINS: dict[str, dict[str, Any]] = {
    "fits": {"color": BLUE},
    "laboratories": {"color": "#E69F00", "hatch": "////"},
    "evaluated": {"color": "#009E73", "hatch": "...."},
    "presumed": {"color": "#D0D0D0"},
}


def column(states: Sequence[PredictedState], name: str) -> Floats:
    """Each state's number of this name, such as `joint.low`, with NaN where it has none."""
    return np.array([attrgetter(name)(state) for state in states], dtype=float)


def _draw_bands(axes: Any, x: Floats, states: list[PredictedState], unit: Floats | float) -> None:
    for name, style in BANDS.items():
        low, high = (column(states, f"{name}.{end}") for end in ("low", "high"))
        axes.vlines(x, low / unit, high / unit, **style)
        axes.fill_between(x, low / unit, high / unit, color=style["color"], alpha=0.12, linewidth=0)
    published, original = (column(states, key) / unit for key in ("published", "original"))
    axes.plot(x, published, "k.-", linewidth=0.7, label="with the rows' rates")
    axes.plot(x, original, "x", color=GREY, label="mechanism's own rates")
    if axes.dataLim.y1 > WIDEST_LINEAR * axes.dataLim.y0:
        axes.set_yscale("log")
        if axes.dataLim.y0 > 1e-4:
            plain_log_ticks(axes.yaxis)


def draw_budget(
    axes: Any, labels: list[str], states: list[PredictedState], most_labels: int
) -> None:
    """A stacked bar for each state."""
    bottom, places = np.zeros(len(states)), np.arange(len(states))
    for origin, style in ORIGINS.items():
        shares = np.nan_to_num(column(states, f"budget.{origin}"))
        axes.bar(places, shares, bottom=bottom, label=origin, edgecolor="white", lw=0, **style)
        bottom += shares
    every = -(-len(labels) // most_labels)
    axes.set_xticks(places[::every], labels[::every])
    axes.set(ylim=(0, 1), ylabel="share of the variance")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def panels(results: Delays) -> dict[str, list[PredictedState]]:
    """The states that share a curve, by its title."""
    grouped = defaultdict(list)
    order = attrgetter("pressure_pa", "temperature_k", "time_s")
    for state in sorted(results.states, key=order):
        start = f"{state.temperature_k:g} K, " if state.time_s else ""
        grouped[f"{start}{state.pressure_pa / 1e5:.4g} bar"].append(state)
    return grouped


def band_figure(results: Delays) -> Figure:
    drawn = list(panels(results).items())[:MOST_PANELS]
    label, unit = AXES[results.observable]
    figure, grid = new_figure(len(drawn), 3, (PAGE_INCHES, 0.6 + 2.3 * len(drawn)), squeeze=False)
    for (absolute, relative, budget), (title, states) in zip(grid, drawn, strict=True):
        if states[0].time_s:
            x, across = 1e6 * column(states, "time_s"), "time (µs)"
        else:
            x, across = column(states, "temperature_k"), "initial temperature (K)"
        _draw_bands(absolute, x, states, unit)
        _draw_bands(relative, x, states, column(states, "published"))
        draw_budget(budget, [f"{each:g}" for each in x], states, most_labels=5)
        absolute.set(ylabel=label, title=title, xlabel=across)
        relative.set(ylabel="relative to the rows' rates", title=title, xlabel=across)
        budget.set(title=title, xlabel=across)
    pairs = zip(
        absolute.get_legend_handles_labels(), budget.get_legend_handles_labels(), strict=True
    )
    figure.legend(
        *(bands + origins for bands, origins in pairs), loc="outside upper center", ncols=4
    )
    return figure


MOST_COLUMNS = 8


def write_report(path: Path, results: Delays) -> None:
    label, unit_si = AXES[results.observable]
    count = len(results.states)
    write_page(
        path,
        Path(__file__).with_name("delays.html"),
        heading=OBSERVED[results.observable].title,
        label=label,
        unit_si=unit_si,
        figure=embedded(band_figure(results)),
        undrawn=max(len(panels(results)) - MOST_PANELS, 0),
        columns=range(0, count, -(-count // MOST_COLUMNS)),
        warnings=warnings(results),
        **dict(results),
    )
