"""What would have been published from a data set."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.experiment.criteria import Criteria
from datafree.experiment.quantities import Quantities
from datafree.experiment.summaries import Estimate, Fitted, Quantile
from datafree.kernels.likelihood import Data
from datafree.kernels.quadrature import Integrands, Rule
from datafree.kernels.statistics import Probes, Statistics, of_fit, solve
from datafree.posterior.inner import Inner

# Eq. 19's divergence for a normal posterior's 5% and 95% quantiles, to second order: this times
# ln²(width ratio), and this times the squared shift in standard errors.
SPREAD_PENALTY = 0.64
SHIFT_PENALTY = 0.213


@dataclass(frozen=True)
class Measures:
    """The published numbers, lowered to the kernels' arrays for each number of points."""

    inner: Inner
    quantities: Quantities
    criteria: Criteria
    errors: Floats  # (quantities,): typical standard errors
    tails_only: bool = False  # whether only the probabilities below the quantiles must be right
    rules: dict[int, Rule] = field(default_factory=dict, init=False, repr=False)
    _probes: dict[int, Probes] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """The probes hold addresses, which belong to one process."""
        return self.__dict__ | {"_probes": {}}

    def rule(self, points: int) -> Rule:
        if points not in self.rules:
            self.rules[points] = self._make_rule(points)
        return self.rules[points]

    def _make_rule(self, points: int) -> Rule:
        inner = self.inner
        if not self.criteria.are_of_posterior and not self.tails_only:
            blocks, nothing = np.zeros((0, 0)), np.zeros(0)
            return Rule(
                np.zeros((0, 0, 0)), blocks, blocks, nothing, inner.start, *inner.bend, 0, 0.0
            )
        from datafree.posterior.nodes import Aim, make_rule

        tails = self.tails_only and not self.probes(points).penalty.any()
        aim: Aim = "table" if len(self.quantities.x) else "tails" if tails else "moments"
        return make_rule(inner, points - inner.p, aim)

    def probes(self, points: int) -> Probes:
        if points not in self._probes:
            self._probes[points] = self._make_probes(points)
        return self._probes[points]

    def _make_probes(self, points: int) -> Probes:
        rows, quantities = self.criteria.estimates, self.quantities
        thresholds = [row for row in rows if isinstance(row, Quantile) and not row.conditional]
        # In the paper, a quantity's quantiles and the nominal term are all that hold its centre.
        held = {row.quantity for row in thresholds}

        def penalty(row: Estimate) -> float:
            if row.is_bar:
                return SPREAD_PENALTY
            if row.conditional:
                own = [k.published for k in rows if k.quantity == row.quantity and not k.is_bar]
                return 2 * SPREAD_PENALTY / np.ptp(own) ** 2
            return 0.0 if row.quantity in held else SHIFT_PENALTY / self.errors[row.quantity] ** 2

        def column(name: str, kind: type, of: list[Any] = rows) -> np.ndarray:
            return np.array([getattr(row, name) for row in of], kind)

        integrands = Integrands(
            np.array([each.addresses() for each in quantities.derived], np.int64).reshape(-1, 2),
            quantities.x,
            quantities.link,
            column("quantity", np.int64, thresholds),
            column("published", float, thresholds),
        )
        return Probes(
            integrands,
            column("quantity", np.int64),
            column("kind", np.int64),
            column("conditional", bool),
            column("published", float),
            self.criteria.maps(points).multipliers,
            column("level", float),
            np.array([penalty(row) for row in rows], float),
        )

    def estimates(self, data: Data, share: float, start: Floats | None = None) -> Statistics:
        """Those of `criteria.estimates`. `share` sets a least-squares fit's weights."""
        rule, probes, likelihood = (
            self.rule(len(data.y)),
            self.probes(len(data.y)),
            self.inner.likelihood,
        )
        rule = rule if start is None else rule._replace(start=start)
        if len(rule.nodes):
            result = solve(likelihood, data, rule, probes, float(share))
        else:  # The quadrature is not even compiled.
            fit, _, achieved = of_fit(likelihood, data, rule.start, probes, float(share))
            result = Statistics(achieved, np.zeros(0), fit.peak, 0, 0.0)
        self.inner.model.check()
        return result

    def statistics(self, data: Data, share: float, start: Floats) -> list[float]:
        """Those of `criteria.statistics`."""
        if not self.criteria.statistics:
            return []
        inner, p = self.inner, self.inner.p
        fit = inner.least_squares(data, share, start)
        f = inner.model.values(data.x, fit.theta[:p, None])[:, 0]
        weights = (data.root_weights / inner.noise.widths(f, share)) ** 2
        slopes = self.quantities.tangents(fit.theta[:p])[:, 1:]
        fitted = Fitted(data.x, data.y, weights, fit.noise, slopes, fit.covariance[:p, :p])
        return [row.measure(fitted) for row in self.criteria.statistics]
