"""The figures that compare experiments."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datafree.plotting.forest import ForestRow, forest, pool_rows
from datafree.plotting.style import (
    GREY,
    PAGE_INCHES,
    RED,
    SERIES,
    as_text,
    figure_legend,
    new_figure,
    plain_log_ticks,
    set_scales,
)
from datafree.posterior.combined import CombinedPosterior, ExperimentComparison
from datafree.posterior.parts import interval, median_and_95
from datafree.posterior.single import CategoryContrasts, Posterior
from datafree.results.effect_figures import label_dose_axes
from datafree.results.words import bare_ratios
from datafree.support.arrays import Floats

COMBINED_BAND = {"color": "black", "alpha": 0.16, "linewidth": 0}
# Beyond this many, lines cannot be told apart, and only those that disagree are named.
MOST_NAMED = len(SERIES)
MOST_COLUMNS = 4  # of panels, across a page


def _line_styles(
    names: list[str], compared: dict[str, ExperimentComparison]
) -> dict[str, dict[str, object]]:
    """Choose each experiment's line style and legend label, for a figure of a combination.

    If there are too many to tell apart, only some that disagree with the combination get a style
    and a label of their own. The rest are thin and grey.
    """
    named = names
    if len(names) > MOST_NAMED:
        named = [name for name in names if compared[name].disagrees][: MOST_NAMED - 1]
    styles = {name: {"color": GREY, "linestyle": "-", "linewidth": 0.5} for name in names}
    # Matplotlib hides a label that starts with an underscore.
    labels = {name: as_text(name).lstrip("_") for name in named}
    return styles | {name: SERIES[i] | {"label": labels[name]} for i, name in enumerate(named)}


def _axis_titles(posterior: CombinedPosterior, names: list[str]) -> tuple[str, str]:
    """The outcome's and the input's axis titles, from the first experiments that give them."""
    own = [posterior.experiments[name] for name in names]
    along = posterior.comparison[names[0]].band.input
    outcome = next((each.output for each in own if each.output), own[0].outcome)
    label = next((each.labels[along] for each in own if along in each.labels), along)
    return as_text(outcome), as_text(label)


def _forest_at_one_point(posterior: CombinedPosterior, names: list[str]) -> Figure:
    """A forest plot of experiments whose bands are each of one point, and the same one."""
    compared, band = posterior.comparison, posterior.comparison[names[0]].band
    bands = [*(compared[name].band.own for name in names), band.combined]
    table = np.array([interval(each)[[1, 0, 2], 0] for each in bands])
    as_ratios = bool(band.relative and table.min() > 0)
    *own, combined = np.log(table) if as_ratios else table
    colours = [RED if compared[name].disagrees else "black" for name in names]
    rows = list(map(ForestRow, names, own, colours))
    rows += pool_rows(combined, None) if posterior.is_consistent else []
    first = posterior.experiments[names[0]]
    title = first.output or (first.outcome if first.parameters[1:] else first.parameters[0])
    title += " (coloured estimates disagree)" if RED in colours else ""
    return forest(rows, title, as_ratios, "90%")


def forest_of_bare_estimates(posterior: CombinedPosterior, parameter: str) -> Figure:
    """The forest plot of one parameter's meta-analysis, with weights and a prediction interval."""
    pooled = posterior.pooled[parameter]

    def points(result: Posterior) -> Floats:
        """The parameter's median and 95% interval, on the scale on which it was pooled."""
        found = median_and_95(result.quantiles)[:, result.parameters.index(parameter)]
        return np.log(found) if pooled.logarithmic else found

    rows = [
        ForestRow(name, points(posterior.experiments[name]), "black", weight)
        for name, weight in pooled.weights.items()
    ]
    found = pooled.heterogeneity
    rows += pool_rows(points(posterior), found.prediction.interval if found else None)
    if parameter in bare_ratios(posterior):
        return forest(rows, f"the ratio exp({parameter})", as_ratios=True)
    return forest(rows, parameter, pooled.logarithmic)


def _draw_combined(axes: Any, x: Floats, band: Floats, ranges: Floats, label: str) -> None:
    """Draw the combined band (3, points), with a gap wherever no experiment has inputs.

    `ranges` (experiments, 2) holds the ends of each experiment's inputs.
    """
    middles = (x[1:, None] + x[:-1, None]) / 2
    gaps = 1 + np.flatnonzero(~np.any((ranges[:, 0] < middles) & (middles < ranges[:, 1]), axis=1))
    along, (low, middle, high) = np.insert(x, gaps, np.nan), np.insert(band, gaps, np.nan, axis=1)
    axes.fill_between(along, low, high, **COMBINED_BAND)
    axes.plot(along, middle, color="black", linewidth=0.8, label=label)
    alone = np.isin(x, ranges[np.ptp(ranges, axis=1) == 0])
    axes.vlines(x[alone], *band[::2, alone], **COMBINED_BAND | {"linewidth": 8})


def _draw_own(axes: Any, x: Floats, band: Floats, style: dict[str, object]) -> None:
    """Draw the band (3, points) that one experiment gives alone, in a figure of a combination.

    With only one point it is drawn as an error bar.
    """
    if len(x) == 1:
        axes.errorbar(x, band[1], np.abs(band[::2] - band[1]), marker="o", capsize=2, **style)
        return
    shade = 0.3 if "label" in style else 0.08
    axes.fill_between(x, *band[::2], color=style["color"], alpha=shade, linewidth=0)
    axes.plot(x, band[1], **style)


def _panel_and_strips(count: int) -> tuple[Figure, Any, Any]:
    """Lay out an empty figure to compare experiments' bands, and return it with its axes.

    Those are a tall panel on the left, for all the bands, and a column of `count` low panels on the
    right, which share their scales and show departures from the combined band.
    """
    figure, grid = new_figure(count, 2, (PAGE_INCHES, max(3.2, 0.9 + 0.6 * count)), squeeze=False)
    for axes, strip in grid:
        axes.remove()
        strip.sharex(grid[0, 1])
        strip.sharey(grid[0, 1])
        strip.tick_params(which="both", labelbottom=strip is grid[-1, 1])
    return figure, figure.add_subplot(grid[0, 1].get_gridspec()[:, 0]), grid[:, 1]


def compared_bands(posterior: CombinedPosterior, names: list[str]) -> Figure:
    """A figure of the bands of experiments that measured one curve, and of the combined band.

    Bands that agree hide each other, so side panels show them relative to the combined median. If
    there are few experiments, each has a side panel to itself.
    """
    curves = {name: posterior.comparison[name].band for name in names}
    first = curves[names[0]]
    x, order = np.unique(np.concatenate([c.x for c in curves.values()]), return_index=True)
    if len(x) == 1:
        return _forest_at_one_point(posterior, names)
    combined = np.hstack([interval(curve.combined) for curve in curves.values()])[:, order]
    ranges = np.array([[curve.x[0], curve.x[-1]] for curve in curves.values()])
    as_ratio = any(curve.relative for curve in curves.values()) and bool(np.all(combined[1] > 0))
    against = np.divide if as_ratio else np.subtract
    label = "combined" if posterior.is_consistent else "best compromise"

    figure, whole, strips = _panel_and_strips(len(names) if len(names) <= MOST_NAMED else 1)
    _draw_combined(whole, x, combined, ranges, label)
    for strip in strips:
        _draw_combined(strip, x, against(combined, combined[1]), ranges, label)
    for strip, (name, style) in zip(
        cycle(strips), _line_styles(names, posterior.comparison).items()
    ):
        curve = curves[name]
        _draw_own(whole, curve.x, interval(curve.own), style)
        _draw_own(strip, curve.x, against(interval(curve.own), interval(curve.combined)[1]), style)
        if len(strips) > 1:
            strip.set_ylabel(style["label"], rotation=0, ha="left", va="center", fontsize="small")
            strip.yaxis.set_label_position("right")

    set_scales(whole, x, combined, first.log_spaced, as_ratio)
    plain_log_ticks(whole.yaxis)
    outcome, along = _axis_titles(posterior, names)
    held = ", ".join(f"{name} = {value:.4g}" for name, value in first.others.items())
    along += as_text(f"  (at {held})") if 0 < len(first.others) < 3 else ""
    whole.set(xlabel=along, ylabel=f"{outcome}, 90% bands")
    strips[-1].set(xlabel=along, xscale=whole.get_xscale())
    strips[0].set_title(f"ratio to the {label}" if as_ratio else f"{outcome} less the {label}")
    figure_legend(figure, whole, ncols=4)
    return figure


def pooled_trends(posterior: CombinedPosterior) -> list[CategoryContrasts]:
    """Pick out a combination's inputs that have a pooled dose-response trend but no categories.

    Their doses differ between experiments, so only the trend can be pooled. Each is returned as its
    record of contrasts.
    """
    return [each for each in posterior.contrasts if each.trend and not each.categories]


def _draw_trend(axes: Any, posterior: CombinedPosterior, pooled: CategoryContrasts) -> None:
    """Draw one pooled dose-response trend, with each experiment's contrasts at its own doses.

    Each experiment's reference category is put on the pooled line.
    """
    assert pooled.trend is not None
    tables = {
        name: each
        for name, own in posterior.experiments.items()
        for each in own.contrasts
        if each.input == pooled.input and each.doses
    }
    shown = np.exp if pooled.ratio else np.positive
    x = np.unique(np.concatenate([each.doses for each in tables.values()]))
    line, *ends = shown(
        np.outer([pooled.trend.value, pooled.trend.low, pooled.trend.high], x - x[0])
    )
    axes.fill_between(x, *ends, **COMBINED_BAND)
    axes.plot(x, line, color="black", linewidth=0.8, label="combined")
    styles = _line_styles(list(posterior.experiments), posterior.comparison)
    for (name, table), marker in zip(tables.items(), cycle("osD^v")):
        doses = dict(zip(table.categories, table.doses, strict=True))
        start, pairs = pooled.trend.value * (doses[table.reference] - x[0]), table.against_reference
        middle, low, high = shown(start + np.array([[p.value, p.low, p.high] for p in pairs])).T
        x_own, colour = [doses[each.category] for each in pairs], styles[name]["color"]
        points = {"color": colour, "marker": marker, "markersize": 4, "linestyle": "none"}
        axes.vlines(x_own, low, high, color=colour, linewidth=styles[name].get("linewidth"))
        axes.plot(x_own, middle, label=styles[name].get("label"), **points)
        axes.plot(doses[table.reference], shown(start), markerfacecolor="white", **points)
    title = posterior.experiments[min(tables)].title_of(pooled.input)
    label_dose_axes(axes, title, pooled.ratio)


def along_doses(posterior: CombinedPosterior) -> Figure:
    """A figure of each pooled dose-response trend, with each experiment's own contrasts."""
    trends = pooled_trends(posterior)[:MOST_COLUMNS]
    size = (min(PAGE_INCHES, 4.5 * len(trends)), 3.4)
    figure, grid = new_figure(1, len(trends), size, squeeze=False)
    for axes, pooled in zip(grid.flat, trends, strict=True):
        _draw_trend(axes, posterior, pooled)
    figure_legend(figure, grid.flat[0], ncols=3)
    return figure


def leaving_out(posterior: CombinedPosterior, columns: list[int]) -> Figure:
    """A leave-one-out forest plot: the combination, and then the same without each experiment.

    There is a panel for each parameter whose index is in `columns`.
    """
    compared = posterior.comparison
    labels = ["all", *(f"without {as_text(name)}" for name in compared)]
    table = np.array(
        [interval(posterior.quantiles), *(interval(row.without) for row in compared.values())]
    )
    across = min(len(columns), MOST_COLUMNS)
    down = math.ceil(len(columns) / across)
    size = (min(PAGE_INCHES, 2 + 2.3 * across), down * (0.8 + 0.22 * len(labels)))
    figure, grid = new_figure(down, across, size, squeeze=False, sharey=True)
    rows = np.arange(len(labels))
    for axes, column in zip(grid.flat, columns, strict=False):
        low, middle, high = table[:, :, column].T
        colours = ["black", *[RED] * len(compared)]
        axes.axvspan(low[0], high[0], **COMBINED_BAND)
        axes.hlines(rows, low, high, colors=colours)
        axes.scatter(middle, rows, s=14, c=colours)
        for row in rows[np.isnan(middle)]:
            centred = {"transform": axes.get_yaxis_transform(), "ha": "center", "va": "center"}
            axes.text(0.5, row, "not determined", fontsize=7, color="#555555", **centred)
        axes.set_xlabel(as_text(posterior.parameters[column]), labelpad=10)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.ticklabel_format(axis="x", useMathText=True)
        axes.set_yticks(rows, labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
    for axes in grid.flat[len(columns) :]:
        axes.set_visible(False)
    return figure
