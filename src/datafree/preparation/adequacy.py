"""Whether bars on the data agree with the model, and with the form of its noise."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtrit

from datafree.arrays import Floats, Ints
from datafree.kernels.likelihood import Data
from datafree.posterior.inner import Inner
from datafree.study.measurements import Bar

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
