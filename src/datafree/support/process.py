"""The process that a command or a job runs in, and a second one to work beside it."""

import atexit
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pkgutil import resolve_name
from subprocess import DEVNULL, Popen
from typing import Any

from datafree.support.errors import ExitStatus

WATCH_INTERVAL_S = 0.5

Work = Callable[[], Any]
HandOver = Callable[[Work], Work]


def available_cores() -> int:
    """The number of cores that this process may use, which a scheduler or container may limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def dedicate_process() -> None:
    """Tune a process that runs only datafree: its threads, garbage collection and logging.

    Call it before NumPy is imported.
    """
    # Our matrices are small, and a sum that is split among threads rounds by their number.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    # Most objects are modules that live to the end. Searching them for garbage, while they load
    # and again at exit, would add a fifth to a short run's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # On a full disk, each line of Snakemake's log would print a traceback.
    logging.raiseExceptions = False


def end_with(parent: int) -> None:
    """Start a thread that ends this process when the process `parent` ends.

    A parent that is killed cannot tell its workers to stop, so they must watch for it.
    """
    import psutil

    def watch() -> None:
        """Wait until the parent process has ended, and then end this one."""
        with suppress(psutil.NoSuchProcess):
            watched = psutil.Process(parent)
            while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_INTERVAL_S)
        os._exit(ExitStatus.FAILED)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def second_process(start: str) -> Iterator[HandOver]:
    """Start a helper process that can do one piece of work in parallel with this block.

    The helper first calls `start`, a `module:function`. It prints nothing, and ends with the block.
    This yields a function that sends it the work, and returns a function that waits for the result.
    """
    ours, theirs = Pipe()
    command = [sys.executable, "-P", "-m", __name__, start, f"{os.getpid()}", f"{theirs.fileno()}"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    silent = partial(Popen, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
    with theirs:
        process = silent(command, env=environment, pass_fds=[theirs.fileno()])

    def result_of(work: Work) -> Any:
        """Wait for the helper process's result or, if it failed, do the `work` in this process."""
        with suppress(EOFError, OSError):
            return ours.recv()
        return work()  # It failed there. Here its error can be seen.

    def hand_over(work: Work) -> Work:
        """Send `work` to the helper process, and return a function that waits for its result."""
        with suppress(ConnectionError):
            ours.send(work)
        return partial(result_of, work)

    with ours, process:
        try:
            yield hand_over
        finally:
            process.kill()


def _assist(start: str, parent: int, connection: Connection) -> None:
    """Run the second process: call `start`, then do one piece of work and send back its result."""
    dedicate_process()
    end_with(parent)
    resolve_name(start)()
    work = connection.recv()
    connection.send(work())


if __name__ == "__main__":
    _assist(sys.argv[1], int(sys.argv[2]), Connection(int(sys.argv[3])))
