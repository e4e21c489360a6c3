"""The figures of a study's report, from its posterior and samples."""

from itertools import combinations
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datafree.plotting.style import (
    CLOUD,
    GREY,
    INDEPENDENT,
    PAGE_INCHES,
    RED,
    SERIES,
    as_text,
    figure_legend,
    new_figure,
)
from datafree.posterior.single import FitCorrelation, Posterior
from datafree.support.arrays import Floats

CLOUD_POINTS = 2500  # samples in a scatter plot; more would only hide each other
MOST_CORNER_PARAMETERS = 10  # beyond which the panels are too small to read
MOST_PAIRS = 45  # rows in the figure of correlations: all the pairs of ten parameters
LABEL_CHARACTERS, LINE_INCHES = 14, 0.15  # of one line of a label beside a corner plot's panel


def _wrapped(name: str) -> str:
    """A parameter's name in lines that fit a corner plot's panel, broken after underscores."""
    return as_text(fill(name.replace("_", "_ "), LABEL_CHARACTERS + 1).replace("_ ", "_"))


def corner(parameters: list[str], samples: Floats) -> Figure:
    """A corner plot of the posterior's samples (n, p), which shows how the parameters correlate.

    Behind them are the same values paired at random, as independent parameters would be.
    """
    names = [_wrapped(name) for name in parameters[:MOST_CORNER_PARAMETERS]]
    p = len(names)
    side = max(3.0, 1.1 * p + 1.2) + LINE_INCHES * max(name.count("\n") for name in names)
    figure, grid = new_figure(p, p, (side, side), squeeze=False, sharex="col")
    limits = np.quantile(samples, (0.002, 0.998), axis=0).T
    shown = samples[:CLOUD_POINTS]
    for row, column in np.ndindex(p, p):
        axes = grid[row, column]
        if column > row:
            axes.set_visible(False)
            continue
        axes.ticklabel_format(useMathText=True)
        if column == row:
            axes.hist(
                samples[:, row], 50, range=limits[row], histtype="stepfilled", color=RED, alpha=0.6
            )
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
        else:
            unpaired = np.roll(shown[:, row], 1)
            axes.plot(shown[:, column], unpaired, color="#9ecae1", label="independent", **CLOUD)
            axes.plot(
                shown[:, column], shown[:, row], color="#a63603", ms=2.5, label="joint", **CLOUD
            )
            axes.set_ylim(limits[row])
            axes.yaxis.set_major_locator(MaxNLocator(3, prune="upper"))
            axes.tick_params(labelleft=column == 0)
            axes.yaxis.offsetText.set_visible(column == 0)
            axes.set_ylabel(names[row] if column == 0 else "")
        axes.set_xlim(limits[column])
        axes.xaxis.set_major_locator(MaxNLocator(3))
        if row == p - 1:
            axes.set_xlabel(names[column], labelpad=12)
            axes.tick_params(axis="x", labelrotation=45 if p > 3 else 0)
    figure.align_labels()
    if p > 1:
        figure_legend(figure, grid[1, 0], loc="upper right", ncols=1, markerscale=3)
    return figure


def correlations(posterior: Posterior, fit: FitCorrelation) -> Figure:
    """A figure of the lost fit's strongest correlations, each with its range over the designs.

    The axis is Fisher's z, which spreads out the values near ±1.
    """
    names = posterior.parameters
    every = combinations(range(len(names)), 2)
    pairs = sorted(sorted(every, key=lambda pair: -abs(fit.mean[pair]))[:MOST_PAIRS])
    figure, axes = new_figure(size=(PAGE_INCHES, 1.2 + 0.22 * len(pairs)))

    def fisher_z(matrix: Floats) -> Floats:
        """Fisher's z, artanh(r), of a correlation matrix's entry for each pair that is shown."""
        entries = np.nan_to_num([matrix[pair] for pair in pairs])
        return np.arctanh(np.clip(entries, -1 + 1e-9, 1 - 1e-9))

    sampled = "designs" if posterior.is_from_designs else "data sets"
    rows, low, high = np.arange(len(pairs)), fisher_z(fit.low), fisher_z(fit.high)
    axes.hlines(rows, low, high, color=RED, alpha=0.4, linewidth=6, label=f"5% to 95% of {sampled}")
    axes.plot(fisher_z(fit.mean), rows, "o", color=RED, label="recovered")
    shown = [0, *low, *high]
    if posterior.even_design_correlation is not None:
        even = fisher_z(posterior.even_design_correlation)
        axes.plot(even, rows, "x", color="black", label="evenly spaced inputs")
        shown += list(even)
    axes.axvline(0, label="independent", **INDEPENDENT)
    marks = np.array([0.5, *(1 - 10.0 ** -np.arange(1, 8))])
    marks = np.concatenate([-marks[::-1], [0], marks])
    least, most = min(shown) - 0.6, max(shown) + 0.6
    axes.set_xticks(np.arctanh(marks), [f"{mark:.7g}".replace("-", "−") for mark in marks])
    axes.set_yticks(rows, [as_text(f"{names[i]}, {names[j]}") for i, j in pairs])
    axes.set(xlim=(least, most), ylim=(len(pairs) - 0.4, -0.6), xlabel="correlation of the fit")
    figure_legend(figure, axes)
    return figure


def against_sample_size(posterior: Posterior) -> Figure:
    """A figure of how each parameter's posterior mean and sd change with the sample size."""
    entries, names = posterior.sensitivity.points, posterior.parameters
    bars = posterior.provenance.settings.get("error_bars") or {}
    on_data = str(bars.get("describe")).lower() == "data"
    sizes = [entry.points for entry in entries]
    sd = posterior.sd
    shifts = (np.array([entry.mean for entry in entries]) - posterior.mean) / sd
    ratios = np.array([entry.sd for entry in entries]) / sd
    figure, (left, right) = new_figure(1, 2)
    for j, name in enumerate(names):
        style = SERIES[j % len(SERIES)] | {"marker": "osD^"[j // len(SERIES)]}
        left.plot(sizes, shifts[:, j], label=as_text(name), **style)
        right.plot(sizes, ratios[:, j], **style)
    left.set_ylabel("shift of the mean, in sd")
    right.set_ylabel("sd over the reported sd")
    for axes, middle, least in ((left, 0, 0.25), (right, 1, 0.15)):
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, middle - least), max(high, middle + least))
        axes.axhline(middle, color=GREY, linewidth=0.6)
        axes.set(xlabel="repeats at each input" if on_data else "points", xticks=sizes)
    figure_legend(figure, left, ncols=min(len(names), 7))
    return figure
