"""How well the summaries determine the band's width, and which further number would help most."""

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

LINE_POINTS = 9  # along each input, at which the band's width is judged; the width is smooth
MOST_DESIGNS = 500  # are compared with the pool: enough for a 5% quantile
BINS = 8  # of designs, sorted by an unpublished number, within which it counts as known
# Advice is given if the widest plausible band is this many times the narrowest, or if rounded
# values widen the band by this factor.
NOTABLE_RATIO = 1.25
# A number is worth naming if it explains this fraction of the variance of the band's log width.
WORTHWHILE = 0.25


def _gradient(problem: Problem, x: Floats) -> Floats:
    """The gradient (points, p) of the linear predictor in the parameters, at the inputs `x`.

    Without a printed intercept, the prediction is relative to a typical subject.
    """
    slopes = problem.nominal.gradient(x)[:, 1:]
    if problem.has_baseline:
        return slopes - problem.nominal.gradient(problem.input_space.typical)[:, 1:]
    return slopes


def _judged_gradients(problem: Problem) -> Floats:
    """The gradients (predictions, p) of all the predictions by which the band's width is judged.

    Those are the curve along each input, the differences between an input's levels, and any lines
    that the kind of fit adds. A gradient that is zero or not finite is left out.
    """
    parts = []
    for axis, each in enumerate(problem.input_space.inputs):
        parts.append(line := _gradient(problem, problem.input_space.line(axis, LINE_POINTS)))
        if each.levels.size:
            first, second = np.triu_indices(min(len(line), LINE_POINTS), 1)
            parts.append(line[second] - line[first])
    parts += [_gradient(problem, x) for x in problem.reporting.further_lines(LINE_POINTS)]
    slopes = np.vstack(parts)
    return slopes[np.isfinite(slopes).all(axis=1) & slopes.any(axis=1)]


def _prediction_variances(slopes: Floats, factors: Floats) -> Floats:
    """The variance gᵀ R Rᵀ g of each prediction, for its gradient g and each covariance factor R.

    `slopes` is (…, predictions, p), `factors` is (…, p, p), and the result is (…, predictions).
    """
    return np.maximum(((slopes @ factors) ** 2).sum(axis=-1), 1e-300)


def log_band_widths(problem: Problem, factors: Floats) -> Floats:
    """The band's log width under each covariance factor, for comparing designs.

    The width is the standard error of a fixed set of predictions along the inputs. `factors` is (…,
    p, p), and the result is (…, predictions).
    """
    return np.log(_prediction_variances(_judged_gradients(problem), factors)) / 2


def _width_ratio_range(
    problem: Problem, fits: DesignFits, pooled_factor: Floats
) -> tuple[float, float]:
    """How much narrower or wider than the pool's band the lost fit's band may have been.

    The result is a range for the ratio of the two widths, which covers about nine designs in ten.
    Each design gives its least and its greatest ratio: along the inputs, between their levels, and
    at its own points, where its fit is at its best. `pooled_factor` is the pool's covariance
    factor.
    """
    chosen, along = thinned(len(fits.x), MOST_DESIGNS), _judged_gradients(problem)
    x = fits.x[chosen]
    own = _gradient(problem, x.reshape(-1, x.shape[-1]))
    own = np.nan_to_num(own, posinf=0.0, neginf=0.0).reshape(*x.shape[:2], -1)
    if problem.sampler.has_printed_covariance:
        # Each row of the information is a weighted sum of the lost points' own gradients.
        inverses = np.linalg.inv(fits.covariance_factors[chosen])
        own = np.hstack([own, inverses.mT @ inverses])
    slopes = np.hstack([own, np.broadcast_to(along, (len(x), *along.shape))])
    ratios = np.sqrt(
        _prediction_variances(slopes, fits.covariance_factors[chosen])
        / _prediction_variances(slopes, pooled_factor)
    )
    ratios[~slopes.any(axis=-1)] = np.nan
    least, most = np.nanmin(ratios, axis=1), np.nanmax(ratios, axis=1)
    # Bars hardly show one very precise point, so how rare that is would rest on our prior alone.
    level = 0.0 if problem.input_space.error_columns else 0.05
    return float(np.quantile(least, level)), float(np.quantile(most, 0.95))


def _factor_of_sum(factors: Floats) -> Floats:
    """A covariance factor R of a sum of covariances: R Rᵀ = Σ Rᵢ Rᵢᵀ, for `factors` (n, p, any)."""
    return np.asarray(np.linalg.qr(np.concatenate(factors.mT), mode="r")).T


def _digits_wanted(problem: Problem, fractions: Floats) -> dict[str, int]:
    """How many significant digits each parameter's value needs, so as not to widen the band.

    `fractions` (p,) is what each value's rounding adds to the band's variance. A further digit
    divides that by 100, and enough are asked for to bring it to a tenth or less.
    """
    wanted = {}
    for j in np.flatnonzero(fractions > fractions.max() / 10):
        size = 1.0 if problem.transform.logarithmic[j] else abs(problem.nominal.theta[j])
        step = 2 * problem.summaries.value_roundings[j]
        typed = np.floor(np.log10(max(size, step) / step) + 1e-9) + 1
        wanted[problem.parameters[j]] = int(typed + np.ceil(np.log10(10 * fractions[j]) / 2))
    return wanted


def _explained_fraction(widths: Floats, number: Floats) -> float:
    """The fraction of the variance of the band's log width that one unpublished number explains.

    This is the correlation ratio η² of `widths` (designs, predictions), less their means.
    The designs are sorted into bins by `number` (designs,).
    """
    if np.ptp(number) <= 1e-9 * np.abs(number).max():
        return 0.0
    bins = np.empty(len(number), int)
    bins[np.argsort(number)] = np.arange(len(number)) * BINS // len(number)
    sums = (bins == np.arange(BINS)[:, None]) @ widths
    return float(np.sum(sums**2 / np.bincount(bins)[:, None]) / np.vdot(widths, widths))


def _usual_numbers(problem: Problem, fits: DesignFits) -> Iterator[tuple[str, Floats]]:
    """Yield the numbers that papers often print and that the study may lack, such as R².

    They are candidates for advice on what would best determine the band. Each comes as the words
    that ask the user for it, and its value in each design.
    """
    given = {(row.subject, row.name) for row in problem.summaries.rows}
    yield "the number of points (`points`)", fits.sample_sizes.astype(float)
    for name, title, values in (
        ("residual_sd", "residual sd", fits.residual_sds),
        ("r_squared", "R²", fits.r_squared),
    ):
        is_usable = name in problem.family.keys and not problem.input_space.error_columns
        if is_usable and ("fit", name) not in given:
            yield f"the fit's {title} (`fit.{name}`)", values
    for each in problem.input_space.inputs:
        column = problem.input_space.names.index(each.variables[0])
        for name, values in (("mean", fits.input_means), ("sd", fits.input_sds)):
            if isinstance(each, Levels) and each.counts is None:
                yield f"the counts at the levels of {each.name} (`counts`)", values[:, column]
            elif not (each.is_known or each.levels.size or (each.name, name) in given):
                yield f"the {name} of {each.name} (`inputs.{each.name}.{name}`)", values[:, column]
    for j, name in enumerate(problem.parameters):
        has_bar = j in problem.summaries.maps().errors.quantities
        wanted = "another digit of the bar" if has_bar else "a bar"
        yield f"{wanted} on {name}", np.sum(fits.covariance_factors[:, j] ** 2, axis=1)


def _most_useful(problem: Problem, fits: DesignFits, widths: Floats) -> str | None:
    """Name the unpublished number that would best determine the band's width, if there is one.

    What the experiment was seen to lack before sampling comes first. Then comes the number that
    explains most of the variance of the log `widths` (designs, predictions): a usual one, or else
    a correlation.
    """
    if problem.advice:
        return problem.advice
    names, correlations = problem.parameters, correlation(fits.covariances)
    widths = widths - widths.mean(axis=0)
    rare = (
        (f"the correlation of {names[i]} and {names[j]} (`correlations`)", correlations[:, i, j])
        for i, j in combinations(range(len(names)), 2)
    )
    for candidates in (_usual_numbers(problem, fits), rare):
        fractions = {name: _explained_fraction(widths, number) for name, number in candidates}
        if max(fractions.values(), default=0.0) > WORTHWHILE:
            return max(fractions, key=fractions.__getitem__)
    return "the inputs' values (`values`)" if problem.input_space.free.any() else None


def band_uncertainty(
    problem: Problem, fits: DesignFits, values: Floats, doubt: float
) -> BandUncertainty:
    """Say how far the lost fit's band may differ from the pool's, and what would settle it.

    The pool's covariance is taken as the mean of the designs' covariances, plus the covariance of
    the fitted values where those vary within their rounding.

    Args:
        problem: The prepared experiment.
        fits: The designs of all chains.
        values: The data sets' fitted values (sets, p).
        doubt: The factor by which the stated range grows at each end, for bars that are unlike
            those of ordinary designs.
    """
    slopes = _judged_gradients(problem)
    is_rounded = problem.errors is not None and not problem.summaries.are_of_posterior
    centred = values - values.mean(axis=0) if is_rounded else np.zeros_like(values)
    offsets = centred / np.sqrt(len(values))
    of_fits = _factor_of_sum(fits.covariance_factors) / np.sqrt(len(fits.covariance_factors))
    pooled = _factor_of_sum(np.hstack([of_fits, offsets.T])[None])
    variances = _prediction_variances(slopes, fits.covariance_factors)
    mean_variances, log_widths = variances.mean(axis=0), np.log(variances) / 2
    widening = float(np.sqrt(_prediction_variances(slopes, pooled) / mean_variances).max())
    low, high = _width_ratio_range(problem, fits, pooled)
    log_spread = np.ptp(np.quantile(log_widths, (0.05, 0.95), axis=0), axis=0).max()

    # The most that each value's rounding adds to the band's variance, as a fraction of it.
    fractions = (slopes**2 * (offsets**2).sum(axis=0) / mean_variances[:, None]).max(axis=0)
    digits_wanted = _digits_wanted(problem, fractions) if widening > NOTABLE_RATIO else {}
    most_useful = None
    if widening > max(NOTABLE_RATIO, np.exp(log_spread / 2)):
        most_useful = f"another digit of the value of {problem.parameters[fractions.argmax()]}"
    elif log_spread > np.log(NOTABLE_RATIO) and len(variances) > 4 * BINS:
        most_useful = _most_useful(problem, fits, log_widths)
    least, median, most = np.quantile(fits.residual_sds, (0.05, 0.5, 0.95))
    noise = ResidualSdRange(low=least, median=median, high=most)
    has_residual_sd = problem.family.fits_noise and not problem.input_space.error_columns
    return BandUncertainty(
        band_width=BandWidthRange(low=low / doubt, high=high * doubt),
        widening_by_doubt=doubt,
        widening_by_rounding=widening,
        digits_wanted=digits_wanted,
        residual_sd=noise if has_residual_sd else None,
        most_useful=most_useful,
    )
