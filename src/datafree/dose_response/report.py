"""The report on a dose-response meta-analysis: its figures, its tables and its page."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from datafree.dose_response import words
from datafree.dose_response.outputs import REPORT
from datafree.dose_response.results import Curve, MetaResult, PooledStudy
from datafree.plotting.forest import MOST_ROWS, ForestRow, forest, pool_rows
from datafree.plotting.style import (
    BLUE,
    GREY,
    PAGE_INCHES,
    RED,
    as_text,
    figure_legend,
    new_figure,
    plain_log_ticks,
)
from datafree.results.page import embedded, write_page
from datafree.support.arrays import Floats
from datafree.support.formatting import with_interval

LARGEST_CIRCLE = 140  # in square points: that of the most precise category
CROWD = 100  # more circles than this are drawn fainter, so that the curve shows
TABULATED_DOSES = 8
FLAG = "†"


def _foremost(
    studies: list[PooledStudy], merit: Callable[[PooledStudy], float]
) -> list[PooledStudy]:
    """The studies in their order, or if a forest plot has no room, those of the most `merit`."""
    kept = {each.id for each in sorted(studies, key=merit)[-MOST_ROWS:]}
    return [each for each in studies if each.id in kept]


def _ratios(logarithms: Floats) -> Floats:
    """The exponentials of log ratios, kept within what an axis can show."""
    return np.exp(logarithms.clip(-100, 100))


def _label(study: PooledStudy) -> str:
    """A study's name in a figure, with a mark if it has a note."""
    return f"{FLAG} {study.label}" if study.notes else study.label


def _forest_of_trends(result: MetaResult) -> Figure:
    """A forest plot of each study's trend, with its weight, the pool and the prediction."""
    rows = [
        ForestRow(_label(each), each.trend.interval * result.per, "black", each.weight)
        for each in _foremost(result.used, lambda each: each.weight)
        if each.trend
    ]
    found = result.heterogeneity
    prediction = found.prediction.interval * result.per if found else None
    rows += pool_rows(result.trend.interval * result.per, prediction)
    return forest(rows, f"ratio for each {words.step(result)}", as_ratios=True)


def _leaving_out(result: MetaResult) -> Figure:
    """A forest plot of the pooled trend without each study in turn."""

    def shift(study: PooledStudy) -> float:
        """How far leaving the study out moves the pooled trend."""
        return abs(study.without.mean - result.trend.mean).item() if study.without else 0.0

    rows = [
        ForestRow(f"without {each.label}", each.without.interval * result.per, "black")
        for each in _foremost(result.used, shift)
        if each.without
    ]
    rows.append(ForestRow("all studies", result.trend.interval * result.per, role="pool"))
    return forest(rows, f"pooled ratio for each {words.step(result)}", as_ratios=True)


def _curve_figure(result: MetaResult, curve: Curve) -> Figure:
    """The pooled spline with its band and the straight line, over every study's categories.

    A study's ratios are against its own reference, so that is put on the curve.
    """
    figure, axes = new_figure(size=(0.85 * PAGE_INCHES, 3.8))
    middle, low, high = _ratios(curve.interval)
    doses = np.concatenate([each.doses for each in result.used])
    precisions = np.concatenate([1 / np.diag(each.covariance) for each in result.used])
    starts = [np.interp(each.reference_dose, curve.doses, curve.mean) for each in result.used]
    logs = [start + each.log_ratios for start, each in zip(starts, result.used, strict=True)]
    circles = {"facecolors": "none", "edgecolors": "0.35", "linewidths": 0.6}
    circles["alpha"] = min(1.0, (CROWD / len(doses)) ** 0.5)
    sizes = 2 + LARGEST_CIRCLE * precisions / precisions.max()
    axes.axhline(1, color=GREY, linewidth=0.7)
    axes.scatter(doses, _ratios(np.concatenate(logs)), sizes, label="categories", **circles)
    band = {"color": RED, "alpha": 0.25, "linewidth": 0, "label": "95% band"}
    axes.plot(curve.doses, middle, color=RED, linewidth=1.6, label="spline")
    axes.fill_between(curve.doses, low, high, **band)
    line = _ratios(result.trend.mean * (curve.doses - curve.doses[0]))
    axes.plot(curve.doses, line, color=BLUE, linestyle="--", label="straight line")
    axes.set(xlabel=as_text(result.columns["dose"]), yscale="log")
    axes.set_ylabel(f"ratio against a dose of {curve.doses[0]:.4g}")
    plain_log_ticks(axes.yaxis)
    figure_legend(figure, axes)
    return figure


def draw_figures(result: MetaResult) -> dict[str, Figure]:
    """Draw the figures of a meta-analysis's report, by name."""
    drawn = {"forest": _forest_of_trends(result)}
    if result.curve:
        drawn["curve"] = _curve_figure(result, result.curve)
    if result.heterogeneity:
        drawn["leaving_out"] = _leaving_out(result)
    return drawn


def _curve_cells(curve: Curve) -> list[list[str]]:
    """A table of the pooled curve's ratio at some round doses."""
    doses = MaxNLocator(TABULATED_DOSES, steps=[1, 2, 5]).tick_values(*curve.doses[[0, -1]])
    doses = doses[(curve.doses[0] < doses) & (doses <= curve.doses[-1])]
    ends = np.transpose([np.interp(doses, curve.doses, row) for row in curve.interval])
    rows = [
        [f"{dose:g}", with_interval(value, low, high, as_ratio=True)]
        for dose, (value, low, high) in zip(doses, ends, strict=True)
    ]
    return [["dose", "ratio (95% interval)"], [f"{curve.doses[0]:.4g}", "reference"], *rows]


def _study_cells(result: MetaResult) -> list[list[str]]:
    """A table of the studies as they were read, each with its own trend and its weight."""
    rows = [["study", "type", "counts", "doses", "reference", "ratio (95% interval)", "weight"]]
    for each in result.studies.values():
        if each.trend is None:
            rows.append([_label(each), *"––––", "left out", "–"])
            continue
        doses = ", ".join(f"{dose:.4g}" for dose in each.doses)
        counts = "complete" if each.has_counts else "incomplete"
        read = [each.type or "–", counts, doses, f"{each.reference_dose:.4g}"]
        rows.append(
            [_label(each), *read, words.ratio(each.trend, result.per), f"{each.weight:.1%}"]
        )
    return rows


def write_report(result: MetaResult, folder: Path) -> None:
    """Write the report on a meta-analysis to `folder`, with its figures embedded."""
    write_page(
        folder / REPORT,
        Path(__file__).with_name("meta.html"),
        result=result,
        provenance=result.provenance,
        pictures={name: embedded(figure) for name, figure in draw_figures(result).items()},
        curve_cells=result.curve and _curve_cells(result.curve),
        study_cells=_study_cells(result),
        most_rows=MOST_ROWS,
        words=words,
    )
