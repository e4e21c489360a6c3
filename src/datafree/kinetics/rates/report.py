"""The report on a table: its rows by status, each with its band on k(T)."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from datafree.kinetics.rates.outcome import STATUSES, RateRow, RecoveredFit
from datafree.kinetics.rates.results import read_results
from datafree.kinetics.rates.uncertainty import EA, LN_A, Arrhenius, RateUncertainty
from datafree.plotting.style import BLUE, GREY, RED, new_figure, plain_log_ticks
from datafree.results.page import embedded, write_page
from datafree.results.words import correlation_digits
from datafree.support.arrays import Floats

# The plotting area of a band, in pixels: thousands of these go in a page, so they are plain SVG.
WIDTH, HALF_HEIGHT, VERTICES = 180, 28, 25
NAMES = ("ln A", "n", "Ea")
MARKERS: dict[str, dict[str, str | int]] = {
    "consistent": {"marker": "o", "color": RED, "markersize": 3},
    "scale_error": {"marker": "^", "color": "black", "markerfacecolor": "none"},
}


def _factor(ln_factor: float) -> str:
    """Format an uncertainty factor on a rate coefficient for the report, given its logarithm.

    A factor near 1 shows two significant digits of its excess over 1, as 1.012 does. One above a
    million is shown as a power of ten.
    """
    if ln_factor > math.log(1e6):
        return f"1e{ln_factor / math.log(10):.0f}"
    if not ln_factor:
        return "1"
    decimals = 1 - math.floor(math.log10(max(math.expm1(ln_factor), 1e-12)))
    return f"{math.exp(ln_factor):.{max(decimals, 0)}f}"


class _Recovery(NamedTuple):
    """What the report says of a recovered fit."""

    correlation: str  # of ln A with Ea
    correlation_range: list[str]
    misses: list[tuple[str, float]]  # each fitted parameter's name, and the miss of its bar


def _recovery(joint: RecoveredFit) -> _Recovery:
    """What the report prints of an Arrhenius fit whose covariance was recovered.

    That is the correlation of ln A with Ea, its range over the designs, and the fraction by which
    each published bar is missed.
    """
    return _Recovery(
        correlation=correlation_digits(joint.correlation(LN_A, EA) or 0.0),
        correlation_range=[correlation_digits(end) for end in joint.correlation_range],
        misses=[(NAMES[i], miss) for i, miss in zip(joint.fit.fitted, joint.misses, strict=True)],
    )


class _Polygon(NamedTuple):
    """A band on k(T) as the points of an SVG polygon, with its least and greatest factor."""

    outline: str
    least: str
    most: str


class _BandDrawing(NamedTuple):
    """A row's joint and independent bands on k(T), drawn to one scale."""

    curve: Arrhenius
    top: str  # the uncertainty factor at the top of the drawing
    joint: _Polygon
    independent: _Polygon


def _polygon(ln_factor: Floats, top: float) -> _Polygon:
    """Build the SVG outline of a band on a rate coefficient, across its range of temperatures.

    The band is ±`ln_factor` in ln k, in a picture that reaches ±`top`. Its least and greatest
    uncertainty factors come with it, as text.
    """
    across = np.linspace(0, WIDTH, VERTICES)
    edge = HALF_HEIGHT * ln_factor / (top or 1.0)
    vertices = zip(np.r_[across, across[::-1]], np.r_[edge, -edge[::-1]], strict=True)
    outline = " ".join(f"{x:g},{y:.1f}" for x, y in vertices)
    return _Polygon(outline, _factor(ln_factor.min()), _factor(ln_factor.max()))


def _band(reported: RateUncertainty) -> _BandDrawing:
    """Build the report's drawing of one rate's band on k(T), with and without its correlations.

    Both are to one scale, to show what is lost by treating ln A, n and Ea as independent.
    """
    temperatures = reported.curve.temperatures_k(VERTICES)
    joint = reported.ln_factor(temperatures, "joint")
    independent = reported.ln_factor(temperatures, "independent")
    top = max(joint.max(), independent.max())
    return _BandDrawing(
        reported.curve, _factor(top), _polygon(joint, top), _polygon(independent, top)
    )


def _mid_range_widths(joint: RecoveredFit) -> list[float]:
    """The half-widths of an Arrhenius fit's band on ln k, in the middle of its range of T.

    The first treats the parameters as independent, and the second has their recovered correlations.
    """
    middle = joint.fit.middle_k
    return [joint.ln_factor(middle, name)[0] for name in ("independent", "joint")]


def overview(rows: list[RateRow]) -> Figure:
    """Plot how much the recovered correlations narrow the band on ln k of each Arrhenius fit.

    Each fit is a point: its band's half-width with the correlations, against that without them.
    """
    figure, axes = new_figure(size=(4.2, 3.3))
    for status, style in MARKERS.items():
        widths = [_mid_range_widths(r.joint) for r in rows if r.joint and r.status == status]
        if widths:
            label = f"{status.replace('_', ' ')} ({len(widths)})"
            axes.loglog(*np.transpose(widths), ls="", markeredgewidth=0.6, label=label, **style)
    ends = np.array(axes.get_xlim())
    axes.plot(ends, ends, color=GREY, linewidth=0.8, label="equal", zorder=0)
    axes.plot(ends, ends / 10, ":", color=GREY, label="ten times narrower", zorder=0)
    axes.set(
        xlim=ends,
        xlabel="half-width of the band on ln $k$, independent",
        ylabel="half-width of the band on ln $k$, joint",
    )
    plain_log_ticks(axes.xaxis)
    plain_log_ticks(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def write_report(results_file: Path, report_file: Path) -> None:
    """Write the HTML report on the results in a `rates.json`."""
    results = read_results(results_file)
    rows = results.rows
    write_page(
        report_file,
        Path(__file__).with_name("rates.html"),
        table=Path(results.provenance["settings"]["table"]).name,
        groups={status: [row for row in rows if row.status == status] for status in STATUSES},
        sigmas=sorted({row.reported.sigmas for row in rows if row.reported}),
        unread_columns=results.unread_columns,
        overview=embedded(overview(rows)) if any(row.joint for row in rows) else None,
        band_of=_band,
        recovery_of=_recovery,
        drawing={"width": WIDTH, "half": HALF_HEIGHT, "joint": RED, "independent": BLUE},
        provenance=results.provenance,
    )
