"""The paper's inner solver: an adaptive chain for each data set, and statistics of its samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats
from datafree.experiment.summaries import Mean
from datafree.kernels.adaptive import Adaptation, adaptive_metropolis
from datafree.kernels.likelihood import Data
from datafree.kernels.statistics import Statistics
from datafree.posterior.measures import Measures


def statistics_of_samples(
    measures: Measures, data: Data, share: float, samples: Floats
) -> Statistics:
    """`samples` is (steps, coordinates + 2), with ln σ and the log posterior last."""
    inner, rows, probes = measures.inner, measures.criteria.estimates, measures.probes(len(data.y))
    p = inner.p
    values = measures.quantities.values(samples[:, :p].T)
    sampled = {
        k: row for k, row in enumerate(rows) if isinstance(row, Mean) and not row.conditional
    }
    # A least-squares or conditional bar is not a statistic of these samples.
    complete = len(sampled) == len(rows)
    achieved = np.zeros(len(rows)) if complete else measures.estimates(data, share).achieved
    for k, row in sampled.items():
        achieved[k] = row.of_samples(values[row.quantity])
    below = (values[probes.integrands.quantity] < probes.integrands.threshold[:, None]).mean(axis=1)

    best = samples[samples[:, -1].argmax()]
    f = inner.model.values(data.x, best[:p, None])[:, 0]
    width = np.exp(best[-2]) * inner.noise.widths(f, inner.shares(best))
    peak = -np.sum(np.log(width) + 0.5 * ((data.y - f) / width) ** 2)
    return Statistics(achieved, below, float(peak), len(samples), np.nan)


@dataclass(frozen=True)
class NestedChain:
    settings: Adaptation
    least_noise: float

    def solver(
        self, measures: Measures, rng: np.random.Generator
    ) -> Callable[[Data, float, float], Statistics]:
        inner = measures.inner

        def solve(data: Data, log_noise: float, share: float) -> Statistics:
            start = np.append(inner.start, log_noise)
            chain = adaptive_metropolis(
                inner.likelihood, data, self.least_noise, start, self.settings, rng
            )
            # The chain barely moves along the ridge until it adapts, and needs as long again to
            # learn the ridge's length. Keeping those steps would thin its tails by 4%.
            return statistics_of_samples(measures, data, share, chain[2 * self.settings.start :])

        return solve
