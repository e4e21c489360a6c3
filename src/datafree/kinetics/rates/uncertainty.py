"""A published k = A (T/T0)ⁿ exp(−Ea/RT), and distributions of (ln A, n, Ea) about it.

Each becomes a covariance of (ln A, n, Ea), so that it is sampled and propagated like a fit's.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from datafree.support.arrays import Floats
from datafree.support.randomness import stream

LN_A, N, EA = range(3)


class RoundedBar(NamedTuple):
    """A published bar as one standard deviation, and how far its printed digits let it lie."""

    value: float
    low: float
    high: float

    def within(self, fraction: float) -> "RoundedBar":
        """A copy of this bar whose interval of rounding is capped at ±`fraction` of the bar."""
        low, high = self.value * (1 - fraction), self.value * (1 + fraction)
        return RoundedBar(self.value, max(self.low, low), min(self.high, high))


@dataclass(frozen=True)
class Arrhenius:
    """A modified Arrhenius rate coefficient k(T), over a range of temperatures.

    A and Ea stay in the row's own units.
    """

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
    def middle_k(self) -> Floats:
        """The temperature in the middle of the range, as an array of one."""
        return self.temperatures_k(3)[1:2]

    @property
    def centre(self) -> Floats:
        """The published values of (ln A, n, Ea)."""
        return np.array([np.log(self.a), self.n, self.ea])

    @property
    def to_plain(self) -> Floats:
        """The matrix that converts a change of this curve's (ln A, n, Ea) to a mechanism's form.

        The curve is k = A (T/T0)ⁿ exp(−Ea/RT), with Ea in its published unit. The result is the
        change of (ln A, n, Ea/R) with T0 = 1 K.
        """
        return np.array([[1, -np.log(self.t0), 0], [0, 1, 0], [0, 0, self.ea_to_kelvin]])

    def gradients(self, temperatures_k: Floats) -> Floats:
        """The derivatives of ln k in (ln A, n, Ea), with a row for each temperature.

        ln k is linear in the parameters, so it is `gradients @ centre`.
        """
        ones = np.ones_like(temperatures_k)
        ln_t = np.log(temperatures_k / self.t0)
        return np.column_stack([ones, ln_t, -self.ea_to_kelvin / temperatures_k])

    def ln_k(self, temperatures_k: Floats) -> Floats:
        """The logarithm of the rate coefficient at each temperature, with k in m³, kmol and s."""
        return self.gradients(temperatures_k) @ self.centre + math.log(self.a_to_si)

    def temperatures_k(self, count: int) -> Floats:
        """Evenly spaced temperatures over the range, `count` of them."""
        return np.linspace(self.t_min, self.t_max, count)


@dataclass(frozen=True)
class ArrheniusFit(Arrhenius):
    """An Arrhenius curve with the published bars of its least-squares fit."""

    ln_a_bar: RoundedBar
    n_bar: RoundedBar | None  # None where n was fixed
    ea_bar: RoundedBar
    sigmas: float  # the published bars, in standard deviations
    conditional: bool  # whether A's bar holds with n and Ea fixed
    points: int | None
    probability: float | None = None  # that the bars cover, unless they were given in sigmas
    roundings: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of ln A, n and Ea, by their digits

    @property
    def curve(self) -> Arrhenius:
        """The fit's Arrhenius curve, without its bars."""
        return Arrhenius(**{each.name: getattr(self, each.name) for each in fields(Arrhenius)})

    @property
    def fitted(self) -> list[int]:
        """The indices in (ln A, n, Ea) of the parameters that were fitted."""
        return [LN_A, N, EA] if self.n_bar else [LN_A, EA]

    @property
    def bars(self) -> list[RoundedBar]:
        """The bars of the fitted parameters, in the order of `fitted`."""
        return [bar for bar in (self.ln_a_bar, self.n_bar, self.ea_bar) if bar]


# `independent` is what the bars alone suggest: each parameter varies by its own, uncorrelated.
Assumption = Literal["joint", "independent"]
ASSUMPTIONS: tuple[Assumption, ...] = get_args(Assumption)


class RateUncertainty(ABC):
    """A distribution of (ln A, n, Ea) about an Arrhenius curve, which gives a band on k(T)."""

    if TYPE_CHECKING:

        @property
        def curve(self) -> Arrhenius: ...

        @property
        def covariance(self) -> list[list[float]]: ...

        @property
        def sigmas(self) -> float:
            """The number of standard deviations that the published bars span."""

    @abstractmethod
    def covariance_factor(self, assumption: Assumption) -> Floats:
        """A (3, 3) matrix L for which L Lᵀ is the covariance of (ln A, n, Ea).

        Each column is an independent step of one sigma.
        """

    @property
    def sd(self) -> Floats:
        """The standard deviations of (ln A, n, Ea)."""
        return np.sqrt(np.diag(self.covariance))

    def correlation(self, first: int, second: int) -> float | None:
        """The correlation of two of (ln A, n, Ea), by index, or None if either does not vary."""
        product = self.sd[first] * self.sd[second]
        return float(self.covariance[first][second] / product) if product else None

    def sd_ln_k(self, temperatures_k: Floats, assumption: Assumption = "joint") -> Floats:
        """The standard deviation of the log rate coefficient, ln k, at each temperature.

        Under `independent`, the recovered correlations of ln A, n and Ea are ignored.
        """
        return np.linalg.norm(
            self.curve.gradients(temperatures_k) @ self.covariance_factor(assumption), axis=1
        )

    def ln_factor(self, temperatures_k: Floats, assumption: Assumption) -> Floats:
        """The logarithm of the uncertainty factor f at each temperature.

        k lies between k/f and k·f with the coverage of the published bars.
        """
        return self.sigmas * self.sd_ln_k(temperatures_k, assumption)

    def samples(self, seed: int, row: int, count: int, assumption: Assumption = "joint") -> Floats:
        """Draw `count` samples of a rate's (ln A, n, Ea) from a normal distribution, as (count, 3).

        Each `row` of the table of rates has its own random numbers. A longer run starts with a
        shorter one's samples.
        """
        normals = stream(seed, "rate samples", row).standard_normal((count, 3))
        return self.curve.centre + np.einsum(
            "jk,sk->sj", self.covariance_factor(assumption), normals
        )


JPL_REFERENCE_K = 298.0
# `overall` counts every error. The others are one laboratory's bars, which may not.
Form = Literal["overall", "a_alone", "widest"]


@dataclass(frozen=True)
class StatedUncertainty(RateUncertainty):
    """A rate's uncertainty that is taken as its row states it, with no fit recovered.

    It is an evaluation's factor on k, a bar on A alone, or the widest reading of inconsistent bars.
    """

    form: Form
    curve: Arrhenius
    covariance: list[list[float]]
    sigmas: float
    keeps_rate: bool = False  # The row has no A, and `curve` is 1: a factor on the mechanism's k.
    has_range: bool = True

    def covariance_factor(self, assumption: Assumption = "joint") -> Floats:
        """A matrix L for which L Lᵀ is the covariance of (ln A, n, Ea), which may be singular.

        `assumption` is ignored: this uncertainty was stated, so it has no recovered correlation to
        leave out.
        """
        covariance = np.array(self.covariance)
        sd = np.sqrt(np.diag(covariance))
        inverse = np.divide(1, sd, out=np.zeros(3), where=sd > 0)
        variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
        return (sd[:, None] * axes * np.sqrt(variances.clip(0)))[:, ::-1]


def _offset_and_tilt(
    curve: Arrhenius, least_sd: float, pivot: float, far_sd: float, reach: float
) -> list[list[float]]:
    """The covariance of (ln A, n, Ea) for an offset of ln k and an independent tilt in 1/T.

    sd(ln k) is `least_sd` where 1/T is `pivot`, and grows to `far_sd` at `reach` from there.
    """
    sd_kelvin = np.sqrt(far_sd**2 - least_sd**2) / reach
    sd_ea = sd_kelvin / curve.ea_to_kelvin
    covariance_factor = np.array([[least_sd, sd_kelvin * pivot], [0, 0], [0, sd_ea]])
    return (covariance_factor @ covariance_factor.T).tolist()


def changing_factor(curve: Arrhenius, sd_at_t_min: float, sd_at_t_max: float) -> list[list[float]]:
    """The covariance of (ln A, n, Ea) that gives ln k a stated sd at T_min and another at T_max.

    It is an offset with the smaller sd, plus an independent tilt in 1/T about the end that has that
    sd. A single error that shrank from end to end would pass through zero outside the range.
    """
    least, most = sorted((sd_at_t_min, sd_at_t_max))
    pivot = 1 / (curve.t_min if least == sd_at_t_min else curve.t_max)
    return _offset_and_tilt(curve, least, pivot, most, 1 / curve.t_min - 1 / curve.t_max)


def jpl_factor(curve: Arrhenius, sd_at_298: float, sd_g_k: float) -> list[list[float]]:
    """The covariance of (ln A, n, Ea) for a rate's uncertainty as NASA JPL's evaluations give it.

    Their form is sd(ln k) = sd_at_298 + sd_g_k |1/T − 1/298|. No covariance has its kink, so this
    is an offset and an independent tilt about 298 K. It equals their form at 298 K and at the
    farther end of the range of T.
    """
    pivot = 1 / JPL_REFERENCE_K
    reach = max(abs(1 / curve.t_min - pivot), abs(1 / curve.t_max - pivot))
    return _offset_and_tilt(curve, sd_at_298, pivot, sd_at_298 + sd_g_k * reach, reach)


def widest_reading(fit: ArrheniusFit) -> StatedUncertainty:
    """A cautiously wide uncertainty for a rate whose published bars no least-squares fit can give.

    It covers both other things that the authors may have meant. The bars on ln A, n and Ea may be
    independent. Or A's may be a factor on k at some temperature in the range, which grows from
    there by the other bars, as in JPL's and IUPAC's evaluations.
    """
    bars = np.zeros(3)
    bars[fit.fitted] = [bar.value for bar in fit.bars]
    steps = fit.gradients(fit.temperatures_k(21)) * bars
    independent = (steps**2).sum(axis=1)
    from_an_end = np.abs(steps[:, None] - steps[[0, -1]]).sum(axis=2).max(axis=1)
    covariance = np.diag(bars**2)
    covariance[LN_A, LN_A] += ((bars[LN_A] + from_an_end) ** 2 - independent).max().clip(0)
    return StatedUncertainty("widest", fit.curve, covariance.tolist(), fit.sigmas)
