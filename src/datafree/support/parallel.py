"""Work on several threads or processes, with the same numbers as on one, and its progress."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from datafree.support.global_state import ProcessWide
from datafree.support.process import available_cores, end_with

QUIET_S = 2


def _is_watched() -> bool:
    """Whether a person sees the output, in a terminal or a notebook."""
    return "ipykernel" in sys.modules or sys.stderr.isatty()


@cache
def say_once(message: str) -> None:
    """Print a message to a terminal or a notebook, unless this process has printed it before."""
    if _is_watched():
        tqdm.write(message, file=sys.stderr)


def progress_bar(total: int, label: str) -> "tqdm[Any]":
    """A progress bar over `total` pieces of work, which shows only in a terminal or a notebook.

    Enter it with `with`, and call its `update()`, from any thread, as each piece ends.
    """
    return tqdm(
        total=total,
        desc=label,
        delay=QUIET_S,
        leave=False,
        disable=not _is_watched(),
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} to go",
    )


Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Returned = TypeVar("Returned")

_local = threading.local()
_controller = cache(ThreadpoolController)
_blas_limit = ProcessWide(lambda: _controller().limit(limits=1, user_api="blas"))


def check_stop() -> None:
    """Raise `KeyboardInterrupt` in a worker of `in_threads` that has been told to stop.

    Ctrl-C reaches only the main thread. Long loops call this, so that it reaches them too.
    """
    stop = getattr(_local, "stop", None)
    if stop is not None and stop.is_set():
        raise KeyboardInterrupt


def one_blas_thread(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Decorate a function so that its linear algebra runs on one thread.

    Our matrices are small. More threads would only spin, and would change the rounding.
    """

    @wraps(function)
    def limited(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with _blas_limit:
            return function(*arguments, **keywords)

    return limited


def in_threads(
    function: Callable[[Item], Returned], items: Iterable[Item], cores: int
) -> list[Returned]:
    """Apply `function` to each item on `cores` threads, and return the results in order."""
    if cores == 1:
        return [function(item) for item in items]
    stop = threading.Event()
    with ThreadPoolExecutor(cores, initializer=setattr, initargs=(_local, "stop", stop)) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


# Starting the processes takes about half of this.
QUICK_S = 3.0


def map_on_cores(
    work: Callable[[Item], Returned],
    pieces: Sequence[Item],
    cores: int | None,
    expected_s: float,
    label: str,
) -> list[Returned]:
    """Apply `work` to each piece in worker processes, and return the results in order.

    `cores` is None for all. Work that is expected to take only a few seconds, by `expected_s`,
    stays in this process. `label` names the progress bar.
    """
    from joblib import Parallel, delayed

    workers = min(cores or available_cores(), len(pieces)) if expected_s > QUICK_S else 1
    pool = Parallel(
        workers or 1, "loky", return_as="generator", initializer=end_with, initargs=(os.getpid(),)
    )
    results = []
    with progress_bar(len(pieces), label) as bar:
        for done in pool(map(delayed(work), pieces)):
            results.append(done)
            bar.update()
    return results
