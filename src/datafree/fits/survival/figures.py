"""The figures of a survival fit: each arm's survival and hazard over time."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.style import (
    PAGE_INCHES,
    SERIES,
    as_text,
    figure_legend,
    new_figure,
)
from datafree.posterior.parts import interval
from datafree.posterior.single import Posterior
from datafree.posterior.survival import SurvivalSummary

TEMPLATE = Path(__file__).with_name("survival.html")


def over_time(posterior: Posterior, summary: SurvivalSummary, quantity: str) -> Figure:
    """Plot each arm's `survival` or `hazard` and its band, with the extrapolated time shaded."""
    figure, axes = new_figure(size=(0.75 * PAGE_INCHES, 3.0))
    bands = [interval(getattr(arm, quantity)) for arm in summary.arms]
    for arm, (low, middle, high), style in zip(summary.arms, bands, SERIES, strict=False):
        axes.fill_between(summary.times, low, high, color=style["color"], alpha=0.25, linewidth=0)
        axes.plot(summary.times, middle, label=as_text(arm.name), **style)
    axes.axvspan(summary.follow_up, summary.times[-1], color="0.92", zorder=0, label="extrapolated")
    time = posterior.labels.get(summary.time, "time")
    axes.set(xlim=(0, summary.times[-1]), xlabel=as_text(time))
    if quantity == "survival":
        axes.set(ylim=(0, 1), ylabel=as_text(f"{posterior.outcome}, 90% band"))
    else:  # A hazard may be infinite at the start, or soar later.
        later = summary.times > summary.follow_up / 50
        observed = np.array(bands)[..., later & (summary.times <= summary.follow_up)]
        top = min(np.nanmax(np.array(bands)[..., later]), 3 * np.nanmax(observed))
        axes.set(ylim=(0, 1.05 * top), ylabel="hazard per unit of time, 90% band")
    figure_legend(figure, axes, ncols=min(len(bands) + 1, 4))
    return figure


def suits(posterior: Posterior) -> bool:
    """Whether the result is that of a survival fit."""
    return posterior.survival is not None


def draw(posterior: Posterior) -> dict[str, Figure]:
    """Draw the survival and the hazard over time, keyed by their names in the report."""
    assert posterior.survival
    return {name: over_time(posterior, posterior.survival, name) for name in ("survival", "hazard")}
