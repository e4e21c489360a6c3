"""Recover the joint posterior of the published fit in a study file."""

import argparse
from pathlib import Path

from datafree.errors import ExitStatus
from datafree.files import read_json
from datafree.runs.launch import launch

STATUS_OF_VERDICT = {
    "consistent": ExitStatus.DONE,
    "inconsistent": ExitStatus.INCONSISTENT,
    "unconverged": ExitStatus.FAILED,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY.yaml")


def execute(options: argparse.Namespace) -> ExitStatus:
    from datafree.report.terminal import describe
    from datafree.steps.prepare import checked_task

    task = {"kind": "study", **checked_task(options.study)}
    status = launch(task, options.out, options.cores, options.profile)
    if status != ExitStatus.DONE:
        return status
    result = read_json(options.out / "posterior.json")
    print(describe(result), f"Report: {options.out / 'report.html'}", sep="\n\n")
    return STATUS_OF_VERDICT[result["verdict"]]
