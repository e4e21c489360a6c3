"""Recover the covariance of one study's log ratios, from the tables that could give its bars.

A fit to exposure categories depends on its subjects only through a few sums. With the reference as
category 0, the covariance of its log ratios is

    Cᵢⱼ = a₀ + aᵢ δᵢⱼ + (mᵢ − m₀) · (mⱼ − m₀)

aᵢ is a category's own variance, the inverse of its effective count (Hamling et al. 2008). mᵢ is its
mean of the confounders, scaled by their coefficients' errors. So a hypothetical data set is one
table of those, and needs no subjects. Given a₀ and the confounding, the printed bars fix every
other aᵢ. A grid of such tables therefore holds only consistent ones, and each is weighed by how
like the printed counts its effective ones are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.dose_response.study import (
    CASE_CONTROL,
    CUMULATIVE_INCIDENCE,
    INCIDENCE_RATE,
    DoseStudy,
)
from datafree.support.arrays import Floats


@dataclass(frozen=True)
class EffectiveCountPrior:
    """The prior on a study's own variances aᵢ, and the grid of tables that stands for it.

    With bᵢ the crude variances, ln aᵢ = ln bᵢ + ln c + s zᵢ, where z is standard normal. The factor
    c, the scatter s and the confounding are each log-uniform over decades, since a fit may be
    anything from crude to heavily adjusted.
    """

    scatters: tuple[float, float] = (0.002, 1.5)  # from a crude fit to counts that say nothing
    # Without some of the counts, even equal quantiles differ by this much in their cases.
    least_scatter_of_guesses: float = 0.1
    factor_sds: tuple[float, ...] = (0.01, 0.1, 1.0)  # of ln c, if the counts are complete
    # The log odds of the part of a variance that is due to confounding, where that is largest.
    confounding: tuple[float, float] = (-7.0, 2.5)
    # A standard error below this fraction of the crude one conflicts with the counts. Adjusting
    # can lower an error a little, and so can rounding that the table no longer shows.
    tightest: float = 0.9
    scatter_nodes: int = 10
    confounding_nodes: int = 28
    reference_nodes: int = 41


PRIOR = EffectiveCountPrior()


class CrudeVariances(NamedTuple):
    """Each category's part of the variance of an unadjusted log ratio, the reference's first."""

    values: Floats
    are_complete: bool  # else only their proportions are known, and those roughly


def crude_variances(study: DoseStudy) -> CrudeVariances:
    """The variances that a study's counts give, or the best guess at them if some are missing.

    The cases decide most of each. Without them, they are about in proportion to a category's size
    times its ratio. Without the sizes too, the guess starts from equal ones, as of quantiles. A
    case-control study is first taken to have about as many controls as cases.
    """
    cases, n = study.column("cases"), study.column("n")
    # Haldane's half case keeps an empty cell's variance finite.
    inverse_cases = 1 / np.maximum(cases, 0.5)
    by_type = {
        CASE_CONTROL: inverse_cases + 1 / np.maximum(n - cases, 0.5),
        CUMULATIVE_INCIDENCE: inverse_cases * np.maximum(n - cases, 0.5) / n,
        INCIDENCE_RATE: inverse_cases,
    }
    if study.type in by_type and np.isfinite(by_type[study.type]).all():
        return CrudeVariances(by_type[study.type], are_complete=True)
    log_ratios = study.column("log_ratio")
    ratios = np.exp(log_ratios - log_ratios.mean())
    guess = next(g for g in (inverse_cases, 1 / ratios / n, 1 / ratios) if np.isfinite(g).all())
    with_controls = 1 + ratios if study.type == CASE_CONTROL else 1
    return CrudeVariances(guess * with_controls, are_complete=False)


def conflict_with_counts(study: DoseStudy) -> str | None:
    """Name any of a study's bars that are tighter than its counts can give, with the numbers."""
    crude = crude_variances(study)
    limits = np.sqrt(crude.values[0] + crude.values[1:])
    numbers = ", ".join(
        f"{each.standard_error:.2g} against {least:.2g} in row {each.row}"
        for each, least in zip(study.others, limits, strict=True)
        if each.standard_error + each.rounding < PRIOR.tightest * least
    )
    if not (numbers and crude.are_complete):
        return None
    return (
        f"its standard errors are below what its counts can give ({numbers}). They are kept, and"
        " the counts are taken as effective ones"
    )


def _confounding_patterns(doses: Floats) -> Floats:
    """The shapes (3, k, k) of what confounders add to the covariance, given the k + 1 `doses`.

    Their means run straight along the doses, straight along the doses' ranks, or at random from
    each category to the next.
    """
    ranks = np.unique(doses, return_inverse=True)[1]
    along, steps = doses[1:] - doses[0], ranks[1:] - ranks[0]
    walk = np.add.outer(abs(steps), abs(steps)) - abs(np.subtract.outer(steps, steps))
    return np.array([np.outer(along, along), np.outer(steps, steps), walk])


class HypotheticalTables(NamedTuple):
    """Tables of effective counts that each give a study's bars, on a grid.

    Its axes are the pattern of confounding, its size, and the reference's own variance.
    """

    confounding: Floats  # (patterns, sizes, k, k): what it adds to the covariance
    own_variances: Floats  # (patterns, sizes, references, k + 1): aᵢ
    widths: Floats  # (patterns, sizes, references): the range of a₀ that each stands for


def _consistent_tables(variances: Floats, doses: Floats, crude: Floats) -> HypotheticalTables:
    """Lay out the tables of effective counts whose log ratios have the printed `variances` (k,).

    The reference's variance a₀ may be any fraction of the most that the bars leave room for. Its
    nodes crowd around the fraction that the `crude` variances give, which is exact for a crude fit.
    """
    patterns = _confounding_patterns(doses)
    patterns /= np.max(np.einsum("pii->pi", patterns) / variances, axis=1)[:, None, None]
    sizes = 1 / (1 + np.exp(-np.linspace(*PRIOR.confounding, PRIOR.confounding_nodes)))
    confounding = patterns[:, None] * sizes[:, None, None]
    rest = variances - np.einsum("psii->psi", confounding)
    most = rest.min(axis=-1, keepdims=True)
    of_reference = np.minimum(crude[0] / (crude[0] + crude[1:]), 1 - 1e-9)  # so that no aᵢ is zero
    likely = np.min(rest * of_reference, axis=-1, keepdims=True)
    offsets = 0.02 * np.sinh(np.linspace(-6.5, 6.5, PRIOR.reference_nodes))  # in the log odds
    fractions = 1 / (1 + (most / likely - 1) * np.exp(-offsets))
    reference = (most * fractions)[..., None]
    return HypotheticalTables(
        confounding=confounding,
        own_variances=np.concatenate([reference, rest[:, :, None] - reference], axis=-1),
        widths=most * fractions * (1 - fractions) * np.gradient(offsets),
    )


def _log_prior(own_variances: Floats, crude: CrudeVariances, rounding: Floats) -> Floats:
    """The log prior density of own variances (…, k + 1), with their factor and scatter summed out.

    `rounding` (k + 1,) is the relative sd that the bars' printed digits add to each.
    """
    low, high = PRIOR.scatters
    low = low if crude.are_complete else PRIOR.least_scatter_of_guesses
    precisions = 1 / (np.geomspace(low, high, PRIOR.scatter_nodes)[:, None] ** 2 + rounding**2)
    total = precisions.sum(axis=1)
    departures = np.log(own_variances / crude.values)
    mean = departures @ precisions.T / total  # (…, scatters): the estimate of ln c
    squares = departures**2 @ precisions.T - total * mean**2
    logs = (np.log(precisions).sum(axis=1) - np.log(total) - squares) / 2
    if crude.are_complete:
        spread = np.square(PRIOR.factor_sds)[:, None] + 1 / total
        logs = logs[..., None, :] - (mean[..., None, :] ** 2 / spread + np.log(spread)) / 2
    densities = np.exp(logs - logs.max()).reshape(*departures.shape[:-1], -1).sum(axis=-1)
    with np.errstate(divide="ignore"):
        return np.log(densities) - np.log(own_variances).sum(axis=-1)


def recover_covariance(study: DoseStudy) -> Floats:
    """The covariance (k, k) of a study's log ratios, averaged over the tables that give its bars.

    Its diagonal is the printed variances, whatever the counts are.
    """
    errors, crude = study.column("standard_error"), crude_variances(study)
    tables = _consistent_tables(errors[1:] ** 2, study.column("dose"), crude.values)
    # An error is uniform within its rounding, and all that this moves falls on its own variance.
    relative = 2 * study.column("rounding")[1:] / errors[1:] / np.sqrt(3)
    rounding = np.append(0, relative * (1 + crude.values[0] / crude.values[1:]))
    logs = _log_prior(tables.own_variances, crude, rounding)
    weights = np.exp(logs - logs.max()) * tables.widths
    weights /= weights.sum()
    own = np.tensordot(weights, tables.own_variances, 3)
    return own[0] + np.diag(own[1:]) + np.tensordot(weights.sum(axis=2), tables.confounding, 2)
