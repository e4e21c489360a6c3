"""Figs. 7 to 11: the outer chains."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.reproductions.paper.figures.common import (
    DELAY,
    LABELS,
    TEMPERATURE,
    Results,
    delays,
    draw,
)
from datafree.results.style import BLUE, CLOUD, GREY, PAGE_INCHES, RED, REFERENCE, new_figure

SAND = "#f0a06a"


def one_path(reference: Results, paths: Results) -> Figure:
    figure, rows = new_figure(3, size=(PAGE_INCHES, 5.2), sharex=True, height_ratios=(1, 2, 2))
    first, thin = paths["first"], {"linewidth": 0.5, "rasterized": True}
    rows[0].plot(first["trace"][:, 0], color="black", **thin)
    rows[1].plot(first["y"], **thin)
    rows[2].plot(first["x"][:, :, 0], **thin)
    rows[0].set_ylabel(r"$\ln \sigma_d$")
    rows[1].set(ylabel=DELAY, yscale="log")
    rows[2].set(ylabel=TEMPERATURE, xlabel="step", xlim=(0, len(first["y"])))
    figure.align_ylabels()
    return figure


def _cloud(reference: Results, kelvin: np.ndarray, delays_s: np.ndarray, label: str) -> Figure:
    figure, axes = new_figure()
    axes.plot(kelvin.ravel(), delays_s.ravel(), color=SAND, markersize=1, label=label, **CLOUD)
    delays(axes, reference)
    axes.legend().legend_handles[0].set_markersize(6)
    return figure


def one_chain_data(reference: Results, paths: Results) -> Figure:
    return _cloud(reference, paths["first"]["x"], paths["first"]["y"], "one outer chain")


def all_chains_data(reference: Results, paths: Results) -> Figure:
    return _cloud(
        reference, paths["kelvin"], paths["delays_s"], f"{len(paths['kelvin'])} outer chains"
    )


def weights(reference: Results, paths: Results) -> Figure:
    figure, axes = new_figure(size=(PAGE_INCHES, 2.7))
    steps, values = paths["weight_steps"], paths["log_weights"]
    axes.plot(np.tile(steps, len(values)), values.ravel(), color="0.6", markersize=1.2, **CLOUD)
    axes.plot(
        steps, np.median(values, axis=0), color="black", linewidth=0.6, label="median of the chains"
    )
    axes.axvline(paths["burn_in"], color=RED, linestyle="--", label="end of burn-in")
    axes.set(xlabel="step", ylabel=r"$\ln w_\delta$ (Eq. 14)", xlim=(0, steps[-1] + 1))
    axes.set_ylim(1.5 * np.quantile(values, 0.005), 0)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def summaries(reference: Results, paths: Results) -> Figure:
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 3.0))
    values = paths["summaries"]
    steps = np.tile(paths["last_steps"], len(values))
    kinds = (("mean", GREY), ("lower quantile", BLUE), ("upper quantile", RED))
    for axis, axes in enumerate(pair):
        for row, (label, color) in enumerate(kinds, start=3 * axis):
            axes.plot(
                steps, values[:, :, row].ravel(), color=color, alpha=0.35, markersize=1, **CLOUD
            )
            axes.axhline(paths["published"][row], zorder=3, **REFERENCE)
            axes.annotate(
                label.replace(" ", "\n"),
                (1.01, paths["published"][row]),
                xycoords=("axes fraction", "data"),
                va="center",
                fontsize=7.5,
            )
        axes.set(xlabel="step", ylabel=LABELS[axis], xlim=(steps[0] - 1, steps[-1]))
    return figure


FIGURES = {
    "fig07": one_path,
    "fig08": one_chain_data,
    "fig09": weights,
    "fig10": all_chains_data,
    "fig11": summaries,
}


def run(settings: dict[str, Any], result_files: list[Path], picture_files: list[Path]) -> None:
    draw(FIGURES, result_files, picture_files)
