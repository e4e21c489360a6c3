"""From the simulations to the bands, where their variance comes from, and each row's fate.

Each sample has a simulated y = ln(value), and ℓ, the linear model's prediction of it. The whole
distribution of ℓ is known without simulating. With m(ℓ) a polynomial that is fitted to the
samples' y, a quantile of y is estimated as

    Q(y) + [Q(m of the population) − Q(m of the samples)],

and its variance likewise. The bracket takes out the luck of the draw. It tends to 0 with more
samples, however poor the linear model is, so that model's errors cost only precision. Constrained
rates have a discrepancy δ too. Its draws are added to y and to m, once m has been fitted.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

from datafree.kinetics.chemistry.channels import RatePart
from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.keys import convert
from datafree.kinetics.propagation.matching import Match
from datafree.kinetics.propagation.plan import Batch, PropagationPlan, Run
from datafree.kinetics.propagation.rate_distributions import DRAWS, RateDistribution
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
    UsedRow,
    VarianceBudget,
)
from datafree.support.arrays import Floats
from datafree.support.provenance import provenance
from datafree.support.randomness import stream

TAIL = 0.05  # The band runs from this quantile to its mirror.
LEVELS = np.array([TAIL, 0.5, 1 - TAIL])
RESAMPLES = 200
# A cubic can follow a delay across an explosion limit. Each degree wants this many samples.
HIGHEST_DEGREE, SAMPLES_A_DEGREE = 3, 20
POPULATION_BATCHES = 10


class BandEstimate(NamedTuple):
    """Of y: the three quantiles and the sd, and the Monte Carlo standard error of each."""

    values: Floats
    errors: Floats
    failed: int
    added_variance: float = 0.0  # by the discrepancy, to that of ℓ; it may be negative


def _quantile_weights(count: int) -> Floats:
    """(count, 3): Harrell and Davis's weights on the order statistics, which make a smooth Q."""
    edges = np.linspace(0, 1, count + 1)[:, None]
    return np.diff(betainc((count + 1) * LEVELS, (count + 1) * (1 - LEVELS), edges), axis=0)


def _powers(linear: Floats, samples: Floats) -> Floats:
    """(len(linear), terms). Beyond the samples' range the polynomial goes on as a straight line."""
    degree = np.clip(len(samples) // SAMPLES_A_DEGREE, 1, HIGHEST_DEGREE)
    centre, width = samples.mean(), samples.std() or 1.0
    inside = (linear.clip(samples.min(), samples.max()) - centre) / width
    powers = np.vander(inside, degree + 1, increasing=True)
    powers[:, 1] = (linear - centre) / width
    return powers


def _corrected(y: Floats, own: Floats, population: Floats, weights: Floats) -> Floats:
    """The three quantiles and the sd. `own` and `population` hold the powers of ℓ, then δ."""
    coefficients = np.linalg.lstsq(own[:, :-1], y)[0]
    y, fitted = y + own[:, -1], own @ np.r_[coefficients, 1.0]
    known = population @ np.r_[coefficients, 1.0]
    quantiles = (np.sort(y) - np.sort(fitted)) @ weights + np.quantile(known, LEVELS)
    residual = np.sum((y - fitted) ** 2) / (len(y) - len(coefficients))
    return np.r_[quantiles, np.sqrt(known.var() + residual)]


def estimate(
    y: Floats,
    linear: Floats,
    population: Floats,
    rng: np.random.Generator,
    discrepancies: Floats | None = None,
) -> BandEstimate:
    """The band of one output, from its samples `y`, which are NaN where a simulation failed.

    `discrepancies` has a δ for each of the population. Sample n, counted from 1, takes that at n.

    Failures are seldom random: the slowest samples never ignite. The population keeps their part
    of the tail, but once they could fill it the rest do not locate the band, and none is given.
    """
    succeeded = np.isfinite(y)
    failed = int((~succeeded).sum())
    if failed >= TAIL * len(y):
        return BandEstimate(np.full(4, np.nan), np.full(4, np.nan), failed)
    if not np.isfinite(population).all():
        linear, population = np.zeros_like(linear), np.zeros_like(population)
    added = np.zeros_like(population) if discrepancies is None else discrepancies
    y, linear = y[succeeded], linear[succeeded]
    own = np.column_stack([_powers(linear, linear), added[1 + np.flatnonzero(succeeded)]])
    everyone = np.column_stack([_powers(population, linear), added])
    weights = _quantile_weights(len(y))

    # A bootstrap over the samples, and batch means over the population.
    parts = np.array_split(everyone, POPULATION_BATCHES)
    by_part = [_corrected(y, own, part, weights) for part in parts]
    resamples = (rng.integers(len(y), size=len(y)) for _ in range(RESAMPLES))
    by_resample = [_corrected(y[each], own[each], parts[0], weights) for each in resamples]
    variances = np.var(by_resample, axis=0) + np.var(by_part, axis=0, ddof=1) / len(parts)
    values = _corrected(y, own, everyone, weights)
    added_variance = float(np.var(population + added) - np.var(population))
    return BandEstimate(values, np.sqrt(variances), failed, added_variance)


MOST_RANKED = 15
ROUNDING = 1e-9
# A state below this fraction of the largest variance, such as an equilibrium, ranks nothing.
SETTLED = 1e-4
TIME_UNITS = ShownUnit("s", 1.0), ShownUnit("ms", 1e-3), ShownUnit("µs", 1e-6)
WIDEST_READING = "No fit gives its bars, so they have their widest reading."
PRESUMED_RIGHT = (
    "These rates were constrained with no allowance for a wrong mechanism. Run `datafree constrain`"
    " again for bands that have one."
)


def _stacked(batches: list[dict[int, Floats]]) -> Floats:
    """The batches' slopes, in the order of their states."""
    slopes = {state: each for batch in batches for state, each in batch.items()}
    return np.concatenate([slopes[state] for state in sorted(slopes)])


def _population_size(distribution: RateDistribution) -> int:
    return max(DRAWS, distribution.samples + 1)


@dataclass(frozen=True)
class Simulated:
    """Everything that was run. Outputs are the plan's `places`."""

    plan: PropagationPlan
    runs: dict[tuple[str, int], Run]
    slopes: Floats  # (outputs, parts, 3)
    discrepancies: Floats | None  # (outputs, population): draws of δ, for the joint band

    @classmethod
    def gather(cls, plan: PropagationPlan, original: Run, batches: list[Batch]) -> "Simulated":
        runs = {key: run for batch in batches for key, run in batch.runs.items()}
        ordered = {key: runs[key] for key in [("published", 0), *plan.trials]}
        slopes, discrepancies = _stacked([batch.slopes for batch in batches]), None
        if distribution := plan.with_discrepancy:
            at_prior = np.nan_to_num(_stacked([batch.prior_slopes for batch in batches])[:, :, 0])
            count = _population_size(distribution)
            discrepancies = distribution.discrepancies(plan.conditions.quantity, at_prior, count)
        return cls(plan, {("original", 0): original} | ordered, slopes, discrepancies)

    @cached_property
    def variances(self) -> dict[str, Floats]:
        """(outputs, parts) for each band, to first order."""
        return {
            name: distribution.variances(self.slopes)
            for name, distribution in self.plan.distributions.items()
        }

    @cached_property
    def budgets(self) -> Floats:
        """(outputs, origins). The laboratories' part is what the rows' own bars do not explain."""
        plan, whole = self.plan, self.variances["joint"]
        if "prior" in plan.distributions:
            return np.full((len(whole), 4), np.nan)  # Measurements tie the origins together.
        determinations = (each for group in plan.as_stated.groups for each in group.determinations)
        measured = {each.part for each in determinations if each.is_measured}
        is_measured = np.array([part in measured for part in plan.parts])
        stated = plan.as_stated.variances(self.slopes)
        fits, evaluated = stated @ is_measured, stated @ ~is_measured
        presumed = whole[:, plan.distributions["joint"].presumed].sum(axis=1)
        laboratories = whole.sum(axis=1) - presumed - fits - evaluated
        laboratories[laboratories < ROUNDING * whole.sum(axis=1)] = 0
        return np.column_stack([fits, laboratories, evaluated, presumed]).clip(0)

    def estimates(self, name: str) -> list[BandEstimate]:
        """Of ln(value), for each output."""
        distribution = self.plan.distributions[name]
        if not distribution.samples:
            central = np.log(self.runs["published", 0].values)
            return [BandEstimate(np.r_[[each] * 3, 0.0], np.zeros(4), 0) for each in central]
        numbers = range(1, distribution.samples + 1)
        ln_values = np.log([self.runs[name, number].values for number in numbers]).T
        linear = np.transpose(
            [np.tensordot(self.slopes, d) for d in distribution.perturbations(numbers)]
        )
        population = distribution.population(self.slopes, _population_size(distribution))
        added = self.discrepancies if name == "joint" else None
        return [
            estimate(
                *each,
                stream(distribution.seed, "bootstrap", n),
                None if added is None else added[n],
            )
            for n, each in enumerate(zip(ln_values, linear, population, strict=True))
        ]


def _shares(variances: Floats) -> Floats:
    return variances / (variances.sum() or np.nan)


def _band(plan: PropagationPlan, found: BandEstimate, variances: Floats) -> PredictedBand:
    """Rows that were combined have equal parts of their reaction's share."""
    most = 1.0 if plan.conditions.quantity == "mole_fraction" else np.inf
    (low, median, high), shares = np.minimum(np.exp(found.values[:3]), most), _shares(variances)
    rows, positions = (
        Counter(each.part for each in plan.determinations),
        plan.as_stated.positions,
    )
    errors = dict(zip(BandErrors.model_fields, found.errors, strict=True))
    return PredictedBand(
        low=low,
        median=median,
        high=high,
        sd_ln=found.values[3],
        monte_carlo_error=BandErrors(**errors),
        failed=found.failed,
        first_order_sd_ln=np.sqrt(np.maximum(variances.sum() + found.added_variance, 0)),
        shares=[shares[positions[each.part]] / rows[each.part] for each in plan.determinations],
    )


def _range_k(determination: Determination) -> tuple[float, float] | None:
    stated, curve = determination.table_row.stated, determination.band.curve
    return None if stated and not stated.has_range else (curve.t_min, curve.t_max)


def _rows_outside_range(plan: PropagationPlan, initial_k: float, slopes: Floats) -> list[int]:
    rows = []
    for determination in plan.determinations:
        level, _, tilt = slopes[plan.as_stated.positions[determination.part]]
        # In a flame, a reaction acts at the temperature that its sensitivities imply.
        is_flame = plan.conditions.quantity == "flame_speed"
        kelvin = -level / tilt if is_flame and tilt else initial_k
        if (ends := _range_k(determination)) and not ends[0] <= kelvin <= ends[1]:
            rows.append(determination.row)
    return rows


def _states(simulated: Simulated) -> Iterator[PredictedState]:
    plan = simulated.plan
    estimates = {name: simulated.estimates(name) for name in plan.distributions}
    for output, place in enumerate(plan.outputs):
        bands = {
            name: _band(plan, estimates[name][output], simulated.variances[name][output])
            for name in plan.distributions
        }
        alike = NO_BAND if "prior" in bands else bands["joint"]
        fits, laboratories, evaluated, presumed = _shares(simulated.budgets[output])
        outside = _rows_outside_range(plan, place["temperature_k"], simulated.slopes[output])
        if simulated.discrepancies is not None:
            place["discrepancy_factor"] = np.exp(simulated.discrepancies[output].mean())
        yield PredictedState(
            **place,
            original=simulated.runs["original", 0].values[output],
            published=simulated.runs["published", 0].values[output],
            rows_outside_range=outside,
            **{"independent": alike, "fits_only": alike} | bands,
            budget=VarianceBudget(
                fits=fits, laboratories=laboratories, evaluated=evaluated, presumed=presumed
            ),
        )


def _ranking(simulated: Simulated) -> list[RankedReaction]:
    """The reactions that have a share of the variance, by their largest in any state."""
    plan = simulated.plan
    shares = np.array([_shares(each) for each in simulated.variances["joint"]])
    totals = np.nan_to_num(simulated.variances["joint"].sum(axis=1))
    largest = np.nan_to_num(shares[totals >= SETTLED * totals.max()]).max(axis=0)
    rows: dict[RatePart, list[int]] = {part: [] for part in plan.parts}
    for determination in plan.determinations:
        rows[determination.part].append(determination.row)
    return [
        RankedReaction(
            reaction=plan.name(plan.parts[position]),
            rows=rows[plan.parts[position]],
            largest_share=largest[position],
            shares=shares[:, position].tolist(),
            sensitivities=simulated.slopes[:, position, 0].tolist(),
        )
        for position in np.argsort(-largest, kind="stable")
        if largest[position] > 0
    ]


def _match(plan: PropagationPlan, match: Match, determination: Determination | None) -> MatchedRow:
    remarks = [match.detail] if match.detail else []
    if determination:
        remarks += [f"for {determination.part.limit}"] if determination.part.limit else []
        remarks += (
            [f"for the efficiency of {determination.part.collider}"]
            if determination.part.collider
            else []
        )
        remarks += (
            [] if determination.part.term is None else [f"for term {determination.part.term + 1}"]
        )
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


def _used(plan: PropagationPlan, determination: Determination, match: MatchedRow) -> UsedRow:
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
    )


def _shown_units(simulated: Simulated) -> ShownUnits:
    """The user's. A time that has none gets the one that suits its middle value."""
    plan, series = simulated.plan, simulated.plan.measurements.series
    conditions, si = plan.conditions, OBSERVED[plan.conditions.quantity].unit

    def shown(name: str, like: str) -> ShownUnit:
        return ShownUnit(name.replace("us", "µs"), convert(f"1 {name}", like))

    def suited(seconds: Any) -> ShownUnit:
        middle = np.nanmedian(seconds)
        return next((each for each in TIME_UNITS if middle >= each.si / 2), TIME_UNITS[-1])

    value = suited(simulated.runs["original", 0].values) if si == "s" else ShownUnit(si, 1.0)
    return ShownUnits(
        pressure=shown(conditions._pressure_unit or series[0].pressure_unit, "Pa"),
        value=shown(series[0].unit, si) if series else value,
        time=suited(conditions.times_s or 0.0),
    )


def _from_constraint(plan: PropagationPlan) -> dict[str, Any]:
    """The keys of `delays.json` that `constrain` passes on."""
    if not plan.record:
        return {}
    notes = plan.record.notes if plan.record.discrepancy else [PRESUMED_RIGHT, *plan.record.notes]
    return {"discrepancy": plan.record.discrepancy, "notes": notes}


def summarise(simulated: Simulated, settings: dict[str, Any]) -> Delays:
    plan, conditions = simulated.plan, simulated.plan.conditions
    determinations = {each.row: each for each in plan.determinations}
    matches = {
        match.row: _match(plan, match, determinations.get(match.row)) for match in plan.matches
    }
    # One integration gives a whole profile, and fails if any of its times does.
    width = max(len(conditions.times_s), 1)
    failures = Counter(
        cause
        for run in simulated.runs.values()
        for start in range(0, len(run.failures), width)
        if (cause := max(run.failures[start : start + width]))
    )
    ranked = _ranking(simulated)
    presumed = {
        plan.name(plan.parts[position]) for position in plan.distributions["joint"].presumed
    }
    return Delays(
        format=1,
        observable=conditions.quantity,
        unit=OBSERVED[conditions.quantity].unit,
        samples=conditions.samples,
        integrations=len(simulated.runs) * len(plan.cases),
        failed=failures.total(),
        failures=dict(failures.most_common()),
        presumed_reactions=len(plan.distributions["joint"].presumed),
        used=[_used(plan, each, matches[each.row]) for each in plan.determinations],
        states=list(_states(simulated)),
        reactions=ranked[:MOST_RANKED],
        need_a_row=[each for each in ranked if each.reaction in presumed][:MOST_RANKED],
        matches=list(matches.values()),
        left_out=plan.measurements.left_out,
        **_from_constraint(plan),
        shown_units=_shown_units(simulated),
        provenance=provenance(settings | conditions.model_dump(mode="json", exclude_none=True)),
    )
