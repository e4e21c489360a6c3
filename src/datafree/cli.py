"""The `datafree` command. Each subcommand checks its input, then starts the workflow."""

import argparse
import io
import sys
from importlib.metadata import version
from pathlib import Path

from datafree.commands import paper, propagate, rates, run
from datafree.errors import ExitStatus, InputError, RunError
from datafree.runs.progress import INTERRUPTED

COMMANDS = {"run": run, "paper": paper, "rates": rates, "propagate": propagate}


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="datafree", description="Joint posteriors from published fits whose data are lost."
    )
    parser.add_argument("--version", action="version", version=version("datafree"))
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results")
        command.add_argument("--cores", type=_positive, metavar="N", help="default: all")
        command.add_argument("--profile", help="'slurm', or the folder of a Snakemake profile")
    return parser


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has Greek letters.
    options = _parser().parse_args(arguments)
    try:
        return COMMANDS[options.command].execute(options)
    except InputError as error:
        print(f"datafree: {error}", file=sys.stderr)
        return ExitStatus.BAD_INPUT
    except RunError as error:
        print(f"datafree: {error}", file=sys.stderr)
        return ExitStatus.FAILED
    except KeyboardInterrupt:
        print(INTERRUPTED, file=sys.stderr)
        return ExitStatus.FAILED
