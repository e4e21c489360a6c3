"""Where our kernels and our libraries' caches go if the home folder is read-only."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path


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


@contextmanager
def sparing_home(instead: Path | None = None) -> Iterator[None]:
    """If the user's cache folder is read-only, lend Snakemake, ArviZ and Matplotlib another."""
    if is_writable(user_cache_path("datafree")):
        yield
        return
    folder = instead or spare_folder()
    lent = {"XDG_CACHE_HOME": str(folder), "MPLCONFIGDIR": str(folder / "matplotlib")}
    before = {name: os.environ[name] for name in lent if name in os.environ}
    os.environ.update(lent)
    try:
        yield
    finally:
        for name in lent:
            del os.environ[name]
        os.environ.update(before)
