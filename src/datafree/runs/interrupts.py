"""Ctrl-C. Files are only ever seen whole and the lock is the system's, so any moment will do."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from datafree.support.errors import ExitStatus

requested = threading.Event()


def _can_be_handled() -> bool:
    is_ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    return threading.current_thread() is threading.main_thread() and not is_ignored


def _signal_children(number: signal.Signals) -> None:
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.send_signal(number)


def _exit_on_interrupt(signals: int) -> None:
    with os.fdopen(signals, "rb", buffering=0) as stream:
        while number := stream.read(1):
            if number[0] == signal.SIGINT:
                _signal_children(signal.SIGKILL)
                print("\n" * sys.stderr.isatty() + "datafree: interrupted", file=sys.stderr)
                sys.stderr.flush()
                os._exit(ExitStatus.FAILED)


@contextmanager
def exiting_at_once() -> Iterator[None]:
    """End the process on Ctrl-C, whatever it is doing.

    A `KeyboardInterrupt` would wait for a kernel to return and for other threads to end, and a
    model could catch it. So a thread of our own listens for the signal.
    """
    if not _can_be_handled():
        yield
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    threading.Thread(target=_exit_on_interrupt, args=[reader], daemon=True).start()
    listener = signal.set_wakeup_fd(writer)
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.set_wakeup_fd(listener)
        os.close(writer)


def _cancel_jobs(*_: object) -> None:
    requested.set()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _signal_children(signal.SIGINT)
    raise KeyboardInterrupt


@contextmanager
def cancelling_jobs() -> Iterator[None]:
    """On Ctrl-C, stop local jobs and let Snakemake cancel a cluster's. A second ends all waits."""
    requested.clear()
    if not _can_be_handled():
        yield
        return
    listener = signal.set_wakeup_fd(-1)
    handler = signal.signal(signal.SIGINT, _cancel_jobs)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.set_wakeup_fd(listener)
