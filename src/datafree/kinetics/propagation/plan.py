"""The plan of `datafree propagate`: what it simulates, with which rates, and in which batches."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datafree.kinetics.chemistry.setups import load_mechanism, mole_fractions
from datafree.kinetics.measurements.reading import read_candidates
from datafree.kinetics.measurements.series import Measurements, Point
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
from datafree.kinetics.simulator import Run, Simulator, cost, delay_s, simulations
from datafree.support.arrays import Floats
from datafree.support.errors import InputError

BATCH_DELAYS = 200  # the work that a batch aims at, in shock-tube delays
ADJOINT_DELAYS = 20  # what a case's slopes cost, beside a sample's delay
# A batch loads the mechanism, and solves each flame from nothing or checks each skeleton.
LEAST_TRIALS = 25
MOST_BATCHES = 200


@dataclass(frozen=True)
class PropagationPlan(RatePrior):
    """The rates' distributions with the cases to simulate: all that a batch needs."""

    conditions: Conditions
    folder: Path  # of the conditions file
    cases: list[SimulationCase]
    measurements: Measurements
    candidates: Measurements | None  # that could be made, if the conditions name any
    record: ConstraintRecord | None  # if the rates were constrained

    @property
    def quantity(self) -> str:
        """The name of the run's observable, such as `ignition_delay`."""
        return self.points[0].apparatus.quantity

    @property
    def points(self) -> list[Point]:
        """The point of each case to predict."""
        return [each.point for each in self.cases]

    @property
    def candidate_points(self) -> list[Point]:
        """The point of each measurement that could be made."""
        return self.candidates.points if self.candidates else []

    @property
    def outputs(self) -> list[Labels]:
        """The labels that identify each predicted number."""
        return [each.labels for each in self.cases]

    def simulator(self, points: list[Point]) -> Simulator:
        """Load the mechanism with the central rates, to simulate these points."""
        return Simulator(self.central_mechanism(self.conditions, self.folder), points, self.parts)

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


def make_plan(known: KnownRates, conditions: Conditions, source: Path) -> PropagationPlan:
    """Load the mechanism, list the simulation cases, and build the rates' distributions.

    Constrained rates get the prior that was constrained, and then its posterior. `source` is the
    conditions file, which messages name and which a mechanism may lie beside.
    """
    folder = source.resolve().parent
    record = known.record
    try:
        if not (
            known.rows or record or {"covariance", "other_reactions"} & conditions.model_fields_set
        ):
            raise InputError(
                "covariance: is missing; give it, the results of `datafree rates`, or a factor for"
                " all rates, like `other_reactions: {factor: 2}`"
            )
        if record:
            conditions = with_recorded_keys(record, conditions)
        mechanism = load_mechanism(conditions, folder)
        measurements = measurements_for(conditions, folder, mechanism)
        cases = simulation_cases(conditions, folder, measurements, mechanism.gas)
        points = [each.point for each in cases]
        candidates = None
        if conditions.candidates:
            candidates = read_candidates(
                conditions.candidates, folder, mechanism, conditions.species
            )
            candidates.set_transport(conditions.transport)
            points += candidates.points
        Simulator(mechanism, points)  # Refuse now a reactor or flame that cannot be set up.
        bath = mole_fractions(mechanism.gas, points[0].mixture)
        keys = conditions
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
        candidates=candidates,
        record=record,
    )


def _batches(work: int, most: int) -> int:
    """How many batches share some work, given in shock-tube delays: two or more, up to `most`."""
    return max(1, min(max(2, math.ceil(work / BATCH_DELAYS)), most, MOST_BATCHES))


class Division(NamedTuple):
    """How a propagation's simulations are divided into batches, and their rough CPU time."""

    slope_batches: int
    slopes_s: float
    # The samples' batches are a table, whose rows share the trials and whose columns the cases.
    trial_batches: int
    case_batches: int
    samples_s: float

    @classmethod
    def of(cls, plan: PropagationPlan) -> "Division":
        """Divide a plan's simulations into batches of about `BATCH_DELAYS` each."""
        points = plan.points + plan.candidate_points
        of_slopes, of_samples = ADJOINT_DELAYS * cost(points), len(plan.trials) * cost(plan.points)
        trial_batches = _batches(of_samples, len(plan.trials) // LEAST_TRIALS)
        case_batches = _batches(of_samples, MOST_BATCHES) // trial_batches
        return cls(
            slope_batches=_batches(of_slopes, len(simulations(points))),
            slopes_s=of_slopes * delay_s(plan.species) / 2,
            trial_batches=trial_batches,
            case_batches=min(case_batches, len(simulations(plan.points))),
            samples_s=of_samples * delay_s(plan.species),
        )


def without_zeros(values: Floats, failures: Floats) -> Run:
    """The results of simulations, in which a mole fraction of 0 fails: it has no logarithm."""
    is_zero = values == 0
    failures = np.where(is_zero, "there is none of this species", failures)
    return Run(np.where(is_zero, np.nan, values), failures)


class CentralRun(NamedTuple):
    """The simulations with the central rates, of the cases and then of the candidates."""

    values: Floats
    failures: Floats
    slopes: Floats  # (points, parts, 3)
    stakes: Floats  # (points, reactions)
    # The slopes in ln k that a discrepancy follows, which are those at the prior's centre.
    prior_sensitivities: Floats
    warmer_values: Floats  # with ln T raised by `LN_T_STEP`; NaN unless there are candidates
