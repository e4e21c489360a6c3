"""One look for every figure. Each role has its own line style, so greyscale loses nothing."""

import math
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from datafree.support.arrays import Floats
from datafree.support.files import atomic

Style = dict[str, str | float]  # keyword arguments of Matplotlib

STYLE_FILE = Path(__file__).with_name("figures.mplstyle")
COLUMN_INCHES, PAGE_INCHES = 3.5, 7.0
MOST_PANELS, PANELS_ACROSS = 8, 3
RED, BLUE, GREY = "#D55E00", "#0072B2", "#8C8C8C"

REFERENCE: Style = {"color": "black", "linestyle": "-"}
POOLED: Style = {"color": RED, "linestyle": "--"}
INDEPENDENT: Style = {"color": BLUE, "linestyle": ":"}
SERIES: list[dict[str, Any]] = [
    {"color": color, "linestyle": dashes}
    for color, dashes in zip(
        (RED, BLUE, "#009E73", "#CC79A7", "#E69F00", "#5D3A9B"),
        ("--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)), (0, (1, 3))),
        strict=True,
    )
]
# For thousands of points: drawn as pixels, so that a PDF stays small.
CLOUD: dict[str, object] = {
    "marker": ".",
    "linestyle": "",
    "markeredgewidth": 0,
    "rasterized": True,
}


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, a column or a page wide. `options` go to `subplots`.

    It sets Matplotlib's style, so in a user's process call it within `style_context.drawing`.
    """
    matplotlib.style.use(STYLE_FILE)
    size = size or (COLUMN_INCHES if columns == 1 else PAGE_INCHES, 0.5 + 2.2 * rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def figure_legend(figure: Figure, axes: Any, **options: Any) -> None:
    """Give a figure one legend, from the labels in `axes`: by default in a row above it."""
    handles, labels = axes.get_legend_handles_labels()
    options.setdefault("loc", "outside upper center")
    options.setdefault("ncols", len(labels))
    figure.legend(handles, labels, **options)


def as_text(label: str) -> str:
    """Escape a user's label, so that Matplotlib does not read it as mathematics."""
    return label.replace("$", r"\$")


def save_figure(figure: Figure, *paths: Path) -> None:
    """Write the figure in the format of each suffix, with no date in it."""
    for path in paths:
        with atomic(path) as scratch:
            figure.savefig(
                scratch, metadata={"CreationDate": None} if path.suffix == ".pdf" else {}
            )
        figure.set_layout_engine(None)  # The first save has settled it.


def spans(values: Floats, factor: float) -> bool:
    """Whether the values are positive, and the largest exceeds `factor` times the smallest."""
    return bool(0 < factor * values.min() < values.max())


def _bend(x: Floats, y: Floats) -> float:
    """How far a curve is from straight, as a fraction of its range in y.

    This is its largest vertical distance from the line that joins its two ends.
    """
    return np.abs(y - np.interp(x, x[[0, -1]], y[[0, -1]])).max() / np.ptp(y)


def is_power_law(x: Floats, y: Floats) -> bool:
    """Whether a curve is clearly straighter on log-log axes, and so should be drawn on them.

    A curve over a short range does not count, since any such curve looks straight.
    """
    # Even steps from about zero leave most of a logarithmic axis to the first.
    if not (spans(x, 5) and spans(y, 1.01)) or spans(x[:2], 4):
        return False
    return _bend(np.log(x), np.log(y)) < min(0.02, _bend(x, y) / 2)


def set_scales(axes: Any, x: Floats, band: Floats, log_spaced: bool, relative: bool) -> None:
    """Make either axis logarithmic where that suits a band (3, points) along rising `x`.

    Both are so for a power law. Otherwise x is if it is `log_spaced`, and y is if the median spans
    a large factor. A smaller factor is enough if the errors are `relative`.
    """
    straightened = is_power_law(x, band[1])
    if straightened or log_spaced:
        axes.set_xscale("log")
    if band.min() > 0 and (straightened or spans(band[1], 8 if relative else 30)):
        axes.set_yscale("log")


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, unless they are too long to write out."""
    if axis.get_scale() != "log":
        return
    exponents = np.log10(axis.get_view_interval())
    if exponents.min() < -4 or exponents.max() > 6:
        return
    decades = np.ptp(exponents)
    locator = LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
    axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5]) if decades < 0.7 else locator)
    axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())


def new_panels(count: int, **options: Any) -> tuple[Figure, list[Any]]:
    """A figure with `count` panels in rows of up to `PANELS_ACROSS`, and a list of their axes."""
    across = min(count, PANELS_ACROSS)
    figure, grid = new_figure(math.ceil(count / across), across, squeeze=False, **options)
    for axes in grid.flat[count:]:
        axes.set_visible(False)
    return figure, list(grid.flat[:count])
