"""What becomes of a row: its status and, if its bars can be met, a joint normal distribution."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from datafree.arrays import Floats
from datafree.randomness import stream
from datafree.rates.fit import Fit

Status = Literal["consistent", "scale_error", "inconsistent", "invalid"]
STATUSES: tuple[Status, ...] = get_args(Status)
# `independent` is what the bars alone suggest: each parameter varies by its own, uncorrelated.
Assumption = Literal["joint", "independent"]
ASSUMPTIONS: tuple[Assumption, ...] = get_args(Assumption)


@dataclass(frozen=True)
class Joint:
    """A fit with its recovered covariance. Where n was fixed, its entries are zero."""

    fit: Fit
    covariance: list[list[float]]
    achieved_bars: list[float]  # in standard deviations; A's is conditional if the published one is
    correlation_range: tuple[float, float]  # of ln A with Ea: 5% and 95% over the designs
    sd_scale: float  # of the error in ln k that is common to all points
    monte_carlo_error: float  # relative, of the band's width

    @property
    def sd(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def misses(self) -> list[float]:
        """Each achieved bar over the published one, less 1. One for each of `fit.fitted`."""
        pairs = zip(self.fit.fitted, self.fit.bars, strict=True)
        return [self.achieved_bars[index] / bar.value - 1 for index, bar in pairs]

    def correlation(self, first: int, second: int) -> float | None:
        product = self.sd[first] * self.sd[second]
        return float(self.covariance[first][second] / product) if product else None

    def root(self, assumption: Assumption) -> Floats:
        """(3, 3): L with L Lᵀ the covariance. Each column is an independent step of one sigma."""
        if assumption == "independent":
            return np.diag(self.achieved_bars)
        root, block = np.zeros((3, 3)), np.ix_(self.fit.fitted, self.fit.fitted)
        root[block] = np.linalg.cholesky(np.array(self.covariance)[block])
        return root

    def ln_factor(self, temperatures_k: Floats, assumption: Assumption) -> Floats:
        """ln f, where k lies between k/f and k·f with the coverage of the published bars."""
        steps = self.fit.gradients(temperatures_k) @ self.root(assumption)
        return self.fit.sigmas * np.linalg.norm(steps, axis=1)

    def samples(self, seed: int, row: int, count: int, assumption: Assumption = "joint") -> Floats:
        """(count, 3). A longer run starts with a shorter one's samples."""
        normals = stream(seed, "rate samples", row).standard_normal((count, 3))
        return self.fit.centre + np.einsum("jk,sk->sj", self.root(assumption), normals)


@dataclass(frozen=True)
class Outcome:
    row: int  # the line of the user's table
    reaction: str
    source: str
    status: Status
    reason: str
    joint: Joint | None
