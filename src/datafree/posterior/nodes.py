"""The quasi-random nodes of the inner posterior, and how far to bend them."""

from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, stdtr, stdtrit
from scipy.stats import qmc

from datafree.arrays import Floats
from datafree.kernels.likelihood import BLOCK, Data
from datafree.kernels.quadrature import Rule
from datafree.models.compiled import Model
from datafree.posterior.inner import Cloud, Inner, t_log_density
from datafree.randomness import stream

# What the integrals are for: the parameters' tail probabilities alone, or their moments too, or
# predictions at a table's rows.
Aim = Literal["tails", "moments", "table"]

# The least and the most nodes. They double until their weights are within ACCURACY of Student's.
NODES = {"tails": (256, 8192), "moments": (2048, 8192), "table": (1024, 2048)}
COSTLY_NODES = (512, 512)
ACCURACY = 0.012
TABLE_SIZE = 4097
# A bend must gain this much in log overlap, or the coordinate stays straight, which costs less.
WORTHWHILE = 2e-4


def proposal_freedom(freedom: int) -> float:
    """Tails two degrees heavier than the posterior's keep the weights of a variance bounded."""
    return float(np.clip(freedom - 2, 1, 4))


@cache
def standard_nodes(coordinates: int, freedom: float, count: int) -> Floats:
    """(coordinates, count): Sobol points through a multivariate t's conditional quantiles."""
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


def make_rule(start: Floats, freedom: int, aim: Aim, model: Model) -> Rule:
    """For a posterior with `freedom` degrees of freedom."""
    heavier, nodes = proposal_freedom(freedom), NODES[aim]
    if aim == "tails":
        # Their errors come from far out, and grow with few points or many parameters.
        heavier = float(np.clip(freedom / 4, 0.5, 2))
        nodes = nodes if freedom >= 6 and len(start) <= 2 else NODES["moments"]
    if model.is_costly:
        nodes = COSTLY_NODES
    blocked, log_volumes = _blocks(len(start), heavier, nodes[1])
    student = t_log_density(standard_nodes(len(start), heavier, nodes[1]), freedom)
    u = np.linspace(-1, 1, TABLE_SIZE)
    with np.errstate(divide="ignore"):
        table = stdtr(freedom, u / (1 - np.abs(u)))
    weights = np.exp(student.reshape(-1, BLOCK) + log_volumes)
    return Rule(blocked, log_volumes, weights, table, start, 0 * start, nodes[0] // BLOCK, ACCURACY)


def bent(inner: Inner, examples: list[Data]) -> Inner:
    """With the bend at which the nodes best overlap the posteriors of these data sets.

    The overlap is Bhattacharyya's, unnormalised, so a bend that cuts off a tail loses by it.
    """
    peaks = [(data, peak) for data in examples if np.isfinite((peak := inner.peak(data)).peak)]
    if not peaks:
        return inner
    p, size = inner.unbound.parameters, len(inner.rule.start)
    standard = inner.rule.nodes[:4].transpose(1, 0, 2).reshape(size, -1)
    # The part of each node's weight that the posterior does not change.
    log_student, log_volumes = (
        np.log(inner.rule.student[:4].ravel() + 1e-300),
        inner.rule.log_volumes[:4].ravel(),
    )
    errors = np.sqrt(np.diag(peaks[0][1].covariance))

    def bend(scaled: Floats) -> Floats:
        return np.append(scaled, np.zeros(size - p)) / errors

    def loss(scaled: Floats) -> float:
        total = 0.0
        for data, peak in peaks:
            theta, log_jacobian = Cloud(peak, bend(scaled)).place(standard)
            log_weights = inner.misfit(data, theta)[2] + log_jacobian + log_volumes
            total -= max(float(logsumexp((log_weights + log_student) / 2)), -1e100)
        return total / len(peaks)

    scaled, best = np.zeros(p), loss(np.zeros(p))
    if inner.model.cost_s * len(examples[0].y) < 1e-4:
        options = {"xtol": 0.02, "ftol": 1e-5 / abs(best), "maxfev": 60 * p}
        found = minimize(loss, scaled, method="Powell", options=options)
        if found.fun < best - WORTHWHILE:
            scaled, best = np.atleast_1d(found.x), found.fun
    for j in np.argsort(np.abs(scaled)):
        straighter = np.where(np.arange(p) == j, 0.0, scaled)
        if scaled[j] and loss(straighter) < best + WORTHWHILE:
            scaled = straighter
    return replace(inner, rule=inner.rule._replace(bend=bend(scaled)))


def shared_nodes(inner: Inner, pooled: Data, count: int) -> tuple[Floats, Floats]:
    """Nodes that follow the ridge of these pooled data sets, and the log volume of each."""
    standard = standard_nodes(len(inner.rule.start), inner.freedom, count)
    suited = inner.suited_to([pooled], stream(0, "nodes"))
    theta, log_jacobian = suited.place(pooled, inner.peak(pooled), standard)
    inside = inner.inside(theta) & np.isfinite(log_jacobian)
    return theta[:, inside].copy(), (log_jacobian - t_log_density(standard, inner.freedom))[inside]
