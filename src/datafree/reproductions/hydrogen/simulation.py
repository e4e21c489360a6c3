"""One case, through the same code as `datafree propagate`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from datafree.kinetics.chemistry.mechanism import arrhenius_basis
from datafree.kinetics.propagation import steps
from datafree.kinetics.propagation.conditions import Conditions
from datafree.kinetics.propagation.control_variate import LEVELS
from datafree.kinetics.propagation.plan import PropagationPlan, make_plan
from datafree.kinetics.propagation.posterior import KnownRates
from datafree.kinetics.propagation.rate_distributions import DRAWS, GroupDistribution
from datafree.kinetics.propagation.results import Delays
from datafree.kinetics.rates.outcome import RateRow
from datafree.reproductions.hydrogen.cases import Case
from datafree.runs.task import Task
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
    task = Task("propagate", [], steps.in_order(plan, SOURCE, {}), {"prepare_trials": plan})
    task.compute(cores=1)
    _, delays = task.values["summarise_delays"]
    return delays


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
                ln_ratio = arrhenius_basis(kelvin) @ determination.perturbation
                fits[determination.table_row.source] = FitBand(kelvin, ln_ratio, sd)
            band = np.quantile(ln_ratios, LEVELS, axis=0)
            found[plan.name(group.parts[0])] = RateBand(band, fits)
    return found
