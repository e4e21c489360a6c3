"""The paper's outer chain (Algorithm 1, Eqs. 14 and 20), with delayed acceptance.

That posterior is Student's t, and follows from sums over the points. So moving one point costs the
same whatever their number.

In most sweeps each site is judged by `screen`, and the exact posterior then accepts or
rejects the whole sweep. Sweeps run forwards or backwards at random, which makes them reversible, so
the chain's target is exact (Liu, Monte Carlo Strategies, §9.4.3).

Where the screen is poor, such a chain would stall. So some sweeps are careful: they judge each site
exactly. Burn-in learns the screen's bias and how many careful sweeps are needed; then both freeze.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, invert
from datafree.kernels.elementary import exp, log
from datafree.kernels.fitting import point_terms
from datafree.kernels.jit import allocation_free, entry, inlined, kernel
from datafree.kernels.likelihood import Data, Likelihood, call_model
from datafree.kernels.quadrature import QuadratureRule, t_below
from datafree.kernels.summary_statistics import (
    SummaryTable,
    has_threshold,
    is_bar,
    mismatch,
    summarise_data_set,
)
from datafree.support.arrays import Floats


class ChainTarget(NamedTuple):
    delta: float  # δ of Eq. 19
    power: float  # on the nominal term of Eq. 14
    nominal: Floats  # (p,): β0
    tangents: Floats  # (quantities, 1 + p): each quantity at β0, and its gradient


class Workspace(NamedTuple):
    gram: Floats  # (p, p)
    inverse: Floats
    work: Floats  # (2, p)
    achieved: Floats  # (rows,): as last screened
    below: Floats  # (thresholds,)
    errors: Floats  # (rows,): the standard errors behind `achieved`
    offsets: Floats  # (rows,): by how many of those the exact statistics usually differ


# A point's terms: e², ln w, then p of row · e, p of ∇ ln w and p² of row · rowᵀ.
SQUARES, LOG_WIDTHS, VECTORS = 0, 1, 2


@inlined
def point_sums(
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
def nominal_term(sums: Floats, points: int, log_noise: float) -> float:
    """ln p(z | β0, ln σ_d), by Eq. 13."""
    return -sums[LOG_WIDTHS] - points * log_noise - 0.5 * sums[SQUARES] * exp(-2.0 * log_noise)


@inlined
def screen(
    sums: Floats,
    points: int,
    target: ChainTarget,
    summaries: SummaryTable,
    t_table: Floats,
    space: Workspace,
) -> float:
    """The linearised ln F_δ, less the power times the peak log likelihood."""
    gram, inverse, work, achieved, below, errors, offsets = space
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
        q, kind = summaries.quantity[row], summaries.kind[row]
        if q != last:
            last, centre, form = q, target.tangents[q, 0], 0.0
            for j in range(p):
                centre += target.tangents[q, 1 + j] * work[1, j]
                for k in range(p):
                    form += target.tangents[q, 1 + j] * inverse[j, k] * target.tangents[q, 1 + k]
            marginal = math.sqrt(noise_squared * form)
        error = math.sqrt(noise_squared / gram[q, q]) if summaries.conditional[row] else marginal
        errors[row], middle = error, (0.0 if is_bar(kind) else centre) + offsets[row] * error
        achieved[row] = middle + summaries.multiplier[row] * error
        if has_threshold(kind, summaries.conditional[row]):
            below[threshold] = t_below(t_table, (summaries.published[row] - middle) / error)
            threshold += 1
    return -target.delta * mismatch(summaries, achieved, below) - target.power * peak


@allocation_free
def rebuild(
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
        point_sums(likelihood, state[(i + 1) * stride - 1], models[i], share, work, terms[i])
        for j in range(sums.size):
            sums[j] += terms[i, j]


# During burn-in, a careful sweep follows this many rejections in a row.
PATIENCE = 5
LEAST_CAREFUL_SHARE = 0.005
# It tries about this many sites at most, so that its cost too is linear in the points.
CAREFUL_SITES = 40
# The screen's bias is averaged over about this many sweeps.
MEMORY = 100


class ComponentProposals(NamedTuple):
    """The state is one vector: each point's inputs and output, then ln σ_d and the noise share."""

    widths: Floats  # of the Gaussian proposals; zero for a site that never moves
    low: Floats  # the flat prior's box
    high: Floats


class ChainPath(NamedTuple):
    states: Floats  # (steps, sites)
    log_weight: Floats  # (steps,): ln w_δ of Eq. 14
    achieved: Floats  # (steps, rows)
    moved: Floats  # (steps,): how many sites


@kernel
def _exact(
    likelihood: Likelihood,
    rule: QuadratureRule,
    summaries: SummaryTable,
    target: ChainTarget,
    state: Floats,
    data: Data,
    achieved: Floats,
) -> float:
    """What `screen` stands in for. Fills `data` and `achieved`."""
    points, inputs = data.x.shape
    for i in range(points):
        for j in range(inputs):
            data.x[i, j] = state[i * (inputs + 1) + j]
        data.y[i] = state[i * (inputs + 1) + inputs]
    result = summarise_data_set(likelihood, data, rule, summaries, state[-1])
    copy(result.achieved, achieved)
    value = -target.delta * mismatch(summaries, result.achieved, result.below)
    value -= target.power * result.log_likelihood
    return value if value < np.inf else -np.inf


@entry
def run_single_site_chain(
    likelihood: Likelihood,
    rule: QuadratureRule,
    summaries: SummaryTable,
    target: ChainTarget,
    moves: ComponentProposals,
    state: Floats,
    burn_in: int,
    rng: np.random.Generator,
    path: ChainPath,
) -> None:
    """Fill `path` with one sweep a step, from `state`."""
    p, inputs, sites = likelihood.parameters, summaries.integrands.x.shape[1], state.size
    points, count, rows = (sites - 2) // (inputs + 1), VECTORS + (2 + p) * p, summaries.kind.size
    noise_site, share_site = sites - 2, sites - 1
    data = Data(np.zeros((points, inputs)), np.zeros(points), 1.0, np.zeros(0))
    models, terms = np.zeros((points, 1 + p)), np.zeros((points, count))
    new_model, new_terms = np.zeros(1 + p), np.zeros(count)
    sums, new_sums, kept = np.zeros(count), np.zeros(count), np.zeros(sites)
    achieved, kept_achieved, work = np.zeros(rows), np.zeros(rows), np.zeros((2, p))
    space = Workspace(
        np.zeros((p, p)), np.zeros((p, p)), work, np.zeros(rows),
        np.zeros(summaries.integrands.threshold.size), np.zeros(rows), np.zeros(rows),
    )  # fmt: skip
    offsets = np.zeros(rows)
    copy(state, kept)
    kept_exact = _exact(likelihood, rule, summaries, target, state, data, kept_achieved)
    rejections, careful_share = 0, 1.0

    for step in range(path.log_weight.size):
        copy(kept, state)
        for i in range(points):
            at = state[i * (inputs + 1) :]
            call_model(likelihood.gradient, at, 1, target.nominal, 1, models[i])
        rebuild(likelihood, state, state[share_site], models, work, terms, sums)
        if step < burn_in:
            careful = rejections >= PATIENCE
            careful_share += (careful - careful_share) / min(step + 1, 4 * MEMORY)
        else:
            careful = rng.random() < max(careful_share, LEAST_CAREFUL_SHARE)
        backwards, passed = rng.random() < 0.5, 0
        score = first_score = kept_exact
        nominal = first_nominal = target.power * nominal_term(sums, points, state[noise_site])

        # Turn −1 proposes nothing: it screens the sweep's first state.
        for turn in range(0 if careful else -1, sites):
            site = share_site if turn < 0 else sites - 1 - turn if backwards else turn
            old, i = state[site], site // (inputs + 1)
            if careful and sites > CAREFUL_SITES and rng.random() * sites > CAREFUL_SITES:
                continue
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
                point_sums(likelihood, y, new_model, share, work, new_terms)
                for j in range(count):
                    new_sums[j] = sums[j] + new_terms[j] - terms[i, j]
            elif site == share_site and turn >= 0:
                rebuild(likelihood, state, state[share_site], models, work, terms, new_sums)
            else:
                copy(sums, new_sums)

            new_nominal = target.power * nominal_term(new_sums, points, state[noise_site])
            if site == noise_site:
                new_score = score
            elif careful:
                new_score = _exact(likelihood, rule, summaries, target, state, data, achieved)
            else:
                new_score = screen(new_sums, points, target, summaries, rule.t_table, space)

            if turn < 0:
                score = first_score = new_score
                for row in range(rows if step < burn_in else 0):
                    miss = (kept_achieved[row] - space.achieved[row]) / space.errors[row]
                    offsets[row] += (miss if abs(miss) < 1.0 else 0.0) / min(step + 5, MEMORY)
            elif log(rng.random()) < new_score + new_nominal - score - nominal:
                score, nominal, passed = new_score, new_nominal, passed + 1
                copy(new_sums, sums)
                if careful and site != noise_site:
                    copy(achieved, kept_achieved)
                if site < noise_site:
                    for j in range(1 + p):
                        models[i, j] = new_model[j]
                    for j in range(count):
                        terms[i, j] = new_terms[j]
            else:
                state[site] = old
                if site == share_site:
                    rebuild(likelihood, state, old, models, work, terms, sums)

        exact = (
            score if careful else _exact(likelihood, rule, summaries, target, state, data, achieved)
        )
        if careful or log(rng.random()) < exact - score - (kept_exact - first_score):
            kept_exact, rejections = exact, 0
            copy(state, kept)
            if not careful:
                copy(achieved, kept_achieved)
            path.moved[step] = passed
        else:
            nominal, rejections = first_nominal, rejections + 1
        copy(offsets, space.offsets)
        copy(kept, path.states[step])
        copy(kept_achieved, path.achieved[step])
        path.log_weight[step] = kept_exact + nominal
