"""Run one step of the workflow: `python -m datafree.runs.job STEP@HASH SETTINGS FILES LOG`.

A step is `module:function`, and takes its settings first. FILES maps the names of its other arguments, which
are those of the rule's inputs and outputs, to a path or a list of paths. SETTINGS and FILES are
JSON, or `@` and the path of a JSON file.
"""

import argparse
import faulthandler
import importlib
import json
import os
import resource
import signal
import socket
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from datafree.runs import failures
from datafree.support.errors import ExitStatus, InputError
from datafree.support.files import SupersededError, read_json
from datafree.support.process import dedicate_process, end_with

SERVER_VARIABLE = "DATAFREE_SERVER"
# The process of the run, if its jobs are on the same machine.
PARENT_VARIABLE = "DATAFREE_PARENT"


def _json(text: str) -> Any:
    return read_json(Path(text[1:])) if text.startswith("@") else json.loads(text)


def _files(text: str) -> dict[str, Path | list[Path]]:
    return {
        name: [Path(each) for each in paths] if isinstance(paths, list) else Path(paths)
        for name, paths in _json(text).items()
    }


def _cost(started: float) -> str:
    """What a rule's `runtime` and `mem_mb` are set from."""
    used = resource.getrusage(resource.RUSAGE_SELF)
    peak_mb = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    wall_s, cpu_s = time.perf_counter() - started, used.ru_utime + used.ru_stime
    return f"done in {wall_s:.2f} s, with {cpu_s:.2f} s of CPU and at most {peak_mb:.0f} MB"


def _attempt(job: argparse.Namespace) -> ExitStatus:
    started, step = time.perf_counter(), job.step.partition("@")[0]
    module, _, function = step.partition(":")
    try:
        getattr(importlib.import_module(module), function or "run")(job.settings, **job.files)
    except InputError as error:
        print(error)
        status, message = ExitStatus.BAD_INPUT, str(error)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        status, message = ExitStatus.FAILED, f"{step} failed: {type(error).__name__}: {error}"
    else:
        print(_cost(started))
        return ExitStatus.DONE
    failures.record(job.log, status, message)
    return status


def main(arguments: list[str]) -> ExitStatus:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step")
    parser.add_argument("settings", type=_json)
    parser.add_argument("files", type=_files)
    parser.add_argument("log", type=Path)
    job = parser.parse_args(arguments)
    if PARENT_VARIABLE in os.environ:
        end_with(int(os.environ[PARENT_VARIABLE]))

    print(job.step, json.dumps(job.settings), sep="\n", flush=True)
    failures.forget(job.log)
    try:
        return _attempt(job)
    except SupersededError:
        # On a cluster, a failure would have Snakemake delete the later run's outputs.
        return ExitStatus.DONE


def hand_over(arguments: list[str]) -> ExitStatus | None:
    """Have `runs.server` run the job, with our log as its output. None if there is no server."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[SERVER_VARIABLE])
        except (KeyError, OSError):
            return None
        socket.send_fds(connection, [b"\0"], [sys.stdout.fileno()])
        connection.sendall(json.dumps(arguments).encode() + b"\n")
        if status := connection.recv(1):
            return ExitStatus(status[0])
    failures.record(Path(arguments[-1]), ExitStatus.FAILED, "a job was killed, or crashed")
    return ExitStatus.FAILED


def prepare_process() -> None:
    faulthandler.enable()
    # A `KeyboardInterrupt` would wait for a kernel to return.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    dedicate_process()


if __name__ == "__main__":
    prepare_process()
    served = hand_over(sys.argv[1:])
    sys.exit(main(sys.argv[1:]) if served is None else served)
