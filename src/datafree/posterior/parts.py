"""The building blocks of a result: arrays, quantiles, and a record that keeps unknown keys.

A field is a key of the file: see `docs/reference/results.md`. A field with a default is
optional: it is written only if it was set, so a new key is one new field with a default. A number
that is not finite is NaN here, and null in the file.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from datafree.support.arrays import Floats

FORMAT = 1  # the version of `posterior.json`; a file with another is refused
INTERVAL_LEVELS = (0.05, 0.5, 0.95)  # a 90% interval and its median
MEDIAN_AND_95 = (0.5, 0.025, 0.975)


def _array(given: Any) -> Floats:
    """Convert a field's value to an array of floats, with NaN for all that is not finite."""
    try:
        values = np.array(given, float)
    except TypeError:
        raise ValueError("expected numbers") from None
    return np.where(np.isfinite(values), values, np.nan)


Array = Annotated[Floats, PlainValidator(_array), PlainSerializer(np.ndarray.tolist)]
Number = Annotated[float, PlainValidator(lambda given: _array(given).item())]
Quantiles = dict[str, Array]  # by level, such as "0.05"
VerdictName = Literal["consistent", "inconsistent", "unconverged"]
EMPTY = np.empty(0)


def by_level(rows: Floats) -> Quantiles:
    """Key an array's three rows by the quantile levels 0.05, 0.5 and 0.95."""
    return dict(zip(map(str, INTERVAL_LEVELS), rows, strict=True))


def interval(quantiles: Quantiles) -> Floats:
    """Stack the 5%, 50% and 95% quantiles into one array (3, …)."""
    return np.array([quantiles[str(level)] for level in INTERVAL_LEVELS])


def median_and_95(quantiles: Quantiles) -> Floats:
    """Stack the median and the two ends of the 95% interval into one array (3, …)."""
    return np.array([quantiles[str(level)] for level in MEDIAN_AND_95])


class ResultPart(BaseModel):
    """The base of every record in `posterior.json`, which keeps keys that it does not know.

    Another version of the package may have written those.
    """

    model_config = ConfigDict(
        extra="allow", validate_assignment=True, validate_by_name=True, defer_build=True
    )


class Effect(ResultPart):
    """An estimate on the scale of the fit, with its standard error and its 95% interval."""

    value: Number
    standard_error: Number
    low: Number
    high: Number
