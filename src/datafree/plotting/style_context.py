"""Drawing in our style within a user's process. Importing this does not load Matplotlib."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from datafree.support.files import writable_cache
from datafree.support.global_state import preserve_global_state

_style_lock = threading.RLock()


@contextmanager
def drawing() -> Iterator[None]:
    """As a guest, in our figures' style. Matplotlib's settings are global: threads take turns."""
    with preserve_global_state(), _style_lock:
        with writable_cache():
            import matplotlib.style

            from datafree.plotting.style import STYLE_FILE

        with matplotlib.style.context(["default", STYLE_FILE]):
            yield
