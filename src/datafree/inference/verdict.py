"""Whether an experiment's chains give a posterior, and if not, why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import Estimate, Summary
from datafree.inference.chain import Chain
from datafree.inference.convergence import (
    LARGEST_R_HAT,
    LEAST_EFFECTIVE_SIZE,
    DesignError,
    Mixing,
    design_errors,
    measure,
    traces,
)
from datafree.inference.problem import Problem
from datafree.inference.sampler import DesignFits, ReproducedSummaries
from datafree.support.arrays import Flags, Floats, joined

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


def likely_causes(problem: Problem) -> list[str]:
    """What may have been misstated, where the bars do not suit the stated kind of fit."""
    return [
        *problem.reporting.likely_causes(),
        *problem.family.likely_causes(bool(problem.input_space.error_columns)),
        "another `family`",
        "a mixed model, or robust or clustered errors, which are not supported",
    ]


def other_kinds(problem: Problem) -> str:
    return (
        f"The fit was taken for {problem.family.title} with independent points. Likely causes:"
        f" {'; '.join(likely_causes(problem))}."
    )


def conflict_reasons(problem: Problem, attainable: Floats, conflicts: Flags) -> list[str]:
    """The parameters and the statistics come first, then a table's rows from the worst down."""
    summaries, errors = problem.summaries, problem.errors
    assert errors is not None
    clashes = [(row, attainable[k]) for k, row in enumerate(summaries.rows) if conflicts[k]]
    estimates = [(row, value) for row, value in clashes if isinstance(row, Estimate)]
    of_table = [clash for clash in estimates if clash[0].quantity >= summaries.first_row]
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
    elif not problem.family.fits_noise:
        reasons.append(
            "Check `points`, the events, and whether a bar is a standard error or half an interval."
        )
    elif len(bars) > 1 and len(estimates) == len(clashes):
        reasons.append(_ratio_reason(bars, bool(of_table)))
    else:
        reasons.append(
            "Check the units, `points`, the noise form, and whether the fit had `weights`."
        )
    reasons.append(other_kinds(problem))
    return reasons + [line for each in problem.input_space.inputs for line in each.doubts()]


# A miss by this many times its limit, in every chain, is not for want of moves.
FIRM = 3.0
# Chains are run again with this much more effort. The first is the budget for finding numbers that
# they missed, and the second for mixing once all have found them.
SEARCH_EFFORT, MIXING_EFFORT = EFFORTS = (4, 16)


class Judgement(NamedTuple):
    verdict: str
    reasons: list[str]
    reproduced: ReproducedSummaries | None = None
    conflicts: Flags | None = None  # (summaries,)
    traces: dict[str, Floats] = {}  # noqa: RUF012
    mixing: list[Mixing] = []  # noqa: RUF012
    design_errors: list[DesignError] = []  # noqa: RUF012
    worthwhile_effort: int = 1  # the most with which it may improve


def _conflicts(problem: Problem, numbers: ReproducedSummaries, allowance: float | Floats) -> Flags:
    if problem.errors is None:
        return np.zeros(len(problem.summaries.rows), bool)
    return problem.summaries.conflicts(*numbers, problem.errors, allowance)


def _all_conflict(
    problem: Problem, by_chain: list[ReproducedSummaries], allowance: float | Floats
) -> bool:
    return all(_conflicts(problem, own, allowance).any() for own in by_chain)


def _conflicting(
    problem: Problem, numbers: ReproducedSummaries, conflicts: Flags, doubtful: bool
) -> Judgement:
    reasons = conflict_reasons(problem, numbers.achieved.mean(axis=0), conflicts)
    return Judgement(
        "inconsistent",
        reasons,
        numbers,
        conflicts,
        worthwhile_effort=SEARCH_EFFORT if doubtful else 1,
    )


def bunching(problem: Problem, fits: DesignFits) -> list[str]:
    """Why the designs that give the bars cannot be what the study describes."""
    return [
        f"These bars need nearly all points at one end of the range of {each.name}, around"
        f" {mean:.3g}, so the points would not span it. Check the range, the units and"
        f" the weights. If the points really were so crowded, give the `mean` of {each.name}."
        + " If each had an error of its own, set `weights: unknown`."
        * (not problem.input_space.error_columns)
        for each, mean in problem.input_space.bunched(fits.input_means)
    ]


def _unmixed(mixing: list[Mixing], errors: list[DesignError], steps: int) -> list[str]:
    opening, more = "The chains have not mixed within their budget", f"Set `steps: {10 * steps}`"
    if poor := [entry for entry in mixing if not entry.mixed]:
        worst = min(poor, key=lambda entry: entry.effective_size)
        return [
            f"{opening}: for {worst.quantity}, R-hat is {worst.r_hat:.3f} (at most {LARGEST_R_HAT})"
            f" and the effective sample size {worst.effective_size:.0f} (at least"
            f" {LEAST_EFFECTIVE_SIZE}). {more}; or, if its bar is near its value, give it `bounds`."
        ]
    return [
        f"{opening}: the Monte Carlo error of {entry.quantity} is {entry.error:.2g} (at most"
        f" {entry.limit:.2g}). Set `chains: 16`, or give the inputs' `values`."
        for entry in errors
        if entry.error > entry.limit
    ]


def judge(problem: Problem, chains: Sequence[Chain], steps: int) -> Judgement:
    if problem.refusal:
        return Judgement(problem.refusal.verdict, [str(problem.refusal)])
    if problem.nearest:
        numbers = ReproducedSummaries.of(problem.nearest)
        return _conflicting(problem, numbers, _conflicts(problem, numbers, 0.0), False)

    failures = {str(c.record.failure): str(c.record.verdict) for c in chains if not c.posteriors}
    sampled = [chain.reproduced for chain in chains if chain.reproduced]
    if len(sampled) < len(chains):
        return Judgement(max(failures.values()), sorted(failures))
    numbers, sampler = joined(sampled), problem.sampler
    conflicts = _conflicts(problem, numbers, sampler.allowance)
    if conflicts.any() and not sampler.must_mix:
        rows = zip(problem.summaries.rows, conflicts, strict=True)
        subjects = ", ".join(dict.fromkeys(row.subject for row, missed in rows if missed))
        reason = (
            f"The chains did not reproduce the summaries of {subjects}; use the default method."
        )
        return Judgement("unconverged", [reason], numbers, conflicts)
    if conflicts.any() and not _all_conflict(problem, sampled, sampler.allowance):
        reason = (
            "Some chains found data sets that give these numbers, and others did not, so such data"
            " would be unusual. Give more of the inputs, or set `chains: 16`."
        )
        reasons = [reason, other_kinds(problem)]
        return Judgement(
            "unconverged", reasons, numbers, conflicts, worthwhile_effort=SEARCH_EFFORT
        )
    if conflicts.any():
        beyond = sampler.allowance + (FIRM - 1) * problem.summaries.limits
        firm = _all_conflict(problem, sampled, beyond)
        return _conflicting(
            problem, numbers, conflicts, bool(problem.input_space.latent_columns) and not firm
        )
    if failures:
        return Judgement("unconverged", sorted(failures), numbers, conflicts)
    if chains[0].sets and (reasons := bunching(problem, joined([c.fits for c in chains]))):
        return Judgement("inconsistent", reasons, numbers, conflicts)

    series = traces(problem, chains)
    mixing = [measure(name, each) for name, each in series.items()]
    errors = design_errors(problem, chains)
    reasons = _unmixed(mixing, errors, steps) if sampler.must_mix else []
    verdict = "unconverged" if reasons else "consistent"
    effort = MIXING_EFFORT if reasons else 1
    return Judgement(verdict, reasons, numbers, conflicts, series, mixing, errors, effort)
