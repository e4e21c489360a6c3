"""The figures that compare experiments."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation, MaxNLocator

from datafree.results.posterior import CombinedPosterior, ExperimentComparison, interval
from datafree.results.style import GREY, PAGE_INCHES, RED, SERIES, as_text, new_figure
from datafree.support.arrays import Floats

COMBINED_BAND = {"color": "black", "alpha": 0.16, "linewidth": 0}
# Beyond this many, lines cannot be told apart, and only those that disagree are named.
MOST_NAMED = len(SERIES)
MOST_COLUMNS = 4


def _styles(
    names: list[str], compared: dict[str, ExperimentComparison]
) -> dict[str, dict[str, Any]]:
    named = names
    if len(names) > MOST_NAMED:
        named = [name for name in names if compared[name].disagrees][: MOST_NAMED - 1]
    styles = {name: {"color": GREY, "linestyle": "-", "linewidth": 0.5} for name in names}
    # Matplotlib hides a label that starts with an underscore.
    labels = {name: as_text(name).lstrip("_") for name in named}
    return styles | {name: SERIES[i] | {"label": labels[name]} for i, name in enumerate(named)}


def _forest(posterior: CombinedPosterior, names: list[str]) -> Figure:
    """Experiments that measured one number: each one's interval, over the combined one."""
    compared = posterior.comparison
    figure, axes = new_figure(1, 1, (PAGE_INCHES * 0.7, 1.2 + 0.22 * len(names)))
    low, middle, high = np.hstack([interval(compared[name].band.own) for name in names])
    colours = [RED if compared[name].disagrees else "black" for name in names]
    rows, band = np.arange(len(names)), compared[names[0]].band
    axes.hlines(rows, low, high, colors=colours)
    axes.scatter(middle, rows, s=14, c=colours)
    combined = interval(band.combined)[:, 0]
    axes.axvspan(combined[0], combined[2], **COMBINED_BAND)
    axes.axvline(combined[1], color="black", linewidth=0.8)
    axes.set_yticks(rows, [as_text(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xscale("log" if band.relative and low.min() > 0 else "linear")
    outcome = as_text(posterior.experiments[names[0]].outcome)
    axes.set_xlabel(f"{outcome}, 90% intervals" + "; coloured ones disagree" * (RED in colours))
    return figure


def bands(posterior: CombinedPosterior, names: list[str]) -> Figure:
    """Experiments on one curve: each one's band over its own range, and the combined band."""
    compared = posterior.comparison
    curves = {name: compared[name].band for name in names}
    first = curves[names[0]]
    x, order = np.unique(np.concatenate([c.x for c in curves.values()]), return_index=True)
    if len(x) == 1:
        return _forest(posterior, names)
    combined = np.hstack([interval(curve.combined) for curve in curves.values()])[:, order]
    # The combined curve is known only over the experiments' ranges, so it breaks between them.
    ranges = np.array([[curve.x[0], curve.x[-1]] for curve in curves.values()])
    middles = (x[1:, None] + x[:-1, None]) / 2
    gaps = 1 + np.flatnonzero(~np.any((ranges[:, 0] < middles) & (middles < ranges[:, 1]), axis=1))
    as_ratio = any(curve.relative for curve in curves.values()) and np.all(combined[1] > 0)

    def against(values: Floats, middle: Floats) -> Floats:
        return values / middle if as_ratio else values - middle

    figure, (left, right) = new_figure(1, 2, (PAGE_INCHES, 3.2))
    label = "combined" if posterior.is_consistent else "best compromise"
    for axes, shown in ((left, combined), (right, against(combined, combined[1]))):
        low, middle, high = np.insert(shown, gaps, np.nan, axis=1)
        along = np.insert(x, gaps, np.nan)
        axes.fill_between(along, low, high, **COMBINED_BAND)
        axes.plot(along, middle, color="black", linewidth=0.8, label=label)
        alone = np.isin(x, ranges[np.ptp(ranges, axis=1) == 0])
        axes.vlines(x[alone], *shown[::2, alone], **COMBINED_BAND | {"linewidth": 8})
    for name, style in _styles(names, compared).items():
        own, middle = interval(curves[name].own), interval(curves[name].combined)[1]
        for axes, shown in ((left, own), (right, against(own, middle))):
            if shown.shape[1] == 1:
                bar = np.abs(shown[::2] - shown[1])
                axes.errorbar(curves[name].x, shown[1], bar, marker="o", capsize=2, **style)
                continue
            shade = 0.3 if "label" in style else 0.08
            axes.fill_between(
                curves[name].x, *shown[::2], color=style["color"], alpha=shade, linewidth=0
            )
            axes.plot(curves[name].x, shown[1], **style)
    if combined[1].min() > 0 and combined[1].max() > (8 if as_ratio else 100) * combined[1].min():
        left.set_yscale("log")
        left.yaxis.set_minor_formatter(LogFormatterSciNotation(minor_thresholds=(0.5, 0.2)))
    described = posterior.experiments[names[0]]
    left.set_ylabel(f"{as_text(described.outcome)}, 90% bands")
    right.set_ylabel(f"{'ratio to' if as_ratio else 'difference from'} the {label}")
    held = ", ".join(f"{name} = {value:.4g}" for name, value in first.others.items())
    for axes in (left, right):
        axes.set_xlabel(
            as_text(
                described.title_of(first.input)
                + (f"  (at {held})" if 0 < len(first.others) < 3 else "")
            )
        )
        axes.set_xscale("log" if first.log_spaced else "linear")
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def leaving_out(posterior: CombinedPosterior, columns: list[int]) -> Figure:
    """A forest plot of some parameters: the combination, then the same without each experiment."""
    compared = posterior.comparison
    labels = ["all", *(f"without {as_text(name)}" for name in compared)]
    table = np.array(
        [interval(posterior.quantiles), *(interval(row.without) for row in compared.values())]
    )
    across = min(len(columns), MOST_COLUMNS)
    down = -(-len(columns) // across)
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
            place = {"transform": axes.get_yaxis_transform(), "ha": "center", "va": "center"}
            axes.text(0.5, row, "not determined", fontsize=7, color="#555555", **place)
        axes.set_xlabel(as_text(posterior.parameters[column]), labelpad=10)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.ticklabel_format(axis="x", useMathText=True)
        axes.set_yticks(rows, labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
    for axes in grid.flat[len(columns) :]:
        axes.set_visible(False)
    return figure
