"""What a table of bars on a fit leaves unsaid: its inputs' last digits, and the data's range."""

from dataclasses import replace

import numpy as np

from datafree.kernels.statistics import MEAN, QUANTILE
from datafree.models.compiled import Model
from datafree.preparation.evidence import Evidence
from datafree.preparation.nominal import Nominal, tangents
from datafree.study.schema import Input, Study

# An input whose last digit is coarser than this share of its span is a setting, such as 1, 2, 3.
FINE_DIGIT = 0.005
# How far the lost data may have reached beyond each end of a table, as a share of its span.
OVERHANG = 1 / 3


def with_input_rounding(evidence: Evidence, model: Model, nominal: Nominal) -> Evidence:
    """A rounded input blurs its row's y, by as much as the model changes within the last digit."""
    if not evidence.bars or evidence.kind != "summaries":
        return evidence
    x, roundings = evidence.bar_inputs, np.array([bar.x_rounding for bar in evidence.bars])
    # Towards the middle, since the model may not hold beyond the ends.
    steps = roundings * (roundings <= FINE_DIGIT * np.ptp(x, axis=0))
    steps *= np.where(x > x.mean(axis=0), -1, 1)
    here = tangents(evidence, model, nominal.theta)[:, 0]
    blur = np.zeros(len(here))
    for axis in np.eye(x.shape[1]):
        moved = zip(evidence.bars, x + steps * axis, strict=True)
        there = replace(evidence, bars=[bar._replace(x=tuple(at)) for bar, at in moved])
        blur += np.abs(tangents(there, model, nominal.theta)[:, 0] - here)
    summaries = [
        row._replace(rounding=row.rounding + blur[row.quantity])
        if row.kind in (MEAN, QUANTILE) and row.level == 0.5
        else row
        for row in evidence.summaries
    ]
    return replace(evidence, summaries=summaries)


def presumed_ranges(evidence: Evidence) -> list[str]:
    """The inputs whose range is the table's span, for want of a stated one."""
    entries = {name: evidence.study.inputs.get(name, Input()) for name in evidence.layout.names}
    return [name for name, entry in entries.items() if not (entry.range or entry.values)]


def widened(evidence: Evidence) -> Study:
    """The study with each presumed range wider. No input changes its sign."""
    layout, inputs = evidence.layout, dict(evidence.study.inputs)
    for name in presumed_ranges(evidence):
        low, high = (float(end[layout.names.index(name)]) for end in (layout.low, layout.high))
        reach = OVERHANG * (high - low)
        least = max(low - reach, low / 2) if low >= 0 else low - reach
        most = min(high + reach, high / 2) if high <= 0 else high + reach
        inputs[name] = Input(range=(least, most)) if reach else Input(values=[low])
    return evidence.study.model_copy(update={"inputs": {n: inputs[n] for n in layout.names}})
