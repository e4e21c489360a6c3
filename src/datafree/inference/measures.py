"""What would have been published from a data set, with the nodes that integrate its posterior."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from datafree.experiment.criteria import Criteria
from datafree.experiment.nominal import Quantities
from datafree.experiment.statistics import Fitted
from datafree.experiment.summaries import Estimate, Quantile
from datafree.inference.inner import Curvature, Inner, curved_nodes, proposal_freedom, t_log_density
from datafree.inference.tempering import log_mean, thinned
from datafree.kernels.fitting import Fit
from datafree.kernels.likelihood import BLOCK, Data
from datafree.kernels.quadrature import Integrands, QuadratureRule
from datafree.kernels.summary_statistics import (
    AchievedSummaries,
    SummaryTable,
    fit_and_summarise,
    summarise_data_set,
)
from datafree.support.arrays import Floats

# What the integrals are for: the parameters' tail probabilities alone, or their moments too, or
# predictions at a table's rows.
Aim = Literal["tails", "moments", "table"]

# The least and the most nodes. They double until their weights are within ACCURACY of Student's.
NODES = {"tails": (256, 8192), "moments": (2048, 8192), "table": (1024, 2048)}
COSTLY_NODES = (512, 512)
ACCURACY = 0.012
TABLE_SIZE = 4097
# A curvature of less than this over one standard error stays straight, which costs less.
LEAST_CURVATURE = 0.005
CURVATURE_STEP = 0.02  # standard errors


@cache
def standard_nodes(coordinates: int, freedom: float, count: int) -> Floats:
    """(coordinates, count): Sobol points through a multivariate t's conditional quantiles."""
    from scipy.stats import qmc

    uniform = qmc.Sobol(coordinates, rng=0).random(count).T
    nodes, squares = np.empty((coordinates, count)), np.zeros(count)
    for j in range(coordinates):
        nodes[j] = stdtrit(freedom + j, uniform[j]) * np.sqrt((freedom + squares) / (freedom + j))
        squares += nodes[j] ** 2
    return nodes


@cache
def _blocks(coordinates: int, freedom: float, count: int) -> tuple[Floats, Floats]:
    nodes = standard_nodes(coordinates, freedom, count)
    blocked = nodes.reshape(coordinates, -1, BLOCK).transpose(1, 0, 2).copy()
    return blocked, -t_log_density(nodes, freedom).reshape(-1, BLOCK)


def make_rule(inner: Inner, freedom: int, aim: Aim) -> QuadratureRule:
    """For a posterior with `freedom` degrees of freedom."""
    start, heavier, nodes = inner.start, proposal_freedom(freedom), NODES[aim]
    if aim == "tails":
        # Their errors come from far out, and grow with few points or many parameters.
        heavier = float(np.clip(freedom / 4, 0.5, 2))
        nodes = nodes if freedom >= 6 and len(start) <= 2 else NODES["moments"]
    if inner.model.is_costly:
        nodes = COSTLY_NODES
    blocked, log_volumes = _blocks(len(start), heavier, nodes[1])
    student = t_log_density(standard_nodes(len(start), heavier, nodes[1]), freedom)
    u = np.linspace(-1, 1, TABLE_SIZE)
    with np.errstate(divide="ignore"):
        table = stdtr(freedom, u / (1 - np.abs(u)))
    weights = np.exp(student.reshape(-1, BLOCK) + log_volumes)
    return QuadratureRule(
        blocked, log_volumes, weights, table, start, *inner.curvature, nodes[0] // BLOCK, ACCURACY
    )


def _straightening(inner: Inner, data: Data, peak: Fit) -> Floats:
    """The κ that best cancels the model's curvature: f″[u, u] + Σ κⱼ uⱼ² ∂ⱼf = 0, over steps u."""
    p, lower = inner.p, peak.cholesky[: inner.p, : inner.p]
    x, centre = data.x[thinned(len(data.x), 64)], peak.theta[:p, None]
    steps = CURVATURE_STEP * lower @ standard_nodes(p, 30.0, 64)
    terms = inner.model.gradient(x, centre[:, 0])
    widths = inner.noise.widths(terms[:, :1], inner.shares(peak.theta))
    ahead, behind = (inner.model.values(x, centre + sign * steps) for sign in (1, -1))
    curvatures = (ahead + behind - 2 * terms[:, :1]) / widths
    errors = np.linalg.norm(lower, axis=1)
    effects = ((terms[:, 1:] / widths)[:, None] * steps.T**2 / errors).reshape(-1, p)
    scaled = np.linalg.lstsq(effects, -np.nan_to_num(curvatures).ravel())[0]
    sizes = np.where(np.abs(scaled) < LEAST_CURVATURE, 0.0, scaled) / errors
    return np.append(sizes, np.zeros(len(peak.theta) - p))


def with_curvature(inner: Inner, example: Data) -> Inner:
    """With the curvature that straightens this data set's ridge, as far as the nodes gain by it.

    The gain is in Bhattacharyya's overlap, unnormalised, so a curvature that cuts off a tail loses.
    """
    peak, freedom = inner.peak(example), inner.proposal_freedom(example)
    if np.isnan(peak.log_likelihood):
        return inner
    standard = standard_nodes(len(inner.start), freedom, 1024)
    known = t_log_density(standard, len(example.y) - inner.p) / 2 - t_log_density(standard, freedom)

    def log_overlap(curvature: Curvature) -> float:
        theta, log_jacobian = curved_nodes(peak, curvature, standard)
        return log_mean(known + (inner.misfit(example, theta)[2] + log_jacobian) / 2)

    sizes = _straightening(inner, example, peak)
    trials = (Curvature(part * sizes, peak.theta) for part in (0.0, 0.5, 0.75, 1.0))
    return replace(inner, curvature=max(trials, key=log_overlap))


def shared_nodes(inner: Inner, pooled: Data, count: int) -> tuple[Floats, Floats]:
    """Nodes that follow the ridge of these pooled data sets, and the log volume of each."""
    freedom = inner.proposal_freedom(pooled)
    standard = standard_nodes(len(inner.start), freedom, count)
    theta, log_jacobian = inner.place(pooled, inner.peak(pooled), standard)
    inside = inner.inside(theta) & np.isfinite(log_jacobian)
    return theta[:, inside].copy(), (log_jacobian - t_log_density(standard, freedom))[inside]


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
    rules: dict[int, QuadratureRule] = field(default_factory=dict, init=False, repr=False)
    _summaries: dict[int, SummaryTable] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """The summaries hold addresses, which belong to one process."""
        return self.__dict__ | {"_summaries": {}}

    def rule(self, points: int) -> QuadratureRule:
        if points not in self.rules:
            self.rules[points] = self._make_rule(points)
        return self.rules[points]

    def _make_rule(self, points: int) -> QuadratureRule:
        inner = self.inner
        if not self.criteria.are_of_posterior and not self.tails_only:
            blocks, nothing = np.zeros((0, 0)), np.zeros(0)
            return QuadratureRule(
                np.zeros((0, 0, 0)), blocks, blocks, nothing, inner.start, *inner.curvature, 0, 0.0
            )

        tails = self.tails_only and not self.summaries(points).penalty.any()
        aim: Aim = "table" if len(self.quantities.x) else "tails" if tails else "moments"
        return make_rule(inner, points - inner.p, aim)

    def summaries(self, points: int) -> SummaryTable:
        if points not in self._summaries:
            self._summaries[points] = self._make_summaries(points)
        return self._summaries[points]

    def _make_summaries(self, points: int) -> SummaryTable:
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
        return SummaryTable(
            integrands,
            column("quantity", np.int64),
            column("kind", np.int64),
            column("conditional", bool),
            column("published", float),
            self.criteria.maps(points).multipliers,
            column("level", float),
            np.array([penalty(row) for row in rows], float),
        )

    def estimates(self, data: Data, share: float, start: Floats | None = None) -> AchievedSummaries:
        """Those of `criteria.estimates`. `share` sets a least-squares fit's weights."""
        rule, summaries, likelihood = (
            self.rule(len(data.y)),
            self.summaries(len(data.y)),
            self.inner.likelihood,
        )
        rule = rule if start is None else rule._replace(start=start)
        if len(rule.nodes):
            result = summarise_data_set(likelihood, data, rule, summaries, float(share))
        else:  # The quadrature is not even compiled.
            fit, _, achieved = fit_and_summarise(
                likelihood, data, rule.start, summaries, float(share)
            )
            result = AchievedSummaries(achieved, np.zeros(0), fit.log_likelihood, 0, 0.0)
        self.inner.model.check()
        return result

    def statistics(self, data: Data, share: float, start: Floats) -> list[float]:
        """Those of `criteria.statistics`."""
        if not self.criteria.statistics:
            return []
        inner, p = self.inner, self.inner.p
        fit = inner.least_squares(data, share, start)
        f = inner.model.values(data.x, fit.theta[:p, None])[:, 0]
        weights = (data.sqrt_weights / inner.noise.widths(f, share)) ** 2
        slopes = self.quantities.tangents(fit.theta[:p])[:, 1:]
        fitted = Fitted(data.x, data.y, weights, fit.noise, slopes, fit.covariance[:p, :p])
        return [row.measure(fitted) for row in self.criteria.statistics]
