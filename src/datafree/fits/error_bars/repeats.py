"""Bars on data (Case I of the slides): repeats with each row's mean and scatter."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.sample_size import SampleSizePrior
from datafree.inference.sampler import DataSet, Sampler, SamplerOutput
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints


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


class Rows(NamedTuple):
    """The table, at one number of repeats."""

    repeats: Ints
    scatters: Floats  # the standard deviation of one measurement; of ln y, for factors
    bar_ratios: Floats  # the published bar over the scatter
    widening: float = 1.0  # of the scatter: see `Adequacy.widening`


@dataclass(frozen=True)
class RepeatsSampler(Sampler):
    x: Floats  # (rows, inputs)
    means: Floats  # of ln y, if `geometric`
    sqrt_weights: Floats
    size_prior: SampleSizePrior
    rows: list[Rows]  # for each count
    geometric: bool  # the bars are factors
    in_logarithm: bool  # the engine wants ln y
    exact: bool  # each data set has the published means and scatters; the slides draw independently
    noise_fraction: float
    start: Floats

    @property
    def posteriors_differ(self) -> bool:
        return not self.exact

    @property
    def is_alike_at_each_size(self) -> bool:
        return self.exact

    def _repeats(
        self, mean: float, scatter: float, shape: tuple[int, int], rng: np.random.Generator
    ) -> Floats:
        """(data sets, repeats)."""
        if shape[1] == 1:
            return np.full(shape, mean)
        normal = rng.standard_normal(shape)
        if self.exact:
            normal -= normal.mean(axis=1, keepdims=True)
            normal /= normal.std(axis=1, ddof=1, keepdims=True)
        if self.geometric or not self.in_logarithm:
            return mean + scatter * normal
        if self.exact:
            return mean * _positive(normal, scatter / mean)
        variance = np.log1p((scatter / mean) ** 2)
        return mean * np.exp(np.sqrt(variance) * normal - variance / 2)

    def at_count(self, index: int, sets: int, rng: np.random.Generator) -> list[DataSet]:
        repeats, scatters, ratios, widening = self.rows[index]
        groups, achieved = [], []
        for mean, scatter, count, ratio in zip(self.means, scatters, repeats, ratios, strict=True):
            groups.append(self._repeats(mean, scatter, (sets, count), rng))
            achieved.append(groups[-1].mean(axis=1))
            if ratio:
                achieved.append(ratio * groups[-1].std(axis=1, ddof=1))
        outputs = np.hstack(groups)
        if self.geometric != self.in_logarithm:
            outputs = np.exp(outputs) if self.geometric else np.log(outputs)
        if widening != 1:
            groups = np.split(outputs, np.cumsum(repeats)[:-1], axis=1)
            means = np.repeat([group.mean(axis=1) for group in groups], repeats, axis=0).T
            outputs = means + widening * (outputs - means)
        x, roots = np.repeat(self.x, repeats, axis=0), np.repeat(self.sqrt_weights, repeats)
        count = int(self.size_prior.sizes[index])
        return [
            DataSet(Data(x, y, 1.0, roots), count, self.noise_fraction, numbers, self.start)
            for y, numbers in zip(outputs, np.column_stack(achieved), strict=True)
        ]

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        indices, sizes = np.unique(self.size_prior.draw(sets, rng), return_counts=True)
        found = [
            one for pair in zip(indices, sizes, strict=True) for one in self.at_count(*pair, rng)
        ]
        return SamplerOutput([found[index] for index in rng.permutation(sets)])
