"""From the keys of a study and the rows of its table to a list of `Summary`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from datafree.experiment.estimates import Estimate, FitBar, FitValue, Mean, Quantile, Sd
from datafree.experiment.input_space import InputSpace
from datafree.experiment.inputs import Categories, Input
from datafree.experiment.statistics import (
    AdjustedRSquared,
    Average,
    Concordance,
    Correlation,
    Dispersion,
    Events,
    ProportionAt,
    ProportionBelow,
    ResidualSd,
    RSquared,
    StandardDeviation,
    Statistic,
)
from datafree.study.inputs import InputSummaries
from datafree.study.measurements import Bar
from datafree.study.parameters import EstimateSpec, logarithm
from datafree.study.printed import Coverage, Printed
from datafree.study.schema import ExperimentSpec

# Many subjects may share a quartile's value, so the share below it is known only this well.
TIES = 0.03


def _from_test(entry: EstimateSpec, freedom: float) -> tuple[Printed, tuple[float, float]]:
    """The standard error that a t, z or p value implies, and its limits over that."""
    from scipy.special import stdtrit

    assert entry.value
    if number := entry.t or entry.z:
        least, most = (
            max(abs(number.value) - number.rounding, 0.0),
            abs(number.value) + number.rounding,
        )
    else:
        assert entry.p_value
        most, least = (abs(float(stdtrit(freedom, p / 2))) for p in entry.p_value)
    size, rounding = abs(entry.value.value), entry.value.rounding
    low = max(size - rounding, 0.0) / most
    high = (size + rounding) / least if least > 1e-9 else math.inf
    typical = math.sqrt(low * high) if low > 0 and high < math.inf else low or high
    if typical == math.inf:
        raise ValueError("with a value of zero, its test says nothing of its bar; leave it out")
    return Printed(typical), (low / typical, high / typical)


def _of_entry(
    name: str, quantity: int, entry: EstimateSpec, bayesian: bool, freedom: float
) -> Iterator[Estimate]:
    conditional = getattr(entry, "conditional", False)
    by_delta_method = entry.is_logarithmic and not entry.factor

    def row(kind: type[Estimate], label: str, number: Printed, **own: Any) -> Estimate:
        own |= {"quantity": quantity, "conditional": conditional and label != "value"}
        if by_delta_method and kind.is_bar:
            # The delta method: a logarithm's bar is the parameter's own over its value.
            assert entry.value
            own["sigmas"] = size = entry.value.value
            relative_rounding = number.rounding / number.value + entry.value.rounding / size
            number = Printed(number.value / size, relative_rounding * number.value / size)
        elif entry.is_logarithmic:
            number, own["in_logarithm"] = logarithm(number), True
        return kind(name, label, number.value, number.rounding, **own)

    def limits(bar: Printed) -> tuple[float, float] | None:
        ends = 1 - bar.rounding_below / bar.value, 1 + bar.rounding / bar.value
        return ends if bar.starts_a_decade and not entry.is_logarithmic else None

    bars = [
        row(FitBar, label, bar, coverage=entry.coverage, limits=limits(bar))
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
        places = [bar.rounding for bar in bars if not (entry.has_percentage_bar or entry.ratio)]
        if by_delta_method:
            places = [bar.rounding / entry.value.value for bar in entry.absolute_bars]
        if entry.value.hides_zeros and min(places, default=math.inf) < 0.99 * value.rounding:
            value = replace(value, rounding=min(places), has_presumed_zeros=True)
        yield value
    if entry.bars and not bars:
        error, ends = _from_test(entry, freedom)
        yield row(FitBar, f"standard error, by its {entry.bars[0]}", error, limits=ends)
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


def read_estimates(
    study: ExperimentSpec, bars: list[Bar], inputs: list[str], freedom: float
) -> list[Estimate]:
    """The quantities are the parameters, then the derived ones, then the table's rows."""
    entries: dict[str, EstimateSpec] = {**study.fitted, **study.derived}
    bayesian = bool(bars) or any(entry.sd or entry.quantiles for entry in entries.values())
    rows: list[Estimate] = []
    for quantity, (name, entry) in enumerate(entries.items()):
        try:
            rows += _of_entry(name, quantity, entry, bayesian, freedom)
        except ValueError as error:
            section = "derived" if name in study.derived else "parameters"
            raise study.error(f"{section}.{name}", error) from None
    if spec := study.error_bars:
        for quantity, bar in enumerate(bars, start=len(entries)):
            rows += _of_row(bar, quantity, inputs, spec.coverage, spec.describe == "data")
    return sorted(rows, key=lambda row: (row.quantity, isinstance(row, Quantile), row.level))


def _of_fit(study: ExperimentSpec, points: int) -> Iterator[Statistic]:
    fit = study.fit
    kinds = {"residual_sd": ResidualSd, "r_squared": RSquared, "theta": ResidualSd}
    for name, kind in (kinds | {"c_statistic": Concordance}).items():
        if number := getattr(fit, name):
            yield kind("fit", name, number.value, number.rounding)
    if number := fit.dispersion:
        root = math.sqrt(number.value)
        yield Dispersion("fit", "dispersion", root, number.rounding / (2 * root))
    if number := fit.adjusted_r_squared:
        inflation = (points - 1) / max(points - len(study.fitted) - study.unprinted_covariates, 1)
        plain = 1 - (1 - number.value) / inflation, number.rounding / inflation
        yield AdjustedRSquared("fit", "adjusted_r_squared", *plain, inflation=inflation)
    if fit.events:
        number, scale = fit.events.number, points / 100
        events = (scale * number.value, scale * number.rounding) if fit.events.is_percentage else ()
        yield Events("fit", "events", *events or (number.value, 0.0))
    else:
        among = (entry.among_events for entry in study.inputs.values() if entry.among_events)
        if totals := [each.total for each in among if each.total]:
            yield Events("fit", "events", max(totals), 0.0)


def input_statistics(
    each: Input, written: InputSummaries, levels: list[float], column: int, among_events: bool
) -> Iterator[Statistic]:
    """`levels` are in the order of the counts, and `column` is the input's first."""
    where = " among events" * among_events
    place: dict[str, Any] = {"column": column, "among_events": among_events}
    own: dict[str, Any] = place | {"origin": each.middle, "unit": each.high - each.low or 1.0}
    for kind, name in ((Average, "mean"), (StandardDeviation, "sd")):
        if number := getattr(written, name):
            yield kind(each.name, name + where, number.value, number.rounding, **own)

    first, third = written.quartiles or (None, None)
    stated = [
        (q.value, share) for q, share in ((first, 0.25), (written.median, 0.5), (third, 0.75)) if q
    ]
    for level, share in stated:
        if sum(other == level for other, _ in stated) == 1 and not each.levels.size:
            name = f"share below {level:g}{where}"
            yield ProportionBelow(each.name, name, share, TIES, level=level, **place)

    # The first share follows from the others, unless they are rounded.
    shares = list(zip(levels, written.proportions, strict=False))[written.total is not None :]
    for level, portion in shares:
        own = place | {"level": level, "unit": 2 * min(portion.value, 1 - portion.value) + 1e-4}
        label = f"{level:g}"
        if isinstance(each, Categories):
            own, label = (
                own | {"column": column + int(level), "level": 1.0},
                each.labels[int(level)],
            )
        yield ProportionAt(
            each.name, f"share of {label}{where}", portion.value, portion.rounding, **own
        )


def _of_inputs(
    study: ExperimentSpec, input_space: InputSpace, with_counts: bool
) -> Iterator[Statistic]:
    """A layout has its counts built in, where a cohort has to be held to them."""
    for each in input_space.inputs:
        if (written := study.inputs.get(each.name)) is None:
            continue
        column = input_space.names.index(each.variables[0])
        for among_events, description in enumerate((written, written.among_events)):
            if not description or not (among_events or with_counts or not written.counts):
                continue
            levels = written.levels or []
            if isinstance(each, Categories):
                labels = description.categories or written.categories or ()
                levels = [each.labels.index(label) for label in labels]
            if among_events or not each.is_known:
                yield from input_statistics(each, description, levels, column, bool(among_events))


def read_statistics(
    study: ExperimentSpec, input_space: InputSpace, points: int, with_counts: bool
) -> Iterator[Statistic]:
    yield from () if study.has_lost_weights else _of_fit(study, points)
    quantities = [*study.fitted, *study.derived]
    for first, second, number in study.correlations:
        pair = quantities.index(first), quantities.index(second)
        subject = f"{first} and {second}"
        yield Correlation(subject, "correlation", number.value, number.rounding, pair=pair)
    yield from _of_inputs(study, input_space, with_counts)
