"""Data sets for error bars on data: repeats that have each row's mean and scatter.

This is Case I of the slides. docs/method/error-bars.md has the method.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.experiment.sample_size import SampleSizePrior
from datafree.inference.sampler import DataSet, Sampler, SamplerOutput
from datafree.kernels.likelihood import Data
from datafree.support.arrays import Floats, Ints


def _positive_repeats(normal: Floats, variation: float) -> Floats:
    """Turn each row of normal draws into positive numbers with mean 1 and sd `variation` exactly.

    They stand for repeated measurements under lognormal noise, relative to their published mean.
    They are proportional to exp(c · normal), and bisection finds each row's c.
    """
    low, high = np.zeros((len(normal), 1)), np.full((len(normal), 1), 1e3)
    for _ in range(60):
        middle = (low + high) / 2
        values = np.exp(middle * (normal - normal.max(axis=1, keepdims=True)))
        values /= values.mean(axis=1, keepdims=True)
        wide = values.std(axis=1, ddof=1, keepdims=True) > variation
        low, high = np.where(wide, low, middle), np.where(wide, middle, high)
    return values


class TableRows(NamedTuple):
    """The repeats and the scatter in each row of a table of bars, at one sample size."""

    repeats: Ints  # (rows,)
    scatters: Floats  # the standard deviation of one measurement; of ln y, for factors
    bar_ratios: Floats  # the published bar over the scatter
    widening: float = 1.0  # a factor on the scatter: see `Adequacy.widening`


@dataclass(frozen=True)
class RepeatsSampler(Sampler):
    """A sampler of the repeated measurements behind a table of means with error bars."""

    x: Floats  # (rows, inputs)
    means: Floats  # of ln y, if `geometric`
    sqrt_weights: Floats
    size_prior: SampleSizePrior
    rows: list[TableRows]  # for each sample size in `size_prior`
    geometric: bool  # the bars are factors
    in_logarithm: bool  # the model is fitted to ln y
    exact: bool  # each data set has the published means and scatters; the slides draw independently
    noise_fraction: float
    start: Floats  # (coordinates,): where fits begin

    @property
    def posteriors_differ(self) -> bool:
        """Whether the data sets' posteriors lie far apart, so that a chain needs more of them.

        They do unless every data set has exactly the published means and scatters.
        """
        return not self.exact

    @property
    def is_alike_at_each_size(self) -> bool:
        """Whether all data sets with the same number of repeats have the same posterior.

        They do if each has exactly the published means and scatters, which are sufficient
        statistics.
        """
        return self.exact

    def _draw_repeats(
        self, mean: float, scatter: float, shape: tuple[int, int], rng: np.random.Generator
    ) -> Floats:
        """Draw the repeated measurements of one table row, in the `shape` (data sets, repeats).

        They are normal, but lognormal where a mean and scatter of y are given for a fit to ln y.
        """
        if shape[1] == 1:
            return np.full(shape, mean)
        normal = rng.standard_normal(shape)
        if self.exact:
            normal -= normal.mean(axis=1, keepdims=True)
            normal /= normal.std(axis=1, ddof=1, keepdims=True)
        if self.geometric or not self.in_logarithm:
            return mean + scatter * normal
        if self.exact:
            return mean * _positive_repeats(normal, scatter / mean)
        variance = np.log1p((scatter / mean) ** 2)
        return mean * np.exp(np.sqrt(variance) * normal - variance / 2)

    def data_sets_at_size(self, index: int, sets: int, rng: np.random.Generator) -> list[DataSet]:
        """Draw data sets of repeated measurements that reproduce a table of means with error bars.

        The repeats in a row with the mean m and the scatter s are m + s z, for standard normal z.
        If `exact`, z is standardised to have the sample mean 0 and sd 1, so that the data set has
        the table's sufficient statistics. Any widening comes after the summaries are recorded.

        Args:
            index: The sample size, as an index into `size_prior.sizes`.
            sets: How many data sets to draw.
            rng: The random stream.
        """
        repeats, scatters, ratios, widening = self.rows[index]
        groups, achieved = [], []
        for mean, scatter, n, ratio in zip(self.means, scatters, repeats, ratios, strict=True):
            groups.append(self._draw_repeats(mean, scatter, (sets, n), rng))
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
        x = np.repeat(self.x, repeats, axis=0)
        sqrt_weights = np.repeat(self.sqrt_weights, repeats)
        size = int(self.size_prior.sizes[index])
        return [
            DataSet(Data(x, y, 1.0, sqrt_weights), size, self.noise_fraction, numbers, self.start)
            for y, numbers in zip(outputs, np.column_stack(achieved), strict=True)
        ]

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> SamplerOutput:
        """Draw `sets` independent data sets, each with its number of repeats from the prior."""
        indices, counts = np.unique(self.size_prior.draw(sets, rng), return_counts=True)
        found = []
        for index, count in zip(indices, counts, strict=True):
            found += self.data_sets_at_size(index, count, rng)
        return SamplerOutput([found[index] for index in rng.permutation(sets)])
