"""Data-Free Inference on one fit: which status it has, and its covariance if it has one."""

from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.rates.designs import MET, bar_variances, pooled, sample_covariances
from datafree.rates.fit import Bar, Fit
from datafree.rates.outcome import Joint, Status
from datafree.rates.ratios import ratio_to_ln_a, ratio_to_n

# A scale error keeps the bars as printed, so it is preferred to moving them by more than this.
SLIGHT_ROUNDING = 0.03
MOST_MONTE_CARLO_ERROR = 0.02
THINNINGS = (1, 8)
BATCHES_A_CHAIN = 5
# Points that spread over less than this share of an even design's 1/T deserve a warning.
BUNCHED = 1 / 3

ROUNDED = "No fit gives the bars as printed, but one does within their last digits"
CONDITIONAL_HINT = "If A's bar was stated with the other parameters fixed, declare it conditional."


class Verdict(NamedTuple):
    status: Status
    reason: str
    joint: Joint | None = None


class _Explanation(NamedTuple):
    """A status, and the covariances of the fits behind it, without any scale error."""

    status: Status
    reason: str
    chains: list[Floats]


def _with_fixed_n(fit: Fit, rng: np.random.Generator, thinning: int) -> _Explanation:
    ratio = ratio_to_ln_a(fit)
    too_wide = ratio.printed_k <= ratio.least_k
    aims = (ratio.within(SLIGHT_ROUNDING) if too_wide else ratio).attainable_bars()
    if aims:
        as_printed = aims == (fit.ln_a_bar.value, fit.ea_bar.value)
        chains = sample_covariances(fit, aims, rng, thinning=thinning)
        return _Explanation("consistent", "" if as_printed else f"{ROUNDED}: {ratio}.", chains)
    if too_wide:
        chains = sample_covariances(fit, [fit.ea_bar.value], rng, thinning=thinning)
        return _Explanation("scale_error", f"A's bar is too wide for a fit alone: {ratio}.", chains)
    return _Explanation("inconsistent", f"A's bar is too narrow: {ratio}. {CONDITIONAL_HINT}", [])


def _with_fitted_n(fit: Fit, n_bar: Bar, rng: np.random.Generator, thinning: int) -> _Explanation:
    """n and Ea have a closed-form test. Whether A's bar goes with them is left to the chain."""
    ratio = ratio_to_n(fit, n_bar)
    aims = ratio.attainable_bars()
    if not aims:
        return _Explanation("inconsistent", f"The bars on n and Ea conflict: {ratio}.", [])
    without_a = sample_covariances(fit, aims, rng, thinning=thinning)
    if not without_a:
        raise ArithmeticError("no chain reached the bars on n and Ea")
    from_fit = np.sqrt(bar_variances(fit, np.concatenate(without_a))[:, 0])
    too_wide = fit.ln_a_bar.value > np.median(from_fit)

    printed = np.array([bar.value for bar in fit.bars])
    highs = [(bar.within(SLIGHT_ROUNDING) if too_wide else bar).high for bar in fit.bars]
    if chains := sample_covariances(fit, list(printed), rng, np.log(highs / printed), thinning):
        achieved = np.sqrt(bar_variances(fit, np.concatenate(chains)).mean(axis=0))
        as_printed = np.allclose(achieved, printed, rtol=MET, atol=0)
        return _Explanation("consistent", "" if as_printed else f"{ROUNDED}.", chains)

    low, high = np.quantile(from_fit, [0.01, 0.99]) / aims[0]
    found = (
        f"the bar on ln A over the bar on n is {fit.ln_a_bar.value / n_bar.value:.3g}, and fits in"
        f" the range that have these bars on n and Ea give about {low:.3g} to {high:.3g}"
    )
    if too_wide:
        reason = f"A's bar is too wide for a fit alone: {found}."
        return _Explanation("scale_error", reason, without_a)
    hint = "" if fit.conditional else f" {CONDITIONAL_HINT}"
    return _Explanation("inconsistent", f"A's bar is too narrow: {found}.{hint}", [])


def _monte_carlo_error(fit: Fit, chains: list[Floats]) -> float:
    """The largest relative standard error of the band's width in the range, by batch means."""
    gradients = fit.gradients(fit.temperatures_k(9))[:, fit.fitted]
    batches = [[pooled(fit, part) for part in np.array_split(c, BATCHES_A_CHAIN)] for c in chains]
    variances = np.einsum("tj,cbjk,tk->cbt", gradients, np.array(batches), gradients)
    # Chains with the same number of points should agree with each other as well.
    groups = variances.reshape(1, -1, len(gradients)) if fit.points else variances
    error = np.sqrt(groups.var(axis=1, ddof=1).mean(axis=0) / (len(chains) * BATCHES_A_CHAIN))
    return float((error / variances.mean(axis=(0, 1))).max() / 2)


def _spread_of_points(fit: Fit, covariances: Floats) -> float:
    """sd(1/T) over the lost points, as a share of an even design's."""
    information = np.linalg.inv(covariances)
    mean, mean_square = (information[:, j, -1] / information[:, 0, 0] for j in (0, -1))
    even = fit.gradients(fit.temperatures_k(100))[:, -1].var()
    return float(np.sqrt(max(np.median(mean_square - mean**2), 0.0) / even))


def _joint(fit: Fit, explanation: _Explanation) -> Joint:
    chains, scale_variances = [], []
    for covariances in explanation.chains:
        # An error common to all points moves ln A alone, and makes up the rest of its bar.
        rest = fit.ln_a_bar.value**2 - bar_variances(fit, covariances)[:, 0]
        scale_variances.append(np.maximum(rest, 0.0) * (explanation.status == "scale_error"))
        chains.append(covariances.copy())
        chains[-1][:, 0, 0] += scale_variances[-1]
    each = np.concatenate(chains)
    mean = pooled(fit, each)
    covariance, bars = np.zeros((3, 3)), np.zeros(3)
    covariance[np.ix_(fit.fitted, fit.fitted)] = mean
    bars[fit.fitted] = np.sqrt(bar_variances(fit, mean))
    low, high = np.quantile(each[:, 0, -1] / np.sqrt(each[:, 0, 0] * each[:, -1, -1]), [0.05, 0.95])
    joint = Joint(
        fit=fit,
        covariance=covariance.tolist(),
        achieved_bars=bars.tolist(),
        correlation_range=(float(low), float(high)),
        sd_scale=float(np.sqrt(np.mean(scale_variances))),
        monte_carlo_error=_monte_carlo_error(fit, chains),
    )
    joint.root("joint")  # Fails here, for this row alone, if the covariance is singular.
    return joint


def _remarks(explanation: _Explanation, joint: Joint) -> list[str]:
    remarks = [explanation.reason] if explanation.reason else []
    if explanation.status == "scale_error":
        size = joint.fit.sigmas * joint.sd_scale
        remarks.append(f"An error of ±{size:.2g} in ln k, common to all points, explains it.")
    if _spread_of_points(joint.fit, np.concatenate(explanation.chains)) < BUNCHED:
        remarks.append("The bars need points bunched in a small part of the range; use with care.")
    if joint.monte_carlo_error > MOST_MONTE_CARLO_ERROR:
        remarks.append(f"The chains fix the band's width only to ±{joint.monte_carlo_error:.0%}.")
    return remarks


def infer(fit: Fit, rng: np.random.Generator) -> Verdict:
    """Run the chains on a fit, and again for longer if they leave the band's width uncertain.

    Raises an `ArithmeticError` if the chains cannot reach bars that the closed form allows.
    """
    for thinning in THINNINGS:
        if fit.n_bar:
            explanation = _with_fitted_n(fit, fit.n_bar, rng, thinning)
        else:
            explanation = _with_fixed_n(fit, rng, thinning)
        if explanation.status == "inconsistent":
            return Verdict("inconsistent", explanation.reason)
        if not explanation.chains:
            raise ArithmeticError("no chain reached the bars")
        joint = _joint(fit, explanation)
        if joint.monte_carlo_error <= MOST_MONTE_CARLO_ERROR:
            break
    return Verdict(explanation.status, " ".join(_remarks(explanation, joint)), joint)
