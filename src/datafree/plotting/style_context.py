"""Drawing in our style within a user's process. Importing this does not load Matplotlib."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from datafree.support.files import writable_cache
from datafree.support.global_state import preserve_global_state

_style_lock = threading.RLock()


@contextmanager
def drawing() -> Iterator[None]:
    """A context that applies the package's Matplotlib style, and then restores the user's.

    Matplotlib's settings are global, so threads take turns.
    """
    with preserve_global_state(), _style_lock:
        with writable_cache():
            import matplotlib.style

            from datafree.plotting.style import STYLE_FILE

        with matplotlib.style.context(["default", STYLE_FILE]):
            yield
