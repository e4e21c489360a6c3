"""The plots that `constrain` and `propagate` share: series on their bands, and a parity plot."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from datafree.kinetics.propagation.discrepancy import Discrepancy
from datafree.kinetics.propagation.results import OBSERVED, PredictedState, ShownUnit
from datafree.plotting.style import (
    BLUE,
    GREY,
    PAGE_INCHES,
    PANELS_ACROSS,
    RED,
    Style,
    as_text,
    new_panels,
    plain_log_ticks,
)
from datafree.support.arrays import Floats

TITLE_WIDTH = 30  # in characters
# A condition varies if its range is more than this fraction of its mean.
VARIED_TEMPERATURE, VARIED = 0.01, 0.05
# Predictions that zigzag by steps of this relative size depend on more than their abscissa.
LEAST_STEP, MOST_TURNS = 0.1, 2
FEWEST_TIMES = 3  # of a profile that gets a panel of its own
PPM = ShownUnit("ppm", 1e-6)
Styles = dict[str, Style]  # by fields of `PredictedState`
CONSTRAINED_BANDS: Styles = {
    "prior": {"label": "prior, 90%", "color": GREY},
    "joint": {"label": "constrained, 90%", "color": RED},
}
CENTRES: Styles = {
    "published": {"label": "central rates", "color": RED},
    "prior.median": {"label": "prior median", "color": GREY, "ls": ":"},
    "joint.median": {"label": "constrained median", "color": RED},
}
RATES_ALONE: Style = {"label": "constrained rates alone", "color": BLUE, "ls": "--"}
MEASURED: Styles = {
    "measured": {"label": "measured", "marker": "o", "mfc": "white", "mew": 0.7},
    "correlated": {"label": "published correlation", "marker": "x"},
}


def column(states: Sequence[PredictedState], name: str) -> Floats:
    """One field, such as `joint.low`, of each prediction as an array, with NaN where it is None."""
    return np.array([attrgetter(name)(state) for state in states], dtype=float)


def _span(values: Floats, digits: int) -> str:
    """The range of some values as text, such as `10–70`, or their one value."""
    ends = (float(f"{end:.{digits}g}") for end in (values.min(), values.max()))
    return "–".join(dict.fromkeys(f"{end:g}" for end in ends))


@dataclass(frozen=True)
class Condition:
    """One condition of a panel's points, as a horizontal axis and as a part of the title."""

    values: Floats
    label: str
    text: str = ""
    least_spread: float = VARIED

    @property
    def variation(self) -> float:
        """How far the condition varies: from 0, to 1 if that is enough for a horizontal axis."""
        return min(np.ptp(self.values) / (self.values.mean() or 1) / self.least_spread, 1)


@dataclass(frozen=True)
class Panel:
    """Predictions of one observable that are drawn together, with the units to show them in."""

    states: list[PredictedState]
    observable: str
    unit: ShownUnit
    pressure_unit: ShownUnit

    def __getitem__(self, name: str) -> Floats:
        """One field of each prediction, such as `joint.low`, in the panel's unit."""
        return column(self.states, name) / self.shown_unit.si

    @property
    def shown_unit(self) -> ShownUnit:
        """The unit of the vertical axis. Plain mole fractions that are all below 1% are in ppm."""
        is_trace = all((each.measured or each.published or 0) < 0.01 for each in self.states)
        return PPM if is_trace and not self.unit.name else self.unit

    @property
    def label(self) -> str:
        """The observable's name and unit for an axis, with its species if there is only one."""
        species = {each.species for each in self.states}
        name = species.pop() if len(species) == 1 else ""
        label = f"{name or ''} {OBSERVED[self.observable].title.lower()}".strip()
        return as_text(f"{label} ({self.shown_unit.name})" if self.shown_unit.name else label)

    def _conditions(self) -> Iterator[Condition]:
        """Yield each condition that all the points have, the likeliest horizontal axis first.

        The temperature and the pressure of a compression machine are those of the compressed gas.
        """
        states, first = self.states, self.states[0]
        sub = "$_c$" if first.compressed_k else ""
        ratios = column(states, "equivalence_ratio")
        ratio = Condition(ratios, "equivalence ratio", f"φ = {_span(ratios, 3)}")
        if self.observable == "flame_speed" or np.ptp(ratios):
            yield ratio
        kelvin = np.array([each.compressed_k or each.temperature_k for each in states])
        is_delay = self.observable == "ignition_delay"
        x, label = (1000 / kelvin, f"1000 K / T{sub}") if is_delay else (kelvin, f"T{sub} (K)")
        yield Condition(x, label, f"{_span(kelvin.round(), 5)} K", VARIED_TEMPERATURE)
        for name, label in (("time_s", "time"), ("residence_time_s", "residence time")):
            seconds = column(states, name)
            unit, si = ("µs", 1e-6) if seconds.max() < 2e-3 else ("ms", 1e-3)
            yield Condition(seconds / si, f"{label} ({unit})", f"{_span(seconds / si, 3)} {unit}")
        mixtures = [
            dict(re.findall(r"(\S+): ([^,]+)", s.mixture or "")) for s in states if s.series
        ]
        fractions = {
            name: np.array([each.get(name, 0) for each in mixtures], dtype=float)
            for mixture in mixtures
            for name in mixture
        }
        for name in sorted(fractions, key=lambda x: fractions[x].min() / (fractions[x].max() or 1)):
            yield Condition(fractions[name], as_text(f"initial mole fraction of {name}"))
        unit, si = self.pressure_unit
        pressures = np.array([each.compressed_pa or each.pressure_pa for each in states]) / si
        yield Condition(pressures, f"p{sub} ({unit})", f"p{sub} = {_span(pressures, 3)} {unit}")
        yield ratio

    def abscissa(self) -> tuple[Floats, str, str]:
        """The values and the label of the horizontal axis, and the other conditions as a title.

        The axis is the first condition that varies. The title always has the pressure.
        """
        known = {each.label: each for each in self._conditions() if np.isfinite(each.values).all()}
        axis = max(known.values(), key=attrgetter("variation"))
        others = (each.text for each in known.values() if each is not axis or each.text[:1] == "p")
        return axis.values, axis.label, ", ".join(filter(None, others))


def _family(state: PredictedState) -> tuple[object, ...]:
    """What the points of one curve share, if a source gives each of them as a series of its own.

    Flames at several φ share their species, T and p. Compressions share their mixture and, to
    within a factor of √2, their compressed pressure.
    """
    if state.compressed_pa:
        step = round(2 * np.log2(state.compressed_pa / 1e6))
        return state.source, state.mixture, state.species, state.time_s, step
    species = frozenset(re.findall(r"(\S+): ", state.mixture or ""))
    return state.source, species, round(state.temperature_k, -1), f"{state.pressure_pa:.2g}"


def regrouped(all_series: list[Panel]) -> list[Panel]:
    """Arrange series of measurements into panels that can each be drawn against one condition.

    Series with one φ or one compressed temperature are gathered with the rest of their `_family`,
    unless they have more points than it. A series of several profiles in time is split into them.
    """
    families, times = defaultdict(set), defaultdict(set)
    for state in (state for series in all_series for state in series.states):
        if place := state.compressed_k or state.equivalence_ratio:
            families[_family(state)].add(place)
        times[state.source, state.series, state.temperature_k].add(state.time_s)
    panels: dict[object, Panel] = {}
    for index, series in enumerate(all_series):
        places = {each.compressed_k or each.equivalence_ratio for each in series.states}
        for state in series.states:
            key: object = index
            if len(places) == 1 and len(families[_family(state)]) >= max(len(series.states), 2):
                key = series.observable, _family(state)
            elif len(times[state.source, state.series, state.temperature_k]) >= FEWEST_TIMES:
                key = index, state.temperature_k
            panels.setdefault(key, replace(series, states=[])).states.append(state)
    return list(panels.values())


def _is_curve(x: Floats, y: Floats) -> bool:
    """Whether a line may join predictions `y` at rising `x`: none failed, and none zigzag."""
    steps = np.diff(y)
    rises = steps[abs(steps) > LEAST_STEP * y[1:]] > 0
    return bool(np.ptp(x) and np.isfinite(y).all() and np.diff(rises).sum() <= MOST_TURNS)


def draw_panel(axes: Any, panel: Panel, bands: Styles, lines: Styles, over: Any = 1.0) -> None:
    """Draw a panel's bands, central `lines` and measurements, all divided by `over`.

    Predictions that do not form a curve are drawn as a bar at each point.
    """
    x, across, title = panel.abscissa()
    order = np.argsort(x, kind="stable")
    is_curve = _is_curve(x[order], panel["joint.median"][order])
    for name, style in bands.items():
        low, high = ((panel[f"{name}.{end}"] / over)[order] for end in ("low", "high"))
        if is_curve:
            axes.fill_between(x[order], low, high, alpha=0.35, linewidth=0, **style)
        else:
            axes.vlines(x[order], low, high, alpha=0.35, linewidth=6, **style)
    for name, style in lines.items():
        shown = style if is_curve else {"marker": "_", "ms": 6} | style | {"ls": ""}
        axes.plot(x[order], (panel[name] / over)[order], **shown)
    for name, style in MEASURED.items():
        if np.isfinite(panel[name]).any():
            sds = panel["measured_sd"]
            axes.errorbar(x, panel[name], sds, color="black", ls="", ms=3, lw=0.7, **style)
    axes.set(xlabel=across, ylabel=panel.label, title=title)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))


def with_legend(figure: Figure) -> Figure:
    """Add one legend above the figure, with each label of its panels once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = 3 if figure.get_figwidth() > PAGE_INCHES / 2 else 2
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)
    return figure


def _centres(panel: Panel) -> Styles:
    """The styles of a panel's central predictions: the prior and the constrained, or the one."""
    names = ["prior.median", "joint.median"] if panel.states[0].prior else ["published"]
    return {name: CENTRES[name] for name in names}


def _new_grid(count: int) -> tuple[Figure, list[Any]]:
    """An empty figure with `count` nearly square panels."""
    rows, columns = -(-count // PANELS_ACROSS), min(count, PANELS_ACROSS)
    width = PAGE_INCHES * (columns + 1) / (PANELS_ACROSS + 1)
    return new_panels(count, size=(width, 0.5 + rows * (2.2 if rows > 1 else 2.5)))


def _heading(states: list[PredictedState]) -> str:
    """The top of a panel's title: its source, and its one series or else its one mixture."""
    source, name = states[0].source or "", states[0].series or ""
    if len({each.series for each in states}) > 1:
        name = (states[0].mixture or "") if states[0].compressed_k else ""
    # The vertical axis says what is observed.
    name = name.removeprefix(source).removesuffix(f"; {states[0].species or 'flame speed'}")
    texts = (text.replace("_", " ").strip(" ,") for text in (source, name))
    lines = (fill(text, TITLE_WIDTH, max_lines=2, placeholder="…") for text in texts if text)
    return as_text("\n".join(lines))


def measurements_figure(
    panels: list[Panel], bands: Styles, discrepancy: Discrepancy | None
) -> Figure:
    """The figure of measurements with their stated errors, on their bands and central curves.

    If a `discrepancy` is reported, the constrained rates' values are drawn without it too.
    """
    figure, grid = _new_grid(len(panels))
    alone = {"published": RATES_ALONE} if discrepancy and discrepancy.reported else {}
    for axes, panel in zip(grid, panels, strict=True):
        lines = _centres(panel) | alone
        draw_panel(axes, panel, bands, lines)
        axes.set_title(f"{_heading(panel.states)}\n{axes.get_title()}", size=7)
        # Near an explosion limit the prior's band would dwarf all else, so it sets no limits.
        shown = np.hstack([panel[name] for name in (*MEASURED, *lines, "joint.low", "joint.high")])
        least, most = np.nanmin(shown), np.nanmax(shown)
        if panel.observable == "ignition_delay":
            axes.set(yscale="log", ylim=(least / 2, most * 2))
            plain_log_ticks(axes.yaxis)
        elif axes.dataLim.y1 > 2 * most > 0:
            axes.set_ylim(-0.05 * most, 1.5 * most)
    return with_legend(figure)


def parity_figure(panels: list[Panel]) -> Figure | None:
    """The figure of every measured value against its prediction, with a panel for each observable.

    A published correlation has no measured values, so there may be no figure. Mole fractions are on
    axes that turn linear near 0, since a measured one may be 0.
    """
    pooled: dict[str, Panel] = {}
    for panel in panels:
        if states := [each for each in panel.states if each.measured is not None]:
            pooled.setdefault(panel.observable, replace(panel, states=[])).states.extend(states)
    if not pooled:
        return None
    figure, grid = _new_grid(len(pooled))
    for axes, panel in zip(grid, pooled.values(), strict=True):
        measured, centres = panel["measured"], _centres(panel)
        for name, style in centres.items():
            is_prior = name == "prior.median"
            marks = {"marker": "o", "ls": "", "ms": 2.5, "lw": 0.5, "mew": 0.5}
            sds, filled = (None, "none") if is_prior else (panel["measured_sd"], "full")
            axes.errorbar(panel[name], measured, sds, fillstyle=filled, **style | marks)
        shown = np.hstack([measured, *(panel[name] for name in centres)])
        ends = np.nanmin(shown) / 1.5, np.nanmax(shown) * 1.5
        linear = {"linthresh": 10 ** np.ceil(np.log10(ends[1] or 1) - 4), "linscale": 1.5}
        scale, options = ("symlog", linear) if panel.observable == "mole_fraction" else ("log", {})
        axes.set_xscale(scale, **options)
        axes.set_yscale(scale, **options)
        axes.plot(ends, ends, color="black", linewidth=0.6, label="1:1")
        axes.set(xlim=ends, ylim=ends, xlabel="predicted", ylabel="measured", box_aspect=1)
        axes.set_title(panel.label)
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)
            if scale == "log" and ends[1] > 100 * ends[0]:
                axis.set_major_locator(LogLocator())
            elif ends[1] < 5 * ends[0]:
                axis.set_major_locator(MaxNLocator(4))
    return with_legend(figure)
