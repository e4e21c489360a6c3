"""In words: which published numbers conflict."""

import numpy as np

from datafree.arrays import Flags, Floats
from datafree.experiment.summaries import Estimate, Summary
from datafree.pipeline.problem import Problem

MOST_LINES = 12
Clash = tuple[Estimate, float]  # with the nearest attainable value


def _miss(clash: Clash, errors: Floats) -> float:
    """Relative for a bar, and in standard errors for the others."""
    row, value = clash
    if row.is_bar:
        return float(abs(np.log(value / row.published)))
    return float(abs(value - row.published) / errors[row.quantity])


def _line(row: Summary, value: float) -> str:
    return (
        f"{row.subject}: {row.name} is {row.printed(row.published):.4g};"
        f" the nearest attainable is {row.printed(value):.4g}."
    )


def _ratio_reason(bars: list[Clash], of_table: bool) -> str:
    ordered = sorted(bars, key=lambda pair: pair[1] / pair[0].published)
    (wide, wide_value), (narrow, narrow_value) = ordered[0], ordered[-1]
    question = "the bars are on the data" if of_table else "a bar is conditional"
    return (
        "The noise level scales all bars alike, so it is their ratios that conflict: the bar of"
        f" {wide.subject} over that of {narrow.subject} is"
        f" {wide.published / narrow.published:.4g}, where {wide_value / narrow_value:.4g} would"
        " be attainable. Check the units, the range and the noise form, whether the fit had"
        f" `weights`, and whether {question}."
    )


def conflict_reasons(problem: Problem, attainable: Floats, conflicts: Flags) -> list[str]:
    """The parameters and the statistics come first, then a table's rows from the worst down."""
    criteria, errors = problem.criteria, problem.errors
    assert errors is not None
    clashes = [(row, attainable[k]) for k, row in enumerate(criteria.summaries) if conflicts[k]]
    estimates = [(row, value) for row, value in clashes if isinstance(row, Estimate)]
    of_table = [clash for clash in estimates if clash[0].quantity >= criteria.first_row]
    of_table.sort(key=lambda clash: -_miss(clash, errors))
    listed = [clash for clash in clashes if clash not in of_table] + of_table[:MOST_LINES]
    reasons = ["No data set with this model, noise and inputs gives these numbers together."]
    reasons += [_line(*clash) for clash in listed]
    if len(listed) < len(clashes):
        reasons.append(f"Another {len(clashes) - len(listed)} of the table's numbers miss by less.")
    bars = [clash for clash in estimates if clash[0].is_bar]
    if any(row.name == "y" for row, _ in of_table):
        reasons.append(
            "A fit's values lie on the model, and these do not. If they are measurements, set"
            " `describe: data`."
        )
    elif len(bars) > 1 and len(estimates) == len(clashes):
        reasons.append(_ratio_reason(bars, bool(of_table)))
    else:
        reasons.append(
            "Check the units, `points`, the noise form, and whether the fit had `weights`."
        )
    return reasons + [line for each in problem.layout.inputs for line in each.doubts()]
