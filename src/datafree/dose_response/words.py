"""A dose-response meta-analysis in sentences, for the terminal and the report."""

from datafree.dose_response.results import MetaResult
from datafree.posterior.pooled import Estimate
from datafree.study.tables.headers import name_and_unit
from datafree.support.formatting import aligned, beside, p_value_text, with_interval

MOST_FLAGS_SHOWN = 10
BENDS_BELOW = 0.05


def ratio(estimate: Estimate, per: float = 1.0) -> str:
    """A log ratio times `per`, as the ratio with its 95% interval."""
    value, low, high = estimate.interval * per
    return with_interval(value, low, high, as_ratio=True)


def step(result: MetaResult) -> str:
    """The step in dose for which ratios are given, as in "10 g/day" or "10 units of dose"."""
    if unit := name_and_unit(result.columns["dose"])[1]:
        return f"{result.per:g} {unit}"
    return "unit of dose" if result.per == 1 else f"{result.per:g} units of dose"


def findings(result: MetaResult) -> list[tuple[str, str]]:
    """The headings and sentences that sum up a meta-analysis. Intervals are at 95%."""
    used, trend = result.used, result.trend
    studies = f"{len(used)} of {len(result.studies)} pooled"
    if uncounted := sum(not each.has_counts for each in used):
        studies += f"; what {uncounted} lack of their counts or type was marginalised"
    slope = f"{beside(trend.mean.item(), trend.sd.item())} ± {beside(trend.sd.item())}"
    lines = [
        ("Studies", studies),
        ("Trend", f"a ratio of {ratio(trend, result.per)} for each {step(result)}"),
        ("", f"its logarithm is {slope} for one unit"),
    ]
    if found := result.heterogeneity:
        tau, others = found.in_words(result.per)
        lines += [
            ("Heterogeneity", f"{tau} for each {step(result)}"),
            ("", others),
            ("Prediction", f"a new study's true ratio is {ratio(found.prediction, result.per)}"),
        ]
    if curve := result.curve:
        shape = "it bends, so read the curve" if bends(result) else "no bend is shown"
        lines.append(("Curve", f"{shape} ({p_value_text(curve.p_straight)} for a straight line)"))
    return lines


def bends(result: MetaResult) -> bool:
    """Whether the pooled curve is clearly not a straight line."""
    return bool(result.curve and result.curve.p_straight < BENDS_BELOW)


def flags(result: MetaResult) -> list[str]:
    """Every study's notes, under its name. Those of studies that were left out come first."""
    studies = sorted(result.studies.values(), key=lambda each: each.used)
    return [f"Study {each.id}: {note}." for each in studies for note in each.notes]


def describe(result: MetaResult) -> str:
    """Sum up a meta-analysis as text for the terminal."""
    lines = aligned([[heading and f"{heading}:", text] for heading, text in findings(result)])
    notes = flags(result)
    if len(notes) > MOST_FLAGS_SHOWN:
        notes[MOST_FLAGS_SHOWN:] = [f"{len(notes) - MOST_FLAGS_SHOWN} more are in the report."]
    notes += result.notes
    return "\n".join(lines + [""] * bool(notes) + [f"Note: {note}" for note in notes])
