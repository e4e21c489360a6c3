"""Whether bars on the data agree with the model, and with the form of its noise."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from datafree.randomness import stream
from datafree.samplers.problem import Stratum
from datafree.samplers.repeats import RepeatsSource
from datafree.study.measurements import Bar

SIGNIFICANCE = 1e-3


def misfit_notes(stratum: Stratum, bars: list[Bar], noise: str) -> list[str]:
    """The F test for lack of fit, and Bartlett's test for equal scatter, on one exact data set."""
    source, inner = stratum.source, stratum.inner
    if not isinstance(source, RepeatsSource):
        return []
    data = replace(source, exact=True).sample(inner, 1, stream(0, "adequacy")).one(0)
    peak, p, counts = inner.peak(data), inner.unbound.parameters, source.counts
    f = inner.model.values(data.x, peak.theta[:p, None])[:, 0]
    groups = np.split((data.y - f) / inner.widths(f, peak.theta), np.cumsum(counts)[:-1])
    misses = counts * np.array([group.mean() for group in groups]) ** 2
    repeated, notes = np.flatnonzero(counts > 1), list[str]()
    if not len(repeated):
        return notes
    variances, freedoms = np.array([groups[i].var(ddof=1) for i in repeated]), counts[repeated] - 1
    pure, spare = np.average(variances, weights=freedoms), len(bars) - p

    if spare > 0 and fdtrc(spare, freedoms.sum(), misses.sum() / spare / pure) < SIGNIFICANCE:
        notes.append(
            f"The table's values lie {np.sqrt(misses.sum() / spare / pure):.2g} times as far from"
            f" the model as their bars explain, row {bars[misses.argmax()].line} most of all. The"
            " misfit was counted as noise, so the model's band may not cover the truth."
        )
    if len(repeated) > 1:
        scale = 1 + (np.sum(1 / freedoms) - 1 / freedoms.sum()) / (3 * (len(repeated) - 1))
        if chdtrc(len(repeated) - 1, freedoms @ np.log(pure / variances) / scale) < SIGNIFICANCE:
            wide, narrow = (bars[repeated[i]] for i in (variances.argmax(), variances.argmin()))
            notes.append(
                f"The bars do not follow {noise} noise: beside it, that of row {wide.line} is"
                f" {np.sqrt(variances.max() / variances.min()):.3g} times that of row"
                f" {narrow.line}. The form of the noise weighs the rows, so consider another."
            )
    return notes
