"""One case, through the same code as `datafree propagate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.control_variate import LEVELS
from datafree.kinetics.propagation.plan import (
    Division,
    PropagationPlan,
    make_plan,
    run_centre,
    run_original,
    run_trials,
)
from datafree.kinetics.propagation.posterior import KnownRates
from datafree.kinetics.propagation.rate_distributions import DRAWS, GroupDistribution
from datafree.kinetics.propagation.results import Delays
from datafree.kinetics.propagation.simulated import Simulated
from datafree.kinetics.propagation.summary import summarise
from datafree.kinetics.rates.outcome import RateRow
from datafree.kinetics.simulator import joined
from datafree.reproductions.hydrogen.cases import Case
from datafree.study.documents import check
from datafree.support.arrays import Floats

SOURCE = Path("hydrogen")


@dataclass
class Unlinked(GroupDistribution):
    """A group's distribution with each rate's own uncertainty, but no correlation between rates."""

    linked: GroupDistribution

    @property
    def mean(self) -> Floats:
        return self.linked.mean

    @property
    def covariance(self) -> Floats:
        """The covariance of the rate perturbations, with zeros put between different rates."""
        return self.linked.covariance * np.kron(np.eye(len(self.parts)), np.ones((3, 3)))

    def draws(self, count: int) -> Floats:
        """Draw rate perturbations (count, rates, 3), with the correlation between rates removed.

        Each rate keeps its own marginal distribution.
        """
        # Each part takes its values from another of the linked draws, which come shuffled.
        draws = self.linked.draws(count)
        return np.stack([np.roll(draws[:, i], i, axis=0) for i in range(len(self.parts))], axis=1)


def plan_of(
    outcomes: list[RateRow], case: Case, experiment: dict[str, Any], seed: int
) -> PropagationPlan:
    """Plan the simulations that carry the rates' uncertainty to hydrogen's ignitions or flames.

    `outcomes` are the inferred rates, `case` is a set of assumptions about their correlations, and
    `experiment` is the content of a conditions file. The plan keeps only the distribution of the
    rates that `case` asks for, and calls it `joint`.
    """
    conditions = check(Conditions, experiment | case.keys | {"seed": seed}, SOURCE)
    plan = make_plan(KnownRates(outcomes), conditions, SOURCE)
    distribution = plan.distributions[case.distribution]
    if not case.is_linked:
        groups: list[GroupDistribution] = [
            Unlinked(each.determinations, each.assumption, each.laboratories, each.seed, each)
            for each in distribution.groups
        ]
        distribution = replace(distribution, groups=groups)
    return replace(plan, distributions={"joint": distribution})


def simulate(plan: PropagationPlan) -> Delays:
    """Run all of a plan's simulations in this process, and summarise them as bands."""
    central, division = joined(plan.points, [run_centre(plan, 0, 1)]), Division.of(plan)
    count = division.trial_batches * division.case_batches
    batches = [run_trials(plan, central, division, index) for index in range(count)]
    return summarise(Simulated.gather(plan, run_original(plan, str(SOURCE)), central, batches), {})


class FitBand(NamedTuple):
    """One laboratory's fit over its own temperatures, as ln(k / the mechanism's k) and its sd."""

    kelvin: Floats
    ln_ratio: Floats
    sd: Floats


class RateBand(NamedTuple):
    """What several fits of one reaction give together, beside each of them."""

    band: Floats  # (3, temperatures): the low end, median and high end of ln(k / the mechanism's k)
    fits: dict[str, FitBand]  # by source


def rate_bands(plan: PropagationPlan, temperatures_k: Floats) -> dict[str, RateBand]:
    """The combined band and each laboratory's fit, for every reaction that has several fits."""
    found = {}
    for group in plan.distributions["joint"].groups:
        if len(group.determinations) > 1:
            ln_ratios = group.draws(DRAWS)[:, 0] @ arrhenius_basis(temperatures_k).T
            fits = {}
            for determination in group.determinations:
                kelvin = determination.band.curve.temperatures_k(25)
                sd = determination.band.sd_ln_k(kelvin)
                fits[determination.table_row.source] = FitBand(
                    kelvin,
                    arrhenius_basis(kelvin) @ determination.perturbation,
                    sd,
                )
            band = np.quantile(ln_ratios, LEVELS, axis=0)
            found[plan.name(group.parts[0])] = RateBand(band, fits)
    return found
