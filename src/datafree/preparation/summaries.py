"""Each form of published number, as rows that the kernels can compute from a data set."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from datafree.arrays import Floats
from datafree.kernels.quadrature import AS_IS, EXPONENTIAL, LOGARITHM, Integrands
from datafree.kernels.statistics import FIT_BAR, FIT_VALUE, MEAN, QUANTILE, SD, Probes
from datafree.samplers.gauge import SHIFT_PENALTY, SPREAD_PENALTY, Summary
from datafree.study.measurements import Bar
from datafree.study.parameters import Parameter
from datafree.study.printed import Coverage, Printed
from datafree.study.schema import Study


def _logarithm(number: Printed) -> Printed:
    return Printed(math.log(number.value), number.rounding / number.value)


def _of_parameter(name: str, index: int, entry: Parameter, bayesian: bool) -> Iterator[Summary]:
    def row(label: str, kind: int, number: Printed, level: float = 0.5) -> Summary:
        number = _logarithm(number) if entry.factor else number
        conditional = entry.conditional and label != "value"
        summary = Summary(
            name, label, index, kind, number.value, number.rounding, level, conditional
        )
        return summary._replace(exponential=bool(entry.factor))

    if entry.value:
        posterior = bool(entry.sd or entry.quantiles) or (bayesian and not entry.bars)
        yield row("value", MEAN if posterior else FIT_VALUE, entry.value)
    for label in ("standard_error", "plus_minus", "factor", "sd"):
        if bar := getattr(entry, label):
            yield row(label, SD if label == "sd" else FIT_BAR, bar)
    for level, number in sorted(entry.quantiles.items()):
        yield row(f"quantile {level:g}", QUANTILE, number, level)


def _of_bar(
    bar: Bar, index: int, inputs: list[str], coverage: Coverage, on_data: bool
) -> Iterator[Summary]:
    at = ", ".join(f"{name} = {x:g}" for name, x in zip(inputs, bar.x, strict=True))
    factor = bar.form == "factor"
    y, low, high = (_logarithm(n) if factor else n for n in (bar.y, bar.low, bar.high))

    def row(label: str, kind: int, value: float, rounding: float, level: float = 0.5) -> Summary:
        return Summary(
            f"row {bar.line} ({at})", label, index, kind, value, rounding, level, exponential=factor
        )

    yield (
        row("y", QUANTILE, y.value, y.rounding)
        if bar.form == "asymmetric"
        else row("y", MEAN, y.value, y.rounding)
    )
    if on_data:
        if bar.repeats != 1:
            yield row(bar.form, SD, low.value, low.rounding)
    elif coverage.sigmas and bar.form != "asymmetric":
        sigmas = coverage.sigmas
        yield row(bar.form, SD, low.value / sigmas, low.rounding / sigmas)._replace(scale=sigmas)
    else:
        tail = (1 - coverage.probability) / 2
        yield row("lower end", QUANTILE, y.value - low.value, low.rounding, tail)
        yield row("upper end", QUANTILE, y.value + high.value, high.rounding, 1 - tail)


def published_summaries(study: Study, bars: list[Bar], inputs: list[str]) -> list[Summary]:
    """The parameters' summaries, then the table's. A table's row is the quantity p + its index."""
    entries = study.fitted.values()
    bayesian = bool(bars) or any(entry.sd or entry.quantiles for entry in entries)
    rows = [
        row
        for index, (name, entry) in enumerate(study.fitted.items())
        for row in _of_parameter(name, index, entry, bayesian)
    ]
    if spec := study.error_bars:
        for index, bar in enumerate(bars, start=len(entries)):
            rows += _of_bar(bar, index, inputs, spec.coverage, spec.describe == "data")
    return sorted(rows, key=lambda row: (row.quantity, row.kind == QUANTILE, row.level))


def prediction_link(study: Study, bars: list[Bar]) -> int:
    """A factor is a bar on ln f, and the engine's output is ln f under lognormal noise."""
    wanted, given = bool(bars) and bars[0].form == "factor", study.noise == "lognormal"
    return AS_IS if wanted == given else LOGARITHM if wanted else EXPONENTIAL


def multipliers(study: Study, summaries: list[Summary], points: int) -> Floats:
    """Each row in standard errors from its centre, as a linear model would give it."""
    freedom = points - len(study.fitted)

    def multiplier(row: Summary) -> float:
        # With the other parameters fixed, the posterior is a t with N − 1 degrees of freedom.
        own = points - 1 if row.conditional else freedom
        if row.kind == FIT_BAR:
            coverage = study.parameters[row.subject].coverage
            return coverage.multiplier(freedom) if coverage else 1.0
        if row.kind == SD:
            return math.sqrt(freedom / max(own - 2, 1))
        return math.sqrt(freedom / own) * stdtrit(own, row.level) if row.kind == QUANTILE else 0.0

    return np.array([multiplier(row) for row in summaries])


def linear_maps(
    summaries: list[Summary], factors: Floats
) -> tuple[dict[int, Floats], dict[int, Floats]]:
    """By quantity, the combinations of rows that give its centre and its standard error."""
    centres, widths, identity = {}, {}, np.eye(len(summaries))
    for quantity in dict.fromkeys(row.quantity for row in summaries):
        own = [k for k, row in enumerate(summaries) if row.quantity == quantity]
        bars = [k for k in own if summaries[k].kind in (FIT_BAR, SD)]
        middle = [k for k in own if k not in bars and factors[k] == 0]
        ends = [k for k in own if k not in bars and factors[k] != 0]
        estimates = [identity[k] / factors[k] for k in bars]
        if ends:
            used = ends if len(ends) > 1 else ends + middle[:1]
            spread = factors[used] - factors[used].mean()
            estimates.append(spread @ identity[used] / (spread @ spread))
        if middle:
            centres[quantity] = identity[middle[0]]
        else:
            centres[quantity] = identity[ends].mean(axis=0) - factors[ends].mean() * estimates[-1]
        if estimates:
            widths[quantity] = np.mean(estimates, axis=0)
    return centres, widths


def make_probes(
    summaries: list[Summary], factors: Floats, errors: Floats, x: Floats, link: int
) -> Probes:
    """`errors` holds each quantity's standard error, and `x` the inputs of the predictions."""
    thresholds = [row for row in summaries if row.kind == QUANTILE and not row.conditional]
    # In the paper, a quantity's quantiles and the nominal term are all that hold its centre.
    held = {row.quantity for row in thresholds}

    def penalty(row: Summary) -> float:
        if row.kind in (FIT_BAR, SD):
            return SPREAD_PENALTY
        if row.conditional:
            width = np.ptp(
                [
                    other.published
                    for other in summaries
                    if other.quantity == row.quantity and other.kind != SD
                ]
            )
            return 2 * SPREAD_PENALTY / width**2
        return 0.0 if row.quantity in held else SHIFT_PENALTY / errors[row.quantity] ** 2

    def column(name: str, kind: type, rows: list[Summary] = summaries) -> np.ndarray:
        return np.array([getattr(row, name) for row in rows], kind)

    return Probes(
        Integrands(
            x,
            link,
            column("quantity", np.int64, thresholds),
            column("published", float, thresholds),
        ),
        column("quantity", np.int64),
        column("kind", np.int64),
        column("conditional", bool),
        column("published", float),
        factors,
        column("level", float),
        np.array([penalty(row) for row in summaries], float),
    )
