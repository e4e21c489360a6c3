"""Test which terms of a `HierarchicalModel` conflict, and find the posterior without each.

Both the test and the leave-one-out analysis linearise a curved model.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from datafree.combine.hierarchical_model import HierarchicalModel, Latents
from datafree.combine.mcmc import MarkovChains
from datafree.combine.sampling import advance
from datafree.support.arrays import Flags, Floats, Ints

# The significance level: the chance that terms which share one truth are said to conflict.
FALSE_ALARM = 0.002


@dataclass(frozen=True)
class HeterogeneitySettings:
    """The constants of the test of heterogeneity and of the leave-one-out analysis."""

    draws: int = 4000  # of the latents, over which a p-value is averaged
    most_entries: int = 10_000_000  # of all those draws' Jacobians, which bounds the memory
    leave_out_chains: int = 240  # for all the terms together, so that the time is linear in them
    # A variance below this fraction of a residual's own is rounding: no other term measures it.
    untested: float = 1e-6
    # A term that is set aside keeps this fraction of its residuals, to fill what no other measures.
    set_aside: float = 1e-4


SETTINGS = HeterogeneitySettings()


class HeterogeneityTest(NamedTuple):
    """The p-value of each likelihood term against what the other terms predict for it."""

    p_value: Floats  # (E,): NaN where the others say nothing of what it measures

    @property
    def conflicting(self) -> list[int]:
        """The indices of the experiments or priors that conflict with the rest, worst first.

        They are those whose p-value is significant after Bonferroni's correction.
        """
        tests = np.count_nonzero(np.isfinite(self.p_value))
        return [int(i) for i in np.argsort(self.p_value) if self.p_value[i] * tests < FALSE_ALARM]


def _distances(model: HierarchicalModel, latents: Latents, aside: Flags) -> tuple[Floats, Ints]:
    """The statistics of the test of heterogeneity, and their degrees of freedom: both (n, E).

    Each is the χ² distance of one of E likelihood terms (an experiment or a prior) from what the
    others predict for it, under one of n draws of the latent variables.

    The model must be linear, and terms that are set `aside` (E,) predict nothing. With hat matrix
    H, term e's residuals have covariance I − Hₑₑ, or I + Hₑₑ if it is set aside.
    """
    stack, laplace = model.stack, model.laplace
    count = len(latents.noise_multiplier)
    kept = np.where(aside, SETTINGS.set_aside, 1)[:, None]
    sqrt_weights = kept * np.sqrt(stack.weight(latents))
    residual = sqrt_weights * stack.residual(
        np.tile(laplace.centre, (count, 1)), None, latents.component
    )
    jacobian = stack.block_jacobian(laplace.basis, None, latents.component)
    span = stack.blocks.orthonormal(sqrt_weights[..., None] * jacobian)
    fitted = np.einsum("nerp,ner->nep", span, residual)
    shared = slice(stack.blocks.own.shape[1], None)  # These columns run through all the terms.
    fitted[..., shared] = fitted[..., shared].sum(axis=1, keepdims=True)
    residual -= np.einsum("nerp,nep->ner", span, fitted)
    identity = stack.used[..., None] * np.eye(stack.used.shape[1])
    hat = span @ span.mT * np.where(aside, SETTINGS.set_aside**-2, -1)[:, None, None]
    variances, axes = np.linalg.eigh(identity + hat)
    tested = (variances > SETTINGS.untested) & (variances < 1 / SETTINGS.untested)
    squares = np.vecmat(residual / kept, axes) ** 2 / np.maximum(variances, SETTINGS.untested)
    return np.sum(np.where(tested, squares, 0), axis=2), tested.sum(axis=2)


def heterogeneity_test(
    model: HierarchicalModel, rng: np.random.Generator, aside: Sequence[int] = ()
) -> HeterogeneityTest:
    """Test whether each experiment or prior disagrees with the others by more than chance allows.

    Each is one likelihood term of the `model`, and gets its own p-value.

    The model is linearised at its mode. Given the latents, let rₑ be term e's standardised
    residuals from the fit of all the terms, and H that fit's hat matrix. Then

        dₑ = rₑᵀ (I − Hₑₑ)⁺ rₑ ~ χ²(rank (I − Hₑₑ)),    pₑ = E[P(χ² > dₑ)]

    The expectation is over the latents' priors. For two Student fits of one number, this is the
    Behrens–Fisher test (docs/method/combining.md).

    Args:
        model: The null hypothesis, with whatever systematic errors it allows.
        rng: The random stream for the latents.
        aside: The indices of terms that are tested, but predict nothing for the others.
    """
    tangent = model.linearised(model.laplace.centre)
    entries = tangent.stack.used.size * tangent.stack.blocks.width
    count = min(SETTINGS.draws, SETTINGS.most_entries // entries)
    flags = np.isin(np.arange(len(model.terms)), aside)
    distance, dof = _distances(tangent, tangent.stack.draw(count, rng), flags)
    tails = np.where(dof > 0, chdtrc(np.maximum(dof, 1), distance), 1)
    return HeterogeneityTest(np.where(dof.any(axis=0), tails.mean(axis=0), np.nan))


def furthest_first(model: HierarchicalModel, count: int) -> list[int]:
    """The indices of a combination's experiments, from the most outlying to the least.

    The experiments are the model's first `count` likelihood terms. Each in turn is the furthest
    from the rest, once those before it are set aside. A test of heterogeneity drops outliers in
    this order.
    """
    tangent = model.linearised(model.laplace.centre)
    order, left = [], list(range(count))
    aside = np.zeros(len(model.terms), bool)
    while left:
        (distance,), _ = _distances(tangent, tangent.stack.typical(), aside)
        order.append(left.pop(np.argmax(distance[left])))
        aside[order] = True
    return order


def robust_heterogeneity_test(
    model: HierarchicalModel, suspects: list[int], rng: np.random.Generator
) -> HeterogeneityTest:
    """Test each experiment for heterogeneity against only those that agree with each other.

    One outlier would otherwise make all the rest seem to conflict too.

    Args:
        model: The null hypothesis, with whatever systematic errors it allows.
        suspects: The indices of the terms that may be set aside, most outlying first. They are set
            aside in that order until the remaining ones agree.
        rng: The random stream for the latents.
    """

    @cache
    def without(count: int) -> HeterogeneityTest:
        return heterogeneity_test(model, rng, suspects[:count])

    def rest_agree(count: int) -> bool:
        return not set(without(count).conflicting) & set(suspects[count:])

    if rest_agree(0):
        return without(0)
    fewest_aside = bisect_left(range(len(suspects) - 1), True, lo=1, key=rest_agree)
    p_values = without(fewest_aside).p_value
    # One that is left alone has no better claim than those that it conflicted with.
    found = HeterogeneityTest(np.where(np.isnan(p_values), without(0).p_value, p_values))
    return found if found.conflicting else without(0)


def leave_one_out(
    model: HierarchicalModel, theta: Floats, rng: np.random.Generator
) -> list[Floats]:
    """Draw the combined posterior without each experiment or prior in turn, to show its influence.

    Returns draws (any, P) for each likelihood term that is left out, from the model linearised at
    `theta` (P,). The bounds are ignored, and a parameter that the other terms do not determine is
    NaN. The terms share a fixed number of chains, so the time is linear in them.
    """
    tangent = replace(model.linearised(theta), bounds=(-np.inf, np.inf), prior_slope=0.0)
    count = len(model.terms)
    left_out = np.arange(max(SETTINGS.leave_out_chains // count, 2) * count) % count
    included = (left_out[:, None] != np.arange(count)).astype(float)
    chains = MarkovChains(tangent, tangent.stack.draw(len(left_out), rng), rng, included)
    draws = advance(chains, thinning=1).theta.reshape(-1, count, model.size)
    return [
        np.where(_undetermined_without(tangent, index), np.nan, draws[:, index])
        for index in range(count)
    ]


def _undetermined_without(model: HierarchicalModel, index: int) -> Flags:
    """Flag the parameters (P,) that are undetermined once one experiment or prior is left out.

    They are those that change along a direction which only the likelihood term at `index` measures.
    """
    stack, basis = model.stack, model.laplace.basis
    typical = stack.typical()
    jacobian = stack.jacobian(basis, None, typical.component)[0, index]
    rows = jacobian * np.sqrt(stack.weight(typical))[0, index, :, None]
    # In the Laplace approximation's coordinates all the terms' information sums to the identity.
    _, singular, directions = np.linalg.svd(rows, full_matrices=False)
    alone = directions[singular**2 > 1 - SETTINGS.untested]
    return np.linalg.norm(basis @ alone.T, axis=1) > 1e-3 * np.linalg.norm(basis, axis=1)
