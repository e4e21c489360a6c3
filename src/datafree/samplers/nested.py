"""The paper's inner solver: an adaptive chain for each data set, and statistics of its samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.adaptive import Adaptation, adaptive_metropolis
from datafree.kernels.likelihood import Data
from datafree.kernels.quadrature import EXPONENTIAL, LOGARITHM, Integrands
from datafree.kernels.statistics import MEAN, QUANTILE, SD, Statistics
from datafree.models.compiled import Model
from datafree.posterior.inner import Inner


def quantities(model: Model, integrands: Integrands, theta: Floats) -> Floats:
    """(quantities, samples): the parameters `theta` (p, samples), then the predictions."""
    if not len(integrands.x):
        return theta
    f = model.values(integrands.x, theta)
    link = integrands.link
    return np.vstack(
        [theta, np.exp(f) if link == EXPONENTIAL else np.log(f) if link == LOGARITHM else f]
    )


def sample_statistic(kind: int, level: float, values: Floats) -> float:
    if kind == QUANTILE:
        return float(np.quantile(values, level))
    return float(values.std() if kind == SD else values.mean())


def statistics_of_samples(inner: Inner, data: Data, share: float, samples: Floats) -> Statistics:
    """`samples` is (steps, coordinates + 2), with ln σ and the log posterior last."""
    probes, p = inner.probes, inner.unbound.parameters
    values = quantities(inner.model, probes.integrands, samples[:, :p].T)
    sampled = (probes.kind >= MEAN) & ~probes.conditional
    # A least-squares or conditional bar is not a statistic of these samples.
    achieved = np.zeros(len(sampled)) if sampled.all() else inner.statistics(data, share).achieved
    for row in np.flatnonzero(sampled):
        achieved[row] = sample_statistic(
            probes.kind[row], probes.level[row], values[probes.quantity[row]]
        )
    below = (values[probes.integrands.quantity] < probes.integrands.threshold[:, None]).mean(axis=1)

    best = samples[samples[:, -1].argmax()]
    f = inner.model.values(data.x, best[:p, None])[:, 0]
    width = np.exp(best[-2]) * inner.widths(f, best)
    peak = -np.sum(np.log(width) + 0.5 * ((data.y - f) / width) ** 2)
    return Statistics(achieved, below, float(peak), len(samples), np.nan)


@dataclass(frozen=True)
class NestedChain:
    settings: Adaptation
    least_noise: float

    def solver(
        self, inner: Inner, rng: np.random.Generator
    ) -> Callable[[Data, float, float], Statistics]:
        def solve(data: Data, log_noise: float, share: float) -> Statistics:
            start = np.append(inner.rule.start, log_noise)
            chain = adaptive_metropolis(
                inner.likelihood, data, self.least_noise, start, self.settings, rng
            )
            # The chain barely moves along the ridge until it adapts, and needs as long again to
            # learn the ridge's length. Keeping those steps would thin its tails by 4%.
            return statistics_of_samples(inner, data, share, chain[2 * self.settings.start :])

        return solve
