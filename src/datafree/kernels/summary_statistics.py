"""What would have been published from a data set, and how well that agrees (Eqs. 16-19)."""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.elementary import log, square
from datafree.kernels.fitting import Fit, best_fit
from datafree.kernels.jit import entry, inlined, kernel, short_loops
from datafree.kernels.likelihood import Data, Likelihood, call_model
from datafree.kernels.quadrature import (
    AS_IS,
    EXPONENTIAL,
    Integrands,
    QuadratureRule,
    integrate,
    linked,
    t_quantile,
)
from datafree.support.arrays import Flags, Floats, Ints

# The first two are of a least-squares fit, the others of the posterior.
FIT_VALUE, FIT_BAR, MEAN, SD, QUANTILE = range(5)


class SummaryTable(NamedTuple):
    """The published estimates, one a row. A quantity's quantiles are together, in rising order."""

    integrands: Integrands  # a threshold for each QUANTILE row that is not conditional
    quantity: Ints
    kind: Ints
    conditional: Flags  # whether the other parameters were held fixed
    published: Floats
    multiplier: Floats  # for a linear model, the row is its centre (if any) + this · its error
    level: Floats  # of a quantile
    penalty: Floats  # −ln F_δ gains δ · penalty · miss², for a row with no threshold


class AchievedSummaries(NamedTuple):
    """The estimates that would have been published from one data set."""

    achieved: Floats  # (rows,)
    below: Floats  # (thresholds,): the posterior probability below each published quantile
    log_likelihood: float  # the highest log likelihood; NaN if the data cannot be fitted
    nodes: int
    effective_nodes: float


@inlined
def is_bar(kind: int) -> bool:
    """Whether a published estimate of this kind is a bar: a fit's error bar or a posterior sd."""
    return kind in (FIT_BAR, SD)


@inlined
def has_threshold(kind: int, conditional: bool) -> bool:
    """Whether a published estimate is a quantile of a marginal posterior.

    A data set is judged against such a one by its posterior probability below the published value.
    """
    return kind == QUANTILE and not conditional


@kernel
def _linearise(likelihood: Likelihood, integrands: Integrands, fit: Fit) -> Floats:
    """Each quantity's value at a fit, and its standard error by the delta method.

    The result is (2, quantities), with the values first.
    """
    short_loops()
    p, derived, x = likelihood.parameters, integrands.derived.shape[0], integrands.x
    predictions = derived + x.shape[0]
    result, model = np.zeros((2, p + predictions)), np.zeros((predictions, 1 + p))
    for j in range(p):
        result[0, j], result[1, j] = fit.theta[j], math.sqrt(fit.covariance[j, j])
    for k in range(derived):
        call_model(integrands.derived[k, 1], x, 1, fit.theta, 1, model[k])
    if x.shape[0]:
        call_model(likelihood.gradient, x, x.shape[0], fit.theta, 1, model[derived])
    for i in range(predictions):
        variance = 0.0
        for j in range(p):
            part = 0.0
            for k in range(p):
                part += model[i, 1 + k] * fit.cholesky[k, j]
            variance += part * part
        link = AS_IS if i < derived else integrands.link
        value = linked(link, model[i, 0])
        slope = 1.0 if link == AS_IS else value if link == EXPONENTIAL else 1.0 / model[i, 0]
        result[0, p + i], result[1, p + i] = value, slope * math.sqrt(variance)
    return result


@entry
def summarise_fit(
    likelihood: Likelihood, fit: Fit, summaries: SummaryTable
) -> tuple[Floats, Floats]:
    """Compute from a fit alone the values and bars that it would have reported.

    Returns each quantity's value and standard error (2, quantities), and the counterpart of each
    published estimate in `summaries`.
    """
    short_loops()
    achieved = np.zeros(summaries.kind.size)
    linear = _linearise(likelihood, summaries.integrands, fit)
    for k in range(achieved.size):
        q = summaries.quantity[k]
        error = fit.conditional_errors[q] if summaries.conditional[k] else linear[1, q]
        achieved[k] = summaries.multiplier[k] * error if is_bar(summaries.kind[k]) else linear[0, q]
    return linear, achieved


@entry
def summarise_data_set(
    likelihood: Likelihood,
    data: Data,
    rule: QuadratureRule,
    summaries: SummaryTable,
    noise_fraction: float,
) -> AchievedSummaries:
    """Compute every estimate that would have been published from one data set.

    Those of a posterior come from quadrature, and the others from a least-squares fit whose weights
    `noise_fraction` sets.
    """
    rows, integrands = summaries.kind.size, summaries.integrands
    achieved, below = np.zeros(rows), np.zeros(integrands.threshold.size)
    needs_fit = needs_posterior = False
    for kind in summaries.kind:
        needs_fit, needs_posterior = needs_fit or kind < MEAN, needs_posterior or kind >= MEAN

    # First the least-squares fit, if a row needs it, and then the posterior's peak.
    for is_peak in (False, True):
        if not (is_peak or needs_fit):
            continue
        peak = best_fit(likelihood, data, rule.start, np.nan if is_peak else noise_fraction)
        linear, of_fit = summarise_fit(likelihood, peak, summaries)
        if math.isnan(peak.log_likelihood):
            return AchievedSummaries(achieved, below, np.nan, 0, 0.0)
        achieved = achieved if is_peak else of_fit
    if not needs_posterior:
        return AchievedSummaries(achieved, below, peak.log_likelihood, 0, 0.0)

    integrals = integrate(likelihood, data, rule, peak, integrands, linear[0])
    threshold = 0
    for k in range(rows):
        q, kind = summaries.quantity[k], summaries.kind[k]
        if has_threshold(kind, summaries.conditional[k]):
            # The published quantile, moved by how far the probability below it is off.
            miss = t_quantile(rule.t_table, integrals.below[threshold]) - summaries.multiplier[k]
            achieved[k] = summaries.published[k] - linear[1, q] * miss
            threshold += 1
        elif kind >= MEAN and summaries.conditional[k]:
            # A slice through the ridge is short, so the model is linear along it.
            centre = integrals.mean[q] if kind == QUANTILE else 0.0
            achieved[k] = centre + summaries.multiplier[k] * peak.conditional_errors[q]
        elif kind >= MEAN:
            achieved[k] = integrals.mean[q] if kind == MEAN else integrals.sd[q]
    log_likelihood = peak.log_likelihood if integrals.effective_nodes > 0.0 else np.nan
    return AchievedSummaries(
        achieved, integrals.below, log_likelihood, integrals.nodes, integrals.effective_nodes
    )


@inlined
def _entropy_term(probability: float, wanted: float) -> float:
    """One interval's term p ln(p / wanted) of a Kullback-Leibler divergence; 0 at p = 0."""
    return probability * log(probability / wanted) if probability > 0.0 else 0.0


@inlined
def mismatch(summaries: SummaryTable, achieved: Floats, below: Floats) -> float:
    """How far a data set's estimates are from the published ones: the DFI paper's −ln F_δ / δ.

    Marginal quantiles add a Kullback-Leibler divergence (Eq. 19) between the probabilities that the
    data posterior and the publication give to the intervals between them. Each other estimate adds
    its `penalty` times its squared miss, which for a bar is in the logarithm.
    """
    total = last_below = last_level = 0.0
    threshold = 0
    owners = summaries.integrands.quantity
    for k in range(achieved.size):
        if has_threshold(summaries.kind[k], summaries.conditional[k]):
            total += _entropy_term(below[threshold] - last_below, summaries.level[k] - last_level)
            last_below, last_level = below[threshold], summaries.level[k]
            threshold += 1
            if threshold == below.size or owners[threshold] != summaries.quantity[k]:
                total += _entropy_term(1.0 - last_below, 1.0 - last_level)
                last_below = last_level = 0.0
        elif is_bar(summaries.kind[k]):
            total += summaries.penalty[k] * square(log(achieved[k] / summaries.published[k]))
        else:
            total += summaries.penalty[k] * square(achieved[k] - summaries.published[k])
    return total


@entry
def summary_mismatch(summaries: SummaryTable, achieved: Floats, below: Floats) -> float:
    """How far a data set's estimates are from the published ones: `mismatch`, for Python."""
    return mismatch(summaries, achieved, below)
