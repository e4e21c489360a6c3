"""Work in a process of its own, which starts at once, tells its progress, and can be stopped.

Each is forked from one process that has the libraries loaded.
"""

import asyncio
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import psutil

from datafree.runs.terminal import signal_children
from datafree.support.errors import ExitStatus, InputError, explained

POLL_S = 0.01
_FORKS = multiprocessing.get_context("forkserver")
# By this a worker tells the page how far it is.
Tell = Callable[[Any], object]


@contextmanager
def workers_ready() -> Iterator[None]:
    """Start the process that workers are forked from. It ends with this block, and so do they."""
    os.environ["PYTHONSAFEPATH"] = "1"  # No module is taken from the user's folder.
    _FORKS.set_forkserver_preload(["datafree.page.preload"])
    try:
        forkserver.ensure_running()
    except OSError as error:  # A socket's whole path may have only about 100 characters.
        cause = f"cannot make a socket in {tempfile.gettempdir()} ({error}); set a shorter one"
        raise InputError.at("", "TMPDIR", cause) from None
    children = psutil.Process().children()
    try:
        yield
    finally:
        for parent in children:
            with suppress(psutil.Error):
                if forkserver.__name__ in "".join(parent.cmdline()):
                    signal_children(signal.SIGKILL, parent.pid)
                    parent.kill()
                    parent.wait()


def _end_when_closed(page: Connection) -> None:
    """End this worker once the page has closed their connection, or has itself ended."""
    page.poll(None)
    os._exit(ExitStatus.FAILED)


def _work(page: Connection, function: str, folder: Path, arguments: tuple[Any, ...]) -> None:
    """Be a worker: call `function` in `folder`, and send the page its progress and its outcome."""
    threading.Thread(target=_end_when_closed, args=[page], daemon=True).start()
    tempfile.tempdir = str(folder.parent)
    lock = threading.Lock()

    def send(kind: str, content: Any) -> None:
        with lock, suppress(ConnectionError):  # Chains end in threads of their own.
            page.send((kind, content))

    try:
        os.chdir(folder)
        send("value", resolve_name(function)(lambda news: send("news", news), *arguments))
    except InputError as error:  # A subclass would have the page import its module.
        send("error", InputError(str(error), *error.faults))
    except Exception as error:
        send("error", InputError(explained(error)))


async def in_worker(function: str, folder: Path, *arguments: Any, tell: Tell = bool) -> Any:
    """Call a `module:function` in a worker, and return its value. To cancel this stops the worker.

    The function gets `tell`, and then the `arguments`. Whatever stops it is raised here as an
    `InputError`, in words for the user.
    """
    ours, theirs = _FORKS.Pipe()
    worker = _FORKS.Process(target=_work, args=(theirs, function, folder, arguments), daemon=True)

    def start() -> None:
        with theirs:
            worker.start()  # It waits until the libraries are loaded.

    with ours:
        await asyncio.to_thread(start)
        try:
            while True:
                while not ours.poll():
                    await asyncio.sleep(POLL_S)
                kind, content = ours.recv()
                if kind == "error":
                    raise content
                if kind == "value":
                    return content
                tell(content)
        except (EOFError, ConnectionError):
            raise InputError("The work was ended from outside; did memory run out?") from None
        finally:
            worker.kill()
