"""Notes on what else shaped the posterior: a bound, heavy tails, or an undefined model.

A function that returns a list gives one note for the result, or none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import POSTERIOR_LIMIT, FitValue, Sd
from datafree.inference.problem import Problem
from datafree.inference.sampler import ChainDraws, WeightedDraws
from datafree.support.arrays import Flags, Floats

# A bound matters if the outer fifth of the way to it holds this fraction of the variance.
OUTER_VARIANCE = 0.02
# So does this much of the posterior within a quarter of an sd of it, or where the model is NaN.
NOTABLE_PROBABILITY = 0.005
USERS_BOUND = "its `bounds`"


class BoundEffects(NamedTuple):
    """How the parameters' bounds shaped the posterior: notes, and which sds to withhold."""

    notes: list[str]
    sets_the_sd: Flags  # (p,): whether the prior's box or a few far draws decide a parameter's sd


def shaping_bounds(problem: Problem, pooled: WeightedDraws, least_freedom: int) -> BoundEffects:
    """Find the bounds that shaped the posterior, and the parameters whose sd is not determined.

    An sd is not determined if the prior's box sets it, as opposed to the user's `bounds`. Nor is it
    where the box cuts nothing, and the draws beyond it hold a notable part of the variance.

    Args:
        problem: The prepared experiment.
        pooled: The pool.
        least_freedom: The fewest residual degrees of freedom of any data set.
    """
    box, data_posterior, notes = problem.box, problem.data_posterior, []
    is_automatic = np.array(box.causes) != USERS_BOUND
    # Student's t has no variance with two degrees of freedom.
    sets_the_sd = is_automatic.any(axis=1) & (least_freedom <= 2)
    for j, name in enumerate(problem.parameters):
        mean = pooled.weights @ pooled.theta[j]
        offsets = pooled.theta[j] - mean
        variances = pooled.weights * offsets**2
        for side, bound in enumerate((box.low[j], box.high[j])):
            cuts_posterior = bound == (data_posterior.low, data_posterior.high)[side][j]
            if not cuts_posterior:
                beyond = pooled.theta[j] > bound if side else pooled.theta[j] < bound
                sets_the_sd[j] |= variances[beyond].sum() > OUTER_VARIANCE * variances.sum()
                continue
            outer = variances[offsets / (bound - mean) > 0.8].sum() / variances.sum()
            near = np.abs(pooled.theta[j] - bound) < 0.25 * np.sqrt(variances.sum())
            if outer > OUTER_VARIANCE or pooled.weights[near].sum() > NOTABLE_PROBABILITY:
                shown = np.exp(bound) if problem.transform.logarithmic[j] else bound
                notes.append(
                    f"The {('lower', 'upper')[side]} bound on {name}, {shown:.4g}, set by"
                    f" {box.causes[j][side]}, shaped the answer."
                )
                sets_the_sd[j] |= is_automatic[j, side]
    return BoundEffects(notes, sets_the_sd)


def missed_sds(problem: Problem, pool_summaries: Floats) -> list[str]:
    """Write a note for the result if the pool's samples miss a published posterior sd.

    `pool_summaries` (summaries,) has the pool's value of each summary. The pool can miss an sd that
    each of its data sets reproduces.
    """
    misses = {
        row.subject: own / row.published - 1
        for row, own in zip(problem.summaries.rows, pool_summaries, strict=True)
        if isinstance(row, Sd)
        and abs(own - row.published) > POSTERIOR_LIMIT * row.published + row.rounding
    }
    if not misses or not problem.sampler.must_mix:
        return []
    worst = max(misses, key=lambda subject: abs(misses[subject]))
    return [
        f"The samples' sd for {worst} is {misses[worst]:+.0%} from the published one."
        " Rounded values widen it, and long tails make it erratic: rely on the quantiles."
    ]


def shifted_means(problem: Problem, pooled: WeightedDraws, covariance: Floats) -> list[str]:
    """Warn of parameters whose posterior mean is more than a standard error from the fitted value.

    The standard errors are those of `covariance` (p, p), the fit's mean over the designs.
    """
    shifts = {
        row.subject: abs(pooled.weights @ pooled.theta[row.quantity] - row.published)
        / np.sqrt(covariance[row.quantity, row.quantity])
        for row in problem.summaries.estimates
        if isinstance(row, FitValue) and row.quantity < len(covariance)
    }
    far = [name for name, shift in shifts.items() if shift > 1]
    if not far:
        return []
    return [
        f"The posterior mean of {', '.join(far)} lies over a standard error from the fitted"
        " value. The posterior is skewed, and the published bars describe only its peak: use the"
        " samples or the quantiles."
    ]


def undefined_region(
    problem: Problem, posteriors: Sequence[ChainDraws], pooled: WeightedDraws
) -> list[str]:
    """Write a note on the parameter values at which the model is NaN, if they cut the posterior."""
    fraction = np.mean([each.undefined_fractions.mean() for each in posteriors])
    if fraction < NOTABLE_PROBABILITY:
        return []
    undefined = problem.natural(np.hstack([each.undefined for each in posteriors]))
    kept = problem.natural(pooled.theta)
    # The parameter and side on which the posterior's draws best keep clear of the undefined ones.
    low, high = np.quantile(kept, (0.001, 0.999), axis=1)[:, :, None]
    clear = np.array([(undefined < low).mean(axis=1), (undefined > high).mean(axis=1)])
    side, j = np.unravel_index(clear.argmax(), clear.shape)
    if clear.max() > 0.8:
        edge = np.quantile(undefined[j], 0.001 if side else 0.999)
        where = f"where {problem.parameters[j]} is {'above' if side else 'below'} about {edge:.4g}"
    else:
        at = zip(problem.parameters, undefined[:, 0], strict=True)
        where = "as at " + ", ".join(f"{name} = {value:.4g}" for name, value in at)
    return [
        f"The model has no valid value over about {fraction:.1%} of the posterior, {where}. The"
        " posterior was cut there; if that is a physical limit, say so with `bounds`."
    ]


def imputed_as_measured(problem: Problem, rule: str) -> list[str]:
    """Warn that the logarithmic pool is too narrow, if the study has points but no summaries.

    The lost points are then imputed from the surviving ones, and that pool counts them as measured.
    """
    if rule != "logarithmic" or problem.summaries.rows:
        return []
    return [
        "The logarithmic pool counts the imputed points as measured, so it is narrower than"
        " the surviving points justify. Multiple imputation is `pooling: linear`."
    ]
