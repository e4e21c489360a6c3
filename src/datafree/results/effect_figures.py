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
MOST_ROWS = 160


class ForestRow(NamedTuple):
    label: str
    interval: Floats  # the median, and the ends of the 95% interval
    colour: str = RED

    @classmethod
    def of(cls, label: str, posterior: Posterior, name: str, colour: str = RED) -> "ForestRow":
        return cls.at(label, posterior.quantiles, posterior.parameters.index(name), colour)

    @classmethod
    def at(cls, label: str, quantiles: Quantiles, index: int, colour: str) -> "ForestRow":
        points = [quantiles[level][index] for level in ("0.5", "0.025", "0.975")]
        return cls(label, np.array(points), colour)


def _forest(rows: list[ForestRow], ratio: str | None) -> Figure:
    """The rows are on the scale of the linear predictor."""
    figure, axes = new_figure(size=(PAGE_INCHES, 0.7 + ROW_INCHES * len(rows)))
    table, places = np.array([row.interval for row in rows]), np.arange(len(rows))
    middle, low, high = np.exp(table.clip(-100, 100)).T if ratio else table.T
    colours = [row.colour for row in rows]
    axes.axvline(1 if ratio else 0, color=GREY, linewidth=0.7)
    axes.hlines(places, low, high, colors=colours)
    axes.scatter(middle, places, s=12, c=colours, marker="s", zorder=3)
    if ratio:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    axes.set_yticks(places, [as_text(row.label) for row in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"{ratio or 'coefficient'}, with 95% interval")
    numbers = axes.secondary_yaxis("right")
    texts = [with_interval(value, least, most, bool(ratio)) for value, least, most in table]
    numbers.set_yticks(places, [text.replace("-", "−") for text in texts])
    for side, name in ((axes, "left"), (numbers, "right")):
        side.tick_params(axis="y", length=0)
        side.spines[name].set_visible(False)
    return figure


def forest(posterior: Posterior) -> Figure:
    rows = [ForestRow.of(name, posterior, name) for name in posterior.coefficients]
    return _forest(rows, posterior.ratio)


def forest_of_several(posterior: CombinedPosterior) -> Figure:
    """Each coefficient as combined, under each experiment's own if there are several, and room."""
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
        rows += [*own * (len(own) > 1), combined[-1]]
    return _forest(rows if len(rows) <= MOST_ROWS else combined, posterior.ratio)


def _draw_doses(axes: Any, found: CategoryContrasts, title: str) -> None:
    assert found.trend is not None
    shown = np.exp if found.ratio else np.positive
    doses = dict(zip(found.categories, found.doses, strict=True))
    origin, pairs = doses[found.reference], found.against_reference
    x = np.unique(found.doses)
    slopes = [found.trend.value, found.trend.low, found.trend.high]
    line, *ends = shown(np.outer(slopes, x - origin))
    axes.fill_between(x, *ends, color=RED, alpha=0.25, linewidth=0)
    axes.plot(x, line, color=RED, label="trend")
    middle, low, high = shown([[each.value, each.low, each.high] for each in pairs]).T
    places = [doses[each.category] for each in pairs]
    axes.vlines(places, low, high, color="black")
    axes.plot(places, middle, "s", color="black", label="categories")
    axes.plot(origin, shown(0.0), "s", color="black", markerfacecolor="white", label="reference")
    axes.set(xlabel=as_text(f"dose of {title}"), ylabel=found.ratio or "difference")
    if found.ratio:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)


def dose_response(posterior: Posterior) -> Figure:
    dosed = [each for each in posterior.contrasts if each.doses][:MOST_PANELS]
    figure, panels = new_panels(len(dosed))
    for axes, found in zip(panels, dosed, strict=True):
        _draw_doses(axes, found, posterior.title_of(found.input))
    figure_legend(figure, panels[0])
    return figure
