"""An inner problem whose nodes bend with each data set's own fit.

A bend of 1/θ straightens a ridge that is straight in ln θ, such as that of a pre-exponential
factor. Where the ridge is narrow, it does so only for a fit at that very θ. And a bend that
suits a typical data set can throw every node of a far noisier one out of the prior's box.
"""

from dataclasses import replace

import numpy as np

from datafree.arrays import Flags
from datafree.kernels.likelihood import Data
from datafree.kernels.statistics import Statistics
from datafree.posterior.inner import Draws, Inner

# Where a smaller share of the bent nodes counts, straight ones are tried too.
POOR_SHARE = 0.03


def _logarithmic(inner: Inner) -> Flags:
    return np.abs(inner.rule.bend * inner.rule.start - 1) < 0.1


def centred(inner: Inner, data: Data) -> Inner:
    """With its start, and each bend that is a logarithm, moved to the fit of `data`."""
    old, peak = inner.rule.start, inner.peak(data)
    if np.isnan(peak.peak):
        return inner
    moving = _logarithmic(inner) & (peak.theta * old > 0)
    bend = inner.rule.bend * np.divide(old, peak.theta, out=np.ones(len(old)), where=moving)
    return replace(inner, rule=inner.rule._replace(start=peak.theta, bend=bend))


class FollowingInner(Inner):
    def _at(self, data: Data) -> Inner:
        return centred(self, data) if _logarithmic(self).any() else self

    def statistics(self, data: Data, share: float) -> Statistics:
        return Inner.statistics(self._at(data), data, share)

    def draw(self, data: Data, count: int, rng: np.random.Generator) -> Draws | None:
        bent = Inner.draw(self._at(data), data, count, rng)
        if bent and bent.effective_share >= POOR_SHARE:
            return bent
        straight = replace(self, rule=self.rule._replace(bend=0 * self.rule.bend))
        found = filter(None, (bent, Inner.draw(straight, data, count, rng)))
        return max(found, key=lambda draws: draws.effective_share, default=None)


def following(inner: Inner) -> Inner:
    """`inner` itself, if nothing is bent."""
    if not inner.rule.bend.any():
        return inner
    return FollowingInner(inner.model, inner.unbound, inner.rule, inner.probes, inner.freedom)
