"""Run one step of the workflow: `python -m datafree.runs.job STEP@HASH SETTINGS FILES LOG`.

A step is `module:function`, and takes its settings first. FILES maps the names of its other
arguments, which are those of the rule's inputs and outputs, to a path or a list of paths. SETTINGS
and FILES are JSON, or `@` and the path of a JSON file. A job that fails leaves its cause beside its
log, for the run to show.
"""

import argparse
import faulthandler
import importlib
import json
import os
import re
import resource
import signal
import socket
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from datafree.support.errors import ExitStatus, InputError, WriteError
from datafree.support.files import SupersededError, read_json, write_json
from datafree.support.process import dedicate_process, end_with

FAILURE_SUFFIX = ".failure"


class Failure(NamedTuple):
    """The cause of a job's failure, as it is shown to the user, with the job's log."""

    status: ExitStatus
    message: str
    log: Path

    def __str__(self) -> str:
        if self.status == ExitStatus.BAD_INPUT:
            return self.message
        return f"{self.message} (see {self.log.resolve()})"


def record_failure(log: Path, status: ExitStatus, message: str) -> None:
    """Write the cause of a job's failure beside its log, for the run to show."""
    write_json(log.with_suffix(FAILURE_SUFFIX), {"status": status, "message": message})


def read_failure(log: Path) -> Failure | None:
    """The cause that the job with this log recorded, or None if it recorded none."""
    try:
        found = read_json(log.with_suffix(FAILURE_SUFFIX))
    except FileNotFoundError:
        return None
    return Failure(ExitStatus(found["status"]), found["message"], log)


def ending_of(log: Path) -> str | None:
    """The exit status or signal that ended a job, in words; None if its log does not say.

    It is read from the last line that the command of `rules.call` adds after a failure.
    """
    text = log.read_text(errors="replace") if log.exists() else ""
    if not (found := re.search(r"exit status (\d+)\n\Z", text)):
        return None
    # The shell adds 128 to a signal's number.
    signals = {128 + number: f"killed by {number.name}" for number in signal.Signals}
    return signals.get(int(found[1]), found[0].strip())


def forget_failure(log: Path) -> None:
    """Delete the cause that an earlier attempt at a job left beside its log."""
    log.with_suffix(FAILURE_SUFFIX).unlink(missing_ok=True)


def _failed_logs(work: Path) -> list[Path]:
    """The logs of the jobs that recorded a cause of failure."""
    return sorted(path.with_suffix(".log") for path in (work / "logs").rglob(f"*{FAILURE_SUFFIX}"))


def distinct_failures(work: Path) -> list[Failure]:
    """The failures of a run's jobs, one for each cause: fifty chains mostly fail alike."""
    found = filter(None, map(read_failure, reversed(_failed_logs(work))))
    return list({failure.message: failure for failure in found}.values())


def forget_failures(work: Path) -> None:
    """Delete the causes of failure that an earlier run's jobs recorded."""
    for log in _failed_logs(work):
        forget_failure(log)


SERVER_VARIABLE = "DATAFREE_SERVER"
# The process of the run, if its jobs are on the same machine.
PARENT_VARIABLE = "DATAFREE_PARENT"


def _json(text: str) -> Any:
    """Parse a command-line argument that is JSON, or `@` and the path of a JSON file."""
    return read_json(Path(text[1:])) if text.startswith("@") else json.loads(text)


def _files(text: str) -> dict[str, Path | list[Path]]:
    """Parse a job's command-line argument of files into a path, or list of paths, for each name."""
    return {
        name: [Path(each) for each in paths] if isinstance(paths, list) else Path(paths)
        for name, paths in _json(text).items()
    }


def _cost(started: float) -> str:
    """A line for the log with this job's time and memory, from which a rule's resources are set."""
    used = resource.getrusage(resource.RUSAGE_SELF)
    peak_mb = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    wall_s, cpu_s = time.perf_counter() - started, used.ru_utime + used.ru_stime
    return f"done in {wall_s:.2f} s, with {cpu_s:.2f} s of CPU and at most {peak_mb:.0f} MB"


def _attempt(job: argparse.Namespace) -> ExitStatus:
    """Call the job's function. If that fails, print the cause and record it beside the log."""
    started, step = time.perf_counter(), job.step.partition("@")[0]
    module, _, function = step.partition(":")
    try:
        getattr(importlib.import_module(module), function)(job.settings, **job.files)
    except InputError as error:
        print(error)
        status, message = ExitStatus.BAD_INPUT, str(error)
    except WriteError as error:
        print(error)
        status, message = ExitStatus.FAILED, str(error)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        # A task's jobs all start in one function, which calls the one that its settings name.
        name = job.settings["function"] if step == "datafree.runs.task:perform" else step
        status, message = ExitStatus.FAILED, f"{name} failed: {type(error).__name__}: {error}"
    else:
        print(_cost(started))
        return ExitStatus.DONE
    record_failure(job.log, status, message)
    return status


def main(arguments: list[str]) -> ExitStatus:
    """Run the job that a command line describes, in this process."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step")
    parser.add_argument("settings", type=_json)
    parser.add_argument("files", type=_files)
    parser.add_argument("log", type=Path)
    job = parser.parse_args(arguments)
    if PARENT_VARIABLE in os.environ:
        end_with(int(os.environ[PARENT_VARIABLE]))

    print(job.step, json.dumps(job.settings), sep="\n", flush=True)
    forget_failure(job.log)
    try:
        return _attempt(job)
    except SupersededError:
        # On a cluster, a failure would have Snakemake delete the later run's outputs.
        return ExitStatus.DONE


def hand_over(arguments: list[str]) -> ExitStatus | None:
    """Have the run's server carry out this job, which saves the time of importing libraries.

    The server writes to this process's standard output, which is the job's log. Returns the job's
    status, or None if there is no server.
    """
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[SERVER_VARIABLE])
        except (KeyError, OSError):
            return None
        socket.send_fds(connection, [b"\0"], [sys.stdout.fileno()])
        connection.sendall(json.dumps(arguments).encode() + b"\n")
        if status := connection.recv(1):
            return ExitStatus(status[0])
    record_failure(Path(arguments[-1]), ExitStatus.FAILED, "a job was killed, or crashed")
    return ExitStatus.FAILED


def prepare_process() -> None:
    """Set up a job's process: one thread, a traceback on a crash, and a quick end on Ctrl-C."""
    faulthandler.enable()
    # A `KeyboardInterrupt` would wait for a kernel to return.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    dedicate_process()


if __name__ == "__main__":
    prepare_process()
    served = hand_over(sys.argv[1:])
    sys.exit(main(sys.argv[1:]) if served is None else served)
