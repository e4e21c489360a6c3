"""The paper's outer chain (Algorithm 1, Eqs. 14 and 20), with delayed acceptance.

Each site is judged by the posterior of the model linearised at the nominal fit. That is Student's
t, and follows from sums over the points, so a site costs the same whatever their number. The exact
posterior then accepts or rejects the whole sweep. Sweeps run forwards or backwards at random, which
makes them reversible, so the chain's target is exact (Liu, Monte Carlo Strategies, §9.4.3).
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.algebra import copy, invert
from datafree.kernels.elementary import exp, log
from datafree.kernels.fitting import point_terms
from datafree.kernels.jit import entry, inlined, kernel
from datafree.kernels.likelihood import Data, Likelihood, call_model
from datafree.kernels.quadrature import Rule
from datafree.kernels.statistics import Probes, has_threshold, is_bar, mismatch, solve
from datafree.kernels.student import t_below


class Target(NamedTuple):
    delta: float  # δ of Eq. 19
    power: float  # on the nominal term of Eq. 14
    nominal: Floats  # (p,): β0
    tangents: Floats  # (quantities, 1 + p): each quantity at β0, and its gradient


class Moves(NamedTuple):
    """The state is one vector: each point's inputs and output, then ln σ_d and the noise share."""

    widths: Floats  # of the Gaussian proposals; zero for a site that never moves
    low: Floats  # the flat prior's box
    high: Floats


class Path(NamedTuple):
    states: Floats  # (steps, sites)
    log_weight: Floats  # (steps,): ln w_δ of Eq. 14
    achieved: Floats  # (steps, rows)
    accepted: Floats  # (sites + 1,): how often each site passed, then how often a sweep did


# A point's terms: e², ln w, then p of row · e, p of ∇ ln w and p² of row · rowᵀ.
SQUARES, LOG_WIDTHS, VECTORS = 0, 1, 2


@inlined
def _terms(
    likelihood: Likelihood, y: float, model: Floats, share: float, work: Floats, terms: Floats
) -> None:
    p = likelihood.parameters
    residual, width = point_terms(likelihood, y, model, share, work[0], work[1])
    terms[SQUARES], terms[LOG_WIDTHS] = residual * residual, log(width)
    for j in range(p):
        terms[VECTORS + j], terms[VECTORS + p + j] = work[1, j] * residual, work[0, j]
        for k in range(p):
            terms[VECTORS + (2 + j) * p + k] = work[1, j] * work[1, k]


@inlined
def _nominal(sums: Floats, points: int, log_noise: float) -> float:
    """ln p(z | β0, ln σ_d), by Eq. 13."""
    return -sums[LOG_WIDTHS] - points * log_noise - 0.5 * sums[SQUARES] * exp(-2.0 * log_noise)


@inlined
def _screen(
    sums: Floats,
    points: int,
    target: Target,
    probes: Probes,
    t_table: Floats,
    gram: Floats,
    inverse: Floats,
    work: Floats,
    achieved: Floats,
    below: Floats,
) -> float:
    """The linearised ln F_δ, less the power times the peak log likelihood."""
    p = gram.shape[0]
    for j in range(p):
        for k in range(p):
            gram[j, k] = sums[VECTORS + (2 + j) * p + k]
    if not invert(gram, inverse):
        return -np.inf
    # work[0] is the least-squares step from β0, and work[1] the step to the peak.
    squares, leaning = sums[SQUARES], 0.0
    for j in range(p):
        work[0, j] = work[1, j] = 0.0
        for k in range(p):
            work[0, j] += inverse[j, k] * sums[VECTORS + k]
            work[1, j] += inverse[j, k] * sums[VECTORS + p + k]
        squares -= work[0, j] * sums[VECTORS + j]
    if not squares > 0.0:
        return -np.inf
    variance = squares / points
    for j in range(p):
        leaning += sums[VECTORS + p + j] * (work[0, j] - 0.5 * variance * work[1, j])
        work[1, j] = work[0, j] - variance * work[1, j]
    peak = -sums[LOG_WIDTHS] - leaning - 0.5 * points * (log(variance) + 1.0)

    threshold, last = 0, -1
    centre = marginal = 0.0
    noise_squared = squares / (points - p)
    for row in range(achieved.size):
        q, kind = probes.quantity[row], probes.kind[row]
        if q != last:
            last, centre, form = q, target.tangents[q, 0], 0.0
            for j in range(p):
                centre += target.tangents[q, 1 + j] * work[1, j]
                for k in range(p):
                    form += target.tangents[q, 1 + j] * inverse[j, k] * target.tangents[q, 1 + k]
            marginal = math.sqrt(noise_squared * form)
        error = math.sqrt(noise_squared / gram[q, q]) if probes.conditional[row] else marginal
        achieved[row] = (0.0 if is_bar(kind) else centre) + probes.multiplier[row] * error
        if has_threshold(kind, probes.conditional[row]):
            below[threshold] = t_below(t_table, (probes.published[row] - centre) / error)
            threshold += 1
    return -target.delta * mismatch(probes, achieved, below) - target.power * peak


@kernel
def _rebuild(
    likelihood: Likelihood,
    state: Floats,
    share: float,
    models: Floats,
    work: Floats,
    terms: Floats,
    sums: Floats,
) -> None:
    """Every point's terms and their sums, afresh."""
    stride = (state.size - 2) // models.shape[0]
    for j in range(sums.size):
        sums[j] = 0.0
    for i in range(models.shape[0]):
        _terms(likelihood, state[(i + 1) * stride - 1], models[i], share, work, terms[i])
        for j in range(sums.size):
            sums[j] += terms[i, j]


@entry
def walk_sites(
    likelihood: Likelihood,
    rule: Rule,
    probes: Probes,
    target: Target,
    moves: Moves,
    state: Floats,
    rng: np.random.Generator,
    path: Path,
) -> None:
    """Fill `path` with one sweep a step, from `state`, which ends as the last."""
    p, inputs, sites = likelihood.parameters, probes.integrands.x.shape[1], state.size
    points, count = (sites - 2) // (inputs + 1), VECTORS + (2 + p) * p
    noise_site, share_site = sites - 2, sites - 1
    data = Data(np.zeros((points, inputs)), np.zeros(points), 1.0)
    models, terms = np.zeros((points, 1 + p)), np.zeros((points, count))
    new_model, new_terms = np.zeros(1 + p), np.zeros(count)
    sums, new_sums, kept = np.zeros(count), np.zeros(count), np.zeros(sites)
    gram, inverse, work = np.zeros((p, p)), np.zeros((p, p)), np.zeros((2, p))
    achieved, kept_achieved = np.zeros(probes.kind.size), np.zeros(probes.kind.size)
    below = np.zeros(probes.integrands.threshold.size)
    kept_correction = kept_weight = -np.inf
    copy(state, kept)

    # Step −1 moves nothing: it scores the starting state.
    for step in range(-1, path.log_weight.size):
        copy(kept, state)
        for i in range(points):
            at = state[i * (inputs + 1) :]
            call_model(likelihood.gradient, at, 1, target.nominal, 1, models[i])
        _rebuild(likelihood, state, state[share_site], models, work, terms, sums)
        screened = nominal = -np.inf
        backwards = rng.random() < 0.5

        # Turn −1 proposes nothing: it scores the sweep's first state.
        for turn in range(-1, sites if step >= 0 else 0):
            site = share_site if turn < 0 else sites - 1 - turn if backwards else turn
            old, i = state[site], site // (inputs + 1)
            if turn >= 0:
                new = old + moves.widths[site] * rng.standard_normal()
                if new == old or not moves.low[site] < new < moves.high[site]:
                    continue
                state[site] = new
            if site < noise_site:
                first = i * (inputs + 1)
                if site - first < inputs:
                    call_model(likelihood.gradient, state[first:], 1, target.nominal, 1, new_model)
                else:
                    for j in range(1 + p):
                        new_model[j] = models[i, j]
                y, share = state[first + inputs], state[share_site]
                _terms(likelihood, y, new_model, share, work, new_terms)
                for j in range(count):
                    new_sums[j] = sums[j] + new_terms[j] - terms[i, j]
            elif site == share_site and turn >= 0:
                _rebuild(likelihood, state, state[share_site], models, work, terms, new_sums)
            else:
                copy(sums, new_sums)

            new_nominal = target.power * _nominal(new_sums, points, state[noise_site])
            new_screened = screened
            if site != noise_site:
                new_screened = _screen(
                    new_sums, points, target, probes, rule.t_table,
                    gram, inverse, work, achieved, below,
                )  # fmt: skip
            if turn < 0 or log(rng.random()) < new_screened + new_nominal - screened - nominal:
                screened, nominal = new_screened, new_nominal
                copy(new_sums, sums)
                path.accepted[site] += turn >= 0
                if site < noise_site:
                    for j in range(1 + p):
                        models[i, j] = new_model[j]
                    for j in range(count):
                        terms[i, j] = new_terms[j]
            else:
                state[site] = old
                if site == share_site:
                    _rebuild(likelihood, state, old, models, work, terms, sums)

        for i in range(points):
            for j in range(inputs):
                data.x[i, j] = state[i * (inputs + 1) + j]
            data.y[i] = state[i * (inputs + 1) + inputs]
        result = solve(likelihood, data, rule, probes, state[share_site])
        exact = -target.delta * mismatch(probes, result.achieved, result.below)
        exact -= target.power * result.peak
        if log(rng.random()) < exact - screened - kept_correction:
            kept_correction, kept_weight = exact - screened, exact + nominal
            copy(state, kept)
            copy(result.achieved, kept_achieved)
            path.accepted[sites] += step >= 0
        if step >= 0:
            copy(kept, path.states[step])
            copy(kept_achieved, path.achieved[step])
            path.log_weight[step] = kept_weight
    copy(kept, state)
