"""What a survival result says of each arm: its curves, its lifetimes and its gain."""

import numpy as np

from datafree.experiment.follow_up import Arm, FollowUp
from datafree.inference.problem import Problem
from datafree.results.posterior import (
    INTERVAL_LEVELS,
    ArmSurvival,
    Effect,
    Lifetimes,
    SurvivalSummary,
    by_level,
)
from datafree.support.arrays import Floats

DRAWS, TIMES = 4000, 60
HAZARD_STEP = 1e-3  # in ln t


def _effect(values: Floats) -> Effect:
    """The first of `values` is at the published parameters, and the others at draws."""
    with np.errstate(invalid="ignore"):
        low, high = np.quantile(values[1:], (0.025, 0.975), method="nearest")
        return Effect(value=values[0], standard_error=values[1:].std(), low=low, high=high)


def _lifetimes(table: Floats) -> Lifetimes:
    median, restricted_mean, mean = map(_effect, table)
    return Lifetimes(median=median, restricted_mean=restricted_mean, mean=mean)


def survival_summary(problem: Problem, follow_up: FollowUp, draws: Floats) -> SurvivalSummary:
    """From shuffled `draws` (p, any)."""
    theta = np.column_stack([problem.nominal.theta, draws[:, :DRAWS]])
    times, tables = follow_up.times(TIMES), []
    arms: list[ArmSurvival] = []
    for arm in follow_up.arms:

        def curve(times: Floats, arm: Arm = arm) -> Floats:
            return problem.family.mean(problem.model.values(arm.along(times), theta))

        survival = curve(times)
        with np.errstate(all="ignore"):
            hazard = np.log(survival / curve(times * np.exp(HAZARD_STEP))) / HAZARD_STEP
            bands = np.quantile([survival, hazard / times[:, None]], INTERVAL_LEVELS, axis=-1)
            tables.append(follow_up.lifetimes(curve))
            found = ArmSurvival(
                name=arm.name,
                survival=by_level(bands[:, 0]),
                hazard=by_level(bands[:, 1]),
                **dict(_lifetimes(tables[-1])),
            )
            if arms:
                found.difference = _lifetimes(tables[-1] - tables[0])
        arms.append(found)
    return SurvivalSummary(
        time=follow_up.time,
        follow_up=follow_up.length,
        horizon=follow_up.horizon,
        times=times,
        arms=arms,
    )
