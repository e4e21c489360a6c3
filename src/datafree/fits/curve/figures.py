"""The figures of a result that has data sets: the curve's band, and some of those data sets."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.bands import BAND_STYLES, band_curves, draw_band, label_input, zoom
from datafree.plotting.style import (
    GREY,
    PAGE_INCHES,
    RED,
    as_text,
    figure_legend,
    new_figure,
    plain_log_ticks,
    set_scales,
)
from datafree.posterior.single import Posterior, PredictionBand, ShownDataSets

TEMPLATE = None  # The report's usual text suits a curve.

MOST_BANDS = 8  # each takes a row of the figure


def _choose_scales(axes: Any, band: PredictionBand, posterior: Posterior) -> None:
    """Make either axis logarithmic, if that suits the band and the form of the noise."""
    relative = bool(posterior.noise and posterior.noise.form in ("lognormal", "multiplicative"))
    set_scales(axes, band.x, band_curves(band, "joint"), band.log_spaced, relative)


def _draw_published(axes: Any, posterior: Posterior, name: str) -> None:
    """Draw the published table's bars and any surviving points, along the input `name`."""
    table = posterior.published_points
    if table.size:
        x, (y, low, high) = table[:, posterior.inputs.index(name)], table[:, -3:].T
        style = {"fmt": "o", "color": "black", "markersize": 3, "linewidth": 0.8, "zorder": 5}
        axes.errorbar(x, y, (y - low, high - y), label="published", **style)


def prediction(posterior: Posterior) -> Figure:
    """Plot the curve's 90% band along each input, with and without the correlations.

    Each input has a row of three panels: the bands, the bands less the median, and their
    half-widths.
    """
    bands, outcome = posterior.drawn_bands[:MOST_BANDS], as_text(posterior.outcome)
    figure, grid = new_figure(len(bands), 3, squeeze=False)
    for band, (curve, around, widths) in zip(bands, grid, strict=True):
        joint, marks = band_curves(band, "joint"), "o" if band.at_levels else "-"
        _choose_scales(curve, band, posterior)
        # Over decades, a difference would hide all but the curve's largest part.
        is_relative = curve.get_yscale() == "log"
        unit = joint[1] / 100 if is_relative else 1.0
        for name, line in (("independent", ":"), ("joint", "-")):
            draw_band(curve, band, name)
            draw_band(around, band, name, joint[1], unit)
            low, _, high = band_curves(band, name) / unit
            style = marks if band.at_levels else line
            widths.plot(band.x, (high - low) / 2, style, color=BAND_STYLES[name]["color"])
        curve.plot(band.x, joint[1], marks, color="#7f2704", linewidth=0.6, markersize=2.5)
        zoom(curve, joint, 0.15)
        zoom(around, (joint - joint[1]) / unit, 1.0)
        _draw_published(curve, posterior, band.input)
        curve.set(title="90% band", ylabel=outcome)
        spread = "% of the median" if is_relative else outcome
        around.set(title="about the median", ylabel=spread, xscale=curve.get_xscale())
        widths.set(title="half-width", ylabel=spread, xscale=curve.get_xscale(), yscale="log")
        for axes in (curve, around, widths):
            plain_log_ticks(axes.yaxis)
            label_input(axes, band, posterior)
    figure_legend(figure, grid[0, 0])
    return figure


def data_sets(posterior: Posterior, sets: ShownDataSets) -> Figure:
    """Plot up to six consistent data sets along one input, a panel for each."""
    band = (posterior.drawn_bands or posterior.bands)[0]
    axis, median = posterior.inputs.index(band.input), band_curves(band, "joint")[1]
    figure, grid = new_figure(2, 3, (PAGE_INCHES, 4.0), sharex=True, sharey=True)
    for axes, x, y in zip(grid.flat, sets.x, sets.y, strict=False):
        if not (band.others or band.at_levels):
            axes.plot(band.x, median, color=GREY, linewidth=0.8)
        axes.plot(x[:, axis], y, "o", color=RED, markersize=3 if len(y) < 60 else 1.5)
    _choose_scales(grid[0, 0], band, posterior)
    if np.concatenate(sets.y).min() <= 0:
        grid[0, 0].set_yscale("linear")
    figure.supxlabel(as_text(posterior.title_of(band.input)), fontsize="medium")
    figure.supylabel(as_text(posterior.output or "measurement"), fontsize="medium")
    return figure


def suits(posterior: Posterior) -> bool:
    """Whether a result gets a curve's figures, as any does that was pooled from data sets."""
    return not posterior.is_from_designs


def draw(posterior: Posterior) -> dict[str, Figure]:
    """Draw a fitted curve's band and some of its data sets, keyed by their names in the report."""
    drawn = {}
    if posterior.drawn_bands:
        drawn["prediction"] = prediction(posterior)
    if posterior.bands and posterior.data_sets:
        drawn["data_sets"] = data_sets(posterior, posterior.data_sets)
    return drawn
