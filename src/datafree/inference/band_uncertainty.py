"""How far the published numbers pin the band down, and which further number would help most."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from datafree.experiment.inputs import Levels
from datafree.inference.problem import Problem
from datafree.inference.sampler import DesignFits
from datafree.inference.tempering import thinned
from datafree.posterior.single import BandUncertainty, BandWidthRange, ResidualSdRange
from datafree.support.arrays import Floats
from datafree.support.moments import correlation

PLACES = 9
MOST_DESIGNS = 500
BINS = 8
# Much is open if the widest plausible band is this many times the narrowest.
MUCH = 1.25
# A number is worth naming if it settles this share of the variance of the band's log width.
WORTHWHILE = 0.25


def _informative(slopes: Floats) -> Floats:
    return slopes[np.isfinite(slopes).all(axis=1) & slopes.any(axis=1)]


def _gradient(problem: Problem, x: Floats) -> Floats:
    """(points, p). Without an intercept, a prediction is relative to a typical subject."""
    slopes = problem.nominal.gradient(x)[:, 1:]
    if problem.has_baseline:
        return slopes - problem.nominal.gradient(problem.input_space.typical)[:, 1:]
    return slopes


def _slopes(problem: Problem) -> Floats:
    """(places, p): the gradient of the curve along each input, and of steps between its levels."""
    parts = []
    for axis, each in enumerate(problem.input_space.inputs):
        parts.append(line := _gradient(problem, problem.input_space.line(axis, PLACES)))
        if each.levels.size:
            first, second = np.triu_indices(min(len(line), PLACES), 1)
            parts.append(line[second] - line[first])
    parts += [_gradient(problem, x) for x in problem.reporting.further_lines(PLACES)]
    return _informative(np.vstack(parts))


def _variances(slopes: Floats, roots: Floats) -> Floats:
    return np.maximum(((slopes @ roots) ** 2).sum(axis=-1), 1e-300)


def log_band_widths(problem: Problem, roots: Floats) -> Floats:
    """(…, places): the log standard error of the curve, for fits with these `roots` (…, p, p)."""
    return np.log(_variances(_slopes(problem), roots)) / 2


def _band_range(problem: Problem, fits: DesignFits, pooled_root: Floats) -> tuple[float, float]:
    """What holds the lost band over ours for nine designs in ten: along the inputs, between their
    levels, and at the design's own points, where its fit is at its best."""
    chosen, along = thinned(len(fits.x), MOST_DESIGNS), _slopes(problem)
    x = fits.x[chosen]
    own = _gradient(problem, x.reshape(-1, x.shape[-1]))
    own = np.nan_to_num(own, posinf=0.0, neginf=0.0).reshape(*x.shape[:2], -1)
    slopes = np.hstack([own, np.broadcast_to(along, (len(x), *along.shape))])
    ratios = np.sqrt(
        _variances(slopes, fits.covariance_factors[chosen]) / _variances(slopes, pooled_root)
    )
    ratios[~slopes.any(axis=-1)] = np.nan
    least, most = np.nanmin(ratios, axis=1), np.nanmax(ratios, axis=1)
    # Bars hardly show one very precise point, so how rare that is would rest on our prior alone.
    level = 0.0 if problem.input_space.error_columns else 0.05
    return float(np.quantile(least, level)), float(np.quantile(most, 0.95))


def _root_of_sum(roots: Floats) -> Floats:
    """R with R Rᵀ = Σ Rᵢ Rᵢᵀ, from `roots` (n, p, any)."""
    return np.asarray(np.linalg.qr(np.concatenate(roots.mT), mode="r")).T


def _digits_wanted(problem: Problem, shares: Floats) -> dict[str, int]:
    """The significant digits that would still a value's `shares` (p,) of the band's variance."""
    wanted = {}
    for j in np.flatnonzero(shares > shares.max() / 10):
        size = 1.0 if problem.transform.logarithmic[j] else abs(problem.nominal.theta[j])
        step = 2 * problem.summaries.value_roundings[j]
        typed = np.floor(np.log10(max(size, step) / step) + 1e-9) + 1
        wanted[problem.parameters[j]] = int(typed + np.ceil(np.log10(10 * shares[j]) / 2))
    return wanted


def _settled_share(widths: Floats, number: Floats) -> float:
    """Of the variance of `widths` (designs, places), if `number` (designs,) were known."""
    if np.ptp(number) <= 1e-9 * np.abs(number).max():
        return 0.0
    groups = np.array_split(widths[np.argsort(number)], BINS)
    return float(
        1 - np.mean([group.var(axis=0).sum() for group in groups]) / widths.var(axis=0).sum()
    )


def _usual_numbers(problem: Problem, fits: DesignFits) -> Iterator[tuple[str, Floats]]:
    """What papers often print, and this study does not give."""
    given = {(row.subject, row.name) for row in problem.summaries.rows}
    yield "the number of points (`points`)", fits.sample_sizes.astype(float)
    for name, values in (("residual_sd", fits.residual_sds), ("r_squared", fits.r_squared)):
        if (
            ("fit", name) not in given
            and name in problem.family.keys
            and not problem.input_space.error_columns
        ):
            yield (
                f"the fit's {'R²' if name == 'r_squared' else 'residual sd'} (`fit.{name}`)",
                values,
            )
    for each in problem.input_space.inputs:
        column = problem.input_space.names.index(each.variables[0])
        for name, values in (("mean", fits.input_means), ("sd", fits.input_sds)):
            if isinstance(each, Levels) and each.counts is None:
                yield f"the counts at the levels of {each.name} (`counts`)", values[:, column]
            elif not (each.is_known or each.levels.size or (each.name, name) in given):
                yield f"the {name} of {each.name} (`inputs.{each.name}.{name}`)", values[:, column]
    for j, name in enumerate(problem.parameters):
        has_bar = j in problem.summaries.maps().errors.quantities
        yield (
            f"{'another digit of the' if has_bar else 'a'} bar on {name}",
            fits.covariances[:, j, j],
        )


def _most_useful(problem: Problem, fits: DesignFits, widths: Floats) -> str | None:
    is_split = any(getattr(row, "among_events", False) for row in problem.summaries.statistics)
    if not all(each.is_described for each in problem.input_space.inputs):
        return "the inputs' means and sds, or their counts (`inputs`)"
    if own := problem.reporting.most_useful():
        return own
    has_covariates = len(problem.input_space.inputs) > problem.reporting.time_inputs
    if "events" in problem.family.keys and has_covariates and not is_split:
        return "the inputs' means or counts among those who had the event (`among_events`)"
    names, correlations = problem.parameters, correlation(fits.covariances)
    rare = (
        (f"the correlation of {names[i]} and {names[j]} (`correlations`)", correlations[:, i, j])
        for i, j in combinations(range(len(names)), 2)
    )
    for candidates in (_usual_numbers(problem, fits), rare):
        shares = {name: _settled_share(widths, number) for name, number in candidates}
        if max(shares.values(), default=0.0) > WORTHWHILE:
            return max(shares, key=shares.__getitem__)
    return "the inputs' values (`values`)" if problem.input_space.free.any() else None


def band_uncertainty(
    problem: Problem, fits: DesignFits, values: Floats, doubt: float
) -> BandUncertainty:
    """How far the published numbers pin the band down.

    `values` (sets, p) holds the data sets' fitted values. The stated range grows by the factor
    `doubt` at each end, for bars that are unlike those of ordinary designs.
    """
    slopes = _slopes(problem)
    is_rounded = problem.errors is not None and not problem.summaries.are_of_posterior
    offsets = is_rounded * (values - values.mean(axis=0)) / np.sqrt(len(values))
    of_fits = _root_of_sum(fits.covariance_factors) / np.sqrt(len(fits.covariance_factors))
    pooled = _root_of_sum(np.hstack([of_fits, offsets.T])[None])
    variances, ours = _variances(slopes, fits.covariance_factors), _variances(slopes, pooled)
    widening = float(np.sqrt(ours / variances.mean(axis=0)).max())
    low, high = _band_range(problem, fits, pooled)
    log_spread = np.ptp(np.quantile(np.log(variances) / 2, (0.05, 0.95), axis=0), axis=0).max()

    shares = (slopes**2 * (offsets**2).sum(axis=0) / variances.mean(axis=0)[:, None]).max(axis=0)
    digits_wanted = _digits_wanted(problem, shares) if widening > MUCH else {}
    most_useful = None
    if widening > max(MUCH, np.exp(log_spread / 2)):
        most_useful = f"another digit of the value of {problem.parameters[shares.argmax()]}"
    elif log_spread > np.log(MUCH) and len(variances) > 4 * BINS:
        most_useful = _most_useful(problem, fits, np.log(variances) / 2)
    least, median, most = np.quantile(fits.residual_sds, (0.05, 0.5, 0.95))
    noise = ResidualSdRange(low=least, median=median, high=most)
    return BandUncertainty(
        band_width=BandWidthRange(low=low / doubt, high=high * doubt),
        widening_by_doubt=doubt,
        widening_by_rounding=widening,
        digits_wanted=digits_wanted,
        residual_sd=noise
        if problem.family.fits_noise and not problem.input_space.error_columns
        else None,
        most_useful=most_useful,
    )
