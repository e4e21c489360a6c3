"""Uncertainties that are taken as they were stated, since no lost fit lies behind them.

Each becomes a covariance of (ln A, n, Ea), so that it is sampled and propagated like a fit's.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from datafree.kinetics.rates.band import Assumption, Band
from datafree.kinetics.rates.fit import LN_A, Curve, Fit
from datafree.support.arrays import Floats

JPL_REFERENCE_K = 298.0
# `overall` counts every error. The others are one laboratory's bars, which may not.
Form = Literal["overall", "a_alone", "widest"]


@dataclass(frozen=True)
class Stated(Band):
    form: Form
    curve: Curve
    covariance: list[list[float]]
    sigmas: float
    keeps_rate: bool = False  # The row has no A, and `curve` is 1: a factor on the mechanism's k.
    has_range: bool = True

    def root(self, assumption: Assumption = "joint") -> Floats:
        """The same under both assumptions, since no correlation was recovered."""
        covariance = np.array(self.covariance)
        sd = np.sqrt(np.diag(covariance))
        inverse = np.divide(1, sd, out=np.zeros(3), where=sd > 0)
        variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
        return (sd[:, None] * axes * np.sqrt(variances.clip(0)))[:, ::-1]


def _offset_and_tilt(
    curve: Curve, least_sd: float, pivot: float, far_sd: float, reach: float
) -> list[list[float]]:
    """sd(ln k) is `least_sd` where 1/T is `pivot`, and grows to `far_sd` at `reach` from there."""
    sd_kelvin = np.sqrt(far_sd**2 - least_sd**2) / reach
    root = np.array([[least_sd, sd_kelvin * pivot], [0, 0], [0, sd_kelvin / curve.ea_to_kelvin]])
    return (root @ root.T).tolist()


def changing_factor(curve: Curve, sd_at_t_min: float, sd_at_t_max: float) -> list[list[float]]:
    """The smaller sd of ln k everywhere, and an independent tilt about the end that has it.

    One error that shrank from end to end would pass through zero outside the range.
    """
    least, most = sorted((sd_at_t_min, sd_at_t_max))
    pivot = 1 / (curve.t_min if least == sd_at_t_min else curve.t_max)
    return _offset_and_tilt(curve, least, pivot, most, 1 / curve.t_min - 1 / curve.t_max)


def jpl_factor(curve: Curve, sd_at_298: float, sd_g_k: float) -> list[list[float]]:
    """sd(ln k) = sd_at_298 + sd_g_k |1/T − 1/298|, met at 298 K and at the range's farther end.

    No covariance has that kink, so this is an offset and an independent tilt about 298 K.
    """
    pivot = 1 / JPL_REFERENCE_K
    reach = max(abs(1 / curve.t_min - pivot), abs(1 / curve.t_max - pivot))
    return _offset_and_tilt(curve, sd_at_298, pivot, sd_at_298 + sd_g_k * reach, reach)


def widest_reading(fit: Fit) -> Stated:
    """For bars that no fit gives: a band that holds both of their other readings over the range.

    The bars may be independent. Or A's may be a factor on k at some temperature in the range,
    which grows from there by the other bars, as JPL's and IUPAC's do.
    """
    bars = np.zeros(3)
    bars[fit.fitted] = [bar.value for bar in fit.bars]
    steps = fit.gradients(fit.temperatures_k(21)) * bars
    independent = (steps**2).sum(axis=1)
    from_an_end = np.abs(steps[:, None] - steps[[0, -1]]).sum(axis=2).max(axis=1)
    covariance = np.diag(bars**2)
    covariance[LN_A, LN_A] += ((bars[LN_A] + from_an_end) ** 2 - independent).max().clip(0)
    return Stated("widest", fit.curve, covariance.tolist(), fit.sigmas)
