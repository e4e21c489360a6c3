"""One look for every figure. Each role has its own line style, so greyscale loses nothing."""

from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from datafree.support.files import atomic

STYLE_FILE = Path(__file__).with_name("figures.mplstyle")
COLUMN_INCHES, PAGE_INCHES = 3.5, 7.0
RED, BLUE, GREY = "#D55E00", "#0072B2", "#8C8C8C"

REFERENCE: dict[str, Any] = {"color": "black", "linestyle": "-"}
POOLED: dict[str, Any] = {"color": RED, "linestyle": "--"}
INDEPENDENT: dict[str, Any] = {"color": BLUE, "linestyle": ":"}
SERIES: list[dict[str, Any]] = [
    {"color": color, "linestyle": dashes}
    for color, dashes in zip(
        (RED, BLUE, "#009E73", "#CC79A7", "#E69F00", GREY),
        ("--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)), (0, (1, 3))),
        strict=True,
    )
]
# For thousands of points: drawn as pixels, so that a PDF stays small.
CLOUD: dict[str, Any] = {"marker": ".", "linestyle": "", "markeredgewidth": 0, "rasterized": True}


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, a column or a page wide. `options` go to `subplots`.

    It sets Matplotlib's style, so in a user's process call it within `easel.drawing`.
    """
    matplotlib.style.use(STYLE_FILE)
    size = size or (COLUMN_INCHES if columns == 1 else PAGE_INCHES, 0.5 + 2.2 * rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def figure_legend(figure: Figure, axes: Any, **options: Any) -> None:
    """One legend for the whole figure, from `axes`: in a row above it, unless `options` differ."""
    handles, labels = axes.get_legend_handles_labels()
    usual: dict[str, Any] = {"loc": "outside upper center", "ncols": len(labels)}
    figure.legend(handles, labels, **usual | options)


def as_text(label: str) -> str:
    """A user's words, kept from being read as mathematics."""
    return label.replace("$", r"\$")


def save_figure(figure: Figure, *paths: Path) -> None:
    """Write the figure in the format of each suffix, with no date in it."""
    for path in paths:
        with atomic(path) as scratch:
            figure.savefig(
                scratch, metadata={"CreationDate": None} if path.suffix == ".pdf" else {}
            )
        figure.set_layout_engine(None)  # The first save has settled it.


def plain_log_ticks(axis: Axis) -> None:
    decades = np.ptp(np.log10(axis.get_view_interval()))
    locator = LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
    axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5]) if decades < 0.7 else locator)
    axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
