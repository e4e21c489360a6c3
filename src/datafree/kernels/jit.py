"""How kernels are compiled, and where the compiled code is kept.

numba's own cache misses an edit to a function in another file, fails in a read-only install, and
is unsafe under concurrent writes. So the cache folder here is the user's, is named after all the
kernels' sources, and is filled under a lock.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from llvmlite.binding import Linkage
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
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


class _Cache(FunctionCache):
    """numba's cache, in our folder, with a quicker way to load."""

    def __init__(self, function: Callable[..., Any]) -> None:
        config: Any = numba.config
        previous, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder())
        try:
            super().__init__(function)
        finally:
            config.CACHE_DIR = previous

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that a compiler needs, which takes longer than a chain.
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _Part(JITCodeLibrary):
    """A kernel that only runs as part of others, and is optimised with them."""

    def _optimize_final_module(self) -> None:
        pass


class _Whole(JITCodeLibrary):
    """Machine code that keeps its own copy of every kernel that it calls.

    Otherwise the first copy that a process meets wins. Copies are optimised apart and round
    differently, so results would depend on what had been compiled or loaded before.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and "datafree" in function.name:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _Compiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kind = _Part if self.state.flags.no_cpython_wrapper else _Whole
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def compile_lock(name: str) -> FileLock:
    return FileLock(cache_folder() / f"{name}.lock")


def _jit(function: Function, **options: Any) -> Any:
    return numba.njit(pipeline_class=_Compiler, **(_INTERNAL | options))(function)


def inlined(function: Function) -> Function:
    """A small function that disappears into its caller's loop. It may make no array."""
    return cast(Function, _jit(function, fastmath=EXACT, forceinline=True, _nrt=False))


def lean(function: Function) -> Function:
    """A kernel that makes no array, and so is spared the counting of references to arrays."""
    return cast(Function, _jit(function, fastmath=REORDERED, _nrt=False))


def kernel(function: Function) -> Function:
    """A function that only other kernels call."""
    return cast(Function, _jit(function, fastmath=REORDERED, _nrt=True))


def c_function(function: Callable[..., None]) -> CFunc:
    """One of a model's two functions; see `models.compiled`."""
    array, count = numba.types.CPointer(numba.types.float64), numba.types.int64
    signature = (array, count, array, count, array), numba.types.void
    compiled: Any = CFunc(function, signature, {}, {"fastmath": EXACT, "error_model": "numpy"})
    compiled._cache = _Cache(function)
    compiled.compile()
    return compiled


def entry(function: Function) -> Function:
    """A kernel that Python may call too. One process compiles it; the others wait, then load it."""
    compiled = _jit(function, fastmath=REORDERED, no_cpython_wrapper=False, _nrt=True)
    compiled._cache, unlocked = _Cache(function), compiled.compile

    def locked(signature: Any) -> Any:
        with compile_lock(function.__name__):
            return unlocked(signature)

    compiled.compile = locked
    return cast(Function, compiled)
