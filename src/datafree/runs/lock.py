"""One run at a time owns the working directory, and only its jobs may write results there.

The lock is the operating system's, so a killed run leaves none behind. It may leave jobs behind,
here or on a cluster. They inherit their run's name, and `files.atomic` checks it.
"""

import os
import uuid
from pathlib import Path

from filelock import FileLock, Timeout

from datafree.files import OWNER_VARIABLE
from datafree.runs.folder import STATE

OWNER = STATE / "datafree.owner"
# Long enough to outlast another process's `idle_since`.
PATIENCE_S = 0.5

_held: list[FileLock] = []


class BusyError(RuntimeError):
    def __init__(self) -> None:
        super().__init__(
            f"another run is still working in {Path.cwd()}; wait for it to end, or stop it"
        )


def _lock() -> FileLock:
    return FileLock((STATE / "datafree.lock").absolute(), thread_local=False)


def _owner() -> str:
    return OWNER.read_text() if OWNER.exists() else ""


def idle_since() -> str | None:
    """The name of the last run here, or None while one is live."""
    try:
        with _lock().acquire(timeout=0):
            return _owner()
    except Timeout:
        return None


def claim() -> str:
    """Own the working directory until `release` or exit. Returns the name of the run before."""
    lock = _lock()
    try:
        lock.acquire(timeout=PATIENCE_S)
    except Timeout:
        raise BusyError from None
    _held.append(lock)
    before, name = _owner(), uuid.uuid4().hex
    OWNER.write_text(name)
    os.environ[OWNER_VARIABLE] = f"{name}:{OWNER.absolute()}"
    return before


def is_held() -> bool:
    return bool(_held)


def release() -> None:
    os.environ.pop(OWNER_VARIABLE, None)
    while _held:
        _held.pop().release()
