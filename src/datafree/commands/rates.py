"""Recover the covariance of every Arrhenius fit in a table."""

import argparse

from datafree.kinetics.rates.outputs import RATES, REPORT
from datafree.runs.launch import launch
from datafree.support.errors import ExitStatus
from datafree.support.files import read_json, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=user_path, metavar="TABLE.csv", help="CSV, TSV or .xlsx")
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


def execute(options: argparse.Namespace) -> ExitStatus:
    from datafree.kinetics.rates.api import Request, describe, output_folder

    request = Request.checked(
        options.table, options.coverage, options.conditional, options.samples, options.seed
    )
    out = output_folder(options.out, options.table)
    if options.profile:
        task = {
            "kind": "rates",
            "rows": len(request.entries),
            "batches": request.batches,
            "reading": request.reading,
            "settings": request.settings,
        }
        if (status := launch(task, out, options.cores, options.profile)) != ExitStatus.DONE:
            return status
    else:
        with out.local_run() as folder:
            request.run(options.cores).write(folder)
    results = read_json(options.out / RATES[0])
    faults = [row["reason"] for row in results["rows"] if row["status"] == "invalid"]
    print(describe(results["counts"], faults, results["unread_columns"]))
    print(f"Report: {options.out / REPORT}")
    return ExitStatus.DONE
