"""Whether an experiment's chains give a posterior, and if not, why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datafree.experiment.estimates import Estimate, Summary
from datafree.experiment.ranges import Quartiles, Range
from datafree.inference.chain import Chain
from datafree.inference.convergence import (
    LARGEST_R_HAT,
    LEAST_EFFECTIVE_SIZE,
    DesignError,
    Mixing,
    design_errors,
    measure_mixing,
    traces,
)
from datafree.inference.problem import Problem
from datafree.inference.sampler import DesignFits, ReproducedSummaries
from datafree.support.arrays import Flags, Floats, joined

MOST_LINES = 12  # of a table's conflicting numbers are listed, so that the reasons stay readable
Conflict = tuple[Estimate, float]  # a published estimate, and the nearest attainable value


def _size_of_miss(conflict: Conflict, errors: Floats) -> float:
    """How far a published estimate is from the nearest attainable value, to rank the conflicts.

    The miss is a log ratio for a bar, and is in the standard `errors` for any other estimate.
    """
    row, value = conflict
    if row.is_bar:
        return float(abs(np.log(value / row.published)))
    return float(abs(value - row.published) / errors[row.quantity])


def _conflict_line(row: Summary, value: float) -> str:
    """A sentence that sets a published summary beside the nearest attainable value."""
    return (
        f"{row.subject}: {row.name} is {row.printed(row.published):.4g};"
        f" the nearest attainable is {row.printed(value):.4g}."
    )


def _ratio_reason(bars: list[Conflict], of_table: bool) -> str:
    """Write the reason for an inconsistent verdict where published bars conflict with each other.

    It names the two bars whose ratio is furthest from one that a data set can give.
    """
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
    """List what the study may have misstated, for when its bars do not suit its kind of fit."""
    has_spread = any(
        isinstance(each, Quartiles) or (isinstance(each, Range) and each.sd)
        for each in problem.input_space.inputs
    )
    return [
        *problem.reporting.likely_causes(),
        *problem.family.likely_causes(bool(problem.input_space.error_columns)),
        *(["an input's sd in other units than its coefficient"] if has_spread else []),
        "another `family`",
        *([] if problem.family.is_grouped else ["a mixed model (`groups`)"]),
        "robust or clustered errors, which are not supported",
    ]


def _kind_of_fit_reason(problem: Problem) -> str:
    """Write a reason for the verdict: which kind of fit was presumed, and what may be wrong."""
    return (
        f"The fit was taken for {problem.family.title} with independent"
        f" {problem.family.independent}. Likely causes: {'; '.join(likely_causes(problem))}."
    )


def conflict_reasons(problem: Problem, attainable: Floats, conflicts: Flags) -> list[str]:
    """Write the reasons for an inconsistent verdict: the missed summaries, and what to check.

    The parameters and the statistics come first, then a table's rows from the worst down.

    Args:
        problem: The prepared experiment.
        attainable: The mean of each summary over the data sets that came nearest.
        conflicts: Whether each summary was missed.
    """
    summaries, errors = problem.summaries, problem.errors
    assert errors is not None
    missed = [(row, attainable[k]) for k, row in enumerate(summaries.rows) if conflicts[k]]
    estimates = [(row, value) for row, value in missed if isinstance(row, Estimate)]
    of_table = [conflict for conflict in estimates if conflict[0].quantity >= summaries.first_row]
    of_table.sort(key=lambda conflict: -_size_of_miss(conflict, errors))
    listed = [conflict for conflict in missed if conflict not in of_table] + of_table[:MOST_LINES]
    reasons = ["No data set with this model, noise and inputs gives these numbers together."]
    reasons += [_conflict_line(*conflict) for conflict in listed]
    if len(listed) < len(missed):
        reasons.append(f"Another {len(missed) - len(listed)} of the table's numbers miss by less.")
    bars = [conflict for conflict in estimates if conflict[0].is_bar]
    if any(row.name == "y" for row, _ in of_table):
        reasons.append(
            "A fit's values lie on the model, and these do not. If they are measurements, set"
            " `describe: data`."
        )
    elif not problem.family.fits_noise:
        reasons.append(
            "Check `points`, the events, and whether a bar is a standard error or half an interval."
        )
    elif len(bars) > 1 and len(estimates) == len(missed):
        reasons.append(_ratio_reason(bars, bool(of_table)))
    else:
        reasons.append(
            "Check the units, `points`, the noise form, and whether the fit had `weights`."
        )
    reasons.append(_kind_of_fit_reason(problem))
    return reasons + [line for each in problem.input_space.inputs for line in each.doubts()]


# A miss by this many times its limit, in every chain, is one that more effort would not mend.
FIRM_MISS = 3.0
# Chains are run again with this much more effort. The first is the budget for finding numbers that
# they missed, and the second for mixing once all have found them.
SEARCH_EFFORT, MIXING_EFFORT = EFFORTS = (4, 16)


class Judgement(NamedTuple):
    """The verdict on an experiment's chains, with its reasons and the diagnostics behind it."""

    verdict: str
    reasons: list[str]
    reproduced: ReproducedSummaries | None = None
    conflicts: Flags | None = None  # (summaries,): whether the data sets miss each
    traces: dict[str, Floats] = {}  # noqa: RUF012
    mixing: list[Mixing] = []  # noqa: RUF012
    design_errors: list[DesignError] = []  # noqa: RUF012
    worthwhile_effort: int = 1  # the largest effort at which running the chains again may help


def _conflicts(
    problem: Problem, reproduced: ReproducedSummaries, allowance: float | Floats
) -> Flags:
    """Flag each summary that the data sets miss on average, beyond its limit plus `allowance`."""
    if problem.errors is None:
        return np.zeros(len(problem.summaries.rows), bool)
    return problem.summaries.conflicts(*reproduced, problem.errors, allowance)


def _all_conflict(
    problem: Problem, by_chain: list[ReproducedSummaries], allowance: float | Floats
) -> bool:
    """Whether every chain, taken alone, misses at least one summary."""
    return all(_conflicts(problem, own, allowance).any() for own in by_chain)


def _inconsistent(
    problem: Problem, reproduced: ReproducedSummaries, conflicts: Flags, doubtful: bool
) -> Judgement:
    """Build the inconsistent verdict, with reasons that name the summaries that were missed.

    If it is `doubtful`, it also asks for the chains to run again with more effort.
    """
    reasons = conflict_reasons(problem, reproduced.achieved.mean(axis=0), conflicts)
    effort = SEARCH_EFFORT if doubtful else 1
    return Judgement("inconsistent", reasons, reproduced, conflicts, worthwhile_effort=effort)


def _crowding_reasons(problem: Problem, fits: DesignFits) -> list[str]:
    """A reason for each input whose points must crowd at one end of its range to give the bars.

    Such designs cannot be what the study describes.
    """
    hint = " If each had an error of its own, set `weights: unknown`."
    return [
        f"These bars need nearly all points at one end of the range of {each.name}, around"
        f" {mean:.3g}, so the points would not span it. Check the range, the units and"
        f" the weights. If the points really were so crowded, give the `mean` of {each.name}."
        + ("" if problem.input_space.error_columns else hint)
        for each, mean in problem.input_space.bunched(fits.input_means)
    ]


def _unmixed_reasons(mixing: list[Mixing], errors: list[DesignError], steps: int) -> list[str]:
    """Say why the chains have not converged, and what to change. The list is empty if they have."""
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
    """Give the verdict on an experiment's chains: consistent, inconsistent or unconverged.

    The first of these checks that fails decides.

    1. Preparation found no fault, and each chain sampled data sets or designs.
    2. Those reproduce the summaries. A miss is inconsistent only if every chain has one, and the
       sampler `must_mix`.
    3. Each chain drew from its data posteriors.
    4. The data sets' points span the inputs' ranges.
    5. The chains have mixed, and the Monte Carlo errors are small, if the sampler `must_mix`.

    Args:
        problem: The prepared experiment.
        chains: Its chains.
        steps: The study's `steps`, of which a reason may suggest a multiple.
    """
    if problem.refusal:
        return Judgement(problem.refusal.verdict, [str(problem.refusal)])
    if problem.nearest:
        reproduced = ReproducedSummaries.of(problem.nearest)
        conflicts = _conflicts(problem, reproduced, 0.0)
        return _inconsistent(problem, reproduced, conflicts, doubtful=False)

    failures = {str(c.record.failure): str(c.record.verdict) for c in chains if not c.posteriors}
    sampled = [chain.reproduced for chain in chains if chain.reproduced]
    if len(sampled) < len(chains):
        # "unconverged" sorts last, so the verdict is "inconsistent" only if every failure says so.
        return Judgement(max(failures.values()), sorted(failures))
    reproduced, sampler = joined(sampled), problem.sampler
    conflicts = _conflicts(problem, reproduced, sampler.allowance)
    if conflicts.any() and not sampler.must_mix:
        rows = zip(problem.summaries.rows, conflicts, strict=True)
        subjects = ", ".join(dict.fromkeys(row.subject for row, missed in rows if missed))
        reason = (
            f"The chains did not reproduce the summaries of {subjects}; use the default method."
        )
        return Judgement("unconverged", [reason], reproduced, conflicts)
    if conflicts.any() and not _all_conflict(problem, sampled, sampler.allowance):
        reason = (
            "Some chains found data sets that give these numbers, and others did not, so such data"
            " would be unusual. Give more of the inputs, or set `chains: 16`."
        )
        reasons = [reason, _kind_of_fit_reason(problem)]
        return Judgement(
            "unconverged", reasons, reproduced, conflicts, worthwhile_effort=SEARCH_EFFORT
        )
    if conflicts.any():
        beyond = sampler.allowance + (FIRM_MISS - 1) * problem.summaries.limits
        firm = _all_conflict(problem, sampled, beyond)
        doubtful = bool(problem.input_space.latent_columns) and not firm
        return _inconsistent(problem, reproduced, conflicts, doubtful)
    if failures:
        return Judgement("unconverged", sorted(failures), reproduced, conflicts)
    if chains[0].sets and (reasons := _crowding_reasons(problem, joined([c.fits for c in chains]))):
        return Judgement("inconsistent", reasons, reproduced, conflicts)

    series = traces(problem, chains)
    mixing = [measure_mixing(name, each) for name, each in series.items()]
    errors = design_errors(problem, chains)
    reasons = _unmixed_reasons(mixing, errors, steps) if sampler.must_mix else []
    verdict = "unconverged" if reasons else "consistent"
    effort = MIXING_EFFORT if reasons else 1
    return Judgement(verdict, reasons, reproduced, conflicts, series, mixing, errors, effort)
