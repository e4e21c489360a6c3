"""What would have been published from a data set, with the nodes that integrate its posterior."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from datafree.experiment.estimates import Estimate, Quantile
from datafree.experiment.nominal import Quantities
from datafree.experiment.published_summaries import PublishedSummaries
from datafree.experiment.statistics import FittedData
from datafree.inference.data_posterior import (
    Curvature,
    DataPosterior,
    curved_nodes,
    proposal_freedom,
    t_log_density,
)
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


def make_rule(data_posterior: DataPosterior, freedom: int, aim: Aim) -> QuadratureRule:
    """For a posterior with `freedom` degrees of freedom."""
    start, heavier, nodes = data_posterior.start, proposal_freedom(freedom), NODES[aim]
    if aim == "tails":
        # Their errors come from far out, and grow with few points or many parameters.
        heavier = float(np.clip(freedom / 4, 0.5, 2))
        nodes = nodes if freedom >= 6 and len(start) <= 2 else NODES["moments"]
    if data_posterior.model.is_costly:
        nodes = COSTLY_NODES
    blocked, log_volumes = _blocks(len(start), heavier, nodes[1])
    student = t_log_density(standard_nodes(len(start), heavier, nodes[1]), freedom)
    u = np.linspace(-1, 1, TABLE_SIZE)
    with np.errstate(divide="ignore"):
        table = stdtr(freedom, u / (1 - np.abs(u)))
    weights = np.exp(student.reshape(-1, BLOCK) + log_volumes)
    return QuadratureRule(
        blocked,
        log_volumes,
        weights,
        table,
        start,
        *data_posterior.curvature,
        nodes[0] // BLOCK,
        ACCURACY,
    )


def _straightening(data_posterior: DataPosterior, data: Data, peak: Fit) -> Floats:
    """The κ that best cancels the model's curvature: f″[u, u] + Σ κⱼ uⱼ² ∂ⱼf = 0, over steps u."""
    p, lower = data_posterior.p, peak.cholesky[: data_posterior.p, : data_posterior.p]
    x, centre = data.x[thinned(len(data.x), 64)], peak.theta[:p, None]
    steps = CURVATURE_STEP * lower @ standard_nodes(p, 30.0, 64)
    terms = data_posterior.model.gradient(x, centre[:, 0])
    widths = data_posterior.noise.widths(terms[:, :1], data_posterior.noise_fractions(peak.theta))
    ahead, behind = (data_posterior.model.values(x, centre + sign * steps) for sign in (1, -1))
    curvatures = (ahead + behind - 2 * terms[:, :1]) / widths
    errors = np.linalg.norm(lower, axis=1)
    effects = ((terms[:, 1:] / widths)[:, None] * steps.T**2 / errors).reshape(-1, p)
    scaled = np.linalg.lstsq(effects, -np.nan_to_num(curvatures).ravel())[0]
    sizes = np.where(np.abs(scaled) < LEAST_CURVATURE, 0.0, scaled) / errors
    return np.append(sizes, np.zeros(len(peak.theta) - p))


def with_curvature(data_posterior: DataPosterior, example: Data) -> DataPosterior:
    """With the curvature that straightens this data set's ridge, as far as the nodes gain by it.

    The gain is in Bhattacharyya's overlap, unnormalised, so a curvature that cuts off a tail loses.
    """
    peak, freedom = data_posterior.peak(example), data_posterior.proposal_freedom(example)
    if np.isnan(peak.log_likelihood):
        return data_posterior
    standard = standard_nodes(len(data_posterior.start), freedom, 1024)
    known = t_log_density(standard, len(example.y) - data_posterior.p) / 2 - t_log_density(
        standard, freedom
    )

    def log_overlap(curvature: Curvature) -> float:
        theta, log_jacobian = curved_nodes(peak, curvature, standard)
        return log_mean(known + (data_posterior.misfit(example, theta)[2] + log_jacobian) / 2)

    sizes = _straightening(data_posterior, example, peak)
    trials = (Curvature(part * sizes, peak.theta) for part in (0.0, 0.5, 0.75, 1.0))
    return replace(data_posterior, curvature=max(trials, key=log_overlap))


def shared_nodes(data_posterior: DataPosterior, pooled: Data, count: int) -> tuple[Floats, Floats]:
    """Nodes that follow the ridge of these pooled data sets, and the log volume of each."""
    freedom = data_posterior.proposal_freedom(pooled)
    standard = standard_nodes(len(data_posterior.start), freedom, count)
    theta, log_jacobian = data_posterior.parameters_at(
        pooled, data_posterior.peak(pooled), standard
    )
    inside = data_posterior.inside(theta) & np.isfinite(log_jacobian)
    return theta[:, inside].copy(), (log_jacobian - t_log_density(standard, freedom))[inside]


# Eq. 19's divergence for a normal posterior's 5% and 95% quantiles, to second order: this times
# ln²(width ratio), and this times the squared shift in standard errors.
SPREAD_PENALTY = 0.64
SHIFT_PENALTY = 0.213


@dataclass(frozen=True)
class SummaryCalculator:
    """The published numbers, lowered to the kernels' arrays for each number of points."""

    data_posterior: DataPosterior
    quantities: Quantities
    summaries: PublishedSummaries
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
        data_posterior = self.data_posterior
        if not self.summaries.are_of_posterior and not self.tails_only:
            blocks, nothing = np.zeros((0, 0)), np.zeros(0)
            return QuadratureRule(
                np.zeros((0, 0, 0)),
                blocks,
                blocks,
                nothing,
                data_posterior.start,
                *data_posterior.curvature,
                0,
                0.0,
            )

        tails = self.tails_only and not self.summary_table(points).penalty.any()
        aim: Aim = "table" if len(self.quantities.x) else "tails" if tails else "moments"
        return make_rule(data_posterior, points - data_posterior.p, aim)

    def summary_table(self, points: int) -> SummaryTable:
        if points not in self._summaries:
            self._summaries[points] = self._make_summaries(points)
        return self._summaries[points]

    def _make_summaries(self, points: int) -> SummaryTable:
        rows, quantities = self.summaries.estimates, self.quantities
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
            self.summaries.maps(points).multipliers,
            column("level", float),
            np.array([penalty(row) for row in rows], float),
        )

    def estimates(
        self, data: Data, noise_fraction: float, start: Floats | None = None
    ) -> AchievedSummaries:
        """Those of `criteria.estimates`. `share` sets a least-squares fit's weights."""
        rule, summaries, likelihood = (
            self.rule(len(data.y)),
            self.summary_table(len(data.y)),
            self.data_posterior.likelihood,
        )
        rule = rule if start is None else rule._replace(start=start)
        if len(rule.nodes):
            result = summarise_data_set(likelihood, data, rule, summaries, float(noise_fraction))
        else:  # The quadrature is not even compiled.
            fit, _, achieved = fit_and_summarise(
                likelihood, data, rule.start, summaries, float(noise_fraction)
            )
            result = AchievedSummaries(achieved, np.zeros(0), fit.log_likelihood, 0, 0.0)
        self.data_posterior.model.check()
        return result

    def statistics(self, data: Data, noise_fraction: float, start: Floats) -> list[float]:
        """Those of `criteria.statistics`."""
        if not self.summaries.statistics:
            return []
        data_posterior, p = self.data_posterior, self.data_posterior.p
        fit = data_posterior.least_squares(data, noise_fraction, start)
        f = data_posterior.model.values(data.x, fit.theta[:p, None])[:, 0]
        weights = (data.sqrt_weights / data_posterior.noise.widths(f, noise_fraction)) ** 2
        slopes = self.quantities.tangents(fit.theta[:p])[:, 1:]
        fitted = FittedData(data.x, data.y, weights, fit.noise, slopes, fit.covariance[:p, :p])
        return [row.measure(fitted) for row in self.summaries.statistics]
