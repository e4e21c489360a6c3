"""What else shaped the answer: a bound, heavy tails, or a model that is undefined in places."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import POSTERIOR_LIMIT, FitValue, Sd
from datafree.inference.problem import Problem
from datafree.inference.sampler import PosteriorDraws, WeightedDraws
from datafree.support.arrays import Flags, Floats

# A bound matters if the outer fifth of the way to it holds this share of the variance, or if this
# share of the posterior lies within a quarter of a standard deviation of it.
OUTER_VARIANCE = 0.02
PRESSING = 0.005
USERS_BOUND = "its `bounds`"


class Bounds(NamedTuple):
    notes: list[str]
    sets_the_sd: Flags  # (p,): whether a parameter's sd comes from a box of ours, or from few draws


def shaping_bounds(problem: Problem, pooled: WeightedDraws, least_freedom: int) -> Bounds:
    box, data_posterior, notes = problem.box, problem.data_posterior, []
    is_ours = np.array(box.causes) != USERS_BOUND
    # Student's t has no variance with two degrees of freedom.
    sets_the_sd = is_ours.any(axis=1) & (least_freedom <= 2)
    for j, name in enumerate(problem.parameters):
        mean = pooled.weights @ pooled.theta[j]
        offsets = pooled.theta[j] - mean
        variances = pooled.weights * offsets**2
        for side, bound in enumerate((box.low[j], box.high[j])):
            outer = variances[offsets / (bound - mean) > 0.8].sum() / variances.sum()
            if (
                bound != (data_posterior.low, data_posterior.high)[side][j]
            ):  # Nothing cuts the posterior there.
                beyond = (pooled.theta[j] - bound) * (2 * side - 1) > 0
                sets_the_sd[j] |= variances[beyond].sum() > OUTER_VARIANCE * variances.sum()
                continue
            near = np.abs(pooled.theta[j] - bound) < 0.25 * np.sqrt(variances.sum())
            if outer > OUTER_VARIANCE or pooled.weights[near].sum() > PRESSING:
                shown = np.exp(bound) if problem.transform.logarithmic[j] else bound
                notes.append(
                    f"The {('lower', 'upper')[side]} bound on {name}, {shown:.4g}, set by"
                    f" {box.causes[j][side]}, shaped the answer."
                )
                sets_the_sd[j] |= is_ours[j, side]
    return Bounds(notes, sets_the_sd)


def loose_spreads(problem: Problem, pooled: Floats) -> list[str]:
    """Published sds that each data set meets, but the pool's own samples do not."""
    misses = {
        row.subject: own / row.published - 1
        for row, own in zip(problem.summaries.rows, pooled, strict=True)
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
    """Fitted values that the posterior, weighted by volume, leaves by over a standard error."""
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


def undefined_places(
    problem: Problem, posteriors: Sequence[PosteriorDraws], pooled: WeightedDraws
) -> list[str]:
    """Where the model is NaN, which cuts the posterior."""
    share = np.mean([each.undefined_fractions.mean() for each in posteriors])
    if share < PRESSING:
        return []
    undefined = problem.natural(np.hstack([each.undefined for each in posteriors]))
    kept = problem.natural(pooled.theta)
    # The parameter and side on which the posterior's draws best keep clear of those places.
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
        f"The model has no valid value over about {share:.1%} of the posterior, {where}. The"
        " posterior was cut there; if that is a physical limit, say so with `bounds`."
    ]


def imputed_as_measured(problem: Problem, rule: str) -> list[str]:
    if rule != "logarithmic" or problem.summaries.rows:
        return []
    return [
        "The logarithmic pool counts the imputed points as measured, so it is narrower than"
        " the surviving points justify. Multiple imputation is `pooling: linear`."
    ]
