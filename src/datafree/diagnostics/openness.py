"""How far the published numbers pin the band down, and which further number would help most."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.combine.moments import correlation
from datafree.pipeline.problem import Problem
from datafree.samplers.data_sets import Fits

PLACES = 9
BINS = 8
# Much is open if the widest plausible band is this many times the narrowest.
MUCH = 1.25
# A number is worth naming if it settles this share of the variance of the band's log width.
WORTHWHILE = 0.25


def _slopes(problem: Problem) -> Floats:
    """(places, p): the model's gradient along each input, where it has any."""
    layout = problem.layout
    x = np.vstack([layout.line(axis, PLACES) for axis in range(len(layout.inputs))])
    slopes = problem.model.gradient(x, problem.nominal.theta)[:, 1:]
    return slopes[np.isfinite(slopes).all(axis=1) & slopes.any(axis=1)]


def _variances(slopes: Floats, covariances: Floats) -> Floats:
    return np.maximum(((slopes @ covariances) * slopes).sum(axis=-1), 1e-300)


def log_band_widths(problem: Problem, covariances: Floats) -> Floats:
    """(…, places): the log standard error of the curve, for fits with `covariances` (…, p, p)."""
    return np.log(_variances(_slopes(problem), covariances)) / 2


def _settled_share(widths: Floats, number: Floats) -> float:
    """Of the variance of `widths` (designs, places), if `number` (designs,) were known."""
    if np.ptp(number) <= 1e-9 * np.abs(number).max():
        return 0.0
    groups = np.array_split(widths[np.argsort(number)], BINS)
    return float(
        1 - np.mean([group.var(axis=0).sum() for group in groups]) / widths.var(axis=0).sum()
    )


def _usual_numbers(problem: Problem, fits: Fits) -> Iterator[tuple[str, Floats]]:
    """What papers often print, and this study does not give."""
    given = {(row.subject, row.name) for row in problem.criteria.summaries}
    yield "the number of points (`points`)", fits.counts.astype(float)
    for name, values in (("residual_sd", fits.residual_sds), ("r_squared", fits.r_squared)):
        if ("fit", name) not in given:
            yield (
                f"the fit's {'R²' if name == 'r_squared' else 'residual sd'} (`fit.{name}`)",
                values,
            )
    for axis, each in enumerate(problem.layout.inputs):
        for name, values in (("mean", fits.input_means), ("sd", fits.input_sds)):
            if each.levels.size:
                yield f"the counts at the levels of {each.name} (`counts`)", values[:, axis]
            elif not each.is_known and (each.name, name) not in given:
                yield f"the {name} of {each.name} (`inputs.{each.name}.{name}`)", values[:, axis]
    for j, name in enumerate(problem.parameters):
        has_bar = j in problem.criteria.maps().errors.quantities
        yield (
            f"{'another digit of the' if has_bar else 'a'} bar on {name}",
            fits.covariances[:, j, j],
        )


def _most_useful(problem: Problem, fits: Fits, widths: Floats) -> str | None:
    names, correlations = problem.parameters, correlation(fits.covariances)
    rare = (
        (f"the correlation of {names[i]} and {names[j]} (`correlations`)", correlations[:, i, j])
        for i, j in combinations(range(len(names)), 2)
    )
    for candidates in (_usual_numbers(problem, fits), rare):
        shares = {name: _settled_share(widths, number) for name, number in candidates}
        if max(shares.values(), default=0.0) > WORTHWHILE:
            return max(shares, key=shares.__getitem__)
    return "the inputs' values (`values`)" if problem.layout.free.any() else None


def openness(problem: Problem, fits: Fits, values: Floats) -> dict[str, Any]:
    """The key `open` of `posterior.json`. `values` (sets, p) holds the data sets' fitted values."""
    slopes = _slopes(problem)
    variances = _variances(slopes, fits.covariances)
    ratios = np.sqrt(variances / variances.mean(axis=0))
    low, high = np.quantile(ratios, (0.05, 0.95), axis=0)
    worst = int(np.argmax(high / low))
    is_rounded = problem.errors is not None and not problem.criteria.are_of_posterior
    rounding = (values @ slopes.T).var(axis=0) if is_rounded else np.zeros(len(slopes))
    widening = float(np.sqrt(1 + (rounding / variances.mean(axis=0)).max()))

    most_useful = None
    if widening > max(MUCH, np.sqrt(high[worst] / low[worst])):
        culprit = (slopes**2 * values.var(axis=0) / variances.mean(axis=0)[:, None]).max(axis=0)
        most_useful = f"another digit of the value of {problem.parameters[culprit.argmax()]}"
    elif high[worst] > MUCH * low[worst] and len(ratios) > 4 * BINS:
        most_useful = _most_useful(problem, fits, np.log(ratios))
    sds = np.quantile(fits.residual_sds, (0.05, 0.5, 0.95))
    return {
        "band_width": {"low": low[worst], "high": high[worst]},
        "widening_by_rounding": widening,
        "residual_sd": dict(zip(("low", "median", "high"), sds, strict=True)),
        "most_useful": most_useful,
    }
