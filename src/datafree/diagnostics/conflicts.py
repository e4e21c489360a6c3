"""In words: which published numbers conflict."""

import numpy as np

from datafree.arrays import Flags, Floats
from datafree.kernels.statistics import FIT_BAR, SD
from datafree.samplers.gauge import Summary

MOST_LINES = 12
Clash = tuple[Summary, float]  # with the nearest attainable value


def _miss(clash: Clash, summaries: list[Summary]) -> float:
    """Of a table's number, in the half-widths of its row's bar."""
    row, value = clash
    if row.kind == SD:
        return float(abs(np.log(value / row.published)))
    own = [other for other in summaries if other.quantity == row.quantity]
    spreads = [other.published for other in own if other.kind == SD]
    size = spreads[0] if spreads else np.ptp([other.published for other in own]) / 2
    return float(abs(value - row.published) / size)


def _ratio_reason(bars: list[Clash], of_table: bool) -> str:
    ordered = sorted(bars, key=lambda pair: pair[1] / pair[0].published)
    (wide, wide_value), (narrow, narrow_value) = ordered[0], ordered[-1]
    question = "the bars are on the data" if of_table else "a bar is conditional"
    return (
        "The noise level scales all bars alike, so it is their ratios that conflict: the bar of"
        f" {wide.subject} over that of {narrow.subject} is"
        f" {wide.published / narrow.published:.4g}, where {wide_value / narrow_value:.4g} would"
        f" be attainable. Check the units, the range, the noise form, and whether {question}."
    )


def conflict_reasons(
    summaries: list[Summary], attainable: Floats, conflicts: Flags, p: int
) -> list[str]:
    """The `p` parameters come first, then a table's rows from the worst down."""
    clashes = [(row, attainable[k]) for k, row in enumerate(summaries) if conflicts[k]]
    of_table = [clash for clash in clashes if clash[0].quantity >= p]
    of_table.sort(key=lambda clash: -_miss(clash, summaries))
    listed = [clash for clash in clashes if clash[0].quantity < p] + of_table[:MOST_LINES]
    reasons = ["No data set with this model, noise and inputs gives these numbers together."]
    reasons += [
        f"{row.subject}: {row.name} is {row.printed(row.published):.4g};"
        f" the nearest attainable is {row.printed(value):.4g}."
        for row, value in listed
    ]
    if len(listed) < len(clashes):
        reasons.append(f"Another {len(clashes) - len(listed)} of the table's numbers miss by less.")
    bars = [clash for clash in clashes if clash[0].kind in (FIT_BAR, SD)]
    if any(row.name == "y" for row, _ in of_table):
        reasons.append(
            "A fit's values lie on the model, and these do not. If they are measurements, set"
            " `describe: data`."
        )
    elif len(bars) > 1:
        reasons.append(_ratio_reason(bars, bool(of_table)))
    return reasons
