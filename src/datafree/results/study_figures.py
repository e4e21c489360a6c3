"""The figures of a study's report, from its posterior and samples."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datafree.results.posterior import (
    FitCorrelation,
    Posterior,
    PredictionBand,
    ShownDataSets,
    interval,
)
from datafree.results.style import (
    BLUE,
    CLOUD,
    GREY,
    INDEPENDENT,
    PAGE_INCHES,
    RED,
    SERIES,
    as_text,
    figure_legend,
    new_figure,
    plain_log_ticks,
    set_scales,
)
from datafree.support.arrays import Floats

CLOUD_POINTS = 2500
MOST_CORNER_PARAMETERS = 10
MOST_BANDS = 8
MOST_PAIRS = 45
MOST_NAMED_CATEGORIES = 12
BAND_STYLES: dict[str, dict[str, Any]] = {
    "independent": {"color": BLUE, "alpha": 0.2},
    "joint": {"color": RED, "alpha": 0.8},
}


def corner(parameters: list[str], samples: Floats) -> Figure:
    """The samples, over the same samples with their pairing lost."""
    names = [as_text(name) for name in parameters[:MOST_CORNER_PARAMETERS]]
    p = len(names)
    side = max(3.0, 1.1 * p + 1.2)
    figure, grid = new_figure(p, p, (side, side), squeeze=False, sharex="col")
    limits = np.quantile(samples, (0.002, 0.998), axis=0).T
    shown = samples[:CLOUD_POINTS]
    for row, column in np.ndindex(p, p):
        axes = grid[row, column]
        if column > row:
            axes.set_visible(False)
            continue
        axes.ticklabel_format(useMathText=True)
        if column == row:
            axes.hist(
                samples[:, row], 50, range=limits[row], histtype="stepfilled", color=RED, alpha=0.6
            )
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
        else:
            unpaired = np.roll(shown[:, row], 1)
            axes.plot(shown[:, column], unpaired, color="#9ecae1", label="independent", **CLOUD)
            axes.plot(
                shown[:, column], shown[:, row], color="#a63603", ms=2.5, label="joint", **CLOUD
            )
            axes.set_ylim(limits[row])
            axes.yaxis.set_major_locator(MaxNLocator(3, prune="upper"))
            axes.tick_params(labelleft=column == 0)
            axes.yaxis.offsetText.set_visible(column == 0)
            axes.set_ylabel(names[row] if column == 0 else "")
        axes.set_xlim(limits[column])
        axes.xaxis.set_major_locator(MaxNLocator(3))
        if row == p - 1:
            axes.set_xlabel(names[column], labelpad=12)
            axes.tick_params(axis="x", labelrotation=45 * (p > 3))
    figure.align_labels()
    if p > 1:
        figure_legend(figure, grid[1, 0], loc="upper right", ncols=1, markerscale=3)
    return figure


def _scale(axes: Any, band: PredictionBand, posterior: Posterior) -> None:
    relative = bool(posterior.noise and posterior.noise.form in ("lognormal", "multiplicative"))
    set_scales(axes, band.x, _curves(band, "joint"), band.log_spaced, relative)


def _published(axes: Any, posterior: Posterior, name: str) -> None:
    table = posterior.published_points
    if table.size:
        x, (y, low, high) = table[:, posterior.inputs.index(name)], table[:, -3:].T
        style = {"fmt": "o", "color": "black", "markersize": 3, "linewidth": 0.8, "zorder": 5}
        axes.errorbar(x, y, (y - low, high - y), label="published", **style)


def _curves(band: PredictionBand, name: str) -> Floats:
    return interval(band.joint if name == "joint" else band.independent)


def label_input(axes: Any, band: PredictionBand, posterior: Posterior) -> None:
    axes.set_xlabel(as_text(posterior.title_of(band.input)))
    if names := band.categories:
        step = -(-len(names) // MOST_NAMED_CATEGORIES)
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        is_long = len(names) * max(map(len, names)) > 20
        texts = [as_text(name) for name in names[::step]]
        axes.set_xticks(band.x[::step], texts, **(slanted if is_long else {}))
        axes.set_xlim(-0.6, len(names) - 0.4)
    elif band.at_levels and len(band.x) <= 6:
        axes.set_xticks(band.x)
        axes.margins(x=0.2)


def widening(band: PredictionBand) -> Floats:
    """How many times wider the independent band is, along the input."""
    joint, independent = _curves(band, "joint"), _curves(band, "independent")
    with np.errstate(all="ignore"):
        return (independent[2] - independent[0]) / (joint[2] - joint[0])


def draw_band(
    axes: Any,
    band: PredictionBand,
    name: str,
    centre: Floats | float = 0.0,
    unit: Floats | float = 1.0,
) -> None:
    """As a shaded band; or as a bar at each level, where nothing lies between the levels."""
    low, _, high = (_curves(band, name) - centre) / unit
    style = BAND_STYLES[name] | {"label": name}
    if band.at_levels:
        axes.vlines(band.x, low, high, linewidth=4 if name == "joint" else 11, **style)
    else:
        axes.fill_between(band.x, low, high, linewidth=0, **style)


def zoom(axes: Any, values: Floats, margin: float) -> None:
    """Keep the joint band in view, however much wider the independent one is."""
    to_axis = axes.yaxis.get_transform()
    low, high = to_axis.transform([np.nanmin(values), np.nanmax(values)])
    least, most = to_axis.inverted().transform(
        np.array([-margin, margin]) * (high - low) + [low, high]
    )
    drawn = axes.get_ylim()
    if most > least:
        axes.set_ylim(max(least, drawn[0]), min(most, drawn[1]))


def prediction(posterior: Posterior) -> Figure:
    """For each input: the bands, the bands against the median, and their widths."""
    bands, outcome = posterior.drawn_bands[:MOST_BANDS], as_text(posterior.outcome)
    figure, grid = new_figure(len(bands), 3, squeeze=False)
    for band, (curve, around, widths) in zip(bands, grid, strict=True):
        joint, marks = _curves(band, "joint"), "o" if band.at_levels else "-"
        _scale(curve, band, posterior)
        # Over decades, a difference would hide all but the curve's largest part.
        is_relative = curve.get_yscale() == "log"
        unit = joint[1] / 100 if is_relative else 1.0
        for name, line in (("independent", ":"), ("joint", "-")):
            draw_band(curve, band, name)
            draw_band(around, band, name, joint[1], unit)
            low, _, high = _curves(band, name) / unit
            style = marks if band.at_levels else line
            widths.plot(band.x, (high - low) / 2, style, color=BAND_STYLES[name]["color"])
        curve.plot(band.x, joint[1], marks, color="#7f2704", linewidth=0.6, markersize=2.5)
        zoom(curve, joint, 0.15)
        zoom(around, (joint - joint[1]) / unit, 1.0)
        _published(curve, posterior, band.input)
        curve.set(title="90% band", ylabel=outcome)
        spread = "% of the median" if is_relative else outcome
        around.set(title="about the median", ylabel=spread, xscale=curve.get_xscale())
        widths.set(title="half-width", ylabel=spread, xscale=curve.get_xscale(), yscale="log")
        for axes in (curve, around, widths):
            plain_log_ticks(axes.yaxis)
            label_input(axes, band, posterior)
    figure_legend(figure, grid[0, 0])
    return figure


def correlations(posterior: Posterior, fit: FitCorrelation) -> Figure:
    """On Fisher's scale, which spreads out the values near ±1."""
    names = posterior.parameters
    every = combinations(range(len(names)), 2)
    pairs = sorted(sorted(every, key=lambda pair: -abs(fit.mean[pair]))[:MOST_PAIRS])
    figure, axes = new_figure(size=(PAGE_INCHES, 1.2 + 0.22 * len(pairs)))

    def place(matrix: Floats) -> Floats:
        entries = np.nan_to_num([matrix[pair] for pair in pairs])
        return np.arctanh(np.clip(entries, -1 + 1e-9, 1 - 1e-9))

    sampled = "designs" if posterior.is_regression else "data sets"
    rows, low, high = np.arange(len(pairs)), place(fit.low), place(fit.high)
    axes.hlines(rows, low, high, color=RED, alpha=0.4, linewidth=6, label=f"5% to 95% of {sampled}")
    axes.plot(place(fit.mean), rows, "o", color=RED, label="recovered")
    shown = [0, *low, *high]
    if posterior.even_design_correlation is not None:
        even = place(posterior.even_design_correlation)
        axes.plot(even, rows, "x", color="black", label="evenly spaced inputs")
        shown += list(even)
    axes.axvline(0, label="independent", **INDEPENDENT)
    marks = np.array([0.5, *(1 - 10.0 ** -np.arange(1, 8))])
    marks = np.concatenate([-marks[::-1], [0], marks])
    least, most = min(shown) - 0.6, max(shown) + 0.6
    axes.set_xticks(np.arctanh(marks), [f"{mark:.7g}".replace("-", "−") for mark in marks])
    axes.set_yticks(rows, [as_text(f"{names[i]}, {names[j]}") for i, j in pairs])
    axes.set(xlim=(least, most), ylim=(len(pairs) - 0.4, -0.6), xlabel="correlation of the fit")
    figure_legend(figure, axes)
    return figure


def data_sets(posterior: Posterior, sets: ShownDataSets) -> Figure:
    band = (posterior.drawn_bands or posterior.bands)[0]
    axis, median = posterior.inputs.index(band.input), _curves(band, "joint")[1]
    figure, grid = new_figure(2, 3, (PAGE_INCHES, 4.0), sharex=True, sharey=True)
    for axes, x, y in zip(grid.flat, sets.x, sets.y, strict=False):
        if not (band.others or band.at_levels):
            axes.plot(band.x, median, color=GREY, linewidth=0.8)
        axes.plot(x[:, axis], y, "o", color=RED, markersize=3 if len(y) < 60 else 1.5)
    _scale(grid[0, 0], band, posterior)
    if np.concatenate(sets.y).min() <= 0:
        grid[0, 0].set_yscale("linear")
    figure.supxlabel(as_text(posterior.title_of(band.input)), fontsize="medium")
    figure.supylabel(as_text(posterior.output or "measurement"), fontsize="medium")
    return figure


def against_count(posterior: Posterior) -> Figure:
    entries, names = posterior.sensitivity.points, posterior.parameters
    bars = posterior.provenance.settings.get("error_bars") or {}
    on_data = str(bars.get("describe")).lower() == "data"
    counts = [entry.points for entry in entries]
    sd = posterior.sd
    shifts = (np.array([entry.mean for entry in entries]) - posterior.mean) / sd
    ratios = np.array([entry.sd for entry in entries]) / sd
    figure, (left, right) = new_figure(1, 2)
    for j, name in enumerate(names):
        style = SERIES[j % len(SERIES)] | {"marker": "osD^"[j // len(SERIES)]}
        left.plot(counts, shifts[:, j], label=as_text(name), **style)
        right.plot(counts, ratios[:, j], **style)
    left.set_ylabel("shift of the mean, in sd")
    right.set_ylabel("sd over the reported sd")
    for axes, middle, least in ((left, 0, 0.25), (right, 1, 0.15)):
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, middle - least), max(high, middle + least))
        axes.axhline(middle, color=GREY, linewidth=0.6)
        axes.set(xlabel="repeats at each input" if on_data else "points", xticks=counts)
    figure_legend(figure, left, ncols=min(len(names), 7))
    return figure
