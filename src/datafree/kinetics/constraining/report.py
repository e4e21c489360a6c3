"""The report on a constrained mechanism: its sources, its rates, and each series against it."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from datafree.kinetics.constraining.results import ComparedSeries, Constrained, Z
from datafree.kinetics.propagation.results import (
    NO_BAND,
    OBSERVED,
    PredictedBand,
    PredictedState,
    ShownUnit,
)
from datafree.kinetics.propagation.simulation_cases import measured_labels
from datafree.kinetics.series_plots import (
    CONSTRAINED_BANDS,
    Panel,
    measurements_figure,
    parity_figure,
    regrouped,
)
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

PANELS_A_FIGURE, MOST_PANELS = 12, 96
LABEL_WIDTH = 44  # of a row's label, in characters
MOST_RATES, MOST_SOURCES = 15, 60
KINDS = {
    "ignition_delay": "ignition delays",
    "compression_delay": "compression delays",
    "flame_speed": "flame speeds",
    "mole_fraction": "mole fractions",
}


def _band(centre: float | None, sd: float | None, floor: float) -> PredictedBand:
    """The 90% band about a prediction whose ln(value + floor) has this sd. It ends at 0."""
    if centre is None or sd is None:
        return NO_BAND
    low, high = (centre + floor) * np.exp([-Z * sd, Z * sd]) - floor
    return NO_BAND.model_copy(update={"low": max(low, 0), "median": centre, "high": high})


def _panel(series: ComparedSeries) -> Panel:
    """A series and its predictions, in the records that the plots take."""
    states = []
    for point, bands in zip(series.points, series.comparisons, strict=True):
        optimised = bands.optimised
        if optimised is None and bands.posterior:
            optimised = bands.posterior / (bands.discrepancy_factor or 1)
        state = PredictedState(
            **measured_labels(series, point),
            original=None,
            published=optimised,
            rows_outside_range=[],
            prior=_band(bands.prior, bands.prior_sd, bands.floor),
            joint=_band(bands.posterior, bands.posterior_sd, bands.floor),
            independent=NO_BAND,
        )
        states.append(state)
    unit = ShownUnit.of(series.unit, OBSERVED[series.quantity].unit)
    return Panel(states, series.quantity, unit, ShownUnit.of(series.pressure_unit, "Pa"))


def panels_of(result: Constrained) -> list[Panel]:
    """The measurements and their predictions, arranged as the report draws them."""
    return regrouped([_panel(each) for each in result.series])


def _shortened(label: str) -> str:
    """Shorten a plot's long label by cutting out its middle, since its end tells rates apart."""
    if len(label) <= LABEL_WIDTH:
        return label
    start, end = label[: LABEL_WIDTH // 2], label[-LABEL_WIDTH // 2 :]
    return f"{start.rsplit(' ', 1)[0]} … {end.split(' ', 1)[-1]}"


def _ratio_figure(labels: list[str], across: str) -> tuple[Figure, Any]:
    """An empty forest plot: a labelled row for each interval, on a log axis about a ratio of 1."""
    figure, axes = new_figure(size=(PAGE_INCHES, 1.0 + 0.2 * len(labels)))
    axes.axvline(1, color="black", linewidth=0.5)
    axes.set_yticks(range(len(labels)), [as_text(_shortened(each)) for each in labels])
    axes.tick_params(axis="y", which="minor", left=False, right=False)
    axes.set(xscale="log", xlabel=across, ylim=(len(labels) - 0.4, -0.6))
    return figure, axes


def _sources_figure(result: Constrained) -> Figure:
    """The forest plot of each source's values divided by what the other sources predict."""
    sources = sorted(result.sources, key=lambda each: each.p_value)[:MOST_SOURCES]
    sources.sort(key=lambda each: each.ratio)
    across = "a source's values over what the others predict"
    is_mixed = len({each.kind for each in sources}) > 1
    labels = [f"{s.source}, {KINDS[s.kind]}" if is_mixed else s.source for s in sources]
    figure, axes = _ratio_figure(labels, across)
    low, high, ratios = np.transpose([(s.ratio_low, s.ratio_high, s.ratio) for s in sources])
    axes.hlines(range(len(low)), low, high, GREY, linewidth=5, alpha=0.45, label="expected, 90%")
    for disagrees, mark, label in ((False, "o", "agrees"), (True, "D", "disagrees")):
        if rows := [row for row, each in enumerate(sources) if each.disagrees == disagrees]:
            axes.plot(ratios[rows], rows, mark, color=RED if disagrees else BLUE, label=label)
    plain_log_ticks(axes.xaxis)
    figure_legend(figure, axes)
    return figure


def _rates_figure(result: Constrained) -> Figure:
    """The forest plot of the most changed rates, with their prior and constrained intervals."""
    rates = result.rates[:MOST_RATES]
    across = f"k over the prior's central k, at {result.reference_k:.0f} K"
    figure, axes = _ratio_figure([rate.reaction for rate in rates], across)
    factors, before, after = np.transpose([(r.factor, r.prior_sd, r.posterior_sd) for r in rates])
    rows = range(len(rates))
    ends = Z * np.array([[-1], [1]])
    axes.hlines(rows, *np.exp(ends * before), linewidth=7, alpha=0.45, **CONSTRAINED_BANDS["prior"])
    axes.hlines(rows, *factors * np.exp(ends * after), linewidth=2, **CONSTRAINED_BANDS["joint"])
    axes.plot(factors, rows, "o", color=RED, markersize=4)
    plain_log_ticks(axes.xaxis)
    figure_legend(figure, axes)
    return figure


def figures(result: Constrained, panels: list[Panel]) -> dict[str, Figure]:
    """The figures of a calibration's report, by name.

    They are `series_1` and so on, of the measurements on their bands. Where they apply, there are
    also `parity`, of measured against predicted; `rates`, of those that changed most; and
    `sources`, of each one's cross-validation. `panels` are from `panels_of`.
    """
    drawn = {}
    for number, start in enumerate(range(0, min(len(panels), MOST_PANELS), PANELS_A_FIGURE), 1):
        page = panels[start : start + PANELS_A_FIGURE]
        drawn[f"series_{number}"] = measurements_figure(page, CONSTRAINED_BANDS, result.discrepancy)
    if parity := parity_figure(panels):
        drawn["parity"] = parity
    if result.verdict == "consistent":
        drawn["rates"] = _rates_figure(result)
    if len(result.sources) > 1:
        drawn["sources"] = _sources_figure(result)
    return drawn


def write_report(path: Path, result: Constrained) -> None:
    """Write the HTML report on a calibration."""
    panels = panels_of(result)
    write_page(
        path,
        Path(__file__).with_name("constraint.html"),
        pictures={name: embedded(figure) for name, figure in figures(result, panels).items()},
        findings=result.findings,
        undrawn=max(len(panels) - MOST_PANELS, 0),
        kinds=KINDS,
        sensitive=sorted(result.rates, key=lambda rate: -abs(rate.sensitivity))[:MOST_RATES],
        **dict(result),
    )
