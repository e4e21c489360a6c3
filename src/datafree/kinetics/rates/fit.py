"""A published fit k = A (T/T0)ⁿ exp(−Ea/RT). Vectors and matrices are over (ln A, n, Ea)."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np

from datafree.support.arrays import Floats

LN_A, N, EA = range(3)


class Bar(NamedTuple):
    """A published bar as one standard deviation, and how far its printed digits let it lie."""

    value: float
    low: float
    high: float

    def within(self, share: float) -> "Bar":
        """The same bar, allowed to move by no more than `share` of itself."""
        low, high = self.value * (1 - share), self.value * (1 + share)
        return Bar(self.value, max(self.low, low), min(self.high, high))


@dataclass(frozen=True)
class Curve:
    """k(T) over a range. A and Ea stay in the row's own units."""

    a: float
    n: float
    ea: float
    a_units: str
    ea_units: str
    order: float  # of the reaction, as A's units imply
    a_to_si: float  # the factor to m³, kmol and s
    ea_to_kelvin: float  # the factor to Ea/R
    t_min: float
    t_max: float
    t0: float = field(default=1.0, kw_only=True)  # in K; A and its bar belong to it

    @property
    def centre(self) -> Floats:
        return np.array([np.log(self.a), self.n, self.ea])

    @property
    def to_plain(self) -> Floats:
        """(3, 3): takes a change of (ln A, n, Ea) to one of (ln A, n, Ea/R) with T0 = 1 K."""
        return np.array([[1, -np.log(self.t0), 0], [0, 1, 0], [0, 0, self.ea_to_kelvin]])

    def gradients(self, temperatures_k: Floats) -> Floats:
        """(temperatures, 3): ln k is linear in the parameters, so it is `gradients @ centre`."""
        ones = np.ones_like(temperatures_k)
        ln_t = np.log(temperatures_k / self.t0)
        return np.column_stack([ones, ln_t, -self.ea_to_kelvin / temperatures_k])

    def temperatures_k(self, count: int) -> Floats:
        return np.linspace(self.t_min, self.t_max, count)


@dataclass(frozen=True)
class Fit(Curve):
    """A curve with the bars of its least-squares fit."""

    ln_a_bar: Bar
    n_bar: Bar | None  # None where n was fixed
    ea_bar: Bar
    sigmas: float  # the published bars, in standard deviations
    conditional: bool  # whether A's bar holds with n and Ea fixed
    points: int | None
    probability: float | None = None  # that the bars cover, unless they were given in sigmas
    roundings: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of ln A, n and Ea, by their digits

    @property
    def curve(self) -> Curve:
        return Curve(**{each.name: getattr(self, each.name) for each in fields(Curve)})

    @property
    def fitted(self) -> list[int]:
        return [LN_A, N, EA] if self.n_bar else [LN_A, EA]

    @property
    def bars(self) -> list[Bar]:
        """One for each of `fitted`."""
        return [bar for bar in (self.ln_a_bar, self.n_bar, self.ea_bar) if bar]
