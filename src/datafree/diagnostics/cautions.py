"""What else shaped the answer: a bound, heavy tails, or the last printed digit of a value."""

import numpy as np

from datafree.combine.rules import Weighted
from datafree.kernels.statistics import FIT_VALUE, MEAN, SD
from datafree.samplers.gauge import POSTERIOR_BAR_LIMIT
from datafree.samplers.problem import Problem

# A bound matters if the outer fifth of the way to it holds this share of the variance, or if this
# share of the posterior lies within a quarter of a standard deviation of it.
OUTER_VARIANCE = 0.02
PRESSING = 0.005


def shaping_bounds(problem: Problem, pooled: Weighted) -> list[str]:
    box, found = problem.strata[0].inner.unbound, []
    for j, name in enumerate(problem.parameters):
        mean = pooled.weights @ pooled.theta[j]
        offsets = pooled.theta[j] - mean
        variances = pooled.weights * offsets**2
        sides = zip(
            ("lower", "upper"), (box.low[j], box.high[j]), problem.bound_causes[j], strict=True
        )
        for side, bound, cause in sides:
            outer = variances[offsets / (bound - mean) > 0.8].sum() / variances.sum()
            near = np.abs(pooled.theta[j] - bound) < 0.25 * np.sqrt(variances.sum())
            if outer > OUTER_VARIANCE or pooled.weights[near].sum() > PRESSING:
                shown = np.exp(bound) if problem.logarithmic[j] else bound
                found.append(
                    f"The {side} bound on {name}, {shown:.4g}, set by {cause}, shaped the answer."
                )
    return found


def loose_spreads(problem: Problem, pooled: np.ndarray) -> list[str]:
    """Published sds that each data set meets, but the pool's own samples do not."""
    misses = {
        row.subject: own / row.published - 1
        for row, own in zip(problem.summaries, pooled, strict=True)
        if row.kind == SD
        and abs(own - row.published) > POSTERIOR_BAR_LIMIT * row.published + row.rounding
    }
    if not misses or problem.method == "paper":
        return []
    worst = max(misses, key=lambda subject: abs(misses[subject]))
    return [
        f"The samples' sd for {worst} is {misses[worst]:+.0%} from the published one. With long"
        " tails an sd rests on rare draws, so rely on the quantiles."
    ]


def shifted_means(problem: Problem, pooled: Weighted, covariance: np.ndarray) -> list[str]:
    """Fitted values that the posterior, weighted by volume, leaves by over a standard error."""
    shifts = {
        row.subject: abs(pooled.weights @ pooled.theta[row.quantity] - row.published)
        / np.sqrt(covariance[row.quantity, row.quantity])
        for row in problem.summaries
        if row.kind == FIT_VALUE
    }
    far = [name for name, shift in shifts.items() if shift > 1]
    if not far:
        return []
    return [
        f"The posterior mean of {', '.join(far)} lies up to {max(shifts.values()):.1f} standard"
        " errors from the fitted value. The posterior is skewed, so the flat prior matters and the"
        " published bars describe only its peak."
    ]


def coarse_values(problem: Problem, covariance: np.ndarray) -> list[str]:
    """Values whose rounding is wider than the ridge, which may then lie beside the true one."""
    if any(row.quantity >= len(covariance) for row in problem.summaries):
        return []  # A table's values place the ridge.
    across = 1 / np.sqrt(np.diag(np.linalg.inv(covariance)))
    coarse = [
        row.subject
        for row in problem.summaries
        if row.kind in (FIT_VALUE, MEAN)
        and row.quantity < len(across)
        and row.rounding > across[row.quantity]
    ]
    if not coarse:
        return []
    return [
        f"The value of {' and of '.join(coarse)} was taken as exact, but its last digit is coarser"
        " than the posterior's ridge is wide. If it was rounded, predictions may be off centre by"
        " more than their band."
    ]
