"""Recovering the covariance of one published Arrhenius fit from its bars and its range of T.

This is Data-Free Inference on ln k = ln A + n ln T − Ea/RT, which is linear in its parameters. A
least-squares fit has the covariance σ² (XᵀX)⁻¹, where X has a row (1, ln T, −1/RT) for each point.
The noise σ scales every bar alike, so a ratio of two bars depends only on where the points lay.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from datafree.experiment.estimates import Estimate, FitBar, FitValue
from datafree.experiment.input_space import InputSpace
from datafree.experiment.noise import Additive, Weights
from datafree.experiment.nominal import LinearFit
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.ranges import Range
from datafree.experiment.sample_size import SampleSizePrior, presumed_points
from datafree.fits.curve.pilot import recover_covariances
from datafree.inference.sampler import DesignFits, SamplingError
from datafree.kinetics.rates.outcome import Entry, RateRow, RecoveredFit, Status
from datafree.kinetics.rates.uncertainty import LN_A, ArrheniusFit, RoundedBar, StatedUncertainty
from datafree.study.printed import Printed
from datafree.support.arrays import Floats
from datafree.support.randomness import stream


class BarRatio(NamedTuple):
    """The bar on Ea/R over the bar on another parameter, and the range that a fit allows it.

    The ratio is a temperature. Designs can reach the open interval from `least_k` to `most_k`.
    """

    name: str
    ea_bar: RoundedBar
    other_bar: RoundedBar
    ea_to_kelvin: float
    least_k: float
    most_k: float

    @property
    def printed_k(self) -> float:
        """The printed bar on Ea/R divided by the printed bar on ln A or n, which is in kelvin."""
        return self.ea_to_kelvin * self.ea_bar.value / self.other_bar.value

    @property
    def is_attainable(self) -> bool:
        """Whether a least-squares Arrhenius fit could give this ratio of two published bars.

        The ratio is the bar on Ea/R divided by that on ln A or n, and the range of temperatures
        limits it. Each bar may lie anywhere within its rounding.
        """
        lowest = self.ea_to_kelvin * self.ea_bar.low / self.other_bar.high
        highest = self.ea_to_kelvin * self.ea_bar.high / self.other_bar.low
        return lowest < self.most_k and self.least_k < highest

    def within(self, fraction: float) -> "BarRatio":
        """A copy of this ratio of two bars, with each one's rounding capped at `fraction` of it."""
        return self._replace(
            ea_bar=self.ea_bar.within(fraction), other_bar=self.other_bar.within(fraction)
        )

    def __str__(self) -> str:
        allowed = f"{self.least_k:.5g} to {self.most_k:.5g} K"
        if self.most_k == math.inf:
            allowed = f"{self.least_k:.5g} K or more"
        return (
            f"the bar on Ea/R over the bar on {self.name} is {self.printed_k:.5g} K,"
            f" and the range allows {allowed}"
        )


def ratio_to_ln_a(fit: ArrheniusFit) -> BarRatio:
    """The bar on Ea/R divided by that on ln A, with the limits that a fit with n fixed puts on it.

    A ratio outside the limits shows that no least-squares fit gives both bars. Such a fit makes it
    1/rms(1/T) of the points, or 1/sd(1/T) if A's bar was stated with Ea fixed (`conditional`).
    """
    least, most = fit.t_min, fit.t_max
    if fit.conditional:
        # 1/T is most spread out with half of the points at each end.
        cold = fit.points // 2 / fit.points if fit.points else 0.5
        widest = math.sqrt(cold * (1 - cold)) * (1 / fit.t_min - 1 / fit.t_max)
        least, most = 1 / widest, math.inf
    return BarRatio("ln A", fit.ea_bar, fit.ln_a_bar, fit.ea_to_kelvin, least, most)


def ratio_to_n(fit: ArrheniusFit, n_bar: RoundedBar) -> BarRatio:
    """The bar on Ea/R divided by that on n, with the limits that an Arrhenius fit puts on it.

    A ratio outside the limits shows that no least-squares fit gives both bars. Such a fit makes it
    sd(ln T)/sd(1/T) of the points, which by the mean value theorem lies within their range of T.
    """
    return BarRatio("n", fit.ea_bar, n_bar, fit.ea_to_kelvin, fit.t_min, fit.t_max)


@dataclass(frozen=True)
class RecoverySettings:
    """The constants with which the covariance of an Arrhenius fit is recovered."""

    # The covariance is a mean over about this many designs.
    designs: int = 400
    # The designs are split into this many batches, whose scatter gives the Monte Carlo error.
    batches: int = 8
    # A bar of one digit is often set by judgement. So a scale error, which keeps the bars as
    # printed, is preferred to moving them by more than this, which a second digit would allow.
    slight_rounding: float = 0.05


RECOVERY = RecoverySettings()


class SampledFits(NamedTuple):
    """The covariances of the sampled designs, and whether those designs give the published bars."""

    fits: DesignFits
    is_consistent: bool  # by the engine's verdict


def _summaries(fit: ArrheniusFit, bars: list[RoundedBar | None], points: int) -> PublishedSummaries:
    """An Arrhenius fit's values and `bars`, as the summaries that the solver must match."""
    estimates: list[Estimate] = []
    for quantity, (index, bar) in enumerate(zip(fit.fitted, bars, strict=True)):
        estimates.append(FitValue("", "value", fit.centre[index], 0.0, quantity=quantity))
        if bar:
            middle, rounding = (bar.high + bar.low) / 2, (bar.high - bar.low) / 2
            conditional = fit.conditional and index == LN_A
            estimates.append(
                FitBar("", "bar", middle, rounding, quantity=quantity, conditional=conditional)
            )
    return PublishedSummaries(estimates, [], len(bars), len(bars), points)


def sample_fits(
    fit: ArrheniusFit, bars: list[RoundedBar | None], rng: np.random.Generator
) -> SampledFits:
    """Sample designs of temperatures whose least-squares Arrhenius fits give the published bars.

    `bars` has one for each of `fit.fitted`, or None where that bar need not be matched.
    """
    ends = (Printed.parse(f"{end:.12g}") for end in (fit.t_min, fit.t_max))
    input_space, p = InputSpace([Range.between("T", *ends)]), len(bars)
    counts = SampleSizePrior.of({fit.points: 1.0} if fit.points else presumed_points(p + 3))
    summaries = _summaries(fit, bars, counts.median)

    def basis(x: Floats) -> Floats:
        """The design matrix of the Arrhenius fit to ln k, for the temperatures in `x`."""
        return fit.gradients(x[:, 0])[:, fit.fitted]

    curve = LinearFit(Additive(), Weights(), input_space.even(50), fit.centre[fit.fitted], basis)
    return SampledFits(
        *recover_covariances(summaries, curve, input_space, counts, RECOVERY.designs, rng)
    )


ROUNDED = "No fit gives the bars as printed, but one does within their last digits"
CONDITIONAL_HINT = "If A's bar was stated with the other parameters fixed, declare it conditional."


class FitOutcome(NamedTuple):
    """A fit's status, the reason for it, and its recovered covariance if it has one."""

    status: Status
    reason: str
    joint: RecoveredFit | None = None


def _bar_variances(fit: ArrheniusFit, covariances: Floats) -> Floats:
    """The squared standard errors that Arrhenius fits with these covariances would publish.

    The result is (designs, parameters), to compare with the published bars. That of ln A is its
    variance with the other parameters fixed, if the published bar was stated so (`conditional`).
    """
    variances = np.diagonal(covariances, axis1=-2, axis2=-1).copy()
    if fit.conditional:
        variances[:, 0] = 1 / np.linalg.inv(covariances)[:, 0, 0]
    return variances


def _student_variances(fit: ArrheniusFit, freedoms: np.ndarray) -> Floats:
    """The factor by which each design's least-squares covariance widens into a posterior's.

    The posterior is Student's t, so it is ν/(ν − 2) for ν degrees of freedom. With two or fewer
    there is no variance, and a normal with the same 90% band stands in. Bars that cover a stated
    probability were read with the normal's quantile, so the factor also corrects them to Student's.
    """
    of_t = np.where(
        freedoms > 2,
        freedoms / np.maximum(freedoms - 2, 1),
        (stdtrit(freedoms, 0.95) / ndtri(0.95)) ** 2,
    )
    if fit.probability is None:
        return of_t
    return of_t * (fit.sigmas / stdtrit(freedoms, 0.5 + fit.probability / 2)) ** 2


def _recover_covariance(
    fit: ArrheniusFit, fits: DesignFits, with_scale_error: bool
) -> RecoveredFit:
    """Average the designs' covariances into the posterior covariance of (ln A, n, Ea).

    Each design d gives Student's t about the published values, and their mixture has

        Σ = mean over d of w_d (C_d + s_d² e eᵀ) + diag(r²/3).

    C_d is the design's least-squares covariance, and w_d the factor for Student's t. s_d is the
    scale error, and e picks ln A. r is the rounding of the published values, taken as uniform. See
    docs/method/mechanisms.md.

    Args:
        fit: The published values and bars.
        fits: The covariance and the number of points of each design that gives the bars.
        with_scale_error: Whether an error common to all points makes up the rest of A's bar.
            Otherwise s_d is 0.
    """
    each = fits.covariances.copy()
    scale_variances = np.zeros(len(fits.sample_sizes))
    if with_scale_error:
        # An error common to all points moves ln A alone, and makes up the rest of its bar.
        scale_variances = np.maximum(fit.ln_a_bar.value**2 - _bar_variances(fit, each)[:, 0], 0.0)
        each[:, 0, 0] += scale_variances
    freedoms = fits.sample_sizes - len(fit.fitted)
    widenings = _student_variances(fit, freedoms)
    rounding = np.diag(np.array(fit.roundings)[fit.fitted] ** 2 / 3)
    mixture = (widenings[:, None, None] * each).mean(axis=0)
    covariance = np.zeros((3, 3))
    covariance[np.ix_(fit.fitted, fit.fitted)] = mixture + rounding
    bars = np.zeros(3)
    bars[fit.fitted] = np.sqrt(_bar_variances(fit, each).mean(axis=0))
    correlations = each[:, 0, -1] / np.sqrt(each[:, 0, 0] * each[:, -1, -1])  # of ln A with Ea
    low, high = np.quantile(correlations, [0.05, 0.95])

    slopes = fit.gradients(fit.temperatures_k(9))[:, fit.fitted]
    variances = np.einsum("tj,njk,tk->nt", slopes, each, slopes)
    batches = np.array(
        [batch.mean(axis=0) for batch in np.array_split(variances, RECOVERY.batches)]
    )
    errors = batches.std(axis=0, ddof=1) / batches.mean(axis=0) / np.sqrt(RECOVERY.batches) / 2
    joint = RecoveredFit(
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
    # This fails here, for this row alone, if the covariance is singular.
    joint.covariance_factor("joint")
    return joint


def _describe_a(fit: ArrheniusFit, from_fit: Floats) -> str:
    """Words for the user on how the published bar on A differs from what an Arrhenius fit gives.

    `from_fit` holds the bar on ln A of each sampled design that reproduces the other bars.
    """
    if not fit.n_bar:
        ratio = ratio_to_ln_a(fit)
        inside = ratio.least_k < ratio.printed_k < ratio.most_k
        return f"{ratio}, but only with points that do not span it" if inside else str(ratio)
    low, high = np.quantile(from_fit, [0.01, 0.99]) / fit.n_bar.value
    return (
        f"the bar on ln A over the bar on n is {fit.ln_a_bar.value / fit.n_bar.value:.3g}, and fits"
        f" in the range that have these bars on n and Ea give about {low:.3g} to {high:.3g}"
    )


def _judged(fit: ArrheniusFit, rng: np.random.Generator) -> FitOutcome:
    """Decide whether a least-squares fit can give the bars, and if so recover its covariance.

    The closed forms for the ratio of two bars rule out what they can, and the solver decides the
    rest. The status is `consistent` if designs give all the bars. If they give all but A's, which
    is wider than theirs, it is `scale_error`. Otherwise it is `inconsistent`.
    """
    ratio = ratio_to_n(fit, fit.n_bar) if fit.n_bar else ratio_to_ln_a(fit)
    hint = "" if fit.conditional else f" {CONDITIONAL_HINT}"
    bars: list[RoundedBar] = fit.bars
    if not fit.n_bar and ratio.printed_k <= ratio.least_k:
        ratio = ratio.within(RECOVERY.slight_rounding)
        bars = [bar.within(RECOVERY.slight_rounding) for bar in bars]
    if ratio.is_attainable:
        whole = sample_fits(fit, list(bars), rng)
        if whole.is_consistent:
            as_printed = ratio.least_k < ratio.printed_k < ratio.most_k
            reason = "" if as_printed else f"{ROUNDED}: {ratio}."
            joint = _recover_covariance(fit, whole.fits, with_scale_error=False)
            return FitOutcome("consistent", reason, joint)
    elif not fit.n_bar and ratio.printed_k > ratio.most_k:
        return FitOutcome("inconsistent", f"A's bar is too narrow: {ratio}.{hint}")

    # No fit gives all the bars, so see whether one gives all but A's.
    others = None
    if ratio.is_attainable or not fit.n_bar:
        others = sample_fits(fit, [None, *fit.bars[1:]], rng)
    if not (others and others.is_consistent):
        return FitOutcome("inconsistent", f"The bars on n and Ea conflict: {ratio}.")
    from_fit = np.sqrt(_bar_variances(fit, others.fits.covariances)[:, 0])
    if fit.ln_a_bar.value < np.median(from_fit):
        return FitOutcome(
            "inconsistent", f"A's bar is too narrow: {_describe_a(fit, from_fit)}.{hint}"
        )
    joint = _recover_covariance(fit, others.fits, with_scale_error=True)
    reason = (
        f"A's bar is too wide for a fit alone: {_describe_a(fit, from_fit)}. An error of"
        f" ±{fit.sigmas * joint.sd_scale:.2g} in ln k, common to all points, explains it."
    )
    return FitOutcome("scale_error", reason, joint)


def _with_rounding_remark(outcome: FitOutcome) -> FitOutcome:
    """Add a warning to an Arrhenius fit's result if its values were printed with too few digits.

    That is so if the rounding of A, n and Ea causes at least half of the variance of ln k, in the
    middle of the range of T. The warning names the parameter whose rounding contributes most.
    """
    if not (joint := outcome.joint):
        return outcome
    middle_k = joint.fit.middle_k
    variances = (joint.fit.gradients(middle_k)[0] * joint.fit.roundings) ** 2 / 3
    if variances.sum() < joint.sd_ln_k(middle_k)[0] ** 2 / 2:
        return outcome
    name = ("A", "n", "Ea")[variances.argmax()]
    remark = f"The rounding of {name} makes the band wide; type every digit that was printed."
    return outcome._replace(reason=f"{remark} {outcome.reason}".strip())


def infer(fit: ArrheniusFit, rng: np.random.Generator) -> FitOutcome:
    """Judge whether a published Arrhenius fit's bars are possible, and recover its covariance."""
    return _with_rounding_remark(_judged(fit, rng))


def infer_row(entry: Entry, position: int, seed: int) -> RateRow:
    """Work out the result for one row of a table of rates.

    An Arrhenius fit has its covariance recovered, a stated uncertainty is passed on, and a faulty
    row is marked invalid. The row's `position` gives it its own random numbers, in whichever batch
    it runs.
    """
    if isinstance(entry.content, StatedUncertainty):
        return entry.outcome("evaluated", entry.remark)
    if not isinstance(entry.content, ArrheniusFit):
        return entry.outcome("invalid", entry.content)
    try:
        with np.errstate(over="raise"):
            outcome = infer(entry.content, stream(seed, "rate fit", position))
    except (ArithmeticError, ValueError, SamplingError) as error:
        cause = "its bars and its range, T_min to T_max, are too extreme to compute with"
        return entry.outcome("invalid", f"row {entry.row}: {cause} ({error})")
    return entry.outcome(*outcome)
