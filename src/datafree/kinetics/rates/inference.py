"""Data-Free Inference on one fit: which status it has, and its covariance if it has one.

The noise scales every bar alike, so a ratio depends only on where the points lay.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from datafree.experiment.criteria import Criteria
from datafree.experiment.layout import CountPrior, Layout, presumed_points
from datafree.experiment.noise import Additive, Weights
from datafree.experiment.nominal import LinearFit
from datafree.experiment.ranges import Range
from datafree.experiment.summaries import Estimate, FitBar, FitValue
from datafree.inference.data_sets import Fits, SamplingError
from datafree.inference.designs import fits_that_give
from datafree.kinetics.rates.outcome import Entry, RateRow, RecoveredFit, Status
from datafree.kinetics.rates.uncertainty import LN_A, ArrheniusFit, RoundedBar, StatedUncertainty
from datafree.study.printed import Printed
from datafree.support.arrays import Floats
from datafree.support.randomness import stream


class Ratio(NamedTuple):
    """Ea's bar over another parameter's, and the open interval that designs can reach."""

    name: str
    ea_bar: RoundedBar
    other_bar: RoundedBar
    ea_to_kelvin: float
    least_k: float
    most_k: float

    @property
    def printed_k(self) -> float:
        return self.ea_to_kelvin * self.ea_bar.value / self.other_bar.value

    @property
    def is_attainable(self) -> bool:
        """By bars within their last digits."""
        lowest = self.ea_to_kelvin * self.ea_bar.low / self.other_bar.high
        highest = self.ea_to_kelvin * self.ea_bar.high / self.other_bar.low
        return lowest < self.most_k and self.least_k < highest

    def within(self, fraction: float) -> "Ratio":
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


def ratio_to_ln_a(fit: ArrheniusFit) -> Ratio:
    """With n fixed: 1/rms(1/T), or 1/sd(1/T) if A's bar is conditional."""
    least, most = fit.t_min, fit.t_max
    if fit.conditional:
        # 1/T is most spread out with half of the points at each end.
        cold = fit.points // 2 / fit.points if fit.points else 0.5
        widest = math.sqrt(cold * (1 - cold)) * (1 / fit.t_min - 1 / fit.t_max)
        least, most = 1 / widest, math.inf
    return Ratio("ln A", fit.ea_bar, fit.ln_a_bar, fit.ea_to_kelvin, least, most)


def ratio_to_n(fit: ArrheniusFit, n_bar: RoundedBar) -> Ratio:
    """With n fitted: sd(ln T)/sd(1/T), which the mean value theorem puts inside the range."""
    return Ratio("n", fit.ea_bar, n_bar, fit.ea_to_kelvin, fit.t_min, fit.t_max)


DESIGNS = 400


class Sampled(NamedTuple):
    fits: Fits
    is_consistent: bool  # by the engine's verdict


def _criteria(fit: ArrheniusFit, bars: list[RoundedBar | None], points: int) -> Criteria:
    estimates: list[Estimate] = []
    for quantity, (index, bar) in enumerate(zip(fit.fitted, bars, strict=True)):
        estimates.append(FitValue("", "value", fit.centre[index], 0.0, quantity=quantity))
        if bar:
            middle, rounding = (bar.high + bar.low) / 2, (bar.high - bar.low) / 2
            conditional = fit.conditional and index == LN_A
            estimates.append(
                FitBar("", "bar", middle, rounding, quantity=quantity, conditional=conditional)
            )
    return Criteria(estimates, [], len(bars), len(bars), points)


def sample_fits(
    fit: ArrheniusFit, bars: list[RoundedBar | None], rng: np.random.Generator
) -> Sampled:
    """The fits that give `bars`, of which there is one, or None, for each of `fit.fitted`."""
    ends = (Printed.parse(f"{end:.12g}") for end in (fit.t_min, fit.t_max))
    layout, p = Layout([Range.between("T", *ends)]), len(bars)
    counts = CountPrior.of({fit.points: 1.0} if fit.points else presumed_points(p + 3))
    criteria = _criteria(fit, bars, counts.median)

    def basis(x: Floats) -> Floats:
        return fit.gradients(x[:, 0])[:, fit.fitted]

    curve = LinearFit(Additive(), Weights(), layout.even(50), fit.centre[fit.fitted], basis)
    return Sampled(*fits_that_give(criteria, curve, layout, counts, DESIGNS, rng))


# A bar of one digit is often set by judgement. So a scale error, which keeps the bars as printed,
# is preferred to moving them by more than a second digit would allow.
SLIGHT_ROUNDING = 0.05
BATCHES = 8

ROUNDED = "No fit gives the bars as printed, but one does within their last digits"
CONDITIONAL_HINT = "If A's bar was stated with the other parameters fixed, declare it conditional."


class Verdict(NamedTuple):
    status: Status
    reason: str
    joint: RecoveredFit | None = None


def _bar_variances(fit: ArrheniusFit, covariances: Floats) -> Floats:
    """(designs, p): the squares of the bars that fits with these covariances would publish."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1).copy()
    if fit.conditional:
        variances[:, 0] = 1 / np.linalg.inv(covariances)[:, 0, 0]
    return variances


def _student_variances(fit: ArrheniusFit, freedoms: np.ndarray) -> Floats:
    """Each design's posterior variance, over the variance that its bars have as `fit` holds them.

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


def _joint(fit: ArrheniusFit, fits: Fits, with_scale_error: bool) -> RecoveredFit:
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
    joint.covariance_factor(
        "joint"
    )  # Fails here, for this row alone, if the covariance is singular.
    return joint


def _describe_a(fit: ArrheniusFit, from_fit: Floats) -> str:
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


def _infer(fit: ArrheniusFit, rng: np.random.Generator) -> Verdict:
    """The closed forms rule out what they can. The engine decides the rest."""
    ratio = ratio_to_n(fit, fit.n_bar) if fit.n_bar else ratio_to_ln_a(fit)
    hint = "" if fit.conditional else f" {CONDITIONAL_HINT}"
    bars: list[RoundedBar] = fit.bars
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
    middle_k = joint.fit.middle_k
    variances = (joint.fit.gradients(middle_k)[0] * joint.fit.roundings) ** 2 / 3
    if variances.sum() < joint.sd_ln_k(middle_k)[0] ** 2 / 2:
        return verdict
    name = ("A", "n", "Ea")[variances.argmax()]
    remark = f"The rounding of {name} makes the band wide; type every digit that was printed."
    return verdict._replace(reason=f"{remark} {verdict.reason}".strip())


def infer(fit: ArrheniusFit, rng: np.random.Generator) -> Verdict:
    """Raises an `ArithmeticError` if the numbers are too extreme to compute with."""
    try:
        return _with_rounding_remark(_infer(fit, rng))
    except SamplingError as error:
        raise ArithmeticError(error) from None


def infer_row(entry: Entry, position: int, seed: int) -> RateRow:
    """Its `position` in the table gives it its own random numbers, in whichever batch it runs."""
    if isinstance(entry.content, StatedUncertainty):
        return entry.outcome("evaluated", entry.remark)
    if not isinstance(entry.content, ArrheniusFit):
        return entry.outcome("invalid", entry.content)
    try:
        with np.errstate(over="raise"):
            verdict = infer(entry.content, stream(seed, "rate fit", position))
    except (ArithmeticError, ValueError) as error:
        cause = "its bars and its range, T_min to T_max, are too extreme to compute with"
        return entry.outcome("invalid", f"row {entry.row}: {cause} ({error})")
    return entry.outcome(*verdict)
