"""Protection of a caller's process from the global state that datafree and its libraries set.

Every public call runs within `preserve_global_state`, so that it works in any process and leaves it
as it was. That context is a decorator too. Any number of threads may use it at once.
"""

import _thread
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import Any

# A Python model sets the first for Cantera. threadpoolctl and joblib set the others as they load.
LIBRARY_VARIABLES = {"SUNLOGGER_WARNING_FILENAME", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK"}
STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)

Handler = Callable[[int, FrameType | None], object]


class ProcessWide:
    """A context that acts on the whole process: the first thread enters it, and the last leaves."""

    def __init__(self, context: Callable[[], AbstractContextManager[Any]]) -> None:
        """Wrap a context that changes the whole process, so that several threads can share it."""
        self._context = context
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._threads_inside = 0

    def __enter__(self) -> None:
        """Apply the process-wide setting, unless another thread or an outer call already has."""
        with self._lock:
            if not self._threads_inside:
                self._stack.enter_context(self._context())
            self._threads_inside += 1

    def __exit__(self, *_: object) -> None:
        """Undo the process-wide setting, once no thread is still using it."""
        with self._lock:
            self._threads_inside -= 1
            if not self._threads_inside:
                self._stack.close()


@ProcessWide
@contextmanager
def _undo_library_settings() -> Iterator[None]:
    """Restore on leaving the warning filters, hooks and variables that libraries set meanwhile."""
    # Cantera, SciPy and SymPy add warning filters as they load.
    with warnings.catch_warnings(), ExitStack() as stack:
        stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        for name in LIBRARY_VARIABLES.difference(os.environ):
            stack.callback(os.environ.pop, name, None)
        # tqdm settles the method, after which the caller could no longer choose it.
        if multiprocessing.get_start_method(allow_none=True) is None:
            stack.callback(multiprocessing.set_start_method, None, force=True)
        yield


def _is_leaving_a_kernel(frame: FrameType | None) -> bool:
    """Whether `frame` is within the Python code that numba runs to return a kernel's result.

    It runs such code to hand back an array or a named tuple, and crashes if that raises.
    """
    modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
    return any(name.startswith(("numba.core.serialize", "namedtuple_")) for name in modules)


def _outside_kernels(handler: Handler) -> Handler:
    """Wrap a signal's handler, so that it is put off while a kernel is returning its result.

    numba would crash if the handler raised an exception then, as that of Ctrl-C does.
    """

    def handle(number: int, frame: FrameType | None) -> object:
        """Call the signal's handler now or, if a kernel is returning, send the signal again."""
        if not _is_leaving_a_kernel(frame):
            return handler(number, frame)

        class Repeat:
            """Sends the signal again as Python drops it. Any sooner, it would arrive in here."""

            __del__ = staticmethod(partial(_thread.interrupt_main, signal.Signals(number)))

        return Repeat()

    return handle


@contextmanager
def _defer_signals() -> Iterator[None]:
    """Make the caller's signal handlers, such as that of Ctrl-C, wait until it is safe to raise."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in STOPPING_SIGNALS:
                if callable(handler := signal.getsignal(number)):
                    stack.callback(signal.signal, number, handler)
                    signal.signal(number, _outside_kernels(handler))
        yield


@contextmanager
def preserve_global_state() -> Iterator[None]:
    """Run with NumPy's usual handling of errors, and undo what our libraries set meanwhile."""
    with _undo_library_settings, _defer_signals():
        import numpy as np

        with np.errstate(all="warn", under="ignore"):
            yield
