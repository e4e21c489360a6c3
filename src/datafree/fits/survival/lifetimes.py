"""What a survival result says of each arm: its curves, lifetimes and gain over the first arm."""

from dataclasses import dataclass

import numpy as np

from datafree.fits.regression.reporting import add_similar_subjects
from datafree.fits.survival.follow_up import LIFETIMES, Arm, FollowUp
from datafree.inference.problem import Problem
from datafree.inference.reporting import PooledFit, Reporting
from datafree.posterior.parts import INTERVAL_LEVELS, Effect, by_level
from datafree.posterior.single import Posterior
from datafree.posterior.survival import ArmSurvival, Lifetimes, SurvivalSummary
from datafree.support.arrays import Floats

TIMES = 60  # at which each curve is stored: enough to draw it smoothly
HAZARD_STEP = 1e-3  # in ln t: the fall of ln S across it gives the hazard


def _effect(values: Floats) -> Effect:
    """Summarise one quantity by its value, standard error and 95% interval.

    The first of `values` is at the published parameters, and the others are at posterior draws.
    """
    with np.errstate(invalid="ignore"):
        # The difference of two infinite lifetimes is unknown, and so counts at either end.
        low, high = (
            np.quantile(np.where(np.isnan(values[1:]), end, values[1:]), level, method="nearest")
            for end, level in ((-np.inf, 0.025), (np.inf, 0.975))
        )
        return Effect(value=values[0], standard_error=values[1:].std(), low=low, high=high)


def _lifetimes(table: Floats) -> Lifetimes:
    """Summarise the median, restricted mean and mean lifetime, which are the rows of `table`.

    Its first column is at the published parameters, and the others are at posterior draws.
    """
    median, restricted_mean, mean = map(_effect, table)
    return Lifetimes(median=median, restricted_mean=restricted_mean, mean=mean)


def survival_summary(problem: Problem, follow_up: FollowUp, draws: Floats) -> SurvivalSummary:
    """Summarise each arm's survival, hazard and lifetimes, and its gain over the first arm.

    `draws` (p, draws) are from the posterior, in random order, since only the first are used.
    """
    theta = np.column_stack([problem.nominal.theta, draws[:, : LIFETIMES.draws]])
    times, tables = follow_up.times(TIMES), []
    arms: list[ArmSurvival] = []
    for arm in follow_up.arms:

        def curve(times: Floats, arm: Arm = arm) -> Floats:
            """The arm's survival (times, 1 + draws), at the published values and at each draw."""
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


@dataclass(frozen=True)
class SurvivalReporting(Reporting):
    """What a survival fit adds to its result: each arm's curves and lifetimes."""

    time_inputs = 1

    follow_up: FollowUp

    def likely_causes(self) -> list[str]:
        """Name what the study may have left out, for when its bars suit no ordinary design.

        For a survival fit that is the late entry of subjects, unless the study already gives it.
        """
        late = "subjects who came under observation after time 0 (`entry`)"
        return [] if self.follow_up.entry else [late]

    def further_lines(self, points: int) -> list[Floats]:
        """More sets of inputs at which to judge the band's width: each trial arm's, over time."""
        return [arm.along(self.follow_up.times(points)) for arm in self.follow_up.arms]

    def add_to_result(
        self, posterior: Posterior, problem: Problem, fit: PooledFit, rng: np.random.Generator
    ) -> None:
        """Set the result's `survival` to each trial arm's survival, hazard and lifetimes."""
        posterior.survival = survival_summary(problem, self.follow_up, fit.draws)
        add_similar_subjects(posterior, problem)
