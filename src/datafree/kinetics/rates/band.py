"""A distribution of (ln A, n, Ea) about a published curve, whatever it was made from."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from datafree.kinetics.rates.fit import Curve
from datafree.support.arrays import Floats
from datafree.support.randomness import stream

# `independent` is what the bars alone suggest: each parameter varies by its own, uncorrelated.
Assumption = Literal["joint", "independent"]
ASSUMPTIONS: tuple[Assumption, ...] = get_args(Assumption)


class Band(ABC):
    if TYPE_CHECKING:

        @property
        def curve(self) -> Curve: ...

        @property
        def covariance(self) -> list[list[float]]: ...

        @property
        def sigmas(self) -> float:
            """The published bars, in standard deviations."""

    @abstractmethod
    def root(self, assumption: Assumption) -> Floats:
        """(3, 3): L with L Lᵀ the covariance. Each column is an independent step of one sigma."""

    @property
    def sd(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def correlation(self, first: int, second: int) -> float | None:
        product = self.sd[first] * self.sd[second]
        return float(self.covariance[first][second] / product) if product else None

    def sd_ln_k(self, temperatures_k: Floats, assumption: Assumption = "joint") -> Floats:
        return np.linalg.norm(self.curve.gradients(temperatures_k) @ self.root(assumption), axis=1)

    def ln_factor(self, temperatures_k: Floats, assumption: Assumption) -> Floats:
        """ln f, where k lies between k/f and k·f with the coverage of the published bars."""
        return self.sigmas * self.sd_ln_k(temperatures_k, assumption)

    def samples(self, seed: int, row: int, count: int, assumption: Assumption = "joint") -> Floats:
        """(count, 3). A longer run starts with a shorter one's samples."""
        normals = stream(seed, "rate samples", row).standard_normal((count, 3))
        return self.curve.centre + np.einsum("jk,sk->sj", self.root(assumption), normals)
