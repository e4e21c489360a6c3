"""The figure of a regression's predictions."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.bands import BAND_STYLES, draw_band, label_input, zoom
from datafree.plotting.style import (
    MOST_PANELS,
    as_text,
    figure_legend,
    new_panels,
    plain_log_ticks,
)
from datafree.posterior.parts import interval
from datafree.posterior.single import Posterior

TEMPLATE = Path(__file__).with_name("regression.html")


def typical_subjects(posterior: Posterior) -> Figure:
    """Plot the predicted outcome and its band along each input, with the other inputs typical."""
    bands = posterior.drawn_bands[:MOST_PANELS]
    figure, panels = new_panels(len(bands), sharey=True)
    for axes, band in zip(panels, bands, strict=True):
        for name in BAND_STYLES:
            draw_band(axes, band, name)
        marks = "o" if band.at_levels else "-"
        axes.plot(band.x, interval(band.joint)[1], marks, color="black", lw=0.7, markersize=2.5)
        axes.set_xscale("log" if band.log_spaced else "linear")
        label_input(axes, band, posterior)
    joint = np.hstack([interval(band.joint) for band in bands])
    is_probability = posterior.ratio == "odds ratio" and not posterior.family.is_relative
    if posterior.ratio and not is_probability and joint.min() > 0:
        panels[0].set_yscale("log")
    zoom(panels[0], joint, 0.15)
    plain_log_ticks(panels[0].yaxis)
    figure.supylabel(as_text(posterior.outcome), fontsize="medium")
    figure_legend(figure, panels[0])
    return figure


def suits(posterior: Posterior) -> bool:
    """Whether the result is a regression's, which is pooled from designs with no data sets."""
    return posterior.is_from_designs


def draw(posterior: Posterior) -> dict[str, Figure]:
    """Draw the figures that are particular to a regression, keyed by their names in the report."""
    return {"prediction": typical_subjects(posterior)} if posterior.drawn_bands else {}
