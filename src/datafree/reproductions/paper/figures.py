"""The paper's 17 figures. Each takes the results that `plans.FIGURES` lists for it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.style import (
    BLUE,
    CLOUD,
    GREY,
    PAGE_INCHES,
    POOLED,
    RED,
    REFERENCE,
    SERIES,
    Style,
    figure_legend,
    new_figure,
)
from datafree.reproductions.paper.chemistry import SurrogateErrors
from datafree.reproductions.paper.convergence import DivergenceTable
from datafree.reproductions.paper.pools import GriddedPool, GrowingPools, ThinnedPaths
from datafree.reproductions.paper.reference import ReferencePosterior
from datafree.support.arrays import Floats
from datafree.support.moments import enclosed

LABELS = (r"$\ln A$ ($A$ in cm$^3$ mol$^{-1}$ s$^{-1}$)", r"$\ln E$ ($E$ in cal mol$^{-1}$)")
ACROSS = r"$\ln E$ less the ridge's crest"
TEMPERATURE, DELAY = r"initial temperature $T^o$ (K)", r"ignition delay $\tau$ (s)"
REGIONS = (0.5, 0.9, 0.99)
# How many standard deviations of the reference an axis shows on each side.
SHOWN = 5.0


def limits(reference: ReferencePosterior, axis: int) -> tuple[float, float]:
    """The range that a figure shows of ln A (`axis` 0) or of ln E (1)."""
    mean, sd = reference.summary["mean"][axis], reference.summary["sd"][axis]
    return mean - SHOWN * sd, mean + SHOWN * sd


def contours(
    axes: Any,
    reference: ReferencePosterior,
    masses: Floats | None,
    style: Style,
    label: str,
    straight: bool = False,
) -> None:
    """Draw the 50%, 90% and 99% credible regions of a posterior of (ln A, ln E).

    `masses` are its probabilities on the grid of `reference`, the posterior given the data. With
    `straight`, ln E is measured from the crest of the ridge, so that the ridge's width shows.
    """
    assert masses is not None
    ridge = reference.ridges[0]
    ln_a, ln_e = ridge.theta
    heights = ln_e - ridge.crest[:, None] if straight else ln_e
    looks = {"colors": style["color"], "linestyles": [style["linestyle"]]}
    axes.contour(
        ln_a, heights, enclosed(masses), REGIONS, linewidths=0.9 if straight else 0.55, **looks
    )
    axes.plot([], [], label=label, **style)
    axes.set(
        xlim=limits(reference, 0),
        ylim=(0.65 * ridge.across[[0, -1]]) if straight else limits(reference, 1),
    )


def reference_marginals(pair: Any, reference: ReferencePosterior) -> None:
    """Draw the marginal densities of ln A and ln E given the data, one on each of two axes."""
    for axis, (axes, ridge) in enumerate(zip(pair, reference.ridges, strict=True)):
        density = ridge.marginal(reference.masses[axis])
        axes.plot(ridge.along, density, label="reference", zorder=3, **REFERENCE)
        axes.set(xlim=limits(reference, axis), xlabel=LABELS[axis], ylabel="probability density")
        axes.set_ylim(0, 1.25 * density.max())


def delays(axes: Any, reference: ReferencePosterior) -> None:
    """Draw the detailed model's ignition delays and the synthetic data."""
    kelvin = reference.data.kelvin
    axes.plot(kelvin, reference.data.detailed_s, label="detailed model", **REFERENCE)
    axes.plot(
        kelvin,
        reference.data.measured_s,
        "o",
        color="black",
        mfc="white",
        label="synthetic data",
        zorder=4,
    )
    axes.set(yscale="log", xlabel=TEMPERATURE, ylabel=DELAY)


SHOWN_STEPS = 10_000


def synthetic_data(reference: ReferencePosterior) -> Figure:
    """Fig. 1: the detailed model's ignition delays, and the noisy data."""
    figure, axes = new_figure()
    delays(axes, reference)
    axes.legend()
    return figure


def reference_trace(reference: ReferencePosterior) -> Figure:
    """Fig. 2: the first steps of the chain that samples the reference posterior."""
    figure, rows = new_figure(3, size=(PAGE_INCHES, 4.2), sharex=True)
    chain = reference.chain[:SHOWN_STEPS]
    for axes, series, label in zip(rows, chain.T, (*LABELS, r"$\ln \sigma$"), strict=True):
        axes.plot(series, color="black", linewidth=0.35, rasterized=True)
        axes.axvspan(0, reference.burn_in, color=GREY, alpha=0.15, linewidth=0)
        axes.set_ylabel(label.replace(" (", "\n("), fontsize=7.5)
    rows[-1].set(xlabel="step", xlim=(0, len(chain)))
    rows[0].set_title("burn-in", loc="left", color="0.35")
    figure.align_ylabels()
    return figure


def marginals(reference: ReferencePosterior) -> Figure:
    """Fig. 3: the marginal posteriors of ln A and ln E given the data, by MCMC and quadrature."""
    figure, pair = new_figure(1, 2)
    for axis, axes in enumerate(pair):
        samples = reference.chain[reference.burn_in :, axis]
        axes.hist(samples, 60, limits(reference, axis), density=True, color="0.8", label="chain")
    reference_marginals(pair, reference)
    pair[0].legend(pair[0].get_legend_handles_labels()[0], ["adaptive chain", "quadrature"])
    return figure


def joint(reference: ReferencePosterior) -> Figure:
    """Fig. 4: the joint posterior of ln A and ln E given the data.

    The second panel measures ln E from the crest of the ridge, so that the ridge's width shows.
    """
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 3.1))
    ridge = reference.ridges[0]
    ln_a, ln_e, _ = reference.chain[reference.burn_in :: 20].T
    for axes, straight in zip(pair, (False, True), strict=True):
        heights = ln_e - np.interp(ln_a, ridge.along, ridge.crest) if straight else ln_e
        axes.plot(
            ln_a, heights, color="0.65", markersize=2, zorder=1, label="adaptive chain", **CLOUD
        )
        contours(
            axes, reference, reference.masses[0], REFERENCE, "50%, 90% and 99% regions", straight
        )
        axes.set(xlabel=LABELS[0], ylabel=ACROSS if straight else LABELS[1])
    pair[0].legend(markerscale=3)
    return figure


def nominal_fit(reference: ReferencePosterior) -> Figure:
    """Fig. 5: the one-step model at the posterior mean, over the detailed model and the data."""
    figure, axes = new_figure()
    delays(axes, reference)
    axes.plot(reference.data.kelvin, reference.fitted_s, label="one-step, posterior mean", **POOLED)
    axes.legend()
    return figure


def surrogate_errors(test: SurrogateErrors) -> Figure:
    """Fig. 6: the surrogate's absolute and relative error at each point of the test mesh."""
    figure, pair = new_figure(1, 2)
    errors = np.abs(test.errors)
    for axes, series, kind in zip(
        pair, (errors, errors / np.abs(test.exact)), ("absolute", "relative"), strict=True
    ):
        axes.plot(series, color="black", markersize=1.5, **CLOUD)
        axes.set(
            yscale="log",
            xlabel="point of the test mesh",
            ylabel=kind + r" error in $\ln \tau$ ($\tau$ in s)",
        )
    return figure


SAND = "#f0a06a"


def one_path(reference: ReferencePosterior, paths: ThinnedPaths) -> Figure:
    """Fig. 7: trace plots of one chain over data sets: its noise level, delays and temperatures."""
    figure, rows = new_figure(3, size=(PAGE_INCHES, 5.2), sharex=True, height_ratios=(1, 2, 2))
    first = paths.first
    thin = {"linewidth": 0.5, "rasterized": True}
    rows[0].plot(first["trace"][:, 0], color="black", **thin)
    rows[1].plot(first["y"], **thin)
    rows[2].plot(first["x"][:, :, 0], **thin)
    rows[0].set_ylabel(r"$\ln \sigma_d$")
    rows[1].set(ylabel=DELAY, yscale="log")
    rows[2].set(ylabel=TEMPERATURE, xlabel="step", xlim=(0, len(first["y"])))
    figure.align_ylabels()
    return figure


def _cloud(
    reference: ReferencePosterior, kelvin: np.ndarray, delays_s: np.ndarray, label: str
) -> Figure:
    """Plot the points of many hypothetical data sets, over the detailed model and the real data."""
    figure, axes = new_figure()
    axes.plot(kelvin.ravel(), delays_s.ravel(), color=SAND, markersize=1, label=label, **CLOUD)
    delays(axes, reference)
    axes.legend().legend_handles[0].set_markersize(6)
    return figure


def one_chain_data(reference: ReferencePosterior, paths: ThinnedPaths) -> Figure:
    """Fig. 8: the hypothetical data sets that the first chain visited, with the real data."""
    return _cloud(reference, paths.first["x"], paths.first["y"], "one outer chain")


def all_chains_data(reference: ReferencePosterior, paths: ThinnedPaths) -> Figure:
    """Fig. 10: the hypothetical data sets of all chains after burn-in, with the real data."""
    return _cloud(reference, paths.kelvin, paths.delays_s, f"{len(paths.kelvin)} outer chains")


def weights(reference: ReferencePosterior, paths: ThinnedPaths) -> Figure:
    """Fig. 9: a trace plot, for all chains, of the log weight of each step's data set.

    The weight (Eq. 14) measures how well a data set reproduces the published summaries.
    """
    figure, axes = new_figure(size=(PAGE_INCHES, 2.7))
    steps, values = paths.weight_steps, paths.log_weights
    axes.plot(np.tile(steps, len(values)), values.ravel(), color="0.6", markersize=1.2, **CLOUD)
    axes.plot(
        steps, np.median(values, axis=0), color="black", linewidth=0.6, label="median of the chains"
    )
    axes.axvline(paths.burn_in, color=RED, linestyle="--", label="end of burn-in")
    axes.set(xlabel="step", ylabel=r"$\ln w_\delta$ (Eq. 14)", xlim=(0, steps[-1] + 1))
    axes.set_ylim(1.5 * np.quantile(values, 0.005), 0)
    figure_legend(figure, axes)
    return figure


def summaries(reference: ReferencePosterior, paths: ThinnedPaths) -> Figure:
    """Fig. 11: how well the sampled data sets reproduce the published means and quantiles.

    Those of each data posterior in the chains' last steps are dots, and the published are lines.
    """
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 3.0))
    values = paths.summaries
    steps = np.tile(paths.last_steps, len(values))
    kinds = (("mean", GREY), ("lower quantile", BLUE), ("upper quantile", RED))
    for axis, axes in enumerate(pair):
        for row, (label, color) in enumerate(kinds, start=3 * axis):
            axes.plot(
                steps, values[:, :, row].ravel(), color=color, alpha=0.35, markersize=1, **CLOUD
            )
            axes.axhline(paths.published[row], zorder=3, **REFERENCE)
            axes.annotate(
                label.replace(" ", "\n"),
                (1.01, paths.published[row]),
                xycoords=("axes fraction", "data"),
                va="center",
                fontsize=7.5,
            )
        axes.set(xlabel="step", ylabel=LABELS[axis], xlim=(steps[0] - 1, steps[-1]))
    return figure


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def growing_segment(reference: ReferencePosterior, pools: GrowingPools) -> Figure:
    """Fig. 12: how the pool changes as it takes in more of one chain's data sets.

    Each panel has one pool's contours, and those of `reference`, the posterior given the data.
    """
    figure, grid = new_figure(2, 3, (PAGE_INCHES, 4.8), sharex=True, sharey=True)
    for axes, (length, pool) in zip(grid.flat, pools.segments.items(), strict=False):
        contours(axes, reference, reference.masses[0], REFERENCE, "reference", straight=True)
        contours(axes, reference, pool.masses, POOLED, "pooled", straight=True)
        axes.set_title(_counted(length, "data set"))
    for axes in grid.flat[len(pools.segments) :]:
        axes.set_visible(False)
    figure_legend(figure, grid[0, 0])
    figure.supxlabel(LABELS[0], fontsize="medium")
    figure.supylabel(ACROSS, fontsize="medium")
    return figure


def all_chains(reference: ReferencePosterior, pools: GrowingPools) -> Figure:
    """Fig. 13: contours of the pool of all chains, and of the posterior given the real data."""
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 3.1))
    count = max(pools.chains)
    for axes, straight in zip(pair, (False, True), strict=True):
        contours(axes, reference, reference.masses[0], REFERENCE, "reference", straight)
        label = f"pool of {_counted(count, 'chain')}"
        contours(axes, reference, pools.chains[count].masses, POOLED, label, straight)
        axes.set(xlabel=LABELS[0], ylabel=ACROSS if straight else LABELS[1])
    pair[0].legend(
        title="50%, 90% and 99% regions", alignment="left", title_fontsize=7.5, loc="upper left"
    )
    return figure


def _marginals(reference: ReferencePosterior, curves: list[tuple[GriddedPool, Style]]) -> Figure:
    """Plot some pools' marginal densities of ln A and ln E, with those given the real data.

    `curves` pairs each pool with its line style.
    """
    figure, pair = new_figure(1, 2, (PAGE_INCHES, 2.9))
    reference_marginals(pair, reference)
    for axis, axes in enumerate(pair):
        for pool, style in curves:
            axes.plot(reference.ridges[axis].along, pool.marginals[axis], **style)
        axes.set_ylim(0, 1.08 * max(line.get_ydata().max() for line in axes.lines))
    _, labels = pair[0].get_legend_handles_labels()
    figure_legend(figure, pair[0], ncols=4 if len(labels) > 6 else len(labels))
    return figure


def _by_size(reference: ReferencePosterior, pools: dict[int, GriddedPool], noun: str) -> Figure:
    """Plot the marginal densities of ln A and ln E for pools of several sizes, to compare them.

    `pools` is keyed by size, and `noun` says for the legend what is counted: data sets or chains.
    """
    styled = zip(pools.items(), SERIES, strict=False)
    return _marginals(
        reference,
        [(pool, style | {"label": _counted(size, noun)}) for (size, pool), style in styled],
    )


def segment_marginals(reference: ReferencePosterior, pools: GrowingPools) -> Figure:
    """Fig. 14: the marginals of the pools of ever more data sets of one chain."""
    return _by_size(reference, pools.segments, "data set")


def chain_marginals(reference: ReferencePosterior, pools: GrowingPools) -> Figure:
    """Fig. 15: the marginals of each chain's own pool."""
    style: Style = {"color": "0.65", "linewidth": 0.5}
    curves = [
        (pool, style | {"label": "" if index else "each chain's pool"})
        for index, pool in pools.single_chains.items()
    ]
    return _marginals(reference, curves)


def growing_marginals(reference: ReferencePosterior, pools: GrowingPools) -> Figure:
    """Fig. 16: the marginals of the pools of ever more chains."""
    return _by_size(reference, pools.chains, "chain")


def convergence(table: DivergenceTable) -> Figure:
    """Fig. 17: the divergence between pools of k/2 and k chains, against k."""
    figure, axes = new_figure(size=(3.5, 3.0))
    # D_1 compares the halves of one chain, so it is shown only if there is nothing else.
    shown = slice(1 if len(table.sizes) > 1 else 0, None)
    sizes, samples, means = (
        table.sizes[shown],
        table.samples[0, shown],
        table.means[0, shown],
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
