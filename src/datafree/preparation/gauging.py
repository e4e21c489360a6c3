"""How near to the published numbers a study's data sets must come."""

import numpy as np

from datafree.arrays import Floats
from datafree.kernels.statistics import FIT_BAR, QUANTILE, SD
from datafree.preparation.summaries import linear_maps
from datafree.samplers.gauge import (
    FIT_BAR_LIMIT,
    LOCATION_LIMIT,
    POSTERIOR_BAR_LIMIT,
    TABLE_LOCATION_LIMIT,
    Gauge,
    Summary,
)


def make_gauge(summaries: list[Summary], factors: Floats, errors: Floats, p: int) -> Gauge:
    published = np.array([row.published for row in summaries])
    roundings = np.array([row.rounding for row in summaries])
    kinds = np.array([row.kind for row in summaries])
    centres, widths = linear_maps(summaries, factors)
    maps = np.array(list(widths.values())).reshape(-1, len(summaries))
    slack = -np.log1p(-np.minimum(np.abs(maps) @ roundings / (maps @ published), 0.5))
    fitted = (maps[:, kinds == FIT_BAR] != 0).any(axis=1)
    units = np.array([errors[row.quantity] for row in summaries]) * np.maximum(
        1, np.abs(factors) / 1.645
    )
    # A quantile is judged beside a centre and a width that were themselves rounded.
    of_centre = np.array([np.abs(centres[row.quantity]) @ roundings for row in summaries])
    skewable = (kinds == QUANTILE) & (factors != 0)
    return Gauge(
        published,
        maps,
        np.where(fitted, FIT_BAR_LIMIT, POSTERIOR_BAR_LIMIT),
        slack,
        np.where(np.isin(kinds, (FIT_BAR, SD)), np.inf, units),
        np.where(skewable, 2 * roundings + of_centre, np.maximum(roundings, of_centre)),
        skewable,
        np.where([row.quantity >= p for row in summaries], TABLE_LOCATION_LIMIT, LOCATION_LIMIT),
    )
