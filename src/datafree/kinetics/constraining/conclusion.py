"""From the last round to the result: each source left out in turn, the rates, and the verdict."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import eye_array, kron

from datafree.inference.mixing import measure
from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.constraining.calibration_problem import CalibrationProblem
from datafree.kinetics.constraining.error_model import (
    DISCREPANCY_SIZES,
    FACILITY,
    KINDS,
    POINT,
    SIZES,
    kind_of,
    sample,
)
from datafree.kinetics.constraining.gauss_newton import (
    SETTLED,
    GaussNewtonState,
    LinearisedPosterior,
)
from datafree.kinetics.constraining.results import (
    ComparedSeries,
    Constrained,
    ErrorSize,
    MovedRate,
    PointBands,
    ValidatedSource,
    Validation,
)
from datafree.kinetics.measurements.series import LeftOut
from datafree.kinetics.propagation.constraint import Constraint
from datafree.kinetics.propagation.discrepancy import Discrepancy, DiscrepancyDraws, amplitude
from datafree.support.arrays import Flags, Floats, joined
from datafree.support.provenance import provenance
from datafree.support.randomness import stream

VALIDATING_SWEEPS, ERRORS_A_SWEEP = 300, 4
DISAGREEING = 0.05  # a p value
# A source is in other units, or beyond the mechanism, if it lies either of these factors away.
OUT_OF_REACH = 5.0  # from the constrained band
BEYOND_DISCREPANCY = 30.0  # from the constrained rates without their discrepancy
# A discrepancy is reported if it is both probable and large.
NOTABLE_SIZE = 0.2  # which σ more likely than not exceeds
NOTABLE_FACTOR = 1.5  # by which it would move some source's delays; flames count by their amplitude
FAR_SDS = 3.0
MOST_FAILED = 0.05
LEAST_EFFECTIVE_SIZE = 30
# A flame's chemistry is at about this temperature.
FLAME_K = 1500.0


class HeldOut(NamedTuple):
    """One source's observations, as the others predict them."""

    ranks: Floats  # among the predictions
    errors: Floats  # of the predictions' mean
    offsets: Floats  # (draws,): the source's mean miss of each prediction


def _level(fit: LinearisedPosterior, chosen: Flags) -> Floats:
    """Weights that give the offset in ln(value) which best explains these observations' misses."""
    level, series = fit.observations.loadings[chosen, -1], fit.observations.series[chosen]
    weights = level / np.bincount(series, level**2)[series]
    return weights / (weights @ level)


def hold_out(fit: LinearisedPosterior, source: int, seed: int) -> HeldOut:
    """The errors' sizes are refitted too. The linear model stays as all sources made it."""
    rng, is_own = stream(seed, "held out", source), fit.observations.sources == source
    own, columns = fit.observations.only(is_own), fit.columns[is_own]
    others = fit.observations.only(~is_own)
    chain = sample(others, fit.columns[~is_own], len(fit.anchors), VALIDATING_SWEEPS, rng)
    residuals = columns[:, -1] - chain.coefficients @ columns[:, :-1].T
    errors = np.array([own.draw(sizes, ERRORS_A_SWEEP, rng) for sizes in chain.sizes])
    beyond = (residuals[:, None] - errors).reshape(-1, len(columns))
    return HeldOut((beyond > 0).mean(axis=0), residuals.mean(axis=0), beyond @ _level(fit, is_own))


def _validation(found: HeldOut, prior_errors: Floats, is_point: Flags) -> Validation:
    def typical(errors: Floats) -> float | None:
        return float(np.nanmedian(np.abs(errors[is_point]))) if is_point.any() else None

    return Validation(
        observations=len(found.ranks),
        held_50=np.mean(np.abs(found.ranks - 0.5) < 0.25),
        held_90=np.mean(np.abs(found.ranks - 0.5) < 0.45),
        median_error=typical(found.errors),
        prior_median_error=typical(prior_errors),
    )


def _sources(
    problem: CalibrationProblem,
    fit: LinearisedPosterior,
    held_out: list[HeldOut],
    prior_errors: Floats,
) -> Iterator[ValidatedSource]:
    observations = fit.observations
    for number, found in zip(np.unique(observations.sources), held_out, strict=True):
        is_own, series = observations.sources == number, problem.series[number]
        offset = found.errors @ _level(fit, is_own)
        low, high = np.exp(offset - np.quantile(found.offsets, (0.95, 0.05)))
        p_value = 2 * min(np.mean(found.offsets > 0), np.mean(found.offsets < 0))
        scores = _validation(found, prior_errors[is_own], observations.is_point[is_own])
        yield ValidatedSource(
            **dict(scores),
            source=series.source,
            kind=kind_of(series),
            ratio=np.exp(offset),
            ratio_low=low,
            ratio_high=high,
            p_value=p_value,
            disagrees=p_value < DISAGREEING or scores.held_90 < 0.5,
        )


def _rates(
    problem: CalibrationProblem, fit: LinearisedPosterior, reference_k: float
) -> list[MovedRate]:
    parts, covariance_factor = problem.prior.parts, problem.covariance_factor
    gradients = (
        kron(eye_array(len(parts)), arrhenius_basis(np.array([reference_k]))) @ covariance_factor
    ).toarray()
    slopes = np.zeros((len(problem.points), 3 * len(parts)))
    slopes[:, problem.free] = fit.linear.slopes
    largest = slopes[np.abs(slopes).argmax(axis=0), range(slopes.shape[1])][::3]
    sds = np.linalg.norm(gradients, axis=1), fit.sds(gradients)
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


def _series(problem: CalibrationProblem, search: GaussNewtonState) -> Iterator[ComparedSeries]:
    assert search.first and search.fit
    fit, at_first = search.fit, search.first.slopes @ problem.covariance_factor[problem.free]
    table = zip(
        np.exp(search.first.ln_values[:, 0]),
        np.linalg.norm(at_first, axis=1),
        np.exp(fit.ln_values(fit.mean) + fit.discrepancies),
        fit.band_sds,
        np.exp(fit.discrepancies),
        strict=True,
    )
    rows = (PointBands(**dict(zip(PointBands.model_fields, row, strict=True))) for row in table)
    for each in problem.series:
        yield ComparedSeries(**dict(each) | {"comparisons": [next(rows) for _ in each.points]})


def _errors(fit: LinearisedPosterior) -> Iterator[ErrorSize]:
    observations = fit.observations
    for kind, size in np.ndindex(len(KINDS), len(SIZES)):
        is_of_kind = observations.kinds == kind
        is_felt = observations.is_point if size >= POINT else size != FACILITY or not kind
        if (is_of_kind & is_felt).any():
            low, median, high = np.quantile(fit.chain.sizes[:, kind, size], (0.05, 0.5, 0.95))
            yield ErrorSize(kind=KINDS[kind], of=SIZES[size], low=low, median=median, high=high)


def _by_source(fit: LinearisedPosterior, residuals: Floats) -> dict[int, float]:
    """The mean of each source's misses, by the number of its first series."""
    sources = {number: fit.observations.sources == number for number in fit.observations.sources}
    return {number: residuals[is_own] @ _level(fit, is_own) for number, is_own in sources.items()}


def _discrepancy(problem: CalibrationProblem, fit: LinearisedPosterior) -> Discrepancy:
    probabilities = fit.chain.size_probabilities[1:]
    sizes, below = DISCREPANCY_SIZES[1:], np.cumsum(probabilities)
    probability = min(below[-1], 1.0)
    # Each source's mean discrepancy, if there is one.
    means = _by_source(fit, fit.observations.operator @ fit.discrepancies / probability)
    is_large = any(
        abs(mean) > np.log(NOTABLE_FACTOR) * amplitude(kind_of(problem.series[n]), np.ones(1))
        for n, mean in means.items()
    )
    return Discrepancy(
        probability=probability,
        size=np.interp(probability / 2, below - probabilities / 2, sizes),
        reported=is_large and bool(probabilities[sizes > NOTABLE_SIZE].sum() > 0.5),
        largest_factor=np.exp(max(map(abs, means.values()))),
    )


def _out_of_reach(problem: CalibrationProblem, fit: LinearisedPosterior) -> list[str]:
    """A sentence for each such source."""
    residuals = fit.columns @ np.r_[-fit.chain.mean, 1.0]
    from_band = _by_source(fit, residuals)
    from_rates = _by_source(fit, residuals + fit.observations.operator @ fit.discrepancies)
    return [
        f"The values of {problem.series[number].source} are {np.exp(miss):.3g} times the"
        " constrained mechanism's. Check their units, mixtures and criteria."
        for number, miss in from_rates.items()
        if abs(from_band[number]) > np.log(OUT_OF_REACH) or abs(miss) > np.log(BEYOND_DISCREPANCY)
    ]


def _unconverged(search: GaussNewtonState, effective_size: float) -> Iterator[str]:
    if not search.shifts:
        yield (
            f"The rates had not settled after {search.steps} steps. Some measurements may lie at a"
            " limit of explosion, or far from what the mechanism can give."
        )
    elif search.shifts[-1] >= SETTLED:
        yield (
            "The posterior is too far from normal: the last check with real simulations moved the"
            f" predictions by {search.shifts[-1]:.1f} sds. Give the leading rates narrower rows, or"
            " add measurements."
        )
    if search.failed >= MOST_FAILED:
        yield f"{search.failed:.0%} of the simulations of the posterior's draws failed."
    if search.shifts and effective_size < LEAST_EFFECTIVE_SIZE:
        yield "The sampler wavers between sources that contradict each other. Check their units."


def conclude(
    problem: CalibrationProblem,
    search: GaussNewtonState,
    held_out: list[HeldOut],
    settings: dict[str, Any],
) -> Constrained:
    assert search.first and search.fit
    fit, points = search.fit, problem.points
    prior_residuals = np.nan_to_num(problem.measured - search.first.ln_values[:, 0])
    prior_errors = fit.observations.operator @ prior_residuals
    sources = list(_sources(problem, fit, held_out, prior_errors))
    is_flame = [each == "flame_speed" for each in problem.observables]
    reference_k = np.median(np.where(is_flame, FLAME_K, [each.temperature_k for each in points]))
    rates = _rates(problem, fit, reference_k.round(-1))
    effective_size = min(measure("", each[None]).effective_size for each in fit.draws.T)

    notes = far = _out_of_reach(problem, fit)
    verdict, reasons = "consistent", list(_unconverged(search, effective_size))
    if 2 * len(far) >= len(sources):
        verdict, reasons, notes = "inconsistent", far, []
    elif reasons:
        verdict = "unconverged"
    if names := ", ".join(each.source for each in sources if each.disagrees):
        notes.append(f"These disagree with the rest, and so count for less: {names}.")
    if names := "; ".join(rate.reaction for rate in rates if abs(rate.shift_sds) > FAR_SDS):
        notes.append(f"These moved by over {FAR_SDS:g} of their prior sds: {names}.")
    if long_delays := np.sum(
        fit.observations.is_point & (fit.observations.loadings[:, -2] > np.log(2))
    ):
        notes.append(
            f"{long_delays} delays are so long that an unstated pressure rise could halve them, so"
            " they count for less."
        )
    if len(sources) == 1:
        notes.append("No other source tests this one, so the size of its offset is the prior's.")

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
        errors=[] if reasons else list(_errors(fit)),
        reference_k=reference_k.round(-1),
        rates=[] if reasons else rates,
        series=list(_series(problem, search)),
        left_out=problem.left_out + failed,
        provenance=provenance(settings | problem.keys.model_dump(exclude_none=True)),
    )


def constraint_of(problem: CalibrationProblem, fit: LinearisedPosterior) -> Constraint:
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
