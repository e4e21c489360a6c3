"""The report on a table: its rows by status, each with its band on k(T)."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.kinetics.rates.outcome import STATUSES, RateRow, RecoveredFit
from datafree.kinetics.rates.results import read_results
from datafree.kinetics.rates.uncertainty import ASSUMPTIONS, EA, LN_A, RateUncertainty
from datafree.results.page import embedded, write_page
from datafree.results.style import BLUE, GREY, RED, new_figure, plain_log_ticks
from datafree.results.words import correlation_digits

# The plotting area of a band, in pixels: thousands of these go in a page, so they are plain SVG.
WIDTH, HALF_HEIGHT, VERTICES = 180, 28, 25
NAMES = ("ln A", "n", "Ea")
MARKERS: dict[str, dict[str, Any]] = {
    "consistent": {"marker": "o", "color": RED, "markersize": 3},
    "scale_error": {"marker": "^", "color": "black", "markerfacecolor": "none"},
}


def _factor(ln_factor: float) -> str:
    """With two digits of its distance from 1 where it is near, and as a power where it is vast."""
    if ln_factor > math.log(1e6):
        return f"1e{ln_factor / math.log(10):.0f}"
    if not ln_factor:
        return "1"
    decimals = 1 - math.floor(math.log10(max(math.expm1(ln_factor), 1e-12)))
    return f"{math.exp(ln_factor):.{max(decimals, 0)}f}"


def _recovery(joint: RecoveredFit) -> dict[str, Any]:
    return {
        "correlation": correlation_digits(joint.correlation(LN_A, EA) or 0.0),
        "correlation_range": [correlation_digits(end) for end in joint.correlation_range],
        "misses": [
            (NAMES[i], miss) for i, miss in zip(joint.fit.fitted, joint.misses, strict=True)
        ],
    }


def _band(reported: RateUncertainty) -> dict[str, Any]:
    temperatures = reported.curve.temperatures_k(VERTICES)
    ln_factors = {name: reported.ln_factor(temperatures, name) for name in ASSUMPTIONS}
    top = max(each.max() for each in ln_factors.values())
    across = np.linspace(0, WIDTH, VERTICES)
    band: dict[str, Any] = {"curve": reported.curve, "top": _factor(top)}
    for name, ln_factor in ln_factors.items():
        edge = HALF_HEIGHT * ln_factor / (top or 1.0)
        outline = zip(np.r_[across, across[::-1]], np.r_[edge, -edge[::-1]], strict=True)
        band[name] = {
            "outline": " ".join(f"{x:g},{y:.1f}" for x, y in outline),
            "least": _factor(ln_factor.min()),
            "most": _factor(ln_factor.max()),
        }
    return band


def _mid_range_widths(joint: RecoveredFit) -> list[float]:
    middle = joint.fit.middle_k
    return [joint.ln_factor(middle, name)[0] for name in ("independent", "joint")]


def overview(rows: list[RateRow]) -> Figure:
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
