"""The report on a constrained mechanism: its sources, its rates, and each series against it."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datafree.kinetics.constraining.results import ComparedSeries, Constrained, Z
from datafree.kinetics.keys import convert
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
from datafree.support.arrays import Floats

COLUMNS, ROWS, MOST_SERIES = 3, 4, 96
WIDTH = 28  # of a panel's title, in characters
LABEL_WIDTH = 44  # of a row's label
MOST_RATES, MOST_SOURCES = 15, 60
PRIOR = {"color": GREY, "label": "prior, 90%"}
POSTERIOR = {"color": RED, "label": "constrained, 90%"}
RATES_ALONE = {"color": BLUE, "marker": "_", "label": "constrained rates alone"}


def _abscissa(series: ComparedSeries) -> tuple[Floats, str]:
    """The values and the label of the horizontal axis for plotting a series of measurements.

    It is 1000/T, unless the pressure or the mixture is what varies.
    """
    kelvin = np.array([point.temperature_k for point in series.points])
    pressures = np.array([point.pressure_pa for point in series.points])
    fractions = {
        name: np.array([point.mixture.get(name, 0.0) for point in series.points])
        for name in series.points[0].mixture
    }
    name = max(fractions, key=lambda name: fractions[name].std() / (fractions[name].mean() or 1))
    if np.ptp(kelvin) > 0.01 * kelvin.mean() or len(kelvin) == 1:
        return 1000 / kelvin, "1000 K / T"
    if np.ptp(fractions[name]):
        return fractions[name], as_text(f"mole fraction of {name}")
    return pressures / convert(f"1 {series.pressure_unit}", "Pa"), f"p ({series.pressure_unit})"


def _draw_series(axes: Any, series: ComparedSeries, is_discrepant: bool) -> None:
    """Draw one series' measurements on the prior's and the constrained 90% bands.

    `is_discrepant` adds the constrained rates' values without their discrepancy.
    """
    is_flame = series.points[0].apparatus.observable == "flame_speed"
    unit = convert(f"1 {series.unit}", "m/s" if is_flame else "s")
    x, across = _abscissa(series)
    order = np.argsort(x, kind="stable")
    table = np.array([[*dict(each).values()] for each in series.comparisons], dtype=float)
    # A correlation's points differ in more than x, so no line joins them.
    is_curve = len(x) > 1 and len(series.projection or []) <= 3
    prior, prior_sd, posterior, posterior_sd, discrepancy_factor = table[order].T[:5]
    for centre, sd, style in ((prior, prior_sd, PRIOR), (posterior, posterior_sd, POSTERIOR)):
        low, high = centre / unit * np.exp(Z * np.outer([-1, 1], sd))
        if is_curve:
            axes.fill_between(x[order], low, high, alpha=0.45, linewidth=0, **style)
        else:
            axes.vlines(x[order], low, high, alpha=0.45, linewidth=5, **style)
    alone = posterior / discrepancy_factor / unit
    if is_discrepant:
        axes.plot(x[order], alone, linestyle="--" if is_curve else "", **RATES_ALONE)
    values = np.array([point.value / unit for point in series.points])
    marks = {"label": "published correlation", "marker": "x"} if series.projection else {}
    axes.plot(x, values, "k", **{"label": "measured", "marker": "."} | marks, linestyle="")
    name = series.name.removeprefix(series.source).strip(" ,_")
    lines = (text if len(text) <= WIDTH else f"{text[:WIDTH]}…" for text in (series.source, name))
    axes.set_title(as_text("\n".join(lines).strip()), size=7)
    label = f"{'speed' if is_flame else 'delay'} ({series.unit.replace('us', 'µs')})"
    axes.set(xlabel=across, ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    if not is_flame:
        # At an explosion limit the prior's band would dwarf all else.
        shown = np.r_[values, low, high, alone]
        axes.set(yscale="log", ylim=(np.nanmin(shown) / 2, np.nanmax(shown) * 2))
        plain_log_ticks(axes.yaxis)


def _series_figure(all_series: list[ComparedSeries], is_discrepant: bool) -> Figure:
    """One page of the report's plots of measurements on their bands, a panel for each series."""
    columns = min(len(all_series), COLUMNS)
    rows = -(-len(all_series) // COLUMNS)
    size = PAGE_INCHES, 0.4 + rows * (1.9 if rows > 1 else 2.4)
    figure, grid = new_figure(rows, columns, size, squeeze=False)
    for axes, series in zip(grid.flat, all_series, strict=False):
        _draw_series(axes, series, is_discrepant)
    for axes in grid.flat[len(all_series) :]:
        axes.remove()
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=len(entries))
    return figure


def _shortened(label: str) -> str:
    """Shorten a plot's long label by cutting out its middle, since its end tells rates apart."""
    if len(label) <= LABEL_WIDTH:
        return label
    start, end = label[: LABEL_WIDTH // 2], label[-LABEL_WIDTH // 2 :]
    return f"{start.rsplit(' ', 1)[0]} … {end.split(' ', 1)[-1]}"


def _ratio_figure(labels: list[str], across: str) -> tuple[Figure, Any]:
    """An empty forest plot: a labelled row for each interval, on a log axis about a ratio of 1."""
    figure, axes = new_figure(size=(PAGE_INCHES, 1.0 + 0.2 * len(labels)))
    axes.axvline(1, color="black", linewidth=0.5)
    axes.set_yticks(range(len(labels)), [as_text(_shortened(each)) for each in labels])
    axes.tick_params(axis="y", which="minor", left=False, right=False)
    axes.set(xscale="log", xlabel=across, ylim=(len(labels) - 0.4, -0.6))
    return figure, axes


def _sources_figure(result: Constrained) -> Figure:
    """The forest plot of each source's values divided by what the other sources predict."""
    sources = sorted(result.sources, key=lambda each: each.p_value)[:MOST_SOURCES]
    sources.sort(key=lambda each: each.ratio)
    across = "a source's values over what the others predict"
    figure, axes = _ratio_figure([each.source for each in sources], across)
    low, high, ratios = np.transpose([(s.ratio_low, s.ratio_high, s.ratio) for s in sources])
    axes.hlines(range(len(low)), low, high, GREY, linewidth=5, alpha=0.45, label="expected, 90%")
    for disagrees, mark, label in ((False, "o", "agrees"), (True, "D", "disagrees")):
        if rows := [row for row, each in enumerate(sources) if each.disagrees == disagrees]:
            axes.plot(ratios[rows], rows, mark, color=RED if disagrees else BLUE, label=label)
    plain_log_ticks(axes.xaxis)
    figure_legend(figure, axes)
    return figure


def _rates_figure(result: Constrained) -> Figure:
    """The forest plot of the most changed rates, with their prior and constrained intervals."""
    rates = result.rates[:MOST_RATES]
    across = f"k over the prior's central k, at {result.reference_k:.0f} K"
    figure, axes = _ratio_figure([rate.reaction for rate in rates], across)
    factors, before, after = np.transpose([(r.factor, r.prior_sd, r.posterior_sd) for r in rates])
    rows = range(len(rates))
    ends = Z * np.array([[-1], [1]])
    axes.hlines(rows, *np.exp(ends * before), linewidth=7, alpha=0.45, **PRIOR)
    axes.hlines(rows, *factors * np.exp(ends * after), linewidth=2, **POSTERIOR)
    axes.plot(factors, rows, "o", color=RED, markersize=4)
    plain_log_ticks(axes.xaxis)
    figure_legend(figure, axes)
    return figure


def figures(result: Constrained) -> dict[str, Figure]:
    """The figures of a calibration's report, by name.

    They show the measurements on their bands and, where they apply, the rates that changed most and
    each source's cross-validation.
    """
    shown = result.series[:MOST_SERIES]
    size = COLUMNS * ROWS
    pages = (shown[start : start + size] for start in range(0, len(shown), size))
    is_discrepant = bool(result.discrepancy and result.discrepancy.reported)
    drawn = {f"series_{n}": _series_figure(page, is_discrepant) for n, page in enumerate(pages, 1)}
    if result.verdict == "consistent":
        drawn["rates"] = _rates_figure(result)
    if len(result.sources) > 1:
        drawn["sources"] = _sources_figure(result)
    return drawn


def write_report(path: Path, result: Constrained) -> None:
    """Write the HTML report on a calibration."""
    write_page(
        path,
        Path(__file__).with_name("constraint.html"),
        pictures={name: embedded(figure) for name, figure in figures(result).items()},
        findings=result.findings,
        undrawn=max(len(result.series) - MOST_SERIES, 0),
        sensitive=sorted(result.rates, key=lambda rate: -abs(rate.sensitivity))[:MOST_RATES],
        **dict(result),
    )
