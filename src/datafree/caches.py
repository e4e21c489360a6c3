"""Where our kernels and our libraries' caches go if the home folder is read-only."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


def is_writable(folder: Path) -> bool:
    """Whether the folder is there, or can be made, and takes new files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


@cache
def spare_folder() -> Path:
    """A temporary folder that later runs find again. Code is loaded from it, so it is private."""
    folder = Path(tempfile.gettempdir(), f"datafree-{os.getuid()}")
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and not found.st_mode & 0o077:
            return folder
    folder = Path(tempfile.mkdtemp(prefix="datafree-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
