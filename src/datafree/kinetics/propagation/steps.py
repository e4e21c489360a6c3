"""The steps of `datafree propagate` that simulate and summarise. None imports a figure's code.

Each reruns only for what it and this module import.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from datafree.kinetics.chemistry.setups import load_mechanism
from datafree.kinetics.propagation.conditions import read_conditions
from datafree.kinetics.propagation.plan import (
    CentralRun,
    Division,
    PropagationPlan,
    make_plan,
    without_zeros,
)
from datafree.kinetics.propagation.posterior import open_rates
from datafree.kinetics.simulator import Centre, Run, Samples, Simulator, batches_of, join_batches
from datafree.support.errors import InputError

if TYPE_CHECKING:
    from datafree.kinetics.propagation.results import Delays
    from datafree.kinetics.propagation.simulated import Simulated
    from datafree.runs.task import Step

SKELETON_MISS = 0.01  # what a skeleton may miss of ln(value)
Summarised = tuple["Simulated", "Delays"]


def prepare(
    conditions: str, results: str | None = None, constraint: str = "", **digests: str
) -> PropagationPlan:
    """Read the conditions and the rates from their files, and plan the propagation.

    The files' `digests` are not used here. They are arguments so that editing a file reruns the
    step.
    """
    source = Path(conditions)
    return make_plan(open_rates(constraint or results), read_conditions(source), source)


def original(plan: PropagationPlan, source: str) -> Run:
    """Simulate every case with the mechanism's own rates.

    Raises an `InputError`, which names `source`, if that gives nothing at all.
    """
    simulator = Simulator(load_mechanism(plan.conditions, plan.folder), plan.points)
    run = without_zeros(*simulator.run(np.zeros((0, 3))))
    if all(run.failures):
        what = "delay" if plan.quantity == "ignition_delay" else "result"
        raise InputError(f"{source}: no state has a {what}: {run.failures[0]}")
    return run


def linearise(plan: PropagationPlan, index: int, count: int) -> CentralRun:
    """Simulate one batch of the cases and candidates with the central rates, and their slopes."""
    points = plan.points + plan.candidate_points
    simulator = plan.simulator([points[each] for each in batches_of(points, count)[index]])
    centre = np.zeros((len(plan.parts), 3))
    found = at_prior = simulator.linearised(centre)
    warmer = np.full_like(found.values, np.nan)
    if plan.candidates:
        warmer = simulator.warmer(Centre(centre, found.values, found.stakes)).values
    if plan.with_discrepancy:
        at_prior = simulator.linearised(-plan.with_discrepancy.constraint.shift)
    return CentralRun(*found, np.nan_to_num(at_prior.slopes[:, :, 0]), warmer)


def join(plan: PropagationPlan, batches: list[CentralRun]) -> CentralRun:
    """Join the batches of simulations with the central rates."""
    return join_batches(plan.points + plan.candidate_points, batches)


def simulate(plan: PropagationPlan, central: CentralRun, index: int, count: int) -> Samples:
    """Simulate one batch of the samples of the rates: some of the trials, in some of the cases."""
    division = Division.of(plan)
    row, column = divmod(index, division.case_batches)
    trials = plan.trials[row :: division.trial_batches]
    draws = [
        perturbations
        for name, distribution in plan.distributions.items()
        for perturbations in distribution.perturbations([n for kind, n in trials if kind == name])
    ]
    chosen = batches_of(plan.points, division.case_batches)[column]
    simulator = plan.simulator([plan.cases[each].point for each in chosen])
    centre = Centre(np.zeros_like(draws[0]), central.values[chosen], central.stakes[chosen])
    return simulator.sampled(np.array(draws), centre, SKELETON_MISS)


def gather(
    plan: PropagationPlan, original: Run, central: CentralRun, batches: list[Samples], **files: str
) -> Summarised:
    """Join the batches of simulations, and estimate the bands from them."""
    from datafree.kinetics.propagation.simulated import Simulated
    from datafree.kinetics.propagation.summary import summarise

    simulated = Simulated.gather(plan, original, central, batches)
    return simulated, summarise(simulated, files)


def in_order(plan: PropagationPlan, source: Path, files: Mapping[str, str]) -> list["Step"]:
    """The steps from `prepare` to `gather`, each with its memory and time on a cluster.

    `source` is the conditions file, and `files` are the input files' paths and digests.
    """
    from datafree.runs.task import Step

    outputs = len(plan.outputs)
    results = len(plan.trials) * outputs
    slopes = len(plan.parts) * (outputs + len(plan.candidate_points))
    division = Division.of(plan)
    batches = division.trial_batches * division.case_batches
    minutes = 5 + max(division.samples_s / batches, division.slopes_s / division.slope_batches) / 10
    mem_mb = 600 + len(plan.matches) / 20 + plan.species / 4 + slopes / 1e4
    on_plan = partial(Step, mem_mb=mem_mb, minutes=minutes)
    on_results = partial(
        Step, mem_mb=mem_mb + results / 2_000, minutes=3 + (results + slopes) / 1e5
    )

    planned = on_plan("prepare_trials", prepare, [], files)
    own = on_plan("simulate_original", original, [planned], {"source": str(source)})
    linear = on_plan(
        "find_slopes", linearise, [planned], batches=division.slope_batches, cpu_s=division.slopes_s
    )
    central = on_results("join_slopes", join, [planned, linear])
    sampled = on_plan(
        "simulate_trials", simulate, [planned, central], batches=batches, cpu_s=division.samples_s
    )
    summary = on_results("summarise_delays", gather, [planned, own, central, sampled], files)
    return [planned, own, linear, central, sampled, summary]
