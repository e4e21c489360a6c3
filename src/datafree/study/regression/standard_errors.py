"""The estimate and the standard error that all the numbers of one row allow together."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from datafree.study.parameters import SYMMETRIC
from datafree.study.printed import Coverage, Printed, PValue
from datafree.study.profile_intervals import Ends, skew_of, wald_half_width
from datafree.study.regression.coefficient_rows import CoefficientRow, ParameterKeys

# A row is left as printed if that fixes its numbers to this fraction of its standard error.
FINE_ENOUGH = 0.05
# A p value may be that of a likelihood ratio, whose z differs from Wald's by about this fraction.
P_VALUE_ROOM = 0.01
# Floated variances give the errors of contrasts only to about this fraction.
FLOATING_ROOM = 0.02
NO_TEST = 0.0, math.inf


class Limits(NamedTuple):
    """The least and the most that a coefficient and its standard error can be."""

    estimate: Ends
    error: Ends

    @property
    def looseness(self) -> float:
        """How much rounding leaves unknown of a coefficient and its standard error.

        It is the sum of the widths of their two ranges, divided by the largest standard error.
        """
        return float(np.ptp(self.estimate) + np.ptp(self.error)) / self.error[1]

    def parameter_keys(self) -> ParameterKeys:
        """These ranges of a value and its standard error, as an entry of a study's `parameters`."""
        return {"value": between(*self.estimate), "standard_error": between(*self.error)}


def between(low: float, high: float) -> str:
    """Two limits as the text that `Printed.parse` reads as one number with its rounding."""
    return f"between {low:.7g} and {high:.7g}"


def sqrt_ends(printed: str) -> Ends:
    """The least and the most that the square root of a printed variance or χ² can be."""
    low, high = Printed.parse(printed).ends
    return math.sqrt(max(low, 0)), math.sqrt(max(high, 0))


def _test_limits(row: CoefficientRow, df: float | None) -> Ends:
    """The least and the most that |estimate| / standard error can be in a regression table's row.

    They come from its rounded t, z, Wald statistic or p value, and are 0 and infinity if it has
    none. `df` is the degrees of freedom, without which a p value is not used.
    """
    from scipy.special import stdtrit

    if row.test is not None:
        return Printed.parse(row.test).size_ends
    if row.wald is not None:
        return sqrt_ends(row.wald)
    if row.p_value is None or df is None:
        return NO_TEST
    most, least = (abs(float(stdtrit(df, p / 2))) for p in PValue.parse(row.p_value))
    return least * (1 - P_VALUE_ROOM), most * (1 + P_VALUE_ROOM)


def _limits(row: CoefficientRow, test: Ends, sigmas: float, skew: float) -> Limits | None:
    """The limits of the estimate and its standard error that all of a row's numbers allow.

    With the estimate b, its standard error s and an interval of k standard errors, b − k s and b +
    k s must round to the interval's ends, and |b| / s must lie within `test`. These are checked on
    a grid of s. None is returned if no pair passes, or if the row has no bar.

    Args:
        row: The printed numbers, each with its rounding.
        test: The least and the most that |b| / s can be.
        sigmas: k, or zero if the interval is not to be used.
        skew: The fraction by which each half of a profile-likelihood interval may be off k s.
    """
    ranges = [Printed.parse(row.standard_error).ends] if row.has_error_of_estimate else []
    interval = row.interval if sigmas else None
    if interval:
        half = wald_half_width(row.effect, *interval).ends if skew else row.half_width
        ranges.append((half[0] / sigmas, half[1] / sigmas))
    if not ranges:
        return None
    least, most = max(0, *(ends[0] for ends in ranges)), min(ends[1] for ends in ranges)
    s = np.linspace(least, most, 1000)[1:] if least <= most else np.empty(0)
    lower, upper = (np.full_like(s, end) for end in row.effect)
    if interval:
        low, high = interval
        short, long = sigmas * s * (1 - skew), sigmas * s * (1 + skew)
        lower = np.maximum.reduce([lower, low[0] + short, high[0] - long])
        upper = np.minimum.reduce([upper, low[1] + long, high[1] - short])
    # One row for a positive estimate, and one for a negative.
    lower = np.maximum(lower, [test[0] * s, -test[1] * s])
    upper = np.minimum(upper, [test[1] * s, -test[0] * s])
    if not (allowed := lower <= upper).any():
        return None
    errors = s[allowed.any(axis=0)]
    return Limits((lower[allowed].min(), upper[allowed].max()), (errors[0], errors[-1]))


def largest_skew(rows: Iterable[CoefficientRow]) -> float:
    """The largest skew of the rows' intervals if they are a profile likelihood's, or else zero."""
    skew = max((skew_of(row.effect, *row.interval) for row in rows if row.interval), default=0)
    return skew if skew > SYMMETRIC else 0


def parameter_of(
    row: CoefficientRow, coverage: Coverage | None, df: float | None, skew: float
) -> ParameterKeys:
    """Turn a regression table's row into an entry of a study's `parameters`.

    The estimate and one bar are passed on as printed, unless the row's rounded numbers (standard
    error, interval, test) together fix them more tightly. Then those tighter ranges are given.

    `df` is the degrees of freedom of the fit's t values: infinite for a z, and None if it is not
    known. `skew` is the largest among the fit's intervals if they are a profile likelihood's, and
    otherwise zero.
    """
    printed = row.best_printed()
    sigmas = coverage.multiplier(df) if coverage and df else 0
    # Rounding hides some of the skew. A test that contradicts the rest is not Wald's of this row.
    together = _limits(row, _test_limits(row, df), sigmas, 2 * skew)
    together = together or _limits(row, NO_TEST, sigmas, 1 if skew else 0)
    if not together:
        return printed
    unused = dict.fromkeys(["estimate" if "ratio" in printed else "ratio"])
    unused["standard_error" if "interval" in printed else "low"] = None
    alone = _limits(row.model_copy(update=unused), NO_TEST, sigmas, 0)
    is_enough = alone and alone.looseness <= max(FINE_ENOUGH, 1.5 * together.looseness)
    is_zero = "standard_error" in printed and not Printed.parse(row.standard_error).value
    is_skewed = skew and "interval" in printed
    return printed if is_enough and not (is_zero or is_skewed) else together.parameter_keys()


def floated(
    rows: list[CoefficientRow], coverage: Coverage
) -> tuple[list[ParameterKeys], dict[tuple[int, int], str]]:
    """Convert a term's floating absolute risks into ordinary coefficients and their correlations.

    Floating risks give each level a variance v of its own (Easton, Peto and Babiker, 1991). A
    level's coefficient then has the variance v₀ + v, and any two have the covariance v₀ of the
    reference, which is the first of `rows`.
    """
    halves = np.array([row.half_width for row in rows])
    widened = halves.clip(0) * [1 - FLOATING_ROOM, 1 + FLOATING_ROOM]
    variances = (widened / coverage.multiplier()) ** 2
    errors = np.sqrt(variances[0] + variances[1:])
    # Each level's correlation with the reference's own noise; least where the level's is most.
    loadings = np.sqrt(variances[0] / (variances[0] + variances[1:, ::-1]))
    parameters = [
        Limits(row.effect, tuple(own)).parameter_keys()
        for row, own in zip(rows[1:], errors, strict=True)
    ]
    pairs = [(i, j) for j in range(len(errors)) for i in range(j)]
    return parameters, {(i, j): between(*(loadings[i] * loadings[j])) for i, j in pairs}
