"""One case, through the same code as `datafree propagate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.propagation.beliefs import DRAWS, Belief
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.plan import TrialPlan, make_plan, run_batch, run_original
from datafree.kinetics.propagation.posterior import KnownRates
from datafree.kinetics.propagation.results import Delays
from datafree.kinetics.propagation.summary import LEVELS, Simulated, summarise
from datafree.kinetics.rates.outcome import RateRow
from datafree.reproductions import Settings
from datafree.reproductions.hydrogen.cases import Case
from datafree.study.documents import check
from datafree.support.arrays import Floats

SOURCE = Path("hydrogen")


@dataclass
class Unlinked(Belief):
    """A belief's distribution for each of its parts, with no correlation between the parts."""

    linked: Belief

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


def plan_of(outcomes: list[RateRow], case: Case, experiment: Settings, seed: int) -> TrialPlan:
    """Its only spread is the one that the case names, as `joint`."""
    conditions = check(Conditions, experiment | case.keys | {"seed": seed}, SOURCE)
    plan = make_plan(KnownRates(outcomes), conditions, SOURCE)
    spread = plan.spreads[case.spread]
    if not case.is_linked:
        beliefs: list[Belief] = [
            Unlinked(each.claims, each.assumption, each.laboratories, each.seed, each)
            for each in spread.beliefs
        ]
        spread = replace(spread, beliefs=beliefs)
    return replace(plan, spreads={"joint": spread})


def simulate(plan: TrialPlan) -> Delays:
    original = run_original(plan, str(SOURCE))
    return summarise(Simulated.gather(plan, original, [run_batch(plan, 0, 1)]), {})


def rate_bands(plan: TrialPlan, temperatures_k: Floats) -> dict[str, dict[str, Any]]:
    """For each reaction that has several fits: its band, and each fit's, in ln(k / own k)."""
    found = {}
    for belief in plan.spreads["joint"].beliefs:
        if len(belief.claims) > 1:
            ln_ratios = belief.draws(DRAWS)[:, 0] @ arrhenius_basis(temperatures_k).T
            fits = {}
            for claim in belief.claims:
                kelvin = claim.band.curve.temperatures_k(25)
                sd = claim.band.sd_ln_k(kelvin)
                fits[claim.outcome.source] = kelvin, arrhenius_basis(kelvin) @ claim.departure, sd
            band = np.quantile(ln_ratios, LEVELS, axis=0)
            found[plan.name(belief.parts[0])] = {"band": band, "fits": fits}
    return found
