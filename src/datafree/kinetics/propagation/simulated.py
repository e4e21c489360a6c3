"""The gathered simulations of a propagation, and the bands and variance budgets that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datafree.kinetics.propagation.control_variate import BandEstimate, estimate
from datafree.kinetics.propagation.plan import Batch, PropagationPlan, Run
from datafree.kinetics.propagation.rate_distributions import DRAWS, RateDistribution
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

ROUNDING = 1e-9  # A part of the variance below this fraction of the whole is round-off.


def _stacked(batches: list[dict[int, Floats]]) -> Floats:
    """Join the sensitivities that separate batches computed, in the order of the simulation cases.

    The result is (outputs, uncertain rates, 3), with derivatives with respect to ln A, n and Ea/R.
    """
    slopes = {state: each for batch in batches for state, each in batch.items()}
    return np.concatenate([slopes[state] for state in sorted(slopes)])


def _population_size(distribution: RateDistribution) -> int:
    """How many draws of the linear model's prediction stand for its distribution.

    That prediction is the bands' control variate. Its draws always outnumber the simulated samples.
    """
    return max(DRAWS, distribution.samples + 1)


@dataclass(frozen=True)
class Simulated:
    """All simulations and slopes of a propagation. Arrays run over the plan's `outputs`."""

    plan: PropagationPlan
    runs: dict[tuple[str, int], Run]  # by the kind of rates and the sample's number
    slopes: Floats  # (outputs, parts, 3)
    discrepancies: Floats | None  # (outputs, population): draws of δ, for the joint band

    @classmethod
    def gather(cls, plan: PropagationPlan, original: Run, batches: list[Batch]) -> "Simulated":
        """Collect all batches of a propagation's simulations, so that bands can be estimated.

        The discrepancy is drawn too, if there is one. `original` is the run with the mechanism's
        own rates.
        """
        runs = {key: run for batch in batches for key, run in batch.runs.items()}
        ordered = {key: runs[key] for key in [("published", 0), *plan.trials]}
        slopes = _stacked([batch.slopes for batch in batches])
        discrepancies = None
        if distribution := plan.with_discrepancy:
            at_prior = np.nan_to_num(_stacked([batch.prior_slopes for batch in batches])[:, :, 0])
            count = _population_size(distribution)
            discrepancies = distribution.discrepancies(plan.conditions.quantity, at_prior, count)
        return cls(plan, {("original", 0): original} | ordered, slopes, discrepancies)

    @cached_property
    def variances(self) -> dict[str, Floats]:
        """What each uncertain rate adds to the first-order variance of each ln(prediction).

        There is one array of (predictions, uncertain rates) for each named distribution of the
        rates.
        """
        return {
            name: distribution.variances(self.slopes)
            for name, distribution in self.plan.distributions.items()
        }

    @cached_property
    def budgets(self) -> Floats:
        """Split each ln(prediction)'s first-order variance by its origin, as (predictions, 4).

        The origins are the published fits' bars, the laboratories' systematic errors, published
        overall uncertainty factors, and the factors presumed for all other rates. The laboratories'
        share is what the other three leave of the whole. Rates that measurements have constrained
        give NaN.
        """
        plan, whole = self.plan, self.variances["joint"]
        if "prior" in plan.distributions:
            return np.full((len(whole), 4), np.nan)  # Measurements tie the origins together.
        determinations = (each for group in plan.as_stated.groups for each in group.determinations)
        measured = {each.part for each in determinations if each.is_measured}
        is_measured = np.array([part in measured for part in plan.parts])
        stated = plan.as_stated.variances(self.slopes)
        fits, evaluated = stated @ is_measured, stated @ ~is_measured
        presumed = whole[:, plan.distributions["joint"].presumed].sum(axis=1)
        laboratories = whole.sum(axis=1) - presumed - fits - evaluated
        laboratories[laboratories < ROUNDING * whole.sum(axis=1)] = 0
        return np.column_stack([fits, laboratories, evaluated, presumed]).clip(0)

    def estimates(self, name: str) -> list[BandEstimate]:
        """Estimate the band of each ln(prediction), under the named distribution of the rates."""
        distribution = self.plan.distributions[name]
        if not distribution.samples:
            central = np.log(self.runs["published", 0].values)
            return [BandEstimate(np.r_[[each] * 3, 0.0], np.zeros(4), 0) for each in central]
        numbers = range(1, distribution.samples + 1)
        ln_values = np.log([self.runs[name, number].values for number in numbers]).T
        linear = np.transpose(
            [np.tensordot(self.slopes, d) for d in distribution.perturbations(numbers)]
        )
        population = distribution.population(self.slopes, _population_size(distribution))
        added = self.discrepancies if name == "joint" else None
        return [
            estimate(
                *each,
                stream(distribution.seed, "bootstrap", n),
                None if added is None else added[n],
            )
            for n, each in enumerate(zip(ln_values, linear, population, strict=True))
        ]
