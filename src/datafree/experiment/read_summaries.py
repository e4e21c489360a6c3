"""Read a study's published numbers, from its keys and its table, as estimates and statistics."""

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

# Many subjects may be tied at a quartile, so the proportion below it is known only this well.
TIES = 0.03


def _standard_error_from_test(
    entry: EstimateSpec, freedom: float
) -> tuple[Printed, tuple[float, float]]:
    """The standard error |value| / |t| that a published t, z or p value implies.

    `freedom` is the test's degrees of freedom. Also returns the least and the greatest standard
    error that the roundings allow, as multiples of the first result.
    """
    from scipy.special import stdtrit

    assert entry.value
    if number := entry.t or entry.z:
        least, most = number.size_ends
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


def entry_estimates(
    name: str, quantity: int, entry: EstimateSpec, bayesian: bool, freedom: float
) -> Iterator[Estimate]:
    """Read the published estimates of one parameter or derived quantity: its value, then its bars.

    Args:
        name: The quantity's name.
        quantity: Its index among the quantities.
        entry: What the study says of it.
        bayesian: Whether the study summarises a posterior, so that a lone value is its mean.
        freedom: The degrees of freedom of any test that stands in for a bar.
    """
    conditional = getattr(entry, "conditional", False)
    by_delta_method = entry.is_logarithmic and not entry.factor

    def row(kind: type[Estimate], label: str, number: Printed, **own: Any) -> Estimate:
        """One estimate of this quantity, converted to its logarithm if that is what is sampled."""
        own |= {"quantity": quantity, "conditional": conditional and label != "value"}
        if by_delta_method and kind.is_bar:
            # The delta method: a logarithm's bar is the parameter's own over its value.
            assert entry.value
            own["sigmas"] = size = entry.value.value
            relative_rounding = number.rounding / number.value + entry.value.rounding / size
            number = Printed(number.value / size, relative_rounding * number.value / size)
        elif entry.is_logarithmic:
            number = logarithm(number)
            own["in_logarithm"] = True
        return kind(name, label, number.value, number.rounding, **own)

    def limits(bar: Printed) -> tuple[float, float] | None:
        """The least and greatest true bar that round to one like 1.0e2, as multiples of it.

        Such a bar's rounding is ten times finer below than above. Any other bar gets None.
        """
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
        roundings = [bar.rounding for bar in bars if not (entry.has_percentage_bar or entry.ratio)]
        if by_delta_method:
            roundings = [bar.rounding / entry.value.value for bar in entry.absolute_bars]
        # A value that cannot show its last zeros is presumed to have had as many digits as its bar.
        if entry.value.hides_zeros and min(roundings, default=math.inf) < 0.99 * value.rounding:
            value = replace(value, rounding=min(roundings), has_presumed_zeros=True)
        yield value
    if entry.bars and not bars:
        error, ends = _standard_error_from_test(entry, freedom)
        yield row(FitBar, f"standard error, by its {entry.bars[0]}", error, limits=ends)
    yield from bars


def _table_row_estimates(
    bar: Bar, quantity: int, inputs: list[str], coverage: Coverage, on_data: bool
) -> Iterator[Estimate]:
    """Read the estimates in one row of a table of error bars: its y, then an sd or two quantiles.

    Args:
        bar: The row.
        quantity: Its index among the quantities.
        inputs: The inputs' names, for its label.
        coverage: What the table's bars cover.
        on_data: Whether the bars describe the scatter of measurements, and not a fitted curve.
    """
    at = ", ".join(f"{name} = {x:g}" for name, x in zip(inputs, bar.x, strict=True))
    factor, skewed = bar.form == "factor", bar.form == "asymmetric"
    y, low, high = (logarithm(n) if factor else n for n in (bar.y, bar.low, bar.high))

    def row(
        kind: type[Estimate], label: str, value: float, rounding: float, **own: Any
    ) -> Estimate:
        """Build one published estimate, labelled with the table's row that it comes from."""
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
    """Read every estimate of a study and of its table of `bars`, sorted by quantity.

    The quantities are the parameters, then the derived ones, then the table's rows. `inputs` holds
    the inputs' names, and `freedom` is the degrees of freedom of any published tests.
    """
    entries: dict[str, EstimateSpec] = {**study.fitted, **study.derived}
    bayesian = bool(bars) or any(entry.sd or entry.quantiles for entry in entries.values())
    rows: list[Estimate] = []
    for quantity, (name, entry) in enumerate(entries.items()):
        try:
            rows += entry_estimates(name, quantity, entry, bayesian, freedom)
        except ValueError as error:
            section = "derived" if name in study.derived else "parameters"
            raise study.error(f"{section}.{name}", error) from None
    if spec := study.error_bars:
        for quantity, bar in enumerate(bars, start=len(entries)):
            rows += _table_row_estimates(
                bar, quantity, inputs, spec.coverage, spec.describe == "data"
            )
    return sorted(rows, key=lambda row: (row.quantity, isinstance(row, Quantile), row.level))


def fit_statistics(study: ExperimentSpec, points: int) -> Iterator[Statistic]:
    """The statistics under the study's key `fit`, such as R² and the number of events.

    `points` converts a percentage of events to a number, and an adjusted R² to a plain one. Events
    that were not stated are taken from the inputs' counts among events, if there are any.
    """
    fit = study.fit
    kinds = {"residual_sd": ResidualSd, "r_squared": RSquared, "theta": ResidualSd}
    for name, kind in (kinds | {"c_statistic": Concordance}).items():
        if number := getattr(fit, name):
            yield kind("fit", name, number.value, number.rounding)
    if number := fit.dispersion:
        scale = math.sqrt(number.value)
        yield Dispersion("fit", "dispersion", scale, number.rounding / (2 * scale))
    if number := fit.adjusted_r_squared:
        inflation = (points - 1) / max(points - len(study.fitted) - study.unprinted_covariates, 1)
        plain = 1 - (1 - number.value) / inflation, number.rounding / inflation
        yield AdjustedRSquared("fit", "adjusted_r_squared", *plain, inflation=inflation)
    if fit.events and fit.events.is_percentage:
        number, scale = fit.events.number, points / 100
        yield Events("fit", "events", scale * number.value, scale * number.rounding)
    elif fit.events:
        yield Events("fit", "events", fit.events.number.value, 0.0)
    else:
        among = (entry.among_events for entry in study.inputs.values() if entry.among_events)
        if totals := [each.total for each in among if each.total]:
            yield Events("fit", "events", max(totals), 0.0)


def input_statistics(
    each: Input, written: InputSummaries, levels: list[float], column: int, among_events: bool
) -> Iterator[Statistic]:
    """The published statistics of one input: its mean, sd, quartiles and proportions at levels.

    Args:
        each: The input.
        written: Its summaries in the study.
        levels: Its levels, or its categories' indices, in the order of the written counts.
        column: The index of its first column in x.
        among_events: Whether the summaries are of only the subjects who had the event.
    """

    def statistic(kind: type[Average], name: str, number: Printed, **own: Any) -> Statistic:
        """Build one published statistic of this input, such as its mean, from a printed number."""
        own = {"column": column, "among_events": among_events} | own
        name += " among events" if among_events else ""
        return kind(each.name, name, number.value, number.rounding, **own)

    span = each.high - each.low or 1.0
    for kind, name in ((Average, "mean"), (StandardDeviation, "sd")):
        if number := getattr(written, name):
            yield statistic(kind, name, number, origin=each.middle, unit=span)

    first, third = written.quartiles or (None, None)
    quartiles = (first, 0.25), (written.median, 0.5), (third, 0.75)
    stated = [(quartile.value, Printed(below, TIES)) for quartile, below in quartiles if quartile]
    for level, below in stated:
        if sum(other == level for other, _ in stated) == 1 and not each.levels.size:
            yield statistic(ProportionBelow, f"share below {level:g}", below, level=level)

    # The first proportion follows from the others, unless they are rounded percentages.
    start = 0 if written.total is None else 1
    for level, proportion in list(zip(levels, written.proportions, strict=False))[start:]:
        unit = 2 * min(proportion.value, 1 - proportion.value) + 1e-4
        if isinstance(each, Categories):
            name, indicator = f"share of {each.labels[int(level)]}", column + int(level)
            yield statistic(ProportionAt, name, proportion, column=indicator, level=1.0, unit=unit)
        else:
            yield statistic(ProportionAt, f"share of {level:g}", proportion, level=level, unit=unit)


def _all_input_statistics(
    study: ExperimentSpec, input_space: InputSpace, with_counts: bool
) -> Iterator[Statistic]:
    """The published statistics of every input, among all subjects and among those with events.

    Those that every design has by construction are left out: a listed input's, and those of an
    input with `counts` unless `with_counts`.
    """
    for each in input_space.inputs:
        if (written := study.inputs.get(each.name)) is None:
            continue
        column = input_space.names.index(each.variables[0])
        is_built_in = each.is_known or (written.counts and not with_counts)
        for among_events, description in ((False, written), (True, written.among_events)):
            if not description or (is_built_in and not among_events):
                continue
            levels = written.levels or []
            if isinstance(each, Categories):
                labels = description.categories or written.categories or ()
                levels = [each.labels.index(label) for label in labels]
            yield from input_statistics(each, description, levels, column, among_events)


def read_statistics(
    study: ExperimentSpec, input_space: InputSpace, points: int, with_counts: bool
) -> Iterator[Statistic]:
    """Read the statistics that designs must reproduce: the fit's, correlations, and the inputs'.

    Args:
        study: The experiment's part of the study.
        input_space: Its inputs.
        points: A typical number of points.
        with_counts: Whether the counts at an input's levels are matching conditions, as in a
            regression. A curve's design prior has them built in.
    """
    if not study.has_lost_weights:
        yield from fit_statistics(study, points)
    quantities = [*study.fitted, *study.derived]
    for first, second, number in study.correlations:
        pair = quantities.index(first), quantities.index(second)
        subject = f"{first} and {second}"
        yield Correlation(subject, "correlation", number.value, number.rounding, pair=pair)
    yield from _all_input_statistics(study, input_space, with_counts)
