"""Figs. 1 to 6: the data, the reference posterior and the surrogate."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.reproductions.paper.figures.common import (
    ACROSS,
    LABELS,
    Results,
    contours,
    delays,
    draw,
    limits,
    reference_marginals,
)
from datafree.results.style import CLOUD, GREY, PAGE_INCHES, POOLED, REFERENCE, new_figure

SHOWN_STEPS = 10_000


def synthetic_data(reference: Results) -> Figure:
    figure, axes = new_figure()
    delays(axes, reference)
    axes.legend()
    return figure


def reference_trace(reference: Results) -> Figure:
    figure, rows = new_figure(3, size=(PAGE_INCHES, 4.2), sharex=True)
    chain = reference["chain"][:SHOWN_STEPS]
    for axes, series, label in zip(rows, chain.T, (*LABELS, r"$\ln \sigma$"), strict=True):
        axes.plot(series, color="black", linewidth=0.35, rasterized=True)
        axes.axvspan(0, reference["burn_in"], color=GREY, alpha=0.15, linewidth=0)
        axes.set_ylabel(label.replace(" (", "\n("), fontsize=7.5)
    rows[-1].set(xlabel="step", xlim=(0, len(chain)))
    rows[0].set_title("burn-in", loc="left", color="0.35")
    figure.align_ylabels()
    return figure


def marginals(reference: Results) -> Figure:
    figure, pair = new_figure(1, 2)
    for axis, axes in enumerate(pair):
        samples = reference["chain"][reference["burn_in"] :, axis]
        axes.hist(samples, 60, limits(reference, axis), density=True, color="0.8", label="chain")
    reference_marginals(pair, reference)
    pair[0].legend(pair[0].get_legend_handles_labels()[0], ["adaptive chain", "quadrature"])
    return figure


def joint(reference: Results) -> Figure:
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 3.1))
    ridge, (ln_a, ln_e, _) = (
        reference["ridges"][0],
        reference["chain"][reference["burn_in"] :: 20].T,
    )
    for straight, axes in enumerate(pair):
        heights = ln_e - straight * np.interp(ln_a, ridge.along, ridge.crest)
        axes.plot(
            ln_a, heights, color="0.65", markersize=2, zorder=1, label="adaptive chain", **CLOUD
        )
        contours(
            axes,
            reference,
            reference["masses"][0],
            REFERENCE,
            "50%, 90% and 99% regions",
            bool(straight),
        )
        axes.set(xlabel=LABELS[0], ylabel=ACROSS if straight else LABELS[1])
    pair[0].legend(markerscale=3)
    return figure


def nominal_fit(reference: Results) -> Figure:
    figure, axes = new_figure()
    delays(axes, reference)
    axes.plot(
        reference["kelvin"], reference["fitted_s"], label="one-step, posterior mean", **POOLED
    )
    axes.legend()
    return figure


def surrogate_errors(test: Results) -> Figure:
    figure, pair = new_figure(1, 2)
    errors = np.abs(test["errors"])
    for axes, series, kind in zip(
        pair, (errors, errors / np.abs(test["exact"])), ("absolute", "relative"), strict=True
    ):
        axes.plot(series, color="black", markersize=1.5, **CLOUD)
        axes.set(
            yscale="log",
            xlabel="point of the test mesh",
            ylabel=kind + r" error in $\ln \tau$ ($\tau$ in s)",
        )
    return figure


FIGURES = {
    "fig01": synthetic_data,
    "fig02": reference_trace,
    "fig03": marginals,
    "fig04": joint,
    "fig05": nominal_fit,
    "fig06": surrogate_errors,
}


def run(settings: dict[str, Any], result_files: list[Path], picture_files: list[Path]) -> None:
    draw(FIGURES, result_files, picture_files)
