"""One run at a time owns an output folder, and only its jobs may write results there.

The lock is the operating system's, so a killed run leaves none behind. It may leave jobs behind,
here or on a cluster. They inherit their run's name, and `files.atomic` checks it.
"""

import os
import uuid
from pathlib import Path

from filelock import FileLock, Timeout

from datafree.support.errors import RunError
from datafree.support.files import HELD, OWNER, OWNER_VARIABLE, RECORDS

# Long enough to outlast another process's `idle_since`.
PATIENCE_S = 0.5


class BusyError(RunError):
    def __init__(self, root: Path) -> None:
        super().__init__(f"another run is still working in {root}; wait for it to end, or stop it")


def _lock(root: Path) -> FileLock:
    return FileLock(root / RECORDS / "lock", thread_local=False)


def _owner(root: Path) -> str:
    return (root / OWNER).read_text() if (root / OWNER).exists() else ""


def idle_since(root: Path) -> str | None:
    """The name of the last run in `root`, or None while one is live."""
    if not (root / RECORDS).exists():
        return ""
    try:
        with _lock(root).acquire(timeout=0):
            return _owner(root)
    except Timeout:
        return None


def claim(root: Path) -> str:
    """Own `root`, an absolute path, until `release` or exit. Returns the name of the run before."""
    (root / RECORDS).mkdir(parents=True, exist_ok=True)
    lock = _lock(root)
    try:
        lock.acquire(timeout=PATIENCE_S)
    except Timeout:
        raise BusyError(root) from None
    HELD[root] = lock
    before = _owner(root)
    (root / OWNER).write_text(uuid.uuid4().hex)
    return before


def pass_to_jobs(root: Path) -> None:
    """Let the jobs that this process starts write to `root`, which it has claimed."""
    os.environ[OWNER_VARIABLE] = f"{_owner(root)}:{root}"


def is_held(root: Path) -> bool:
    return root in HELD


def release(root: Path) -> None:
    if os.environ.get(OWNER_VARIABLE, "").endswith(f":{root}"):
        del os.environ[OWNER_VARIABLE]
    if lock := HELD.pop(root, None):
        lock.release()
