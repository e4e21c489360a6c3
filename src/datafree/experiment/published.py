"""From the keys of a study and the rows of its table to a list of `Summary`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from datafree.experiment.layout import Layout
from datafree.experiment.summaries import (
    Average,
    Correlation,
    Estimate,
    FitBar,
    FitValue,
    Mean,
    Quantile,
    ResidualSd,
    RSquared,
    Sd,
    StandardDeviation,
    Statistic,
)
from datafree.study import parameters
from datafree.study.measurements import Bar
from datafree.study.parameters import logarithm
from datafree.study.printed import Coverage, Printed
from datafree.study.schema import ExperimentSpec


def _of_entry(
    name: str, quantity: int, entry: parameters.Estimate, bayesian: bool
) -> Iterator[Estimate]:
    conditional = getattr(entry, "conditional", False)

    def row(kind: type[Estimate], label: str, number: Printed, **own: Any) -> Estimate:
        number = logarithm(number) if entry.factor else number
        own |= {"quantity": quantity, "in_logarithm": bool(entry.factor)}
        own |= {"conditional": conditional and label != "value"}
        return kind(name, label, number.value, number.rounding, **own)

    bars = [
        row(
            FitBar,
            label,
            bar,
            coverage=entry.coverage,
            share_below=0.1 if bar.starts_a_decade else 1.0,
        )
        for label in ("standard_error", "plus_minus", "factor")
        if (bar := getattr(entry, label))
    ]
    bars += [row(Sd, "sd", entry.sd)] if entry.sd else []
    levels = dict(sorted(entry.quantiles.items()))
    if entry.interval and entry.coverage:
        tail = (1 - entry.coverage.probability) / 2
        levels = dict(zip((tail, 1 - tail), entry.interval, strict=True))
    bars += [row(Quantile, f"quantile {level:g}", at, level=level) for level, at in levels.items()]
    if entry.value:
        is_mean = entry.sd or entry.quantiles or (bayesian and not entry.bars)
        value = row(Mean if is_mean else FitValue, "value", entry.value)
        places = [bar.rounding for bar in bars if not entry.has_percentage_bar]
        if entry.value.hides_zeros and min(places, default=math.inf) < 0.99 * value.rounding:
            value = replace(value, rounding=min(places), has_presumed_zeros=True)
        yield value
    yield from bars


def _of_row(
    bar: Bar, quantity: int, inputs: list[str], coverage: Coverage, on_data: bool
) -> Iterator[Estimate]:
    at = ", ".join(f"{name} = {x:g}" for name, x in zip(inputs, bar.x, strict=True))
    factor, skewed = bar.form == "factor", bar.form == "asymmetric"
    y, low, high = (logarithm(n) if factor else n for n in (bar.y, bar.low, bar.high))

    def row(
        kind: type[Estimate], label: str, value: float, rounding: float, **own: Any
    ) -> Estimate:
        own |= {"quantity": quantity, "in_logarithm": factor}
        return kind(f"row {bar.line} ({at})", label, value, rounding, **own)

    yield row(Quantile if skewed else Mean, "y", y.value, y.rounding)
    if on_data:
        if bar.repeats != 1:
            yield row(Sd, bar.form, low.value, low.rounding)
    elif coverage.sigmas and not skewed:
        sigmas = coverage.sigmas
        yield row(Sd, bar.form, low.value / sigmas, low.rounding / sigmas, sigmas=sigmas)
    else:
        tail = (1 - coverage.probability) / 2
        yield row(Quantile, "lower end", y.value - low.value, low.rounding, level=tail)
        yield row(Quantile, "upper end", y.value + high.value, high.rounding, level=1 - tail)


def estimates(study: ExperimentSpec, bars: list[Bar], inputs: list[str]) -> list[Estimate]:
    """The quantities are the parameters, then the derived ones, then the table's rows."""
    entries: dict[str, parameters.Estimate] = {**study.fitted, **study.derived}
    bayesian = bool(bars) or any(entry.sd or entry.quantiles for entry in entries.values())
    rows = [
        row
        for quantity, (name, entry) in enumerate(entries.items())
        for row in _of_entry(name, quantity, entry, bayesian)
    ]
    if spec := study.error_bars:
        for quantity, bar in enumerate(bars, start=len(entries)):
            rows += _of_row(bar, quantity, inputs, spec.coverage, spec.describe == "data")
    return sorted(rows, key=lambda row: (row.quantity, isinstance(row, Quantile), row.level))


def statistics(study: ExperimentSpec, layout: Layout) -> Iterator[Statistic]:
    for of_fit, name in ((ResidualSd, "residual_sd"), (RSquared, "r_squared")):
        if number := getattr(study.fit, name):
            yield of_fit("fit", name, number.value, number.rounding)
    quantities = [*study.fitted, *study.derived]
    for first, second, number in study.correlations:
        pair = quantities.index(first), quantities.index(second)
        subject = f"{first} and {second}"
        yield Correlation(subject, "correlation", number.value, number.rounding, pair=pair)
    for axis, each in enumerate(layout.inputs):
        written = study.inputs.get(each.name)
        if written is None or each.is_known or written.counts:
            continue  # Its mean and sd follow from what is known.
        place: dict[str, Any] = {
            "column": axis,
            "origin": each.middle,
            "unit": each.high - each.low,
        }
        for kind, name in ((Average, "mean"), (StandardDeviation, "sd")):
            if number := getattr(written, name):
                yield kind(each.name, name, number.value, number.rounding, **place)
