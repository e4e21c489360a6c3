"""Work on several threads, which Ctrl-C stops, with the same numbers as on one."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

from datafree.guest import Shared

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Returned = TypeVar("Returned")

_own = threading.local()
_controller = cache(ThreadpoolController)
_blas_limit = Shared(lambda: _controller().limit(limits=1, user_api="blas"))


def check_stop() -> None:
    """Ctrl-C reaches only the main thread. Long loops call this, so that it reaches them too."""
    stop = getattr(_own, "stop", None)
    if stop is not None and stop.is_set():
        raise KeyboardInterrupt


def one_blas_thread(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Our matrices are small. More threads would only spin, and would change the rounding."""

    @wraps(function)
    def limited(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with _blas_limit:
            return function(*arguments, **keywords)

    return limited


def in_threads(
    function: Callable[[Item], Returned], items: Iterable[Item], cores: int
) -> list[Returned]:
    if cores == 1:
        return [function(item) for item in items]
    stop = threading.Event()
    with ThreadPoolExecutor(cores, initializer=setattr, initargs=(_own, "stop", stop)) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
