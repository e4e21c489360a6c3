"""The verdict, and the content of `posterior.json` and `samples.csv`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from datafree.arrays import Flags, Floats
from datafree.combine.moments import LEVELS, describe, quantiles
from datafree.combine.rules import Weighted, pool
from datafree.diagnostics import comparisons
from datafree.diagnostics.cautions import (
    coarse_values,
    loose_spreads,
    shaping_bounds,
    shifted_means,
)
from datafree.diagnostics.conflicts import conflict_reasons
from datafree.diagnostics.mixing import LARGEST_R_HAT, LEAST_EFFECTIVE_SIZE, check_mixing
from datafree.files import plain
from datafree.kernels.statistics import MEAN
from datafree.pipeline.chain import ChainResult
from datafree.posterior.inner import resample
from datafree.provenance import provenance
from datafree.randomness import stream
from datafree.samplers.gauge import Summary, paper_allowance
from datafree.samplers.nested import quantities, sample_statistic
from datafree.samplers.paper_chain import PaperSource
from datafree.samplers.problem import Problem

FORMAT = 1
SAMPLES = 20_000
# Below this, importance sampling has not found the posterior.
LEAST_EFFECTIVE_SHARE = 0.004
# Long tails alone can put the samples' spread this much further off than the data sets'.
POOL_ALLOWANCE = 0.2


class Outcome(NamedTuple):
    posterior: dict[str, Any]
    samples: Floats | None  # (samples, p), unless the verdict withholds them


def _compared(
    summaries: list[Summary], achieved: Floats | None, conflicts: Flags | None
) -> list[dict[str, Any]]:
    return [
        {
            "of": row.subject,
            "summary": row.name + " (conditional)" * row.conditional,
            "published": float(f"{row.printed(row.published):.15g}"),
            "achieved": None if achieved is None else row.printed(achieved[k]),
            "agrees": None if achieved is None else conflicts is None or not conflicts[k],
        }
        for k, row in enumerate(summaries)
    ]


def _chain_misses(problem: Problem, chains: Sequence[ChainResult]) -> Flags:
    missed = np.zeros(len(problem.summaries), bool)
    for number, stratum in enumerate(problem.strata):
        if stratum.weight and stratum.gauge:
            source = stratum.source
            # The pilot passed, so a miss within sampling error of its limit is none.
            allowance = (
                3 * paper_allowance(source.target.delta)
                if isinstance(source, PaperSource)
                else 0.005
            )
            achieved = np.concatenate([chain[f"{number}.achieved"] for chain in chains])
            missed |= stratum.gauge.conflicts(achieved, allowance)
    return missed


def _pool_strays(problem: Problem, of_pool: Floats) -> bool:
    """Whether the samples contradict the quadrature by which the data sets were chosen."""
    gauge = problem.strata[0].gauge
    if gauge is None or problem.method == "paper":
        return False
    values = np.where(np.isnan(of_pool), gauge.published, of_pool)
    return bool(gauge.conflicts(values[None], POOL_ALLOWANCE).any())


def _doubts(
    problem: Problem,
    diagnostics: dict[str, Any],
    missed: Flags,
    pooled: Weighted,
    of_pool: Floats,
    rule: str,
) -> list[str]:
    doubts = []
    if missed.any():
        subjects = dict.fromkeys(
            row.subject for row, miss in zip(problem.summaries, missed, strict=True) if miss
        )
        advice = (
            "raise `paper.delta` or use the default method"
            if problem.method == "paper"
            else "raise `steps`"
        )
        doubts.append(
            f"The chains did not reproduce the summaries of {', '.join(subjects)}; {advice}."
        )
    poor = [entry for entry in diagnostics["mixing"] if not entry["mixed"]]
    if poor and problem.method != "paper":
        worst = min(poor, key=lambda entry: entry["effective_size"])
        doubts.append(
            f"The chains have not mixed: for {worst['quantity']}, R-hat is {worst['r_hat']:.3f} (at"
            f" most {LARGEST_R_HAT}) and the effective sample size {worst['effective_size']:.0f}"
            f" (at least {LEAST_EFFECTIVE_SIZE}). Raise `steps`; and if the points were"
            " spread over decades, give their input `spacing: log`."
        )
    if diagnostics["importance_share"] < LEAST_EFFECTIVE_SHARE or _pool_strays(problem, of_pool):
        doubts.append(
            "The posterior is too far from a curved ellipse to be sampled reliably; try other"
            " parameters (a logarithm, say) or give `bounds`."
        )
    if rule == "logarithmic" and not pooled.is_resolved:
        doubts.append("Too few nodes carry the logarithmic pool; use `pooling: linear`.")
    return doubts


def _noise(problem: Problem, pooled: Weighted) -> dict[str, Any]:
    names, values = ["sigma"], pooled.noise[None]
    if problem.noise == "mixed":
        share, level = 1 / (1 + np.exp(-pooled.theta[-1])), problem.strata[0].inner.unbound.level
        names, values = ["sigma1", "sigma2"], pooled.noise * np.array([share / level, 1 - share])
    whole = describe(values, pooled.weights)
    return {"form": problem.noise, "parameters": names} | {
        key: whole[key] for key in ("mean", "sd", "quantiles")
    }


def _pooled_summaries(problem: Problem, theta: Floats) -> Floats:
    """The pool's own value of each summary that is a statistic of a posterior; NaN for others."""
    inner = problem.strata[0].inner
    if not len(inner.probes.kind):
        return np.full(len(problem.summaries), np.nan)
    values = quantities(problem.model, inner.probes.integrands, theta)
    return np.array(
        [
            sample_statistic(row.kind, row.level, values[row.quantity])
            if row.kind >= MEAN and not row.conditional
            else np.nan
            for row in problem.summaries
        ]
    )


def conclude(problem: Problem, chains: Sequence[ChainResult], settings: dict[str, Any]) -> Outcome:
    """Pool and judge the chains. `settings` is `Study.settings`."""
    rule, p = settings["pooling"], len(problem.parameters)
    result: dict[str, Any] = {"format": FORMAT, "verdict": "unconverged", "reasons": []}
    result |= {"notes": list(problem.notes), "parameters": problem.parameters}
    result["summaries"] = _compared(problem.summaries, None, None)

    def finished(samples: Floats | None = None) -> Outcome:
        return Outcome(plain(result | {"provenance": provenance(settings)}), samples)

    if refusal := problem.refusal:
        result |= {"verdict": refusal.verdict, "reasons": refusal.reasons}
        if refusal.attainable is not None and refusal.conflicts is not None:
            result["reasons"] = conflict_reasons(
                problem.summaries, refusal.attainable, refusal.conflicts, p
            )
            result["summaries"] = _compared(
                problem.summaries, refusal.attainable, refusal.conflicts
            )
        return finished()
    if failures := {str(chain["failure"]) for chain in chains if "failure" in chain}:
        result["reasons"] = sorted(failures)
        return finished()

    def gathered(field: str) -> tuple[Floats, Floats]:
        return comparisons.over_data_sets(problem, chains, field)

    pooled, missed = pool(problem.strata, chains, rule), _chain_misses(problem, chains)
    achieved, set_weights = gathered("achieved")
    result["summaries"] = _compared(problem.summaries, set_weights @ achieved, missed)
    mixing = check_mixing(problem, chains)
    result["diagnostics"] = diagnostics = {
        "r_hat": max(entry.r_hat for entry in mixing),
        "effective_size": min(entry.effective_size for entry in mixing),
        "mixing": [entry._asdict() | {"mixed": entry.mixed} for entry in mixing],
        "data_sets": len(set_weights),
        "acceptance": np.mean([chain["0.acceptance"] for chain in chains]),
        "importance_share": np.median(gathered("effective_share")[0]),
        "bounds": shaping_bounds(problem, pooled),
        "surrogate": problem.surrogate,
    }
    rng = stream(settings["seed"], "samples")
    theta = pooled.theta[:p, rng.permutation(resample(pooled.weights, SAMPLES, rng))]
    of_pool = _pooled_summaries(problem, theta)
    result["reasons"] = _doubts(problem, diagnostics, missed, pooled, of_pool, rule)
    if result["reasons"]:
        return finished()

    levels = sorted(
        {*LEVELS, *(float(f"{row.level:g}") for row in problem.summaries if row.quantity < p)}
    )
    result |= {"verdict": "consistent"} | describe(
        problem.natural(pooled.theta), pooled.weights, levels
    )
    covariances, _ = gathered("covariances")
    fitted = np.average(covariances, 0, set_weights)
    result["notes"] += diagnostics["bounds"] + shifted_means(problem, pooled, fitted)
    result["notes"] += coarse_values(problem, fitted)
    spans = quantiles(achieved.T, set_weights, (0.05, 0.95)).T
    result["notes"] += loose_spreads(problem, of_pool)
    for entry, row, span, own in zip(
        result["summaries"], problem.summaries, spans, of_pool, strict=True
    ):
        entry |= {
            "low": row.printed(span[0]),
            "high": row.printed(span[1]),
            "pooled": row.printed(own),
        }
    heaviest = int(np.argmax([stratum.weight for stratum in problem.strata]))
    result |= {
        "noise": _noise(problem, pooled),
        "fit_correlation": comparisons.fit_correlation(covariances, set_weights),
        "even_design_correlation": comparisons.even_design_correlation(problem),
        "sensitivity": comparisons.sensitivity(problem, chains, rule),
        "inputs": problem.layout.names,
        "bands": comparisons.prediction_bands(problem, theta, rng),
        "published_points": problem.shown,
        "data_sets": {
            "x": chains[0][f"{heaviest}.shown_x"],
            "y": problem.observable(chains[0][f"{heaviest}.shown_y"]),
        },
    }
    return finished(problem.natural(theta).T)
