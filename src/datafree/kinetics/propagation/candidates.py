"""Which experiment to do next: how far each candidate measurement would narrow the predictions.

This is a preposterior analysis (Lindley 1956) that needs only a candidate's slopes. The
predictions and the candidate are drawn together from the linear model, with the rates' and the
discrepancy's present uncertainty, and the predictions get the curvature that their samples show.
Weighting those draws by the likelihood of an outcome of the measurement gives the band that
`constrain` would then find. The candidate has the errors of a new source.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datafree.kinetics.measurements.error_model import (
    Observations,
    draw_scales,
    facility_effects,
    facility_losses,
)
from datafree.kinetics.measurements.series import Point, Series
from datafree.kinetics.propagation.control_variate import TAIL, with_curvature
from datafree.kinetics.propagation.discrepancy import DiscrepancyDraws, normal_draws
from datafree.kinetics.propagation.posterior import ConstrainedDistribution
from datafree.kinetics.propagation.results import RankedCandidate
from datafree.kinetics.propagation.simulated import Simulated
from datafree.kinetics.propagation.simulation_cases import mixture_text
from datafree.kinetics.simulator import LN_T_STEP
from datafree.support.arrays import Floats
from datafree.support.randomness import stream


@dataclass(frozen=True)
class RankingSettings:
    """The constants of the ranking of candidates."""

    draws: int = 20_000  # They give a band's width to about 1%.
    # The outcomes that are tried beside the expected one, as quantiles of what it may give.
    outcomes: tuple[float, ...] = (0.1, 0.3, 0.5, 0.7, 0.9)
    most_predictions: int = 50  # Of more, so many are taken at even steps.


RANKING = RankingSettings()


def _joint_draws(
    simulated: Simulated, chosen: Sequence[int], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw ln(value) at the `chosen` cases and candidates together, less its central value.

    Returns the part that the rates cause and the discrepancy, each as (points, draws).
    """
    plan, central = simulated.plan, simulated.central
    distribution, slopes = plan.distributions["joint"], np.nan_to_num(central.slopes[chosen])
    informed = np.zeros(())
    numbers = np.arange(RANKING.draws)
    discrepancy = DiscrepancyDraws.of_prior(len(plan.parts), RANKING.draws, rng)
    if isinstance(distribution, ConstrainedDistribution):
        constraint = distribution.constraint
        slopes, measured = distribution.split(slopes)
        numbers %= len(constraint.draws)
        informed = measured @ constraint.draws[numbers].T
        discrepancy = constraint.discrepancy or discrepancy
    factor = slopes.reshape(len(slopes), -1) @ distribution.covariance_factor
    points = plan.points + plan.candidate_points
    observables = [points[each].apparatus.quantity for each in chosen]
    sensitivities = central.prior_sensitivities[chosen]
    return (
        informed + normal_draws(factor @ factor.T, RANKING.draws, rng),
        discrepancy.at(observables, sensitivities, numbers, rng, jointly=True),
    )


def _error_variances(
    alone: Series, warmer: float, scales: Floats, rng: np.random.Generator
) -> Floats:
    """Draw the variance of the error of a series of one point, which has its expected value.

    `warmer` is the value at a slightly higher temperature, and `scales` are draws of the errors'.
    """
    ln_value, ln_warmer = np.log(np.array([[alone.points[0].value], [warmer]]) + alone.floor)
    temperature_slope = (ln_warmer - ln_value) / LN_T_STEP
    losses = facility_losses([alone], ln_value, temperature_slope)
    observations = Observations.of([alone], np.array([True]), temperature_slope, losses)
    return observations.lone_variances(scales, rng)[:, 0] + np.sum(facility_effects(losses) ** 2)


class _Bands:
    """Draws of the predictions' logarithms, from which bands are read under any weights."""

    def __init__(self, draws: Floats) -> None:
        self._order = np.argsort(draws, axis=1)
        self._sorted = np.take_along_axis(draws, self._order, axis=1)

    def widths(self, weights: Floats) -> Floats:
        """The width of each prediction's band, if the draws have these weights."""
        below = np.cumsum(weights[self._order], axis=1) / weights.sum()
        ends = np.array([np.searchsorted(row, (TAIL, 1 - TAIL)) for row in below], dtype=int)
        return np.ptp(np.take_along_axis(self._sorted, ends.reshape(-1, 2), axis=1), axis=1)

    def widths_after(self, outcome: float, truths: Floats, sds: Floats) -> Floats:
        """The width of each band once a measurement has this outcome.

        In each draw the measurement has a true value, and a normal error of some sd.
        """
        return self.widths(np.exp(-(((outcome - truths) / sds) ** 2) / 2) / sds)


def _name(point: Point) -> str:
    """A prediction's state as short text, such as `1100 K, 15.2 bar`."""
    time = f"{point.time_s:.3g} s" if point.species else ""
    state = f"{point.temperature_k:g} K, {point.pressure_pa / 1e5:.3g} bar"
    return ", ".join(filter(None, [point.where, point.species, state, time]))


def rank_candidates(simulated: Simulated) -> list[RankedCandidate]:
    """Rank the measurements that could be made by the mean narrowing of the predictions' bands.

    The predictions are the conditions' grid, or the measured points if there is none. Candidates
    that cannot be simulated come last, with the cause.
    """
    plan, central = simulated.plan, simulated.central
    if not plan.candidates:
        return []
    grid = [n for n, point in enumerate(plan.points) if not point.where] or range(len(plan.cases))
    ln_values, linear = simulated.beside_linear_model("joint")
    has_band = np.isnan(ln_values).mean(axis=1) < TAIL
    predicted = [n for n in grid if has_band[n] and np.nan_to_num(central.slopes[n]).any()]
    predicted = predicted[:: -(-len(predicted) // RANKING.most_predictions) or 1]
    candidates = [(series, point) for series in plan.candidates.series for point in series.points]
    indices = range(len(plan.cases), len(central.values))

    rng = stream(plan.conditions.seed, "candidates")
    of_rates, discrepancies = _joint_draws(simulated, [*predicted, *indices], rng)
    for row, n in enumerate(predicted):
        of_rates[row] = with_curvature(ln_values[n], linear[n], of_rates[row], rng)
    predictions, of_candidates = np.split(of_rates + discrepancies, [len(predicted)])
    bands = _Bands(predictions)
    # Rates that no measurement has constrained are shown without a discrepancy.
    shown = bands if plan.with_discrepancy else _Bands(of_rates[: len(predicted)])
    widths = shown.widths(np.ones(RANKING.draws))
    scales = draw_scales(plan.record.errors if plan.record else [], RANKING.draws, rng)

    ranked = []
    for (series, point), index, truths in zip(candidates, indices, of_candidates, strict=True):
        value = central.values[index]
        record = RankedCandidate(
            where=point.where,
            source=series.source,
            observable=series.quantity,
            temperature_k=point.temperature_k,
            pressure_pa=point.pressure_pa,
            compressed_k=point.compressed[0] if point.compressed else None,
            mixture=mixture_text(point.mixture),
            species=point.species,
            time_s=point.time_s or None,
            expected=value,
            failure=central.failures[index],
        )
        ranked.append(record)
        if record.failure or not predicted:
            continue
        alone = series.model_copy(update={"points": [point.model_copy(update={"value": value})]})
        # Every candidate gets the same random numbers, so that their luck does not rank them.
        rng = stream(plan.conditions.seed, "candidate")
        sds = np.sqrt(_error_variances(alone, central.warmer_values[index], scales, rng))
        felt = truths * value / (value + alone.floor)
        outcomes = [0.0, *np.quantile(rng.normal(felt, sds), RANKING.outcomes)]
        narrowings, *others = (
            1 - bands.widths_after(each, felt, sds) / widths for each in outcomes
        )
        record.narrowing, record.largest_narrowing = narrowings.mean(), narrowings.max()
        record.narrowing_over_outcomes = float(np.mean(others))
        record.most_narrowed = _name(plan.points[predicted[narrowings.argmax()]])
    ranked.sort(key=lambda each: np.inf if each.narrowing is None else -each.narrowing)
    unread = plan.candidates.left_out
    return ranked + [
        RankedCandidate(where=x.where, source=x.source, failure=x.reason) for x in unread
    ]
