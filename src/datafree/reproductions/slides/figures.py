"""The figures of the slides. Each takes the data, then the studies that `FIGURES` lists for it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datafree.plotting.style import (
    BLUE,
    GREY,
    PAGE_INCHES,
    RED,
    REFERENCE,
    SERIES,
    Style,
    figure_legend,
    new_figure,
)
from datafree.reproductions.slides.comparison import Comparison
from datafree.reproductions.slides.reference import MASSES, Outline, RawData

BARS: Style = {"fmt": "o", "color": "black", "ms": 2.5, "lw": 0.8, "capsize": 2}
DOTS: Style = {"marker": "o", "linestyle": "", "markersize": 2.2, "markeredgewidth": 0}
SHOWN_SETS = 3


def _contours(axes: Any, posterior: Outline, style: Style, label: str = "") -> None:
    """Draw a posterior's 50% and 95% regions, with an entry for the legend."""
    mesh, enclosed = posterior.mesh, posterior.enclosed
    lines = {"colors": [style["color"]], "linestyles": [style["linestyle"]], "linewidths": 1.2}
    axes.contour(*mesh, enclosed, sorted(MASSES), **lines)
    axes.plot([], [], label=label, **style)


def _frame(axes: Any, *posteriors: Outline) -> None:
    """Set the axes' limits so that they hold the outer contour of each posterior."""
    inside = np.hstack([each.mesh[:, each.enclosed <= max(MASSES)] for each in posteriors])
    margins = 0.08 * np.ptp(inside, axis=1)
    low, high = inside.min(axis=1) - margins, inside.max(axis=1) + margins
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def range_and_correlation(data: RawData) -> Figure:
    """Plot one line measured over several ranges, and the posterior that each range gives."""
    figure, (left, right) = new_figure(1, 2)
    for fit, style, marker in zip(data.lines, SERIES, "osD^", strict=False):
        x, posterior = fit.x, fit.posterior
        left.plot(x, fit.y, color=style["color"], **DOTS | {"marker": marker, "markersize": 3})
        left.plot(x, fit.truth, color="black", linewidth=0.7)
        correlation = round(posterior.correlation, 2) + 0.0
        label = f"x from {x[0]:g} to {x[-1]:g}: ρ = {correlation:.2f}".replace("-", "−")
        _contours(right, posterior, style, label)
    right.plot(*data.line_truth, "k+", markersize=7, label="truth")
    _frame(right, *(fit.posterior for fit in data.lines))
    left.set(xlabel="$x$", ylabel="$y$")
    right.set(xlabel="intercept", ylabel="slope")
    figure_legend(figure, right, ncols=4)
    return figure


def data_and_fit(data: RawData) -> Figure:
    """Plot the raw data, and their error bars, each with the single-exponential fit."""
    figure, (left, right) = new_figure(1, 2, sharey=True)
    curve = data.curve
    t, y, bars = data.bars_on_data
    left.plot(data.t, data.y, color=GREY, label="raw data", **DOTS)
    left.plot(curve.t, data.signal, label="double exponential", **REFERENCE)
    label = f"mean ± {data.bar_sigmas:g} sd of the repeats"
    right.errorbar(t, y, bars, label=label, **BARS)
    for axes in (left, right):
        axes.plot(curve.t, curve.mean, label="single-exponential fit", **SERIES[0])
        axes.set_xlabel("$t$")
        axes.legend()
    left.set_ylabel("$y$")
    return figure


def case1_data_sets(data: RawData, exact: Comparison, independent: Comparison) -> Figure:
    """Plot a few hypothetical data sets beside the published error bars on the data (Case I).

    One panel has the default method's, which match each mean and scatter exactly. The other has the
    slides' independent draws.
    """
    figure, panels = new_figure(1, 2, (PAGE_INCHES, 3.1), sharey=True)
    times = data.bars_on_data[0]
    step = np.diff(times).min() / (SHOWN_SETS + 3)
    titles = ("exact mean and scatter (default)", "independent draws (the slides)")
    for axes, result, title in zip(panels, (exact, independent), titles, strict=True):
        axes.errorbar(*data.bars_on_data, label="published", **BARS)
        for index, (t, y) in enumerate(result.sets[:SHOWN_SETS]):
            style = DOTS | {"color": SERIES[index]["color"], "marker": "os^"[index]}
            axes.plot(t + (index + 1) * step, y, label=f"data set {index + 1}", **style)
        axes.set(xlabel="$t$", title=title)
    panels[0].set_ylabel("$y$")
    figure_legend(figure, panels[0])
    return figure


def density_on_n(data: RawData, result: Comparison) -> Figure:
    """Plot the presumed density of the number of repeats, and the numbers that were sampled."""
    figure, axes = new_figure()
    counts = result.counts
    axes.bar(list(counts), list(counts.values()), color="#c8c8c8", label="Beta density")
    axes.plot(*result.sampled_counts, "o", color=RED, label="share of the data sets")
    axes.axvline(data.repeats, ymax=0.72, label="true count", **REFERENCE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 4, 5, 10]))
    axes.set(xlabel="$N$, the repeats at each time", ylabel="probability")
    axes.margins(y=0.4)  # Room for the legend.
    axes.legend(loc="upper right")
    return figure


def _pools(data: RawData, rows: dict[str, tuple[Comparison, Comparison]]) -> Figure:
    """Plot contours of pooled posteriors of (a, k), with those of the posterior given the data.

    There is a column for each pooling rule, and a row for each method. `rows` maps the text that
    ends a row's titles to its two studies: with the sample size N known, and marginalised.
    """
    size = (PAGE_INCHES, 0.6 + 2.5 * len(rows))
    figure, grid = new_figure(len(rows), 2, size, squeeze=False, sharex=True, sharey=True)
    drawn = [data.reference]
    for panels, (method, (known, unknown)) in zip(grid, rows.items(), strict=True):
        for axes, rule in zip(panels, known.pools, strict=True):
            _contours(axes, data.reference, REFERENCE, "reference")
            _contours(axes, known.pools[rule].outline, SERIES[0], "$N$ known")
            _contours(axes, unknown.pools[rule].outline, SERIES[1], "$N$ marginalised")
            drawn += [known.pools[rule].outline, unknown.pools[rule].outline]
            axes.set(title=f"{rule} pool{method}", xlabel="$a$", ylabel="$k$")
            axes.label_outer()
    _frame(grid[0, 0], *drawn)
    figure_legend(figure, grid[0, 0])
    return figure


def case1_pools(
    data: RawData,
    known: Comparison,
    unknown: Comparison,
    paper: Comparison,
    paper_unknown: Comparison,
) -> Figure:
    """Plot the pools that error bars on the data give (Case I), with the true posterior.

    One row is by the default method, and one by the slides' independent draws. Each panel has the
    sample size both known and marginalised.
    """
    exact, independent = ", exact mean and scatter", ", independent draws"
    return _pools(data, {exact: (known, unknown), independent: (paper, paper_unknown)})


def case2_pools(data: RawData, known: Comparison, unknown: Comparison) -> Figure:
    """Plot the pools that error bars on the fit give (Case II), with the true posterior.

    Each panel has the sample size both known and marginalised.
    """
    return _pools(data, {"": (known, unknown)})


def case2_quantiles(data: RawData, result: Comparison) -> Figure:
    """Plot how well data sets that are consistent with bars on the fit (Case II) predict.

    The left panel has the bars and one such data set. The right has the quantiles of the curve
    given each of several, beside those given the raw data.
    """
    figure, (left, right) = new_figure(1, 2, (PAGE_INCHES, 3.0))
    curve, at_times = data.curve, data.at_times
    left.plot(*result.sets[0], color=BLUE, label="one consistent data set", **DOTS)
    label = f"published: fit ± {data.bar_sigmas:g} sd"
    left.errorbar(*data.bars_on_fit, label=label, **BARS | {"ms": 1.5})
    left.legend()
    reference = (curve.quantiles - curve.mean).T
    right.plot(curve.t, reference, label="reference", **REFERENCE | {"linewidth": 0.8})
    offsets = np.linspace(-0.15, 0.15, len(result.quantiles)) * np.diff(at_times.t).min()
    for offset, quantiles in zip(offsets, result.quantiles, strict=True):
        centred = (quantiles - at_times.mean).T
        right.plot(at_times.t + offset, centred, color=RED, label="data sets", **DOTS)
    handles, labels = right.get_legend_handles_labels()
    right.legend([handles[0], handles[-1]], [labels[0], labels[-1]])
    left.set(xlabel="$t$", ylabel="$y$")
    right.set(xlabel="$t$", ylabel="5%, 50% and 95% quantiles of $f$,\nless the reference's mean")
    return figure


def partial_data(data: RawData, imputation: Comparison, survivors: Comparison) -> Figure:
    """Plot what is recovered when only some points survive: alone, and with the bars on the fit.

    Above are the surviving points with one imputed data set. Below is the linear pool, with the
    posterior that it should match.
    """
    figure, grid = new_figure(2, 2, (PAGE_INCHES, 5.4), sharex="row", sharey="row")
    kept = int(data.surviving.sum())
    references = (data.surviving_reference, data.reference)
    titles = ("surviving points alone", "surviving points and the bars on the fit")
    labels = ("posterior of the surviving points", "posterior of all the raw data")
    for column, result in enumerate((imputation, survivors)):
        above, below = grid[:, column]
        t, y = result.sets[0]
        above.plot(t[:kept], y[:kept], color="black", label="surviving", **DOTS)
        above.plot(t[kept:], y[kept:], "x", color=RED, ms=3, mew=0.7, label="one imputed set")
        above.set(xlabel="$t$", title=titles[column])
        _contours(below, references[column], REFERENCE, labels[column])
        _contours(below, result.pools["linear"].outline, SERIES[0], "linear pool")
        below.set_xlabel("$a$")
        below.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, columnspacing=1)
    _frame(grid[1, 0], *references, imputation.pools["linear"].outline)
    grid[0, 0].set_ylabel("$y$")
    grid[1, 0].set_ylabel("$k$")
    grid[0, 0].legend()
    return figure
