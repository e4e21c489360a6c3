"""A published fit k = A (T/T0)ⁿ exp(−Ea/RT). Vectors and matrices are over (ln A, n, Ea)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datafree.arrays import Floats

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
class Fit:
    """One row of the table. A and Ea stay in the row's own units."""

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
    ln_a_bar: Bar
    n_bar: Bar | None  # None where n was fixed
    ea_bar: Bar
    sigmas: float  # the published bars, in standard deviations
    conditional: bool  # whether A's bar holds with n and Ea fixed
    points: int | None
    t0: float = 1.0  # in K; A and its bar belong to this reference temperature

    @property
    def centre(self) -> Floats:
        return np.array([np.log(self.a), self.n, self.ea])

    @property
    def fitted(self) -> list[int]:
        return [LN_A, N, EA] if self.n_bar else [LN_A, EA]

    @property
    def bars(self) -> list[Bar]:
        """One for each of `fitted`."""
        return [bar for bar in (self.ln_a_bar, self.n_bar, self.ea_bar) if bar]

    def gradients(self, temperatures_k: Floats) -> Floats:
        """(temperatures, 3): ln k is linear in the parameters, so it is `gradients @ centre`."""
        ones = np.ones_like(temperatures_k)
        ln_t = np.log(temperatures_k / self.t0)
        return np.column_stack([ones, ln_t, -self.ea_to_kelvin / temperatures_k])

    def temperatures_k(self, count: int) -> Floats:
        return np.linspace(self.t_min, self.t_max, count)
