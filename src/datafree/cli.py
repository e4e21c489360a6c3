"""The `datafree` command. Whatever stops a subcommand is told in a line or a few."""

import argparse
import io
import os
import sys
import tempfile
import traceback
from importlib.metadata import version

from datafree.runs.terminal import exiting_at_once
from datafree.support.errors import ExitStatus, InputError, RunError
from datafree.support.files import sparing_home, user_path
from datafree.support.process import dedicate_process


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    from datafree.commands import paper, propagate, rates, run, schema

    parser = argparse.ArgumentParser(
        prog="datafree", description="Joint posteriors from published fits whose data are lost."
    )
    parser.add_argument("--version", action="version", version=version("datafree"))
    subparsers = parser.add_subparsers(dest="command", required=True)
    for module in (run, paper, rates, propagate, schema):
        name = module.__name__.rpartition(".")[2]
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(execute=module.execute)
        module.add_arguments(command)
        if module is schema:
            continue
        command.add_argument(
            "--out", type=user_path, required=True, metavar="DIR", help="for results"
        )
        command.add_argument("--cores", type=_positive, metavar="N", help="default: all")
        command.add_argument(
            "--profile",
            help="run as Snakemake jobs, which resume: 'local', 'slurm' or a profile's folder",
        )
    return parser


def _explained(error: Exception) -> str:
    if isinstance(error, InputError | RunError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    with tempfile.NamedTemporaryFile("w", prefix="datafree-", suffix=".log", delete=False) as log:
        traceback.print_exception(error, file=log)
    first_line = str(error).strip().partition("\n")[0]
    return f"failed: {type(error).__name__}: {first_line} (see {log.name})"


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:
        dedicate_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has Greek letters.
    try:
        with exiting_at_once(), sparing_home():
            options = _parser().parse_args(arguments)
            status: ExitStatus = options.execute(options)
            sys.stdout.flush()
            return status
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.FAILED
    except Exception as error:
        print(f"datafree: {_explained(error)}", file=sys.stderr)
        return ExitStatus.BAD_INPUT if isinstance(error, InputError) else ExitStatus.FAILED
