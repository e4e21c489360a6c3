"""The pilot run of the default method. It finds what to aim for, or that nothing will do."""

from contextlib import suppress
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.design_walk import Cells
from datafree.kernels.statistics import FIT_BAR, FIT_VALUE
from datafree.posterior.inner import Inner, effective_size, normalised, resample
from datafree.preparation.evidence import Evidence
from datafree.preparation.nominal import Nominal, tangents
from datafree.preparation.summaries import linear_maps
from datafree.randomness import stream
from datafree.samplers.data_sets import DataSets, SamplingError
from datafree.samplers.designs import DesignChain, DesignSpace, Sites
from datafree.samplers.gauge import (
    POSTERIOR_BAR_LIMIT,
    Gauge,
    upward,
)
from datafree.samplers.predictive import Aims, Candidate, PredictiveSource, collected
from datafree.samplers.steering import LAST_WINDOW, SteeredSource
from datafree.samplers.tuning import WIDEST_TOLERANCE, Tuning, burnt_in_chain, tune

CALIBRATIONS = 3
PILOT_SETS = 32
# Under a table, the window is the narrowest that leaves this share of the trial data sets counting.
SELECTED_SHARE = 0.5
# Steering is tried on a miss of at most this much in ln(bar), if the residuals move a bar at all.
STEERABLE_MISS = 0.3
LEAST_LEVERAGE = 0.004
HELD_SHARES = (0.5, 0.3, 0.7, 0.12, 0.88)


class Pilot(NamedTuple):
    source: PredictiveSource
    sets: DataSets


def _centre_aims(printed: Floats, roundings: Floats, now: Floats, projection: Floats) -> Floats:
    """The centres within their printed digits that lie nearest to what the model can give."""
    aims = printed
    for _ in range(200):
        aims = np.clip(now + projection @ (aims - now), printed - roundings, printed + roundings)
    return aims


def _source(
    evidence: Evidence, inner: Inner, nominal: Nominal, errors: Floats, count: int, held: bool
) -> PredictiveSource:
    """Linearised at `nominal`, and aimed at the published numbers with a loose tuning.

    Under mixed noise the design chain samples the noise's share, unless it is `held`.
    """
    summaries, surviving, model = evidence.summaries, evidence.surviving, inner.model
    grid, blocks, side = evidence.layout.cells(evidence.missing_settings(count))
    x, fixed = np.vstack([grid, surviving.x]), len(surviving.y)
    sites = Sites(np.concatenate([len(grid) + np.arange(fixed), blocks]), fixed)
    terms = model.gradient(x, nominal.theta)
    if not np.isfinite(terms).all():
        raise evidence.study.error(
            "model",
            f"is NaN or infinite at {x[~np.isfinite(terms).all(axis=1)][0]},"
            " inside the inputs' range",
        )
    levels, axes = np.abs(terms[:, 0]) / nominal.level, int(evidence.layout.free.sum())
    cells = Cells(
        terms[:, 1:].copy(), levels, axes, side, evidence.study.noise == "mixed" and not held
    )

    centres, widths = linear_maps(summaries, inner.probes.multiplier)
    slopes = tangents(evidence, model, nominal.theta)
    conditional = {row.quantity for row in summaries if row.conditional}
    flags = np.array([quantity in conditional for quantity in widths])
    space = DesignSpace.whitened(cells, slopes[list(widths), 1:], flags, nominal.share)

    located, centre_maps = list(centres), np.array(list(centres.values()))
    response = slopes[located, 1:] @ space.basis
    steer = np.linalg.pinv(response / errors[located, None], 1e-13) / errors[located]
    published, roundings = inner.probes.published, np.array([row.rounding for row in summaries])
    centre_values = _centre_aims(
        centre_maps @ published,
        np.abs(centre_maps) @ roundings,
        slopes[located, 0],
        response @ steer,
    )
    width_maps = np.array(list(widths.values()))
    log_widths = np.log(width_maps @ published)
    aims = Aims(centre_maps, centre_values, steer, width_maps, log_widths)
    tuning = Tuning(log_widths, WIDEST_TOLERANCE, 5)
    return PredictiveSource(space, x, terms[:, 0].copy(), sites, surviving.y, aims, tuning, np.inf)


def _candidates(
    source: PredictiveSource, inner: Inner, chain: DesignChain, rng: np.random.Generator
) -> list[Candidate]:
    """The solved ones if there are enough to go on; else all that could be fitted."""
    drawn = [source.candidate(inner, chain, rng) for _ in range(PILOT_SETS)]
    solved = [candidate for candidate in drawn if candidate.solved]
    fitted = [candidate for candidate in drawn if np.isfinite(candidate.log_density)]
    if not fitted:
        raise SamplingError(
            "The model could not be fitted to any trial data set. If a parameter is uncertain by"
            " a factor, write the model in its logarithm."
        )
    return solved if len(solved) >= PILOT_SETS // 4 else fitted


def _selected(source: PredictiveSource, candidates: list[Candidate]) -> Pilot:
    """With a narrow window, and the trial data sets as a chain with that window would keep them."""
    squares = np.array([one.leftover @ one.leftover for one in candidates])
    window = WIDEST_TOLERANCE
    while effective_size(normalised(-0.5 * squares / window**2)) < SELECTED_SHARE * len(squares):
        window *= 1.2
    weights = normalised(np.array([one.log_weight(window) for one in candidates]))
    kept = [candidates[index] for index in resample(weights, PILOT_SETS, stream(0, "pilot"))]
    return Pilot(replace(source, window=window), collected(kept, 1.0))


def _for_table(
    source: PredictiveSource, inner: Inner, gauge: Gauge, rng: np.random.Generator
) -> Pilot:
    """Let the residuals make up what the design cannot: by selection, or else by steering."""
    printed = np.log(gauge.widths @ gauge.published)
    aim = np.clip(source.aims.log_widths, printed - gauge.slack, printed + upward(gauge.slack))
    source = replace(source, aims=source.aims._replace(log_widths=aim))
    chain = burnt_in_chain(source.space, source.sites, source.tuning, rng)
    candidates = [one for _ in range(2) for one in _candidates(source, inner, chain, rng)]
    pilot = _selected(source, candidates)

    def miss(sets: DataSets) -> float:
        return float(np.abs(np.log(gauge.widths @ sets.achieved.mean(axis=0)) - aim).max())

    leverage = np.std([one.leftover for one in candidates], axis=0).max()
    near = miss(pilot.sets) < 0.6 * POSTERIOR_BAR_LIMIT
    if near or miss(pilot.sets) > STEERABLE_MISS or leverage < LEAST_LEVERAGE:
        return pilot
    same = {field.name: getattr(source, field.name) for field in fields(source)}
    steered = replace(SteeredSource(**same), window=LAST_WINDOW)
    with suppress(SamplingError):
        sets = steered.sample(inner, PILOT_SETS, rng)
        if miss(sets) < 0.7 * miss(pilot.sets) and not gauge.conflicts(sets.achieved).any():
            return Pilot(steered, sets)
    return pilot


def _attempt(
    evidence: Evidence,
    inner: Inner,
    nominal: Nominal,
    errors: Floats,
    gauge: Gauge,
    count: int,
    rng: np.random.Generator,
    held: bool = False,
) -> Pilot:
    source = _source(evidence, inner, nominal, errors, count, held)
    bias = np.zeros(len(source.aims.log_widths))
    if any(row.kind not in (FIT_VALUE, FIT_BAR) for row in evidence.summaries):
        # A posterior's mean is not the best fit, nor its width quite the linearised one. Measure
        # both differences, and linearise at the best fit of the data sets that agree.
        for _ in range(CALIBRATIONS):
            chain = DesignChain(source.space, source.sites, source.aims.log_widths - bias, rng)
            chain.anneal(WIDEST_TOLERANCE, 20)
            candidates = _candidates(source, inner, chain, rng)
            if source.sites.fixed and not candidates[0].solved:
                break  # The survivors scatter too much for these bars; the misses mean nothing.
            bias += np.mean([one.leftover - one.correction for one in candidates], axis=0)
            fits = [
                inner.least_squares(candidate.data, candidate.share) for candidate in candidates
            ]
            theta = np.median([fit.theta[: len(nominal.theta)] for fit in fits], axis=0)
            # The median of each coordinate can leave a narrow ridge; the fit nearest to it cannot.
            distances = [
                np.sum(((fit.theta[: len(theta)] - theta) / errors[: len(theta)]) ** 2)
                for fit in fits
            ]
            nominal = nominal._replace(theta=fits[int(np.argmin(distances))].theta[: len(theta)])
            source = _source(evidence, inner, nominal, errors, count, held)

    tuning = tune(source.space, source.sites, source.aims.log_widths - bias, gauge.slack, rng)
    source = replace(
        source, tuning=tuning, aims=source.aims._replace(log_widths=tuning.log_sizes + bias)
    )
    if evidence.bars:
        return _for_table(source, inner, gauge, rng)
    chain = burnt_in_chain(source.space, source.sites, tuning, rng)
    candidates = _candidates(source, inner, chain, rng)
    unforeseen = np.mean([candidate.leftover @ candidate.leftover for candidate in candidates])
    window = max(WIDEST_TOLERANCE, float(np.sqrt(2 * unforeseen)))
    return Pilot(replace(source, window=window), collected(candidates, 1.0))


def run_pilot(
    evidence: Evidence,
    inner: Inner,
    nominal: Nominal,
    errors: Floats,
    gauge: Gauge,
    count: int,
    rng: np.random.Generator,
) -> Pilot:
    first = _attempt(evidence, inner, nominal, errors, gauge, count, rng)
    constrained = len(evidence.surviving.y) or not evidence.layout.free.any()
    conflicts = gauge.conflicts(first.sets.achieved)
    if evidence.bars and evidence.study.noise == "mixed" and constrained and conflicts.any():
        # With little design to choose, the share that suits the linearised bars may be far from
        # the one that the lost data had.
        for share in HELD_SHARES:
            with suppress(SamplingError):
                trial = nominal._replace(share=share)
                pilot = _attempt(evidence, inner, trial, errors, gauge, count, rng, held=True)
                if not gauge.conflicts(pilot.sets.achieved).any():
                    return pilot
    return first
