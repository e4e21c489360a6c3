"""The figures that a regression's readers expect: forest plots and trends along doses."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.forest import MOST_ROWS, ForestRow, forest
from datafree.plotting.style import (
    MOST_PANELS,
    RED,
    as_text,
    figure_legend,
    new_panels,
    plain_log_ticks,
)
from datafree.posterior.combined import CombinedPosterior
from datafree.posterior.parts import Quantiles, median_and_95
from datafree.posterior.single import CategoryContrasts, Posterior


def _row(label: str, quantiles: Quantiles, index: int, colour: str = RED) -> ForestRow:
    """A forest plot's row for the parameter at `index`: its median and its 95% interval."""
    return ForestRow(label, median_and_95(quantiles)[:, index], colour)


def _forest(rows: list[ForestRow], posterior: Posterior) -> Figure:
    """A forest plot of a regression's coefficients, as ratios if its family has those."""
    return forest(rows, posterior.ratio or "coefficient", bool(posterior.ratio))


def forest_of_one(posterior: Posterior) -> Figure:
    """A forest plot of one regression's coefficients."""
    at = posterior.parameters.index
    return _forest([_row(n, posterior.quantiles, at(n)) for n in posterior.coefficients], posterior)


def forest_of_several(posterior: CombinedPosterior) -> Figure:
    """A forest plot of a combination's coefficients, each under the experiments' own estimates.

    Those are left out where only one experiment has the coefficient, or if there would be too many
    rows.
    """
    rows, combined, at = [], [], posterior.parameters.index
    alone = {key: (each.parameters, each.quantiles) for key, each in posterior.experiments.items()}
    for source, row in posterior.comparison.items():
        if row.recoding:
            alone[source] = row.fitted, row.recoding.quantiles
    for name in posterior.coefficients:
        own = [
            _row(f"{name}, {source}", quantiles, names.index(name), "black")
            for source, (names, quantiles) in alone.items()
            if name in names
        ]
        combined.append(_row(f"{name}, combined", posterior.quantiles, at(name)))
        if len(own) > 1:
            rows += own
        rows.append(combined[-1])
    return _forest(rows if len(rows) <= MOST_ROWS else combined, posterior)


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
