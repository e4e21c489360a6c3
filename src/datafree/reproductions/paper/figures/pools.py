"""Figs. 12 to 17: the pooled posteriors."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.reproductions.paper.figures.common import (
    ACROSS,
    LABELS,
    Drawings,
    Results,
    contours,
    draw,
    reference_marginals,
)
from datafree.results.style import (
    CLOUD,
    PAGE_INCHES,
    POOLED,
    RED,
    REFERENCE,
    SERIES,
    figure_legend,
    new_figure,
)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def growing_segment(reference: Results, pools: Results) -> Figure:
    figure, grid = new_figure(2, 3, (PAGE_INCHES, 4.8), sharex=True, sharey=True)
    for axes, (length, pool) in zip(grid.flat, pools["segments"].items(), strict=False):
        contours(axes, reference, reference["masses"][0], REFERENCE, "reference", True)
        contours(axes, reference, pool["masses"], POOLED, "pooled", True)
        axes.set_title(_counted(length, "data set"))
    for axes in grid.flat[len(pools["segments"]) :]:
        axes.set_visible(False)
    figure_legend(figure, grid[0, 0])
    figure.supxlabel(LABELS[0], fontsize="medium")
    figure.supylabel(ACROSS, fontsize="medium")
    return figure


def all_chains(reference: Results, pools: Results) -> Figure:
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 3.1))
    count = max(pools["chains"])
    for straight, axes in enumerate(pair):
        contours(
            axes,
            reference,
            reference["masses"][0],
            REFERENCE,
            "reference",
            bool(straight),
        )
        label = f"pool of {_counted(count, 'chain')}"
        contours(axes, reference, pools["chains"][count]["masses"], POOLED, label, bool(straight))
        axes.set(xlabel=LABELS[0], ylabel=ACROSS if straight else LABELS[1])
    pair[0].legend(
        title="50%, 90% and 99% regions", alignment="left", title_fontsize=7.5, loc="upper left"
    )
    return figure


def _marginals(reference: Results, curves: list[tuple[Results, Results]]) -> Figure:
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 2.9))
    reference_marginals(pair, reference)
    for axis, axes in enumerate(pair):
        for pool, style in curves:
            axes.plot(reference["ridges"][axis].along, pool["marginals"][axis], **style)
        axes.set_ylim(0, 1.08 * max(line.get_ydata().max() for line in axes.lines))
    handles, labels = pair[0].get_legend_handles_labels()
    figure.legend(
        handles,
        labels,
        loc="outside upper center",
        ncols=min(len(labels), 4 if len(labels) > 6 else 6),
    )
    return figure


def _by_size(reference: Results, pools: dict[int, Results], noun: str) -> Figure:
    styled = zip(pools.items(), SERIES, strict=False)
    return _marginals(
        reference,
        [(pool, style | {"label": _counted(size, noun)}) for (size, pool), style in styled],
    )


def segment_marginals(reference: Results, pools: Results) -> Figure:
    return _by_size(reference, pools["segments"], "data set")


def chain_marginals(reference: Results, pools: Results) -> Figure:
    style = {"color": "0.65", "linewidth": 0.5}
    curves = [
        (pool, style | {"label": "" if index else "each chain's pool"})
        for index, pool in pools["single_chains"].items()
    ]
    return _marginals(reference, curves)


def growing_marginals(reference: Results, pools: Results) -> Figure:
    return _by_size(reference, pools["chains"], "chain")


def convergence(table: Results) -> Figure:
    figure, axes = new_figure(size=(3.5, 3.0))
    shown = slice(len(table["sizes"]) > 1, None)
    sizes, samples, means = (
        table["sizes"][shown],
        table["samples"][0, shown],
        table["means"][0, shown],
    )
    spread = sizes[:, None] * np.exp(np.linspace(-0.1, 0.1, samples.shape[1]))
    axes.plot(
        spread.ravel(), samples.ravel(), color="0.6", markersize=1.5, label="permutations", **CLOUD
    )
    axes.plot(sizes, means, "o-", color=RED, label="mean")
    axes.plot(sizes, means[0] * sizes[0] / sizes, ":", color="black", label=r"$\propto 1/k$")
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="chains pooled, $k$",
        ylabel=r"$D_k = D_\mathrm{KL}(p_{k/2} \Vert p_k)$",
    )
    axes.set_xticks(sizes, sizes)
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    legend: Any = figure.legend(
        loc="outside upper center", ncols=3, columnspacing=1, handlelength=1.5
    )
    legend.legend_handles[0].set_markersize(6)
    return figure


FIGURES: Drawings = {
    "fig12": growing_segment,
    "fig13": all_chains,
    "fig14": segment_marginals,
    "fig15": chain_marginals,
    "fig16": growing_marginals,
    "fig17": convergence,
}


def run(settings: dict[str, Any], result_files: list[Path], picture_files: list[Path]) -> None:
    draw(FIGURES, result_files, picture_files)
