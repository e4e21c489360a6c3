"""Bars on data (Case I of the slides): repeats with each row's mean and scatter."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtrit

from datafree.experiment.layout import CountPrior
from datafree.inference.data_sets import DataSet, Sample, Sampler
from datafree.inference.inner import Inner
from datafree.kernels.likelihood import Data
from datafree.study.measurements import Bar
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
    widening: float = 1.0  # of the scatter, where the means lie too far from the model for it


@dataclass(frozen=True)
class RepeatsSampler(Sampler):
    x: Floats  # (rows, inputs)
    means: Floats  # of ln y, if `geometric`
    root_weights: Floats
    counts: CountPrior
    rows: list[Rows]  # for each count
    geometric: bool  # the bars are factors
    in_logarithm: bool  # the engine wants ln y
    exact: bool  # each data set has the published means and scatters; the slides draw independently
    share: float
    start: Floats

    @property
    def posteriors_differ(self) -> bool:
        return not self.exact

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
        x, roots = np.repeat(self.x, repeats, axis=0), np.repeat(self.root_weights, repeats)
        count = int(self.counts.counts[index])
        return [
            DataSet(Data(x, y, 1.0, roots), count, self.share, numbers, self.start)
            for y, numbers in zip(outputs, np.column_stack(achieved), strict=True)
        ]

    def sample(self, steps: int, sets: int, effort: int, rng: np.random.Generator) -> Sample:
        indices, sizes = np.unique(self.counts.draw(sets, rng), return_counts=True)
        found = [
            one for pair in zip(indices, sizes, strict=True) for one in self.at_count(*pair, rng)
        ]
        return Sample([found[index] for index in rng.permutation(sets)])


SIGNIFICANCE = 1e-3


class Adequacy(NamedTuple):
    """An analysis of variance, from one data set with exactly the table's means and scatters."""

    misses: Floats  # (rows,): each mean's squared miss, times its repeats
    variances: Floats  # (rows,): of the repeats
    freedoms: Ints  # (rows,)
    spare: int  # rows beyond the parameters

    @classmethod
    def of(cls, inner: Inner, data: Data, repeats: Ints) -> "Adequacy":
        theta = inner.peak(data).theta
        f = inner.model.values(data.x, theta[: inner.p, None])[:, 0]
        residuals = (data.y - f) * data.root_weights / inner.noise.widths(f, inner.shares(theta))
        groups = np.split(residuals, np.cumsum(repeats)[:-1])
        misses = repeats * np.array([group.mean() for group in groups]) ** 2
        variances = np.array([group.var(ddof=int(len(group) > 1)) for group in groups])
        return cls(misses, variances, repeats - 1, len(repeats) - inner.p)

    @property
    def lack_of_fit(self) -> float:
        """The Birge ratio, where the F test finds it significant; else 1."""
        if self.spare < 1 or not self.freedoms.any():
            return 1.0
        ratio = self.misses.sum() / self.spare / np.average(self.variances, weights=self.freedoms)
        return (
            np.sqrt(ratio) if fdtrc(self.spare, self.freedoms.sum(), ratio) < SIGNIFICANCE else 1.0
        )

    @property
    def widening(self) -> float:
        """Of the scatter, so that the 90% band is that of a fit to the means alone."""
        if self.lack_of_fit == 1:
            return 1.0
        pure, spare = self.freedoms.sum(), self.spare
        variance = (self.lack_of_fit * stdtrit(spare, 0.95) / stdtrit(pure + spare, 0.95)) ** 2
        return np.sqrt((variance * (pure + spare) - spare * self.lack_of_fit**2) / pure)

    def notes(self, bars: list[Bar], noise: str, widened: bool) -> list[str]:
        notes = []
        if self.lack_of_fit > 1:
            outcome = (
                "The band was widened to that of a fit to the values alone."
                if widened
                else f"The misfit was counted as {noise} noise; `noise: bars` would widen the band."
            )
            notes.append(
                f"The table's values lie {self.lack_of_fit:.2g} times as far from the model as"
                f" their bars explain, row {bars[self.misses.argmax()].line} most of all. {outcome}"
            )
        repeated = np.flatnonzero(self.freedoms)
        if len(repeated) > 1 and self._are_unequal(
            self.variances[repeated], self.freedoms[repeated]
        ):
            order = repeated[np.argsort(self.variances[repeated])]
            ratio = np.sqrt(self.variances[order[-1]] / self.variances[order[0]])
            notes.append(
                f"The bars do not follow {noise} noise: beside it, that of row"
                f" {bars[order[-1]].line} is {ratio:.3g} times that of row {bars[order[0]].line}."
                " The form of the noise weighs the rows, so consider `noise: bars`."
            )
        return notes

    @staticmethod
    def _are_unequal(variances: Floats, freedoms: Ints) -> bool:
        """Bartlett's test."""
        scale = 1 + (np.sum(1 / freedoms) - 1 / freedoms.sum()) / (3 * (len(freedoms) - 1))
        statistic = freedoms @ np.log(np.average(variances, weights=freedoms) / variances) / scale
        return bool(chdtrc(len(freedoms) - 1, statistic) < SIGNIFICANCE)
