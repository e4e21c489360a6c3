"""The process that a command or a job runs in."""

import atexit
import gc
import os
import threading
import time
from contextlib import suppress

from datafree.support.errors import ExitStatus

WATCH_INTERVAL_S = 0.5


def available_cores() -> int:
    """Those that this process may use, which a scheduler or a container may limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def dedicate_process() -> None:
    """Settings for a process that is ours alone. Call it before NumPy is imported."""
    # Our matrices are small, and a sum that is split among threads rounds by their number.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    # Most objects are modules that live to the end. Searching them for garbage, while they load
    # and again at exit, would add a fifth to a short run's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def end_with(parent: int) -> None:
    """Have this process end when `parent` does. One that is killed cannot tell its workers."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            watched = psutil.Process(parent)
            while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_INTERVAL_S)
        os._exit(ExitStatus.FAILED)

    threading.Thread(target=watch, daemon=True).start()
