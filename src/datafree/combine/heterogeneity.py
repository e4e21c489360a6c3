"""Which sources disagree, which have slipped a unit, and what leaving each out does.

The tests of agreement and the leaving out both linearise a curved model.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from datafree.combine.hierarchical_model import HierarchicalModel, Latents
from datafree.combine.mcmc import MarkovChains
from datafree.combine.sampling import run
from datafree.support.arrays import Flags, Floats, Ints

# The chance that sources which share one truth are said to conflict.
FALSE_ALARM = 0.002
TEST_DRAWS = 4000
MOST_ENTRIES = 10_000_000  # of all the draws' Jacobians
LEAVE_OUT_CHAINS = 240
# A variance below this fraction of a residual's own is rounding: no other source measures it.
UNTESTED = 1e-6
# A source that is set aside keeps this fraction of its residuals, to fill what no other measures.
SET_ASIDE = 1e-4


class HeterogeneityTest(NamedTuple):
    """Each source against the others."""

    p_value: Floats  # (E,): NaN where the others say nothing of what it measures

    @property
    def conflicting(self) -> list[int]:
        """The worst first, with Bonferroni's allowance for the number of tests."""
        tests = np.count_nonzero(np.isfinite(self.p_value))
        return [int(i) for i in np.argsort(self.p_value) if self.p_value[i] * tests < FALSE_ALARM]


def _distances(model: HierarchicalModel, latents: Latents, aside: Flags) -> tuple[Floats, Ints]:
    """Each source's χ² from the others that are not set `aside` (E,), and its dof: both (n, E).

    With hat matrix H, source e's residuals have covariance I − Hₑₑ, or I + Hₑₑ if it is set aside.
    """
    stack, laplace = model.stack, model.laplace
    count, kept = len(latents.noise), np.where(aside, SET_ASIDE, 1)[:, None]
    root = kept * np.sqrt(stack.weight(latents))
    residual = root * stack.residual(np.tile(laplace.centre, (count, 1)), None, latents.component)
    jacobian = root[..., None] * stack.jacobian(laplace.basis, None, latents.component)
    span = np.linalg.qr(jacobian.reshape(count, -1, model.size))[0].reshape(jacobian.shape)
    residual -= np.einsum("nerp,np->ner", span, np.einsum("nerp,ner->np", span, residual))
    identity = stack.used[..., None] * np.eye(stack.used.shape[1])
    hat = span @ span.mT * np.where(aside, SET_ASIDE**-2, -1)[:, None, None]
    variances, axes = np.linalg.eigh(identity + hat)
    tested = (variances > UNTESTED) & (variances < 1 / UNTESTED)
    squares = np.vecmat(residual / kept, axes) ** 2 / np.maximum(variances, UNTESTED)
    return np.sum(tested * squares, axis=2), tested.sum(axis=2)


def heterogeneity_test(
    model: HierarchicalModel, rng: np.random.Generator, aside: Sequence[int] = ()
) -> HeterogeneityTest:
    """How often a source would lie as far from the others' prediction, if all shared one truth.

    Given the latents, the distance is χ². Its tail is averaged over their priors, which for two
    Student fits of one number is the Behrens–Fisher test. Sources set `aside` predict nothing.
    """
    tangent = model.linearised(model.laplace.centre)
    count = min(TEST_DRAWS, MOST_ENTRIES // (tangent.stack.used.size * model.size))
    flags = np.isin(np.arange(len(model.terms)), aside)
    distance, dof = _distances(tangent, tangent.stack.draw(count, rng), flags)
    tails = np.where(dof > 0, chdtrc(np.maximum(dof, 1), distance), 1)
    return HeterogeneityTest(np.where(dof.any(axis=0), tails.mean(axis=0), np.nan))


def furthest_first(model: HierarchicalModel, count: int) -> list[int]:
    """The first `count` sources, each the furthest from those after it, with typical errors."""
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
    """Each source against those that agree, so that an outlier puts no blame on the rest.

    `suspects` are set aside, in their order, until the remaining ones agree.
    """

    @cache
    def without(count: int) -> HeterogeneityTest:
        return heterogeneity_test(model, rng, suspects[:count])

    def rest_agree(count: int) -> bool:
        return not set(without(count).conflicting) & set(suspects[count:])

    if rest_agree(0):
        return without(0)
    chances = without(bisect_left(range(len(suspects) - 1), True, 1, key=rest_agree)).p_value
    # One that is left alone has no better claim than those that it conflicted with.
    found = HeterogeneityTest(np.where(np.isnan(chances), without(0).p_value, chances))
    return found if found.conflicting else without(0)


def leave_one_out(
    model: HierarchicalModel, theta: Floats, rng: np.random.Generator
) -> list[Floats]:
    """Draws (any, P) without each source in turn, for the model linearised at `theta` (P,).

    A parameter that the others do not determine is NaN. The sources share a fixed number of
    chains, so the time is linear in them.
    """
    tangent = replace(model.linearised(theta), bounds=(-np.inf, np.inf), prior_slope=0.0)
    count = len(model.terms)
    left_out = np.arange(max(LEAVE_OUT_CHAINS // count, 2) * count) % count
    included = (left_out[:, None] != np.arange(count)) * 1.0
    chains = MarkovChains(tangent, tangent.stack.draw(len(left_out), rng), rng, included)
    draws = run(chains, most_thinning=1).theta.reshape(-1, count, model.size)
    return [
        np.where(_free_without(tangent, index), np.nan, draws[:, index]) for index in range(count)
    ]


def _free_without(model: HierarchicalModel, index: int) -> Flags:
    """Which parameters (P,) move along a direction that this source alone measures."""
    stack, basis = model.stack, model.laplace.basis
    typical = stack.typical()
    jacobian = stack.jacobian(basis, None, typical.component)[0, index]
    rows = jacobian * np.sqrt(stack.weight(typical))[0, index, :, None]
    # In the Laplace approximation's coordinates all the sources' information sums to the identity.
    _, singular, directions = np.linalg.svd(rows, full_matrices=False)
    alone = directions[singular**2 > 1 - UNTESTED]
    return np.linalg.norm(basis @ alone.T, axis=1) > 1e-3 * np.linalg.norm(basis, axis=1)
