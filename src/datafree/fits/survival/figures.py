"""The figures of a survival fit: each arm's survival and hazard over time."""

from collections.abc import Mapping
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.style import (
    GREY,
    PAGE_INCHES,
    REFERENCE,
    SERIES,
    as_text,
    figure_legend,
    new_figure,
)
from datafree.posterior.parts import interval
from datafree.posterior.single import Posterior
from datafree.posterior.survival import ArmSurvival, SurvivalSummary
from datafree.support.arrays import Floats

TEMPLATE = Path(__file__).with_name("survival.html")
COMPARED = [*SERIES, REFERENCE, REFERENCE | {"color": GREY}]  # the line of each compared fit

Curve = tuple[str, Floats, ArmSurvival, dict[str, Any]]  # its label, times, arm and line style


def _draw_curves(
    axes: Any, summary: SurvivalSummary, quantity: str, curves: list[Curve], opacity: float
) -> float:
    """Draw curves of `survival` or `hazard` with their bands, and shade the extrapolated time.

    Returns the top of an axis that suits them.
    """
    highest = observed = 0.0
    for label, times, arm, style in curves:
        low, middle, high = band = interval(getattr(arm, quantity))
        axes.fill_between(times, low, high, color=style["color"], alpha=opacity, linewidth=0)
        axes.plot(times, middle, label=as_text(label), **style)
        later = times > summary.follow_up / 50  # A hazard may be infinite at first, or soar later.
        highest = np.nanmax(band[:, later], initial=highest)
        observed = np.nanmax(band[:, later & (times <= summary.follow_up)], initial=observed)
    axes.axvspan(summary.follow_up, summary.times[-1], color="0.92", zorder=0, label="extrapolated")
    axes.set_xlim(0, summary.times[-1])
    return 1.0 if quantity == "survival" else 1.05 * min(highest, 3 * observed)


def _axis_titles(posterior: Posterior, summary: SurvivalSummary) -> dict[str, str]:
    """The titles of the axes of `time`, `survival` and `hazard`."""
    return {
        "time": as_text(posterior.labels.get(summary.time, "time")),
        "survival": as_text(f"{posterior.outcome}, 90% band"),
        "hazard": "hazard per unit of time, 90% band",
    }


def over_time(posterior: Posterior, summary: SurvivalSummary, quantity: str) -> Figure:
    """Plot each arm's `survival` or `hazard` and its band, with the extrapolated time shaded."""
    figure, axes = new_figure(size=(0.75 * PAGE_INCHES, 3.0))
    pairs, titles = zip(summary.arms, SERIES, strict=False), _axis_titles(posterior, summary)
    curves = [(arm.name, summary.times, arm, style) for arm, style in pairs]
    top = _draw_curves(axes, summary, quantity, curves, 0.25)
    axes.set(ylim=(0, top), xlabel=titles["time"], ylabel=titles[quantity])
    figure_legend(figure, axes, ncols=min(len(curves) + 1, 4))
    return figure


def compared(posterior: Posterior, fits: Mapping[str, SurvivalSummary]) -> Figure:
    """Plot several fits to one trial: a column for each arm, with survival above and hazard below.

    The axes take their titles from the `posterior` of any one of them.
    """
    shortest = min(fits.values(), key=lambda fit: fit.times[-1])
    arms, titles = shortest.arms, _axis_titles(posterior, shortest)
    size = max(PAGE_INCHES, 2.4 * len(arms)), 5.8
    figure, grid = new_figure(2, len(arms), size, squeeze=False, sharex=True, sharey="row")
    labels = [fill(name.lstrip("_"), 45, max_lines=2) for name in fits]  # `_` hides a label.
    for row, quantity in zip(grid, ("survival", "hazard"), strict=True):
        tops = []
        for j, axes in enumerate(row):
            own = zip(labels, fits.values(), COMPARED, strict=False)
            curves = [(label, fit.times, fit.arms[j], style) for label, fit, style in own]
            tops.append(_draw_curves(axes, shortest, quantity, curves, 0.3 / len(fits) ** 0.6))
        row[0].set(ylim=(0, max(tops)), ylabel=titles[quantity])
    for arm, above, below in zip(arms, *grid, strict=True):
        above.set_title(as_text(fill(arm.name, 35, max_lines=2)))
        below.set_xlabel(titles["time"])
    across = 4 if max(map(len, labels)) < 22 else 2
    figure_legend(figure, grid[0, 0], ncols=across, handlelength=3.5)
    return figure


def suits(posterior: Posterior) -> bool:
    """Whether the result is that of a survival fit."""
    return posterior.survival is not None


def draw(posterior: Posterior) -> dict[str, Figure]:
    """Draw the survival and the hazard over time, keyed by their names in the report."""
    assert posterior.survival
    return {name: over_time(posterior, posterior.survival, name) for name in ("survival", "hazard")}
