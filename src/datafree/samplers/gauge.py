"""The published numbers, and how near is near enough."""

from typing import NamedTuple

import numpy as np

from datafree.arrays import Flags, Floats

# Beyond rounding. A least-squares bar follows from the design alone, so it must be met closely.
FIT_BAR_LIMIT = 0.02
POSTERIOR_BAR_LIMIT = 0.05
LOCATION_LIMIT = 0.15  # standard errors
# A table has more values than the model has parameters, and they are often read off a plot.
TABLE_LOCATION_LIMIT = 0.5


class Summary(NamedTuple):
    """One published number, in the engine's terms. `kernels.statistics` has the kinds."""

    subject: str  # a parameter's name, or a table's row
    name: str
    quantity: int
    kind: int
    published: float
    rounding: float
    level: float = 0.5
    conditional: bool = False
    scale: float = 1.0  # printed = scale · published, or the exponential of that
    exponential: bool = False

    def printed(self, value: float) -> float:
        return float(np.exp(self.scale * value) if self.exponential else self.scale * value)


def upward(slack: Floats) -> Floats:
    """How far rounding lets a bar's logarithm rise, from how far it lets it fall."""
    return np.log(2 - np.exp(-slack))


class Gauge(NamedTuple):
    published: Floats  # (summaries,)
    widths: Floats  # (bars, summaries): each quantity's standard error, as a linear map
    width_limits: Floats  # (bars,): on |ln(achieved / published)|, beyond rounding
    slack: Floats  # (bars,): how far rounding lets that logarithm fall
    units: Floats  # (summaries,): a standard error for a location; infinite for a bar
    roundings: Floats  # (summaries,)
    skewable: Flags  # (summaries,): a quantile, which chance in the residuals can move
    location_limits: Floats | float = LOCATION_LIMIT  # in `units`

    def conflicts(self, achieved: Floats, allowance: float = 0.0) -> Flags:
        """Which summaries the data sets `achieved` (sets, summaries) miss on average.

        `allowance` widens each limit: by that share of a bar, or thrice that many standard errors.
        """
        mean = achieved.mean(axis=0)
        ratios = np.maximum(self.widths @ mean / (self.widths @ self.published), 1e-300)
        beyond = np.maximum(np.log(ratios) - upward(self.slack), -np.log(ratios) - self.slack)
        wide = beyond > self.width_limits + allowance
        chance = 3 * achieved.std(axis=0) * self.skewable
        limits = (self.location_limits + 3 * allowance) * self.units + self.roundings + chance
        return (np.abs(mean - self.published) > limits) | (self.widths[wide] != 0).any(axis=0)


def paper_allowance(delta: float) -> float:
    """The relative error in a 90% interval's width at which F_δ has fallen to exp(−½)."""
    return float(1 / np.sqrt(2 * SPREAD_PENALTY * delta))


# Eq. 19's divergence for a normal posterior's 5% and 95% quantiles, to second order: this times
# ln²(width ratio), and this times the squared shift in standard errors.
SPREAD_PENALTY = 0.64
SHIFT_PENALTY = 0.213
