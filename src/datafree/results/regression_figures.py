"""The figures that a regression's readers expect: forests, doses and typical subjects."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from datafree.results import study_figures, words
from datafree.results.posterior import (
    CategoryContrasts,
    CombinedPosterior,
    Posterior,
    Quantiles,
    SurvivalSummary,
    interval,
)
from datafree.results.style import (
    GREY,
    PAGE_INCHES,
    RED,
    SERIES,
    as_text,
    figure_legend,
    new_figure,
    plain_log_ticks,
)
from datafree.support.arrays import Floats

ROW_INCHES = 0.19
MOST_ROWS = 160
MOST_PANELS, PANELS_ACROSS = 8, 3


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
    texts = [words.with_interval(value, least, most, bool(ratio)) for value, least, most in table]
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


def _panels(count: int, **options: Any) -> tuple[Figure, list[Any]]:
    across = min(count, PANELS_ACROSS)
    figure, grid = new_figure(-(-count // across), across, squeeze=False, **options)
    for axes in grid.flat[count:]:
        axes.set_visible(False)
    return figure, list(grid.flat[:count])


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
    figure, panels = _panels(len(dosed))
    for axes, found in zip(panels, dosed, strict=True):
        _draw_doses(axes, found, posterior.title_of(found.input))
    figure_legend(figure, panels[0])
    return figure


def typical_subjects(posterior: Posterior) -> Figure:
    bands = posterior.drawn_bands[:MOST_PANELS]
    figure, panels = _panels(len(bands), sharey=True)
    for axes, band in zip(panels, bands, strict=True):
        for name in study_figures.BAND_STYLES:
            study_figures.draw_band(axes, band, name)
        marks = "o" if band.at_levels else "-"
        axes.plot(band.x, interval(band.joint)[1], marks, color="black", lw=0.7, markersize=2.5)
        axes.set_xscale("log" if band.log_spaced else "linear")
        study_figures.label_input(axes, band, posterior)
    joint = np.hstack([interval(band.joint) for band in bands])
    if posterior.ratio not in (None, "odds ratio") and joint.min() > 0:
        panels[0].set_yscale("log")
    study_figures.zoom(panels[0], joint, 0.15)
    plain_log_ticks(panels[0].yaxis)
    figure.supylabel(as_text(posterior.outcome), fontsize="medium")
    figure_legend(figure, panels[0])
    return figure


def over_time(posterior: Posterior, found: SurvivalSummary, quantity: str) -> Figure:
    """Each arm's `survival` or `hazard`, with the time beyond the follow-up shaded."""
    figure, axes = new_figure(size=(0.75 * PAGE_INCHES, 3.0))
    bands = [interval(getattr(arm, quantity)) for arm in found.arms]
    for arm, (low, middle, high), style in zip(found.arms, bands, SERIES, strict=False):
        axes.fill_between(found.times, low, high, color=style["color"], alpha=0.25, linewidth=0)
        axes.plot(found.times, middle, label=as_text(arm.name), **style)
    axes.axvspan(found.follow_up, found.times[-1], color="0.92", zorder=0, label="extrapolated")
    time = posterior.labels.get(found.time, "time")
    axes.set(xlim=(0, found.times[-1]), xlabel=as_text(time))
    if quantity == "survival":
        axes.set(ylim=(0, 1), ylabel=as_text(f"{posterior.outcome}, 90% band"))
    else:  # A hazard may be infinite at the start, or soar later.
        later = found.times > found.follow_up / 50
        observed = np.array(bands)[..., later & (found.times <= found.follow_up)]
        top = min(np.nanmax(np.array(bands)[..., later]), 3 * np.nanmax(observed))
        axes.set(ylim=(0, 1.05 * top), ylabel="hazard per unit of time, 90% band")
    figure_legend(figure, axes, ncols=min(len(bands) + 1, 4))
    return figure
