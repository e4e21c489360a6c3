"""The rates of each trial of `datafree propagate`, and their simulation in batches."""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datafree.kinetics.chemistry.channels import Channel, Channels, Limit, Part
from datafree.kinetics.chemistry.mechanism import Changes, Mechanism, Scaling, basis
from datafree.kinetics.chemistry.observable import Observable, State
from datafree.kinetics.chemistry.setups import set_up
from datafree.kinetics.propagation.beliefs import Belief, Spread, believe, linked
from datafree.kinetics.propagation.claims import RateClaim, make_claims, refuse_slips
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.matching import Match, Matcher, select
from datafree.kinetics.rates.bands import Assumption
from datafree.kinetics.rates.outcome import RateRow
from datafree.support.arrays import Floats
from datafree.support.errors import InputError, SimulationError
from datafree.support.files import digest

# Relative, of the integrator. It leaves ln τ good to a few parts in 10,000.
TOLERANCE = 1e-5
# The fits' own band is narrow, so the linear model leaves its samples little to correct.
FITS_ONLY_SAMPLES = 20


@dataclass(frozen=True)
class TrialPlan:
    conditions: Conditions
    folder: Path  # of the conditions file
    matches: list[Match]  # one for each row
    claims: list[RateClaim]  # of the rows that are used
    channels: list[Channel]
    parts: list[Part]  # all that are uncertain; those with rows come first
    merged: dict[int, float]  # new values of A for duplicates that a fit replaces
    spreads: dict[str, Spread]  # `joint`, and those of `independent` and `fits_only` that differ
    as_stated: Spread  # the rows with no error but their own
    species: int
    mechanism_digest: str  # of what Cantera loaded, since a mechanism may draw on several files

    def name(self, part: Part) -> str:
        term = "" if part.term is None else f" (term {part.term + 1})"
        return self.channels[part.channel].text + (f" ({part.limit})" if part.limit else "") + term

    def number(self, part: Part) -> int:
        """Of its first reaction in the mechanism, from 1."""
        return self.channels[part.channel].terms[part.term or 0][0] + 1

    def changes(self, departures: Floats) -> Changes:
        moved = np.flatnonzero(departures.any(axis=1))
        return {self.parts[position]: Scaling.of(departures[position]) for position in moved}

    def centre(self, mechanism: Mechanism) -> None:
        """Put the rows' rates into a mechanism that was just loaded."""
        for reaction, a in self.merged.items():
            mechanism.set_own_a(reaction, a)
        mechanism.adopt(self.changes(self.spreads["joint"].centres))

    def load(self) -> Observable:
        """With the mechanism's own rates."""
        return set_up(self.conditions, self.folder, TOLERANCE)

    @property
    def trials(self) -> list[tuple[str, int]]:
        """The spread and the number of every sample."""
        return [(name, i + 1) for name, each in self.spreads.items() for i in range(each.samples)]


def _parts_without_rows(channels: Channels, claimed: list[Part]) -> list[Part]:
    """A row for one limit of a falloff rate, or for one duplicate, leaves the others without."""
    taken, split = set(claimed), {part.channel for part in claimed if part.term is not None}

    def has_row(number: int, limit: Limit, term: int | None) -> bool:
        return any((number, *each) in taken for each in product(("", limit), (None, term)))

    limits: list[Limit] = ["k0", "kinf"]
    parts = []
    for number, channel in enumerate(channels.all):
        for term in range(len(channel.terms)) if number in split else [None]:
            free = [Part(number, each, term) for each in limits if not has_row(number, each, term)]
            parts += [Part(number, "", term)] if len(free) == len(limits) else free
    return parts


def _means(beliefs: list[Belief], parts: int) -> Floats:
    """(parts, 3), with zeros for those that have no row."""
    means = np.concatenate([belief.mean for belief in beliefs])
    return np.pad(means, ((0, parts - len(means)), (0, 0)))


def _plan(outcomes: list[RateRow], conditions: Conditions, folder: Path) -> TrialPlan:
    observable = set_up(conditions, folder)
    gas, channels = observable.mechanism.gas, observable.mechanism.channels
    for name, target in conditions.species.items():
        if target not in gas.species_names:
            raise InputError(f"species.{name}: the mechanism has no species {target!r}")
    loaded: list[Any] = [*gas.species(), *gas.reactions()]
    mechanism_digest = digest(repr([each.input_data for each in loaded]).encode())
    matcher = Matcher(observable, conditions.species)
    matches = select([matcher.match(outcome) for outcome in outcomes], conditions, channels)
    claims, merged = make_claims(matcher, matches)

    groups, seed, samples = linked(claims), conditions.seed, conditions.samples
    has_errors = conditions.systematic != "none"
    if has_errors:
        refuse_slips(claims)

    def beliefs(assumption: Assumption, with_errors: bool = has_errors) -> list[Belief]:
        return [believe(group, assumption, with_errors, seed, samples) for group in groups]

    joint = beliefs("joint")
    claimed = [part for belief in joint for part in belief.parts]
    presumed_sd = conditions.other_reactions.sd
    parts = claimed + (_parts_without_rows(channels, claimed) if presumed_sd else [])
    positions = {part: position for position, part in enumerate(parts)}
    centres = _means(joint, len(parts))
    presumed = np.arange(len(claimed), len(parts))

    def spread(chosen: list[Belief], sd: float = presumed_sd, count: int = samples) -> Spread:
        return Spread(positions, centres, chosen, presumed, sd, count, seed)

    as_stated = beliefs("joint", with_errors=False) if has_errors else joint
    measured = [each for each in as_stated if any(claim.is_measured for claim in each.claims)]
    spreads = {"joint": spread(joint)}
    if any(claim.outcome.joint for claim in claims):
        spreads["independent"] = spread(beliefs("independent"))
    if has_errors or presumed_sd or len(measured) < len(joint):
        count = max(FITS_ONLY_SAMPLES, samples // 5) if measured else 0
        # About the central rates too. The plain product of conflicting fits may lie far from them.
        own_centres = _means(as_stated, len(parts))
        spreads["fits_only"] = replace(spread(measured, 0.0, count), centres=own_centres)
    return TrialPlan(
        conditions,
        folder,
        matches,
        [claim for claim in claims if claim.is_used],
        channels.all,
        parts,
        merged,
        spreads,
        spread(as_stated, 0.0),
        gas.n_species,
        mechanism_digest,
    )


def make_plan(outcomes: list[RateRow], conditions: Conditions, source: Path) -> TrialPlan:
    """`source` is the conditions file, which messages name and which a mechanism may lie beside."""
    try:
        return _plan(outcomes, conditions, source.resolve().parent)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


# Independent bars on a fit with n can put k this far off, where the integrator crawls for minutes.
MOST_DECADES = 10
# With GRI-Mech 3.0's 53 species. They only set how the work is divided.
IGNITION_S, FLAME_S = 0.01, 3.0
BATCH_S = 2.0
MOST_BATCHES = 200


class Run(NamedTuple):
    """One set of rates at every place of the conditions: a value, or NaN and the cause."""

    values: Floats
    failures: list[str]


@dataclass
class Batch:
    runs: dict[tuple[str, int], Run] = field(default_factory=dict)
    slopes: dict[int, Floats] = field(default_factory=dict)  # by state: (outputs, parts, 3)


def expected_s(plan: TrialPlan) -> float:
    each_s = FLAME_S if plan.conditions.quantity == "flame_speed" else IGNITION_S
    return len(plan.trials) * len(plan.conditions.states) * each_s * (plan.species / 53) ** 1.2


def batch_count(plan: TrialPlan) -> int:
    """Each batch loads the mechanism, and solves each flame from nothing before its samples."""
    least_trials = 20 if plan.conditions.quantity == "flame_speed" else 4
    wanted = max(2, math.ceil(expected_s(plan) / BATCH_S))
    return max(1, min(wanted, len(plan.trials) // least_trials, MOST_BATCHES))


def _check_rates(plan: TrialPlan, departures: Floats, state: State) -> None:
    is_flame = plan.conditions.quantity == "flame_speed"
    # A flame's chemistry is frozen at its inlet's temperature.
    kelvin = max(state.temperature_k, 1000.0) if is_flame else state.temperature_k
    decades = np.abs(departures @ basis(np.array(kelvin))) / math.log(10)
    if decades.max() > MOST_DECADES:
        name = plan.name(plan.parts[decades.argmax()])
        raise SimulationError(f"not integrated: {name} is over {MOST_DECADES} decades from its fit")


def simulate(plan: TrialPlan, observable: Observable, departures: Floats) -> Run:
    outputs = max(len(plan.conditions.times_s), 1)
    values = np.full((len(plan.conditions.states), outputs), np.nan)
    failures, is_set = [], False
    for index, state in enumerate(map(State._make, plan.conditions.states)):
        try:
            _check_rates(plan, departures, state)
            if not is_set:
                observable.mechanism.set_rates(plan.changes(departures))
                is_set = True
            found, cause = observable.values(state), "the mole fraction is not above 0"
            values[index] = np.where(found > 0, found, np.nan)
        except SimulationError as error:
            cause = str(error)
        except OverflowError:
            cause = "not integrated: a sample of A is beyond a floating-point number"
        failures += [cause if np.isnan(value) else "" for value in values[index]]
    return Run(values.ravel(), failures)


def run_original(plan: TrialPlan, source: str) -> Run:
    """With the mechanism's own rates. Raises an `InputError` if that gives nothing at all."""
    run = simulate(plan, plan.load(), np.zeros((len(plan.parts), 3)))
    if all(run.failures):
        what = {"ignition_delay": "delay"}.get(plan.conditions.quantity, "result")
        raise InputError(f"{source}: no state has a {what}: {run.failures[0]}")
    return run


def _slopes(plan: TrialPlan, observable: Observable, state: State) -> Floats:
    try:
        return observable.sensitivities(state, plan.parts)
    except SimulationError:
        # The central rates' own run fails in the same way, and records why.
        return np.full((max(len(plan.conditions.times_s), 1), len(plan.parts), 3), np.nan)


def run_batch(plan: TrialPlan, index: int, count: int) -> Batch:
    """Every `count`-th state's sensitivities and every `count`-th sample, from `index`."""
    observable, batch = plan.load(), Batch()
    plan.centre(observable.mechanism)
    for number, state in list(enumerate(plan.conditions.states))[index::count]:
        batch.slopes[number] = _slopes(plan, observable, State(*state))
    if index == count - 1:
        batch.runs["published", 0] = simulate(plan, observable, np.zeros((len(plan.parts), 3)))
    trials = plan.trials[index::count]
    for name, spread in plan.spreads.items():
        numbers = [number for kind, number in trials if kind == name]
        for number, departures in zip(numbers, spread.departures(numbers), strict=True):
            batch.runs[name, number] = simulate(plan, observable, departures)
    return batch
