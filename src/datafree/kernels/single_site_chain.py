"""The paper's single-site chain (Algorithm 1, Eqs. 14 and 20), with delayed acceptance.

The screen is the data posterior of the model linearised at the nominal fit. That posterior is
Student's t, and follows from sums over the points. So moving one point costs the same whatever
their number.

In most sweeps each component of the state is judged by the screen, and the exact posterior then
accepts or rejects the whole sweep. Sweeps run forwards or backwards at random, which makes them
reversible, so the chain's target is exact (Liu, Monte Carlo Strategies, §9.4.3).

Where the screen is poor, such a chain would stall. So some sweeps are careful: they judge each
component exactly. Burn-in learns the screen's bias and how many careful sweeps are needed; then
both freeze.
"""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import copy, invert
from datafree.kernels.elementary import exp, log
from datafree.kernels.fitting import residual_and_slopes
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

# During burn-in, a careful sweep follows this many rejections in a row.
PATIENCE = 5
# Afterwards a sweep is careful with at least this probability, so that no stall lasts for ever.
LEAST_CAREFUL_PROBABILITY = 0.005
# It tries about this many components at most, so that its cost too is linear in the points.
CAREFUL_COMPONENTS = 40
# The screen's bias is averaged over about this many sweeps.
MEMORY = 100

# A point's terms: e², ln w, then p of row · e, p of ∇ ln w and p² of row · rowᵀ, for row = −∇e.
SQUARES, LOG_WIDTHS, VECTORS = 0, 1, 2


class ChainTarget(NamedTuple):
    """The constants of the paper's weight on data sets (Eq. 14), and the nominal fit."""

    delta: float  # δ of Eq. 19
    power: float  # on the nominal term of Eq. 14
    nominal: Floats  # (p,): β0
    tangents: Floats  # (quantities, 1 + p): each quantity at β0, and its gradient


class ScreenWorkspace(NamedTuple):
    """The arrays that `screening_score` works in and fills, with the bias that it corrects."""

    gram: Floats  # (p, p)
    inverse: Floats
    work: Floats  # (2, p)
    achieved: Floats  # (rows,): as last screened
    below: Floats  # (thresholds,)
    errors: Floats  # (rows,): the standard errors behind `achieved`
    offsets: Floats  # (rows,): by how many of those the exact statistics usually differ


@inlined
def fill_point_terms(
    likelihood: Likelihood,
    y: float,
    model: Floats,
    noise_fraction: float,
    work: Floats,
    terms: Floats,
) -> None:
    """Fill `terms` with what one point adds to the sums that give a linearised data posterior.

    `model` holds f and its gradient in the parameters, at the nominal fit. With the scaled residual
    e = (y − f)/w, the terms are e², ln w, −e ∇e, ∇ ln w and ∇e ∇eᵀ.
    """
    p = likelihood.parameters
    residual, width = residual_and_slopes(likelihood, y, model, noise_fraction, work[0], work[1])
    terms[SQUARES], terms[LOG_WIDTHS] = residual * residual, log(width)
    for j in range(p):
        terms[VECTORS + j], terms[VECTORS + p + j] = work[1, j] * residual, work[0, j]
        for k in range(p):
            terms[VECTORS + (2 + j) * p + k] = work[1, j] * work[1, k]


@inlined
def nominal_log_likelihood(sums: Floats, points: int, log_noise: float) -> float:
    """A data set's log likelihood at the nominal fit, ln p(z | β0, ln σ_d) of Eq. 13."""
    return -sums[LOG_WIDTHS] - points * log_noise - 0.5 * sums[SQUARES] * exp(-2.0 * log_noise)


@inlined
def screening_score(
    sums: Floats,
    points: int,
    target: ChainTarget,
    summaries: SummaryTable,
    t_table: Floats,
    space: ScreenWorkspace,
) -> float:
    """A cheap estimate of how well a data set gives the summaries, from the linearised model.

    It screens a chain's proposals before the exact data posterior is computed. It is the DFI
    paper's log agreement ln F_δ, less `target.power` times the peak log likelihood, and needs only
    the `sums` over points of `fill_point_terms`. It is −∞ where the data cannot be fitted.
    """
    gram, inverse, work, achieved, below, errors, offsets = space
    p = gram.shape[0]
    for j in range(p):
        for k in range(p):
            gram[j, k] = sums[VECTORS + (2 + j) * p + k]
    if not invert(gram, inverse):
        return -np.inf
    # work[0] is the least-squares step from β0, and work[1] the step to the peak.
    squares = sums[SQUARES]
    leaning = 0.0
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
            last = q
            centre = target.tangents[q, 0]
            form = 0.0
            for j in range(p):
                centre += target.tangents[q, 1 + j] * work[1, j]
                for k in range(p):
                    form += target.tangents[q, 1 + j] * inverse[j, k] * target.tangents[q, 1 + k]
            marginal = math.sqrt(noise_squared * form)
        error = math.sqrt(noise_squared / gram[q, q]) if summaries.conditional[row] else marginal
        errors[row] = error
        middle = (0.0 if is_bar(kind) else centre) + offsets[row] * error
        achieved[row] = middle + summaries.multiplier[row] * error
        if has_threshold(kind, summaries.conditional[row]):
            below[threshold] = t_below(t_table, (summaries.published[row] - middle) / error)
            threshold += 1
    return -target.delta * mismatch(summaries, achieved, below) - target.power * peak


@allocation_free
def recompute_sums(
    likelihood: Likelihood,
    state: Floats,
    noise_fraction: float,
    models: Floats,
    work: Floats,
    terms: Floats,
    sums: Floats,
) -> None:
    """Compute from scratch the sums over points that give a data set's linearised data posterior.

    `state` holds the data set, and `models` the output and gradient of the nominal fit at each
    point. `terms` gets each point's share, so that a later move of one point can update the `sums`
    cheaply.
    """
    stride = (state.size - 2) // models.shape[0]
    for j in range(sums.size):
        sums[j] = 0.0
    for i in range(models.shape[0]):
        fill_point_terms(
            likelihood, state[(i + 1) * stride - 1], models[i], noise_fraction, work, terms[i]
        )
        for j in range(sums.size):
            sums[j] += terms[i, j]


class ComponentProposals(NamedTuple):
    """The width of the random walk, and the bounds, for each component of the chain's state.

    The state is one vector: each point's inputs and output, then ln σ_d and the noise fraction.
    """

    widths: Floats  # of the Gaussian proposals; zero for a component that never moves
    low: Floats  # the flat prior's box
    high: Floats


class ChainPath(NamedTuple):
    """The arrays in which the paper's chain records each sweep."""

    states: Floats  # (steps, components)
    log_weight: Floats  # (steps,): ln w_δ of Eq. 14
    achieved: Floats  # (steps, rows)
    moved: Floats  # (steps,): how many components


@kernel
def _exact_score(
    likelihood: Likelihood,
    rule: QuadratureRule,
    summaries: SummaryTable,
    target: ChainTarget,
    state: Floats,
    data: Data,
    achieved: Floats,
) -> float:
    """How well the data set in `state` gives the summaries, by its exact data posterior.

    This is what `screening_score` estimates: ln F_δ, less the power times the peak log likelihood.
    Fills `data` from the state, and `achieved` with its estimates.
    """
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
    proposals: ComponentProposals,
    state: Floats,
    burn_in: int,
    rng: np.random.Generator,
    path: ChainPath,
) -> None:
    """Sample data sets by the DFI paper's Algorithm 1, which changes one number at a time.

    The target (Eq. 14) weights a data set z, with its noise level σ_d, by

        w_δ = F_δ(z) · (p(z | β0, σ_d) / max p(z | β, σ))^power,

    where F_δ (Eq. 19) says how well z gives the summaries. Each step is one Metropolis sweep over
    the components, with delayed acceptance as the module describes.

    Args:
        likelihood: The model, its noise and the prior's bounds.
        rule: The quadrature's nodes, for the exact data posterior.
        summaries: The published estimates.
        target: δ, the power and the nominal fit β0.
        proposals: The width and the bounds for each component.
        state: The first state, which is overwritten.
        burn_in: For how many sweeps the chain adapts.
        rng: The source of random numbers.
        path: The arrays to fill, whose length is the number of sweeps.
    """
    p, inputs, components = likelihood.parameters, summaries.integrands.x.shape[1], state.size
    points = (components - 2) // (inputs + 1)
    count = VECTORS + (2 + p) * p
    rows = summaries.kind.size
    noise_index, fraction_index = components - 2, components - 1
    data = Data(np.zeros((points, inputs)), np.zeros(points), 1.0, np.zeros(0))
    models, terms = np.zeros((points, 1 + p)), np.zeros((points, count))
    new_model, new_terms = np.zeros(1 + p), np.zeros(count)
    sums, new_sums, accepted_state = np.zeros(count), np.zeros(count), np.zeros(components)
    achieved, accepted_estimates, work = np.zeros(rows), np.zeros(rows), np.zeros((2, p))
    space = ScreenWorkspace(
        gram=np.zeros((p, p)),
        inverse=np.zeros((p, p)),
        work=work,
        achieved=np.zeros(rows),
        below=np.zeros(summaries.integrands.threshold.size),
        errors=np.zeros(rows),
        offsets=np.zeros(rows),
    )
    offsets = np.zeros(rows)
    copy(state, accepted_state)
    accepted_score = _exact_score(
        likelihood, rule, summaries, target, state, data, accepted_estimates
    )
    rejections, careful_probability = 0, 1.0

    for step in range(path.log_weight.size):
        copy(accepted_state, state)
        for i in range(points):
            at = state[i * (inputs + 1) :]
            call_model(likelihood.gradient, at, 1, target.nominal, 1, models[i])
        recompute_sums(likelihood, state, state[fraction_index], models, work, terms, sums)
        if step < burn_in:
            careful = rejections >= PATIENCE
            careful_probability += (careful - careful_probability) / min(step + 1, 4 * MEMORY)
        else:
            careful = rng.random() < max(careful_probability, LEAST_CAREFUL_PROBABILITY)
        backwards = rng.random() < 0.5
        passed = 0
        score = first_score = accepted_score
        nominal = first_nominal = target.power * nominal_log_likelihood(
            sums, points, state[noise_index]
        )

        # Turn −1 proposes nothing: it screens the sweep's first state.
        for turn in range(0 if careful else -1, components):
            component = components - 1 - turn if backwards else turn
            if turn < 0:
                component = fraction_index
            old = state[component]
            i = component // (inputs + 1)
            if (
                careful
                and components > CAREFUL_COMPONENTS
                and rng.random() * components > CAREFUL_COMPONENTS
            ):
                continue
            if turn >= 0:
                new = old + proposals.widths[component] * rng.standard_normal()
                if new == old or not proposals.low[component] < new < proposals.high[component]:
                    continue
                state[component] = new
            if component < noise_index:
                first = i * (inputs + 1)
                if component - first < inputs:
                    call_model(likelihood.gradient, state[first:], 1, target.nominal, 1, new_model)
                else:
                    for j in range(1 + p):
                        new_model[j] = models[i, j]
                y, noise_fraction = state[first + inputs], state[fraction_index]
                fill_point_terms(likelihood, y, new_model, noise_fraction, work, new_terms)
                for j in range(count):
                    new_sums[j] = sums[j] + new_terms[j] - terms[i, j]
            elif component == fraction_index and turn >= 0:
                recompute_sums(
                    likelihood, state, state[fraction_index], models, work, terms, new_sums
                )
            else:
                copy(sums, new_sums)

            new_nominal = target.power * nominal_log_likelihood(
                new_sums, points, state[noise_index]
            )
            if component == noise_index:
                new_score = score
            elif careful:
                new_score = _exact_score(likelihood, rule, summaries, target, state, data, achieved)
            else:
                new_score = screening_score(
                    new_sums, points, target, summaries, rule.t_table, space
                )

            if turn < 0:
                score = first_score = new_score
                if step < burn_in:
                    for row in range(rows):
                        miss = (accepted_estimates[row] - space.achieved[row]) / space.errors[row]
                        offsets[row] += (miss if abs(miss) < 1.0 else 0.0) / min(step + 5, MEMORY)
            elif log(rng.random()) < new_score + new_nominal - score - nominal:
                score, nominal, passed = new_score, new_nominal, passed + 1
                copy(new_sums, sums)
                if careful and component != noise_index:
                    copy(achieved, accepted_estimates)
                if component < noise_index:
                    for j in range(1 + p):
                        models[i, j] = new_model[j]
                    for j in range(count):
                        terms[i, j] = new_terms[j]
            else:
                state[component] = old
                if component == fraction_index:
                    recompute_sums(likelihood, state, old, models, work, terms, sums)

        exact = (
            score
            if careful
            else _exact_score(likelihood, rule, summaries, target, state, data, achieved)
        )
        if careful or log(rng.random()) < exact - score - (accepted_score - first_score):
            accepted_score = exact
            rejections = 0
            copy(state, accepted_state)
            if not careful:
                copy(achieved, accepted_estimates)
            path.moved[step] = passed
        else:
            nominal = first_nominal
            rejections += 1
        copy(offsets, space.offsets)
        copy(accepted_state, path.states[step])
        copy(accepted_estimates, path.achieved[step])
        path.log_weight[step] = accepted_score + nominal
