"""Recover the covariance of every Arrhenius fit in a table."""

import argparse
from pathlib import Path

from datafree.errors import ExitStatus, InputError
from datafree.files import digest, read_json
from datafree.rates.outputs import RATES, REPORT
from datafree.runs.folder import OutputFolder
from datafree.runs.launch import launch
from datafree.study.printed import Coverage

MOST_SAMPLES = 100_000
MOST_FAULTS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE.csv", help="CSV, TSV or .xlsx")
    parser.add_argument(
        "--coverage", metavar="C", help="what the bars cover: 0.95, 95%% or '2 sigma'"
    )
    parser.add_argument(
        "--conditional", action="store_true", help="A's bars hold with n and Ea fixed"
    )
    parser.add_argument(
        "--samples", type=int, default=200, metavar="N", help="for each row; default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")


def _check_options(options: argparse.Namespace) -> None:
    if not 0 <= options.samples <= MOST_SAMPLES:
        raise InputError(f"--samples: must be from 0 to {MOST_SAMPLES}")
    if options.seed < 0:
        raise InputError("--seed: must not be negative")
    if options.coverage is not None:
        try:
            Coverage.parse(options.coverage)
        except ValueError as error:
            raise InputError(f"--coverage: {error}") from None


def _print_summary(out: Path) -> None:
    results = read_json(out / RATES[0])
    print(", ".join(f"{count} {status}" for status, count in results["counts"].items()))
    faults = [row["reason"] for row in results["rows"] if row["status"] == "invalid"]
    for fault in faults[:MOST_FAULTS_SHOWN]:
        print(f"  {fault}")
    if len(faults) > MOST_FAULTS_SHOWN:
        print(f"  and {len(faults) - MOST_FAULTS_SHOWN} more, listed in the report")
    if results["unread_columns"]:
        print(f"Columns copied but not read: {', '.join(results['unread_columns'])}")
    print(f"Report: {out / REPORT}")


def execute(options: argparse.Namespace) -> ExitStatus:
    from datafree.rates.table import is_given, read_rates

    _check_options(options)
    table = read_rates(options.table)
    if options.coverage is None and not table.has("coverage"):
        raise InputError(
            f"{options.table}: what the bars cover is never guessed; give --coverage, like 95%"
            " or '2 sigma', or add a column 'coverage'"
        )
    task = {
        "kind": "rates",
        "rows": len(table.rows),
        "rows_with_fitted_n": sum(is_given(row, "n_error") for row in table.rows),
        "seed": options.seed,
        "samples": options.samples,
        "reading": {
            "table": str(options.table.absolute()),
            "table_digest": digest(options.table.read_bytes()),
            "coverage": options.coverage,
            "conditional": options.conditional,
        },
    }
    out = OutputFolder(options.out, "rates", (*RATES, REPORT), [options.table])
    status = launch(task, out, options.cores, options.profile)
    if status == ExitStatus.DONE:
        _print_summary(options.out)
    return status
