"""Carry the results of `datafree rates` through a mechanism, to a band on what it predicts."""

import argparse

from datafree.kinetics.rates.outputs import DELAYS, RATES, REPORT
from datafree.runs.launch import launch
from datafree.support.errors import ExitStatus, InputError
from datafree.support.files import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rates", type=user_path, metavar="RATES_DIR", help="from `datafree rates`")
    parser.add_argument("conditions", type=user_path, metavar="CONDITIONS.yaml")


def execute(options: argparse.Namespace) -> ExitStatus:
    from datafree.kinetics.propagation.api import Request
    from datafree.kinetics.propagation.plan import batch_count, expected_s
    from datafree.kinetics.propagation.results import Delays, describe

    if (options.out / RATES[0]).exists():
        raise InputError(f"--out: {options.out} holds the report on a table; choose another folder")
    request = Request.checked(options.rates, options.conditions)
    out, plan = request.output_folder(options.out), request.plan
    if options.profile:
        task = {
            "kind": "propagate",
            "files": request.settings,
            "batches": batch_count(plan),
            "seconds": expected_s(plan),
            "results": len(plan.trials) * len(plan.conditions.places),
            "slopes": len(plan.parts) * len(plan.conditions.places),
            "species": plan.species,
            "rows": len(plan.matches),
            "mechanisms": plan.conditions.write_mechanisms,
        }
        if (status := launch(task, out, options.cores, options.profile)) != ExitStatus.DONE:
            return status
    else:
        with out.local_run() as folder:
            request.run(options.cores).write(folder)
    print(
        describe(Delays.read(options.out / DELAYS[0])), f"Report: {options.out / REPORT}", sep="\n"
    )
    return ExitStatus.DONE
