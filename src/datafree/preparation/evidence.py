"""All that a study knows, gathered from its file and tables and checked as a whole."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.statistics import SD
from datafree.preparation.summaries import published_summaries
from datafree.samplers.gauge import Summary
from datafree.samplers.layout import Layout
from datafree.study.counts import MOST_POINTS, Counts, stratify
from datafree.study.measurements import Bar, Points, input_names, read_bars, read_points
from datafree.study.schema import Input, Study

Kind = Literal["summaries", "repeats", "imputation"]

# What is presumed where a study leaves `points` out. The paper suggests the first.
UNKNOWN_POINTS = (5, 50)
UNKNOWN_REPEATS = (3, 10)


@dataclass(frozen=True)
class Evidence:
    study: Study
    kind: Kind
    layout: Layout
    bars: list[Bar]
    surviving: Points
    summaries: list[Summary]
    counts: dict[int, float]  # the strata of `points`, with their weights
    notes: list[str]

    @property
    def bar_inputs(self) -> Floats:
        return np.array([bar.x for bar in self.bars]).reshape(-1, len(self.layout.names))

    def repeats(self, count: int) -> np.ndarray:
        return np.array([bar.repeats or count for bar in self.bars])

    def points(self, count: int) -> int:
        return int(self.repeats(count).sum()) if self.kind == "repeats" else count

    def missing_settings(self, count: int) -> Floats:
        """(missing points, inputs): the published settings that no surviving point accounts for."""
        known, fixed = self.layout.known(count), ~self.layout.free
        missing = np.ones(count, bool)
        for x in self.surviving.x:
            matches = np.flatnonzero(missing & np.isclose(known, x, 1e-6, 0)[:, fixed].all(axis=1))
            if not len(matches):
                raise self.study.error("data", f"the point at {x} is not among the inputs' values")
            missing[matches[0]] = False
        return known[missing]


def _kind(study: Study) -> Kind:
    with_bars = [name for name, entry in study.fitted.items() if entry.bars]
    valued = [name for name, entry in study.fitted.items() if entry.value or entry.quantiles]
    if study.error_bars and study.error_bars.describe == "data":
        if valued:
            cause = "bars on the data determine the fit; give a `guess` only, or `fixed: true`"
            raise study.error(f"parameters.{valued[0]}", cause)
        if study.data:
            raise study.error("data", "put surviving points in the bars' table, with repeats of 1")
        return "repeats"
    if study.error_bars:
        return "summaries"
    if study.data and not valued:
        return "imputation"
    if not with_bars:
        raise study.error("parameters", "none has a bar, so nothing says how noisy the data were")
    for name in study.fitted:
        if name not in valued:
            cause = "has only a guess, and nothing else in the study locates it; give its value"
            raise study.error(f"parameters.{name}", cause)
    return "summaries"


def _layout(study: Study, names: list[str], kind: Kind, bars: list[Bar]) -> Layout:
    entries = [study.inputs.get(name, Input()) for name in names]
    table = np.array([bar.x for bar in bars])
    if kind == "repeats":
        entries = [Input.model_construct(values=list(column)) for column in table.T]
    lengths = {len(entry.values) for entry in entries if entry.values} - {1}
    if len(lengths) > 1:
        raise study.error("inputs", f"the lists of values differ in length: {sorted(lengths)}")
    settings = np.full((max(lengths, default=1), len(names)), np.nan)
    spans = []
    for j, entry in enumerate(entries):
        settings[:, j] = entry.values or np.nan
        span = entry.range or entry.values or table[:, j]
        spans.append((min(span), max(span)))
    low, high = np.array(spans, float).T
    log_spaced = np.array([entry.spacing == "log" for entry in entries])
    return Layout(names, low, high, log_spaced, np.isnan(settings[0]), settings)


def _repeat_counts(study: Study, bars: list[Bar], notes: list[str]) -> dict[int, float]:
    p = len(study.fitted)
    if bars[0].repeats:
        if study.points:
            raise study.error("points", "the table has a `repeats` column; give one or the other")
        total, probabilities = sum(bar.repeats or 0 for bar in bars), {0: 1.0}
    else:
        counts = study.points or Counts.model_validate(UNKNOWN_REPEATS)
        if not study.points:
            notes.append(
                "The repeats at each input were not given, and were presumed to be"
                " {} to {}.".format(*UNKNOWN_REPEATS)
            )
        if counts.least == 1:
            raise study.error("points", "a bar on data needs at least 2 repeats at its input")
        probabilities = {n: mass for n, mass in counts.probabilities().items() if n > 1}
        total = min(probabilities) * len(bars)
        if max(probabilities) * len(bars) > MOST_POINTS:
            raise study.error("points", f"the table would stand for over {MOST_POINTS} points")
    if total <= p:
        raise study.error("points", f"{total} points are no more than the {p} parameters")
    return stratify(probabilities, 0.0)


def _point_counts(
    study: Study, kind: Kind, layout: Layout, surviving: int, has_sd: bool, notes: list[str]
) -> dict[int, float]:
    p, settings = len(study.fitted), len(layout.settings)
    # An sd needs three degrees of freedom, and matching summaries needs more free points than p.
    least = max(p + 3 * has_sd, p + 1, surviving + (p + 1 if kind == "summaries" else 1))
    counts = study.points
    if counts is None and settings > 1:
        counts = Counts.model_validate(settings)
    elif counts is None:
        low = max(UNKNOWN_POINTS[0], p + 3, least)
        counts = Counts.model_validate([low, max(UNKNOWN_POINTS[1], 2 * low)])
        notes.append(
            f"The number of points was not given, and was presumed to be {low} to"
            f" {max(counts.probabilities())}."
        )
    field = "points" if study.points else "inputs"
    if counts.least is not None and counts.least <= p:
        raise study.error(
            field,
            f"{counts.least} points are no more than the {p} parameters, so a fit has no error",
        )
    stated = counts.probabilities()
    multiples = {n: mass for n, mass in stated.items() if n % settings == 0}
    if not multiples:
        raise study.error(field, f"is not a multiple of the {settings} values under `inputs`")
    possible = {n: mass for n, mass in multiples.items() if n >= least}
    if not possible:
        if kind == "imputation":
            cause = f"counts the surviving points too, so it must exceed {surviving}"
        elif max(multiples) < p + 3 * has_sd:
            cause = f"a posterior has no sd with fewer than {p + 3} points; give its quantiles"
        else:
            cause = (
                f"with summaries, at least {p + 1} points must be missing beside the {surviving}"
                " that survive; with fewer, leave the summaries out to impute them"
            )
        raise study.error(field, cause)
    if sum(possible.values()) < 0.99 * sum(multiples.values()):
        notes.append(f"Counts below {least} cannot give what was published, and were left out.")
    return stratify(possible, p + 2.0)


def gather(study: Study) -> Evidence:
    names, kind = input_names(study), _kind(study)
    bars = read_bars(study, names) if study.error_bars else []
    surviving, notes = read_points(study, names), list[str]()
    layout, summaries = _layout(study, names, kind, bars), published_summaries(study, bars, names)
    p = len(study.fitted)

    for x in surviving.x:
        if ((x < layout.low) | (x > layout.high))[layout.free].any():
            raise study.error("data", f"the point at {x} lies outside the inputs' range")
    if kind == "imputation" and len(surviving.y) <= p:
        raise study.error("data", f"{len(surviving.y)} points are no more than the {p} parameters")
    unvalued = sum(not (entry.value or entry.quantiles) for entry in study.fitted.values())
    if bars and (distinct := len({bar.x for bar in bars})) < unvalued:
        cause = f"rows at {distinct} of the inputs cannot determine {unvalued} parameters"
        raise study.error("error_bars", cause)
    if study.paper.burn_in is not None and study.paper.burn_in > study.length - 4:
        raise study.error("paper.burn_in", "leaves no steps to keep")
    if kind == "repeats":
        counts = _repeat_counts(study, bars, notes)
        if study.error_bars and not study.error_bars.bars:
            notes.append(
                "Each bar was read as the scatter of the repeats. If it is the"
                " error of their mean, set `bars: mean`."
            )
    else:
        has_sd = any(row.kind == SD for row in summaries)
        counts = _point_counts(study, kind, layout, len(surviving.y), has_sd, notes)
    return Evidence(study, kind, layout, bars, surviving, summaries, counts, notes)
