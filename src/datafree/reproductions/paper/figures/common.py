"""What the paper's figures share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from datafree.reproductions.paper.ridge import Ridge
from datafree.results.style import REFERENCE, save_figure
from datafree.support.arrays import Floats
from datafree.support.files import load
from datafree.support.moments import enclosed

Results = dict[str, Any]
Drawings = Mapping[str, Callable[..., Figure]]

LABELS = (r"$\ln A$ ($A$ in cm$^3$ mol$^{-1}$ s$^{-1}$)", r"$\ln E$ ($E$ in cal mol$^{-1}$)")
ACROSS = r"$\ln E$ less the ridge's crest"
TEMPERATURE, DELAY = r"initial temperature $T^o$ (K)", r"ignition delay $\tau$ (s)"
REGIONS = (0.5, 0.9, 0.99)
# How many standard deviations of the reference an axis shows on each side.
SHOWN = 5.0


def draw(figures: Drawings, result_files: list[Path], picture_files: list[Path]) -> None:
    """Draw the figure that the pictures are named after."""
    save_figure(figures[picture_files[0].stem](*map(load, result_files)), *picture_files)


def limits(reference: Results, axis: int) -> tuple[float, float]:
    mean, sd = (reference["summary"][key][axis] for key in ("mean", "sd"))
    return mean - SHOWN * sd, mean + SHOWN * sd


def contours(
    axes: Any,
    reference: Results,
    masses: Floats,
    style: Results,
    label: str,
    straight: bool = False,
) -> None:
    """The credible regions. `straight` takes out the ridge's slope, so that its width shows."""
    ridge: Ridge = reference["ridges"][0]
    ln_a, ln_e = ridge.theta
    heights = ln_e - ridge.crest[:, None] * straight
    looks = {"colors": style["color"], "linestyles": [style["linestyle"]]}
    axes.contour(
        ln_a, heights, enclosed(masses), REGIONS, linewidths=0.9 if straight else 0.55, **looks
    )
    axes.plot([], [], label=label, **style)
    axes.set(
        xlim=limits(reference, 0),
        ylim=(0.65 * ridge.across[[0, -1]]) if straight else limits(reference, 1),
    )


def reference_marginals(pair: Any, reference: Results) -> None:
    for axis, (axes, ridge) in enumerate(zip(pair, reference["ridges"], strict=True)):
        density = ridge.marginal(reference["masses"][axis])
        axes.plot(ridge.along, density, label="reference", zorder=3, **REFERENCE)
        axes.set(xlim=limits(reference, axis), xlabel=LABELS[axis], ylabel="probability density")
        axes.set_ylim(0, 1.25 * density.max())


def delays(axes: Any, reference: Results) -> None:
    """The detailed model and the synthetic data."""
    kelvin = reference["kelvin"]
    axes.plot(kelvin, reference["detailed_s"], label="detailed model", **REFERENCE)
    axes.plot(
        kelvin,
        reference["measured_s"],
        "o",
        color="black",
        mfc="white",
        label="synthetic data",
        zorder=4,
    )
    axes.set(yscale="log", xlabel=TEMPERATURE, ylabel=DELAY)
