"""How kernels are compiled, and where the compiled code is kept.

numba's own cache misses an edit to a function in another file, fails in a read-only install, is
unsafe under concurrent writes, and trusts a damaged file. So the cache folder here is the user's
and is named after all the kernels' sources. Each function's part of it is used under a lock, and
only while its checksum holds.
"""

import gc
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.extending import intrinsic
from platformdirs import user_cache_path

from datafree.support.files import digest, fallback_cache_folder, is_writable, user_path, writing
from datafree.support.parallel import say_once

Function = TypeVar("Function", bound=Callable[..., Any])

# NaN and infinity keep their meaning: a model that fails must be seen to fail.
EXACT = {"contract", "nsz"}
# Reordering sums is what lets a reduction use vector instructions.
REORDERED = EXACT | {"reassoc", "arcp"}
# Each entry gets its own inlined copy of every kernel that it calls. Otherwise the first copy that
# a process meets serves all. Copies are optimised apart and round differently, so results would
# depend on what had been compiled or loaded before.
_OPTIONS: Mapping[str, str | bool] = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
}

# numba has a lock of its own. Threads that took it and a file's in either order would deadlock.
_compiling = threading.RLock()


@cache
def cache_folder() -> Path:
    """The folder of compiled code, which is named after the kernels' sources and numba's version.

    It lies under `$DATAFREE_CACHE` or the user's cache folder. If that is read-only, it is a
    temporary one.
    """
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    name = digest(*sources, numba.__version__.encode())
    usual = user_path(os.environ.get("DATAFREE_CACHE") or user_cache_path("datafree")) / name
    folder = usual if is_writable(usual) else fallback_cache_folder() / name
    folder.mkdir(exist_ok=True)
    return folder


@contextmanager
def compile_lock(name: str) -> Iterator[None]:
    """Keep other threads from compiling anything, and other processes from compiling `name`."""
    with _compiling, FileLock(cache_folder() / f"{name}.lock"):
        yield


def _own_folder(function: Callable[..., Any]) -> Path:
    """The part of the cache that holds one function's compiled code."""
    return cache_folder() / f"{function.__module__}.{function.__qualname__}"


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    """Set `NUMBA_CACHE_DIR` for our functions alone. numba reads it when it decorates one."""
    config: Any = numba.config
    with _compiling:
        previous = config.CACHE_DIR
        config.CACHE_DIR = str(folder)
        try:
            yield
        finally:
            config.CACHE_DIR = previous


def _checksum(folder: Path) -> bytes:
    """A digest of the files of compiled code that numba has written under `folder`."""
    return digest(*(path.read_bytes() for path in sorted(folder.rglob("*.nb[ic]")))).encode()


@contextmanager
def _sole_use_of(folder: Path) -> Iterator[None]:
    """Lock one function's cache of compiled code, and empty it if its checksum shows damage.

    On leaving, the checksum is brought up to date.
    """
    seal = folder / "checksum"
    with writing(folder), compile_lock(folder.name):
        before = _checksum(folder)
        if not (seal.is_file() and seal.read_bytes() == before):
            # The folders stay: another process may be testing whether it can write to them.
            for path in list(folder.rglob("*.nb[ic]")):
                path.unlink()
        yield
        after = _checksum(folder)
        if after != before or not seal.is_file():
            folder.mkdir(parents=True, exist_ok=True)
            seal.write_bytes(after)


@contextmanager
def _garbage_left_for_later() -> Iterator[None]:
    """Leave the garbage of a compilation to Python's next full collection, which is rare.

    Collecting it at once would add a tenth to the time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # These two move all objects to the oldest generation without visiting them.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


def _jit(function: Function, **options: Any) -> Any:
    """Compile a function with numba, with the options that all kernels have and these others."""
    return cast(Any, numba.njit)(**_OPTIONS, **options)(function)


def _inner(function: Function, **options: Any) -> Function:
    """Compile a kernel that Python cannot call, which saves the time to compile a wrapper."""
    return cast(Function, _jit(function, no_cpython_wrapper=True, **options))


def inlined(function: Function) -> Function:
    """Compile a small kernel without reordering its arithmetic. It may allocate no array."""
    return _inner(function, fastmath=EXACT, _nrt=False)


def allocation_free(function: Function) -> Function:
    """Compile a kernel that makes no array, and so is spared the counting of references."""
    return _inner(function, fastmath=REORDERED, _nrt=False)


def kernel(function: Function) -> Function:
    """Compile a kernel that may make arrays, and that only other kernels call."""
    return _inner(function, fastmath=REORDERED, _nrt=True)


def _short_loops(_: Any) -> Any:
    """Tell LLVM not to unroll or vectorise the loops of the kernel that calls this.

    Loops over a few parameters gain nothing from that, and it makes their code several times as
    long and as slow to compile. A loop that gains belongs in a kernel of its own without this call,
    and stays vectorised when that is inlined.
    """

    def generate(context: Any, builder: Any, *_: Any) -> None:
        """Mark the LLVM function that is being built as one to optimise for size."""
        builder.function.attributes.add("optsize")

    return numba.types.void(), generate


short_loops: Any = intrinsic(_short_loops)


def c_function(function: Callable[..., None], signature: Any = None) -> Any:
    """Compile a C function, which kernels call by its `address`, and cache it.

    The default signature is that of a model's `values` and `gradient`; see `models.compiled`.
    """
    array = numba.types.CPointer(numba.types.float64)
    count = numba.types.int64
    signature = signature or numba.types.void(array, count, array, count, array)
    folder = _own_folder(function)
    with _sole_use_of(folder), _caching_in(folder):
        return numba.cfunc(signature, cache=True, fastmath=EXACT, error_model="numpy")(function)


def entry(function: Function) -> Function:
    """Compile a kernel that Python may call too, and that runs without the GIL.

    One process compiles it; the others wait, then load it.
    """
    folder = _own_folder(function)
    with _caching_in(folder):
        dispatcher = _jit(function, cache=True, nogil=True, fastmath=REORDERED, _nrt=True)
    load_or_compile = dispatcher.compile

    def compile_alone(signature: Any) -> Any:
        """Load or compile one signature under the lock, and announce a first compilation."""
        with _sole_use_of(folder):
            if any(folder.rglob("*.nbi")):
                return load_or_compile(signature)
            say_once("Compiling kernels for this machine: up to half a minute, this time only.")
            with _garbage_left_for_later():
                return load_or_compile(signature)

    dispatcher.compile = compile_alone
    return cast(Function, dispatcher)
