"""The gathered simulations of a propagation, and the bands and variance budgets that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datafree.kinetics.propagation.control_variate import BandEstimate, estimate
from datafree.kinetics.propagation.plan import CentralRun, Division, PropagationPlan, without_zeros
from datafree.kinetics.propagation.rate_distributions import DRAWS, RateDistribution
from datafree.kinetics.simulator import Run, Samples, join_batches
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

ROUNDING = 1e-9  # A part of the variance below this fraction of the whole is round-off.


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
    central: CentralRun  # its arrays go on over the candidates
    batches: list[Samples]  # each with some of the trials, at every output
    discrepancies: Floats | None  # (outputs, population): draws of δ, for the joint band

    @classmethod
    def gather(
        cls, plan: PropagationPlan, original: Run, central: CentralRun, batches: list[Samples]
    ) -> "Simulated":
        """Collect all batches of a propagation's simulations, so that bands can be estimated.

        The discrepancy is drawn too, if there is one. `original` is the run with the mechanism's
        own rates.
        """
        outputs, width = len(plan.cases), Division.of(plan).case_batches
        rows = [
            join_batches(plan.points, batches[n : n + width]) for n in range(0, len(batches), width)
        ]
        runs = {("original", 0): original}
        runs["published", 0] = without_zeros(central.values[:outputs], central.failures[:outputs])
        for number, trial in enumerate(plan.trials):
            column, row = divmod(number, len(rows))
            runs[trial] = without_zeros(rows[row].values[:, column], rows[row].failures[:, column])
        discrepancies = None
        if distribution := plan.with_discrepancy:
            at_prior, count = central.prior_sensitivities[:outputs], _population_size(distribution)
            discrepancies = distribution.discrepancies(plan.quantity, at_prior, count)
        return cls(plan, runs, central, rows, discrepancies)

    @property
    def slopes(self) -> Floats:
        """The slopes of each ln(prediction) in each rate's (ln A, n, Ea/R): (outputs, parts, 3)."""
        return self.central.slopes[: len(self.plan.cases)]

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

    def beside_linear_model(self, name: str) -> tuple[Floats, Floats]:
        """Each sample's simulated ln(prediction), and the linear model's change of it.

        Both are (outputs, samples), of the named distribution of the rates.
        """
        distribution = self.plan.distributions[name]
        numbers = range(1, distribution.samples + 1)
        ln_values = np.log([self.runs[name, number].values for number in numbers])
        linear = [np.tensordot(self.slopes, each) for each in distribution.perturbations(numbers)]
        return ln_values.T, np.transpose(linear)

    def estimates(self, name: str) -> list[BandEstimate]:
        """Estimate the band of each ln(prediction), under the named distribution of the rates."""
        distribution = self.plan.distributions[name]
        if not distribution.samples:
            central = np.log(self.runs["published", 0].values)
            return [BandEstimate(np.r_[[each] * 3, 0.0], np.zeros(4), 0) for each in central]
        ln_values, linear = self.beside_linear_model(name)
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
