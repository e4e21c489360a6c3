"""How kernels are compiled, and where the compiled code is kept.

numba's own cache misses an edit to a function in another file, fails in a read-only install, and
is unsafe under concurrent writes. So the cache folder here is the user's, is named after all the
kernels' sources, and is filled under a lock.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from platformdirs import user_cache_path

from datafree.files import digest

Function = TypeVar("Function", bound=Callable[..., Any])

# NaN and infinity keep their meaning: a model that fails must be seen to fail.
EXACT = {"contract", "nsz"}
# Reordering sums is what lets a reduction use vector instructions.
REORDERED = EXACT | {"reassoc", "arcp"}
_INTERNAL: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


@cache
def cache_folder() -> Path:
    """`$DATAFREE_CACHE` or the user's cache folder; if that is read-only, one for this process."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    base = Path(os.environ.get("DATAFREE_CACHE") or user_cache_path("datafree"))
    folder = base / digest(*sources, numba.__version__.encode())
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = Path(tempfile.mkdtemp(prefix="datafree-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@contextmanager
def our_cache() -> Iterator[None]:
    """Send functions decorated inside to `cache_folder`, and leave the caller's numba as it was."""
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder())
    try:
        yield
    finally:
        config.CACHE_DIR = previous


def compile_lock(name: str) -> FileLock:
    return FileLock(cache_folder() / f"{name}.lock")


def inlined(function: Function) -> Function:
    """A scalar function that disappears into its caller's loop."""
    return cast(Function, numba.njit(fastmath=EXACT, forceinline=True, **_INTERNAL)(function))


def kernel(function: Function) -> Function:
    """A function that only other kernels call."""
    return cast(Function, numba.njit(fastmath=REORDERED, **_INTERNAL)(function))


def entry(function: Function) -> Function:
    """A kernel that Python calls. One process compiles it; the others wait, then load it."""
    with our_cache():
        options: dict[str, Any] = _INTERNAL | {"no_cpython_wrapper": False, "cache": True}
        compiled = numba.njit(fastmath=REORDERED, **options)(function)
    loaded = False

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal loaded
        if not loaded:
            with compile_lock(function.__name__):
                compiled.compile(tuple(numba.typeof(argument) for argument in arguments))
            loaded = True
        return compiled(*arguments)

    return cast(Function, call)
