"""Which sources disagree, and what leaving each out does. Both linearise a curved model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from datafree.arrays import Flags, Floats
from datafree.combine.chains import Chains
from datafree.combine.joint import run
from datafree.combine.product import Product
from datafree.combine.stack import Latents

# The chance that sources which share one truth are said to conflict.
FALSE_ALARM = 0.002
TEST_DRAWS = 4000
MOST_ENTRIES = 10_000_000  # of all the draws' Jacobians
LEAVE_OUT_CHAINS = 240
# A variance below this share of a residual's own is rounding: nothing else measures that direction.
UNTESTED = 1e-6


class Agreement(NamedTuple):
    """Each source against all the others."""

    p_value: Floats  # (E,): NaN where the others say nothing of what it measures

    @property
    def conflicting(self) -> list[int]:
        """The worst first, with Bonferroni's allowance for the number of tests."""
        tests = np.count_nonzero(np.isfinite(self.p_value))
        return [int(i) for i in np.argsort(self.p_value) if self.p_value[i] * tests < FALSE_ALARM]


def _residuals(product: Product, latents: Latents) -> tuple[Floats, Floats]:
    """The fit's standardised residuals along their principal axes, and their variances (n, E, R).

    With hat matrix H, source e's residuals have covariance I − Hₑₑ.
    """
    stack, frame = product.stack, product.frame
    count = len(latents.noise)
    root = np.sqrt(stack.weight(latents))
    residual = root * stack.residual(np.tile(frame.centre, (count, 1)), None, latents.component)
    jacobian = root[..., None] * stack.jacobian(frame.basis, None, latents.component)
    span = np.linalg.qr(jacobian.reshape(count, -1, product.size))[0].reshape(jacobian.shape)
    residual -= np.einsum("nerp,np->ner", span, np.einsum("nerp,ner->np", span, residual))
    identity = stack.used[..., None] * np.eye(stack.used.shape[1])
    variances, axes = np.linalg.eigh(identity - span @ span.mT)
    return np.vecmat(residual, axes), variances


def agreement(product: Product, rng: np.random.Generator) -> Agreement:
    """How often a source would lie as far from the others' prediction, if all shared one truth.

    Given the latents, the distance is χ². Its tail is averaged over their priors, which for two
    Student fits of one number is the Behrens–Fisher test.
    """
    tangent = product.linearised(product.frame.centre)
    count = min(TEST_DRAWS, MOST_ENTRIES // (tangent.stack.used.size * product.size))
    residual, variances = _residuals(tangent, tangent.stack.draw(count, rng))
    tested = variances > UNTESTED
    distance = np.sum(tested * residual**2 / np.maximum(variances, UNTESTED), axis=2)
    dof = tested.sum(axis=2)
    tails = np.where(dof > 0, chdtrc(np.maximum(dof, 1), distance), 1)
    return Agreement(np.where(dof.any(axis=0), tails.mean(axis=0), np.nan))


def leave_one_out(product: Product, theta: Floats, rng: np.random.Generator) -> list[Floats]:
    """Draws (any, P) without each source in turn, for the model linearised at `theta` (P,).

    A parameter that the others do not determine is NaN. The sources share a fixed number of
    chains, so the time is linear in them.
    """
    tangent = replace(product.linearised(theta), bounds=(-np.inf, np.inf), prior_slope=0.0)
    count = len(product.sources)
    left_out = np.arange(max(LEAVE_OUT_CHAINS // count, 2) * count) % count
    included = (left_out[:, None] != np.arange(count)) * 1.0
    chains = Chains(tangent, tangent.stack.draw(len(left_out), rng), rng, included)
    draws = run(chains, most_thinning=1).theta.reshape(-1, count, product.size)
    return [
        np.where(_free_without(tangent, index), np.nan, draws[:, index]) for index in range(count)
    ]


def _free_without(product: Product, index: int) -> Flags:
    """Which parameters (P,) move along a direction that this source alone measures."""
    stack, basis = product.stack, product.frame.basis
    typical = stack.typical()
    jacobian = stack.jacobian(basis, None, typical.component)[0, index]
    rows = jacobian * np.sqrt(stack.weight(typical))[0, index, :, None]
    # In the frame's coordinates all the sources' information sums to the identity.
    _, singular, directions = np.linalg.svd(rows, full_matrices=False)
    alone = directions[singular**2 > 1 - UNTESTED]
    return np.linalg.norm(basis @ alone.T, axis=1) > 1e-3 * np.linalg.norm(basis, axis=1)
