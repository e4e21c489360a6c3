"""How a prediction's band is drawn, beside the one that independent parameters would give."""

import math
from typing import Any

import numpy as np

from datafree.plotting.style import BLUE, RED, as_text
from datafree.posterior.parts import interval
from datafree.posterior.single import Posterior, PredictionBand
from datafree.support.arrays import Floats

MOST_NAMED_CATEGORIES = 12  # on one axis; more names would overlap
BAND_STYLES: dict[str, dict[str, object]] = {
    "independent": {"color": BLUE, "alpha": 0.2},
    "joint": {"color": RED, "alpha": 0.8},
}


def band_curves(band: PredictionBand, name: str) -> Floats:
    """The 5%, 50% and 95% curves (3, points) of a prediction's band.

    `name` is "joint" for the posterior's band, or "independent" for the one that ignores the
    parameters' correlations.
    """
    return interval(band.joint if name == "joint" else band.independent)


def label_input(axes: Any, band: PredictionBand, posterior: Posterior) -> None:
    """Title a band's x axis, and put ticks at the input's categories or its few levels."""
    axes.set_xlabel(as_text(posterior.title_of(band.input)))
    if names := band.categories:
        step = math.ceil(len(names) / MOST_NAMED_CATEGORIES)
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        is_long = len(names) * max(map(len, names)) > 20
        texts = [as_text(name) for name in names[::step]]
        axes.set_xticks(band.x[::step], texts, **(slanted if is_long else {}))
        axes.set_xlim(-0.6, len(names) - 0.4)
    elif band.at_levels and len(band.x) <= 6:
        axes.set_xticks(band.x)
        axes.margins(x=0.2)


def widening(band: PredictionBand) -> Floats:
    """The factor by which ignoring the parameters' correlations widens a band, at each point."""
    joint, independent = band_curves(band, "joint"), band_curves(band, "independent")
    with np.errstate(all="ignore"):
        return (independent[2] - independent[0]) / (joint[2] - joint[0])


def draw_band(
    axes: Any,
    band: PredictionBand,
    name: str,
    centre: Floats | float = 0.0,
    unit: Floats | float = 1.0,
) -> None:
    """Draw a prediction's 90% band, on the scale (prediction − `centre`) / `unit`.

    `name` is "joint" for the posterior's band, or "independent" for the one that ignores the
    parameters' correlations. It is shaded, or is a bar at each level if the input is discrete.
    """
    low, _, high = (band_curves(band, name) - centre) / unit
    style = BAND_STYLES[name] | {"label": name}
    if band.at_levels:
        axes.vlines(band.x, low, high, linewidth=4 if name == "joint" else 11, **style)
    else:
        axes.fill_between(band.x, low, high, linewidth=0, **style)


def zoom(axes: Any, values: Floats, margin: float) -> None:
    """Narrow the y axis to the range of `values`, plus `margin` times that range on each side.

    This keeps the joint band in view, however much wider the independent one is. An axis that would
    not be narrowed by at least half stays as it is, so that no band is cut off for little gain.
    """
    to_axis = axes.yaxis.get_transform()
    low, high = to_axis.transform([np.nanmin(values), np.nanmax(values)])
    drawn = to_axis.transform(axes.get_ylim())
    wanted = np.clip(np.array([-margin, margin]) * (high - low) + [low, high], *drawn)
    if 0 < 2 * np.ptp(wanted) < np.ptp(drawn):
        axes.set_ylim(to_axis.inverted().transform(wanted))
