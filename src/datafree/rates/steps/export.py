"""Gather the batches into the result files."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from datafree.files import load, write_csv, write_json
from datafree.provenance import provenance
from datafree.rates.fit import EA, LN_A, N
from datafree.rates.outcome import ASSUMPTIONS, STATUSES, Joint, Outcome

TEMPERATURES = 21
RESULT_COLUMNS = (
    *("row", "status", "reason", "sd_lnA", "sd_Ea"),
    *("corr_lnA_Ea", "corr_lnA_Ea_low", "corr_lnA_Ea_high"),
    *("sd_n", "corr_lnA_n", "corr_n_Ea", "sd_scale", "largest_miss"),
)
COVARIANCE_COLUMNS = (
    *("row", "reaction", "lnA", "n", "Ea", "A_units", "Ea_units"),
    *("var_lnA", "cov_lnA_n", "cov_lnA_Ea", "var_n", "cov_n_Ea", "var_Ea"),
)
FACTOR_COLUMNS = ("row", "reaction", "T", "k", "factor_joint", "factor_independent")


def _result_cells(outcome: Outcome) -> list[Any]:
    cells: list[Any] = [outcome.row, outcome.status, outcome.reason]
    if joint := outcome.joint:
        cells += [joint.sd[LN_A], joint.sd[EA], joint.correlation(LN_A, EA)]
        cells += [*joint.correlation_range, joint.sd[N] or None]
        cells += [joint.correlation(LN_A, N), joint.correlation(N, EA), joint.sd_scale or None]
        cells += [max(joint.misses, key=abs)]
    return cells + [None] * (len(RESULT_COLUMNS) - len(cells))


def _covariance_cells(joint: Joint) -> list[Any]:
    upper = np.array(joint.covariance)[np.triu_indices(3)]
    return [*joint.fit.centre, joint.fit.a_units, joint.fit.ea_units, *upper]


def _factor_cells(joint: Joint) -> list[list[float]]:
    temperatures = joint.fit.temperatures_k(TEMPERATURES)
    ln_k = joint.fit.gradients(temperatures) @ joint.fit.centre
    ln_factors = [joint.ln_factor(temperatures, assumption) for assumption in ASSUMPTIONS]
    return np.column_stack([temperatures, *np.exp([ln_k, *ln_factors])]).tolist()


def _joints(outcomes: list[Outcome]) -> Iterator[tuple[int, str, Joint]]:
    return ((each.row, each.reaction, each.joint) for each in outcomes if each.joint)


def run(
    settings: dict[str, Any],
    cells_file: Path,
    outcome_files: list[Path],
    results_file: Path,
    table_file: Path,
    covariance_file: Path,
    factors_file: Path,
    samples_file: Path,
) -> None:
    header, cells, unread = load(cells_file)
    outcomes = sorted((each for path in outcome_files for each in load(path)), key=lambda o: o.row)

    own = [f"input_{name}" if name.strip() in RESULT_COLUMNS else name for name in header]
    rows = (given + _result_cells(each) for given, each in zip(cells, outcomes, strict=True))
    write_csv(table_file, [*own, *RESULT_COLUMNS], rows)

    rows = ([row, name, *_covariance_cells(joint)] for row, name, joint in _joints(outcomes))
    write_csv(covariance_file, COVARIANCE_COLUMNS, rows)

    rows = (
        [row, name, *line]
        for row, name, joint in _joints(outcomes)
        for line in _factor_cells(joint)
    )
    write_csv(factors_file, FACTOR_COLUMNS, rows)

    rows = (
        [row, index, *sample]
        for row, _, joint in _joints(outcomes)
        for index, sample in enumerate(
            joint.samples(settings["seed"], row, settings["samples"]).tolist(), start=1
        )
    )
    write_csv(samples_file, ("row", "sample", "lnA", "n", "Ea"), rows)

    statuses = [outcome.status for outcome in outcomes]
    results = {
        "format": 1,
        "counts": {status: statuses.count(status) for status in STATUSES},
        "unread_columns": unread,
        "rows": [asdict(outcome) for outcome in outcomes],
        "provenance": provenance(settings),
    }
    write_json(results_file, results)
