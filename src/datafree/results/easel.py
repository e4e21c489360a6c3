"""Drawing in our style within a user's process. Importing this does not load Matplotlib."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from datafree.support.files import sparing_home
from datafree.support.guest import as_guest

_easel = threading.RLock()


@contextmanager
def drawing() -> Iterator[None]:
    """As a guest, in our figures' style. Matplotlib's settings are global: threads take turns."""
    with as_guest(), _easel:
        with sparing_home():
            import matplotlib.style

            from datafree.results.style import STYLE_FILE

        with matplotlib.style.context(["default", STYLE_FILE]):
            yield
