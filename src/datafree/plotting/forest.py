"""A forest plot: a row for each estimate, with its interval drawn and written out."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from datafree.plotting.style import (
    GREY,
    PAGE_INCHES,
    RED,
    as_text,
    new_figure,
    plain_log_ticks,
)
from datafree.support.arrays import Floats
from datafree.support.formatting import with_interval

ROW_INCHES = 0.19
MOST_ROWS = 160  # of studies: a forest plot with more is too long to read
LONGEST_LABEL = 48
LARGEST_SQUARE = 75  # in square points: that of the study with the most weight
DIGIT_POINTS = 4.9  # the width of a digit, to place a column of numbers
# In a meta-analysis, the axis ends this many times as far from the pool as most intervals do.
REACH = 3.0


class ForestRow(NamedTuple):
    """One labelled estimate of a forest plot.

    A `pool` is drawn as a diamond, and the `prediction` for a new study as a bar.
    """

    label: str
    interval: Floats  # the median, and the ends of the interval
    colour: str = RED
    weight: float | None = None  # a study's fraction of the pool
    role: Literal["estimate", "pool", "prediction"] = "estimate"


def pool_rows(pooled: Floats, prediction: Floats | None) -> list[ForestRow]:
    """The last rows of a meta-analysis's forest plot: its diamond, and any prediction interval."""
    new = [] if prediction is None else [ForestRow("a new study", prediction, role="prediction")]
    return [ForestRow("pooled", pooled, role="pool"), *new]


def _short(label: str) -> str:
    """A label on one line, shortened so that it leaves room for the plot."""
    text = " ".join(label.split())
    return as_text(text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 1]}…")


def _limits(rows: Sequence[ForestRow], table: Floats) -> Floats:
    """The ends of a forest plot's axis: all but a wild study's interval, and zero if it is near."""
    ends, is_study = table[:, 1:], np.array([row.weight is not None for row in rows])
    if is_study.any():
        centre = np.median(table[~is_study, 0])
        reach = REACH * np.quantile(np.abs(ends - centre).max(axis=1), 0.75)
        ends = np.where(is_study[:, None], ends.clip(centre - reach, centre + reach), ends)
    if np.abs(ends).min() < REACH * np.ptp(ends):
        ends = np.append(ends, 0)
    least, most = ends.min(), ends.max()
    return np.array([least, most]) + 0.04 * (most - least) * np.array([-1, 1])


def _draw_rows(axes: Any, rows: Sequence[ForestRow], table: Floats, limits: Floats) -> None:
    """Draw each row of `table` (rows, 3), with an arrow where its interval leaves the `limits`."""
    heights, colours = np.arange(len(rows)), np.array([row.colour for row in rows])
    plain = np.array([row.role == "estimate" for row in rows])
    weights = np.array([np.nan if row.weight is None else row.weight for row in rows])
    sizes = np.where(np.isnan(weights), 12, LARGEST_SQUARE * weights / np.fmax.reduce(weights))
    middle, low, high = table[plain].T
    axes.hlines(heights[plain], low, high, colors=colours[plain], linewidth=0.9)
    squares = {"s": sizes[plain], "c": colours[plain], "marker": "s", "linewidths": 0.5}
    axes.scatter(middle, heights[plain], zorder=3, **squares)
    for end, beyond, marker in zip(limits, (low < limits[0], high > limits[1]), "<>", strict=True):
        arrows = {"s": 14, "c": colours[plain][beyond], "marker": marker, "clip_on": False}
        axes.scatter(np.full(beyond.sum(), end), heights[plain][beyond], **arrows)
    for height in heights[~plain]:
        (middle, low, high), row = table[height], rows[height]
        if row.role == "pool":
            axes.axvline(middle, color=row.colour, linewidth=0.7, linestyle="--", zorder=1)
            corners = height + np.array([0, 0.42, 0, -0.42])
            axes.fill([low, middle, high, middle], corners, color=row.colour, linewidth=0.5)
        else:
            axes.hlines(height, low, high, colors=row.colour, linewidth=3, alpha=0.6)


def _numbers(rows: Sequence[ForestRow], as_ratios: bool) -> list[str]:
    """Each row's estimate and interval as text, with the same decimals so that they line up.

    Those are a pool's, or else enough for the narrowest interval, and at least two for a ratio.
    A far wider interval keeps its own.
    """
    ends = np.array([row.interval[1:] for row in rows])
    widths = np.ptp(np.exp(ends.clip(max=100)) if as_ratios else ends, axis=1)
    common = min(5 * widths.min(), 0.5 if as_ratios else widths.max() / 4)
    spread = next((np.ptp(row.interval) / 2 for row in rows if row.role == "pool"), common)
    return [
        with_interval(value, low, high, as_ratios, spread if high - low < 100 * spread else None)
        for value, low, high in (row.interval for row in rows)
    ]


def _write_column(axes: Any, texts: Sequence[str], title: str, start: float) -> float:
    """Write a column of numbers from `start` points right of the plot, and return where it ends."""
    end = start + DIGIT_POINTS * (2 + max(map(len, [title, *texts])))
    place = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points", "va": "center"}
    style = {"ha": "right", "fontsize": "small", "annotation_clip": False}
    for height, text in enumerate([title, *texts], start=-1):
        axes.annotate(text.replace("-", "−"), (1, height), (end, 0), **place, **style)
    return end


def forest(rows: Sequence[ForestRow], title: str, as_ratios: bool, coverage: str = "95%") -> Figure:
    """Draw a forest plot of the quantity `title`. With `as_ratios`, the rows are its logarithms.

    A study's square has the area of its weight.
    """
    figure, axes = new_figure(size=(PAGE_INCHES, 0.9 + ROW_INCHES * len(rows)))
    table = np.array([row.interval for row in rows])
    shown = np.exp if as_ratios else np.positive
    drawn = table.clip(-100, 100) if as_ratios else table
    limits = shown(_limits(rows, drawn))
    axes.axvline(shown(0.0), color=GREY, linewidth=0.7)
    _draw_rows(axes, rows, shown(drawn), limits)
    axes.set(xscale="log" if as_ratios else "linear", xlim=limits, ylim=(len(rows) - 0.4, -0.6))
    plain_log_ticks(axes.xaxis)
    axes.set_xlabel(as_text(f"{title}, with {coverage} interval"))
    axes.set_yticks(range(len(rows)), [_short(row.label) for row in rows])
    axes.tick_params(axis="y", length=0, pad=6)
    axes.spines["left"].set_visible(False)
    end = _write_column(axes, _numbers(rows, as_ratios), "", 0)
    if any(row.weight is not None for row in rows):
        weights = ["" if row.weight is None else f"{row.weight:.1%}" for row in rows]
        _write_column(axes, weights, "weight", end)
    return figure
