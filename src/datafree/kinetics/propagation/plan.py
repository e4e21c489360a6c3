"""The plan of `datafree propagate`, and the simulation of its samples of the rates in batches."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datafree.kinetics.chemistry.mechanism import Mechanism, arrhenius_basis
from datafree.kinetics.chemistry.observable import InitialState, Observable
from datafree.kinetics.chemistry.setups import load_mechanism, observe
from datafree.kinetics.measurements.series import Measurements
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.constraint import ConstraintRecord
from datafree.kinetics.propagation.posterior import (
    ConstrainedDistribution,
    KnownRates,
    constrained,
    with_recorded_keys,
)
from datafree.kinetics.propagation.prior import RatePrior, make_prior
from datafree.kinetics.propagation.simulation_cases import (
    Labels,
    SimulationCase,
    measurements_for,
    simulation_cases,
)
from datafree.support.arrays import Floats
from datafree.support.errors import InputError, SimulationError

# Relative, of the integrator. It leaves ln τ good to a few parts in 10,000.
TOLERANCE = 1e-5


@dataclass(frozen=True)
class PropagationPlan(RatePrior):
    """The rates' distributions with the cases to simulate: all that a batch needs."""

    conditions: Conditions
    folder: Path  # of the conditions file
    cases: list[SimulationCase]
    measurements: Measurements
    record: ConstraintRecord | None  # if the rates were constrained

    def load(self) -> list[Observable]:
        """Load the mechanism with its own rates, and set up each case's observable on it."""
        return _observables(load_mechanism(self.conditions, self.folder), self.cases)

    @property
    def outputs(self) -> list[Labels]:
        """Labels that identify each predicted number: its simulation case, and any time."""
        times = [{"time_s": time_s} for time_s in self.conditions.times_s] or [{}]
        return [each.state._asdict() | time | each.labels for each in self.cases for time in times]

    @property
    def with_discrepancy(self) -> ConstrainedDistribution | None:
        """The rates' posterior if it has a discrepancy to add to the simulations, else None."""
        joint = self.distributions["joint"]
        if isinstance(joint, ConstrainedDistribution) and joint.constraint.discrepancy:
            return joint
        return None

    @property
    def trials(self) -> list[tuple[str, int]]:
        """Every draw of the rates to simulate, as its distribution's name and a number from 1."""
        return [
            (name, i + 1) for name, each in self.distributions.items() for i in range(each.samples)
        ]


def _observables(mechanism: Mechanism, cases: list[SimulationCase]) -> list[Observable]:
    """Set up the reactor or flame of each simulation case, all on the one mechanism."""
    return [observe(mechanism, each.apparatus, each.mixture, TOLERANCE) for each in cases]


def make_plan(known: KnownRates, conditions: Conditions, source: Path) -> PropagationPlan:
    """Load the mechanism, list the simulation cases, and build the rates' distributions.

    Constrained rates get the prior that was constrained, and then its posterior. `source` is the
    conditions file, which messages name and which a mechanism may lie beside.
    """
    folder = source.resolve().parent
    record = known.record
    try:
        if record:
            conditions = with_recorded_keys(record, conditions)
        mechanism = load_mechanism(conditions, folder)
        measurements = measurements_for(conditions, folder, mechanism)
        cases = simulation_cases(conditions, measurements, mechanism.gas)
        observed = {"observable": cases[0].apparatus.observable}
        keys = conditions = conditions.model_copy(update=observed)
        bath = _observables(mechanism, cases)[0].mixture
        if record:
            # A name that was added for a measurement must not bring another row into the prior.
            of_prior = {"seed": record.rate_keys.seed, "species": record.rate_keys.species}
            keys = conditions.model_copy(update=of_prior)
            # A species that is missing shows in the digest.
            bath = np.array([record.bath.get(name, 0.0) for name in mechanism.gas.species_names])
        prior = make_prior(known.rows, keys, mechanism, bath, conditions.samples, folder)
        if record:
            prior = constrained(prior, known, conditions.seed)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return PropagationPlan(
        **vars(prior),
        conditions=conditions,
        folder=folder,
        cases=cases,
        measurements=measurements,
        record=record,
    )


# Independent bars on a fit with n can put k this far off, where the integrator crawls for minutes.
MOST_DECADES = 10
# With GRI-Mech 3.0's 53 species. They only set how the work is divided.
IGNITION_S, FLAME_S = 0.01, 3.0
BATCH_S = 2.0  # the CPU time that a batch aims at
MOST_BATCHES = 200


class Run(NamedTuple):
    """The outputs of one set of rates in every case. A failed one is NaN, and has its cause."""

    values: Floats
    failures: list[str]


@dataclass
class Batch:
    """One job's part of the simulations: some samples' runs, and some cases' slopes."""

    runs: dict[tuple[str, int], Run] = field(default_factory=dict)
    slopes: dict[int, Floats] = field(default_factory=dict)  # by case: (outputs, parts, 3)
    prior_slopes: dict[int, Floats] = field(default_factory=dict)  # the same, at the prior's centre


def expected_s(plan: PropagationPlan) -> float:
    """A rough CPU time in seconds for simulating all draws of the rates, to size the jobs by."""
    each_s = FLAME_S if plan.conditions.quantity == "flame_speed" else IGNITION_S
    return len(plan.trials) * len(plan.cases) * each_s * (plan.species / 53) ** 1.2


def batch_count(plan: PropagationPlan) -> int:
    """The number of batches that the simulations are divided into.

    Each batch loads the mechanism, and solves each flame from nothing before its samples, so it
    gets at least a few of them.
    """
    least_trials = 20 if plan.conditions.quantity == "flame_speed" else 4
    wanted = max(2, math.ceil(expected_s(plan) / BATCH_S))
    return max(1, min(wanted, len(plan.trials) // least_trials, MOST_BATCHES))


def _check_rates(plan: PropagationPlan, perturbations: Floats, state: InitialState) -> None:
    """Raise a `SimulationError` if a draw of the rates moves some k by too many powers of ten.

    The integrator would crawl for minutes on such a draw.
    """
    is_flame = plan.conditions.quantity == "flame_speed"
    # A flame's chemistry is frozen at its inlet's temperature.
    kelvin = max(state.temperature_k, 1000.0) if is_flame else state.temperature_k
    decades = np.abs(perturbations @ arrhenius_basis(np.array(kelvin))) / math.log(10)
    if decades.max() > MOST_DECADES:
        name = plan.name(plan.parts[decades.argmax()])
        raise SimulationError(f"not integrated: {name} is over {MOST_DECADES} decades from its fit")


def simulate(plan: PropagationPlan, observables: list[Observable], perturbations: Floats) -> Run:
    """Simulate every case with one set of rate perturbations; a failure gives NaN and its cause."""
    outputs = max(len(plan.conditions.times_s), 1)
    values = np.full((len(observables), outputs), np.nan)
    failures = []
    is_set = False
    for index, observable in enumerate(observables):
        state = plan.cases[index].state
        try:
            _check_rates(plan, perturbations, state)
            if not is_set:
                observable.mechanism.set_rates(plan.changes(perturbations))
                is_set = True
            found = observable.values(state)
            cause = "the mole fraction is not above 0"  # if any value is NaN
            values[index] = np.where(found > 0, found, np.nan)
        except SimulationError as error:
            cause = str(error)
        except OverflowError:
            cause = "not integrated: a sample of A is beyond a floating-point number"
        failures += [cause if np.isnan(value) else "" for value in values[index]]
    return Run(values.ravel(), failures)


def run_original(plan: PropagationPlan, source: str) -> Run:
    """Simulate every case with the mechanism's own rates.

    Raises an `InputError`, which names `source`, if that gives nothing at all.
    """
    run = simulate(plan, plan.load(), np.zeros((len(plan.parts), 3)))
    if all(run.failures):
        what = "delay" if plan.conditions.quantity == "ignition_delay" else "result"
        raise InputError(f"{source}: no state has a {what}: {run.failures[0]}")
    return run


def _slopes(plan: PropagationPlan, observable: Observable, state: InitialState) -> Floats:
    """One simulation case's sensitivities, or NaN if its simulation fails.

    They are the derivatives of ln(output) with respect to ln A, n and Ea/R of each uncertain rate,
    as (outputs, uncertain rates, 3).
    """
    try:
        return observable.sensitivities(state, plan.parts)
    except SimulationError:
        # The central rates' own run fails in the same way, and records why.
        return np.full((max(len(plan.conditions.times_s), 1), len(plan.parts), 3), np.nan)


def run_batch(plan: PropagationPlan, index: int, count: int) -> Batch:
    """Do one job's share of a propagation: simulate draws of the rates, and find sensitivities.

    The job takes every `count`-th draw, and the sensitivities of every `count`-th simulation case,
    from `index`. The last job also simulates the mean rates. A discrepancy needs the sensitivities
    at the prior's mean too.
    """
    observables = plan.load()
    batch = Batch()
    plan.centre(observables[0].mechanism)

    def slopes() -> dict[int, Floats]:
        """The sensitivities of this job's simulation cases, at the mechanism's present rates."""
        chosen = range(index, len(observables), count)
        return {n: _slopes(plan, observables[n], plan.cases[n].state) for n in chosen}

    batch.slopes = slopes()
    if plan.with_discrepancy:
        observables[0].mechanism.set_rates(plan.changes(-plan.with_discrepancy.constraint.shift))
        batch.prior_slopes = slopes()
    if index == count - 1:
        batch.runs["published", 0] = simulate(plan, observables, np.zeros((len(plan.parts), 3)))
    trials = plan.trials[index::count]
    for name, distribution in plan.distributions.items():
        numbers = [number for kind, number in trials if kind == name]
        for number, perturbations in zip(numbers, distribution.perturbations(numbers), strict=True):
            batch.runs[name, number] = simulate(plan, observables, perturbations)
    return batch
