"""Data-Free Inference on one fit: which status it has, and its covariance if it has one."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from datafree.inference.data_sets import Fits, SamplingError
from datafree.kinetics.rates.designs import sample_fits
from datafree.kinetics.rates.fit import Bar, Fit
from datafree.kinetics.rates.outcome import Joint, Status
from datafree.kinetics.rates.ratios import ratio_to_ln_a, ratio_to_n
from datafree.support.arrays import Floats

# A bar of one digit is often set by judgement. So a scale error, which keeps the bars as printed,
# is preferred to moving them by more than a second digit would allow.
SLIGHT_ROUNDING = 0.05
BATCHES = 8

ROUNDED = "No fit gives the bars as printed, but one does within their last digits"
CONDITIONAL_HINT = "If A's bar was stated with the other parameters fixed, declare it conditional."


class Verdict(NamedTuple):
    status: Status
    reason: str
    joint: Joint | None = None


def _bar_variances(fit: Fit, covariances: Floats) -> Floats:
    """(designs, p): the squares of the bars that fits with these covariances would publish."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1).copy()
    if fit.conditional:
        variances[:, 0] = 1 / np.linalg.inv(covariances)[:, 0, 0]
    return variances


def _student_variances(fit: Fit, freedoms: np.ndarray) -> Floats:
    """Each design's posterior variance, over the variance that its bars have as `Fit` holds them.

    With two degrees of freedom there is none, so a normal with the same 90% band stands in.
    """
    of_t = np.where(
        freedoms > 2,
        freedoms / np.maximum(freedoms - 2, 1),
        (stdtrit(freedoms, 0.95) / ndtri(0.95)) ** 2,
    )
    if fit.probability is None:
        return of_t
    return of_t * (fit.sigmas / stdtrit(freedoms, 0.5 + fit.probability / 2)) ** 2


def _joint(fit: Fit, fits: Fits, with_scale_error: bool) -> Joint:
    each, scale_variances = fits.covariances.copy(), np.zeros(len(fits.counts))
    if with_scale_error:
        # An error common to all points moves ln A alone, and makes up the rest of its bar.
        scale_variances = np.maximum(fit.ln_a_bar.value**2 - _bar_variances(fit, each)[:, 0], 0.0)
        each[:, 0, 0] += scale_variances
    freedoms = fits.counts - len(fit.fitted)
    widenings = _student_variances(fit, freedoms)
    rounding = np.diag(np.array(fit.roundings)[fit.fitted] ** 2 / 3)
    covariance, bars = np.zeros((3, 3)), np.zeros(3)
    covariance[np.ix_(fit.fitted, fit.fitted)] = (widenings[:, None, None] * each).mean(
        axis=0
    ) + rounding
    bars[fit.fitted] = np.sqrt(_bar_variances(fit, each).mean(axis=0))
    low, high = np.quantile(each[:, 0, -1] / np.sqrt(each[:, 0, 0] * each[:, -1, -1]), [0.05, 0.95])

    slopes = fit.gradients(fit.temperatures_k(9))[:, fit.fitted]
    variances = np.einsum("tj,njk,tk->nt", slopes, each, slopes)
    batches = np.array([batch.mean(axis=0) for batch in np.array_split(variances, BATCHES)])
    errors = batches.std(axis=0, ddof=1) / batches.mean(axis=0) / np.sqrt(BATCHES) / 2
    joint = Joint(
        fit=fit,
        covariance=covariance.tolist(),
        achieved_bars=bars.tolist(),
        correlation_range=(float(low), float(high)),
        sd_scale=float(np.sqrt(scale_variances.mean())),
        monte_carlo_error=float(errors.max()),
        # The one t distribution whose variance is as far above its scale as the mixture's.
        freedom=float(2 + 1 / np.mean(1 / np.maximum(freedoms - 2, 1))),
        widening=float(np.sqrt(widenings.mean())),
    )
    joint.root("joint")  # Fails here, for this row alone, if the covariance is singular.
    return joint


def _describe_a(fit: Fit, from_fit: Floats) -> str:
    """A's bar against what fits with the other bars give."""
    if not fit.n_bar:
        ratio = ratio_to_ln_a(fit)
        inside = ratio.least_k < ratio.printed_k < ratio.most_k
        return f"{ratio}, but only with points that do not span it" if inside else str(ratio)
    low, high = np.quantile(from_fit, [0.01, 0.99]) / fit.n_bar.value
    return (
        f"the bar on ln A over the bar on n is {fit.ln_a_bar.value / fit.n_bar.value:.3g}, and fits"
        f" in the range that have these bars on n and Ea give about {low:.3g} to {high:.3g}"
    )


def _infer(fit: Fit, rng: np.random.Generator) -> Verdict:
    """The closed forms rule out what they can. The engine decides the rest."""
    ratio = ratio_to_n(fit, fit.n_bar) if fit.n_bar else ratio_to_ln_a(fit)
    hint = "" if fit.conditional else f" {CONDITIONAL_HINT}"
    bars: list[Bar] = fit.bars
    if not fit.n_bar and ratio.printed_k <= ratio.least_k:
        ratio, bars = ratio.within(SLIGHT_ROUNDING), [bar.within(SLIGHT_ROUNDING) for bar in bars]
    if ratio.is_attainable:
        whole = sample_fits(fit, list(bars), rng)
        if whole.is_consistent:
            as_printed = ratio.least_k < ratio.printed_k < ratio.most_k
            reason = "" if as_printed else f"{ROUNDED}: {ratio}."
            return Verdict("consistent", reason, _joint(fit, whole.fits, False))
    elif not fit.n_bar and ratio.printed_k > ratio.most_k:
        return Verdict("inconsistent", f"A's bar is too narrow: {ratio}.{hint}")

    others = (
        sample_fits(fit, [None, *fit.bars[1:]], rng)
        if ratio.is_attainable or not fit.n_bar
        else None
    )
    if not (others and others.is_consistent):
        return Verdict("inconsistent", f"The bars on n and Ea conflict: {ratio}.")
    from_fit = np.sqrt(_bar_variances(fit, others.fits.covariances)[:, 0])
    if fit.ln_a_bar.value < np.median(from_fit):
        return Verdict(
            "inconsistent", f"A's bar is too narrow: {_describe_a(fit, from_fit)}.{hint}"
        )
    joint = _joint(fit, others.fits, True)
    reason = (
        f"A's bar is too wide for a fit alone: {_describe_a(fit, from_fit)}. An error of"
        f" ±{fit.sigmas * joint.sd_scale:.2g} in ln k, common to all points, explains it."
    )
    return Verdict("scale_error", reason, joint)


def _with_rounding_remark(verdict: Verdict) -> Verdict:
    """Says which value's few digits give most of the band's variance, if together they do."""
    if not (joint := verdict.joint):
        return verdict
    middle_k = joint.fit.temperatures_k(3)[1:2]
    variances = (joint.fit.gradients(middle_k)[0] * joint.fit.roundings) ** 2 / 3
    if variances.sum() < joint.sd_ln_k(middle_k)[0] ** 2 / 2:
        return verdict
    name = ("A", "n", "Ea")[variances.argmax()]
    remark = f"The rounding of {name} makes the band wide; type every digit that was printed."
    return verdict._replace(reason=f"{remark} {verdict.reason}".strip())


def infer(fit: Fit, rng: np.random.Generator) -> Verdict:
    """Raises an `ArithmeticError` if the numbers are too extreme to compute with."""
    try:
        return _with_rounding_remark(_infer(fit, rng))
    except SamplingError as error:
        raise ArithmeticError(error) from None
