"""The result of a calibration: cross-validation, the changes of the rates, and the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from datafree.inference.convergence import measure_mixing
from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.constraining.calibration_problem import CalibrationProblem
from datafree.kinetics.constraining.gauss_newton import (
    SEARCH,
    GaussNewtonState,
    LinearisedPosterior,
)
from datafree.kinetics.constraining.gibbs import DISCREPANCY_SIZES, sample
from datafree.kinetics.constraining.results import (
    ComparedSeries,
    Constrained,
    MovedRate,
    PointBands,
    ValidatedSource,
    Validation,
)
from datafree.kinetics.measurements.error_model import FACILITY, KINDS, POINT, SCALES, ErrorSize
from datafree.kinetics.measurements.series import LeftOut
from datafree.kinetics.propagation.constraint import Constraint
from datafree.kinetics.propagation.discrepancy import Discrepancy, DiscrepancyDraws, amplitude
from datafree.support.arrays import Flags, Floats, joined
from datafree.support.provenance import provenance
from datafree.support.randomness import stream

VALIDATING_SWEEPS = 300  # of the Gibbs sampler, without each source
ERRORS_A_SWEEP = 4  # new errors of measurement that are drawn for the source that is held out


@dataclass(frozen=True)
class Thresholds:
    """The limits by which a calibration gets its verdict and its notes."""

    disagreeing: float = 0.05  # A source whose offset has a smaller p value disagrees.
    # A source is in other units, or beyond the mechanism, if it lies either of these factors away.
    out_of_reach: float = 5.0  # from the constrained band
    beyond_discrepancy: float = 30.0  # from the constrained rates without their discrepancy
    # A discrepancy is reported if it is both probable and large.
    notable_size: float = 0.2  # which σ more likely than not exceeds
    # It would move some source's delays by this factor. Flames count by their amplitude.
    notable_factor: float = 1.5
    far_sds: float = 3.0  # A rate that moves by more of its prior sds gets a note.
    most_failed: float = 0.05  # of the checks' simulations: as many as fill one tail of a band
    least_effective_size: int = 30  # Below it, the chain is taken to waver between modes.


THRESHOLDS = Thresholds()
# Most of a flame's chemistry is at about this temperature, so its rates are reported there.
FLAME_REFERENCE_K = 1500.0


class HeldOut(NamedTuple):
    """One source's observations, as the others predict them."""

    ranks: Floats  # the fraction of the predictions that lie below each observation
    errors: Floats  # of the predictions' mean
    offsets: Floats  # (draws,): the source's mean residual from each prediction


def _offset_weights(fit: LinearisedPosterior, chosen: Flags) -> Floats:
    """The weights that turn the chosen observations' residuals into one mean offset in ln(value).

    Each series gets its least-squares offset, and the series count equally.
    """
    level = fit.observations.levels[chosen]
    series = fit.observations.series[chosen]
    weights = level / np.bincount(series, level**2)[series]
    return weights / (weights @ level)


def hold_out(fit: LinearisedPosterior, source: int, seed: int) -> HeldOut:
    """Cross-validate one source: refit the rates without it, and predict its measurements.

    The predictions include errors of measurement, whose scales are refitted too, as is the
    discrepancy. The mechanism's linearisation stays as all sources made it.
    """
    rng = stream(seed, "held out", source)
    is_own = fit.observations.sources == source
    own = fit.observations.only(is_own)
    columns = fit.columns[is_own]
    others = fit.observations.only(~is_own)
    chain = sample(others, fit.columns[~is_own], len(fit.anchors), VALIDATING_SWEEPS, rng)
    residuals = columns[:, -1] - chain.coefficients @ columns[:, :-1].T
    errors = np.array([own.draw(scales, ERRORS_A_SWEEP, rng) for scales in chain.scales])
    beyond = (residuals[:, None] - errors).reshape(-1, len(columns))
    return HeldOut(
        (beyond > 0).mean(axis=0), residuals.mean(axis=0), beyond @ _offset_weights(fit, is_own)
    )


def _validation(found: HeldOut, prior_errors: Floats, is_point: Flags) -> Validation:
    """Score held-out predictions by the coverage of their 50% and 90% bands, and median error.

    `prior_errors` are the residuals at the prior's centre, for comparison.
    """

    def typical(errors: Floats) -> float | None:
        """The median absolute error at measured points (not correlations), or None if none."""
        return float(np.nanmedian(np.abs(errors[is_point]))) if is_point.any() else None

    return Validation(
        observations=len(found.ranks),
        held_50=np.mean(np.abs(found.ranks - 0.5) < 0.25),
        held_90=np.mean(np.abs(found.ranks - 0.5) < 0.45),
        median_error=typical(found.errors),
        prior_median_error=typical(prior_errors),
    )


def _validated_sources(
    problem: CalibrationProblem,
    fit: LinearisedPosterior,
    held_out: list[HeldOut],
    prior_errors: Floats,
) -> Iterator[ValidatedSource]:
    """Yield each source's cross-validation: its scores, its offset and whether it disagrees."""
    observations = fit.observations
    for number, found in zip(np.unique(observations.sources), held_out, strict=True):
        is_own = observations.sources == number
        series = problem.series[number]
        offset = found.errors @ _offset_weights(fit, is_own)
        low, high = np.exp(offset - np.quantile(found.offsets, (0.95, 0.05)))
        p_value = 2 * min(np.mean(found.offsets > 0), np.mean(found.offsets < 0))
        scores = _validation(found, prior_errors[is_own], observations.is_point[is_own])
        yield ValidatedSource(
            **dict(scores),
            source=series.source,
            kind=series.kind,
            ratio=np.exp(offset),
            ratio_low=low,
            ratio_high=high,
            p_value=p_value,
            disagrees=p_value < THRESHOLDS.disagreeing or scores.held_90 < 0.5,
        )


def _moved_rates(
    problem: CalibrationProblem, fit: LinearisedPosterior, reference_k: float
) -> list[MovedRate]:
    """How far measurements moved and narrowed each uncertain k at the temperature `reference_k`.

    The rates that changed most come first.
    """
    parts = problem.prior.parts
    to_ln_k = kron(eye_array(len(parts)), arrhenius_basis(np.array([reference_k])))
    gradients = csr_array(to_ln_k @ problem.covariance_factor)
    slopes = np.zeros((len(problem.points), 3 * len(parts)))
    slopes[:, problem.free] = fit.linear.slopes
    largest = slopes[np.abs(slopes).argmax(axis=0), range(slopes.shape[1])][::3]
    sds = np.sqrt((gradients**2).sum(axis=1)), fit.sds(gradients)
    rates = [
        MovedRate(
            reaction=problem.prior.name(part),
            factor=np.exp(shift),
            prior_sd=before,
            posterior_sd=after,
            sensitivity=slope,
        )
        for part, shift, before, after, slope in zip(
            parts, gradients @ fit.mean, *sds, largest, strict=True
        )
        if before
    ]
    # By the divergence of the posterior from the prior, roughly.
    return sorted(rates, key=lambda r: np.log(r.posterior_sd / r.prior_sd) - r.shift_sds**2 / 2)


def _compared_series(
    problem: CalibrationProblem, search: GaussNewtonState, ln_optimised: Floats
) -> Iterator[ComparedSeries]:
    """Yield each measured series, with the prior's and the posterior's band at every point."""
    assert search.first and search.fit
    fit = search.fit
    at_first = search.first.slopes @ problem.covariance_factor[problem.free]
    ln_optimised = np.where(np.isnan(fit.linear.ln_values), np.nan, ln_optimised)
    logarithms = (
        search.first.ln_values[:, 0],
        ln_optimised,
        fit.ln_values(fit.mean) + fit.discrepancies,
    )
    prior, optimised, posterior = (np.exp(logarithms) - problem.floors).clip(0)
    table = zip(
        prior,
        np.linalg.norm(at_first, axis=1),
        posterior,
        fit.band_sds,
        posterior / np.where(optimised > 0, optimised, np.nan),
        optimised,
        problem.floors,
        strict=True,
    )
    rows = (PointBands(**dict(zip(PointBands.model_fields, row, strict=True))) for row in table)
    for each in problem.series:
        yield ComparedSeries(**dict(each) | {"comparisons": [next(rows) for _ in each.points]})


def _error_scales(fit: LinearisedPosterior) -> Iterator[ErrorSize]:
    """Yield the posterior median and 90% interval of the size of each kind of measurement error.

    A kind of error that applies to none of the measurements is left out.
    """
    observations = fit.observations
    for kind, scale in np.ndindex(len(KINDS), len(SCALES)):
        is_felt = observations.kinds == kind
        if scale >= POINT:
            is_felt &= observations.is_point
        if scale == FACILITY and KINDS[kind] == "flame_speed":
            continue
        if is_felt.any():
            low, median, high = np.quantile(fit.chain.scales[:, kind, scale], (0.05, 0.5, 0.95))
            yield ErrorSize(kind=KINDS[kind], of=SCALES[scale], low=low, median=median, high=high)


def _source_offsets(fit: LinearisedPosterior, residuals: Floats) -> dict[int, float]:
    """Each source's mean residual in ln(value), which says how far it lies from a prediction.

    A source's key is the index of its first series of measurements.
    """
    sources = {number: fit.observations.sources == number for number in fit.observations.sources}
    return {
        number: residuals[is_own] @ _offset_weights(fit, is_own)
        for number, is_own in sources.items()
    }


def _discrepancy(problem: CalibrationProblem, fit: LinearisedPosterior) -> Discrepancy:
    """Summarise the discrepancy's posterior: its probability, its size and whether to report it."""
    probabilities = fit.chain.size_probabilities[1:]
    sizes = DISCREPANCY_SIZES[1:]
    below = np.cumsum(probabilities)
    probability = min(below[-1], 1.0)
    # Each source's mean discrepancy, if there is one.
    means = _source_offsets(fit, fit.observations.operator @ fit.discrepancies / probability)
    is_large = any(
        abs(mean)
        > np.log(THRESHOLDS.notable_factor) * amplitude(problem.series[n].quantity, np.ones(1))
        for n, mean in means.items()
    )
    return Discrepancy(
        probability=probability,
        size=np.interp(probability / 2, below - probabilities / 2, sizes),
        reported=is_large and bool(probabilities[sizes > THRESHOLDS.notable_size].sum() > 0.5),
        largest_factor=np.exp(max(map(abs, means.values()))),
    )


def _out_of_reach(problem: CalibrationProblem, fit: LinearisedPosterior) -> list[str]:
    """A sentence for each source that lies implausibly far from the constrained mechanism."""
    residuals = fit.columns @ np.r_[-fit.chain.mean, 1.0]
    from_band = _source_offsets(fit, residuals)
    from_rates = _source_offsets(fit, residuals + fit.observations.operator @ fit.discrepancies)
    return [
        f"The values of {problem.series[number].source} are {np.exp(miss):.3g} times the"
        " constrained mechanism's. Check their units, mixtures and criteria."
        for number, miss in from_rates.items()
        if abs(from_band[number]) > np.log(THRESHOLDS.out_of_reach)
        or abs(miss) > np.log(THRESHOLDS.beyond_discrepancy)
    ]


def _stray_points(compared: list[ComparedSeries]) -> Iterator[str]:
    """Yield a sentence on points far from their band, and one on delays past their history."""
    far, late = [], []
    for series in (each for each in compared if not each.projection):
        for point, bands in zip(series.points, series.comparisons, strict=True):
            if bands.posterior is None:
                continue
            ratio = (point.value + bands.floor) / (bands.posterior + bands.floor)
            if abs(np.log(ratio)) > np.log(THRESHOLDS.out_of_reach):
                far.append(point.where)
            history = point.apparatus.volume_history
            if history and not point.species and (bands.optimised or 0) > history.times_s[-1]:
                late.append(point.where)
    sentences = {
        f"are over {THRESHOLDS.out_of_reach:g} times off their band, and count for little": far,
        "ignite only after their volume history ends, from where the volume is held": late,
    }
    for sentence, places in sentences.items():
        if places:
            yield f"Points that {sentence}: {len(places)}. The first is {places[0]}."


def _unconverged(search: GaussNewtonState, effective_size: float) -> Iterator[str]:
    """Yield a sentence for each reason why the calibration of the rates has not converged."""
    if not search.shifts:
        yield (
            f"The rates had not settled after {search.steps} steps. Some measurements may lie at a"
            " limit of explosion, or far from what the mechanism can give."
        )
    elif search.shifts[-1] >= SEARCH.settled:
        yield (
            "The posterior is too far from normal: the last check with real simulations moved the"
            f" predictions by {search.shifts[-1]:.1f} sds. Give the leading rates narrower rows, or"
            " add measurements."
        )
    if search.failed_fraction >= THRESHOLDS.most_failed:
        yield f"{search.failed_fraction:.0%} of the simulations of the posterior's draws failed."
    if search.shifts and effective_size < THRESHOLDS.least_effective_size:
        yield "The sampler wavers between sources that contradict each other. Check their units."


def conclude(
    problem: CalibrationProblem,
    search: GaussNewtonState,
    held_out: list[HeldOut],
    ln_optimised: Floats,
    settings: dict[str, str],
) -> Constrained:
    """Give the verdict on a calibration of a mechanism's rates, and assemble `constraint.json`.

    It is `inconsistent` if at least half of the sources lie implausibly far from the calibrated
    mechanism, and else `unconverged` if the Gauss-Newton search or its sampler has not converged.
    `held_out` has each source's cross-validation, `ln_optimised` each point's simulation at the
    posterior's mean, and `settings` the input files' paths and digests.
    """
    assert search.first and search.fit
    fit = search.fit
    points = problem.points
    prior_residuals = np.nan_to_num(problem.measured - search.first.ln_values[:, 0])
    prior_errors = fit.observations.operator @ prior_residuals
    sources = list(_validated_sources(problem, fit, held_out, prior_errors))
    is_flame = [each == "flame_speed" for each in problem.observables]
    kelvin = np.where(is_flame, FLAME_REFERENCE_K, [each.reacting_state[0] for each in points])
    reference_k = np.median(kelvin).round(-1)
    rates = _moved_rates(problem, fit, reference_k)
    effective_size = min(measure_mixing("", each[None]).effective_size for each in fit.draws.T)

    notes = far = _out_of_reach(problem, fit)
    verdict, reasons = "consistent", list(_unconverged(search, effective_size))
    if 2 * len(far) >= len(sources):
        verdict, reasons, notes = "inconsistent", far, []
    elif reasons:
        verdict = "unconverged"
    if names := ", ".join(each.source for each in sources if each.disagrees):
        others = "rest" if len(sources) > 1 else "prior"
        notes.append(f"These disagree with the {others}, and so count for less: {names}.")
    if names := "; ".join(
        rate.reaction for rate in rates if abs(rate.shift_sds) > THRESHOLDS.far_sds
    ):
        notes.append(f"These moved by over {THRESHOLDS.far_sds:g} of their prior sds: {names}.")
    in_tubes = fit.observations.is_point & (fit.observations.kinds == KINDS.index("ignition_delay"))
    if long_delays := np.sum(in_tubes & (fit.observations.loadings[:, -2] > np.log(2))):
        notes.append(
            f"{long_delays} delays are so long that an unstated pressure rise could halve them, so"
            " they count for less."
        )
    if len(sources) == 1 and np.isnan(fit.observations.known).all():
        notes.append("No other source tests this one, so the size of its offset is the prior's.")

    compared = list(_compared_series(problem, search, ln_optimised))
    if not far:
        notes += _stray_points(compared)

    source_of = [each.source for each in problem.series for _ in each.points]
    failed = [
        LeftOut(where=points[i].where, source=source_of[i], reason=cause)
        for i, cause in search.failures
    ]
    return Constrained(
        format=1,
        verdict=verdict,
        rate_keys=problem.keys,
        bath=problem.bath,
        mechanism_digest=problem.prior.mechanism_digest,
        transport=points[np.argmax(is_flame)].apparatus.transport if any(is_flame) else None,
        discrepancy=_discrepancy(problem, fit),
        reasons=reasons,
        notes=notes,
        steps=search.steps,
        check_shifts=search.shifts,
        effective_size=effective_size,
        validation=_validation(joined(held_out), prior_errors, fit.observations.is_point),
        sources=sources,
        errors=[] if reasons else list(_error_scales(fit)),
        reference_k=reference_k,
        rates=[] if reasons else rates,
        series=compared,
        left_out=problem.left_out + failed,
        provenance=provenance(settings | problem.keys.model_dump(exclude_none=True)),
    )


def constraint_of(problem: CalibrationProblem, fit: LinearisedPosterior) -> Constraint:
    """The posterior in the form that `propagate` reads: a low-rank update of the rates' prior.

    The chain's draws are shuffled, with the rates and the discrepancy in the same order.
    """
    readings = np.zeros((len(fit.axes), problem.covariance_factor.shape[0]))
    readings[:, problem.free] = fit.readings
    order = stream(problem.keys.seed, "shuffle").permutation(len(fit.draws))
    # About the exact mean, as the rates are, so that the two still cancel where they should.
    weights = fit.weights - fit.weights.mean(axis=0) + fit.chain.mean[-len(fit.anchors) :]
    return Constraint(
        shift=(problem.covariance_factor @ fit.mean).reshape(-1, 3),
        readings=readings.reshape(len(readings), -1, 3),
        moves=(fit.axes @ problem.covariance_factor.T).reshape(len(readings), -1, 3),
        draws=fit.draws[order],
        discrepancy=DiscrepancyDraws(
            fit.anchors, weights[order], fit.chain.discrepancy_sizes[order]
        ),
    )
