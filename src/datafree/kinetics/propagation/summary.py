"""The result of a propagation, assembled from its simulations: bands, rankings and rows' use."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.grouping import grouped
from datafree.kinetics.propagation.candidates import rank_candidates
from datafree.kinetics.propagation.control_variate import BandEstimate
from datafree.kinetics.propagation.discrepancy import Discrepancy
from datafree.kinetics.propagation.matching import Match
from datafree.kinetics.propagation.plan import PropagationPlan
from datafree.kinetics.propagation.rate_distributions import DRAWS, laboratory_errors
from datafree.kinetics.propagation.rate_perturbations import Determination
from datafree.kinetics.propagation.results import (
    NO_BAND,
    OBSERVED,
    BandErrors,
    Delays,
    MatchedRow,
    PredictedBand,
    PredictedState,
    RankedReaction,
    ShownUnit,
    ShownUnits,
    SkeletonUse,
    UsedRow,
    VarianceBudget,
)
from datafree.kinetics.propagation.simulated import Simulated
from datafree.kinetics.simulator import simulations
from datafree.support.arrays import Floats
from datafree.support.provenance import provenance
from datafree.support.randomness import stream

MOST_RANKED = 15
# A state below this fraction of the largest variance, such as an equilibrium, ranks nothing.
LEAST_VARIANCE = 1e-4
TIME_UNITS = ShownUnit("s", 1.0), ShownUnit("ms", 1e-3), ShownUnit("µs", 1e-6)
WIDEST_READING = "No fit gives its bars, so they have their widest reading."
PRESUMED_RIGHT = (
    "These rates were constrained with no allowance for a wrong mechanism. Run `datafree constrain`"
    " again for bands that have one."
)


def _fractions(variances: Floats) -> Floats:
    """Each variance as a fraction of their sum, or NaN if the sum is 0."""
    return variances / (variances.sum() or np.nan)


def _band(
    plan: PropagationPlan, found: BandEstimate, variances: Floats, most: float
) -> PredictedBand:
    """The record of a prediction's band in SI units, with each published rate's variance share.

    `variances` are what each uncertain rate adds, to first order. Published rates that were
    combined share their reaction's fraction equally. The band ends at the `most` that can be.
    """
    low, median, high = np.minimum(np.exp(found.values[:3]), most)
    fractions = _fractions(variances)
    rows = Counter(each.part for each in plan.determinations)
    positions = plan.as_stated.positions
    errors = dict(zip(BandErrors.model_fields, found.errors, strict=True))
    return PredictedBand(
        low=low,
        median=median,
        high=high,
        sd_ln=found.values[3],
        monte_carlo_error=BandErrors(**errors),
        failed=found.failed,
        first_order_sd_ln=np.sqrt(np.maximum(variances.sum() + found.added_variance, 0)),
        shares=[fractions[positions[each.part]] / rows[each.part] for each in plan.determinations],
    )


def _range_k(determination: Determination) -> tuple[float, float] | None:
    """The range of temperature in which a published rate holds, or None if it states none."""
    stated, curve = determination.table_row.stated, determination.band.curve
    return None if stated and not stated.has_range else (curve.t_min, curve.t_max)


def _rows_outside_range(plan: PropagationPlan, initial_k: float, slopes: Floats) -> list[int]:
    """The row numbers of published rates that a prediction uses outside their temperature range.

    `slopes` are that prediction's sensitivities to each rate's (ln A, n, Ea/R). In a reactor every
    reaction is judged at the initial temperature `initial_k`.
    """
    rows = []
    for determination in plan.determinations:
        d_ln_a, _, d_ea = slopes[plan.as_stated.positions[determination.part]]
        # In a flame, a reaction acts at the temperature that its sensitivities imply.
        is_flame = plan.quantity == "flame_speed"
        kelvin = -d_ln_a / d_ea if is_flame and d_ea else initial_k
        if (ends := _range_k(determination)) and not ends[0] <= kelvin <= ends[1]:
            rows.append(determination.row)
    return rows


def _states(simulated: Simulated) -> Iterator[PredictedState]:
    """Yield each prediction's record for `delays.json`: values, bands and shares of variance."""
    plan = simulated.plan
    estimates = {name: simulated.estimates(name) for name in plan.distributions}
    for output, (point, labels, most) in enumerate(plan.cases):
        bands = {
            name: _band(plan, estimates[name][output], simulated.variances[name][output], most)
            for name in plan.distributions
        }
        alike = NO_BAND if "prior" in bands else bands["joint"]
        fits, laboratories, evaluated, presumed = _fractions(simulated.budgets[output])
        initial_k = point.reacting_state[0]
        outside = _rows_outside_range(plan, initial_k, simulated.slopes[output])
        if simulated.discrepancies is not None:
            labels = labels | {"discrepancy_factor": np.exp(simulated.discrepancies[output].mean())}
        yield PredictedState(
            **labels,
            original=simulated.runs["original", 0].values[output],
            published=simulated.runs["published", 0].values[output],
            rows_outside_range=outside,
            **{"independent": alike, "fits_only": alike} | bands,
            budget=VarianceBudget(
                fits=fits, laboratories=laboratories, evaluated=evaluated, presumed=presumed
            ),
        )


def _ranking(simulated: Simulated) -> list[RankedReaction]:
    """Rank the uncertain reactions by their largest share of the variance of any prediction."""
    plan = simulated.plan
    fractions = np.array([_fractions(each) for each in simulated.variances["joint"]])
    totals = np.nan_to_num(simulated.variances["joint"].sum(axis=1))
    largest = np.nan_to_num(fractions[totals >= LEAST_VARIANCE * totals.max()]).max(axis=0)
    by_part = grouped(plan.determinations, lambda each: each.part)
    return [
        RankedReaction(
            reaction=plan.name(plan.parts[position]),
            rows=[each.row for each in by_part.get(plan.parts[position], [])],
            largest_share=largest[position],
            shares=fractions[:, position].tolist(),
            sensitivities=simulated.slopes[:, position, 0].tolist(),
        )
        for position in np.argsort(-largest, kind="stable")
        if largest[position] > 0
    ]


def _matched_row(
    plan: PropagationPlan, match: Match, determination: Determination | None
) -> MatchedRow:
    """The record of whether a published rate was used in the mechanism, and how, or why not."""
    remarks = [match.detail] if match.detail else []
    if determination:
        part = determination.part
        if part.limit:
            remarks.append(f"for {part.limit}")
        if part.collider:
            remarks.append(f"for the efficiency of {part.collider}")
        if part.term is not None:
            remarks.append(f"for term {part.term + 1}")
        if match.rate and match.located and not match.located.along:
            remarks.append("through the equilibrium constant")
        if determination.misfit > 0.01:
            remarks.append(f"the mechanism follows it only to {np.expm1(determination.misfit):.0%}")
        if match.table_row.status == "inconsistent":
            remarks.append("inconsistent as a fit, so its bars have their widest reading")
    low, high = match.k_over_own or (None, None)
    return MatchedRow(
        row=match.row,
        reaction=match.table_row.reaction,
        source=match.table_row.source,
        match=match.kind,
        mechanism_reaction=plan.channels[match.located.channel].text if match.located else None,
        detail="; ".join(remarks),
        k_over_own_low=low,
        k_over_own_high=high,
    )


def _presumed_factors(plan: PropagationPlan) -> Iterator[tuple[int, float]]:
    """Yield each row whose laboratory's error is not stated, with the size that its prior gives.

    That is the factor on k within which nine such errors in ten lie, in the middle of its range.
    """
    if plan.record:
        return  # Measurements have revised the errors.
    for group in plan.distributions["joint"].groups:
        for own in grouped(group.determinations, attrgetter("part", "laboratory")).values():
            is_stated = any(each.table_row.usage.sd_systematic is not None for each in own)
            if is_stated or not (prior := group.laboratories):
                continue
            for each in filter(attrgetter("is_measured"), own):
                rng = stream(0, "presumed factor")
                scales = prior.scales(rng.standard_normal((DRAWS, 2)))
                middle = arrhenius_basis(each.band.curve.middle_k)[0]
                errors = laboratory_errors(each, prior, scales, rng) @ middle
                yield each.row, np.exp(np.quantile(abs(errors), 0.9))


def _used_row(
    plan: PropagationPlan, determination: Determination, match: MatchedRow, factor: float | None
) -> UsedRow:
    """The report's record of a published rate in use: its range, and how it compares with others.

    The others are the mechanism's own rate, and the combination of all published for that reaction.
    `factor` is the size of its laboratory's error, if that is presumed.
    """
    table_row, band = determination.table_row, determination.band
    middle_k = band.curve.middle_k
    centre = plan.as_stated.centres[plan.as_stated.positions[determination.part]]
    others = [
        each.row
        for each in plan.determinations
        if each.part == determination.part and each is not determination
    ]
    widest = f" {WIDEST_READING}" if table_row.status == "inconsistent" else ""
    return UsedRow(
        row=determination.row,
        reaction=plan.channels[determination.part.channel].text,
        applies_to="efficiency" if determination.part.collider else determination.part.limit,
        source=table_row.source,
        status=table_row.status,
        reason=table_row.reason + widest,
        detail=match.detail,
        range_k=_range_k(determination),
        k_over_own=(match.k_over_own_low, match.k_over_own_high),
        combined_with=others,
        borrowed_from=table_row.usage.borrowed_row,
        offset_ln=float(arrhenius_basis(middle_k)[0] @ (determination.perturbation - centre)),
        own_sd_ln=float(band.sd_ln_k(middle_k)[0]),
        presumed_factor=factor,
    )


def _shown_units(simulated: Simulated) -> ShownUnits:
    """The units in which the report shows pressures, values and times: those that the user wrote.

    A time that has none gets the one that suits its middle value.
    """
    plan, series = simulated.plan, simulated.plan.measurements.series
    conditions, si = plan.conditions, OBSERVED[plan.quantity].unit

    def suited(seconds: Floats | list[float] | float) -> ShownUnit:
        """The unit of time that suits the median of these times."""
        middle = np.nanmedian(seconds)
        return next((each for each in TIME_UNITS if middle >= each.si / 2), TIME_UNITS[-1])

    value = suited(simulated.runs["original", 0].values) if si == "s" else ShownUnit(si, 1.0)
    return ShownUnits(
        pressure=ShownUnit.of(conditions._pressure_unit or series[0].pressure_unit, "Pa"),
        value=ShownUnit.of(series[0].unit, si) if series and series[0].unit else value,
        time=suited([point.time_s for point in plan.points]),
    )


def _from_constraint(plan: PropagationPlan) -> dict[str, Discrepancy | list[str] | None]:
    """The discrepancy and notes that `datafree constrain` found, to repeat in `delays.json`."""
    if not plan.record:
        return {}
    notes = plan.record.notes if plan.record.discrepancy else [PRESUMED_RIGHT, *plan.record.notes]
    return {"discrepancy": plan.record.discrepancy, "notes": notes}


def _skeletons(simulated: Simulated) -> SkeletonUse:
    """How many of the mechanism's reactions the samples needed, and how well that was checked."""
    return SkeletonUse(
        reactions=simulated.central.stakes.shape[1],
        simulated=int(np.median([each.reactions for each in simulated.batches])),
        largest_miss=np.max([each.misses for each in simulated.batches]),
    )


def summarise(simulated: Simulated, settings: dict[str, str]) -> Delays:
    """Assemble the content of `delays.json` from the simulations.

    `settings` are the input files' paths and digests, for the provenance.
    """
    plan, conditions = simulated.plan, simulated.plan.conditions
    determinations = {each.row: each for each in plan.determinations}
    matches = {
        match.row: _matched_row(plan, match, determinations.get(match.row))
        for match in plan.matches
    }
    # One integration gives many mole fractions, and has not failed if only some of them are 0.
    groups = simulations(plan.points)
    failures = Counter(
        cause
        for run in simulated.runs.values()
        for group in groups
        if (cause := min(run.failures[group]))
    )
    ranked, factors = _ranking(simulated), dict(_presumed_factors(plan))
    presumed = {
        plan.name(plan.parts[position]) for position in plan.distributions["joint"].presumed
    }
    return Delays(
        format=1,
        observable=plan.quantity,
        unit=OBSERVED[plan.quantity].unit,
        samples=conditions.samples,
        integrations=len(simulated.runs) * len(groups),
        failed=failures.total(),
        failures=dict(failures.most_common()),
        presumed_reactions=len(plan.distributions["joint"].presumed),
        used=[
            _used_row(plan, each, matches[each.row], factors.get(each.row))
            for each in plan.determinations
        ],
        states=list(_states(simulated)),
        reactions=ranked[:MOST_RANKED],
        need_a_row=[each for each in ranked if each.reaction in presumed][:MOST_RANKED],
        matches=list(matches.values()),
        left_out=plan.measurements.left_out,
        skeletons=_skeletons(simulated),
        candidates=rank_candidates(simulated),
        **_from_constraint(plan),
        shown_units=_shown_units(simulated),
        provenance=provenance(settings | conditions.model_dump(mode="json", exclude_none=True)),
    )
