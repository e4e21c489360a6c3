"""An inner problem whose nodes bend with each data set's own fit.

A bend of 1/θ straightens a ridge that is straight in ln θ, such as that of a pre-exponential
factor. Where the ridge is narrow, it does so only for a fit at that very θ.
"""

from dataclasses import replace

import numpy as np

from datafree.arrays import Flags
from datafree.kernels.likelihood import Data
from datafree.kernels.statistics import Statistics
from datafree.sampling.inner import Draws, Inner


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
    def statistics(self, data: Data, share: float) -> Statistics:
        return Inner.statistics(centred(self, data), data, share)

    def draw(self, data: Data, count: int, rng: np.random.Generator) -> Draws | None:
        return Inner.draw(centred(self, data), data, count, rng)


def following(inner: Inner) -> Inner:
    """`inner` itself, if no bend is a logarithm."""
    if not _logarithmic(inner).any():
        return inner
    return FollowingInner(inner.model, inner.unbound, inner.rule, inner.probes, inner.freedom)
