"""Case I of the slides: maximum-entropy repeats with a published mean and scatter at each input."""

from dataclasses import dataclass

import numpy as np

from datafree.arrays import Floats, Ints
from datafree.posterior.inner import Inner
from datafree.samplers.data_sets import DataSets


def _positive(normal: Floats, variation: float) -> Floats:
    """exp(c · normal), with each row's c and scale chosen for mean 1 and sd `variation` exactly."""
    low, high = np.zeros((len(normal), 1)), np.full((len(normal), 1), 1e3)
    for _ in range(60):
        middle = (low + high) / 2
        values = np.exp(middle * (normal - normal.max(axis=1, keepdims=True)))
        values /= values.mean(axis=1, keepdims=True)
        wide = values.std(axis=1, ddof=1, keepdims=True) > variation
        low, high = np.where(wide, low, middle), np.where(wide, middle, high)
    return values


@dataclass(frozen=True)
class RepeatsSource:
    x: Floats  # (rows, inputs)
    means: Floats  # of ln y, if `geometric`
    scatters: Floats  # likewise; the standard deviation of one measurement
    bar_ratios: Floats  # the published bar over the scatter
    counts: Ints
    geometric: bool  # the bars are factors
    lognormal: bool  # the engine wants ln y
    exact: bool  # each data set has the published mean and scatter; the slides draw independently
    share: float

    def _repeats(self, row: int, steps: int, rng: np.random.Generator) -> Floats:
        count, mean, scatter = self.counts[row], self.means[row], self.scatters[row]
        if count == 1:
            return np.full((steps, 1), mean)
        normal = rng.standard_normal((steps, count))
        if self.exact:
            normal -= normal.mean(axis=1, keepdims=True)
            normal /= normal.std(axis=1, ddof=1, keepdims=True)
        if self.geometric or not self.lognormal:
            return mean + scatter * normal
        if self.exact:
            return mean * _positive(normal, scatter / mean)
        variance = np.log1p((scatter / mean) ** 2)
        return mean * np.exp(np.sqrt(variance) * normal - variance / 2)

    def sample(self, inner: Inner, steps: int, rng: np.random.Generator) -> DataSets:
        groups = [self._repeats(row, steps, rng) for row in range(len(self.counts))]
        achieved = []
        for group, ratio in zip(groups, self.bar_ratios, strict=True):
            achieved.append(group.mean(axis=1))
            if ratio:
                achieved.append(ratio * group.std(axis=1, ddof=1))
        y = np.hstack(groups)
        if self.geometric != self.lognormal:
            y = np.exp(y) if self.geometric else np.log(y)
        x = np.tile(np.repeat(self.x, self.counts, axis=0), (steps, 1, 1))
        return DataSets(x, y, np.full(steps, self.share), np.column_stack(achieved))
