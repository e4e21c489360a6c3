"""One case, through the same code as `datafree propagate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.control_variate import LEVELS
from datafree.kinetics.propagation.plan import PropagationPlan, make_plan, run_batch, run_original
from datafree.kinetics.propagation.posterior import KnownRates
from datafree.kinetics.propagation.rate_distributions import DRAWS, GroupDistribution
from datafree.kinetics.propagation.results import Delays
from datafree.kinetics.propagation.simulated import Simulated
from datafree.kinetics.propagation.summary import summarise
from datafree.kinetics.rates.outcome import RateRow
from datafree.reproductions import Settings
from datafree.reproductions.hydrogen.cases import Case
from datafree.study.documents import check
from datafree.support.arrays import Floats

SOURCE = Path("hydrogen")


@dataclass
class Unlinked(GroupDistribution):
    """A belief's distribution for each of its parts, with no correlation between the parts."""

    linked: GroupDistribution

    @property
    def mean(self) -> Floats:
        return self.linked.mean

    @property
    def covariance(self) -> Floats:
        return self.linked.covariance * np.kron(np.eye(len(self.parts)), np.ones((3, 3)))

    def draws(self, count: int) -> Floats:
        # Each part takes its values from another of the linked draws, which come shuffled.
        draws = self.linked.draws(count)
        return np.stack([np.roll(draws[:, i], i, axis=0) for i in range(len(self.parts))], axis=1)


def plan_of(
    outcomes: list[RateRow], case: Case, experiment: Settings, seed: int
) -> PropagationPlan:
    """Its only spread is the one that the case names, as `joint`."""
    conditions = check(Conditions, experiment | case.keys | {"seed": seed}, SOURCE)
    plan = make_plan(KnownRates(outcomes), conditions, SOURCE)
    spread = plan.distributions[case.spread]
    if not case.is_linked:
        groups: list[GroupDistribution] = [
            Unlinked(each.determinations, each.assumption, each.laboratories, each.seed, each)
            for each in spread.groups
        ]
        spread = replace(spread, groups=groups)
    return replace(plan, distributions={"joint": spread})


def simulate(plan: PropagationPlan) -> Delays:
    original = run_original(plan, str(SOURCE))
    return summarise(Simulated.gather(plan, original, [run_batch(plan, 0, 1)]), {})


def rate_bands(plan: PropagationPlan, temperatures_k: Floats) -> dict[str, dict[str, Any]]:
    """For each reaction that has several fits: its band, and each fit's, in ln(k / own k)."""
    found = {}
    for group in plan.distributions["joint"].groups:
        if len(group.determinations) > 1:
            ln_ratios = group.draws(DRAWS)[:, 0] @ arrhenius_basis(temperatures_k).T
            fits = {}
            for determination in group.determinations:
                kelvin = determination.band.curve.temperatures_k(25)
                sd = determination.band.sd_ln_k(kelvin)
                fits[determination.table_row.source] = (
                    kelvin,
                    arrhenius_basis(kelvin) @ determination.perturbation,
                    sd,
                )
            band = np.quantile(ln_ratios, LEVELS, axis=0)
            found[plan.name(group.parts[0])] = {"band": band, "fits": fits}
    return found
