"""The covariances of the fits that could have been published: the design chain on one row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.design_walk import Cells
from datafree.rates.fit import LN_A, Fit
from datafree.samplers.designs import DesignSpace, Sites
from datafree.samplers.tuning import burnt_in_chain, tune

TEMPERATURES = 4096
# Where the number of points is not given: the middles of four equal steps in ln N from 5 to 50,
# made even so that each can put half of its points at either end of the range.
COUNTS = (6, 12, 22, 38)
CHAINS = len(COUNTS)
RECORDS = 600
# How far, in its logarithm, a bar may miss its aim and count as met.
MET = 0.01


def sample_covariances(
    fit: Fit,
    aims: Sequence[float],
    rng: np.random.Generator,
    slack: Floats | None = None,
    thinning: int = 1,
) -> list[Floats]:
    """One (records, p, p) array for each chain whose designs give the bars `aims`.

    `aims` are for the last so many of `fit.fitted`, so A's may be left out. Each may move by its
    `slack`, in its logarithm, where no design gives it as it is.
    """
    rows = np.ascontiguousarray(fit.gradients(fit.temperatures_k(TEMPERATURES))[:, fit.fitted])
    cells = Cells(rows, np.ones(TEMPERATURES), 1, TEMPERATURES, False)
    barred = slice(-len(aims), None)
    conditional = (np.array(fit.fitted) == LN_A) & fit.conditional
    space = DesignSpace.whitened(cells, np.eye(len(fit.fitted))[barred], conditional[barred])
    log_aims = np.log(aims)
    slack = np.zeros(len(aims)) if slack is None else slack

    chains = []
    for count in [fit.points] * CHAINS if fit.points else COUNTS:
        sites = Sites(np.zeros(count, np.int64))
        tuning = tune(space, sites, log_aims, slack, rng)
        if np.all(np.abs(tuning.log_sizes - log_aims) <= slack + MET):
            chain = burnt_in_chain(space, sites, tuning, rng)
            covariances = space.covariances(chain.run(RECORDS, thinning * tuning.sweeps))
            achieved = np.log(bar_variances(fit, covariances).mean(axis=0)[barred]) / 2
            if np.all(np.abs(achieved - log_aims) <= slack + 2 * MET):
                chains.append(covariances)
    return chains


def _regression(covariances: Floats) -> tuple[Floats, Floats]:
    """The slopes of ln A on the other parameters, and its variance with those fixed."""
    cross = covariances[..., 1:, 0]
    slopes: Any = np.linalg.solve(covariances[..., 1:, 1:], cross[..., None])[..., 0]
    return slopes, covariances[..., 0, 0] - (slopes * cross).sum(axis=-1)


def bar_variances(fit: Fit, covariances: Floats) -> Floats:
    """(..., p): the squares of the bars that fits with these covariances would publish."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1).copy()
    if fit.conditional:
        variances[..., 0] = _regression(covariances)[1]
    return variances


def pooled(fit: Fit, covariances: Floats) -> Floats:
    """(p, p): an average over designs that keeps the bars which they all share."""
    mean = covariances.mean(axis=0)
    if fit.conditional:
        # The plain mean would add the spread of the slopes to A's conditional variance.
        slopes, variance = (part.mean(axis=0) for part in _regression(covariances))
        mean[0, 1:] = mean[1:, 0] = mean[1:, 1:] @ slopes
        mean[0, 0] = variance + slopes @ mean[1:, 0]
    return (mean + mean.T) / 2
