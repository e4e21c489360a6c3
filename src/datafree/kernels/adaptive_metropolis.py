"""Adaptive Metropolis on a data posterior: the paper's Algorithms 2 and 3, as printed."""

import math
from typing import NamedTuple

import numpy as np

from datafree.kernels.algebra import cholesky, copy
from datafree.kernels.elementary import exp, log, square
from datafree.kernels.jit import allocation_free, entry
from datafree.kernels.likelihood import Data, Likelihood, add_misfit, scratch_rows
from datafree.support.arrays import Floats


class Adaptation(NamedTuple):
    """The settings of the adaptive Metropolis chain, with the paper's symbol for each."""

    steps: int  # K_p, the length of the chain
    variances: Floats  # (coordinates + 1,): the diagonal of C_init, with ln σ last
    scale: float = 1.0  # κ, which multiplies the usual covariance of a proposal
    jitter: float = 1e-8  # ε, which keeps that covariance positive definite
    start: int = 1000  # K_start, after which proposals adapt
    stop: int = 100_000_000  # K_stop, from which they no longer do
    interval: int = 10  # q, the steps between updates of the proposal


@allocation_free
def _log_posterior(
    likelihood: Likelihood,
    data: Data,
    least_noise: float,
    state: Floats,
    sums: Floats,
    work: Floats,
) -> float:
    """The log data posterior of the parameters and ln σ (Eq. 21), up to a constant.

    `state` is (coordinates + 1, 1), with ln σ last. Outside the prior's bounds the result is −∞.
    """
    for j in range(state.shape[0] - 1):
        if not likelihood.low[j] <= state[j, 0] <= likelihood.high[j]:
            return -np.inf
    log_noise = state[-1, 0]
    noise = exp(log_noise)
    if not least_noise <= noise <= likelihood.largest_noise:
        return -np.inf
    add_misfit(likelihood, data, state, sums, work)
    return sums[1, 0] - data.y.size * data.weight * log_noise - 0.5 * sums[0, 0] / square(noise)


@entry
def adaptive_metropolis(
    likelihood: Likelihood,
    data: Data,
    least_noise: float,
    start: Floats,
    settings: Adaptation,
    rng: np.random.Generator,
) -> Floats:
    """Sample a data posterior by a random walk that learns its proposal from its own history.

    This is the method of Haario, Saksman and Tamminen (2001), as in the paper's Algorithms 2 and 3.
    In d dimensions, with C the covariance of the states so far, it proposes

        θ′ ~ N(θ, 2.4² κ / d · (C + ε I)).

    Returns (steps, coordinates + 2): each step's parameters, ln σ and log posterior.

    Args:
        likelihood: The model, its noise and the prior's bounds.
        data: The data set.
        least_noise: The prior's lower bound on σ.
        start: The first state, with ln σ last.
        settings: The chain's length, its first proposal, and when and how it adapts.
        rng: The source of random numbers.
    """
    size = start.size
    chain = np.zeros((settings.steps, size + 1))
    state, candidate = np.zeros((size, 1)), np.zeros((size, 1))
    mean, normal = np.zeros(size), np.zeros(size)
    covariance, proposal = np.zeros((size, size)), np.zeros((size, size))
    proposal_factor, sums = np.zeros((size, size)), np.zeros((2, 1))
    work = np.zeros((scratch_rows(likelihood, data), 1))
    for i in range(size):
        state[i, 0] = mean[i] = start[i]
        proposal_factor[i, i] = math.sqrt(settings.variances[i])
    current = _log_posterior(likelihood, data, least_noise, state, sums, work)
    rho = 2.4**2 * settings.scale / size

    for k in range(1, settings.steps + 1):
        if 1 < k < settings.stop:
            # Algorithm 3's recursion, about the old mean so that no large terms cancel.
            for i in range(size):
                for j in range(size):
                    product = (state[i, 0] - mean[i]) * (state[j, 0] - mean[j])
                    covariance[i, j] = (k - 2) / (k - 1) * covariance[i, j] + product / k
            for i in range(size):
                mean[i] += (state[i, 0] - mean[i]) / k
            if k > settings.start and k % settings.interval == 0:
                for i in range(size):
                    for j in range(size):
                        proposal[i, j] = rho * covariance[i, j]
                    proposal[i, i] += rho * settings.jitter
                cholesky(proposal, proposal_factor)
        for i in range(size):
            normal[i] = rng.standard_normal()
            candidate[i, 0] = state[i, 0]
            for j in range(i + 1):
                candidate[i, 0] += proposal_factor[i, j] * normal[j]
        proposed = _log_posterior(likelihood, data, least_noise, candidate, sums, work)
        if log(rng.random()) < proposed - current:
            copy(candidate, state)
            current = proposed
        for i in range(size):
            chain[k - 1, i] = state[i, 0]
        chain[k - 1, size] = current
    return chain
