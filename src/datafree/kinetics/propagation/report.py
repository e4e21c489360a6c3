"""The report on a propagation: the band, its budget, the leading reactions and each row's use."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from datafree.kinetics.propagation.results import (
    OBSERVED,
    Delays,
    PredictedState,
    comparison,
    from_constraint,
    warnings,
)
from datafree.plotting.style import (
    BLUE,
    GREY,
    PAGE_INCHES,
    RED,
    as_text,
    new_figure,
    plain_log_ticks,
)
from datafree.results.page import embedded, write_page
from datafree.support.arrays import Floats

MOST_PANELS = 6
WIDEST_LINEAR = 10  # Values that span more than this factor get a logarithmic axis.
LEAST_FRACTION = 0.001  # of the variance, that can be seen in a bar
SERIES_ACROSS, MOST_SERIES = 3, 60
Style = dict[str, str | float]  # keyword arguments of matplotlib
BANDS: dict[str, Style] = {
    "prior": {"label": "prior, 5% to 95%", "color": "#B0B0B0", "linewidth": 4.5},
    "joint": {"label": "whole band, 5% to 95%", "color": RED, "linewidth": 1.4},
    "fits_only": {"label": "fits alone", "color": BLUE, "linewidth": 4.5},
}
MARKS: dict[str, Style] = {
    "published": {"label": "central rates", "color": "k", "marker": ".", "linewidth": 0.7},
    "original": {"label": "mechanism's own rates", "color": GREY, "marker": "x", "ls": ""},
    "measured": {"label": "measured", "color": "k", "marker": "o", "mfc": "w", "ms": 4, "ls": ""},
    "correlated": {"label": "correlation", "color": "k", "marker": "D", "ms": 3, "ls": ""},
}
ORIGINS: dict[str, Style] = {
    "fits": {"color": BLUE},
    "laboratories": {"color": "#E69F00", "hatch": "////"},
    "evaluated": {"color": "#009E73", "hatch": "...."},
    "presumed": {"color": "#D0D0D0"},
}


def column(states: Sequence[PredictedState], name: str) -> Floats:
    """One field, such as `joint.low`, of each prediction as an array, with NaN where it is None."""
    return np.array([attrgetter(name)(state) for state in states], dtype=float)


def _shown(results: Delays) -> dict[str, Style]:
    """Choose which bands the report draws, and return their plotting styles by name.

    The band from the fits' bars alone is left out if it has no width, or is the same as the whole
    band.
    """
    joint = column(results.states, "joint.low")
    shown = {"joint": BANDS["joint"]}
    if results.states[0].prior:
        return {"prior": BANDS["prior"], "joint": BANDS["joint"] | {"label": "constrained"}}
    low, high = (column(results.states, f"fits_only.{end}") for end in ("low", "high"))
    is_own = (low < high).any() and not np.array_equal(low, joint, equal_nan=True)
    return shown | {"fits_only": BANDS["fits_only"]} if is_own else shown


def _label(results: Delays) -> str:
    """The observable's name and unit, for an axis."""
    unit = results.value_unit.name
    return OBSERVED[results.observable].title.lower() + (f" ({unit})" if unit else "")


def _draw_bands(
    axes: Any, results: Delays, x: Floats, states: list[PredictedState], unit: Floats | float
) -> None:
    """Plot bands against `x`, with their central or measured values, all divided by `unit`.

    The points of a measured series differ in more than x, so nothing joins them.
    """
    is_curve = not states[0].series
    alpha = 0.15 if is_curve else 0.0
    for name, style in _shown(results).items():
        low, high = (column(states, f"{name}.{end}") / unit for end in ("low", "high"))
        axes.vlines(x, low, high, **style)
        axes.fill_between(x, low, high, color=style["color"], alpha=alpha, linewidth=0)
    is_moved = not np.allclose(column(states, "published") / column(states, "original"), 1, 1e-3)
    marks = ["measured", "correlated"]
    if is_curve:
        marks = ["published", "original"] if is_moved else ["published"]
    for name in marks:
        if np.isfinite(values := column(states, name)).any():
            axes.plot(x, values / unit, **MARKS[name])
    if axes.dataLim.y1 > WIDEST_LINEAR * axes.dataLim.y0:
        axes.set_yscale("log")
        if axes.dataLim.y0 > 1e-4:
            plain_log_ticks(axes.yaxis)


def draw_budget(
    axes: Any, labels: list[str], states: list[PredictedState], most_labels: int
) -> None:
    """Draw a stacked bar for each prediction, of the share of its variance from each origin."""
    bottom = np.zeros(len(states))
    positions = np.arange(len(states))
    for origin, style in ORIGINS.items():
        fractions = np.nan_to_num(column(states, f"budget.{origin}"))
        if fractions.max() >= LEAST_FRACTION:
            axes.bar(
                positions, fractions, bottom=bottom, label=origin, edgecolor="white", lw=0, **style
            )
        bottom += fractions
    every = -(-len(labels) // most_labels)
    axes.set_xticks(positions[::every], labels[::every])
    axes.set(ylim=(0, 1), ylabel="share of the variance")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _varies(states: list[PredictedState], name: str) -> bool:
    """Whether these predictions differ in the named field, such as their temperature."""
    return len({getattr(state, name) for state in states}) > 1


def _abscissa(results: Delays, states: list[PredictedState]) -> tuple[Floats, str]:
    """The values and the label of a panel's horizontal axis.

    It is the time in a profile. Otherwise it is the equivalence ratio if that varies, the pressure
    if only that does, or else the temperature.
    """
    pressure, time = results.shown_units.pressure, results.shown_units.time
    if states[0].time_s:
        return column(states, "time_s") / time.si, f"time ({time.name})"
    if _varies(states, "equivalence_ratio"):
        return column(states, "equivalence_ratio"), "equivalence ratio"
    if _varies(states, "pressure_pa") and not _varies(states, "temperature_k"):
        return column(states, "pressure_pa") / pressure.si, f"pressure ({pressure.name})"
    if results.observable == "ignition_delay":
        return 1000 / column(states, "temperature_k"), "1000 K / T"
    return column(states, "temperature_k"), "initial temperature (K)"


def panels(results: Delays) -> dict[str, list[PredictedState]]:
    """Group the predictions into one curve for each panel of the report's figure, by its title.

    Predictions at measured points are left out, since they have a figure of their own.
    """
    states = [each for each in results.states if not each.series]
    pressure = results.shown_units.pressure
    by_ratio = _varies(states, "equivalence_ratio") and not states[0].time_s
    by_ratio &= results.observable == "flame_speed" or not _varies(states, "temperature_k")
    grouped = defaultdict(list)
    for state in sorted(states, key=lambda each: each.time_s or 0):
        title = f"{state.temperature_k:g} K, " if state.time_s or by_ratio else ""
        title += f"{state.pressure_pa / pressure.si:.4g} {pressure.name}"
        if state.mixture and not by_ratio:
            ratio = state.equivalence_ratio
            title += f", φ = {ratio:g}" if ratio else "\n" + fill(as_text(state.mixture), 30)
        grouped[title].append(state)
    order = attrgetter("equivalence_ratio" if by_ratio else "temperature_k")
    return {title: sorted(curve, key=order) for title, curve in grouped.items()}


def _with_legend(figure: Figure) -> Figure:
    """Add one legend above the figure, with each label of its panels once."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=4)
    return figure


def band_figure(results: Delays) -> Figure:
    """The figure of a propagation's bands, both absolute and divided by the central prediction.

    If the variance has several origins, their shares are drawn too.
    """
    drawn = list(panels(results).items())[:MOST_PANELS]
    origins = sum((column(results.states, f"budget.{o}") >= LEAST_FRACTION).any() for o in ORIGINS)
    columns = 3 if origins > 1 else 2
    size = PAGE_INCHES, 0.6 + 2.3 * len(drawn)
    figure, grid = new_figure(len(drawn), columns, size, squeeze=False)
    for (absolute, relative, *budget), (title, states) in zip(grid, drawn, strict=True):
        x, across = _abscissa(results, states)
        _draw_bands(absolute, results, x, states, results.value_unit.si)
        _draw_bands(relative, results, x, states, column(states, "published"))
        absolute.set(ylabel=_label(results), title=title, xlabel=across)
        relative.set(ylabel="relative to the central rates", title=title, xlabel=across)
        for axes in budget:
            order = np.argsort(x)
            draw_budget(axes, [f"{x[i]:.3g}" for i in order], [states[i] for i in order], 5)
            axes.set(title=title, xlabel=across)
    return _with_legend(figure)


def _series(results: Delays) -> list[list[PredictedState]]:
    """The predictions at measured points, grouped by the series of measurements they belong to."""
    grouped = defaultdict(list)
    for state in (each for each in results.states if each.series):
        grouped[state.source, state.series].append(state)
    return list(grouped.values())


def series_figure(results: Delays) -> Figure:
    """The figure of the measurements on their bands, with a panel for each series."""
    drawn = _series(results)[:MOST_SERIES]
    rows, columns = -(-len(drawn) // SERIES_ACROSS), min(len(drawn), SERIES_ACROSS)
    size = PAGE_INCHES * (columns + 1) / (SERIES_ACROSS + 1), 0.6 + 2.0 * rows
    figure, grid = new_figure(rows, columns, size, squeeze=False)
    for axes, states in zip(grid.flat, drawn, strict=False):
        x, across = _abscissa(results, states)
        _draw_bands(axes, results, x, states, results.value_unit.si)
        source, name = states[0].source or "", states[0].series or ""
        title = (name if name.startswith(source) else f"{source}: {name}").replace("_", " ")
        axes.set_title(as_text(fill(title, 26, max_lines=3, placeholder="…")), size="small")
        axes.set(xlabel=across, ylabel=_label(results))
        axes.xaxis.set_major_locator(MaxNLocator(4))
    for axes in grid.flat[len(drawn) :]:
        axes.remove()
    return _with_legend(figure)


MOST_COLUMNS = 8


def write_report(path: Path, results: Delays) -> None:
    """Write the HTML report on a propagation."""
    count, curves, series = len(results.states), len(panels(results)), len(_series(results))
    write_page(
        path,
        Path(__file__).with_name("delays.html"),
        heading=OBSERVED[results.observable].title,
        label=_label(results),
        unit_si=results.value_unit.si,
        figure=curves and embedded(band_figure(results)),
        series_figure=series and embedded(series_figure(results)),
        undrawn=max(curves - MOST_PANELS, 0),
        undrawn_series=max(series - MOST_SERIES, 0),
        bands=_shown(results),
        columns=range(0, count, -(-count // MOST_COLUMNS)),
        from_constraint=from_constraint(results),
        warnings=warnings(results),
        comparison=comparison(results),
        **dict(results),
    )
