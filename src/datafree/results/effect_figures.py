"""The figures that a regression's readers expect: forest plots and trends along doses."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.style import (
    GREY,
    MOST_PANELS,
    PAGE_INCHES,
    RED,
    as_text,
    figure_legend,
    new_figure,
    new_panels,
    plain_log_ticks,
)
from datafree.posterior.combined import CombinedPosterior
from datafree.posterior.parts import Quantiles
from datafree.posterior.single import CategoryContrasts, Posterior
from datafree.support.arrays import Floats
from datafree.support.formatting import with_interval

ROW_INCHES = 0.19
MOST_ROWS = 160  # beyond which a forest plot leaves out the experiments' own rows


class ForestRow(NamedTuple):
    """One labelled estimate of a forest plot, with its interval."""

    label: str
    interval: Floats  # the median, and the ends of the 95% interval
    colour: str = RED

    @classmethod
    def of(cls, label: str, posterior: Posterior, name: str, colour: str = RED) -> "ForestRow":
        """Build a forest plot's row, a median and a 95% interval, for the parameter `name`."""
        return cls.at(label, posterior.quantiles, posterior.parameters.index(name), colour)

    @classmethod
    def at(cls, label: str, quantiles: Quantiles, index: int, colour: str) -> "ForestRow":
        """Build a forest plot's row, a median and a 95% interval, for the parameter at `index`."""
        points = [quantiles[level][index] for level in ("0.5", "0.025", "0.975")]
        return cls(label, np.array(points), colour)


def _forest(rows: list[ForestRow], ratio: str | None) -> Figure:
    """Draw a forest plot of regression coefficients, each with its 95% interval.

    If `ratio` is given, such as "odds ratio", their exponentials are shown under that name.
    """
    figure, axes = new_figure(size=(PAGE_INCHES, 0.7 + ROW_INCHES * len(rows)))
    table, heights = np.array([row.interval for row in rows]), np.arange(len(rows))
    middle, low, high = np.exp(table.clip(-100, 100)).T if ratio else table.T
    colours = [row.colour for row in rows]
    axes.axvline(1 if ratio else 0, color=GREY, linewidth=0.7)
    axes.hlines(heights, low, high, colors=colours)
    axes.scatter(middle, heights, s=12, c=colours, marker="s", zorder=3)
    if ratio:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    axes.set_yticks(heights, [as_text(row.label) for row in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"{ratio or 'coefficient'}, with 95% interval")
    numbers = axes.secondary_yaxis("right")
    texts = [with_interval(value, least, most, bool(ratio)) for value, least, most in table]
    numbers.set_yticks(heights, [text.replace("-", "−") for text in texts])
    for side, name in ((axes, "left"), (numbers, "right")):
        side.tick_params(axis="y", length=0)
        side.spines[name].set_visible(False)
    return figure


def forest(posterior: Posterior) -> Figure:
    """A forest plot of one regression's coefficients."""
    rows = [ForestRow.of(name, posterior, name) for name in posterior.coefficients]
    return _forest(rows, posterior.ratio)


def forest_of_several(posterior: CombinedPosterior) -> Figure:
    """A forest plot of a combination's coefficients, each under the experiments' own estimates.

    Those are left out where only one experiment has the coefficient, or if there would be too many
    rows.
    """
    rows, combined = [], []
    alone = {key: (each.parameters, each.quantiles) for key, each in posterior.experiments.items()}
    for source, row in posterior.comparison.items():
        if row.recoding:
            alone[source] = row.fitted, row.recoding.quantiles
    for name in posterior.coefficients:
        own = [
            ForestRow.at(f"{name}, {source}", quantiles, names.index(name), "black")
            for source, (names, quantiles) in alone.items()
            if name in names
        ]
        combined.append(ForestRow.of(f"{name}, combined", posterior, name))
        if len(own) > 1:
            rows += own
        rows.append(combined[-1])
    return _forest(rows if len(rows) <= MOST_ROWS else combined, posterior.ratio)


def label_dose_axes(axes: Any, title: str, ratio: str | None) -> None:
    """Title the axes of a dose-response panel, and put a `ratio` on a logarithmic scale."""
    axes.set(xlabel=as_text(f"dose of {title}"), ylabel=ratio or "difference")
    if ratio:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)


def _draw_doses(axes: Any, contrasts: CategoryContrasts, title: str) -> None:
    """Draw one input's dose-response panel: each category's effect, and the linear trend.

    An effect is the contrast with the reference category, and is plotted at its category's dose.
    """
    assert contrasts.trend is not None
    shown = np.exp if contrasts.ratio else np.positive
    doses = dict(zip(contrasts.categories, contrasts.doses, strict=True))
    origin, pairs = doses[contrasts.reference], contrasts.against_reference
    x = np.unique(contrasts.doses)
    slopes = [contrasts.trend.value, contrasts.trend.low, contrasts.trend.high]
    line, *ends = shown(np.outer(slopes, x - origin))
    axes.fill_between(x, *ends, color=RED, alpha=0.25, linewidth=0)
    axes.plot(x, line, color=RED, label="trend")
    middle, low, high = shown([[each.value, each.low, each.high] for each in pairs]).T
    x_categories = [doses[each.category] for each in pairs]
    axes.vlines(x_categories, low, high, color="black")
    axes.plot(x_categories, middle, "s", color="black", label="categories")
    axes.plot(origin, shown(0.0), "s", color="black", markerfacecolor="white", label="reference")
    label_dose_axes(axes, title, contrasts.ratio)


def dose_response(posterior: Posterior) -> Figure:
    """A figure with a dose-response panel for each input whose categories have doses."""
    dosed = [each for each in posterior.contrasts if each.doses][:MOST_PANELS]
    figure, panels = new_panels(len(dosed))
    for axes, contrasts in zip(panels, dosed, strict=True):
        _draw_doses(axes, contrasts, posterior.title_of(contrasts.input))
    figure_legend(figure, panels[0])
    return figure
