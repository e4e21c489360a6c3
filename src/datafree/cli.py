"""The `datafree` command. Whatever stops a subcommand is told in a line or a few.

Each subcommand imports what it needs inside itself, so that `--help` is quick.
"""

import argparse
import errno
import io
import json
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from datafree.runs.terminal import exiting_at_once
from datafree.support.errors import ExitStatus, InputError, WriteError, explained
from datafree.support.files import user_path, writable_cache, writing
from datafree.support.process import HandOver, available_cores, dedicate_process, second_process

STATUS_OF_VERDICT = {
    "consistent": ExitStatus.DONE,
    "inconsistent": ExitStatus.INCONSISTENT,
    "unconverged": ExitStatus.FAILED,
}


def _show_posterior(out: Path, is_built_in: bool = False) -> ExitStatus:
    """Print the posterior in an output folder, and return the exit status of its verdict."""
    from datafree.results.stored import POSTERIOR, REPORT, read_posterior
    from datafree.results.words import describe

    result = read_posterior(out / POSTERIOR)
    _show(f"{describe(result, is_built_in)}\n\nReport: {out / REPORT}")
    return STATUS_OF_VERDICT[result.verdict]


def _run_study(options: argparse.Namespace, cores: int, hand_over: HandOver | None) -> ExitStatus:
    """Run `datafree run` on a study file, print its posterior, and return the exit status.

    `hand_over`, if given, passes the drawing of the report to a second process.
    """
    from datafree.run_task import run_task
    from datafree.study.experiments import read_study

    task = run_task(read_study(options.study), cores, options.study, as_jobs=bool(options.profile))
    task.hand_over = hand_over
    status = task.run(options.out, options.cores, options.profile)
    return _show_posterior(options.out) if status == ExitStatus.DONE else status


def run(options: argparse.Namespace) -> ExitStatus:
    """Recover the joint posterior of the published fit in a study file."""
    cores = options.cores or available_cores()
    if options.profile or cores == 1 or "matplotlib" in sys.modules:
        return _run_study(options, cores, None)
    # A spare core loads Matplotlib while the chains run, and then draws the report.
    with second_process("datafree.results.result:get_ready_to_report") as hand_over:
        return _run_study(options, cores, hand_over)


def table(options: argparse.Namespace) -> ExitStatus:
    """Show what is read from a regression table, and write it as a tidy table that you can edit."""
    from datafree.results.table_words import describe_table
    from datafree.study.regression.reader import read_table

    if options.out and options.out.exists() and options.out.samefile(options.table):
        raise InputError(f"--out: {options.out} is the table itself; choose another name")
    answers: dict[int, list[str]] = {}
    for line, word in options.answer:
        answers.setdefault(line, []).append(word)
    found = read_table(options.table, answers)
    if options.out:
        found.write(options.out)
    _show(describe_table(found, options.out))
    return ExitStatus.DONE


def meta(options: argparse.Namespace) -> ExitStatus:
    """Pool a dose-response meta-analysis, from a table with a row for each study's categories."""
    from datafree.dose_response.api import meta_task
    from datafree.dose_response.outputs import META, REPORT
    from datafree.dose_response.results import MetaResult
    from datafree.dose_response.words import describe

    task = meta_task(options.table, options.coverage, options.per)
    status = task.run(options.out, options.cores, options.profile)
    if status == ExitStatus.DONE:
        result = MetaResult.model_validate_json((options.out / META).read_bytes())
        _show(f"{describe(result)}\n\nReport: {options.out / REPORT}")
    return status


def compare(options: argparse.Namespace) -> ExitStatus:
    """Compare several survival distributions that were fitted to one trial, on one plot."""
    from datafree.results.compare import write_comparison

    _show(write_comparison(options.results, options.out))
    return ExitStatus.DONE


def paper(options: argparse.Namespace) -> ExitStatus:
    """Reproduce the paper on methane ignition."""
    from datafree.reproductions.config import read_config
    from datafree.reproductions.paper.plans import RESULTS
    from datafree.results.stored import is_whole
    from datafree.runs.folder import OutputFolder
    from datafree.runs.launch import launch
    from datafree.support.provenance import workflow_root

    overlay = read_config(workflow_root() / "config.yaml", options.config).model_dump(mode="json")
    inputs = [options.config] if options.config else []
    out = OutputFolder(options.out, "paper", RESULTS, inputs, is_whole)
    config = overlay | {"task": {"target": "paper"}}
    status = launch("Snakefile", config, out, options.cores, options.profile)
    return _show_posterior(options.out, is_built_in=True) if status == ExitStatus.DONE else status


def rates(options: argparse.Namespace) -> ExitStatus:
    """Recover the covariance of every Arrhenius fit in a table."""
    from datafree.kinetics.outputs import RATES, REPORT
    from datafree.kinetics.rates.api import describe, rates_task
    from datafree.kinetics.rates.results import read_results

    task = rates_task(
        options.table, options.coverage, options.conditional, options.samples, options.seed
    )
    status = task.run(options.out, options.cores, options.profile)
    if status == ExitStatus.DONE:
        results = read_results(options.out / RATES[0])
        _show(describe(results.rows, results.unread_columns))
        _show(f"Report: {options.out / REPORT}")
    return status


def propagate(options: argparse.Namespace) -> ExitStatus:
    """Carry the results of `datafree rates` through a mechanism, to a band on what it predicts."""
    from datafree.kinetics.outputs import DELAYS, RATES, REPORT
    from datafree.kinetics.propagation.api import propagation_task
    from datafree.kinetics.propagation.results import Delays, describe

    if (options.out / RATES[0]).exists():
        raise InputError(f"--out: {options.out} holds the report on a table; choose another folder")
    task = propagation_task(options.rates, options.conditions)
    status = task.run(options.out, options.cores, options.profile)
    if status == ExitStatus.DONE:
        _show(describe(Delays.read(options.out / DELAYS[0])))
        _show(f"Report: {options.out / REPORT}")
    return status


def constrain(options: argparse.Namespace) -> ExitStatus:
    """Constrain the rates of a mechanism by measured delays, flame speeds and species."""
    from datafree.kinetics.constraining.api import constraining_task
    from datafree.kinetics.constraining.results import Constrained, describe
    from datafree.kinetics.outputs import CONSTRAINT, OPTIMISED, REPORT

    task = constraining_task(options.rates, options.targets, options.cores)
    status = task.run(options.out, options.cores, options.profile)
    if status != ExitStatus.DONE:
        return status
    result = Constrained.model_validate_json((options.out / CONSTRAINT[0]).read_bytes())
    _show(f"{describe(result)}\n\nReport: {options.out / REPORT}")
    if result.verdict == "consistent":
        _show(f"Optimised mechanism: {options.out / OPTIMISED}")
    return STATUS_OF_VERDICT[result.verdict]


def serve(options: argparse.Namespace) -> ExitStatus:
    """Open a page in your browser, on which to paste a table or type a fit, and run it."""
    from datafree.page.server import serve

    serve(options.port, opens_browser=not options.no_browser)
    return ExitStatus.DONE


def schema_of(file: str) -> dict[str, Any]:
    """The JSON Schema of a `study`, `conditions` or `targets` file."""
    from datafree.kinetics.constraining.targets import Targets
    from datafree.kinetics.propagation.conditions import Conditions
    from datafree.study.experiments import CombinationSpec
    from datafree.study.json_schema import json_schema
    from datafree.study.schema import ExperimentSpec

    kind = {
        "study": ExperimentSpec | CombinationSpec,
        "conditions": Conditions,
        "targets": Targets,
    }[file]
    return json_schema(kind, f"A {file} file for datafree")


def schema(options: argparse.Namespace) -> ExitStatus:
    """Print the JSON Schema of a study, conditions or targets file, for an editor."""
    _show(json.dumps(schema_of(options.file), indent=1))
    return ExitStatus.DONE


def _positive(text: str) -> int:
    """Parse an option that must be a positive whole number."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _answer(text: str) -> tuple[int, str]:
    """Parse `LINE=WORD`, the user's answer to a question about one line of a table."""
    line, _, word = text.partition("=")
    if not word:
        raise argparse.ArgumentTypeError(f"{text!r} is not a line and its answer, like 4=separate")
    return _positive(line), word


def _parser() -> argparse.ArgumentParser:
    """The parser of the command line. Each subcommand's help is its function's docstring."""
    parser = argparse.ArgumentParser(
        prog="datafree", description="Joint posteriors from published fits whose data are lost."
    )
    parser.add_argument("--version", action="version", version=version("datafree"))
    subparsers = parser.add_subparsers(dest="command", required=True)

    def add(
        execute: Callable[[argparse.Namespace], ExitStatus], *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        """Add the subcommand that `execute` runs, under that function's name."""
        about = execute.__doc__
        command = subparsers.add_parser(
            execute.__name__, help=about, description=about, parents=parents
        )
        command.set_defaults(execute=execute)
        return command

    running = argparse.ArgumentParser(add_help=False)
    running.add_argument("--out", type=user_path, required=True, metavar="DIR", help="for results")
    running.add_argument("--cores", type=_positive, metavar="N", help="default: all")
    running.add_argument(
        "--profile",
        help="run as Snakemake jobs, which resume: 'local', 'slurm' or a profile's folder",
    )

    command = add(serve)
    command.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    command.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add(run, running).add_argument("study", type=user_path, metavar="STUDY.yaml")
    command = add(table)
    command.add_argument("table", type=user_path, metavar="TABLE", help="text, HTML or .xlsx")
    command.add_argument("--out", type=user_path, metavar="FILE", help="for the tidy table, as CSV")
    command.add_argument(
        "--answer",
        type=_answer,
        action="append",
        default=[],
        metavar="LINE=WORD",
        help="to a question",
    )
    command = add(meta, running)
    command.add_argument("table", type=user_path, metavar="TABLE.csv", help="CSV, TSV or .xlsx")
    command.add_argument("--coverage", metavar="C", help="what the intervals cover, like 95%%")
    command.add_argument(
        "--per", type=float, metavar="DOSE", help="the step for which to show ratios"
    )
    command = add(compare)
    command.add_argument("results", nargs="+", type=user_path, metavar="RESULTS_DIR", help="of run")
    command.add_argument("--out", type=user_path, required=True, metavar="DIR", help="for the plot")
    add(paper, running).add_argument(
        "--config", type=user_path, metavar="FILE", help="the keys of config.yaml to change"
    )

    command = add(rates, running)
    command.add_argument("table", type=user_path, metavar="TABLE.csv", help="CSV, TSV or .xlsx")
    command.add_argument(
        "--coverage", metavar="C", help="what the bars cover: 0.95, 95%% or '2 sigma'"
    )
    command.add_argument(
        "--conditional", action="store_true", help="A's bars hold with n and Ea fixed"
    )
    command.add_argument(
        "--samples", type=int, default=200, metavar="N", help="for each row; default: %(default)s"
    )
    command.add_argument("--seed", type=int, default=0, help="default: %(default)s")

    for execute, file in ((propagate, "conditions"), (constrain, "targets")):
        command = add(execute, running)
        command.add_argument(
            "rates", nargs="?", type=user_path, metavar="RATES_DIR", help="of rates or constrain"
        )
        command.add_argument(file, type=user_path, metavar=f"{file.upper()}.yaml")

    add(schema).add_argument(
        "file", choices=("study", "conditions", "targets"), help="the kind of file"
    )
    return parser


def _show(text: str) -> None:
    """Print text to the standard output, or raise a `WriteError` if that cannot be written.

    It may be a file on a full disk, or a closed pipe. All later output is then discarded.
    """
    try:
        with writing("the standard output"):
            print(text, flush=True)
    except WriteError:
        # Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def main(arguments: list[str] | None = None) -> int:
    """Run the `datafree` command with these arguments or the process's, and return its status."""
    if arguments is None:
        dedicate_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has Greek letters.
    try:
        with exiting_at_once(), writable_cache():
            options = _parser().parse_args(arguments)
            status: ExitStatus = options.execute(options)
            return status
    except Exception as error:
        # A broken pipe means that the reader has gone, as `head` does.
        if not (isinstance(error, OSError) and error.errno == errno.EPIPE):
            print(f"datafree: {explained(error)}", file=sys.stderr)
        return ExitStatus.BAD_INPUT if isinstance(error, InputError) else ExitStatus.FAILED
