"""Gather the delays into bands and shares."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from datafree.files import load, write_csv, write_json
from datafree.provenance import provenance
from datafree.rates.delays import band, variances_by_row
from datafree.rates.outcome import ASSUMPTIONS
from datafree.rates.plan import Plan

DELAY_COLUMNS = ("rates", "number", "T_K", "P_Pa", "delay_s", "failure")


def _states(plan: Plan, by_kind: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    delays = {kind: np.array([each.delays_s for each in runs]) for kind, runs in by_kind.items()}
    variances = {name: variances_by_row(by_kind[f"{name} probe"]) for name in ASSUMPTIONS}
    for index, (temperature, pressure) in enumerate(plan.conditions.states):
        state = {
            "temperature_k": temperature,
            "pressure_pa": pressure,
            "original_s": delays["original"][0, index],
            "published_s": delays["published"][0, index],
            "rows_outside_range": [
                used.row
                for used in plan.used
                if not used.joint.fit.t_min <= temperature <= used.joint.fit.t_max
            ],
        }
        for name in ASSUMPTIONS:
            by_row = variances[name][:, index]
            state[name] = band(delays[name][:, index]) | {
                "first_order_sd_ln": np.sqrt(by_row.sum()),
                "shares": by_row / (by_row.sum() or np.nan),
            }
        yield state


def _matches(plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "row": outcome.row,
            "reaction": outcome.reaction,
            "source": outcome.source,
            "match": "used" if match.kind == "matched" else match.kind,
            "mechanism_reaction": None
            if match.reaction is None
            else plan.equations[match.reaction],
            "detail": match.detail,
        }
        for outcome, match in zip(plan.outcomes, plan.matches, strict=True)
    ]


def run(
    settings: dict[str, Any],
    plan_file: Path,
    batch_files: list[Path],
    results_file: Path,
    delays_file: Path,
    matches_file: Path,
) -> None:
    plan, original = load(plan_file)
    by_position = {key: each for path in batch_files for key, each in load(path).items()}
    ignited = [original, *(by_position[key] for key in sorted(by_position))]
    by_kind = defaultdict(list)
    for each in ignited:
        by_kind[each.kind].append(each)

    states = plan.conditions.states
    delays = (
        [each.kind, each.number or None, *state, delay, failure]
        for each in ignited
        for state, delay, failure in zip(states, each.delays_s, each.failures, strict=True)
    )
    write_csv(delays_file, DELAY_COLUMNS, delays)
    matches = _matches(plan)
    write_csv(matches_file, list(matches[0]), (list(match.values()) for match in matches))

    failures = Counter(failure for each in ignited for failure in each.failures if failure)
    status = {outcome.row: (outcome.status, outcome.reason) for outcome in plan.outcomes}
    used = [
        {
            "row": each.row,
            "reaction": plan.equations[each.reaction],
            "source": each.source,
            "status": status[each.row][0],
            "reason": status[each.row][1],
            "range_k": [each.joint.fit.t_min, each.joint.fit.t_max],
        }
        for each in plan.used
    ]
    results = {
        "format": 1,
        "samples": plan.conditions.samples,
        "integrations": len(ignited) * len(states),
        "failed": failures.total(),
        "failures": dict(failures.most_common()),
        "used": used,
        "states": list(_states(plan, by_kind)),
        "matches": matches,
        "provenance": provenance(settings | plan.conditions.model_dump(exclude_none=True)),
    }
    write_json(results_file, results)
