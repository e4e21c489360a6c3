"""The summaries that would have been published from a data set, and the quadrature that they need.

A least-squares summary needs only the data set's fit. A posterior's mean, sd or quantile needs an
integral over the data posterior, which `kernels.quadrature` takes on the nodes that are built here.
"""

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
from datafree.kernels.fitting import Fit, best_fit
from datafree.kernels.likelihood import BLOCK, Data
from datafree.kernels.quadrature import Integrands, QuadratureRule
from datafree.kernels.summary_statistics import (
    AchievedSummaries,
    SummaryTable,
    summarise_data_set,
    summarise_fit,
)
from datafree.support.arrays import Floats

# What the integrals are for: the parameters' tail probabilities alone, or their moments too, or
# predictions at a table's rows.
Purpose = Literal["tails", "moments", "table"]


@dataclass(frozen=True)
class QuadratureSettings:
    """The constants of quadrature over a data posterior."""

    # The least and the most nodes for each `Purpose`. Moments need more than tail probabilities,
    # and each node of a table costs a prediction at every row.
    tail_nodes: tuple[int, int] = (256, 8192)
    moment_nodes: tuple[int, int] = (2048, 8192)
    table_nodes: tuple[int, int] = (1024, 2048)
    costly_nodes: tuple[int, int] = (512, 512)  # all that a slow model can afford
    accuracy: float = 0.012  # the nodes double until the error that their weights imply is this
    t_table_size: int = 4097  # values of Student's distribution function, for kernels to look up
    # A curvature of less than this over one standard error stays straight, which costs less.
    least_curvature: float = 0.005
    curvature_step: float = 0.02  # of the second differences that measure it, in standard errors


QUADRATURE = QuadratureSettings()


@cache
def standard_nodes(coordinates: int, freedom: float, size: int) -> Floats:
    """Quasi-random nodes of the standard multivariate t distribution, (coordinates, size).

    They are Sobol points, passed through the t's conditional quantiles one coordinate at a time.
    """
    from scipy.stats import qmc

    uniform = qmc.Sobol(coordinates, rng=0).random(size).T
    nodes, squares = np.empty((coordinates, size)), np.zeros(size)
    for j in range(coordinates):
        nodes[j] = stdtrit(freedom + j, uniform[j]) * np.sqrt((freedom + squares) / (freedom + j))
        squares += nodes[j] ** 2
    return nodes


@cache
def _blocked_nodes(coordinates: int, freedom: float, size: int) -> tuple[Floats, Floats]:
    """Quasi-random quadrature nodes of a standard t, in blocks for the kernels, with log volumes.

    A volume is 1 / the density. The shapes are (blocks, coordinates, BLOCK) and (blocks, BLOCK).
    """
    nodes = standard_nodes(coordinates, freedom, size)
    blocked = nodes.reshape(coordinates, -1, BLOCK).transpose(1, 0, 2).copy()
    return blocked, -t_log_density(nodes, freedom).reshape(-1, BLOCK)


def make_rule(data_posterior: DataPosterior, freedom: int, purpose: Purpose) -> QuadratureRule:
    """Build the quadrature rule that serves the posteriors of all data sets of one sample size.

    The rule is importance sampling on fixed nodes zₖ of a t distribution q with heavier tails:

        E[g] ≈ Σ wₖ g(θₖ) / Σ wₖ,    wₖ = p(θₖ | data) |∂θ/∂z| / q(zₖ),    θₖ = θ(zₖ)

    Args:
        data_posterior: The model, its noise and the curvature of its ridge.
        freedom: The posterior's degrees of freedom, N − p.
        purpose: What the integrals are for, which sets the number of nodes and their tails.
    """
    start, heavier = data_posterior.start, proposal_freedom(freedom)
    least, most = QUADRATURE.table_nodes if purpose == "table" else QUADRATURE.moment_nodes
    if purpose == "tails":
        # Their errors come from far out, and grow with few points or many parameters.
        heavier = float(np.clip(freedom / 4, 0.5, 2))
        if freedom >= 6 and len(start) <= 2:
            least, most = QUADRATURE.tail_nodes
    if data_posterior.model.is_costly:
        least, most = QUADRATURE.costly_nodes
    blocked, log_volumes = _blocked_nodes(len(start), heavier, most)
    student = t_log_density(standard_nodes(len(start), heavier, most), freedom)
    u = np.linspace(-1, 1, QUADRATURE.t_table_size)
    with np.errstate(divide="ignore"):
        t_table = stdtr(freedom, u / (1 - np.abs(u)))
    return QuadratureRule(
        nodes=blocked,
        log_volumes=log_volumes,
        student=np.exp(student.reshape(-1, BLOCK) + log_volumes),
        t_table=t_table,
        start=start,
        bend=data_posterior.curvature.sizes,
        origin=data_posterior.curvature.origin,
        least_blocks=least // BLOCK,
        accuracy=QUADRATURE.accuracy,
    )


def _estimate_curvature(data_posterior: DataPosterior, data: Data, peak: Fit) -> Floats:
    """Estimate how a data posterior's ridge bends, so that quadrature nodes can follow it.

    The result is a curvature κ for each coordinate. It solves f″[u, u] + Σⱼ κⱼ uⱼ² ∂ⱼf = 0 by least
    squares, over the data's inputs and over small steps u from the peak. The noise fraction's
    coordinate stays straight.
    """
    p, lower = data_posterior.p, peak.cholesky[: data_posterior.p, : data_posterior.p]
    x, centre = data.x[thinned(len(data.x), 64)], peak.theta[:p, None]
    steps = QUADRATURE.curvature_step * lower @ standard_nodes(p, 30.0, 64)
    terms = data_posterior.model.gradient(x, centre[:, 0])
    widths = data_posterior.noise.widths(terms[:, :1], data_posterior.noise_fractions(peak.theta))
    ahead, behind = (data_posterior.model.values(x, centre + sign * steps) for sign in (1, -1))
    curvatures = (ahead + behind - 2 * terms[:, :1]) / widths
    errors = np.linalg.norm(lower, axis=1)
    effects = ((terms[:, 1:] / widths)[:, None] * steps.T**2 / errors).reshape(-1, p)
    scaled = np.linalg.lstsq(effects, -np.nan_to_num(curvatures).ravel())[0]
    sizes = np.where(np.abs(scaled) < QUADRATURE.least_curvature, 0.0, scaled) / errors
    return np.append(sizes, np.zeros(len(peak.theta) - p))


def with_curvature(data_posterior: DataPosterior, example: Data) -> DataPosterior:
    """Return a copy of a data posterior whose quadrature nodes bend to follow its curved ridge.

    The curvature is estimated on the data set `example`, and several fractions of it are tried.
    Each is scored by Bhattacharyya's overlap of the bent Student's t with the posterior. That is
    unnormalised, so a curvature that cuts off a tail loses.
    """
    peak, freedom = data_posterior.peak(example), data_posterior.proposal_freedom(example)
    if np.isnan(peak.log_likelihood):
        return data_posterior
    standard = standard_nodes(len(data_posterior.start), freedom, 1024)
    student = t_log_density(standard, len(example.y) - data_posterior.p)
    known = student / 2 - t_log_density(standard, freedom)

    def log_overlap(curvature: Curvature) -> float:
        """Score how well a Student's t that is bent by this curvature covers the data posterior.

        The score is Bhattacharyya's overlap ln ∫ √(Student's t · posterior), and higher is better.
        """
        theta, log_jacobian = curved_nodes(peak, curvature, standard)
        return log_mean(known + (data_posterior.misfit(example, theta)[2] + log_jacobian) / 2)

    sizes = _estimate_curvature(data_posterior, example, peak)
    trials = (Curvature(part * sizes, peak.theta) for part in (0.0, 0.5, 0.75, 1.0))
    return replace(data_posterior, curvature=max(trials, key=log_overlap))


def shared_nodes(data_posterior: DataPosterior, pooled: Data, size: int) -> tuple[Floats, Floats]:
    """Build one set of quadrature nodes for many data sets, along the ridge of their `pooled` fit.

    Returns:
        Those of `size` nodes that lie within the prior's box (coordinates, nodes), and the log
        volume that each stands for.
    """
    freedom = data_posterior.proposal_freedom(pooled)
    standard = standard_nodes(len(data_posterior.start), freedom, size)
    peak = data_posterior.peak(pooled)
    theta, log_jacobian = data_posterior.parameters_at(pooled, peak, standard)
    inside = data_posterior.inside(theta) & np.isfinite(log_jacobian)
    return theta[:, inside].copy(), (log_jacobian - t_log_density(standard, freedom))[inside]


# The divergence of the paper's Eq. 19 for a normal posterior's 5% and 95% quantiles is, to second
# order, SPREAD_PENALTY · ln²(ratio of widths) + SHIFT_PENALTY · (shift in standard errors)².
SPREAD_PENALTY = 0.64
SHIFT_PENALTY = 0.213


@dataclass(frozen=True)
class SummaryCalculator:
    """Computes the summaries that would have been published from a hypothetical data set.

    The arrays that the kernels need depend on the sample size, and are built once for each.
    """

    data_posterior: DataPosterior
    quantities: Quantities
    summaries: PublishedSummaries
    errors: Floats  # (quantities,): typical standard errors
    tails_only: bool = False  # whether only the probabilities below the quantiles must be right
    rules: dict[int, QuadratureRule] = field(default_factory=dict, init=False, repr=False)
    _tables: dict[int, SummaryTable] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, object]:
        """Pickle without the summary tables, whose function addresses belong to one process."""
        return self.__dict__ | {"_tables": {}}

    def rule(self, points: int) -> QuadratureRule:
        """The quadrature nodes that integrate a data posterior, for its means, sds and quantiles.

        The posterior's tails depend on the data set's number of `points`, so each has its own rule.
        """
        if points not in self.rules:
            self.rules[points] = self._make_rule(points)
        return self.rules[points]

    def _make_rule(self, points: int) -> QuadratureRule:
        """Build a quadrature rule over the posterior of a data set that has so many `points`.

        It is the cheapest rule that can compute the kinds of estimate that were published. It has
        no nodes if a least-squares fit gives them all.
        """
        data_posterior = self.data_posterior
        if not self.summaries.are_of_posterior and not self.tails_only:
            return QuadratureRule(
                nodes=np.zeros((0, 0, 0)),
                log_volumes=np.zeros((0, 0)),
                student=np.zeros((0, 0)),
                t_table=np.zeros(0),
                start=data_posterior.start,
                bend=data_posterior.curvature.sizes,
                origin=data_posterior.curvature.origin,
                least_blocks=0,
                accuracy=0.0,
            )

        freedom = points - data_posterior.p
        if len(self.quantities.x):
            return make_rule(data_posterior, freedom, "table")
        tails = self.tails_only and not self.summary_table(points).penalty.any()
        return make_rule(data_posterior, freedom, "tails" if tails else "moments")

    def summary_table(self, points: int) -> SummaryTable:
        """The published estimates as the kernels' arrays, for a data set with so many `points`."""
        if points not in self._tables:
            self._tables[points] = self._make_summary_table(points)
        return self._tables[points]

    def _make_summary_table(self, points: int) -> SummaryTable:
        """Arrange the published estimates in arrays, for kernels to compare a data set with them.

        Each estimate gets the weight that its squared miss has in the DFI paper's measure of
        mismatch.
        """
        rows, quantities = self.summaries.estimates, self.quantities
        thresholds = [row for row in rows if isinstance(row, Quantile) and not row.conditional]
        # In the paper, a quantity's quantiles and the nominal term are all that hold its centre.
        held = {row.quantity for row in thresholds}

        def penalty(row: Estimate) -> float:
            """The weight of an estimate's squared miss, when a data set is scored against it.

            The score is the DFI paper's measure of mismatch with the published summaries.
            """
            if row.is_bar:
                return SPREAD_PENALTY
            if row.conditional:
                own = [k.published for k in rows if k.quantity == row.quantity and not k.is_bar]
                return 2 * SPREAD_PENALTY / np.ptp(own) ** 2
            return 0.0 if row.quantity in held else SHIFT_PENALTY / self.errors[row.quantity] ** 2

        def column(name: str, kind: type, of: list[Any] = rows) -> np.ndarray:
            """The attribute `name` of each estimate, as an array of that `kind`."""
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
        """Compute the values, bars and quantiles that would have been published from a data set.

        Args:
            data: The data set.
            noise_fraction: The noise fraction that sets a least-squares fit's weights.
            start: The coordinates at which the fit begins, if not the data posterior's own.
        """
        rule, table = self.rule(len(data.y)), self.summary_table(len(data.y))
        likelihood, noise_fraction = self.data_posterior.likelihood, float(noise_fraction)
        rule = rule if start is None else rule._replace(start=start)
        if len(rule.nodes):
            result = summarise_data_set(likelihood, data, rule, table, noise_fraction)
        else:  # The quadrature is not even compiled.
            fit = best_fit(likelihood, data, rule.start, noise_fraction)
            achieved = summarise_fit(likelihood, fit, table)[1]
            result = AchievedSummaries(achieved, np.zeros(0), fit.log_likelihood, 0, 0.0)
        self.data_posterior.model.check()
        return result

    def statistics(self, data: Data, noise_fraction: float, start: Floats) -> list[float]:
        """Compute the statistics, such as R², that would have been published from a data set.

        They come from its least-squares fit, which begins at `start` and has the weights of
        `noise_fraction`.
        """
        if not self.summaries.statistics:
            return []
        data_posterior, p = self.data_posterior, self.data_posterior.p
        fit = data_posterior.least_squares(data, noise_fraction, start)
        f = data_posterior.model.values(data.x, fit.theta[:p, None])[:, 0]
        weights = (data.sqrt_weights / data_posterior.noise.widths(f, noise_fraction)) ** 2
        slopes = self.quantities.tangents(fit.theta[:p])[:, 1:]
        fitted = FittedData(data.x, data.y, weights, fit.noise, slopes, fit.covariance[:p, :p])
        return [row.measure(fitted) for row in self.summaries.statistics]
