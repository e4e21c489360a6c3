"""The report on a propagation: the band, its budget, the leading reactions and each row's use."""

from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from datafree.kinetics.grouping import grouped
from datafree.kinetics.propagation.results import (
    OBSERVED,
    Delays,
    PredictedState,
    advice,
    comparison,
    error_text,
    from_constraint,
    rounded,
    span,
    warnings,
)
from datafree.kinetics.series_plots import (
    CENTRES,
    CONSTRAINED_BANDS,
    Panel,
    Styles,
    column,
    draw_panel,
    measurements_figure,
    parity_figure,
    regrouped,
    with_legend,
)
from datafree.plotting.style import (
    BLUE,
    GREY,
    PAGE_INCHES,
    RED,
    as_text,
    figure_legend,
    new_figure,
    plain_log_ticks,
)
from datafree.results.page import embedded, write_page

MOST_PANELS = 6
WIDEST_LINEAR = 10  # Values that span more than this factor get a logarithmic axis.
LEAST_FRACTION = 0.001  # of the variance, that can be seen in a bar
MOST_SERIES, MOST_COLUMNS = 60, 8
BANDS: Styles = {
    "joint": {"label": "whole band, 90%", "color": RED},
    "fits_only": {"label": "fits alone", "color": "#5D3A9B"},
}
LINES: Styles = {
    "published": CENTRES["published"] | {"color": "black", "marker": ".", "linewidth": 0.7},
    "original": {"label": "mechanism's own rates", "color": GREY, "marker": "x", "ls": ""},
}
ORIGINS: Styles = {
    "fits": {"color": BLUE},
    "laboratories": {"color": "#E69F00", "hatch": "////"},
    "evaluated": {"color": "#009E73", "hatch": "...."},
    "presumed": {"color": "#D0D0D0"},
}
ORIGIN_NAMES = {
    "fits": "fits' precision",
    "laboratories": "laboratories' errors",
    "evaluated": "evaluated factors",
    "presumed": "rates without a row",
}


def _bands_to_draw(results: Delays) -> Styles:
    """Choose which bands the report draws, and return their plotting styles by name.

    The band from the fits' bars alone is left out if it has no width, or is the same as the whole
    band.
    """
    if results.states[0].prior:
        return CONSTRAINED_BANDS
    joint = column(results.states, "joint.low")
    low, high = (column(results.states, f"fits_only.{end}") for end in ("low", "high"))
    is_own = (low < high).any() and not np.array_equal(low, joint, equal_nan=True)
    return BANDS if is_own else {"joint": BANDS["joint"]}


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


def _panels(results: Delays, groups: Iterable[list[PredictedState]]) -> list[Panel]:
    """A panel for each group of predictions, in the run's units."""
    units = results.value_unit, results.shown_units.pressure
    return [Panel(states, results.observable, *units) for states in groups]


def _curves(results: Delays) -> list[Panel]:
    """Group the predictions of the conditions' grid into curves, along each of which one varies.

    That is the time, a flame's φ, the temperature, φ or the pressure: the first that has several.
    """
    states = [each for each in results.states if not each.series]
    names = ["time_s", "temperature_k", "equivalence_ratio", "pressure_pa"]
    if results.observable == "flame_speed":
        names.insert(0, "equivalence_ratio")
    along = next((name for name in names if len({*map(attrgetter(name), states)}) > 1), "")
    fixed = {*names, "species", "mixture"} - {along}
    if along == "equivalence_ratio":
        fixed.remove("mixture")
    return _panels(results, grouped(states, attrgetter(*fixed)).values())


def _draw_curve(absolute: Any, relative: Any, panel: Panel, bands: Styles) -> None:
    """Draw one curve's bands on two axes: as they are, and divided by the central prediction."""
    central, first = panel["published"], panel.states[0]
    is_moved = not np.allclose(central, panel["original"], 1e-3, 0, equal_nan=True)
    lines = LINES if is_moved else {"published": LINES["published"]}
    for axes, over in ((absolute, 1.0), (relative, np.where(central > 0, central, np.nan))):
        draw_panel(axes, panel, bands, lines, over)
        if first.mixture and not first.equivalence_ratio:
            axes.set_title(f"{axes.get_title()}\n{fill(as_text(first.mixture), 30)}")
        if 0 < WIDEST_LINEAR * axes.dataLim.y0 < axes.dataLim.y1:
            axes.set_yscale("log")
            plain_log_ticks(axes.yaxis)
    relative.set_ylabel("relative to the central rates")


def _band_figure(results: Delays, drawn: list[Panel]) -> Figure:
    """The figure of a propagation's bands, both absolute and divided by the central prediction.

    If the variance has several origins, their shares are drawn too.
    """
    origins = sum((column(results.states, f"budget.{o}") >= LEAST_FRACTION).any() for o in ORIGINS)
    columns = 3 if origins > 1 else 2
    size = PAGE_INCHES, (1.2 if columns == 3 else 0.6) + 2.3 * len(drawn)
    figure, grid = new_figure(len(drawn), columns, size, squeeze=False)
    for (absolute, relative, *budget), panel in zip(grid, drawn, strict=True):
        _draw_curve(absolute, relative, panel, _bands_to_draw(results))
        for axes in budget:
            x, across, _ = panel.abscissa()
            order = np.argsort(x)
            labels = [rounded(x[i], most=3 if x[i] < 10 else 4) for i in order]
            draw_budget(axes, labels, [panel.states[i] for i in order], 6)
            axes.tick_params("x", labelrotation=90)
            axes.set(title=absolute.get_title(), xlabel=across)
    if columns == 2:
        return with_legend(figure)
    figure_legend(figure, grid[0, 0], loc="outside upper left", ncols=2, title="prediction")
    bars = {ORIGIN_NAMES[bar.get_label()]: bar for axes in grid[:, 2] for bar in axes.containers}
    figure.legend(bars.values(), bars, loc="outside upper right", title="source of the variance")
    return figure


class Plots:
    """A propagation's predictions, arranged in panels: the grid's curves, and measured series."""

    def __init__(self, results: Delays) -> None:
        self.results = results
        self.curves = _curves(results)
        measured = (each for each in results.states if each.series)
        by_series = grouped(measured, attrgetter("source", "series"))
        self.series = regrouped(_panels(results, by_series.values()))

    def figures(self) -> dict[str, Figure]:
        """The report's figures by name: `band`, `series` and `parity`, each where it applies."""
        results, drawn = self.results, {}
        if self.curves:
            drawn["band"] = _band_figure(results, self.curves[:MOST_PANELS])
        if panels := self.series[:MOST_SERIES]:
            drawn["series"] = measurements_figure(
                panels, _bands_to_draw(results), results.discrepancy
            )
        if parity := parity_figure(self.series):
            drawn["parity"] = parity
        return drawn


def write_report(path: Path, results: Delays) -> None:
    """Write the HTML report on a propagation."""
    plots, count = Plots(results), len(results.states)
    write_page(
        path,
        Path(__file__).with_name("delays.html"),
        heading=OBSERVED[results.observable].title,
        observables=OBSERVED,
        origin_names=ORIGIN_NAMES,
        value_unit=results.value_unit,
        pictures={name: embedded(figure) for name, figure in plots.figures().items()},
        undrawn=max(len(plots.curves) - MOST_PANELS, 0),
        undrawn_series=max(len(plots.series) - MOST_SERIES, 0),
        bands=_bands_to_draw(results),
        columns=range(0, count, -(-count // MOST_COLUMNS)),
        from_constraint=from_constraint(results),
        warnings=advice(results) + warnings(results),
        worth_a_row=results.worth_a_row,
        band_text=span,
        rounded=rounded,
        error_text=error_text,
        comparison=comparison(results),
        **dict(results),
    )
